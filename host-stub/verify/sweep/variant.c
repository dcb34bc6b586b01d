#include "host-stub/verify/sweep/variant.h"

#include "host-stub/verify/families/families.h"

#include <clfuse/rules.h>

#include <stdlib.h>
#include <string.h>

enum { ATTEMPTS = 60, TRIES_A_LAYER = 10, MOST_MOVES = 64, MOST_INPUTS = 8 };

typedef struct {
    int64_t from, to;
} Move;

typedef struct {
    Draw *draw;
    const clf_graph *graph;
    const Sizes *example;
    Sizes *sizes;
    Change change;
    const clf_layer **writers; // by tensor
    // Of one attempt.
    bool *is_settled;       // by tensor: an input gets its shape when it is first read
    Move moves[MOST_MOVES]; // what has become of extents so far; the latest counts
    int move_count;
    bool moves_origins, is_fickle;
    bool strays, gather_strays; // an index is out of range; and it is a gather's
    bool repeats;               // a layer has made copies of elements
} Search;

// NULL if the layer has none.
static int64_t *origin_in(clf_layer_type type, clf_descriptor *descriptor)
{
    if (type == CLF_LAYER_SLICE) return descriptor->slice.begin;
    if (type == CLF_LAYER_PAD) return descriptor->pad.before;
    return type == CLF_LAYER_SEQUENCE ? &descriptor->sequence.start : NULL;
}

Sizes *example_sizes(Network *network)
{
    const clf_graph *graph = network_graph(network);
    Sizes *example = ARENA_NEW(&network->arena, Sizes, graph->tensor_count);
    for (uint32_t i = 0; i < graph->layer_count; i++) {
        const clf_layer *layer = graph->layers[i];
        if (!layer->output_count) continue;
        Sizes *sizes = &example[layer->outputs[0]];
        sizes->info = graph->tensors[layer->outputs[0]]->info;
        clf_descriptor descriptor;
        clf_read_descriptor(layer->type, layer->descriptor, &descriptor, NULL);
        const int64_t *origin = origin_in(layer->type, &descriptor);
        if (origin) memcpy(sizes->origin, origin, sizes->info.rank * sizeof *origin);
    }
    return example;
}

// New numbers.

// An extent of one of the case's tensors, or -1.
static int64_t any_extent(const Search *search)
{
    Draw *draw = search->draw;
    const clf_layer *layer =
        search->graph->layers[between(draw, draw->first_layer, draw->end_layer - 1)];
    if (!layer->output_count || layer->type == CLF_LAYER_CONSTANT) return -1;
    const clf_tensor_info *info = &search->example[layer->outputs[0]].info;
    return info->rank ? info->shape[between(draw, 0, info->rank - 1)] : -1;
}

static int64_t draw_new_value(const Search *search, int64_t old)
{
    Draw *draw = search->draw;
    switch (search->change) {
    case CHANGE_NEAR:
    case CHANGE_UNEQUAL: return old + ONE_OF(draw, -3, -2, -1, -1, 1, 1, 2, 3);
    case CHANGE_EQUAL: return any_extent(search);
    case CHANGE_SMALL: return between(draw, 0, old > 2 ? 2 : 5);
    default: return between(draw, 2, one_in(draw, 2) ? draw->size->extent : 2 + 4 * llabs(old));
    }
}

static void record_move(Search *search, int64_t from, int64_t to)
{
    if (from != to && min_of(from, to) >= 0)
        search->moves[search->move_count++ % MOST_MOVES] = (Move){from, to};
}

// Equal extents mostly have to stay so. Some are equal by chance, so a fickle try leaves some out.
static int64_t moved(const Search *search, int64_t old)
{
    for (int i = search->move_count; i-- > max_of(search->move_count - MOST_MOVES, 0);)
        if (search->moves[i % MOST_MOVES].from == old)
            return search->is_fickle && one_in(search->draw, 2) ? old
                                                                : search->moves[i % MOST_MOVES].to;
    return old;
}

