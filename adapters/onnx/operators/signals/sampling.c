// Operators that read a picture at positions that data gives. Each tap of the interpolation is one
// gather of all channels, and a backend fuses the taps with their weights.
#include "adapters/onnx/operators/signals/taps.h"

enum { MAX_TAPS = 4 };

typedef struct {
    uint32_t count;
    Tap taps[MAX_TAPS];
} AxisTaps;

// Indices and weights have one rank, and end in an axis of 1 that stands for the channels.
typedef struct {
    Value *picture; // channels last
    Value *batch;
    uint32_t rank; // spatial
    AxisTaps axes[CLF_MAX_SPATIAL_RANK];
} Sampling;

// NULL stands for the operation's identity.
static Value *join(OpContext *node, uint32_t operation, Value *x, Value *y)
{
    return x && y ? binary(node, operation, x, y) : x ? x : y;
}

static Value *gather_pixels(OpContext *node, const Sampling *sampling, const Tap *const *taps)
{
    uint32_t count = sampling->rank + 1;
    Value *coordinates[CLF_MAX_SPATIAL_RANK + 1] = {cast(node, sampling->batch, ONNX_INT64)};
    SizedShape shape = sampling->batch->shape;
    for (uint32_t i = 1; i < count; i++) {
        coordinates[i] = cast(node, taps[i - 1]->index, ONNX_INT64);
        for (uint32_t axis = 0; axis < shape.rank; axis++)
            if (shape.extents[axis].value == 1)
                shape.extents[axis] = extent_of(coordinates[i], axis);
    }
    for (uint32_t i = 0; i < count; i++) coordinates[i] = broadcast(node, coordinates[i], shape);
    Value *tuples = add_layer(node, (LayerSpec){CLF_LAYER_CONCAT, DESCRIPTOR(axis, .axis = -1),
                                                .inputs = coordinates, .input_count = count});
    return widen(node, add_layer(node, (LayerSpec){CLF_LAYER_GATHER_ND, DESCRIPTOR(axis, .axis = 0),
                                                   INPUTS(sampling->picture, tuples)}));
}

// Sums the weighted pixels of every choice of one tap for each axis.
static Value *sample(OpContext *node, const Sampling *sampling)
{
    uint32_t choices = 1;
    for (uint32_t axis = 0; axis < sampling->rank; axis++) choices *= sampling->axes[axis].count;
    Value *result = NULL;
    for (uint32_t choice = 0; choice < choices; choice++) {
        const Tap *taps[CLF_MAX_SPATIAL_RANK];
        Value *weight = NULL, *is_inside = NULL;
        for (uint32_t axis = sampling->rank, rest = choice; axis--;) {
            const AxisTaps *along = &sampling->axes[axis];
            taps[axis] = &along->taps[rest % along->count];
            rest /= along->count;
            weight = join(node, CLF_BINARY_MUL, weight, taps[axis]->weight);
            is_inside = join(node, CLF_BINARY_AND, is_inside, taps[axis]->is_inside);
        }
        Value *term = join(node, CLF_BINARY_MUL, gather_pixels(node, sampling, taps), weight);
        if (is_inside) term = choose(node, is_inside, term, scalar(node, ONNX_FLOAT32, 0));
        result = join(node, CLF_BINARY_ADD, result, term);
    }
    return result;
}

// GridSample.

// Keys's cubic convolution, at a distance of up to 1 or, if `is_far`, of 1 to 2.
static Value *cubic_weight(OpContext *node, Value *distance, bool is_far)
{
    const double a = -0.75;
    const double powers[][4] = {{a + 2, -(a + 3), 0, 1}, {a, -5 * a, 8 * a, -4 * a}};
    Value *sum = scalar(node, ONNX_FLOAT32, powers[is_far][0]);
    for (size_t i = 1; i < 4; i++)
        sum = plus(node, binary(node, CLF_BINARY_MUL, sum, distance), powers[is_far][i]);
    return sum;
}

