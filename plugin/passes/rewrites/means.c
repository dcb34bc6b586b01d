// A mean is an ulp or two off, and where it is subtracted from terms that are all alike, that error
// is all that remains. A normalisation that is spelled out in layers then scales it up to about 1.
// So a mean that is subtracted is refined, by the mean of what its terms exceed it by.
#include "plugin/passes/rewrites/rewrites.h"

// The node's sums if it divides them by their count, else NULL.
static const Node *sums_of_mean(Graph *graph, const Node *node)
{
    ExprPool *pool = graph->pool;
    Expr body = node->body;
    if (node->kind != NODE_MAP || body->op != OP_DIVIDE || body->type != TYPE_FLOAT ||
        body->operands[0]->op != OP_READ)
        return NULL;
    const Node *sums = graph_node_read(graph, body->operands[0]);
    Expr count = index_product(pool, sums->inner.extents, sums->inner.rank);
    bool is_mean = sums->kind == NODE_REDUCE && sums->reduction == REDUCTION_SUM &&
                   shape_equal(&sums->shape, &node->shape) &&
                   body->operands[1] == expr_convert(pool, TYPE_FLOAT, count);
    return is_mean ? sums : NULL;
}

static void refine(Graph *graph, Node *mean, const Node *sums)
{
    ExprPool *pool = graph->pool;
    const Shape *shape = &mean->shape;
    Expr count = mean->body->operands[1];
    graph->layer = mean->layer;
    // A compiler cannot fuse an exact quotient into one of its uses, so all of them see one value.
    Node *first =
        graph_map(graph, CLF_TYPE_FLOAT32, shape, expr_exact_if_quotient(pool, mean->body));
    Expr estimate = graph_read_broadcast(graph, first, shape);
    Node *excesses = graph_reduce(graph, CLF_TYPE_FLOAT32, shape, &sums->inner, REDUCTION_SUM,
                                  expr_subtract(pool, sums->body, estimate));
    Expr excess = expr_divide(pool, graph_read_broadcast(graph, excesses, shape), count);
    mean->body =
        expr_select(pool, expr_is_finite(pool, excess), expr_add(pool, estimate, excess), estimate);
}

void refine_means(Graph *graph)
{
    for (size_t i = 0; i < graph->order.count; i++) {
        const Node *node = graph->order.items[i];
        ExprList differences = {0};
        if (node->kind == NODE_MAP)
            expr_collect(graph->pool, node->body, OP_SUBTRACT, &differences);
        for (size_t j = 0; j < 2 * differences.count; j++) {
            Expr side = differences.items[j / 2]->operands[j % 2];
            if (side->op != OP_READ) continue;
            Node *mean = node_behind_views(graph, graph_node_read(graph, side));
            const Node *sums = sums_of_mean(graph, mean);
            if (sums) refine(graph, mean, sums);
        }
    }
    graph_sort(graph);
}
