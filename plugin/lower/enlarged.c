// A convolution of an image that was enlarged by repeating its pixels, as in the decoders of image
// generators. Taps that fall on one pixel need only one product, with the sum of their weights.
// That is a transposed convolution of the small image: for 3 x 3 taps and twice the size, 4
// products an output in place of 9.
#include "plugin/lower/spatial.h"

typedef struct {
    Node *small;
    int64_t factors[CLF_MAX_SPATIAL_RANK];
} Enlargement;

static bool find_enlargement(const Layer *layer, Image image, Enlargement *found)
{
    enum { LARGEST_FACTOR = 4 };
    Graph *graph = layer->graph;
    ExprPool *pool = layer->pool;
    const Node *large = layer->inputs[0];
    if (!node_is_view(graph, large) || !expr_is(large->body->operands[0], true)) return false;
    found->small = graph_node_read(graph, large->body);
    if (found->small->shape.rank != large->shape.rank) return false;
    for (int axis = 0; axis < large->shape.rank; axis++) {
        Expr from = found->small->shape.extents[axis], to = large->shape.extents[axis];
        int i = axis - image.first_spatial;
        bool is_spatial = i >= 0 && i < image.rank;
        int64_t factor = is_spatial ? index_example(to) / index_example(from) : 1;
        if (factor < 1 || factor > LARGEST_FACTOR ||
            large->body->operands[1 + axis] !=
                index_divide(pool, graph_axis(graph, &large->shape, axis), factor) ||
            !size_equal(&pool->symbols, index_size(pool, to),
                        index_size(pool, index_scale(pool, from, factor))))
            return false;
        if (is_spatial) found->factors[i] = factor;
    }
    return true;
}

// With few pixels, the larger weights would cost more than is saved.
static bool merging_pays(const Layer *layer, Image image, const Enlargement *enlargement)
{
    enum { FEWEST_PIXELS = 256, MOST_TERMS = 16 };
    const clf_convolution_descriptor *descriptor = &layer->descriptor.convolution;
    const Expr *extents = enlargement->small->shape.extents;
    double pixels = (double)index_typical(extents[0]), share = 1;
    int64_t terms = 1;
    for (int i = 0; i < image.rank; i++) {
        int axis = image.first_spatial + i;
        int64_t taps = layer->inputs[1]->shape.extents[axis]->value,
                factor = enlargement->factors[i];
        if (!expr_is_constant(layer->inputs[1]->shape.extents[axis]) ||
            descriptor->stride[i] != 1 || descriptor->dilation[i] != 1 ||
            descriptor->pad_before[i] >= taps)
            return false;
        share *= (double)ceil_divide(taps + factor - 1, factor) / (double)taps;
        pixels *= (double)index_typical(extents[axis]);
        terms *= factor;
    }
    return share < 0.7 && pixels >= FEWEST_PIXELS && terms <= MOST_TERMS;
}

// A product of halves would round the sums of its weights, or overflow them, which only precision
// fp16 allows.
static bool may_merge(const Layer *layer)
{
    return layer->output->type == CLF_TYPE_FLOAT32 || layer->target->precision == PRECISION_FP16;
}

// Each new tap is the sum of the old ones, in reverse, under one enlarged pixel.
static Node *merge_taps(const Layer *layer, Image image, const int64_t *factors)
{
    Graph *graph = layer->graph;
    ExprPool *pool = layer->pool;
    const Node *weights = layer->inputs[1];
    Shape shape = weights->shape;
    shape.extents[0] = weights->shape.extents[image.channel];
    shape.extents[image.channel] = weights->shape.extents[0];
    int64_t terms = 1;
    for (int i = 0; i < image.rank; i++) {
        Expr *taps = &shape.extents[image.first_spatial + i];
        *taps = index_offset(pool, *taps, factors[i] - 1);
        terms *= factors[i];
    }
    Expr at[MAX_AXES] = {graph_axis(graph, &shape, image.channel)}, sum = NULL;
    at[image.channel] = graph_axis(graph, &shape, 0);
    for (int64_t term = 0; term < terms; term++) {
        Expr exists = expr_bool(pool, true);
        int64_t digits = term;
        for (int i = 0; i < image.rank; digits /= factors[i++]) {
            int axis = image.first_spatial + i;
            Expr taps = weights->shape.extents[axis];
            at[axis] = expr_subtract(pool, index_offset(pool, taps, digits % factors[i] - 1),
                                     graph_axis(graph, &shape, axis));
            exists = expr_and(pool, exists, index_within(pool, at[axis], taps));
        }
        Expr weight = graph_read(graph, weights, at, exists);
        sum = sum ? expr_add(pool, sum, weight) : weight;
    }
    return graph_map(graph, weights->type, &shape, sum);
}

Node *convolve_enlarged(const Layer *layer)
{
    Image image = image_axes(layer->descriptor.convolution.layout);
    Enlargement enlargement = {0};
    if (!layer->target->fusion || !may_merge(layer) || layer->descriptor.convolution.groups != 1 ||
        layer->inputs[1]->kind != NODE_CONSTANT || !shape_elements(&layer->inputs[0]->shape) ||
        !find_enlargement(layer, image, &enlargement) || !merging_pays(layer, image, &enlargement))
        return NULL;
    Layer transposed = *layer;
    transposed.inputs = (Node *[]){enlargement.small, merge_taps(layer, image, enlargement.factors),
                                   layer->inputs[layer->input_count - 1]};
    clf_convolution_descriptor *descriptor = &transposed.descriptor.convolution;
    for (int i = 0; i < image.rank; i++) {
        int64_t taps = layer->inputs[1]->shape.extents[image.first_spatial + i]->value;
        descriptor->stride[i] = (uint32_t)enlargement.factors[i];
        descriptor->pad_before[i] = (uint32_t)taps - 1 - descriptor->pad_before[i];
    }
    return convolve_transposed(&transposed, output_shape(layer));
}
