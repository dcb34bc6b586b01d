#include "adapters/session/memory/worker.h"

#include "base/numbers.h"

#include <stdlib.h>
#include <string.h>

// The host copies one piece while the next or the last one crosses the bus. A worker waits rather
// than pin more than the second of these.
enum { PIECE_BYTES = DEFAULT_STAGING_LIMIT, MOST_PINNED_BYTES = 16 * PIECE_BYTES };

WorkerPool worker_pool_start(const Backend *backends)
{
    return (WorkerPool){backends, .process = process_mark(), .copier = COPIER_INITIALIZER,
                        .lock = PTHREAD_MUTEX_INITIALIZER, .returned = PTHREAD_COND_INITIALIZER};
}

// A forked child only destroys things. The threads that held a lock or a worker are gone.
static bool is_forked(const WorkerPool *pool) { return pool->process != process_mark(); }

static void release_memory(Worker *worker)
{
    heap_release(&worker->pinned);
    heap_release(&worker->host);
    for (size_t i = 0; i < CLF_MAX_OWNERS; i++) heap_release(&worker->queues[i].heap);
}

static void destroy_worker(Worker *worker)
{
    release_memory(worker);
    for (size_t i = 0; i < CLF_MAX_OWNERS; i++) {
        const WorkerQueue *queue = &worker->queues[i];
        if (!queue->queue) continue;
        const clf_backend_api *api = worker->pool->backends[i].api;
        for (size_t j = 0; j < COUNT_OF(queue->views); j++) api->tensors->destroy(queue->views[j]);
        api->destroy_queue(queue->queue);
    }
    arena_release(&worker->arena);
    free(worker);
}

void worker_pool_release(WorkerPool *pool)
{
    if (is_forked(pool)) return;
    for (Worker *worker; (worker = pool->workers);) {
        pool->workers = worker->next;
        destroy_worker(worker);
    }
    copier_stop(&pool->copier);
}

// The oldest comes first, so one thread keeps to one worker.
clf_status worker_borrow(WorkerPool *pool, Worker **out_worker, clf_error *error)
{
    pthread_mutex_lock(&pool->lock);
    Worker **link = &pool->workers;
    while (*link && ((*link)->is_lent || (*link)->waiter_count || (*link)->has_failed))
        link = &(*link)->next;
    if (!*link && (*link = calloc(1, sizeof **link))) {
        (*link)->pool = pool;
        (*link)->host.kind = HEAP_HOST;
    }
    Worker *worker = *out_worker = *link;
    if (worker) worker->is_lent = true;
    pthread_mutex_unlock(&pool->lock);
    return worker ? CLF_OK : FAIL_OUT_OF_MEMORY(error);
}

void worker_return(Worker *worker)
{
    WorkerPool *pool = worker->pool;
    if (!worker->is_lent) return; // in a forked child
    if (worker->has_failed) release_memory(worker);
    pthread_mutex_lock(&pool->lock);
    worker->is_lent = false;
    if (worker->waiter_count) pthread_cond_broadcast(&pool->returned);
    bool is_done = worker->has_failed && !worker->holder_count;
    Worker **link = &pool->workers;
    while (is_done && *link != worker) link = &(*link)->next;
    if (is_done) *link = worker->next;
    pthread_mutex_unlock(&pool->lock);
    if (is_done) destroy_worker(worker);
}

void worker_hold(Worker *worker) { worker->holder_count++; }
void worker_let_go(Worker *worker) { worker->holder_count--; }

void worker_claim(Worker *worker)
{
    WorkerPool *pool = worker->pool;
    if (is_forked(pool)) {
        worker->is_lent = false;
        return;
    }
    pthread_mutex_lock(&pool->lock);
    worker->waiter_count++;
    while (worker->is_lent) pthread_cond_wait(&pool->returned, &pool->lock);
    worker->waiter_count--;
    worker->is_lent = true;
    pthread_mutex_unlock(&pool->lock);
}

clf_status worker_blame(const Worker *worker, const Backend *backend, clf_status status,
                        clf_error *error)
{
    if (status != CLF_OK && worker->pool->names_backends)
        error_prefix(error, "%s", backend->api->id);
    return status;
}

clf_status worker_queue(Worker *worker, const Backend *backend, WorkerQueue **out_queue,
                        clf_error *error)
{
    WorkerQueue *queue = *out_queue = &worker->queues[backend - worker->pool->backends];
    if (queue->queue) return CLF_OK;
    clf_queue *made;
    TRY(backend->api->create_queue(backend->object, &made, error));
    *queue = (WorkerQueue){made, {HEAP_DEVICE, backend}};
    if (queue == worker->queues) worker->pinned = (Heap){HEAP_PINNED, backend, made};
    return CLF_OK;
}

static clf_status finish(Worker *worker, clf_error *error)
{
    const Backend *busy = worker->busy;
    clf_queue *queue = busy ? worker->queues[busy - worker->pool->backends].queue : NULL;
    clf_status status = queue ? busy->api->finish(queue, error) : CLF_OK;
    if (status != CLF_OK && status != CLF_OUT_OF_RANGE) worker->has_failed = true;
    if (status != CLF_OK) worker->deliveries.count = worker->delivered_count = 0;
    worker->arrived_count = worker->deliveries.count;
    worker->bytes_under_way = 0;
    return status;
}

