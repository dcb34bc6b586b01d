// A work-item's windows: a vector of results at each of a few neighbouring points. Their taps
// overlap, and since equal loads are one expression, each is done once.
#ifndef CLFUSE_OPENCL_CODEGEN_EMIT_WINDOWS_H
#define CLFUSE_OPENCL_CODEGEN_EMIT_WINDOWS_H

#include "opencl/codegen/emit/emit.h"

enum { SMALL_WINDOW_TAPS = 16, WINDOW_REGISTERS = 128 };

typedef struct {
    Writer *writer;
    const Result *result;
    Expr lane;
    int count;
    bool coalesces; // see coalesce_loads
    Point points[MAX_NEIGHBOURS];
} Windows;

// Combines the taps, and runs the kernel's stores. The last axes of taps are unrolled, for as long
// as they make at most `most_unrolled`. Neighbours share loads only among those.
void emit_windows(Windows *windows, const Kernel *kernel, const Axes *taps, int most_unrolled);

#endif
