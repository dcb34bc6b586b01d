// Finds, for each query of a masked attention, how many keys it needs and how many of those the
// mask leaves alone. It goes by the mask's values, so a causal mask may be spelled in any way, be
// an input, or be joined with padding.
#include "plugin/graph/attention.h"

#include <math.h>

// Below these, finding the ranges would cost about what they save.
enum { FEWEST_QUERIES = 32, FEWEST_KEYS = 257, FEWEST_HEADS_FOR_A_MASK = 4 };

static bool is_positive_literal(Expr a) { return expr_is_constant(a) && expr_float_value(a) > 0; }

// The score wherever `is_plain` holds, as a function of the product alone. NULL if there is more to
// it than masks that are added or that select.
static Expr without_masks(ExprPool *pool, Expr score, Expr *is_plain)
{
    Expr product = attention_product(pool);
    if (score->variables == product->variables && !score->has_data) return score;
    if (score->op != OP_ADD && score->op != OP_SELECT && score->op != OP_MULTIPLY &&
        score->op != OP_DIVIDE)
        return NULL;
    const Expr *sides = score->operands + (score->op == OP_SELECT);
    int side = !expr_uses(sides[0], product);
    Expr other = sides[!side];
    if (!expr_uses(sides[side], product) || expr_uses(other, product)) return NULL;
    Expr inner = without_masks(pool, sides[side], is_plain), holds = NULL;
    if (!inner) return NULL;
    if (score->op == OP_ADD) holds = expr_equal(pool, other, expr_float(pool, 0));
    if (score->op == OP_SELECT && !expr_uses(score->operands[0], product))
        holds = side ? expr_unary(pool, OP_NOT, score->operands[0]) : score->operands[0];
    if (holds) {
        *is_plain = expr_and(pool, *is_plain, holds);
        return inner;
    }
    bool scales = score->op == OP_MULTIPLY || (score->op == OP_DIVIDE && !side);
    return scales && is_positive_literal(other) ? expr_binary(pool, score->op, inner, other) : NULL;
}

// Whether the mask takes a score so far below any plain one that its weight is exactly 0.
static Expr is_hidden(ExprPool *pool, const Node *attention, Expr plain)
{
    const float lowest_half = -65000, lowest_float = -1e30f;
    Expr product = attention_product(pool), zero = expr_float(pool, 0);
    Expr offset = expr_subtract(pool, expr_replace(pool, attention->body, product, zero),
                                expr_replace(pool, plain, product, zero));
    float lowest = attention->type == CLF_TYPE_FLOAT16 ? lowest_half : lowest_float;
    return expr_less(pool, offset,
                     expr_float(pool, lowest / fminf(attention->attention.sharpness, 1)));
}

typedef struct {
    Expr needed, plain;
} Ranges;

// Each reduction reads the one before it, so the three are one kernel.
static Ranges add_ranges(Graph *graph, const Shape *shape, const Shape *inner, Expr is_plain,
                         Expr is_hidden)
{
    ExprPool *pool = graph->pool;
    Expr key = graph_inner_axis(graph, inner, 0), zero = expr_number(pool, TYPE_INT, 0);
    Expr before = expr_convert(pool, TYPE_INT, key);
    Expr through = expr_add(pool, before, expr_number(pool, TYPE_INT, 1));
    Expr plain_end = graph_reduced(graph, CLF_TYPE_INT32, shape, inner, REDUCTION_MAX,
                                   expr_select(pool, is_plain, through, zero));
    // A query with no plain key needs all: if every one is hidden, they may weigh the same.
    Expr can_skip = expr_and(pool, is_hidden, expr_less(pool, zero, plain_end));
    return (Ranges){graph_reduced(graph, CLF_TYPE_INT32, shape, inner, REDUCTION_MAX,
                                  expr_select(pool, can_skip, zero, through)),
                    graph_reduced(graph, CLF_TYPE_INT32, shape, inner, REDUCTION_MIN,
                                  expr_select(pool, is_plain, plain_end, before))};
}

void find_key_ranges(Graph *graph, Table *known, Node *attention, const Axes *queries)
{
    ExprPool *pool = graph->pool;
    Expr keys = attention->inner.extents[0], is_plain = expr_bool(pool, true);
    if (index_typical(keys) < FEWEST_KEYS || index_is_long(keys)) return;
    Expr plain = without_masks(pool, attention->body, &is_plain);
    if (!plain || !expr_uses(is_plain, graph_inner_axis(graph, &attention->inner, 0))) return;

    Expr hidden = is_hidden(pool, attention, plain);
    Shape shape = attention->shape, inner = {1, {keys}};
    int64_t heads = 1, masked_queries = 1;
    for (int axis = 0; axis < shape.rank; axis++) {
        if (expr_uses(attention->body, graph_axis(graph, &shape, axis))) continue;
        if (axis != attention->axis) heads *= index_typical(shape.extents[axis]);
        shape.extents[axis] = expr_index(pool, 1);
    }
    for (int i = 0; i < queries->count; i++)
        masked_queries *= index_typical(shape.extents[queries->variables[i]->id]);
    if (masked_queries < FEWEST_QUERIES || heads < FEWEST_HEADS_FOR_A_MASK) return;

    Expr name[] = {is_plain, hidden};
    const Ranges *ranges = table_get(known, name, sizeof name);
    if (!ranges) {
        Ranges added = add_ranges(graph, &shape, &inner, is_plain, hidden);
        ranges = arena_copy(pool->arena, &added, 1, sizeof added);
        table_put(known, name, sizeof name, ranges);
    }
    attention->attention.operands[ATTENTION_NEEDED_KEYS] = ranges->needed;
    attention->attention.operands[ATTENTION_PLAIN_KEYS] = ranges->plain;
    attention->attention.operands[ATTENTION_PLAIN_SCORE] = plain;
}
