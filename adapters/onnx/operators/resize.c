// Resize and Upsample. Where a Resize layer cannot give the same result, each axis is a gather
// through a table that the host fills: of one index for each output, or of several with weights.
#include "adapters/onnx/operators/operator.h"
#include "adapters/onnx/operators/resize_geometry.h"

#include <math.h>
#include <string.h>

static float layer_step(const Resize *resize, const ResizedAxis *axis, bool align_corners)
{
    float input = (float)axis->input.value, output = (float)axis->output.value;
    if (align_corners && output > 1) return (input - 1) / (output - 1);
    return resize->has_sizes || align_corners ? input / output : 1 / axis->scale;
}

static bool layer_matches(const Resize *resize, const ResizedAxis *axis, bool align_corners,
                          bool half_pixel)
{
    if (!axis->output.value || axis->output.value > MAX_HOST_ELEMENTS) return false;
    if (resize->method == LINEAR) {
        bool centred = resize->mapping == HALF_PIXEL ||
                       (resize->mapping == PYTORCH_HALF_PIXEL && axis->output.value > 1);
        if (resize->antialias && axis->scale < 1) return false;
        return half_pixel ? centred
                          : resize->mapping == (align_corners ? ALIGN_CORNERS : ASYMMETRIC);
    }
    float step = layer_step(resize, axis, align_corners);
    for (int64_t i = 0; i < axis->output.value; i++) {
        float at = ((float)i + (half_pixel ? 0.5f : 0)) * step;
        if (align_corners) at += 0.5f;
        if (clamp_index(axis, floorf(at)) != nearest_index(resize, axis, i)) return false;
    }
    return true;
}

// NULL if none of the layer's three conventions gives the node's result.
static Value *resize_with_layer(OpContext *node, const Resize *resize, Value *x)
{
    const ResizedAxis *height = &resize->axes[2], *width = &resize->axes[3];
    if (x->info.rank != 4 || resize->method == CUBIC || resize->mapping == CROP ||
        !is_unchanged(resize, &resize->axes[0]) || !is_unchanged(resize, &resize->axes[1]))
        return NULL;
    for (int convention = 0; convention < 3; convention++) {
        bool half_pixel = convention == 1, corners = convention == 2;
        if (!layer_matches(resize, height, corners, half_pixel) ||
            !layer_matches(resize, width, corners, half_pixel))
            continue;
        clf_resize_descriptor descriptor = {
            .size = sizeof descriptor,
            .method = resize->method == NEAREST ? CLF_RESIZE_NEAREST : CLF_RESIZE_BILINEAR,
            .align_corners = corners,
            .half_pixel_centers = half_pixel,
            .target_height = height->output.value,
            .target_width = width->output.value,
        };
        if (!resize->has_sizes && !corners) {
            descriptor.step_height = layer_step(resize, height, false);
            descriptor.step_width = layer_step(resize, width, false);
        }
        uint32_t varying = (x->info.varying & axis_range(0, 2)) |
                           (uint32_t)height->output.varying << 2 |
                           (uint32_t)width->output.varying << 3;
        return add_layer(node, (LayerSpec){CLF_LAYER_RESIZE, .descriptor.resize = descriptor,
                                           INPUTS(x), VARYING(varying)});
    }
    return NULL;
}

static Value *gather_nearest(OpContext *node, const Resize *resize, Value *x, uint32_t along)
{
    const ResizedAxis *axis = &resize->axes[along];
    Extents shape = SHAPE(node, axis->output);
    Value *indices = start_constant(node, ONNX_INT64, &shape);
    for (int64_t i = 0; i < axis->output.value; i++)
        set_element(indices, i,
                    (Number){nearest_index(resize, axis, i), .varying = positions_vary(axis)});
    return gather(node, x, finish_constant(node, indices), along);
}

static double filter(const Resize *resize, double distance)
{
    double d = fabs(distance), a = resize->cubic_coefficient;
    if (resize->method == LINEAR) return fmax(1 - d, 0);
    if (d <= 1) return ((a + 2) * d - (a + 3)) * d * d + 1;
    return d < 2 ? a * (((d - 5) * d + 8) * d - 4) : 0;
}

