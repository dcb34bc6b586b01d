// Resize: a map that works out where to read.
#include "plugin/lower/spatial.h"

#include <math.h>

// Up to here a float holds an index plus a half exactly.
enum { EXACT_HALVES = 1 << 23 };

// One spatial axis.
typedef struct {
    Expr index; // the output's
    Expr input, output;
    Size step;      // a float's bits
    int64_t factor; // n if the float arithmetic comes to index / n exactly and within the input
} Stretch;

// The host divides, because OpenCL's division may be an ulp off, and pick another pixel.
static bool ratio_bits(int64_t from, int64_t to, int64_t *out_bits)
{
    *out_bits = float_bits((float)from / (float)to);
    return true;
}

// 0 if there is none. A ratio of extents that change is seldom whole for long, so that is not
// looked into.
static int64_t whole_factor(ExprPool *pool, const Stretch *stretch)
{
    Symbols *symbols = &pool->symbols;
    if (!size_equal(symbols, stretch->step, size_fixed(float_bits(1))) &&
        size_changes(symbols, stretch->step))
        return 0;
    int exponent;
    float step = float_of_bits(stretch->step.value);
    if (frexpf(step, &exponent) != 0.5f || exponent > 1 || exponent < -16) return 0;
    int64_t factor = (int64_t)1 << (1 - exponent);
    Size to = index_size(pool, stretch->output);
    bool is_whole =
        size_at_most(symbols, to, size_fixed(EXACT_HALVES)) &&
        size_at_most(symbols, to, size_scale(symbols, index_size(pool, stretch->input), factor));
    return is_whole ? factor : 0;
}

static Stretch stretch_axis(const Layer *layer, const Shape *shape, int axis, float step)
{
    ExprPool *pool = layer->pool;
    Stretch stretch = {graph_axis(layer->graph, shape, axis), layer->inputs[0]->shape.extents[axis],
                       shape->extents[axis], size_fixed(float_bits(step))};
    int64_t corners = layer->descriptor.resize.align_corners && !expr_is(stretch.output, 1);
    if (step == 0)
        stretch.step = size_apply(&pool->symbols, ratio_bits,
                                  index_size(pool, index_offset(pool, stretch.input, -corners)),
                                  index_size(pool, index_offset(pool, stretch.output, -corners)));
    stretch.factor = whole_factor(pool, &stretch);
    return stretch;
}

static Expr last_index(ExprPool *pool, const Stretch *stretch)
{
    return index_offset(pool, stretch->input, -1);
}

// (index + 0.5) step with half-pixel centres, else index step.
static Expr scaled_position(const Layer *layer, const Stretch *stretch)
{
    ExprPool *pool = layer->pool;
    bool varies = !expr_is_constant(stretch->input) || !expr_is_constant(stretch->output);
    Expr step = varies ? expr_float_parameter(pool, stretch->step)
                       : expr_float(pool, float_of_bits(stretch->step.value));
    Expr index = expr_convert(pool, TYPE_FLOAT, stretch->index);
    if (layer->descriptor.resize.half_pixel_centers) index = float_offset(pool, index, 0.5f);
    return expr_multiply(pool, index, step);
}

// Truncating is flooring here, since what is negative is clamped.
static Expr index_at(ExprPool *pool, const Stretch *stretch, Expr position)
{
    if (stretch->input->high > INT32_MAX) position = expr_convert(pool, TYPE_LONG, position);
    return value_clamp(pool, expr_convert(pool, TYPE_INDEX, position), expr_index(pool, 0),
                       last_index(pool, stretch));
}

static Expr nearest_index(const Layer *layer, const Stretch *stretch)
{
    ExprPool *pool = layer->pool;
    bool rounds = layer->descriptor.resize.align_corners;
    int64_t factor = stretch->factor;
    if (factor == 1 || (factor && !rounds)) return index_divide(pool, stretch->index, factor);
    Expr position = scaled_position(layer, stretch);
    if (rounds) {
        // The minimum keeps a compiler from fusing the product and the sum, which rounds only once.
        Expr end = expr_convert(pool, TYPE_FLOAT, stretch->input);
        position = float_offset(pool, expr_minimum(pool, position, end), 0.5f);
    }
    return index_at(pool, stretch, position);
}

// Blends `source` along the last `count` of the two spatial axes, at the coordinates chosen so far.
static Expr interpolate(const Layer *layer, const Node *source, const Stretch *stretch, int count,
                        int axis, Expr *at)
{
    ExprPool *pool = layer->pool;
    if (!count) return graph_read(layer->graph, source, at, NULL);
    if (stretch->factor == 1)
        return interpolate(layer, source, stretch + 1, count - 1, axis + 1, at);

    Expr position = scaled_position(layer, stretch), last = last_index(pool, stretch);
    if (layer->descriptor.resize.half_pixel_centers) position = float_offset(pool, position, -0.5f);
    position =
        value_clamp(pool, position, expr_float(pool, 0), expr_convert(pool, TYPE_FLOAT, last));
    Expr first = index_at(pool, stretch, position);
    Expr weight = expr_subtract(pool, position, expr_convert(pool, TYPE_FLOAT, first));

    at[axis] = first;
    Expr before = interpolate(layer, source, stretch + 1, count - 1, axis + 1, at);
    at[axis] = expr_minimum(pool, index_offset(pool, first, 1), last);
    Expr after = interpolate(layer, source, stretch + 1, count - 1, axis + 1, at);
    Expr rest = expr_subtract(pool, expr_float(pool, 1), weight);
    return expr_add(pool, expr_multiply(pool, before, rest), expr_multiply(pool, after, weight));
}

// Along a line, a CPU loads each lane of a vector on its own. So where lines multiply, it first
// stores the input's lines at their new width. Blending two of those takes whole vectors.
static Node *resize_bilinearly(const Layer *layer, const Shape *shape, const Stretch *stretches,
                               int height)
{
    Graph *graph = layer->graph;
    const Node *input = layer->inputs[0];
    Expr at[MAX_AXES];
    graph_axes(graph, shape, at);
    if (!target_is_cpu(layer->target) || stretches[1].factor == 1 ||
        index_typical(stretches->output) < 2 * index_typical(stretches->input))
        return output_map(layer, shape, interpolate(layer, input, stretches, 2, height, at));
    Shape widened = *shape;
    widened.extents[height] = stretches->input;
    Expr in_lines[MAX_AXES];
    graph_axes(graph, &widened, in_lines);
    Node *lines = graph_map(graph, CLF_TYPE_FLOAT32, &widened,
                            interpolate(layer, input, stretches + 1, 1, height + 1, in_lines));
    lines->must_be_stored = true;
    return output_map(layer, shape, interpolate(layer, lines, stretches, 1, height, at));
}

Node *lower_resize(const Layer *layer)
{
    const clf_resize_descriptor *descriptor = &layer->descriptor.resize;
    int height = image_axes(descriptor->layout).first_spatial;
    Shape shape = output_shape(layer);
    Stretch stretches[] = {stretch_axis(layer, &shape, height, descriptor->step_height),
                           stretch_axis(layer, &shape, height + 1, descriptor->step_width)};
    if (descriptor->method == CLF_RESIZE_BILINEAR)
        return resize_bilinearly(layer, &shape, stretches, height);
    Expr at[MAX_AXES];
    graph_axes(layer->graph, &shape, at);
    for (int i = 0; i < 2; i++) at[height + i] = nearest_index(layer, &stretches[i]);
    return output_read(layer, &shape, at);
}
