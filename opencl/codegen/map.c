// The map skeleton: each element of the outer axes on its own, a vector at a time.
#include "opencl/codegen/emit/items.h"
#include "opencl/codegen/skeletons.h"

#include "base/numbers.h"

enum { FEW_LOADS = 8 };

static size_t load_count(Writer *writer, const Store *store)
{
    ExprList loads = {0};
    expr_collect(writer->pool, store->value, OP_LOAD, &loads);
    return loads.count;
}

// A model's weights are packed by maps that differ only in their sizes. With those as arguments, a
// CPU driver has a few kernels to compile instead of dozens. OpenCL promises 128 arguments.
static void share_source(Writer *writer, const Kernel *kernel)
{
    enum { SPARE_ARGUMENTS = 64 };
    if (!kernel->runs_once || !target_is_cpu(writer->target) || kernel->stores.count > 1) return;
    if (load_count(writer, kernel->stores.items) <= FEW_LOADS)
        writer->spare_arguments = SPARE_ARGUMENTS;
}

// A word of quantised weights is put together from many bytes, which a vector would load lane by
// lane. That only takes longer to compile.
static bool assembles_words(Writer *writer, const Kernel *kernel)
{
    return kernel->runs_once && kernel->stores.items->storage == CLF_TYPE_INT32 &&
           load_count(writer, kernel->stores.items) > 1;
}

// Vectors run along the last axes, taken as one line. The last vector of a line overlaps the one
// before it, if need be.
typedef struct {
    int axis_count, width;
} Vectors;

static Axes last_axes(const Axes *axes, int count)
{
    Axes last = {0};
    for (int i = axes->count - count; i < axes->count; i++) axes_add(&last, axes->variables[i]);
    return last;
}

// The widest whole vectors that the first store allows, along as few axes as hold them.
static Vectors whole_vectors(Writer *writer, const Kernel *kernel, int widest)
{
    const Axes *axes = &kernel->outer;
    const Store *first = kernel->stores.items;
    Vectors vectors = {axes->count > 0,
                       contiguous_width(writer, axes, first->mask, first->address, widest)};
    for (; vectors.axis_count < axes->count; vectors.axis_count++) {
        Axes line = last_axes(axes, vectors.axis_count);
        if (index_divisor(axes_extent(writer->pool, &line)) % vectors.width == 0) break;
    }
    return vectors;
}

// Of an access along the last axes; -1 if it has none, or is masked along them.
static int64_t stride_along(ExprPool *pool, const Axes *axes, int count, Expr mask, Expr address)
{
    Axes line = last_axes(axes, count);
    Expr place = expr_variable(pool, LANE_VARIABLE - 1, axes_extent(pool, &line));
    Bindings bindings = {0};
    axes_bind(pool, &line, place, &bindings);
    if (expr_uses(expr_substitute(pool, mask, &bindings), place)) return -1;
    return index_stride(pool, expr_substitute(pool, address, &bindings), place);
}

// How many of the loads have this stride along the last axes.
static size_t count_strides(ExprPool *pool, const Axes *axes, int count, const ExprList *loads,
                            int64_t stride)
{
    size_t found = 0;
    for (size_t i = 0; i < loads->count; i++) {
        const Expr *parts = loads->items[i]->operands;
        found += stride_along(pool, axes, count, parts[0], parts[1]) == stride;
    }
    return found;
}

// Whether the first store is contiguous along the last axes, and each load is too, or stays put.
static bool is_one_line(ExprPool *pool, const Kernel *kernel, int count, const ExprList *loads)
{
    const Axes *axes = &kernel->outer;
    const Store *first = kernel->stores.items;
    return stride_along(pool, axes, count, first->mask, first->address) == 1 &&
           count_strides(pool, axes, count, loads, 0) +
                   count_strides(pool, axes, count, loads, 1) ==
               loads->count;
}

// Vectors that run on past a line's end make a CPU divide for each lane of the loads that do not.
// So it keeps within the line, unless that narrows the vectors of other loads.
static Vectors cpu_vectors(Writer *writer, const Kernel *kernel, Vectors whole, int widest)
{
    ExprPool *pool = writer->pool;
    const Axes *axes = &kernel->outer;
    const Store *first = kernel->stores.items;
    Vectors ragged = {1,
                      ragged_width(writer, axes_last(axes), first->mask, first->address, widest)};
    if (kernel->runs_once || ragged.width == 1) return ragged.width > whole.width ? ragged : whole;
    ExprList loads = {0};
    expr_collect(pool, first->value, OP_LOAD, &loads);
    while (ragged.axis_count < axes->count &&
           is_one_line(pool, kernel, ragged.axis_count + 1, &loads))
        ragged.axis_count++;
    Axes line = last_axes(axes, ragged.axis_count);
    ragged.width = widest_within(axes_extent(pool, &line), widest);
    if (ragged.width > whole.width) return ragged;
    if (whole.axis_count <= ragged.axis_count) return whole;
    bool narrows =
        ragged.width < whole.width && count_strides(pool, axes, whole.axis_count, &loads, 1);
    return narrows ? whole : ragged;
}

void write_map(Writer *writer, const Kernel *kernel)
{
    ExprPool *pool = writer->pool;
    bool is_cpu = target_is_cpu(writer->target);
    if ((is_cpu ? write_cached_transpose : write_local_transpose)(writer, kernel)) return;
    share_source(writer, kernel);
    int widest = assembles_words(writer, kernel) ? 1 : widest_vector(writer, kernel);
    Vectors vectors = whole_vectors(writer, kernel, widest);
    if (is_cpu && kernel->outer.count) vectors = cpu_vectors(writer, kernel, vectors, widest);

    int width = vectors.width;
    Axes leading = kernel->outer, trailing = last_axes(&leading, vectors.axis_count);
    leading.count -= vectors.axis_count;
    Expr length = axes_extent(pool, &trailing);
    Expr extents[] = {axes_extent(pool, &leading), index_ceil_divide(pool, length, width)};
    Expr at[2], lane = writer_lane(writer, width);
    open_items(writer, extents, 2, at);

    Point point = {.mask = expr_bool(pool, true)};
    axes_bind(pool, &leading, at[0], &point.bindings);
    axes_bind(pool, &trailing, vector_position(pool, at[1], lane, length), &point.bindings);
    emit_stores(writer, kernel->stores.items, kernel->stores.count, &point, 1, lane);
    writer->code->description = writer_format(writer, "map, %d wide", width);
}
