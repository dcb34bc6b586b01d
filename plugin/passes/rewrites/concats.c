// No concat is a kernel of its own kind. One that a contraction or a window reads must be in
// memory, so its pieces are stored straight into their slices of it. Any other becomes a map that
// picks among its pieces, and fuses as maps do.
#include "plugin/passes/rewrites/rewrites.h"

#include "base/numbers.h"

enum { MAX_COPIED_PIECES = 2, MAX_CHOICES = 12, MAX_VIEWS_BETWEEN = 4, MAX_SUMMANDS = 4 };

// A long sum of varying extents becomes one parameter. Otherwise each piece's offset would be as
// long as the list of the pieces before it.
static Expr add_extent(Graph *graph, Expr sum, Expr extent)
{
    sum = expr_add(graph->pool, sum, extent);
    int summands = 1;
    for (Expr rest = sum; rest->op == OP_ADD; rest = rest->operands[0]) summands++;
    return summands <= MAX_SUMMANDS ? sum : graph_derived_extent(graph, sum);
}

static bool feeds_operand(Graph *graph, const Node *node, int views)
{
    for (size_t i = 0; i < node->consumers.count; i++) {
        const Node *consumer = node->consumers.items[i];
        if (consumer->kind == NODE_CONTRACT || consumer->kind == NODE_WINDOW) return true;
        if (views && node_is_view(graph, consumer) && feeds_operand(graph, consumer, views - 1))
            return true;
    }
    return false;
}

static bool has_own_place(const Node *piece)
{
    return piece->kind == NODE_INPUT || piece->is_constant || piece->parent || piece->is_output ||
           piece->is_update;
}

static bool goes_in_place(Graph *graph, const Node *concat)
{
    int copies = 0;
    for (size_t i = 0; i < concat->operands.count; i++)
        copies += has_own_place(concat->operands.items[i]);
    return !concat->is_constant && copies <= MAX_COPIED_PIECES &&
           (concat->parent || concat->is_output || feeds_operand(graph, concat, MAX_VIEWS_BETWEEN));
}

static void place_pieces(Graph *graph, Node *concat)
{
    ExprPool *pool = graph->pool;
    Expr origin[MAX_AXES];
    for (int axis = 0; axis < MAX_AXES; axis++)
        origin[axis] = concat->parent ? concat->origin[axis] : expr_index(pool, 0);
    for (size_t i = 0; i < concat->operands.count; i++) {
        Node *piece = concat->operands.items[i];
        if (has_own_place(piece)) piece = concat->operands.items[i] = graph_copy(graph, piece);
        piece->must_be_stored = true;
        piece->parent = storage_root(concat);
        piece->origin = arena_copy(pool->arena, origin, MAX_AXES, sizeof(Expr));
        origin[concat->axis] =
            add_extent(graph, origin[concat->axis], piece->shape.extents[concat->axis]);
    }
}

// Many pieces become a tree of choices, which the limits on a kernel then cut up.
static Node *choose_among(Graph *graph, Node *const *pieces, size_t count, int axis,
                          const Shape *whole)
{
    ExprPool *pool = graph->pool;
    if (count == 1) return pieces[0];
    size_t each = (size_t)ceil_divide((int64_t)count, MAX_CHOICES);
    if (each > 1) each = (size_t)round_up((int64_t)each, MAX_CHOICES);
    Expr offset = expr_index(pool, 0), body = NULL, coordinates[MAX_AXES];
    graph_axes(graph, whole, coordinates);
    Expr position = coordinates[axis];
    for (size_t first = 0; first < count; first += each) {
        size_t own = (size_t)min_of((int64_t)each, (int64_t)(count - first));
        Expr extent = expr_index(pool, 0);
        for (size_t i = 0; i < own; i++)
            extent = add_extent(graph, extent, pieces[first + i]->shape.extents[axis]);
        Shape shape = *whole;
        shape.extents[axis] = graph_derived_extent(graph, extent);

        coordinates[axis] = expr_subtract(pool, position, offset);
        Expr mask = index_within(pool, coordinates[axis], extent);
        Expr value = graph_read(graph, choose_among(graph, pieces + first, own, axis, &shape),
                                coordinates, mask);
        body = body ? expr_select(pool, mask, value, body) : value;
        offset = add_extent(graph, offset, extent);
    }
    return graph_map(graph, pieces[0]->type, whole, body);
}

static bool extends_input(const Node *concat)
{
    for (size_t i = 0; i < concat->operands.count; i++)
        if (concat->operands.items[i]->kind == NODE_INPUT) return true;
    return false;
}

// An update of an input that nothing else reads needs no copy of it in the plan. If the host binds
// both to the same memory, there is none at all.
static void update_in_place(Node *update)
{
    Scatter *scatter = update->operands.items[0]->scatter;
    if (!scatter->base) return;
    const Node *copy = scatter->base->operands.items[0];
    const Node *source = copy->operands.count ? copy->operands.items[0] : copy;
    if (source->kind != NODE_INPUT || source->consumers.count > 1) return;
    update->continues = source;
    scatter->base = NULL;
}

// An output is a copy of its node, which leaves the node's layout and storage free. State, such as
// a KV cache, is too large to store twice, so there the node itself is the output.
static void store_state_as_outputs(Graph *graph)
{
    for (size_t i = 0; i < graph->outputs.count; i++) {
        Node **output = &graph->outputs.items[i];
        Node *node = (*output)->operands.count ? (*output)->operands.items[0] : *output;
        if (node->kind != NODE_CONCAT || node->is_output || node->type != (*output)->type ||
            !(node->is_update || extends_input(node)))
            continue;
        node->is_output = node->must_be_stored = true;
        node->position = (*output)->position;
        *output = node;
        if (node->is_update) update_in_place(node);
    }
}

void place_concats(Graph *graph)
{
    store_state_as_outputs(graph);
    // Outer concats first, since that decides where the inner ones lie.
    for (size_t i = graph->order.count; i > 0; i--) {
        Node *node = graph->order.items[i - 1];
        if (node->kind != NODE_CONCAT || node->is_update) continue;
        graph->layer = node->layer;
        if (goes_in_place(graph, node))
            place_pieces(graph, node);
        else
            node_become(node, choose_among(graph, node->operands.items, node->operands.count,
                                           node->axis, &node->shape));
    }
    graph_sort(graph);
}
