// The FMA atom, for any GPU with real local memory. A unit is 4 x 8 work-items. Each takes every
// fourth of the unit's rows and every eighth of its lines of the right, a chunk of the inner axis
// at a time.
#include "opencl/codegen/atoms/atom.h"

enum { UNIT_HEIGHT = 4, UNIT_WIDTH = 8, WIDTH = 4, GROUP_COLUMNS = UNIT_WIDTH * WIDTH };

// Members pair up in both directions, which lets NVIDIA's local memory serve a chunk in half the
// time.
static Expr member_row(const Tiles *tiles)
{
    ExprPool *pool = tiles->contraction->pool;
    return index_join(pool, index_divide(pool, tiles->member, 2 * UNIT_WIDTH), 2,
                      index_remainder(pool, tiles->member, 2));
}

static Expr member_column(const Tiles *tiles)
{
    ExprPool *pool = tiles->contraction->pool;
    return index_remainder(pool, index_divide(pool, tiles->member, 2), UNIT_WIDTH);
}

static int row_count(const Tiles *tiles)
{
    return tiles->contraction->tiling->unit_rows / UNIT_HEIGHT;
}

static int vector_count(const Tiles *tiles)
{
    return tiles->contraction->tiling->unit_columns / GROUP_COLUMNS;
}

static Expr row_at(const Tiles *tiles, int index)
{
    ExprPool *pool = tiles->contraction->pool;
    return index_offset(pool, expr_add(pool, tiles->unit_row, member_row(tiles)),
                        (int64_t)index * UNIT_HEIGHT);
}

static Expr column_of_line(ExprPool *pool, Expr line)
{
    Expr within = index_join(pool, index_remainder(pool, line, UNIT_WIDTH), WIDTH,
                             index_remainder(pool, index_divide(pool, line, UNIT_WIDTH), WIDTH));
    return index_join(pool, index_divide(pool, line, GROUP_COLUMNS), GROUP_COLUMNS, within);
}

static void declare(const Tiles *tiles)
{
    for (int i = 0; i < row_count(tiles); i++)
        for (int j = 0; j < vector_count(tiles); j++)
            write_line(tiles->contraction->writer, "float4 sum%d_%d = 0;", i, j);
}

static const char *load_chunk(const Tiles *tiles, Expr stage, Side side, Expr line, Expr chunk)
{
    Writer *writer = tiles->contraction->writer;
    ExprPool *pool = writer->pool;
    Expr lane = writer_lane(writer, WIDTH);
    Expr address = index_join(pool, tiles_chunk(tiles, stage, side, line, chunk), WIDTH, lane);
    return emit_vector(
        writer, expr_load(pool, tiles->array, CLF_TYPE_FLOAT32, expr_bool(pool, true), address),
        lane);
}

static void multiply(const Tiles *tiles, Expr stage, Expr step)
{
    (void)step;
    Writer *writer = tiles->contraction->writer;
    ExprPool *pool = writer->pool;
    int own_chunks = tiles->chunks / tiles->contraction->tiling->slices;
    Expr count = expr_index(pool, own_chunks);
    write_line(writer, "#pragma unroll");
    Expr chunk =
        index_join(pool, tiles->slice, own_chunks, emit_loop(writer, "chunk", count, count));

    Expr first_line = expr_add(pool, tiles->unit_column, member_column(tiles));
    for (int j = 0; j < vector_count(tiles); j++) {
        const char *lines[WIDTH];
        for (int i = 0; i < WIDTH; i++)
            lines[i] = load_chunk(
                tiles, stage, RIGHT,
                index_offset(pool, first_line, j * GROUP_COLUMNS + i * UNIT_WIDTH), chunk);
        for (int k = 0; k < WIDTH; k++)
            write_line(writer, "float4 right%d_%d = (float4)(%s.s%d, %s.s%d, %s.s%d, %s.s%d);", j,
                       k, lines[0], k, lines[1], k, lines[2], k, lines[3], k);
    }
    for (int i = 0; i < row_count(tiles); i++) {
        const char *left = load_chunk(tiles, stage, LEFT, row_at(tiles, i), chunk);
        for (int k = 0; k < WIDTH; k++)
            for (int j = 0; j < vector_count(tiles); j++)
                write_line(writer, "sum%d_%d += %s.s%d * right%d_%d;", i, j, left, k, j, k);
    }
    write_close(writer);
}

// The first slice adds the others' sums, in order, and alone goes on to the epilogue.
static void add_slices(const Tiles *tiles, Fragments *fragments)
{
    const Contraction *c = tiles->contraction;
    ExprPool *pool = c->pool;
    int slices = c->tiling->slices;
    int64_t items = (c->item->high + 1) / slices, count = (int64_t)fragments->list.count;
    Expr lane = fragments->lane, is_later = expr_less(pool, expr_index(pool, 0), tiles->slice);
    Expr own = index_join(pool, index_remainder(pool, c->item, items), WIDTH, lane);
    Fragment *list = fragments->list.items;
    write_barrier(c->writer);
    for (int64_t i = 0; i < count; i++) {
        Expr plane = index_offset(pool, index_scale(pool, tiles->slice, count), i - count);
        Expr address = index_join(pool, plane, items * WIDTH, own);
        emit_store(c->writer,
                   (Store){tiles->array, CLF_TYPE_FLOAT32, is_later, address, list[i].value}, lane);
    }
    write_barrier(c->writer);
    write_return_if(c->writer, emit_scalar(c->writer, is_later));
    for (int64_t plane = 0; plane < (slices - 1) * count; plane++) {
        Expr other = expr_load(pool, tiles->array, CLF_TYPE_FLOAT32, expr_bool(pool, true),
                               index_offset(pool, own, plane * items * WIDTH));
        Expr sum = list[plane % count].value;
        write_line(c->writer, "%s += %s;", sum->name, emit_vector(c->writer, other, lane));
    }
}

static Fragments finish(const Tiles *tiles)
{
    Writer *writer = tiles->contraction->writer;
    ExprPool *pool = writer->pool;
    Fragments fragments = {writer_lane(writer, WIDTH)};
    Expr column = index_join(pool, member_column(tiles), WIDTH, tiles->unit_column);
    for (int i = 0; i < row_count(tiles); i++)
        for (int j = 0; j < vector_count(tiles); j++) {
            Expr sum = expr_register(pool, TYPE_FLOAT, writer_format(writer, "sum%d_%d", i, j),
                                     fragments.lane);
            Fragment fragment = {row_at(tiles, i),
                                 index_offset(pool, column, (int64_t)j * GROUP_COLUMNS), sum};
            ARRAY_PUSH(pool->arena, &fragments.list, fragment);
        }
    if (tiles->contraction->tiling->slices > 1) add_slices(tiles, &fragments);
    return fragments;
}

const Atom fma_atom = {UNIT_HEIGHT * UNIT_WIDTH, false, column_of_line, declare, multiply, finish};
