// The row skeleton: softmax, normalisations, reductions and global pooling.
//
// Several work-items, the row's parts, share its inner axes. Results that do not need each other
// take one pass over them together, and the stores take the last. Where a part's share is short the
// passes are unrolled, and since equal loads are one expression, the row is read once and held in
// registers.
//
// Vectors and neighbouring work-items run along whichever axes are contiguous in memory: along the
// row, or across neighbouring rows.
#include "opencl/codegen/emit/carry.h"
#include "opencl/codegen/emit/inner_axes.h"
#include "opencl/codegen/emit/items.h"
#include "opencl/codegen/skeletons.h"

#include "base/numbers.h"

enum {
    GROUP_SIZE = 256,
    REGISTERS = 96,
    MAX_UNROLLED_STEPS = 8,
    ITEMS_TO_FILL_COMPUTE_UNIT = 1024,
    NEIGHBOURING_ROWS = 4,
    EXCHANGE_RADIX = 8,
    MAX_EXCHANGES = 3, // that a whole work-group needs, without shuffles
};

typedef struct {
    Writer *writer;
    const Kernel *kernel;
    bool across; // lanes are different rows
    int width, parts, rows_per_group;
    Expr lane, item, part;
    Expr vectors, steps; // of the row, and of one part
    bool unrolled;
    bool ragged;       // the last vector of the last axis overlaps the one before it
    Bindings bindings; // the outer axes, and the results so far
} Row;

static bool has_tail(const Row *row) { return row->ragged && !row->across; }

static ExprList term_loads(const Row *row)
{
    ExprList loads = {0};
    for (int i = 0; i < row->kernel->result_count; i++)
        expr_collect(row->writer->pool, row->kernel->results[i].body, OP_LOAD, &loads);
    return loads;
}

// The load that vectors are to suit, or NULL.
static Expr main_load(const Row *row)
{
    ExprList loads = term_loads(row);
    Expr innermost = axes_last(&row->kernel->inner), access = NULL;
    for (size_t i = 0; i < loads.count; i++)
        if (expr_uses(loads.items[i], innermost) &&
            (!access || loads.items[i]->variables > access->variables))
            access = loads.items[i];
    return access;
}

static void choose_lanes(Row *row)
{
    Writer *writer = row->writer;
    const Kernel *kernel = row->kernel;
    Expr access = main_load(row);
    row->width = 1;
    if (!access) return;
    Expr mask = access->operands[0], address = access->operands[1];
    const Axes *outer = &kernel->outer;
    row->across = outer->count && index_stride(writer->pool, address, axes_last(outer)) == 1;
    int widest = widest_vector(writer, kernel);
    const Axes *axes = row->across ? outer : &kernel->inner;
    row->width = contiguous_width(writer, axes, mask, address, paired_vector(writer, widest));
    if (axes->count > 1 && !row->across) return;
    int ragged = ragged_width(writer, axes_last(axes), mask, address, widest);
    if (row->width == 1 && ragged == 1)
        ragged = sliding_width(writer, axes_last(axes), access, paired_vector(writer, widest));
    if (ragged <= row->width) return;
    row->width = ragged;
    row->ragged = index_divisor(variable_extent(axes_last(axes))) % ragged;
}

static void choose_axes_and_lanes(Row *row)
{
    choose_lanes(row);
    Expr access = main_load(row);
    if (!access || row->across || row->width >= widest_vector(row->writer, row->kernel)) return;
    const Kernel *other = with_contiguous_row(row->writer, row->kernel, access->operands[1]);
    if (!other) return;
    *row = (Row){row->writer, other};
    choose_lanes(row);
}

static bool has_shuffles(const Row *row, ExprType type)
{
    return row->writer->target->has.shuffles && type == TYPE_FLOAT;
}

