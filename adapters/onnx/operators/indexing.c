// Operators that take parts of tensors, or put parts together.
#include "adapters/onnx/lowering/packed/weights.h"
#include "adapters/onnx/operators/operator.h"

// One end of a slice, clamped to the axis. Two that count from the same end lie a distance apart
// that does not change with the axis's extent.
typedef struct {
    Size offset;
    bool from_end;
} Bound;

static Size bound_index(Symbols *symbols, Bound bound, Size extent)
{
    return bound.from_end ? size_add(symbols, extent, bound.offset) : bound.offset;
}

// `lowest` counts from the axis's start, and `highest` from its end.
static Bound resolve_bound(Symbols *symbols, Size given, Size extent, int64_t lowest,
                           int64_t highest)
{
    Bound bound = {given, size_less(symbols, given, fixed(0))};
    Size index = bound_index(symbols, bound, extent);
    if (size_less(symbols, size_offset(symbols, extent, highest), index))
        return (Bound){fixed(highest), true};
    return size_less(symbols, index, fixed(lowest)) ? (Bound){fixed(lowest), false} : bound;
}

static Size distance_between(Symbols *symbols, Bound from, Bound to, Size extent)
{
    if (from.from_end == to.from_end) return size_subtract(symbols, to.offset, from.offset);
    return size_subtract(symbols, bound_index(symbols, to, extent),
                         bound_index(symbols, from, extent));
}

static Value *slice_between(OpContext *node, Value *x, uint32_t axis, Size start, Size end,
                            int64_t step)
{
    Symbols *symbols = node->symbols;
    Size extent = extent_of(x, axis);
    int64_t shift = step > 0 ? 0 : -1;
    Bound first = resolve_bound(symbols, start, extent, 0, shift);
    Bound last = resolve_bound(symbols, end, extent, shift, shift);
    // ONNX Runtime reads these two as "to the end", whichever way the slice runs.
    if (node->as_runtime && !size_less(symbols, end, fixed(INT32_MAX)) &&
        (size_pin(symbols, end) == INT32_MAX || end.value == INT64_MAX))
        last = (Bound){fixed(shift), step > 0};
    // Any step past the axis's extent selects one element, and a huge one could overflow.
    step = max_of(-(INT64_C(1) << 48), min_of(step, INT64_C(1) << 48));
    int64_t stride = step > 0 ? step : -step;
    REQUIRE(node, stride > 0, "a step is 0");
    Size distance = step > 0 ? distance_between(symbols, first, last, extent)
                             : distance_between(symbols, last, first, extent);
    if (!extent.value || !size_less(symbols, fixed(0), distance))
        return slice(node, x, axis, fixed(0), fixed(0), step);
    return slice(node, x, axis, bound_index(symbols, first, extent),
                 size_ceil_divide(symbols, distance, fixed(stride)), step);
}

static Value *lower_slice(OpContext *node)
{
    Value *x = input(node, 0);
    List starts = operand_list(node, 1, "starts"), ends = operand_list(node, 2, "ends");
    List axes = axes_or_first(node, operand_list(node, 3, "axes"), starts.count, x->info.rank);
    List steps = input_list(node, 4);
    REQUIRE(node,
            starts.given && starts.count == axes.count && ends.count == axes.count &&
                (!steps.given || steps.count == axes.count),
            "it needs as many starts, ends and steps as axes");
    for (size_t i = 0; i < axes.count; i++)
        x = slice_between(node, x, (uint32_t)axes.items[i].value, starts.items[i], ends.items[i],
                          steps.given ? size_pin(node->symbols, steps.items[i]) : 1);
    return x;
}

static Value *lower_split(OpContext *node)
{
    Value *x = input(node, 0);
    uint32_t axis = checked_axis(node, integer_attribute(node, "axis", 0), x->info.rank);
    int64_t parts = (int64_t)node->source->output_count;
    List sizes = operand_list(node, 1, "split");
    REQUIRE(node,
            (sizes.count ? (int64_t)sizes.count : integer_attribute(node, "num_outputs", parts)) ==
                parts,
            "it needs an output for each part");
    Size extent = extent_of(x, axis), begin = fixed(0);
    for (int64_t i = 0; i < parts; i++) {
        Size left = size_subtract(node->symbols, extent, begin);
        Size size = sizes.count
                        ? sizes.items[i]
                        : size_minimum(node->symbols,
                                       size_ceil_divide(node->symbols, extent, fixed(parts)), left);
        // The Slice guards this.
        REQUIRE(node, size.value >= 0 && size.value <= left.value, "its parts do not fit the axis");
        node->outputs[i] = slice(node, x, axis, begin, size, 1);
        begin = size_add(node->symbols, begin, size);
    }
    REQUIRE(node, size_equal(node->symbols, begin, extent), "its parts do not fill the axis");
    return node->outputs[0];
}

