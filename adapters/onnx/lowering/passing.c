#include "adapters/onnx/lowering/passing.h"

#include "adapters/onnx/lowering/arithmetic.h"
#include "adapters/onnx/lowering/extents.h"

#include <float.h>
#include <math.h>
#include <string.h>

// Bounds the recursion that evaluates recorded layers after all.
enum { MAX_DEPTH = 200 };

LayerSpec sequence_layer(OpContext *node, Size start, int64_t step, Size count)
{
    return (LayerSpec){
        CLF_LAYER_SEQUENCE,
        DESCRIPTOR(sequence, .start = start.value, .step = step, .count = count.value),
        .stated = SHAPE(node, count), .origin = {start}};
}

static Value *record(OpContext *node, LayerSpec layer)
{
    return record_for_device(node, layer, infer_output(node, &layer));
}

static Value *record_cast(OpContext *node, Value *x, OnnxType type)
{
    return x->type == type
               ? x
               : record(node, (LayerSpec){CLF_LAYER_CAST, INPUTS(x), .cast_type = type});
}

static Value *record_integer(OpContext *node, Size a, OnnxType type)
{
    return record_cast(node, record(node, sequence_layer(node, a, 1, fixed(1))), type);
}

static Value *one_element(OpContext *node, OnnxType type, Number x)
{
    Value *constant = start_constant(node, type, SHAPE(node, fixed(1)));
    set_element(constant, 0, x);
    return finish_constant(node, constant);
}

// A float is passed exactly, as a whole number times a power of two. A Sequence holds twice the
// digits of a float32, so one power serves that many binary orders of magnitude.
static int scale_of(double x)
{
    int exponent = x == 0 ? 0 : ilogb(x);
    return FLT_MANT_DIG * (1 - (int)floor_divide(exponent, FLT_MANT_DIG));
}

// A SizeOperation, with no result unless the product is whole and fits a Sequence.
static bool scaled_to_whole(int64_t bits, int64_t scale, int64_t *out_whole)
{
    double x = ldexp(number_from_bits(ONNX_FLOAT64, bits).real, (int)scale);
    if (x != floor(x) || fabs(x) > (double)CLF_MAX_SEQUENCE_VALUE) return false;
    *out_whole = (int64_t)x;
    return x != 0 || !signbit(x);
}

static bool can_pass(OnnxType type, Number x)
{
    if (!is_float(type))
        return x.integer >= -CLF_MAX_SEQUENCE_VALUE && x.integer <= CLF_MAX_SEQUENCE_VALUE;
    return x.real == 0 ? !signbit(x.real) : fabs(x.real) >= 0x1p-96 && isfinite(x.real);
}

// As a vector of one element.
static Value *pass_element(OpContext *node, OnnxType type, Number x)
{
    if (!number_changes(x) || !can_pass(type, x))
        return one_element(node, type, hold_number(node->symbols, type, x));
    Size size = number_size(node->symbols, type, x);
    if (!is_float(type)) return record_integer(node, size, type);
    int scale = scale_of(x.real);
    size = size_apply(node->symbols, scaled_to_whole, size, fixed(scale));
    Value *whole = record_integer(node, size, ONNX_FLOAT32);
    Value *unit = one_element(node, ONNX_FLOAT32, (Number){.real = ldexp(1, -scale)});
    LayerSpec product = {CLF_LAYER_ELEMENTWISE_BINARY,
                         DESCRIPTOR(binary, .operation = CLF_BINARY_MUL), INPUTS(whole, unit)};
    return record_cast(node, record(node, product), type);
}

static Value *hold_elements(OpContext *node, const Value *x)
{
    Value *held = start_constant(node, x->type, x->shape);
    for (int64_t i = 0; i < clf_tensor_elements(&x->info); i++)
        set_element(held, i, hold_number(node->symbols, x->type, element_of(x, i)));
    return finish_constant(node, held);
}

static Value *pass_elements(OpContext *node, const Value *x, uint32_t count)
{
    Value *pieces[MAX_PASSED_ELEMENTS], *list = NULL;
    for (uint32_t i = 0; i < count; i++)
        list = pieces[i] = pass_element(node, x->type, element_of(x, i));
    if (count > 1)
        list = record(node, (LayerSpec){CLF_LAYER_CONCAT, DESCRIPTOR(axis, .axis = 0),
                                        .inputs = pieces, .input_count = count});
    if (x->info.rank == 1) return list;
    LayerSpec reshape = {CLF_LAYER_RESHAPE, DESCRIPTOR(shape, .rank = x->info.rank), INPUTS(list),
                         .stated = x->shape};
    memcpy(reshape.descriptor.shape.shape, x->info.shape, sizeof x->info.shape);
    return record(node, reshape);
}

Value *for_device(OpContext *node, Value *x)
{
    if (x->layer.type != CLF_LAYER_CONSTANT || !x->elements_change) return x;
    if (x->twin) return x->twin;
    OpContext passing = {node->values, node->symbols, .name = x->name};
    int64_t count = clf_tensor_elements(&x->info);
    return x->twin = count > MAX_PASSED_ELEMENTS ? hold_elements(&passing, x)
                                                 : pass_elements(&passing, x, (uint32_t)count);
}

Value *record_for_device(OpContext *node, LayerSpec layer, Value *output)
{
    Value **inputs = ARENA_NEW(node->values->arena, Value *, layer.input_count);
    bool is_knowable =
        can_evaluate(&layer) && clf_tensor_elements(&output->info) <= MAX_HOST_ELEMENTS;
    int64_t depth = 0;
    for (uint32_t i = 0; i < layer.input_count; i++) {
        inputs[i] = for_device(node, layer.inputs[i]);
        is_knowable &= inputs[i]->data || inputs[i]->depth;
        depth = max_of(depth, inputs[i]->depth);
    }
    if (is_knowable && depth < MAX_DEPTH) output->depth = (uint32_t)depth + 1;
    layer.inputs = inputs;
    return record_layer(node, layer, output);
}
