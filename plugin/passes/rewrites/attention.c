// Finds attention: a product, arithmetic on its scores, a softmax, and a product with the weights.
//
// All that lies between the two products is substituted into one expression, so it does not matter
// how an exporter spelled the views, the scale, the masks or the softmax. If that expression is a
// softmax along the second product's inner axis, the second product becomes the attention node.
#include "plugin/passes/rewrites/rewrites.h"

#include "opencl/codegen/attention.h"
#include "plugin/graph/attention.h"

#include <string.h>

enum {
    MAX_NODES_BETWEEN = 40,
    MAX_SUBSTITUTIONS = 512,
    MAX_OPERAND_STEPS = 24,
    MAX_MASK_MAPS = 12,
    MAX_SCORE_READS = 16,
};

typedef struct {
    Graph *graph;
    Node *products, *mixture; // the two contractions
    NodeList between;         // the first, and all that follows from it before the second
    NodeList absorbed;        // nodes that the attention node stands for
    Expr key;                 // the mixture's inner axis
    uint64_t queries;         // its axes that count them, as bits
    Expr product;             // what takes the place of a read of the products
    int allowance;            // of substitutions
} Match;

// Whether everything that follows from the products ends in one contraction.
static bool find_mixture(Match *match)
{
    NodeList *between = &match->between;
    ARRAY_PUSH(match->graph->pool->arena, between, match->products);
    for (size_t i = 0; i < between->count; i++) {
        const Node *node = between->items[i];
        if (node->must_be_stored || between->count > MAX_NODES_BETWEEN) return false;
        for (size_t j = 0; j < node->consumers.count; j++) {
            Node *consumer = node->consumers.items[j];
            if (consumer->kind == NODE_CONTRACT && !match->mixture) match->mixture = consumer;
            if (consumer == match->mixture || nodes_hold(between, consumer)) continue;
            bool may_lie_between = consumer->kind == NODE_MAP || consumer->kind == NODE_REDUCE;
            if (!may_lie_between || between->count > MAX_NODES_BETWEEN) return false;
            ARRAY_PUSH(match->graph->pool->arena, between, consumer);
        }
    }
    return match->mixture && match->mixture->inner.rank == 1;
}

static bool is_read_between(const Match *match, Expr a)
{
    return a->op == OP_READ && nodes_hold(&match->between, graph_node_read(match->graph, a));
}

// A formula of the node that is read, at the read's coordinates. `inner` may be NULL for a map.
static Expr formula_at(Match *match, Expr read, Expr formula, Expr inner)
{
    Graph *graph = match->graph;
    Node *node = graph_node_read(graph, read);
    Bindings bindings = {0};
    for (int axis = 0; axis < node->shape.rank; axis++)
        bindings.of[axis] = read->operands[1 + axis];
    if (inner) bind_variable(&bindings, inner_axes(graph, node).variables[0], inner);
    nodes_add_once(graph, &match->absorbed, node);
    return expr_guard(graph->pool, read->operands[0],
                      expr_substitute(graph->pool, formula, &bindings));
}

static Expr substitute_between(void *context, Expr read)
{
    Match *match = context;
    const Node *node = graph_node_read(match->graph, read);
    if (node->kind != NODE_MAP || !is_read_between(match, read) || match->allowance-- <= 0)
        return read;
    return expr_rewrite(match->graph->pool, formula_at(match, read, node->body, NULL), OP_READ,
                        substitute_between, match);
}

// Whether `read` is this reduction of `term` over all keys.
static bool reduces_keys(Match *match, Expr read, Reduction reduction, Expr term)
{
    if (!is_read_between(match, read) || expr_uses(read, match->key)) return false;
    const Node *node = graph_node_read(match->graph, read);
    Axes inner = inner_axes(match->graph, node);
    if (node->kind != NODE_REDUCE || node->reduction != reduction || inner.count != 1 ||
        variable_extent(inner.variables[0]) != variable_extent(match->key))
        return false;
    Expr body = formula_at(match, read, node->body, match->key);
    return expr_rewrite(match->graph->pool, body, OP_READ, substitute_between, match) == term;
}

