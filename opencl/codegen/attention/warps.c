#include "opencl/codegen/attention/warps.h"

#include "base/numbers.h"
#include "opencl/kernel/tiling.h"

enum {
    STAGES = 2,
    MOST_LOCAL_BYTES = 100 * 1024,          // so that two work-groups share a multiprocessor
    MOST_LOCAL_BYTES_IF_SLICED = 74 * 1024, // and three
    SLICE_KEYS = 32,
    SHORT_STEP_KEYS = 64, // for keys that vary, and are typically no more
};

static int key_multiple(const Warps *w) { return BLOCK * w->slices; }

static int64_t local_chunks(const Warps *w)
{
    return (int64_t)(tile_queries(w) + STAGES * 2 * w->keys) * w->pitch;
}

static void choose_tiles(Warps *w)
{
    const Head *head = w->head;
    const Target *target = w->writer->target;
    w->products->share_queries(w);
    int64_t room =
        min_of(target->local_bytes, w->slices > 1 ? MOST_LOCAL_BYTES_IF_SLICED : MOST_LOCAL_BYTES);
    if (head->emulates) room -= (int64_t)sizeof(uint32_t) * EXCHANGE_WORDS * ATTENTION_GROUP_SIZE;
    int64_t usual_keys =
        min_of(head->keys->high, round_up(index_typical(head->all_keys), SHORT_STEP_KEYS));
    w->keys = (int)min_of(max_of(w->keys, (int64_t)SLICE_KEYS * w->slices),
                          round_up(usual_keys, key_multiple(w)));
    while (local_chunks(w) * CHUNK_BYTES > room) {
        if (w->keys > key_multiple(w))
            w->keys -= key_multiple(w);
        else if (w->slices > 1)
            w->slices /= 2;
        else
            w->warps /= 2;
    }
}

Lines query_lines(const Warps *w, int blocks)
{
    return (Lines){w->array,
                   w->instruction->types.left,
                   expr_index(w->pool, 0),
                   2 * blocks,
                   w->pitch,
                   .plane_lines = w->products->wants_planes ? tile_queries(w) : 0};
}

static Lines step_lines(const Warps *w, AttentionOperand operand, Expr step)
{
    bool is_value = operand == ATTENTION_VALUE;
    Lines lines = query_lines(w, is_value ? w->channel_blocks : w->depth_blocks);
    Expr line = index_join(w->pool, index_remainder(w->pool, step, STAGES), 2 * (int64_t)w->keys,
                           expr_index(w->pool, tile_queries(w) + is_value * w->keys));
    lines.start = index_scale(w->pool, line, w->pitch);
    if (lines.plane_lines) lines.plane_lines = w->keys;
    return lines;
}

Lines slice_lines(const Warps *w, AttentionOperand operand, const KeyStep *slice)
{
    Lines lines = step_lines(w, operand, slice->number);
    lines.start = index_join(w->pool, w->slice, (int64_t)slice->keys * w->pitch, lines.start);
    return lines;
}

static void fetch_step(const Warps *w, Expr step)
{
    for (AttentionOperand operand = ATTENTION_KEY; operand <= ATTENTION_VALUE; operand++) {
        Lines lines = step_lines(w, operand, step);
        lines_fetch(w->head, &lines, operand, index_scale(w->pool, step, w->keys), w->keys);
    }
}

// Opens a loop over the work-item's queries, in which ROW_PAIR() finds each one's part of a block.
static Expr open_rows(const Warps *w)
{
    Expr row = head_loop(w->head, "row", 2 * w->blocks);
    return index_join(w->pool, row, BLOCK / 2,
                      expr_add(w->pool, w->first_row,
                               index_divide(w->pool, w->member, w->instruction->lanes_in_row)));
}

static Expr own_columns(const Warps *w, Expr lane)
{
    return index_join(w->pool, index_remainder(w->pool, w->member, w->instruction->lanes_in_row),
                      w->instruction->neighbours, lane);
}

static void find_scores(const void *form, const KeyStep *step)
{
    const Warps *w = form;
    Writer *writer = w->writer;
    ExprPool *pool = w->pool;
    Expr query = open_rows(w), lane = writer_lane(writer, w->instruction->neighbours);
    Expr block = head_loop(w->head, "j", 2 * step->keys / BLOCK);
    write_line(writer, "float2 product = ROW_PAIR(scores, row, j);");
    Expr score = step_score(w->head, step, query,
                            index_join(pool, block, w->instruction->columns, own_columns(w, lane)),
                            expr_register(pool, TYPE_FLOAT, "product", lane));
    write_line(writer, "float2 score = %s;", emit_vector(writer, score, lane));
    write_line(writer, "SET_ROW_PAIR(scores, row, j, score.x, score.y);");
    write_close(writer);
    write_close(writer);
}

