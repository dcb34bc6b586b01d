// An operand that a CPU cannot read as it lies (padded, strided, computed, of halves) is first
// copied to a private array, which is all that a convolution's im2col comes to.
#include "opencl/codegen/contraction/staging/cache_block.h"

#include "base/numbers.h"
#include "opencl/codegen/emit/items.h"

// Rows that lie a multiple of 4 KiB apart share a set of the first-level cache, and a unit may have
// more of them than the set has ways.
static bool rows_collide(const CacheBlock *block, Expr address)
{
    enum { PERIOD = 4096 / sizeof(float), WAYS = 8 };
    const Contraction *c = block->c;
    Expr starts = expr_replace(c->pool, address, c->inner, expr_index(c->pool, 0));
    int64_t sets = PERIOD / greatest_common_divisor(index_divisor(starts), PERIOD);
    return block->atom.rows > sets * WAYS;
}

static bool is_read_in_place(const CacheBlock *block, Side side)
{
    const Contraction *c = block->c;
    Expr load = c->operands[side];
    if (c->tiling->atom == ATOM_DOT) return true;
    // Weights are decoded where they are multiplied, unless several units would each do that.
    if (side == RIGHT)
        return c->kernel->right_is_packed || (c->kernel->right_bits && block->units == 1);
    return runs_along_inner(c, side) && load->op == OP_LOAD &&
           load->storage == c->kernel->types.sum && expr_is(load->operands[0], true) &&
           !rows_collide(block, load->operands[1]);
}

void declare_copies(CacheBlock *block)
{
    const Contraction *c = block->c;
    if (!is_read_in_place(block, LEFT))
        block->copies[LEFT] = private_sums(c, "left", block->atom.rows, c->tiling->depth);
    if (!is_read_in_place(block, RIGHT))
        block->copies[RIGHT] = private_sums(c, "right", c->tiling->columns, c->tiling->depth);
}

// The left is copied as [row][inner], the right as [panel][inner][column].
static Expr copy_address(const CacheBlock *block, Side side, Expr index, Expr inner)
{
    ExprPool *pool = block->c->pool;
    const Tiling *tiling = block->c->tiling;
    if (side == LEFT) return index_join(pool, index, tiling->depth, inner);
    Expr line =
        index_join(pool, index_divide(pool, index, tiling->unit_columns), tiling->depth, inner);
    return index_join(pool, line, tiling->unit_columns,
                      index_remainder(pool, index, tiling->unit_columns));
}

// Loops over the step's runs; the result is each run's start. If one step holds all of the inner
// axes, each gets a loop of its own, which needs no division.
static Expr open_runs(const CacheBlock *block, int run)
{
    enum { MOST_UNROLLED = 32 }; // elements
    const Contraction *c = block->c;
    const Axes *axes = &c->kernel->inner;
    int span = c->tiling->depth;
    if (skips_padding(block)) return block_places(block, "run", run);
    if (axes->count == 1 || !expr_is(c->depth, span))
        return block_loop(block, "run", span, block->own_depth, run);
    Expr start = expr_index(c->pool, 0);
    for (int i = 0; i < axes->count - 1; i++) {
        int piece = span / (int)variable_extent(axes->variables[i])->value;
        const char *name = writer_format(c->writer, "tap%d", i);
        if (c->tiling->depth <= MOST_UNROLLED && expr_unfilled(c->operands[LEFT])->op == OP_LOAD)
            write_line(c->writer, "#pragma unroll");
        start = expr_add(c->pool, start,
                         block_loop(block, name, span, expr_index(c->pool, span), piece));
        span = piece;
    }
    return start;
}

// Only plain loads are worth the longer code, which for a formula takes far longer to compile. A
// long run's last vector may overlap the one before it.
static void copy_run(const CacheBlock *block, Expr row, Expr start, int run)
{
    const Contraction *c = block->c;
    ExprPool *pool = c->pool;
    bool is_plain = expr_unfilled(c->operands[LEFT])->op == OP_LOAD;
    int width =
        (int)greatest_common_divisor(run, is_plain ? MAX_LANES : lane_width(block->atom.lane));
    if (is_plain && run > MAX_LANES) width = (int)max_of(width, lane_width(block->atom.lane));
    Expr lane = writer_lane(c->writer, width), vectors = expr_index(pool, ceil_divide(run, width));
    if (is_plain && width > 1) write_line(c->writer, "#pragma unroll 4");
    Expr vector = emit_loop(c->writer, "inner", vectors, vectors);
    Expr inner = expr_add(pool, start, vector_position(pool, vector, lane, expr_index(pool, run)));
    array_store(c->writer, block->copies[LEFT], copy_address(block, LEFT, row, inner),
                block_operand(block, LEFT, row, expr_add(pool, block->start, inner)), lane);
    write_close(c->writer);
}

