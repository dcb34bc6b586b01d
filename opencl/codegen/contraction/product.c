#include "opencl/codegen/contraction/product.h"

#include "base/numbers.h"
#include "opencl/codegen/emit/items.h"

#include <math.h>

// One variable for several axes. Flattening before tiling lets the digits of a dense tensor's
// address join again: a 1x1 convolution becomes a plain matrix product.
static Expr flatten(Writer *writer, const Axes *axes, Bindings *bindings)
{
    Expr variable = writer_variable(writer, NULL, axes_extent(writer->pool, axes));
    axes_bind(writer->pool, axes, variable, bindings);
    return variable;
}

// The same for rows whose lines have spare ones (taps.h).
static void flatten_padded_rows(Contraction *c, Bindings *bindings)
{
    ExprPool *pool = c->pool;
    Axes lines = c->kernel->rows;
    Expr pixel = lines.variables[--lines.count], length = c->taps.padded_line;
    c->rows = expr_multiply(pool, axes_extent(pool, &lines), length);
    c->row = writer_variable(c->writer, NULL, c->rows);
    axes_bind(pool, &lines, expr_divide(pool, c->row, length), bindings);
    bind_variable(bindings, pixel, expr_remainder(pool, c->row, length));
}

// A spare row stores nothing, and checks no index. It loads what the line's last real row does,
// which needs no mask, so that rows still share their loads of a bias.
static void flatten_stores(Contraction *c, Bindings flat)
{
    ExprPool *pool = c->pool;
    const Kernel *kernel = c->kernel;
    Expr is_real = expr_bool(pool, true);
    if (c->taps.count) {
        Expr *pixel = &flat.of[axes_last(&kernel->rows)->id];
        is_real = expr_less(pool, *pixel, c->taps.line);
        *pixel = expr_minimum(pool, *pixel, index_offset(pool, c->taps.line, -1));
    }
    c->stores = arena_copy(pool->arena, kernel->stores.items, kernel->stores.count, sizeof(Store));
    for (Store *store = c->stores; store < c->stores + kernel->stores.count; store++) {
        Expr *parts[] = {&store->mask, &store->address, &store->value};
        for (size_t i = 0; i < COUNT_OF(parts); i++) {
            ExprList checks = {0};
            *parts[i] = expr_substitute(pool, *parts[i], &flat);
            expr_collect(pool, *parts[i], OP_CHECK, &checks);
            if (checks.count) *parts[i] = expr_restrict(pool, is_real, *parts[i]);
        }
        store->mask = expr_and(pool, store->mask, is_real);
    }
}

Contraction as_matrices(Writer *writer, const Kernel *kernel, const Tiling *tiling)
{
    ExprPool *pool = writer->pool;
    Bindings flat = {0};
    Contraction c = {writer, pool, kernel, tiling};
    c.batch = flatten(writer, &kernel->outer, &flat);
    if (tiling->taps) {
        c.taps = kernel_taps(pool, kernel);
        flatten_padded_rows(&c, &flat);
    } else {
        c.row = flatten(writer, &kernel->rows, &flat);
        c.rows = axes_extent(pool, &kernel->rows);
    }
    c.column = flatten(writer, &kernel->columns, &flat);
    c.inner = flatten(writer, &kernel->inner, &flat);
    c.columns = axes_extent(pool, &kernel->columns);
    c.depth = axes_extent(pool, &kernel->inner);
    c.tile_counts[0] = axes_extent(pool, &kernel->outer);
    c.tile_counts[1] = index_ceil_divide(pool, c.rows, tiling->rows);
    c.tile_counts[2] = index_ceil_divide(pool, c.columns, tiling->columns);
    c.tiles = index_product(pool, c.tile_counts, COUNT_OF(c.tile_counts));
    c.steps = index_ceil_divide(pool, c.depth, tiling_stride(tiling));
    c.operands[LEFT] = expr_substitute(pool, kernel->left, &flat);
    c.operands[RIGHT] = expr_substitute(pool, kernel->right, &flat);
    flatten_stores(&c, flat);
    return c;
}

