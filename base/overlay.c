// All buffers lie end to end in one address space. To place an item we need the addresses taken by
// those alive with it, which are the ones alive at its first step and the ones that start during
// its life. A segment tree over the steps yields both from a logarithmic number of nodes.
#include "base/overlay.h"

#include "base/numbers.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

// A tree node that would hold more ranges gives up its narrowest gap. That can only waste memory,
// and it bounds the work for each item however many are alive at once.
enum { MOST_RANGES = 32, MOST_NODES_VISITED = 3 * 33 };

typedef struct {
    int64_t begin, end;
} Range;

// Ascending, and not touching.
typedef ARRAY(Range) Ranges;

typedef struct {
    Ranges covering; // items alive through all of the node's steps
    Ranges starting; // items whose first step is one of them
} TreeNode;

typedef struct {
    Arena arena;
    OverlayItem *items;
    size_t count;
    int64_t alignment, buffer_limit, buffer_stride;
    uint32_t *steps; // the distinct first steps, ascending: one for each leaf
    size_t step_count;
    TreeNode *nodes; // the children of i are 2i and 2i + 1, and the leaves start at step_count
    Ranges taken, spare;
} Packer;

static int larger_first(const void *a, const void *b)
{
    const OverlayItem *left = *(OverlayItem *const *)a, *right = *(OverlayItem *const *)b;
    if (left->bytes != right->bytes) return left->bytes > right->bytes ? -1 : 1;
    // Items of one size need the least memory when they are placed in the order of their birth.
    if (left->first_step != right->first_step) return left->first_step < right->first_step ? -1 : 1;
    return (left > right) - (left < right);
}

static void index_steps(Packer *packer)
{
    uint32_t *steps = packer->steps = ARENA_NEW(&packer->arena, uint32_t, packer->count);
    for (size_t i = 0; i < packer->count; i++) steps[i] = packer->items[i].first_step;
    qsort(steps, packer->count, sizeof *steps, compare_uint32);
    for (size_t i = 0; i < packer->count; i++)
        if (!i || steps[i] != steps[packer->step_count - 1]) steps[packer->step_count++] = steps[i];
    packer->nodes = ARENA_NEW(&packer->arena, TreeNode, 2 * packer->step_count);
}

// The first leaf whose step is later than this one.
static size_t leaf_after(const Packer *packer, uint32_t step)
{
    size_t low = 0, high = packer->step_count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (packer->steps[middle] <= step)
            low = middle + 1;
        else
            high = middle;
    }
    return packer->step_count + low;
}

// `out` has room for both lists.
static void unite(const Ranges *a, const Ranges *b, Ranges *out)
{
    size_t count = 0;
    for (size_t i = 0, j = 0; i < a->count || j < b->count;) {
        bool from_a = j == b->count || (i < a->count && a->items[i].begin < b->items[j].begin);
        Range next = from_a ? a->items[i++] : b->items[j++];
        if (count && next.begin <= out->items[count - 1].end)
            out->items[count - 1].end = max_of(out->items[count - 1].end, next.end);
        else
            out->items[count++] = next;
    }
    out->count = count;
}

static void close_narrowest_gap(Ranges *ranges)
{
    Range *items = ranges->items;
    size_t best = 1;
    for (size_t i = 2; i < ranges->count; i++)
        if (items[i].begin - items[i - 1].end < items[best].begin - items[best - 1].end) best = i;
    items[best - 1].end = items[best].end;
    memmove(&items[best], &items[best + 1], (--ranges->count - best) * sizeof *items);
}

static void record(Packer *packer, Ranges *ranges, Range range)
{
    unite(ranges, &(Ranges){&range, 1, 1}, &packer->spare);
    if (packer->spare.count > MOST_RANGES) close_narrowest_gap(&packer->spare);
    if (packer->spare.count > ranges->count) ARRAY_PUSH(&packer->arena, ranges, range);
    ranges->count = packer->spare.count;
    memcpy(ranges->items, packer->spare.items, ranges->count * sizeof range);
}

static void mark_taken(Packer *packer, const Ranges *ranges)
{
    if (!ranges->count) return;
    Ranges united = packer->spare;
    unite(&packer->taken, ranges, &united);
    packer->spare = packer->taken;
    packer->taken = united;
}

// The first address from `address` on at which the item does not cross the end of a buffer.
static int64_t within_buffer(const Packer *packer, int64_t address, int64_t bytes)
{
    bool fits = address % packer->buffer_stride + bytes <= packer->buffer_limit;
    return fits ? address : round_up(address, packer->buffer_stride);
}