// A short, odd run, such as a row of a first convolution's taps, goes as two vectors that overlap
// if none of it is padding. This writes that "if", unless the run does not lie whole in memory.
static bool copy_odd_run(const CacheBlock *block, Expr row, Expr start, int run)
{
    const Contraction *c = block->c;
    ExprPool *pool = c->pool;
    int width = 2;
    while (2 * width < run) width *= 2;
    Expr lane = writer_lane(c->writer, width), always = expr_bool(pool, true), is_real = always;
    Expr first = expr_add(pool, start, lane),
         inner[] = {first, index_offset(pool, first, run - width)}, loads[2];
    for (int i = 0; i < 2; i++) {
        Expr load =
            expr_unfilled(block_operand(block, LEFT, row, expr_add(pool, block->start, inner[i])));
        if (load->op != OP_LOAD || index_stride(pool, load->operands[1], lane) != 1) return false;
        for (int j = 0; j < width; j++)
            is_real = expr_and(pool, is_real,
                               expr_replace(pool, load->operands[0], lane, expr_index(pool, j)));
        loads[i] = expr_load(pool, load->id, load->storage, always, load->operands[1]);
    }
    emit_if(c->writer, is_real);
    for (int i = 0; i < 2; i++)
        array_store(c->writer, block->copies[LEFT], copy_address(block, LEFT, row, inner[i]),
                    loads[i], lane);
    write_close(c->writer);
    return true;
}

// It goes in runs, so that coordinates and masks are worked out once a run.
void copy_left(const CacheBlock *block)
{
    const Contraction *c = block->c;
    int depth = c->writer->depth, run = block_run(block);
    Expr row = block_rows(block), start = open_runs(block, run);
    bool is_odd = run % 2 && run > 1 && run < MAX_LANES;
    if (is_odd && copy_odd_run(block, row, start, run)) write_open(c->writer, "else");
    copy_run(block, row, start, run);
    write_close_to(c->writer, depth);
}

// The inner loop follows the operand through memory. The last panel is filled up with zeros.
void copy_right(const CacheBlock *block)
{
    const Contraction *c = block->c;
    ExprPool *pool = c->pool;
    const Tiling *tiling = c->tiling;
    int depth = c->writer->depth, panel = tiling->unit_columns;
    Expr lane = block->atom.lane;
    Expr columns = index_round_up(pool, block->own_columns, panel);
    Expr inner = NULL;
    int places = c->kernel->right_bits ? block_even_run(block, DECODED_PLACES) : 1;
    if (!runs_along_inner(c, RIGHT))
        inner = block_loop(block, "inner", tiling->depth, block->own_depth, places);
    Expr column = expr_add(
        pool, block_loop(block, "column", tiling->columns, columns, lane_width(lane)), lane);
    if (!inner) inner = block_loop(block, "inner", tiling->depth, block->own_depth, places);
    Expr exists = c->kernel->right_bits // whose planes are padded
                      ? expr_bool(pool, true)
                      : expr_less(pool, expr_add(pool, block->first_column, column), c->columns);
    for (int i = 0; i < places; i++, inner = index_offset(pool, inner, 1)) {
        Expr value = block_operand(block, RIGHT, column, expr_add(pool, block->start, inner));
        array_store(c->writer, block->copies[RIGHT], copy_address(block, RIGHT, column, inner),
                    expr_guard(pool, exists, value), lane);
    }
    write_close_to(c->writer, depth);
}

Expr block_staged(const CacheBlock *block, Side side, Expr index, Expr inner)
{
    ExprPool *pool = block->c->pool;
    if (block->copies[side])
        return load_sums(block->c, block->copies[side], copy_address(block, side, index, inner));
    return block_operand(block, side, index, expr_add(pool, block->start, inner));
}
