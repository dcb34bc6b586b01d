// RoiAlign. A bin's samples, and the two taps of each, lie along two axes that are then reduced.
// That leaves one gather, which a backend fuses into the reduction.
#include "adapters/onnx/operators/signals/taps.h"

enum { BOXES, ROWS, COLUMNS, ROWS_IN_BIN, COLUMNS_IN_BIN, SAMPLE_RANK };
enum { IN_BIN = 1 << ROWS_IN_BIN | 1 << COLUMNS_IN_BIN };
enum { TAPS_OF_SAMPLE = 2, MOST_SAMPLES = 4096 }; // along one axis of a bin

// Where each box lies along one axis, in pixels.
typedef struct {
    uint32_t axis; // 0 for the rows and 1 for the columns
    int64_t bins;
    Value *start, *size;
    Value *samples; // int64, of each bin
} BoxSide;

// One of a box's x1, y1, x2 and y2, in pixels.
static Value *box_edge(OpContext *node, Value *boxes, uint32_t which, bool is_half_pixel)
{
    Value *edge = widen(node, slice(node, boxes, 1, fixed(which), fixed(1), 1));
    edge = along_axis(node, squeeze(node, edge, 1u << 1), BOXES, SAMPLE_RANK);
    edge = times(node, edge, real_attribute(node, "spatial_scale", 1));
    return is_half_pixel ? plus(node, edge, -0.5) : edge;
}

// Without a sampling_ratio, each box has a sample for each pixel of a bin.
static bool is_adaptive(const OnnxNode *node)
{
    const OnnxAttribute *ratio = onnx_find_attribute(node, "sampling_ratio");
    return !ratio || ratio->kind != ONNX_ATTRIBUTE_INTEGERS || !ratio->count ||
           *ratio->integers <= 0;
}

static BoxSide read_side(OpContext *node, Value *boxes, uint32_t axis)
{
    REQUIRE(node,
            is_float(boxes->type) && boxes->info.rank == 2 &&
                size_pin(node->symbols, extent_of(boxes, 1)) == 4,
            "each box needs four floats");
    const char *by_default = node->source->opset < 16 ? "output_half_pixel" : "half_pixel";
    bool is_half_pixel =
        attribute_is(node, "coordinate_transformation_mode", by_default, "half_pixel");
    BoxSide side = {axis, integer_attribute(node, axis ? "output_width" : "output_height", 1),
                    box_edge(node, boxes, 1 - axis, is_half_pixel)};
    REQUIRE(node, side.bins > 0, "its output must have a height and a width");
    side.size =
        binary(node, CLF_BINARY_SUB, box_edge(node, boxes, 3 - axis, is_half_pixel), side.start);
    if (!is_half_pixel) side.size = binary_scalar(node, CLF_BINARY_MAXIMUM, side.size, 1);
    if (!is_adaptive(node->source)) {
        side.samples = extent_scalar(node, fixed(required_attribute(node, "sampling_ratio")));
        return side;
    }
    // In integers, since a GPU's quotient of floats may lie just past a whole number.
    Value *pixels =
        unary(node, CLF_UNARY_CEIL, clamp(node, side.size, scalar(node, ONNX_FLOAT32, INT32_MAX)));
    pixels = plus(node, cast(node, pixels, ONNX_INT64), (double)(side.bins - 1));
    side.samples = binary_scalar(node, CLF_BINARY_DIV, pixels, (double)side.bins);
    return side;
}

// (boxes): the most samples that a bin has along the rows, and along the columns.
static Value *measure_bins(OpContext *node)
{
    Value *most[2];
    for (uint32_t axis = 0; axis < 2; axis++) {
        Value *samples = read_side(node, input(node, 0), axis).samples;
        most[axis] = reduce(node, CLF_REDUCE_MAX, samples, axis_range(0, SAMPLE_RANK), false);
        most[axis] = binary_scalar(node, CLF_BINARY_MAXIMUM, most[axis], 1);
    }
    set_output(node, 1, most[1]);
    return most[0];
}

