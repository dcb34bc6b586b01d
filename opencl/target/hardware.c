#include "opencl/target/hardware.h"

#include "base/numbers.h"

#include <stdlib.h>
#include <string.h>

enum {
    VENDOR_AMD = 0x1002,
    VENDOR_ARM = 0x13B5,
    VENDOR_INTEL = 0x8086,
    VENDOR_NVIDIA = 0x10DE,
    VENDOR_QUALCOMM = 0x5143,
};

bool hardware_has(const Hardware *hardware, const char *extension)
{
    return strstr(hardware->extensions, extension);
}

int amd_architecture(const Hardware *hardware)
{
    return strncmp(hardware->name, "gfx", 3) ? 0 : (int)strtol(hardware->name + 3, NULL, 10);
}

static const GpuFamily *nvidia_family(int architecture)
{
    if (architecture == 90) return &nvidia_hopper;
    if (architecture == 80) return &nvidia_a100;
    return architecture < 80 ? &nvidia_turing : architecture < 89 ? &nvidia_ampere : &nvidia_ada;
}

// Arm's and Qualcomm's own drivers may give the chip's number as the vendor's. A CPU runs a GPU's
// schedule only to test it, so it gets the plans of the GPU that they are timed on.
static const GpuFamily *family_of(const Hardware *hardware)
{
    const char *name = hardware->name;
    uint32_t vendor = hardware->vendor_id;
    int gfx = amd_architecture(hardware);
    if (hardware->kind == HARDWARE_CPU) return &nvidia_hopper;
    if (hardware->nvidia_architecture) return nvidia_family(hardware->nvidia_architecture);
    if (vendor == VENDOR_INTEL) return &intel_xe;
    if (vendor == VENDOR_AMD) return gfx && gfx < 1000 ? &amd_gcn : &amd_rdna;
    if (vendor == VENDOR_ARM || strcasestr(name, "Mali")) return &arm_mali;
    if (vendor == VENDOR_QUALCOMM || strcasestr(name, "Adreno")) return &qualcomm_adreno;
    return &unknown_family;
}

// A higher number does not always have what a lower one has: gfx90c is the Vega of Ryzen's APUs.
static bool has_amd_dots(const Hardware *hardware)
{
    int gfx = amd_architecture(hardware);
    if (gfx == 90) return !strncmp(hardware->name, "gfx90a", strlen("gfx90a"));
    return gfx == 906 || gfx == 908 || (gfx >= 940 && gfx != 1010 && gfx != 1013);
}

// AMD's compiler has built-ins for both, though no extension says so.
static uint32_t features_of(const Hardware *hardware)
{
    bool shuffles = amd_architecture(hardware) || hardware_has(hardware, "cl_intel_subgroups") ||
                    hardware_has(hardware, "cl_khr_subgroup_shuffle");
    bool dots = has_amd_dots(hardware) || hardware_has(hardware, "cl_khr_integer_dot_product") ||
                hardware_has(hardware, "cl_arm_integer_dot_product_accumulate_int8") ||
                hardware_has(hardware, "cl_qcom_dot_product8");
    return (uint32_t)(shuffles << FEATURE_SHUFFLES | dots << FEATURE_DOTS |
                      (hardware->image_pixels > 0) << FEATURE_IMAGES);
}

static void interpret_nvidia(Hardware *hardware)
{
    // The driver puts a few bytes of its own into each kernel's local memory, and the kernel's
    // arrays then start at their alignment, which is at most this.
    enum { DRIVERS_LOCAL_BYTES = 1024 };
    hardware->local_bytes -= DRIVERS_LOCAL_BYTES;
    hardware->quirks.overlaps_builds = true;
    // It may answer 256, yet its compiler fits the registers to the size that a kernel requires.
    hardware->quirks.understates_group_size = true;
    hardware->quirks.verbose_options = "-cl-nv-verbose";
}

// Intel's driver counts execution units as compute units. What runs a work-group and has its local
// memory is a subslice of them (an Xe-core), and that is what Mesa counts.
static void interpret_intel_gpu(Hardware *hardware)
{
    enum { UP_TO_GEN11 = 8 }; // which a driver without the query is likely to run
    uint32_t each = hardware->intel_subslice_units ? hardware->intel_subslice_units : UP_TO_GEN11;
    hardware->compute_units = (uint32_t)ceil_divide(hardware->compute_units, each);
}

// Mesa's driver, which says of every device that its local memory is global memory.
static void interpret_rusticl(Hardware *hardware)
{
    uint32_t vendor = hardware->vendor_id;
    hardware->has_fast_local_memory = vendor == VENDOR_AMD || vendor == VENDOR_INTEL ||
                                      vendor == VENDOR_NVIDIA || strstr(hardware->name, "Apple");
    hardware->quirks.finish_needs_command = true; // in 22.3
}

// Mesa's CPU device. Rusticl 22.3 allows a kernel 32 work-items, and says so only once it is built.
static void interpret_llvmpipe(Hardware *hardware)
{
    hardware->max_group_size = (size_t)min_of((int64_t)hardware->max_group_size, 32);
    hardware->quirks.cuts_long_loops = true;
}

// It states the least room for arguments that OpenCL allows, but has no limit: it passes them in an
// array. With more, a chain has more links, and the threads are woken less often.
static void interpret_pocl_cpu(Hardware *hardware)
{
    enum { ARGUMENT_BYTES = 8192 };
    hardware->max_argument_bytes = ARGUMENT_BYTES;
}

void hardware_interpret(Hardware *hardware)
{
    const char *name = hardware->name, *platform = hardware->platform_name;
    uint32_t vendor = hardware->vendor_id;
    hardware->quirks = (Quirks){
        .runs_on_host_threads =
            hardware->kind == HARDWARE_CPU && strstr(platform, "Portable Computing Language"),
        .verbose_options = "",
    };
    hardware->family = family_of(hardware);
    hardware->features = features_of(hardware);
    if (hardware->family == &arm_mali || hardware->family == &qualcomm_adreno)
        hardware->has_fast_local_memory = false;
    if (hardware->quirks.runs_on_host_threads) interpret_pocl_cpu(hardware);
    if (hardware->nvidia_architecture) interpret_nvidia(hardware);
    if (strcasestr(name, "llvmpipe")) interpret_llvmpipe(hardware);
    if (strcasestr(platform, "rusticl"))
        interpret_rusticl(hardware);
    else if (vendor == VENDOR_INTEL && hardware->kind == HARDWARE_GPU)
        interpret_intel_gpu(hardware);
}

// Multiply-adds of floats that a GPU's compute unit starts in a cycle. No query gives it.
static uint64_t multipliers(const Hardware *hardware)
{
    int sm = hardware->nvidia_architecture;
    if (sm) return sm == 60 || (sm >= 70 && sm <= 80) ? 64 : 128;
    // From RDNA on (gfx1010), AMD's own driver counts pairs of compute units.
    bool counts_pairs = amd_architecture(hardware) >= 1000;
    return hardware->vendor_id == VENDOR_INTEL || counts_pairs ? 128 : 64;
}

static uint64_t arithmetic_rate(const Hardware *hardware)
{
    uint64_t each = hardware->kind == HARDWARE_GPU ? multipliers(hardware) : 1;
    return each * hardware->compute_units * hardware->megahertz;
}

bool hardware_is_better(const Hardware *a, const Hardware *b)
{
    if (a->kind != b->kind) return a->kind > b->kind;
    if (a->shares_host_memory != b->shares_host_memory) return b->shares_host_memory;
    return arithmetic_rate(a) > arithmetic_rate(b);
}
