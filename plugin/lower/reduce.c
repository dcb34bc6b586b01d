// Reduce and ArgMinMax.
#include "plugin/lower/layer.h"

static Expr log_sum_exp(const Rows *rows, Expr x)
{
    ExprPool *pool = rows->graph->pool;
    Expr peak = rows_result(rows, rows_reduce(rows, CLF_TYPE_FLOAT32, REDUCTION_MAX, x));
    // An infinite peak is the result, which subtracting it would turn into NaN.
    Expr is_finite = expr_is_finite(pool, peak);
    Expr shift = expr_select(pool, is_finite, peak, expr_float(pool, 0));
    Expr power = float_call(pool, "exp", expr_subtract(pool, x, shift));
    Expr sum = rows_result(rows, rows_reduce(rows, CLF_TYPE_FLOAT32, REDUCTION_SUM, power));
    return expr_add(pool, float_call(pool, "log", sum), shift);
}

static Expr accumulate(const Layer *layer, const Rows *rows, Reduction reduction, Expr x)
{
    return rows_result(rows, rows_reduce(rows, working_type(layer->output->type), reduction, x));
}

Node *lower_reduce(const Layer *layer)
{
    const clf_reduce_descriptor *descriptor = &layer->descriptor.reduce;
    const Node *input = layer->inputs[0];
    Rows rows = rows_split(layer->graph, &input->shape, descriptor->axes, descriptor->keep_axes);
    Expr x = rows_element(&rows, input), result;
    switch (descriptor->operation) {
    case CLF_REDUCE_MAX: return rows_reduce(&rows, layer->output->type, REDUCTION_MAX, x);
    case CLF_REDUCE_MIN: return rows_reduce(&rows, layer->output->type, REDUCTION_MIN, x);
    case CLF_REDUCE_SUM: result = accumulate(layer, &rows, REDUCTION_SUM, x); break;
    case CLF_REDUCE_PRODUCT: result = accumulate(layer, &rows, REDUCTION_PRODUCT, x); break;
    case CLF_REDUCE_MEAN:
        result = rows_mean(&rows, accumulate(layer, &rows, REDUCTION_SUM, x));
        break;
    default: result = log_sum_exp(&rows, x);
    }
    return output_map(layer, &rows.outer, result);
}

// Finds the extreme, and then the first or last index that holds it.
Node *lower_arg_min_max(const Layer *layer)
{
    ExprPool *pool = layer->pool;
    const clf_arg_min_max_descriptor *descriptor = &layer->descriptor.arg_min_max;
    const Node *input = layer->inputs[0];
    int axis = resolve_axis(descriptor->axis, input->shape.rank);
    Rows rows = rows_split(layer->graph, &input->shape, 1u << axis, descriptor->keep_axis);

    Expr x = rows_element(&rows, input);
    Node *extremes = rows_reduce(&rows, working_type(input->type),
                                 descriptor->minimum ? REDUCTION_MIN : REDUCTION_MAX, x);
    Expr holds_it = expr_equal(pool, x, rows_result(&rows, extremes));
    if (x->type == TYPE_FLOAT) holds_it = expr_binary(pool, OP_OR, holds_it, float_is_nan(pool, x));

    Expr worst = descriptor->select_last ? expr_index(pool, 0)
                                         : index_offset(pool, input->shape.extents[axis], -1);
    // Kernels have no vectors of longs.
    clf_data_type type = rows_length(&rows)->high > INT32_MAX ? CLF_TYPE_INT64 : CLF_TYPE_INT32;
    Expr candidate =
        expr_select(pool, holds_it, expr_convert(pool, computed_type(type), rows.coordinates[axis]),
                    expr_convert(pool, computed_type(type), worst));
    Node *places = rows_reduce(&rows, type, descriptor->select_last ? REDUCTION_MAX : REDUCTION_MIN,
                               candidate);
    return output_map(layer, &places->shape,
                      expr_convert(pool, TYPE_LONG, rows_result(&rows, places)));
}
