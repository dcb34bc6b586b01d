// Device memory that an execution owns. Under the option `guard` a block lies between two zones
// that no kernel may write, and starts each run as NaN.
#ifndef CLFUSE_PLUGIN_WORKLOAD_BLOCK_H
#define CLFUSE_PLUGIN_WORKLOAD_BLOCK_H

#include "opencl/runtime/stream.h"

enum { BLOCK_ZONE_BYTES = 4096, BLOCK_GUARD_OVERHEAD = 2 * BLOCK_ZONE_BYTES + 4 };

typedef struct {
    Place place;
    int64_t bytes;
} Block;

clf_status block_create(Block *block, const Device *device, int64_t bytes, bool guarded,
                        clf_error *error);

// For guarded blocks, before and after a run; those that have no memory yet are passed over. The
// check waits for the stream.
clf_status blocks_poison(const Block *blocks, size_t count, Stream *stream, clf_error *error);
clf_status blocks_check(const Block *blocks, size_t count, Stream *stream, clf_error *error);

#endif
