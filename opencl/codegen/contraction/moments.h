// A layer norm sums a row's terms, and then their deviations from the mean, and those squared. Sums
// about one centre give the sums about any other. So each part of a row can take them about its own
// mean, with no wait for the row's, and nothing cancels however far from 0 the terms lie.
#ifndef CLFUSE_OPENCL_CODEGEN_CONTRACTION_MOMENTS_H
#define CLFUSE_OPENCL_CODEGEN_CONTRACTION_MOMENTS_H

#include "opencl/kernel/kernel.h"

enum { MOMENT_RESULTS = 3 };

// Of `count` terms: the sums of term - centre, and of its square. All are floats.
typedef struct {
    Expr count, centre, deviations, squares;
} Moments;

Moments moments_about(ExprPool *pool, Moments moments, Expr centre);

// How three results take those sums. The first has each term times a constant factor.
typedef struct {
    Expr centre, factor;
} MomentForm;

// The centre is NULL unless the results start with those three. `along_row` has the bits of the
// variables that differ from term to term, which a centre may not use.
MomentForm moments_form(ExprPool *pool, const Result *results, int count, uint64_t along_row);

#endif