static Value *gather_filtered(OpContext *node, const Resize *resize, Value *x, uint32_t along)
{
    const ResizedAxis *axis = &resize->axes[along];
    // Antialiasing stretches the filter over all the elements that one output replaces.
    double shrink = resize->antialias && axis->output.value ? fmin(axis->scale, 1) : 1;
    int64_t reach =
        (int64_t)fmin(ceil((resize->method == LINEAR ? 1 : 2) / shrink), MAX_HOST_ELEMENTS);
    int64_t taps = 2 * reach;
    bool varying = positions_vary(axis);
    Extents shape = SHAPE(node, axis->output, (Extent){taps, varying && resize->antialias});
    Value *indices = start_constant(node, ONNX_INT64, &shape),
          *weights = start_constant(node, x->type, &shape);
    double *row = ARENA_NEW(node->values->arena, double, (size_t)taps);
    for (int64_t i = 0; i < axis->output.value; i++) {
        double at = source_position(resize, axis, i), first = floor(at) - (double)(reach - 1),
               total = 0;
        for (int64_t tap = 0; tap < taps; tap++) {
            double source = first + (double)tap;
            int64_t index = clamp_index(axis, source);
            bool excluded = resize->exclude_outside && (double)index != source;
            total += row[tap] = excluded ? 0 : filter(resize, (source - at) * shrink);
            set_element(indices, i * taps + tap, (Number){index, .varying = varying});
        }
        for (int64_t tap = 0; tap < taps; tap++)
            set_element(weights, i * taps + tap,
                        (Number){.real = row[tap] / total, .varying = varying});
    }
    Value *neighbours = gather(node, x, finish_constant(node, indices), along);
    weights =
        unsqueeze(node, finish_constant(node, weights), axis_range(2, x->info.rank + 1 - along));
    // Taps outside the filter must add nothing, but 0 times an infinity is NaN.
    Value *terms = choose(node, binary_scalar(node, CLF_BINARY_EQUAL, weights, 0), weights,
                          binary(node, CLF_BINARY_MUL, neighbours, weights));
    return reduce(node, CLF_REDUCE_SUM, terms, 2u << along, false);
}

// A crop may reach outside the input, where it gives the extrapolation value.
static Value *fill_outside(OpContext *node, const Resize *resize, Value *x, uint32_t along)
{
    const ResizedAxis *axis = &resize->axes[along];
    Extents shape = SHAPE(node, axis->output);
    Value *inside = start_constant(node, ONNX_BOOL, &shape);
    for (int64_t i = 0; i < axis->output.value; i++) {
        float at = source_position(resize, axis, i);
        set_element(inside, i,
                    (Number){at >= 0 && at <= (float)(axis->input.value - 1),
                             .varying = positions_vary(axis)});
    }
    inside = along_axis(node, finish_constant(node, inside), along, x->info.rank);
    Value *outside = scalar(node, ONNX_FLOAT32, real_attribute(node, "extrapolation_value", 0));
    return choose(node, inside, x, cast(node, outside, x->type));
}

static Value *lower_resize(OpContext *node)
{
    Value *x = input(node, 0);
    Resize resize = read_resize(node, x);
    Value *result = resize_with_layer(node, &resize, x);
    if (result) return result;

    result = resize.method == NEAREST ? x : widen(node, x);
    for (uint32_t axis = 0; axis < x->info.rank; axis++) {
        if (is_unchanged(&resize, &resize.axes[axis])) continue;
        result = (resize.method == NEAREST ? gather_nearest : gather_filtered)(node, &resize,
                                                                               result, axis);
    }
    for (uint32_t axis = 0; resize.mapping == CROP && axis < x->info.rank; axis++)
        if (!is_unchanged(&resize, &resize.axes[axis]))
            result = fill_outside(node, &resize, result, axis);
    return cast(node, result, x->type);
}

static const char *resize_refusal(const OnnxNode *node, const OperandFacts *facts)
{
    const OnnxAttribute *mode = onnx_find_attribute(node, "mode");
    bool interpolates =
        mode && mode->kind == ONNX_ATTRIBUTE_STRING && strcmp(mode->string, "nearest") != 0;
    return interpolates && type_in(facts->types[0], INTEGERS | BOOLS)
               ? "only floats are interpolated"
               : NULL;
}

// clang-format off
const Operator resize_operators[] = {
    {"Resize", lower_resize, "x?kkk", ANY_TYPE, .max_rank = CLF_MAX_RANK - 1,
     .refusal = resize_refusal,
     .attributes = "antialias axes cubic_coeff_a exclude_outside extrapolation_value "
                   "coordinate_transformation_mode=half_pixel|half_pixel_symmetric|"
                   "pytorch_half_pixel|align_corners|asymmetric|tf_half_pixel_for_nn|"
                   "tf_crop_and_resize "
                   "keep_aspect_ratio_policy=stretch|not_larger|not_smaller "
                   "mode=nearest|linear|cubic "
                   "nearest_mode=round_prefer_floor|round_prefer_ceil|floor|ceil"},
    {"Upsample", lower_resize, "x?k", ANY_TYPE, .max_rank = CLF_MAX_RANK - 1,
     .refusal = resize_refusal,
     .attributes = "height_scale mode=nearest|linear|bilinear scales width_scale"},
    {0},
};
// clang-format on