// The lanes that share a query agree on its peak. Each keeps its own part of the total.
static void weigh_scores(const Warps *w, const KeyStep *step)
{
    Writer *writer = w->writer;
    open_rows(w);
    write_line(writer, "float peak = peaks[row];");
    head_loop(w->head, "j", 2 * step->keys / BLOCK);
    write_line(writer, "float2 score = ROW_PAIR(scores, row, j);");
    write_line(writer, "peak = fmax(peak, fmax(score.x, score.y));");
    write_close(writer);
    for (int bits = 1; bits < w->instruction->lanes_in_row; bits *= 2)
        write_line(writer, "peak = fmax(peak, shuffle_float(peak, %d));", bits);

    write_line(writer, "float fade = %s;", head_weight(w->head, "float", "peaks[row]", "peak"));
    write_line(writer, "peaks[row] = peak;");
    write_line(writer, "totals[row] *= fade;");
    head_loop(w->head, "j", 4 * step->keys / BLOCK);
    write_line(writer, "totals[row] += ROW_AT(scores, row, j) = %s;",
               head_weight(w->head, "float", "ROW_AT(scores, row, j)", "peak"));
    write_close(writer);
    head_loop(w->head, "c", 4 * w->channel_blocks);
    write_line(writer, "ROW_AT(sums, row, c) *= fade;");
    write_close(writer);
    write_close(writer);
}

// A warp past the last query only helps to fetch, unless others need it for their instructions.
static void write_step(const Warps *w, const KeyStep *step)
{
    const Head *head = w->head;
    Expr first = expr_add(w->pool, head->first_query, w->first_row);
    bool all_work = head->emulates || w->instruction->is_asynchronous;
    emit_if(w->writer,
            all_work ? expr_bool(w->pool, true) : expr_less(w->pool, first, head->queries));
    KeyStep slice = *step;
    slice.keys /= w->slices;
    slice.first_key = index_join(w->pool, w->slice, slice.keys, step->first_key);
    w->products->multiply_keys(w, &slice);
    write_scores(head, &slice, find_scores, w);
    weigh_scores(w, &slice);
    w->products->multiply_values(w, &slice);
    write_close(w->writer);
}

// Opens a loop over the rows, in which `theirs` has what a slice after the first has for this
// member: the peak, the total and then the sums. They take the place of the keys and values.
static void open_shown_rows(const Warps *w, Expr slice_less_one)
{
    int items = w->warps * w->instruction->items, each = 2 + w->running.columns;
    Expr line = index_join(w->pool, slice_less_one, w->running.rows,
                           head_loop(w->head, "row", w->running.rows));
    Expr place = index_join(w->pool, line, items, index_remainder(w->pool, w->head->item, items));
    // An odd pitch keeps the members in different banks.
    write_line(w->writer, "local float *theirs = (local float *)(tiles + %d) + %s;",
               tile_queries(w) * w->pitch * CHUNK_HALVES,
               emit_scalar(w->writer, index_scale(w->pool, place, each | 1)));
}

// The first slice takes in the others, in their order.
static void join_slices(const Warps *w)
{
    if (w->slices == 1) return;
    Writer *writer = w->writer;
    const Head *head = w->head;
    Expr zero = expr_index(w->pool, 0);
    int64_t floats = (int64_t)(w->slices - 1) * w->warps * w->instruction->items * w->running.rows *
                     (3 + w->running.columns);
    INVARIANT(w->pool->arena,
              floats * (int64_t)sizeof(float) <=
                  (local_chunks(w) - (int64_t)tile_queries(w) * w->pitch) * CHUNK_BYTES);
    write_barrier(writer);
    emit_if(writer, expr_less(w->pool, zero, w->slice));
    open_shown_rows(w, index_offset(w->pool, w->slice, -1));
    write_line(writer, "theirs[0] = peaks[row];");
    write_line(writer, "theirs[1] = totals[row];");
    head_loop(head, "c", w->running.columns);
    write_line(writer, "theirs[2 + c] = ROW_AT(sums, row, c);");
    write_close_to(writer, 0);
    write_barrier(writer);

    // Only the first slice's result is used. But if this is a branch too, opposite to the one
    // before the barrier, PoCL 3.1 loses the other slices when the twin is a link of a chain.
    open_shown_rows(w, head_loop(head, "other", w->slices - 1));
    write_line(writer, "float peak = fmax(peaks[row], theirs[0]);");
    write_line(writer, "float fade = %s;", head_weight(head, "float", "peaks[row]", "peak"));
    write_line(writer, "float their_fade = %s;", head_weight(head, "float", "theirs[0]", "peak"));
    write_line(writer, "peaks[row] = peak;");
    write_line(writer, "totals[row] = totals[row] * fade + theirs[1] * their_fade;");
    head_loop(head, "c", w->running.columns);
    write_line(writer,
               "ROW_AT(sums, row, c) = ROW_AT(sums, row, c) * fade + theirs[2 + c] * their_fade;");
    write_close_to(writer, 0);
}

