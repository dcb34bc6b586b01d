// What the compiler makes of a workload: buffers and launches, whose sizes are formulas in the
// host's symbols.
#ifndef CLFUSE_PLUGIN_PASSES_PLAN_H
#define CLFUSE_PLUGIN_PASSES_PLAN_H

#include "base/numbers.h"
#include "opencl/kernel/code.h"
#include "opencl/tune/problem.h"
#include "symbols/shapes.h"

#include <clfuse/backend.h>

typedef enum {
    BUFFER_INPUT, // the workload's input or output at `position`
    BUFFER_OUTPUT,
    BUFFER_SCRATCH,  // at `offset` in the execution's scratch block `position`
    BUFFER_CONSTANT, // `data`, uploaded as it is
    BUFFER_PREPARED, // written by one of the preparing launches
} BufferKind;

typedef struct {
    BufferKind kind;
    uint32_t position;
    uint32_t layer;     // the one to name if it does not fit
    Size bytes, offset; // a constant or prepared buffer's never change
    const void *data;
    // Of a constant or prepared buffer: within a backend, equal keys mean equal bytes. 0 is no key.
    uint64_t key;
    bool used_by_runs;  // else it is needed only while preparing
    uint32_t continues; // of an output: 1 + the input whose elements it must start a run with, or 0
} PlanBuffer;

typedef ARRAY(uint32_t) LayerList; // ascending

typedef struct {
    Code code;          // its arguments index the plan's buffers
    uint32_t workspace; // a scratch buffer, if the code needs one
    LayerList layers;
    const char *boundary; // see clf_kernel_report
    uint64_t operations, bytes;
    bool is_long; // It gains nothing from a chain, and runs better with a GPU's unit to itself.
    bool is_contraction; // then it has these two
    Problem problem;
    Tiling tiling;
} Launch;

typedef ARRAY(Launch) LaunchList;

typedef struct {
    ARRAY(PlanBuffer) buffers;
    // Run once, in order. They touch only constant and prepared buffers, and need no workspace or
    // counters. One whose results the backend already holds can be skipped.
    LaunchList preparing;
    LaunchList kernels;         // a run, in order; it may be empty
    LaunchList launches;        // the same, with some joined into chains, which have only code
    ARRAY(Size) scratch_blocks; // their sizes
    Size counter_count;         // of those that all launches share
    int64_t scratch_bytes, peak_live_bytes; // in the example
    // The plan serves the values for which this table can be evaluated.
    const Symbols *symbols;
    const SizedShape *shapes; // of the subgraph's tensors
} Plan;

static inline bool plan_has_chains(const Plan *plan)
{
    return plan->launches.count < plan->kernels.count;
}

#endif
