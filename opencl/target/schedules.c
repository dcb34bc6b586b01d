#include "opencl/target/schedules.h"

#include "base/numbers.h"

#include <limits.h>

enum {
    KIB = 1024,
    GPU_MAX_GROUP_SIZE = 1024,
    GPU_LOCAL_BYTES = 48 * KIB,
    HOPPER_LOCAL_BYTES = 226 * KIB // of 227, some of which the driver takes
};

#define TURING                                                                       \
    .local_memory = true, .shuffles = true, .prefetch = true, .packed_halves = true, \
    .coarse_math = true, .group_ordering = true, .streaming_loads = true, .inline_ptx = true
#define AMPERE TURING, .async_copies = true, .nan_extremes = true
#define TWIN .local_memory = true, .group_ordering = true, .emulation = true
#define MMA .instructions = {&mma_half, &mma_tf32, &mma_bytes}
#define WGMMA .instructions = {&wgmma_half, &wgmma_bytes, &mma_half, &mma_tf32, &mma_bytes}
#define XMX .local_memory = true, .instructions = {&xmx_half, &xmx_bytes}, .library = cl_xmx
#define WMMA .local_memory = true, .instructions = {&wmma_half, &wmma_bytes}, .library = cl_wmma

static bool is_turing_or_later(const Hardware *hardware)
{
    return hardware->nvidia_architecture >= 75;
}
static bool is_ampere_or_later(const Hardware *hardware)
{
    return hardware->nvidia_architecture >= 80;
}
static bool is_hopper(const Hardware *hardware) { return hardware->nvidia_architecture == 90; }
// Only the chips whose XMX takes sub-groups of 8 have its split form.
static bool is_xe_hpg(const Hardware *hardware)
{
    return hardware_has(hardware, "cl_intel_subgroup_split_matrix_multiply_accumulate");
}
static bool is_rdna3(const Hardware *hardware) { return amd_architecture(hardware) / 100 == 11; }

typedef struct Preset {
    const char *name;
    const GpuFamily *family; // that a twin imitates
    int local_bytes; // A CPU runs a GPU's schedule to test it, best within that GPU's limits.
    Capabilities has;
    // The rest is for a schedule that goes beyond OpenCL.
    bool (*suits)(const Hardware *hardware);
    const char *need, *gain;   // for messages
    const struct Preset *base; // an earlier one that must work too, and that it falls back to
    const char *probe;         // NULL if it has run on no hardware yet: calibration tries those
    bool raises_local_bytes;   // to its own, past what the driver says; the probe tries that too
} Preset;

extern const char cl_probe_mma[], cl_probe_wgmma[], cl_turing[], cl_xmx[], cl_wmma[];