// How many taps every bin has along an axis.
static Size tap_count(OpContext *node, uint32_t axis)
{
    enum { MEASURED = 3 };
    Size most = is_adaptive(node->source) ? whole_scalar(node, MEASURED + axis)
                                          : fixed(required_attribute(node, "sampling_ratio"));
    if (size_less(node->symbols, fixed(MOST_SAMPLES), most))
        REFUSE(node, "a bin has more than %d samples along an axis", MOST_SAMPLES);
    return size_extent(node->symbols, size_scale(node->symbols, most, TAPS_OF_SAMPLE));
}

// The samples that a smaller box lacks repeat its last one, which a mean must leave out.
static Tap box_taps(OpContext *node, BoxSide side, bool is_max)
{
    Value *tap = along_axis(node, count_up(node, tap_count(node, side.axis)),
                            ROWS_IN_BIN + side.axis, SAMPLE_RANK);
    Value *wanted = binary_scalar(node, CLF_BINARY_DIV, tap, TAPS_OF_SAMPLE);
    Value *is_second =
        cast(node, binary_scalar(node, CLF_BINARY_MOD, tap, TAPS_OF_SAMPLE), ONNX_BOOL);
    Value *exists =
        binary(node, CLF_BINARY_LESS, is_max ? scalar(node, ONNX_INT64, 0) : wanted, side.samples);
    Value *samples =
        cast(node, binary_scalar(node, CLF_BINARY_MAXIMUM, side.samples, 1), ONNX_FLOAT32);
    Value *taken =
        binary(node, CLF_BINARY_MINIMUM, cast(node, wanted, ONNX_FLOAT32), plus(node, samples, -1));

    Value *bin_size = binary_scalar(node, CLF_BINARY_DIV, side.size, (double)side.bins);
    Value *bin =
        along_axis(node, reals_up_to(node, fixed(side.bins)), ROWS + side.axis, SAMPLE_RANK);
    Value *within = binary(node, CLF_BINARY_DIV,
                           binary(node, CLF_BINARY_MUL, plus(node, taken, 0.5), bin_size), samples);
    Value *position = add(node, scale_and_shift(node, bin, bin_size, side.start), within);

    // Up to a pixel outside, a sample takes the border's value.
    Value *length = real_extent(node, extent_of(input(node, 0), FIRST_SPATIAL + side.axis));
    Value *is_inside = binary(node, CLF_BINARY_AND, exists, is_between(node, position, -1, length));
    Value *last = plus(node, length, -1);
    position = clamp(node, position, last);
    Value *before = unary(node, CLF_UNARY_FLOOR, position);
    Value *past = binary(node, CLF_BINARY_SUB, position, before);
    return (Tap){choose(node, is_second, clamp(node, plus(node, before, 1), last), before),
                 choose(node, is_second, past, one_minus(node, past)), is_inside};
}

// A row of channels for each pixel, after one of zeros for the taps outside to read. It is an
// Update so that a backend stores it: a transpose would be read in place, one channel at a time.
static Value *pixel_table(OpContext *node, Value *x)
{
    Size pixels = extent_across(node, x, ~2u), channels = extent_of(x, 1);
    Value *zeros = broadcast(node, scalar(node, x->type, 0),
                             SHAPE(node, size_offset(node->symbols, pixels, 1), channels));
    Value *rows = reshape(node, channels_last(node, x), SHAPE(node, pixels, channels));
    Value *places = unsqueeze(node, plus(node, count_up(node, pixels), 1), 1u << 1);
    return add_layer(node, (LayerSpec){CLF_LAYER_UPDATE, DESCRIPTOR(axis, .axis = 0),
                                       INPUTS(zeros, rows, places)});
}

