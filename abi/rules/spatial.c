// Shape rules of the layers that have a data layout: convolutions, pooling and resizing.
#include "abi/rules/fields.h"
#include "abi/rules/inference.h"
#include "base/numbers.h"

// Where a layout puts its axes.
typedef struct {
    uint32_t channel, first_spatial, spatial_count;
} ImageAxes;

// `spatial_count` is what the layer's type needs, or 0 if it takes any layout.
static clf_status find_axes(clf_data_layout layout, uint32_t spatial_count,
                            const clf_tensor_info *x, ImageAxes *out_axes, clf_error *error)
{
    uint32_t count = spatial_rank_of(layout);
    if (spatial_count && count != spatial_count)
        return MALFORMED(error, "the layout must be %s",
                         spatial_count == 2 ? "NCHW or NHWC" : "NCDHW or NDHWC");
    if (x->rank != count + 2)
        return MALFORMED(error, "the input must have rank %u, not shape %s", count + 2,
                         shape_text(x).text);
    *out_axes =
        is_channels_last(layout) ? (ImageAxes){count + 1, 1, count} : (ImageAxes){1, 2, count};
    return CLF_OK;
}

// With enough padding a tiny tensor has any window or stride, so its size bounds neither. A backend
// walks the first, and a transposed convolution has a phase for each step of the second.
enum { MAX_WINDOW_ELEMENTS = INT32_MAX, MAX_PHASES = 1 << 20 };

static clf_status check_product(const uint32_t *values, uint32_t count, int64_t limit,
                                const char *what, clf_error *error)
{
    int64_t product = 1;
    for (uint32_t i = 0; i < count; i++) {
        product *= values[i];
        if (product > limit)
            return FAIL(error, CLF_UNSUPPORTED, "the product of %s is above the limit of %" PRId64,
                        what, limit);
    }
    return CLF_OK;
}

// One spatial axis of a sliding window.
typedef struct {
    int64_t input, taps, stride, dilation, before, after;
} AxisWindow;

// Gives the elements that one window covers, or an unknown extent if the output's is unknown.
static clf_status find_span(const AxisWindow *slide, int64_t *out_span, clf_error *error)
{
    if (!slide->stride) return MALFORMED(error, "a stride is 0");
    if (!slide->taps) return MALFORMED(error, "the window is empty");
    *out_span = CLF_UNKNOWN_EXTENT;
    if (!is_known(slide->input) || !is_known(slide->taps)) return CLF_OK;
    if (!checked_multiply(slide->dilation, slide->taps - 1, out_span) ||
        !checked_add(*out_span, 1, out_span))
        return MALFORMED(error, "the dilated window is too large");
    return CLF_OK;
}

static clf_status count_windows(const AxisWindow *slide, bool round_upward, int64_t *out_extent,
                                clf_error *error)
{
    int64_t span, padded = slide->input + slide->before + slide->after;
    TRY(find_span(slide, &span, error));
    *out_extent = CLF_UNKNOWN_EXTENT;
    if (!is_known(span)) return CLF_OK;
    if (span > padded)
        return MALFORMED(error,
                         "the window spans %" PRId64 " elements, but the padded input has %" PRId64,
                         span, padded);
    *out_extent = (padded - span + (round_upward ? slide->stride - 1 : 0)) / slide->stride + 1;
    return CLF_OK;
}

static clf_status transposed_extent(const AxisWindow *slide, int64_t output_padding,
                                    int64_t *out_extent, clf_error *error)
{
    int64_t span, extent;
    TRY(find_span(slide, &span, error));
    *out_extent = CLF_UNKNOWN_EXTENT;
    if (!is_known(span)) return CLF_OK;
    if (!checked_multiply(slide->input - 1, slide->stride, &extent) ||
        !checked_add(extent, span, &extent) || !checked_add(extent, output_padding, &extent))
        return MALFORMED(error, "the output is too large");
    *out_extent = extent - slide->before - slide->after;
    if (*out_extent < 0) return MALFORMED(error, "the pads crop more than the whole output");
    return CLF_OK;
}

