// CpuRef's workloads and executions: a subgraph, run one layer at a time.
#include "base/numbers.h"
#include "base/overlay.h"
#include "host-stub/reference/layers/layers.h"
#include "host-stub/reference/reference.h"

#include <clfuse/rules.h>

#include <stdlib.h>
#include <string.h>

enum { ALIGNMENT = 64 };

struct clf_workload {
    clf_backend *backend;
    const clf_subgraph *subgraph;
    Arena arena;
    // Set by preparing.
    bool prepared;
    ARRAY(uint32_t) ports; // the tensors of the inputs, then those of the outputs
    uint32_t input_count, most_inputs;
    OverlayItem *places; // in an execution's memory, of each tensor and then of the layers' scratch
    int64_t memory_bytes;
};

typedef struct {
    uintptr_t begin, end;
    bool is_output;
} AddressRange;

struct clf_execution {
    const clf_workload *workload;
    clf_queue *queue;
    Arena arena;
    Tensor *tensors, *call_inputs;
    void *scratch;
    const clf_tensor_handle **handles; // of each port
    AddressRange *spans;               // of each port
    bool bound;
};

static bool computes(const clf_subgraph *subgraph, uint32_t layer)
{
    return subgraph->source_layers[layer] != UINT32_MAX;
}

// `inputs` has room for the layer's.
static Call call_of(const clf_layer *layer, const Tensor *tensors, Tensor *inputs)
{
    for (uint32_t i = 0; i < layer->input_count; i++) inputs[i] = tensors[layer->inputs[i]];
    return (Call){layer->type, layer->descriptor, inputs, layer->input_count,
                  &tensors[layer->outputs[0]]};
}

// Only constants have their data.
static Tensor *list_tensors(Arena *arena, const clf_graph *graph)
{
    Tensor *tensors = ARENA_NEW(arena, Tensor, graph->tensor_count);
    for (uint32_t i = 0; i < graph->tensor_count; i++)
        tensors[i] = (Tensor){&graph->tensors[i]->info, (char *)graph->tensors[i]->constant_data};
    return tensors;
}

clf_status create_workload(clf_backend *backend, const clf_subgraph *subgraph,
                           clf_workload **out_workload, clf_error *error)
{
    *out_workload = malloc(sizeof **out_workload);
    if (!*out_workload) return FAIL_OUT_OF_MEMORY(error);
    **out_workload = (clf_workload){backend, subgraph};
    return CLF_OK;
}

static void find_ports(clf_workload *workload)
{
    const clf_graph *graph = workload->subgraph->graph;
    for (uint32_t i = 0; i < graph->layer_count; i++) {
        if (graph->layers[i]->type == CLF_LAYER_INPUT)
            ARRAY_PUSH(&workload->arena, &workload->ports, graph->layers[i]->outputs[0]);
        workload->most_inputs =
            (uint32_t)max_of(workload->most_inputs, graph->layers[i]->input_count);
    }
    workload->input_count = (uint32_t)workload->ports.count;
    for (uint32_t i = 0; i < graph->layer_count; i++)
        if (graph->layers[i]->type == CLF_LAYER_OUTPUT)
            ARRAY_PUSH(&workload->arena, &workload->ports, graph->layers[i]->inputs[0]);
}

static clf_status plan_memory(void *context, clf_error *error)
{
    clf_workload *workload = context;
    Arena *arena = &workload->arena;
    const clf_graph *graph = workload->subgraph->graph;
    find_ports(workload);
    Tensor *tensors = list_tensors(arena, graph),
           *inputs = ARENA_NEW(arena, Tensor, workload->most_inputs);
    OverlayItem *places = workload->places = ARENA_NEW(arena, OverlayItem, graph->tensor_count + 1);
    OverlayItem *scratch = &places[graph->tensor_count];
    scratch->last_step = graph->layer_count;
    for (uint32_t step = 0; step < graph->layer_count; step++) {
        if (!computes(workload->subgraph, step)) continue;
        const clf_layer *layer = graph->layers[step];
        Call call = call_of(layer, tensors, inputs);
        scratch->bytes = max_of(scratch->bytes, layer_scratch_bytes(&call));
        places[layer->outputs[0]] =
            (OverlayItem){(int64_t)clf_tensor_bytes(call.output->info), step, step};
        for (uint32_t i = 0; i < layer->input_count; i++) places[layer->inputs[i]].last_step = step;
    }
    for (size_t i = 0; i < workload->ports.count; i++) places[workload->ports.items[i]].bytes = 0;
    Overlay overlay;
    TRY(overlay_by_lifetime(arena, places, graph->tensor_count + 1, ALIGNMENT, INT64_MAX, &overlay,
                            error));
    workload->memory_bytes = overlay.total_bytes;
    return CLF_OK;
}

