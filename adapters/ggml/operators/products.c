// Matrix products, and attention as the products and the softmax that a backend matches.
//
// Every product is in float32. If one operand is F16, the other is rounded to halves, as ggml's
// CUDA backend does for a prompt. That leaves the plugin free to use tensor cores.
#include "adapters/ggml/operators/operator.h"

#include <math.h>

static Value *rounded_for(Values *values, Value *x, enum ggml_type other)
{
    if (other != GGML_TYPE_F16) return x;
    return cast(values, cast(values, x, CLF_TYPE_FLOAT16), CLF_TYPE_FLOAT32);
}

// Older versions leave the parameter zero.
bool may_round(const Operation *node)
{
    enum { SOURCE_PRECISION = 3, HALF_PRECISION = 20 };
    int32_t precision = whole_parameter(node, SOURCE_PRECISION);
    return !precision || precision >= HALF_PRECISION;
}

Value *multiplier(Values *values, const Operation *node)
{
    Value *x = source(node, 1);
    return may_round(node) ? rounded_for(values, x, source_type(node, 0)) : x;
}

// Gives each of x's matrices to as many neighbours as `other` has for it: grouped heads.
static Value *share_matrices(Values *values, Value *x, const Value *other)
{
    const Size *own = x->shape.extents;
    Size times[2];
    SizedShape shape = x->shape;
    for (uint32_t axis = 0; axis < 2; axis++) {
        times[axis] = ONE;
        if (own[axis].value == 1 || happen_to_equal(values, own[axis], extent_of(other, axis)))
            continue;
        shape.extents[axis] = extent_of(other, axis);
        times[axis] = size_divide(values->symbols, shape.extents[axis], own[axis]);
    }
    if (!times[0].symbol && !times[1].symbol && times[0].value * times[1].value == 1) return x;
    x = reshape(values, x, SHAPE(own[0], ONE, own[1], ONE, own[2], own[3]));
    x = broadcast(values, x, SHAPE(own[0], times[0], own[1], times[1], own[2], own[3]));
    return reshape(values, x, shape);
}

static Value *lower_product(Values *values, const Operation *node)
{
    Value *weights = decode(values, source_cells(node, 0), source_type(node, 0), may_round(node));
    Value *x = multiplier(values, node);
    return matmul(values, x, share_matrices(values, weights, x), true);
}

// ALiBi's factor on the mask, for each head.
static Value *slopes_of(Values *values, Size heads, float max_bias)
{
    int64_t count = size_pin(values->symbols, heads), power = 1;
    while (2 * power <= count) power *= 2;
    float *slopes = ARENA_NEW(values->arena, float, (size_t)count);
    for (int64_t head = 0; head < count; head++) {
        float steps = head < power ? (float)(head + 1) : (float)(head - power) + 0.5f;
        slopes[head] = exp2f(-max_bias * steps / (float)power);
    }
    return reshape(values, add_table(values, slopes, count), SHAPE(size_fixed(count), ONE, ONE));
}

// The softmax of scores [batch, heads, queries, keys]. A mask may have more rows than there are
// queries. The source after it has each head's sink: one more score, whose weight is dropped.
static Value *weigh(Values *values, const Operation *node, Value *scores, int mask_source)
{
    enum { MAX_BIAS = 1 };
    SizedShape shape = scores->shape;
    if (has_source(node, mask_source)) {
        Value *mask = slice(values, source(node, mask_source), 2, size_fixed(0), shape.extents[2]);
        mask = tile_toward(values, mask, shape);
        float max_bias = real_parameter(node, MAX_BIAS);
        if (max_bias > 0)
            mask = multiply(values, mask, slopes_of(values, shape.extents[1], max_bias));
        scores = add(values, scores, mask);
    }
    if (!has_source(node, mask_source + 1)) return softmax(values, scores);
    Value *sinks =
        reshape(values, source(node, mask_source + 1), SHAPE(shape.extents[1], ONE, ONE));
    sinks =
        broadcast(values, sinks, SHAPE(shape.extents[0], shape.extents[1], shape.extents[2], ONE));
    return slice(values, softmax(values, concat(values, 3, scores, sinks)), 3, size_fixed(0),
                 shape.extents[3]);
}

static Value *lower_softmax(Values *values, const Operation *node)
{
    return weigh(values, node, scale(values, source(node, 0), real_parameter(node, 0)), 1);
}

static Value *cached(Values *values, const Operation *node, int index, const Value *queries)
{
    Value *x = decode(values, source_cells(node, index), source_type(node, index), true);
    return share_matrices(values, x, queries);
}

static Value *lower_attention(Values *values, const Operation *node)
{
    enum { QUERIES, KEYS, VALUES, MASK, SINKS, CACHE_ROWS };
    enum { SCALE = 0, SOFT_CAP = 2 };
    // llama.cpp asks whether we take such a list, and otherwise gives a mask over the whole cache.
    if (has_source(node, CACHE_ROWS)) REFUSE(values, "lists of a cache's rows are not supported");
    Value *queries = rounded_for(values, source(node, QUERIES), source_type(node, KEYS));
    Value *scores = matmul(values, queries, cached(values, node, KEYS, queries), true);
    float factor = real_parameter(node, SCALE), cap = real_parameter(node, SOFT_CAP);
    scores = cap == 0 ? scale(values, scores, factor)
                      : activation(values, CLF_ACTIVATION_TANH, scores, cap, factor / cap);
    Value *weights = weigh(values, node, scores, MASK);
    // A query whose keys are all hidden gives 0.
    weights = choose(values, unary(values, CLF_UNARY_IS_NAN, weights), scalar(values, 0), weights);
    Value *mixed = matmul(values, rounded_for(values, weights, source_type(node, VALUES)),
                          cached(values, node, VALUES, queries), false);
    return transpose(values, mixed, (uint32_t[]){0, 2, 1, 3});
}

OperatorTable product_operators = {
    [GGML_OP_MUL_MAT] = lower_product,
    [GGML_OP_SOFT_MAX] = lower_softmax,
    [GGML_OP_FLASH_ATTN_EXT] = lower_attention,
};
