// Operators that rearrange or repeat a whole tensor.
#include "adapters/onnx/operators/operator.h"

// A shape's element count, without its zeros.
typedef struct {
    Size product;
    int64_t varying_part; // the product of the extents that have symbols
    bool is_empty;
} Volume;

static Volume volume_of(OpContext *node, const SizedShape *shape)
{
    Volume volume = {fixed(1), 1};
    for (const Size *extent = shape->extents; extent < shape->extents + shape->rank; extent++) {
        volume.is_empty |= !extent->value;
        if (extent->value) volume.product = size_multiply(node->symbols, volume.product, *extent);
        if (extent->symbol) volume.varying_part *= extent->value;
    }
    return volume;
}

// The extent that a -1 stands for; the target has a 1 in its place. Where both shapes are empty any
// would do, and the zeros cancel, so that an empty batch keeps the extents that a full one has.
static Size remainder_extent(OpContext *node, const Value *x, const SizedShape *target)
{
    Volume total = volume_of(node, &x->shape), named = volume_of(node, target);
    if (total.is_empty && !named.is_empty) return fixed(0);
    Size rest = extent_quotient(node, total.product, named.product);
    // The target's varying extents may account for all of the input's, as when [batch, length, 768]
    // becomes [batch, length, -1, 64]. Kernels are faster for a fixed count of heads.
    return total.varying_part == named.varying_part ? fixed(size_pin(node->symbols, rest)) : rest;
}

static Value *lower_reshape(OpContext *node)
{
    Value *x = input(node, 0);
    List extents = operand_list(node, 1, "shape");
    REQUIRE(node, extents.given, "its shape is missing");
    bool zero_copies = !integer_attribute(node, "allowzero", 0);
    SizedShape shape = {0};
    int32_t remainder = -1;
    for (uint32_t axis = 0; axis < extents.count; axis++) {
        Size extent = extents.items[axis];
        if (extent.value <= 0) size_pin(node->symbols, extent);
        if (extent.value == 0 && zero_copies) {
            REQUIRE(node, axis < x->info.rank, "a 0 copies axis %u, which the input lacks", axis);
            extent = extent_of(x, axis);
        } else if (extent.value == -1) {
            REQUIRE(node, remainder < 0, "two extents are -1");
            remainder = (int32_t)axis;
            extent = fixed(1);
        }
        append_extent(node, &shape, extent);
    }
    if (remainder >= 0) shape.extents[remainder] = remainder_extent(node, x, &shape);
    return reshape(node, x, shape);
}

static Value *lower_flatten(OpContext *node)
{
    Value *x = input(node, 0);
    int64_t axis = integer_attribute(node, "axis", 1);
    uint32_t outer =
        axis_range(0, axis == x->info.rank ? x->info.rank : checked_axis(node, axis, x->info.rank));
    return reshape(node, x,
                   SHAPE(node, extent_across(node, x, outer), extent_across(node, x, ~outer)));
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
static Size extent_from_end(const SizedShape *shape, uint32_t back)
{
    return back > shape->rank ? fixed(1) : shape->extents[shape->rank - back];
}

static Value *lower_expand(OpContext *node)
{
    Value *x = input(node, 0);
    SizedShape target = shape_of_list(node, input_list(node, 1)), shape = {0};
    for (uint32_t back = (uint32_t)max_of(x->info.rank, target.rank); back; back--) {
        Size a = extent_from_end(&x->shape, back), b = extent_from_end(&target, back);
        // Of two that must be equal, one that is fixed says more.
        bool keeps = b.value == 1 || (a.value != 1 && size_equal(node->symbols, a, b) && !a.symbol);
        append_extent(node, &shape, keeps ? a : b);
    }
    return broadcast(node, x, shape);
}

// Before opset 6, Tile took one count and its axis.
static List repeats_along_axis(OpContext *node, uint32_t rank)
{
    List repeats = {true, rank, ARENA_NEW(node->values->arena, Size, rank)};
    uint32_t tiled = checked_axis(node, size_pin(node->symbols, whole_scalar(node, 2)), rank);
    for (uint32_t axis = 0; axis < rank; axis++)
        repeats.items[axis] = axis == tiled ? whole_scalar(node, 1) : fixed(1);
    return repeats;
}

static Value *lower_tile(OpContext *node)
{
    Value *x = input(node, 0);
    List repeats = input(node, 2) ? repeats_along_axis(node, x->info.rank) : input_list(node, 1);
    REQUIRE(node, repeats.count == x->info.rank, "it needs a count for each of %u axes",
            x->info.rank);
    SizedShape shape = {0};
    for (uint32_t axis = 0; axis < x->info.rank; axis++)
        append_extent(node, &shape,
                      size_multiply(node->symbols, extent_of(x, axis), repeats.items[axis]));
    return tile(node, x, shape);
}

static Value *lower_depth_to_space(OpContext *node)
{
    Value *x = input(node, 0);
    Size block = fixed(required_attribute(node, "blocksize"));
    Size batch = extent_of(x, 0), height = extent_of(x, 2), width = extent_of(x, 3);
    Size channels =
        extent_quotient(node, extent_of(x, 1), size_multiply(node->symbols, block, block));
    if (attribute_is(node, "mode", "DCR", "DCR"))
        x = transpose(node,
                      reshape(node, x, SHAPE(node, batch, block, block, channels, height, width)),
                      "034152");
    else
        x = transpose(node,
                      reshape(node, x, SHAPE(node, batch, channels, block, block, height, width)),
                      "014253");
    return reshape(node, x,
                   SHAPE(node, batch, channels, size_multiply(node->symbols, height, block),
                         size_multiply(node->symbols, width, block)));
}

static Value *lower_space_to_depth(OpContext *node)
{
    Value *x = input(node, 0);
    Size block = fixed(required_attribute(node, "blocksize"));
    Size batch = extent_of(x, 0), channels = extent_of(x, 1);
    Size height = extent_quotient(node, extent_of(x, 2), block);
    Size width = extent_quotient(node, extent_of(x, 3), block);
    x = reshape(node, x, SHAPE(node, batch, channels, height, block, width, block));
    x = transpose(node, x, attribute_is(node, "mode", "DCR", "DCR") ? "035124" : "013524");
    channels = size_multiply(node->symbols, channels, size_multiply(node->symbols, block, block));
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
