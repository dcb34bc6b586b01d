// The tensor graph's edges, and an order in which operands come first.
#include "plugin/graph/graph.h"

ExprList node_reads(Graph *graph, const Node *node)
{
    ExprList reads = {0};
    if (node->body) expr_collect(graph->pool, node->body, OP_READ, &reads);
    if (node->right) expr_collect(graph->pool, node->right, OP_READ, &reads);
    if (node->scatter) {
        expr_collect(graph->pool, node->scatter->index, OP_READ, &reads);
        expr_collect(graph->pool, node->scatter->mask, OP_READ, &reads);
    }
    for (int i = 0; node->kind == NODE_ATTENTION && i < ATTENTION_OPERANDS; i++)
        expr_collect(graph->pool, node->attention.operands[i], OP_READ, &reads);
    Expr *formulas[MAX_RECURRENCE_FORMULAS];
    for (int i = 0, count = recurrence_formulas(node->recurrence, formulas); i < count; i++)
        expr_collect(graph->pool, *formulas[i], OP_READ, &reads);
    return reads;
}

bool nodes_hold(const NodeList *list, const Node *node)
{
    for (size_t i = 0; i < list->count; i++)
        if (list->items[i] == node) return true;
    return false;
}

void nodes_add_once(Graph *graph, NodeList *list, Node *node)
{
    if (!nodes_hold(list, node)) ARRAY_PUSH(graph->pool->arena, list, node);
}

static void find_operands(Graph *graph, Node *node)
{
    if (node->kind == NODE_CONCAT) return;
    ExprList reads = node_reads(graph, node);
    node->operands.count = 0;
    for (size_t i = 0; i < reads.count; i++)
        nodes_add_once(graph, &node->operands, graph_node_read(graph, reads.items[i]));
    if (node->scatter && node->scatter->base)
        nodes_add_once(graph, &node->operands, node->scatter->base);
}

static bool shape_changes(const Shape *shape)
{
    for (int axis = 0; axis < shape->rank; axis++)
        if (shape->extents[axis]->changes) return true;
    return false;
}

static bool has_changing_size(const Node *node)
{
    bool changes = shape_changes(&node->shape) || shape_changes(&node->inner) ||
                   (node->body && node->body->changes) || (node->right && node->right->changes);
    if (node->scatter) changes |= node->scatter->index->changes || node->scatter->mask->changes;
    for (int i = 0; node->kind == NODE_ATTENTION && i < ATTENTION_OPERANDS; i++)
        changes |= node->attention.operands[i]->changes;
    return changes;
}

static void append_in_order(Graph *graph, Node *node)
{
    node->consumers.count = 0;
    // A recurrence may need a workspace, which only a run has.
    node->is_constant = node->kind != NODE_INPUT && node->kind != NODE_RECURRENCE &&
                        !node->is_output && !has_changing_size(node);
    for (size_t i = 0; i < node->operands.count; i++) {
        Node *operand = node->operands.items[i];
        node->is_constant &= operand->is_constant;
        ARRAY_PUSH(graph->pool->arena, &operand->consumers, node);
    }
    ARRAY_PUSH(graph->pool->arena, &graph->order, node);
}

// Depth first, which keeps few tensors alive at once; with its own stack, since graphs are deep.
void graph_sort(Graph *graph)
{
    Arena *arena = graph->pool->arena;
    size_t *next_operand = ARENA_NEW(arena, size_t, graph->nodes.count); // from 1; 0 if not reached
    NodeList stack = {0};
    graph->order.count = 0;
    for (size_t i = graph->outputs.count; i > 0; i--)
        ARRAY_PUSH(arena, &stack, graph->outputs.items[i - 1]);
    while (stack.count) {
        Node *node = stack.items[stack.count - 1];
        if (!next_operand[node->id]) find_operands(graph, node);
        size_t next = next_operand[node->id]++;
        if (next >= node->operands.count) {
            // An output that an earlier one reads is in the order already.
            if (next == node->operands.count) append_in_order(graph, node);
            stack.count--;
        } else if (!next_operand[node->operands.items[next]->id]) {
            ARRAY_PUSH(arena, &stack, node->operands.items[next]);
        }
    }
    // A part that depends on no input is still stored in each run, if another part does.
    for (size_t i = 0; i < graph->order.count; i++) {
        Node *node = graph->order.items[i];
        if (node->parent) node->is_constant &= node->parent->is_constant;
    }
}
