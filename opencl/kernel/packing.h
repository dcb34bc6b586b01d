// How a contraction's constant weights lie in memory, and the orders that they share with local
// memory. It does not depend on the tiling, so one copy of the weights serves every shape.
#ifndef CLFUSE_OPENCL_KERNEL_PACKING_H
#define CLFUSE_OPENCL_KERNEL_PACKING_H

#include "opencl/kernel/expr.h"
#include "opencl/target/target.h"

// Local memory is filled and read in pieces of this size.
enum { CHUNK_BYTES = 16, CHUNK_HALVES = CHUNK_BYTES / 2 };

// Weights are [column / panel][inner][column % panel]. Or, for wgmma, they are images of pipeline
// stages, [inner / depth][line][depth], already reordered and swizzled, so that a step is one bulk
// copy.
typedef struct {
    int panel;
    // Zeros pad the columns to whole panels, and the inner axis to this multiple. Kernels read that
    // far with no mask, by addresses that were simplified for the real extents. So neither may pass
    // a divisor in those addresses, such as an image's chunk.
    int inner_multiple;
    int image_depth; // the 128 bytes of a line, in elements; 0 for panels
} WeightPacking;

WeightPacking packing_for(const Target *target, ProductTypes types);

// A packed matrix has three axes.
void packed_extents(ExprPool *pool, WeightPacking packing, Expr columns, Expr depth,
                    Expr *out_extents);
void packed_coordinates(ExprPool *pool, WeightPacking packing, Expr column, Expr inner,
                        Expr *out_coordinates);
void unpacked_coordinates(ExprPool *pool, WeightPacking packing, const Expr *coordinates,
                          Expr *out_column, Expr *out_inner);

// Quantised weights stay so. Each of their fields is a plane of ints, which lies as
// [column / panel][word / run][column % panel][word % run], with words along the inner axis.
//
// A strip is so many neighbours on that axis. It has one or two scales, and is what an integer dot
// product takes at a time.
enum { STRIP = 32, STRIP_QUADS = STRIP / CODES_IN_WORD };

typedef struct {
    int panel, run;
} PlanePacking;

// For a plane of which a strip takes so many words; 0 if less than one.
PlanePacking plane_packing(const Target *target, int strip_words);

// Where a chunk lies in a line of 2, 4 or 8, in the pattern that wgmma's descriptors name.
Expr swizzled_chunk(ExprPool *pool, Expr line, Expr chunk, int line_chunks);
// Of each 16 x 8 block of a tensor core's sums, a work-item holds two neighbouring lines. This
// order makes those of four blocks eight neighbouring columns. It is its own inverse.
Expr tensor_core_column_of_line(ExprPool *pool, Expr line);

#endif
