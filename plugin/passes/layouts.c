// Chooses the order of each kernel's loops and of each stored tensor's axes.
//
// A tensor lies as its kernel walks: a contraction with its columns innermost, any other kernel as
// its largest input lies. Only a contraction that reads the tensor overrules that, asking for its
// own last inner axis innermost. So a convolution's channels go last and maps inherit them, and
// NCHW at the graph's boundary costs index arithmetic, not a pass over the data.
#include "plugin/passes/passes.h"

typedef struct {
    Fusion *fusion;
    int *wishes;     // by node id: 1 + the axis that a reader wants innermost
    bool *is_placed; // by node id
} Layouts;

// Sorts the numbers below `count` by their keys, keeping ties in order.
static void sort_by_key(const int *keys, int count, int *out_order)
{
    for (int i = 0; i < count; i++) {
        int at = i;
        for (; at > 0 && keys[out_order[at - 1]] > keys[i]; at--) out_order[at] = out_order[at - 1];
        out_order[at] = i;
    }
}

static void wish_innermost(Layouts *layouts, Expr operand, Expr variable)
{
    Graph *graph = layouts->fusion->graph;
    ExprList reads = {0};
    expr_collect(graph->pool, operand, OP_READ, &reads);
    for (size_t i = 0; i < reads.count; i++) {
        Expr read = reads.items[i];
        int *wish = &layouts->wishes[storage_root(graph_node_read(graph, read))->id];
        for (int axis = read->operand_count - 1; axis > 0 && !*wish; axis--)
            if (expr_uses(read->operands[axis], variable)) *wish = axis;
    }
}

static void wish_heads_innermost(Layouts *layouts, const Group *group)
{
    Graph *graph = layouts->fusion->graph;
    const Node *anchor = group_anchor(group);
    const Expr *operands = group->kernel.attention.operands;
    Expr depth = graph_inner_axis(graph, &anchor->inner, 1);
    wish_innermost(layouts, operands[ATTENTION_QUERY], depth);
    wish_innermost(layouts, operands[ATTENTION_KEY], depth);
    wish_innermost(layouts, operands[ATTENTION_VALUE],
                   graph_axis(graph, &anchor->shape, anchor->axis));
    if (!target_is_cpu(layouts->fusion->target))
        wish_innermost(layouts, group->kernel.results[0].body,
                       graph_inner_axis(graph, &anchor->inner, 0));
}

// The axes, ordered by where in a tensor's memory they move; one that the tensor lacks follows its
// predecessor.
static Axes ordered_as(const Fusion *fusion, const Axes *axes, Node *tensor,
                       const Expr *coordinates)
{
    const int *memory_order = fate_of(fusion, storage_root(tensor))->order;
    int keys[MAX_AXES] = {0}, order[MAX_AXES] = {0};
    for (int i = 0; i < axes->count; i++) {
        keys[i] = i ? keys[i - 1] : 0;
        for (int place = 0; place < tensor->shape.rank; place++) {
            Expr coordinate = coordinates[memory_order[place]];
            if (expr_uses(coordinate, axes->variables[i]))
                keys[i] = 2 * place +
                          (index_stride(fusion->graph->pool, coordinate, axes->variables[i]) == 1);
        }
    }
    sort_by_key(keys, axes->count, order);
    Axes sorted = {0};
    for (int i = 0; i < axes->count; i++) axes_add(&sorted, axes->variables[order[i]]);
    return sorted;
}

// Among equals a tensor that a kernel laid out counts for more than the host's.
static Expr largest_read(Graph *graph, const Kernel *kernel)
{
    ExprList reads = {0};
    if (kernel->result_count) expr_collect(graph->pool, kernel->results[0].body, OP_READ, &reads);
    for (size_t i = 0; i < kernel->stores.count && !kernel->result_count; i++)
        expr_collect(graph->pool, kernel->stores.items[i].value, OP_READ, &reads);
    Expr largest = NULL;
    int64_t most = 0;
    for (size_t i = 0; i < reads.count; i++) {
        const Node *node = graph_node_read(graph, reads.items[i]);
        int64_t size = shape_typical_elements(graph->pool, &node->shape);
        size = node->is_constant ? 0 : 2 * size + (node->kind != NODE_INPUT);
        if (size <= most) continue;
        most = size;
        largest = reads.items[i];
    }
    return largest;
}

static void append_axes(ExprPool *pool, ExprList *loops, const Axes *axes)
{
    for (int i = 0; i < axes->count; i++) ARRAY_PUSH(pool->arena, loops, axes->variables[i]);
}

