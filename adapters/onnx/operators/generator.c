// Operators that make a tensor out of attributes, shapes and scalars.
#include "adapters/onnx/lowering/arithmetic.h"
#include "adapters/onnx/operators/operator.h"

#include <math.h>

static Value *lower_constant(OpContext *node)
{
    REQUIRE(node, node->source->attribute_count == 1, "it must have one attribute");
    const OnnxAttribute *value = attribute_of_kind(node, "value", ONNX_ATTRIBUTE_TENSOR);
    if (value) return add_model_constant(node, value->tensor);

    bool real = has_attribute(node, "value_float") || has_attribute(node, "value_floats");
    bool list = has_attribute(node, "value_ints") || has_attribute(node, "value_floats");
    value = attribute_of_kind(node, node->source->attributes[0].name,
                              real ? ONNX_ATTRIBUTE_REALS : ONNX_ATTRIBUTE_INTEGERS);
    int64_t count = (int64_t)value->count;
    REQUIRE(node, list || count == 1, "its value must be one number");
    OnnxTensor tensor = {node->name, real ? ONNX_FLOAT32 : ONNX_INT64, list, &count,
                         .data = real ? (const void *)value->reals : value->integers};
    return add_model_constant(node, &tensor);
}

static const char *value_refusal(const OnnxNode *node, const OperandFacts *facts)
{
    (void)facts;
    const OnnxAttribute *value = onnx_find_attribute(node, "value");
    if (value && value->kind == ONNX_ATTRIBUTE_TENSOR && !onnx_type_size(value->tensor->type))
        return "the type of its value is not supported";
    return NULL;
}

static Value *lower_constant_of_shape(OpContext *node)
{
    const OnnxAttribute *value = attribute_of_kind(node, "value", ONNX_ATTRIBUTE_TENSOR);
    Value *fill = value ? reshape(node, add_model_constant(node, value->tensor), (Extents){0})
                        : scalar(node, ONNX_FLOAT32, 0);
    return broadcast(node, fill, shape_of_list(node, input_list(node, 0)));
}

static int64_t clamp_to_rank(int64_t axis, uint32_t rank)
{
    return axis < 0 ? max_of(axis + rank, 0) : min_of(axis, rank);
}

static Value *lower_shape(OpContext *node)
{
    const Value *x = input(node, 0);
    int64_t start = clamp_to_rank(integer_attribute(node, "start", 0), x->info.rank);
    int64_t end = clamp_to_rank(integer_attribute(node, "end", x->info.rank), x->info.rank);
    Extents shape = SHAPE(node, fixed(max_of(end - start, 0)));
    Value *extents = start_constant(node, ONNX_INT64, &shape);
    for (int64_t axis = start; axis < end; axis++) {
        Extent extent = extent_of(x, (uint32_t)axis);
        set_element(extents, axis - start, (Number){extent.value, .varying = extent.varying});
    }
    return finish_constant(node, extents);
}

static Value *lower_size(OpContext *node)
{
    return extent_scalar(node, extent_across(input(node, 0), UINT32_MAX));
}

// Unsigned, as the distance between two int64 may not fit in one.
static uint64_t integer_steps(int64_t start, int64_t limit, int64_t delta)
{
    if (!delta || (delta > 0 ? limit <= start : limit >= start)) return 0;
    uint64_t distance = (uint64_t)max_of(start, limit) - (uint64_t)min_of(start, limit);
    return (distance - 1) / (delta > 0 ? (uint64_t)delta : (uint64_t) - (delta + 1) + 1) + 1;
}

static Value *lower_range(OpContext *node)
{
    OnnxType type = input(node, 0)->type;
    REQUIRE(node, input(node, 1)->type == type && input(node, 2)->type == type,
            "its inputs must have one type");
    Number start = input_scalar(node, 0), limit = input_scalar(node, 1),
           delta = input_scalar(node, 2);
    REQUIRE(node, delta.integer || delta.real != 0, "its step is 0");
    // ONNX Runtime subtracts in float32, and adds the step repeatedly, so errors accumulate.
    bool drifts = node->as_runtime && type == ONNX_FLOAT32;
    double distance = drifts ? (float)(limit.real - start.real) : limit.real - start.real;
    double steps = is_float(type)
                       ? ceil(distance / delta.real)
                       : (double)integer_steps(start.integer, limit.integer, delta.integer);
    if (!(steps <= MAX_HOST_ELEMENTS))
        REFUSE(node, "it has more than %d elements", MAX_HOST_ELEMENTS);

    bool varying = start.varying || limit.varying || delta.varying;
    Extents shape = SHAPE(node, (Extent){(int64_t)fmax(steps, 0), varying});
    Value *range = start_constant(node, type, &shape);
    double real = start.real;
    for (int64_t i = 0; i < shape.shape[0]; i++) {
        uint64_t integer = (uint64_t)start.integer + (uint64_t)i * (uint64_t)delta.integer;
        set_element(range, i, (Number){(int64_t)integer, real, varying});
        real = drifts ? (float)(real + delta.real) : start.real + (double)(i + 1) * delta.real;
    }
    return finish_constant(node, range);
}

static Value *lower_one_hot(OpContext *node)
{
    Value *indices = cast(node, input(node, 0), ONNX_INT64), *values = input(node, 2);
    REQUIRE(node, values->info.rank == 1 && values->info.shape[0] == 2, "it needs two values");
    Number depth = convert_number(input_scalar(node, 1), input(node, 1)->type, ONNX_INT64);
    Extent classes = {depth.integer, depth.varying};
    uint32_t rank = indices->info.rank + 1;
    uint32_t axis = checked_axis(node, integer_attribute(node, "axis", -1), rank);

    Value *from_end = binary(node, CLF_BINARY_ADD, indices, extent_scalar(node, classes));
    // A negative index counted as out of range until opset 11, but never in ONNX Runtime.
    if (node->source->opset >= 11 || node->as_runtime)
        indices = choose(node, binary_scalar(node, CLF_BINARY_LESS, indices, 0), from_end, indices);
    indices = unsqueeze(node, indices, 1u << axis);
    Value *hot = binary(node, CLF_BINARY_EQUAL, indices,
                        along_axis(node, count_up(node, classes), axis, rank));
    Value *off = slice(node, values, 0, fixed(0), fixed(1), 1);
    return choose(node, hot, slice(node, values, 0, fixed(1), fixed(1), 1), off);
}

// clang-format off
const Operator generator_operators[] = {
    {"Constant", lower_constant, "", ANY_TYPE, .on_host = true, .refusal = value_refusal,
     .attributes = "value value_float value_floats value_int value_ints"},
    {"ConstantOfShape", lower_constant_of_shape, "k", INTEGERS, .attributes = "value",
     .on_host = true, .refusal = value_refusal},
    {"OneHot", lower_one_hot, "xkx", NUMBERS, .attributes = "axis"},
    {"Range", lower_range, "kkk", NUMBERS, .attributes = "stash_type", .on_host = true},
    {"Shape", lower_shape, "s", ANY_TYPE, .attributes = "end start", .on_host = true},
    {"Size", lower_size, "s", ANY_TYPE, .on_host = true},
    {0},
};
// clang-format on
