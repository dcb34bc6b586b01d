// Convolutions, as contractions whose reads do the unfolding: plain, grouped, depthwise, 3-D and
// transposed.
#include "plugin/lower/spatial.h"

// A sum of products in the making.
typedef struct {
    const Layer *layer;
    Image image;
    Shape shape, inner;
    Expr at_input[MAX_AXES], at_weights[MAX_AXES];
    Expr input_mask, weights_mask;
} Convolution;

static Convolution convolution_start(const Layer *layer)
{
    Expr always = expr_bool(layer->pool, true);
    return (Convolution){.layer = layer,
                         .image = image_axes(layer->descriptor.convolution.layout),
                         .input_mask = always,
                         .weights_mask = always};
}

static Expr add_axis(Convolution *convolution, Expr extent)
{
    int axis = shape_append(&convolution->shape, extent);
    return graph_axis(convolution->layer->graph, &convolution->shape, axis);
}

static Expr add_inner_axis(Convolution *convolution, Expr extent)
{
    int axis = shape_append(&convolution->inner, extent);
    return graph_inner_axis(convolution->layer->graph, &convolution->inner, axis);
}

static Expr input_extent(const Convolution *convolution, int axis)
{
    return convolution->layer->inputs[0]->shape.extents[axis];
}

static Expr weights_extent(const Convolution *convolution, int axis)
{
    return convolution->layer->inputs[1]->shape.extents[axis];
}

static Expr one_share(const Convolution *convolution, Expr extent, int64_t groups)
{
    Graph *graph = convolution->layer->graph;
    return groups == 1 ? extent
                       : graph_derived_extent(graph, index_divide(graph->pool, extent, groups));
}

static Node *sum_products(const Convolution *convolution, bool is_window)
{
    const Layer *layer = convolution->layer;
    Graph *graph = layer->graph;
    clf_data_type type = layer->output->type;
    Expr x = graph_read(graph, layer->inputs[0], convolution->at_input, convolution->input_mask);
    Expr weight =
        graph_read(graph, layer->inputs[1], convolution->at_weights, convolution->weights_mask);
    if (is_window)
        return graph_window(graph, type, &convolution->shape, &convolution->inner, REDUCTION_SUM,
                            expr_multiply(layer->pool, x, weight));
    return graph_contract(graph, type, &convolution->shape, &convolution->inner, x, weight);
}

static Node *add_bias(const Convolution *convolution, Node *sums)
{
    const Layer *layer = convolution->layer;
    if (!layer->descriptor.convolution.bias_enabled) return sums;
    Expr channel = graph_axis(layer->graph, &sums->shape, convolution->image.channel);
    Expr bias = read_vector(layer->graph, layer->inputs[2], channel);
    Expr sum = graph_read_broadcast(layer->graph, sums, &sums->shape);
    return output_map(layer, &sums->shape, expr_add(layer->pool, sum, bias));
}

static Shape convolved_shape(const Convolution *convolution, Expr channels)
{
    Shape shape = output_shape(convolution->layer);
    shape.extents[0] = input_extent(convolution, 0);
    shape.extents[convolution->image.channel] = channels;
    return shape;
}

// Slides the taps along the spatial axes, which begin at these places in the sums and the weights.
static void slide_window(Convolution *convolution, int first_axis, int first_weights_axis)
{
    const Layer *layer = convolution->layer;
    const clf_convolution_descriptor *descriptor = &layer->descriptor.convolution;
    for (int i = 0; i < convolution->image.rank; i++) {
        int axis = convolution->image.first_spatial + i;
        Slide slide = {descriptor->stride[i], descriptor->dilation[i], descriptor->pad_before[i],
                       .stays_inside = !descriptor->pad_before[i] && !descriptor->pad_after[i]};
        Expr output = graph_axis(layer->graph, &convolution->shape, first_axis + i);
        Expr taps = weights_extent(convolution, first_weights_axis + i);
        int64_t first =
            slide_drop_taps(layer->pool, &slide, &taps, input_extent(convolution, axis), output);
        Expr tap = add_inner_axis(convolution, taps);
        Expr position = slide_position(layer->pool, &slide, output, tap);
        convolution->at_weights[first_weights_axis + i] = index_offset(layer->pool, tap, first);
        convolution->at_input[axis] = position;
        convolution->input_mask = slide_mask(layer->pool, &slide, convolution->input_mask, position,
                                             input_extent(convolution, axis));
    }
}

