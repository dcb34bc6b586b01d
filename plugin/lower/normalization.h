// What the two ways of normalising by mean and variance share.
#ifndef CLFUSE_PLUGIN_LOWER_NORMALIZATION_H
#define CLFUSE_PLUGIN_LOWER_NORMALIZATION_H

#include "plugin/lower/layer.h"

#include <math.h>

// From the mean square of the deviations from a mean, and their mean, which is that one's error.
static inline Expr variance_of(ExprPool *pool, Expr mean_square, Expr error)
{
    // If both squares overflow, fmin makes their difference infinite instead of NaN.
    Expr variance =
        expr_call(pool, "fmin", expr_subtract(pool, mean_square, value_square(pool, error)),
                  expr_float(pool, INFINITY));
    return expr_maximum(pool, variance, expr_float(pool, 0));
}

static inline Expr unit_scale(const Layer *layer, Expr mean_square)
{
    float epsilon = layer->descriptor.normalization.epsilon;
    return float_call(layer->pool, "rsqrt", float_offset(layer->pool, mean_square, epsilon));
}

// The layer's output, or NULL if its rows are better done whole (long_normalization.c).
Node *normalize_long_rows(const Layer *layer, const Rows *rows);

#endif
