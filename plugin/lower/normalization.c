// Softmax and the normalisations: chains of reductions and maps, which fuse into one row kernel.
#include "plugin/lower/normalization.h"

Node *lower_softmax(const Layer *layer)
{
    Graph *graph = layer->graph;
    ExprPool *pool = layer->pool;
    const clf_softmax_descriptor *descriptor = &layer->descriptor.softmax;
    const Node *input = layer->inputs[0];
    const Shape *shape = &input->shape;
    Rows rows = rows_split(graph, shape, 1u << resolve_axis(descriptor->axis, shape->rank), true);

    // Beta comes after the subtraction, where it cannot overflow toward +inf.
    Reduction extreme = descriptor->beta < 0 ? REDUCTION_MIN : REDUCTION_MAX;
    Node *peaks = rows_reduce(&rows, CLF_TYPE_FLOAT32, extreme, rows_element(&rows, input));
    Expr below_peak = expr_subtract(pool, graph_read_broadcast(graph, input, shape),
                                    graph_read_broadcast(graph, peaks, shape));
    Expr exponent = float_scale(pool, below_peak, descriptor->beta);
    Node *powers = graph_map(graph, CLF_TYPE_FLOAT32, shape, float_call(pool, "exp", exponent));
    Node *sums = rows_reduce(&rows, CLF_TYPE_FLOAT32, REDUCTION_SUM, rows_element(&rows, powers));

    Expr sum = graph_read_broadcast(graph, sums, shape);
    if (layer->type == CLF_LAYER_LOG_SOFTMAX)
        return output_map(layer, shape,
                          expr_subtract(pool, exponent, float_call(pool, "log", sum)));
    Expr power = graph_read_broadcast(graph, powers, shape);
    return output_map(layer, shape, expr_multiply(pool, power, float_reciprocal(pool, sum)));
}

static Expr sum_of(const Rows *rows, Expr term)
{
    return rows_result(rows, rows_reduce(rows, CLF_TYPE_FLOAT32, REDUCTION_SUM, term));
}

// For each element of the shape, the mean of this term over its row.
static Expr mean_of(const Rows *rows, const Shape *shape, Expr term)
{
    Node *sums = rows_reduce(rows, CLF_TYPE_FLOAT32, REDUCTION_SUM, term);
    return rows_mean(rows, graph_read_broadcast(rows->graph, sums, shape));
}

// For each element of the shape, a value that its row computes once.
static Expr of_row(const Rows *rows, const Shape *shape, Expr value)
{
    return graph_read_broadcast(rows->graph, row_statistic(rows, value), shape);
}

static Node *scale_to_unit(const Layer *layer, Expr value, Expr mean_square)
{
    return output_map(layer, &layer->inputs[0]->shape,
                      expr_multiply(layer->pool, value, unit_scale(layer, mean_square)));
}

// The variance takes a second pass: mean(x^2) - mean(x)^2 cancels when the mean is large. That pass
// also finds the mean's own error, which in a row of equal values is all that there is to scale up.
Node *lower_normalization(const Layer *layer)
{
    Graph *graph = layer->graph;
    ExprPool *pool = layer->pool;
    const clf_normalization_descriptor *descriptor = &layer->descriptor.normalization;
    const Node *input = layer->inputs[0];
    const Shape *shape = &input->shape;
    Rows rows = rows_split(graph, shape, descriptor->axes, true);
    Expr x = graph_read_broadcast(graph, input, shape);
    if (descriptor->method != CLF_NORMALIZATION_MEAN_VARIANCE)
        return scale_to_unit(layer, x,
                             mean_of(&rows, shape, value_square(pool, rows_element(&rows, input))));
    Node *by_shares = normalize_long_rows(layer, &rows);
    if (by_shares) return by_shares;

    Expr sum = sum_of(&rows, float_scale(pool, rows_element(&rows, input), shrinkage(&rows)));
    Expr mean = of_row(&rows, shape, mean_of_shrunk(&rows, sum, rows_length(&rows)));
    Node *deviations = graph_map(graph, CLF_TYPE_FLOAT32, shape, expr_subtract(pool, x, mean));
    Expr error =
        of_row(&rows, shape, error_of_mean(&rows, sum_of(&rows, rows_element(&rows, deviations))));
    Expr mean_square = mean_of(&rows, shape, value_square(pool, rows_element(&rows, deviations)));
    Expr deviation = graph_read_broadcast(graph, deviations, shape);
    return scale_to_unit(layer, expr_subtract(pool, deviation, error),
                         variance_of(pool, mean_square, error));
}

