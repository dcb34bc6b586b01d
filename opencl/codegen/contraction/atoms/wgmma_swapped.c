// The wgmma atom with its operands swapped, for quantised weights, and its twin. The instruction
// takes its first operand from registers, so a warpgroup decodes 64 columns of the right straight
// into those, and local memory, whose bandwidth otherwise bounds such a product, holds only their
// words. The sums come out transposed: a work-item has two neighbouring columns of many rows.
#include "opencl/codegen/contraction/atoms/staged_words.h"
#include "opencl/codegen/emit/hidden_sums.h"

// A work-item's part of an instruction is four pairs of neighbours on the inner axis: in each of
// its columns, from the instruction's first half and then from its second.
enum { OWN_COLUMNS = 2, PAIRS = 4 };

static int sum_count(const Tiles *tiles) { return tiles->contraction->tiling->unit_rows / 2; }

static int instruction_count(const Tiles *tiles)
{
    return tiles->contraction->tiling->depth / tiles->instruction->depth;
}

static Expr first_column(const Tiles *tiles)
{
    ExprPool *pool = tiles->contraction->pool;
    return index_join(pool, index_divide(pool, tiles->member, tiles->instruction->lanes_in_row),
                      OWN_COLUMNS, tiles->unit_column);
}

// Where the work-item's neighbours lie in each eight of the instruction's other axes.
static Expr own_offset(const Tiles *tiles, Expr lane)
{
    ExprPool *pool = tiles->contraction->pool;
    return index_join(pool, index_remainder(pool, tiles->member, tiles->instruction->lanes_in_row),
                      tiles->instruction->neighbours, lane);
}

static Expr pair_at(const Tiles *tiles, Expr step, int instruction, int pair, Expr lane)
{
    const Contraction *c = tiles->contraction;
    int depth = tiles->instruction->depth;
    Expr inner = index_offset(c->pool, own_offset(tiles, lane),
                              instruction * depth + pair / OWN_COLUMNS * depth / 2);
    return operand_at(c, RIGHT, index_offset(c->pool, first_column(tiles), pair % OWN_COLUMNS),
                      expr_add(c->pool, step_start(c, step), inner));
}

static void declare(const Tiles *tiles)
{
    Writer *writer = tiles->contraction->writer;
    writer->code->libraries |= LIBRARY_MATRIX;
    if (writer->target->has.emulation) declare_exchange(writer);
    write_line(writer, "float sums[%d][4] = {0};", sum_count(tiles) / 4);
}

static const char *decode(const Tiles *tiles, Expr step, int instruction)
{
    Writer *writer = tiles->contraction->writer;
    Expr lane = writer_lane(writer, tiles->instruction->neighbours);
    const char *pairs[PAIRS];
    for (int pair = 0; pair < PAIRS; pair++)
        pairs[pair] = emit_halves(writer, pair_at(tiles, step, instruction, pair, lane), lane);
    return write_declaration(writer, "uint4", "weights",
                             writer_format(writer, "settled((uint4)(%s, %s, %s, %s))", pairs[0],
                                           pairs[1], pairs[2], pairs[3]));
}

// Registers must not change while an instruction reads them. So a step goes in two halves, each of
// which is decoded while the other is multiplied. The staging's own wait follows the second.
static void multiply(const Tiles *tiles, Expr stage, Expr step)
{
    enum { MOST_IN_HALF = 2 };
    Writer *writer = tiles->contraction->writer;
    bool emulates = writer->target->has.emulation;
    int count = instruction_count(tiles) / 2, rows = tiles->contraction->tiling->unit_rows;
    INVARIANT(writer->pool->arena, count >= 1 && count <= MOST_IN_HALF);
    load_staged_words(tiles, index_divide(writer->pool, first_column(tiles), OWN_COLUMNS), step,
                      stage);
    for (int first = 0; first < 2 * count; first += count) {
        const char *weights[MOST_IN_HALF], *left[MOST_IN_HALF];
        if (first && !emulates) write_line(writer, "WAIT_FOR_WGMMA(1);");
        for (int i = 0; i < count; i++) {
            weights[i] = decode(tiles, step, first + i);
            left[i] = tiles_descriptor(tiles, stage, LEFT, tiles->unit_row, 0, first + i);
        }
        if (!emulates) write_line(writer, "begin_wgmma();");
        for (int i = 0; i < count; i++)
            if (emulates)
                write_line(writer, "emulate_wgmma_from_registers(sums[0], %d, %s, %s, 0);",
                           sum_count(tiles), weights[i], left[i]);
            else
                write_line(writer, "WGMMA_FROM_REGISTERS(%d, \"%s\", %s, %s, %s, 0);", rows,
                           hidden_sums(writer, 0, sum_count(tiles)), weights[i], left[i],
                           first + i ? "1" : emit_scalar(writer, step));
        if (!emulates) write_line(writer, "commit_wgmma();");
    }
}

static Fragments finish(const Tiles *tiles)
{
    Writer *writer = tiles->contraction->writer;
    ExprPool *pool = writer->pool;
    if (!writer->target->has.emulation) {
        write_line(writer, "WAIT_FOR_WGMMA(0);");
        read_hidden_sums(writer, TYPE_FLOAT, "sums", 0, sum_count(tiles));
    }
    Fragments fragments = {writer_lane(writer, OWN_COLUMNS)};
    for (int block = 0; block < sum_count(tiles) / 4; block++)
        for (int i = 0; i < tiles->instruction->neighbours; i++) {
            const char *sums =
                write_declaration(writer, "float2", "sum",
                                  writer_format(writer, "(float2)(sums[%d][%d], sums[%d][%d])",
                                                block, i, block, i + 2));
            Expr row = own_offset(tiles, expr_index(pool, block * tiles->instruction->columns + i));
            Fragment fragment = {expr_add(pool, tiles->unit_row, row), first_column(tiles),
                                 expr_register(pool, TYPE_FLOAT, sums, fragments.lane)};
            ARRAY_PUSH(pool->arena, &fragments.list, fragment);
        }
    return fragments;
}

const Atom swapped_wgmma_atom = {LINES_OF_CHUNKS, declare, multiply, finish};