static int64_t tightest_gap(const Packer *packer, int64_t bytes)
{
    int64_t free_from = 0, best = -1, best_width = INT64_MAX;
    for (size_t i = 0; i < packer->taken.count; i++) {
        int64_t address = within_buffer(packer, free_from, bytes);
        int64_t width = packer->taken.items[i].begin - address;
        if (width >= bytes && width < best_width) {
            best = address;
            best_width = width;
        }
        free_from = packer->taken.items[i].end;
    }
    return best >= 0 ? best : within_buffer(packer, free_from, bytes);
}

static void place(Packer *packer, OverlayItem *item)
{
    TreeNode *nodes = packer->nodes,
             *life[MOST_NODES_VISITED]; // whose steps make up the item's life
    size_t life_count = 0, birth = leaf_after(packer, item->first_step) - 1;
    for (size_t low = birth, high = leaf_after(packer, item->last_step); low < high;
         low /= 2, high /= 2) {
        if (low % 2) life[life_count++] = &nodes[low++];
        if (high % 2) life[life_count++] = &nodes[--high];
    }
    packer->taken.count = 0;
    for (size_t at = birth; at; at /= 2) mark_taken(packer, &nodes[at].covering);
    for (size_t i = 0; i < life_count; i++) mark_taken(packer, &life[i]->starting);

    int64_t address = tightest_gap(packer, item->bytes);
    item->buffer = (uint32_t)(address / packer->buffer_stride);
    item->offset = address % packer->buffer_stride;

    Range range = {address, address + round_up(item->bytes, packer->alignment)};
    for (size_t at = birth; at; at /= 2) record(packer, &nodes[at].starting, range);
    for (size_t i = 0; i < life_count; i++) record(packer, &life[i]->covering, range);
}

static clf_status check_items(Packer *packer, clf_error *error)
{
    // Addresses stay below twice this sum, since an item skips less than its own size.
    int64_t sum = packer->alignment;
    for (size_t i = 0; i < packer->count; i++) {
        OverlayItem *item = &packer->items[i];
        if (item->bytes < 0 || item->first_step > item->last_step)
            return FAIL(error, CLF_INVALID_ARGUMENT, "a block has a negative size or lifetime");
        if (item->bytes > packer->buffer_limit)
            return FAIL(error, CLF_OUT_OF_MEMORY,
                        "%" PRId64 " bytes do not fit in a buffer of at most %" PRId64, item->bytes,
                        packer->buffer_limit);
        if (item->bytes > INT64_MAX / 4 - sum)
            return FAIL(error, CLF_OUT_OF_MEMORY, "the blocks are too large to address");
        sum += round_up(item->bytes, packer->alignment);
        item->buffer = 0;
        item->offset = 0;
    }
    packer->buffer_limit = min_of(packer->buffer_limit, sum);
    packer->buffer_stride = round_up(packer->buffer_limit, packer->alignment);
    return CLF_OK;
}

static clf_status place_all(void *context, clf_error *error)
{
    Packer *packer = context;
    TRY(check_items(packer, error));
    index_steps(packer);
    packer->taken.items = ARENA_NEW(&packer->arena, Range, MOST_RANGES * MOST_NODES_VISITED);
    packer->spare.items = ARENA_NEW(&packer->arena, Range, MOST_RANGES * MOST_NODES_VISITED);
    OverlayItem **order = ARENA_NEW(&packer->arena, OverlayItem *, packer->count);
    for (size_t i = 0; i < packer->count; i++) order[i] = &packer->items[i];
    qsort(order, packer->count, sizeof *order, larger_first);
    for (size_t i = 0; i < packer->count && order[i]->bytes; i++) place(packer, order[i]);
    return CLF_OK;
}

clf_status overlay_by_lifetime(Arena *arena, OverlayItem *items, size_t count, int64_t alignment,
                               int64_t max_buffer_bytes, Overlay *out_overlay, clf_error *error)
{
    Packer packer = {
        .items = items, .count = count, .alignment = alignment, .buffer_limit = max_buffer_bytes};
    clf_status status = arena_run(&packer.arena, place_all, &packer, error);
    arena_release(&packer.arena);
    TRY(status);

    Overlay overlay = {0};
    for (size_t i = 0; i < count; i++)
        if (items[i].buffer >= overlay.buffer_count) overlay.buffer_count = items[i].buffer + 1;
    overlay.buffer_bytes = ARENA_NEW(arena, int64_t, overlay.buffer_count);
    if (!overlay.buffer_bytes) return FAIL_OUT_OF_MEMORY(error);
    for (size_t i = 0; i < count; i++) {
        int64_t *bytes = &overlay.buffer_bytes[items[i].buffer];
        *bytes = max_of(*bytes, items[i].offset + items[i].bytes);
    }
    for (size_t i = 0; i < overlay.buffer_count; i++)
        overlay.total_bytes += overlay.buffer_bytes[i];
    *out_overlay = overlay;
    return CLF_OK;
}
