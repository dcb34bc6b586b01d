// CpuRef's executions: a workload's memory at one set of shapes, and its runs, a layer at a time.
#include "base/numbers.h"
#include "base/overlay.h"
#include "host-stub/reference/layers/layers.h"
#include "host-stub/reference/reference.h"

#include <clfuse/rules.h>

#include <stdlib.h>
#include <string.h>

enum { ALIGNMENT = 64 };

typedef struct {
    uintptr_t begin, end;
    bool is_output;
} AddressRange;

typedef struct {
    const clf_tensor_handle *handle;
    char *data;
} BoundPort;

struct clf_execution {
    const clf_workload *workload;
    clf_queue *queue;
    Arena arena;
    const ShapedLayer *layers;
    Tensor *tensors, *call_inputs;
    void *scratch;
    // By input. An Update in place would change it under its other readers, so they read a copy.
    bool *is_copied;
    BoundPort *ports;
    AddressRange *spans; // of each port
    bool bound;
};

static bool computes(const clf_subgraph *subgraph, uint32_t layer)
{
    return subgraph->source_layers[layer] != UINT32_MAX;
}

static Call call_of(const clf_execution *execution, uint32_t step)
{
    const clf_layer *layer = execution->workload->subgraph->graph->layers[step];
    for (uint32_t i = 0; i < layer->input_count; i++)
        execution->call_inputs[i] = execution->tensors[layer->inputs[i]];
    return (Call){layer->type,        &execution->layers[step].descriptor, execution->call_inputs,
                  layer->input_count, &execution->tensors[step],           execution->scratch};
}

// The input whose memory this tensor may be bound to, or UINT32_MAX. Input i is tensor i.
static uint32_t updated_input(const clf_workload *workload, uint32_t tensor)
{
    const clf_layer *layer = workload->subgraph->graph->layers[tensor];
    bool updates_input =
        layer->type == CLF_LAYER_UPDATE && layer->inputs[0] < workload->input_count;
    return updates_input ? layer->inputs[0] : UINT32_MAX;
}

// An item for each tensor, empty if it lies outside the execution, and one for the layers' scratch.
static OverlayItem *list_lifetimes(clf_execution *execution)
{
    const clf_workload *workload = execution->workload;
    const clf_graph *graph = workload->subgraph->graph;
    OverlayItem *places = ARENA_NEW(&execution->arena, OverlayItem, graph->tensor_count + 1);
    OverlayItem *scratch = &places[graph->tensor_count];
    scratch->last_step = graph->layer_count;
    for (uint32_t step = 0; step < graph->tensor_count; step++) {
        if (!computes(workload->subgraph, step)) continue;
        const clf_layer *layer = graph->layers[step];
        Call call = call_of(execution, step);
        scratch->bytes = max_of(scratch->bytes, layer_scratch_bytes(&call));
        places[step] = (OverlayItem){(int64_t)clf_tensor_bytes(call.output->info), step, step};
        for (uint32_t i = 0; i < layer->input_count; i++) places[layer->inputs[i]].last_step = step;
    }
    for (size_t port = workload->input_count; port < workload->ports.count; port++) {
        uint32_t output = workload->ports.items[port], input = updated_input(workload, output);
        places[output].bytes = 0;
        if (input == UINT32_MAX || workload->read_counts[input] == 1) continue;
        execution->is_copied[input] = true;
        places[input].bytes = (int64_t)clf_tensor_bytes(execution->tensors[input].info);
    }
    return places;
}

static clf_status place_tensors(clf_execution *execution, clf_error *error)
{
    const clf_graph *graph = execution->workload->subgraph->graph;
    for (uint32_t i = 0; i < graph->tensor_count; i++)
        execution->tensors[i] =
            (Tensor){&execution->layers[i].output, (char *)graph->tensors[i]->constant_data};
    OverlayItem *places = list_lifetimes(execution);
    Overlay overlay;
    TRY(overlay_by_lifetime(&execution->arena, places, graph->tensor_count + 1, ALIGNMENT,
                            INT64_MAX, &overlay, error));
    char *memory = arena_allocate(&execution->arena, (size_t)overlay.total_bytes, 1);
    for (uint32_t i = 0; i < graph->tensor_count; i++)
        if (!execution->tensors[i].data) execution->tensors[i].data = memory + places[i].offset;
    execution->scratch = memory + places[graph->tensor_count].offset;
    return CLF_OK;
}

