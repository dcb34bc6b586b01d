// Tensor cores' operands come in aligned chunks of eight halves, or else element by element, which
// takes several times as long. This pass gives a product's left whole chunks where its channels
// alone do not. The sum then runs over the gaps too, with both operands masked.
#include "plugin/passes/rewrites/rewrites.h"

#include "opencl/kernel/packing.h"
#include "plugin/blocks/tables.h"

enum {
    FEWEST_ROWS = 64,
    FEWEST_TO_COPY = 1 << 18, // elements, where the copy is a kernel of its own
    PIXEL_HALVES = CHUNK_HALVES / 2,
};

// The left's axis whose coordinate alone uses the variable, or -1.
static int axis_using(const Node *node, Expr variable)
{
    int found = -1;
    for (int i = 1; i < node->body->operand_count; i++) {
        if (!expr_uses(node->body->operands[i], variable)) continue;
        if (found >= 0) return -1;
        found = i - 1;
    }
    return found;
}

// A kernel that copies the left pays only if the product would gather each element several times:
// for its taps, or for several tiles of columns.
static bool pays_to_copy(Graph *graph, const Node *node, const Node *left)
{
    enum { FEW_COLUMNS = 64 };
    Axes columns = axis_roles(graph, node).columns;
    return shape_typical_elements(graph->pool, &left->shape) >= FEWEST_TO_COPY &&
           (inner_axes(graph, node).count > 1 ||
            index_typical(axes_extent(graph->pool, &columns)) > FEW_COLUMNS);
}

// Has the product read a copy of its left, with a gap after each pixel's channels. The copy is free
// where the kernel that computes the left can store it. Axis 0 cannot be padded (graph.h).
static void pad_pixels(Graph *graph, Node *node, int axis, Table *copies)
{
    ExprPool *pool = graph->pool;
    Node *left = graph_node_read(graph, node->body);
    bool is_free = left->body && !node_is_view(graph, left);
    if (!axis || (!is_free && !pays_to_copy(graph, node, left))) return;
    uint32_t key[] = {left->id, (uint32_t)axis};
    Node *copy = table_get(copies, key, sizeof key);
    if (!copy) {
        copy = graph_copy(graph, left);
        copy->must_be_stored = true;
        copy->padded_axis = axis;
        table_put(copies, key, sizeof key, copy);
    }
    int last = node->inner.rank - 1;
    Expr channels = node->inner.extents[last], old = graph_inner_axis(graph, &node->inner, last);
    node->inner.extents[last] = index_round_up(pool, channels, CHUNK_HALVES);
    Expr channel = graph_inner_axis(graph, &node->inner, last);
    Expr exists = expr_less(pool, channel, channels);
    Expr read = graph_read_instead(graph, copy, node->body);
    node->body = expr_guard(pool, exists, expr_replace(pool, read, old, channel));
    node->right = expr_guard(pool, exists, expr_replace(pool, node->right, old, channel));
}

// The window of a network's first convolution, along a line of its picture: an output's tap reads
// the pixel output * stride + tap - padding.
typedef struct {
    int axis, channel_axis; // of the picture
    Expr output, tap;
    int64_t stride, padding;
} Slide;

static bool find_slide(Graph *graph, const Node *node, Slide *slide)
{
    ExprPool *pool = graph->pool;
    Axes rows = axis_roles(graph, node).rows;
    slide->output = axes_last(&rows);
    slide->tap = graph_inner_axis(graph, &node->inner, node->inner.rank - 2);
    slide->axis = axis_using(node, slide->tap);
    if (slide->axis < 0 || slide->axis != axis_using(node, slide->output) ||
        !expr_is_constant(variable_extent(slide->tap)))
        return false;
    Expr at = node->body->operands[1 + slide->axis];
    slide->stride = index_stride(pool, at, slide->output);
    Expr padding =
        expr_subtract(pool, index_join(pool, slide->output, slide->stride, slide->tap), at);
    slide->padding = padding->value;
    return slide->stride > 0 && slide->stride % 2 == 0 && expr_is_constant(padding) &&
           padding->value >= 0;
}

// The picture with its lines last, as so many pixels of four halves, padding included.
static Node *copy_lines(Graph *graph, const Node *picture, const Slide *slide, Expr pixels)
{
    ExprPool *pool = graph->pool;
    Shape shape = picture->shape;
    shape.extents[slide->axis] = shape.extents[slide->channel_axis] = expr_index(pool, 1);
    shape.extents[shape.rank++] = index_scale(
        pool, graph_derived_extent(graph, index_ceil_divide(pool, pixels, 2)), CHUNK_HALVES);
    Expr at[MAX_AXES];
    graph_axes(graph, &shape, at);
    Expr place = at[picture->shape.rank];
    Expr pixel = at[slide->axis] =
        index_offset(pool, index_divide(pool, place, PIXEL_HALVES), -slide->padding);
    Expr channel = at[slide->channel_axis] = index_remainder(pool, place, PIXEL_HALVES);
    Expr exists = expr_and(pool, index_within(pool, pixel, picture->shape.extents[slide->axis]),
                           expr_less(pool, channel, picture->shape.extents[slide->channel_axis]));
    Node *copy = graph_map(graph, picture->type, &shape, graph_read(graph, picture, at, exists));
    copy->must_be_stored = true;
    return copy;
}

