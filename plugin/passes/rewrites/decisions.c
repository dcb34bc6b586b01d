// Where a float is compared, or rounded to a whole number, its last bit can change a result
// altogether: the floor of 41 / 41 must not be 0, and a peak must equal the maximum around it. So
// what reaches such a decision is protected, back to the last sum. It is not stored as halves
// (precision.c), and its quotients are exact, in whichever kernel they end up.
#include "plugin/passes/rewrites/rewrites.h"

#include <string.h>

// Makes exact the quotients that are only moved, selected or shifted afterwards.
static Expr exact(ExprPool *pool, Expr a)
{
    if (a->type != TYPE_FLOAT) return a;
    const Expr *operands = a->operands;
    switch (a->op) {
    case OP_NEGATE: return expr_unary(pool, a->op, exact(pool, operands[0]));
    case OP_ADD:
    case OP_SUBTRACT:
    case OP_MINIMUM:
    case OP_MAXIMUM:
        return expr_binary(pool, a->op, exact(pool, operands[0]), exact(pool, operands[1]));
    case OP_SELECT:
        return expr_select(pool, operands[0], exact(pool, operands[1]), exact(pool, operands[2]));
    case OP_CALL:
        if (strcmp(a->name, "fabs") != 0) return a;
        return expr_call(pool, a->name, exact(pool, operands[0]), NULL);
    default: return expr_exact_if_quotient(pool, a);
    }
}

static Expr protect(Graph *graph, Expr a)
{
    ExprList reads = {0};
    if (a->type == TYPE_FLOAT) expr_collect(graph->pool, a, OP_READ, &reads);
    for (size_t i = 0; i < reads.count; i++) graph_node_read(graph, reads.items[i])->decides = true;
    return exact(graph->pool, a);
}

// A comparison that gives a node's whole value, or steps to a constant as a sign does. Others in a
// formula only choose between branches that meet.
static Expr protect_comparison(Graph *graph, Expr body)
{
    if (body->op == OP_SELECT && expr_is_constant(body->operands[1]))
        return expr_select(graph->pool, protect_comparison(graph, body->operands[0]),
                           body->operands[1], body->operands[2]);
    if (body->op != OP_LESS && body->op != OP_LESS_EQUAL && body->op != OP_EQUAL) return body;
    return expr_binary(graph->pool, body->op, protect(graph, body->operands[0]),
                       protect(graph, body->operands[1]));
}

static void mark_what_is_rounded(Graph *graph, Expr body)
{
    ExprList steps = {0};
    expr_collect(graph->pool, body, OP_CALL, &steps);
    expr_collect(graph->pool, body, OP_CONVERT, &steps);
    expr_collect(graph->pool, body, OP_BIT_CALL, &steps);
    for (size_t i = 0; i < steps.count; i++) {
        Expr step = steps.items[i];
        if (step->op == OP_CONVERT || function_rounds(step->name) || expr_is_quantize(step))
            protect(graph, step->operands[0]);
        if (expr_is_quantize(step)) protect(graph, step->operands[1]);
    }
}

static bool selects(const Node *node)
{
    return node->reduction == REDUCTION_MAX || node->reduction == REDUCTION_MIN;
}

// The host may compare a maximum with the values that it was taken from.
static void protect_selection(Graph *graph, Node *output)
{
    Node *source = node_behind_views(graph, output);
    source->decides |= selects(source);
}

void protect_decisions(Graph *graph)
{
    for (size_t i = graph->order.count; i > 0; i--) {
        Node *node = graph->order.items[i - 1];
        for (size_t j = 0; node->kind == NODE_CONCAT && j < node->operands.count; j++)
            node->operands.items[j]->decides |= node->decides;
        if (node->kind == NODE_MAP) {
            mark_what_is_rounded(graph, node->body);
            node->body = protect_comparison(graph, node->body);
        }
        if (node->is_output) protect_selection(graph, node);
        if (node->decides && (node->kind == NODE_MAP || selects(node)))
            node->body = protect(graph, node->body);
    }
}
