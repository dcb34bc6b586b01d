// Adds up sums that were shared out along the inner axis: among a work-group's slices, or among
// work-groups (split-K). Both go in a fixed order, so results repeat bit for bit.
#ifndef CLFUSE_OPENCL_CODEGEN_CONTRACTION_PARTIAL_SUMS_H
#define CLFUSE_OPENCL_CODEGEN_CONTRACTION_PARTIAL_SUMS_H

#include "opencl/codegen/contraction/product.h"

Expr holds_fragments(const Contraction *contraction, const Fragments *fragments);
// If the tiling has slices, the first adds the others' sums, through an array in local memory, and
// alone goes on to the epilogue.
void add_slices(const Contraction *contraction, uint32_t array, Expr slice,
                const Fragments *fragments);
// If it has a split, the last of the tile's work-groups to start does so, through a board.
void add_shares(const Contraction *contraction, Fragments *fragments);

#endif
