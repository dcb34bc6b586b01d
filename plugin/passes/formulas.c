// Writes each group as one kernel's expressions, by substitution: members become their values at
// the anchor's axes, and other nodes that are not stored become their formulas where they are read.
#include "plugin/passes/passes.h"

typedef struct {
    const Fusion *fusion;
    Group *group;
    Expr *values;       // of members, by node id
    Table resolved;     // reads
    const Node *member; // whose value is being written
} Formulas;

void layers_add(Arena *arena, LayerList *list, uint32_t layer)
{
    size_t at = 0;
    while (at < list->count && list->items[at] < layer) at++;
    if (at < list->count && list->items[at] == layer) return;
    ARRAY_PUSH(arena, list, layer);
    for (size_t i = list->count - 1; i > at; i--) list->items[i] = list->items[i - 1];
    list->items[at] = layer;
}

static void note_layer(Formulas *formulas, const Node *node)
{
    Group *group = formulas->group;
    if (node->is_output || node->is_constant != group_anchor(group)->is_constant) return;
    layers_add(formulas->fusion->graph->pool->arena, &group->layers, node->layer);
}

static Expr resolve_read(void *context, Expr read);

static Expr evaluate(Formulas *formulas, const Node *node, Expr formula, const Expr *coordinates)
{
    Graph *graph = formulas->fusion->graph;
    Bindings bindings = {0};
    for (int axis = 0; axis < node->shape.rank; axis++) bindings.of[axis] = coordinates[axis];
    const Group *group = formulas->group;
    bool is_joined = node->kind == NODE_REDUCE && fate_of(formulas->fusion, node)->group == group;
    Axes own = inner_axes(graph, node),
         anchors = is_joined ? reduced_axes(graph, group) : inner_axes(graph, group_anchor(group));
    for (int i = 0; i < own.count; i++)
        bind_variable(&bindings, own.variables[i], anchors.variables[i]);
    note_layer(formulas, node);
    return expr_rewrite(graph->pool, expr_substitute(graph->pool, formula, &bindings), OP_READ,
                        resolve_read, formulas);
}

static Expr set_result(Formulas *formulas, int index, const Node *node, Expr body)
{
    ExprPool *pool = formulas->fusion->graph->pool;
    Expr variable =
        expr_value_variable(pool, (uint32_t)(FIRST_RESULT_VARIABLE + index), body->type);
    formulas->group->kernel.results[index] = (Result){
        variable, node->reduction, reduction_identity(pool, node->reduction, node->type), body};
    return variable;
}

// A reduction that a contraction has taken into its left is one more of its results, after those
// that it needs itself.
static Expr statistic(Formulas *formulas, const Node *node, const Expr *coordinates)
{
    if (!formulas->values[node->id]) {
        Expr body = evaluate(formulas, node, node->body, coordinates);
        formulas->values[node->id] =
            set_result(formulas, formulas->group->kernel.result_count++, node, body);
    }
    return formulas->values[node->id];
}

// Its value at the reader's point or, if fuse found it there, at that point's partner.
static Expr read_member(const Formulas *formulas, Expr read)
{
    const Fusion *fusion = formulas->fusion;
    ExprPool *pool = fusion->graph->pool;
    Expr value = formulas->values[read->id], column = partner_axis(fusion, formulas->group);
    if (!column || formulas->member->inverse || !fusion->fates[read->id].per_element ||
        is_at_own_point(&fusion->fates[read->id], read, fate_of(fusion, formulas->member)))
        return value;
    Expr own_sum = formulas->group->kernel.results[0].variable;
    Expr parity = index_remainder(pool, index_offset(pool, column, 1), 2);
    Bindings swapped = {0};
    bind_variable(&swapped, column, index_join(pool, index_divide(pool, column, 2), 2, parity));
    bind_variable(&swapped, own_sum, partner_sum(pool));
    bind_variable(&swapped, partner_sum(pool), own_sum);
    return expr_substitute(pool, value, &swapped);
}

static Expr resolve_read(void *context, Expr read)
{
    Formulas *formulas = context;
    Node *node = graph_node_read(formulas->fusion->graph, read);
    const Fate *fate = fate_of(formulas->fusion, node);
    ExprPool *pool = formulas->fusion->graph->pool;
    if (fate->group == formulas->group)
        return expr_guard(pool, read->operands[0], read_member(formulas, read));
    if (fate->is_stored) {
        nodes_add_once(formulas->fusion->graph, &formulas->group->loaded, node);
        return read;
    }
    if (node->kind == NODE_REDUCE)
        return expr_guard(pool, read->operands[0], statistic(formulas, node, read->operands + 1));
    Expr value = table_get(&formulas->resolved, &read, sizeof(Expr));
    if (value) return value;
    value = expr_guard(pool, read->operands[0],
                       evaluate(formulas, node, node->body, read->operands + 1));
    table_put(&formulas->resolved, &read, sizeof(Expr), value);
    return value;
}

