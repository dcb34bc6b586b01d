// Products of quantised tensors go to words.c. Any other reader converts the bytes itself, so that
// no floats are stored.
#include "plugin/blocks/bytes.h"

#include "plugin/blocks/words.h"

typedef struct {
    Graph *graph;
    Table copies;
} Readers;

// Ints that are not made from bytes are rare, and have no skeleton but the plainest.
static void multiply_in_window(Graph *graph, Node *node)
{
    Expr product = expr_multiply(graph->pool, node->body, node->right);
    node_become(
        node, graph_window(graph, node->type, &node->shape, &node->inner, REDUCTION_SUM, product));
}

// From the unsigned copy, if a product has one. Codes after a ReLU gain by one in any case: they
// then need no subtraction, and their padding is zeros.
static Codes best_form(Readers *readers, Codes codes)
{
    const Node *node = codes_node(readers->graph, &codes);
    bool gains = expr_is(codes.zero, INT8_MIN) && !node->is_constant && node->body &&
                 expr_is_quantize(node->body);
    if (!gains && !codes_have_copy(&readers->copies, &codes, CLF_TYPE_UINT8)) return codes;
    return codes_copied(readers->graph, &readers->copies, codes, CLF_TYPE_UINT8);
}

static Expr float_steps(Readers *readers, Codes codes)
{
    ExprPool *pool = readers->graph->pool;
    codes = best_form(readers, codes);
    return expr_convert(pool, TYPE_FLOAT, codes_steps(pool, &codes));
}

// Constants are dequantised once, unless they are a table that is gathered from.
static Expr dequantize_in_reader(void *context, Expr read)
{
    Readers *readers = context;
    Graph *graph = readers->graph;
    bool is_gather = false;
    for (int i = 1; i < read->operand_count; i++) is_gather |= read->operands[i]->has_data;
    Codes codes;
    if (read->type != TYPE_FLOAT || (graph_node_read(graph, read)->is_constant && !is_gather) ||
        !read_as_codes(graph, read, false, &codes))
        return read;
    return expr_multiply(graph->pool, float_steps(readers, codes),
                         expr_restrict(graph->pool, codes.codes->operands[0], codes.scale));
}

static bool is_weighted_sum(const Node *node)
{
    return node->kind == NODE_WINDOW && node->reduction == REDUCTION_SUM &&
           node->body->op == OP_MULTIPLY;
}

// A depthwise convolution multiplies floats, but its input's scale can wait for the sum.
static bool scale_after_window(Readers *readers, Node *node)
{
    Graph *graph = readers->graph;
    ExprPool *pool = graph->pool;
    Codes codes;
    if (!is_weighted_sum(node) || node->type != CLF_TYPE_FLOAT32 ||
        !read_as_summed_codes(graph, node->body->operands[0], &codes))
        return false;
    Expr product = expr_multiply(pool, float_steps(readers, codes), node->body->operands[1]);
    Node *sums =
        graph_window(graph, node->type, &node->shape, &node->inner, REDUCTION_SUM, product);
    Expr scaled = expr_multiply(pool, graph_read_broadcast(graph, sums, &node->shape), codes.scale);
    node_become(node, graph_map(graph, node->type, &node->shape, scaled));
    return true;
}

typedef struct {
    bool is_finite; // it is made from ints and constants, by sums, products and clamps
    bool has_sums;  // of a product or a residual, with no rounding to codes since
} Origin;

static bool is_finite(const Graph *graph, const Origin *origins, Expr a)
{
    switch (a->op) {
    case OP_CONSTANT:
    case OP_CONVERT: return true;
    case OP_READ: return graph_node_read(graph, a)->is_constant || origins[a->id].is_finite;
    case OP_ADD:
    case OP_MULTIPLY:
    case OP_MINIMUM:
    case OP_MAXIMUM:
        return is_finite(graph, origins, a->operands[0]) &&
               is_finite(graph, origins, a->operands[1]);
    default: return false;
    }
}

// Hosts' own kernels quantise sums with one multiplication. An exact quotient would
// take longer than the short sums of a network such as MobileNet do.
static void quantize_sums_roughly(Graph *graph)
{
    Origin *origins = ARENA_NEW(graph->pool->arena, Origin, graph->nodes.count);
    for (size_t i = 0; i < graph->order.count; i++) {
        Node *node = graph->order.items[i];
        if (!node->body || node->is_constant) continue;
        Origin own = {node->kind != NODE_CONTRACT && is_finite(graph, origins, node->body),
                      node->kind == NODE_CONTRACT || is_weighted_sum(node) ||
                          node->body->op == OP_ADD};
        for (size_t j = 0; j < node->operands.count; j++)
            own.has_sums |= origins[node->operands.items[j]->id].has_sums;
        if (!expr_is_quantize(node->body))
            origins[node->id] = own;
        else if (own.has_sums && is_finite(graph, origins, node->body->operands[0]) &&
                 is_finite(graph, origins, node->body->operands[1]))
            node->body = quantize_roughly(graph->pool, node->body);
    }
}

void work_on_bytes(Graph *graph, const Target *target)
{
    Table empty = {.arena = graph->pool->arena};
    Readers readers = {graph, empty};
    Words words = {graph, &readers.copies, empty};
    for (size_t i = 0; i < graph->order.count; i++) {
        Node *node = graph->order.items[i];
        graph->layer = node->layer;
        if (node->kind == NODE_CONTRACT && !multiply_words(&words, target, node) &&
            node->body->type == TYPE_INT)
            multiply_in_window(graph, node);
    }
    // Backwards, so that what a reader looks through is still as it was lowered.
    for (size_t i = graph->order.count; i > 0; i--) {
        Node *node = graph->order.items[i - 1];
        graph->layer = node->layer;
        if (node->body && node->kind != NODE_CONTRACT && !node->is_constant &&
            !node_is_view(graph, node) && !scale_after_window(&readers, node))
            node->body =
                expr_rewrite(graph->pool, node->body, OP_READ, dequantize_in_reader, &readers);
    }
    graph_sort(graph);
    quantize_sums_roughly(graph);
}
