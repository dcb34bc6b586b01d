// Normalises rows that are too long for a work-group's registers, such as a group normalisation's,
// and on a CPU shorter groups too.
//
// The variance needs the mean first, so the whole tensor would be read twice for them. Instead each
// short *share* of a row gives its own mean, and the sums of its deviations from that and of their
// squares, in one kernel. A small second one moves those sums to the whole row's mean.
//
// A share stays within one channel. Whether channels lie first or last in memory, its neighbours
// along one of the two are then contiguous.
#include "plugin/lower/normalization.h"

enum { LONGEST_WHOLE_ROW = 16384, SHARE_LENGTH = 256, FEWEST_PIXELS_ON_CPU = 32 };

// A row, as so many channels of so many pixels.
typedef struct {
    Node *source; // of which the layer's input is a reshape
    Expr channels, pixels;
    int64_t share; // its length
    bool is_image; // the source is [batch, channels, pixels...]
} Group;

// Exporters reshape an image to [batch, group, rest] for a group normalisation.
static Group find_group(const Layer *layer, const Rows *rows)
{
    Graph *graph = layer->graph;
    ExprPool *pool = layer->pool;
    Node *input = layer->inputs[0];
    Expr length = rows_length(rows);
    bool is_plane = rows->inner.rank > 1 && rows->inner.rank + 2 == input->shape.rank &&
                    !(layer->descriptor.normalization.axes & 3);
    Group whole = {input, expr_index(pool, 1), length, SHARE_LENGTH, is_plane};
    if (!input->inverse) return whole;
    Node *source = graph_node_read(graph, input->body);
    if (source->shape.rank < 3 || graph_reshape(graph, source, &input->shape) != input)
        return whole;
    Expr pixels = index_product(pool, source->shape.extents + 2, source->shape.rank - 2);
    Expr channels = expr_divide(pool, length, pixels);
    bool divides = expr_is_constant(channels) && expr_multiply(pool, channels, pixels) == length;
    int64_t fewest = target_is_cpu(layer->target) ? FEWEST_PIXELS_ON_CPU : SHARE_LENGTH;
    if (!divides || index_typical(pixels) < fewest) return whole;
    return (Group){source, channels, pixels, min_of(pixels->high, SHARE_LENGTH),
                   input->shape.rank > 2};
}

// For each share: its mean, and the sums of its deviations from that and of their squares. Their
// axes are the share within its channel, then the rows' outer ones, then the channel.
typedef struct {
    Node *means, *deviations, *squares;
} Shares;

static Expr share_length(ExprPool *pool, const Group *group, Expr share)
{
    Expr rest = expr_subtract(pool, group->pixels, index_scale(pool, share, group->share));
    return expr_convert(pool, TYPE_FLOAT, expr_minimum(pool, rest, expr_index(pool, group->share)));
}

static Shares sum_shares(const Layer *layer, const Rows *rows, const Group *group)
{
    Graph *graph = layer->graph;
    ExprPool *pool = layer->pool;
    const Node *input = layer->inputs[0];
    Shape shape = {
        1, {graph_derived_extent(graph, index_ceil_divide(pool, group->pixels, group->share))}};
    Bindings bindings = {0};
    for (int axis = 0; axis < rows->outer.rank; axis++)
        bind_variable(&bindings, graph_axis(graph, &rows->outer, axis),
                      graph_axis(graph, &shape, shape_append(&shape, rows->outer.extents[axis])));
    Expr channel = graph_axis(graph, &shape, shape_append(&shape, group->channels));
    Shape inner = {1, {expr_index(pool, group->share)}};
    Expr share = graph_axis(graph, &shape, 0), places[MAX_AXES];
    Expr pixel = index_join(pool, share, group->share, graph_inner_axis(graph, &inner, 0));
    index_unflatten(pool, expr_add(pool, expr_multiply(pool, channel, group->pixels), pixel),
                    rows->inner.extents, rows->inner.rank, places);
    for (int axis = 0; axis < rows->inner.rank; axis++)
        bind_variable(&bindings, graph_inner_axis(graph, &rows->inner, axis), places[axis]);
    Expr exists = expr_less(pool, pixel, group->pixels);
    Expr x = expr_guard(pool, exists, expr_substitute(pool, rows_element(rows, input), &bindings));

    Expr sum = graph_reduced(graph, CLF_TYPE_FLOAT32, &shape, &inner, REDUCTION_SUM,
                             float_scale(pool, x, shrinkage(rows)));
    Expr mean = mean_of_shrunk(rows, sum, share_length(pool, group, share));
    Shares shares = {graph_map(graph, CLF_TYPE_FLOAT32, &shape, mean)};
    Expr deviation = expr_select(
        pool, exists, expr_subtract(pool, x, graph_read_broadcast(graph, shares.means, &shape)),
        expr_float(pool, 0));
    shares.deviations =
        graph_reduce(graph, CLF_TYPE_FLOAT32, &shape, &inner, REDUCTION_SUM, deviation);
    shares.squares = graph_reduce(graph, CLF_TYPE_FLOAT32, &shape, &inner, REDUCTION_SUM,
                                  value_square(pool, deviation));
    return shares;
}

static Expr sum_over_shares(const Rows *rows, const Shape *inner, Expr term)
{
    return graph_reduced(rows->graph, CLF_TYPE_FLOAT32, &rows->outer, inner, REDUCTION_SUM, term);
}

