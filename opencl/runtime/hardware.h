// The machine's OpenCL devices, and what their drivers say of them.
#ifndef CLFUSE_OPENCL_RUNTIME_HARDWARE_H
#define CLFUSE_OPENCL_RUNTIME_HARDWARE_H

#include "base/arena.h"
#include "opencl/runtime/driver.h"
#include "opencl/runtime/log.h"

typedef enum { HARDWARE_CPU, HARDWARE_ACCELERATOR, HARDWARE_GPU } HardwareKind;

enum {
    VENDOR_AMD = 0x1002,
    VENDOR_ARM = 0x13B5,
    VENDOR_INTEL = 0x8086,
    VENDOR_NVIDIA = 0x10DE,
    VENDOR_QUALCOMM = 0x5143,
};

typedef struct {
    cl_device_id id;
    cl_platform_id platform;
    uint32_t index; // in the list of devices; UINT32_MAX if it is not from there
    HardwareKind kind;
    const char *name, *vendor, *driver_version, *platform_name, *platform_version;
    cl_uint vendor_id, megahertz, vector_width;
    cl_uint compute_units; // each runs whole work-groups: a core, a multiprocessor, an Xe-core
    size_t max_group_size, max_argument_bytes;
    size_t timer_resolution; // in nanoseconds; 0 if the driver makes its times up
    cl_ulong memory_bytes, max_allocation_bytes;
    cl_ulong local_bytes; // that a kernel may declare
    bool shares_host_memory;
    bool has_fast_local_memory;
    bool is_pocl;
    bool is_rusticl, is_llvmpipe; // Mesa's driver, and its CPU device; both need workarounds
    int nvidia_architecture;      // 90 for sm_90; 0 unless the driver is NVIDIA's
} Hardware;

typedef ARRAY(Hardware) HardwareList;

// CLF_NO_DEVICE, with the reason, if the device lacks something that kernels need. Strings and
// lists live in the arena.
clf_status hardware_describe(Arena *arena, cl_device_id id, Hardware *out_hardware,
                             clf_error *error);

// The usable devices of all platforms, the best first; CLF_NO_DEVICE if there is none. A platform
// or a device that fails or is unfit is left out, with a warning.
clf_status hardware_list(Arena *arena, const Log *log, HardwareList *out_list, clf_error *error);

// `choice` is an index, or part of a device's or platform's name in any case. NULL or "" chooses
// the best.
clf_status hardware_choose(const HardwareList *list, const char *choice,
                           const Hardware **out_hardware, clf_error *error);

#endif