// What descriptors state.

// Each change of the input goes to an extent of the output that covers some of the same elements.
static void follow_reshape(const Search *search, uint32_t x, clf_tensor_info *out)
{
    const clf_tensor_info *from = &search->example[x].info, old = *out;
    if (!clf_tensor_elements(from) || !old.rank) return;
    for (int64_t axis = 0, outer = 1; axis < from->rank; outer *= from->shape[axis++]) {
        int64_t was = from->shape[axis], is = search->sizes[x].info.shape[axis], seen = 0;
        uint32_t chosen = between(search->draw, 0, old.rank - 1);
        for (int64_t to = 0, before = 1; to < old.rank; before *= old.shape[to++]) {
            bool overlaps = before < outer * was && outer < before * old.shape[to];
            if (overlaps && out->shape[to] * is % was == 0 && one_in(search->draw, ++seen))
                chosen = to;
        }
        out->shape[chosen] = out->shape[chosen] * is / was;
    }
}

// An extent that the descriptor states, given what has become of the input's.
static int64_t follow_extent(const Search *search, const clf_layer *layer, uint32_t axis)
{
    uint32_t y = layer->outputs[0], x = layer->input_count ? layer->inputs[0] : y;
    const Sizes *example = search->example;
    int64_t old = example[y].info.shape[axis];
    int64_t source = (int64_t)axis + example[x].info.rank - example[y].info.rank;
    if (x == y || source < 0) return moved(search, old);
    int64_t was = example[x].info.shape[source], is = search->sizes[x].info.shape[source];
    if (layer->type == CLF_LAYER_PAD) is += search->sizes[y].origin[axis] - example[y].origin[axis];
    if (was == is || (search->is_fickle && one_in(search->draw, 3))) return moved(search, old);
    if (layer->type == CLF_LAYER_PAD) return old + is - was;
    if (layer->type != CLF_LAYER_SLICE) return was ? old * is / was : is;
    return old + (is - was) / llabs(((const clf_slice_descriptor *)layer->descriptor)->step[axis]);
}

// Draws the origin and the extents that the descriptor states, and writes them there.
static void restate(const Search *search, const clf_layer *layer, clf_descriptor *descriptor)
{
    Sizes *sizes = &search->sizes[layer->outputs[0]];
    int64_t *origin = origin_in(layer->type, descriptor), *shape = sizes->info.shape;
    size_t bytes = sizes->info.rank * sizeof *shape;
    for (uint32_t axis = 0; origin && axis < sizes->info.rank; axis++)
        if (search->moves_origins && one_in(search->draw, origin[axis] ? 2 : 6))
            sizes->origin[axis] = origin[axis] = draw_new_value(search, origin[axis]);
    switch (layer->type) {
    case CLF_LAYER_RESHAPE: follow_reshape(search, layer->inputs[0], &sizes->info); break;
    case CLF_LAYER_BROADCAST:
    case CLF_LAYER_TILE:
    case CLF_LAYER_SLICE:
    case CLF_LAYER_SEQUENCE:
    case CLF_LAYER_RESIZE:
    case CLF_LAYER_ARG_SORT:
    case CLF_LAYER_PAD:
        for (uint32_t axis = 0; axis < sizes->info.rank; axis++)
            shape[axis] = follow_extent(search, layer, axis);
        break;
    default: return;
    }
    if (layer->type == CLF_LAYER_SLICE) {
        memcpy(descriptor->slice.count, shape, bytes);
    } else if (layer->type == CLF_LAYER_SEQUENCE) {
        descriptor->sequence.count = *shape;
    } else if (layer->type == CLF_LAYER_ARG_SORT) {
        int32_t axis = descriptor->arg_sort.axis;
        descriptor->arg_sort.count = shape[axis < 0 ? axis + (int32_t)sizes->info.rank : axis];
    } else if (layer->type == CLF_LAYER_RESIZE) {
        const int64_t *target = &shape[descriptor->resize.layout == CLF_LAYOUT_NHWC ? 1 : 2];
        descriptor->resize.target_height = target[0];
        descriptor->resize.target_width = target[1];
    } else if (layer->type == CLF_LAYER_PAD) {
        for (uint32_t axis = 0; axis < sizes->info.rank; axis++)
            descriptor->pad.after[axis] = shape[axis] - descriptor->pad.before[axis] -
                                          search->sizes[layer->inputs[0]].info.shape[axis];
    } else {
        memcpy(descriptor->shape.shape, shape, bytes);
    }
}

