#include "opencl/codegen/row_parts.h"

#include "base/numbers.h"

enum {
    GROUP_SIZE = 256,
    EXCHANGE_RADIX = 8,
    MAX_EXCHANGES = 3, // that a whole work-group needs, without shuffles
};

static bool has_shuffles(const Target *target, ExprType type)
{
    return target->has.shuffles && type == TYPE_FLOAT;
}

int largest_row_group(const Target *target, const Kernel *kernel, int width)
{
    int exchanges_left = target->shuffle_width * EXCHANGE_RADIX < GROUP_SIZE ? 2 : 1;
    int64_t item_bytes = 0;
    for (int i = 0; i < kernel->result_count; i++) {
        ExprType type = kernel->results[i].body->type;
        int64_t bytes = element_size(exact_storage(type)) * width;
        item_bytes += bytes * (has_shuffles(target, type) ? exchanges_left : MAX_EXCHANGES);
    }
    int size = GROUP_SIZE;
    while (size > 1 && (size > target->max_group_size || size * item_bytes >= target->local_bytes))
        size /= 2;
    return size;
}

Expr pass_lane(const RowPass *pass, int i)
{
    return expr_uses(pass->values[i], pass->lane) ? pass->lane : expr_index(pass->writer->pool, 0);
}

static void shuffle(RowPass *pass, int stride)
{
    Writer *writer = pass->writer;
    writer_use_shuffles(writer);
    for (int i = 0; i < pass->count; i++) {
        Expr lane = pass_lane(pass, i);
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
static void exchange(RowPass *pass, int stride, int count)
{
    Writer *writer = pass->writer;
    ExprPool *pool = writer->pool;
    Expr lanes[MAX_RESULTS] = {0}, always = expr_bool(pool, true);
    Store stores[MAX_RESULTS] = {0};
    for (int i = 0; i < pass->count; i++) {
        Expr lane = lanes[i] = pass_lane(pass, i);
        int width = lane_width(lane);
        clf_data_type storage = exact_storage(pass->values[i]->type);
        const char *name = writer_format(writer, "exchange%zu", writer->buffers.count);
        stores[i] =
            (Store){writer_array(writer, "local", name, storage, (pass->item->high + 1) * width,
                                 BUFFER_ALIGNMENT),
                    storage, always, index_join(pool, pass->item, width, lane), pass->values[i]};
        emit_store(writer, stores[i], lane);
    }
    write_barrier(writer);
    Expr first = index_join(pool, index_divide(pool, pass->item, (int64_t)stride * count),
                            (int64_t)stride * count, index_remainder(pool, pass->item, stride));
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

void combine_parts(RowPass *pass, int parts, int stride)
{
    const Target *target = pass->writer->target;
    int end = stride * parts;
    bool shuffles = has_shuffles(target, pass->results->body->type);
    for (; shuffles && stride < min_of(end, target->shuffle_width); stride *= 2)
        shuffle(pass, stride);
    for (; stride < end; stride *= EXCHANGE_RADIX)
        exchange(pass, stride, (int)min_of(EXCHANGE_RADIX, end / stride));
}
