// Where a float is compared, or rounded to a whole number, its last bit can change a result
// altogether: the floor of 41 / 41 must not be 0, and a peak must equal the maximum around it. So
// what reaches such a decision, only moved, selected or shifted on the way, is protected. Its
// quotients are exact, in whichever kernel they end up, and it is not stored as halves (storage.c).
#include "plugin/passes/passes.h"

#include <string.h>

// The value with its quotients exact. The nodes whose values it passes on are marked.
static Expr protect(Graph *graph, Expr a)
{
    if (a->type != TYPE_FLOAT) return a;
    ExprPool *pool = graph->pool;
    const Expr *operands = a->operands;
    switch (a->op) {
    case OP_READ: graph_node_read(graph, a)->decides = true; return a;
    case OP_NEGATE: return expr_unary(pool, a->op, protect(graph, operands[0]));
    case OP_ADD:
    case OP_SUBTRACT:
    case OP_MINIMUM:
    case OP_MAXIMUM:
        return expr_binary(pool, a->op, protect(graph, operands[0]), protect(graph, operands[1]));
    case OP_SELECT:
        return expr_select(pool, operands[0], protect(graph, operands[1]),
                           protect(graph, operands[2]));
    case OP_CALL:
        if (strcmp(a->name, "fabs") != 0) return a;
        return expr_call(pool, a->name, protect(graph, operands[0]), NULL);
    default: return expr_exact_if_quotient(pool, a);
    }
}

// Comparisons that give a node's whole value. Those inside a formula only choose between branches
// that meet.
static Expr protect_comparison(Graph *graph, Expr body)
{
    if (body->op != OP_LESS && body->op != OP_LESS_EQUAL && body->op != OP_EQUAL) return body;
    return expr_binary(graph->pool, body->op, protect(graph, body->operands[0]),
                       protect(graph, body->operands[1]));
}

static void mark_what_is_rounded(Graph *graph, Expr body)
{
    ExprList steps = {0};
    expr_collect(graph->pool, body, OP_CALL, &steps);
    expr_collect(graph->pool, body, OP_CONVERT, &steps);
    for (size_t i = 0; i < steps.count; i++) {
        Expr step = steps.items[i];
        if (step->op == OP_CONVERT || function_rounds(step->name))
            protect(graph, step->operands[0]);
    }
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
        bool selects = node->reduction == REDUCTION_MAX || node->reduction == REDUCTION_MIN;
        if (node->decides && (node->kind == NODE_MAP || selects))
            node->body = protect(graph, node->body);
    }
}
