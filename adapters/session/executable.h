// An executable is a graph that is placed and prepared. Any number of threads may run it: each run
// borrows an executor, so threads share nothing but the workloads.
#ifndef CLFUSE_ADAPTERS_SESSION_EXECUTABLE_H
#define CLFUSE_ADAPTERS_SESSION_EXECUTABLE_H

#include "adapters/session/executor.h"
#include "adapters/session/lowered.h"

#include <pthread.h>

typedef struct {
    Placement placement;
    pthread_mutex_t lock;
    Executor *idle_executors;
} Executable;

// The session and the graph outlive it, and it must not move. After a failure its placement still
// has the refusals, and it must still be released.
clf_status executable_create(const Session *session, const clf_graph *graph,
                             Executable *out_executable, clf_error *error);
// Every executor must have been returned. Accepts a zeroed Executable.
void executable_release(Executable *executable);

// Here and below, symbol i of the graph has the value values[i], and a count of 0 stands for the
// graph's own example. It builds nothing, and any thread may ask.
bool executable_serves(const Executable *executable, const int64_t *values, uint32_t count);

// The executable serves the values. It makes an executor only if all are on loan. Wait for an
// executor before returning it.
clf_status executable_borrow(Executable *executable, const int64_t *values, uint32_t count,
                             Executor **out_executor, clf_error *error);
void executable_return(Executable *executable, Executor *executor);

// Gives the memory for one of the graph's outputs. It is called while the device works.
typedef clf_status (*OutputAllocator)(void *context, size_t output, const clf_tensor_info *info,
                                      void **out_data, clf_error *error);
// A whole run, from host memory to host memory. On one backend it waits for the device once.
clf_status executable_run(Executable *executable, const int64_t *values, uint32_t count,
                          const RunInput *inputs, OutputAllocator allocate, void *context,
                          clf_error *error);

#endif
