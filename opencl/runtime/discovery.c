#include "opencl/runtime/discovery.h"

#include "opencl/runtime/signals.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    Arena *arena;
    const Log *log;
    HardwareList list;
    clf_error reason; // of the last failure
} Discovery;

// One broken driver must not hide the others, so only a lack of memory ends the search.
static clf_status tolerate(Discovery *discovery, clf_status status)
{
    if (status == CLF_OK || status == CLF_OUT_OF_MEMORY) return status;
    log_print(discovery->log, LOG_WARNING, "skipping an OpenCL device: %s",
              discovery->reason.message);
    return CLF_OK;
}

static clf_status add_device(Discovery *discovery, cl_device_id id)
{
    Hardware hardware;
    TRY(hardware_describe(discovery->arena, id, &hardware, &discovery->reason));
    if (!ARRAY_PUSH(discovery->arena, &discovery->list, hardware))
        return FAIL_OUT_OF_MEMORY(&discovery->reason);
    Hardware *items = discovery->list.items;
    size_t at = discovery->list.count - 1;
    for (; at && hardware_is_better(&hardware, &items[at - 1]); at--) items[at] = items[at - 1];
    items[at] = hardware;
    return CLF_OK;
}

static clf_status add_platform(Discovery *discovery, cl_platform_id platform)
{
    cl_uint count = 0;
    cl_int code = clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 0, NULL, &count);
    if (code == CL_DEVICE_NOT_FOUND) return CLF_OK;
    TRY(driver_status(code, "clGetDeviceIDs", &discovery->reason));
    cl_device_id *ids = ARENA_NEW(discovery->arena, cl_device_id, count);
    if (!ids) return FAIL_OUT_OF_MEMORY(&discovery->reason);
    TRY(DRIVER(&discovery->reason, clGetDeviceIDs, platform, CL_DEVICE_TYPE_ALL, count, ids, NULL));
    for (cl_uint i = 0; i < count; i++) TRY(tolerate(discovery, add_device(discovery, ids[i])));
    return CLF_OK;
}

static clf_status add_platforms(Discovery *discovery)
{
    cl_uint count = 0;
    cl_int code = clGetPlatformIDs(0, NULL, &count);
    if (code == CL_PLATFORM_NOT_FOUND_KHR || (code == CL_SUCCESS && !count))
        return FAIL(&discovery->reason, CLF_NO_DEVICE,
                    "no OpenCL driver is installed; install your GPU vendor's, or PoCL "
                    "(pocl-opencl-icd) for the CPU");
    TRY(driver_status(code, "clGetPlatformIDs", &discovery->reason));
    cl_platform_id *platforms = ARENA_NEW(discovery->arena, cl_platform_id, count);
    if (!platforms) return FAIL_OUT_OF_MEMORY(&discovery->reason);
    TRY(DRIVER(&discovery->reason, clGetPlatformIDs, count, platforms, NULL));
    for (cl_uint i = 0; i < count; i++)
        TRY(tolerate(discovery, add_platform(discovery, platforms[i])));
    if (discovery->list.count) return CLF_OK;
    error_prefix(&discovery->reason, "no usable OpenCL device");
    return CLF_NO_DEVICE;
}

clf_status hardware_list(Arena *arena, const Log *log, HardwareList *out_list, clf_error *error)
{
    Discovery discovery = {
        .arena = arena, .log = log, .reason = {"the installed drivers list none"}};
    SignalHandlers handlers;
    signals_save(&handlers);
    clf_status status = add_platforms(&discovery);
    signals_restore(&handlers);
    if (status) return FAIL(error, status, "%s", discovery.reason.message);
    for (size_t i = 0; i < discovery.list.count; i++) discovery.list.items[i].index = (uint32_t)i;
    *out_list = discovery.list;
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
