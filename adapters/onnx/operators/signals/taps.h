// What the operators that interpolate a picture have in common.
#ifndef CLFUSE_ADAPTERS_ONNX_OPERATORS_SIGNALS_TAPS_H
#define CLFUSE_ADAPTERS_ONNX_OPERATORS_SIGNALS_TAPS_H

#include "adapters/onnx/operators/operator.h"

enum { FIRST_SPATIAL = 2 };

// One of the elements along an axis that a position reads.
typedef struct {
    Value *index;     // a float, whole and in range
    Value *weight;    // NULL for 1
    Value *is_inside; // NULL if it always is; where it is not, the element counts as 0
} Tap;

static inline Value *add(OpContext *node, Value *x, Value *y)
{
    return binary(node, CLF_BINARY_ADD, x, y);
}

static inline Value *plus(OpContext *node, Value *x, double y)
{
    return binary_scalar(node, CLF_BINARY_ADD, x, y);
}

static inline Value *times(OpContext *node, Value *x, double y)
{
    return binary_scalar(node, CLF_BINARY_MUL, x, y);
}

static inline Value *real_extent(OpContext *node, Size extent)
{
    return cast(node, extent_scalar(node, extent), ONNX_FLOAT32);
}

static inline Value *reals_up_to(OpContext *node, Size count)
{
    return cast(node, count_up(node, count), ONNX_FLOAT32);
}

static inline Value *is_between(OpContext *node, Value *x, double low, Value *high)
{
    return binary(node, CLF_BINARY_AND, binary_scalar(node, CLF_BINARY_GREATER_OR_EQUAL, x, low),
                  binary(node, CLF_BINARY_LESS_OR_EQUAL, x, high));
}

// A NaN stays, and its cast gives 0.
static inline Value *clamp(OpContext *node, Value *x, Value *last)
{
    return binary(node, CLF_BINARY_MINIMUM, binary_scalar(node, CLF_BINARY_MAXIMUM, x, 0), last);
}

static inline Value *one_minus(OpContext *node, Value *x)
{
    return binary(node, CLF_BINARY_SUB, scalar(node, x->type, 1), x);
}

static inline Value *channels_last(OpContext *node, Value *x)
{
    static const char *const orders[] = {[3] = "021", [4] = "0231", [5] = "02341"};
    return transpose(node, x, orders[x->info.rank]);
}

static inline Value *channels_first(OpContext *node, Value *x)
{
    static const char *const orders[] = {[3] = "021", [4] = "0312", [5] = "04123"};
    return transpose(node, x, orders[x->info.rank]);
}

#endif
