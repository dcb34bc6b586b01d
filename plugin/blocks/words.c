// A product of two quantised tensors is done in integers. With codes a and b, zero points p and q,
// and padding that holds the zero point,
//
//     sum (a - p)(b - q)  =  sum a b  -  p sum (b - q)  -  q sum a
//
// The first sum is the contraction, on words of four bytes. The second is known when the weights
// are, and the third is needed only for weights whose zero point is not 0. Those two and the scales
// are the epilogue's.
#include "plugin/blocks/words.h"

#include "base/numbers.h"

enum { ONES = 0x01010101 };

// A contraction's inner axes, with one of them last and counted in words.
typedef struct {
    Expr along; // that axis, as the contraction had it
    Shape inner;
    Bindings places[CODES_IN_WORD]; // the old axes at each byte of a word
} Quads;

// The axis of the codes that the variable is, or -1.
static int axis_walked_by(const Graph *graph, const Codes *codes, Expr variable)
{
    const Shape *shape = &codes_node(graph, codes)->shape;
    int found = -1;
    for (int axis = 0; axis < shape->rank; axis++)
        if (expr_uses(codes->codes->operands[1 + axis], variable)) {
            if (found >= 0 || codes->codes->operands[1 + axis] != variable ||
                shape->extents[axis] != variable_extent(variable))
                return -1;
            found = axis;
        }
    return found;
}

// Words run along a whole axis of the left if they can, such as a convolution's channels.
static Quads quads_of(Graph *graph, const Node *node, const Codes *left)
{
    ExprPool *pool = graph->pool;
    Axes axes = {0};
    for (int axis = 0; axis < node->inner.rank; axis++)
        axes_add(&axes, graph_inner_axis(graph, &node->inner, axis));
    Quads quads = {axes_last(&axes)};
    for (int i = 0; i < axes.count; i++)
        if (axis_walked_by(graph, left, axes.variables[i]) >= 0) quads.along = axes.variables[i];
    for (int axis = 0; axis < node->inner.rank; axis++) {
        Expr variable = graph_inner_axis(graph, &node->inner, axis);
        if (variable == quads.along) continue;
        quads.inner.extents[quads.inner.rank++] = node->inner.extents[axis];
        for (int i = 0; i < CODES_IN_WORD; i++)
            bind_variable(&quads.places[i], variable,
                          graph_inner_axis(graph, &quads.inner, quads.inner.rank - 1));
    }
    quads.inner.extents[quads.inner.rank++] = graph_derived_extent(
        graph, index_ceil_divide(pool, variable_extent(quads.along), CODES_IN_WORD));
    Expr word = graph_inner_axis(graph, &quads.inner, quads.inner.rank - 1);
    for (int i = 0; i < CODES_IN_WORD; i++)
        bind_variable(&quads.places[i], quads.along,
                      index_join(pool, word, CODES_IN_WORD, expr_index(pool, i)));
    return quads;
}

// Four values of a byte's formula. Past the axis's end they are zeros.
static Expr word_of(ExprPool *pool, const Quads *quads, Expr byte)
{
    Expr parts[CODES_IN_WORD];
    for (int i = 0; i < CODES_IN_WORD; i++) {
        Expr place = expr_substitute(pool, quads->along, &quads->places[i]);
        parts[i] = expr_guard(pool, expr_less(pool, place, variable_extent(quads->along)),
                              expr_substitute(pool, byte, &quads->places[i]));
    }
    return expr_word(pool, parts);
}

static Expr repeated(ExprPool *pool, Expr byte)
{
    if (expr_is_constant(byte))
        return expr_number(pool, TYPE_INT, (int32_t)((uint8_t)byte->value * (uint32_t)ONES));
    return expr_word(pool, (Expr[]){byte, byte, byte, byte});
}