// A picture's few channels would leave most of a chunk empty. But with four halves a pixel, a chunk
// holds two neighbouring taps, and at an even stride every window starts on a chunk. So the taps
// along a line and the channels become one inner axis. The copy that this needs pays only for a
// long sum, such as that of 7 x 7 taps, and for many outputs.
static void pair_pixels(Graph *graph, Node *node, int channel_axis)
{
    enum { SHORTEST_SUM = 128, FEWEST_GATHERED = 1 << 23 };
    ExprPool *pool = graph->pool;
    const Node *picture = graph_node_read(graph, node->body);
    Axes rows = axis_roles(graph, node).rows;
    int64_t depth = shape_typical_elements(pool, &node->inner);
    Slide slide = {.channel_axis = channel_axis};
    if (node->inner.rank < 2 || picture->shape.rank == MAX_AXES || depth < SHORTEST_SUM ||
        index_typical(axes_extent(pool, &rows)) < FEWEST_GATHERED / depth ||
        !find_slide(graph, node, &slide))
        return;
    Expr channel = graph_inner_axis(graph, &node->inner, --node->inner.rank);
    Expr length = index_scale(pool, variable_extent(slide.tap), PIXEL_HALVES);
    node->inner.extents[node->inner.rank - 1] = index_round_up(pool, length, CHUNK_HALVES);
    Expr place = graph_inner_axis(graph, &node->inner, node->inner.rank - 1);
    Expr pixels = index_join(pool, index_offset(pool, variable_extent(slide.output), -1),
                             slide.stride, variable_extent(slide.tap));

    // The copy has the padding along a line, so the mask is as at that line's first pixel.
    Bindings first = {0}, split = {0};
    bind_variable(&first, slide.output, expr_index(pool, 0));
    bind_variable(&first, slide.tap, expr_index(pool, slide.padding));
    Expr at[MAX_AXES], exists = expr_less(pool, place, length);
    for (int axis = 0; axis < picture->shape.rank; axis++)
        at[axis] = node->body->operands[1 + axis];
    at[slide.axis] = at[channel_axis] = expr_index(pool, 0);
    at[picture->shape.rank] = index_join(pool, slide.output, slide.stride * PIXEL_HALVES, place);
    node->body =
        graph_read(graph, copy_lines(graph, picture, &slide, pixels), at,
                   expr_and(pool, exists, expr_substitute(pool, node->body->operands[0], &first)));
    bind_variable(&split, slide.tap, index_divide(pool, place, PIXEL_HALVES));
    bind_variable(&split, channel, index_remainder(pool, place, PIXEL_HALVES));
    exists =
        expr_and(pool, exists, expr_less(pool, split.of[channel->id], variable_extent(channel)));
    node->right = expr_guard(pool, exists, expr_substitute(pool, node->right, &split));
}

static void fill_chunks(Graph *graph, Node *node, Table *copies)
{
    enum { FEWEST_CHANNELS = 12 }; // with fewer, too much of the sum would run over the gaps
    Expr channel = graph_inner_axis(graph, &node->inner, node->inner.rank - 1);
    int axis = axis_using(node, channel);
    Axes rows = axis_roles(graph, node).rows;
    if (axis < 0 || node->body->operands[1 + axis] != channel ||
        index_typical(axes_extent(graph->pool, &rows)) < FEWEST_ROWS)
        return;
    Expr channels = variable_extent(channel);
    if (!expr_is_constant(channels) || channels->value % CHUNK_HALVES == 0 ||
        channels != graph_node_read(graph, node->body)->shape.extents[axis])
        return;
    graph->layer = node->layer;
    if (channels->value >= FEWEST_CHANNELS) pad_pixels(graph, node, axis, copies);
    if (channels->value <= PIXEL_HALVES) pair_pixels(graph, node, axis);
}

void align_channels(Graph *graph, const Target *target)
{
    Table copies = {.arena = graph->pool->arena};
    for (size_t i = 0; i < graph->order.count && target_has_tensor_cores(target); i++) {
        Node *node = graph->order.items[i];
        if (node->kind == NODE_CONTRACT && !node->is_constant && node->body->op == OP_READ &&
            product_types(target, node).left == CLF_TYPE_FLOAT16 &&
            !table_read_by(graph, node->right) && formula_is_constant(graph, node->right))
            fill_chunks(graph, node, &copies);
    }
    graph_sort(graph);
}
