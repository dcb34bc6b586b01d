#include "opencl/codegen/emit/windows.h"

#include "opencl/codegen/emit/carry.h"

static void coalesce_taps(Windows *windows, const Axes *unrolled)
{
    ExprPool *pool = windows->writer->pool;
    ExprList loads = {0};
    for (int64_t tap = 0; tap < axes_extent(pool, unrolled)->value; tap++)
        for (int i = 0; i < windows->count; i++) {
            Bindings bindings = windows->points[i].bindings;
            axes_bind(pool, unrolled, expr_index(pool, tap), &bindings);
            expr_collect(pool, expr_substitute(pool, windows->result->body, &bindings), OP_LOAD,
                         &loads);
        }
    coalesce_loads(windows->writer, &loads, windows->lane);
}

// Combines the unrolled taps into each neighbour's total. A NULL total is the identity.
static void add_taps(Windows *windows, const Axes *unrolled, Expr *totals)
{
    ExprPool *pool = windows->writer->pool;
    if (windows->coalesces) coalesce_taps(windows, unrolled);
    for (int64_t tap = 0; tap < axes_extent(pool, unrolled)->value; tap++)
        for (int i = 0; i < windows->count; i++) {
            Bindings *bindings = &windows->points[i].bindings;
            axes_bind(pool, unrolled, expr_index(pool, tap), bindings);
            Expr value = expr_substitute(pool, windows->result->body, bindings);
            if (totals[i])
                value = reduction_combine(pool, windows->result->reduction, totals[i], value);
            emit_vector(windows->writer, value, windows->lane);
            totals[i] = value;
        }
}

static void loop_over_taps(Windows *windows, const Axes *looped, const Axes *unrolled, Expr *totals)
{
    Writer *writer = windows->writer;
    Expr count = axes_extent(writer->pool, looped), sums[MAX_NEIGHBOURS] = {0};
    Fold fold = fold_start(writer, windows->lane);
    for (int i = 0; i < windows->count; i++)
        sums[i] = totals[i] = fold_accumulator(&fold, windows->result);
    Expr tap = fold_open(&fold, "tap", count, (int)axes_extent(writer->pool, unrolled)->value);
    for (int i = 0; i < windows->count; i++)
        axes_bind(writer->pool, looped, tap, &windows->points[i].bindings);
    add_taps(windows, unrolled, sums);
    for (int i = 0; i < windows->count; i++)
        emit_assignment(writer, totals[i], sums[i], windows->lane);
    fold_close(&fold);
}

void emit_windows(Windows *windows, const Kernel *kernel, const Axes *taps, int most_unrolled)
{
    Writer *writer = windows->writer;
    Axes looped = *taps, unrolled = {0};
    for (int64_t count = 1; looped.count; looped.count--) {
        Expr extent = variable_extent(axes_last(&looped));
        if (!expr_is_constant(extent) || extent->value > most_unrolled / count) break;
        count *= extent->value;
    }
    for (int i = looped.count; i < taps->count; i++) axes_add(&unrolled, taps->variables[i]);
    Expr totals[MAX_NEIGHBOURS] = {0};
    if (looped.count)
        loop_over_taps(windows, &looped, &unrolled, totals);
    else
        add_taps(windows, &unrolled, totals);
    for (int i = 0; i < windows->count; i++) {
        Point *point = &windows->points[i];
        // A register, or a point's mask would have all of its loads done again under that.
        if (!expr_is(point->mask, true))
            totals[i] = emit_accumulator(writer, totals[i], windows->lane);
        bind_variable(&point->bindings, windows->result->variable, totals[i]);
    }
    emit_stores(writer, kernel->stores.items, kernel->stores.count, windows->points,
                (size_t)windows->count, windows->lane);
}
