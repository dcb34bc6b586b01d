#include "opencl/codegen/contraction/partial_sums.h"

#include "base/numbers.h"
#include "opencl/codegen/contraction/board.h"

static int64_t holder_count(const Contraction *c, const Fragments *fragments)
{
    return fragments->holders ? fragments->holders : c->item->high + 1;
}

Expr holds_fragments(const Contraction *c, const Fragments *fragments)
{
    return expr_less(c->pool, c->item, expr_index(c->pool, holder_count(c, fragments)));
}

void add_slices(const Contraction *c, uint32_t array, Expr slice, const Fragments *fragments)
{
    ExprPool *pool = c->pool;
    int slices = c->tiling->slices, width = lane_width(fragments->lane);
    if (slices == 1) return;
    int64_t items = (c->item->high + 1) / slices, count = (int64_t)fragments->list.count;
    Expr lane = fragments->lane, is_later = expr_less(pool, expr_index(pool, 0), slice);
    Expr own = index_join(pool, index_remainder(pool, c->item, items), width, lane);
    const Fragment *list = fragments->list.items;
    write_barrier(c->writer);
    for (int64_t i = 0; i < count; i++) {
        Expr plane = index_offset(pool, index_scale(pool, slice, count), i - count);
        Expr address = index_join(pool, plane, items * width, own);
        emit_store(c->writer,
                   (Store){array, c->kernel->types.sum, is_later, address, list[i].value}, lane);
    }
    write_barrier(c->writer);
    write_return_if(c->writer, emit_scalar(c->writer, is_later));
    for (int64_t plane = 0; plane < (slices - 1) * count; plane++) {
        Expr other = load_sums(c, array, index_offset(pool, own, plane * items * width));
        Expr sum = list[plane % count].value;
        write_line(c->writer, "%s += %s;", sum->name, emit_vector(c->writer, other, lane));
    }
}

// Where the work-item of one share posts one of its fragments.
static Expr place_on_board(const Contraction *c, const Fragments *fragments, Expr board, Expr share,
                           size_t index)
{
    ExprPool *pool = c->pool;
    Expr at = index_join(pool, c->tile, c->tiling->split, share);
    at = index_join(pool, at, (int64_t)fragments->list.count, expr_index(pool, (int64_t)index));
    at = index_join(pool, at, holder_count(c, fragments), c->item);
    return index_join(pool, at, lane_width(fragments->lane), board);
}

// All the tile's work-groups but the last to get here return. It needs no fence: the last one finds
// the others' sums on the board, or soon will, since they are running and wait for nothing.
static void post_and_arrive(const Contraction *c, const Fragments *fragments, Expr board)
{
    Writer *writer = c->writer;
    const char *tile =
        emit_scalar(writer, expr_add(c->pool, writer_counters(writer, c->tiles), c->tile));
    writer_array(writer, "local", "arrivals", CLF_TYPE_INT32, 1, sizeof(int));
    write_line(writer, "int arrival = item == 0 ? atomic_inc(counters + %s) : 0;", tile);
    emit_if(writer, holds_fragments(c, fragments));
    for (size_t i = 0; i < fragments->list.count; i++)
        board_post(writer, place_on_board(c, fragments, board, c->share, i),
                   fragments->list.items[i].value, fragments->lane);
    write_close(writer);
    write_line(writer, "if (item == 0) *arrivals = arrival;");
    write_line(writer, "if (arrival == %d) counters[%s] = 0;", c->tiling->split - 1, tile);
    write_barrier(writer);
    write_return_if(writer, writer_format(writer, "*arrivals < %d", c->tiling->split - 1));
}

static Expr open_shares(const Contraction *c, int64_t at_once)
{
    Expr split = expr_index(c->pool, c->tiling->split);
    write_line(c->writer, "#pragma unroll %d", (int)min_of(at_once, split->value));
    return emit_loop(c->writer, "other", split, split);
}

// For the fragments from `first` on and before `end`.
static void take_in_shares(const Contraction *c, Fragments *fragments, Expr board, size_t first,
                           size_t end)
{
    enum { WORDS_IN_FLIGHT = 64 };
    Writer *writer = c->writer;
    Expr lane = fragments->lane;
    Fragment *list = fragments->list.items;
    int64_t at_once = WORDS_IN_FLIGHT / (int64_t)(end - first) / lane_width(lane);
    int depth = writer->depth;
    for (size_t i = first; i < end; i++)
        list[i].value = emit_accumulator(writer, zero_sum(c), lane);
    emit_if(writer, holds_fragments(c, fragments));
    board_open_look(writer, lane);
    for (size_t i = first; i < end; i++) emit_assignment(writer, list[i].value, zero_sum(c), lane);
    Expr share = open_shares(c, at_once);
    for (size_t i = first; i < end; i++) {
        Expr place = place_on_board(c, fragments, board, share, i);
        Expr sum = expr_add(c->pool, list[i].value, board_read(writer, place, sum_type(c), lane));
        emit_assignment(writer, list[i].value, sum, lane);
    }
    write_close_to(writer, depth + 1);
    share = open_shares(c, at_once);
    for (size_t i = first; i < end; i++)
        board_clear(writer, place_on_board(c, fragments, board, share, i), lane);
    write_close_to(writer, depth);
}

void add_shares(const Contraction *c, Fragments *fragments)
{
    enum { SUMS_AT_ONCE = 32 };
    const Tiling *tiling = c->tiling;
    if (tiling->split == 1) return;
    int64_t words = (int64_t)tiling->split * tiling->rows * tiling->columns;
    Expr board = board_declare(c->writer, index_scale(c->pool, c->tiles, words));
    post_and_arrive(c, fragments, board);
    int64_t count = (int64_t)fragments->list.count,
            at_once = SUMS_AT_ONCE / lane_width(fragments->lane);
    for (int64_t first = 0; first < count; first += at_once)
        take_in_shares(c, fragments, board, (size_t)first, (size_t)min_of(first + at_once, count));
}
