// A 3 x 3 convolution by Winograd's F(2 x 2, 3 x 3), with 16 products for each tile of four outputs
// where the plain sum has 36. Along one axis, inputs d and weights g give
//
//     m0 = (d0 - d2) g0        m1 = (d1 + d2) (g0 + g1 + g2) / 2
//     m3 = (d1 - d3) g2        m2 = (d1 - d2) (g1 - g0 - g2) / 2
//
// and the outputs m0 + m1 + m2 and m1 - m2 - m3. Larger tiles would save more, but would let a NaN
// reach outputs whose windows do not hold it.
//
// The 4 x 4 products are a batch of contractions. The inputs' sums are its left operand, which a
// CPU works out as it copies them to its cache.
#include "plugin/lower/spatial.h"

enum { AXES = 2, TILE = 2, TAPS = 3, PRODUCTS = 4 };

bool winograd_pays(const Layer *layer)
{
    // With fewer, the transforms or the larger weights cost more than is saved.
    enum { FEWEST_CHANNELS = 32, FEWEST_OUTPUTS = 128 };
    const clf_convolution_descriptor *descriptor = &layer->descriptor.convolution;
    const Node *weights = layer->inputs[1];
    if (!layer->target->winograd || !target_is_cpu(layer->target) ||
        layer->target->precision == PRECISION_FP16 || layer->type != CLF_LAYER_CONVOLUTION_2D ||
        layer->output->type != CLF_TYPE_FLOAT32 || descriptor->groups > 1 ||
        weights->kind != NODE_CONSTANT)
        return false;
    Image image = image_axes(descriptor->layout);
    const Expr *input = layer->inputs[0]->shape.extents;
    double outputs = (double)index_typical(input[0]);
    for (int i = 0; i < AXES; i++) {
        int axis = image.first_spatial + i;
        if (descriptor->stride[i] != 1 || descriptor->dilation[i] > 1 ||
            !expr_is(weights->shape.extents[axis], TAPS) || index_typical(input[axis]) < 2L * TAPS)
            return false;
        outputs *= (double)index_typical(input[axis]);
    }
    // The products and the transformed weights must fit an allocation, whatever their padding.
    int64_t room = layer->target->max_allocation_bytes / (int64_t)sizeof(float);
    return clf_tensor_elements(layer->output) <= room / (PRODUCTS * PRODUCTS) &&
           shape_elements(&weights->shape) <= room / PRODUCTS && outputs >= FEWEST_OUTPUTS &&
           weights->shape.extents[0]->low >= FEWEST_CHANNELS &&
           weights->shape.extents[image.channel]->low >= FEWEST_CHANNELS;
}

static Expr is_index(ExprPool *pool, Expr index, int value)
{
    return expr_equal(pool, index, expr_index(pool, value));
}

static Expr either(ExprPool *pool, Expr condition, float if_true, float if_false)
{
    return expr_select(pool, condition, expr_float(pool, if_true), expr_float(pool, if_false));
}

// A tap's factor in a product's weight.
static Expr tap_factor(ExprPool *pool, Expr product, Expr tap)
{
    Expr factor = expr_select(pool, is_index(pool, product, 1), expr_float(pool, 0.5f),
                              either(pool, is_index(pool, tap, 1), 0.5f, -0.5f));
    factor = expr_select(pool, is_index(pool, product, 0),
                         either(pool, is_index(pool, tap, 0), 1, 0), factor);
    return expr_select(pool, is_index(pool, product, 3), either(pool, is_index(pool, tap, 2), 1, 0),
                       factor);
}

// As [product][product][output channel][input channel].
static Node *transform_weights(const Layer *layer, Image image)
{
    Graph *graph = layer->graph;
    ExprPool *pool = layer->pool;
    const Node *weights = layer->inputs[1];
    Expr products = expr_index(pool, PRODUCTS), taps = expr_index(pool, TAPS);
    Shape shape = {4,
                   {products, products, weights->shape.extents[0],
                    weights->shape.extents[image.channel]}},
          inner = {AXES, {taps, taps}};
    Expr at[MAX_AXES] = {graph_axis(graph, &shape, 2)}, factor = expr_float(pool, 1);
    at[image.channel] = graph_axis(graph, &shape, 3);
    for (int i = 0; i < AXES; i++) {
        Expr tap = at[image.first_spatial + i] = graph_inner_axis(graph, &inner, i);
        factor = expr_multiply(pool, factor, tap_factor(pool, graph_axis(graph, &shape, i), tap));
    }
    return graph_window(graph, CLF_TYPE_FLOAT32, &shape, &inner, REDUCTION_SUM,
                        expr_multiply(pool, factor, graph_read(graph, weights, at, NULL)));
}