static bool is_call(Expr a, const char *name) { return a->op == OP_CALL && !strcmp(a->name, name); }

// Moves literal factors from `a` into `factor`, while that stays positive and far from overflow.
static Expr without_factors(Expr a, float *factor)
{
    while (a->op == OP_MULTIPLY || a->op == OP_DIVIDE) {
        int side = a->op == OP_DIVIDE || !expr_is_constant(a->operands[0]);
        if (!expr_is_constant(a->operands[side])) break;
        float literal = expr_float_value(a->operands[side]);
        float joined = a->op == OP_DIVIDE ? *factor / literal : *factor * literal;
        if (!(joined > 0x1p-16f && joined < 0x1p16f)) break;
        *factor = joined;
        a = a->operands[!side];
    }
    return a;
}

// What exporters put after a softmax: casts, and a select that turns NaN into 0.
static Expr without_afterthoughts(ExprPool *pool, Expr weight, Attention *attention)
{
    if (is_call(weight, "round_to_half") || is_call(weight, "round_to_bfloat"))
        return without_afterthoughts(pool, weight->operands[0], attention);
    if (weight->op != OP_SELECT || !expr_is(weight->operands[1], 0)) return weight;
    Expr kept = weight->operands[2];
    if (weight->operands[0] != expr_unary(pool, OP_NOT, expr_equal(pool, kept, kept)))
        return weight;
    attention->nan_is_zero = true;
    return without_afterthoughts(pool, kept, attention);
}

// The score of which this weight is the softmax, or NULL.
static Expr softmax_score(Match *match, Expr weight, Attention *attention)
{
    ExprPool *pool = match->graph->pool;
    weight = without_afterthoughts(pool, substitute_between(match, weight), attention);
    if (weight->op != OP_DIVIDE && weight->op != OP_MULTIPLY) return NULL;
    Expr power = weight->operands[0], total = weight->operands[1];
    if (weight->op == OP_MULTIPLY) {
        if (total->op != OP_DIVIDE || total->operands[0] != expr_float(pool, 1)) return NULL;
        total = total->operands[1];
    }
    if (!is_call(power, "exp") || !reduces_keys(match, total, REDUCTION_SUM, power)) return NULL;
    Expr below_peak = without_factors(power->operands[0], &attention->sharpness);
    if (below_peak->op != OP_SUBTRACT) return NULL;
    Expr score = below_peak->operands[0];
    return reduces_keys(match, below_peak->operands[1], REDUCTION_MAX, score) ? score : NULL;
}

// The score's one read of the products, or NULL.
static Expr product_in(const Match *match, Expr score)
{
    ExprList reads = {0};
    expr_collect(match->graph->pool, score, OP_READ, &reads);
    Expr product = NULL;
    for (size_t i = 0; i < reads.count; i++) {
        if (!is_read_between(match, reads.items[i])) continue;
        if (product || reads.items[i]->id != match->products->id) return NULL;
        product = reads.items[i];
    }
    for (int i = 0; product && i < product->operand_count; i++)
        if (product->operands[i]->has_data) return NULL;
    return product;
}

// Reads through views, and through scales if there is a `factor` to move them into. The operand's
// producer then stores it just as it was computed.
static Expr at_its_source(Match *match, Expr read, float *factor)
{
    for (int step = 0; step < MAX_OPERAND_STEPS && read->op == OP_READ; step++) {
        const Node *node = graph_node_read(match->graph, read);
        if (node->kind != NODE_MAP) break;
        Node plain = *node;
        float joined = factor ? *factor : 1;
        if (factor) plain.body = without_factors(node->body, &joined);
        if (!node_is_view(match->graph, &plain)) break;
        if (factor) *factor = joined;
        read = formula_at(match, read, plain.body, NULL);
    }
    return read;
}

static bool is_cheap(ExprPool *pool, Expr a)
{
    ExprList costly = {0};
    expr_collect(pool, a, OP_CALL, &costly);
    expr_collect(pool, a, OP_POWER, &costly);
    expr_collect(pool, a, OP_CHECK, &costly);
    return !costly.count;
}

