// What the two ways of normalising by mean and variance share.
#ifndef CLFUSE_PLUGIN_LOWER_NORMALIZATION_H
#define CLFUSE_PLUGIN_LOWER_NORMALIZATION_H

#include "plugin/lower/layer.h"

#include <math.h>

// A value that each row computes once.
static inline Node *row_statistic(const Rows *rows, Expr value)
{
    return graph_map(rows->graph, CLF_TYPE_FLOAT32, &rows->outer, value);
}

// A power of two no greater than 1 / length. Terms that are multiplied by it keep their bits, and
// no sum of them overflows. So a mean is only infinite or NaN if one of its terms is.
static inline float shrinkage(const Rows *rows)
{
    return ldexpf(1, -1 - ilogb((double)max_of(rows_length(rows)->high, 1)));
}

// Of `count` terms that were multiplied by the shrinkage. Equal ones that add up exactly have just
// that mean.
static inline Expr mean_of_shrunk(const Rows *rows, Expr sum, Expr count)
{
    ExprPool *pool = rows->graph->pool;
    Expr shrunk = expr_divide(pool, sum, expr_convert(pool, TYPE_FLOAT, count));
    shrunk = expr_exact_if_quotient(pool, shrunk);
    Expr mean = expr_divide(pool, shrunk, expr_float(pool, shrinkage(rows)));
    // Next to the largest float it may round up to infinity. Any finite one scales such a row to 0.
    return expr_select(pool, expr_is_finite(pool, mean), mean, shrunk);
}

// A mean's own error, from the sum of the deviations from it. Where that sum overflows, so have
// their squares, and the whole row is scaled to 0 whatever the error is, as long as it is finite.
static inline Expr error_of_mean(const Rows *rows, Expr deviations)
{
    ExprPool *pool = rows->graph->pool;
    Expr error = expr_exact_if_quotient(pool, rows_mean(rows, deviations));
    return expr_select(pool, expr_is_finite(pool, error), error, expr_float(pool, 0));
}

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
