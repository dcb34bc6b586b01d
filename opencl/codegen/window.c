// The window skeleton: pooling and depthwise convolution.
//
// A work-item computes a vector along the last outer axis, at several neighbouring positions of the
// axis before it.
#include "opencl/codegen/emit/items.h"
#include "opencl/codegen/emit/windows.h"
#include "opencl/codegen/skeletons.h"

#include "base/numbers.h"

enum { ITEMS_TO_FILL_UNIT = 512 };

// NULL if there is none, or no axis for vectors.
static Expr first_load(Writer *writer, const Kernel *kernel)
{
    ExprList loads = {0};
    expr_collect(writer->pool, kernel->results[0].body, OP_LOAD, &loads);
    return loads.count && kernel->outer.count ? loads.items[0] : NULL;
}

// The taps of a sort compare longs, and search among them. Unrolled, or repeated for neighbours,
// they make a kernel that takes the driver a minute to compile.
static bool has_plain_taps(Writer *writer, const Result *result)
{
    ExprList loads = {0};
    expr_collect(writer->pool, result->body, OP_LOAD, &loads);
    bool has_longs = false;
    for (size_t i = 0; i < loads.count; i++) has_longs |= is_long_type(loads.items[i]->type);
    return !has_longs || loads.count == 1;
}

static int64_t stride_of(const Writer *writer, Expr load, Expr variable)
{
    return index_stride(writer->pool, load->operands[1], variable);
}

// Whether neighbouring lanes read the same few neighbours, as in a convolution of narrow groups.
static bool mixes_channels(Writer *writer, const Kernel *kernel)
{
    Expr load = first_load(writer, kernel);
    return load && !load->operands[1]->has_data &&
           stride_of(writer, load, axes_last(&kernel->outer)) < 0 &&
           stride_of(writer, load, axes_last(&kernel->inner)) == 1;
}

static int widest_possible(Writer *writer, const Kernel *kernel, bool is_small)
{
    Expr load = first_load(writer, kernel);
    if (!load) return 1;
    Expr mask = load->operands[0], address = load->operands[1];
    Axes last = {1, {axes_last(&kernel->outer)}};
    int widest = widest_vector(writer, kernel);
    int width = (int)max_of(contiguous_width(writer, &last, mask, address, widest),
                            ragged_width(writer, last.variables[0], mask, address, widest));
    if (target_is_cpu(writer->target) && !mixes_channels(writer, kernel)) {
        if (width == 1) return sliding_width(writer, last.variables[0], load, widest);
        return is_small ? (int)max_of(width, contiguous_width(writer, &last, mask, address,
                                                              paired_vector(writer, widest)))
                        : width;
    }
    if (width > 1) return width;
    // Where the window slides along the last axis, a GPU still stores vectors, and coalesces its
    // loads. With a stride, half a vector's taps fill a whole one.
    bool is_strided = stride_of(writer, load, last.variables[0]) > 1;
    const Store *store = &kernel->stores.items[0];
    return contiguous_width(writer, &last, store->mask, store->address,
                            is_strided ? (int)max_of(widest / 2, 1) : widest);
}

// A GPU takes narrower vectors where a large window needs the registers, or work-items are few.
static int vector_width(Writer *writer, const Kernel *kernel)
{
    enum { FOR_LARGE_WINDOWS = 4, NARROWEST = 2 };
    Expr taps = axes_extent(writer->pool, &kernel->inner);
    bool is_small = expr_is_constant(taps) && taps->value <= SMALL_WINDOW_TAPS;
    int width = widest_possible(writer, kernel, is_small);
    if (target_is_cpu(writer->target)) return width;
    int64_t results = index_typical(axes_extent(writer->pool, &kernel->outer)),
            few = (int64_t)ITEMS_TO_FILL_UNIT / 4 * writer->target->compute_units;
    while (width > NARROWEST && results / width <= few) width /= 2;
    return is_small ? width : (int)min_of(width, FOR_LARGE_WINDOWS);
}

