// What choosing a contraction's tiling depends on.
#ifndef CLFUSE_OPENCL_TUNE_PROBLEM_H
#define CLFUSE_OPENCL_TUNE_PROBLEM_H

#include "opencl/kernel/patches.h"

#include <math.h>

// Varying extents stand at their typical values, so that one tiling serves all of a size class;
// but see range.h.
typedef struct {
    int64_t batch, rows, columns, depth;
    int64_t longest_depth; // of the size class
    int64_t run;           // the extent of the last inner axis, such as a convolution's channels
    clf_data_type operand_type; // the left's
    bool is_gathered[2];   // the left or right cannot be copied to local memory in whole chunks
    bool is_masked;        // the left is padded
    int64_t result_bytes;  // that the epilogue loads and stores for each result
    int64_t epilogue_work; // its operations, roughly
    // 0 if the right has the left's type, and for sums in fp32, as in older tuning files.
    clf_data_type right_type, sum_type;
    bool has_statistics; // see Kernel; only a streamed tiling computes them
    int row_results;     // how many, if the kernel reduces its rows
    int right_bits;      // see Kernel, for both
    bool may_round_left;
    // Of the size class. A tiling serves any number, so tuning files do not tell problems apart by
    // it.
    int64_t most_rows;
    // Nor by these: the taps that can share the left (taps.h), and its spare rows for each real
    // one.
    int taps;
    double spare_rows;
    WindowSizes window; // Tuning files know only its span and its outputs.
} Problem;

Problem problem_of(ExprPool *pool, const Kernel *kernel);
ProductTypes problem_types(const Problem *problem);

// What a work-group declares: its stages, and any patch.
int64_t problem_local_bytes(const Problem *problem, const Tiling *tiling);

double problem_products(const Problem *problem);

// Whether a large GPU takes about as little time for it as the host does to launch it.
bool problem_is_short(const Problem *problem);
bool attention_is_short(ExprPool *pool, const Kernel *kernel);

// A product that reduces its rows needs all the tiles of a row to run at once. Whether the target
// has a tiling for it, and would gain by that (candidates.c).
bool can_reduce_rows(const Target *target, const Problem *problem);

// Whether the target has a tiling whose tile holds the product's window (candidates.c).
bool can_run_window(const Target *target, const Problem *problem);
// Whether it has, and the product is then faster with its window than the two are apart (cost.c).
bool window_pays(const Target *target, const Problem *with, const Problem *without);

// Visits every tiling that the target can run and that is worth trying (candidates.c). There is at
// least one, unless the problem has a window that it cannot run.
typedef void (*TilingVisitor)(void *context, const Tiling *tiling);
void visit_tilings(const Target *target, const Problem *problem, TilingVisitor visit,
                   void *context);

// Of two things that overlap, the longer counts most, but not alone.
static inline double overlapped(double a, double b) { return cbrt(a * a * a + b * b * b); }

// The cost model (cost.c), in cycles.
double estimated_cycles(const Target *target, const Problem *problem, const Tiling *tiling);

#endif
