// Layers that only move elements: views, which become index arithmetic, and Concat. And Sequence,
// which is index arithmetic alone.
#include "plugin/lower/layer.h"

Node *lower_reshape(const Layer *layer)
{
    Node *input = layer->inputs[0];
    Shape shape = graph_reshaped_shape(layer->graph, &input->shape, layer->output_sizes);
    return graph_reshape(layer->graph, input, &shape);
}

Node *lower_transpose(const Layer *layer)
{
    int permutation[MAX_AXES];
    for (uint32_t axis = 0; axis < layer->output->rank; axis++)
        permutation[axis] = (int)layer->descriptor.transpose.permutation[axis];
    return graph_transpose(layer->graph, layer->inputs[0], permutation);
}

Node *lower_broadcast(const Layer *layer)
{
    Shape shape = output_shape(layer);
    Expr element = graph_read_broadcast(layer->graph, layer->inputs[0], &shape);
    return graph_map(layer->graph, layer->output->type, &shape, element);
}

Node *lower_tile(const Layer *layer)
{
    Shape shape = output_shape(layer);
    Expr at[MAX_AXES];
    graph_axes(layer->graph, &shape, at);
    for (int axis = 0; axis < shape.rank; axis++) {
        Expr period = layer->inputs[0]->shape.extents[axis];
        if (size_less(&layer->pool->symbols, layer->sized->inputs[0].extents[axis],
                      layer->output_sizes->extents[axis]))
            at[axis] = expr_remainder(layer->pool, at[axis], period);
    }
    return output_read(layer, &shape, at);
}

Node *lower_slice(const Layer *layer)
{
    const clf_slice_descriptor *descriptor = &layer->descriptor.slice;
    Shape shape = output_shape(layer);
    Expr begin[MAX_AXES];
    int64_t step[MAX_AXES];
    for (int axis = 0; axis < shape.rank; axis++) {
        begin[axis] = graph_index(layer->graph, layer->sized->origin[axis]);
        // A step that is never taken may be any number, however large.
        step[axis] = descriptor->count[axis] > 1 ? descriptor->step[axis] : 1;
    }
    return graph_slice(layer->graph, layer->inputs[0], begin, step, &shape);
}

Node *lower_sequence(const Layer *layer)
{
    Shape shape = output_shape(layer);
    int64_t step = layer->descriptor.sequence.count > 1 ? layer->descriptor.sequence.step : 0;
    Expr value = index_join(layer->pool, graph_axis(layer->graph, &shape, 0), step,
                            graph_index(layer->graph, layer->sized->origin[0]));
    return output_map(layer, &shape, expr_convert(layer->pool, TYPE_LONG, value));
}

// (index - before) modulo the period, for any amount of padding.
static Expr go_round(Graph *graph, Expr index, Expr before, Expr period)
{
    ExprPool *pool = graph->pool;
    Size back = size_subtract(&pool->symbols, size_fixed(0), index_size(pool, before));
    Expr shift = graph_index(graph, size_remainder(&pool->symbols, back, index_size(pool, period)));
    return expr_remainder(pool, expr_add(pool, index, shift), period);
}

static Expr padded_source(Graph *graph, uint32_t mode, Expr index, Expr before, Expr extent)
{
    ExprPool *pool = graph->pool;
    Expr position = expr_subtract(pool, index, before), last = index_offset(pool, extent, -1);
    if (mode == CLF_PAD_CONSTANT) return position;
    if (extent->high <= 1) return expr_index(pool, 0);
    if (mode == CLF_PAD_EDGE) return value_clamp(pool, position, expr_index(pool, 0), last);
    if (mode == CLF_PAD_WRAP) return go_round(graph, index, before, extent);
    Expr period = index_scale(pool, last, 2);
    position = go_round(graph, index, before, period);
    return expr_minimum(pool, position, expr_subtract(pool, period, position));
}

