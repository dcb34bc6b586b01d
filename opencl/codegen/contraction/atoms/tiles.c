#include "opencl/codegen/contraction/atoms/atom.h"

enum { BANK_ALIGNMENT = 128 };

Tiles declare_tiles(const Contraction *c, const Atom *atom)
{
    const Tiling *tiling = c->tiling;
    ProductTypes types = c->kernel->types;
    Tiles tiles = {c, atom, atom_instruction(c->writer->target, types, tiling->atom),
                   .element = tiling_element(tiling, types)};
    int size = element_size(tiles.element);
    tiles.chunk_elements = CHUNK_BYTES / size;
    tiles.chunks = tiling->depth / tiles.chunk_elements;
    int64_t word_bytes = tiling_word_bytes(tiling);
    tiles.array =
        writer_array(c->writer, "local", "tiles", tiles.element,
                     (tiling_local_bytes(tiling, types) - word_bytes) / size,
                     tiles.instruction ? tiles.instruction->local_alignment : BANK_ALIGNMENT);
    if (word_bytes)
        tiles.words = writer_array(c->writer, "local", "words", CLF_TYPE_INT32,
                                   word_bytes / (int64_t)sizeof(int32_t), BANK_ALIGNMENT);
    if (c->writer->target->has.inline_ptx)
        write_line(c->writer, "uint tiles_address = shared_address(tiles);");
    return tiles;
}

void tiles_place_item(Tiles *tiles, Expr item)
{
    ExprPool *pool = tiles->contraction->pool;
    const Tiling *tiling = tiles->contraction->tiling;
    Expr at[4],
        extents[] = {
            expr_index(pool, tiling->slices), expr_index(pool, tiling->rows / tiling->unit_rows),
            expr_index(pool, tiling->columns / tiling->unit_columns),
            expr_index(pool, tiling_unit_items(tiles->contraction->writer->target, tiling))};
    index_unflatten(pool, item, extents, 4, at);
    tiles->slice = at[0];
    tiles->unit_row = index_scale(pool, at[1], tiling->unit_rows);
    tiles->unit_column = index_scale(pool, at[2], tiling->unit_columns);
    tiles->member = at[3];
}

// Its place among a stage's lines, in which the left's come first.
static Expr line_in_stage(const Tiles *tiles, Side side, Expr line)
{
    const Contraction *c = tiles->contraction;
    return index_offset(c->pool, line, side == RIGHT ? tiling_left_lines(c->tiling) : 0);
}

Expr tiles_chunk(const Tiles *tiles, Expr stage, Side side, Expr line, Expr chunk)
{
    ExprPool *pool = tiles->contraction->pool;
    const Tiling *tiling = tiles->contraction->tiling;
    if (tiles->atom->layout == LINES_IN_PAIRS) {
        Expr pair = index_join(pool, stage, tiles->chunks / 2, index_divide(pool, chunk, 2));
        line = index_join(pool, pair, tiling_pitch(tiling), line_in_stage(tiles, side, line));
        return index_join(pool, line, 2, index_remainder(pool, chunk, 2));
    }
    chunk = swizzled_chunk(pool, line, chunk, tiles->chunks);
    line = index_join(pool, stage, tiling_pitch(tiling), line_in_stage(tiles, side, line));
    return index_join(pool, line, tiles->chunks, chunk);
}

Expr tiles_element(const Tiles *tiles, Expr stage, Side side, Expr line, Expr inner)
{
    ExprPool *pool = tiles->contraction->pool;
    const Tiling *tiling = tiles->contraction->tiling;
    int size = tiles->chunk_elements;
    if (tiles->atom->layout == LINES_SIDE_BY_SIDE)
        return index_join(pool, index_join(pool, stage, tiling->depth, inner), tiling_pitch(tiling),
                          line_in_stage(tiles, side, line));
    return index_join(pool, tiles_chunk(tiles, stage, side, line, index_divide(pool, inner, size)),
                      size, index_remainder(pool, inner, size));
}

// The hardware applies the swizzle, to the addresses that it computes. So a descriptor points
// at where a chunk would lie without it, and may start at any line.
const char *tiles_descriptor(const Tiles *tiles, Expr stage, Side side, Expr line, int tap,
                             int pair)
{
    Writer *writer = tiles->contraction->writer;
    ExprPool *pool = writer->pool;
    const Contraction *c = tiles->contraction;
    int64_t skipped = (int64_t)tap * (side == LEFT ? c->taps.distance : c->tiling->columns);
    Expr start = index_offset(pool, tiles_chunk(tiles, stage, side, line, expr_index(pool, 0)),
                              skipped * tiles->chunks + 2L * pair);
    return writer_format(writer, "matrix_descriptor(%s, %s, %d)",
                         writer->target->has.emulation ? "0" : "tiles_address",
                         emit_scalar(writer, start), tiles->chunks);
}

Expr tiles_line_content(const Tiles *tiles, Side side, Expr line)
{
    if (side == LEFT || tiles->atom->layout != LINES_OF_CHUNKS) return line;
    return tensor_core_column_of_line(tiles->contraction->pool, line);
}

int row_blocks(const Tiles *tiles)
{
    return tiles->contraction->tiling->unit_rows / tiles->instruction->rows;
}

// A lane's sums in one row of four neighbouring blocks make a vector, since the right operand's
// lines are in the order of tensor_core_column_of_line.
enum { VECTOR_BLOCKS = 4 };

Fragments tensor_core_places(const Tiles *tiles)
{
    enum { WARP_ROWS = 16, ROWS_APART = 8 };
    const MatrixInstruction *instruction = tiles->instruction;
    Writer *writer = tiles->contraction->writer;
    ExprPool *pool = writer->pool;
    int width = VECTOR_BLOCKS * instruction->neighbours,
        columns = VECTOR_BLOCKS * instruction->columns,
        warp = writer->target->family->subgroup_size;
    Fragments fragments = {writer_lane(writer, width)};
    Expr member = index_remainder(pool, tiles->member, warp);
    Expr row =
        index_join(pool, index_divide(pool, tiles->member, warp), WARP_ROWS, tiles->unit_row);
    row = expr_add(pool, row, index_divide(pool, member, instruction->lanes_in_row));
    Expr column = index_join(pool, index_remainder(pool, member, instruction->lanes_in_row), width,
                             tiles->unit_column);
    for (int group = 0; group < tiles->contraction->tiling->unit_columns / columns; group++)
        for (int i = 0; i < 2 * row_blocks(tiles); i++) {
            Fragment fragment = {
                index_offset(pool, row, i / 2 * instruction->rows + i % 2 * ROWS_APART),
                index_offset(pool, column, (int64_t)group * columns)};
            ARRAY_PUSH(pool->arena, &fragments.list, fragment);
        }
    return fragments;
}

Fragments tensor_core_fragments(const Tiles *tiles)
{
    Writer *writer = tiles->contraction->writer;
    Fragments fragments = tensor_core_places(tiles);
    ExprType sums = sum_type(tiles->contraction);
    const char *type = type_name(writer, sums, lane_width(fragments.lane));
    writer->code->libraries |= LIBRARY_MATRIX;
    for (int i = 0, rows = 2 * row_blocks(tiles); i < (int)fragments.list.count; i++) {
        const char *value = writer_format(writer, "(%s)ROW_OF_BLOCKS(sums[%d], %d, %d)", type,
                                          i % rows / 2, VECTOR_BLOCKS * (i / rows), i % 2);
        fragments.list.items[i].value = expr_register(
            writer->pool, sums, write_declaration(writer, type, "sum", value), fragments.lane);
    }
    return fragments;
}
