#include "opencl/kernel/taps.h"

// What the first tap reads for an output pixel, which may lie past the end of its line.
static Expr left_at(ExprPool *pool, const Kernel *kernel, Expr pixel)
{
    Bindings bindings = {0};
    bind_variable(&bindings, axes_last(&kernel->rows), pixel);
    bind_variable(&bindings, kernel->inner.variables[kernel->inner.count - 2], expr_index(pool, 0));
    return expr_substitute(pool, kernel->left, &bindings);
}

// How many pixels of padding at the end of a line can be those at the start of the next, so that
// they need no spare rows. `reach` is how far the last tap lies from the first.
static int shared_padding(ExprPool *pool, const Kernel *kernel, Expr line, int reach)
{
    int count = 0;
    for (; count < reach / 2; count++) {
        Expr first = left_at(pool, kernel, expr_index(pool, count));
        Expr last = left_at(pool, kernel, index_offset(pool, line, reach - 1 - count));
        if (!expr_is_constant(first) || first != last) break;
    }
    return count;
}

Taps kernel_taps(ExprPool *pool, const Kernel *kernel)
{
    Expr load = expr_unfilled(kernel->left);
    if (!kernel->rows.count || kernel->inner.count < 2 || load->op != OP_LOAD) return (Taps){0};
    Expr pixel = axes_last(&kernel->rows), tap = kernel->inner.variables[kernel->inner.count - 2];
    Expr count = variable_extent(tap), line = variable_extent(pixel);
    int64_t pixel_stride = index_stride(pool, load->operands[1], pixel);
    int64_t distance =
        pixel_stride > 0 ? index_stride(pool, load->operands[1], tap) / pixel_stride : 0;
    if (!expr_is_constant(count) || distance < 1 || distance > HALO_ROWS / (count->value - 1) ||
        left_at(pool, kernel, index_join(pool, tap, distance, pixel)) != kernel->left)
        return (Taps){0};
    int reach = (int)(distance * (count->value - 1));
    return (Taps){(int)count->value, (int)distance, line,
                  index_offset(pool, line, reach - shared_padding(pool, kernel, line, reach))};
}
