// A transpose on a GPU. A work-group computes a tile in the order of the loads, puts it into local
// memory, and stores it in the order of the stores.
#include "opencl/codegen/emit/items.h"
#include "opencl/codegen/skeletons.h"
#include "opencl/codegen/transpose.h"

#include "base/numbers.h"

enum {
    GROUP_SIZE = 256,
    TILE_ELEMENTS = 4096,
    TILE_SIDE = 64,
    SHORTEST_SIDE = 8, // the loads of fewer neighbours are coalesced (emit/coalesce.c)
};

typedef struct {
    Bindings others;
    Expr along_loads, along_stores; // which tile it is
    Expr item;
} LocalTile;

static void cut_sides(Transpose *t, const Kernel *kernel)
{
    int widest = (int)min_of(widest_vector(t->writer, kernel), SHORTEST_SIDE);
    t->loads.width = contiguous_width(t->writer, &t->loads.axes, t->load->operands[0],
                                      t->load->operands[1], widest);
    t->stores.width =
        contiguous_width(t->writer, &t->stores.axes, t->store->mask, t->store->address, widest);
    bool loads_less = t->loads.extent->high < t->stores.extent->high;
    TileSide *shorter = loads_less ? &t->loads : &t->stores;
    cut_side(shorter, TILE_SIDE);
    cut_side(loads_less ? &t->stores : &t->loads, TILE_ELEMENTS / shorter->size);
}

static LocalTile place_tile(const Transpose *t)
{
    ExprPool *pool = t->writer->pool;
    Expr group, at[3],
        counts[] = {axes_extent(pool, &t->others),
                    index_ceil_divide(pool, t->loads.extent, t->loads.size),
                    index_ceil_divide(pool, t->stores.extent, t->stores.size)};
    LocalTile tile = {0};
    write_launch(t->writer, index_product(pool, counts, 3), GROUP_SIZE, &group, &tile.item);
    index_unflatten(pool, group, counts, 3, at);
    axes_bind(pool, &t->others, at[0], &tile.others);
    tile.along_loads = at[1];
    tile.along_stores = at[2];
    return tile;
}

// The last tile overlaps the one before it, by whole vectors.
static void bind_side(ExprPool *pool, const TileSide *side, Expr tile, Expr place,
                      Bindings *bindings)
{
    Expr vector =
        tile_position(pool, tile, side->size / side->width, index_divide(pool, place, side->width),
                      index_divide(pool, side->extent, side->width));
    axes_bind(pool, &side->axes,
              index_join(pool, vector, side->width, index_remainder(pool, place, side->width)),
              bindings);
}

// An odd pitch puts the neighbours on either side into different banks.
static int pitch(const Transpose *t) { return t->loads.size | 1; }

// Opens a loop over the work-item's vectors along one side, and gives one's place in the array.
static Expr open_vectors(const Transpose *t, const LocalTile *tile, const TileSide *along,
                         Expr lane, Point *out_point)
{
    Writer *writer = t->writer;
    ExprPool *pool = writer->pool;
    bool is_loading = along == &t->loads;
    int64_t items = GROUP_SIZE, run = along->size / along->width;
    int64_t count = run * (is_loading ? t->stores.size : t->loads.size);
    Expr rounds = expr_index(pool, ceil_divide(count, items));
    write_line(writer, "#pragma unroll");
    Expr position = index_join(pool, emit_loop(writer, "round", rounds, rounds), items, tile->item);
    position = expr_minimum(pool, position, expr_index(pool, count - 1));
    Expr own = index_join(pool, index_remainder(pool, position, run), along->width, lane);
    Expr other = index_divide(pool, position, run);
    Expr loaded = is_loading ? own : other, stored = is_loading ? other : own;
    *out_point = (Point){tile->others, expr_bool(pool, true)};
    bind_side(pool, &t->loads, tile->along_loads, loaded, &out_point->bindings);
    bind_side(pool, &t->stores, tile->along_stores, stored, &out_point->bindings);
    return index_join(pool, stored, pitch(t), loaded);
}

static bool has_room(const Target *target)
{
    return target->has.local_memory && target->max_group_size >= GROUP_SIZE &&
           target->local_bytes >= 2 * (int64_t)TILE_ELEMENTS * (int64_t)sizeof(float);
}

bool write_local_transpose(Writer *writer, const Kernel *kernel)
{
    ExprPool *pool = writer->pool;
    Transpose t;
    if (!has_room(writer->target) || !find_transpose(writer, kernel, TILE_SIDE, &t) ||
        !expr_is(t.shared, 0) ||
        min_of(index_typical(t.loads.extent), index_typical(t.stores.extent)) < SHORTEST_SIDE)
        return false;
    cut_sides(&t, kernel);
    LocalTile tile = place_tile(&t);
    uint32_t array = writer_array(writer, "local", "tile", CLF_TYPE_FLOAT32,
                                  (int64_t)t.stores.size * pitch(&t), CACHE_LINE);
    Store store = *t.store;
    Point point;
    Expr lane = writer_lane(writer, t.loads.width);
    Expr place = open_vectors(&t, &tile, &t.loads, lane, &point);
    array_store(writer, array, place, expr_substitute(pool, store.value, &point.bindings), lane);
    write_close(writer);
    write_barrier(writer);

    lane = writer_lane(writer, t.stores.width);
    store.value = array_load(pool, array, open_vectors(&t, &tile, &t.stores, lane, &point));
    emit_stores(writer, &store, 1, &point, 1, lane);
    writer->code->description =
        writer_format(writer, "map, turning tiles of %d x %d", t.stores.size, t.loads.size);
    return true;
}
