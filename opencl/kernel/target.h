// What code is generated for: a device's capabilities and the user's choices. Pure data, so any
// vendor's kernels can be generated without its device.
#ifndef CLFUSE_OPENCL_KERNEL_TARGET_H
#define CLFUSE_OPENCL_KERNEL_TARGET_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// How work is laid on a device. It names the contraction's staging and atom; the other skeletons
// take their CPU form under SCHEDULE_CACHE and their GPU form under the rest.
typedef enum {
    SCHEDULE_CACHE,        // CPUs: one work-item a block, staged in its cache
    SCHEDULE_REGISTERS,    // GPUs whose local memory is slow (Mali, Adreno); uses none
    SCHEDULE_LOCAL,        // other GPUs: tiles in local memory
    SCHEDULE_MMA,          // NVIDIA from sm_80: cp.async, and mma.sync for halves
    SCHEDULE_WGMMA,        // NVIDIA Hopper: the same, and wgmma
    SCHEDULE_MMA_EMULATED, // those two in portable OpenCL C, so that any driver tests their
                           // indexing
    SCHEDULE_WGMMA_EMULATED,
    SCHEDULE_COUNT
} Schedule;

typedef enum { PRECISION_FP32, PRECISION_TF32, PRECISION_FP16 } Precision;

// Every buffer that a kernel is given starts on a multiple of this many bytes, except under
// SCHEDULE_CACHE, which needs only an element's alignment.
enum { BUFFER_ALIGNMENT = 32 };

enum { CACHE_LINE = 64 }; // a CPU's, in bytes
// What a GPU's cache is taken to keep of a kernel's data.
enum { GPU_CACHED_BYTES = 16 << 20 };

// NVIDIA's figures, which the cost model assumes of other GPUs too: the work-items that run in
// step, a compute unit's registers, and the local memory that the driver adds to each work-group's.
enum { WARP_SIZE = 32, UNIT_REGISTERS = 65536, RESERVED_LOCAL_BYTES = 2048 };

typedef struct {
    Schedule schedule;
    Precision precision;
    bool fusion, chaining, winograd;
    bool splitting;         // several work-groups may share one sum
    bool checks_loops;      // kernels raise FAULT_LOOPS if the driver has cut a loop short
    bool threads_can_yield; // a CPU's kernels run on the host's threads, and can make system calls
    int compute_units;
    int vector_width;   // floats in a native vector
    int max_group_size; // work-items
    int max_argument_bytes;
    int64_t local_bytes; // what a kernel may declare, which a probe may have raised
    int64_t max_allocation_bytes;

    // How tilings are chosen, if not by the cost model alone. The first that applies wins.
    const struct Measurement *trial; // a problem takes the tiling of its first entry here
    size_t trial_count;
    int64_t tiling_seed; // at random, unless it is 0
    const struct TuningResults *results;
} Target;

// As the option `schedule` spells it: "cache", "mma-emulated"...
const char *schedule_name(Schedule schedule);

static inline bool target_is_cpu(const Target *target)
{
    return target->schedule == SCHEDULE_CACHE;
}

// Whether kernels may hold inline PTX.
static inline bool target_has_ptx(const Target *target)
{
    return target->schedule == SCHEDULE_MMA || target->schedule == SCHEDULE_WGMMA;
}

static inline bool target_has_tensor_cores(const Target *target)
{
    return target->schedule >= SCHEDULE_MMA;
}

#endif