static const Preset presets[SCHEDULE_COUNT] = {
    [SCHEDULE_CACHE] = {"cache", NULL, INT_MAX, {.cpu_cores = true}},
    [SCHEDULE_REGISTERS] = {"registers", NULL, GPU_LOCAL_BYTES},
    [SCHEDULE_LOCAL] = {"local", NULL, GPU_LOCAL_BYTES, {.local_memory = true}},
    [SCHEDULE_MMA] = {"mma", NULL, GPU_LOCAL_BYTES, .has = {AMPERE, MMA},
                      .suits = is_ampere_or_later, .need = "NVIDIA's driver, and sm_80 or later",
                      .gain = "tensor cores", .probe = cl_probe_mma},
    [SCHEDULE_WGMMA] = {"wgmma", NULL, HOPPER_LOCAL_BYTES,
                        .has = {AMPERE, WGMMA, .large_local_memory = true, .bulk_copies = true},
                        .suits = is_hopper, .need = "NVIDIA's driver, and sm_90", .gain = "wgmma",
                        .base = &presets[SCHEDULE_MMA], .probe = cl_probe_wgmma,
                        .raises_local_bytes = true},
    [SCHEDULE_TURING] = {"turing", NULL, GPU_LOCAL_BYTES,
                         .has = {TURING, .instructions = {&mma_half, &mma_bytes},
                                 .library = cl_turing},
                         .suits = is_turing_or_later,
                         .need = "NVIDIA's driver, and sm_75 or later"},
    [SCHEDULE_XMX] = {"xmx", NULL, GPU_LOCAL_BYTES, .has = {XMX, .sized_subgroups = true},
                      .suits = is_xe_hpg, .need = "Intel's driver, and Xe-HPG's XMX"},
    [SCHEDULE_WMMA] = {"wmma", NULL, GPU_LOCAL_BYTES, .has = {WMMA, .shuffles = true},
                       .suits = is_rdna3, .need = "AMD's driver, and RDNA 3"},
    [SCHEDULE_MMA_EMULATED] = {"mma-emulated", &nvidia_hopper, GPU_LOCAL_BYTES, {TWIN, MMA}},
    [SCHEDULE_WGMMA_EMULATED] = {"wgmma-emulated",
                                 &nvidia_hopper,
                                 HOPPER_LOCAL_BYTES,
                                 {TWIN, WGMMA}},
    [SCHEDULE_XMX_EMULATED] = {"xmx-emulated",
                               &intel_xe,
                               GPU_LOCAL_BYTES,
                               {XMX, .emulation = true}},
    [SCHEDULE_WMMA_EMULATED] = {"wmma-emulated",
                                &amd_rdna,
                                GPU_LOCAL_BYTES,
                                {WMMA, .emulation = true}},
};

const char *schedule_name(Schedule schedule) { return presets[schedule].name; }

const char *feature_name(Feature feature)
{
    static const char *const names[FEATURE_COUNT] = {"shuffles", "dots", "images"};
    return names[feature];
}

static void take_preset(Target *target, Schedule schedule, const GpuFamily *family)
{
    const Preset *preset = &presets[schedule];
    target->schedule = schedule;
    target->has = preset->has;
    target->family = preset->family ? preset->family : family;
    target->shuffle_width = target->family->shuffle_width;
    target->most_sums = target->family->most_sums;
    target->splitting = target->has.group_ordering;
}

void target_set_schedule(Target *target, Schedule schedule)
{
    take_preset(target, schedule, &nvidia_hopper);
}

void target_configure(Target *target, const Hardware *hardware, Schedule schedule)
{
    enum { PIXEL_BYTES = 16 };
    take_preset(target, schedule, hardware->family);
    target->checks_loops = hardware->quirks.cuts_long_loops;
    target->threads_can_yield = hardware->quirks.runs_on_host_threads;
    target->compute_units = (int)max_of(hardware->compute_units, 1);
    target->vector_width = (int)max_of(hardware->vector_width, 1);
    target->byte_dots = hardware->byte_dots;
    target->max_group_size = (int)min_of((int64_t)hardware->max_group_size, GPU_MAX_GROUP_SIZE);
    target->max_argument_bytes = (int)min_of((int64_t)hardware->max_argument_bytes, INT32_MAX);
    target->max_allocation_bytes = (int64_t)hardware->max_allocation_bytes;
    target->max_image_bytes = PIXEL_BYTES * min_of((int64_t)hardware->image_pixels, INT32_MAX);
    target->local_bytes = (int64_t)hardware->local_bytes;
    if (hardware->kind == HARDWARE_CPU)
        target->local_bytes = min_of(target->local_bytes, presets[schedule].local_bytes);
}

static bool *capability_of(Capabilities *has, Feature feature)
{
    return feature == FEATURE_SHUFFLES ? &has->shuffles
           : feature == FEATURE_DOTS   ? &has->byte_dot
                                       : &has->weight_images;
}

// NVIDIA's schedules have their own instructions, and a twin needs none.
bool target_can_add(const Target *target, const Hardware *hardware, Feature feature)
{
    Capabilities has = target->has;
    return hardware->features >> feature & 1 && !has.cpu_cores && !has.inline_ptx &&
           !has.emulation && !*capability_of(&has, feature);
}

