#include "adapters/session/edges.h"

#include <clfuse/rules.h>

Endpoint *edge_endpoint(const Edge *edge, const Backend *backend)
{
    for (size_t i = 0; i < edge->endpoints.count; i++)
        if (edge->endpoints.items[i].backend == backend) return &edge->endpoints.items[i];
    return NULL;
}

static Edge *note_edge(Edges *edges, Arena *arena, uint32_t index)
{
    if (edges->by_tensor[index]) return edges->by_tensor[index];
    const clf_tensor *tensor = edges->placement->graph->tensors[index];
    Edge *edge = edges->by_tensor[index] = ARENA_NEW(arena, Edge, 1);
    *edge = (Edge){tensor, .info = tensor->info, .bytes = clf_tensor_bytes(&tensor->info),
                   .given.host = (char *)tensor->constant_data};
    ARRAY_PUSH(arena, &edges->all, edge);
    return edge;
}

static void note_uses(Edges *edges, Arena *arena, uint32_t step, const uint32_t *tensors,
                      uint32_t count)
{
    const Backend *backend = edges->placement->steps.items[step].backend;
    for (uint32_t i = 0; i < count; i++) {
        Edge *edge = note_edge(edges, arena, tensors[i]);
        Endpoint *endpoint = edge_endpoint(edge, backend);
        if (endpoint)
            endpoint->last_step = step;
        else
            ARRAY_PUSH(arena, &edge->endpoints, (Endpoint){backend, step, step});
    }
}

// A backend keeps its own workload from reading what an Update has overwritten, but no other.
static void find_updates(Edges *edges)
{
    const clf_graph *graph = edges->placement->graph;
    for (uint32_t i = 0; i < graph->layer_count; i++) {
        const clf_layer *layer = graph->layers[i];
        if (layer->type != CLF_LAYER_UPDATE) continue;
        edges->has_update = true;
        const Edge *old = edges->by_tensor[layer->inputs[0]];
        Edge *new = edges->by_tensor[layer->outputs[0]];
        if (old && new && old->is_input && !old->is_output && old->endpoints.count == 1 &&
            old->endpoints.items->last_step == new->endpoints.items->first_step)
            new->updated = old;
    }
}

void edges_find(const Placement *placement, Arena *arena, Edges *edges)
{
    *edges = (Edges){placement, ARENA_NEW(arena, Edge *, placement->graph->tensor_count)};
    for (size_t i = 0; i < placement->inputs.count; i++)
        note_edge(edges, arena, placement->inputs.items[i])->is_input = true;
    for (size_t i = 0; i < placement->outputs.count; i++)
        note_edge(edges, arena, placement->outputs.items[i])->is_output = true;
    for (uint32_t i = 0; i < placement->steps.count; i++) {
        const Step *step = &placement->steps.items[i];
        note_uses(edges, arena, i, step->inputs, step->input_count);
        note_uses(edges, arena, i, step->outputs, step->output_count);
    }
    find_updates(edges);
}

void edges_release(Edges *edges)
{
    for (size_t i = 0; i < edges->all.count; i++) {
        const Edge *edge = edges->all.items[i];
        for (size_t j = 0; j < edge->endpoints.count; j++)
            edge->endpoints.items[j].backend->api->tensors->destroy(
                edge->endpoints.items[j].handle);
    }
}

clf_status edges_resize(Edges *edges, const int64_t *values, clf_error *error)
{
    for (size_t i = 0; i < edges->all.count; i++) {
        Edge *edge = edges->all.items[i];
        const clf_symbol *symbols = edge->tensor->symbols;
        for (uint32_t axis = 0; axis < edge->info.rank; axis++)
            if (symbols[axis]) edge->info.shape[axis] = values[symbols[axis]];
        TRY(clf_check_tensor_info(&edge->info, error));
        edge->bytes = clf_tensor_bytes(&edge->info);
    }
    return CLF_OK;
}

static bool is_pooled(const Edge *edge)
{
    return edge->endpoints.count == 1 && !edge->is_input && !edge->is_output;
}

