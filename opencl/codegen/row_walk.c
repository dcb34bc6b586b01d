#include "opencl/codegen/row_walk.h"

#include "base/numbers.h"
#include "opencl/codegen/emit/inner_axes.h"
#include "opencl/codegen/emit/items.h"
#include "opencl/codegen/row_parts.h"

enum { ITEMS_TO_FILL_COMPUTE_UNIT = 1024, NEIGHBOURING_ROWS = 4 };

ExprList row_term_loads(const Row *row)
{
    ExprList loads = {0};
    for (int i = 0; i < row->kernel->result_count; i++)
        expr_collect(row->writer->pool, row->kernel->results[i].body, OP_LOAD, &loads);
    return loads;
}

Expr row_main_load(const Row *row)
{
    ExprList loads = row_term_loads(row);
    Expr innermost = axes_last(&row->kernel->inner), access = NULL;
    for (size_t i = 0; i < loads.count; i++)
        if (expr_uses(loads.items[i], innermost) &&
            (!access || loads.items[i]->variables > access->variables))
            access = loads.items[i];
    return access;
}

// A CPU finds the place of a short row's extreme faster one element at a time, than by combining a
// vector's lanes for the value and then again for the place.
static bool is_short_search(const Row *row)
{
    enum { LONGEST = 20 };
    const Kernel *kernel = row->kernel;
    return target_is_cpu(row->writer->target) && kernel->result_count > 1 &&
           kernel->results[kernel->result_count - 1].body->type == TYPE_INT &&
           index_typical(axes_extent(row->writer->pool, &kernel->inner)) <= LONGEST;
}

static void choose_lanes(Row *row)
{
    Writer *writer = row->writer;
    const Kernel *kernel = row->kernel;
    Expr access = row_main_load(row);
    row->width = 1;
    if (!access) return;
    Expr mask = access->operands[0], address = access->operands[1];
    const Axes *outer = &kernel->outer;
    row->across = outer->count && index_stride(writer->pool, address, axes_last(outer)) == 1;
    if (!row->across && is_short_search(row)) return;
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
    Expr access = row_main_load(row);
    if (!access || row->across || row->width >= widest_vector(row->writer, row->kernel)) return;
    const Kernel *other = with_contiguous_row(row->writer, row->kernel, access->operands[1]);
    if (!other) return;
    *row = (Row){row->writer, other};
    choose_lanes(row);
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
    int group_size = largest_row_group(target, row->kernel, row->across ? row->width : 1);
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

// The outer axes in two levels: lines, and the rows or vectors of rows in each. Usually all rows
// are one line. But a ragged vector of rows must not run past the end of the last outer axis, so
// then that axis is a line, and the axes before it count the lines.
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

Row open_row(Writer *writer, const Kernel *kernel)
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
    return row;
}

Point row_point(const Row *row, Expr step)
{
    ExprPool *pool = row->writer->pool;
    Expr position = index_join(pool, step, row->parts, row->part);
    Point point = {row->bindings, expr_less(pool, position, row->vectors)};
    position = expr_minimum(pool, position, index_offset(pool, row->vectors, -1));
    if (!row->across) position = index_join(pool, position, row->width, row->lane);
    axes_bind(pool, &row->kernel->inner, position, &point.bindings);
    return point;
}