// A work-group whose exchanges fit in local memory.
static int largest_group(const Row *row)
{
    const Target *target = row->writer->target;
    int exchanges_left = target->shuffle_width * EXCHANGE_RADIX < GROUP_SIZE ? 2 : 1;
    int64_t item_bytes = 0;
    for (int i = 0; i < row->kernel->result_count; i++) {
        ExprType type = row->kernel->results[i].body->type;
        int64_t bytes = element_size(exact_storage(type)) * (row->across ? row->width : 1);
        item_bytes += bytes * (has_shuffles(row, type) ? exchanges_left : MAX_EXCHANGES);
    }
    int size = GROUP_SIZE;
    while (size > 1 && (size > target->max_group_size || size * item_bytes >= target->local_bytes))
        size /= 2;
    return size;
}

// Across rows, a few neighbours stay together so that their loads share a cache line, unless the
// rows are too few to fill the device, and long.
static int64_t fewest_rows_in_group(const Row *row, int64_t rows, int group_size)
{
    int64_t count = row->across && rows > 1 ? NEIGHBOURING_ROWS : 1;
    while (count > 1 && rows / count < row->writer->target->compute_units &&
           index_typical(row->vectors) > MAX_UNROLLED_STEPS * group_size / count)
        count /= 2;
    return count;
}

// Enough parts to fill the device, or to hold the row in registers.
static void choose_parts(Row *row, int64_t rows)
{
    const Target *target = row->writer->target;
    int group_size = largest_group(row);
    int64_t most = max_of(group_size / fewest_rows_in_group(row, rows, group_size), 1);
    if (target_is_cpu(target)) most = 1;

    int warp = target->family->subgroup_size;
    int64_t vectors = index_typical(row->vectors);
    int64_t enough = (int64_t)ITEMS_TO_FILL_COMPUTE_UNIT * target->compute_units;
    // Several reductions read a row only once if it fits in the work-items' registers.
    bool fits = row->kernel->result_count > 1 && vectors <= MAX_UNROLLED_STEPS * most;
    for (row->parts = 1; row->parts < min_of(most, vectors); row->parts *= 2) {
        bool is_long = row->across ? fits && vectors > MAX_UNROLLED_STEPS * (int64_t)row->parts
                                   : vectors > 4 * (int64_t)row->parts || row->parts < 8;
        bool fills_warp = !row->across && row->parts >= warp; // More would need barriers.
        if (!is_long && (fills_warp || rows * row->parts >= enough)) break;
    }
    // In a chain, each work-group costs a ticket and takes the room of the largest link's.
    int fewest_items = target->has.group_ordering ? 2 * warp : warp;
    row->rows_per_group = group_size / row->parts;
    while (row->rows_per_group > (row->across ? NEIGHBOURING_ROWS : 1) &&
           row->rows_per_group * row->parts > fewest_items &&
           rows / row->rows_per_group < target->compute_units)
        row->rows_per_group /= 2;
}

// The outer axes as work-items count them: lines, and the vectors of rows in each. Only ragged
// vectors need a line to end before the last row does.
typedef struct {
    Axes axes[2];
    Expr counts[2];
} Lines;

static Lines lines_of(const Row *row)
{
    ExprPool *pool = row->writer->pool;
    Lines lines = {.axes[1] = row->kernel->outer};
    if (row->across && row->ragged) {
        lines.axes[0] = lines.axes[1];
        lines.axes[1] = (Axes){1, {lines.axes[0].variables[--lines.axes[0].count]}};
    }
    lines.counts[0] = axes_extent(pool, &lines.axes[0]);
    lines.counts[1] =
        index_ceil_divide(pool, axes_extent(pool, &lines.axes[1]), row->across ? row->width : 1);
    return lines;
}

static void bind_row(Row *row, const Lines *lines, Expr position)
{
    ExprPool *pool = row->writer->pool;
    Expr at[2] = {expr_index(pool, 0), position};
    if (lines->axes[0].count) index_unflatten(pool, position, lines->counts, 2, at);
    if (row->across)
        at[1] = vector_position(pool, at[1], row->lane, axes_extent(pool, &lines->axes[1]));
    for (int i = 0; i < 2; i++) axes_bind(pool, &lines->axes[i], at[i], &row->bindings);
}

