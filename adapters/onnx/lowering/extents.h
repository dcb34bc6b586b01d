// Shapes, as Sizes. An extent may change from run to run, so whatever its value decides is asked
// through symbols/sizes.h, which guards the answer. Only a comparison with 0 or 1 needs no guard.
#ifndef CLFUSE_ADAPTERS_ONNX_LOWERING_EXTENTS_H
#define CLFUSE_ADAPTERS_ONNX_LOWERING_EXTENTS_H

#include "adapters/onnx/lowering/operands.h"

static inline Size fixed(int64_t value) { return size_fixed(value); }
static inline Size extent_of(const Value *x, uint32_t axis) { return x->shape.extents[axis]; }
// The bits of the axes from `first` up to `end`.
static inline uint32_t axis_range(uint32_t first, uint32_t end)
{
    return (1u << end) - (1u << first);
}

// The division must leave no remainder.
Size extent_quotient(OpContext *node, Size a, Size b);
// The product of the extents whose bits are set.
Size extent_across(OpContext *node, const Value *x, uint32_t axes);

// Any number that is not negative may be appended.
void append_extent(OpContext *node, SizedShape *shape, Size extent);
// Appends the extents whose bits are set.
void append_extents(OpContext *node, SizedShape *shape, const Value *x, uint32_t axes);
SizedShape shape_of_list(OpContext *node, List extents);
#define SHAPE(node, ...) \
    shape_of_list(       \
        node, (List){true, sizeof((Size[]){__VA_ARGS__}) / sizeof(Size), (Size[]){__VA_ARGS__}})

#endif
