// At batch 1 a GPU waits for the host, so all that can be done ahead is. Creating an execution
// makes the kernel objects, resizing evaluates the plan's formulas, and binding finds the memory. A
// run sets the arguments that have changed just before each launch, while earlier kernels work.
#include "plugin/workload/execution.h"

#include <stdlib.h>

// A subgraph's Input layers come first, and its layer i writes tensor i.
static const Port *updated_input(const clf_execution *execution, uint32_t tensor)
{
    const clf_layer *writer = execution->workload->subgraph->graph->layers[tensor];
    bool updates_input =
        writer->type == CLF_LAYER_UPDATE && writer->inputs[0] < execution->input_count;
    return updates_input ? &execution->ports[writer->inputs[0]] : NULL;
}

static Port *port_of(const clf_execution *execution, const PlanBuffer *buffer)
{
    switch (buffer->kind) {
    case BUFFER_INPUT: return &execution->ports[buffer->position];
    case BUFFER_OUTPUT: return &execution->ports[execution->input_count + buffer->position];
    default: return NULL;
    }
}

static bool is_port(const clf_layer *layer)
{
    return layer->type == CLF_LAYER_INPUT || layer->type == CLF_LAYER_OUTPUT;
}

static void describe_ports(clf_execution *execution)
{
    const clf_workload *workload = execution->workload;
    const clf_graph *graph = workload->subgraph->graph;
    size_t count = 0;
    for (uint32_t i = 0; i < graph->layer_count; i++) count += is_port(graph->layers[i]);
    execution->ports = ARENA_NEW(&execution->arena, Port, count);
    execution->handles = ARENA_NEW(&execution->arena, clf_tensor_handle *, count);
    for (uint32_t i = 0; i < graph->layer_count; i++) {
        const clf_layer *layer = graph->layers[i];
        if (!is_port(layer)) continue;
        bool is_output = layer->type == CLF_LAYER_OUTPUT;
        uint32_t tensor = is_output ? layer->inputs[0] : layer->outputs[0];
        int64_t element_bytes = (int64_t)clf_data_type_size(graph->tensors[tensor]->info.type);
        execution->input_count += !is_output;
        execution->ports[execution->port_count++] =
            (Port){.tensor = graph->tensors[tensor],
                   .shape = &workload->plan->shapes[tensor],
                   .is_output = is_output,
                   .alignment = target_is_cpu(&workload->target) ? element_bytes : BUFFER_ALIGNMENT,
                   .updated = is_output ? updated_input(execution, tensor) : NULL};
    }
    for (size_t i = 0; i < workload->plan->buffers.count; i++) {
        const PlanBuffer *buffer = &workload->plan->buffers.items[i];
        Port *port = port_of(execution, buffer);
        if (!port) continue;
        port->is_used = true;
        port->is_in_place = buffer->continues;
        if (buffer->continues) port->updated = &execution->ports[buffer->continues - 1];
    }
}

static const int64_t *present_sizes(const clf_execution *execution)
{
    return execution->is_resized ? execution->sizes : NULL;
}

// For the present sizes.
static clf_status reserve_memory(clf_execution *execution, clf_error *error)
{
    const Plan *plan = execution->workload->plan;
    clf_queue *queue = execution->queue;
    const int64_t *sizes = present_sizes(execution);
    for (size_t i = 0; i < plan->scratch_blocks.count; i++)
        execution->scratch.bytes[i] = size_at(plan->scratch_blocks.items[i], sizes);
    TRY(scratch_reserve(&queue->scratch, queue->backend, &execution->scratch, error));
    return scratch_reserve_counters(&queue->scratch, queue->backend, &queue->stream,
                                    size_at(plan->counter_count, sizes), error);
}

static void place_buffers(clf_execution *execution)
{
    const clf_workload *workload = execution->workload;
    for (size_t i = 0; i < workload->plan->buffers.count; i++) {
        const PlanBuffer *buffer = &workload->plan->buffers.items[i];
        const Port *port = port_of(execution, buffer);
        Place *place = &execution->places[i];
        if (port) {
            *place = port_place(port);
            execution->serials[i] = port_serial(port);
        } else if (buffer->kind == BUFFER_SCRATCH) {
            const Block *block = &execution->queue->scratch.blocks[buffer->position];
            *place = block->place;
            place->offset += size_at(buffer->offset, present_sizes(execution));
            execution->serials[i] = block->serial;
        }
    }
    execution->scratch_moves = execution->queue->scratch.moves;
    execution->current_count = 0;
}