// Their indices may still be out of range.
static AxisTaps taps_around(OpContext *node, Value *position)
{
    if (attribute_is(node, "mode", "", "nearest"))
        return (AxisTaps){1, {{unary(node, CLF_UNARY_ROUND, position)}}};
    Value *before = unary(node, CLF_UNARY_FLOOR, position), *after = plus(node, before, 1);
    Value *past = binary(node, CLF_BINARY_SUB, position, before), *left = one_minus(node, past);
    if (!attribute_is(node, "mode", "", "cubic") && !attribute_is(node, "mode", "", "bicubic"))
        return (AxisTaps){2, {{before, left}, {after, past}}};
    return (AxisTaps){4,
                      {{plus(node, before, -1), cubic_weight(node, plus(node, past, 1), true)},
                       {before, cubic_weight(node, past, false)},
                       {after, cubic_weight(node, left, false)},
                       {plus(node, after, 1), cubic_weight(node, plus(node, left, 1), true)}}};
}

// The mirrors stand at the centres of the outer pixels if corners are aligned, else at their edges.
static Value *reflect(OpContext *node, Value *index, Value *last, bool aligns)
{
    double margin = aligns ? 0 : 0.5;
    Value *span = binary_scalar(node, CLF_BINARY_MAXIMUM, plus(node, last, 2 * margin), 1);
    Value *phase =
        binary(node, CLF_BINARY_FMOD, unary(node, CLF_UNARY_ABS, plus(node, index, margin)),
               times(node, span, 2));
    Value *to_far_mirror = unary(node, CLF_UNARY_ABS, binary(node, CLF_BINARY_SUB, span, phase));
    return plus(node, binary(node, CLF_BINARY_SUB, span, to_far_mirror), -margin);
}

// A coordinate runs from -1 to 1 across the picture.
static AxisTaps grid_taps(OpContext *node, Value *coordinate, Size extent)
{
    bool aligns = integer_attribute(node, "align_corners", 0);
    Value *length = real_extent(node, extent), *last = plus(node, length, -1);
    Value *position =
        binary(node, CLF_BINARY_MUL, plus(node, coordinate, 1), aligns ? last : length);
    AxisTaps along =
        taps_around(node, times(node, aligns ? position : plus(node, position, -1), 0.5));
    for (Tap *tap = along.taps; tap < along.taps + along.count; tap++) {
        if (attribute_is(node, "padding_mode", "zeros", "zeros"))
            tap->is_inside = is_between(node, tap->index, 0, last);
        if (attribute_is(node, "padding_mode", "zeros", "reflection"))
            tap->index = reflect(node, tap->index, last, aligns);
        tap->index = clamp(node, tap->index, last);
    }
    return along;
}

static Value *lower_grid_sample(OpContext *node)
{
    Value *x = input(node, 0), *grid = input(node, 1);
    uint32_t rank = x->info.rank, spatial = rank - FIRST_SPATIAL;
    REQUIRE(node,
            is_float(grid->type) && grid->info.rank == rank &&
                size_pin(node->symbols, extent_of(grid, rank - 1)) == spatial &&
                size_equal(node->symbols, extent_of(grid, 0), extent_of(x, 0)),
            "its grid must have %u floats for each point of each picture", spatial);
    Sampling sampling = {channels_last(node, x),
                         along_axis(node, count_up(node, extent_of(x, 0)), 0, rank), spatial};
    // A point's coordinates run from the last axis to the first.
    for (uint32_t axis = 0; axis < spatial; axis++) {
        Value *coordinate = slice(node, grid, rank - 1, fixed(spatial - 1 - axis), fixed(1), 1);
        sampling.axes[axis] =
            grid_taps(node, widen(node, coordinate), extent_of(x, FIRST_SPATIAL + axis));
    }
    return cast(node, channels_first(node, sample(node, &sampling)), x->type);
}