// An input that adds nothing to the axis, and whose other extents do not fit `model`'s. ONNX
// Runtime passes over it, and exports start a growing list with one.
static bool is_misfit(OpContext *node, const Value *x, const Value *model, uint32_t axis)
{
    if (x->info.rank != model->info.rank || x->info.shape[axis]) return false;
    for (uint32_t other = 0; other < x->info.rank; other++)
        if (other != axis &&
            !size_equal(node->symbols, extent_of(x, other), extent_of(model, other)))
            return true;
    return false;
}

static Value *lower_concat(OpContext *node)
{
    size_t count = node->source->input_count, first = 0;
    while (first < count && !clf_tensor_elements(&input(node, first)->info)) first++;
    const Value *model = input(node, first < count ? first : 0);
    int64_t named = node->source->opset < 4 ? integer_attribute(node, "axis", 1)
                                            : required_attribute(node, "axis");
    uint32_t axis = checked_axis(node, named, model->info.rank), kept = 0;
    Value **pieces = ARENA_NEW(node->values->arena, Value *, count);
    for (size_t i = 0; i < count; i++)
        if (!is_misfit(node, input(node, i), model, axis)) pieces[kept++] = input(node, i);
    return add_layer(node, (LayerSpec){CLF_LAYER_CONCAT, DESCRIPTOR(axis, .axis = (int32_t)axis),
                                       .inputs = pieces, .input_count = kept});
}

static Value *lower_gather(OpContext *node)
{
    Value *x = input(node, 0);
    uint32_t axis = checked_axis(node, integer_attribute(node, "axis", 0), x->info.rank);
    return add_layer(node, (LayerSpec){node->op->code, DESCRIPTOR(axis, .axis = (int32_t)axis),
                                       INPUTS(packed_bytes(node, x, axis), input(node, 1))});
}

static Value *lower_gather_nd(OpContext *node)
{
    int64_t batch_axes = integer_attribute(node, "batch_dims", 0);
    REQUIRE(node, batch_axes >= 0 && batch_axes < CLF_MAX_RANK, "batch_dims is out of range");
    return add_layer(node,
                     (LayerSpec){CLF_LAYER_GATHER_ND, DESCRIPTOR(axis, .axis = (int32_t)batch_axes),
                                 INPUTS(input(node, 0), input(node, 1))});
}

// NULL for zero.
static Value *pad_value(OpContext *node, OnnxType type)
{
    if (has_attribute(node, "value"))
        return cast(node, scalar(node, ONNX_FLOAT32, real_attribute(node, "value", 0)), type);
    Value *value = input(node, 2);
    return value && clf_tensor_elements(&value->info) ? value : NULL;
}

// A negative amount crops, before anything is added. The amounts become what is left to add.
static Value *crop_for_pad(OpContext *node, Value *x, uint32_t axis, Size *before, Size *after)
{
    Symbols *symbols = node->symbols;
    const Size none = fixed(0), extent = extent_of(x, axis);
    if (size_at_most(symbols, none, *before) && size_at_most(symbols, none, *after)) return x;
    Size total = size_add(symbols, size_add(symbols, extent, *before), *after);
    REQUIRE(node, size_at_most(symbols, none, total), "it crops more than the padded axis holds");
    Size *amounts[] = {before, after}, crops[] = {none, none};
    for (size_t side = 0; side < 2; side++) {
        Size *amount = amounts[side];
        if (size_less(symbols, *amount, none)) {
            bool takes_all = size_less(symbols, *amount, size_subtract(symbols, none, extent));
            crops[side] = takes_all ? extent : size_subtract(symbols, none, *amount);
            *amount = none;
        } else if (size_less(symbols, total, *amount)) {
            // A crop that goes past the input takes the rest from the other side's padding.
            *amount = total;
        }
    }
    return crop(node, x, axis, crops[0], crops[1]);
}

static Value *lower_pad(OpContext *node)
{
    Value *x = input(node, 0);
    List axes = axes_or_first(node, input_list(node, 3), x->info.rank, x->info.rank);
    List amounts = operand_list(node, 1, node->source->opset < 2 ? "paddings" : "pads");
    REQUIRE(node, amounts.count == 2 * axes.count, "it needs two amounts for each of %zu axes",
            axes.count);
    static const char *const modes[] = {[CLF_PAD_CONSTANT] = "constant",
                                        [CLF_PAD_REFLECT] = "reflect",
                                        [CLF_PAD_EDGE] = "edge",
                                        [CLF_PAD_WRAP] = "wrap"};
    uint32_t mode = attribute_choice(node, "mode", modes);
    Size before[CLF_MAX_RANK] = {0}, after[CLF_MAX_RANK] = {0};
    for (size_t i = 0; i < axes.count; i++) {
        uint32_t axis = (uint32_t)axes.items[i].value;
        before[axis] = amounts.items[i];
        after[axis] = amounts.items[axes.count + i];
        x = crop_for_pad(node, x, axis, &before[axis], &after[axis]);
    }
    return pad(node, mode, x, before, after,
               mode == CLF_PAD_CONSTANT ? pad_value(node, x->type) : NULL);
}