clf_status prepare_workload(clf_workload *workload, clf_error *error)
{
    REQUIRE(workload, error);
    if (workload->prepared) return CLF_OK;
    workload->ports.count = 0;
    TRY(arena_run(&workload->arena, plan_memory, workload, error));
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

static clf_status allocate_execution(void *context, clf_error *error)
{
    (void)error;
    clf_execution *execution = context;
    Arena *arena = &execution->arena;
    const clf_workload *workload = execution->workload;
    const clf_graph *graph = workload->subgraph->graph;
    char *memory = arena_allocate(arena, (size_t)workload->memory_bytes, 1);
    execution->tensors = list_tensors(arena, graph);
    for (uint32_t i = 0; i < graph->tensor_count; i++)
        if (!execution->tensors[i].data)
            execution->tensors[i].data = memory + workload->places[i].offset;
    execution->scratch = memory + workload->places[graph->tensor_count].offset;
    execution->call_inputs = ARENA_NEW(arena, Tensor, workload->most_inputs);
    execution->handles = ARENA_NEW(arena, const clf_tensor_handle *, workload->ports.count);
    execution->spans = ARENA_NEW(arena, AddressRange, workload->ports.count);
    return CLF_OK;
}

clf_status create_execution(clf_workload *workload, clf_queue *queue, clf_execution **out_execution,
                            clf_error *error)
{
    REQUIRE(out_execution, error);
    *out_execution = NULL;
    REQUIRE(workload, error);
    REQUIRE(queue, error);
    if (!workload->prepared) return MISUSE(error, "the workload is not prepared");
    if (queue->backend != workload->backend)
        return MISUSE(error, "the queue belongs to another backend");
    clf_execution *execution = malloc(sizeof *execution);
    if (!execution) return FAIL_OUT_OF_MEMORY(error);
    *execution = (clf_execution){workload, queue};
    clf_status status = arena_run(&execution->arena, allocate_execution, execution, error);
    if (status == CLF_OK)
        *out_execution = execution;
    else
        destroy_execution(execution);
    return status;
}

void destroy_execution(clf_execution *execution)
{
    if (execution) arena_release(&execution->arena);
    free(execution);
}

static clf_status bind_port(clf_execution *execution, uint32_t port,
                            const clf_tensor_handle *handle, clf_error *error)
{
    const clf_workload *workload = execution->workload;
    Tensor *tensor = &execution->tensors[workload->ports.items[port]];
    TRY(handle_data(workload->backend, handle, &tensor->data, error));
    const clf_tensor_info *given = &handle->info, *wanted = tensor->info;
    if (given->type != wanted->type || given->rank != wanted->rank ||
        memcmp(given->shape, wanted->shape, wanted->rank * sizeof *wanted->shape) != 0)
        return MISUSE(error, "the handle's type or shape is not the tensor's");
    uintptr_t begin = (uintptr_t)tensor->data;
    execution->handles[port] = handle;
    execution->spans[port] =
        (AddressRange){begin, begin + clf_tensor_bytes(wanted), port >= workload->input_count};
    return CLF_OK;
}

static int compare_spans(const void *a, const void *b)
{
    const AddressRange *left = a, *right = b;
    return (left->begin > right->begin) - (left->begin < right->begin);
}

static bool an_output_overlaps(AddressRange *spans, size_t count)
{
    qsort(spans, count, sizeof *spans, compare_spans);
    uintptr_t any_end = 0, output_end = 0;
    for (const AddressRange *span = spans; span < spans + count; span++) {
        if (span->begin == span->end) continue;
        if (span->begin < (span->is_output ? any_end : output_end)) return true;
        if (span->end > any_end) any_end = span->end;
        if (span->is_output) output_end = span->end;
    }
    return false;
}

clf_status bind_execution(clf_execution *execution, clf_tensor_handle *const *inputs,
                          uint32_t input_count, clf_tensor_handle *const *outputs,
                          uint32_t output_count, clf_error *error)
{
    REQUIRE(execution, error);
    const clf_workload *workload = execution->workload;
    uint32_t wanted_outputs = (uint32_t)workload->ports.count - workload->input_count;
    execution->bound = false;
    if (input_count != workload->input_count || output_count != wanted_outputs)
        return MISUSE(error, "the workload has %u input(s) and %u output(s), not %u and %u",
                      workload->input_count, wanted_outputs, input_count, output_count);
    if (input_count) REQUIRE(inputs, error);
    if (output_count) REQUIRE(outputs, error);
    for (uint32_t port = 0; port < input_count + output_count; port++) {
        bool is_input = port < input_count;
        uint32_t index = is_input ? port : port - input_count;
        TRY_IN(bind_port(execution, port, (is_input ? inputs : outputs)[index], error), error,
               "%s %u", is_input ? "input" : "output", index);
    }
    if (an_output_overlaps(execution->spans, workload->ports.count))
        return MISUSE(error, "an output overlaps another handle");
    execution->bound = true;
    return CLF_OK;
}

static clf_status run_layers(const clf_execution *execution, clf_error *error)
{
    const clf_subgraph *subgraph = execution->workload->subgraph;
    for (uint32_t step = 0; step < subgraph->graph->layer_count; step++) {
        if (!computes(subgraph, step)) continue;
        const clf_layer *layer = subgraph->graph->layers[step];
        Call call = call_of(layer, execution->tensors, execution->call_inputs);
        call.scratch = execution->scratch;
        call.error = error;
        TRY_IN(compute_layer(&call), error, "%s layer '%s'", clf_layer_type_name(layer->type),
               layer->name);
    }
    return CLF_OK;
}

clf_status enqueue_execution(clf_execution *execution, clf_error *error)
{
    REQUIRE(execution, error);
    if (!execution->bound) return MISUSE(error, "the execution has no tensors bound");
    for (size_t port = 0; port < execution->workload->ports.count; port++)
        if (execution->handles[port]->mapped) return MISUSE(error, "a bound handle is mapped");
    clf_queue *queue = execution->queue;
    if (queue->status == CLF_OK)
        queue->status = run_layers(execution, &queue->error);
    else
        run_layers(execution, NULL);
    return CLF_OK;
}