// How many tiles wide a band is, or 0 for no bands. The tiles that run together then make about a
// square, and so fetch the least.
static int64_t band_width(const Contraction *c)
{
    const Target *target = c->writer->target;
    const Tiling *tiling = c->tiling;
    double right_bytes = (double)index_typical(c->depth) * (double)index_typical(c->columns) *
                         element_size(c->kernel->types.right);
    if (target_is_cpu(target) || right_bytes <= target->family->cached_bytes ||
        expr_is(c->tile_counts[1], 1))
        return 0;
    int64_t width = lround(sqrt((double)target->compute_units * tiling->rows / tiling->columns));
    return index_typical(c->tile_counts[2]) > width ? width : 0;
}

// Takes a row and a column of tiles to those that have the same place in the order of bands: down
// one band of columns, and then down the next. The last may be narrower.
static void walk_in_bands(const Contraction *c, int64_t width, Expr *row, Expr *column)
{
    ExprPool *pool = c->pool;
    c->writer->walks_in_bands = true;
    Expr place = index_flatten(pool, (Expr[]){*row, *column}, c->tile_counts + 1, 2);
    Expr area = index_scale(pool, c->tile_counts[1], width);
    Expr first = index_scale(pool, expr_divide(pool, place, area), width);
    Expr within = expr_remainder(pool, place, area);
    Expr is_narrow = expr_less(pool, c->tile_counts[2], index_offset(pool, first, width));
    Expr narrow =
        expr_maximum(pool, index_remainder(pool, c->tile_counts[2], width), expr_index(pool, 1));
    *row = expr_select(pool, is_narrow, expr_divide(pool, within, narrow),
                       index_divide(pool, within, width));
    *column = expr_add(pool, first,
                       expr_select(pool, is_narrow, expr_remainder(pool, within, narrow),
                                   index_remainder(pool, within, width)));
}

// Neighbouring work-groups share their rows, which then come from the cache.
void enter_tile(Contraction *c, Expr position)
{
    static const char *const names[] = {"batch", "row_tile", "column_tile", "share"};
    enum { COUNT = 4 };
    ExprPool *pool = c->pool;
    const Tiling *tiling = c->tiling;
    Expr at[COUNT], extents[COUNT] = {c->tile_counts[0], c->tile_counts[1], c->tile_counts[2],
                                      expr_index(pool, tiling->split)};
    index_unflatten(pool, position, extents, COUNT, at);
    int64_t band = band_width(c);
    if (band) walk_in_bands(c, band, &at[1], &at[2]);
    for (int i = 0; i < COUNT; i++)
        at[i] = write_variable(c->writer, names[i], extents[i], emit_scalar(c->writer, at[i]));
    c->own_batch = at[0];
    c->row_tile = at[1];
    c->column_tile = at[2];
    c->share = at[3];
    c->tile = index_divide(pool, position, tiling->split);
}

static int64_t tap_depth(const Contraction *c)
{
    return variable_extent(axes_last(&c->kernel->inner))->value;
}

Expr step_start(const Contraction *c, Expr step)
{
    ExprPool *pool = c->pool;
    Expr among_all = expr_add(pool, expr_multiply(pool, c->share, c->steps), step);
    Expr start = index_scale(pool, among_all, c->tiling->depth);
    if (!c->taps.count) return start;
    return index_join(pool, index_divide(pool, start, tap_depth(c)), tap_depth(c) * c->taps.count,
                      index_remainder(pool, start, tap_depth(c)));
}

Expr at_tap(const Contraction *c, Expr inner, Expr tap)
{
    return c->taps.count ? index_join(c->pool, tap, tap_depth(c), inner) : inner;
}

uint32_t private_sums(const Contraction *c, const char *name, int64_t lines, int length)
{
    return writer_array(c->writer, "private", name, c->kernel->types.sum, lines * length,
                        CACHE_LINE);
}

Expr load_sums(const Contraction *c, uint32_t array, Expr address)
{
    return expr_load(c->pool, array, c->kernel->types.sum, expr_bool(c->pool, true), address);
}