// Results pass through the warp's own lines of queries, to be stored a chunk at a time.
static void write_results(const Warps *w)
{
    Writer *writer = w->writer;
    ExprPool *pool = w->pool;
    Lines lines = query_lines(w, w->channel_blocks);
    if (w->instruction->is_asynchronous)
        write_barrier(writer); // Other warps may still read the queries.
    open_rows(w);
    for (int bits = 1; bits < w->instruction->lanes_in_row; bits *= 2)
        write_line(writer, "totals[row] += shuffle_float(totals[row], %d);", bits);
    write_close(writer);

    emit_if(writer, expr_equal(pool, w->slice, expr_index(pool, 0)));
    Expr query = open_rows(w), lane = writer_lane(writer, w->instruction->neighbours);
    Expr total = expr_register(pool, TYPE_FLOAT, "totals[row]", NULL);
    head_store_share(w->head, query, index_remainder(pool, w->member, w->instruction->lanes_in_row),
                     expr_register(pool, TYPE_FLOAT, "peaks[row]", NULL), total);
    Expr chunk = head_loop(w->head, "c", lines.chunks);
    write_line(writer, "float2 sum = ROW_PAIR(sums, row, c);");
    Expr result = head_result(w->head, expr_register(pool, TYPE_FLOAT, "sum", lane), total);
    emit_store(writer,
               (Store){w->array, w->instruction->types.left, expr_bool(pool, true),
                       lines_address(w->head, &lines, query, chunk, own_columns(w, lane)), result},
               lane);
    write_close_to(writer, 0);
    write_barrier(writer);

    int64_t items = w->head->item->high + 1, chunks = (int64_t)tile_queries(w) * lines.chunks;
    Expr round = head_loop(w->head, "round", (int)ceil_divide(chunks, items));
    Expr position = index_join(pool, round, items, w->head->item);
    emit_if(writer, expr_less(pool, position, expr_index(pool, chunks)));
    query = index_divide(pool, position, lines.chunks);
    chunk = index_remainder(pool, position, lines.chunks);
    lane = writer_lane(writer, CHUNK_HALVES);
    head_store(w->head, query, index_join(pool, chunk, CHUNK_HALVES, lane),
               lines_load(w->head, &lines, query, chunk, lane), lane);
}

static void start(Warps *w)
{
    Head *head = w->head;
    Writer *writer = w->writer;
    ExprPool *pool = w->pool;
    int warp = writer->target->family->subgroup_size, items = w->slices * w->warps * warp;
    head_launch(head, tile_queries(w), items);
    head_prefetch(head);
    w->array = declare_tiles_array(head, w->instruction->types.left, local_chunks(w),
                                   w->instruction->local_alignment);
    if (head->emulates) declare_exchange(writer);
    w->member = index_remainder(pool, head->item, warp);
    Expr number = index_divide(pool, head->item, warp);
    w->slice = index_divide(pool, number, w->warps);
    w->first_row =
        index_scale(pool, index_remainder(pool, number, w->warps), (int64_t)w->blocks * BLOCK);

    Lines lines = query_lines(w, w->depth_blocks);
    lines_fetch(head, &lines, ATTENTION_QUERY, expr_index(pool, 0), tile_queries(w));
    fetch_step(w, expr_index(pool, 0));
    write_line(writer, "float sums[%d][%d][4] = {0};", w->blocks, 2 * w->channel_blocks);
    w->running = (Running){2 * w->blocks, 4 * w->channel_blocks, 1, "ROW_AT(sums, row, c)",
                           head->keys->high > w->instruction->longest_sum};
    running_start(head, &w->running);
    await_fetches(head, w->instruction->is_asynchronous);
    if (w->products->take_queries) w->products->take_queries(w);
}

void attend_on_tensor_cores(Head *head, const MatrixInstruction *instruction,
                            const Products *products)
{
    head->emulates = head->writer->target->has.emulation;
    Warps w = {head,
               head->writer,
               head->pool,
               instruction,
               products,
               .slices = 1,
               .depth_blocks = (int)ceil_divide(head->depth, BLOCK),
               .channel_blocks = (int)ceil_divide(head->channels, BLOCK),
               .pitch = 2};
    while (w.pitch < 2 * max_of(w.depth_blocks, w.channel_blocks)) w.pitch *= 2;
    choose_tiles(&w);
    start(&w);
    KeyStep step;
    if (open_full_steps(head, w.keys, &step)) {
        fetch_step(&w, index_offset(w.pool, step.number, 1));
        write_step(&w, &step);
        running_carry(head, &w.running, &step);
        await_fetches(head, instruction->is_asynchronous);
        write_close(w.writer);
    }
    step = last_step(head, w.keys, key_multiple(&w));
    write_step(&w, &step);
    running_finish(head, &w.running);
    join_slices(&w);
    write_results(&w);
    w.writer->code->description =
        writer_format(w.writer, "attention, %s, %d queries by %d keys in %d warps",
                      w.products->name, tile_queries(&w), w.keys, w.slices * w.warps);
}
