#include "opencl/codegen/emit/items.h"

#include "base/numbers.h"

enum {
    GPU_VECTOR_BYTES = 16,
    GPU_GROUP_SIZE = 128,
    ITEMS_PER_CORE = 16, // enough to even out the cores' loads
    CPU_LONGEST_INNER_LOOP = 1024,
};

static bool loads_narrow_type(ExprPool *pool, Expr a)
{
    ExprList loads = {0};
    expr_collect(pool, a, OP_LOAD, &loads);
    for (size_t i = 0; i < loads.count; i++)
        if (element_size(loads.items[i]->storage) < (int)sizeof(float)) return true;
    return false;
}

int widest_vector(Writer *writer, const Kernel *kernel)
{
    bool is_narrow = false;
    for (int i = 0; i < kernel->result_count; i++) {
        ExprType type = kernel->results[i].body->type;
        if (type != TYPE_FLOAT && type != TYPE_INT) return 1;
        is_narrow |= loads_narrow_type(writer->pool, kernel->results[i].body);
    }
    if (target_is_cpu(writer->target))
        return (int)min_of(max_of(writer->target->vector_width, 4), MAX_LANES);
    for (size_t i = 0; i < kernel->stores.count; i++)
        is_narrow |= element_size(kernel->stores.items[i].storage) < (int)sizeof(float);
    return GPU_VECTOR_BYTES / (is_narrow ? 2 : 4);
}

int paired_vector(const Writer *writer, int width)
{
    return target_is_cpu(writer->target) && width > 1 && 2 * width <= MAX_LANES ? 2 * width : width;
}

int contiguous_width(Writer *writer, const Axes *axes, Expr mask, Expr address, int widest)
{
    ExprPool *pool = writer->pool;
    Expr extent = axes_extent(pool, axes);
    int width = widest;
    for (; width > 1; width /= 2) {
        if (index_divisor(extent) % width) continue;
        Expr lane = writer_lane(writer, width);
        Expr vector = expr_variable(pool, LANE_VARIABLE - 1, index_divide(pool, extent, width));
        Bindings bindings = {0};
        axes_bind(pool, axes, index_join(pool, vector, width, lane), &bindings);
        if (access_kind(pool, expr_substitute(pool, mask, &bindings),
                        expr_substitute(pool, address, &bindings), lane) != ACCESS_SCATTERED)
            break;
    }
    return width;
}

int widest_within(Expr extent, int widest)
{
    int width = widest;
    while (width > 1 && width > extent->low) width /= 2;
    return width;
}

int ragged_width(Writer *writer, Expr variable, Expr mask, Expr address, int widest)
{
    if (!target_is_cpu(writer->target) || expr_uses(mask, variable) ||
        index_stride(writer->pool, address, variable) != 1)
        return 1;
    return widest_within(variable_extent(variable), widest);
}

int sliding_width(Writer *writer, Expr variable, Expr load, int widest)
{
    ExprPool *pool = writer->pool;
    Expr extent = variable_extent(variable);
    Expr lane = writer_lane(writer, widest_within(extent, widest));
    Expr vector =
        expr_variable(pool, LANE_VARIABLE - 1, index_ceil_divide(pool, extent, lane_width(lane)));
    load = expr_replace(pool, load, variable, vector_position(pool, vector, lane, extent));
    return load->op == OP_LOAD && is_sliding_load(writer, load, lane) ? lane_width(lane) : 1;
}

void write_launch(Writer *writer, Expr groups, int group_size, Expr *out_group, Expr *out_item)
{
    writer->code->group_size = group_size;
    writer->code->groups = index_size(writer->pool, groups);
    writer->code->link.typical_groups = index_typical(groups);
    *out_group = write_place(writer, "group", groups, "group_id");
    *out_item =
        write_variable(writer, "item", expr_index(writer->pool, group_size), "get_local_id(0)");
}

void number_by_tickets(Writer *writer)
{
    if (writer->tickets) return;
    writer->code->libraries |= LIBRARY_CHAIN;
    writer->tickets = emit_scalar(writer, writer_counters(writer, expr_index(writer->pool, 1)));
}