void write_multiply_add(Writer *writer, ExprType type, int width, const char *sum, const char *left,
                        const char *right)
{
    if (type == TYPE_FLOAT) {
        write_line(writer, "%s += %s * %s;", sum, left, right);
        return;
    }
    const Target *target = writer->target;
    const char *function = "dot", *words = type_name(writer, type, width);
    writer->code->libraries |= LIBRARY_BLOCKS;
    if (target_is_cpu(target)) {
        writer->code->libraries |= LIBRARY_CPU_DOTS;
        function = target->byte_dots == BYTE_DOTS_QUADS ? "quad_dot" : "wide_dot";
    }
    write_line(writer, "%s = %s_%s((%s)(%s), %s, %s);", sum, function, words, words, left, right,
               sum);
}

static int terms_in_step(const Contraction *c) { return c->tiling->depth / c->tiling->slices; }

bool carries_sums(const Contraction *c)
{
    enum { LONGEST_PLAIN_SUM = 5120 }; // off by 5e-5 at worst
    return sum_type(c) == TYPE_FLOAT && c->steps->high > LONGEST_PLAIN_SUM / terms_in_step(c);
}

void carry_after_step(const Contraction *c, const Carry *carry, Expr step)
{
    enum { TERMS_BETWEEN_CARRIES = 512 };
    carry_periodically(carry, step, TERMS_BETWEEN_CARRIES / terms_in_step(c));
}

static Expr row_at(const Contraction *c, Expr row)
{
    return tile_position(c->pool, c->row_tile, c->tiling->rows, row, c->rows);
}

// A halo past the last row wraps round to the first, which is the same padding or is not used.
static Expr line_at(const Contraction *c, Expr line)
{
    if (!c->taps.count) return row_at(c, line);
    Expr first = row_at(c, expr_index(c->pool, 0));
    return expr_remainder(c->pool, expr_add(c->pool, first, line), c->rows);
}

static Expr column_at(const Contraction *c, Expr column)
{
    return index_join(c->pool, c->column_tile, c->tiling->columns, column);
}

static Expr is_below(ExprPool *pool, Expr position, Expr extent, int multiple)
{
    return expr_less(pool, position, index_round_up(pool, extent, multiple));
}

Expr operand_at(const Contraction *c, Side side, Expr index, Expr inner)
{
    ExprPool *pool = c->pool;
    WeightPacking padding = {1, 1};
    if (side == RIGHT && c->kernel->right_is_packed)
        padding = packing_for(c->writer->target, c->kernel->types);
    Expr mask = is_below(pool, inner, c->depth, padding.inner_multiple);
    Bindings bindings = {0};
    bind_variable(&bindings, c->batch, c->own_batch);
    bind_variable(&bindings, c->inner, inner);
    if (side == LEFT) {
        bind_variable(&bindings, c->row, line_at(c, index));
    } else {
        bind_variable(&bindings, c->column, column_at(c, index));
        mask = expr_and(pool, mask, is_below(pool, column_at(c, index), c->columns, padding.panel));
    }
    Expr value = expr_substitute(pool, c->operands[side], &bindings);
    // Any word times the right's zeros is 0.
    bool may_be_any = side == LEFT && sum_type(c) == TYPE_INT;
    return (may_be_any ? expr_restrict : expr_guard)(pool, mask, value);
}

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

bool runs_along_inner(const Contraction *c, Side side)
{
    Expr operand = expr_unfilled(c->operands[side]);
    return operand->op == OP_LOAD && index_stride(c->pool, operand->operands[1], c->inner) == 1;
}

bool runs_along_columns(const Contraction *c, Expr address)
{
    return !expr_is_constant(c->column) && !address->has_data &&
           index_stride(c->pool, address, c->column) == 1;
}

