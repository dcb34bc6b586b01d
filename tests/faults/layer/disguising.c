// Passes the device off as another: smaller, faultier, or a vendor's. It never has fp64.
#include "tests/faults/layer/internal.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

extern const char cl_probe_twin[];

enum { UNKNOWN_VENDOR = 1 };

static const Disguise *const disguise = &layer.disguise;

#define ANSWER(Type, value) answer(&(Type){value}, sizeof(Type), room, out_value, out_size)
#define ANSWER_TEXT(text) answer(text, strlen(text) + 1, room, out_value, out_size)

static bool is_named(cl_device_id device, const char *part)
{
    char name[256] = "";
    driver.clGetDeviceInfo(device, CL_DEVICE_NAME, sizeof name, name, NULL);
    return strstr(name, part);
}

// These three give 0 or NULL for what the disguise leaves to the driver.
static const char *text_of(const Disguise *as, cl_device_info what)
{
    switch (what) {
    case CL_DEVICE_NAME: return as->name;
    case CL_DRIVER_VERSION: return as->driver_version;
    case CL_DEVICE_VERSION: return as->version;
    case CL_DEVICE_OPENCL_C_VERSION: return as->language_version;
    case CL_DEVICE_PROFILE: return as->profile;
    case CL_DEVICE_EXTENSIONS:
        if (as->nvidia_architecture) return "cl_nv_compiler_options";
        if (as->intel_subslice_units) return "cl_intel_device_attribute_query";
        return as->extensions ? as->extensions : "";
    default: return NULL;
    }
}

static cl_uint uint_of(const Disguise *as, cl_device_info what)
{
    bool is_rusticl = as->platform_name && !strcmp(as->platform_name, "rusticl");
    switch (what) {
    case CL_DEVICE_VENDOR_ID: // PoCL gives the CPU's maker, which must not pass for the GPU's
        return as->vendor_id || !as->gpu ? as->vendor_id : UNKNOWN_VENDOR;
    case CL_DEVICE_MAX_COMPUTE_UNITS: return as->compute_units;
    case CL_DEVICE_MAX_CLOCK_FREQUENCY: return as->megahertz;
    case CL_DEVICE_NUM_EUS_PER_SUB_SLICE_INTEL: return as->intel_subslice_units;
    case CL_DEVICE_LOCAL_MEM_TYPE: return !as->gpu ? 0 : is_rusticl ? CL_GLOBAL : CL_LOCAL;
    default: return 0;
    }
}

static cl_ulong ulong_of(const Disguise *as, cl_device_info what)
{
    switch (what) {
    case CL_DEVICE_LOCAL_MEM_SIZE: return as->local_bytes;
    case CL_DEVICE_MAX_MEM_ALLOC_SIZE: return as->allocation_bytes;
    case CL_DEVICE_GLOBAL_MEM_SIZE: return as->memory_bytes;
    case CL_DEVICE_SINGLE_FP_CONFIG: return as->floats;
    default: return 0;
    }
}

static cl_int device_info(cl_device_id device, cl_device_info what, size_t room, void *out_value,
                          size_t *out_size)
{
    const Disguise *as =
        disguise->second && is_named(device, "basic") ? disguise->second : disguise;
    const char *text = text_of(as, what);
    if (text) return ANSWER_TEXT(text);
    if (uint_of(as, what)) return ANSWER(cl_uint, uint_of(as, what));
    if (ulong_of(as, what)) return ANSWER(cl_ulong, ulong_of(as, what));
    if (what == as->denied) return ANSWER(cl_bool, CL_FALSE);
    if (what == CL_DEVICE_TYPE && as->gpu)
        return ANSWER(cl_device_type,
                      is_named(device, as->gpu) ? CL_DEVICE_TYPE_GPU : CL_DEVICE_TYPE_CPU);
    if (what == CL_DEVICE_MAX_WORK_GROUP_SIZE && as->group_size)
        return ANSWER(size_t, as->group_size);
    if (what == CL_DEVICE_MAX_PARAMETER_SIZE && as->argument_bytes)
        return ANSWER(size_t, as->argument_bytes);
    if (what == CL_DEVICE_COMPUTE_CAPABILITY_MAJOR_NV)
        return ANSWER(cl_uint, as->nvidia_architecture / 10);
    if (what == CL_DEVICE_COMPUTE_CAPABILITY_MINOR_NV)
        return ANSWER(cl_uint, as->nvidia_architecture % 10);
    return driver.clGetDeviceInfo(device, what, room, out_value, out_size);
}

static cl_int platform_info(cl_platform_id platform, cl_platform_info what, size_t room,
                            void *out_value, size_t *out_size)
{
    if (what == CL_PLATFORM_NAME && disguise->platform_name)
        return ANSWER_TEXT(disguise->platform_name);
    return driver.clGetPlatformInfo(platform, what, room, out_value, out_size);
}

