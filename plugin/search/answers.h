// A copy of the outputs of one run, against which later runs on the same handles are checked.
#ifndef CLFUSE_PLUGIN_SEARCH_ANSWERS_H
#define CLFUSE_PLUGIN_SEARCH_ANSWERS_H

#include "plugin/tensors/handle.h"

typedef struct {
    clf_tensor_handle *const *handles;
    size_t count;
    void **expected; // for each handle
    void *spare;     // as large as any of them
} Answers;

// All three wait for the queue. The copies live in the arena.
clf_status answers_take(Answers *answers, clf_tensor_handle *const *handles, size_t count,
                        clf_queue *queue, Arena *arena, clf_error *error);
// Overwrites the handles, so that a run cannot pass by writing nothing.
clf_status answers_spoil(const Answers *answers, clf_queue *queue, clf_error *error);
// The largest relative L2 error of any handle. It is infinite if they differ in a NaN or an
// infinity.
clf_status answers_compare(const Answers *answers, clf_queue *queue, double *out_error,
                           clf_error *error);

#endif
