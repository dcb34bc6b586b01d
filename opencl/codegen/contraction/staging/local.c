// Staging through local memory, as a pipeline that all work-items share: while one step is
// multiplied, later ones are fetched. Pieces that go through registers are loaded before the
// product and stored after it.
#include "opencl/codegen/contraction/patch.h"
#include "opencl/codegen/contraction/staging/copies.h"
#include "opencl/codegen/contraction/staging/stagings.h"

// With a few steps unrolled, the addresses of gathered elements become constants.
enum { MAX_UNROLLED_STEPS = 10 };

static bool is_asynchronous(const Tiles *tiles)
{
    return tiles->instruction && tiles->instruction->is_asynchronous;
}

static Expr stage_of(const Contraction *c, Expr step)
{
    return index_remainder(c->pool, step, c->tiling->stages);
}

// Opens a scope for a step that may not exist, and gives it its bounds.
static Expr open_step(const Contraction *c, Expr step)
{
    emit_if(c->writer, expr_less(c->pool, step, c->steps));
    return write_variable(c->writer, "next", c->steps, emit_scalar(c->writer, step));
}

static void fetch_first_steps(const Copies *copies, int count, bool commits)
{
    const Contraction *c = copies->tiles->contraction;
    Expr ahead = expr_index(c->pool, count);
    write_line(c->writer, copies->has_synchronous ? "#pragma unroll" : "#pragma unroll 1");
    Expr step = open_step(c, emit_loop(c->writer, "first", ahead, ahead));
    copy_asynchronously(copies, step, stage_of(c, step));
    copy_synchronously(copies, step, NULL);
    copy_synchronously(copies, step, stage_of(c, step));
    write_close(c->writer);
    if (commits && copies->has_asynchronous) write_line(c->writer, "commit_copies();");
    write_close(c->writer);
}

// A link of a chain has its first steps' weights in place, and its addresses worked out, by the
// time the link before it ends.
static void fill_pipeline(const Copies *copies, int count)
{
    const Contraction *c = copies->tiles->contraction;
    if (!c->kernel->is_short || !c->kernel->right_is_packed ||
        !target_can_wait(c->writer->target)) {
        fetch_first_steps(copies, count, true);
        return;
    }
    Copies right = copies_of(copies, RIGHT), left = copies_of(copies, LEFT);
    fetch_first_steps(&right, count, false);
    writer_await_links(c->writer, false);
    fetch_first_steps(&left, count, true);
}

// A small tile has the registers to load its biases and residuals outright.
static void prepare_epilogue(const Tiles *tiles)
{
    enum { MOST_FRAGMENTS = 4 };
    const Contraction *c = tiles->contraction;
    Fragments places = {0};
    if (tiles->atom->place && c->kernel->is_short) places = tiles->atom->place(tiles);
    if (places.list.count && places.list.count <= MOST_FRAGMENTS)
        load_for_epilogue(c, &places);
    else
        prefetch_for_epilogue(c);
    prefetch_for_window(c);
}

// Each step commits, even with nothing to fetch, since waiting counts the commits.
static void fetch_later_step(const Copies *copies, Expr step)
{
    const Contraction *c = copies->tiles->contraction;
    if (!copies->has_asynchronous) return;
    if (step->low < c->steps->high) {
        step = open_step(c, step);
        copy_asynchronously(copies, step, stage_of(c, step));
        write_close(c->writer);
    }
    write_line(c->writer, "commit_copies();");
}

// Past the end, the last step is loaded again, into a stage that nobody reads.
static Expr at_most_last(const Contraction *c, Expr step)
{
    return expr_minimum(c->pool, step, index_offset(c->pool, c->steps, -1));
}

static void write_steps(Copies *copies, const Carry *carry, int ahead)
{
    const Tiles *tiles = copies->tiles;
    const Contraction *c = tiles->contraction;
    Writer *writer = c->writer;
    ExprPool *pool = c->pool;
    bool is_real = !writer->target->has.emulation, overlaps = is_asynchronous(tiles) && is_real;
    bool unrolls = writer->target->has.async_copies && tiles->atom->layout == LINES_OF_CHUNKS &&
                   copies->has_synchronous && !copies->words.loads.count &&
                   expr_is_constant(c->steps) && c->steps->value <= MAX_UNROLLED_STEPS;
    bool fetches = c->steps->high > ahead, holds = fetches && copies->words.loads.count;
    if (holds) words_hold(&copies->words, expr_index(pool, ahead));
    emit_scalar(writer, c->steps);
    write_line(writer, unrolls ? "#pragma unroll" : "#pragma unroll 1");
    Expr step = emit_loop(writer, "step", c->steps, c->steps),
         later = index_offset(pool, step, ahead);

    Expr loaded = at_most_last(c, later);
    if (fetches && copies->has_synchronous)
        loaded = write_variable(writer, "loaded", c->steps, emit_scalar(writer, loaded));
    if (holds) words_renew(&copies->words, loaded);
    if (fetches && tiles->atom->layout == LINES_SIDE_BY_SIDE) load_early(copies, loaded);
    if (copies->has_asynchronous) write_line(writer, "WAIT_FOR_COPIES(%d);", ahead - 1);
    if (overlaps && copies_store(copies)) write_line(writer, "fence_for_wgmma();");
    write_barrier(writer);
    if (fetches) copy_synchronously(copies, loaded, NULL);
    if (!overlaps) fetch_later_step(copies, later);
    tiles->atom->multiply(tiles, stage_of(c, step), step);
    if (overlaps) fetch_later_step(copies, later);
    if (fetches) copy_synchronously(copies, loaded, stage_of(c, later));
    if (overlaps)
        write_line(writer, "WAIT_FOR_WGMMA(%d);", !fetches || ahead < c->tiling->stages - 1);
    carry_after_step(c, carry, step);
    write_close(writer);
}

// How many steps are fetched ahead of the one being multiplied. wgmma is asynchronous, so it can go
// on reading its stage during the next step. That stage cannot be refilled meanwhile, which pays
// only if two more steps are still in flight.
static int steps_ahead(const Tiles *tiles)
{
    const Contraction *c = tiles->contraction;
    int stages = c->tiling->stages;
    if (c->steps->high <= stages) return (int)c->steps->high;
    return stages - 1 - (is_asynchronous(tiles) && stages > 3);
}

void stage_in_local_memory(const Contraction *c, const Atom *atom)
{
    Tiles tiles = declare_tiles(c, atom);
    tiles_place_item(&tiles, c->item);
    Copies copies = copies_start(&tiles, c->item);
    copies_add(&copies, LEFT);
    copies_add(&copies, RIGHT);

    int ahead = steps_ahead(&tiles);
    fill_pipeline(&copies, ahead);
    prepare_epilogue(&tiles);
    tiles.atom->declare(&tiles);
    Carry carry = {0};
    if (tiles.atom->list_sums && carries_sums(c)) carry = tiles.atom->list_sums(&tiles);
    carry_declare(&carry);
    write_steps(&copies, &carry, ahead);
    carry_finish(&carry);
    Fragments fragments = tiles.atom->finish(&tiles);
    write_epilogue(c, &fragments);
}