// One multiply-add an element. With constant statistics, its two vectors are computed only once.
Node *lower_batch_normalization(const Layer *layer)
{
    Graph *graph = layer->graph;
    ExprPool *pool = layer->pool;
    const clf_batch_normalization_descriptor *descriptor = &layer->descriptor.batch_normalization;
    const Shape *shape = &layer->inputs[0]->shape;
    int axis = resolve_axis(descriptor->axis, shape->rank);

    Shape channels = {1, {shape->extents[axis]}};
    Expr channel = graph_axis(graph, &channels, 0);
    Expr scale = read_vector(graph, layer->inputs[1], channel);
    Expr bias = read_vector(graph, layer->inputs[2], channel);
    Expr mean = read_vector(graph, layer->inputs[3], channel);
    Expr variance = read_vector(graph, layer->inputs[4], channel);
    Expr deviation = float_call(pool, "sqrt", float_offset(pool, variance, descriptor->epsilon));
    Expr multiplier = expr_divide(pool, scale, deviation);
    Expr offset = expr_subtract(pool, bias, expr_multiply(pool, mean, multiplier));
    Node *multipliers = graph_map(graph, CLF_TYPE_FLOAT32, &channels, multiplier);
    Node *offsets = graph_map(graph, CLF_TYPE_FLOAT32, &channels, offset);

    channel = graph_axis(graph, shape, axis);
    Expr x = graph_read_broadcast(graph, layer->inputs[0], shape);
    Expr scaled = expr_multiply(pool, x, read_vector(graph, multipliers, channel));
    return output_map(layer, shape, expr_add(pool, scaled, read_vector(graph, offsets, channel)));
}

Node *lower_local_response(const Layer *layer)
{
    Graph *graph = layer->graph;
    ExprPool *pool = layer->pool;
    const clf_local_response_descriptor *descriptor = &layer->descriptor.local_response;
    const Node *input = layer->inputs[0];
    const Shape *shape = &input->shape;
    int axis = resolve_axis(descriptor->axis, shape->rank);

    // No neighbour is further off than the axis is long.
    int64_t reach = max_of(shape->extents[axis]->high - 1, 0);
    int64_t before = min_of((descriptor->window - 1) / 2, reach);
    Shape inner = {1, {expr_index(pool, before + 1 + min_of(descriptor->window / 2, reach))}};
    Expr at[MAX_AXES];
    graph_axes(graph, shape, at);
    at[axis] =
        expr_add(pool, at[axis], index_offset(pool, graph_inner_axis(graph, &inner, 0), -before));
    Expr neighbour =
        graph_read(graph, input, at, index_within(pool, at[axis], shape->extents[axis]));
    Node *sums = graph_window(graph, CLF_TYPE_FLOAT32, shape, &inner, REDUCTION_SUM,
                              value_square(pool, neighbour));

    Expr energy = float_scale(pool, graph_read_broadcast(graph, sums, shape),
                              descriptor->alpha / (float)descriptor->window);
    Expr factor = expr_binary(pool, OP_POWER, float_offset(pool, energy, descriptor->bias),
                              expr_float(pool, -descriptor->beta));
    Expr x = graph_read_broadcast(graph, input, shape);
    return output_map(layer, shape, expr_multiply(pool, x, factor));
}
