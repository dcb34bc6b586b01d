#include "adapters/session/edges.h"

// OpenCL drivers for CPUs use a host pointer in place only if it is aligned for their widest type.
enum { HOST_ALIGNMENT = 128 };

Endpoint *edge_endpoint(const Edge *edge, const Backend *backend)
{
    for (size_t i = 0; i < edge->endpoints.count; i++)
        if (edge->endpoints.items[i].backend == backend) return &edge->endpoints.items[i];
    return NULL;
}

static void note_uses(Edges *edges, uint32_t step, const uint32_t *tensors, uint32_t count)
{
    const Backend *backend = edges->placement->steps.items[step].backend;
    for (uint32_t i = 0; i < count; i++) {
        Edge *edge = &edges->by_tensor[tensors[i]];
        Endpoint *endpoint = edge_endpoint(edge, backend);
        if (endpoint)
            endpoint->last_step = step;
        else
            ARRAY_PUSH(edges->arena, &edge->endpoints, (Endpoint){backend, step, step});
    }
}

static void find_edges(Edges *edges)
{
    const Placement *placement = edges->placement;
    edges->by_tensor = ARENA_NEW(edges->arena, Edge, placement->graph->tensor_count);
    for (size_t i = 0; i < placement->inputs.count; i++)
        edges->by_tensor[placement->inputs.items[i]].is_input = true;
    for (size_t i = 0; i < placement->outputs.count; i++)
        edges->by_tensor[placement->outputs.items[i]].is_output = true;
    for (uint32_t i = 0; i < placement->steps.count; i++) {
        const Step *step = &placement->steps.items[i];
        note_uses(edges, i, step->inputs, step->input_count);
        note_uses(edges, i, step->outputs, step->output_count);
    }
}

static void *allocate_host_buffer(Arena *arena, size_t size)
{
    char *bytes = arena_allocate(arena, size + HOST_ALIGNMENT, 1);
    return bytes + (HOST_ALIGNMENT - (uintptr_t)bytes % HOST_ALIGNMENT) % HOST_ALIGNMENT;
}

static const clf_tensor_factory *choose_factory(const Edge *edge, const Backend *backend)
{
    const clf_tensor_factory *factory = NULL;
    if (edge->host_buffer) {
        if (backend_uses_host_memory(backend))
            factory = backend_factory(backend, CLF_MEMORY_HOST_POINTER);
        if (!factory) factory = backend_factory(backend, CLF_MEMORY_MAPPABLE);
    }
    return factory ? factory : backend->api->tensors->factories[0];
}

static clf_status create_managed(Edges *edges, Endpoint *endpoint, const clf_tensor_info *info,
                                 clf_error *error)
{
    const clf_tensor_api *api = endpoint->backend->api->tensors;
    clf_tensor_pool **pool = &edges->pools[endpoint->backend - edges->placement->session->backends];
    if (!*pool) TRY(api->create_pool(endpoint->backend->object, pool, error));
    endpoint->factory = "pool";
    return api->create_managed(*pool, info, endpoint->first_step, endpoint->last_step,
                               &endpoint->handle, error);
}

static clf_status create_handle(Edges *edges, const Edge *edge, Endpoint *endpoint,
                                const clf_tensor_info *info, clf_error *error)
{
    if (!edge->host_buffer && !edge->is_input && !edge->is_output)
        return create_managed(edges, endpoint, info, error);
    const clf_tensor_factory *factory = choose_factory(edge, endpoint->backend);
    bool imports = factory->memory == CLF_MEMORY_HOST_POINTER;
    endpoint->factory = factory->id;
    endpoint->copied = edge->host_buffer && !imports;
    return factory->create(endpoint->backend->object, info, imports ? edge->host_buffer : NULL,
                           &endpoint->handle, error);
}

static clf_status allocate_edge(Edges *edges, Edge *edge, const clf_tensor *tensor,
                                clf_error *error)
{
    const Session *session = edges->placement->session;
    edge->bytes = clf_tensor_bytes(&tensor->info);
    edge->host_data = tensor->constant_data;
    if (edge->endpoints.count > 1)
        edge->host_buffer = allocate_host_buffer(edges->arena, edge->bytes);
    for (size_t i = 0; i < edge->endpoints.count; i++) {
        Endpoint *endpoint = &edge->endpoints.items[i];
        clf_status status = create_handle(edges, edge, endpoint, &tensor->info, error);
        if (status == CLF_OK) continue;
        if (!session->host_falls_back)
            error_prefix(error, "tensor '%s'", tensor->name ? tensor->name : "");
        return session_blame(session, endpoint->backend, status, error);
    }
    return CLF_OK;
}

clf_status edges_create(const Placement *placement, Arena *arena, Edges *edges, clf_error *error)
{
    *edges = (Edges){.placement = placement, .arena = arena};
    const clf_graph *graph = placement->graph;
    find_edges(edges);
    for (uint32_t i = 0; i < graph->tensor_count; i++)
        TRY(allocate_edge(edges, &edges->by_tensor[i], graph->tensors[i], error));
    for (uint32_t i = 0; i < placement->session->backend_count; i++) {
        if (!edges->pools[i]) continue;
        const Backend *backend = &placement->session->backends[i];
        uint64_t bytes;
        clf_status status = backend->api->tensors->commit_pool(edges->pools[i], &bytes, error);
        TRY(session_blame(placement->session, backend, status, error));
        edges->pool_bytes += bytes;
    }
    return CLF_OK;
}

void edges_release(Edges *edges)
{
    for (uint32_t i = 0; edges->by_tensor && i < edges->placement->graph->tensor_count; i++) {
        const Edge *edge = &edges->by_tensor[i];
        for (size_t j = 0; j < edge->endpoints.count; j++)
            edge->endpoints.items[j].backend->api->tensors->destroy(
                edge->endpoints.items[j].handle);
    }
    for (uint32_t i = 0; i < CLF_MAX_OWNERS; i++)
        if (edges->pools[i])
            edges->placement->session->backends[i].api->tensors->destroy_pool(edges->pools[i]);
}
