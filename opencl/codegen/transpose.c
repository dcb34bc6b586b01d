// A map that reads along one axis and stores along another. Taken element by element, it would use
// a few bytes of each line of the cache on one of the two sides. So a work-group computes a tile in
// the order of the loads, puts it into local memory, and stores it in the order of the stores.
#include "opencl/codegen/emit/items.h"
#include "opencl/codegen/skeletons.h"

#include "base/numbers.h"

enum {
    GROUP_SIZE = 256,
    TILE_ELEMENTS = 4096,
    TILE_SIDE = 64,
    SHORTEST_SIDE = 8,         // the loads of fewer neighbours are coalesced (emit/coalesce.c)
    FEWEST_ELEMENTS = 1 << 16, // fewer stay in the caches, and make too few tiles
};

// The axes along which the loads or the stores are contiguous, as one.
typedef struct {
    Axes axes;
    Expr extent, tile;
    int width, size; // of a vector, and of a tile
} TileSide;

typedef struct {
    Writer *writer;
    const Store *store;
    TileSide loads, stores;
    Bindings others; // the remaining axes
    Expr item;
    uint32_t array;
} Transpose;

static bool axes_hold(const Axes *axes, Expr variable)
{
    for (int i = 0; i < axes->count; i++)
        if (axes->variables[i] == variable) return true;
    return false;
}

// Adds the axis that continues the side in memory, if one does that is not `taken`.
static bool extend(ExprPool *pool, TileSide *side, const Axes *all, Expr address, const Axes *taken)
{
    Expr extent = axes_extent(pool, &side->axes);
    if (!expr_is_constant(extent) || extent->value >= TILE_SIDE) return false;
    for (int i = 0; i < all->count; i++) {
        Expr axis = all->variables[i];
        if (axes_hold(taken, axis) || index_stride(pool, address, axis) != extent->value) continue;
        Axes longer = {1, {axis}};
        for (int j = 0; j < side->axes.count; j++) axes_add(&longer, side->axes.variables[j]);
        side->axes = longer;
        side->extent = axes_extent(pool, &longer);
        return true;
    }
    return false;
}

// The one load that differs along every axis, or NULL.
static Expr only_full_load(ExprPool *pool, const Kernel *kernel)
{
    ExprList loads = {0};
    expr_collect(pool, kernel->stores.items->value, OP_LOAD, &loads);
    Expr found = NULL;
    for (size_t i = 0; i < loads.count; i++) {
        bool is_full = true;
        for (int j = 0; j < kernel->outer.count; j++)
            is_full &= expr_uses(loads.items[i]->operands[1], kernel->outer.variables[j]);
        if (is_full && found) return NULL;
        if (is_full) found = loads.items[i];
    }
    return found;
}

// Where the extent is known, its tiles are about equal.
static void cut(TileSide *side, int64_t most)
{
    int64_t vectors = ceil_divide(side->extent->high, side->width), each = most / side->width;
    side->size = (int)ceil_divide(vectors, ceil_divide(vectors, each)) * side->width;
}

static bool find_sides(Transpose *t, const Kernel *kernel)
{
    ExprPool *pool = t->writer->pool;
    const Axes *all = &kernel->outer;
    Expr load = only_full_load(pool, kernel), address = t->store->address;
    if (!load || !extend(pool, &t->stores, all, address, &t->loads.axes) ||
        !extend(pool, &t->loads, all, load->operands[1], &t->stores.axes))
        return false;
    // By turns, since both sides may want the same axis.
    for (bool grows = true; grows;) {
        grows = extend(pool, &t->loads, all, load->operands[1], &t->stores.axes);
        grows |= extend(pool, &t->stores, all, address, &t->loads.axes);
    }
    if (min_of(index_typical(t->loads.extent), index_typical(t->stores.extent)) < SHORTEST_SIDE)
        return false;
    int widest = (int)min_of(widest_vector(t->writer, kernel), SHORTEST_SIDE);
    t->loads.width =
        contiguous_width(t->writer, &t->loads.axes, load->operands[0], load->operands[1], widest);
    t->stores.width = contiguous_width(t->writer, &t->stores.axes, t->store->mask, address, widest);
    bool loads_less = t->loads.extent->high < t->stores.extent->high;
    TileSide *shorter = loads_less ? &t->loads : &t->stores;
    cut(shorter, TILE_SIDE);
    cut(loads_less ? &t->stores : &t->loads, TILE_ELEMENTS / shorter->size);
    return true;
}

static Expr vector_count(ExprPool *pool, const TileSide *side)
{
    return index_divide(pool, side->extent, side->width);
}

