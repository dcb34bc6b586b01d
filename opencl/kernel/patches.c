#include "opencl/kernel/patches.h"

#include "base/numbers.h"

#include <math.h>

static bool takes_whole_axis(const AxisSizes *sizes, int64_t outputs)
{
    return sizes->is_fixed && outputs == sizes->outputs &&
           (outputs - 1) * sizes->stride + sizes->span > sizes->pixels;
}

static int64_t pixels_under(const AxisSizes *sizes, int64_t outputs)
{
    if (takes_whole_axis(sizes, outputs)) return sizes->pixels;
    return (outputs - 1) * sizes->stride + sizes->span;
}

WindowSizes window_sizes(ExprPool *pool, const Kernel *contraction)
{
    if (!contraction->window) return (WindowSizes){0};
    const PixelRead *read = &contraction->window->pixel_read;
    WindowSizes window = {read->count, .span = 1, .outputs = 1,
                          .taps = index_typical(axes_extent(pool, &contraction->window->inner)),
                          .element_size = element_size(contraction->stores.items->storage)};
    for (int i = 0; i < read->count; i++) {
        const PixelAxis *axis = &read->along[i];
        Expr outputs = axis_outputs(pool, axis);
        window.along[i] = (AxisSizes){index_typical(axis->pixels), index_typical(outputs),
                                      axis->stride, axis->tap->high - axis->tap->low + 1,
                                      expr_is_constant(axis->pixels) && expr_is_constant(outputs)};
        window.span *= min_of(pixels_under(&window.along[i], 1), INT16_MAX);
        window.outputs *= window.along[i].outputs;
    }
    return window;
}

// Gives this axis and those before it the outputs that leave the fewest patches, of up to `room`
// pixels. Among equals, lines are as long as they can be. The count is 0 if none fits.
static Patch fewest_patches(const WindowSizes *window, int axis, int64_t room)
{
    if (axis < 0) return (Patch){.count = 1};
    const AxisSizes *sizes = &window->along[axis];
    Patch best = {0};
    int64_t outputs = sizes->outputs;
    if (pixels_under(sizes, outputs) > room)
        outputs = floor_divide(room - sizes->span, sizes->stride) + 1;
    for (; outputs > 0 && (axis || !best.count); outputs--) {
        int64_t shares = ceil_divide(sizes->outputs, outputs);
        outputs = ceil_divide(sizes->outputs, shares);
        Patch patch = fewest_patches(window, axis - 1, room / pixels_under(sizes, outputs));
        patch.count *= shares;
        if (!patch.count || (best.count && patch.count >= best.count)) continue;
        best = patch;
        best.outputs[axis] = (int)outputs;
        best.pixels[axis] = (int)pixels_under(sizes, outputs);
        best.is_whole[axis] = takes_whole_axis(sizes, outputs);
    }
    return best;
}

// Each tap has a weight, and neighbours share the loads where their windows overlap.
static int task_instructions(const WindowSizes *window, int neighbours)
{
    enum { FOR_TASK = 40, FOR_LOAD = 4 + TASK_WIDTH, FOR_OUTPUT = 8 + 4 * TASK_WIDTH };
    const AxisSizes *line = &window->along[window->axis_count - 1];
    double step = fmin((double)line->stride / (double)line->span, 1), taps = (double)window->taps;
    double loads = taps * (2 + (neighbours - 1) * step);
    return (int)(FOR_TASK + loads * FOR_LOAD + neighbours * (FOR_OUTPUT + TASK_WIDTH * taps));
}

// Large tasks take fewer instructions in all, and small ones leave fewer work-items idle.
static void share_out(Patch *patch, const Target *target, const WindowSizes *window,
                      const Tiling *tiling)
{
    int last = window->axis_count - 1, items = tiling_group_size(target, tiling);
    int vectors = tiling->columns / TASK_WIDTH;
    for (int axis = 0; axis < last; axis++) vectors *= patch->outputs[axis];
    int64_t most = min_of(min_of(MAX_NEIGHBOURS, target->most_sums / 2 / TASK_WIDTH),
                          patch->outputs[last]),
            least = INT64_MAX;
    for (int count = 1; count <= max_of(most, 1); count++) {
        int tasks = vectors * (int)ceil_divide(patch->outputs[last], count);
        int instructions = task_instructions(window, count);
        int64_t cost = instructions * (tasks + round_up(tasks, items));
        if (cost >= least) continue;
        least = cost;
        patch->neighbours = count;
        patch->tasks = tasks;
        patch->instructions = instructions;
    }
}

Patch patch_for(const Target *target, const WindowSizes *window, const Tiling *tiling)
{
    Patch patch = fewest_patches(window, window->axis_count - 1, tiling->rows);
    share_out(&patch, target, window, tiling);
    return patch;
}