// For groups of one input channel, or of a few. The two layer types' weights differ in where the
// output channel is.
static Node *convolve_in_window(Convolution *convolution, int weights_channel,
                                int first_weights_axis, int64_t inputs)
{
    Graph *graph = convolution->layer->graph;
    Image image = convolution->image;
    Expr outputs = weights_extent(convolution, weights_channel);
    ExprPool *pool = graph->pool;
    int64_t group_outputs = index_pin(pool, expr_divide(pool, index_scale(pool, outputs, inputs),
                                                        input_extent(convolution, image.channel)));
    convolution->shape = convolved_shape(convolution, outputs);

    graph_axes(graph, &convolution->shape, convolution->at_input);
    Expr channel = convolution->at_input[image.channel];
    for (int axis = 0; axis < convolution->shape.rank; axis++)
        convolution->at_weights[axis] = axis == weights_channel ? channel : expr_index(pool, 0);
    slide_window(convolution, image.first_spatial, first_weights_axis);
    Expr within = expr_index(pool, 0);
    if (inputs > 1)
        within = convolution->at_weights[image.channel] =
            add_inner_axis(convolution, expr_index(pool, inputs));
    convolution->at_input[image.channel] =
        index_join(pool, index_divide(pool, channel, group_outputs), inputs, within);
    return sum_products(convolution, true);
}

// The last inner axis should be one along which whole vectors can be read. That is the channels,
// unless they are an image's few planes, as when it is cut into patches. A CPU's vectors need
// no alignment.
static bool sums_along_rows(const Convolution *convolution, Expr channels)
{
    enum { VECTOR = 4 };
    Image image = convolution->image;
    Expr taps = weights_extent(convolution, image.first_spatial + image.rank - 1);
    return image.channel < image.first_spatial && channels->high < VECTOR &&
           (target_is_cpu(convolution->layer->target) || index_divisor(taps) % VECTOR == 0);
}

// A GPU's tiles have 32 columns or more, and its operands come in chunks of 8 channels. So narrow
// groups are merged, with weights of 0 between them. An infinite input then makes NaNs in the
// groups beside its own, which only precision fp16 allows.
static int64_t groups_to_merge(const Convolution *convolution)
{
    enum { TILE_COLUMNS = 32 };
    const Layer *layer = convolution->layer;
    Expr outputs = weights_extent(convolution, 0),
         inputs = weights_extent(convolution, convolution->image.channel);
    int64_t groups = layer->descriptor.convolution.groups;
    if (layer->target->precision != PRECISION_FP16 || !target_has_tensor_cores(layer->target) ||
        !expr_is_constant(outputs) || !expr_is_constant(inputs) || inputs->value < 2)
        return 1;
    int64_t count = max_of(TILE_COLUMNS / max_of(outputs->value / groups, 1), 1);
    while (groups % count) count--;
    return count;
}

// Several groups are a batch of contractions, along an axis before the channels.
static Node *convolve_groups(Convolution *convolution, int64_t merged)
{
    const Layer *layer = convolution->layer;
    ExprPool *pool = layer->pool;
    Image image = convolution->image;
    int64_t groups = layer->descriptor.convolution.groups / merged;
    Shape output = convolved_shape(convolution, weights_extent(convolution, 0));
    if (winograd_pays(layer)) return convolve_by_winograd(layer, &output);
    Expr outputs = one_share(convolution, output.extents[image.channel], groups);
    Expr own_inputs = weights_extent(convolution, image.channel);
    Expr inputs = index_scale(pool, own_inputs, merged);

    Expr group = expr_index(pool, 0), axes[MAX_AXES] = {0};
    for (int axis = 0; axis < output.rank; axis++) {
        bool is_channel = axis == image.channel;
        if (is_channel && groups > 1) group = add_axis(convolution, expr_index(pool, groups));
        axes[axis] = add_axis(convolution, is_channel ? outputs : output.extents[axis]);
    }
    bool is_shifted = groups > 1 && image.channel < image.first_spatial;
    Expr channel =
        sums_along_rows(convolution, inputs) ? add_inner_axis(convolution, inputs) : NULL;
    slide_window(convolution, image.first_spatial + is_shifted, image.first_spatial);
    if (!channel) channel = add_inner_axis(convolution, inputs);

    convolution->at_input[0] = axes[0];
    convolution->at_input[image.channel] =
        expr_add(pool, expr_multiply(pool, group, inputs), channel);
    convolution->at_weights[0] =
        expr_add(pool, expr_multiply(pool, group, outputs), axes[image.channel]);
    convolution->at_weights[image.channel] = expr_remainder(pool, channel, own_inputs);
    if (merged > 1)
        convolution->weights_mask =
            expr_equal(pool, expr_divide(pool, channel, own_inputs),
                       index_divide(pool, axes[image.channel], outputs->value / merged));
    return graph_reshape(layer->graph, sum_products(convolution, false), &output);
}

