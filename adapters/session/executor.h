// An executor is all that one thread needs to run a placed graph: a queue on each backend, the
// memory of the edges, an execution for each step, and pinned memory through which small tensors
// cross.
//
// Uploads, enqueues and downloads start work, and allocate nothing. They block only where work
// passes from one backend to another. Call executor_wait after a failure too: until then the device
// may be using the caller's memory.
#ifndef CLFUSE_ADAPTERS_SESSION_EXECUTOR_H
#define CLFUSE_ADAPTERS_SESSION_EXECUTOR_H

#include "adapters/session/edges.h"

typedef struct Executor {
    struct Executor *next; // for its owner's list
    const Placement *placement;
    clf_queue *queues[CLF_MAX_OWNERS]; // by backend; NULL where no step runs
    Edges edges;
    clf_execution **executions; // by step
    clf_tensor_handle *staging; // of the first backend
    void *staging_data;         // mapped for as long as the executor lasts
    void **deliveries;          // by output: where its staged download goes after the wait, or NULL
    const Backend *busy;        // the one backend that may have unfinished work
    bool has_failed;            // a queue that the device has failed stays failed
    Arena arena;
} Executor;

// The placement is prepared, and outlives the executor.
clf_status executor_create(const Placement *placement, Executor **out_executor, clf_error *error);
// Waits for its runs. Accepts NULL.
void executor_destroy(Executor *executor);

// An input stays on its device for all later runs. Upload it at most once between waits. If it is
// an output too, downloads read `data` itself.
clf_status executor_upload(Executor *executor, size_t input, const void *data, clf_error *error);
// Starts one step in place of the plugin's enqueue, as a profiler or a tuner does.
typedef clf_status (*StepLauncher)(void *context, size_t step, clf_execution *execution,
                                   clf_error *error);
// `launch` may be NULL.
clf_status executor_enqueue(Executor *executor, StepLauncher launch, void *context,
                            clf_error *error);
clf_status executor_download(Executor *executor, size_t output, void *data, clf_error *error);
// `started` is the status of the calls before it. The first failure is the one returned.
clf_status executor_wait(Executor *executor, clf_status started, clf_error *error);

#endif
