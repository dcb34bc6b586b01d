// Operators that rearrange or repeat a whole tensor.
#include "adapters/onnx/lowering/arithmetic.h"
#include "adapters/onnx/operators/operator.h"

static Extent product_without_zeros(OpContext *node, const Extents *shape, bool *out_empty)
{
    Extent product = fixed(1);
    *out_empty = false;
    for (uint32_t axis = 0; axis < shape->rank; axis++) {
        product = extent_product(node, product, fixed(max_of(shape->shape[axis], 1)));
        *out_empty |= !shape->shape[axis];
    }
    return product;
}

// The extent that a -1 stands for; the target has a 1 in its place. Where both shapes are empty any
// would do, and the zeros cancel, so that an empty batch keeps the extents that a full one has.
static int64_t remainder_extent(OpContext *node, const Value *x, const Extents *target)
{
    bool input_is_empty, target_is_empty;
    Extent total = product_without_zeros(node, &x->info, &input_is_empty);
    Extent named = product_without_zeros(node, target, &target_is_empty);
    return input_is_empty && !target_is_empty ? 0 : extent_quotient(node, total, named).value;
}

// Whether the extent that a -1 stands for varies. It does not when the target's varying extents
// account for all of the input's, as when [batch, length, 768] becomes [batch, length, -1, 64].
static bool remainder_varies(OpContext *node, const Value *x, const Extents *target)
{
    if (!x->info.varying || !target->varying) return x->info.varying || target->varying;
    Extent named = fixed(1);
    for (uint32_t axis = 0; axis < target->rank; axis++)
        if (target->varying >> axis & 1)
            named = extent_product(node, named, fixed(target->shape[axis]));
    if (named.value != extent_across(x, x->info.varying).value) return true;
    // An extent that is 1 for now does not show in the product, so it must be named by itself.
    if (__builtin_popcount(target->varying) >= __builtin_popcount(x->info.varying)) return false;
    for (uint32_t axis = 0; axis < x->info.rank; axis++)
        if (extent_of(x, axis).varying && x->info.shape[axis] == 1) return true;
    return false;
}

static Value *lower_reshape(OpContext *node)
{
    Value *x = input(node, 0);
    List extents = operand_list(node, 1, "shape");
    REQUIRE(node, extents.given, "its shape is missing");
    bool zero_copies = !integer_attribute(node, "allowzero", 0);
    Extents shape = {0};
    int32_t remainder = -1;
    for (uint32_t axis = 0; axis < extents.count; axis++) {
        Extent extent = extents.items[axis];
        if (extent.value == 0 && zero_copies) {
            REQUIRE(node, axis < x->info.rank, "a 0 copies axis %u, which the input lacks", axis);
            extent = (Extent){x->info.shape[axis], extent.varying || extent_of(x, axis).varying};
        } else if (extent.value == -1) {
            REQUIRE(node, remainder < 0, "two extents are -1");
            remainder = (int32_t)axis;
            extent = fixed(1);
        }
        append_extent(node, &shape, extent);
    }
    if (remainder < 0) return reshape(node, x, shape);

    shape.shape[remainder] = remainder_extent(node, x, &shape);
    shape.varying |= (uint32_t)remainder_varies(node, x, &shape) << remainder;
    return reshape(node, x, shape);
}

static Value *lower_flatten(OpContext *node)
{
    Value *x = input(node, 0);
    int64_t axis = integer_attribute(node, "axis", 1);
    uint32_t outer =
        axis_range(0, axis == x->info.rank ? x->info.rank : checked_axis(node, axis, x->info.rank));
    return reshape(node, x, SHAPE(node, extent_across(x, outer), extent_across(x, ~outer)));
}

static Value *lower_squeeze(OpContext *node)
{
    Value *x = input(node, 0);
    List axes = operand_list(node, 1, "axes");
    uint32_t ones = 0, named = axis_bits(node, axes, x->info.rank);
    for (uint32_t axis = 0; axis < x->info.rank; axis++)
        ones |= (uint32_t)(x->info.shape[axis] == 1) << axis;
    REQUIRE(node, !(named & ~ones), "an axis to squeeze is not of extent 1");
    return squeeze(node, x, axes.count ? named : ones);
}

static Value *lower_unsqueeze(OpContext *node)
{
    Value *x = input(node, 0);
    List axes = operand_list(node, 1, "axes");
    REQUIRE(node, axes.given, "its axes are missing");
    if (axes.count > CLF_MAX_RANK - x->info.rank)
        REFUSE(node, "it needs a rank above %d", CLF_MAX_RANK);
    uint32_t rank = x->info.rank + (uint32_t)axes.count;
    return unsqueeze(node, x, axis_bits(node, axes_or_first(node, axes, 0, rank), rank));
}

static Value *lower_transpose(OpContext *node)
{
    Value *x = input(node, 0);
    uint32_t rank = x->info.rank;
    List order = attribute_list(node, "perm");
    REQUIRE(node, !order.given || order.count == rank, "perm must name each of %u axes", rank);
    char permutation[CLF_MAX_RANK + 1] = {0};
    for (uint32_t axis = 0; axis < rank; axis++)
        permutation[axis] =
            (char)('0' + (order.given ? checked_axis(node, order.items[axis].value, rank)
                                      : rank - 1 - axis));
    return transpose(node, x, permutation);
}

