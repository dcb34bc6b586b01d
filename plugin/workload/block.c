#include "plugin/workload/block.h"

#include "base/numbers.h"

#include <inttypes.h>

static int64_t guarded_bytes(int64_t bytes) { return round_up(bytes, 4) + 2 * BLOCK_ZONE_BYTES; }

clf_status block_create(Block *block, const Device *device, int64_t bytes, bool guarded,
                        clf_error *error)
{
    *block = (Block){.place.offset = guarded ? BLOCK_ZONE_BYTES : 0, .bytes = bytes};
    return memory_create(device, MEMORY_DEVICE, guarded ? guarded_bytes(bytes) : bytes,
                         &block->place.memory, error);
}

// NaN as a float and as two halves. Blocks differ in it, so that a kernel that runs past the ends
// of its input and its output does not copy one zone's pattern onto its like.
static uint32_t poison(size_t index) { return 0xFF80FF80u | (uint32_t)(index % 127) * 0x10001u; }

clf_status blocks_poison(const Block *blocks, size_t count, Stream *stream, clf_error *error)
{
    for (size_t i = 0; i < count; i++)
        if (blocks[i].place.memory)
            TRY(stream_fill(stream, (Place){blocks[i].place.memory}, poison(i),
                            guarded_bytes(blocks[i].bytes), error));
    return CLF_OK;
}

// `start` counts from the block's first byte.
static clf_status check_zone(const Block *block, int64_t start, uint32_t pattern, Stream *stream,
                             clf_error *error)
{
    unsigned char zone[BLOCK_ZONE_BYTES];
    Place from = {block->place.memory, block->place.offset + start};
    TRY(stream_read(stream, from, zone, sizeof zone, error));
    TRY(stream_finish(stream, error));
    for (int64_t i = 0; i < BLOCK_ZONE_BYTES; i++)
        if (zone[i] != ((const unsigned char *)&pattern)[(from.offset + i) % 4])
            return FAIL(error, CLF_DEVICE_ERROR,
                        "a kernel wrote byte %" PRId64 " of a guarded block of %" PRId64 " bytes",
                        start + i, block->bytes);
    return CLF_OK;
}

clf_status blocks_check(const Block *blocks, size_t count, Stream *stream, clf_error *error)
{
    for (size_t i = 0; i < count; i++) {
        if (!blocks[i].place.memory) continue;
        TRY(check_zone(&blocks[i], -BLOCK_ZONE_BYTES, poison(i), stream, error));
        TRY(check_zone(&blocks[i], blocks[i].bytes, poison(i), stream, error));
    }
    return CLF_OK;
}
