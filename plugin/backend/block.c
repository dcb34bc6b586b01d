#include "plugin/backend/block.h"

#include "base/numbers.h"

#include <inttypes.h>
#include <stdatomic.h>

static int64_t guarded_bytes(int64_t bytes) { return round_up(bytes, 4) + 2 * BLOCK_ZONE_BYTES; }

uint64_t memory_serial(const clf_backend *backend) { return ++*backend->last_serial; }

// The driver keeps released memory until the commands that use it have ended.
clf_status block_replace(Block *block, const clf_backend *backend, int64_t bytes, clf_error *error)
{
    bool guarded = backend->options.guard;
    Block fresh = {{.offset = guarded ? BLOCK_ZONE_BYTES : 0}, bytes, memory_serial(backend)};
    TRY(memory_create(&backend->device, MEMORY_DEVICE, guarded ? guarded_bytes(bytes) : bytes,
                      &fresh.place.memory, error));
    block_release(block);
    *block = fresh;
    return CLF_OK;
}

clf_status block_reserve(Block *block, const clf_backend *backend, int64_t bytes, clf_error *error)
{
    if (block->place.memory && block->capacity >= bytes) return CLF_OK;
    int64_t ample = min_of(block->capacity + block->capacity / 4,
                           backend->target.max_allocation_bytes - BLOCK_GUARD_OVERHEAD);
    return block_replace(block, backend, max_of(bytes, ample), error);
}

void block_release(Block *block)
{
    memory_release(block->place.memory);
    *block = (Block){0};
}

// NaN as a float and as two halves. Blocks differ in it, so that a kernel that runs past the ends
// of its input and its output does not copy one zone's pattern onto its like.
static uint32_t poison(size_t index) { return 0xFF80FF80u | (uint32_t)(index % 127) * 0x10001u; }

clf_status block_poison(const Block *block, int64_t bytes, size_t number, Stream *stream,
                        clf_error *error)
{
    return stream_fill(stream, (Place){block->place.memory}, poison(number), guarded_bytes(bytes),
                       error);
}

// `start` counts from the block's first byte.
static clf_status check_zone(const Block *block, int64_t bytes, int64_t start, uint32_t pattern,
                             Stream *stream, clf_error *error)
{
    unsigned char zone[BLOCK_ZONE_BYTES];
    Place from = {block->place.memory, block->place.offset + start};
    TRY(stream_read(stream, from, zone, sizeof zone, error));
    TRY(stream_finish(stream, error));
    for (int64_t i = 0; i < BLOCK_ZONE_BYTES; i++)
        if (zone[i] != ((const unsigned char *)&pattern)[(from.offset + i) % 4])
            return FAIL(error, CLF_DEVICE_ERROR,
                        "a kernel wrote byte %" PRId64 " of a guarded block of %" PRId64 " bytes",
                        start + i, bytes);
    return CLF_OK;
}

clf_status block_check(const Block *block, int64_t bytes, size_t number, Stream *stream,
                       clf_error *error)
{
    TRY(check_zone(block, bytes, -BLOCK_ZONE_BYTES, poison(number), stream, error));
    return check_zone(block, bytes, bytes, poison(number), stream, error);
}
