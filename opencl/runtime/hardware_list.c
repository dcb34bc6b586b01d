// Finds the devices of all platforms, ranks them, and picks the one that the user named.
#include "opencl/runtime/hardware.h"

#include "opencl/runtime/signals.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// Multiply-adds of floats that a GPU's compute unit starts in a cycle. No query gives it.
static uint64_t lanes_per_unit(const Hardware *hardware)
{
    int sm = hardware->nvidia_architecture;
    if (sm) return sm == 60 || (sm >= 70 && sm <= 80) ? 64 : 128;
    // From RDNA on (gfx1010), AMD's own driver counts pairs of compute units.
    bool counts_pairs = !strncmp(hardware->name, "gfx1", 4);
    return hardware->vendor_id == VENDOR_INTEL || counts_pairs ? 128 : 64;
}

static uint64_t arithmetic_rate(const Hardware *hardware)
{
    uint64_t lanes = hardware->kind == HARDWARE_GPU ? lanes_per_unit(hardware) : 1;
    return lanes * hardware->compute_units * hardware->megahertz;
}

// GPUs first, those with memory of their own before integrated ones, then by arithmetic rate.
static bool is_better(const Hardware *a, const Hardware *b)
{
    if (a->kind != b->kind) return a->kind > b->kind;
    if (a->shares_host_memory != b->shares_host_memory) return b->shares_host_memory;
    return arithmetic_rate(a) > arithmetic_rate(b);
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
    SignalHandlers handlers;
    signals_save(&handlers);
    clf_status status = add_platforms(&search);
    signals_restore(&handlers);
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
