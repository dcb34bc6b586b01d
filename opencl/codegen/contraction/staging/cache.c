// Staging for CPUs. One work-item computes a whole tile, a step of the inner axis at a time. The
// step's part of the right operand stays in the second-level cache, and its panels stream past one
// unit of rows after another. A unit's results are stored as soon as they are complete, while they
// are in the first-level cache.
#include "opencl/codegen/contraction/staging/cache_block.h"
#include "opencl/codegen/contraction/staging/stagings.h"
#include "opencl/codegen/emit/items.h"

#include "base/numbers.h"

enum { MOST_PLACES_IN_TURN = 4 };

// A core that runs two threads has few slots to spare for counting and prefetching, so one turn of
// the loop takes several places of the inner axis, or several panels.
static int places_in_turn(const CacheBlock *block)
{
    if (block->c->kernel->right_bits && !block->copies[RIGHT])
        return block_even_run(block, DECODED_PLACES);
    int count = block->panels > 1 ? 1 : MOST_PLACES_IN_TURN;
    while (index_divisor(block->end_place) % count || block->c->tiling->depth % count) count--;
    return count;
}

static Expr panel_beside(const CacheBlock *block, Expr panel, int index)
{
    return index_offset(block->c->pool, panel, (int64_t)index * block->c->tiling->unit_columns);
}

static void multiply_place(const CacheBlock *block, const VectorAtom *atom, Expr panel, Expr inner)
{
    ExprPool *pool = block->c->pool;
    Expr left[VECTOR_ATOM_MAX_ROWS], right[VECTOR_ATOM_VECTORS];
    for (int i = 0; i < atom->rows; i++)
        left[i] = block_staged(block, LEFT, expr_index(pool, i), inner);
    for (int j = 0; j < atom->vectors; j++)
        right[j] =
            block_staged(block, RIGHT, expr_add(pool, panel, vector_atom_column(atom, j)), inner);
    vector_atom_multiply(atom, left, right);
}

static void write_products(const CacheBlock *block, const VectorAtom *atoms, Expr panel)
{
    Writer *writer = block->c->writer;
    ExprPool *pool = writer->pool;
    int count = places_in_turn(block);
    Expr first = block_places(block, "turn", count);
    // The CPU's own prefetcher follows panels abreast, and hints only slowed it down.
    if (block->panels == 1) prefetch_weights(block, panel, first, count);
    prefetch_left_planes(block, first, count);
    for (int place = 0; place < count; place++)
        for (int i = 0; i < block->panels; i++)
            multiply_place(block, &atoms[i], panel_beside(block, panel, i),
                           index_offset(pool, first, place));
    write_close(writer);
}

static void multiply_unit(const CacheBlock *block)
{
    const Contraction *c = block->c;
    Expr panel = block_loop(block, "panel", c->tiling->columns, block->own_columns,
                            block->panels * c->tiling->unit_columns);
    VectorAtom atoms[MOST_PANELS_ABREAST] = {0};
    for (int i = 0; i < block->panels; i++) prefetch_results(block, panel_beside(block, panel, i));
    for (int i = 0; i < block->panels; i++)
        atoms[i] = start_sums(block, panel_beside(block, panel, i));
    (c->tiling->atom == ATOM_DOT ? write_dots : write_products)(block, atoms, panel);
    for (int i = 0; i < block->panels; i++)
        keep_sums(block, panel_beside(block, panel, i), &atoms[i]);
    write_close(c->writer);
}

void stage_in_cache(const Contraction *c)
{
    ExprPool *pool = c->pool;
    const Tiling *tiling = c->tiling;
    CacheBlock block = {c, vector_atom(c), .units = tiling->rows / tiling->unit_rows};
    if (tiling->atom == ATOM_VECTOR && c->columns->high <= lane_width(block.atom.lane))
        block.atom.vectors = 1;
    block.panels =
        c->kernel->right_is_packed
            ? tiling_panels_abreast(
                  tiling, index_divisor(index_ceil_divide(pool, c->columns, tiling->unit_columns)))
            : 1;
    Code *code = c->writer->code;
    if (block.panels > 1)
        code->description =
            writer_format(c->writer, "%s, %d abreast", code->description, block.panels);
    block.first_column = index_scale(pool, c->column_tile, tiling->columns);
    block.own_columns = tile_extent(pool, c->columns, block.first_column, tiling->columns);
    declare_sums(&block);
    declare_copies(&block);
    if (tiling->atom == ATOM_DOT) declare_rounded_rows(&block);

    block.step = emit_loop(c->writer, "step", c->steps, c->steps);
    block.is_last_step = expr_equal(pool, index_offset(pool, block.step, 1), c->steps);
    block.start = step_start(c, block.step);
    block.own_depth = tile_extent(pool, c->depth, block.start, tiling->depth);
    if (block.copies[RIGHT]) copy_right(&block);
    Expr own_units = tile_extent(pool, index_ceil_divide(pool, c->rows, tiling->unit_rows),
                                 index_scale(pool, c->row_tile, block.units), block.units);
    block.unit = block_loop(&block, "unit", block.units, own_units, 1);
    block.first_place = expr_index(pool, 0);
    block.end_place = block.own_depth;
    if (skips_padding(&block)) narrow_to_image(&block);
    if (block.copies[LEFT]) copy_left(&block);
    if (tiling->atom == ATOM_DOT) round_left(&block);
    multiply_unit(&block);
    store_unit(&block);
}
