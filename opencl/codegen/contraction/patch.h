// A contraction whose tiles are patches, and the window that then runs over each
// (kernel/patches.h).
#ifndef CLFUSE_OPENCL_CODEGEN_CONTRACTION_PATCH_H
#define CLFUSE_OPENCL_CODEGEN_CONTRACTION_PATCH_H

#include "opencl/codegen/contraction/product.h"

// Starts bringing the window's weights and biases into the cache.
void prefetch_for_window(const Contraction *contraction);
// Stores the fragments in local memory, and runs the window. There is a point for each fragment.
void store_through_window(const Contraction *contraction, const Fragments *fragments,
                          const Point *points);

#endif