static cl_int kernel_info(cl_kernel kernel, cl_device_id device, cl_kernel_work_group_info what,
                          size_t room, void *out_value, size_t *out_size)
{
    size_t limit = disguise->kernel_group_size ? disguise->kernel_group_size : disguise->group_size;
    if (what == CL_KERNEL_WORK_GROUP_SIZE && limit) return ANSWER(size_t, limit);
    cl_int code = driver.clGetKernelWorkGroupInfo(kernel, device, what, room, out_value, out_size);
    if (what == CL_KERNEL_LOCAL_MEM_SIZE && disguise->nvidia_architecture && !code && out_value)
        *(cl_ulong *)out_value += 4;
    return code;
}

// Probes are built one at a time. This says how the latest is to behave.
static bool probe_errs;

static cl_program create_twin(cl_context context, cl_int *out_code)
{
    const char *parts[] = {probe_errs ? "#define MISTAKE 1\n" : "#define MISTAKE 0\n",
                           cl_probe_twin};
    return driver.clCreateProgramWithSource(context, 2, parts, NULL, out_code);
}

static _Atomic(cl_program) idle_program;

// The plugin passes one string, with no length.
static cl_program create_from_source(cl_context context, cl_uint count, const char **strings,
                                     const size_t *lengths, cl_int *out_code)
{
    if (count != 1 || lengths) abort();
    if (disguise->probe_local_bytes && strstr(strings[0], "void probe(")) {
        const char *size = strstr(strings[0], "#define LOCAL_BYTES ");
        probe_errs =
            size && strtol(strpbrk(size, "0123456789"), NULL, 10) > disguise->probe_local_bytes;
        return create_twin(context, out_code);
    }
    layer_lock();
    bool breaks = layer.faults.builds > 0;
    layer.faults.builds -= breaks;
    bool idles = layer.faults.idle_builds > 0;
    layer.faults.idle_builds -= idles;
    layer_unlock();
    const char *parts[] = {breaks ? "#error a planted mistake\n" : "#define double no_fp64\n",
                           strings[0]};
    cl_program program = driver.clCreateProgramWithSource(context, 2, parts, NULL, out_code);
    idle_program = idles ? program : NULL;
    return program;
}

static cl_int program_info(cl_program program, cl_program_info what, size_t room, void *out_value,
                           size_t *out_size)
{
    static const char ptx[] = "// PTX\n.target sm_90, texmode_independent\n//@one;\n\t//@wgmma;\n";
    if (disguise->probe_local_bytes && what == CL_PROGRAM_BINARY_SIZES)
        return ANSWER(size_t, strlen(ptx));
    if (disguise->probe_local_bytes && what == CL_PROGRAM_BINARIES)
        return answer(ptx, strlen(ptx), strlen(ptx), *(void **)out_value, NULL);
    return driver.clGetProgramInfo(program, what, room, out_value, out_size);
}

static cl_program create_from_binary(cl_context context, cl_uint count, const cl_device_id *devices,
                                     const size_t *sizes, const unsigned char **binaries,
                                     cl_int *codes, cl_int *out_code)
{
    if (!disguise->probe_local_bytes)
        return driver.clCreateProgramWithBinary(context, count, devices, sizes, binaries, codes,
                                                out_code);
    snprintf(layer.ptx, sizeof layer.ptx, "%.*s", (int)sizes[0], binaries[0]);
    return create_twin(context, out_code);
}

static cl_int launch(cl_command_queue queue, cl_kernel kernel, cl_uint rank, const size_t *offset,
                     const size_t *global, const size_t *local, cl_uint wait_count,
                     const cl_event *waits, cl_event *out_event)
{
    cl_program program = NULL;
    driver.clGetKernelInfo(kernel, CL_KERNEL_PROGRAM, sizeof program, &program, NULL);
    if (layer.faults.skips || (program && program == idle_program))
        return driver.clEnqueueMarkerWithWaitList(queue, wait_count, waits, out_event);
    return driver.clEnqueueNDRangeKernel(queue, kernel, rank, offset, global, local, wait_count,
                                         waits, out_event);
}

static cl_int event_info(cl_event event, cl_event_info what, size_t room, void *out_value,
                         size_t *out_size)
{
    if (what == CL_EVENT_COMMAND_EXECUTION_STATUS && layer.faults.skips)
        return ANSWER(cl_int, CL_OUT_OF_RESOURCES);
    return driver.clGetEventInfo(event, what, room, out_value, out_size);
}

void install_disguising(void)
{
    disguising.clGetPlatformInfo = platform_info;
    disguising.clGetDeviceInfo = device_info;
    disguising.clGetKernelWorkGroupInfo = kernel_info;
    disguising.clCreateProgramWithSource = create_from_source;
    disguising.clGetProgramInfo = program_info;
    disguising.clCreateProgramWithBinary = create_from_binary;
    disguising.clEnqueueNDRangeKernel = launch;
    disguising.clGetEventInfo = event_info;
}