// A row's statistic at each of its elements, in the source's shape.
static Expr spread(const Layer *layer, const Group *group, const Node *statistic)
{
    Graph *graph = layer->graph;
    const Shape *shape = &layer->inputs[0]->shape, *image = &group->source->shape;
    Expr axes[MAX_AXES], at[MAX_AXES];
    graph_axes(graph, image, axes);
    index_unflatten(layer->pool, index_flatten(layer->pool, axes, image->extents, image->rank),
                    shape->extents, shape->rank, at);
    for (int axis = 0; axis < shape->rank; axis++)
        if (expr_is(statistic->shape.extents[axis], 1)) at[axis] = expr_index(layer->pool, 0);
    Expr value = graph_read(graph, statistic, at, NULL);
    uint32_t reduced = layer->descriptor.normalization.axes;
    bool has_whole_channels = reduced + (reduced & -reduced) == 1u << shape->rank; // the last axes
    if (!target_is_cpu(layer->target) || !has_whole_channels || expr_is(group->channels, 1))
        return value;
    // Groups seldom fill a CPU's vectors evenly. From a copy for each channel, those load whole.
    Shape channels = *image;
    Bindings first_pixel = {0};
    for (int axis = 2; axis < image->rank; axis++) {
        bind_variable(&first_pixel, axes[axis], expr_index(layer->pool, 0));
        channels.extents[axis] = expr_index(layer->pool, 1);
    }
    Node *copy = graph_map(graph, CLF_TYPE_FLOAT32, &channels,
                           expr_substitute(layer->pool, value, &first_pixel));
    copy->must_be_stored = true;
    return graph_read_broadcast(graph, copy, image);
}

// As for a whole row, the mean of the deviations corrects the first mean's rounding.
//
// With n elements whose deviations from their own mean add up to s, and their squares to q, those
// from a mean that is lower by d add up to s + n d, and to q + d (2 s + n d).
static Node *normalize_by_shares(const Layer *layer, const Rows *rows, const Group *group)
{
    Graph *graph = layer->graph;
    ExprPool *pool = layer->pool;
    Shares shares = sum_shares(layer, rows, group);
    Shape inner = {2, {shares.means->shape.extents[0], group->channels}};
    Expr at[MAX_AXES] = {graph_inner_axis(graph, &inner, 0)};
    graph_axes(graph, &rows->outer, at + 1);
    at[rows->outer.rank + 1] = graph_inner_axis(graph, &inner, 1);
    Expr n = share_length(pool, group, at[0]), own_mean = graph_read(graph, shares.means, at, NULL);
    Expr sum = sum_over_shares(
        rows, &inner, expr_multiply(pool, float_scale(pool, n, shrinkage(rows)), own_mean));
    Node *mean = row_statistic(rows, mean_of_shrunk(rows, sum, rows_length(rows)));

    Expr d = expr_subtract(pool, own_mean, rows_result(rows, mean));
    Expr s = graph_read(graph, shares.deviations, at, NULL);
    Expr deviations = expr_add(pool, s, expr_multiply(pool, n, d));
    Expr squares = expr_add(pool, graph_read(graph, shares.squares, at, NULL),
                            expr_multiply(pool, d, expr_add(pool, s, deviations)));
    Node *error =
        row_statistic(rows, error_of_mean(rows, sum_over_shares(rows, &inner, deviations)));
    Expr variance = variance_of(pool, rows_mean(rows, sum_over_shares(rows, &inner, squares)),
                                rows_result(rows, error));
    Node *scale = row_statistic(rows, unit_scale(layer, variance));

    const Shape *image = &group->source->shape;
    Expr x = expr_subtract(pool, graph_read_broadcast(graph, group->source, image),
                           spread(layer, group, mean));
    x = expr_subtract(pool, x, spread(layer, group, error));
    Node *result = output_map(layer, image, expr_multiply(pool, x, spread(layer, group, scale)));
    return graph_reshape(graph, result, &layer->inputs[0]->shape);
}

// Maps inherit the layout of what they read, and the host's tensors lie as their shapes say.
static bool lies_as_input(Graph *graph, const Node *node)
{
    while (node->kind == NODE_MAP && !node->inverse) {
        ExprList reads = {0};
        expr_collect(graph->pool, node->body, OP_READ, &reads);
        if (!reads.count) break;
        node = graph_node_read(graph, reads.items[0]);
    }
    return node->kind == NODE_INPUT;
}

// With channels last, a row has only a few elements of each pixel. A CPU's vectors and caches are
// then better off with shares, unless those are hardly shorter than rows of one channel. With
// channels first, a row's vectors would straddle channels, and load a scale for each lane.
static bool suits_shares(const Layer *layer, const Group *group)
{
    if (!group->is_image) return false;
    return !expr_is(group->channels, 1) ||
           (!lies_as_input(layer->graph, group->source) &&
            index_typical(group->pixels) > 2 * (int64_t)SHARE_LENGTH);
}

Node *normalize_long_rows(const Layer *layer, const Rows *rows)
{
    bool is_long = shape_typical_elements(layer->pool, &rows->inner) > LONGEST_WHOLE_ROW;
    if ((!is_long && !target_is_cpu(layer->target)) || !shape_elements(&layer->inputs[0]->shape))
        return NULL;
    Group group = find_group(layer, rows);
    if (target_is_cpu(layer->target) && suits_shares(layer, &group))
        return normalize_by_shares(layer, rows, &group);
    if (!is_long) return NULL;
    // A core's cache holds a contiguous row between the passes.
    bool stays_cached =
        target_is_cpu(layer->target) && expr_is(group.channels, 1) &&
        shape_typical_elements(layer->pool, &rows->outer) >= layer->target->compute_units;
    return stays_cached ? NULL : normalize_by_shares(layer, rows, &group);
}
