// A map that reads along one axis and stores along another. Taken element by element, it would use
// a few bytes of each line of the cache on one of the two sides, so it goes by tiles: on a GPU in
// transpose_local.c, and on a CPU in transpose_cache.c.
#ifndef CLFUSE_OPENCL_CODEGEN_TRANSPOSE_H
#define CLFUSE_OPENCL_CODEGEN_TRANSPOSE_H

#include "opencl/codegen/emit/emit.h"

// The axes along which the loads or the stores are contiguous, as one.
typedef struct {
    Axes axes;
    Expr extent;
    int width, size; // of a vector and of a tile, which each form chooses
} TileSide;

typedef struct {
    Writer *writer;
    const Store *store;
    Expr load;
    Expr shared; // the axis that lies last on both sides, or the constant 0
    TileSide loads, stores;
    Axes others;
} Transpose;

// False if the map is no transpose, or a small one. A side takes in more axes until it is `enough`
// elements long.
bool find_transpose(Writer *writer, const Kernel *kernel, int64_t enough, Transpose *out_transpose);
// Sets the size of the side's tiles. Where its extent is known, they are about equal.
void cut_side(TileSide *side, int64_t most);

#endif
