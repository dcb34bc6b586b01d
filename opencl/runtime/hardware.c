#include "opencl/runtime/hardware.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { VENDOR_ARM = 0x13B5, VENDOR_QUALCOMM = 0x5143 };

// Queries about one device, of which the first failure is kept.
typedef struct {
    Arena *arena;
    cl_device_id id;
    clf_status status;
    clf_error *error;
} Queries;

static void query(Queries *queries, cl_device_info what, size_t size, void *value, size_t *out_size)
{
    if (queries->status) return;
    queries->status =
        DRIVER(queries->error, clGetDeviceInfo, queries->id, what, size, value, out_size);
}

#define QUERY(queries, what, value) query(queries, what, sizeof(value), &(value), NULL)

// A value of any length, with a zero byte after it. NULL after a failure.
static void *query_whole(Queries *queries, cl_device_info what)
{
    size_t size = 0;
    query(queries, what, 0, NULL, &size);
    if (queries->status) return NULL;
    void *value = arena_allocate(queries->arena, size + 1, 1);
    if (!value) queries->status = FAIL_OUT_OF_MEMORY(queries->error);
    query(queries, what, size, value, NULL);
    return queries->status ? NULL : value;
}

static clf_status platform_text(Arena *arena, cl_platform_id platform, cl_platform_info what,
                                const char **out_text, clf_error *error)
{
    size_t size = 0;
    TRY(DRIVER(error, clGetPlatformInfo, platform, what, 0, NULL, &size));
    char *text = arena_allocate(arena, size + 1, 1);
    if (!text) return FAIL_OUT_OF_MEMORY(error);
    *out_text = text;
    return DRIVER(error, clGetPlatformInfo, platform, what, size, text, NULL);
}

static void query_limits(Queries *queries, Hardware *hardware)
{
    QUERY(queries, CL_DEVICE_MAX_COMPUTE_UNITS, hardware->compute_units);
    QUERY(queries, CL_DEVICE_MAX_CLOCK_FREQUENCY, hardware->megahertz);
    QUERY(queries, CL_DEVICE_NATIVE_VECTOR_WIDTH_FLOAT, hardware->vector_width);
    QUERY(queries, CL_DEVICE_MAX_PARAMETER_SIZE, hardware->max_argument_bytes);
    QUERY(queries, CL_DEVICE_PROFILING_TIMER_RESOLUTION, hardware->timer_resolution);
    QUERY(queries, CL_DEVICE_GLOBAL_MEM_SIZE, hardware->memory_bytes);
    QUERY(queries, CL_DEVICE_MAX_MEM_ALLOC_SIZE, hardware->max_allocation_bytes);
    QUERY(queries, CL_DEVICE_LOCAL_MEM_SIZE, hardware->local_bytes);
    QUERY(queries, CL_DEVICE_MAX_WORK_GROUP_SIZE, hardware->max_group_size);
    const size_t *item_sizes = query_whole(queries, CL_DEVICE_MAX_WORK_ITEM_SIZES);
    if (item_sizes && item_sizes[0] < hardware->max_group_size)
        hardware->max_group_size = item_sizes[0];
}

static void query_character(Queries *queries, Hardware *hardware)
{
    cl_device_type type = 0;
    cl_device_local_mem_type local_type = 0;
    cl_bool unified = CL_FALSE;
    QUERY(queries, CL_DEVICE_TYPE, type);
    QUERY(queries, CL_DEVICE_LOCAL_MEM_TYPE, local_type);
    QUERY(queries, CL_DEVICE_HOST_UNIFIED_MEMORY, unified);
    QUERY(queries, CL_DEVICE_VENDOR_ID, hardware->vendor_id);
    // Oclgrind claims every type at once.
    hardware->kind = type & CL_DEVICE_TYPE_CPU   ? HARDWARE_CPU
                     : type & CL_DEVICE_TYPE_GPU ? HARDWARE_GPU
                                                 : HARDWARE_ACCELERATOR;
    hardware->shares_host_memory = unified;

    const char *extensions = query_whole(queries, CL_DEVICE_EXTENSIONS);
    if (!extensions) return;
    bool mobile = hardware->vendor_id == VENDOR_ARM || hardware->vendor_id == VENDOR_QUALCOMM ||
                  strcasestr(hardware->name, "Mali") || strcasestr(hardware->name, "Adreno");
    hardware->has_fast_local_memory = local_type == CL_LOCAL && !mobile;
    if (strstr(extensions, "cl_nv_compiler_options")) {
        cl_uint major = 0, minor = 0;
        QUERY(queries, CL_DEVICE_COMPUTE_CAPABILITY_MAJOR_NV, major);
        QUERY(queries, CL_DEVICE_COMPUTE_CAPABILITY_MINOR_NV, minor);
        hardware->nvidia_architecture = (int)(10 * major + minor);
    }
}

