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
    // Two tiles that overlap must store the same bits. One of them may know a count that varies,
    // and would then multiply by its reciprocal.
    if (count->variables) mean = expr_exact_if_quotient(pool, mean);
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

static Slide slide_along(const clf_pooling_descriptor *descriptor, int i)
{
    return (Slide){descriptor->stride[i], descriptor->dilation[i], descriptor->pad_before[i],
                   .stays_inside = !descriptor->pad_before[i] && !descriptor->pad_after[i] &&
                                   descriptor->rounding == CLF_ROUNDING_FLOOR};
}

// The maxima or sums of `source` along the spatial axes from `first` to before `end`.
static Node *reduce_windows(const Layer *layer, Image image, const Node *source, int first, int end)
{
    Graph *graph = layer->graph;
    ExprPool *pool = layer->pool;
    const clf_pooling_descriptor *descriptor = &layer->descriptor.pooling;
    Shape shape = output_shape(layer), inner = {0};
    for (int axis = image.first_spatial + end; axis < image.first_spatial + image.rank; axis++)
        shape.extents[axis] = source->shape.extents[axis];
    Expr at[MAX_AXES], mask = expr_bool(pool, true);
    graph_axes(graph, &shape, at);
    for (int i = first; i < end; i++) {
        int axis = image.first_spatial + i;
        Expr extent = source->shape.extents[axis], taps = expr_index(pool, descriptor->window[i]);
        Slide slide = slide_along(descriptor, i);
        slide_drop_taps(pool, &slide, &taps, extent, at[axis]);
        Expr tap = graph_inner_axis(graph, &inner, shape_append(&inner, taps));
        at[axis] = slide_position(pool, &slide, at[axis], tap);
        mask = slide_mask(pool, &slide, mask, at[axis], extent);
    }
    Expr term = graph_read(graph, source, at, mask);
    if (descriptor->type != CLF_POOLING_MAX)
        return graph_window(graph, CLF_TYPE_FLOAT32, &shape, &inner, REDUCTION_SUM,
                            first == 0 ? pooled_term(layer, term) : term);
    clf_data_type type = layer->output->type;
    term = expr_select(pool, mask, term, reduction_identity(pool, REDUCTION_MAX, type));
    return graph_window(graph, type, &shape, &inner, REDUCTION_MAX, term);
}

// A window is separable: one pass along each axis takes the sum of their taps, not the product.
// That pays where large windows overlap, though each further pass goes through memory.
static bool separating_pays(const Layer *layer, Image image)
{
    enum { CPU_PASS = 12, GPU_PASS = 48 }; // what a further pass costs an output, in taps
    const uint32_t *window = layer->descriptor.pooling.window;
    Shape output = output_shape(layer);
    double together = window[0], apart = together;
    for (int i = 1, axis = image.first_spatial + 1; i < image.rank; i++, axis++) {
        if (together > 1 && window[i] > 1)
            apart += target_is_cpu(layer->target) ? CPU_PASS : GPU_PASS;
        // The earlier passes see this axis before it is shortened.
        double shortening = (double)index_typical(layer->inputs[0]->shape.extents[axis]) /
                            (double)max_of(index_typical(output.extents[axis]), 1);
        apart = apart * shortening + window[i];
        together *= window[i];
    }
    return apart < together;
}

// An axis of one tap needs no pass of its own.
static int end_of_pass(const Layer *layer, Image image, int first)
{
    const uint32_t *window = layer->descriptor.pooling.window;
    int end = first;
    for (bool has_taps = false; end < image.rank && !(has_taps && window[end] > 1); end++)
        has_taps |= window[end] > 1;
    return end;
}

static Node *reduce_all_axes(const Layer *layer, Image image)
{
    int end = separating_pays(layer, image) ? end_of_pass(layer, image, 0) : image.rank;
    Node *result = reduce_windows(layer, image, layer->inputs[0], 0, end);
    for (int first = end; first < image.rank; first = end) {
        // As halves, sums could overflow where their mean does not.
        result->is_partial = layer->descriptor.pooling.type != CLF_POOLING_MAX;
        end = end_of_pass(layer, image, first);
        result = reduce_windows(layer, image, result, first, end);
    }
    return result;
}

static Node *pool_windows(const Layer *layer, Image image)
{
    ExprPool *pool = layer->pool;
    const clf_pooling_descriptor *descriptor = &layer->descriptor.pooling;
    Node *result = reduce_all_axes(layer, image);
    Expr count = expr_index(pool, 1);
    bool may_be_empty = false;
    for (int i = 0; i < image.rank; i++) {
        int axis = image.first_spatial + i;
        Expr extent = layer->inputs[0]->shape.extents[axis];
        Expr output = graph_axis(layer->graph, &result->shape, axis);
        Slide slide = slide_along(descriptor, i);
        count = expr_multiply(pool, count, count_taps(layer, i, &slide, output, extent));
        may_be_empty |= may_miss_input(pool, descriptor, i, extent);
    }
    // A window with nothing in it gives 0.
    if (descriptor->type != CLF_POOLING_MAX)
        return divide_sums(layer, result, expr_maximum(pool, count, expr_index(pool, 1)));
    return may_be_empty ? zero_if_empty(layer, result, count) : result;
}

Node *lower_pooling(const Layer *layer)
{
    Image image = image_axes(layer->descriptor.pooling.layout);
    return is_global(layer, image) ? pool_globally(layer, image) : pool_windows(layer, image);
}
