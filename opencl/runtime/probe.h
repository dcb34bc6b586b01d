// Runs the probe of a matrix instruction: a small product whose answer is known.
#ifndef CLFUSE_OPENCL_RUNTIME_PROBE_H
#define CLFUSE_OPENCL_RUNTIME_PROBE_H

#include "opencl/runtime/device.h"
#include "opencl/target/schedules.h"

Prober device_prober(const Device *device);

#endif