static void deliver(Worker *worker)
{
    if (worker->delivered_count == worker->arrived_count) return;
    copier_run(&worker->pool->copier, worker->deliveries.items + worker->delivered_count,
               worker->arrived_count - worker->delivered_count);
    worker->delivered_count = worker->arrived_count;
}

// Afterwards no copy needs the pinned memory.
static clf_status drain(Worker *worker, clf_error *error)
{
    clf_status status = finish(worker, error);
    deliver(worker);
    worker->deliveries.count = worker->arrived_count = worker->delivered_count = 0;
    heap_give_all(&worker->pinned);
    return status;
}

clf_status worker_turn_to(Worker *worker, const Backend *backend, clf_error *error)
{
    const Backend *busy = worker->busy;
    clf_status status = busy && busy != backend ? drain(worker, error) : CLF_OK;
    worker->busy = backend;
    return busy ? worker_blame(worker, busy, status, error) : CLF_OK;
}

clf_status worker_wait(Worker *worker, clf_status started, clf_error *error)
{
    clf_status finished = worker_turn_to(worker, NULL, started == CLF_OK ? error : NULL);
    return started == CLF_OK ? finished : started;
}

static clf_status handle_at(const Backend *backend, clf_tensor_handle **view, TensorPlace place,
                            size_t bytes, clf_tensor_handle **out_handle, clf_error *error)
{
    *out_handle = place.buffer;
    if (!place.buffer || !backend_has_views(backend)) return CLF_OK;
    const clf_tensor_api *tensors = backend->api->tensors;
    const clf_tensor_info info = {CLF_TYPE_UINT8, 1, .shape = {(int64_t)bytes}};
    if (!*view) TRY(tensors->create_view(backend->object, view, error));
    *out_handle = *view;
    return tensors->set_view(*view, &info, place.buffer, place.offset, error);
}

static clf_status copy_directly(Worker *worker, TensorPlace to, TensorPlace from, size_t bytes,
                                clf_error *error)
{
    const Backend *backend = worker->busy;
    const clf_tensor_api *tensors = backend->api->tensors;
    WorkerQueue *queue = &worker->queues[backend - worker->pool->backends];
    clf_tensor_handle *target, *source;
    TRY(handle_at(backend, &queue->views[0], to, bytes, &target, error));
    TRY(handle_at(backend, &queue->views[1], from, bytes, &source, error));
    if (!source) return tensors->copy_in(queue->queue, target, from.host, error);
    if (!target) return tensors->copy_out(queue->queue, source, to.host, error);
    return tensors->copy(queue->queue, target, source, error);
}

static clf_status copy_piece(Worker *worker, TensorPlace to, TensorPlace from, size_t bytes,
                             clf_error *error)
{
    if (worker->pinned.taken_bytes + bytes > MOST_PINNED_BYTES) TRY(drain(worker, error));
    Span span;
    TRY(heap_take(&worker->pinned, bytes, &span, error));
    TensorPlace pinned = {.host = span_address(span)};
    if (to.buffer) {
        copier_run(&worker->pool->copier, &(HostCopy){pinned.host, from.host, bytes}, 1);
        return copy_directly(worker, to, pinned, bytes, error);
    }
    if (worker->bytes_under_way >= PIECE_BYTES) TRY(finish(worker, error));
    TRY(copy_directly(worker, pinned, from, bytes, error));
    worker->bytes_under_way += bytes;
    if (!ARRAY_PUSH(&worker->arena, &worker->deliveries, (HostCopy){to.host, pinned.host, bytes}))
        return FAIL_OUT_OF_MEMORY(error);
    deliver(worker);
    return CLF_OK;
}

static bool is_staged(const Worker *worker, TensorPlace place, size_t bytes)
{
    const Backend *backend = worker->busy;
    size_t limit = worker->pool->staging_limit;
    return !place.buffer && !place.is_direct && limit && (bytes <= limit || bytes > PIECE_BYTES) &&
           backend == worker->pool->backends && backend_has_views(backend) &&
           backend_factory(backend, CLF_MEMORY_MAPPABLE);
}

static TensorPlace advanced(TensorPlace place, size_t bytes)
{
    if (place.buffer)
        place.offset += bytes;
    else
        place.host += bytes;
    return place;
}

static clf_status copy_on_queue(Worker *worker, TensorPlace to, TensorPlace from, size_t bytes,
                                clf_error *error)
{
    WorkerQueue *queue;
    TRY(worker_queue(worker, worker->busy, &queue, error));
    if (!is_staged(worker, to, bytes) && !is_staged(worker, from, bytes))
        return copy_directly(worker, to, from, bytes, error);
    for (size_t done = 0; done < bytes; done += PIECE_BYTES)
        TRY(copy_piece(worker, advanced(to, done), advanced(from, done),
                       (size_t)min_of((int64_t)(bytes - done), PIECE_BYTES), error));
    return CLF_OK;
}

clf_status worker_copy(Worker *worker, const Backend *backend, TensorPlace to, TensorPlace from,
                       size_t bytes, clf_error *error)
{
    if (!bytes || (to.buffer == from.buffer && to.offset == from.offset && to.host == from.host))
        return CLF_OK;
    bool is_on_host = !to.buffer && !from.buffer;
    TRY(worker_turn_to(worker, is_on_host ? NULL : backend, error));
    if (!is_on_host)
        return worker_blame(worker, backend, copy_on_queue(worker, to, from, bytes, error), error);
    memmove(to.host, from.host, bytes);
    return CLF_OK;
}