ExprList epilogue_loads(const Contraction *c)
{
    ExprList all = {0}, known = {0};
    for (size_t i = 0; i < c->kernel->stores.count; i++)
        expr_collect(c->pool, c->stores[i].value, OP_LOAD, &all);
    for (size_t i = 0; i < all.count; i++) {
        Expr load = all.items[i];
        if (!load->operands[0]->has_data && !expr_uses(load, c->kernel->results[0].variable) &&
            !expr_uses(load, partner_sum(c->pool)) && runs_along_columns(c, load->operands[1]))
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

static Expr partial_address(const Contraction *c, const Fragments *fragments, Expr share,
                            size_t index)
{
    ExprPool *pool = c->pool;
    Expr at = index_join(pool, c->tile, c->tiling->split, share);
    at = index_join(pool, at, (int64_t)fragments->list.count, expr_index(pool, (int64_t)index));
    at = index_join(pool, at, holder_count(c, fragments), c->item);
    return index_join(pool, at, lane_width(fragments->lane), fragments->lane);
}

// All work-groups of the tile but the last to arrive return here.
static void write_arrival(const Contraction *c)
{
    Writer *writer = c->writer;
    const char *tile = emit_scalar(writer, c->tile);
    writer_use_counters(writer, c->tiles);
    writer_array(writer, "local", "is_last", CLF_TYPE_INT32, 1, sizeof(int));
    write_line(writer, "barrier(CLK_GLOBAL_MEM_FENCE);");
    write_open(writer, "if (item == 0)");
    if (writer->target->has.inline_ptx) {
        write_line(writer, "*is_last = count_arrival(counters + %s, %d);", tile, c->tiling->split);
    } else {
        write_line(writer, "mem_fence(CLK_GLOBAL_MEM_FENCE);");
        write_line(writer, "*is_last = atomic_inc(counters + %s) == %d;", tile,
                   c->tiling->split - 1);
        write_line(writer, "if (*is_last) atomic_xchg(counters + %s, 0);", tile);
        write_line(writer, "mem_fence(CLK_GLOBAL_MEM_FENCE);");
    }
    write_close(writer);
    write_line(writer, "barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);");
    write_return_if(writer, "!*is_last");
}

// Sums that take half the registers leave room for one share. Two spill a little, which is kept
// only where the cost model was fitted with it.
static int shares_in_flight(const Contraction *c, const Fragments *fragments)
{
    const GpuFamily *family = c->writer->target->family;
    int64_t sums = (int64_t)fragments->list.count * lane_width(fragments->lane);
    if (2 * sums >= family->item_registers && !family->is_fitted) return 1;
    return fragments->list.count > 4 ? 2 : 4;
}

// Whichever work-group is last adds the shares in their own order, so results repeat bit for bit.
static void add_shares(const Contraction *c, Fragments *fragments)
{
    Writer *writer = c->writer;
    ExprPool *pool = c->pool;
    const Tiling *tiling = c->tiling;
    Expr lane = fragments->lane, holds = holds_fragments(c, fragments),
         split = expr_index(pool, tiling->split);
    Fragment *list = fragments->list.items;
    uint32_t partials = writer_workspace(
        writer, c->kernel->types.sum,
        index_scale(pool, c->tiles, (int64_t)tiling->split * tiling->rows * tiling->columns));
    for (size_t i = 0; i < fragments->list.count; i++) {
        Expr address = partial_address(c, fragments, c->share, i);
        emit_store(writer, (Store){partials, c->kernel->types.sum, holds, address, list[i].value},
                   lane);
    }
    write_arrival(c);
    for (size_t i = 0; i < fragments->list.count; i++)
        list[i].value = emit_accumulator(writer, zero_sum(c), lane);
    write_line(writer, "#pragma unroll %d", shares_in_flight(c, fragments));
    Expr other = emit_loop(writer, "other", split, split);
    for (size_t i = 0; i < fragments->list.count; i++) {
        Expr partial = expr_load(pool, partials, c->kernel->types.sum, holds,
                                 partial_address(c, fragments, other, i));
        emit_assignment(writer, list[i].value, expr_add(pool, list[i].value, partial), lane);
    }
    write_close(writer);
}

bool needs_pairs(const Contraction *c)
{
    bool needs = c->kernel->is_interleaved;
    for (const Store *store = c->stores; store < c->stores + c->kernel->stores.count; store++)
        needs |= (store->mask->variables | store->address->variables | store->value->variables) &
                 partner_sum(c->pool)->variables;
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
    if (c->tiling->split > 1) add_shares(c, fragments);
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
    emit_stores(c->writer, c->stores, c->kernel->stores.count, e.points, e.count, e.lane);
    write_close_to(c->writer, depth);
}
