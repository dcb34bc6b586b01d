// Staging for Hopper's large products. One work-group stays on each multiprocessor and walks many
// tiles. Its last warpgroup only fetches (and decodes) and the others only multiply, so fetching
// goes on through a tile's epilogue into the next tile. They meet at two barriers for each stage:
// full, and empty.
#include "opencl/codegen/contraction/staging/copies.h"
#include "opencl/codegen/contraction/staging/stagings.h"
#include "opencl/codegen/emit/items.h"

enum { BARRIER_BYTES = 8 };

typedef struct {
    Contraction c;
    Tiles tiles;
    Expr group;
    int most_groups;
    bool has_stores; // see copies_store
    bool is_bulk;    // a step's weights are one run in memory, which the copy engine brings
} TileWalk;

// Opens the loop over this work-group's tiles. The result counts the steps before this tile.
static Expr open_tiles(TileWalk *walk)
{
    Contraction *c = &walk->c;
    ExprPool *pool = c->pool;
    int units = walk->most_groups;
    Expr own = index_ceil_divide(pool, expr_subtract(pool, c->tiles, walk->group), units);
    emit_scalar(c->writer, own);
    write_line(c->writer, "#pragma unroll 1");
    Expr round = emit_loop(c->writer, "round", index_ceil_divide(pool, c->tiles, units), own);
    Expr tile = index_join(pool, round, units, walk->group);
    enter_tile(c, write_place(c->writer, "tile", c->tiles, emit_scalar(c->writer, tile)));
    return expr_multiply(pool, round, c->steps);
}

typedef struct {
    Expr step, stage;
    const char *full, *empty; // the stage's barriers
    const char *parity;       // of how often the stage has been used
} Turn;

static Turn open_steps(const TileWalk *walk, Expr steps_before)
{
    Writer *writer = walk->c.writer;
    ExprPool *pool = writer->pool;
    int stages = walk->c.tiling->stages;
    emit_scalar(writer, walk->c.steps);
    write_line(writer, "#pragma unroll 1");
    Turn turn = {emit_loop(writer, "step", walk->c.steps, walk->c.steps)};
    Expr count = expr_add(pool, steps_before, turn.step);
    turn.stage = index_remainder(pool, count, stages);
    turn.parity = emit_scalar(writer, index_remainder(pool, index_divide(pool, count, stages), 2));
    const char *offset = emit_scalar(writer, index_scale(pool, turn.stage, BARRIER_BYTES));
    turn.full = writer_format(writer, "full + %s", offset);
    turn.empty = writer_format(writer, "empty + %s", offset);
    return turn;
}

static void copy_weights(const TileWalk *walk, const Turn *turn, int tap)
{
    const Contraction *c = &walk->c;
    Writer *writer = c->writer;
    Expr zero = expr_index(c->pool, 0),
         line = expr_index(c->pool, (int64_t)tap * c->tiling->columns);
    Expr first =
        operand_at(c, RIGHT, zero, at_tap(c, step_start(c, turn->step), expr_index(c->pool, tap)));
    Expr chunk = tiles_chunk(&walk->tiles, turn->stage, RIGHT, line, zero);
    WriterBuffer buffer = *writer_buffer(writer, first->id, first->storage, USE_LOAD);
    const char *from = emit_pointer(writer, &buffer, first->operands[1], zero);
    const char *to = emit_scalar(writer, index_scale(c->pool, chunk, CHUNK_BYTES));
    write_line(writer, "if (producer == 0) copy_in_bulk(tiles_address + %s, %s, %d, %s);", to, from,
               c->tiling->columns * walk->tiles.chunks * CHUNK_BYTES, turn->full);
}

static void write_producer(TileWalk *walk, Expr producer)
{
    Writer *writer = walk->c.writer;
    int depth = writer->depth;
    Expr steps_before = open_tiles(walk);
    find_expert(&walk->c);
    Copies copies = copies_start(&walk->tiles, producer);
    copies_add(&copies, LEFT);
    if (!walk->is_bulk) copies_add(&copies, RIGHT);
    bool decodes = copies.words.loads.count;
    if (decodes) words_hold(&copies.words, expr_index(writer->pool, 0));

    Turn turn = open_steps(walk, steps_before);
    if (decodes) words_renew(&copies.words, turn.step);
    copy_synchronously(&copies, turn.step, NULL);
    write_line(writer, "wait_at(%s, !%s);", turn.empty, turn.parity);
    for (int tap = 0; walk->is_bulk && tap < tiling_taps(walk->c.tiling); tap++)
        copy_weights(walk, &turn, tap);
    copy_asynchronously(&copies, turn.step, turn.stage);
    copy_synchronously(&copies, turn.step, turn.stage);
    walk->has_stores = copies_store(&copies);
    if (walk->has_stores)
        write_line(writer, "arrive_after_stores_and_copies(%s);", turn.full);
    else
        write_line(writer, "arrive_after_copies(%s);", turn.full);
    write_close_to(writer, depth);
    write_line(writer, "commit_copies();");
    write_line(writer, "WAIT_FOR_COPIES(0);");
}

