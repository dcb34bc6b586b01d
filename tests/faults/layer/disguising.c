// Passes the device off as another: smaller, faultier, or NVIDIA's. It never has fp64.
#include "tests/faults/layer/internal.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

extern const char cl_probe_twin[];

static const Disguise *const disguise = &layer.disguise;

#define ANSWER(Type, value) answer(&(Type){value}, sizeof(Type), room, out_value, out_size)
#define ANSWER_TEXT(text) answer(text, strlen(text) + 1, room, out_value, out_size)

static bool is_gpu(cl_device_id device)
{
    char name[256] = "";
    driver.clGetDeviceInfo(device, CL_DEVICE_NAME, sizeof name, name, NULL);
    return strstr(name, disguise->gpu);
}

static cl_int device_info(cl_device_id device, cl_device_info what, size_t room, void *out_value,
                          size_t *out_size)
{
    cl_uint nvidia = disguise->nvidia_architecture;
    if (what == CL_DEVICE_TYPE && disguise->gpu)
        return ANSWER(cl_device_type, is_gpu(device) ? CL_DEVICE_TYPE_GPU : CL_DEVICE_TYPE_CPU);
    if (what == CL_DEVICE_LOCAL_MEM_TYPE && disguise->gpu) return ANSWER(cl_uint, CL_LOCAL);
    if (what == CL_DEVICE_NAME && disguise->name) return ANSWER_TEXT(disguise->name);
    if (what == CL_DRIVER_VERSION && disguise->driver_version)
        return ANSWER_TEXT(disguise->driver_version);
    if (what == CL_DEVICE_MAX_WORK_GROUP_SIZE && disguise->group_size)
        return ANSWER(size_t, disguise->group_size);
    if (what == CL_DEVICE_MAX_PARAMETER_SIZE && disguise->argument_bytes)
        return ANSWER(size_t, disguise->argument_bytes);
    if (what == CL_DEVICE_LOCAL_MEM_SIZE && disguise->local_bytes)
        return ANSWER(cl_ulong, disguise->local_bytes);
    if (what == CL_DEVICE_MAX_MEM_ALLOC_SIZE && disguise->allocation_bytes)
        return ANSWER(cl_ulong, disguise->allocation_bytes);
    if (what == CL_DEVICE_GLOBAL_MEM_SIZE && disguise->memory_bytes)
        return ANSWER(cl_ulong, disguise->memory_bytes);
    if (what == CL_DEVICE_EXTENSIONS) return ANSWER_TEXT(nvidia ? "cl_nv_compiler_options" : "");
    if (what == CL_DEVICE_COMPUTE_CAPABILITY_MAJOR_NV) return ANSWER(cl_uint, nvidia / 10);
    if (what == CL_DEVICE_COMPUTE_CAPABILITY_MINOR_NV) return ANSWER(cl_uint, nvidia % 10);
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
    return driver.clGetKernelWorkGroupInfo(kernel, device, what, room, out_value, out_size);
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
            size && strtol(strpbrk(size, "123456789"), NULL, 10) > disguise->probe_local_bytes;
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
