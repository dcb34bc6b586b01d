#include "opencl/codegen/contraction/epilogue.h"

#include "base/numbers.h"
#include "opencl/codegen/contraction/patch.h"
#include "opencl/codegen/contraction/row_results.h"

static void prefetch(const Contraction *c, Expr load)
{
    enum { LINE_BYTES = 128 };
    ExprPool *pool = c->pool;
    bool has_rows = expr_uses(load, c->row);
    int64_t line = LINE_BYTES / element_size(load->storage);
    int64_t lines = ceil_divide(c->tiling->columns, line),
            count = lines * (has_rows ? c->tiling->rows : 1);
    for (int64_t first = 0; first < count; first += c->item->high + 1) {
        Expr position = index_offset(pool, c->item, first);
        Expr column = column_at(c, index_scale(pool, index_remainder(pool, position, lines), line));
        Bindings bindings = {0};
        bind_variable(&bindings, c->batch, c->own_batch);
        bind_variable(&bindings, c->row, row_at(c, index_divide(pool, position, lines)));
        bind_variable(&bindings, c->column, column);
        Expr mask = expr_and(pool, expr_less(pool, position, expr_index(pool, count)),
                             expr_less(pool, column, c->columns));
        emit_prefetch(c->writer, has_rows ? "L2" : "L1",
                      expr_guard(pool, mask, expr_substitute(pool, load, &bindings)));
    }
}

ExprList epilogue_loads(const Contraction *c)
{
    ExprList all = {0}, known = {0};
    for (size_t i = 0; i < c->kernel->stores.count; i++)
        expr_collect(c->pool, c->stores[i].value, OP_LOAD, &all);
    for (size_t i = 0; i < all.count; i++) {
        Expr load = all.items[i];
        if (!load->operands[0]->has_data && !(load->variables & RESULT_VARIABLES) &&
            runs_along_columns(c, load->operands[1]))
            ARRAY_PUSH(c->pool->arena, &known, load);
    }
    return known;
}

void prefetch_for_epilogue(const Contraction *c)
{
    if (!c->writer->target->has.prefetch) return;
    ExprList loads = epilogue_loads(c);
    for (size_t i = 0; i < loads.count; i++) prefetch(c, loads.items[i]);
}

bool needs_pairs(const Contraction *c)
{
    bool needs = c->kernel->is_interleaved;
    for (const Store *store = c->stores; store < c->stores + c->kernel->stores.count; store++)
        needs |= (store->mask->variables | store->address->variables | store->value->variables) &
                 partner_sum(c->pool)->variables;
    for (int i = 0; i < c->row_result_count; i++)
        needs |= expr_uses(c->row_results[i].body, partner_sum(c->pool));
    return needs;
}

// Every `step`th of the fragment's sums, with the lowest bit of their places flipped or not.
static Expr pick_sums(const Contraction *c, const Fragment *fragment, Expr lane, int step, int flip)
{
    Writer *writer = c->writer;
    int width = lane_width(lane);
    Text picked = {.arena = c->pool->arena};
    text_print(&picked, "%s.s", fragment->value->name);
    for (int i = 0; i < width; i++) text_print(&picked, "%x", i * step ^ flip);
    const char *name = write_declaration(writer, type_name(writer, TYPE_FLOAT, width), "sums",
                                         text_string(&picked));
    return expr_register(c->pool, TYPE_FLOAT, name, width > 1 ? lane : NULL);
}

// Where the stores happen. Interleaved columns make two points of a fragment, each with every
// other one of its sums.
typedef struct {
    Point *points;
    size_t count;
    int step; // points for each fragment
    Expr lane;
} Epilogue;

static Epilogue place_epilogue(const Contraction *c, const Fragments *fragments)
{
    ExprPool *pool = c->pool;
    INVARIANT(pool->arena, !needs_pairs(c) || lane_width(fragments->lane) > 1);
    Epilogue e = {.step = c->kernel->is_interleaved ? 2 : 1};
    e.lane = writer_lane(c->writer, lane_width(fragments->lane) / e.step);
    e.points = ARENA_NEW(pool->arena, Point, fragments->list.count * (size_t)e.step);
    for (size_t i = 0; i < fragments->list.count; i++)
        for (int parity = 0; parity < e.step; parity++) {
            const Fragment *fragment = &fragments->list.items[i];
            Expr first = index_offset(pool, fragment->column, parity);
            Expr column = column_at(c, index_join(pool, e.lane, e.step, first));
            Point *point = &e.points[e.count++];
            point->mask = expr_less(pool, column, c->columns);
            bind_variable(&point->bindings, c->batch, c->own_batch);
            bind_variable(&point->bindings, c->row, row_at(c, fragment->row));
            bind_variable(&point->bindings, c->column, column);
        }
    return e;
}

void load_for_epilogue(const Contraction *c, const Fragments *fragments)
{
    Epilogue e = place_epilogue(c, fragments);
    for (size_t i = 0; i < e.count; i++)
        for (const Store *store = c->stores; store < c->stores + c->kernel->stores.count; store++)
            load_for_store(c->writer, *store, &e.points[i], e.lane);
}

void write_epilogue(const Contraction *c, Fragments *fragments)
{
    add_shares(c, fragments);
    Epilogue e = place_epilogue(c, fragments);
    bool has_pairs = needs_pairs(c);
    for (size_t i = 0; i < e.count; i++) {
        const Fragment *fragment = &fragments->list.items[i / (size_t)e.step];
        Bindings *bindings = &e.points[i].bindings;
        int parity = (int)i % e.step;
        bind_variable(bindings, c->kernel->results[0].variable,
                      e.step > 1 ? pick_sums(c, fragment, e.lane, 2, parity) : fragment->value);
        if (has_pairs)
            bind_variable(bindings, partner_sum(c->pool),
                          pick_sums(c, fragment, e.lane, e.step, !parity));
    }
    Expr holds = holds_fragments(c, fragments);
    int depth = c->writer->depth;
    if (!expr_is(holds, true)) emit_if(c->writer, holds);
    if (c->kernel->reduces_rows)
        store_with_row_results(c, fragments, e.points);
    else if (c->kernel->window)
        store_through_window(c, fragments, e.points);
    else
        emit_stores(c->writer, c->stores, c->kernel->stores.count, e.points, e.count, e.lane);
    write_close_to(c->writer, depth);
}
