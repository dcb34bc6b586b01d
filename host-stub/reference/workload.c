// CpuRef's workloads: a subgraph, and what its executions need to know of it at any shapes.
#include "base/numbers.h"
#include "host-stub/reference/reference.h"

#include <stdlib.h>

clf_status create_workload(clf_backend *backend, const clf_subgraph *subgraph,
                           clf_workload **out_workload, clf_error *error)
{
    *out_workload = malloc(sizeof **out_workload);
    if (!*out_workload) return FAIL_OUT_OF_MEMORY(error);
    **out_workload = (clf_workload){backend, subgraph};
    return CLF_OK;
}

static clf_status study_graph(void *context, clf_error *error)
{
    (void)error;
    clf_workload *workload = context;
    const clf_graph *graph = workload->subgraph->graph;
    workload->ports.count = workload->input_count = 0;
    workload->read_counts = ARENA_NEW(&workload->arena, uint32_t, graph->tensor_count);
    for (uint32_t i = 0; i < graph->layer_count; i++) {
        const clf_layer *layer = graph->layers[i];
        workload->input_count += layer->type == CLF_LAYER_INPUT;
        if (layer->type == CLF_LAYER_INPUT || layer->type == CLF_LAYER_OUTPUT)
            ARRAY_PUSH(&workload->arena, &workload->ports,
                       layer->output_count ? layer->outputs[0] : layer->inputs[0]);
        for (uint32_t j = 0; j < layer->input_count; j++) workload->read_counts[layer->inputs[j]]++;
        workload->most_inputs = (uint32_t)max_of(workload->most_inputs, layer->input_count);
    }
    return CLF_OK;
}

clf_status prepare_workload(clf_workload *workload, clf_error *error)
{
    REQUIRE(workload, error);
    if (workload->prepared) return CLF_OK;
    TRY(arena_run(&workload->arena, study_graph, workload, error));
    workload->prepared = true;
    return CLF_OK;
}

void destroy_workload(clf_workload *workload)
{
    if (!workload) return;
    clf_subgraph_destroy(workload->subgraph);
    arena_release(&workload->arena);
    free(workload);
}

typedef struct {
    const clf_graph *graph;
    SymbolValues values;
    Arena arena;
} Trial;

static clf_status try_values(void *context, clf_error *error)
{
    Trial *trial = context;
    return infer_shapes(&trial->arena, trial->graph, &trial->values, &(const ShapedLayer *){0},
                        error);
}

clf_status can_resize_workload(const clf_workload *workload, const int64_t *values, uint32_t count,
                               clf_error *reason)
{
    REQUIRE(workload, reason);
    if (count) REQUIRE(values, reason);
    if (!workload->prepared) return MISUSE(reason, "the workload is not prepared");
    Trial trial = {workload->subgraph->graph, {values, count}};
    clf_status status = arena_run(&trial.arena, try_values, &trial, reason);
    arena_release(&trial.arena);
    return status;
}
