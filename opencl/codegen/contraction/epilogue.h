// A contraction's epilogue: the kernel's stores, at each of a work-item's finished sums.
#ifndef CLFUSE_OPENCL_CODEGEN_CONTRACTION_EPILOGUE_H
#define CLFUSE_OPENCL_CODEGEN_CONTRACTION_EPILOGUE_H

#include "opencl/codegen/contraction/partial_sums.h"

// Its loads that run along the columns, at addresses which the sums do not decide.
ExprList epilogue_loads(const Contraction *contraction);
// Starts bringing the tile's biases and residuals into the caches, so that the epilogue waits less.
void prefetch_for_epilogue(const Contraction *contraction);
// Loads what it can now, for fragments that are placed but have no values yet.
void load_for_epilogue(const Contraction *contraction, const Fragments *fragments);
// Whether a fragment must hold both of a pair of partners (kernel.h).
bool needs_pairs(const Contraction *contraction);
// Adds up a split inner axis, then runs the kernel's stores.
void write_epilogue(const Contraction *contraction, Fragments *fragments);

#endif
