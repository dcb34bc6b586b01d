// Asks a driver about one device.
#ifndef CLFUSE_OPENCL_RUNTIME_QUERIES_H
#define CLFUSE_OPENCL_RUNTIME_QUERIES_H

#include "base/arena.h"
#include "opencl/runtime/driver.h"
#include "opencl/target/hardware.h"

// CLF_NO_DEVICE, with the reason, if the device lacks something that kernels need. Strings live in
// the arena.
clf_status hardware_describe(Arena *arena, cl_device_id id, Hardware *out_hardware,
                             clf_error *error);

#endif
