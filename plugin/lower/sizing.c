#include "plugin/lower/sizing.h"

#include <clfuse/rules.h>

static Size host_size(Graph *graph, int64_t value, clf_symbol symbol, bool varies)
{
    Symbols *symbols = &graph->pool->symbols;
    Size size = symbol   ? size_given(symbols, symbol, value)
                : varies ? size_held(symbols, value)
                         : size_fixed(value);
    graph_expect(graph, size);
    return size;
}

static SizedShape host_shape(Graph *graph, const clf_tensor *tensor)
{
    const clf_tensor_info *info = &tensor->info;
    SizedShape shape = {info->rank};
    for (uint32_t axis = 0; axis < info->rank; axis++)
        shape.extents[axis] = size_extent(
            &graph->pool->symbols,
            host_size(graph, info->shape[axis], tensor->symbols[axis], info->varying >> axis & 1));
    return shape;
}

static void read_origin(Graph *graph, SizedLayer *layer)
{
    const clf_slice_descriptor *slice = &layer->descriptor->slice;
    const clf_pad_descriptor *pad = &layer->descriptor->pad;
    const clf_sequence_descriptor *sequence = &layer->descriptor->sequence;
    for (uint32_t axis = 0; axis < layer->stated.rank; axis++) {
        Size *origin = &layer->origin[axis];
        if (layer->type == CLF_LAYER_SLICE)
            *origin = host_size(graph, slice->begin[axis], slice->begin_symbols[axis],
                                slice->varying >> axis & 1);
        if (layer->type == CLF_LAYER_PAD)
            *origin = host_size(graph, pad->before[axis], pad->before_symbols[axis],
                                pad->varying >> axis & 1);
        if (layer->type == CLF_LAYER_SEQUENCE)
            *origin = host_size(graph, sequence->start, sequence->start_symbol, false);
    }
}

static SizedLayer read_layer(Graph *graph, const GraphSizes *sizes, const clf_layer *source,
                             const clf_tensor *output)
{
    Arena *arena = graph->pool->arena;
    clf_descriptor *descriptor = ARENA_NEW(arena, clf_descriptor, 1);
    clf_error error;
    clf_status status = clf_read_descriptor(source->type, source->descriptor, descriptor, &error);
    if (status != CLF_OK) arena_escape(arena, status, "%s", error.message);
    SizedShape *inputs = ARENA_NEW(arena, SizedShape, source->input_count);
    for (uint32_t i = 0; i < source->input_count; i++) inputs[i] = sizes->shapes[source->inputs[i]];
    SizedLayer layer = {source->type, descriptor, inputs, source->input_count,
                        host_shape(graph, output)};
    read_origin(graph, &layer);
    return layer;
}

GraphSizes size_graph(Graph *graph, const clf_graph *source)
{
    Symbols *symbols = &graph->pool->symbols;
    GraphSizes sizes = {ARENA_NEW(symbols->arena, SizedShape, source->tensor_count),
                        ARENA_NEW(symbols->arena, SizedLayer, source->layer_count)};
    for (uint32_t i = 0; i < source->layer_count; i++) {
        const clf_layer *layer = source->layers[i];
        if (layer->type == CLF_LAYER_OUTPUT) continue;
        const clf_tensor *output = source->tensors[layer->outputs[0]];
        SizedShape *shape = &sizes.shapes[layer->outputs[0]];
        if (layer->type == CLF_LAYER_INPUT || layer->type == CLF_LAYER_CONSTANT) {
            *shape = host_shape(graph, output);
            continue;
        }
        sizes.layers[i] = read_layer(graph, &sizes, layer, output);
        *shape = sized_output(symbols, &sizes.layers[i]);
        for (uint32_t axis = 0; axis < shape->rank; axis++) {
            if (output->symbols[axis])
                size_equal(symbols, shape->extents[axis], sizes.layers[i].stated.extents[axis]);
            graph_expect(graph, shape->extents[axis]);
        }
    }
    return sizes;
}
