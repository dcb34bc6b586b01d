// The vocabulary that operators are lowered in: a short function for each common layer.
#ifndef CLFUSE_ADAPTERS_LOWERING_LAYERS_H
#define CLFUSE_ADAPTERS_LOWERING_LAYERS_H

#include "adapters/lowering/values.h"

#define SHAPE(...) ((SizedShape){sizeof((Size[]){__VA_ARGS__}) / sizeof(Size), {__VA_ARGS__}})
#define ONE size_fixed(1)

static inline Size extent_of(const Value *x, uint32_t axis) { return x->shape.extents[axis]; }
// Unlike size_equal, it guards only a yes. For where a no leads to what is right in either case.
static inline bool happen_to_equal(Values *values, Size a, Size b)
{
    return a.value == b.value && size_equal(values->symbols, a, b);
}

Value *scalar(Values *values, float x);
// The int64 vector start, start + step...
Value *sequence(Values *values, Size start, int64_t step, Size count);

Value *unary(Values *values, uint32_t operation, Value *x);
Value *binary(Values *values, uint32_t operation, Value *x, Value *y);
Value *add(Values *values, Value *x, Value *y);
Value *multiply(Values *values, Value *x, Value *y);
Value *scale(Values *values, Value *x, float factor);
Value *activation(Values *values, uint32_t function, Value *x, float a, float b);
Value *choose(Values *values, Value *condition, Value *x, Value *y);
Value *cast(Values *values, Value *x, clf_data_type type);

Value *reshape(Values *values, Value *x, SizedShape shape);
Value *flatten(Values *values, Value *x);
// As a matrix with that many columns, which are not 0.
Value *as_rows(Values *values, Value *x, Size columns);
Value *transpose(Values *values, Value *x, const uint32_t *permutation);
Value *broadcast(Values *values, Value *x, SizedShape shape);
// Repeats x until it broadcasts to the shape, which has its rank.
Value *tile_toward(Values *values, Value *x, SizedShape shape);
Value *slice_box(Values *values, Value *x, const Size *begin, SizedShape count);
Value *slice(Values *values, Value *x, uint32_t axis, Size begin, Size count);
Value *slice_by_steps(Values *values, Value *x, const Size *begin, const int64_t *steps,
                      SizedShape count);
Value *reverse(Values *values, Value *x, uint32_t axis);
// With zeros.
Value *pad(Values *values, Value *x, const int64_t *before, const int64_t *after);
// In any mode. `fill` may be NULL.
Value *pad_with(Values *values, uint32_t mode, Value *x, const int64_t *before,
                const int64_t *after, Value *fill);
Value *concat(Values *values, uint32_t axis, Value *x, Value *y);
// Of one or more pieces.
Value *concat_all(Values *values, uint32_t axis, Value *const *pieces, size_t count);
Value *gather(Values *values, Value *x, Value *indices, uint32_t axis);
Value *update(Values *values, Value *x, Value *updates, Value *indices, uint32_t axis);

// With no axes it gives x.
Value *reduce(Values *values, uint32_t operation, Value *x, uint32_t axes, bool keeps_axes);
Value *cumulative_sum(Values *values, Value *x, int32_t axis, bool is_exclusive, bool is_reversed);
// These two work along the last axis, and keep it.
Value *reduce_rows(Values *values, uint32_t operation, Value *x);
Value *softmax(Values *values, Value *x);
Value *matmul(Values *values, Value *x, Value *y, bool transposes_y);

// How whole numbers stand for real ones.
typedef struct {
    clf_data_type type;         // of the whole numbers: int8, uint8 or int32
    const float *scales;        // one, or one for each index along the axis
    const int32_t *zero_points; // as many, or one for all
    int64_t scale_count, zero_point_count;
    int32_t axis;
} Quantization;

// The first rounds a half to the even neighbour. The real numbers are float32.
Value *quantize(Values *values, Value *x, Quantization quantization);
Value *dequantize(Values *values, Value *x, Quantization quantization);

#endif
