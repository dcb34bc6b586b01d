// Attention's products by mma.sync. A warp's queries stay in its registers, unless they are wide.
#include "opencl/codegen/attention/warps.h"

#include "base/numbers.h"
#include "opencl/kernel/tiling.h"

enum { WIDEST_FOR_TWO_BLOCKS = 64 }; // or half that beside a mask: more would spill registers

// Two blocks to a warp halve the reads of local memory, but need many queries to fill the device.
static void share_queries(Warps *w)
{
    const Head *head = w->head;
    const Target *target = w->writer->target;
    int most_warps = ATTENTION_GROUP_SIZE / w->instruction->items, tile = most_warps * BLOCK;
    int widest = WIDEST_FOR_TWO_BLOCKS / (head->kernel->results[0].body->has_data ? 2 : 1);
    bool doubles = max_of(head->depth, head->channels) <= widest &&
                   index_typical(head->queries) > tile &&
                   head_groups(head, 2 * tile) >= 2 * (int64_t)target->compute_units;
    w->keys = ATTENTION_STEP_KEYS;
    w->blocks = doubles ? 2 : 1;
    w->warps = 2 * head_groups(head, tile) <= target->compute_units ? most_warps / 2 : most_warps;
    while (w->warps > 1 && tile_queries(w) / 2 >= head->queries->high) w->warps /= 2;
    if (index_typical(head->all_keys) >=
        KEYS_FOR_EACH_QUERY * max_of(index_typical(head->queries), BLOCK))
        w->slices = most_warps / w->warps;
}

// For ldmatrix, which reads 16 lines of two chunks as four 8 x 8 matrices; each member gives the
// address of one matrix's row. An operand's registers go along the instruction's inner axis last
// for the left and first for the right, which for keys alone puts the chunks first.
static const char *matrices_address(const Warps *w, const Lines *lines, AttentionOperand operand,
                                    Expr first_line, Expr pair)
{
    ExprPool *pool = w->pool;
    Expr matrix = index_divide(pool, w->member, 8);
    Expr low = index_remainder(pool, matrix, 2), high = index_divide(pool, matrix, 2);
    bool chunks_first = operand == ATTENTION_KEY;
    Expr line = index_join(pool, chunks_first ? high : low, 8, index_remainder(pool, w->member, 8));
    Expr chunk = lines_chunk(w->head, lines, expr_add(pool, first_line, line),
                             index_join(pool, pair, 2, chunks_first ? low : high));
    return writer_format(w->writer, "tiles_address + %s",
                         emit_scalar(w->writer, index_scale(pool, chunk, CHUNK_BYTES)));
}

static bool keeps_queries(const Warps *w)
{
    return max_of(w->head->depth, w->head->channels) <= WIDE_HEAD;
}

static void load_queries(const Warps *w, Expr pair)
{
    Lines lines = query_lines(w, w->depth_blocks);
    Expr first = index_join(w->pool, head_loop(w->head, "i", w->blocks), BLOCK, w->first_row);
    write_line(w->writer, "queries[i][d] = load_half_matrices(%s);",
               matrices_address(w, &lines, ATTENTION_QUERY, first, pair));
    write_close(w->writer);
}

static void take_queries(const Warps *w)
{
    write_line(w->writer, "uint4 queries[%d][%d];", w->blocks, w->depth_blocks);
    if (!keeps_queries(w)) return;
    load_queries(w, head_loop(w->head, "d", w->depth_blocks));
    write_close(w->writer);
}

static void multiply_keys(const Warps *w, const KeyStep *step)
{
    Writer *writer = w->writer;
    int depth = writer->depth;
    Lines lines = slice_lines(w, ATTENTION_KEY, step);
    write_line(writer, "float scores[%d][%d][4] = {0};", w->blocks, 2 * step->keys / BLOCK);
    Expr pair = head_loop(w->head, "d", w->depth_blocks);
    if (!keeps_queries(w)) load_queries(w, pair);
    Expr first = index_scale(w->pool, head_loop(w->head, "j", step->keys / BLOCK), BLOCK);
    write_line(writer, "uint4 keys = load_half_matrices(%s);",
               matrices_address(w, &lines, ATTENTION_KEY, first, pair));
    head_loop(w->head, "i", 2 * w->blocks);
    write_line(writer,
               "%s(scores[i / 2][2 * j + i %% 2], queries[i / 2][d], "
               "i %% 2 ? keys.hi : keys.lo);",
               w->instruction->macro);
    write_close_to(writer, depth);
}

static void multiply_values(const Warps *w, const KeyStep *step)
{
    Writer *writer = w->writer;
    int depth = writer->depth;
    Lines lines = slice_lines(w, ATTENTION_VALUE, step);
    Expr first = index_scale(w->pool, head_loop(w->head, "j", step->keys / BLOCK), BLOCK);
    write_line(writer, "uint4 weights[%d];", w->blocks);
    head_loop(w->head, "i", w->blocks);
    write_line(writer, "weights[i] = AS_LEFT_OPERAND(scores, i, j);");
    write_close(writer);
    Expr pair = head_loop(w->head, "c", w->channel_blocks);
    write_line(writer, "uint4 values = load_transposed_matrices(%s);",
               matrices_address(w, &lines, ATTENTION_VALUE, first, pair));
    head_loop(w->head, "i", 2 * w->blocks);
    write_line(writer,
               "%s(sums[i / 2][2 * c + i %% 2], weights[i / 2], "
               "i %% 2 ? values.hi : values.lo);",
               w->instruction->macro);
    write_close_to(writer, depth);
}

const Products mma_products = {.name = "mma",
                               .share_queries = share_queries,
                               .take_queries = take_queries,
                               .multiply_keys = multiply_keys,
                               .multiply_values = multiply_values};
