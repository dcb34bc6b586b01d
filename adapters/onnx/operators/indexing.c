// Operators that take parts of tensors, or put parts together.
#include "adapters/onnx/operators/operator.h"

// One end of a slice, clamped to the axis.
typedef struct {
    int64_t index;
    bool from_end; // it moves with the axis's extent
} Bound;

static Bound resolve_bound(int64_t bound, int64_t extent, int64_t lowest, int64_t highest)
{
    int64_t index = bound < 0 ? bound + extent : bound;
    if (index > highest) return (Bound){highest, true};
    return index < lowest ? (Bound){lowest, false} : (Bound){index, bound < 0};
}

static Value *slice_between(OpContext *node, Value *x, uint32_t axis, Extent start, Extent end,
                            int64_t step)
{
    Extent extent = extent_of(x, axis);
    int64_t highest = step > 0 ? extent.value : extent.value - 1;
    Bound first = resolve_bound(start.value, extent.value, 0, highest);
    Bound last = resolve_bound(end.value, extent.value, step > 0 ? 0 : -1, highest);
    // ONNX Runtime reads these two as "to the end", whichever way the slice runs.
    if (node->as_runtime && (end.value == INT32_MAX || end.value == INT64_MAX))
        last = step > 0 ? (Bound){extent.value, true} : (Bound){-1, false};
    // Any step past the axis's extent selects one element, and a huge one could overflow.
    step = max_of(-(INT64_C(1) << 48), min_of(step, INT64_C(1) << 48));
    int64_t stride = step > 0 ? step : -step;
    REQUIRE(node, stride > 0, "a step is 0");
    int64_t distance = step > 0 ? last.index - first.index : first.index - last.index;

    Extent count = {extent.value ? ceil_divide(max_of(distance, 0), stride) : 0,
                    start.varying || end.varying ||
                        (extent.varying && first.from_end != last.from_end)};
    Extent begin = {count.value ? first.index : 0,
                    start.varying || (extent.varying && first.from_end)};
    return slice(node, x, axis, begin, count, step);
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
                          steps.given ? steps.items[i].value : 1);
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
    Extent extent = extent_of(x, axis), begin = fixed(0);
    for (int64_t i = 0; i < parts; i++) {
        Extent even = {min_of(ceil_divide(extent.value, parts), extent.value - begin.value),
                       extent.varying};
        Extent size = sizes.count ? sizes.items[i] : even;
        REQUIRE(node, size.value >= 0 && size.value <= extent.value - begin.value,
                "its parts do not fit the axis");
        node->outputs[i] = slice(node, x, axis, begin, size, 1);
        begin = extent_sum(node, begin, size);
    }
    REQUIRE(node, begin.value == extent.value, "its parts do not fill the axis");
    return node->outputs[0];
}

// An input that adds nothing to the axis, and whose other extents do not fit `model`'s. ONNX
// Runtime passes over it, and exports start a growing list with one.
static bool is_misfit(const Value *x, const Value *model, uint32_t axis)
{
    if (x->info.rank != model->info.rank || x->info.shape[axis]) return false;
    for (uint32_t other = 0; other < x->info.rank; other++)
        if (other != axis && x->info.shape[other] != model->info.shape[other]) return true;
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
        if (!is_misfit(input(node, i), model, axis)) pieces[kept++] = input(node, i);
    return add_layer(node, (LayerSpec){CLF_LAYER_CONCAT, DESCRIPTOR(axis, .axis = (int32_t)axis),
                                       .inputs = pieces, .input_count = kept});
}

static Value *lower_gather(OpContext *node)
{
    Value *x = input(node, 0);
    uint32_t axis = checked_axis(node, integer_attribute(node, "axis", 0), x->info.rank);
    return add_layer(node, (LayerSpec){node->op->code, DESCRIPTOR(axis, .axis = (int32_t)axis),
                                       INPUTS(x, input(node, 1))});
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
static Value *crop_for_pad(OpContext *node, Value *x, uint32_t axis, Extent *before, Extent *after)
{
    if (before->value >= 0 && after->value >= 0) return x;
    Extent extent = extent_of(x, axis);
    int64_t total = extent_sum(node, extent_sum(node, extent, *before), *after).value;
    REQUIRE(node, total >= 0, "it crops more than the padded axis holds");
    // A crop that goes past the input takes the rest from the other side's padding.
    Extent front = {-max_of(min_of(before->value, 0), -extent.value), before->varying};
    Extent back = {-max_of(min_of(after->value, 0), -extent.value), after->varying};
    before->value = min_of(max_of(before->value, 0), total);
    after->value = min_of(max_of(after->value, 0), total);
    return crop(node, x, axis, front, back);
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
    clf_pad_descriptor pad = {.size = sizeof pad, .mode = attribute_choice(node, "mode", modes)};
    uint32_t varying = x->info.varying;
    for (size_t i = 0; i < axes.count; i++) {
        uint32_t axis = (uint32_t)axes.items[i].value;
        Extent before = amounts.items[i], after = amounts.items[axes.count + i];
        x = crop_for_pad(node, x, axis, &before, &after);
        pad.before[axis] = before.value;
        pad.after[axis] = after.value;
        pad.varying |= (uint32_t)before.varying << axis;
        varying |= (uint32_t)(before.varying || after.varying) << axis;
    }
    Value *value = pad.mode == CLF_PAD_CONSTANT ? pad_value(node, x->type) : NULL;
    return add_layer(node, (LayerSpec){CLF_LAYER_PAD, .descriptor.pad = pad, INPUTS(x, value),
                                       VARYING(varying)});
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
               k ? reshape(node, k, (Extents){0}) : scalar(node, ONNX_INT64, 0));
    return choose(node, kept, x, scalar(node, x->type, 0));
}

// clang-format off
const Operator indexing_operators[] = {
    {"Concat", lower_concat, "x*", ANY_TYPE, .attributes = "axis", .on_host = true},
    {"Gather", lower_gather, "xx", ANY_TYPE, .attributes = "axis", .code = CLF_LAYER_GATHER,
     .on_host = true},
    {"GatherElements", lower_gather, "xx", ANY_TYPE, .attributes = "axis",
     .code = CLF_LAYER_GATHER_ELEMENTS},
    {"GatherND", lower_gather_nd, "xx", ANY_TYPE, .attributes = "batch_dims"},
    {"Pad", lower_pad, "x?kxk", ANY_TYPE,
     .attributes = "mode=constant|reflect|edge|wrap paddings pads value"},
    {"Slice", lower_slice, "x?kkkk", ANY_TYPE, .attributes = "axes ends starts", .on_host = true},
    {"Split", lower_split, "x?k", ANY_TYPE, .attributes = "axis num_outputs split",
     .further_outputs = SIZE_MAX, .on_host = true},
    {"Trilu", lower_trilu, "x?x", ANY_TYPE, .attributes = "upper", .min_rank = 2},
    {0},
};
// clang-format on
