#include "opencl/target/schedules.h"

#include "base/numbers.h"

#include <limits.h>

enum {
    KIB = 1024,
    GPU_MAX_GROUP_SIZE = 1024,
    GPU_LOCAL_BYTES = 48 * KIB,
    HOPPER_LOCAL_BYTES = 226 * KIB // of 227, some of which the driver takes
};

// The only family that has been measured, so its figures stand for every GPU.
static const GpuFamily hopper = {
    .subgroup_size = 32,
    .registers = 65536,
    .item_registers = 255,
    .items = 2048,
    .local_bytes = 228 * KIB,
    .reserved_local_bytes = 2 * KIB,
    .cached_bytes = 16 * KIB * KIB,
};

#define AMPERE                                                                                \
    .local_memory = true, .shuffles = true, .async_copies = true, .prefetch = true,           \
    .packed_halves = true, .coarse_math = true, .nan_extremes = true, .group_ordering = true, \
    .inline_ptx = true
#define TWIN .local_memory = true, .group_ordering = true, .emulation = true

static const struct {
    const char *name;
    Capabilities has;
    int local_bytes; // A CPU runs a GPU's schedule to test it, best within that GPU's limits.
} presets[SCHEDULE_COUNT] = {
    [SCHEDULE_CACHE] = {"cache", {.cpu_cores = true}, INT_MAX},
    [SCHEDULE_REGISTERS] = {"registers", {0}, GPU_LOCAL_BYTES},
    [SCHEDULE_LOCAL] = {"local", {.local_memory = true}, GPU_LOCAL_BYTES},
    [SCHEDULE_MMA] = {"mma", {AMPERE, .instructions = {&mma_half, &mma_tf32}}, GPU_LOCAL_BYTES},
    [SCHEDULE_WGMMA] = {"wgmma",
                        {AMPERE, .large_local_memory = true, .bulk_copies = true,
                         .instructions = {&wgmma_half, &mma_half, &mma_tf32}},
                        HOPPER_LOCAL_BYTES},
    [SCHEDULE_MMA_EMULATED] = {"mma-emulated",
                               {TWIN, .instructions = {&mma_half, &mma_tf32}},
                               GPU_LOCAL_BYTES},
    [SCHEDULE_WGMMA_EMULATED] = {"wgmma-emulated",
                                 {TWIN, .instructions = {&wgmma_half, &mma_half, &mma_tf32}},
                                 HOPPER_LOCAL_BYTES},
};

// A schedule that goes beyond OpenCL. Each in the list needs those before it.
typedef struct {
    Schedule schedule;
    const char *gain, *need; // for messages
    int first_architecture, last_architecture;
    const char *probe;
    int local_bytes; // if kernels may declare more than the driver says, which the probe tries too
} Extension;

extern const char cl_probe_mma[], cl_probe_wgmma[];

static const Extension extensions[] = {
    {SCHEDULE_MMA, "tensor cores", "NVIDIA's driver, and sm_80 or later", 80, INT_MAX,
     cl_probe_mma},
    {SCHEDULE_WGMMA, "wgmma", "sm_90", 90, 90, cl_probe_wgmma, HOPPER_LOCAL_BYTES},
};

const char *schedule_name(Schedule schedule) { return presets[schedule].name; }

void target_set_schedule(Target *target, Schedule schedule)
{
    target->schedule = schedule;
    target->has = presets[schedule].has;
    target->family = &hopper;
    target->splitting = target->has.group_ordering;
}

static void configure(Target *target, const Hardware *hardware, Schedule schedule)
{
    target_set_schedule(target, schedule);
    target->checks_loops = hardware->quirks.cuts_long_loops;
    target->threads_can_yield = hardware->quirks.runs_on_host_threads;
    target->compute_units = (int)max_of(hardware->compute_units, 1);
    target->vector_width = (int)max_of(hardware->vector_width, 1);
    target->max_group_size = (int)min_of((int64_t)hardware->max_group_size, GPU_MAX_GROUP_SIZE);
    target->max_argument_bytes = (int)min_of((int64_t)hardware->max_argument_bytes, INT32_MAX);
    target->max_allocation_bytes = (int64_t)hardware->max_allocation_bytes;
    target->local_bytes = (int64_t)hardware->local_bytes;
    if (hardware->kind == HARDWARE_CPU)
        target->local_bytes = min_of(target->local_bytes, presets[schedule].local_bytes);
}

static Schedule portable_schedule(const Hardware *hardware)
{
    // The CPU's schedule has the longest loops, and llvmpipe runs work-items side by side anyway.
    if (hardware->quirks.cuts_long_loops) return SCHEDULE_LOCAL;
    if (hardware->kind == HARDWARE_CPU) return SCHEDULE_CACHE;
    return hardware->has_fast_local_memory ? SCHEDULE_LOCAL : SCHEDULE_REGISTERS;
}

static bool is_made_for(const Extension *extension, const Hardware *hardware)
{
    return hardware->nvidia_architecture >= extension->first_architecture &&
           hardware->nvidia_architecture <= extension->last_architecture;
}

static clf_status extend(Target *target, const Hardware *hardware, Prober prober,
                         const Extension *extension, clf_error *error)
{
    if (!is_made_for(extension, hardware))
        return FAIL(error, CLF_UNSUPPORTED, "it needs %s", extension->need);
    TRY(prober.run(prober.device, extension->probe, extension->local_bytes, error));
    configure(target, hardware, extension->schedule);
    if (extension->local_bytes) target->local_bytes = extension->local_bytes;
    return CLF_OK;
}

// How many of the extensions a schedule needs.
static size_t extensions_of(Schedule schedule)
{
    size_t count = COUNT_OF(extensions);
    while (count && extensions[count - 1].schedule != schedule) count--;
    return count;
}

bool target_choose(Target *target, const Hardware *hardware, Prober prober, clf_error *reason)
{
    configure(target, hardware, portable_schedule(hardware));
    for (size_t i = 0; i < COUNT_OF(extensions) && is_made_for(&extensions[i], hardware); i++) {
        if (extend(target, hardware, prober, &extensions[i], reason) == CLF_OK) continue;
        error_prefix(reason, "not using %s", extensions[i].gain);
        return false;
    }
    return true;
}

clf_status target_force(Target *target, const Hardware *hardware, Prober prober, Schedule schedule,
                        clf_error *error)
{
    configure(target, hardware, schedule);
    clf_status status = CLF_OK;
    for (size_t i = 0; i < extensions_of(schedule) && !status; i++)
        status = extend(target, hardware, prober, &extensions[i], error);
    if (status)
        error_prefix(error, "%s cannot run the schedule %s", hardware->name,
                     schedule_name(schedule));
    return status;
}

bool target_fall_back(Target *target, const Hardware *hardware)
{
    if (target->schedule == SCHEDULE_REGISTERS) return false;
    size_t count = extensions_of(target->schedule);
    Schedule next = count > 1 ? extensions[count - 2].schedule : portable_schedule(hardware);
    configure(target, hardware, next == target->schedule ? SCHEDULE_REGISTERS : next);
    return true;
}
