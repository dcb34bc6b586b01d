// Attention's products by wgmma, for Hopper. A warpgroup takes 64 queries, and the instruction
// reads keys and values from local memory once for its four warps.
#include "base/numbers.h"
#include "opencl/codegen/attention/warps.h"
#include "opencl/codegen/emit/hidden_sums.h"

enum {
    STEP_KEYS = 128,
    BIASED_STEP_KEYS = 96, // Scores that load a mask or a bias would spill at 128.
    WIDEST_HEAD = 128,
    PLANE_BLOCKS = BANK_CHUNKS / 2, // The hardware swizzles lines of up to 128 bytes.
    REGISTERS = 168,                // so that three work-groups share a multiprocessor
    WIDE_REGISTERS = 255,           // and two, for a head of more than one plane
    WIDE_LOCAL_BYTES = 40 * 1024,   // for such a head's smallest tiles
    // Where the hidden sums lie: apart, and past those of any product in the same chain. If they
    // shared some, ptxas would run the instructions one at a time (its warning C7511).
    RESULTS = 256,
    SCORES = RESULTS + WIDEST_HEAD / 2,
    LAST_SCORES = SCORES + STEP_KEYS / 2,
};

// Where there is little to do, mma's smaller tiles waste less and spread further.
static bool suits(const Head *head, const MatrixInstruction *instruction)
{
    const Target *target = head->writer->target;
    bool is_plenty = index_typical(head->queries) > instruction->rows / 2 &&
                     (index_typical(head->keys) > STEP_KEYS ||
                      head_groups(head, instruction->rows) >= target->compute_units);
    // A tile cannot shrink below a warpgroup's queries, and a twin's device may be small.
    int widest = target->local_bytes >= WIDE_LOCAL_BYTES ? WIDEST_HEAD : PLANE_BLOCKS * BLOCK;
    return max_of(head->depth, head->channels) <= widest && (is_plenty || target->has.emulation);
}

// A single step of 128 is still faster than two.
static int step_keys(const Head *head)
{
    bool takes_steps = index_typical(head->keys) > STEP_KEYS;
    return takes_steps && head->kernel->results[0].body->has_data ? BIASED_STEP_KEYS : STEP_KEYS;
}

// Heads that fill no whole lines of the cache, such as 40 or 72, are bound by fetching their keys.
// Two warpgroups then share those, if the device stays full.
static void share_queries(Warps *w)
{
    enum { LINE_HALVES = 32, PAIRED_REGISTERS = 128, WIDEST_PAIRED = 80 };
    const Head *head = w->head;
    int rows = w->instruction->rows;
    bool is_wide = w->pitch > BANK_CHUNKS;
    bool is_paired = head->depth % LINE_HALVES && head->depth > LINE_HALVES &&
                     max_of(head->depth, head->channels) <= WIDEST_PAIRED && !head->emulates &&
                     !head->kernel->results[0].body->has_data &&
                     index_typical(head->queries) > rows &&
                     head_groups(head, rows) > w->writer->target->compute_units;
    w->warps = (1 + is_paired) * rows / BLOCK;
    w->blocks = 1;
    w->keys = is_wide || is_paired ? STEP_KEYS / 2 : step_keys(head);
    w->writer->code->link.registers = is_paired ? PAIRED_REGISTERS
                                      : is_wide ? WIDE_REGISTERS
                                                : REGISTERS;
    w->writer->code->libraries |= LIBRARY_MATRIX;
}

static const char *descriptor(const Warps *w, const Lines *lines, Expr line, int block)
{
    int pitch = (int)min_of(w->pitch, BANK_CHUNKS);
    line = index_offset(w->pool, line, (int64_t)(block / PLANE_BLOCKS) * lines->plane_lines);
    Expr start = index_join(w->pool, line, pitch,
                            index_offset(w->pool, lines->start, 2L * (block % PLANE_BLOCKS)));
    return writer_format(w->writer, "matrix_descriptor(tiles_address, %s, %d)",
                         emit_scalar(w->writer, start), pitch);
}

