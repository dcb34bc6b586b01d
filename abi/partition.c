// Sorts the offered layers into substitutions, failed layers and untouched layers.
#include "abi/rules/layer_types.h"
#include "abi/rules/symbols.h"
#include "abi/subgraph.h"
#include "base/arena.h"
#include "base/numbers.h"

#include <clfuse/grouping.h>
#include <clfuse/rules.h>

#include <stdlib.h>

typedef ARRAY(uint32_t) Indices;

typedef struct {
    clf_optimization optimization;
    Arena arena;
} OwnedOptimization;

typedef struct {
    Indices layers, inputs, outputs;
} LayerGroup;

typedef struct {
    const clf_partitioner *partitioner;
    clf_backend *backend;
    const clf_graph *graph;
    const uint32_t *offered;
    uint32_t offered_count;
    Arena *arena;
    ARRAY(const clf_substitution *) substitutions;
    ARRAY(clf_failed_layer) failed;
    Indices untouched;
} Partition;

static void sort_without_repeats(Indices *indices)
{
    if (!indices->count) return;
    qsort(indices->items, indices->count, sizeof *indices->items, compare_uint32);
    size_t kept = 1;
    for (size_t i = 1; i < indices->count; i++)
        if (indices->items[i] != indices->items[kept - 1])
            indices->items[kept++] = indices->items[i];
    indices->count = kept;
}

// Offered layers get the owner 0.
static clf_status mark_offered(const Partition *partition, uint32_t *owners, clf_error *error)
{
    uint32_t layer_count = partition->graph->layer_count;
    if (!partition->offered) return CLF_OK;
    for (uint32_t layer = 0; layer < layer_count; layer++) owners[layer] = CLF_UNGROUPED;
    for (uint32_t i = 0; i < partition->offered_count; i++) {
        uint32_t layer = partition->offered[i];
        if (layer >= layer_count)
            return MALFORMED(error, "layer %u is offered, but the graph has %u", layer,
                             layer_count);
        if (!owners[layer]) return MALFORMED(error, "layer %u is offered twice", layer);
        owners[layer] = 0;
    }
    return CLF_OK;
}

static void fail_layers(Partition *partition, const uint32_t *layers, size_t count,
                        clf_status status, const clf_error *reason)
{
    const char *copy = arena_format(partition->arena, "%s", reason->message);
    for (size_t i = 0; i < count; i++)
        ARRAY_PUSH(partition->arena, &partition->failed,
                   (clf_failed_layer){layers[i], status, copy});
}

static clf_status query_layers(Partition *partition, uint32_t *owners, clf_error *error)
{
    const clf_graph *graph = partition->graph;
    size_t most_inputs = 0;
    for (uint32_t index = 0; index < graph->layer_count; index++)
        if (graph->layers[index]->input_count > most_inputs)
            most_inputs = graph->layers[index]->input_count;
    clf_tensor_info *infos = ARENA_NEW(partition->arena, clf_tensor_info, most_inputs + 2);
    for (uint32_t index = 0; index < graph->layer_count; index++) {
        const clf_layer *layer = graph->layers[index];
        if (owners[index] == CLF_UNGROUPED) continue;
        if (is_boundary_layer(layer->type)) {
            ARRAY_PUSH(partition->arena, &partition->untouched, index);
            continue;
        }
        clf_error reason = {""};
        clf_status status = partition->partitioner->is_layer_supported(
            partition->backend, layer->type, layer->descriptor, infos,
            clf_query_infos(graph, index, infos), &reason);
        if (status == CLF_OUT_OF_MEMORY) return FAIL(error, status, "%s", reason.message);
        if (status == CLF_OK) continue;
        owners[index] = CLF_UNGROUPED;
        fail_layers(partition, &index, 1, status, &reason);
    }
    return CLF_OK;
}

// Lists each group's layers, and the tensors that cross its border.
static LayerGroup *collect_groups(Partition *partition, const uint32_t *group_of,
                                  uint32_t group_count)
{
    const clf_graph *graph = partition->graph;
    Arena *arena = partition->arena;
    LayerGroup *groups = ARENA_NEW(arena, LayerGroup, group_count);
    uint32_t *writers = ARENA_NEW(arena, uint32_t, graph->tensor_count);
    for (uint32_t index = 0; index < graph->layer_count; index++) {
        const clf_layer *layer = graph->layers[index];
        uint32_t group = group_of[index];
        if (group != CLF_UNGROUPED) ARRAY_PUSH(arena, &groups[group].layers, index);
        for (uint32_t input = 0; input < layer->input_count; input++) {
            uint32_t tensor = layer->inputs[input], from = group_of[writers[tensor]];
            if (from == group || graph->layers[writers[tensor]]->type == CLF_LAYER_CONSTANT)
                continue;
            if (group != CLF_UNGROUPED) ARRAY_PUSH(arena, &groups[group].inputs, tensor);
            if (from != CLF_UNGROUPED) ARRAY_PUSH(arena, &groups[from].outputs, tensor);
        }
        for (uint32_t output = 0; output < layer->output_count; output++)
            writers[layer->outputs[output]] = index;
    }
    return groups;
}