void target_add(Target *target, Feature feature) { *capability_of(&target->has, feature) = true; }

bool target_has(const Target *target, Feature feature)
{
    Capabilities has = target->has;
    return *capability_of(&has, feature);
}

Schedule portable_gpu_schedule(bool stages_in_local_memory)
{
    return stages_in_local_memory ? SCHEDULE_LOCAL : SCHEDULE_REGISTERS;
}

Schedule portable_schedule(const Hardware *hardware)
{
    // The CPU's schedule has the longest loops, and llvmpipe runs work-items side by side anyway.
    if (hardware->quirks.cuts_long_loops) return SCHEDULE_LOCAL;
    if (hardware->kind == HARDWARE_CPU) return SCHEDULE_CACHE;
    return portable_gpu_schedule(hardware->has_fast_local_memory);
}

bool schedule_is_unproven(Schedule schedule)
{
    return presets[schedule].suits && !presets[schedule].probe;
}

bool target_take_unproven(Target *target, const Hardware *hardware)
{
    for (Schedule schedule = 0; schedule < SCHEDULE_COUNT; schedule++) {
        if (!presets[schedule].suits || !presets[schedule].suits(hardware)) continue;
        if (!schedule_is_unproven(schedule)) return false; // A proven one comes first.
        target_configure(target, hardware, schedule);
        return true;
    }
    return false;
}

static clf_status probe_and_take(Target *target, const Hardware *hardware, Prober prober,
                                 const Preset *preset, clf_error *error)
{
    if (!preset->suits(hardware)) return FAIL(error, CLF_UNSUPPORTED, "it needs %s", preset->need);
    int raised = preset->raises_local_bytes ? preset->local_bytes : 0;
    if (preset->probe && prober.run)
        TRY(prober.run(prober.device, preset->probe, raised, preset->has.inline_ptx, error));
    target_configure(target, hardware, (Schedule)(preset - presets));
    if (raised) target->local_bytes = raised;
    return CLF_OK;
}

bool target_choose(Target *target, const Hardware *hardware, Prober prober, clf_error *reason)
{
    target_configure(target, hardware, portable_schedule(hardware));
    for (const Preset *preset = presets; preset < presets + SCHEDULE_COUNT; preset++) {
        if (!preset->probe || !preset->suits(hardware) ||
            probe_and_take(target, hardware, prober, preset, reason) == CLF_OK)
            continue;
        error_prefix(reason, "not using %s", preset->gain);
        return false;
    }
    return true;
}

clf_status target_force(Target *target, const Hardware *hardware, Prober prober, Schedule schedule,
                        clf_error *error)
{
    const Preset *preset = &presets[schedule];
    target_configure(target, hardware, schedule);
    clf_status status = CLF_OK;
    if (preset->base && preset->suits(hardware))
        status = probe_and_take(target, hardware, prober, preset->base, error);
    if (preset->suits && !status) status = probe_and_take(target, hardware, prober, preset, error);
    if (status) error_prefix(error, "%s cannot run the schedule %s", hardware->name, preset->name);
    return status;
}

static bool has_added_features(const Target *target)
{
    Target plain = {.has = presets[target->schedule].has};
    for (Feature feature = 0; feature < FEATURE_COUNT; feature++)
        if (target_has(target, feature) != target_has(&plain, feature)) return true;
    return false;
}

bool target_fall_back(Target *target, const Hardware *hardware)
{
    const Preset *base = presets[target->schedule].base;
    Schedule next = base ? (Schedule)(base - presets) : portable_schedule(hardware);
    if (has_added_features(target))
        next = target->schedule;
    else if (target->schedule == SCHEDULE_REGISTERS)
        return false;
    else if (next == target->schedule)
        next = SCHEDULE_REGISTERS;
    target_configure(target, hardware, next);
    return true;
}