// [bins, taps, channels]
static Value *weighted_taps(OpContext *node, Value *x, Value *batch, const Tap along[2])
{
    Value *pixel = gather(node, count_up(node, extent_of(x, 0)), batch, 0);
    pixel = along_axis(node, pixel, BOXES, SAMPLE_RANK);
    for (uint32_t axis = 0; axis < 2; axis++)
        pixel =
            scale_and_shift(node, pixel, extent_scalar(node, extent_of(x, FIRST_SPATIAL + axis)),
                            cast(node, along[axis].index, ONNX_INT64));
    Value *is_inside = binary(node, CLF_BINARY_AND, along[0].is_inside, along[1].is_inside);
    Value *row = choose(node, is_inside, plus(node, pixel, 1), scalar(node, ONNX_INT64, 0));
    Value *weight = binary(node, CLF_BINARY_MUL, along[0].weight, along[1].weight);
    weight = choose(node, is_inside, weight, scalar(node, ONNX_FLOAT32, 0));
    SizedShape shape = SHAPE(node, extent_across(node, row, axis_range(0, ROWS_IN_BIN)),
                             extent_across(node, row, IN_BIN));
    Value *taps = gather(node, pixel_table(node, x), reshape(node, row, shape), 0);
    return binary(node, CLF_BINARY_MUL, widen(node, taps),
                  unsqueeze(node, reshape(node, weight, shape), 1u << 2));
}

// (x, boxes, batch indices, and what measure_bins gives)
static Value *lower_roi_align(OpContext *node)
{
    Value *x = input(node, 0), *boxes = input(node, 1), *batch = input(node, 2);
    BoxSide rows = read_side(node, boxes, 0), columns = read_side(node, boxes, 1);
    REQUIRE(node,
            batch->info.rank == 1 &&
                size_equal(node->symbols, extent_of(boxes, 0), extent_of(batch, 0)),
            "each box needs a batch index");
    // ONNX's maximum is over the weighted taps, and not over the interpolated samples.
    bool is_max = attribute_is(node, "mode", "avg", "max");
    Tap along[] = {box_taps(node, rows, is_max), box_taps(node, columns, is_max)};
    Value *bins = reduce(node, is_max ? CLF_REDUCE_MAX : CLF_REDUCE_SUM,
                         weighted_taps(node, x, batch, along), 1u << 1, false);
    bins = reshape(
        node, bins,
        SHAPE(node, extent_of(boxes, 0), fixed(rows.bins), fixed(columns.bins), extent_of(x, 1)));
    if (!is_max) {
        Value *count = binary(node, CLF_BINARY_MUL, rows.samples, columns.samples);
        count = cast(node, binary_scalar(node, CLF_BINARY_MAXIMUM, count, 1), ONNX_FLOAT32);
        bins =
            binary(node, CLF_BINARY_DIV, bins, along_axis(node, flattened(node, count), BOXES, 4));
    }
    return cast(node, channels_first(node, bins), x->type);
}

enum { ROI_PICTURE = PART_INPUT(0), ROI_BOXES, ROI_BATCH, MOST_ROWS = PART_OWN, MOST_COLUMNS };

// clang-format off
static const Part roi_parts[] = {
    {&(const Operator){"", measure_bins, "x", FLOATS, .further_outputs = 1},
     {ROI_BOXES}, {MOST_ROWS, MOST_COLUMNS}, .applies = is_adaptive},
    {&(const Operator){"", lower_roi_align, "xxx?kk", FLOATS, .min_rank = 4, .max_rank = 4},
     {ROI_PICTURE, ROI_BOXES, ROI_BATCH, MOST_ROWS, MOST_COLUMNS}},
};

const Operator region_operators[] = {
    {"RoiAlign", NULL, "xxx", FLOATS, .parts = roi_parts,
     .attributes = "coordinate_transformation_mode=half_pixel|output_half_pixel mode=avg|max "
                   "output_height output_width sampling_ratio spatial_scale"},
    {0},
};
// clang-format on
