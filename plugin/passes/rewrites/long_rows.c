// A row is reduced by one work-group, so a few long rows, as in the mean of a large image,
// would leave most of a device idle. Such a reduction becomes two: one over equal shares of
// each row, and one over the shares' results. That also keeps a CPU's long columns in its cache.
#include "plugin/passes/rewrites/rewrites.h"

#include "base/numbers.h"

enum {
    SHORTEST_ROW = 1 << 16, // below this, the further launches cost more than they save
    SHORTEST_SHARE = 1 << 13,
    MOST_SHARES = 4096,
    SHARE_MULTIPLE = 16, // along the last axis, which keeps vectors aligned
};

// How many rows lie side by side, as a matrix's columns do. That matters only in a large tensor.
static int64_t rows_side_by_side(Graph *graph, const Node *node)
{
    enum { FEW_ELEMENTS = 1 << 21 };
    Expr read = read_behind_views(graph, node->body);
    if (!read ||
        shape_typical_elements(graph->pool, &graph_node_read(graph, read)->shape) < FEW_ELEMENTS)
        return 1;
    Expr last = read->operands[read->operand_count - 1];
    bool is_kept = last->op == OP_VARIABLE && last->id < FIRST_INNER_VARIABLE;
    return is_kept ? index_typical(variable_extent(last)) : 1;
}

// A work-group takes rows that lie side by side together, since it must read whole lines of the
// cache. It may take several rows in any case, so there are many more shares than compute units.
static int64_t gpu_shares(const Target *target, int64_t rows, int64_t length, int64_t side_by_side)
{
    enum { LINE_ELEMENTS = 32 };
    int64_t abreast = min_of(side_by_side, LINE_ELEMENTS);
    if (length * abreast < SHORTEST_ROW || rows / abreast >= 2 * (int64_t)target->compute_units)
        return 1;
    return min_of(MOST_SHARES, length * abreast / SHORTEST_SHARE);
}

// A core takes one vector of the rows that lie side by side, and would sweep the whole tensor for
// each. A short share of them all stays in its cache.
static int64_t cpu_shares(const Target *target, int64_t rows, int64_t length, int64_t side_by_side)
{
    enum { LONGEST_CACHED = 1024, CACHED_SHARE = 64, SHARES_OF_CORE = 4 };
    int64_t cores = target->compute_units;
    if (side_by_side > target->vector_width && length > LONGEST_CACHED)
        return length / CACHED_SHARE;
    if (length < SHORTEST_ROW || rows >= cores) return 1;
    return min_of(SHARES_OF_CORE * cores / rows, length / SHORTEST_SHARE);
}

static int64_t wanted_shares(Graph *graph, const Target *target, const Node *node)
{
    return (target_is_cpu(target) ? cpu_shares : gpu_shares)(
        target, shape_typical_elements(graph->pool, &node->shape),
        shape_typical_elements(graph->pool, &node->inner), rows_side_by_side(graph, node));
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
    shares = min_of(shares, index_typical(extent));
    Expr length = index_ceil_divide(pool, extent, shares);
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
    parts->is_partial = true;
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
