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

void write_map(Writer *writer, const Kernel *kernel)
{
    ExprPool *pool = writer->pool;
    const Axes *axes = &kernel->outer;
    const Store *first = &kernel->stores.items[0];
    if (write_transpose(writer, kernel)) return;
    share_source(writer, kernel);
    int widest = assembles_words(writer, kernel) ? 1 : widest_vector(writer, kernel);
    int width = contiguous_width(writer, axes, first->mask, first->address, widest);
    int ragged = axes->count
                     ? ragged_width(writer, axes_last(axes), first->mask, first->address, widest)
                     : 1;

    // Vectors run along as few of the last axes as hold a whole number of them, or else along the
    // last.
    int whole = ragged > width ? 1 : width;
    width = (int)max_of(width, ragged);
    Axes leading = *axes, trailing = {0};
    while (leading.count &&
           (!trailing.count || index_divisor(axes_extent(pool, &trailing)) % whole)) {
        for (int i = trailing.count++; i > 0; i--)
            trailing.variables[i] = trailing.variables[i - 1];
        trailing.variables[0] = leading.variables[--leading.count];
    }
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
