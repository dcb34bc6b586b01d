#include "adapters/session/excerpt.h"

#define ABSENT UINT32_MAX

// Of a tensor of the whole graph.
typedef struct TensorUse {
    uint32_t writer, read_count;
    uint32_t index, reads_inside; // in the excerpt being taken; ABSENT and 0 between excerpts
} TensorUse;

typedef struct {
    const Excerpter *from;
    ARRAY(const clf_layer *) layers;
    ARRAY(const clf_tensor *) tensors;
    ARRAY(uint32_t) source_layers;
} Draft;

Excerpter excerpter_create(const clf_graph *whole, Arena *arena)
{
    TensorUse *uses = ARENA_NEW(arena, TensorUse, whole->tensor_count);
    for (uint32_t i = 0; i < whole->layer_count; i++) {
        const clf_layer *layer = whole->layers[i];
        for (uint32_t j = 0; j < layer->input_count; j++) uses[layer->inputs[j]].read_count++;
        if (layer->output_count) uses[layer->outputs[0]] = (TensorUse){i, 0, ABSENT};
    }
    return (Excerpter){whole, arena, uses};
}

static uint32_t output_of(const Draft *draft, uint32_t source_layer)
{
    return draft->from->whole->layers[source_layer]->outputs[0];
}

// Adds a layer that stands for a source layer, with its inputs renumbered.
static void add_layer(Draft *draft, clf_layer layer, uint32_t source_layer)
{
    Arena *arena = draft->from->arena;
    uint32_t *links = ARENA_NEW(arena, uint32_t, layer.input_count + 1);
    for (uint32_t i = 0; i < layer.input_count; i++) {
        TensorUse *use = &draft->from->uses[layer.inputs[i]];
        links[i] = use->index;
        use->reads_inside++;
    }
    layer.inputs = links;
    if (layer.output_count) {
        uint32_t tensor = output_of(draft, source_layer);
        links[layer.input_count] = draft->from->uses[tensor].index = (uint32_t)draft->tensors.count;
        layer.outputs = &links[layer.input_count];
        ARRAY_PUSH(arena, &draft->tensors, draft->from->whole->tensors[tensor]);
        ARRAY_PUSH(arena, &draft->source_layers, source_layer);
    }
    ARRAY_PUSH(arena, &draft->layers, arena_copy(arena, &layer, 1, sizeof layer));
}

static void add_sources(Draft *draft, Layers layers)
{
    const clf_graph *whole = draft->from->whole;
    TensorUse *uses = draft->from->uses;
    for (uint32_t i = 0; i < layers.count; i++) {
        const clf_layer *layer = whole->layers[layers.items[i]];
        for (uint32_t j = 0; j < layer->input_count; j++) {
            const TensorUse *use = &uses[layer->inputs[j]];
            if (use->index != ABSENT) continue;
            const clf_layer *writer = whole->layers[use->writer];
            clf_layer input = {sizeof input, CLF_LAYER_INPUT, writer->name, .output_count = 1};
            add_layer(draft, writer->type == CLF_LAYER_CONSTANT ? *writer : input, use->writer);
        }
        uses[layer->outputs[0]].index = 0; // no longer absent; it is numbered later
    }
}

static void add_outputs(Draft *draft, Layers layers)
{
    for (uint32_t i = 0; i < layers.count; i++) {
        const clf_layer *layer = draft->from->whole->layers[layers.items[i]];
        const TensorUse *use = &draft->from->uses[layer->outputs[0]];
        clf_layer output = {sizeof output, CLF_LAYER_OUTPUT, layer->name, .inputs = layer->outputs,
                            .input_count = 1};
        if (use->reads_inside < use->read_count) add_layer(draft, output, ABSENT);
    }
}

const Excerpt *excerpt_take(const Excerpter *excerpter, Layers layers)
{
    Draft draft = {.from = excerpter};
    add_sources(&draft, layers);
    uint32_t *chosen = ARENA_NEW(excerpter->arena, uint32_t, layers.count);
    for (uint32_t i = 0; i < layers.count; i++) {
        chosen[i] = (uint32_t)draft.layers.count;
        add_layer(&draft, *excerpter->whole->layers[layers.items[i]], layers.items[i]);
    }
    add_outputs(&draft, layers);
    for (size_t i = 0; i < draft.source_layers.count; i++) {
        TensorUse *use = &excerpter->uses[output_of(&draft, draft.source_layers.items[i])];
        use->index = ABSENT;
        use->reads_inside = 0;
    }
    Excerpt excerpt = {
        .graph = {sizeof excerpt.graph, (uint32_t)draft.tensors.count, (uint32_t)draft.layers.count,
                  .tensors = draft.tensors.items, .layers = draft.layers.items},
        .chosen = {chosen, layers.count},
        .source_layers = draft.source_layers.items,
    };
    return arena_copy(excerpter->arena, &excerpt, 1, sizeof excerpt);
}
