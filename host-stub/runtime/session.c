#include "host-stub/runtime/session.h"

#include <string.h>

static clf_tensor_handle **handles_of(Session *session, const Backend *backend,
                                      const uint32_t *tensors, uint32_t count)
{
    clf_tensor_handle **handles = ARENA_NEW(&session->arena, clf_tensor_handle *, count);
    for (uint32_t i = 0; i < count; i++)
        handles[i] = edge_port(&session->edges.by_tensor[tensors[i]], backend)->handle;
    return handles;
}

static clf_status create_execution(Session *session, const Step *step,
                                   clf_execution **out_execution, clf_error *error)
{
    const Backend *backend = step->backend;
    TRY(backend->api->create_execution(step->workload, backend->queue, out_execution, error));
    return backend->api->bind(
        *out_execution, handles_of(session, backend, step->inputs, step->input_count),
        step->input_count, handles_of(session, backend, step->outputs, step->output_count),
        step->output_count, error);
}

static clf_status connect_steps(void *context, clf_error *error)
{
    Session *session = context;
    const Placement *placement = &session->placement;
    for (uint32_t i = 0; i < placement->graph->layer_count; i++) {
        const clf_layer *layer = placement->graph->layers[i];
        if (layer->type == CLF_LAYER_INPUT)
            ARRAY_PUSH(&session->arena, &session->inputs, layer->outputs[0]);
        if (layer->type == CLF_LAYER_OUTPUT)
            ARRAY_PUSH(&session->arena, &session->outputs, layer->inputs[0]);
    }
    session->executions = ARENA_NEW(&session->arena, clf_execution *, placement->steps.count);
    for (size_t i = 0; i < placement->steps.count; i++) {
        const Step *step = &placement->steps.items[i];
        clf_status status = create_execution(session, step, &session->executions[i], error);
        TRY(backend_blame(step->backend, status, error));
    }
    return CLF_OK;
}

clf_status session_create(const Backends *backends, const clf_graph *graph, Session *out_session,
                          clf_error *error)
{
    *out_session = (Session){0};
    TRY(place_graph(backends, graph, PLACE_AND_PREPARE, &out_session->placement, error));
    TRY(edges_create(&out_session->placement, &out_session->edges, error));
    return arena_run(&out_session->arena, connect_steps, out_session, error);
}

void session_release(Session *session)
{
    session_wait(session, NULL);
    for (size_t i = 0; session->executions && i < session->placement.steps.count; i++)
        session->placement.steps.items[i].backend->api->destroy_execution(session->executions[i]);
    edges_release(&session->edges);
    placement_release(&session->placement);
    arena_release(&session->arena);
    *session = (Session){0};
}

clf_status session_wait(Session *session, clf_error *error)
{
    const Backend *backend = session->busy;
    session->busy = NULL;
    if (!backend) return CLF_OK;
    return backend_blame(backend, backend->api->finish(backend->queue, error), error);
}

// Queues are not ordered among themselves, so work passes from one to the next through a wait.
static clf_status turn_to(Session *session, const Backend *backend, clf_error *error)
{
    if (session->busy != backend) TRY(session_wait(session, error));
    session->busy = backend;
    return CLF_OK;
}

static clf_status copy_in(Session *session, const Port *port, const void *data, clf_error *error)
{
    const Backend *backend = port->backend;
    TRY(turn_to(session, backend, error));
    return backend_blame(
        backend, backend->api->tensors->copy_in(backend->queue, port->handle, data, error), error);
}

static clf_status copy_out(Session *session, const Port *port, void *data, clf_error *error)
{
    const Backend *backend = port->backend;
    TRY(turn_to(session, backend, error));
    return backend_blame(
        backend, backend->api->tensors->copy_out(backend->queue, port->handle, data, error), error);
}

clf_status session_write_input(Session *session, size_t input, const void *data, clf_error *error)
{
    uint32_t tensor = session->inputs.items[input];
    const Edge *edge = &session->edges.by_tensor[tensor];
    size_t bytes = clf_tensor_bytes(&session->placement.graph->tensors[tensor]->info);
    TRY(session_wait(session, error));
    if (edge->host_buffer && bytes) memcpy(edge->host_buffer, data, bytes);
    for (size_t i = 0; i < edge->ports.count; i++)
        if (!edge->host_buffer || edge->ports.items[i].copied)
            TRY(copy_in(session, &edge->ports.items[i], data, error));
    return session_wait(session, error);
}

clf_status session_read_output(Session *session, size_t output, void *data, clf_error *error)
{
    uint32_t index = session->outputs.items[output];
    const clf_tensor *tensor = session->placement.graph->tensors[index];
    const Edge *edge = &session->edges.by_tensor[index];
    if (edge->ports.count == 1) {
        TRY(copy_out(session, &edge->ports.items[0], data, error));
        return session_wait(session, error);
    }
    TRY(session_wait(session, error));
    size_t bytes = clf_tensor_bytes(&tensor->info);
    if (bytes) memcpy(data, edge->host_buffer ? edge->host_buffer : tensor->constant_data, bytes);
    return CLF_OK;
}

// Copies in the results of other backends that this step is its backend's first to read.
static clf_status receive_inputs(Session *session, size_t index, clf_error *error)
{
    const Step *step = &session->placement.steps.items[index];
    for (uint32_t i = 0; i < step->input_count; i++) {
        const Edge *edge = &session->edges.by_tensor[step->inputs[i]];
        const Port *port = edge_port(edge, step->backend);
        if (port->copied && port->first_step == index && !edge->is_input)
            TRY(copy_in(session, port, edge->host_buffer, error));
    }
    return CLF_OK;
}

static clf_status send_outputs(Session *session, const Step *step, clf_error *error)
{
    for (uint32_t i = 0; i < step->output_count; i++) {
        const Edge *edge = &session->edges.by_tensor[step->outputs[i]];
        const Port *port = edge_port(edge, step->backend);
        if (port->copied) TRY(copy_out(session, port, edge->host_buffer, error));
    }
    return CLF_OK;
}

clf_status session_enqueue(Session *session, StepLauncher launch, void *context, clf_error *error)
{
    for (size_t i = 0; i < session->placement.steps.count; i++) {
        const Step *step = &session->placement.steps.items[i];
        TRY(turn_to(session, step->backend, error));
        TRY(receive_inputs(session, i, error));
        TRY(backend_blame(step->backend, launch(context, i, session->executions[i], error), error));
        TRY(send_outputs(session, step, error));
    }
    return CLF_OK;
}

static clf_status enqueue_step(void *context, size_t step, clf_execution *execution,
                               clf_error *error)
{
    const Placement *placement = context;
    return placement->steps.items[step].backend->api->enqueue(execution, error);
}

clf_status session_run(Session *session, clf_error *error)
{
    TRY(session_enqueue(session, enqueue_step, &session->placement, error));
    return session_wait(session, error);
}
