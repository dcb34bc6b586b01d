// A row is reduced by one work-group, so a few long rows, as in the mean of a large image,
// would leave most of a device idle. Such a reduction becomes two: one over equal shares of
// each row, and one over the shares' results.
#include "plugin/passes/rewrites/rewrites.h"

#include "base/numbers.h"

enum {
    SHORTEST_ROW = 1 << 16, // below this, the further launches cost more than they save
    SHORTEST_SHARE = 1 << 13,
    MOST_SHARES = 4096,
    SHARE_MULTIPLE = 16, // along the last axis, which keeps vectors aligned
};

// Rows that lie side by side, such as a matrix's columns, take a GPU's work-group together, since
// it must read whole lines of the cache. That matters only in a large tensor.
static int64_t rows_abreast(Graph *graph, const Target *target, const Node *node)
{
    enum { LINE_ELEMENTS = 32, FEW_ELEMENTS = 1 << 21 };
    Expr read = node->body;
    if (target_is_cpu(target) || read->op != OP_READ ||
        shape_typical_elements(graph->pool, &graph_node_read(graph, read)->shape) < FEW_ELEMENTS)
        return 1;
    Expr last = read->operands[read->operand_count - 1];
    bool is_kept = last->op == OP_VARIABLE && last->id < FIRST_INNER_VARIABLE;
    return is_kept ? min_of(index_typical(variable_extent(last)), LINE_ELEMENTS) : 1;
}

static int64_t wanted_shares(Graph *graph, const Target *target, const Node *node)
{
    int64_t abreast = rows_abreast(graph, target, node);
    int64_t rows = shape_typical_elements(graph->pool, &node->shape) / abreast;
    int64_t length = shape_typical_elements(graph->pool, &node->inner) * abreast;
    int64_t units = target->compute_units;
    int64_t enough = target_is_cpu(target) ? units : 2 * units; // a GPU overlaps work-groups
    if (length < SHORTEST_ROW || rows >= enough) return 1;
    // A GPU's work-group may take several rows in any case, so it gets many more.
    return min_of(target_is_cpu(target) ? 4 * enough / rows : MOST_SHARES, length / SHORTEST_SHARE);
}

// The outermost that is long enough, so that shares are whole runs of memory; or else the longest.
static int axis_to_cut(const Shape *inner, int64_t shares)
{
    int longest = 0;
    for (int axis = 0; axis < inner->rank; axis++) {
        if (index_typical(inner->extents[axis]) >= shares) return axis;
        if (index_typical(inner->extents[axis]) > index_typical(inner->extents[longest]))
            longest = axis;
    }
    return longest;
}

static void share_out(Graph *graph, Node *node, int64_t shares)
{
    ExprPool *pool = graph->pool;
    int cut = axis_to_cut(&node->inner, shares);
    Expr extent = node->inner.extents[cut];
    Expr length = index_ceil_divide(pool, extent, min_of(shares, index_typical(extent)));
    if (cut == node->inner.rank - 1) length = index_round_up(pool, length, SHARE_MULTIPLE);
    if (expr_is_constant(extent)) shares = ceil_divide(extent->value, length->value);
    if (shares == 1) return;

    // The shares are the first axis, so that rows which were neighbours stay so.
    Shape shape = {node->shape.rank + 1, {expr_index(pool, shares)}}, inner = node->inner;
    for (int axis = 0; axis < node->shape.rank; axis++)
        shape.extents[axis + 1] = node->shape.extents[axis];
    inner.extents[cut] = graph_derived_extent(graph, length);
    Bindings bindings = {0};
    for (int axis = 0; axis < node->shape.rank; axis++)
        bind_variable(&bindings, graph_axis(graph, &node->shape, axis),
                      graph_axis(graph, &shape, axis + 1));
    Expr place =
        expr_add(pool, expr_multiply(pool, graph_axis(graph, &shape, 0), inner.extents[cut]),
                 graph_inner_axis(graph, &inner, cut));
    bind_variable(&bindings, graph_inner_axis(graph, &node->inner, cut), place);
    Expr exists = expr_less(pool, place, extent);
    Expr term = expr_restrict(pool, exists, expr_substitute(pool, node->body, &bindings));

    graph->layer = node->layer;
    Node *parts = graph_reduce(
        graph, node->type, &shape, &inner, node->reduction,
        expr_select(pool, exists, term, reduction_identity(pool, node->reduction, node->type)));
    parts->decides = true; // They are rounded no sooner than the whole would be.
    node->inner = (Shape){1, {shape.extents[0]}};
    Expr coordinates[MAX_AXES + 1] = {graph_inner_axis(graph, &node->inner, 0)};
    graph_axes(graph, &node->shape, coordinates + 1);
    node->body = graph_read(graph, parts, coordinates, NULL);
}

void split_long_rows(Graph *graph, const Target *target)
{
    for (size_t i = 0; i < graph->order.count; i++) {
        Node *node = graph->order.items[i];
        if (node->kind != NODE_REDUCE || node->is_constant || node->shape.rank == MAX_AXES)
            continue;
        int64_t shares = wanted_shares(graph, target, node);
        if (shares > 1) share_out(graph, node, shares);
    }
    graph_sort(graph);
}
