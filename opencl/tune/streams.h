// A GPU's streamed tilings, for products of few rows, and their cost.
#ifndef CLFUSE_OPENCL_TUNE_STREAMS_H
#define CLFUSE_OPENCL_TUNE_STREAMS_H

#include "opencl/tune/problem.h"

// Whether a problem of one row is sure to have a streamed tiling that fits the target.
bool target_can_stream(const Target *target);
bool problem_can_stream(const Target *target, const Problem *problem);

// Some may need more work-items or local memory than the target has.
void visit_stream_tilings(const Target *target, const Problem *problem, TilingVisitor visit,
                          void *context);

double stream_cycles(const Target *target, const Problem *problem, const Tiling *tiling);
// The other tilings' model leaves out the launch and main memory, which cost all of them the same.
// This adds both to its cycles, so that they compare with a stream's.
double beside_streams(const Target *target, const Problem *problem, double cycles);

#endif