// A CPU takes a large window at as many as its registers hold, in equal shares of the axis. A small
// one is bound by its loads, and gains more from pairs of vectors.
static int cpu_neighbours(Expr extent, bool is_paired)
{
    int64_t length = max_of(index_typical(extent), 1), most = is_paired ? 2 : MAX_NEIGHBOURS;
    return (int)ceil_divide(length, ceil_divide(length, most));
}

// The more their windows overlap, the more a GPU gains for the registers that they take. Where the
// window slides along the last axis, a vector's lanes share loads already.
static int gpu_neighbours(Writer *writer, const Kernel *kernel, int width)
{
    enum { BESIDE_SLIDING_LANES = 2, STRIDED = 4 };
    Expr load = first_load(writer, kernel);
    if (!load) return STRIDED;
    const Expr *last = &kernel->outer.variables[kernel->outer.count - 1];
    if (width > 1 && stride_of(writer, load, *last) > 1) return BESIDE_SLIDING_LANES;
    int64_t stride = stride_of(writer, load, last[-1]);
    for (int i = 0; i < kernel->inner.count; i++)
        if (stride_of(writer, load, kernel->inner.variables[i]) == stride) return MAX_NEIGHBOURS;
    return STRIDED;
}

// As many as leave enough work-items to fill the device.
static int neighbour_count(Writer *writer, const Kernel *kernel, int width)
{
    const Axes *outer = &kernel->outer;
    if (outer->count < 2 || !has_plain_taps(writer, &kernel->results[0])) return 1;
    Expr extent = variable_extent(outer->variables[outer->count - 2]);
    bool is_cpu = target_is_cpu(writer->target);
    int64_t vectors = index_typical(axes_extent(writer->pool, outer)) / width;
    int64_t enough = is_cpu ? 1 : ITEMS_TO_FILL_UNIT;
    int count = is_cpu ? cpu_neighbours(extent, width > widest_vector(writer, kernel))
                       : gpu_neighbours(writer, kernel, width);
    while (count > 1 &&
           (extent->low < count || vectors / count < enough * writer->target->compute_units))
        count = (count + 1) / 2;
    return count;
}

static void place_points(Windows *windows, const Axes *outer)
{
    ExprPool *pool = windows->writer->pool;
    int last = outer->count - 1, width = lane_width(windows->lane);
    Expr extents[MAX_AXES], at[MAX_AXES];
    for (int axis = 0; axis <= last; axis++)
        extents[axis] = variable_extent(outer->variables[axis]);
    if (last >= 0) extents[last] = index_ceil_divide(pool, extents[last], width);
    if (last >= 1) extents[last - 1] = index_ceil_divide(pool, extents[last - 1], windows->count);
    open_items(windows->writer, extents, outer->count, at);

    for (int i = 0; i < windows->count; i++) {
        windows->points[i].mask = expr_bool(pool, true);
        for (int axis = 0; axis <= last; axis++) {
            Expr variable = outer->variables[axis], position = at[axis];
            if (axis == last)
                position =
                    vector_position(pool, position, windows->lane, variable_extent(variable));
            if (axis == last - 1)
                position = tile_position(pool, position, windows->count, expr_index(pool, i),
                                         variable_extent(variable));
            bind_variable(&windows->points[i].bindings, variable, position);
        }
    }
}

// Windows that move by `step` taps each bring in a corner of step x step new ones, their last.
static void prefetch_new_taps(Writer *writer, const Axes *taps, Expr load, Bindings at,
                              int64_t step)
{
    ExprPool *pool = writer->pool;
    for (int64_t corner = 0; corner < (taps->count > 1 ? step * step : step); corner++) {
        int64_t digits = corner; // of how far before the end it lies, along each axis
        for (int i = taps->count - 1; i >= 0; i--, digits /= step)
            bind_variable(
                &at, taps->variables[i],
                index_offset(pool, variable_extent(taps->variables[i]), -1 - digits % step));
        emit_hint(writer, "fetch_ahead", load->id, load->storage,
                  expr_substitute(pool, load->operands[1], &at));
    }
}

