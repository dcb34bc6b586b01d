#include "abi/subgraph.h"

#include "abi/graph_draft.h"
#include "base/numbers.h"
#include "base/table.h"

#include <clfuse/rules.h>

#include <stdlib.h>
#include <string.h>

#define NO_SOURCE UINT32_MAX

typedef struct {
    clf_subgraph subgraph;
    Arena arena;
    GraphDraft draft;
} OwnedSubgraph;

typedef struct {
    const clf_graph *graph;
    const clf_substitution *substitution;
    OwnedSubgraph *owned;
    Table copies; // from a tensor's index in the graph to its index in the copy
    ARRAY(uint32_t) sources;
} Copier;

static void add_layer(Copier *copier, const clf_layer *layer, uint32_t source,
                      const clf_tensor *output)
{
    draft_add_layer(&copier->owned->draft, layer, output);
    ARRAY_PUSH(&copier->owned->arena, &copier->sources, source);
}

static const uint32_t *add_writer(Copier *copier, const clf_layer *layer, uint32_t source,
                                  uint32_t tensor)
{
    GraphDraft *draft = &copier->owned->draft;
    const clf_tensor *original = copier->graph->tensors[tensor];
    clf_tensor output = {0};
    memcpy(&output, original, (size_t)min_of(original->size, sizeof output));
    if (output.constant_data && output.constant_lifetime == CLF_LIFETIME_CALL)
        output.constant_data =
            arena_copy(draft->arena, output.constant_data, clf_tensor_bytes(&output.info), 1);
    output.constant_lifetime = CLF_LIFETIME_WORKLOAD;
    add_layer(copier, layer, source, &output);
    const uint32_t *copy = draft->layers.items[draft->layers.count - 1]->outputs;
    table_put(&copier->copies, &tensor, sizeof tensor, copy);
    return copy;
}

static const uint32_t *add_source(Copier *copier, clf_layer_type type, uint32_t tensor)
{
    clf_layer layer = {.type = type, .name = copier->graph->tensors[tensor]->name};
    return add_writer(copier, &layer, NO_SOURCE, tensor);
}

// Inputs and earlier layers are copied already, so any other tensor is a constant.
static uint32_t copy_of(Copier *copier, uint32_t tensor)
{
    const uint32_t *copy = table_get(&copier->copies, &tensor, sizeof tensor);
    return *(copy ? copy : add_source(copier, CLF_LAYER_CONSTANT, tensor));
}

static clf_status copy_layer(Copier *copier, uint32_t source, clf_error *error)
{
    clf_layer layer = *copier->graph->layers[source];
    clf_descriptor descriptor;
    TRY(clf_read_descriptor(layer.type, layer.descriptor, &descriptor, error));
    uint32_t *inputs = ARENA_NEW(&copier->owned->arena, uint32_t, layer.input_count);
    for (uint32_t i = 0; i < layer.input_count; i++) inputs[i] = copy_of(copier, layer.inputs[i]);
    layer.descriptor = &descriptor;
    layer.inputs = inputs;
    add_writer(copier, &layer, source, layer.outputs[0]);
    return CLF_OK;
}

static clf_status copy_layers(void *context, clf_error *error)
{
    Copier *copier = context;
    const clf_substitution *substitution = copier->substitution;
    for (uint32_t i = 0; i < substitution->input_count; i++)
        add_source(copier, CLF_LAYER_INPUT, substitution->inputs[i]);
    for (uint32_t i = 0; i < substitution->layer_count; i++)
        TRY(copy_layer(copier, substitution->layers[i], error));
    for (uint32_t i = 0; i < substitution->output_count; i++) {
        uint32_t tensor = substitution->outputs[i], copy = copy_of(copier, tensor);
        clf_layer layer = {.type = CLF_LAYER_OUTPUT,
                           .name = copier->graph->tensors[tensor]->name,
                           .inputs = &copy,
                           .input_count = 1};
        add_layer(copier, &layer, NO_SOURCE, NULL);
    }
    copier->owned->subgraph = (clf_subgraph){.size = sizeof(clf_subgraph),
                                             .graph = draft_graph(&copier->owned->draft),
                                             .source_layers = copier->sources.items};
    return CLF_OK;
}

clf_status subgraph_create(const clf_graph *graph, const clf_substitution *substitution,
                           const clf_subgraph **out_subgraph, clf_error *error)
{
    OwnedSubgraph *owned = calloc(1, sizeof *owned);
    if (!owned) return FAIL_OUT_OF_MEMORY(error);
    owned->draft.arena = &owned->arena;
    Copier copier = {graph, substitution, owned, {.arena = &owned->arena}};
    clf_status status = arena_run(&owned->arena, copy_layers, &copier, error);
    if (status == CLF_OK)
        *out_subgraph = &owned->subgraph;
    else
        clf_subgraph_destroy(&owned->subgraph);
    return status;
}

void clf_subgraph_destroy(const clf_subgraph *subgraph)
{
    if (!subgraph) return;
    OwnedSubgraph *owned = (OwnedSubgraph *)subgraph;
    arena_release(&owned->arena);
    free(owned);
}
