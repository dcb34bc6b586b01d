// A session runs one graph: its placement, the memory of its edges, and an execution for each step.
// Sessions share their backends' queues, so one thread uses them all.
#ifndef CLFUSE_HOST_RUNTIME_SESSION_H
#define CLFUSE_HOST_RUNTIME_SESSION_H

#include "host-stub/runtime/edges.h"

typedef struct {
    Placement placement;
    Edges edges;
    clf_execution **executions;
    ARRAY(uint32_t) inputs, outputs; // the graph's, as tensor indices
    const Backend *busy;             // the one backend that may have unfinished work
    Arena arena;
} Session;

// The backends and the graph outlive the session, which must not move. After a failure its
// placement still has the refusals, and it must still be released.
clf_status session_create(const Backends *backends, const clf_graph *graph, Session *out_session,
                          clf_error *error);
// Waits for its runs. Accepts a zeroed Session.
void session_release(Session *session);

// An input stays on its device for all later runs. Both wait for earlier runs and for their copy.
clf_status session_write_input(Session *session, size_t input, const void *data, clf_error *error);
clf_status session_read_output(Session *session, size_t output, void *data, clf_error *error);

// Runs the graph, and waits for it.
clf_status session_run(Session *session, clf_error *error);

// The same in two parts, with the caller's way to start each step's execution. The first blocks
// only where one backend needs another's results.
typedef clf_status (*StepLauncher)(void *context, size_t step, clf_execution *execution,
                                   clf_error *error);
clf_status session_enqueue(Session *session, StepLauncher launch, void *context, clf_error *error);
clf_status session_wait(Session *session, clf_error *error);

#endif
