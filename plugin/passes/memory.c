// Lays the scratch buffers out by their lifetimes over the order of launch.
#include "plugin/passes/passes.h"

#include "base/numbers.h"
#include "base/overlay.h"

enum { SCRATCH_ALIGNMENT = 256 };

static void use(const Plan *plan, OverlayItem *items, uint32_t buffer, uint32_t step)
{
    OverlayItem *item = &items[buffer];
    if (plan->buffers.items[buffer].kind != BUFFER_SCRATCH) return;
    if (!item->bytes) *item = (OverlayItem){plan->buffers.items[buffer].bytes, step};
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

clf_status plan_memory(Arena *arena, const Target *target, Plan *plan, clf_error *error)
{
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
        ARRAY_PUSH(arena, &plan->scratch_blocks, overlay.buffer_bytes[i]);
    for (size_t i = 0; i < count; i++) {
        PlanBuffer *buffer = &plan->buffers.items[i];
        if (buffer->kind != BUFFER_SCRATCH) continue;
        buffer->position = items[i].buffer;
        buffer->offset = items[i].offset;
    }
    return CLF_OK;
}
