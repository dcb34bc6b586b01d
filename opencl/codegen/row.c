// The row skeleton: softmax, normalisations, reductions and global pooling.
//
// Several work-items, the row's parts, share its inner axes. Results that do not need each other
// take one pass over them together, and the stores take the last. Where a part's share is short the
// passes are unrolled, and since equal loads are one expression, the row is read once and held in
// registers.
//
// row_walk.h deals out the elements, and row_parts.h combines the parts' results.
#include "opencl/codegen/emit/carry.h"
#include "opencl/codegen/emit/items.h"
#include "opencl/codegen/row_parts.h"
#include "opencl/codegen/row_walk.h"
#include "opencl/codegen/skeletons.h"

#include "base/numbers.h"

enum { REGISTERS = 96 };

static Expr term_at(const Row *row, const Result *result, Expr step)
{
    ExprPool *pool = row->writer->pool;
    Point point = row_point(row, step);
    return expr_select(pool, point.mask, expr_substitute(pool, result->body, &point.bindings),
                       result->identity);
}

static Expr combine_unrolled(const Row *row, const Result *result)
{
    ExprPool *pool = row->writer->pool;
    Expr total = term_at(row, result, expr_index(pool, 0));
    for (int64_t step = 1; step < row->steps->high; step++)
        total = reduction_combine(pool, result->reduction, total,
                                  term_at(row, result, expr_index(pool, step)));
    return total;
}

// Asks for what lies so many elements past the step's vector.
static void prefetch_beyond(const Row *row, Expr step, int64_t elements)
{
    ExprPool *pool = row->writer->pool;
    Expr load = row_main_load(row);
    if (load->operands[1]->has_data) return;
    Point point = row_point(row, step);
    Expr address = expr_substitute(pool, load->operands[1], &point.bindings);
    address = expr_replace(pool, address, row->lane, expr_index(pool, 0));
    emit_hint(row->writer, "fetch_ahead", load->id, load->storage,
              index_offset(pool, address, elements));
}

// Across rows, each step is a stream of its own. If the hardware's prefetcher cannot follow them
// all, the first pass asks for what the next rows will read at this step. Their vector may straddle
// two lines of the cache, the first of which this step loads, so it asks for the far end.
static void prefetch_across(const Row *row, Expr step)
{
    enum { MOST_STEPS = 1024 }; // whose lines stay in the cache until then
    int64_t steps = index_typical(row->steps);
    if (steps > CPU_STREAMS && steps <= MOST_STEPS)
        prefetch_beyond(row, step, 2 * CACHE_LINE / element_size(row_main_load(row)->storage) - 1);
}

// Along a row, the last pass finds it in the cache and would leave memory idle. So it asks for the
// next row, or for one further on if they are short.
static void prefetch_along(const Row *row, Expr step)
{
    enum { NEAREST = 1024, LONGEST_ROW = 1 << 16 };
    int64_t length = index_typical(row->vectors) * row->width;
    if (length <= LONGEST_ROW) prefetch_beyond(row, step, max_of(length, NEAREST));
}

static void prefetch_in_pass(const Row *row, const Result *results, int count, Expr step)
{
    const Result *first = row->kernel->results, *end = first + row->kernel->result_count;
    if (!target_is_cpu(row->writer->target) || !row_main_load(row)) return;
    if (row->across && results == first) prefetch_across(row, step);
    if (!row->across && row->width > 1 && results > first && results + count == end)
        prefetch_along(row, step);
}

static void combine_steps(const Row *row, const Result *results, int count, Expr *out_totals)
{
    if (row->unrolled) {
        for (int i = 0; i < count; i++) out_totals[i] = combine_unrolled(row, &results[i]);
        return;
    }
    Fold fold = fold_start(row->writer, row->lane);
    for (int i = 0; i < count; i++) out_totals[i] = fold_accumulator(&fold, &results[i]);
    Expr step = fold_open(&fold, "step", row->steps, 1);
    prefetch_in_pass(row, results, count, step);
    for (int i = 0; i < count; i++) {
        Expr next = reduction_combine(row->writer->pool, results[i].reduction, out_totals[i],
                                      term_at(row, &results[i], step));
        emit_assignment(row->writer, out_totals[i], next, row->lane);
    }
    fold_close(&fold);
}

static Expr combine_lanes(const Row *row, const Result *result, Expr vector)
{
    ExprPool *pool = row->writer->pool;
    Expr lanes[16] = {0};
    vector = emit_accumulator(row->writer, vector, row->lane);
    for (int i = 0; i < row->width; i++)
        lanes[i] = expr_replace(pool, vector, row->lane, expr_index(pool, i));
    for (int half = row->width / 2; half; half /= 2)
        for (int i = 0; i < half; i++)
            lanes[i] = reduction_combine(pool, result->reduction, lanes[i], lanes[i + half]);
    return lanes[0];
}

// The row's last vector overlaps the one before it, so only its last lanes count.
static Expr combine_tail(const Row *row, const Result *result, Expr vector)
{
    ExprPool *pool = row->writer->pool;
    const Axes *inner = &row->kernel->inner;
    Expr place =
        expr_add(pool, index_offset(pool, axes_extent(pool, inner), -row->width), row->lane);
    Expr is_new =
        expr_less(pool, index_offset(pool, index_scale(pool, row->vectors, row->width), -1), place);
    Bindings bindings = row->bindings;
    axes_bind(pool, inner, place, &bindings);
    Expr term =
        emit_accumulator(row->writer, expr_substitute(pool, result->body, &bindings), row->lane);
    return reduction_combine(pool, result->reduction, vector,
                             expr_select(pool, is_new, term, result->identity));
}