// A CPU asks for what the work a few positions further on is the first to touch. With bytes it is
// bound by instructions instead.
static void prefetch_further_on(const Windows *windows, const Kernel *kernel)
{
    enum { NEAREST = 4, LONGEST_STEP = 2 }; // in positions; in taps
    Writer *writer = windows->writer;
    ExprPool *pool = writer->pool;
    Expr load = first_load(writer, kernel);
    if (!load || kernel->outer.count < 2 || lane_width(windows->lane) == 1) return;
    Expr axis = kernel->outer.variables[kernel->outer.count - 2];
    const Store *store = &kernel->stores.items[0];
    // Finds the inner axis whose taps slide along `axis`. With channels last, it is the last one.
    // With channels first, or a group's channels as an inner axis, it is an earlier one.
    int64_t stride = stride_of(writer, load, axis), tap_stride = 0;
    for (int i = kernel->inner.count - 1; i >= 0 && stride > LONGEST_STEP * tap_stride; i--)
        tap_stride = stride_of(writer, load, kernel->inner.variables[i]);
    if (element_size(load->storage) == 1 || tap_stride <= 0 || stride <= 0 ||
        stride > LONGEST_STEP * tap_stride || load->operands[1]->has_data ||
        store->address->has_data)
        return;
    for (int i = 0; i < windows->count; i++) {
        Bindings at = windows->points[i].bindings;
        bind_variable(&at, axis,
                      index_offset(pool, expr_substitute(pool, axis, &at),
                                   round_up(NEAREST, windows->count)));
        emit_hint(writer, "fetch_ahead", store->buffer, store->storage,
                  expr_substitute(pool, store->address, &at));
        prefetch_new_taps(writer, &kernel->inner, load, at, ceil_divide(stride, tap_stride));
    }
}

// Without neighbours a GPU is bound by latency, so it starts all its loads at once. Mobile ones
// lack the registers.
static int most_unrolled_taps(const Windows *windows)
{
    enum { LATENCY_BOUND_TAPS = 64 };
    if (!has_plain_taps(windows->writer, windows->result)) return 1;
    bool waits = windows->count == 1 && windows->writer->target->has.local_memory;
    return waits ? LATENCY_BOUND_TAPS : SMALL_WINDOW_TAPS;
}

// The last axes are unrolled, and neighbours share loads only among those. So where a CPU's lanes
// slide through the padding of a large window, the taps along their line go first.
static Axes ordered_taps(const Windows *windows, const Kernel *kernel)
{
    Writer *writer = windows->writer;
    const Axes *taps = &kernel->inner;
    Expr load = first_load(writer, kernel);
    if (!target_is_cpu(writer->target) || lane_width(windows->lane) == 1 ||
        axes_extent(writer->pool, taps)->high <= SMALL_WINDOW_TAPS ||
        !expr_uses(load->operands[0], axes_last(&kernel->outer)))
        return *taps;
    Expr nearest = taps->variables[0];
    for (int i = 1; i < taps->count; i++)
        if (stride_of(writer, load, taps->variables[i]) < stride_of(writer, load, nearest))
            nearest = taps->variables[i];
    Axes ordered = {1, {nearest}};
    for (int i = 0; i < taps->count; i++)
        if (taps->variables[i] != nearest) axes_add(&ordered, taps->variables[i]);
    return ordered;
}

void write_window(Writer *writer, const Kernel *kernel)
{
    int width = vector_width(writer, kernel);
    Windows windows = {writer, &kernel->results[0], writer_lane(writer, width),
                       neighbour_count(writer, kernel, width),
                       !target_is_cpu(writer->target) || mixes_channels(writer, kernel)};
    writer->code->link.registers = WINDOW_REGISTERS;
    place_points(&windows, &kernel->outer);
    if (target_is_cpu(writer->target)) prefetch_further_on(&windows, kernel);
    Axes taps = ordered_taps(&windows, kernel);
    emit_windows(&windows, kernel, &taps, most_unrolled_taps(&windows));
    writer->code->description = writer_format(writer, "window, %d x %d wide", windows.count, width);
}
