// Staging for CPUs. One work-item computes a whole tile, a step of the inner axis at a time. The
// step's part of the right operand stays in the second-level cache, and its panels stream past one
// unit of rows after another. A unit's results are stored as soon as they are complete, while they
// are in the first-level cache.
//
// An operand that cannot be read as it lies (padded, strided, of halves) is first copied to a
// private array, which is all that a convolution's im2col comes to.
#include "opencl/codegen/atoms/vector.h"
#include "opencl/codegen/items.h"

#include "base/numbers.h"

enum { CACHE_LINE = 64, FEW_WEIGHTS = 16384 };

typedef struct {
    const Contraction *c;
    VectorAtom atom;
    uint32_t sums, copies[2]; // a copy is 0 for an operand that is read in place
    int units;                // of a whole tile
    Expr first_column, own_columns;
    Expr step, start, own_depth;
    Expr unit;
} Block;

static Expr remaining(ExprPool *pool, Expr extent, Expr first, int size)
{
    return expr_minimum(pool, expr_subtract(pool, extent, first), expr_index(pool, size));
}

// A loop over `count` in pieces; the result is each piece's start.
static Expr open_loop(const Block *block, const char *name, int most, Expr count, int piece)
{
    ExprPool *pool = block->c->pool;
    Expr extent = expr_index(pool, ceil_divide(most, piece));
    return index_scale(
        pool, emit_loop(block->c->writer, name, extent, index_ceil_divide(pool, count, piece)),
        piece);
}

static Expr open_rows(const Block *block)
{
    Expr rows = expr_index(block->c->pool, block->atom.rows);
    return emit_loop(block->c->writer, "row", rows, rows);
}

static Expr array_load(ExprPool *pool, uint32_t array, Expr address)
{
    return expr_load(pool, array, CLF_TYPE_FLOAT32, expr_bool(pool, true), address);
}

static void array_store(Writer *writer, uint32_t array, Expr address, Expr value, Expr lane)
{
    emit_store(writer,
               (Store){array, CLF_TYPE_FLOAT32, expr_bool(writer->pool, true), address, value},
               lane);
}

// A row of the unit, among all rows. The last unit overlaps the one before it.
static Expr row_at(const Block *block, Expr row)
{
    const Contraction *c = block->c;
    Expr unit = index_join(c->pool, c->row_tile, block->units, block->unit);
    return tile_position(c->pool, unit, block->atom.rows, row, c->rows);
}

// An operand at a row of the unit or a column of the tile. The loops keep within the matrices, or a
// packed one's padding, so it needs no mask.
static Expr operand(const Block *block, Side side, Expr index, Expr inner)
{
    const Contraction *c = block->c;
    Bindings bindings = {0};
    bind_variable(&bindings, c->batch, c->own_batch);
    bind_variable(&bindings, c->inner, inner);
    if (side == LEFT)
        bind_variable(&bindings, c->row, row_at(block, index));
    else
        bind_variable(&bindings, c->column, expr_add(c->pool, block->first_column, index));
    return expr_substitute(c->pool, c->operands[side], &bindings);
}

static bool is_read_in_place(const Contraction *c, Side side)
{
    Expr load = c->operands[side];
    if (side == RIGHT) return c->kernel->right_is_packed;
    return load->op == OP_LOAD && load->storage == CLF_TYPE_FLOAT32 &&
           expr_is(load->operands[0], true) &&
           index_stride(c->pool, load->operands[1], c->inner) == 1;
}

// The left is copied as [row][inner], the right as [panel][inner][column].
static Expr copy_address(const Block *block, Side side, Expr index, Expr inner)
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
static Expr open_runs(const Block *block, int run)
{
    const Contraction *c = block->c;
    const Axes *axes = &c->kernel->inner;
    int span = c->tiling->depth;
    if (axes->count == 1 || !expr_is(c->depth, span))
        return open_loop(block, "run", span, block->own_depth, run);
    Expr start = expr_index(c->pool, 0);
    for (int i = 0; i < axes->count - 1; i++) {
        int piece = span / (int)variable_extent(axes->variables[i])->value;
        const char *name = writer_format(c->writer, "tap%d", i);
        start = expr_add(c->pool, start,
                         open_loop(block, name, span, expr_index(c->pool, span), piece));
        span = piece;
    }
    return start;
}

