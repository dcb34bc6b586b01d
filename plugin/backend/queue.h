// A queue: a stream, its scratch memory, and the errors that `finish` owes the host.
#ifndef CLFUSE_PLUGIN_BACKEND_QUEUE_H
#define CLFUSE_PLUGIN_BACKEND_QUEUE_H

#include "plugin/backend/scratch.h"

#include <clfuse/partition.h>

struct clf_queue {
    clf_backend *backend;
    Stream stream;
    Scratch scratch;
    clf_status status; // the first failure since the last finish
    clf_error reason;

    // The flag that kernels raise, and pinned memory into which finish reads it.
    cl_mem fault_flag, fault_mirror;
    int32_t *fault_value;
    bool fault_possible; // set by whoever launches a kernel that takes the flag

    // What each of its values means, from FAULT_INDEX on. The layers' workloads may be gone by the
    // next finish, so these are copies, and equal ones share a value.
    Arena arena;
    ARRAY(const char *) messages;
    Table faults_by_message;
};

clf_status queue_create(clf_backend *backend, clf_queue **out_queue, clf_error *error);
clf_status queue_create_on(clf_backend *backend, void *command_queue, clf_queue **out_queue,
                           clf_error *error);
void queue_destroy(clf_queue *queue);
clf_status queue_finish(clf_queue *queue, clf_error *error);

// Passes a status and its reason on to the caller. A failure is also kept for the next finish,
// since the work that follows it builds on results that are missing.
clf_status queue_note(clf_queue *queue, clf_status status, const clf_error *reason,
                      clf_error *error);

// The memory for ARGUMENT_FAULT, borrowed.
clf_status queue_fault_flag(clf_queue *queue, cl_mem *out_flag, clf_error *error);
// Sets a dispatch's ARGUMENT_ORIGINs, which are the subgraph's layers, so that finish can name
// them.
clf_status queue_name_origins(clf_queue *queue, const clf_subgraph *subgraph, const Code *code,
                              Dispatch *dispatch, clf_error *error);

#endif
