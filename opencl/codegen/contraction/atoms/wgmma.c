// The wgmma atom, for NVIDIA Hopper, and its emulated twin. An instruction multiplies 64 rows by
// all the unit's columns over two chunks, straight from local memory, while the warps go on.
#include "opencl/codegen/contraction/atoms/atom.h"
#include "opencl/codegen/emit/hidden_sums.h"

static int block_sums(const Tiles *tiles) { return tiles->contraction->tiling->unit_columns / 2; }

static void declare(const Tiles *tiles)
{
    Writer *writer = tiles->contraction->writer;
    writer->code->libraries |= LIBRARY_MATRIX;
    write_line(writer, "%s sums[%d][%d][4] = {0};",
               element_type(tiles->instruction->types.sum)->name, row_blocks(tiles),
               block_sums(tiles) / 4);
}

static void multiply_block(const Tiles *tiles, const char *left, const char *right, int block,
                           Expr continues)
{
    Writer *writer = tiles->contraction->writer;
    if (writer->target->has.emulation) {
        write_line(writer, "emulate_%s_wgmma(sums[%d][0], %d, tiles, %s, %s, item);",
                   element_type(tiles->element)->name, block, block_sums(tiles), left, right);
        return;
    }
    const char *sums = hidden_sums(writer, block * block_sums(tiles), block_sums(tiles));
    write_line(writer, "%s(%d, \"%s\", %s, %s, %s);", tiles->instruction->macro,
               tiles->contraction->tiling->unit_columns, sums, left, right,
               emit_scalar(writer, continues));
}

// All descriptors come first: with other instructions between them, wgmmas would not overlap.
static void multiply(const Tiles *tiles, Expr stage, Expr step)
{
    enum { MAX_PARTS = 4 * (HALO_ROWS + 1), MAX_BLOCKS = 4 };
    Writer *writer = tiles->contraction->writer;
    const Tiling *tiling = tiles->contraction->tiling;
    const char *left[MAX_PARTS][MAX_BLOCKS] = {0}, *right[MAX_PARTS] = {0};
    int pairs = tiling->depth / tiles->instruction->depth, parts = pairs * tiling_taps(tiling);
    for (int part = 0; part < parts; part++) {
        int tap = part / pairs, pair = part % pairs;
        right[part] = tiles_descriptor(tiles, stage, RIGHT, tiles->unit_column, tap, pair);
        for (int block = 0; block < row_blocks(tiles); block++) {
            Expr line = index_offset(writer->pool, tiles->unit_row,
                                     (int64_t)block * tiles->instruction->rows);
            left[part][block] = tiles_descriptor(tiles, stage, LEFT, line, tap, pair);
        }
    }
    if (!writer->target->has.emulation) write_line(writer, "begin_wgmma();");
    for (int part = 0; part < parts; part++)
        for (int block = 0; block < row_blocks(tiles); block++)
            multiply_block(tiles, left[part][block], right[part], block,
                           part ? expr_index(writer->pool, 1) : step);
    if (!writer->target->has.emulation) write_line(writer, "commit_wgmma();");
}

static Fragments finish(const Tiles *tiles)
{
    Writer *writer = tiles->contraction->writer;
    if (!writer->target->has.emulation) {
        write_line(writer, "WAIT_FOR_WGMMA(0);");
        for (int block = 0; block < row_blocks(tiles); block++)
            read_hidden_sums(writer, sum_type(tiles->contraction),
                             writer_format(writer, "sums[%d]", block), block * block_sums(tiles),
                             block_sums(tiles));
    }
    return tensor_core_fragments(tiles);
}

const Atom wgmma_atom = {LINES_OF_CHUNKS, declare, multiply, finish, .place = tensor_core_places};