Node *lower_pad(const Layer *layer)
{
    Graph *graph = layer->graph;
    ExprPool *pool = layer->pool;
    const clf_pad_descriptor *descriptor = &layer->descriptor.pad;
    Node *input = layer->inputs[0];
    Shape shape = output_shape(layer);
    if (shape_equal(&shape, &input->shape)) return input;
    Expr at[MAX_AXES], inside = expr_bool(pool, true);
    graph_axes(graph, &shape, at);
    for (int axis = 0; axis < shape.rank; axis++) {
        Expr extent = input->shape.extents[axis];
        if (shape.extents[axis] == extent) continue;
        Expr before = graph_index(graph, layer->sized->origin[axis]);
        at[axis] = padded_source(graph, descriptor->mode, at[axis], before, extent);
        inside = expr_and(pool, inside, index_within(pool, at[axis], extent));
    }
    if (descriptor->mode != CLF_PAD_CONSTANT) return output_read(layer, &shape, at);

    Expr element = graph_read(graph, input, at, inside);
    if (layer->input_count > 1) {
        // A plain masked read stays one, so that a convolution can take it as its own padding.
        Expr value = read_vector(graph, layer->inputs[1], expr_index(pool, 0));
        if (!expr_is(value, 0)) element = expr_select(pool, inside, element, value);
    }
    return graph_map(graph, layer->output->type, &shape, element);
}

static bool is_slice_from(Graph *graph, const Node *piece, const Node *whole, int axis, Expr begin)
{
    Expr at[MAX_AXES];
    graph_axes(graph, &piece->shape, at);
    at[axis] = expr_add(graph->pool, at[axis], begin);
    return piece->inverse && piece->body == graph_read(graph, whole, at, NULL);
}

static Expr given_value(void *value, Expr read)
{
    (void)read;
    return *(Expr *)value;
}

// A map of one operand, with `value` in place of that operand's element.
static Expr applied(Graph *graph, const Node *map, Expr value)
{
    return expr_rewrite(graph->pool, map->body, OP_READ, given_value, &value);
}

// The node of whose elements a piece is a function, wherever they lie; or else the piece itself.
static Node *argument_of(Graph *graph, Node *piece)
{
    if (piece->kind != NODE_MAP || piece->inverse) return piece;
    ExprList reads = node_reads(graph, piece);
    if (reads.count != 1 || !read_is_elementwise(graph, piece, reads.items[0])) return piece;
    Expr anywhere = expr_number(graph->pool, reads.items[0]->type, 1);
    return applied(graph, piece, anywhere)->variables ? piece
                                                      : graph_node_read(graph, reads.items[0]);
}

// Exporters write a roll as a tensor's end, and then its start. As a view it needs no kernel. A
// rotary embedding negates the end first: such a function is applied after the roll instead.
static Node *as_roll(const Layer *layer, const Shape *shape, int axis)
{
    Graph *graph = layer->graph;
    ExprPool *pool = layer->pool;
    if (layer->input_count != 2 || !layer->inputs[1]->inverse) return NULL;
    const Node *end = argument_of(graph, layer->inputs[0]), *start = layer->inputs[1];
    Node *whole = graph_node_read(graph, start->body);
    Expr shift = start->shape.extents[axis];
    if (!shape_equal(&whole->shape, shape) ||
        !is_slice_from(graph, start, whole, axis, expr_index(pool, 0)) ||
        !is_slice_from(graph, end, whole, axis, shift))
        return NULL;
    Node *rolled = graph_roll(graph, whole, axis, shift);
    if (end == layer->inputs[0]) return rolled;
    Expr element = graph_read_broadcast(graph, rolled, shape);
    Expr is_end = expr_less(pool, graph_axis(graph, shape, axis), end->shape.extents[axis]);
    return graph_map(graph, whole->type, shape,
                     expr_select(pool, is_end, applied(graph, layer->inputs[0], element), element));
}

Node *lower_concat(const Layer *layer)
{
    Shape shape = output_shape(layer);
    int axis = resolve_axis(layer->descriptor.axis.axis, shape.rank);
    Node *roll = as_roll(layer, &shape, axis);
    if (roll) return roll;
    return graph_concat(layer->graph, layer->inputs, layer->input_count, axis, &shape);
}
