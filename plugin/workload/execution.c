// At batch 1 a GPU waits for the host, so all that can be done ahead is: creating an execution sets
// every kernel argument but the ports', binding sets those, and a run only launches.
#include "plugin/workload/execution.h"

#include <stdlib.h>

static bool is_port(const clf_layer *layer)
{
    return layer->type == CLF_LAYER_INPUT || layer->type == CLF_LAYER_OUTPUT;
}

// A subgraph's Input layers come before its Output layers.
static void describe_ports(clf_execution *execution, Block *staging)
{
    const clf_workload *workload = execution->workload;
    const clf_graph *graph = workload->subgraph->graph;
    for (uint32_t i = 0; i < graph->layer_count; i++) {
        const clf_layer *layer = graph->layers[i];
        if (!is_port(layer)) continue;
        bool is_output = layer->type == CLF_LAYER_OUTPUT;
        const clf_tensor *tensor = graph->tensors[is_output ? layer->inputs[0] : layer->outputs[0]];
        int64_t element_bytes = (int64_t)clf_data_type_size(tensor->info.type);
        execution->input_count += !is_output;
        execution->ports[execution->port_count++] =
            (Port){.tensor = tensor,
                   .is_output = is_output,
                   .alignment = target_is_cpu(&workload->target) ? element_bytes : BUFFER_ALIGNMENT,
                   .staging = staging++};
    }
}

static void allocate_lists(clf_execution *execution)
{
    const clf_workload *workload = execution->workload;
    size_t launch_count = workload->plan->launches.count,
           scratch_count = workload->plan->scratch_blocks.count, port_count = 0;
    for (uint32_t i = 0; i < workload->subgraph->graph->layer_count; i++)
        port_count += is_port(workload->subgraph->graph->layers[i]);
    execution->dispatches = ARENA_NEW(&execution->arena, Dispatch, launch_count);
    execution->ports = ARENA_NEW(&execution->arena, Port, port_count);
    execution->handles = ARENA_NEW(&execution->arena, clf_tensor_handle *, port_count);
    execution->blocks = ARENA_NEW(&execution->arena, Block, scratch_count + port_count);
    execution->dispatch_count = launch_count;
    execution->block_count = scratch_count + port_count;
    describe_ports(execution, execution->blocks + scratch_count);
}

// The plan's buffers, but for the ports.
static clf_status place_buffers(clf_execution *execution, Place *places, clf_error *error)
{
    const clf_workload *workload = execution->workload;
    const Plan *plan = workload->plan;
    for (size_t i = 0; i < plan->scratch_blocks.count; i++)
        TRY(block_create(&execution->blocks[i], &workload->backend->device,
                         plan->scratch_blocks.items[i], workload->backend->options.guard, error));
    for (size_t i = 0; i < plan->buffers.count; i++) {
        const PlanBuffer *buffer = &plan->buffers.items[i];
        if (is_weight(buffer)) places[i].memory = workload->weights.of_buffer[i]->memory;
        if (buffer->kind != BUFFER_SCRATCH) continue;
        places[i] = execution->blocks[buffer->position].place;
        places[i].offset += buffer->offset;
    }
    return CLF_OK;
}

// The counters and the fault flag, which all launches share.
static clf_status provide_shared(clf_execution *execution, clf_error *error)
{
    Operands *operands = &execution->operands;
    const LaunchList *launches = &execution->workload->plan->launches;
    clf_queue *queue = execution->queue;
    int64_t counter_bytes = plan_counter_bytes(execution->workload->plan);
    for (size_t i = 0; i < launches->count; i++)
        execution->takes_fault_flag |= code_takes(&launches->items[i].code, ARGUMENT_FAULT);
    if (execution->takes_fault_flag) TRY(queue_fault_flag(queue, &operands->fault, error));
    if (!counter_bytes) return CLF_OK;
    TRY(memory_create(&queue->backend->device, MEMORY_DEVICE, counter_bytes, &operands->counters,
                      error));
    return stream_fill(&queue->stream, (Place){operands->counters}, 0, counter_bytes, error);
}