static Expr member_value(Formulas *formulas, const Node *node)
{
    const Expr *coordinates = fate_of(formulas->fusion, node)->coordinates;
    Kernel *kernel = &formulas->group->kernel;
    if (node->kind == NODE_MAP) return evaluate(formulas, node, node->body, coordinates);
    int index = kernel->result_count++; // before those of any statistics
    Expr body = evaluate(formulas, node, node->body, coordinates);
    kernel->reduces_rows |= node->kind == NODE_REDUCE && kernel->skeleton == SKELETON_CONTRACT;
    if (node->kind == NODE_CONTRACT) {
        kernel->left = body;
        kernel->right = evaluate(formulas, node, node->right, coordinates);
        kernel->types = product_types(formulas->fusion->target, node);
        kernel->right_is_packed = node->right_is_packed;
        kernel->is_interleaved = node->is_interleaved;
        kernel->right_bits = node->right_bits;
        kernel->may_round_left =
            node->is_coarse && node->right_bits && kernel->right->op == OP_DEQUANTIZE;
    }
    if (node->kind == NODE_ATTENTION) {
        kernel->attention = node->attention;
        for (int i = 0; i < ATTENTION_OPERANDS; i++)
            kernel->attention.operands[i] =
                evaluate(formulas, node, node->attention.operands[i], coordinates);
    }
    if (node->kind == NODE_RECURRENCE) {
        kernel->recurrence = *node->recurrence;
        Expr *parts[MAX_RECURRENCE_FORMULAS];
        for (int i = 0, count = recurrence_formulas(&kernel->recurrence, parts); i < count; i++)
            *parts[i] = evaluate(formulas, node, *parts[i], coordinates);
    }
    for (size_t i = 0; i < node->absorbed.count; i++) note_layer(formulas, node->absorbed.items[i]);
    return set_result(formulas, index, node, body);
}

static bool finds_extremes(const Group *group)
{
    for (size_t i = 0; i < group->members.count; i++) {
        const Node *node = group->members.items[i];
        if (node->kind == NODE_REDUCE &&
            (node->reduction == REDUCTION_MAX || node->reduction == REDUCTION_MIN))
            return true;
    }
    return false;
}

// A scatter stores only where its index is in range. The check in that mask reports the others.
static void place_by_data(Formulas *formulas, const Node *node, Store *store)
{
    ExprPool *pool = formulas->fusion->graph->pool;
    const Fate *fate = fate_of(formulas->fusion, node);
    Expr extent = node->parent->shape.extents[node->scatter->axis];
    Expr given = evaluate(formulas, node, node->scatter->index, fate->coordinates);
    Expr index = expr_check(pool, given, extent, node->layer);
    given = expr_convert(pool, TYPE_LONG, given);
    Expr from_end = expr_convert(pool, TYPE_LONG, expr_subtract(pool, index, extent));
    Expr is_right =
        expr_binary(pool, OP_OR, expr_equal(pool, given, expr_convert(pool, TYPE_LONG, index)),
                    expr_equal(pool, given, from_end));
    Expr is_wanted = evaluate(formulas, node, node->scatter->mask, fate->coordinates);
    Expr mask = expr_and(pool, fate->mask, expr_restrict(pool, fate->mask, is_wanted));
    store->mask = expr_and(pool, mask, expr_restrict(pool, mask, is_right));
    store->address = expr_restrict(pool, mask, index);
}

static void write_group(Formulas *formulas)
{
    Graph *graph = formulas->fusion->graph;
    Group *group = formulas->group;
    group->kernel = (Kernel){group->skeleton, .inner = inner_axes(graph, group_anchor(group))};
    for (size_t i = 0; i < group->members.count; i++) {
        Node *node = group->members.items[i];
        const Fate *fate = fate_of(formulas->fusion, node);
        if (!fate->is_live) continue;
        formulas->member = node;
        Expr value = formulas->values[node->id] = member_value(formulas, node);
        if (!fate->is_stored || !shape_elements(&node->shape)) continue;
        Store store = {.mask = fate->mask,
                       .value = expr_restrict(graph->pool, fate->mask, value),
                       .per_element = fate->per_element};
        if (node->scatter) place_by_data(formulas, node, &store);
        ARRAY_PUSH(graph->pool->arena, &group->kernel.stores, store);
        ARRAY_PUSH(graph->pool->arena, &group->stored, node);
        // Another kernel may look for an extreme among the stored values, so it must be one of
        // them.
        clf_data_type storage = fate_of(formulas->fusion, storage_root(node))->storage;
        if (element_type(storage)->rounding && finds_extremes(group))
            formulas->values[node->id] = expr_narrow(graph->pool, storage, value);
    }
}

void write_formulas(Fusion *fusion)
{
    Arena *arena = fusion->graph->pool->arena;
    Expr *values = ARENA_NEW(arena, Expr, fusion->graph->nodes.count);
    for (size_t i = 0; i < fusion->groups.count; i++)
        write_group(&(Formulas){fusion, fusion->groups.items[i], values, {.arena = arena}});
}