typedef struct {
    clf_execution execution;
    const SymbolValues *values;
} Reshaping;

static clf_status allocate_execution(void *context, clf_error *error)
{
    Reshaping *reshaping = context;
    clf_execution *execution = &reshaping->execution;
    Arena *arena = &execution->arena;
    const clf_workload *workload = execution->workload;
    const clf_graph *graph = workload->subgraph->graph;
    TRY(infer_shapes(arena, graph, reshaping->values, &execution->layers, error));
    execution->tensors = ARENA_NEW(arena, Tensor, graph->tensor_count);
    execution->call_inputs = ARENA_NEW(arena, Tensor, workload->most_inputs);
    execution->is_copied = ARENA_NEW(arena, bool, workload->input_count);
    execution->ports = ARENA_NEW(arena, BoundPort, workload->ports.count);
    execution->spans = ARENA_NEW(arena, AddressRange, workload->ports.count);
    return place_tensors(execution, error);
}

// All is made anew, so that a failure leaves the execution as it was.
static clf_status reshape(clf_execution *execution, const SymbolValues *values, clf_error *error)
{
    Reshaping next = {{execution->workload, execution->queue}, values};
    clf_status status = arena_run(&next.execution.arena, allocate_execution, &next, error);
    arena_release(status == CLF_OK ? &execution->arena : &next.execution.arena);
    if (status == CLF_OK) *execution = next.execution;
    return status;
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
    clf_status status = reshape(execution, NULL, error);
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

clf_status resize_execution(clf_execution *execution, const int64_t *values, uint32_t count,
                            clf_error *error)
{
    REQUIRE(execution, error);
    if (count) REQUIRE(values, error);
    return reshape(execution, &(SymbolValues){values, count}, error);
}

static clf_status bind_port(clf_execution *execution, uint32_t port,
                            const clf_tensor_handle *handle, clf_error *error)
{
    const clf_workload *workload = execution->workload;
    uint32_t tensor = workload->ports.items[port], input = updated_input(workload, tensor);
    char *data;
    TRY(handle_data(workload->backend, handle, &data, error));
    const clf_tensor_info *given = &handle->info, *wanted = execution->tensors[tensor].info;
    if (given->type != wanted->type || given->rank != wanted->rank ||
        memcmp(given->shape, wanted->shape, wanted->rank * sizeof *wanted->shape) != 0)
        return MISUSE(error, "the handle's type or shape is not the tensor's");
    bool is_output = port >= workload->input_count;
    if (is_output || !execution->is_copied[port]) execution->tensors[tensor].data = data;
    execution->ports[port] = (BoundPort){handle, data};
    execution->spans[port] =
        (AddressRange){(uintptr_t)data, (uintptr_t)data + clf_tensor_bytes(wanted), is_output};
    // Updated in place: the output's span stands for both.
    if (input != UINT32_MAX && execution->ports[input].data == data)
        execution->spans[input] = (AddressRange){0};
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
    for (uint32_t input = 0; input < execution->workload->input_count; input++)
        if (execution->is_copied[input])
            memcpy(execution->tensors[input].data, execution->ports[input].data,
                   clf_tensor_bytes(execution->tensors[input].info));
    for (uint32_t step = 0; step < subgraph->graph->layer_count; step++) {
        if (!computes(subgraph, step)) continue;
        const clf_layer *layer = subgraph->graph->layers[step];
        Call call = call_of(execution, step);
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
        if (execution->ports[port].handle->mapped) return MISUSE(error, "a bound handle is mapped");
    clf_queue *queue = execution->queue;
    if (queue->status == CLF_OK)
        queue->status = run_layers(execution, &queue->error);
    else
        run_layers(execution, NULL);
    return CLF_OK;
}