// Indices.

static bool takes_indices(const clf_layer *layer)
{
    return layer->type == CLF_LAYER_GATHER || layer->type == CLF_LAYER_GATHER_ELEMENTS ||
           layer->type == CLF_LAYER_GATHER_ND || layer->type == CLF_LAYER_UPDATE ||
           layer->type == CLF_LAYER_SCATTER;
}

static uint32_t indices_of(const clf_layer *layer) { return layer->inputs[layer->input_count - 1]; }

// The axis of x that an element of the indices points along.
static uint32_t indexed_axis(const clf_layer *layer, const Sizes *sizes, int64_t element)
{
    const clf_tensor_info *indices = &sizes[indices_of(layer)].info;
    int64_t axis = ((const clf_axis_descriptor *)layer->descriptor)->axis;
    if (layer->type == CLF_LAYER_GATHER_ND) axis += element % indices->shape[indices->rank - 1];
    return axis < 0 ? axis + sizes[layer->inputs[0]].info.rank : axis;
}

// 0 stands for an index that is computed, or that will be drawn again.
static int64_t index_at(const Search *search, uint32_t tensor, int64_t element)
{
    const clf_layer *writer = search->writers[tensor];
    const clf_tensor *constant = search->graph->tensors[tensor];
    switch (writer->type) {
    case CLF_LAYER_RESHAPE: return index_at(search, writer->inputs[0], element);
    case CLF_LAYER_CONSTANT:
        return (int64_t)tensor_get(&(Tensor){constant->info, (void *)constant->constant_data},
                                   element);
    case CLF_LAYER_SEQUENCE:
        return *search->sizes[tensor].origin +
               element * ((const clf_sequence_descriptor *)writer->descriptor)->step;
    default: return 0;
    }
}

// False if two updates might meet, since either may win.
static bool check_indices(Search *search, const clf_layer *layer)
{
    const Sizes *sizes = search->sizes;
    const clf_tensor_info *x = &sizes[layer->inputs[0]].info,
                          *indices = &sizes[indices_of(layer)].info;
    int64_t count = clf_tensor_elements(indices);
    for (int64_t i = 0; i < count; i++) {
        int64_t index = index_at(search, indices_of(layer), i);
        int64_t extent = x->shape[indexed_axis(layer, sizes, i)];
        search->strays |= index < -extent || index >= extent;
    }
    // With nothing to move, a backend need not look at the indices.
    bool has_updates = layer->type == CLF_LAYER_UPDATE || layer->type == CLF_LAYER_SCATTER;
    search->gather_strays |= search->strays && !has_updates;
    if (search->gather_strays && search->repeats) return false;
    uint32_t moved_tensor = has_updates ? layer->inputs[1] : layer->outputs[0];
    if (!clf_tensor_elements(&sizes[moved_tensor].info)) return !search->strays;
    if (layer->type != CLF_LAYER_UPDATE) return true;
    uint32_t axis = indexed_axis(layer, sizes, 0);
    return indices->shape[axis] == sizes[layer->inputs[1]].info.shape[axis] &&
           indices->shape[axis] <= x->shape[axis];
}

// Attempts.

