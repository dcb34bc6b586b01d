#include "adapters/onnx/lowering/extents.h"

#include <inttypes.h>

Size extent_quotient(OpContext *node, Size a, Size b)
{
    REQUIRE(node, b.value > 0 && !size_pin(node->symbols, size_remainder(node->symbols, a, b)),
            "an extent of %" PRId64 " cannot be divided by %" PRId64, a.value, b.value);
    return size_extent(node->symbols, size_divide(node->symbols, a, b));
}

Size extent_across(OpContext *node, const Value *x, uint32_t axes)
{
    Size product = fixed(1);
    for (uint32_t axis = 0; axis < x->info.rank; axis++)
        if (axes >> axis & 1) product = size_multiply(node->symbols, product, extent_of(x, axis));
    return product;
}

void append_extent(OpContext *node, SizedShape *shape, Size extent)
{
    if (shape->rank == CLF_MAX_RANK) REFUSE(node, "it needs a rank above %d", CLF_MAX_RANK);
    REQUIRE(node, extent.value >= 0, "an extent of %" PRId64 " is negative", extent.value);
    shape->extents[shape->rank++] = size_extent(node->symbols, extent);
}

void append_extents(OpContext *node, SizedShape *shape, const Value *x, uint32_t axes)
{
    for (uint32_t axis = 0; axis < x->info.rank; axis++)
        if (axes >> axis & 1) append_extent(node, shape, extent_of(x, axis));
}

SizedShape shape_of_list(OpContext *node, List extents)
{
    SizedShape shape = {0};
    for (size_t i = 0; i < extents.count; i++) append_extent(node, &shape, extents.items[i]);
    return shape;
}
