// The helpers that the operator families share.
#include "plugin/lower/layer.h"

Shape output_shape(const Layer *layer)
{
    const Symbols *symbols = &layer->pool->symbols;
    Shape shape = graph_shape(layer->graph, layer->output_sizes);
    // Backwards, so that the first operand has the last word.
    for (uint32_t input = layer->input_count; input--;) {
        const Shape *operand = &layer->inputs[input]->shape;
        for (int back = 1; back <= operand->rank && back <= shape.rank; back++) {
            Expr own = operand->extents[operand->rank - back];
            Size theirs = layer->sized->inputs[input].extents[operand->rank - back],
                 ours = layer->output_sizes->extents[shape.rank - back];
            if (!expr_is_constant(own) && ours.symbol &&
                size_canonical(symbols, theirs).symbol == size_canonical(symbols, ours).symbol)
                shape.extents[shape.rank - back] = own;
        }
    }
    return shape;
}

Node *output_map(const Layer *layer, const Shape *shape, Expr body)
{
    clf_data_type type = layer->output->type;
    if (is_narrow_integer(type)) body = expr_narrow(layer->pool, type, body);
    return graph_map(layer->graph, type, shape, body);
}

Node *output_read(const Layer *layer, const Shape *shape, const Expr *coordinates)
{
    Expr element = graph_read(layer->graph, layer->inputs[0], coordinates, NULL);
    return graph_map(layer->graph, layer->output->type, shape, element);
}

Expr read_vector(Graph *graph, const Node *node, Expr position)
{
    Expr coordinates[MAX_AXES];
    for (int axis = 0; axis < node->shape.rank; axis++) {
        bool is_single = expr_is(node->shape.extents[axis], 1);
        coordinates[axis] = is_single ? expr_index(graph->pool, 0) : position;
    }
    return graph_read(graph, node, coordinates, NULL);
}

Rows rows_split(Graph *graph, const Shape *shape, uint32_t axes, bool keep)
{
    Rows rows = {.graph = graph};
    for (int axis = 0; axis < shape->rank; axis++) {
        Expr extent = shape->extents[axis];
        if (axes >> axis & 1) {
            int place = shape_append(&rows.inner, extent);
            rows.coordinates[axis] = graph_inner_axis(graph, &rows.inner, place);
            if (keep) shape_append(&rows.outer, expr_index(graph->pool, 1));
        } else {
            int place = shape_append(&rows.outer, extent);
            rows.coordinates[axis] = graph_axis(graph, &rows.outer, place);
        }
    }
    return rows;
}

Expr rows_element(const Rows *rows, const Node *node)
{
    return graph_read(rows->graph, node, rows->coordinates, NULL);
}

Expr rows_result(const Rows *rows, const Node *result)
{
    return graph_read_broadcast(rows->graph, result, &rows->outer);
}

Node *rows_reduce(const Rows *rows, clf_data_type type, Reduction reduction, Expr body)
{
    return graph_reduce(rows->graph, type, &rows->outer, &rows->inner, reduction, body);
}

Expr rows_length(const Rows *rows)
{
    return index_product(rows->graph->pool, rows->inner.extents, rows->inner.rank);
}

Expr rows_mean(const Rows *rows, Expr sum)
{
    ExprPool *pool = rows->graph->pool;
    return expr_divide(pool, sum, expr_convert(pool, TYPE_FLOAT, rows_length(rows)));
}
