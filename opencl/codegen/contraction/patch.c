// The patch lies in local memory as [pixel][column]. It holds no padding: the window keeps its own
// masks, as if it read the whole image.
#include "opencl/codegen/contraction/patch.h"

#include "base/numbers.h"
#include "opencl/codegen/emit/items.h"
#include "opencl/codegen/emit/windows.h"

// Neighbouring work-items take a load's taps, and then go on along its columns.
static void prefetch_taps(const Contraction *c, Expr load)
{
    enum { STEP_BYTES = 64 };
    ExprPool *pool = c->pool;
    const Kernel *window = c->kernel->window;
    Expr taps = axes_extent(pool, &window->inner);
    if (load->variables == window->pixel_read.column->variables) taps = expr_index(pool, 1);
    Expr within = index_scale(pool, expr_divide(pool, c->item, taps),
                              STEP_BYTES / element_size(load->storage));
    Expr mask = expr_and(pool, expr_less(pool, within, expr_index(pool, c->tiling->columns)),
                         expr_less(pool, column_at(c, within), c->columns));
    Bindings bindings = {0};
    axes_bind(pool, &window->inner, expr_remainder(pool, c->item, taps), &bindings);
    bind_variable(&bindings, window->pixel_read.column, column_at(c, within));
    emit_prefetch(c->writer, "L1",
                  expr_restrict(pool, mask, expr_substitute(pool, load, &bindings)));
}

void prefetch_for_window(const Contraction *c)
{
    const Kernel *window = c->kernel->window;
    if (!window || !c->writer->target->has.prefetch) return;
    ExprList loads = {0};
    expr_collect(c->pool, window->results[0].body, OP_LOAD, &loads);
    for (size_t i = 0; i < window->stores.count; i++)
        expr_collect(c->pool, window->stores.items[i].value, OP_LOAD, &loads);
    uint64_t known = window->pixel_read.column->variables | axes_variables(&window->inner);
    for (size_t i = 0; i < loads.count; i++) {
        Expr load = loads.items[i];
        if (!(load->variables & ~known) && !load->operands[0]->has_data &&
            !load->operands[1]->has_data)
            prefetch_taps(c, load);
    }
}

static uint32_t store_patch(const Contraction *c, const Fragments *fragments, const Point *points)
{
    ExprPool *pool = c->pool;
    const Tiling *tiling = c->tiling;
    Store store = {.storage = c->stores->storage, .mask = expr_bool(pool, true)};
    store.buffer = writer_array(c->writer, "local", "patch", store.storage,
                                (int64_t)tiling->rows * tiling->columns, CHUNK_BYTES);
    for (size_t i = 0; i < fragments->list.count; i++) {
        const Fragment *fragment = &fragments->list.items[i];
        store.address = index_join(pool, fragment->row, tiling->columns,
                                   expr_add(pool, fragment->column, fragments->lane));
        store.value = expr_restrict(pool, points[i].mask,
                                    expr_substitute(pool, c->stores->value, &points[i].bindings));
        emit_store(c->writer, store, fragments->lane);
    }
    return store.buffer;
}

// The window's term: its load from the patch.
static Expr load_term(const Contraction *c, uint32_t array)
{
    ExprPool *pool = c->pool;
    const PixelRead *read = &c->kernel->window->pixel_read;
    Expr pixel = expr_index(pool, 0);
    for (int axis = 0; axis < read->count; axis++) {
        const PixelAxis *along = &read->along[axis];
        Expr at = index_join(pool, along->output, along->stride, along->tap);
        pixel = index_join(pool, pixel, c->patch.pixels[axis],
                           expr_subtract(pool, at, first_pixel(c, axis)));
    }
    Expr column = expr_subtract(pool, read->column, column_at(c, expr_index(pool, 0)));
    return expr_load(pool, array, c->stores->storage, read->mask,
                     index_join(pool, pixel, c->tiling->columns, column));
}

// Opens the scope of each task that this work-item takes.
static Expr open_tasks(const Contraction *c)
{
    ExprPool *pool = c->pool;
    int64_t items = c->item->high + 1;
    Expr tasks = expr_index(pool, c->patch.tasks), turns = index_ceil_divide(pool, tasks, items);
    write_line(c->writer, "#pragma unroll 1");
    Expr task = index_join(pool, emit_loop(c->writer, "turn", turns, turns), items, c->item);
    emit_if(c->writer, expr_less(pool, task, tasks));
    return write_variable(c->writer, "task", tasks, emit_scalar(c->writer, task));
}

// Returns where the task's weights and biases exist: the last tile may have columns to spare.
static Expr place_task(const Contraction *c, Expr task, Windows *windows)
{
    ExprPool *pool = c->pool;
    const PixelRead *read = &c->kernel->window->pixel_read;
    int last = read->count - 1;
    Expr extents[MAX_PIXEL_AXES + 1], at[MAX_PIXEL_AXES + 1];
    for (int axis = 0; axis <= last; axis++)
        extents[axis] = expr_index(pool, c->patch.outputs[axis]);
    Expr line = extents[last];
    extents[last] = index_ceil_divide(pool, line, windows->count);
    extents[last + 1] = expr_index(pool, c->tiling->columns / TASK_WIDTH);
    index_unflatten(pool, task, extents, last + 2, at);
    Expr column = column_at(c, index_join(pool, at[last + 1], TASK_WIDTH, windows->lane));
    Expr has_column = expr_less(pool, column, c->columns), run = at[last];
    for (int i = 0; i < windows->count; i++) {
        Point *point = &windows->points[i];
        point->mask = has_column;
        bind_variable(&point->bindings, read->column, column);
        at[last] = tile_position(pool, run, windows->count, expr_index(pool, i), line);
        for (int axis = 0; axis <= last; axis++) {
            const PixelAxis *along = &read->along[axis];
            Expr output = index_join(pool, c->patch_at[axis], c->patch.outputs[axis], at[axis]);
            bind_variable(&point->bindings, along->output, output);
            point->mask =
                expr_and(pool, point->mask, expr_less(pool, output, axis_outputs(pool, along)));
        }
    }
    return has_column;
}

// The product's sums may need more than a window does. With too few for wgmma's, NVIDIA's assembler
// fails.
static int item_registers(const Fragments *fragments)
{
    enum { BESIDE_SUMS = 32 };
    int64_t sums = (int64_t)fragments->list.count * lane_width(fragments->lane);
    return (int)max_of(WINDOW_REGISTERS, sums + BESIDE_SUMS);
}

void store_through_window(const Contraction *c, const Fragments *fragments, const Point *points)
{
    Writer *writer = c->writer;
    const Kernel *window = c->kernel->window;
    Expr term = load_term(c, store_patch(c, fragments, points));
    write_barrier(writer);
    writer->code->link.registers = item_registers(fragments);
    Result result = window->results[0];
    Windows windows = {writer, &result, writer_lane(writer, TASK_WIDTH), c->patch.neighbours};
    int depth = writer->depth;
    Expr has_column = place_task(c, open_tasks(c), &windows);
    result.body = expr_replace(c->pool, expr_restrict(c->pool, has_column, result.body),
                               window_term(c->pool, term->type), term);
    emit_windows(&windows, window, &window->inner, SMALL_WINDOW_TAPS);
    write_close_to(writer, depth);
}