// A choice by the query's flag and the key's becomes two, of which all queries share the inner one.
static Expr choose_by_key_first(const Match *match, Expr a)
{
    if (a->op != OP_SELECT || a->operands[0]->op != OP_AND) return a;
    ExprPool *pool = match->graph->pool;
    const Expr *flags = a->operands[0]->operands;
    int outer = (flags[1]->variables & match->queries) != 0;
    if (flags[!outer]->variables & match->queries) return a;
    Expr inner = expr_select(pool, flags[!outer], a->operands[1], a->operands[2]);
    return expr_select(pool, flags[outer], inner, a->operands[2]);
}

// A mask with an element for each query and key is most often made from far smaller tensors, which
// the kernel then reads instead.
static Expr substitute_in_score(void *context, Expr read)
{
    Match *match = context;
    ExprPool *pool = match->graph->pool;
    const Node *node = graph_node_read(match->graph, read);
    if (node == match->products) return match->product;
    if (node->kind != NODE_MAP || !expr_uses(read, match->key) ||
        !(read->variables & match->queries) || !is_cheap(pool, node->body) ||
        match->allowance-- <= 0)
        return read;
    Expr formula = formula_at(match, read, node->body, NULL);
    return choose_by_key_first(match,
                               expr_rewrite(pool, formula, OP_READ, substitute_in_score, match));
}

// A GPU reads a bias along its keys. A computed one that has another axis last, as relative
// positions have their heads, is stored transposed.
static Expr along_keys(void *context, Expr read)
{
    const Match *match = context;
    Node *bias = graph_node_read(match->graph, read);
    int rank = bias->shape.rank, keys = rank - 1, permutation[MAX_AXES];
    while (keys >= 0 && !expr_uses(read->operands[1 + keys], match->key)) keys--;
    if (keys < 0 || bias->kind != NODE_MAP || !(read->variables & match->queries) ||
        expr_is(index_product(match->graph->pool, bias->shape.extents + keys + 1, rank - keys - 1),
                1))
        return read;
    Expr at[MAX_AXES];
    for (int axis = 0; axis < rank; axis++) {
        permutation[axis] = axis == rank - 1 ? keys : axis + (axis >= keys);
        at[axis] = read->operands[1 + permutation[axis]];
    }
    Node *transposed = graph_transpose(match->graph, bias, permutation);
    transposed->must_be_stored = true;
    return graph_read(match->graph, transposed, at, read->operands[0]);
}

AxisRoles attention_roles(Graph *graph, const Node *node)
{
    const Expr *operands = node->attention.operands;
    AxisRoles roles = {0};
    for (int axis = 0; axis < node->shape.rank; axis++) {
        Expr variable = graph_axis(graph, &node->shape, axis);
        bool is_batch = expr_uses(operands[ATTENTION_KEY], variable) ||
                        expr_uses(operands[ATTENTION_VALUE], variable) ||
                        (node->attention.is_split && axis == node->axis - 1);
        axes_add(axis == node->axis ? &roles.columns
                 : is_batch         ? &roles.batch
                                    : &roles.rows,
                 variable);
    }
    return roles;
}

// Sets the queries and the keys, and what the score knows their product as.
static bool take_operands(Match *match, Expr product, Node *node)
{
    ExprPool *pool = match->graph->pool;
    Expr depth = graph_inner_axis(match->graph, &node->inner, 1);
    Expr left = formula_at(match, product, match->products->body, depth);
    Expr right = formula_at(match, product, match->products->right, depth);
    bool swaps = expr_uses(left, match->key);
    if (swaps && expr_uses(right, match->key)) return false;
    float factor = 1;
    node->attention.operands[ATTENTION_QUERY] = at_its_source(match, swaps ? right : left, &factor);
    node->attention.operands[ATTENTION_KEY] = at_its_source(match, swaps ? left : right, &factor);
    match->product = expr_multiply(pool, attention_product(pool), expr_float(pool, factor));
    return true;
}