Port *execution_port(const clf_execution *execution, const Argument *argument)
{
    if (argument->kind != ARGUMENT_BUFFER) return NULL;
    const PlanBuffer *buffer = &execution->workload->plan->buffers.items[argument->buffer];
    switch (buffer->kind) {
    case BUFFER_INPUT: return &execution->ports[buffer->position];
    case BUFFER_OUTPUT: return &execution->ports[execution->input_count + buffer->position];
    default: return NULL;
    }
}

static void connect_ports(clf_execution *execution, const Code *code, Dispatch *dispatch)
{
    PortUse use = {dispatch, 0};
    for (size_t i = 0; i < code->arguments.count; i++) {
        Port *port = execution_port(execution, &code->arguments.items[i]);
        if (port) ARRAY_PUSH(&execution->arena, &port->uses, use);
        use.parameter += argument_parameters(&code->arguments.items[i]);
    }
}

clf_status execution_dispatch(const clf_execution *execution, const Launch *launch,
                              cl_program program, Dispatch *out_dispatch, clf_error *error)
{
    Operands operands = execution->operands;
    if (launch->code.workspace_bytes) operands.workspace = operands.buffers[launch->workspace];
    TRY(dispatch_create(out_dispatch, program, &launch->code, &operands, error));
    return queue_name_origins(execution->queue, execution->workload->subgraph, &launch->code,
                              out_dispatch, error);
}

static clf_status set_up(void *context, clf_error *error)
{
    clf_execution *execution = context;
    const clf_workload *workload = execution->workload;
    Place *places = ARENA_NEW(&execution->arena, Place, workload->plan->buffers.count);
    execution->operands.buffers = places;
    allocate_lists(execution);
    TRY(place_buffers(execution, places, error));
    TRY(provide_shared(execution, error));
    for (size_t i = 0; i < execution->dispatch_count; i++) {
        const Launch *launch = &workload->plan->launches.items[i];
        Dispatch *dispatch = &execution->dispatches[i];
        TRY(execution_dispatch(execution, launch, workload->built[i].program, dispatch, error));
        connect_ports(execution, &launch->code, dispatch);
    }
    return CLF_OK;
}

clf_status execution_create(clf_workload *workload, clf_queue *queue, clf_execution **out_execution,
                            clf_error *error)
{
    REQUIRE(out_execution, error);
    *out_execution = NULL;
    REQUIRE(workload, error);
    REQUIRE(queue, error);
    TRY(fork_check(error));
    if (!workload->prepared)
        return FAIL(error, CLF_INVALID_ARGUMENT, "the workload is not prepared");
    if (queue->backend != workload->backend)
        return FAIL(error, CLF_INVALID_ARGUMENT, "the queue is another backend's");
    clf_execution *execution = calloc(1, sizeof *execution);
    if (!execution) return FAIL_OUT_OF_MEMORY(error);
    execution->workload = workload;
    execution->queue = queue;
    clf_status status = arena_run(&execution->arena, set_up, execution, error);
    if (status)
        execution_destroy(execution);
    else
        *out_execution = execution;
    return status;
}

void execution_destroy(clf_execution *execution)
{
    if (!execution || is_forked_child()) return;
    stream_finish(&execution->queue->stream, NULL); // the stream keeps a failure for the host
    for (size_t i = 0; i < execution->dispatch_count; i++)
        dispatch_release(&execution->dispatches[i]);
    for (size_t i = 0; i < execution->block_count; i++)
        memory_release(execution->blocks[i].place.memory);
    memory_release(execution->operands.counters);
    arena_release(&execution->arena);
    free(execution);
}

