// State that outlives a run, such as a KV cache of fixed capacity.
#include "adapters/onnx/operators/operator.h"

#include <inttypes.h>

enum { CACHE, UPDATE, WRITE_INDICES };

static void check_update(OpContext *node, const Value *cache, const Value *update, uint32_t along)
{
    REQUIRE(node, along > 0, "its axis is the batch");
    REQUIRE(node, update->info.rank == cache->info.rank, "its update has the wrong rank");
    for (uint32_t axis = 0; axis < cache->info.rank; axis++)
        REQUIRE(node,
                axis == along ||
                    size_equal(node->symbols, extent_of(update, axis), extent_of(cache, axis)),
                "its update and its cache differ along axis %u", axis);
    Size count = extent_of(update, along), capacity = extent_of(cache, along);
    if (size_less(node->symbols, capacity, count))
        arena_escape(node->values->arena, CLF_OUT_OF_RANGE,
                     "%" PRId64 " positions do not fit a capacity of %" PRId64, count.value,
                     capacity.value);
}

// One bool: whether any of the batch's writes is out of range.
static Value *any_outside(OpContext *node, Value *starts, bool wraps, Size last_start)
{
    Value *outside = binary_scalar(node, CLF_BINARY_LESS, starts, 0);
    if (!wraps)
        outside = binary(node, CLF_BINARY_OR, outside,
                         binary(node, CLF_BINARY_GREATER, starts, extent_scalar(node, last_start)));
    return starts->info.shape[0] == 1 ? outside : reduce(node, CLF_REDUCE_MAX, outside, 1, true);
}

// Where each update goes. The cache may be changed in place, so if one write is out of range all
// are made so: the run then fails, and has written nothing.
static Value *write_positions(OpContext *node, Value *starts, Value *steps, Size count,
                              Size capacity)
{
    bool wraps = attribute_is(node, "mode", "linear", "circular");
    Value *fails = any_outside(node, starts, wraps, size_subtract(node->symbols, capacity, count));
    Value *end = extent_scalar(node, capacity);
    if (wraps) starts = binary(node, CLF_BINARY_MOD, starts, end);
    Value *positions =
        binary(node, CLF_BINARY_ADD, along_axis(node, starts, 0, steps->info.rank), steps);
    if (wraps) positions = binary(node, CLF_BINARY_MOD, positions, end);
    return choose(node, fails, end, positions);
}

static Value *lower_tensor_scatter(OpContext *node)
{
    Value *cache = input(node, CACHE), *update = input(node, UPDATE);
    Value *starts = input(node, WRITE_INDICES);
    uint32_t rank = cache->info.rank;
    uint32_t axis = checked_axis(node, integer_attribute(node, "axis", -2), rank);
    check_update(node, cache, update, axis);
    Size count = extent_of(update, axis);
    Value *positions = unsqueeze(node, count_up(node, count), axis_range(0, rank) & ~(1u << axis));
    if (starts) {
        REQUIRE(node,
                starts->type == ONNX_INT64 && starts->info.rank == 1 &&
                    size_equal(node->symbols, extent_of(starts, 0), extent_of(cache, 0)),
                "write_indices must have an int64 for each of the batch");
        positions = write_positions(node, starts, positions, count, extent_of(cache, axis));
    }
    return add_layer(node, (LayerSpec){CLF_LAYER_UPDATE, DESCRIPTOR(axis, .axis = (int32_t)axis),
                                       INPUTS(cache, update, positions)});
}

// clang-format off
const Operator state_operators[] = {
    {"TensorScatter", lower_tensor_scatter, "xx?x", ANY_TYPE, .min_rank = 2,
     .attributes = "axis mode=linear|circular"},
    {0},
};
// clang-format on