static clf_status substitute(Partition *partition, LayerGroup *group, clf_error *error)
{
    sort_without_repeats(&group->inputs);
    sort_without_repeats(&group->outputs);
    clf_substitution *substitution = ARENA_NEW(partition->arena, clf_substitution, 1);
    *substitution = (clf_substitution){
        .size = sizeof *substitution,
        .layer_count = (uint32_t)group->layers.count,
        .input_count = (uint32_t)group->inputs.count,
        .output_count = (uint32_t)group->outputs.count,
        .layers = group->layers.items,
        .inputs = group->inputs.items,
        .outputs = group->outputs.items,
    };
    // Listed first, since nothing may fail between making a workload and recording it.
    ARRAY_PUSH(partition->arena, &partition->substitutions, substitution);
    const clf_subgraph *subgraph;
    TRY(subgraph_create(partition->graph, substitution, &subgraph, error));
    clf_error reason = {""};
    clf_status status = partition->partitioner->create_workload(partition->backend, subgraph,
                                                                &substitution->workload, &reason);
    if (status == CLF_OK) return CLF_OK;
    clf_subgraph_destroy(subgraph);
    partition->substitutions.count--;
    if (status != CLF_UNSUPPORTED) return FAIL(error, status, "%s", reason.message);
    fail_layers(partition, group->layers.items, group->layers.count, status, &reason);
    return CLF_OK;
}

static clf_status partition_layers(void *context, clf_error *error)
{
    Partition *partition = context;
    const clf_graph *graph = partition->graph;
    uint32_t *owners = ARENA_NEW(partition->arena, uint32_t, graph->layer_count);
    uint32_t *group_of = ARENA_NEW(partition->arena, uint32_t, graph->layer_count), group_count;
    TRY(mark_offered(partition, owners, error));
    TRY(query_layers(partition, owners, error));
    TRY(clf_group_layers(graph, owners, group_of, &group_count, error));
    LayerGroup *groups = collect_groups(partition, group_of, group_count);
    for (uint32_t i = 0; i < group_count; i++) TRY(substitute(partition, &groups[i], error));
    if (partition->failed.count) // each starts with its layer's index
        qsort(partition->failed.items, partition->failed.count, sizeof(clf_failed_layer),
              compare_uint32);
    return CLF_OK;
}

clf_status clf_partition(const clf_partitioner *partitioner, clf_backend *backend,
                         const clf_graph *graph, const uint32_t *layers, uint32_t layer_count,
                         const clf_optimization **out_optimization, clf_error *error)
{
    if (!out_optimization) return MALFORMED(error, "there is nowhere to put the optimization");
    *out_optimization = NULL;
    if (!partitioner ||
        partitioner->size < offsetof(clf_partitioner, destroy_workload) + sizeof(void *))
        return MALFORMED(error, "the partitioner is NULL, or its size is not set");
    TRY(clf_check_graph(graph, error));
    if (partitioner->size < offsetof(clf_partitioner, takes_symbols) + sizeof(uint64_t) ||
        !partitioner->takes_symbols)
        TRY(refuse_symbols(graph, error));
    OwnedOptimization *owned = calloc(1, sizeof *owned);
    if (!owned) return FAIL_OUT_OF_MEMORY(error);
    Partition partition = {partitioner, backend, graph, layers, layer_count, &owned->arena};
    clf_status status = arena_run(&owned->arena, partition_layers, &partition, error);
    if (status != CLF_OK) {
        for (size_t i = 0; i < partition.substitutions.count; i++)
            if (partition.substitutions.items[i]->workload)
                partitioner->destroy_workload(partition.substitutions.items[i]->workload);
        clf_partition_destroy(&owned->optimization);
        return status;
    }
    owned->optimization = (clf_optimization){
        .size = sizeof owned->optimization,
        .substitution_count = (uint32_t)partition.substitutions.count,
        .failed_count = (uint32_t)partition.failed.count,
        .untouched_count = (uint32_t)partition.untouched.count,
        .substitutions = partition.substitutions.items,
        .failed = partition.failed.items,
        .untouched = partition.untouched.items,
    };
    *out_optimization = &owned->optimization;
    return CLF_OK;
}

void clf_partition_destroy(const clf_optimization *optimization)
{
    if (!optimization) return;
    OwnedOptimization *owned = (OwnedOptimization *)optimization;
    arena_release(&owned->arena);
    free(owned);
}