// Counts from the last axis, and gives 1 before the first.
static Extent extent_from_end(const Extents *shape, uint32_t back)
{
    if (back > shape->rank) return fixed(1);
    uint32_t axis = shape->rank - back;
    return (Extent){shape->shape[axis], shape->varying >> axis & 1};
}

static Value *lower_expand(OpContext *node)
{
    Value *x = input(node, 0);
    Extents target = shape_of_list(node, input_list(node, 1)), shape = {0};
    for (uint32_t back = (uint32_t)max_of(x->info.rank, target.rank); back; back--) {
        Extent a = extent_from_end(&x->info, back), b = extent_from_end(&target, back);
        bool pinned = (!a.varying && a.value != 1) || (!b.varying && b.value != 1);
        append_extent(
            node, &shape,
            (Extent){b.value == 1 ? a.value : b.value, !pinned && (a.varying || b.varying)});
    }
    return broadcast(node, x, shape);
}

static Extent whole_number(OpContext *node, size_t index)
{
    Number number = input_scalar(node, index);
    number = convert_number(number, input(node, index)->type, ONNX_INT64);
    return (Extent){number.integer, number.varying};
}

// Before opset 6, Tile took one count and its axis.
static List repeats_along_axis(OpContext *node, uint32_t rank)
{
    List repeats = {true, rank, ARENA_NEW(node->values->arena, Extent, rank)};
    uint32_t tiled = checked_axis(node, whole_number(node, 2).value, rank);
    for (uint32_t axis = 0; axis < rank; axis++)
        repeats.items[axis] = axis == tiled ? whole_number(node, 1) : fixed(1);
    return repeats;
}

static Value *lower_tile(OpContext *node)
{
    Value *x = input(node, 0);
    List repeats = input(node, 2) ? repeats_along_axis(node, x->info.rank) : input_list(node, 1);
    REQUIRE(node, repeats.count == x->info.rank, "it needs a count for each of %u axes",
            x->info.rank);
    Extents shape = {0};
    for (uint32_t axis = 0; axis < x->info.rank; axis++)
        append_extent(node, &shape, extent_product(node, extent_of(x, axis), repeats.items[axis]));
    return tile(node, x, shape);
}

static Value *lower_depth_to_space(OpContext *node)
{
    Value *x = input(node, 0);
    Extent block = fixed(required_attribute(node, "blocksize"));
    Extent batch = extent_of(x, 0), height = extent_of(x, 2), width = extent_of(x, 3);
    Extent channels = extent_quotient(node, extent_of(x, 1), extent_product(node, block, block));
    if (attribute_is(node, "mode", "DCR", "DCR"))
        x = transpose(node,
                      reshape(node, x, SHAPE(node, batch, block, block, channels, height, width)),
                      "034152");
    else
        x = transpose(node,
                      reshape(node, x, SHAPE(node, batch, channels, block, block, height, width)),
                      "014253");
    return reshape(node, x,
                   SHAPE(node, batch, channels, extent_product(node, height, block),
                         extent_product(node, width, block)));
}

static Value *lower_space_to_depth(OpContext *node)
{
    Value *x = input(node, 0);
    Extent block = fixed(required_attribute(node, "blocksize"));
    Extent batch = extent_of(x, 0), channels = extent_of(x, 1);
    Extent height = extent_quotient(node, extent_of(x, 2), block);
    Extent width = extent_quotient(node, extent_of(x, 3), block);
    x = reshape(node, x, SHAPE(node, batch, channels, height, block, width, block));
    x = transpose(node, x, attribute_is(node, "mode", "DCR", "DCR") ? "035124" : "013524");
    channels = extent_product(node, channels, extent_product(node, block, block));
    return reshape(node, x, SHAPE(node, batch, channels, height, width));
}

// clang-format off
const Operator shape_operators[] = {
    {"DepthToSpace", lower_depth_to_space, "x", ANY_TYPE, .attributes = "blocksize mode=DCR|CRD",
     .min_rank = 4, .max_rank = 4},
    {"Expand", lower_expand, "xk", ANY_TYPE, .on_host = true},
    {"Flatten", lower_flatten, "x", ANY_TYPE, .attributes = "axis", .on_host = true},
    {"Reshape", lower_reshape, "x?k", ANY_TYPE, .attributes = "allowzero shape", .on_host = true},
    {"SpaceToDepth", lower_space_to_depth, "x", ANY_TYPE, .attributes = "blocksize mode=DCR|CRD",
     .min_rank = 4, .max_rank = 4},
    {"Squeeze", lower_squeeze, "x?k", ANY_TYPE, .attributes = "axes", .on_host = true},
    {"Tile", lower_tile, "xk?k", ANY_TYPE, .on_host = true},
    {"Transpose", lower_transpose, "x", ANY_TYPE, .attributes = "perm", .on_host = true},
    {"Unsqueeze", lower_unsqueeze, "x?k", ANY_TYPE, .attributes = "axes", .on_host = true},
    {0},
};
// clang-format on