// Returns the work-item's place among all rows, or vectors of them.
static Expr place_row(Row *row, Expr rows)
{
    Writer *writer = row->writer;
    ExprPool *pool = writer->pool;
    Expr position;
    row->part = expr_index(pool, 0);
    if (row->parts == 1) {
        open_items(writer, &rows, 1, &position);
    } else {
        Expr group, at[2];
        int count = row->rows_per_group;
        write_launch(writer, index_ceil_divide(pool, rows, count), count * row->parts, &group,
                     &row->item);
        at[0] = index_divide(pool, row->item, row->across ? count : row->parts);
        at[1] = index_remainder(pool, row->item, row->across ? count : row->parts);
        row->part = at[!row->across];
        position = tile_position(pool, group, count, at[row->across], rows);
    }
    return position;
}

// A step past the row's end reads the last vector again, under a false mask.
static Point point_at(const Row *row, Expr step)
{
    ExprPool *pool = row->writer->pool;
    Expr position = index_join(pool, step, row->parts, row->part);
    Point point = {row->bindings, expr_less(pool, position, row->vectors)};
    position = expr_minimum(pool, position, index_offset(pool, row->vectors, -1));
    if (!row->across) position = index_join(pool, position, row->width, row->lane);
    axes_bind(pool, &row->kernel->inner, position, &point.bindings);
    return point;
}

static Expr term_at(const Row *row, const Result *result, Expr step)
{
    ExprPool *pool = row->writer->pool;
    Point point = point_at(row, step);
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
    Expr load = main_load(row);
    if (load->operands[1]->has_data) return;
    Point point = point_at(row, step);
    Expr address = expr_substitute(pool, load->operands[1], &point.bindings);
    address = expr_replace(pool, address, row->lane, expr_index(pool, 0));
    emit_hint(row->writer, "fetch_ahead", load->id, load->storage,
              index_offset(pool, address, elements));
}

