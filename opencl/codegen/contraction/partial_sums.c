#include "opencl/codegen/contraction/partial_sums.h"

#include "base/numbers.h"
#include "opencl/codegen/contraction/board.h"
#include "opencl/codegen/emit/items.h"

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

// Where the work-item posts one of its fragments, for each share but the last.
static Expr place_on_board(const Contraction *c, const Fragments *fragments, Expr board, Expr share,
                           size_t index)
{
    ExprPool *pool = c->pool;
    Expr at = index_join(pool, c->tile, c->tiling->split - 1, share);
    at = index_join(pool, at, (int64_t)fragments->list.count, expr_index(pool, (int64_t)index));
    at = index_join(pool, at, holder_count(c, fragments), c->item);
    return index_join(pool, at, lane_width(fragments->lane), board);
}

static Expr open_other_shares(const Contraction *c)
{
    Expr others = expr_index(c->pool, c->tiling->split - 1);
    write_line(c->writer, "#pragma unroll");
    return emit_loop(c->writer, "other", others, others);
}

// For the fragments from `first` on and before `end`.
static void take_in_shares(const Contraction *c, Fragments *fragments, Expr board, size_t first,
                           size_t end)
{
    Writer *writer = c->writer;
    Expr lane = fragments->lane, *own = ARENA_NEW(c->pool->arena, Expr, end);
    Fragment *list = fragments->list.items;
    int depth = writer->depth;
    for (size_t i = first; i < end; i++) {
        own[i] = list[i].value;
        list[i].value = emit_accumulator(writer, own[i], lane);
    }
    emit_if(writer, holds_fragments(c, fragments));
    board_open_look(writer, lane);
    for (size_t i = first; i < end; i++) emit_assignment(writer, list[i].value, own[i], lane);
    Expr other = open_other_shares(c);
    for (size_t i = first; i < end; i++) {
        Expr place = place_on_board(c, fragments, board, other, i);
        Expr sum = expr_add(c->pool, list[i].value, board_read(writer, place, sum_type(c), lane));
        emit_assignment(writer, list[i].value, sum, lane);
    }
    write_close_to(writer, depth + 1);
    other = open_other_shares(c);
    for (size_t i = first; i < end; i++)
        board_clear(writer, place_on_board(c, fragments, board, other, i), lane);
    write_close_to(writer, depth);
}

// The last share takes in the others'. Their tickets are earlier, so they have started, and they
// wait for nothing.
void add_shares(const Contraction *c, Fragments *fragments)
{
    // All of a look's loads are in flight together, each in a register of its own.
    enum { SUMS_AT_ONCE = 32, WORDS_AT_ONCE = 80 };
    Writer *writer = c->writer;
    ExprPool *pool = c->pool;
    int64_t others = c->tiling->split - 1;
    if (!others) return;
    number_by_tickets(writer);
    int64_t words = others * c->tiling->rows * c->tiling->columns;
    Expr board = board_declare(writer, index_scale(pool, c->tiles, words));
    Expr is_other = expr_less(pool, c->share, expr_index(pool, others));
    emit_if(writer, expr_and(pool, is_other, holds_fragments(c, fragments)));
    for (size_t i = 0; i < fragments->list.count; i++)
        board_post(writer, place_on_board(c, fragments, board, c->share, i),
                   fragments->list.items[i].value, fragments->lane);
    write_close(writer);
    write_return_if(writer, emit_scalar(writer, is_other));
    int64_t sums = min_of(SUMS_AT_ONCE, WORDS_AT_ONCE / others);
    int64_t count = (int64_t)fragments->list.count,
            at_once = max_of(sums / lane_width(fragments->lane), 1);
    for (int64_t first = 0; first < count; first += at_once)
        take_in_shares(c, fragments, board, (size_t)first, (size_t)min_of(first + at_once, count));
}