// With one input channel a group, no read is shared along a row of a matrix, and with a few, most
// of a tile would be empty. But a group with many outputs is better off contracted, above all on a
// CPU, whose window takes its vectors from the input.
static bool suits_window(const Convolution *convolution, Expr inputs)
{
    enum { CPU_COLUMNS = 4, GPU_COLUMNS = 16, CPU_GROUP = 8, GPU_GROUP = 4 };
    const Layer *layer = convolution->layer;
    int64_t groups = layer->descriptor.convolution.groups;
    int64_t outputs = index_example(weights_extent(convolution, 0)) / groups;
    bool is_cpu = target_is_cpu(layer->target);
    if (expr_is(inputs, 1)) return outputs < (is_cpu ? CPU_COLUMNS : GPU_COLUMNS);
    return groups > 1 && expr_is(inputs, outputs) && outputs &&
           outputs <= (is_cpu ? CPU_GROUP : GPU_GROUP);
}

Node *lower_convolution(const Layer *layer)
{
    Convolution convolution = convolution_start(layer);
    if (layer->type == CLF_LAYER_DEPTHWISE_CONVOLUTION_2D)
        return add_bias(&convolution, convolve_in_window(&convolution, 3, 1, 1));
    Node *from_small = convolve_enlarged(layer);
    if (from_small) return from_small;
    Expr inputs = weights_extent(&convolution, convolution.image.channel);
    int64_t merged = groups_to_merge(&convolution);
    Node *sums =
        merged == 1 && suits_window(&convolution, inputs)
            ? convolve_in_window(&convolution, 0, convolution.image.first_spatial, inputs->value)
            : convolve_groups(&convolution, merged);
    return add_bias(&convolution, sums);
}

// A transposed convolution sends input i through tap k to the uncropped output i stride + k.
// Writing that output as (cell, phase), with phase < stride, it gathers the taps phase + t stride
// from the inputs cell - t. So each phase is a plain convolution, and all are one contraction,
// which multiplies by no stuffed zeros. Phases with the same taps are more columns of it.
typedef struct {
    int64_t stride, dilation, pad;
    int64_t phases; // 1 with a dilation, which mixes the phases up
    Expr cells, cell;
} Spread;

static Spread spread_cells(Convolution *convolution, int i, Expr output)
{
    const Layer *layer = convolution->layer;
    const clf_convolution_descriptor *descriptor = &layer->descriptor.convolution;
    Spread spread = {descriptor->stride[i], descriptor->dilation[i], descriptor->pad_before[i]};
    spread.phases = spread.dilation == 1 ? spread.stride : 1;
    Expr reach = index_offset(layer->pool, output, spread.pad % spread.phases);
    spread.cells =
        graph_derived_extent(layer->graph, index_ceil_divide(layer->pool, reach, spread.phases));
    spread.cell =
        index_offset(layer->pool, add_axis(convolution, spread.cells), spread.pad / spread.phases);
    return spread;
}