// AffineGrid.

// From -1 to 1: the centres of that many pixels.
static Value *pixel_centres(OpContext *node, Size extent)
{
    bool aligns = integer_attribute(node, "align_corners", 0);
    Value *length = real_extent(node, extent), *last = plus(node, length, -1);
    Value *twice = times(node, reals_up_to(node, extent), 2);
    if (aligns && extent.value == 1) return plus(node, twice, -1);
    return binary(node, CLF_BINARY_DIV, binary(node, CLF_BINARY_SUB, twice, last),
                  aligns ? last : length);
}

static Value *lower_affine_grid(OpContext *node)
{
    Value *theta = input(node, 0);
    SizedShape size = shape_of_list(node, input_list(node, 1));
    REQUIRE(node, size.rank == 4 || size.rank == 5, "its size must have 4 or 5 extents");
    uint32_t spatial = size.rank - FIRST_SPATIAL;
    REQUIRE(node,
            size_equal(node->symbols, extent_of(theta, 0), size.extents[0]) &&
                size_pin(node->symbols, extent_of(theta, 1)) == spatial &&
                size_pin(node->symbols, extent_of(theta, 2)) == spatial + 1,
            "theta must have a matrix of %u by %u for each picture", spatial, spatial + 1);
    Value *grid = NULL;
    for (uint32_t column = 0; column <= spatial; column++) {
        Value *term = squeeze(node, slice(node, theta, 2, fixed(column), fixed(1), 1), 1u << 2);
        term = unsqueeze(node, widen(node, term), axis_range(1, 1 + spatial));
        if (column < spatial) {
            Value *centres = pixel_centres(node, size.extents[size.rank - 1 - column]);
            term = binary(node, CLF_BINARY_MUL, term,
                          along_axis(node, centres, spatial - column, size.rank));
        }
        grid = join(node, CLF_BINARY_ADD, grid, term);
    }
    return cast(node, grid, theta->type);
}

// DeformConv.

enum { DEFORM_PICTURE, DEFORM_WEIGHTS, DEFORM_OFFSETS, DEFORM_BIAS, DEFORM_MASK };

// Where a plain convolution reads along a spatial axis, to broadcast with [pictures, tap's row,
// tap's column, row, column, 1].
static Value *plain_positions(OpContext *node, uint32_t axis)
{
    Symbols *symbols = node->symbols;
    uint32_t own = FIRST_SPATIAL + axis;
    int64_t taps = size_pin(symbols, extent_of(input(node, DEFORM_WEIGHTS), own));
    int64_t stride = listed_attribute(node, "strides", axis, 2, 1),
            before = listed_attribute(node, "pads", axis, 4, 0);
    int64_t dilation = listed_attribute(node, "dilations", axis, 2, 1);
    REQUIRE(node, taps >= 1 && taps <= INT32_MAX, "its kernel is out of range");
    int64_t overhang =
        dilation * (taps - 1) + 1 - before - listed_attribute(node, "pads", 2 + axis, 4, 0);
    Size room = size_offset(symbols, extent_of(input(node, DEFORM_PICTURE), own), -overhang);
    Size count = extent_of(input(node, DEFORM_OFFSETS), own);
    REQUIRE(node,
            size_at_most(symbols, fixed(0), room) &&
                size_equal(symbols, count,
                           size_offset(symbols, size_divide(symbols, room, fixed(stride)), 1)),
            "its offsets do not have the output's extents");
    Value *positions =
        transpose(node, tap_positions(node, count, stride, taps, dilation, -before), "10");
    return unsqueeze(node, cast(node, positions, ONNX_FLOAT32), axis_range(0, 6) & ~(0xAu << axis));
}

