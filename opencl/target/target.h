// What code is generated for: a device's capabilities and the user's choices. Pure data, so any
// vendor's kernels can be generated without its device. Code asks for the fact that it needs, and
// never for a vendor or a schedule.
#ifndef CLFUSE_OPENCL_TARGET_TARGET_H
#define CLFUSE_OPENCL_TARGET_TARGET_H

#include "opencl/target/families.h"
#include "opencl/target/instructions.h"

#include <stddef.h>
#include <stdint.h>

// A name for a set of capabilities (schedules.c), for the option `schedule` and tuning files.
typedef enum {
    SCHEDULE_CACHE,
    SCHEDULE_REGISTERS,
    SCHEDULE_LOCAL,
    SCHEDULE_MMA,
    SCHEDULE_WGMMA,
    SCHEDULE_TURING,
    SCHEDULE_XMX,
    SCHEDULE_WMMA,
    SCHEDULE_MMA_EMULATED,
    SCHEDULE_WGMMA_EMULATED,
    SCHEDULE_XMX_EMULATED,
    SCHEDULE_WMMA_EMULATED,
    SCHEDULE_COUNT
} Schedule;

typedef enum { PRECISION_FP32, PRECISION_TF32, PRECISION_FP16 } Precision;

// Every buffer that a GPU's kernel is given starts on a multiple of this many bytes. A CPU's need
// only an element's alignment.
enum { BUFFER_ALIGNMENT = 32 };

enum { CACHE_LINE = 64 }; // a CPU's, in bytes
enum { MAX_INSTRUCTIONS = 5 };

typedef struct {
    bool cpu_cores;    // a work-group is one work-item, which loops over vectors in its cache
    bool local_memory; // that is faster than global memory, so products stage their tiles there
    bool large_local_memory; // room for several work-groups with deep pipelines
    bool shuffles;           // of floats, among a sub-group
    bool byte_dot;           // a GPU's instruction for the dot product of two words of bytes
    bool weight_images;      // packed weights are read as images, through the texture cache
    bool sized_subgroups;    // a kernel states the size of the sub-groups that it relies on
    bool async_copies;       // from global to local memory, past the registers
    bool bulk_copies;        // of a whole stage by one instruction, with barriers that await them
    bool prefetch;           // into the caches
    bool streaming_loads;    // whose lines are the first to leave the caches
    bool packed_halves;      // pairs of halves convert to and from floats in one instruction
    bool coarse_math;        // exp and erf from fast instructions that are known to do for halves
    bool nan_extremes;       // minimum and maximum instructions that let NaN through
    // A work-group can see what another of the same launch has stored. OpenCL 1.2 does not promise
    // that, and split-K and chains need it.
    bool group_ordering;
    bool inline_ptx; // library/ptx.cl
    // The matrix instructions are written out in portable OpenCL C, so that any driver tests the
    // indexing around them. Such a kernel is the real one's twin.
    bool emulation;
    const MatrixInstruction *instructions[MAX_INSTRUCTIONS + 1]; // the best first, then NULL
    const char *library; // OpenCL C for them, where codegen/library/ lacks it
} Capabilities;

typedef struct {
    Schedule schedule;
    Precision precision;
    bool fusion, chaining, winograd;
    bool splitting; // split-K: several work-groups may share one sum

    Capabilities has;
    const GpuFamily *family;
    int shuffle_width, most_sums; // the family's, unless they were measured or asked for
    bool checks_loops;            // kernels raise FAULT_LOOPS if the driver has cut a loop short
    bool threads_can_yield;       // kernels run on the host's threads, and can make system calls
    int compute_units;
    int vector_width; // floats in a native vector
    ByteDots byte_dots;
    int max_group_size; // work-items
    int max_argument_bytes;
    int64_t local_bytes; // what a kernel may declare, which a probe may have raised
    int64_t max_allocation_bytes, max_image_bytes;

    // How tilings are chosen, if not by the cost model alone. The first that applies wins.
    const struct Measurement *trial; // a problem takes the tiling of its first entry here
    size_t trial_count;
    int64_t tiling_seed; // at random, unless it is 0
    const struct TuningResults *results;
} Target;

static inline bool target_is_cpu(const Target *target) { return target->has.cpu_cores; }
static inline bool target_has_tensor_cores(const Target *target)
{
    return target->has.instructions[0];
}

// Whether a work-group can wait for another. A twin needs a CPU's threads for that.
static inline bool target_can_wait(const Target *target)
{
    return target->has.group_ordering && (!target->has.emulation || target->threads_can_yield);
}

// The target's best matrix instruction for these types that is worse than `after`, which may be
// NULL. NULL if there is no more.
const MatrixInstruction *target_instruction(const Target *target, ProductTypes types,
                                            const MatrixInstruction *after);
// Whether it multiplies words of bytes (kernel.h) faster than as many floats.
bool target_has_byte_dots(const Target *target);
// The one that this atom issues, or NULL.
const MatrixInstruction *atom_instruction(const Target *target, ProductTypes types, AtomKind atom);

#endif
