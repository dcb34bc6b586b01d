// ArgSort, and Scatter, which sorts its updates so that those of one place lie together.
//
// What is sorted are *words*: longs with a key in their upper half and their own position in the
// lower. No two are equal, so a word's rank is the number of smaller ones, and the sort is stable.
// On a GPU, each kernel merges 16 sorted runs into one: every word counts the smaller ones of each
// run by bisection, and is stored at its rank. Nothing depends on the order in which work-items
// run. A CPU walks each line in order instead (codegen/serial.c), and its Scatter needs no sort.
#include "plugin/lower/layer.h"

#include <math.h>

// The ratio between the size classes of parameters, so that one class has one number of levels.
enum { WAYS = 16 };

#define POSITIONS (INT64_C(1) << 32)

// The lines of tensors along one axis.
typedef struct {
    Graph *graph;
    ExprPool *pool;
    int axis;
    bool are_serial;
} Lines;

static Expr length_of(const Lines *lines, const Node *node)
{
    return node->shape.extents[lines->axis];
}

static Shape with_length(const Lines *lines, const Node *node, Expr length)
{
    Shape shape = node->shape;
    shape.extents[lines->axis] = length;
    return shape;
}

static Expr own_position(const Lines *lines, const Shape *shape)
{
    return graph_axis(lines->graph, shape, lines->axis);
}

// An element of the reader's own line. A position past the end gives the last.
static Expr read_at(const Lines *lines, const Node *node, Expr position)
{
    Expr at[MAX_AXES], last = index_offset(lines->pool, length_of(lines, node), -1);
    graph_axes(lines->graph, &node->shape, at);
    bool is_own = position == at[lines->axis];
    at[lines->axis] = is_own ? position : expr_minimum(lines->pool, position, last);
    return graph_read(lines->graph, node, at, NULL);
}

static Expr read_own(const Lines *lines, const Node *node)
{
    return read_at(lines, node, own_position(lines, &node->shape));
}

static bool is_at_most(const Lines *lines, Expr a, Expr b)
{
    ExprPool *pool = lines->pool;
    return size_at_most(&pool->symbols, index_size(pool, a), index_size(pool, b));
}

static void require_int_positions(const Lines *lines, Expr length)
{
    if (!is_at_most(lines, length, expr_index(lines->pool, INT32_MAX)))
        arena_escape(lines->pool->arena, CLF_UNSUPPORTED,
                     "an axis of more than %d elements cannot be sorted or scattered to",
                     INT32_MAX);
}

// Words.

static Expr long_number(ExprPool *pool, int64_t value)
{
    return expr_number(pool, TYPE_LONG, value);
}

static Expr lower_half(ExprPool *pool, Expr word)
{
    return expr_and(pool, word, long_number(pool, POSITIONS - 1));
}

static Expr upper_half(ExprPool *pool, Expr word)
{
    Expr multiple = expr_and(pool, word, long_number(pool, -POSITIONS));
    return expr_divide(pool, multiple, long_number(pool, POSITIONS));
}

// The key fits an int.
static Expr word_of(ExprPool *pool, Expr key, Expr position)
{
    key = expr_multiply(pool, expr_convert(pool, TYPE_LONG, key), long_number(pool, POSITIONS));
    return expr_add(pool, key, expr_convert(pool, TYPE_LONG, position));
}

static Node *number_keys(const Lines *lines, const Shape *shape, Expr key)
{
    return graph_map(lines->graph, CLF_TYPE_INT64, shape,
                     word_of(lines->pool, key, own_position(lines, shape)));
}

// Where in a line of `source` a word came from.
static Expr origin_of(const Lines *lines, Expr word, const Node *source)
{
    return expr_check(lines->pool, lower_half(lines->pool, word), length_of(lines, source),
                      lines->graph->layer);
}

// Sorting.

