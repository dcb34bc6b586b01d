// A transpose on a CPU. A work-item computes a tile in the order of the loads, into an array that
// stays in the first-level cache, and stores it in the order of the stores. Where both sides share
// their last axis, there is nothing to turn, and no array.
//
// A tile's lines lie too far apart for the CPU's own prefetcher, so each asks for its counterpart
// in the next tile.
#include "opencl/codegen/emit/items.h"
#include "opencl/codegen/skeletons.h"
#include "opencl/codegen/transpose.h"

#include "base/numbers.h"

enum {
    TILE_ELEMENTS = 4096,
    TILE_SIDE = 64,
    LONGEST_LINE = 128, // of a tile; more hints at once only wait for each other
    ENOUGH = 256,       // elements in a side, for few of its tiles to overlap
};

typedef struct {
    Bindings others;
    Expr first_load, first_store; // its corner, along each side
} Tile;

static Expr tile_count(ExprPool *pool, const TileSide *side)
{
    return index_ceil_divide(pool, side->extent, side->size);
}

// A tile is never longer than its side, which may change.
static Expr tile_length(ExprPool *pool, const TileSide *side)
{
    return expr_minimum(pool, side->extent, expr_index(pool, side->size));
}

// The last tile of a side overlaps the one before it.
static Expr tile_start(Writer *writer, const char *name, const TileSide *side, Expr tile)
{
    ExprPool *pool = writer->pool;
    Expr start = tile_position(pool, tile, side->size, expr_index(pool, 0), side->extent);
    Expr starts = index_offset(pool, expr_subtract(pool, side->extent, tile_length(pool, side)), 1);
    return write_variable(writer, writer_format(writer, "%s%u", name, writer->next_variable),
                          starts, emit_scalar(writer, start));
}

static Tile tile_at(const Transpose *t, const Expr counts[3], Expr position)
{
    Expr at[3];
    index_unflatten(t->writer->pool, position, counts, 3, at);
    Tile tile = {.first_load = tile_start(t->writer, "first_load", &t->loads, at[1])};
    tile.first_store = tile_start(t->writer, "first_store", &t->stores, at[2]);
    axes_bind(t->writer->pool, &t->others, at[0], &tile.others);
    return tile;
}

static Point point_in(const Transpose *t, const Tile *tile, Expr loaded, Expr stored, Expr shared)
{
    ExprPool *pool = t->writer->pool;
    Point point = {tile->others, expr_bool(pool, true)};
    axes_bind(pool, &t->loads.axes, expr_add(pool, tile->first_load, loaded), &point.bindings);
    axes_bind(pool, &t->stores.axes, expr_add(pool, tile->first_store, stored), &point.bindings);
    bind_variable(&point.bindings, t->shared, shared);
    return point;
}

static Expr open_places(Writer *writer, const char *name, const TileSide *side)
{
    Expr length = tile_length(writer->pool, side);
    write_line(writer, "#pragma unroll 1");
    return emit_loop(writer, name, length, length);
}

// The result is the lanes' positions. The last vector overlaps the one before it.
static Expr open_vectors(Writer *writer, Expr length, Expr lane)
{
    ExprPool *pool = writer->pool;
    Expr count = index_ceil_divide(pool, length, lane_width(lane));
    return vector_position(pool, emit_loop(writer, "vector", count, count), lane, length);
}

// For the line of a tile that runs along one side, at this place of the other.
static void prefetch_line(const Transpose *t, const Tile *tile, const TileSide *along, Expr place)
{
    ExprPool *pool = t->writer->pool;
    bool is_load = along == &t->loads;
    Expr zero = expr_index(pool, 0);
    Point first = point_in(t, tile, is_load ? zero : place, is_load ? place : zero, zero);
    Expr address =
        expr_substitute(pool, is_load ? t->load->operands[1] : t->store->address, &first.bindings);
    if (address->has_data) return;
    clf_data_type storage = is_load ? t->load->storage : t->store->storage;
    int64_t last = along->size * (t->shared->high + 1) - 1,
            line = CACHE_LINE / element_size(storage);
    for (int64_t at = 0; at < last + line; at += line)
        emit_hint(t->writer, "fetch_ahead", is_load ? t->load->id : t->store->buffer, storage,
                  index_offset(pool, address, min_of(at, last)));
}