// The codes as unsigned bytes, in a tensor of words along one of their axes.
static Node *copy_to_words(Words *words, const Codes *codes, int axis)
{
    Graph *graph = words->graph;
    ExprPool *pool = graph->pool;
    const Node *source = codes_node(graph, codes);
    uint32_t key[] = {source->id, CLF_TYPE_INT32, (uint32_t)axis};
    Node *copy = table_get(words->copies, key, sizeof key);
    if (copy) return copy;
    Shape shape = source->shape;
    shape.extents[axis] =
        graph_derived_extent(graph, index_ceil_divide(pool, shape.extents[axis], CODES_IN_WORD));
    Expr at[MAX_AXES], parts[CODES_IN_WORD];
    graph_axes(graph, &shape, at);
    Expr first = index_scale(pool, at[axis], CODES_IN_WORD);
    for (int i = 0; i < CODES_IN_WORD; i++) {
        at[axis] = index_offset(pool, first, i);
        Expr is_real = expr_less(pool, at[axis], source->shape.extents[axis]);
        parts[i] =
            code_as(pool, graph_read(graph, source, at, is_real), source->type, CLF_TYPE_UINT8);
    }
    copy = graph_map(graph, CLF_TYPE_INT32, &shape, expr_word(pool, parts));
    copy->must_be_stored = true;
    table_put(words->copies, key, sizeof key, copy);
    return copy;
}

// Gives the codes that type, in a form whose words can be loaded whole. Weights are packed in any
// case. An input lies as the host gave it, perhaps with channels first.
static void make_loadable(Words *words, Codes *codes, clf_data_type type)
{
    Graph *graph = words->graph;
    Node *node = codes_node(graph, codes);
    if (node->is_constant)
        *codes = codes_converted(graph, *codes, type);
    else if (node->type != type || node_behind_views(graph, node)->kind == NODE_INPUT)
        *codes = codes_copied(graph, words->copies, *codes, type);
}

// Each of these two gives the codes the zero point that goes with its words.
//
// Channels that do not fill whole words, or only one, get a kernel that packs them.
static Expr left_words(Words *words, const Quads *quads, Codes *codes)
{
    Graph *graph = words->graph;
    ExprPool *pool = graph->pool;
    Expr read = codes->codes, mask = read->operands[0], extent = variable_extent(quads->along),
         word;
    int axis = axis_walked_by(graph, codes, quads->along);
    bool is_ragged = index_divisor(extent) % CODES_IN_WORD || expr_is(extent, CODES_IN_WORD);
    if (is_ragged && axis >= 0 && !expr_uses(mask, quads->along)) {
        Expr at[MAX_AXES];
        for (int i = 1; i < read->operand_count; i++)
            at[i - 1] = expr_substitute(pool, read->operands[i], quads->places);
        at[axis] = graph_inner_axis(graph, &quads->inner, quads->inner.rank - 1);
        word = graph_read(graph, copy_to_words(words, codes, axis), at,
                          expr_substitute(pool, mask, quads->places));
        *codes = codes_converted(graph, *codes, CLF_TYPE_UINT8);
    } else {
        make_loadable(words, codes, CLF_TYPE_UINT8);
        if (expr_uses(mask, quads->along))
            return word_of(pool, quads, expr_select(pool, mask, codes->codes, codes->zero));
        word = word_of(pool, quads, codes->codes);
        if (codes->codes->op == OP_READ && expr_is(codes->zero, 0)) return word;
    }
    return expr_select(pool, expr_substitute(pool, mask, quads->places), word,
                       repeated(pool, codes->zero));
}

static Expr right_words(Words *words, const Quads *quads, Codes *codes)
{
    ExprPool *pool = words->graph->pool;
    Expr mask = codes->codes->operands[0];
    make_loadable(words, codes, CLF_TYPE_INT8);
    return word_of(pool, quads, expr_select(pool, mask, codes->codes, codes->zero));
}

// The node's shape, with extents of 1 along the axes that the formula does not use.
static Shape shape_used_by(Graph *graph, const Node *node, Expr formula)
{
    Shape shape = node->shape;
    for (int axis = 0; axis < shape.rank; axis++)
        if (!expr_uses(formula, graph_axis(graph, &shape, axis)))
            shape.extents[axis] = expr_index(graph->pool, 1);
    return shape;
}

