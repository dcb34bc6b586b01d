// Lays the scratch buffers out by their lifetimes over the order of launch.
#include "plugin/passes/passes.h"

#include "base/numbers.h"
#include "base/overlay.h"

#include <stdlib.h>

enum { SCRATCH_ALIGNMENT = 256 };

static void use(const Plan *plan, OverlayItem *items, uint32_t buffer, uint32_t step)
{
    OverlayItem *item = &items[buffer];
    if (plan->buffers.items[buffer].kind != BUFFER_SCRATCH) return;
    if (!item->bytes) *item = (OverlayItem){plan->buffers.items[buffer].bytes.value, step};
    item->last_step = step;
}

static int64_t peak_live_bytes(Arena *arena, const OverlayItem *items, size_t count, size_t steps)
{
    int64_t *changes = ARENA_NEW(arena, int64_t, steps + 2), live = 0, peak = 0;
    for (size_t i = 0; i < count; i++) {
        changes[items[i].first_step] += items[i].bytes;
        changes[items[i].last_step + 1] -= items[i].bytes;
    }
    for (size_t step = 0; step < steps; step++) peak = max_of(peak, live += changes[step]);
    return peak;
}

static int compare_places(const void *a, const void *b)
{
    const OverlayItem *left = *(const OverlayItem *const *)a,
                      *right = *(const OverlayItem *const *)b;
    if (left->buffer != right->buffer) return left->buffer < right->buffer ? -1 : 1;
    if (left->offset != right->offset) return left->offset < right->offset ? -1 : 1;
    return left < right ? -1 : 1;
}

// The highest of the ends at these steps.
static Size highest(Symbols *symbols, const Size *ends, size_t first, size_t last)
{
    Size top = size_fixed(0);
    for (size_t step = first; step <= last; step++)
        if (step == first || ends[step].symbol != ends[step - 1].symbol || !ends[step].symbol)
            top = size_maximum(symbols, top, ends[step]);
    return top;
}

// Makes the example's layout into formulas. Buffers keep their order, and each starts at the
// highest end among those below it that are alive at the same time. That is valid at any sizes.
static void stack_buffers(Symbols *symbols, const OverlayItem *items, Plan *plan)
{
    size_t count = 0, steps = plan->kernels.count;
    const OverlayItem **sorted =
        ARENA_NEW(symbols->arena, const OverlayItem *, plan->buffers.count);
    for (size_t i = 0; i < plan->buffers.count; i++)
        if (items[i].bytes) sorted[count++] = &items[i];
    qsort((void *)sorted, count, sizeof(OverlayItem *), compare_places);
    Size *ends = NULL; // by step
    for (size_t i = 0; i < count; i++) {
        const OverlayItem *item = sorted[i];
        if (!i || item->buffer != sorted[i - 1]->buffer)
            ends = ARENA_NEW(symbols->arena, Size, steps);
        PlanBuffer *buffer = &plan->buffers.items[item - items];
        buffer->offset = highest(symbols, ends, item->first_step, item->last_step);
        Size lines = size_ceil_divide(symbols, buffer->bytes, size_fixed(SCRATCH_ALIGNMENT));
        Size end = size_add(symbols, buffer->offset, size_scale(symbols, lines, SCRATCH_ALIGNMENT));
        for (size_t step = item->first_step; step <= item->last_step; step++) ends[step] = end;
        if (i + 1 == count || sorted[i + 1]->buffer != item->buffer)
            plan->scratch_blocks.items[item->buffer] = highest(symbols, ends, 0, steps - 1);
    }
}

clf_status plan_memory(Symbols *symbols, const Target *target, Plan *plan, clf_error *error)
{
    Arena *arena = symbols->arena;
    size_t count = plan->buffers.count;
    OverlayItem *items = ARENA_NEW(arena, OverlayItem, count);
    for (uint32_t step = 0; step < plan->kernels.count; step++) {
        const Launch *launch = &plan->kernels.items[step];
        for (size_t i = 0; i < launch->code.arguments.count; i++) {
            const Argument *argument = &launch->code.arguments.items[i];
            if (argument->kind == ARGUMENT_BUFFER) use(plan, items, argument->buffer, step);
            if (argument->kind == ARGUMENT_WORKSPACE) use(plan, items, launch->workspace, step);
        }
    }
    plan->peak_live_bytes = peak_live_bytes(arena, items, count, plan->kernels.count);

    // A buffer that no allocation can hold gets a block all the same: preparing refuses it by name.
    int64_t largest_block = target->max_allocation_bytes;
    for (size_t i = 0; i < count; i++)
        largest_block = max_of(largest_block, round_up(items[i].bytes, SCRATCH_ALIGNMENT));
    Overlay overlay;
    TRY(overlay_by_lifetime(arena, items, count, SCRATCH_ALIGNMENT, largest_block, &overlay,
                            error));
    plan->scratch_bytes = overlay.total_bytes;
    for (size_t i = 0; i < overlay.buffer_count && overlay.total_bytes; i++)
        ARRAY_PUSH(arena, &plan->scratch_blocks, size_fixed(overlay.buffer_bytes[i]));
    bool changes = false;
    for (size_t i = 0; i < count; i++) {
        PlanBuffer *buffer = &plan->buffers.items[i];
        if (buffer->kind != BUFFER_SCRATCH) continue;
        buffer->position = items[i].buffer;
        buffer->offset = size_fixed(items[i].offset);
        changes |= size_changes(symbols, buffer->bytes);
    }
    if (changes) stack_buffers(symbols, items, plan);
    for (size_t i = 0; i < plan->scratch_blocks.count; i++)
        size_at_most(symbols, plan->scratch_blocks.items[i],
                     size_fixed(target->max_allocation_bytes));
    return CLF_OK;
}
