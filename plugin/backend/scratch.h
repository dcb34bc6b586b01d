// A queue's scratch memory. Its executions run one after another, so they all use the same, and it
// is as large as the largest of them needs.
#ifndef CLFUSE_PLUGIN_BACKEND_SCRATCH_H
#define CLFUSE_PLUGIN_BACKEND_SCRATCH_H

#include "plugin/backend/block.h"

// What one execution needs of each of the first blocks.
typedef struct ScratchUser {
    struct ScratchUser *next, **link;
    int64_t *bytes;
    size_t count;
} ScratchUser;

// Zeroed, it is empty.
typedef struct {
    Block *blocks;
    size_t count;
    Block counters; // for ARGUMENT_COUNTERS
    ScratchUser *users;
    uint64_t moves; // counts the times that a block has been replaced
} Scratch;

// Makes room for a user, which must not move until it has left. Call it again when its needs
// change.
clf_status scratch_reserve(Scratch *scratch, const clf_backend *backend, ScratchUser *user,
                           clf_error *error);
// The same for a user's counters. New ones are zeroed on the stream.
clf_status scratch_reserve_counters(Scratch *scratch, const clf_backend *backend, Stream *stream,
                                    int64_t count, clf_error *error);
// Gives back what the other users do not need. Accepts a user that never reserved.
void scratch_leave(Scratch *scratch, const clf_backend *backend, ScratchUser *user);

#endif
