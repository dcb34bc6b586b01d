// The views that know their inverse.
#include "plugin/graph/graph.h"

static Node *with_inverse(Graph *graph, Node *view, const Inverse *inverse)
{
    if (view->body->op == OP_READ)
        view->inverse = arena_copy(graph->pool->arena, inverse, 1, sizeof *inverse);
    return view;
}

// Equal views are one node, so that their readers are seen to be siblings.
static Node *add_view(Graph *graph, Node *node, const Shape *shape, const Expr *coordinates,
                      const Inverse *inverse)
{
    Expr key[1 + MAX_AXES] = {graph_read(graph, node, coordinates, NULL)};
    if (key[0]->op != OP_READ) return graph_map(graph, node->type, shape, key[0]);
    for (int axis = 0; axis < shape->rank; axis++) key[1 + axis] = shape->extents[axis];
    Node *view = table_get(&graph->views, key, sizeof key);
    if (view) return view;
    view = with_inverse(graph, graph_map(graph, node->type, shape, key[0]), inverse);
    table_put(&graph->views, key, sizeof key, view);
    return view;
}

// The coordinates in `to` of the element that the axes of `from` point at.
static void reshape_coordinates(Graph *graph, const Shape *from, const Shape *to, Expr *out)
{
    Expr axes[MAX_AXES];
    graph_axes(graph, from, axes);
    Expr position = index_flatten(graph->pool, axes, from->extents, from->rank);
    index_unflatten(graph->pool, position, to->extents, to->rank, out);
}

Node *graph_reshape(Graph *graph, Node *node, const Shape *shape)
{
    if (shape_equal(shape, &node->shape)) return node;
    Expr coordinates[MAX_AXES];
    Inverse inverse = {.mask = expr_bool(graph->pool, true)};
    reshape_coordinates(graph, shape, &node->shape, coordinates);
    reshape_coordinates(graph, &node->shape, shape, inverse.coordinates);
    return add_view(graph, node, shape, coordinates, &inverse);
}

Node *graph_transpose(Graph *graph, Node *node, const int *permutation)
{
    Shape shape = {.rank = node->shape.rank};
    Expr coordinates[MAX_AXES];
    Inverse inverse = {.mask = expr_bool(graph->pool, true)};
    for (int axis = 0; axis < shape.rank; axis++) {
        shape.extents[axis] = node->shape.extents[permutation[axis]];
        coordinates[permutation[axis]] = graph_axis(graph, &shape, axis);
        inverse.coordinates[axis] = graph_axis(graph, &node->shape, permutation[axis]);
    }
    return add_view(graph, node, &shape, coordinates, &inverse);
}

Node *graph_slice(Graph *graph, Node *node, const Expr *begin, const int64_t *step,
                  const Shape *shape)
{
    ExprPool *pool = graph->pool;
    Expr coordinates[MAX_AXES];
    Inverse inverse = {.mask = expr_bool(pool, true)};
    bool is_dense = true;
    for (int axis = 0; axis < shape->rank; axis++) {
        Expr own = graph_axis(graph, shape, axis), extent = shape->extents[axis];
        coordinates[axis] = index_join(pool, own, step[axis], begin[axis]);
        is_dense &= step[axis] == 1 || step[axis] == -1 || expr_is(extent, 1);

        Expr position = expr_subtract(pool, graph_axis(graph, &node->shape, axis), begin[axis]);
        if (step[axis] < 0) position = index_scale(pool, position, -1);
        inverse.mask = expr_and(pool, inverse.mask, index_within(pool, position, extent));
        inverse.coordinates[axis] = expr_is(extent, 1) ? own : position;
    }
    if (is_dense) return add_view(graph, node, shape, coordinates, &inverse);
    return graph_map(graph, node->type, shape, graph_read(graph, node, coordinates, NULL));
}

Node *graph_roll(Graph *graph, Node *node, int axis, Expr shift)
{
    ExprPool *pool = graph->pool;
    Expr coordinates[MAX_AXES];
    Inverse inverse = {.mask = expr_bool(pool, true)};
    graph_axes(graph, &node->shape, coordinates);
    graph_axes(graph, &node->shape, inverse.coordinates);
    Expr own = coordinates[axis], extent = node->shape.extents[axis];
    coordinates[axis] = expr_remainder(pool, expr_add(pool, own, shift), extent);
    inverse.coordinates[axis] =
        expr_remainder(pool, expr_add(pool, own, expr_subtract(pool, extent, shift)), extent);
    return add_view(graph, node, &node->shape, coordinates, &inverse);
}

Node *graph_copy(Graph *graph, Node *node)
{
    Inverse inverse = {.mask = expr_bool(graph->pool, true)};
    graph_axes(graph, &node->shape, inverse.coordinates);
    Expr body = graph_read(graph, node, inverse.coordinates, NULL);
    return with_inverse(graph, graph_map(graph, node->type, &node->shape, body), &inverse);
}

bool node_is_view(Graph *graph, const Node *node)
{
    if (node->kind != NODE_MAP || node->body->op != OP_READ) return false;
    ExprList conversions = {0};
    expr_collect(graph->pool, node->body, OP_CONVERT, &conversions);
    for (int i = 0; i < node->body->operand_count; i++)
        if (node->body->operands[i]->has_data) return false;
    return !conversions.count;
}

Expr read_behind_views(Graph *graph, Expr read)
{
    while (read->op == OP_READ && expr_is(read->operands[0], true)) {
        const Node *view = graph_node_read(graph, read);
        if (!node_is_view(graph, view)) return read;
        Bindings bindings = {0};
        for (int axis = 0; axis < view->shape.rank; axis++)
            bind_variable(&bindings, graph_axis(graph, &view->shape, axis),
                          read->operands[1 + axis]);
        read = expr_substitute(graph->pool, view->body, &bindings);
    }
    return NULL;
}

Node *node_behind_views(Graph *graph, Node *node)
{
    while (node_is_view(graph, node)) node = graph_node_read(graph, node->body);
    return node;
}

bool read_is_elementwise(Graph *graph, const Node *reader, Expr read)
{
    const Node *node = graph_node_read(graph, read);
    Expr axes[MAX_AXES];
    graph_axes(graph, &reader->shape, axes);
    return shape_equal(&reader->shape, &node->shape) && read == graph_read(graph, node, axes, NULL);
}
