// Finds the devices of all platforms, ranks them, and picks the one that the user named.
#ifndef CLFUSE_OPENCL_RUNTIME_DISCOVERY_H
#define CLFUSE_OPENCL_RUNTIME_DISCOVERY_H

#include "base/arena.h"
#include "opencl/runtime/driver.h"
#include "opencl/runtime/log.h"
#include "opencl/target/hardware.h"

typedef ARRAY(Hardware) HardwareList;

// The usable devices of all platforms, the best first; CLF_NO_DEVICE if there is none. A platform
// or a device that fails or is unfit is left out, with a warning.
clf_status hardware_list(Arena *arena, const Log *log, HardwareList *out_list, clf_error *error);

// `choice` is an index, or part of a device's or platform's name in any case. NULL or "" chooses
// the best.
clf_status hardware_choose(const HardwareList *list, const char *choice,
                           const Hardware **out_hardware, clf_error *error);

// CLF_NO_DEVICE, with the reason, if the device lacks something that kernels need. Strings live in
// the arena.
clf_status hardware_describe(Arena *arena, cl_device_id id, Hardware *out_hardware,
                             clf_error *error);

#endif