static clf_status bind_side(const clf_backend *backend, const char *side, Port *ports,
                            size_t port_count, clf_tensor_handle *const *handles, size_t count,
                            clf_error *error)
{
    if (count != port_count)
        return FAIL(error, CLF_INVALID_ARGUMENT, "the workload takes %zu %s handles, not %zu",
                    port_count, side, count);
    for (size_t i = 0; i < count; i++)
        TRY_IN(port_bind(&ports[i], backend, handles ? handles[i] : NULL, error), error,
               "%s %zu ('%s')", side, i, ports[i].tensor->name);
    return CLF_OK;
}

clf_status execution_bind(clf_execution *execution, clf_tensor_handle *const *inputs,
                          uint32_t input_count, clf_tensor_handle *const *outputs,
                          uint32_t output_count, clf_error *error)
{
    REQUIRE(execution, error);
    TRY(fork_check(error));
    const clf_backend *backend = execution->queue->backend;
    size_t split = execution->input_count;
    execution->bound = false;
    TRY(bind_side(backend, "input", execution->ports, split, inputs, input_count, error));
    TRY(bind_side(backend, "output", execution->ports + split, execution->port_count - split,
                  outputs, output_count, error));
    TRY(ports_check_overlap(execution->ports, execution->port_count, error));
    for (size_t i = 0; i < execution->port_count; i++)
        execution->handles[i] = i < split ? inputs[i] : outputs[i - split];
    execution->bound = true;
    return CLF_OK;
}

static clf_status launch_all(clf_execution *execution, const Dispatch *dispatches, size_t count,
                             LaunchTime *times, clf_error *error)
{
    Stream *stream = &execution->queue->stream;
    execution->queue->fault_possible |= execution->takes_fault_flag;
    if (times) return stream_time(stream, dispatches, count, times, error);
    if (execution->has_run) return stream_launch(stream, dispatches, count, error);
    TRY(stream_launch_watched(stream, dispatches, count, error));
    execution->has_run = true;
    return CLF_OK;
}

static clf_status run(clf_execution *execution, const Dispatch *dispatches, size_t count,
                      LaunchTime *times, clf_error *error)
{
    Stream *stream = &execution->queue->stream;
    bool guard = execution->queue->backend->options.guard;
    size_t split = execution->input_count;
    if (guard) TRY(blocks_poison(execution->blocks, execution->block_count, stream, error));
    TRY(ports_transfer(execution->ports, split, stream, error));
    TRY(launch_all(execution, dispatches, count, times, error));
    TRY(ports_transfer(execution->ports + split, execution->port_count - split, stream, error));
    if (guard) TRY(blocks_check(execution->blocks, execution->block_count, stream, error));
    return stream_flush(stream, error);
}

clf_status execution_run(clf_execution *execution, const Dispatch *dispatches, size_t count,
                         LaunchTime *times, clf_error *error)
{
    clf_error reason;
    clf_status status = run(execution, dispatches, count, times, &reason);
    return queue_note(execution->queue, status, &reason, error);
}

clf_status execution_check_bound(const clf_execution *execution, clf_error *error)
{
    REQUIRE(execution, error);
    TRY(fork_check(error));
    if (!execution->bound) return FAIL(error, CLF_INVALID_ARGUMENT, "the execution is not bound");
    return CLF_OK;
}

clf_status execution_enqueue(clf_execution *execution, clf_error *error)
{
    TRY(execution_check_bound(execution, error));
    return execution_run(execution, execution->dispatches, execution->dispatch_count, NULL, error);
}

clf_status execution_spoil_scratch(clf_execution *execution, clf_error *error)
{
    const Plan *plan = execution->workload->plan;
    for (size_t i = 0; i < plan->scratch_blocks.count; i++)
        TRY(stream_fill(&execution->queue->stream, execution->blocks[i].place, UINT32_MAX,
                        plan->scratch_blocks.items[i] / 4 * 4, error));
    return CLF_OK;
}