// How many of the sorted run that starts at `first` are smaller than the reader's own word.
static Expr count_smaller(const Lines *lines, const Node *words, Expr first, Expr run)
{
    ExprPool *pool = lines->pool;
    Expr end = expr_minimum(pool, expr_add(pool, first, run), length_of(lines, words));
    Expr count = expr_index(pool, 0);
    int64_t step = 1;
    while (2 * step <= run->high) step *= 2;
    for (; step; step /= 2) {
        Expr probe = index_offset(pool, expr_add(pool, first, count), step - 1);
        Expr is_smaller =
            expr_and(pool, expr_less(pool, probe, end),
                     expr_less(pool, read_at(lines, words, probe), read_own(lines, words)));
        count =
            expr_add(pool, count,
                     expr_select(pool, is_smaller, expr_index(pool, step), expr_index(pool, 0)));
    }
    return expr_convert(pool, TYPE_INT, count);
}

// Merges each `ways` runs, and keeps the first `kept` words of the result.
static Node *merge(const Lines *lines, const Node *words, Expr run, Expr ways, Expr group,
                   Expr kept, Expr new_length)
{
    Graph *graph = lines->graph;
    ExprPool *pool = lines->pool;
    Shape inner = {1, {ways}}, merged = with_length(lines, words, new_length);
    Expr way = index_join(pool, group, WAYS, graph_inner_axis(graph, &inner, 0));
    Node *ranks = graph_window(graph, CLF_TYPE_INT32, &words->shape, &inner, REDUCTION_SUM,
                               count_smaller(lines, words, expr_multiply(pool, way, run), run));
    Expr rank = read_own(lines, ranks);
    Expr start = expr_convert(pool, TYPE_INT, expr_multiply(pool, group, kept));
    return graph_arrange(graph, &merged, words, lines->axis, expr_add(pool, start, rank),
                         expr_less(pool, rank, expr_convert(pool, TYPE_INT, kept)));
}

// The `count` smallest words of each line, in order. No run grows longer than that.
static Node *merge_sort(const Lines *lines, Node *words, Expr count)
{
    Graph *graph = lines->graph;
    ExprPool *pool = lines->pool;
    if (expr_is(length_of(lines, words), 1)) return words;
    for (Expr run = expr_index(pool, 1);;) {
        Expr length = length_of(lines, words), span = index_scale(pool, run, WAYS);
        if (is_at_most(lines, length, span)) {
            Expr ways = expr_divide(pool, index_offset(pool, expr_add(pool, length, run), -1), run);
            return merge(lines, words, run, graph_derived_extent(graph, ways), expr_index(pool, 0),
                         count, count);
        }
        Expr kept = span;
        if (is_at_most(lines, count, span)) {
            Expr whole = expr_multiply(pool, expr_divide(pool, length, span), count);
            Expr rest = expr_minimum(pool, expr_remainder(pool, length, span), count);
            length = graph_derived_extent(graph, expr_add(pool, whole, rest));
            kept = count;
        }
        Expr group = expr_divide(pool, own_position(lines, &words->shape), span);
        words = merge(lines, words, run, expr_index(pool, WAYS), group, kept, length);
        run = kept;
    }
}

// Past the line's end it is larger than any word, and still equal to none.
static Expr word_or_filler(const Lines *lines, const Node *words, Expr position)
{
    ExprPool *pool = lines->pool;
    return expr_select(pool, expr_less(pool, position, length_of(lines, words)),
                       read_at(lines, words, position),
                       word_of(pool, expr_index(pool, INT32_MAX), position));
}

