#include "plugin/graph/attention.h"

#include "base/numbers.h"

enum { LARGEST_GROUP = 128 };

static bool is_group_size(Graph *graph, const Node *attention, int axis, int64_t size)
{
    ExprPool *pool = graph->pool;
    Expr extent = attention->shape.extents[axis];
    if (index_divisor(extent) % size) return false;
    Expr group = expr_variable(pool, (uint32_t)axis, index_divide(pool, extent, size));
    Expr member = expr_variable(pool, (uint32_t)attention->shape.rank, expr_index(pool, size));
    for (AttentionOperand operand = ATTENTION_KEY; operand <= ATTENTION_VALUE; operand++) {
        Expr read = expr_replace(pool, attention->attention.operands[operand],
                                 graph_axis(graph, &attention->shape, axis),
                                 index_join(pool, group, size, member));
        if (expr_uses(read, member)) return false;
    }
    return true;
}

// However a model spells the repetition, it has become a division of the head's number.
HeadGroups find_head_groups(Graph *graph, const Node *attention)
{
    const Expr *operands = attention->attention.operands;
    for (int axis = 0; axis < attention->shape.rank; axis++) {
        Expr head = graph_axis(graph, &attention->shape, axis);
        if (axis == attention->axis || (!expr_uses(operands[ATTENTION_KEY], head) &&
                                        !expr_uses(operands[ATTENTION_VALUE], head)))
            continue;
        for (int64_t size = min_of(LARGEST_GROUP, head->high); size > 1; size--)
            if (is_group_size(graph, attention, axis, size)) return (HeadGroups){axis, size};
    }
    return (HeadGroups){attention->axis, 1};
}

// A copy with another shape, whose last axis is the channels. The bindings give the old axes.
static Node *reshaped(Graph *graph, const Node *attention, const Shape *shape,
                      const Bindings *bindings)
{
    ExprPool *pool = graph->pool;
    Node *copy =
        graph_map(graph, attention->type, shape, expr_substitute(pool, attention->body, bindings));
    copy->kind = NODE_ATTENTION;
    copy->inner = attention->inner;
    copy->axis = shape->rank - 1;
    copy->absorbed = attention->absorbed;
    copy->attention = attention->attention;
    for (int i = 0; i < ATTENTION_OPERANDS; i++)
        copy->attention.operands[i] = expr_substitute(pool, copy->attention.operands[i], bindings);
    return copy;
}

static void become_map(Node *attention, Expr body, const Inverse *inverse)
{
    node_become(attention, &(Node){NODE_MAP, .body = body, .inverse = inverse});
    attention->absorbed = (NodeList){0};
}

// The heads of a group come after the queries, so that a tile of rows spans few positions.
Node *group_heads(Graph *graph, Node *attention, HeadGroups groups)
{
    ExprPool *pool = graph->pool;
    int rank = attention->shape.rank, member = rank - 1, places[MAX_AXES] = {0};
    Shape shape = {rank + 1};
    Expr own[MAX_AXES], at[MAX_AXES];
    graph_axes(graph, &attention->shape, own);
    for (int axis = 0; axis < rank; axis++) {
        int place = places[axis] = axis == attention->axis ? rank : axis - (axis > attention->axis);
        int64_t size = axis == groups.axis ? groups.size : 1;
        shape.extents[place] = index_divide(pool, attention->shape.extents[axis], size);
        at[place] = index_divide(pool, own[axis], size);
    }
    shape.extents[member] = expr_index(pool, groups.size);
    at[member] = index_remainder(pool, own[groups.axis], groups.size);

    Inverse inverse = {.mask = expr_bool(pool, true)};
    Bindings bindings = {0};
    for (int axis = 0; axis < rank; axis++) {
        Expr coordinate = graph_axis(graph, &shape, places[axis]);
        if (axis == groups.axis)
            coordinate =
                index_join(pool, coordinate, groups.size, graph_axis(graph, &shape, member));
        bindings.of[axis] = inverse.coordinates[axis] = coordinate;
    }
    Node *grouped = reshaped(graph, attention, &shape, &bindings);
    become_map(attention, graph_read(graph, grouped, at, NULL),
               arena_copy(pool->arena, &inverse, 1, sizeof inverse));
    return grouped;
}

// What the share that the inner axis counts has left in this column, for the reader's query.
static Expr read_share(Graph *graph, const Node *partial, const Shape *inner, Expr column)
{
    Expr at[MAX_AXES];
    graph_axes(graph, &partial->shape, at);
    at[partial->axis - 1] = graph_inner_axis(graph, inner, 0);
    at[partial->axis] = column;
    return graph_read(graph, partial, at, NULL);
}

// Each channel finds the peak and the total for itself, so the three reductions are one kernel.
void split_keys(Graph *graph, Node *attention, int shares)
{
    ExprPool *pool = graph->pool;
    const Shape *whole = &attention->shape;
    int last = attention->axis;
    Expr channels = whole->extents[last];
    Shape shape = *whole, inner = {1, {expr_index(pool, shares)}};
    shape.extents[last] = inner.extents[0];
    shape.extents[shape.rank++] = index_offset(pool, channels, SHARE_COLUMNS);
    Bindings bindings = {0};
    bindings.of[last] = graph_axis(graph, &shape, last + 1);
    Node *partial = reshaped(graph, attention, &shape, &bindings);
    partial->type = CLF_TYPE_FLOAT32;
    partial->attention.is_split = true;

    Expr own_peak = read_share(graph, partial, &inner, index_offset(pool, channels, SHARE_PEAK));
    Expr own_total = read_share(graph, partial, &inner, index_offset(pool, channels, SHARE_TOTAL));
    Expr own_result = read_share(graph, partial, &inner, graph_axis(graph, whole, last));
    Expr peak = graph_reduced(graph, CLF_TYPE_FLOAT32, whole, &inner, REDUCTION_MAX, own_peak);
    Expr power = expr_multiply(pool, expr_subtract(pool, own_peak, peak),
                               expr_float(pool, attention->attention.sharpness));
    Expr weight = expr_multiply(pool, own_total, expr_call(pool, "exp", power, NULL));
    Expr total = graph_reduced(graph, CLF_TYPE_FLOAT32, whole, &inner, REDUCTION_SUM, weight);
    Expr sum = graph_reduced(graph, CLF_TYPE_FLOAT32, whole, &inner, REDUCTION_SUM,
                             expr_multiply(pool, own_result, weight));
    become_map(attention, attention_result(pool, &attention->attention, sum, total), NULL);
}