static bool take_score(Match *match, Expr score, Node *node)
{
    ExprPool *pool = match->graph->pool;
    Axes queries = attention_roles(match->graph, node).rows;
    for (int i = 0; i < queries.count; i++) match->queries |= queries.variables[i]->variables;
    match->allowance = MAX_MASK_MAPS;
    node->body = expr_rewrite(pool, score, OP_READ, substitute_in_score, match);

    // A scale that stands alone joins the factor that the exponential takes in any case.
    float sharpness = node->attention.sharpness;
    if (without_factors(node->body, &sharpness) == attention_product(pool)) {
        node->body = attention_product(pool);
        node->attention.sharpness = sharpness;
    }
    ExprList reads = {0};
    expr_collect(pool, node->body, OP_READ, &reads);
    return reads.count <= MAX_SCORE_READS;
}

// Fills `node`, a copy of the mixture, if it is attention.
static bool take_attention(Match *match, const Target *target, Node *node)
{
    bool weights_are_left = is_read_between(match, node->body);
    Expr weight = weights_are_left ? node->body : node->right;
    Expr value = weights_are_left ? node->right : node->body;
    AxisRoles roles = axis_roles(match->graph, node);
    const Axes *channels = weights_are_left ? &roles.columns : &roles.rows;
    if (!is_read_between(match, weight) || is_read_between(match, value) || !channels->count)
        return false;
    Expr channel = axes_last(channels);
    Expr depth = match->products->inner.extents[0];

    match->key = graph_inner_axis(match->graph, &node->inner, 0);
    node->attention = (Attention){.sharpness = 1};
    for (int i = 0; i < ATTENTION_OPERANDS; i++)
        node->attention.operands[i] = expr_float(match->graph->pool, 0);
    node->attention.operands[ATTENTION_VALUE] = at_its_source(match, value, NULL);
    node->kind = NODE_ATTENTION;
    node->inner = (Shape){2, {node->inner.extents[0], depth}};
    node->axis = (int)channel->id;
    node->right = NULL;
    // Halves in the second product alone are no licence to round the first one's operands.
    // Both products must allow the narrow type.
    ProductTypes scores = product_types(target, match->products);
    node->attention.types =
        element_type(scores.left)->rounding ? product_types(target, node) : scores;
    Expr score = softmax_score(match, weight, &node->attention);
    Expr product = score ? product_in(match, score) : NULL;
    return product && take_operands(match, product, node) && take_score(match, score, node);
}

// Puts `node` in the mixture's place, if the target has a kernel for it.
static void replace_mixture(Match *match, const Target *target, Table *ranges, Node *node)
{
    Graph *graph = match->graph;
    ExprPool *pool = graph->pool;
    AxisRoles roles = attention_roles(graph, node);
    HeadGroups groups = find_head_groups(graph, node);
    AttentionSizes sizes = {index_divide(pool, axes_extent(pool, &roles.batch), groups.size),
                            index_scale(pool, axes_extent(pool, &roles.rows), groups.size),
                            node->inner.extents[0],
                            node->inner.extents[1],
                            node->shape.extents[node->axis],
                            node->attention.types};
    if (!attention_suits(target, &sizes)) return;
    int shares = attention_shares(target, &sizes);
    graph->layer = node->layer;
    if (!target_is_cpu(target))
        node->body = expr_rewrite(pool, node->body, OP_READ, along_keys, match);
    find_key_ranges(graph, ranges, node, &roles.rows);
    node->absorbed = match->absorbed;
    *match->mixture = *node;
    if (groups.size == 1 && shares == 1) return;
    Node *grouped = group_heads(graph, match->mixture, groups);
    if (shares > 1) split_keys(graph, grouped, shares);
}

void match_attention(Graph *graph, const Target *target)
{
    Table ranges = {.arena = graph->pool->arena};
    for (size_t i = 0; i < graph->order.count; i++) {
        Match match = {graph, graph->order.items[i], .allowance = MAX_SUBSTITUTIONS};
        const Node *products = match.products;
        if (products->kind != NODE_CONTRACT || products->body->type != TYPE_FLOAT ||
            products->inner.rank != 1 || products->is_constant ||
            computed_type(products->type) != TYPE_FLOAT || !find_mixture(&match))
            continue;
        Node node = *match.mixture;
        if (computed_type(node.type) == TYPE_FLOAT && take_attention(&match, target, &node))
            replace_mixture(&match, target, &ranges, &node);
    }
    graph_sort(graph);
}