static void place_tile(Transpose *t, const Axes *all)
{
    Writer *writer = t->writer;
    ExprPool *pool = writer->pool;
    Axes others = {0};
    for (int i = 0; i < all->count; i++)
        if (!axes_hold(&t->loads.axes, all->variables[i]) &&
            !axes_hold(&t->stores.axes, all->variables[i]))
            axes_add(&others, all->variables[i]);
    Expr group, at[3],
        counts[] = {axes_extent(pool, &others),
                    index_ceil_divide(pool, t->loads.extent, t->loads.size),
                    index_ceil_divide(pool, t->stores.extent, t->stores.size)};
    t->item = expr_index(pool, 0);
    if (target_is_cpu(writer->target)) {
        open_items(writer, counts, 3, at);
    } else {
        write_launch(writer, index_product(pool, counts, 3), GROUP_SIZE, &group, &t->item);
        index_unflatten(pool, group, counts, 3, at);
    }
    axes_bind(pool, &others, at[0], &t->others);
    t->loads.tile = at[1];
    t->stores.tile = at[2];
}

// The last tile overlaps the one before it, by whole vectors.
static void bind_side(ExprPool *pool, const TileSide *side, Expr place, Bindings *bindings)
{
    Expr vector = tile_position(pool, side->tile, side->size / side->width,
                                index_divide(pool, place, side->width), vector_count(pool, side));
    axes_bind(pool, &side->axes,
              index_join(pool, vector, side->width, index_remainder(pool, place, side->width)),
              bindings);
}

// On a GPU, an odd pitch puts the neighbours on either side into different banks.
static int pitch(const Transpose *t) { return t->loads.size | !target_is_cpu(t->writer->target); }

// Opens a loop over the work-item's vectors along one side, and gives one's place in the array.
static Expr open_vectors(const Transpose *t, const TileSide *along, Expr lane, Point *out_point)
{
    Writer *writer = t->writer;
    ExprPool *pool = writer->pool;
    bool is_loading = along == &t->loads;
    int64_t items = t->item->high + 1, run = along->size / along->width;
    int64_t count = run * (is_loading ? t->stores.size : t->loads.size);
    Expr rounds = expr_index(pool, ceil_divide(count, items));
    if (items > 1) write_line(writer, "#pragma unroll");
    Expr position = index_join(pool, emit_loop(writer, "round", rounds, rounds), items, t->item);
    position = expr_minimum(pool, position, expr_index(pool, count - 1));
    Expr own = index_join(pool, index_remainder(pool, position, run), along->width, lane);
    Expr other = index_divide(pool, position, run);
    Expr loaded = is_loading ? own : other, stored = is_loading ? other : own;
    *out_point = (Point){t->others, expr_bool(pool, true)};
    bind_side(pool, &t->loads, loaded, &out_point->bindings);
    bind_side(pool, &t->stores, stored, &out_point->bindings);
    return index_join(pool, stored, pitch(t), loaded);
}

static bool has_room(const Target *target)
{
    return target_is_cpu(target) ||
           (target->has.local_memory && target->max_group_size >= GROUP_SIZE &&
            target->local_bytes >= 2 * (int64_t)TILE_ELEMENTS * (int64_t)sizeof(float));
}

bool write_transpose(Writer *writer, const Kernel *kernel)
{
    ExprPool *pool = writer->pool;
    Transpose t = {writer, kernel->stores.items};
    Store store = *t.store;
    if (kernel->stores.count > 1 || kernel->runs_once || !expr_is(store.mask, true) ||
        store.address->has_data || store.value->type != TYPE_FLOAT || !has_room(writer->target) ||
        index_typical(axes_extent(pool, &kernel->outer)) < FEWEST_ELEMENTS ||
        !find_sides(&t, kernel))
        return false;
    place_tile(&t, &kernel->outer);
    bool is_cpu = target_is_cpu(writer->target);
    t.array = writer_array(writer, is_cpu ? "private" : "local", "tile", CLF_TYPE_FLOAT32,
                           (int64_t)t.stores.size * pitch(&t), CACHE_LINE);
    Point point;
    Expr lane = writer_lane(writer, t.loads.width);
    Expr place = open_vectors(&t, &t.loads, lane, &point);
    array_store(writer, t.array, place, expr_substitute(pool, store.value, &point.bindings), lane);
    write_close(writer);
    if (!is_cpu) write_barrier(writer);

    lane = writer_lane(writer, t.stores.width);
    store.value = array_load(pool, t.array, open_vectors(&t, &t.stores, lane, &point));
    emit_stores(writer, &store, 1, &point, 1, lane);
    writer->code->description =
        writer_format(writer, "map, turning tiles of %d x %d", t.stores.size, t.loads.size);
    return true;
}
