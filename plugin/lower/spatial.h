// What convolution, pooling and resizing share: where a layout puts its axes, and sliding windows.
#ifndef CLFUSE_PLUGIN_LOWER_SPATIAL_H
#define CLFUSE_PLUGIN_LOWER_SPATIAL_H

#include "plugin/lower/layer.h"

// The batch is axis 0. Weights have their axes in the same places.
typedef struct {
    int rank; // of the spatial axes
    int first_spatial, channel;
} Image;

static inline bool is_channels_last(clf_data_layout layout)
{
    return layout == CLF_LAYOUT_NHWC || layout == CLF_LAYOUT_NDHWC;
}

static inline Image image_axes(clf_data_layout layout)
{
    int rank = layout == CLF_LAYOUT_NCDHW || layout == CLF_LAYOUT_NDHWC ? 3 : 2;
    return is_channels_last(layout) ? (Image){rank, 1, rank + 1} : (Image){rank, 2, 1};
}

// A window's movement along one axis.
typedef struct {
    int64_t stride, dilation, pad_before;
    // Said outright, because bounds cannot show it for an extent that is a parameter.
    bool stays_inside;
} Slide;

// Narrows a window to the taps that may touch the input, whatever values the extents take: a large
// dilation leaves the outer ones in the padding at every output. Returns the first that is left,
// from which the slide then starts.
static inline int64_t slide_drop_taps(ExprPool *pool, Slide *slide, Expr *taps, Expr extent,
                                      Expr output)
{
    int64_t pad = slide->pad_before;
    int64_t travel = min_of(output->high, ceil_divide(pad, slide->stride)) * slide->stride;
    int64_t first = ceil_divide(max_of(pad - travel, 0), slide->dilation);
    int64_t end = ceil_divide(min_of(extent->high, MAX_ELEMENTS) + pad, slide->dilation);
    end = min_of(end, (*taps)->high);
    if (!expr_is_constant(*taps) || first >= end) return 0;
    *taps = expr_index(pool, end - first);
    slide->pad_before -= first * slide->dilation;
    return first;
}

// The input's coordinate under one tap of an output's window.
static inline Expr slide_position(ExprPool *pool, const Slide *slide, Expr output, Expr tap)
{
    Expr reach = index_offset(pool, index_scale(pool, tap, slide->dilation), -slide->pad_before);
    return index_join(pool, output, slide->stride, reach);
}

// Narrows the mask to where the position is no padding.
static inline Expr slide_mask(ExprPool *pool, const Slide *slide, Expr mask, Expr position,
                              Expr extent)
{
    return slide->stays_inside ? mask : expr_and(pool, mask, index_within(pool, position, extent));
}

// A convolution's sums, without its bias, by another algorithm (winograd.c).
bool winograd_pays(const Layer *layer);
Node *convolve_by_winograd(const Layer *layer, const Shape *output);
// The whole layer. It takes only the output's spatial extents from `output`, and none from the
// layer's sizes.
Node *convolve_transposed(const Layer *layer, Shape output);
// The whole layer, if its input repeats the pixels of a smaller image (enlarged.c); else NULL.
Node *convolve_enlarged(const Layer *layer);

#endif