// Deals the words out into piles of `height`. The `count` smallest words all lie in the `count`
// piles with the smallest minima, so only those are returned.
static Node *shortlist(const Lines *lines, const Node *words, Expr count, int64_t height)
{
    Graph *graph = lines->graph;
    ExprPool *pool = lines->pool;
    Expr piles =
        graph_derived_extent(graph, index_ceil_divide(pool, length_of(lines, words), height));
    Shape shape = with_length(lines, words, piles), inner = {1, {expr_index(pool, height)}};
    Expr member = expr_add(pool, expr_multiply(pool, graph_inner_axis(graph, &inner, 0), piles),
                           own_position(lines, &shape));
    Node *minima = graph_window(graph, CLF_TYPE_INT64, &shape, &inner, REDUCTION_MIN,
                                word_or_filler(lines, words, member));
    Node *best = merge_sort(lines, minima, count);

    shape =
        with_length(lines, words, graph_derived_extent(graph, index_scale(pool, count, height)));
    Expr position = own_position(lines, &shape);
    Expr minimum = read_at(lines, best, index_divide(pool, position, height));
    member = expr_add(pool, expr_multiply(pool, index_remainder(pool, position, height), piles),
                      expr_remainder(pool, origin_of(lines, minimum, words), piles));
    return graph_map(graph, CLF_TYPE_INT64, &shape, word_or_filler(lines, words, member));
}

// The words are a map, which is computed on the way and never stored.
static Node *smallest_in_order(const Lines *lines, const Node *words, Expr count)
{
    Shape shape = with_length(lines, words, count), inner = {1, {length_of(lines, words)}};
    return graph_smallest(lines->graph, &shape, lines->axis, &inner,
                          expr_replace(lines->pool, words->body, own_position(lines, &words->shape),
                                       graph_inner_axis(lines->graph, &inner, 0)));
}

// For k of n words, piles of sqrt(n / k) leave two sorts of sqrt(n k) words.
static Node *smallest(const Lines *lines, Node *words, Expr count)
{
    enum { LEAST_HEIGHT = 4, LEAST_LENGTH = WAYS * WAYS };
    Expr length = length_of(lines, words);
    require_int_positions(lines, length);
    if (expr_is(length, 1)) return words;
    if (lines->are_serial) return smallest_in_order(lines, words, count);
    int64_t height = 1, typical = index_typical(length);
    while (4 * height * height * index_typical(count) <= typical) height *= 2;
    if (height >= LEAST_HEIGHT && typical > LEAST_LENGTH &&
        is_at_most(lines, index_scale(lines->pool, count, height), length))
        words = shortlist(lines, words, count, height);
    return merge_sort(lines, words, count);
}

// ArgSort.

// An integer that is ordered as ArgSort orders the elements.
static Expr key_of(const Layer *layer, Expr x)
{
    enum { INFINITY_BITS = 0x7f800000 };
    ExprPool *pool = layer->pool;
    if (x->type == TYPE_FLOAT) {
        x = expr_narrow(pool, layer->inputs[0]->type, x);
        Expr bits = expr_bit_call(pool, TYPE_INT, "bits", &x, 1);
        Expr magnitude = expr_and(pool, bits, expr_number(pool, TYPE_INT, INT32_MAX));
        Expr nan = expr_number(pool, TYPE_INT, INFINITY_BITS + 1);
        Expr number = expr_select(pool, expr_less(pool, bits, expr_number(pool, TYPE_INT, 0)),
                                  expr_unary(pool, OP_NEGATE, magnitude), magnitude);
        x = expr_select(pool, expr_less(pool, magnitude, nan), number, nan);
    }
    if (x->type == TYPE_ULONG)
        x = expr_binary(pool, OP_XOR, expr_convert(pool, TYPE_LONG, x),
                        long_number(pool, INT64_MIN));
    return layer->descriptor.arg_sort.descending ? expr_unary(pool, OP_NOT, x) : x;
}

// A word has no room for a long's key. So all are sorted by their lower halves, and then by their
// upper ones.
static Expr position_among_longs(const Layer *layer, const Lines *lines, Expr count)
{
    ExprPool *pool = layer->pool;
    const Node *x = layer->inputs[0];
    Expr low = lower_half(pool, key_of(layer, read_own(lines, x)));
    low = expr_add(pool, low, long_number(pool, INT32_MIN));
    Node *by_low = smallest(lines, number_keys(lines, &x->shape, low), length_of(lines, x));
    Expr moved = read_at(lines, x, origin_of(lines, read_own(lines, by_low), x));
    Expr high = upper_half(pool, key_of(layer, moved));
    Node *sorted = smallest(lines, number_keys(lines, &x->shape, high), count);
    return lower_half(pool, read_at(lines, by_low, origin_of(lines, read_own(lines, sorted), x)));
}