// A step's stage is released during the next one, when its product has surely finished.
static void write_consumer(TileWalk *walk, Expr consumer)
{
    Writer *writer = walk->c.writer;
    const Tiles *tiles = &walk->tiles;
    walk->c.item = consumer;
    tiles_place_item(&walk->tiles, consumer);
    tiles->atom->declare(tiles);
    Expr steps_before = open_tiles(walk);
    prefetch_for_epilogue(&walk->c);
    write_line(writer, "uint in_use = 0;");

    Turn turn = open_steps(walk, steps_before);
    write_line(writer, "wait_at(%s, %s);", turn.full, turn.parity);
    if (walk->has_stores) write_line(writer, "fence_for_wgmma();");
    tiles->atom->multiply(tiles, turn.stage, turn.step);
    write_line(writer, "WAIT_FOR_WGMMA(1);");
    write_line(writer, "arrive_if(step > 0 && consumer %% %d == 0, in_use);",
               writer->target->family->subgroup_size);
    write_line(writer, "in_use = %s;", turn.empty);
    write_close(writer);

    Fragments fragments = tiles->atom->finish(tiles);
    write_line(writer, "arrive_if(consumer %% %d == 0, in_use);",
               writer->target->family->subgroup_size);
    write_epilogue(&walk->c, &fragments);
}

static void declare_barriers(const TileWalk *walk, int consumers)
{
    Writer *writer = walk->c.writer;
    int stages = walk->c.tiling->stages;
    writer_array(writer, "local", "barriers", CLF_TYPE_INT64, 2L * stages, BARRIER_BYTES);
    write_line(writer, "uint full = shared_address(barriers), empty = full + %d;",
               stages * BARRIER_BYTES);
    write_open(writer, "if (item < %d)", stages);
    write_line(writer, "start_barrier(full + item * %d, %d);", BARRIER_BYTES,
               PRODUCER_COUNT + walk->is_bulk * tiling_taps(walk->c.tiling));
    write_line(writer, "start_barrier(empty + item * %d, %d);", BARRIER_BYTES,
               consumers / writer->target->family->subgroup_size);
    write_line(writer, "fence_for_wgmma();");
    write_close(writer);
    write_barrier(writer);
}

// All work-items start with as many registers, which for two or three warpgroups of consumers are
// too few. So producers that only start copies give some up. The kernel must start with exactly
// `each`, or the consumers wait for ever for their share.
static void trade_registers(const Contraction *c, bool is_producer)
{
    enum { KEPT_REGISTERS = 80, KEPT_IF_SWAPPED = 56, GRANULE = 8 };
    int size = tiling_group_size(c->writer->target, c->tiling);
    bool producers_decode = c->kernel->right_bits && !c->tiling->swapped;
    if (size <= 2 * PRODUCER_COUNT || producers_decode) return;
    int kept = c->tiling->swapped ? KEPT_IF_SWAPPED : KEPT_REGISTERS;
    int each = c->writer->target->family->registers / size / GRANULE * GRANULE;
    int spare = (each - kept) * PRODUCER_COUNT / (size - PRODUCER_COUNT);
    c->writer->code->link.registers = each;
    write_line(c->writer, "SET_REGISTERS(%s, %d);", is_producer ? "dec" : "inc",
               is_producer ? kept : each + spare / GRANULE * GRANULE);
}

void stage_persistently(const Contraction *contraction, const Atom *atom)
{
    TileWalk walk = {*contraction};
    Contraction *c = &walk.c;
    Writer *writer = c->writer;
    ExprPool *pool = c->pool;
    const Tiling *tiling = c->tiling;
    int size = tiling_group_size(writer->target, tiling), consumers = size - PRODUCER_COUNT;
    walk.most_groups = tiling_persistent_groups(writer->target, tiling,
                                                c->kernel->reduces_rows ? c->columns->value : 0);
    Expr groups = expr_minimum(pool, c->tiles, expr_index(pool, walk.most_groups));
    walk.is_bulk = c->kernel->right_is_packed &&
                   tiling->depth == packing_for(writer->target, c->kernel->types).image_depth &&
                   index_divisor(c->columns) % tiling->columns == 0;
    write_launch(writer, groups, size, &walk.group, &c->item);
    walk.tiles = declare_tiles(c, atom);
    declare_barriers(&walk, consumers);

    write_open(writer, "if (item >= %d)", consumers);
    trade_registers(c, true);
    write_producer(&walk, write_variable(writer, "producer", expr_index(pool, PRODUCER_COUNT),
                                         writer_format(writer, "item - %d", consumers)));
    write_close(writer);
    write_open(writer, "else");
    trade_registers(c, false);
    write_consumer(&walk, write_variable(writer, "consumer", expr_index(pool, consumers), "item"));
}
