// Reductions over a product's columns, in its epilogue (Kernel's reduces_rows). So a normalisation
// or a softmax after a product is no kernel, and its input never leaves the registers.
#ifndef CLFUSE_OPENCL_CODEGEN_CONTRACTION_ROW_RESULTS_H
#define CLFUSE_OPENCL_CODEGEN_CONTRACTION_ROW_RESULTS_H

#include "opencl/codegen/contraction/product.h"

// Computes those results, and runs the kernel's stores. There is a point for each fragment.
void store_with_row_results(const Contraction *contraction, const Fragments *fragments,
                            Point *points);

#endif