Node *lower_arg_sort(const Layer *layer)
{
    Node *x = layer->inputs[0];
    Lines lines = {layer->graph, layer->pool,
                   resolve_axis(layer->descriptor.arg_sort.axis, x->shape.rank),
                   target_is_cpu(layer->target)};
    Expr count = output_shape(layer).extents[lines.axis];
    Shape shape = with_length(&lines, x, count);
    if (is_long_type(computed_type(x->type)))
        return output_map(layer, &shape, position_among_longs(layer, &lines, count));
    x->decides |= computed_type(x->type) == TYPE_FLOAT;
    Node *words = number_keys(&lines, &x->shape, key_of(layer, read_own(&lines, x)));
    Node *sorted = smallest(&lines, words, count);
    return output_map(layer, &shape, lower_half(layer->pool, read_own(&lines, sorted)));
}

// Scatter.

static const Reduction reductions[] = {[CLF_SCATTER_SUM] = REDUCTION_SUM,
                                       [CLF_SCATTER_PRODUCT] = REDUCTION_PRODUCT,
                                       [CLF_SCATTER_MAX] = REDUCTION_MAX,
                                       [CLF_SCATTER_MIN] = REDUCTION_MIN};

// Whether the reader's own word has the key of the one at that position.
static Expr has_key_of(const Lines *lines, const Node *words, Expr position)
{
    ExprPool *pool = lines->pool;
    return expr_equal(pool, upper_half(pool, read_own(lines, words)),
                      upper_half(pool, read_at(lines, words, position)));
}

// The last element of each block of WAYS.
static Node *block_ends(const Lines *lines, const Node *node, Expr blocks)
{
    Shape shape = with_length(lines, node, blocks);
    Expr end = index_join(lines->pool, own_position(lines, &shape), WAYS,
                          expr_index(lines->pool, WAYS - 1));
    return graph_map(lines->graph, node->type, &shape, read_at(lines, node, end));
}

// Combines each value with the earlier ones of its key: first within its block, and then with what
// the same scan gives for the end of the block before. The work is linear in the length.
static Node *scan_by_key(const Lines *lines, const Node *words, const Node *values,
                         Reduction reduction)
{
    Graph *graph = lines->graph;
    ExprPool *pool = lines->pool;
    Expr length = length_of(lines, values), position = own_position(lines, &values->shape);
    Expr identity = reduction_identity(pool, reduction, values->type);
    Expr block = index_divide(pool, position, WAYS), start = index_scale(pool, block, WAYS);
    Shape inner = {1, {expr_index(pool, min_of(WAYS, length->high))}};
    Expr other = expr_add(pool, start, graph_inner_axis(graph, &inner, 0));
    Expr counts = expr_and(pool, expr_binary(pool, OP_LESS_EQUAL, other, position),
                           has_key_of(lines, words, other));
    Node *within = graph_window(graph, values->type, &values->shape, &inner, reduction,
                                expr_select(pool, counts, read_at(lines, values, other), identity));
    if (is_at_most(lines, length, expr_index(pool, WAYS))) return within;

    Expr blocks = graph_derived_extent(graph, index_ceil_divide(pool, length, WAYS));
    Node *ends = scan_by_key(lines, block_ends(lines, words, blocks),
                             block_ends(lines, within, blocks), reduction);
    Expr zero = expr_index(pool, 0),
         before = expr_maximum(pool, index_offset(pool, block, -1), zero);
    Expr continues = expr_and(
        pool, expr_less(pool, zero, block),
        has_key_of(lines, words, index_join(pool, before, WAYS, expr_index(pool, WAYS - 1))));
    Expr carried = expr_select(pool, continues, read_at(lines, ends, before), identity);
    return graph_map(graph, values->type, &values->shape,
                     reduction_combine(pool, reduction, carried, read_own(lines, within)));
}