clf_status hardware_describe(Arena *arena, cl_device_id id, Hardware *out_hardware,
                             clf_error *error)
{
    Queries queries = {.arena = arena, .id = id, .error = error};
    Hardware hardware = {.id = id, .index = UINT32_MAX};
    cl_bool available = CL_FALSE, compiles = CL_FALSE;
    hardware.name = query_whole(&queries, CL_DEVICE_NAME);
    hardware.vendor = query_whole(&queries, CL_DEVICE_VENDOR);
    hardware.driver_version = query_whole(&queries, CL_DRIVER_VERSION);
    QUERY(&queries, CL_DEVICE_PLATFORM, hardware.platform);
    QUERY(&queries, CL_DEVICE_AVAILABLE, available);
    QUERY(&queries, CL_DEVICE_COMPILER_AVAILABLE, compiles);
    query_limits(&queries, &hardware);
    query_character(&queries, &hardware);
    TRY(queries.status);
    if (!available || !compiles)
        return FAIL(error, CLF_NO_DEVICE, "%s %s", hardware.name,
                    available ? "has no OpenCL C compiler" : "is not available");
    TRY(platform_text(arena, hardware.platform, CL_PLATFORM_NAME, &hardware.platform_name, error));
    TRY(platform_text(arena, hardware.platform, CL_PLATFORM_VERSION, &hardware.platform_version,
                      error));
    hardware.is_pocl = strstr(hardware.platform_name, "Portable Computing Language");
    hardware.is_rusticl = strcasestr(hardware.platform_name, "rusticl");
    hardware.is_llvmpipe = strcasestr(hardware.name, "llvmpipe");
    *out_hardware = hardware;
    return CLF_OK;
}

// GPUs first, those with memory of their own before integrated ones, then by arithmetic rate.
static bool is_better(const Hardware *a, const Hardware *b)
{
    if (a->kind != b->kind) return a->kind > b->kind;
    if (a->shares_host_memory != b->shares_host_memory) return b->shares_host_memory;
    return (uint64_t)a->compute_units * a->megahertz > (uint64_t)b->compute_units * b->megahertz;
}

typedef struct {
    Arena *arena;
    const Log *log;
    HardwareList list;
    clf_error reason; // of the last failure
} Search;

// One broken driver must not hide the others, so only a lack of memory ends the search.
static clf_status tolerate(Search *search, clf_status status)
{
    if (status == CLF_OK || status == CLF_OUT_OF_MEMORY) return status;
    log_print(search->log, LOG_WARNING, "skipping an OpenCL device: %s", search->reason.message);
    return CLF_OK;
}

static clf_status add_device(Search *search, cl_device_id id)
{
    Hardware hardware;
    TRY(hardware_describe(search->arena, id, &hardware, &search->reason));
    if (!ARRAY_PUSH(search->arena, &search->list, hardware))
        return FAIL_OUT_OF_MEMORY(&search->reason);
    Hardware *items = search->list.items;
    size_t at = search->list.count - 1;
    for (; at && is_better(&hardware, &items[at - 1]); at--) items[at] = items[at - 1];
    items[at] = hardware;
    return CLF_OK;
}

static clf_status add_platform(Search *search, cl_platform_id platform)
{
    cl_uint count = 0;
    cl_int code = clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 0, NULL, &count);
    if (code == CL_DEVICE_NOT_FOUND) return CLF_OK;
    TRY(driver_status(code, "clGetDeviceIDs", &search->reason));
    cl_device_id *ids = ARENA_NEW(search->arena, cl_device_id, count);
    if (!ids) return FAIL_OUT_OF_MEMORY(&search->reason);
    TRY(DRIVER(&search->reason, clGetDeviceIDs, platform, CL_DEVICE_TYPE_ALL, count, ids, NULL));
    for (cl_uint i = 0; i < count; i++) TRY(tolerate(search, add_device(search, ids[i])));
    return CLF_OK;
}

static clf_status add_platforms(Search *search)
{
    cl_uint count = 0;
    cl_int code = clGetPlatformIDs(0, NULL, &count);
    if (code == CL_PLATFORM_NOT_FOUND_KHR || (code == CL_SUCCESS && !count))
        return FAIL(&search->reason, CLF_NO_DEVICE,
                    "no OpenCL driver is installed; install your GPU vendor's, or PoCL "
                    "(pocl-opencl-icd) for the CPU");
    TRY(driver_status(code, "clGetPlatformIDs", &search->reason));
    cl_platform_id *platforms = ARENA_NEW(search->arena, cl_platform_id, count);
    if (!platforms) return FAIL_OUT_OF_MEMORY(&search->reason);
    TRY(DRIVER(&search->reason, clGetPlatformIDs, count, platforms, NULL));
    for (cl_uint i = 0; i < count; i++) TRY(tolerate(search, add_platform(search, platforms[i])));
    if (search->list.count) return CLF_OK;
    error_prefix(&search->reason, "no usable OpenCL device");
    return CLF_NO_DEVICE;
}

clf_status hardware_list(Arena *arena, const Log *log, HardwareList *out_list, clf_error *error)
{
    Search search = {.arena = arena, .log = log, .reason = {"the installed drivers list none"}};
    clf_status status = add_platforms(&search);
    if (status) return FAIL(error, status, "%s", search.reason.message);
    for (size_t i = 0; i < search.list.count; i++) search.list.items[i].index = (uint32_t)i;
    *out_list = search.list;
    return CLF_OK;
}

static bool matches(const Hardware *hardware, const char *choice)
{
    if (!choice || !*choice) return true;
    if (!choice[strspn(choice, "0123456789")]) return strtoull(choice, NULL, 10) == hardware->index;
    return strcasestr(hardware->name, choice) || strcasestr(hardware->platform_name, choice);
}

clf_status hardware_choose(const HardwareList *list, const char *choice,
                           const Hardware **out_hardware, clf_error *error)
{
    char names[sizeof error->message] = "";
    for (size_t i = 0; i < list->count; i++) {
        *out_hardware = &list->items[i];
        if (matches(*out_hardware, choice)) return CLF_OK;
        size_t used = strlen(names);
        snprintf(names + used, sizeof names - used, "%s%zu (%s)", i ? ", " : "", i,
                 list->items[i].name);
    }
    return FAIL(error, CLF_NO_DEVICE, "no OpenCL device matches '%.100s'; the devices are %s",
                choice, names);
}
