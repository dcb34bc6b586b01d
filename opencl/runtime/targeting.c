#include "opencl/runtime/targeting.h"

#include "base/numbers.h"
#include "opencl/runtime/probe.h"

enum {
    KIB = 1024,
    GPU_MAX_GROUP_SIZE = 1024,
    GPU_LOCAL_BYTES = 48 * KIB,
    HOPPER_LOCAL_BYTES = 226 * KIB // of 227, some of which the driver takes
};

static Schedule portable_schedule(const Hardware *hardware)
{
    // The CPU's schedule has the longest loops, and llvmpipe runs work-items side by side anyway.
    if (hardware->is_llvmpipe) return SCHEDULE_LOCAL;
    if (hardware->kind == HARDWARE_CPU) return SCHEDULE_CACHE;
    return hardware->has_fast_local_memory ? SCHEDULE_LOCAL : SCHEDULE_REGISTERS;
}

static void set_schedule(const Hardware *hardware, Schedule schedule, Target *target)
{
    target->schedule = schedule;
    // OpenCL 1.2 does not promise that one work-group sees another's stores; NVIDIA does.
    target->splitting = target_has_tensor_cores(target);
    target->checks_loops = hardware->is_llvmpipe;
    target->threads_can_yield = hardware->is_pocl && hardware->kind == HARDWARE_CPU;
    target->compute_units = (int)max_of(hardware->compute_units, 1);
    target->vector_width = (int)max_of(hardware->vector_width, 1);
    target->max_group_size = (int)min_of((int64_t)hardware->max_group_size, GPU_MAX_GROUP_SIZE);
    target->max_argument_bytes = (int)min_of((int64_t)hardware->max_argument_bytes, INT32_MAX);
    target->max_allocation_bytes = (int64_t)hardware->max_allocation_bytes;
    target->local_bytes = (int64_t)hardware->local_bytes;
    // Rusticl 22.3 allows a kernel no more, and says so only once it is built.
    if (hardware->is_llvmpipe) target->max_group_size = (int)min_of(target->max_group_size, 32);
    // A CPU runs a GPU's schedule to test it, which it does best within that GPU's limits.
    if (hardware->kind == HARDWARE_CPU && schedule != SCHEDULE_CACHE) {
        bool hopper = schedule == SCHEDULE_WGMMA_EMULATED;
        target->local_bytes =
            min_of(target->local_bytes, hopper ? HOPPER_LOCAL_BYTES : GPU_LOCAL_BYTES);
    }
}

static clf_status use_mma(const Device *device, Target *target, clf_error *error)
{
    if (device->hardware.nvidia_architecture < 80)
        return FAIL(error, CLF_UNSUPPORTED, "it needs NVIDIA's driver, and sm_80 or later");
    TRY(probe_mma(device, error));
    set_schedule(&device->hardware, SCHEDULE_MMA, target);
    return CLF_OK;
}

// For a device on which mma works.
static clf_status use_wgmma(const Device *device, Target *target, clf_error *error)
{
    if (device->hardware.nvidia_architecture != 90)
        return FAIL(error, CLF_UNSUPPORTED, "it needs sm_90");
    TRY(probe_wgmma(device, HOPPER_LOCAL_BYTES, error));
    set_schedule(&device->hardware, SCHEDULE_WGMMA, target);
    target->local_bytes = HOPPER_LOCAL_BYTES;
    return CLF_OK;
}

void target_choose(const Device *device, Target *target)
{
    int architecture = device->hardware.nvidia_architecture;
    set_schedule(&device->hardware, portable_schedule(&device->hardware), target);
    clf_error reason;
    if (architecture >= 80 && use_mma(device, target, &reason))
        log_print(&device->log, LOG_WARNING, "not using tensor cores: %s", reason.message);
    else if (architecture == 90 && use_wgmma(device, target, &reason))
        log_print(&device->log, LOG_WARNING, "not using wgmma: %s", reason.message);
}

clf_status target_force(const Device *device, Schedule schedule, Target *target, clf_error *error)
{
    set_schedule(&device->hardware, schedule, target);
    clf_status status = target_has_ptx(target) ? use_mma(device, target, error) : CLF_OK;
    if (!status && schedule == SCHEDULE_WGMMA) status = use_wgmma(device, target, error);
    if (status)
        error_prefix(error, "%s cannot run the schedule %s", device->hardware.name,
                     schedule_name(schedule));
    return status;
}

bool target_fall_back(const Device *device, Target *target)
{
    if (target->schedule == SCHEDULE_REGISTERS) return false;
    Schedule portable = portable_schedule(&device->hardware);
    Schedule next = target->schedule == SCHEDULE_WGMMA ? SCHEDULE_MMA
                    : target->schedule == portable     ? SCHEDULE_REGISTERS
                                                       : portable;
    set_schedule(&device->hardware, next, target);
    return true;
}
