// The mma.sync atom, for NVIDIA from sm_80, and its emulated twin. An instruction multiplies 16
// rows by 8 columns over two chunks: of halves, of words, or of floats as TF32.
#include "opencl/codegen/contraction/atoms/atom.h"

static int column_blocks(const Tiles *tiles)
{
    return tiles->contraction->tiling->unit_columns / tiles->instruction->columns;
}

static void declare(const Tiles *tiles)
{
    write_line(tiles->contraction->writer, "%s sums[%d][%d][4] = {0};",
               element_type(tiles->instruction->types.sum)->name, row_blocks(tiles),
               column_blocks(tiles));
}

// ldmatrix reads 16 lines of two chunks, each at an address that one member gives. For the left the
// four 8 x 8 matrices are ordered lines first, for the right chunks first.
static Expr chunk_given_by(const Tiles *tiles, Expr member, Expr stage, Side side, Expr sixteen,
                           Expr pair)
{
    ExprPool *pool = tiles->contraction->pool;
    Expr matrix = index_divide(pool, member, 8);
    Expr low = index_remainder(pool, matrix, 2), high = index_divide(pool, matrix, 2);
    Expr line = index_join(pool, side == LEFT ? low : high, 8, index_remainder(pool, member, 8));
    line = expr_add(pool, index_join(pool, sixteen, 16, line),
                    side == LEFT ? tiles->unit_row : tiles->unit_column);
    return tiles_chunk(tiles, stage, side, line,
                       index_join(pool, pair, 2, side == LEFT ? high : low));
}

static void load_fragments(const Tiles *tiles, Expr stage, Side side, int count, int pair)
{
    Writer *writer = tiles->contraction->writer;
    ExprPool *pool = writer->pool;
    for (int i = 0; i < count; i++) {
        Expr chunk = chunk_given_by(tiles, tiles->member, stage, side, expr_index(pool, i),
                                    expr_index(pool, pair));
        const char *offset = emit_scalar(writer, index_scale(pool, chunk, CHUNK_BYTES));
        write_line(writer, "uint4 %s%d_%d = load_%s_matrices(tiles_address + %s);",
                   side == LEFT ? "left" : "right", pair, i, element_type(tiles->element)->name,
                   offset);
    }
}

static void multiply_on_tensor_cores(const Tiles *tiles, Expr stage)
{
    for (int pair = 0; pair < tiles->contraction->tiling->depth / tiles->instruction->depth;
         pair++) {
        load_fragments(tiles, stage, LEFT, row_blocks(tiles), pair);
        load_fragments(tiles, stage, RIGHT, column_blocks(tiles) / 2, pair);
        for (int i = 0; i < row_blocks(tiles); i++)
            for (int j = 0; j < column_blocks(tiles); j++)
                write_line(tiles->contraction->writer,
                           "%s(sums[%d][%d], left%d_%d, right%d_%d.%s);", tiles->instruction->macro,
                           i, j, pair, i, pair, j / 2, j % 2 ? "hi" : "lo");
    }
}

static Expr open_loop(Writer *writer, const char *name, int count)
{
    return emit_loop(writer, name, expr_index(writer->pool, count),
                     expr_index(writer->pool, count));
}

// Each of a work-item's sums, from the chunks whose addresses the same members would give.
static void emulate(const Tiles *tiles, Expr stage)
{
    Writer *writer = tiles->contraction->writer;
    ExprPool *pool = writer->pool;
    int depth = writer->depth;
    Expr i = open_loop(writer, "i", row_blocks(tiles)),
         j = open_loop(writer, "j", column_blocks(tiles));
    Expr sum = open_loop(writer, "sum", 4), chunk = open_loop(writer, "chunk", tiles->chunks);
    Expr pair = index_divide(pool, chunk, 2), half = index_remainder(pool, chunk, 2);
    Expr left_matrix = index_join(pool, half, 2, index_divide(pool, sum, 2));
    Expr right_matrix = index_join(pool, index_remainder(pool, j, 2), 2, half);
    Expr row = index_divide(pool, tiles->member, 4);
    Expr line =
        index_join(pool, index_remainder(pool, tiles->member, 4), 2, index_remainder(pool, sum, 2));
    const char *left = emit_scalar(
        writer, chunk_given_by(tiles, index_join(pool, left_matrix, 8, row), stage, LEFT, i, pair));
    const char *right =
        emit_scalar(writer, chunk_given_by(tiles, index_join(pool, right_matrix, 8, line), stage,
                                           RIGHT, index_divide(pool, j, 2), pair));
    write_line(writer, "sums[i][j][sum] += multiply_%s_chunks(tiles, %s, %s);",
               element_type(tiles->element)->name, left, right);
    write_close_to(writer, depth);
}

static void multiply(const Tiles *tiles, Expr stage, Expr step)
{
    (void)step;
    if (!tiles->contraction->writer->target->has.emulation)
        multiply_on_tensor_cores(tiles, stage);
    else
        emulate(tiles, stage);
}

const Atom mma_atom = {LINES_OF_CHUNKS, declare, multiply, tensor_core_fragments,
                       .place = tensor_core_places};