Expr write_place(Writer *writer, const char *name, Expr count, const char *turn)
{
    if (!writer->is_reversed) return write_variable(writer, name, count, turn);
    Expr first =
        expr_multiply(writer->pool, writer->is_reversed, index_offset(writer->pool, count, -1));
    return write_variable(writer, name, count,
                          writer_format(writer, "abs((%s)%s - %s)", index_type_name(first), turn,
                                        emit_scalar(writer, first)));
}

// A variable for `position`, so that it is known to be in range.
static Expr bounded(Writer *writer, Expr position, Expr count)
{
    return write_variable(writer, "position", count, emit_scalar(writer, position));
}

static Expr open_gpu_items(Writer *writer, Expr count)
{
    ExprPool *pool = writer->pool;
    int group_size = (int)min_of(GPU_GROUP_SIZE, writer->target->max_group_size);
    Expr group, item;
    write_launch(writer, index_ceil_divide(pool, count, group_size), group_size, &group, &item);
    Expr position = index_join(pool, group, group_size, item);
    Expr is_spare = expr_binary(pool, OP_LESS_EQUAL, count, position);
    if (!expr_is(is_spare, false))
        write_line(writer, "if (%s) return;", emit_scalar(writer, is_spare));
    return bounded(writer, position, count);
}

static Expr open_cpu_items(Writer *writer, Expr count)
{
    ExprPool *pool = writer->pool;
    int64_t items = (int64_t)ITEMS_PER_CORE * writer->target->compute_units;
    int64_t share = ceil_divide(max_of(index_typical(count), 1), items);
    Expr group, item, size = expr_index(pool, share);
    write_launch(writer, index_ceil_divide(pool, count, share), 1, &group, &item);
    Expr first = index_scale(pool, group, share);
    Expr own = tile_extent(pool, count, first, share);
    return bounded(writer, expr_add(pool, first, emit_loop(writer, "own", size, own)), count);
}

void open_items(Writer *writer, const Expr *extents, int count, Expr *out_coordinates)
{
    ExprPool *pool = writer->pool;
    bool is_cpu = target_is_cpu(writer->target);
    // With a loop of its own for the last axis, a CPU divides once a row, not once an element.
    bool loops_last =
        is_cpu && count > 1 && index_typical(extents[count - 1]) <= CPU_LONGEST_INNER_LOOP &&
        index_typical(index_product(pool, extents, count - 1)) >= writer->target->compute_units;
    int spread = count - loops_last;
    Expr total = index_product(pool, extents, spread);
    Expr position = is_cpu ? open_cpu_items(writer, total) : open_gpu_items(writer, total);
    index_unflatten(pool, position, extents, spread, out_coordinates);
    if (loops_last)
        out_coordinates[spread] = emit_loop(writer, "last", extents[spread], extents[spread]);
}

Expr vector_position(ExprPool *pool, Expr vector, Expr lane, Expr extent)
{
    int width = lane_width(lane);
    if (index_divisor(extent) % width) return tile_position(pool, vector, width, lane, extent);
    return index_join(pool, vector, width, lane);
}

Expr tile_position(ExprPool *pool, Expr tile, int size, Expr offset, Expr extent)
{
    // Many work-items at one address wait for each other: on an H100, an encoder whose tiles
    // repeated one row 63 times took 1.7 times as long. So a large tile goes round all the
    // positions.
    enum { LARGE_TILE = 32 };
    Expr first =
        expr_minimum(pool, index_scale(pool, tile, size), index_offset(pool, extent, -size));
    if (extent->low >= size) return expr_add(pool, first, offset);
    first = expr_maximum(pool, first, expr_index(pool, 0));
    return expr_add(pool, first,
                    size >= LARGE_TILE
                        ? expr_remainder(pool, offset, extent)
                        : expr_minimum(pool, offset, index_offset(pool, extent, -1)));
}

Expr tile_extent(ExprPool *pool, Expr extent, Expr first, int64_t size)
{
    return expr_minimum(pool, expr_subtract(pool, extent, first), expr_index(pool, size));
}