static bool is_allowed(const Search *search, uint32_t tensor)
{
    const clf_tensor_info *old = &search->example[tensor].info, *info = &search->sizes[tensor].info;
    if (info->rank != old->rank || clf_check_tensor_info(info, NULL) != CLF_OK) return false;
    for (uint32_t axis = 0; axis < info->rank && search->change != CHANGE_SMALL; axis++)
        if (info->shape[axis] != old->shape[axis] &&
            min_of(info->shape[axis], old->shape[axis]) < 2)
            return false;
    return clf_tensor_elements(info) <=
           max_of(4 * clf_tensor_elements(old), search->draw->size->elements);
}

static bool try_layer(const Search *search, const clf_layer *layer)
{
    clf_tensor_info inputs[MOST_INPUTS];
    if (layer->input_count > MOST_INPUTS) return false;
    for (uint32_t i = 0; i < layer->input_count; i++) {
        uint32_t x = layer->inputs[i];
        clf_tensor_info *info = &search->sizes[x].info;
        for (uint32_t axis = 0; axis < info->rank && !search->is_settled[x]; axis++)
            info->shape[axis] = moved(search, search->example[x].info.shape[axis]);
        if (!is_allowed(search, x)) return false;
    }
    for (uint32_t i = 0; i < layer->input_count; i++)
        inputs[i] = search->sizes[layer->inputs[i]].info;
    uint32_t y = layer->outputs[0];
    search->sizes[y] = search->example[y];
    clf_descriptor descriptor;
    clf_read_descriptor(layer->type, layer->descriptor, &descriptor, NULL);
    restate(search, layer, &descriptor);
    return clf_infer_output(layer->type, &descriptor, inputs, layer->input_count,
                            &search->sizes[y].info, NULL) == CLF_OK &&
           is_allowed(search, y);
}

static bool vary_layer(Search *search, const clf_layer *layer)
{
    // A backend need not check an index whose element is left out, or that chooses among copies.
    search->repeats |= layer->type == CLF_LAYER_TILE || layer->type == CLF_LAYER_BROADCAST;
    if (search->gather_strays && (layer->type == CLF_LAYER_SLICE || takes_indices(layer)))
        return false;
    search->is_fickle = search->change == CHANGE_UNEQUAL;
    for (int tries = 1; !try_layer(search, layer); tries++) {
        if (tries == TRIES_A_LAYER) return false;
        search->is_fickle = true;
    }
    uint32_t y = layer->outputs[0];
    search->is_settled[y] = true;
    for (uint32_t i = 0; i < layer->input_count; i++) search->is_settled[layer->inputs[i]] = true;
    for (uint32_t axis = 0; axis < search->example[y].info.rank; axis++)
        record_move(search, search->example[y].info.shape[axis], search->sizes[y].info.shape[axis]);
    return !takes_indices(layer) || check_indices(search, layer);
}

static bool differ(const Sizes *a, const Sizes *b)
{
    return memcmp(a->info.shape, b->info.shape, sizeof a->info.shape) != 0 ||
           memcmp(a->origin, b->origin, sizeof a->origin) != 0;
}

static bool attempt(Search *search)
{
    Draw *draw = search->draw;
    search->move_count = 0;
    search->strays = search->gather_strays = search->repeats = false;
    search->moves_origins = one_in(draw, 2);
    for (int64_t roots = between(draw, 1, 4); roots--;) {
        int64_t old = any_extent(search), new = draw_new_value(search, old);
        if (search->change == CHANGE_SMALL || min_of(old, new) > 1) record_move(search, old, new);
    }
    bool has_changed = false;
    for (uint32_t i = draw->first_layer; i < draw->end_layer; i++) {
        const clf_layer *layer = search->graph->layers[i];
        if (!layer->output_count) continue;
        uint32_t y = layer->outputs[0];
        search->writers[y] = layer;
        search->sizes[y] = search->example[y];
        search->is_settled[y] = layer->type == CLF_LAYER_CONSTANT;
        if (layer->type == CLF_LAYER_INPUT || layer->type == CLF_LAYER_CONSTANT) continue;
        if (!vary_layer(search, layer)) return false;
        has_changed |= differ(&search->sizes[y], &search->example[y]);
        for (uint32_t j = 0; j < layer->input_count; j++)
            has_changed |=
                differ(&search->sizes[layer->inputs[j]], &search->example[layer->inputs[j]]);
    }
    return has_changed && search->strays == (search->change == CHANGE_OUTSIDE);
}