// Across rows, each step is a stream of its own. If a CPU cannot follow them all, the first pass
// asks for the last of what the next line's worth of rows will read at this step.
static void prefetch_across(const Row *row, Expr step)
{
    enum { MOST_STEPS = 1024 }; // whose lines stay in the cache until then
    int64_t steps = index_typical(row->steps);
    if (steps > CPU_STREAMS && steps <= MOST_STEPS)
        prefetch_beyond(row, step, 2 * CACHE_LINE / element_size(main_load(row)->storage) - 1);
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
    if (!target_is_cpu(row->writer->target) || !main_load(row)) return;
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

// Results that are computed together, and a work-item's values of them so far. They go through each
// stage of combining side by side, so that they wait for shuffles and barriers only once.
typedef struct {
    const Result *results;
    int count;
    Expr values[MAX_RESULTS];
    Expr lane;
} Pass;

// A value that neighbouring rows have in common stays a scalar.
static Expr lane_of(const Row *row, const Pass *pass, int i)
{
    return expr_uses(pass->values[i], pass->lane) ? pass->lane : expr_index(row->writer->pool, 0);
}

static void shuffle(const Row *row, Pass *pass, int stride)
{
    Writer *writer = row->writer;
    writer_use_shuffles(writer);
    for (int i = 0; i < pass->count; i++) {
        Expr lane = lane_of(row, pass, i);
        const char *type = type_name(writer, TYPE_FLOAT, lane_width(lane));
        const char *call = writer_format(writer, "shuffle_%s(%s, %d)", type,
                                         emit_vector(writer, pass->values[i], lane), stride);
        Expr other =
            expr_register(writer->pool, TYPE_FLOAT, write_declaration(writer, type, "v", call),
                          lane_width(lane) > 1 ? lane : NULL);
        pass->values[i] =
            reduction_combine(writer->pool, pass->results[i].reduction, pass->values[i], other);
    }
}

// Each work-item combines the values of the `count` work-items, `stride` apart, that it is one of.
static void exchange(const Row *row, Pass *pass, int stride, int count)
{
    Writer *writer = row->writer;
    ExprPool *pool = writer->pool;
    Expr lanes[MAX_RESULTS] = {0}, always = expr_bool(pool, true);
    Store stores[MAX_RESULTS] = {0};
    for (int i = 0; i < pass->count; i++) {
        Expr lane = lanes[i] = lane_of(row, pass, i);
        int width = lane_width(lane);
        clf_data_type storage = exact_storage(pass->values[i]->type);
        const char *name = writer_format(writer, "exchange%zu", writer->buffers.count);
        stores[i] =
            (Store){writer_array(writer, "local", name, storage, (row->item->high + 1) * width,
                                 BUFFER_ALIGNMENT),
                    storage, always, index_join(pool, row->item, width, lane), pass->values[i]};
        emit_store(writer, stores[i], lane);
    }
    write_barrier(writer);
    Expr first = index_join(pool, index_divide(pool, row->item, (int64_t)stride * count),
                            (int64_t)stride * count, index_remainder(pool, row->item, stride));
    for (int64_t j = 0; j < count; j++) {
        Expr other_item = index_offset(pool, first, j * stride);
        for (int i = 0; i < pass->count; i++) {
            Expr address = index_join(pool, other_item, lane_width(lanes[i]), lanes[i]);
            Expr other = expr_load(pool, stores[i].buffer, stores[i].storage, always, address);
            pass->values[i] =
                j ? reduction_combine(pool, pass->results[i].reduction, pass->values[i], other)
                  : other;
        }
    }
}

// Every part ends with the same bits, since all combine in the same order.
static void combine_parts(const Row *row, Pass *pass)
{
    int stride = row->across ? row->rows_per_group : 1, end = stride * row->parts;
    bool shuffles = has_shuffles(row, pass->results->body->type);
    for (; shuffles && stride < min_of(end, row->writer->target->shuffle_width); stride *= 2)
        shuffle(row, pass, stride);
    for (; stride < end; stride *= EXCHANGE_RADIX)
        exchange(row, pass, stride, (int)min_of(EXCHANGE_RADIX, end / stride));
}

// Computes as many of the results as have one type and need none of each other. Returns how many.
static int write_pass(Row *row, const Result *results, int available, Expr result_lane)
{
    Pass pass = {results, independent_results(results, available), .lane = result_lane};
    combine_steps(row, results, pass.count, pass.values);
    for (int i = 0; i < pass.count; i++) {
        if (has_tail(row)) pass.values[i] = combine_tail(row, &results[i], pass.values[i]);
        if (!row->across) pass.values[i] = combine_lanes(row, &results[i], pass.values[i]);
    }
    combine_parts(row, &pass);
    for (int i = 0; i < pass.count; i++)
        bind_variable(&row->bindings, results[i].variable,
                      emit_accumulator(row->writer, pass.values[i], lane_of(row, &pass, i)));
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
                point_at(row, row->unrolled ? expr_index(pool, (int64_t)i)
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
    ExprList found = term_loads(row), loads = {0};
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
            Point point = point_at(row, expr_index(pool, step));
            emit_vector(row->writer, expr_substitute(pool, loads.items[i], &point.bindings),
                        row->lane);
        }
    }
}

void write_row(Writer *writer, const Kernel *kernel)
{
    ExprPool *pool = writer->pool;
    Row row = {writer, kernel};
    choose_axes_and_lanes(&row);
    kernel = row.kernel;
    row.lane = writer_lane(writer, row.width);
    Lines lines = lines_of(&row);
    Expr rows = index_product(pool, lines.counts, 2);
    row.vectors = index_divide(pool, axes_extent(pool, &kernel->inner), row.across ? 1 : row.width);
    choose_parts(&row, index_typical(rows));
    row.steps = index_ceil_divide(pool, row.vectors, row.parts);
    row.unrolled = !has_tail(&row) && row.steps->high <= MAX_UNROLLED_STEPS;
    bind_row(&row, &lines, place_row(&row, rows));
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