static int64_t times_groups(int64_t extent, uint32_t groups)
{
    int64_t product;
    if (!is_known(extent)) return extent;
    return checked_multiply(extent, groups, &product) ? product : INT64_MAX;
}

static bool is_multiple(int64_t extent, int64_t of)
{
    return !is_known(extent) || !is_known(of) || (of ? extent % of == 0 : extent == 0);
}

// Checks the weights against the input's channels, and sets the output's.
static clf_status infer_channels(const LayerQuery *layer, ImageAxes axes, clf_tensor_info *out,
                                 clf_error *error)
{
    const clf_tensor_info *weights = &layer->inputs[1];
    uint32_t groups = layer->descriptor->convolution.groups;
    int64_t channels = out->shape[axes.channel], outer = weights->shape[0];
    int64_t inner = times_groups(weights->shape[axes.channel], groups);
    bool fits;
    if (layer->type == CLF_LAYER_DEPTHWISE_CONVOLUTION_2D) {
        if (groups != 1) return MALFORMED(error, "a depthwise convolution takes no groups");
        fits = extents_agree(outer, 1) && is_multiple(weights->shape[3], channels);
        set_axis(out, axes.channel, weights->shape[3], is_varying(weights, 3));
    } else if (layer->type == CLF_LAYER_TRANSPOSE_CONVOLUTION) {
        fits = extents_agree(outer, channels) && is_multiple(outer, groups);
        set_axis(out, axes.channel, inner, is_varying(weights, axes.channel));
    } else {
        fits = extents_agree(inner, channels) && is_multiple(outer, groups);
        set_axis(out, axes.channel, outer, is_varying(weights, 0));
    }
    if (fits) return CLF_OK;
    return MALFORMED(error, "weights %s do not fit the channels of input %s with %u group(s)",
                     shape_text(weights).text, shape_text(&layer->inputs[0]).text, groups);
}

static clf_status check_bias(const LayerQuery *layer, int64_t channels, clf_error *error)
{
    bool given = layer->input_count == 3;
    if (given != layer->descriptor->convolution.bias_enabled)
        return MALFORMED(error, "bias_enabled is %d, but there is %s bias", !given,
                         given ? "a" : "no");
    if (!given) return CLF_OK;
    TRY(require_same_type(&layer->inputs[2], &layer->inputs[0], "the bias", error));
    return require_vector(&layer->inputs[2], channels, "the bias", error);
}

static clf_status refuse_third_axis(clf_error *error)
{
    return MALFORMED(error, "a 2-D layer must leave the last entry of each spatial array zero");
}

static clf_status infer_convolved_axis(const LayerQuery *layer, ImageAxes axes, uint32_t i,
                                       clf_tensor_info *out, clf_error *error)
{
    const clf_convolution_descriptor *convolution = &layer->descriptor->convolution;
    const clf_tensor_info *weights = &layer->inputs[1];
    uint32_t axis = axes.first_spatial + i;
    uint32_t tap_axis = layer->type == CLF_LAYER_DEPTHWISE_CONVOLUTION_2D ? 1 + i : axis;
    AxisWindow slide = {out->shape[axis],           weights->shape[tap_axis],
                        convolution->stride[i],     convolution->dilation[i],
                        convolution->pad_before[i], convolution->pad_after[i]};
    out->varying |= (uint32_t)is_varying(weights, tap_axis) << axis;
    if (layer->type == CLF_LAYER_TRANSPOSE_CONVOLUTION)
        return transposed_extent(&slide, convolution->output_padding[i], &out->shape[axis], error);
    if (convolution->output_padding[i])
        return MALFORMED(error, "only a transposed convolution takes output padding");
    return count_windows(&slide, false, &out->shape[axis], error);
}