static clf_status create_own_handle(const Edge *edge, Endpoint *endpoint,
                                    const clf_tensor_factory *factory, void *source,
                                    clf_error *error)
{
    if (endpoint->handle && !source) return CLF_OK;
    const Backend *backend = endpoint->backend;
    backend->api->tensors->destroy(endpoint->handle);
    endpoint->handle = NULL;
    clf_tensor_handle *handle;
    TRY(factory->create(backend->object, &edge->info, source, &handle, error));
    endpoint->handle = handle;
    return CLF_OK;
}

static clf_status point_handle(Worker *worker, const Edge *edge, Endpoint *endpoint,
                               clf_error *error)
{
    const Backend *backend = endpoint->backend;
    const clf_tensor_api *tensors = backend->api->tensors;
    const clf_tensor_factory *importing = edge->host_buffer && backend_uses_host_memory(backend)
                                              ? backend_factory(backend, CLF_MEMORY_HOST_POINTER)
                                              : NULL;
    const clf_tensor_factory *factory = importing ? importing : tensors->factories[0];
    TensorPlace place = {.host = importing ? edge->host_buffer : NULL};
    endpoint->factory = factory->id;
    endpoint->copied = edge->host_buffer && !importing;
    if (!backend_has_views(backend))
        return create_own_handle(edge, endpoint, factory, place.host, error);

    if (is_pooled(edge)) endpoint->factory = "pool";
    if (edge->is_lent) place = edge->given;
    if (!edge->is_lent && !importing) {
        WorkerQueue *queue;
        TRY(worker_queue(worker, backend, &queue, error));
        TRY(heap_take(&queue->heap, edge->bytes, &endpoint->span, error));
        place = (TensorPlace){endpoint->span.chunk->buffer, endpoint->span.offset};
    }
    if (!endpoint->handle) TRY(tensors->create_view(backend->object, &endpoint->handle, error));
    return place.buffer
               ? tensors->set_view(endpoint->handle, &edge->info, place.buffer, place.offset, error)
               : tensors->set_host_view(endpoint->handle, &edge->info, place.host, error);
}

static clf_status lay_out_edge(Worker *worker, Edge *edge, clf_error *error)
{
    if (edge->endpoints.count > 1) {
        Span span;
        TRY(heap_take(&worker->host, edge->bytes, &span, error));
        edge->host_buffer = span_address(span);
    }
    for (size_t i = 0; i < edge->endpoints.count; i++) {
        Endpoint *endpoint = &edge->endpoints.items[i];
        clf_status status = point_handle(worker, edge, endpoint, error);
        if (status == CLF_OK) continue;
        if (worker->pool->names_backends)
            error_prefix(error, "tensor '%s'", edge->tensor->name ? edge->tensor->name : "");
        return worker_blame(worker, endpoint->backend, status, error);
    }
    return CLF_OK;
}

static clf_status lay_out_pool(Edges *edges, Worker *worker, clf_error *error)
{
    const Placement *placement = edges->placement;
    uint64_t live_bytes = edges->pool_bytes = 0;
    for (uint32_t index = 0; index < placement->steps.count; index++) {
        const Step *step = &placement->steps.items[index];
        for (uint32_t i = 0; i < step->output_count; i++) {
            Edge *edge = edges->by_tensor[step->outputs[i]];
            if (!is_pooled(edge)) continue;
            TRY(lay_out_edge(worker, edge, error));
            live_bytes += edge->endpoints.items->span.bytes;
        }
        if (live_bytes > edges->pool_bytes) edges->pool_bytes = live_bytes;
        Heap *heap = &worker->queues[step->backend - placement->session->backends].heap;
        for (uint32_t i = 0; i < step->input_count; i++) {
            const Edge *edge = edges->by_tensor[step->inputs[i]];
            if (!is_pooled(edge) || edge->endpoints.items->last_step != index) continue;
            live_bytes -= edge->endpoints.items->span.bytes;
            heap_share(heap, edge->endpoints.items->span);
        }
    }
    return CLF_OK;
}

clf_status edges_lay_out(Edges *edges, Worker *worker, clf_error *error)
{
    heap_give_all(&worker->host);
    for (uint32_t i = 0; i < edges->placement->session->backend_count; i++)
        heap_give_all(&worker->queues[i].heap);
    for (size_t i = 0; i < edges->all.count; i++)
        if (!is_pooled(edges->all.items[i])) TRY(lay_out_edge(worker, edges->all.items[i], error));
    return lay_out_pool(edges, worker, error);
}
