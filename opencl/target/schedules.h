// The schedules, which are presets of a target's capabilities, and the choice of one for a device.
#ifndef CLFUSE_OPENCL_TARGET_SCHEDULES_H
#define CLFUSE_OPENCL_TARGET_SCHEDULES_H

#include "base/error.h"
#include "opencl/target/hardware.h"
#include "opencl/target/target.h"

// As the option `schedule` spells it: "cache", "mma-emulated"...
const char *schedule_name(Schedule schedule);
// Sets the capabilities, for a target with no device.
void target_set_schedule(Target *target, Schedule schedule);

// Instructions that lie outside OpenCL are used only after a small matrix product built on them has
// given the right answer on the driver. `run` tries one of probe_*.cl, and a failure says why.
typedef struct {
    clf_status (*run)(const void *device, const char *source, int local_bytes, bool has_ptx,
                      clf_error *error);
    const void *device;
} Prober;

// These set the capabilities and the limits, and leave the user's choices as they are.

// The fastest schedule that works. False, with the reason, if the device should have run a faster.
bool target_choose(Target *target, const Hardware *hardware, Prober prober, clf_error *reason);
// CLF_UNSUPPORTED if the device cannot run this schedule.
clf_status target_force(Target *target, const Hardware *hardware, Prober prober, Schedule schedule,
                        clf_error *error);
// For when the driver cannot build a target's kernels: moves to the next plainer schedule. False
// if there is none.
bool target_fall_back(Target *target, const Hardware *hardware);

#endif
