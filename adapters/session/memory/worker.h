// A worker is what a thread needs to use some backends, whatever it runs on them: a queue and a
// heap on each, and pinned memory for its copies. Threads borrow workers from a pool, so there are
// only as many as threads have run at once.
#ifndef CLFUSE_ADAPTERS_SESSION_MEMORY_WORKER_H
#define CLFUSE_ADAPTERS_SESSION_MEMORY_WORKER_H

#include "adapters/session/memory/copier.h"
#include "adapters/session/memory/heap.h"
#include "adapters/session/memory/place.h"
#include "base/arena.h"

#include <clfuse/grouping.h>

// A driver stages pageable memory itself, at a cost for each copy, and on one thread.
enum { DEFAULT_STAGING_LIMIT = 2 << 20 };

typedef struct {
    const Backend *backends;
    // On the first backend, copies of up to so many bytes go through pinned memory. So do those of
    // more than the default, piece by piece, unless this is 0.
    size_t staging_limit;
    bool names_backends; // in the messages of failures
    unsigned process;    // its mark
    Copier copier;
    pthread_mutex_t lock; // guards the list, and each worker's next three members
    pthread_cond_t returned;
    struct Worker *workers;
} WorkerPool;

typedef struct {
    clf_queue *queue;
    Heap heap;
    clf_tensor_handle *views[2]; // for the two ends of a copy
} WorkerQueue;

typedef struct Worker {
    struct Worker *next;
    bool is_lent;
    size_t waiter_count, holder_count;
    atomic_bool has_failed; // a queue that the device has failed stays failed, so it is not lent

    WorkerPool *pool;
    WorkerQueue queues[CLF_MAX_OWNERS]; // by backend, as they are needed
    const Backend *busy;                // the one backend that may have unfinished work
    Heap host, pinned;
    // Downloads, as copies out of pinned memory. Of these, so many have arrived there and so many
    // have been passed on.
    ARRAY(HostCopy) deliveries;
    size_t arrived_count, delivered_count, bytes_under_way;
    Arena arena;
} Worker;

static inline size_t default_staging_limit(const Backend *backend)
{
    return backend_uses_host_memory(backend) ? 0 : DEFAULT_STAGING_LIMIT;
}

// The backends outlive the pool, which must not move.
WorkerPool worker_pool_start(const Backend *backends);
// All workers have been returned and let go.
void worker_pool_release(WorkerPool *pool);

// It makes a worker only if all are on loan. Wait for a worker before returning it.
clf_status worker_borrow(WorkerPool *pool, Worker **out_worker, clf_error *error);
void worker_return(Worker *worker);
// Whatever is made on a borrowed worker's queues holds it. To destroy that, claim the worker, which
// waits until it is returned, then let go of it and return it.
void worker_hold(Worker *worker);
void worker_claim(Worker *worker);
void worker_let_go(Worker *worker);

clf_status worker_queue(Worker *worker, const Backend *backend, WorkerQueue **out_queue,
                        clf_error *error);
// Returns a call's status. After a failure it names the backend, if the pool does.
clf_status worker_blame(const Worker *worker, const Backend *backend, clf_status status,
                        clf_error *error);

// Queues are not ordered among themselves, so work passes from one to the next through a wait. Call
// this before enqueuing on a backend. With NULL the turn passes to the host.
clf_status worker_turn_to(Worker *worker, const Backend *backend, clf_error *error);
// Starts a copy, between places that are the same or do not overlap. Host memory must stay valid
// until the next wait. On a backend without views, it covers the whole buffer.
clf_status worker_copy(Worker *worker, const Backend *backend, TensorPlace to, TensorPlace from,
                       size_t bytes, clf_error *error);
// `started` is the status of the calls before it. The first failure is the one returned.
clf_status worker_wait(Worker *worker, clf_status started, clf_error *error);

#endif