typedef struct {
    const Layer *layer;
    Image image;
    Shape products; // [product][product][batch][tile][tile][output channel]
    Expr at[MAX_AXES];
} WinogradTiles;

// The sum or difference of two inputs along each spatial axis from this one on.
static Expr transformed_input(WinogradTiles *tiles, int spatial, Expr mask)
{
    const Layer *layer = tiles->layer;
    ExprPool *pool = layer->pool;
    if (spatial == AXES) return graph_read(layer->graph, layer->inputs[0], tiles->at, mask);
    int axis = tiles->image.first_spatial + spatial;
    Slide slide = {TILE, 1, layer->descriptor.convolution.pad_before[spatial]};
    Expr product = graph_axis(layer->graph, &tiles->products, spatial),
         tile = graph_axis(layer->graph, &tiles->products, AXES + 1 + spatial);
    Expr terms[] = {expr_minimum(pool, product, expr_index(pool, 1)),
                    expr_maximum(pool, product, expr_index(pool, 2))};
    for (size_t i = 0; i < COUNT_OF(terms); i++) {
        Expr position = tiles->at[axis] = slide_position(pool, &slide, tile, terms[i]);
        terms[i] = transformed_input(
            tiles, spatial + 1,
            slide_mask(pool, &slide, mask, position, layer->inputs[0]->shape.extents[axis]));
    }
    Expr sign = either(pool, is_index(pool, product, 1), 1, -1);
    return expr_add(pool, terms[0], expr_multiply(pool, sign, terms[1]));
}

static Node *multiply_tiles(const Layer *layer, Image image, const Shape *output)
{
    Graph *graph = layer->graph;
    ExprPool *pool = layer->pool;
    Expr products = expr_index(pool, PRODUCTS);
    WinogradTiles tiles = {layer, image, {AXES + 1, {products, products, output->extents[0]}}};
    Shape *shape = &tiles.products, inner = {1, {layer->inputs[1]->shape.extents[image.channel]}};
    for (int i = 0; i < AXES; i++) {
        Expr extent = output->extents[image.first_spatial + i];
        shape_append(shape, graph_derived_extent(graph, index_ceil_divide(pool, extent, TILE)));
    }
    int columns = shape_append(shape, output->extents[image.channel]);
    tiles.at[0] = graph_axis(graph, shape, AXES);
    tiles.at[image.channel] = graph_inner_axis(graph, &inner, 0);
    Expr weight[] = {graph_axis(graph, shape, 0), graph_axis(graph, shape, 1),
                     graph_axis(graph, shape, columns), tiles.at[image.channel]};
    Expr right = graph_read(graph, transform_weights(layer, image), weight, NULL);
    return graph_contract(graph, CLF_TYPE_FLOAT32, shape, &inner,
                          transformed_input(&tiles, 0, expr_bool(pool, true)), right);
}

Node *convolve_by_winograd(const Layer *layer, const Shape *output)
{
    Graph *graph = layer->graph;
    ExprPool *pool = layer->pool;
    Image image = image_axes(layer->descriptor.convolution.layout);
    Node *products = multiply_tiles(layer, image, output);
    Shape inner = {AXES, {expr_index(pool, TAPS), expr_index(pool, TAPS)}};
    Expr at[MAX_AXES], sign = expr_float(pool, 1);
    at[AXES] = graph_axis(graph, output, 0);
    at[products->shape.rank - 1] = graph_axis(graph, output, image.channel);
    for (int i = 0; i < AXES; i++) {
        Expr position = graph_axis(graph, output, image.first_spatial + i),
             tap = graph_inner_axis(graph, &inner, i),
             second = index_remainder(pool, position, TILE);
        at[i] = expr_add(pool, second, tap);
        at[AXES + 1 + i] = index_divide(pool, position, TILE);
        Expr is_added = is_index(pool, expr_multiply(pool, second, tap), 0);
        sign = expr_multiply(pool, sign, either(pool, is_added, 1, -1));
    }
    return graph_window(graph, CLF_TYPE_FLOAT32, output, &inner, REDUCTION_SUM,
                        expr_multiply(pool, sign, graph_read(graph, products, at, NULL)));
}