// Computes as many of the results as have one type and need none of each other. Returns how many.
static int write_pass(Row *row, const Result *results, int available, Expr result_lane)
{
    RowPass pass = {row->writer, results, independent_results(results, available), row->item,
                    result_lane};
    combine_steps(row, results, pass.count, pass.values);
    for (int i = 0; i < pass.count; i++) {
        if (has_tail(row)) pass.values[i] = combine_tail(row, &results[i], pass.values[i]);
        if (!row->across) pass.values[i] = combine_lanes(row, &results[i], pass.values[i]);
    }
    combine_parts(&pass, row->parts, row->across ? row->rows_per_group : 1);
    for (int i = 0; i < pass.count; i++)
        bind_variable(&row->bindings, results[i].variable,
                      emit_accumulator(row->writer, pass.values[i], pass_lane(&pass, i)));
    return pass.count;
}

// Opens a loop whose last vector overlaps the one before it.
static Point ragged_point(const Row *row)
{
    ExprPool *pool = row->writer->pool;
    Expr length = axes_extent(pool, &row->kernel->inner),
         steps = index_ceil_divide(pool, length, row->width);
    Expr position =
        vector_position(pool, emit_loop(row->writer, "step", steps, steps), row->lane, length);
    Point point = {row->bindings};
    axes_bind(pool, &row->kernel->inner, position, &point.bindings);
    return point;
}

static void write_stores(const Row *row, Expr result_lane)
{
    Writer *writer = row->writer;
    ExprPool *pool = writer->pool;
    ARRAY(Store) stores[2] = {0};
    for (size_t i = 0; i < row->kernel->stores.count; i++) {
        Store store = row->kernel->stores.items[i];
        ARRAY_PUSH(pool->arena, &stores[store.per_element], store);
    }
    Point points[MAX_UNROLLED_STEPS] = {
        {row->bindings, expr_equal(pool, row->part, expr_index(pool, 0))}};
    emit_stores(writer, stores[0].items, stores[0].count, points, 1, result_lane);
    if (!stores[1].count) return;

    size_t count = row->unrolled ? (size_t)row->steps->high : 1;
    for (size_t i = 0; i < count; i++) {
        if (has_tail(row))
            points[i] = ragged_point(row);
        else
            points[i] =
                row_point(row, row->unrolled ? expr_index(pool, (int64_t)i)
                                             : emit_loop(writer, "step", row->steps, row->steps));
        points[i].mask = expr_bool(pool, true); // past the end, the last vector is stored again
    }
    emit_stores(writer, stores[1].items, stores[1].count, points, count, row->lane);
}

static bool can_load_early(const Kernel *kernel, Expr load)
{
    for (int i = 0; i < kernel->result_count; i++)
        if (expr_uses(load, kernel->results[i].variable)) return false;
    return load->type == TYPE_FLOAT && !load->operands[0]->has_data && !load->operands[1]->has_data;
}

// Starts the loads of the row and of its stores, such as a scale, before the reductions, unless
// they are too many for the registers.
static void load_early(const Row *row)
{
    ExprPool *pool = row->writer->pool;
    const Kernel *kernel = row->kernel;
    ExprList found = row_term_loads(row), loads = {0};
    for (size_t i = 0; i < kernel->stores.count; i++) {
        const Store *store = &kernel->stores.items[i];
        if (store->per_element && expr_is(store->mask, true))
            expr_collect(pool, store->value, OP_LOAD, &found);
    }
    for (size_t i = 0; i < found.count; i++) {
        size_t known = 0;
        while (known < loads.count && loads.items[known] != found.items[i]) known++;
        if (known == loads.count && can_load_early(kernel, found.items[i]))
            ARRAY_PUSH(pool->arena, &loads, found.items[i]);
    }
    int64_t room = min_of(REGISTERS, row->writer->target->family->item_registers / 2);
    if ((int64_t)loads.count * row->steps->high * row->width > room) return;
    for (size_t i = 0; i < loads.count; i++) {
        for (int64_t step = 0; step < row->steps->high; step++) {
            Point point = row_point(row, expr_index(pool, step));
            emit_vector(row->writer, expr_substitute(pool, loads.items[i], &point.bindings),
                        row->lane);
        }
    }
}

void write_row(Writer *writer, const Kernel *kernel)
{
    ExprPool *pool = writer->pool;
    Row row = open_row(writer, kernel);
    kernel = row.kernel;
    writer->code->link.registers = REGISTERS;
    if (row.unrolled && row.parts > 1) load_early(&row);

    Expr result_lane = row.across ? row.lane : expr_index(pool, 0);
    for (int done = 0; done < kernel->result_count;)
        done += write_pass(&row, kernel->results + done, kernel->result_count - done, result_lane);
    write_stores(&row, result_lane);
    writer->code->description =
        writer_format(writer, "row, %d wide %s, %d work-item%s each", row.width,
                      row.across ? "across" : "along", row.parts, row.parts == 1 ? "" : "s");
}