// [pictures, tap's row, tap's column, row, column, channels]. Each group of channels that shares
// offsets counts as a picture.
static Value *sample_deformed(OpContext *node)
{
    Value *x = input(node, DEFORM_PICTURE), *weights = input(node, DEFORM_WEIGHTS);
    Value *offsets = widen(node, input(node, DEFORM_OFFSETS));
    Size groups = fixed(listed_attribute(node, "offset_group", 0, 1, 1));
    Size pictures = size_multiply(node->symbols, extent_of(x, 0), groups);
    x = reshape(node, x,
                SHAPE(node, pictures, extent_quotient(node, extent_of(x, 1), groups),
                      extent_of(x, 2), extent_of(x, 3)));
    SizedShape points = SHAPE(node, pictures, extent_of(weights, 2), extent_of(weights, 3),
                              extent_of(offsets, 2), extent_of(offsets, 3), fixed(1));
    offsets = reshape(
        node, offsets,
        SHAPE(node, size_multiply(node->symbols, pictures, extent_across(node, weights, ~3u)),
              fixed(2), extent_across(node, offsets, ~3u)));
    Sampling sampling = {channels_last(node, x),
                         along_axis(node, count_up(node, pictures), 0, points.rank), 2};
    for (uint32_t axis = 0; axis < 2; axis++) {
        Value *offset = reshape(node, slice(node, offsets, 1, fixed(axis), fixed(1), 1), points);
        Value *last = plus(node, real_extent(node, extent_of(x, FIRST_SPATIAL + axis)), -1);
        AxisTaps *along = &sampling.axes[axis];
        *along = taps_around(node, add(node, plain_positions(node, axis), offset));
        for (Tap *tap = along->taps; tap < along->taps + along->count; tap++) {
            tap->is_inside = is_between(node, tap->index, 0, last);
            tap->index = clamp(node, tap->index, last);
        }
    }
    Value *mask = input(node, DEFORM_MASK);
    return join(node, CLF_BINARY_MUL, sample(node, &sampling),
                mask ? reshape(node, widen(node, mask), points) : NULL);
}

// The samples are the columns of a matrix product.
static Value *lower_deformable_convolution(OpContext *node)
{
    Value *x = input(node, DEFORM_PICTURE), *weights = input(node, DEFORM_WEIGHTS);
    Value *offsets = input(node, DEFORM_OFFSETS), *bias = input(node, DEFORM_BIAS);
    REQUIRE(node, weights->info.rank == 4 && offsets->info.rank == 4,
            "its weights and offsets must have rank 4");
    Size groups = fixed(listed_attribute(node, "group", 0, 1, 1)),
         depth = extent_across(node, weights, ~1u);
    Value *columns =
        reshape(node, transpose(node, sample_deformed(node), "051234"),
                SHAPE(node, extent_of(x, 0), groups, depth, extent_across(node, offsets, ~3u)));
    Value *rows =
        reshape(node, weights,
                SHAPE(node, groups, extent_quotient(node, extent_of(weights, 0), groups), depth));
    Value *y = reshape(node, matmul(node, rows, false, cast(node, columns, x->type), false),
                       SHAPE(node, extent_of(x, 0), extent_of(weights, 0), extent_of(offsets, 2),
                             extent_of(offsets, 3)));
    return bias ? add(node, y, along_axis(node, bias, 1, 4)) : y;
}

// clang-format off
const Operator sampling_operators[] = {
    {"AffineGrid", lower_affine_grid, "xk", FLOATS, .attributes = "align_corners",
     .min_rank = 3, .max_rank = 3},
    {"DeformConv", lower_deformable_convolution, "xxx?xx", FLOATS, .min_rank = 4, .max_rank = 4,
     .attributes = "dilations group kernel_shape offset_group pads strides"},
    {"GridSample", lower_grid_sample, "xx", FLOATS, .min_rank = 3, .max_rank = 5,
     .attributes = "align_corners mode=linear|bilinear|nearest|cubic|bicubic "
                   "padding_mode=zeros|border|reflection"},
    {0},
};
// clang-format on
