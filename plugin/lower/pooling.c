// Pooling2d and Pooling3d.
#include "plugin/lower/spatial.h"

static Expr pooled_term(const Layer *layer, Expr x)
{
    return layer->descriptor.pooling.type == CLF_POOLING_L2 ? value_square(layer->pool, x) : x;
}

// Average or L2, from the sum of the terms.
static Node *divide_sums(const Layer *layer, const Node *sums, Expr count)
{
    ExprPool *pool = layer->pool;
    Expr divisor = expr_convert(pool, TYPE_FLOAT, count);
    Expr mean = expr_divide(pool, graph_read_broadcast(layer->graph, sums, &sums->shape), divisor);
    bool is_l2 = layer->descriptor.pooling.type == CLF_POOLING_L2;
    return output_map(layer, &sums->shape, is_l2 ? float_call(pool, "sqrt", mean) : mean);
}

static Node *zero_if_empty(const Layer *layer, const Node *maxima, Expr count)
{
    ExprPool *pool = layer->pool;
    Expr maximum = graph_read_broadcast(layer->graph, maxima, &maxima->shape);
    Expr body = expr_select(pool, expr_less(pool, expr_index(pool, 0), count), maximum,
                            expr_number(pool, maximum->type, 0));
    return graph_map(layer->graph, maxima->type, &maxima->shape, body);
}

static bool is_global(const Layer *layer, Image image)
{
    const clf_pooling_descriptor *descriptor = &layer->descriptor.pooling;
    if (!descriptor->stride[0]) return true;
    for (int i = 0; i < image.rank; i++) {
        Expr extent = layer->inputs[0]->shape.extents[image.first_spatial + i];
        if (descriptor->pad_before[i] || descriptor->pad_after[i] || descriptor->dilation[i] != 1 ||
            !expr_is(extent, descriptor->window[i]))
            return false;
    }
    return true;
}

static Node *pool_globally(const Layer *layer, Image image)
{
    const Node *input = layer->inputs[0];
    uint32_t axes = ((1u << image.rank) - 1) << image.first_spatial;
    Rows rows = rows_split(layer->graph, &input->shape, axes, true);
    Expr term = pooled_term(layer, rows_element(&rows, input));
    Expr count = rows_length(&rows);
    if (layer->descriptor.pooling.type != CLF_POOLING_MAX)
        return divide_sums(layer, rows_reduce(&rows, CLF_TYPE_FLOAT32, REDUCTION_SUM, term), count);
    return rows_reduce(&rows, layer->output->type, REDUCTION_MAX, term);
}

// How many taps of the window that starts at `start` lie before `limit`.
static Expr taps_before(ExprPool *pool, const Slide *slide, Expr window, Expr start, Expr limit)
{
    Expr distance = expr_maximum(pool, expr_subtract(pool, limit, start), expr_index(pool, 0));
    return expr_minimum(pool, index_ceil_divide(pool, distance, slide->dilation), window);
}

// Along one axis, the number of taps that an average divides by.
static Expr count_taps(const Layer *layer, int i, const Slide *slide, Expr output, Expr extent)
{
    ExprPool *pool = layer->pool;
    const clf_pooling_descriptor *descriptor = &layer->descriptor.pooling;
    Expr window = expr_index(pool, descriptor->window[i]), zero = expr_index(pool, 0);
    Expr start = slide_position(pool, slide, output, zero);
    if (slide->stays_inside) return window;
    if (descriptor->type == CLF_POOLING_MAX || descriptor->padding_method == CLF_PADDING_EXCLUDE)
        return expr_subtract(pool, taps_before(pool, slide, window, start, extent),
                             taps_before(pool, slide, window, start, zero));
    if (descriptor->rounding == CLF_ROUNDING_FLOOR) return window;
    Expr padded_end = index_offset(pool, extent, descriptor->pad_after[i]);
    return taps_before(pool, slide, window, start, padded_end);
}

// A window misses the input if it fits in the padding, or if the input fits between two taps.
static bool may_miss_input(ExprPool *pool, const clf_pooling_descriptor *descriptor, int i,
                           Expr extent)
{
    int64_t span = (int64_t)descriptor->dilation[i] * (descriptor->window[i] - 1) + 1;
    return max_of(descriptor->pad_before[i], descriptor->pad_after[i]) >= span ||
           size_less(&pool->symbols, index_size(pool, extent), size_fixed(descriptor->dilation[i]));
}

static Node *pool_windows(const Layer *layer, Image image)
{
    Graph *graph = layer->graph;
    ExprPool *pool = layer->pool;
    const clf_pooling_descriptor *descriptor = &layer->descriptor.pooling;
    const Node *input = layer->inputs[0];
    Shape shape = output_shape(layer), inner = {0};
    Expr at[MAX_AXES], mask = expr_bool(pool, true), count = expr_index(pool, 1);
    bool may_be_empty = false;
    graph_axes(graph, &shape, at);
    for (int i = 0; i < image.rank; i++) {
        int axis = image.first_spatial + i;
        Expr extent = input->shape.extents[axis];
        Slide slide = {descriptor->stride[i], descriptor->dilation[i], descriptor->pad_before[i],
                       .stays_inside = !descriptor->pad_before[i] && !descriptor->pad_after[i] &&
                                       descriptor->rounding == CLF_ROUNDING_FLOOR};
        count = expr_multiply(pool, count, count_taps(layer, i, &slide, at[axis], extent));
        Expr taps = expr_index(pool, descriptor->window[i]);
        slide_drop_taps(pool, &slide, &taps, extent, at[axis]);
        shape_append(&inner, taps);
        at[axis] = slide_position(pool, &slide, at[axis], graph_inner_axis(graph, &inner, i));
        mask = slide_mask(pool, &slide, mask, at[axis], extent);
        may_be_empty |= may_miss_input(pool, descriptor, i, extent);
    }

    Expr term = pooled_term(layer, graph_read(graph, input, at, mask));
    if (descriptor->type != CLF_POOLING_MAX) {
        Node *sums = graph_window(graph, CLF_TYPE_FLOAT32, &shape, &inner, REDUCTION_SUM, term);
        // A window with nothing in it gives 0.
        return divide_sums(layer, sums, expr_maximum(pool, count, expr_index(pool, 1)));
    }
    clf_data_type type = layer->output->type;
    term = expr_select(pool, mask, term, reduction_identity(pool, REDUCTION_MAX, type));
    Node *maxima = graph_window(graph, type, &shape, &inner, REDUCTION_MAX, term);
    return may_be_empty ? zero_if_empty(layer, maxima, count) : maxima;
}

Node *lower_pooling(const Layer *layer)
{
    Image image = image_axes(layer->descriptor.pooling.layout);
    return is_global(layer, image) ? pool_globally(layer, image) : pool_windows(layer, image);
}
