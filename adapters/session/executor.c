#include "adapters/session/executor.h"

#include "base/numbers.h"

#include <stdlib.h>
#include <string.h>

enum { STAGING_ALIGNMENT = 256 };

static clf_queue **queue_of(Executor *executor, const Backend *backend)
{
    return &executor->queues[backend - executor->placement->session->backends];
}

static clf_status blame(const Executor *executor, const Backend *backend, clf_status status,
                        clf_error *error)
{
    return session_blame(executor->placement->session, backend, status, error);
}

static clf_tensor_handle **handles_of(Executor *executor, const Backend *backend,
                                      const uint32_t *tensors, uint32_t count)
{
    clf_tensor_handle **handles = ARENA_NEW(&executor->arena, clf_tensor_handle *, count);
    for (uint32_t i = 0; i < count; i++)
        handles[i] = edge_endpoint(&executor->edges.by_tensor[tensors[i]], backend)->handle;
    return handles;
}

static clf_status create_execution(Executor *executor, const Step *step,
                                   clf_execution **out_execution, clf_error *error)
{
    const Backend *backend = step->backend;
    clf_queue **queue = queue_of(executor, backend);
    if (!*queue) TRY(backend->api->create_queue(backend->object, queue, error));
    TRY(backend->api->create_execution(step->workload, *queue, out_execution, error));
    return backend->api->bind(
        *out_execution, handles_of(executor, backend, step->inputs, step->input_count),
        step->input_count, handles_of(executor, backend, step->outputs, step->output_count),
        step->output_count, error);
}

// One block serves all edges, since pinning memory is slow.
static clf_status create_staging(Executor *executor, clf_error *error)
{
    const Session *session = executor->placement->session;
    const Backend *backend = session->backends;
    const clf_tensor_factory *pinned = backend_factory(backend, CLF_MEMORY_MAPPABLE);
    int64_t bytes = 0;
    for (uint32_t i = 0; pinned && i < executor->placement->graph->tensor_count; i++) {
        Edge *edge = &executor->edges.by_tensor[i];
        edge->is_staged = (edge->is_input || edge->is_output) && !edge->host_buffer &&
                          edge_endpoint(edge, backend) && edge->bytes &&
                          edge->bytes <= session->staging_limit;
        edge->staging_offset = (size_t)bytes;
        if (edge->is_staged) bytes += round_up((int64_t)edge->bytes, STAGING_ALIGNMENT);
    }
    if (!bytes) return CLF_OK;
    const clf_tensor_info info = {.type = CLF_TYPE_UINT8, .rank = 1, .shape = {bytes}};
    TRY(pinned->create(backend->object, &info, NULL, &executor->staging, error));
    return backend->api->tensors->map(executor->queues[0], executor->staging,
                                      CLF_MAP_READ | CLF_MAP_WRITE, &executor->staging_data, error);
}

static clf_status set_up(void *context, clf_error *error)
{
    Executor *executor = context;
    const Placement *placement = executor->placement;
    TRY(edges_create(placement, &executor->arena, &executor->edges, error));
    executor->deliveries = ARENA_NEW(&executor->arena, void *, placement->outputs.count);
    executor->executions = ARENA_NEW(&executor->arena, clf_execution *, placement->steps.count);
    for (size_t i = 0; i < placement->steps.count; i++) {
        const Step *step = &placement->steps.items[i];
        clf_status status = create_execution(executor, step, &executor->executions[i], error);
        TRY(blame(executor, step->backend, status, error));
    }
    return blame(executor, placement->session->backends, create_staging(executor, error), error);
}

clf_status executor_create(const Placement *placement, Executor **out_executor, clf_error *error)
{
    Executor *executor = calloc(1, sizeof *executor);
    if (!executor) return FAIL_OUT_OF_MEMORY(error);
    executor->placement = placement;
    clf_status status = arena_run(&executor->arena, set_up, executor, error);
    if (status == CLF_OK)
        *out_executor = executor;
    else
        executor_destroy(executor);
    return status;
}

void executor_destroy(Executor *executor)
{
    if (!executor) return;
    const Placement *placement = executor->placement;
    const Backend *backends = placement->session->backends;
    if (executor->staging_data)
        backends->api->tensors->unmap(executor->queues[0], executor->staging, NULL);
    for (size_t i = 0; executor->executions && i < placement->steps.count; i++)
        placement->steps.items[i].backend->api->destroy_execution(executor->executions[i]);
    for (uint32_t i = 0; i < placement->session->backend_count; i++)
        backends[i].api->destroy_queue(executor->queues[i]);
    backends->api->tensors->destroy(executor->staging);
    edges_release(&executor->edges);
    arena_release(&executor->arena);
    free(executor);
}