static void await_products(Writer *writer, const char *blocks, int first, int count)
{
    write_line(writer, "commit_wgmma();");
    write_line(writer, "WAIT_FOR_WGMMA(0);");
    read_hidden_sums(writer, TYPE_FLOAT, blocks, first, count);
}

static void multiply_keys(const Warps *w, const KeyStep *step)
{
    Writer *writer = w->writer;
    Lines queries = query_lines(w, w->depth_blocks), keys = slice_lines(w, ATTENTION_KEY, step);
    const char *left[WIDEST_HEAD / BLOCK] = {0}, *right[WIDEST_HEAD / BLOCK] = {0};
    int rows = w->instruction->rows;
    Expr first_query = index_scale(w->pool, index_divide(w->pool, w->first_row, rows), rows);
    for (int d = 0; d < w->depth_blocks; d++) {
        left[d] = descriptor(w, &queries, first_query, d);
        right[d] = descriptor(w, &keys, expr_index(w->pool, 0), d);
    }
    int first = step->is_masked ? LAST_SCORES : SCORES, count = step->keys / 2;
    write_line(writer, "float scores[1][%d][4] = {0};", count / 4);
    if (w->head->emulates) {
        for (int d = 0; d < w->depth_blocks; d++)
            write_line(writer, "emulate_half_wgmma(scores[0][0], %d, tiles, %s, %s, item);", count,
                       left[d], right[d]);
        return;
    }
    write_line(writer, "begin_wgmma();");
    for (int d = 0; d < w->depth_blocks; d++)
        write_line(writer, "%s(%d, \"%s\", %s, %s, %d);", w->instruction->macro, step->keys,
                   hidden_sums(writer, first, count), left[d], right[d], d);
    await_products(writer, "scores[0]", first, count);
}

// An instruction takes 16 keys, and the channels of one plane.
static void multiply_values(const Warps *w, const KeyStep *step)
{
    enum { MOST_PLANES = WIDEST_HEAD / BLOCK / PLANE_BLOCKS, BLOCK_SUMS = BLOCK / 2 };
    Writer *writer = w->writer;
    Lines values = slice_lines(w, ATTENTION_VALUE, step);
    int blocks = step->keys / BLOCK, planes = (int)ceil_divide(w->channel_blocks, PLANE_BLOCKS);
    const char *right[STEP_KEYS / BLOCK * MOST_PLANES] = {0};
    for (int j = 0; j < blocks; j++)
        write_line(writer, "uint4 weights%d = settled(AS_LEFT_OPERAND(scores, 0, %d));", j, j);
    for (int i = 0; i < blocks * planes; i++)
        right[i] = descriptor(w, &values, expr_index(w->pool, (int64_t)(i / planes) * BLOCK),
                              i % planes * PLANE_BLOCKS);
    if (!w->head->emulates) {
        write_hidden_sums(writer, "sums[0]", RESULTS, w->channel_blocks * BLOCK_SUMS);
        write_line(writer, "begin_wgmma();");
    }
    for (int i = 0; i < blocks * planes; i++) {
        int first = i % planes * PLANE_BLOCKS;
        int count = (int)min_of(w->channel_blocks - first, PLANE_BLOCKS) * BLOCK_SUMS;
        if (w->head->emulates)
            write_line(writer, "emulate_wgmma_from_registers(sums[0][%d], %d, weights%d, %s, 1);",
                       2 * first, count, i / planes, right[i]);
        else
            write_line(writer, "WGMMA_FROM_REGISTERS(%d, \"%s\", weights%d, %s, 1, 1);", 2 * count,
                       hidden_sums(writer, RESULTS + first * BLOCK_SUMS, count), i / planes,
                       right[i]);
    }
    if (!w->head->emulates)
        await_products(writer, "sums[0]", RESULTS, w->channel_blocks * BLOCK_SUMS);
}

const Products wgmma_products = {.name = "wgmma",
                                 .wants_planes = true,
                                 .suits = suits,
                                 .share_queries = share_queries,
                                 .multiply_keys = multiply_keys,
                                 .multiply_values = multiply_values};