// It goes in runs that lie within the last inner axis, such as the channels of one tap, so that
// coordinates and masks are worked out once a run.
static void copy_left(const Block *block)
{
    const Contraction *c = block->c;
    ExprPool *pool = c->pool;
    Expr last = axes_last(&c->kernel->inner);
    int depth = c->writer->depth;
    int run = (int)greatest_common_divisor(c->tiling->depth, index_divisor(variable_extent(last)));
    int width = (int)greatest_common_divisor(run, lane_width(block->atom.lane));
    Expr lane = writer_lane(c->writer, width), row = open_rows(block);
    Expr inner = open_runs(block, run);
    inner = expr_add(pool, inner, open_loop(block, "inner", run, expr_index(pool, run), width));
    inner = expr_add(pool, inner, lane);
    array_store(c->writer, block->copies[LEFT], copy_address(block, LEFT, row, inner),
                operand(block, LEFT, row, expr_add(pool, block->start, inner)), lane);
    write_close_to(c->writer, depth);
}

// The last panel is filled up with zeros.
static void copy_right(const Block *block)
{
    const Contraction *c = block->c;
    ExprPool *pool = c->pool;
    const Tiling *tiling = c->tiling;
    int depth = c->writer->depth, panel = tiling->unit_columns;
    Expr lane = block->atom.lane;
    Expr columns = index_round_up(pool, block->own_columns, panel);
    Expr inner = open_loop(block, "inner", tiling->depth, block->own_depth, 1);
    Expr column = expr_add(
        pool, open_loop(block, "column", tiling->columns, columns, lane_width(lane)), lane);
    Expr exists = expr_less(pool, expr_add(pool, block->first_column, column), c->columns);
    Expr value = operand(block, RIGHT, column, expr_add(pool, block->start, inner));
    array_store(c->writer, block->copies[RIGHT], copy_address(block, RIGHT, column, inner),
                expr_guard(pool, exists, value), lane);
    write_close_to(c->writer, depth);
}

static Expr staged(const Block *block, Side side, Expr index, Expr inner)
{
    ExprPool *pool = block->c->pool;
    if (block->copies[side])
        return array_load(pool, block->copies[side], copy_address(block, side, index, inner));
    return operand(block, side, index, expr_add(pool, block->start, inner));
}

// With one step, no unit is visited twice, and all can use the same place.
static int units_with_sums(const Block *block)
{
    return block->c->steps->high > 1 ? block->units : 1;
}

static Expr sum_address(const Block *block, Expr row, Expr column)
{
    ExprPool *pool = block->c->pool;
    if (units_with_sums(block) > 1) row = index_join(pool, block->unit, block->atom.rows, row);
    return index_join(pool, row, block->c->tiling->columns, column);
}

// Weights come from main memory. Each unit asks for its share of those of the next step, or after
// the last step, of the next tile.
static void fetch_ahead(const Block *block, Expr panel, Expr inner)
{
    const Contraction *c = block->c;
    ExprPool *pool = c->pool;
    const Tiling *tiling = c->tiling;
    if (!c->kernel->right_is_packed ||
        index_typical(expr_multiply(pool, c->depth, c->columns)) <= FEW_WEIGHTS)
        return;
    Expr next = index_offset(pool, block->step, 1);
    Expr column = index_join(pool, expr_divide(pool, next, c->steps), tiling->columns, panel);
    Expr load = operand(block, RIGHT, column, step_start(c, expr_remainder(pool, next, c->steps)));
    Expr address = index_join(pool, index_join(pool, block->unit, tiling->depth, inner),
                              ceil_divide(tiling->unit_columns, block->units), load->operands[1]);
    WriterBuffer weights = *writer_buffer(c->writer, load->id, load->storage, false);
    write_line(c->writer, "fetch_ahead(%s);",
               emit_pointer(c->writer, &weights, address, block->atom.lane));
}

// Unless it knows that this loop is the hot one, a compiler may give the sums' registers to the
// constants of the epilogue. Unrolling it would only make it slower to compile.
static Expr open_products(const Block *block)
{
    Writer *writer = block->c->writer;
    const char *count = emit_scalar(writer, block->own_depth);
    write_line(writer, "#pragma unroll 1");
    write_open(writer, "for (int inner = 0; nearly_always(inner < %s); inner++)", count);
    return writer_variable(writer, "inner", expr_index(writer->pool, block->c->tiling->depth));
}

