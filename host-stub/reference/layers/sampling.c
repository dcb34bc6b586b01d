// Pooling and resizing: layers that work on each channel's image alone.
#include "base/numbers.h"
#include "host-stub/reference/layers/layers.h"

#include <math.h>

// The index of the first element of one channel of one batch, both counted by `plane`.
static int64_t plane_start(const ImageView *image, int64_t plane)
{
    return plane / image->channels * image->batch_stride +
           plane % image->channels * image->channel_stride;
}

typedef struct {
    TensorWalk taps; // those inside the input
    double divisor;
} PoolWindow;

// How many of a window's taps lie before a position.
static int64_t taps_before(int64_t position, int64_t start, int64_t dilation, int64_t taps)
{
    return position <= start ? 0 : min_of(taps, ceil_divide(position - start, dilation));
}

static PoolWindow window_at(const clf_pooling_descriptor *pooling, const ImageView *input,
                            const int64_t *output)
{
    PoolWindow window = {walk_image(input), (double)input->points};
    if (!pooling->stride[0]) return window;
    window.taps.count = 1;
    window.divisor = 1;
    for (int axis = 0; axis < CLF_MAX_SPATIAL_RANK; axis++) {
        clf_data_layout layout = pooling->layout;
        int64_t taps = spatial_entry(pooling->window, layout, axis, 1);
        int64_t dilation = spatial_entry(pooling->dilation, layout, axis, 1);
        int64_t start = output[axis] * spatial_entry(pooling->stride, layout, axis, 1) -
                        spatial_entry(pooling->pad_before, layout, axis, 0);
        int64_t padded_end =
            input->extent[axis] + spatial_entry(pooling->pad_after, layout, axis, 0);
        int64_t skipped = taps_before(0, start, dilation, taps);
        int64_t inside = taps_before(input->extent[axis], start, dilation, taps) - skipped;
        if (!inside) return (PoolWindow){0};
        window.taps.index += (start + skipped * dilation) * window.taps.stride[axis];
        window.taps.stride[axis] *= inside > 1 ? dilation : 1;
        window.taps.extent[axis] = inside;
        window.taps.count *= inside;
        window.divisor *= (double)(pooling->padding_method == CLF_PADDING_EXCLUDE
                                       ? inside
                                       : taps_before(padded_end, start, dilation, taps));
    }
    return window;
}

static void pool(const Call *call, PoolWindow *window, int64_t first, int64_t result)
{
    uint32_t type = call->descriptor->pooling.type;
    const Tensor *x = call->inputs;
    int64_t best = first + window->taps.index;
    double sum = 0;
    for (int64_t tap = 0; tap < window->taps.count; tap++) {
        int64_t at = first + walk_step(&window->taps);
        if (type != CLF_POOLING_MAX) {
            double value = load_real(x, at);
            sum += type == CLF_POOLING_L2 ? value * value : value;
        } else if (is_more_extreme(x, at, best, false)) {
            best = at;
        }
    }
    if (!window->taps.count)
        store_real(call->output, result, 0);
    else if (type == CLF_POOLING_MAX)
        copy_element(call->output, result, x, best);
    else
        store_real(call->output, result,
                   type == CLF_POOLING_L2 ? sqrt(sum / window->divisor) : sum / window->divisor);
}

void compute_pooling(Call *call)
{
    const clf_pooling_descriptor *pooling = &call->descriptor->pooling;
    ImageView input = image_of(call->inputs, pooling->layout);
    ImageView output = image_of(call->output, pooling->layout);
    TensorWalk points = walk_image(&output);
    for (int64_t point = 0; point < points.count; point++, walk_step(&points)) {
        PoolWindow window = window_at(pooling, &input, points.at);
        for (int64_t plane = 0; plane < output.batches * output.channels; plane++)
            pool(call, &window, plane_start(&input, plane),
                 plane_start(&output, plane) + points.index);
    }
}

// Where an output position falls along one axis of the input.
typedef struct {
    int64_t low, high;
    double fraction;
} Sample;

// Positions are computed in float32, because their rounding decides which element is nearest.
static Sample sample_at(const clf_resize_descriptor *resize, float step, int64_t input_extent,
                        int64_t output_extent, int64_t output)
{
    int64_t trimmed = resize->align_corners && output_extent > 1;
    if (step == 0) step = (float)(input_extent - trimmed) / (float)(output_extent - trimmed);
    float position = ((float)output + (resize->half_pixel_centers ? 0.5F : 0)) * step;
    if (resize->method == CLF_RESIZE_NEAREST)
        position += resize->align_corners ? 0.5F : 0;
    else
        position -= resize->half_pixel_centers ? 0.5F : 0;
    double clamped = fmin(fmax(position, 0), (double)(input_extent - 1));
    int64_t low = (int64_t)clamped;
    return (Sample){low, min_of(low + 1, input_extent - 1), clamped - (double)low};
}

static double blend(double low, double high, double fraction)
{
    return low * (1 - fraction) + high * fraction;
}

static double blend_row(const Tensor *x, int64_t row, Sample column, int64_t stride)
{
    return blend(load_real(x, row + column.low * stride), load_real(x, row + column.high * stride),
                 column.fraction);
}

void compute_resize(Call *call)
{
    const clf_resize_descriptor *resize = &call->descriptor->resize;
    const Tensor *x = call->inputs;
    ImageView input = image_of(x, resize->layout), output = image_of(call->output, resize->layout);
    int64_t stride = input.point_stride, row_stride = input.extent[2] * stride;
    TensorWalk points = walk_image(&output);
    for (int64_t point = 0; point < points.count; point++, walk_step(&points)) {
        Sample row =
            sample_at(resize, resize->step_height, input.extent[1], output.extent[1], points.at[1]);
        Sample column =
            sample_at(resize, resize->step_width, input.extent[2], output.extent[2], points.at[2]);
        for (int64_t plane = 0; plane < output.batches * output.channels; plane++) {
            int64_t result = plane_start(&output, plane) + points.index;
            int64_t top = plane_start(&input, plane) + row.low * row_stride;
            int64_t bottom = plane_start(&input, plane) + row.high * row_stride;
            if (resize->method == CLF_RESIZE_NEAREST)
                copy_element(call->output, result, x, top + column.low * stride);
            else
                store_real(call->output, result,
                           blend(blend_row(x, top, column, stride),
                                 blend_row(x, bottom, column, stride), row.fraction));
        }
    }
}