static void spread_taps(Convolution *convolution, int axis, const Spread *spread)
{
    ExprPool *pool = convolution->layer->pool;
    Expr window = weights_extent(convolution, axis);
    int64_t taps = ceil_divide(index_pin(pool, window), spread->phases);
    Expr phase = add_axis(convolution, expr_index(pool, spread->phases));
    Expr tap = add_inner_axis(convolution, expr_index(pool, taps));
    Expr position = index_join(pool, tap, -spread->dilation, spread->cell);
    if (spread->phases != spread->stride) {
        // The general form skips the positions between inputs. The lead keeps the dividend
        // positive.
        int64_t lead = taps * spread->dilation;
        Expr ahead = index_offset(pool, position, lead * spread->stride);
        Expr hits =
            expr_equal(pool, index_remainder(pool, ahead, spread->stride), expr_index(pool, 0));
        convolution->input_mask = expr_and(pool, convolution->input_mask, hits);
        position = index_offset(pool, index_divide(pool, ahead, spread->stride), -lead);
    }
    convolution->at_input[axis] = position;
    convolution->input_mask =
        expr_and(pool, convolution->input_mask,
                 index_within(pool, position, input_extent(convolution, axis)));
    convolution->at_weights[axis] = index_join(pool, tap, spread->phases, phase);
    // If the window is no multiple of the stride, the later phases lack the last tap. They must not
    // read its input either, since an infinite one times a weight of 0 is NaN.
    Expr has_tap = expr_less(pool, convolution->at_weights[axis], window);
    convolution->weights_mask = expr_and(pool, convolution->weights_mask, has_tap);
    convolution->input_mask = expr_and(pool, convolution->input_mask, has_tap);
}

// From [batch, cells..., group, phases..., channel] to the layer's output.
static Node *interleave_phases(const Convolution *convolution, Node *sums, const Spread *spreads,
                               const Shape *output)
{
    Graph *graph = convolution->layer->graph;
    Image image = convolution->image;
    int group_axis = 1 + image.rank;
    int permutation[MAX_AXES] = {0};
    permutation[2 * image.channel - 1] = group_axis;
    permutation[2 * image.channel] = sums->shape.rank - 1;

    Shape uncropped = *output;
    Expr begin[MAX_AXES];
    int64_t step[MAX_AXES];
    for (int axis = 0; axis < output->rank; axis++) {
        begin[axis] = expr_index(graph->pool, 0);
        step[axis] = 1;
    }
    for (int i = 0; i < image.rank; i++) {
        int axis = image.first_spatial + i;
        permutation[2 * axis - 1] = 1 + i;
        permutation[2 * axis] = group_axis + 1 + i;
        uncropped.extents[axis] = index_scale(graph->pool, spreads[i].cells, spreads[i].phases);
        begin[axis] = expr_index(graph->pool, spreads[i].pad % spreads[i].phases);
    }
    Node *whole = graph_reshape(graph, graph_transpose(graph, sums, permutation), &uncropped);
    ExprPool *pool = graph->pool;
    if (size_equal(&pool->symbols, shape_size(pool, &uncropped), shape_size(pool, output)))
        return whole;
    return graph_slice(graph, whole, begin, step, output);
}

Node *convolve_transposed(const Layer *layer, Shape output)
{
    ExprPool *pool = layer->pool;
    Convolution convolution = convolution_start(layer);
    Image image = convolution.image;
    int64_t groups = layer->descriptor.convolution.groups;
    Expr outputs = weights_extent(&convolution, image.channel);
    Expr inputs = one_share(&convolution, input_extent(&convolution, image.channel), groups);
    output.extents[0] = input_extent(&convolution, 0);
    output.extents[image.channel] = index_scale(pool, outputs, groups);

    Spread spreads[CLF_MAX_SPATIAL_RANK];
    convolution.at_input[0] = add_axis(&convolution, output.extents[0]);
    for (int i = 0; i < image.rank; i++)
        spreads[i] = spread_cells(&convolution, i, output.extents[image.first_spatial + i]);
    Expr group = add_axis(&convolution, expr_index(pool, groups));
    for (int i = 0; i < image.rank; i++)
        spread_taps(&convolution, image.first_spatial + i, &spreads[i]);
    convolution.at_weights[image.channel] = add_axis(&convolution, outputs);
    Expr channel =
        expr_add(pool, expr_multiply(pool, group, inputs), add_inner_axis(&convolution, inputs));
    convolution.at_input[image.channel] = convolution.at_weights[0] = channel;

    Node *sums = sum_products(&convolution, expr_is(inputs, 1));
    return add_bias(&convolution, interleave_phases(&convolution, sums, spreads, &output));
}

Node *lower_transpose_convolution(const Layer *layer)
{
    return convolve_transposed(layer, output_shape(layer));
}
