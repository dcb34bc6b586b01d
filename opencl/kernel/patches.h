// A window over a product's results, such as a depthwise convolution or a pooling, can run in the
// product's own kernel. A tile's rows are then a *patch* of the image: a box of pixels, which holds
// all that a smaller box of windows reads. So neighbouring patches overlap, and those pixels are
// computed twice, but none goes through global memory.
#ifndef CLFUSE_OPENCL_KERNEL_PATCHES_H
#define CLFUSE_OPENCL_KERNEL_PATCHES_H

#include "opencl/kernel/kernel.h"
#include "opencl/kernel/tiling.h"

// A PixelAxis in numbers, with extents at their typical values.
typedef struct {
    int64_t pixels, outputs;
    int64_t stride, span;
    bool is_fixed; // Both extents are, so a patch that has all the outputs needs no padding.
} AxisSizes;

typedef struct {
    int axis_count; // 0 if the product has no window
    AxisSizes along[MAX_PIXEL_AXES];
    int64_t taps;
    int element_size; // of the patch
    int64_t span;     // the pixels of the smallest patch
    int64_t outputs;  // for each column
} WindowSizes;

WindowSizes window_sizes(ExprPool *pool, const Kernel *contraction);

enum { TASK_WIDTH = 4 }; // On an H100, 8 took up to a fifth longer.

typedef struct {
    int outputs[MAX_PIXEL_AXES], pixels[MAX_PIXEL_AXES]; // along each axis
    bool is_whole[MAX_PIXEL_AXES];                       // its pixels are just those of the image
    int64_t count;                                       // of the patches that cover the image
    // A task is TASK_WIDTH columns, at neighbouring outputs along the last axis. The work-items
    // take a tile's tasks by turns.
    int neighbours, tasks;
    int instructions; // of a task, roughly
} Patch;

// The tile must have as many rows as the window's span.
Patch patch_for(const Target *target, const WindowSizes *window, const Tiling *tiling);

#endif