static void multiply_unit(const Block *block)
{
    const Contraction *c = block->c;
    ExprPool *pool = c->pool;
    VectorAtom atom = block->atom;
    Expr panel =
        open_loop(block, "panel", c->tiling->columns, block->own_columns, c->tiling->unit_columns);
    Expr continues = expr_less(pool, expr_index(pool, 0), block->step);
    Expr columns[VECTOR_ATOM_VECTORS], places[VECTOR_ATOM_MAX_ROWS][VECTOR_ATOM_VECTORS] = {0};
    for (int j = 0; j < VECTOR_ATOM_VECTORS; j++) {
        columns[j] = expr_add(pool, panel, vector_atom_column(&atom, j));
        for (int i = 0; i < atom.rows; i++) {
            places[i][j] = sum_address(block, expr_index(pool, i), columns[j]);
            atom.sums[i][j] =
                expr_guard(pool, continues, array_load(pool, block->sums, places[i][j]));
        }
    }
    vector_atom_declare(&atom);

    Expr inner = open_products(block);
    Expr left[VECTOR_ATOM_MAX_ROWS], right[VECTOR_ATOM_VECTORS];
    for (int i = 0; i < atom.rows; i++) left[i] = staged(block, LEFT, expr_index(pool, i), inner);
    for (int j = 0; j < VECTOR_ATOM_VECTORS; j++)
        right[j] = staged(block, RIGHT, columns[j], inner);
    fetch_ahead(block, panel, inner);
    vector_atom_multiply(&atom, left, right);
    write_close(c->writer);

    for (int i = 0; i < atom.rows; i++)
        for (int j = 0; j < VECTOR_ATOM_VECTORS; j++)
            array_store(c->writer, block->sums, places[i][j], atom.sums[i][j], atom.lane);
    write_close(c->writer);
}

// Runs the kernel's stores on `count` vectors of a row, from a column of the tile on.
static void store_vectors(const Block *block, Expr row, Expr first, Expr count, Expr lane)
{
    const Contraction *c = block->c;
    ExprPool *pool = c->pool;
    if (count->high <= 0) return;
    Expr vector = emit_loop(c->writer, "column", expr_index(pool, count->high), count);
    Expr column = expr_add(pool, first, index_join(pool, vector, lane_width(lane), lane));
    Point point = {.mask = expr_bool(pool, true)};
    bind_variable(&point.bindings, c->batch, c->own_batch);
    bind_variable(&point.bindings, c->row, row_at(block, row));
    bind_variable(&point.bindings, c->column, expr_add(pool, block->first_column, column));
    bind_variable(&point.bindings, c->kernel->results[0].variable,
                  array_load(pool, block->sums, sum_address(block, row, column)));
    emit_stores(c->writer, c->stores, c->kernel->stores.count, &point, 1, lane);
    write_close(c->writer);
}

static void store_unit(const Block *block)
{
    const Contraction *c = block->c;
    ExprPool *pool = c->pool;
    int width = paired_vector(c->writer, lane_width(block->atom.lane));
    if (index_divisor(c->columns) % width) width = lane_width(block->atom.lane);
    Expr vectors = index_divide(pool, block->own_columns, width);
    emit_if(c->writer, expr_equal(pool, index_offset(pool, block->step, 1), c->steps));
    emit_scalar(c->writer, vectors);
    write_line(c->writer, "#pragma unroll 1");
    Expr row = open_rows(block);
    store_vectors(block, row, expr_index(pool, 0), vectors, writer_lane(c->writer, width));
    if (index_divisor(c->columns) % width)
        store_vectors(block, row, index_scale(pool, vectors, width),
                      index_remainder(pool, block->own_columns, width), writer_lane(c->writer, 1));
}

static uint32_t private_array(const Contraction *c, const char *name, int64_t lines, int length)
{
    return writer_array(c->writer, "private", name, CLF_TYPE_FLOAT32, lines * length, CACHE_LINE);
}

void stage_in_cache(const Contraction *c)
{
    ExprPool *pool = c->pool;
    const Tiling *tiling = c->tiling;
    Block block = {c, vector_atom(c), .units = tiling->rows / tiling->unit_rows};
    block.first_column = index_scale(pool, c->column_tile, tiling->columns);
    block.own_columns = remaining(pool, c->columns, block.first_column, tiling->columns);
    block.sums = private_array(c, "sums", (int64_t)units_with_sums(&block) * tiling->unit_rows,
                               tiling->columns);
    if (!is_read_in_place(c, LEFT))
        block.copies[LEFT] = private_array(c, "left", tiling->unit_rows, tiling->depth);
    if (!is_read_in_place(c, RIGHT))
        block.copies[RIGHT] = private_array(c, "right", tiling->columns, tiling->depth);

    block.step = emit_loop(c->writer, "step", c->steps, c->steps);
    block.start = step_start(c, block.step);
    block.own_depth = remaining(pool, c->depth, block.start, tiling->depth);
    if (block.copies[RIGHT]) copy_right(&block);
    Expr own_units = remaining(pool, index_ceil_divide(pool, c->rows, tiling->unit_rows),
                               index_scale(pool, c->row_tile, block.units), block.units);
    block.unit = open_loop(&block, "unit", block.units, own_units, 1);
    if (block.copies[LEFT]) copy_left(&block);
    multiply_unit(&block);
    store_unit(&block);
}
