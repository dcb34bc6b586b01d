// Neighbouring taps of a convolution read the same pixels, a few places apart: tap k of output x
// reads what tap 0 of output x + k * distance does. So one copy of a tile's rows, with a *halo* of
// a few more, can serve them all.
//
// For that the rows must be as far apart as the pixels, so each line of the image gets spare rows
// at its end, whose results are dropped.
#ifndef CLFUSE_OPENCL_KERNEL_TAPS_H
#define CLFUSE_OPENCL_KERNEL_TAPS_H

#include "opencl/kernel/kernel.h"

enum { HALO_ROWS = 8 };

typedef struct {
    int count; // 0 if the kernel has no such taps. They are the last inner axis but one.
    int distance;
    Expr line, padded_line; // the extent of the last axis of rows: as it is, and with spare ones
} Taps;

Taps kernel_taps(ExprPool *pool, const Kernel *kernel);

#endif