// Queues are not ordered among themselves, so work passes from one to the next through a wait. With
// NULL it passes to the host.
static clf_status turn_to(Executor *executor, const Backend *next, clf_error *error)
{
    const Backend *busy = executor->busy;
    executor->busy = next;
    if (!busy || busy == next) return CLF_OK;
    clf_status status = busy->api->finish(*queue_of(executor, busy), error);
    executor->has_failed |= status != CLF_OK && status != CLF_OUT_OF_RANGE;
    return blame(executor, busy, status, error);
}

static clf_status copy_in(Executor *executor, const Endpoint *to, const void *data,
                          clf_error *error)
{
    TRY(turn_to(executor, to->backend, error));
    clf_queue *queue = *queue_of(executor, to->backend);
    return blame(executor, to->backend,
                 to->backend->api->tensors->copy_in(queue, to->handle, data, error), error);
}

static clf_status copy_out(Executor *executor, const Endpoint *from, void *data, clf_error *error)
{
    TRY(turn_to(executor, from->backend, error));
    clf_queue *queue = *queue_of(executor, from->backend);
    return blame(executor, from->backend,
                 from->backend->api->tensors->copy_out(queue, from->handle, data, error), error);
}

static void *staging_of(const Executor *executor, const Edge *edge)
{
    return (char *)executor->staging_data + edge->staging_offset;
}

clf_status executor_upload(Executor *executor, size_t input, const void *data, clf_error *error)
{
    Edge *edge = &executor->edges.by_tensor[executor->placement->inputs.items[input]];
    edge->host_data = data;
    if (edge->is_staged) data = memcpy(staging_of(executor, edge), data, edge->bytes);
    if (edge->host_buffer) TRY(turn_to(executor, NULL, error));
    if (edge->host_buffer && edge->bytes) memcpy(edge->host_buffer, data, edge->bytes);
    for (size_t i = 0; i < edge->endpoints.count; i++)
        if (!edge->host_buffer || edge->endpoints.items[i].copied)
            TRY(copy_in(executor, &edge->endpoints.items[i], data, error));
    return CLF_OK;
}

clf_status executor_download(Executor *executor, size_t output, void *data, clf_error *error)
{
    const Edge *edge = &executor->edges.by_tensor[executor->placement->outputs.items[output]];
    if (edge->endpoints.count == 1 && !edge->is_input) {
        if (!edge->is_staged) return copy_out(executor, edge->endpoints.items, data, error);
        executor->deliveries[output] = data;
        return copy_out(executor, edge->endpoints.items, staging_of(executor, edge), error);
    }
    if (edge->host_buffer) TRY(turn_to(executor, NULL, error));
    if (edge->bytes)
        memcpy(data, edge->host_buffer ? edge->host_buffer : edge->host_data, edge->bytes);
    return CLF_OK;
}

clf_status executor_wait(Executor *executor, clf_status started, clf_error *error)
{
    clf_status finished = turn_to(executor, NULL, started == CLF_OK ? error : NULL);
    clf_status status = started == CLF_OK ? finished : started;
    for (size_t i = 0; i < executor->placement->outputs.count; i++) {
        const Edge *edge = &executor->edges.by_tensor[executor->placement->outputs.items[i]];
        if (executor->deliveries[i] && status == CLF_OK)
            memcpy(executor->deliveries[i], staging_of(executor, edge), edge->bytes);
        executor->deliveries[i] = NULL;
    }
    return status;
}

// Copies in the results of other backends that this step is its backend's first to read.
static clf_status receive_inputs(Executor *executor, size_t index, clf_error *error)
{
    const Step *step = &executor->placement->steps.items[index];
    for (uint32_t i = 0; i < step->input_count; i++) {
        const Edge *edge = &executor->edges.by_tensor[step->inputs[i]];
        const Endpoint *endpoint = edge_endpoint(edge, step->backend);
        if (endpoint->copied && endpoint->first_step == index && !edge->is_input)
            TRY(copy_in(executor, endpoint, edge->host_buffer, error));
    }
    return CLF_OK;
}

static clf_status send_outputs(Executor *executor, const Step *step, clf_error *error)
{
    for (uint32_t i = 0; i < step->output_count; i++) {
        const Edge *edge = &executor->edges.by_tensor[step->outputs[i]];
        const Endpoint *endpoint = edge_endpoint(edge, step->backend);
        if (endpoint->copied) TRY(copy_out(executor, endpoint, edge->host_buffer, error));
    }
    return CLF_OK;
}

clf_status executor_enqueue(Executor *executor, StepLauncher launch, void *context,
                            clf_error *error)
{
    for (size_t i = 0; i < executor->placement->steps.count; i++) {
        const Step *step = &executor->placement->steps.items[i];
        TRY(turn_to(executor, step->backend, error));
        TRY(receive_inputs(executor, i, error));
        clf_status status = launch ? launch(context, i, executor->executions[i], error)
                                   : step->backend->api->enqueue(executor->executions[i], error);
        TRY(blame(executor, step->backend, status, error));
        TRY(send_outputs(executor, step, error));
    }
    return CLF_OK;
}
