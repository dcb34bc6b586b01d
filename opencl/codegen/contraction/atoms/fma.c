// The FMA atom, for any GPU with real local memory. A unit is 4 x 8 work-items. For each place on
// the inner axis, each loads some vectors of rows and some of columns, and adds their outer
// product.
//
// A product is one place behind the loads, even across a step's barrier, so it never waits for
// them.
#include "opencl/codegen/contraction/atoms/atom.h"
#include "opencl/codegen/contraction/partial_sums.h"

#include "base/numbers.h"

enum { UNIT_HEIGHT = 4, UNIT_WIDTH = 8, WIDTH = 4 };

// A member's rows or columns: `count` vectors, with the other members' in between.
typedef struct {
    const char *name;
    Expr first;
    int count, stride;
} Share;

// Members pair up in both directions, which lets NVIDIA's local memory serve a chunk in half the
// time.
static Share share_of(const Tiles *tiles, Side side)
{
    ExprPool *pool = tiles->contraction->pool;
    const Tiling *tiling = tiles->contraction->tiling;
    if (side == RIGHT) {
        Expr column = index_remainder(pool, index_divide(pool, tiles->member, 2), UNIT_WIDTH);
        return (Share){"right", index_join(pool, column, WIDTH, tiles->unit_column),
                       tiling->unit_columns / (UNIT_WIDTH * WIDTH), UNIT_WIDTH * WIDTH};
    }
    Expr row = index_join(pool, index_divide(pool, tiles->member, 2 * UNIT_WIDTH), 2,
                          index_remainder(pool, tiles->member, 2));
    return (Share){"left", index_join(pool, row, WIDTH, tiles->unit_row),
                   tiling->unit_rows / (UNIT_HEIGHT * WIDTH), UNIT_HEIGHT * WIDTH};
}

static void declare(const Tiles *tiles)
{
    Writer *writer = tiles->contraction->writer;
    Share shares[] = {share_of(tiles, LEFT), share_of(tiles, RIGHT)};
    const char *type = type_name(writer, sum_type(tiles->contraction), WIDTH);
    for (Side side = LEFT; side <= RIGHT; side++)
        for (int i = 0; i < shares[side].count; i++)
            write_line(writer, "%s %s%d = 0;", type, shares[side].name, i);
    for (int i = 0; i < shares[LEFT].count * WIDTH; i++)
        for (int j = 0; j < shares[RIGHT].count; j++)
            write_line(writer, "%s sum%d_%d = 0;", type, i, j);
}

static Carry list_sums(const Tiles *tiles)
{
    Carry carry = {tiles->contraction->writer, WIDTH};
    for (int i = 0; i < share_of(tiles, LEFT).count * WIDTH; i++)
        for (int j = 0; j < share_of(tiles, RIGHT).count; j++)
            carry_add(&carry, writer_format(carry.writer, "sum%d_%d", i, j));
    return carry;
}

// It goes back and forth over the shorter side, so that each multiply-add shares an operand with
// the one before, and needs only two from the banks of registers.
static void add_product(const Tiles *tiles)
{
    Writer *writer = tiles->contraction->writer;
    Share left = share_of(tiles, LEFT), right = share_of(tiles, RIGHT);
    int rows = left.count * WIDTH, columns = right.count * WIDTH;
    int shorter = (int)min_of(rows, columns);
    for (int n = 0; n < rows * columns; n++) {
        int slow = n / shorter, fast = slow % 2 ? shorter - 1 - n % shorter : n % shorter;
        int i = shorter == columns ? slow : fast, j = shorter == columns ? fast : slow;
        write_multiply_add(writer, sum_type(tiles->contraction), 1,
                           writer_format(writer, "sum%d_%d.s%d", i, j / WIDTH, j % WIDTH),
                           writer_format(writer, "left%d.s%d", i / WIDTH, i % WIDTH),
                           writer_format(writer, "right%d.s%d", j / WIDTH, j % WIDTH));
    }
}

static const char *load_vector(const Tiles *tiles, Expr stage, Side side, int vector, Expr inner)
{
    Writer *writer = tiles->contraction->writer;
    ExprPool *pool = writer->pool;
    Share share = share_of(tiles, side);
    Expr lane = writer_lane(writer, WIDTH);
    Expr line =
        index_offset(pool, expr_add(pool, share.first, lane), (int64_t)vector * share.stride);
    return emit_vector(
        writer,
        load_sums(tiles->contraction, tiles->array, tiles_element(tiles, stage, side, line, inner)),
        lane);
}

static void multiply(const Tiles *tiles, Expr stage, Expr step)
{
    (void)step;
    Writer *writer = tiles->contraction->writer;
    ExprPool *pool = writer->pool;
    const Tiling *tiling = tiles->contraction->tiling;
    Expr own = expr_index(pool, tiling->depth / tiling->slices);
    write_line(writer, "#pragma unroll");
    Expr inner = index_join(pool, tiles->slice, own->value, emit_loop(writer, "inner", own, own));
    Share shares[] = {share_of(tiles, LEFT), share_of(tiles, RIGHT)};
    for (Side side = LEFT; side <= RIGHT; side++)
        for (int i = 0; i < shares[side].count; i++) load_vector(tiles, stage, side, i, inner);
    add_product(tiles);
    for (Side side = LEFT; side <= RIGHT; side++)
        for (int i = 0; i < shares[side].count; i++)
            write_line(writer, "%s%d = %s;", shares[side].name, i,
                       load_vector(tiles, stage, side, i, inner));
    write_close(writer);
}

static Fragments finish(const Tiles *tiles)
{
    Writer *writer = tiles->contraction->writer;
    ExprPool *pool = writer->pool;
    Fragments fragments = {writer_lane(writer, WIDTH)};
    Share left = share_of(tiles, LEFT), right = share_of(tiles, RIGHT);
    add_product(tiles);
    for (int i = 0; i < left.count * WIDTH; i++)
        for (int j = 0; j < right.count; j++) {
            Fragment fragment = {
                index_offset(pool, left.first, i / WIDTH * left.stride + i % WIDTH),
                index_offset(pool, right.first, (int64_t)j * right.stride),
                expr_register(pool, sum_type(tiles->contraction),
                              writer_format(writer, "sum%d_%d", i, j), fragments.lane)};
            // Else the store would tie the sums to registers in the same banks as their columns.
            if (fragment.value->type == TYPE_FLOAT)
                write_line(writer, "%s += 0.0f;", fragment.value->name);
            ARRAY_PUSH(pool->arena, &fragments.list, fragment);
        }
    add_slices(tiles->contraction, tiles->array, tiles->slice, &fragments);
    return fragments;
}

_Static_assert(FMA_UNIT_ITEMS == UNIT_HEIGHT * UNIT_WIDTH, "the tilings count on it");
const Atom fma_atom = {LINES_SIDE_BY_SIDE, declare, multiply, finish, list_sums};