const Sizes *draw_variant(Draw *draw, const Sizes *example, Change change)
{
    Arena *arena = &draw->network->arena;
    const clf_graph *graph = network_graph(draw->network);
    Search search = {draw,
                     graph,
                     example,
                     arena_copy(arena, example, graph->tensor_count, sizeof *example),
                     change,
                     ARENA_NEW(arena, const clf_layer *, graph->tensor_count),
                     ARENA_NEW(arena, bool, graph->tensor_count)};
    for (int i = 0; i < ATTEMPTS; i++)
        if (attempt(&search)) return search.sizes;
    return NULL;
}

// Data.

// Elements keep their places, and each new row or column repeats a random old one. Families choose
// their values with care (a mask hides no whole row, a variance is positive), and this keeps that.
static Tensor resample(Draw *draw, const Tensor *old, clf_tensor_info info)
{
    Tensor tensor = tensor_new(&draw->network->arena, info);
    size_t size = clf_data_type_size(info.type);
    uint64_t seed = random_bits(&draw->random);
    int64_t count = clf_tensor_elements(&old->info) ? clf_tensor_elements(&info) : 0;
    for (int64_t i = 0; i < count; i++) {
        int64_t source = 0, stride = 1, rest = i;
        for (uint32_t axis = info.rank; axis--; rest /= info.shape[axis]) {
            int64_t at = rest % info.shape[axis], extent = old->info.shape[axis];
            source +=
                stride * (at < extent ? at : (int64_t)(hash_integer(at, seed + axis) % extent));
            stride *= extent;
        }
        memcpy((char *)tensor.data + i * size, (const char *)old->data + source * size, size);
    }
    return tensor;
}

static Tensor redraw_indices(Draw *draw, const clf_layer *layer, const Sizes *sizes)
{
    clf_tensor_info info = sizes[indices_of(layer)].info;
    const int64_t *extents = sizes[layer->inputs[0]].info.shape;
    if (layer->type == CLF_LAYER_UPDATE) {
        uint32_t axis = indexed_axis(layer, sizes, 0);
        return draw_places(draw, info, axis, max_of(extents[axis], 1));
    }
    Tensor indices = tensor_new(&draw->network->arena, info);
    for (int64_t i = 0, count = clf_tensor_elements(&info); i < count; i++) {
        int64_t extent = max_of(extents[indexed_axis(layer, sizes, i)], 1);
        tensor_set_integer(&indices, i, between(draw, -extent, extent - 1));
    }
    return indices;
}

void resize_tensors(Draw *draw, const Sizes *sizes, Tensor *tensors)
{
    const clf_graph *graph = network_graph(draw->network);
    for (uint32_t i = draw->first_layer; i < draw->end_layer; i++) {
        const clf_layer *layer = graph->layers[i];
        if (!layer->output_count) continue;
        uint32_t y = layer->outputs[0];
        if (layer->type == CLF_LAYER_INPUT) tensors[y] = resample(draw, &tensors[y], sizes[y].info);
        tensors[y].info = sizes[y].info;
        if (!takes_indices(layer)) continue;
        uint32_t indices = indices_of(layer);
        if (tensors[indices].data && !graph->tensors[indices]->constant_data)
            tensors[indices] = redraw_indices(draw, layer, sizes);
    }
}
