// For a product whose rows change from run to run: over which of them one tiling serves. A GPU's
// time rises in steps, as the tiles spill into another wave, so no fixed classes would do.
#ifndef CLFUSE_OPENCL_TUNE_RANGE_H
#define CLFUSE_OPENCL_TUNE_RANGE_H

#include "opencl/tune/problem.h"

// The count that stands for these rows in a problem: one of eight in each octave, and no less. Few
// distinct problems make few distinct programs.
int64_t round_rows_up(int64_t rows);

typedef struct {
    int64_t low, high; // both included
} RowRange;

// The rows around the problem's for which the cost model finds no tiling much better than this one.
RowRange apt_rows(const Target *target, const Problem *problem, const Tiling *tiling);

#endif
