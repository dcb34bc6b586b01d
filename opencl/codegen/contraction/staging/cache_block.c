#include "opencl/codegen/contraction/staging/cache_block.h"

#include "base/numbers.h"
#include "opencl/codegen/emit/items.h"

Expr block_loop(const CacheBlock *block, const char *name, int most, Expr count, int piece)
{
    ExprPool *pool = block->c->pool;
    Expr extent = expr_index(pool, ceil_divide(most, piece));
    return index_scale(
        pool, emit_loop(block->c->writer, name, extent, index_ceil_divide(pool, count, piece)),
        piece);
}

// Unless it knows that such a loop is the hot one, a compiler may give the sums' registers to the
// constants of the epilogue.
Expr block_places(const CacheBlock *block, const char *name, int piece)
{
    Writer *writer = block->c->writer;
    ExprPool *pool = writer->pool;
    const char *first = emit_scalar(writer, index_divide(pool, block->first_place, piece));
    const char *end = emit_scalar(writer, index_divide(pool, block->end_place, piece));
    write_line(writer, "#pragma unroll 1");
    write_open(writer, "for (int %s = %s; nearly_always(%s < %s); %s++)", name, first, name, end,
               name);
    Expr pieces = expr_index(pool, block->c->tiling->depth / piece);
    return index_scale(pool, writer_variable(writer, name, pieces), piece);
}

Expr block_rows(const CacheBlock *block)
{
    Expr rows = expr_index(block->c->pool, block->atom.rows);
    return emit_loop(block->c->writer, "row", rows, rows);
}

// A row of the unit, among all rows. The last unit overlaps the one before it.
static Expr block_row(const CacheBlock *block, Expr row)
{
    const Contraction *c = block->c;
    Expr unit = index_join(c->pool, c->row_tile, block->units, block->unit);
    return tile_position(c->pool, unit, block->atom.rows, row, c->rows);
}

Expr block_operand(const CacheBlock *block, Side side, Expr index, Expr inner)
{
    const Contraction *c = block->c;
    Bindings bindings = {0};
    bind_variable(&bindings, c->batch, c->own_batch);
    bind_variable(&bindings, c->inner, inner);
    if (side == LEFT)
        bind_variable(&bindings, c->row, block_row(block, index));
    else
        bind_variable(&bindings, c->column, expr_add(c->pool, block->first_column, index));
    return expr_substitute(c->pool, c->operands[side], &bindings);
}

Bindings block_point(const CacheBlock *block, Expr row, Expr column)
{
    const Contraction *c = block->c;
    Bindings bindings = {0};
    bind_variable(&bindings, c->batch, c->own_batch);
    bind_variable(&bindings, c->row, block_row(block, row));
    bind_variable(&bindings, c->column, expr_add(c->pool, block->first_column, column));
    return bindings;
}

int block_run(const CacheBlock *block)
{
    Expr last = axes_last(&block->c->kernel->inner);
    return (int)greatest_common_divisor(block->c->tiling->depth,
                                        index_divisor(variable_extent(last)));
}

int block_even_run(const CacheBlock *block, int most)
{
    int64_t both =
        greatest_common_divisor(index_divisor(block->own_depth), block->c->tiling->depth);
    return (int)greatest_common_divisor(both, most);
}
