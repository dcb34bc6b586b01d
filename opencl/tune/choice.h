// Chooses among the tilings that a schedule offers, by measured times and the cost model. Nothing
// but an offered tiling is ever chosen, so what a tuning file holds needs no validation.
#ifndef CLFUSE_OPENCL_TUNE_CHOICE_H
#define CLFUSE_OPENCL_TUNE_CHOICE_H

#include "opencl/tune/problem.h"

// The fastest that was measured, else the cost model's; unless the target has a seed.
Tiling fastest_tiling(const Target *target, const Problem *problem);
// The target's trial for the problem, else what a search has chosen, else the cost model's. A time
// alone changes nothing, since the fastest kernel may make the whole run slower.
Tiling best_tiling(const Target *target, const Problem *problem);

// The most promising of those that have not been measured. False if there is none.
bool next_tiling(const Target *target, const Problem *problem, Tiling *out_tiling);

#endif