static void turn_tile(const Transpose *t, const Tile *tile, const Tile *next)
{
    Writer *writer = t->writer;
    ExprPool *pool = writer->pool;
    int pitch = t->loads.size;
    uint32_t array = private_array(writer, "tile", t->stores.size, pitch);
    int depth = writer->depth;
    Store store = *t->store;

    Expr stored = open_places(writer, "stored", &t->stores);
    prefetch_line(t, next, &t->loads, stored);
    Expr lane = writer_lane(writer, t->loads.width);
    Expr loaded = open_vectors(writer, tile_length(pool, &t->loads), lane);
    Point point = point_in(t, tile, loaded, stored, NULL);
    array_store(writer, array, index_join(pool, stored, pitch, loaded),
                expr_substitute(pool, store.value, &point.bindings), lane);
    write_close_to(writer, depth);

    loaded = open_places(writer, "loaded", &t->loads);
    prefetch_line(t, next, &t->stores, loaded);
    lane = writer_lane(writer, t->stores.width);
    stored = open_vectors(writer, tile_length(pool, &t->stores), lane);
    point = point_in(t, tile, loaded, stored, NULL);
    store.value = array_load(pool, array, index_join(pool, stored, pitch, loaded));
    emit_stores(writer, &store, 1, &point, 1, lane);
}

static void move_tile(const Transpose *t, const Tile *tile, const Tile *next, int widest)
{
    Writer *writer = t->writer;
    Expr stored = open_places(writer, "stored", &t->stores);
    prefetch_line(t, next, &t->loads, stored);
    write_close(writer);
    Expr loaded = open_places(writer, "loaded", &t->loads);
    prefetch_line(t, next, &t->stores, loaded);
    stored = open_places(writer, "stored", &t->stores);
    Expr length = variable_extent(t->shared);
    Expr lane = writer_lane(writer, widest_within(length, widest));
    Point point = point_in(t, tile, loaded, stored, open_vectors(writer, length, lane));
    emit_stores(writer, t->store, 1, &point, 1, lane);
}

static void cut_evenly(TileSide *side, int64_t most, int widest)
{
    side->width = widest_within(side->extent, widest);
    cut_side(side, max_of(most, side->width));
    side->size = (int)min_of(side->size, side->extent->high);
}

bool write_cached_transpose(Writer *writer, const Kernel *kernel)
{
    ExprPool *pool = writer->pool;
    Transpose t;
    if (!find_transpose(writer, kernel, ENOUGH, &t)) return false;
    int64_t unit = t.shared->high + 1;
    int widest = widest_vector(writer, kernel), side_width = unit > 1 ? 1 : widest;
    bool loads_less = t.loads.extent->high < t.stores.extent->high;
    TileSide *shorter = loads_less ? &t.loads : &t.stores;
    cut_evenly(shorter, min_of(TILE_SIDE, LONGEST_LINE / unit), side_width);
    cut_evenly(loads_less ? &t.stores : &t.loads,
               min_of(TILE_ELEMENTS / unit / shorter->size, LONGEST_LINE / unit), side_width);

    Expr counts[] = {axes_extent(pool, &t.others), tile_count(pool, &t.loads),
                     tile_count(pool, &t.stores)};
    Expr total = index_product(pool, counts, COUNT_OF(counts)), position;
    open_items(writer, &total, 1, &position);
    Tile tile = tile_at(&t, counts, position);
    Tile next =
        tile_at(&t, counts,
                expr_minimum(pool, index_offset(pool, position, 1), index_offset(pool, total, -1)));
    if (unit > 1)
        move_tile(&t, &tile, &next, widest);
    else
        turn_tile(&t, &tile, &next);
    writer->code->description =
        writer_format(writer, "map, %s tiles of %d x %d", unit > 1 ? "moving" : "turning",
                      t.stores.size, t.loads.size);
    return true;
}
