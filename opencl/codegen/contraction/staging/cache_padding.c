// Near an image's edge, some taps lie in the padding for all the rows of a unit; with a large
// dilation most do. So a unit copies and multiplies only the part of a step from the first tap that
// touches the image to the last.
#include "opencl/codegen/contraction/staging/cache_block.h"

// Where it is false, the operand is 0.
static Expr padding_mask(ExprPool *pool, Expr operand)
{
    bool is_masked =
        operand->op == OP_LOAD || (operand->op == OP_SELECT && expr_is(operand->operands[2], 0));
    return is_masked ? operand->operands[0] : expr_bool(pool, true);
}

// Testing a run must take far less time than multiplying it.
bool skips_padding(const CacheBlock *block)
{
    enum { FEWEST_WEIGHTS = 1024 }; // of a run
    const Contraction *c = block->c;
    const Kernel *kernel = c->kernel;
    Expr mask = padding_mask(c->pool, kernel->left);
    return kernel->inner.count > 1 && !kernel->right_bits && !expr_is_constant(mask) &&
           !mask->has_data && !expr_uses(mask, axes_last(&kernel->inner)) &&
           block_run(block) * c->tiling->columns >= FEWEST_WEIGHTS;
}

void narrow_to_image(CacheBlock *block)
{
    const Contraction *c = block->c;
    Writer *writer = c->writer;
    ExprPool *pool = c->pool;
    int run = block_run(block), runs = c->tiling->depth / run;
    Expr bound = expr_index(pool, runs + 1);
    Expr first = write_variable(writer, "first_run", bound, writer_format(writer, "%d", runs));
    Expr end = write_variable(writer, "end_run", bound, "0");
    Expr start = block_loop(block, "run", c->tiling->depth, block->own_depth, run);
    Expr touches = expr_bool(pool, false);
    for (int row = 0; row < block->atom.rows; row++) {
        Expr left =
            block_operand(block, LEFT, expr_index(pool, row), expr_add(pool, block->start, start));
        if (!expr_is(left, 0))
            touches = expr_binary(pool, OP_OR, touches, padding_mask(pool, left));
    }
    write_line(writer, "if (%s) first_run = min(first_run, run), end_run = run + 1;",
               emit_scalar(writer, touches));
    write_close(writer);
    block->first_place = index_scale(pool, first, run);
    block->end_place = index_scale(pool, end, run);
}