// Sets the kernel's axes, and returns all its variables, the fastest last.
static ExprList choose_loops(const Fusion *fusion, Group *group)
{
    Graph *graph = fusion->graph;
    const Node *anchor = group_anchor(group);
    Kernel *kernel = &group->kernel;
    Axes all = {0};
    ExprList loops = {0};
    for (int axis = 0; axis < anchor->shape.rank; axis++)
        axes_add(&all, graph_axis(graph, &anchor->shape, axis));
    if (group->skeleton == SKELETON_CONTRACT || group->skeleton == SKELETON_ATTENTION) {
        AxisRoles roles = anchor->kind == NODE_ATTENTION ? attention_roles(graph, anchor)
                                                         : axis_roles(graph, anchor);
        kernel->outer = roles.batch;
        kernel->rows = roles.rows;
        kernel->columns = roles.columns;
        append_axes(graph->pool, &loops, &all);
        append_axes(graph->pool, &loops, &roles.columns);
        return loops;
    }
    Expr read = group->skeleton == SKELETON_RECURRENCE ? NULL : largest_read(graph, kernel);
    Node *input = read ? graph_node_read(graph, read) : NULL;
    kernel->outer = input ? ordered_as(fusion, &all, input, read->operands + 1) : all;
    append_axes(graph->pool, &loops, &kernel->outer);
    if (group->skeleton == SKELETON_SCATTER)
        kernel->line = graph_axis(graph, &anchor->shape, anchor->scatter->axis);
    if (group->skeleton == SKELETON_SORT) {
        kernel->line = graph_axis(graph, &anchor->shape, anchor->axis);
        ARRAY_PUSH(graph->pool->arena, &loops, kernel->line);
    }
    if (group->skeleton != SKELETON_ROW) return loops;

    append_axes(graph->pool, &loops, &kernel->inner);
    if (!input) return loops;
    kernel->inner = ordered_as(fusion, &kernel->inner, input, read->operands + 1);
    loops.count = 0;
    for (int place = 0; place < input->shape.rank; place++) {
        Expr coordinate = read->operands[1 + fate_of(fusion, storage_root(input))->order[place]];
        for (int i = 0; i < kernel->outer.count + kernel->inner.count; i++) {
            Expr variable = i < kernel->outer.count
                                ? kernel->outer.variables[i]
                                : kernel->inner.variables[i - kernel->outer.count];
            if (expr_uses(coordinate, variable)) ARRAY_PUSH(graph->pool->arena, &loops, variable);
        }
    }
    return loops;
}

static void lay_out(Layouts *layouts, Node *node, const ExprList *loops)
{
    const Node *root = storage_root(node);
    if (layouts->is_placed[root->id]) return;
    layouts->is_placed[root->id] = true;
    const Expr *coordinates = fate_of(layouts->fusion, node)->coordinates;
    int keys[MAX_AXES] = {0};
    for (int axis = 0; axis < node->shape.rank; axis++) {
        for (size_t i = 0; i < loops->count; i++)
            if (expr_uses(coordinates[axis], loops->items[i])) keys[axis] = (int)i + 1;
        if (layouts->wishes[root->id] == axis + 1) keys[axis] = (int)loops->count + 1;
    }
    sort_by_key(keys, node->shape.rank, fate_of(layouts->fusion, root)->order);
}

// Tensor cores leave each work-item a chunk of neighbouring columns, which it stores at once if it
// is aligned.
static void align_columns(const Fusion *fusion, const Kernel *kernel, Node *node)
{
    enum { FEWEST_COLUMNS = 16 };
    const Fate *fate = fate_of(fusion, node);
    if (!target_has_tensor_cores(fusion->target) || kernel->columns.count != 1 || node->parent ||
        node->is_output || node->is_constant || fate->storage != CLF_TYPE_FLOAT16 ||
        !node->shape.rank)
        return;
    int axis = fate->order[node->shape.rank - 1];
    Expr extent = node->shape.extents[axis];
    if (fate->coordinates[axis] == axes_last(&kernel->columns) && expr_is_constant(extent) &&
        extent->value >= FEWEST_COLUMNS && !node->padded_axis)
        node->padded_axis = axis;
}

void choose_layouts(Fusion *fusion)
{
    Graph *graph = fusion->graph;
    Arena *arena = graph->pool->arena;
    Layouts layouts = {fusion, ARENA_NEW(arena, int, graph->nodes.count),
                       ARENA_NEW(arena, bool, graph->nodes.count)};
    for (size_t i = 0; i < graph->order.count; i++) {
        const Node *node = graph->order.items[i];
        for (int axis = 0; axis < node->shape.rank; axis++)
            fate_of(fusion, node)->order[axis] = axis;
        layouts.is_placed[node->id] = node->is_output || node->is_constant;
    }
    for (size_t i = 0; i < fusion->groups.count; i++) {
        const Kernel *kernel = &fusion->groups.items[i]->kernel;
        if (kernel->skeleton == SKELETON_ATTENTION)
            wish_heads_innermost(&layouts, fusion->groups.items[i]);
        if (kernel->skeleton != SKELETON_CONTRACT) continue;
        wish_innermost(&layouts, kernel->left, axes_last(&kernel->inner));
        wish_innermost(&layouts, kernel->right, axes_last(&kernel->inner));
    }
    for (size_t i = 0; i < fusion->groups.count; i++) {
        Group *group = fusion->groups.items[i];
        ExprList loops = choose_loops(fusion, group);
        for (size_t j = 0; j < group->stored.count; j++) {
            lay_out(&layouts, group->stored.items[j], &loops);
            align_columns(fusion, &group->kernel, group->stored.items[j]);
        }
        if (group->skeleton != SKELETON_MAP) continue;
        // A map can walk in any order, so it follows what it stores.
        Node *first = group->stored.items[0];
        group->kernel.outer =
            ordered_as(fusion, &group->kernel.outer, first, fate_of(fusion, first)->coordinates);
    }
}
