// Device memory that is replaced when it has become too small. Under the option `guard` the bytes
// in use lie between two zones that no kernel may write, and start each run as NaN.
#ifndef CLFUSE_PLUGIN_BACKEND_BLOCK_H
#define CLFUSE_PLUGIN_BACKEND_BLOCK_H

#include "opencl/runtime/stream.h"
#include "plugin/backend/backend.h"

enum { BLOCK_ZONE_BYTES = 4096, BLOCK_GUARD_OVERHEAD = 2 * BLOCK_ZONE_BYTES + 4 };

// Zeroed, it has no memory.
typedef struct {
    Place place;
    int64_t capacity;
    uint64_t serial; // of its present memory
} Block;

// A number that stands for one of the backend's allocations, and never for another. It is not 0.
uint64_t memory_serial(const clf_backend *backend);

// Gives it new memory, whose contents are undefined. After a failure it keeps the old.
clf_status block_replace(Block *block, const clf_backend *backend, int64_t bytes, clf_error *error);
// The same, unless it has room. One that grows gets some to spare, since it will likely grow again.
clf_status block_reserve(Block *block, const clf_backend *backend, int64_t bytes, clf_error *error);
void block_release(Block *block);

// For a guarded block, before and after a run that uses so many of its bytes. Blocks of one run
// have different numbers. The check waits for the stream.
clf_status block_poison(const Block *block, int64_t bytes, size_t number, Stream *stream,
                        clf_error *error);
clf_status block_check(const Block *block, int64_t bytes, size_t number, Stream *stream,
                       clf_error *error);

#endif
