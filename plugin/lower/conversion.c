// Cast, Quantize and Dequantize, and blocks of quantised numbers.
#include "plugin/blocks/formats.h"
#include "plugin/lower/layer.h"

// A float as a narrow integer: truncated and saturated, with NaN as 0.
static Expr saturate(ExprPool *pool, clf_data_type type, Expr x)
{
    Expr bounded = value_clamp(pool, x, expr_float(pool, (float)element_type(type)->lowest),
                               expr_float(pool, (float)element_type(type)->highest));
    return expr_convert(pool, TYPE_INT, bounded);
}

Node *lower_cast(const Layer *layer)
{
    ExprPool *pool = layer->pool;
    const Node *input = layer->inputs[0];
    clf_data_type type = layer->output->type;
    Expr x = graph_read_broadcast(layer->graph, input, &input->shape);
    bool saturates = x->type == TYPE_FLOAT && is_narrow_integer(type);
    Expr y = saturates ? saturate(pool, type, x)
                       : expr_narrow(pool, type, expr_convert(pool, computed_type(type), x));
    return graph_map(layer->graph, type, &input->shape, y);
}

// The scale or the zero point of the element at hand.
static Expr read_quantization(const Layer *layer, int input)
{
    const Node *values = layer->inputs[input];
    const Shape *shape = &layer->inputs[0]->shape;
    // A tensor that is quantised as a whole need not have the axis.
    if (shape_elements(&values->shape) == 1)
        return read_vector(layer->graph, values, expr_index(layer->pool, 0));
    int axis = resolve_axis(layer->descriptor.axis.axis, shape->rank);
    return read_vector(layer->graph, values, graph_axis(layer->graph, shape, axis));
}

Node *lower_quantize(const Layer *layer)
{
    ExprPool *pool = layer->pool;
    const Node *input = layer->inputs[0];
    Expr x = graph_read_broadcast(layer->graph, input, &input->shape);
    Expr steps = float_call(pool, "rint", expr_divide(pool, x, read_quantization(layer, 1)));
    Expr zero_point = expr_convert(pool, TYPE_FLOAT, read_quantization(layer, 2));
    Expr y = saturate(pool, layer->output->type, expr_add(pool, steps, zero_point));
    return graph_map(layer->graph, layer->output->type, &input->shape, y);
}

Node *lower_dequantize(const Layer *layer)
{
    ExprPool *pool = layer->pool;
    const Node *input = layer->inputs[0];
    Expr x = graph_read_broadcast(layer->graph, input, &input->shape);
    // The difference of two 32-bit integers takes 33 bits.
    ExprType wide = is_narrow_integer(input->type) ? TYPE_INT : TYPE_LONG;
    Expr steps = expr_subtract(pool, expr_convert(pool, wide, x),
                               expr_convert(pool, wide, read_quantization(layer, 2)));
    Expr scale = read_quantization(layer, 1);
    return output_map(layer, &input->shape,
                      expr_multiply(pool, expr_convert(pool, TYPE_FLOAT, steps), scale));
}

Node *lower_decode_blocks(const Layer *layer)
{
    const clf_blocks_descriptor *blocks = &layer->descriptor.blocks;
    Shape shape = output_shape(layer);
    return graph_decode(layer->graph, &shape,
                        (Decoding){layer->inputs[0], blocks->format, blocks->coarse_products});
}

// The greatest magnitude in each block of the last axis.
static Node *block_peaks(Graph *graph, const Node *x, int64_t elements)
{
    ExprPool *pool = graph->pool;
    int last = x->shape.rank - 1;
    Shape shape = x->shape, inner = {1, {expr_index(pool, elements)}};
    shape.extents[last] =
        graph_derived_extent(graph, index_divide(pool, shape.extents[last], elements));
    Expr at[MAX_AXES];
    graph_axes(graph, &shape, at);
    at[last] = index_join(pool, at[last], elements, graph_inner_axis(graph, &inner, 0));
    return graph_reduce(graph, CLF_TYPE_FLOAT32, &shape, &inner, REDUCTION_MAX,
                        float_call(pool, "fabs", graph_read(graph, x, at, NULL)));
}

// Q8_0: two bytes of scale, and then a byte for each element.
Node *lower_encode_blocks(const Layer *layer)
{
    Graph *graph = layer->graph;
    ExprPool *pool = layer->pool;
    const Node *x = layer->inputs[0];
    clf_block_size size = clf_block_format_size(CLF_BLOCKS_Q8_0);
    Shape shape = output_shape(layer);
    Expr at[MAX_AXES], *last = &at[shape.rank - 1];
    graph_axes(graph, &shape, at);
    Expr byte = index_remainder(pool, *last, size.bytes), first = expr_index(pool, 0);
    Expr place = index_offset(pool, byte, (int64_t)size.elements - size.bytes);

    *last = index_divide(pool, *last, size.bytes);
    Expr peak = graph_read(graph, block_peaks(graph, x, size.elements), at, NULL);
    Expr zero = expr_float(pool, 0), limit = expr_float(pool, INT8_MAX);
    Expr step = expr_exact_if_quotient(pool, expr_divide(pool, peak, limit));
    Expr inverse = expr_select(pool, expr_equal(pool, step, zero), zero,
                               expr_exact_if_quotient(pool, float_reciprocal(pool, step)));
    Expr scale = expr_bits(pool, expr_bit_call(pool, TYPE_INT, "half_bits", &step, 1),
                           index_scale(pool, index_remainder(pool, byte, 2), 8), UINT8_MAX);

    *last = index_join(pool, *last, size.elements, expr_maximum(pool, place, first));
    Expr code =
        float_call(pool, "round", expr_multiply(pool, graph_read(graph, x, at, NULL), inverse));
    code =
        expr_convert(pool, TYPE_INT, value_clamp(pool, code, expr_float(pool, -INT8_MAX), limit));
    return output_map(layer, &shape, expr_select(pool, expr_less(pool, place, first), scale, code));
}
