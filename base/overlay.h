// Lays out blocks of memory by lifetime, so that those never alive together may overlap.
#ifndef CLFUSE_BASE_OVERLAY_H
#define CLFUSE_BASE_OVERLAY_H

#include "base/arena.h"

typedef struct {
    int64_t bytes;
    uint32_t first_step, last_step; // both included, in any numbering
    // The results. An empty item lies at the start of buffer 0.
    uint32_t buffer;
    int64_t offset;
} OverlayItem;

typedef struct {
    size_t buffer_count;   // 0 only if there are no items
    int64_t *buffer_bytes; // a buffer that holds only empty items has 0
    int64_t total_bytes;
} Overlay;

// Places the largest item first, each into the tightest gap, at multiples of `alignment`. No buffer
// is larger than `max_buffer_bytes`; an item that is gives CLF_OUT_OF_MEMORY. Only `buffer_bytes`
// comes from the arena.
clf_status overlay_by_lifetime(Arena *arena, OverlayItem *items, size_t count, int64_t alignment,
                               int64_t max_buffer_bytes, Overlay *out_overlay, clf_error *error);

#endif