// a * b as a node of its own, which is computed only once if both are constant.
static Expr hoisted_product(Graph *graph, const Node *node, Expr a, Expr b)
{
    Expr product = expr_multiply(graph->pool, a, b);
    Shape shape = shape_used_by(graph, node, product);
    return graph_read_broadcast(
        graph, graph_map(graph, exact_storage(product->type), &shape, product), &node->shape);
}

static Expr column_sums(Graph *graph, const Node *node, Expr steps)
{
    Shape shape = shape_used_by(graph, node, steps);
    return graph_read_broadcast(
        graph, graph_window(graph, CLF_TYPE_INT32, &shape, &node->inner, REDUCTION_SUM, steps),
        &node->shape);
}

// A product with a column of ones.
static Expr row_sums(Words *words, const Node *node, const Quads *quads, Expr left)
{
    Graph *graph = words->graph;
    ExprPool *pool = graph->pool;
    Expr key[MAX_AXES + 2] = {left, quads->along};
    for (int axis = 0; axis < quads->inner.rank; axis++) key[2 + axis] = quads->inner.extents[axis];
    Shape shape = shape_used_by(graph, node, left);
    Node *sums = table_get(&words->row_sums, key, sizeof key);
    if (!sums || !shape_equal(&sums->shape, &shape)) {
        Expr ones = word_of(pool, quads, expr_number(pool, TYPE_INT, 1));
        sums = graph_contract(graph, CLF_TYPE_INT32, &shape, &quads->inner, left, ones);
        table_put(&words->row_sums, key, sizeof key, sums);
    }
    return graph_read_broadcast(graph, sums, &node->shape);
}

// A product of floats stays one unless that is slower, or the ints might overflow.
static bool integers_pay(Graph *graph, const Target *target, const Node *node, const Codes *right)
{
    enum { LONGEST_SUM = INT32_MAX / (UINT8_MAX * UINT8_MAX) };
    return target_has_byte_dots(target) && codes_node(graph, right)->is_constant &&
           !node->is_constant &&
           index_product(graph->pool, node->inner.extents, node->inner.rank)->high <= LONGEST_SUM;
}

bool multiply_words(Words *words, const Target *target, Node *node)
{
    Graph *graph = words->graph;
    ExprPool *pool = graph->pool;
    Codes left, right;
    if (!read_as_summed_codes(graph, node->body, &left) ||
        !read_as_summed_codes(graph, node->right, &right))
        return false;
    if (codes_node(graph, &left)->is_constant) {
        Codes weights = left;
        left = right;
        right = weights;
    }
    if (left.scale && !integers_pay(graph, target, node, &right)) return false;
    Quads quads = quads_of(graph, node, &left);
    if (shape_elements(&quads.inner) == 1) return false; // A contraction needs an inner variable.

    Expr right_steps = codes_steps(pool, &right);
    Expr a = left_words(words, &quads, &left);
    Expr b = right_words(words, &quads, &right);
    Expr sum = graph_read_broadcast(
        graph, graph_contract(graph, CLF_TYPE_INT32, &node->shape, &quads.inner, a, b),
        &node->shape);
    // The epilogue joins the kernel that it reads last.
    if (!expr_is(right.zero, 0)) {
        Expr factor = expr_unary(pool, OP_NEGATE, right.zero);
        sum = expr_add(pool, expr_multiply(pool, row_sums(words, node, &quads, a), factor), sum);
    }
    if (!expr_is(left.zero, 0))
        sum = expr_subtract(
            pool, sum,
            hoisted_product(graph, node, column_sums(graph, node, right_steps), left.zero));
    if (left.scale)
        sum = expr_multiply(pool, expr_convert(pool, TYPE_FLOAT, sum),
                            hoisted_product(graph, node, left.scale, right.scale));
    node_become(node, graph_map(graph, node->type, &node->shape, sum));
    return true;
}
