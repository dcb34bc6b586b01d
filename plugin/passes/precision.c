// Chooses each stored tensor's type. At precision fp16 the activations become halves: what
// contractions and windows read, and what follows from their results. The rest is small or delicate
// and stays fp32: biases, statistics, partial sums, what is compared or rounded (decisions.c), and
// whatever holds a constant too large for a half, as attention masks do.
#include "plugin/passes/passes.h"

#include "base/half.h"

#include <math.h>

enum { LARGEST_MASK = 1 << 22 }; // in elements; larger constants are weights, and are not searched

typedef struct {
    bool is_activation, is_statistic, is_huge;
} Traits;

static bool is_huge(float value) { return fabsf(value) > HALF_MAX && isfinite(value); }

// A divisor, such as the count of a large image's pixels in their mean, makes nothing large.
static bool has_huge_literal(Table *seen, Expr a)
{
    if (expr_is_constant(a)) return a->type == TYPE_FLOAT && is_huge(expr_float_value(a));
    if (a->type == TYPE_INDEX || table_get(seen, &a, sizeof(Expr))) return false;
    table_put(seen, &a, sizeof(Expr), a);
    int count = expr_is_quotient(a) && expr_is_constant(a->operands[1]) ? 1 : a->operand_count;
    for (int i = 0; i < count; i++)
        if (has_huge_literal(seen, a->operands[i])) return true;
    return false;
}

static bool holds_huge_value(Graph *graph, const Node *node)
{
    if (node->kind == NODE_CONSTANT) {
        int64_t count = shape_elements(&node->shape);
        bool is_weights = node->consumers.count == 1 && node->consumers.items[0]->must_be_stored;
        const ElementType *element = element_type(node->type);
        if (!element->read || node->type == CLF_TYPE_FLOAT16 || count > LARGEST_MASK || is_weights)
            return false;
        for (int64_t i = 0; i < count; i++)
            if (is_huge(
                    element->read((const char *)node->tensor->constant_data + i * element->size)))
                return true;
    }
    // The bound of a clamp is no value.
    if (node->kind != NODE_MAP || node->body->op == OP_MINIMUM || node->body->op == OP_MAXIMUM)
        return false;
    return has_huge_literal(&(Table){.arena = graph->pool->arena}, node->body);
}

static Traits traits_of(Graph *graph, const Node *node, const Traits *known)
{
    bool passes_values = node->kind == NODE_MAP || node->kind == NODE_CONCAT;
    Traits traits = {node->inner.rank && node->kind != NODE_REDUCE,
                     passes_values || node->kind == NODE_REDUCE, holds_huge_value(graph, node)};
    for (size_t i = 0; i < node->operands.count; i++) {
        const Node *operand = node->operands.items[i];
        traits.is_activation |= known[operand->id].is_activation;
        if (!passes_values) continue;
        traits.is_statistic &= operand->is_constant || known[operand->id].is_statistic;
        // The exponential of a softmax is where a mask's constant ends.
        traits.is_huge |= known[operand->id].is_huge && !(node->body && node->body->op == OP_CALL);
    }
    return traits;
}

// A mask that is an input shows nothing of its values. So what attention's score reads stays fp32,
// and so do scores that are stored for a softmax: its peak is one of their several readers.
// The shares of a split attention hold their peaks.
static bool may_hold_mask(const Fate *fate, const Node *node)
{
    if (fate->is_in_score || (node->kind == NODE_ATTENTION && node->attention.is_split))
        return true;
    if (node->kind != NODE_MAP || fate->is_operand || node->consumers.count < 2) return false;
    for (size_t i = 0; i < node->consumers.count; i++) {
        const Node *consumer = node->consumers.items[i];
        if (consumer->kind == NODE_REDUCE && consumer->reduction == REDUCTION_MAX) return true;
    }
    return false;
}

void choose_precisions(Fusion *fusion)
{
    Graph *graph = fusion->graph;
    Traits *traits = ARENA_NEW(graph->pool->arena, Traits, graph->nodes.count);
    for (size_t i = 0; i < graph->order.count; i++) {
        const Node *node = graph->order.items[i];
        Fate *fate = fate_of(fusion, node);
        fate->storage = node->type;
        if (fusion->target->precision != PRECISION_FP16) continue;
        Traits own = traits[node->id] = traits_of(graph, node, traits);
        if (node->parent) node->parent->decides |= node->decides; // whose type it is stored in
        bool is_fixed = node->kind == NODE_INPUT || node->is_output || node->is_constant;
        bool needs_floats =
            own.is_huge || node->decides || node->is_partial || may_hold_mask(fate, node);
        if (node->type == CLF_TYPE_FLOAT32 && !is_fixed && !needs_floats &&
            (fate->is_operand || (own.is_activation && !own.is_statistic)))
            fate->storage = CLF_TYPE_FLOAT16;
    }
}