clf_status infer_convolution(const LayerQuery *layer, clf_tensor_info *out, clf_error *error)
{
    const clf_convolution_descriptor *convolution = &layer->descriptor->convolution;
    const clf_tensor_info *weights = &layer->inputs[1];
    uint32_t spatial_count = layer->type == CLF_LAYER_CONVOLUTION_3D ? 3 : 2;
    if (layer->type == CLF_LAYER_TRANSPOSE_CONVOLUTION) spatial_count = 0;
    ImageAxes axes;
    TRY(find_axes(convolution->layout, spatial_count, out, &axes, error));
    if (axes.spatial_count == 2 &&
        (convolution->pad_before[2] || convolution->pad_after[2] || convolution->stride[2] ||
         convolution->dilation[2] != 1 || convolution->output_padding[2]))
        return refuse_third_axis(error);
    if (layer->type == CLF_LAYER_TRANSPOSE_CONVOLUTION)
        TRY(check_product(convolution->stride, axes.spatial_count, MAX_PHASES, "the strides",
                          error));
    TRY(require_same_type(weights, out, "the weights", error));
    if (weights->rank != out->rank)
        return MALFORMED(error, "the weights must have rank %u, not shape %s", out->rank,
                         shape_text(weights).text);
    TRY(infer_channels(layer, axes, out, error));
    for (uint32_t i = 0; i < axes.spatial_count; i++)
        TRY(infer_convolved_axis(layer, axes, i, out, error));
    return check_bias(layer, out->shape[axes.channel], error);
}

static clf_status infer_pooled_axis(const clf_pooling_descriptor *pooling, uint32_t i,
                                    int64_t *extent, clf_error *error)
{
    AxisWindow slide = {*extent,
                        pooling->window[i],
                        pooling->stride[i],
                        pooling->dilation[i],
                        pooling->pad_before[i],
                        pooling->pad_after[i]};
    TRY(count_windows(&slide, pooling->rounding == CLF_ROUNDING_CEILING, extent, error));
    if (is_known(*extent) && (*extent - 1) * slide.stride >= slide.input + slide.before) --*extent;
    return CLF_OK;
}

clf_status infer_pooling(const LayerQuery *layer, clf_tensor_info *out, clf_error *error)
{
    const clf_pooling_descriptor *pooling = &layer->descriptor->pooling;
    ImageAxes axes;
    TRY(find_axes(pooling->layout, layer->type == CLF_LAYER_POOLING_3D ? 3 : 2, out, &axes, error));
    if (axes.spatial_count == 2 &&
        (pooling->window[2] || pooling->pad_before[2] || pooling->pad_after[2] ||
         pooling->stride[2] || pooling->dilation[2] != 1))
        return refuse_third_axis(error);
    if (pooling->type != CLF_POOLING_MAX)
        TRY(require_type(out, TYPES_FLOAT, "the input of average or L2 pooling", error));
    bool global = !pooling->stride[0] && !pooling->stride[1] && !pooling->stride[2];
    if (!global)
        TRY(check_product(pooling->window, axes.spatial_count, MAX_WINDOW_ELEMENTS,
                          "the window's sides", error));
    for (uint32_t i = 0; i < axes.spatial_count; i++) {
        uint32_t axis = axes.first_spatial + i;
        if (!global)
            TRY(infer_pooled_axis(pooling, i, &out->shape[axis], error));
        else if (!out->shape[axis])
            return MALFORMED(error, "global pooling of %s has an empty window",
                             shape_text(&layer->inputs[0]).text);
        else
            set_axis(out, axis, 1, false);
    }
    return CLF_OK;
}

clf_status infer_resize(const LayerQuery *layer, clf_tensor_info *out, clf_error *error)
{
    const clf_resize_descriptor *resize = &layer->descriptor->resize;
    ImageAxes axes;
    TRY(find_axes(resize->layout, 2, out, &axes, error));
    if (resize->method == CLF_RESIZE_BILINEAR)
        TRY(require_type(out, TYPES_FLOAT, "the input of a bilinear resize", error));
    if (resize->align_corners && resize->half_pixel_centers)
        return MALFORMED(error, "align_corners and half_pixel_centers exclude each other");
    if (resize->step_height < 0 || resize->step_width < 0)
        return MALFORMED(error, "a step is negative");
    const int64_t targets[] = {resize->target_height, resize->target_width};
    for (uint32_t i = 0; i < 2; i++) {
        int64_t *extent = &out->shape[axes.first_spatial + i];
        if (!*extent && targets[i] > 0)
            return MALFORMED(error, "an empty axis cannot be resized to %" PRId64, targets[i]);
        *extent = targets[i];
    }
    return CLF_OK;
}