// What does not halve evenly is taken from the end, or added there.
static Value *lower_center_crop_pad(OpContext *node)
{
    Symbols *symbols = node->symbols;
    Value *x = input(node, 0);
    List axes = axes_or_first(node, attribute_list(node, "axes"), x->info.rank, x->info.rank);
    SizedShape wanted = shape_of_list(node, input_list(node, 1));
    REQUIRE(node, wanted.rank == axes.count, "it needs an extent for each of %zu axes", axes.count);
    Size before[CLF_MAX_RANK] = {0}, after[CLF_MAX_RANK] = {0};
    for (uint32_t i = 0; i < wanted.rank; i++) {
        uint32_t axis = (uint32_t)axes.items[i].value;
        Size extent = extent_of(x, axis), target = wanted.extents[i];
        if (size_at_most(symbols, target, extent)) {
            Size begin = size_divide(symbols, size_subtract(symbols, extent, target), fixed(2));
            x = slice(node, x, axis, begin, target, 1);
        } else {
            Size added = size_subtract(symbols, target, extent);
            before[axis] = size_divide(symbols, added, fixed(2));
            after[axis] = size_subtract(symbols, added, before[axis]);
        }
    }
    return pad(node, CLF_PAD_CONSTANT, x, before, after, NULL);
}

static Value *lower_reverse_sequence(OpContext *node)
{
    Value *x = input(node, 0), *lengths = input(node, 1);
    uint32_t time = (uint32_t)integer_attribute(node, "time_axis", 0), rank = x->info.rank;
    REQUIRE(node, integer_attribute(node, "batch_axis", 1) != time, "its two axes must differ");
    REQUIRE(node,
            lengths->info.rank == 1 &&
                size_equal(node->symbols, extent_of(lengths, 0), extent_of(x, !time)),
            "it needs a length for each sequence");
    Value *steps = along_axis(node, count_up(node, extent_of(x, time)), time, rank);
    Value *last = binary_scalar(node, CLF_BINARY_SUB, along_axis(node, lengths, !time, rank), 1);
    Value *from = choose(node, binary(node, CLF_BINARY_GREATER, steps, last), steps,
                         binary(node, CLF_BINARY_SUB, last, steps));
    return add_layer(node,
                     (LayerSpec){CLF_LAYER_GATHER_ELEMENTS, DESCRIPTOR(axis, .axis = (int32_t)time),
                                 INPUTS(x, broadcast(node, from, x->shape))});
}

static Value *lower_trilu(OpContext *node)
{
    Value *x = input(node, 0), *k = input(node, 1);
    uint32_t rank = x->info.rank;
    Value *rows = along_axis(node, count_up(node, extent_of(x, rank - 2)), 0, 2);
    Value *diagonal = binary(node, CLF_BINARY_SUB, count_up(node, extent_of(x, rank - 1)), rows);
    bool upper = integer_attribute(node, "upper", 1);
    Value *kept =
        binary(node, upper ? CLF_BINARY_GREATER_OR_EQUAL : CLF_BINARY_LESS_OR_EQUAL, diagonal,
               k ? reshape(node, k, (SizedShape){0}) : scalar(node, ONNX_INT64, 0));
    return choose(node, kept, x, scalar(node, x->type, 0));
}

// clang-format off
const Operator indexing_operators[] = {
    {"CenterCropPad", lower_center_crop_pad, "xk", ANY_TYPE, .attributes = "axes"},
    {"Concat", lower_concat, "x*", ANY_TYPE, .attributes = "axis", .on_host = true},
    {"Gather", lower_gather, "xx", ANY_TYPE, .attributes = "axis", .code = CLF_LAYER_GATHER,
     .on_host = true, .shrinks = true},
    {"GatherElements", lower_gather, "xx", ANY_TYPE, .attributes = "axis",
     .code = CLF_LAYER_GATHER_ELEMENTS},
    {"GatherND", lower_gather_nd, "xx", ANY_TYPE, .attributes = "batch_dims"},
    {"Pad", lower_pad, "x?kxk", ANY_TYPE,
     .attributes = "mode=constant|reflect|edge|wrap paddings pads value"},
    {"ReverseSequence", lower_reverse_sequence, "xx", ANY_TYPE, .min_rank = 2,
     .attributes = "batch_axis=0|1 time_axis=0|1"},
    {"Slice", lower_slice, "x?kkkk", ANY_TYPE, .attributes = "axes ends starts", .on_host = true,
     .shrinks = true},
    {"Split", lower_split, "x?k", ANY_TYPE, .attributes = "axis num_outputs split",
     .further_outputs = SIZE_MAX, .on_host = true, .shrinks = true},
    {"Trilu", lower_trilu, "x?x", ANY_TYPE, .attributes = "upper", .min_rank = 2},
    {0},
};
// clang-format on