// For each update, in the sorted order: x's element, combined with its updates so far.
static Node *accumulate(const Layer *layer, const Lines *lines, const Node *sorted, Node *updates)
{
    ExprPool *pool = layer->pool;
    Reduction reduction = reductions[layer->descriptor.scatter.operation];
    const Node *x = layer->inputs[0], *totals = scan_by_key(lines, sorted, updates, reduction);
    Expr at[MAX_AXES];
    graph_axes(layer->graph, &updates->shape, at);
    at[lines->axis] = expr_check(pool, upper_half(pool, read_own(lines, sorted)),
                                 length_of(lines, x), layer->graph->layer);
    return output_map(layer, &updates->shape,
                      reduction_combine(pool, reduction, graph_read(layer->graph, x, at, NULL),
                                        read_own(lines, totals)));
}

// Sums and products gather in the result's own memory, so there they are float32.
static Node *scatter_in_order(const Layer *layer, int axis)
{
    Graph *graph = layer->graph;
    Node *x = layer->inputs[0];
    const Node *updates = layer->inputs[1];
    uint32_t operation = layer->descriptor.scatter.operation;
    const Reduction *reduction = operation == CLF_SCATTER_REPLACE ? NULL : &reductions[operation];
    bool rounds = computed_type(x->type) == TYPE_FLOAT &&
                  (operation == CLF_SCATTER_SUM || operation == CLF_SCATTER_PRODUCT);
    if (rounds && x->type != CLF_TYPE_FLOAT32)
        x = graph_map(graph, CLF_TYPE_FLOAT32, &x->shape,
                      graph_read_broadcast(graph, x, &x->shape));
    Expr index = graph_read_broadcast(graph, layer->inputs[2], &updates->shape);
    Node *result = graph_scatter(graph, x, updates, axis, index, reduction);
    result->decides = rounds;
    if (result->type == layer->output->type) return result;
    return output_map(layer, &x->shape, graph_read_broadcast(graph, result, &x->shape));
}

// Only the last update of each place is stored, so no two stores meet. Indices that are broadcast
// are sorted once for all the lines that share them.
Node *lower_scatter(const Layer *layer)
{
    Graph *graph = layer->graph;
    ExprPool *pool = layer->pool;
    Node *x = layer->inputs[0];
    const Node *updates = layer->inputs[1], *indices = layer->inputs[2];
    if (!shape_elements(&updates->shape)) return x;
    Lines lines = {graph, pool, resolve_axis(layer->descriptor.scatter.axis, x->shape.rank)};
    require_int_positions(&lines, length_of(&lines, x));
    if (target_is_cpu(layer->target)) return scatter_in_order(layer, lines.axis);
    Expr count = length_of(&lines, updates);
    Shape shape = updates->shape;
    for (int axis = 0; axis < shape.rank; axis++)
        if (axis != lines.axis && expr_is(indices->shape.extents[axis], 1))
            shape.extents[axis] = expr_index(pool, 1);
    Expr place = expr_check(pool, graph_read_broadcast(graph, indices, &shape),
                            length_of(&lines, x), graph->layer);
    Node *sorted = smallest(&lines, number_keys(&lines, &shape, place), count);

    Expr word = read_own(&lines, sorted);
    Node *values = graph_map(graph, working_type(x->type), &updates->shape,
                             read_at(&lines, updates, origin_of(&lines, word, updates)));
    if (layer->descriptor.scatter.operation != CLF_SCATTER_REPLACE)
        values = accumulate(layer, &lines, sorted, values);
    Expr next = index_offset(pool, own_position(&lines, &shape), 1);
    Expr is_outdone =
        expr_and(pool, expr_less(pool, next, count), has_key_of(&lines, sorted, next));
    return graph_update(graph, x, values, lines.axis, upper_half(pool, word),
                        expr_unary(pool, OP_NOT, is_outdone));
}