static Operands operands_of(const clf_execution *execution, const Launch *launch)
{
    return (Operands){.buffers = execution->places,
                      .workspace = launch->workspace,
                      .counters = execution->queue->scratch.counters.place.memory,
                      .fault = execution->fault_flag,
                      .serials = execution->serials,
                      .counters_serial = execution->queue->scratch.counters.serial,
                      .sizes = present_sizes(execution)};
}

// Of the launches before `end`.
static clf_status set_arguments(clf_execution *execution, size_t end, clf_error *error)
{
    for (size_t i = execution->current_count; i < end; i++, execution->current_count++) {
        const Launch *launch = &execution->workload->plan->launches.items[i];
        Operands operands = operands_of(execution, launch);
        TRY(dispatch_update(&execution->dispatches[i], &launch->code, &operands, error));
    }
    return CLF_OK;
}

clf_status execution_dispatch(const clf_execution *execution, const Launch *launch,
                              cl_program program, Dispatch *out_dispatch, clf_error *error)
{
    Operands operands = operands_of(execution, launch);
    TRY(dispatch_create(out_dispatch, program, &launch->code, &operands, error));
    return queue_name_origins(execution->queue, execution->workload->subgraph, &launch->code,
                              out_dispatch, error);
}

static clf_status set_up(void *context, clf_error *error)
{
    clf_execution *execution = context;
    const clf_workload *workload = execution->workload;
    const Plan *plan = workload->plan;
    Arena *arena = &execution->arena;
    execution->sizes = ARENA_NEW(arena, int64_t, symbols_count(plan->symbols));
    execution->spare_sizes = ARENA_NEW(arena, int64_t, symbols_count(plan->symbols));
    execution->places = ARENA_NEW(arena, Place, plan->buffers.count);
    execution->serials = ARENA_NEW(arena, uint64_t, plan->buffers.count);
    execution->scratch =
        (ScratchUser){.bytes = ARENA_NEW(arena, int64_t, plan->scratch_blocks.count),
                      .count = plan->scratch_blocks.count};
    execution->dispatches = ARENA_NEW(arena, Dispatch, plan->launches.count);
    execution->dispatch_count = plan->launches.count;
    describe_ports(execution);
    // Weights never move, and placing them now makes their images before any run.
    for (size_t i = 0; i < plan->buffers.count; i++)
        if (is_weight(&plan->buffers.items[i]))
            execution->places[i].memory = workload->weights.of_buffer[i]->memory;
    TRY(reserve_memory(execution, error));
    for (size_t i = 0; i < execution->dispatch_count; i++) {
        const Launch *launch = &plan->launches.items[i];
        if (code_takes(&launch->code, ARGUMENT_FAULT))
            TRY(queue_fault_flag(execution->queue, &execution->fault_flag, error));
        TRY(execution_dispatch(execution, launch, workload->built[i].program,
                               &execution->dispatches[i], error));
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
    for (size_t i = 0; i < execution->port_count; i++) block_release(&execution->ports[i].staging);
    scratch_leave(&execution->queue->scratch, execution->queue->backend, &execution->scratch);
    arena_release(&execution->arena);
    free(execution);
}

clf_status execution_resize(clf_execution *execution, const int64_t *values, uint32_t count,
                            clf_error *error)
{
    REQUIRE(execution, error);
    TRY(fork_check(error));
    int64_t *sizes = execution->spare_sizes;
    TRY(workload_evaluate(execution->workload, values, count, sizes, error));
    execution->spare_sizes = execution->sizes;
    execution->sizes = sizes;
    execution->is_resized = true;
    execution->bound = false;
    return reserve_memory(execution, error);
}

static clf_status bind_side(const clf_execution *execution, const char *side, Port *ports,
                            size_t port_count, clf_tensor_handle *const *handles, size_t count,
                            clf_error *error)
{
    if (count != port_count)
        return FAIL(error, CLF_INVALID_ARGUMENT, "the workload takes %zu %s handles, not %zu",
                    port_count, side, count);
    for (size_t i = 0; i < count; i++)
        TRY_IN(port_bind(&ports[i], execution->queue->backend, handles ? handles[i] : NULL,
                         present_sizes(execution), error),
               error, "%s %zu ('%s')", side, i, ports[i].tensor->name);
    return CLF_OK;
}

clf_status execution_bind(clf_execution *execution, clf_tensor_handle *const *inputs,
                          uint32_t input_count, clf_tensor_handle *const *outputs,
                          uint32_t output_count, clf_error *error)
{
    REQUIRE(execution, error);
    TRY(fork_check(error));
    size_t split = execution->input_count;
    execution->bound = false;
    TRY(bind_side(execution, "input", execution->ports, split, inputs, input_count, error));
    TRY(bind_side(execution, "output", execution->ports + split, execution->port_count - split,
                  outputs, output_count, error));
    TRY(ports_check_overlap(execution->ports, execution->port_count, error));
    for (size_t i = 0; i < execution->port_count; i++)
        execution->handles[i] = i < split ? inputs[i] : outputs[i - split];
    TRY(reserve_memory(execution, error)); // in case a resize has failed to
    place_buffers(execution);
    execution->bound = true;
    return CLF_OK;
}

static clf_status launch_all(clf_execution *execution, const Dispatch *dispatches, size_t count,
                             LaunchTime *times, clf_error *error)
{
    Stream *stream = &execution->queue->stream;
    execution->queue->fault_possible |= execution->fault_flag != NULL;
    if (times) {
        TRY(set_arguments(execution, execution->dispatch_count, error));
        return stream_time(stream, dispatches, count, times, error);
    }
    for (size_t i = 0; i < count; i++) {
        TRY(set_arguments(execution, i + 1, error));
        TRY((execution->has_run ? stream_launch : stream_launch_watched)(stream, &dispatches[i],
                                                                         error));
        // A driver may hold launches back until a flush, and the GPU is idle until the first.
        if (!i && count > 1 && !target_is_cpu(&execution->workload->target))
            TRY(stream_flush(stream, error));
    }
    execution->has_run = true;
    return CLF_OK;
}

typedef clf_status GuardStep(const Block *block, int64_t bytes, size_t number, Stream *stream,
                             clf_error *error);

static clf_status guard_blocks(clf_execution *execution, GuardStep *step, clf_error *error)
{
    clf_queue *queue = execution->queue;
    if (!queue->backend->options.guard) return CLF_OK;
    size_t number = 0;
    for (; number < execution->scratch.count; number++)
        TRY(step(&queue->scratch.blocks[number], execution->scratch.bytes[number], number,
                 &queue->stream, error));
    for (Port *port = execution->ports; port < execution->ports + execution->port_count; port++)
        if (port->staged)
            TRY(step(&port->staging, port->location.bytes, number++, &queue->stream, error));
    return CLF_OK;
}

static clf_status run(clf_execution *execution, const Dispatch *dispatches, size_t count,
                      LaunchTime *times, clf_error *error)
{
    Stream *stream = &execution->queue->stream;
    TRY(guard_blocks(execution, block_poison, error));
    for (size_t i = 0; i < execution->port_count; i++)
        TRY(port_fill(&execution->ports[i], stream, error));
    TRY(launch_all(execution, dispatches, count, times, error));
    for (size_t i = execution->input_count; i < execution->port_count; i++)
        TRY(port_deliver(&execution->ports[i], stream, error));
    TRY(guard_blocks(execution, block_check, error));
    return stream_flush(stream, error);
}

clf_status execution_run(clf_execution *execution, const Dispatch *dispatches, size_t count,
                         LaunchTime *times, clf_error *error)
{
    clf_error reason;
    clf_status status = run(execution, dispatches, count, times, &reason);
    return queue_note(execution->queue, status, &reason, error);
}

clf_status execution_make_ready(clf_execution *execution, clf_error *error)
{
    REQUIRE(execution, error);
    TRY(fork_check(error));
    if (!execution->bound) return FAIL(error, CLF_INVALID_ARGUMENT, "the execution is not bound");
    if (execution->scratch_moves != execution->queue->scratch.moves) place_buffers(execution);
    return CLF_OK;
}

clf_status execution_enqueue(clf_execution *execution, clf_error *error)
{
    TRY(execution_make_ready(execution, error));
    return execution_run(execution, execution->dispatches, execution->dispatch_count, NULL, error);
}

clf_status execution_spoil_scratch(clf_execution *execution, clf_error *error)
{
    clf_queue *queue = execution->queue;
    for (size_t i = 0; i < execution->scratch.count; i++)
        TRY(stream_fill(&queue->stream, queue->scratch.blocks[i].place, UINT32_MAX,
                        execution->scratch.bytes[i] / 4 * 4, error));
    return CLF_OK;
}
