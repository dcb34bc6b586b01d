#include "opencl/codegen/transpose.h"

#include "base/numbers.h"

enum { FEWEST_ELEMENTS = 1 << 16 }; // fewer stay in the caches, and make too few tiles

// Moves the axis that continues the side in memory to it, if that is among the others.
static bool extend(Transpose *t, TileSide *side, Expr address, int64_t enough)
{
    ExprPool *pool = t->writer->pool;
    int64_t unit = t->shared->high + 1;
    if (!expr_is_constant(side->extent) || side->extent->value * unit >= enough) return false;
    Axes longer = {0}, others = {0};
    for (int i = 0; i < t->others.count; i++) {
        Expr axis = t->others.variables[i];
        bool continues = index_stride(pool, address, axis) == side->extent->value * unit;
        axes_add(continues && !longer.count ? &longer : &others, axis);
    }
    if (!longer.count) return false;
    for (int i = 0; i < side->axes.count; i++) axes_add(&longer, side->axes.variables[i]);
    *side = (TileSide){longer, axes_extent(pool, &longer)};
    t->others = others;
    return true;
}

// The one load that differs along every axis, or NULL.
static Expr only_full_load(ExprPool *pool, const Kernel *kernel)
{
    ExprList loads = {0};
    expr_collect(pool, kernel->stores.items->value, OP_LOAD, &loads);
    Expr found = NULL;
    for (size_t i = 0; i < loads.count; i++) {
        bool is_full = true;
        for (int j = 0; j < kernel->outer.count; j++)
            is_full &= expr_uses(loads.items[i]->operands[1], kernel->outer.variables[j]);
        if (is_full && found) return NULL;
        if (is_full) found = loads.items[i];
    }
    return found;
}

// Maps walk as they store, so it can only be the last.
static void find_shared_axis(Transpose *t)
{
    ExprPool *pool = t->writer->pool;
    Expr last = axes_last(&t->others);
    if (!expr_is_constant(variable_extent(last)) ||
        index_stride(pool, t->load->operands[1], last) != 1 ||
        index_stride(pool, t->store->address, last) != 1)
        return;
    t->shared = last;
    t->others.count--;
}

bool find_transpose(Writer *writer, const Kernel *kernel, int64_t enough, Transpose *out_transpose)
{
    ExprPool *pool = writer->pool;
    const Store *store = kernel->stores.items;
    if (kernel->stores.count > 1 || kernel->runs_once || !expr_is(store->mask, true) ||
        store->address->has_data || store->value->type != TYPE_FLOAT ||
        index_typical(axes_extent(pool, &kernel->outer)) < FEWEST_ELEMENTS)
        return false;
    TileSide empty = {.extent = expr_index(pool, 1)};
    Transpose *t = out_transpose;
    *t = (Transpose){writer, store,        only_full_load(pool, kernel), expr_index(pool, 0), empty,
                     empty,  kernel->outer};
    if (!t->load) return false;
    find_shared_axis(t);
    Expr from = t->load->operands[1], to = store->address;
    if (!extend(t, &t->stores, to, enough) || !extend(t, &t->loads, from, enough)) return false;
    // By turns, since both sides may want the same axis.
    for (bool grows = true; grows;) {
        grows = extend(t, &t->loads, from, enough);
        grows |= extend(t, &t->stores, to, enough);
    }
    return true;
}

void cut_side(TileSide *side, int64_t most)
{
    int64_t vectors = ceil_divide(side->extent->high, side->width), each = most / side->width;
    side->size = (int)ceil_divide(vectors, ceil_divide(vectors, each)) * side->width;
}
