#include "adapters/lowering/layers.h"

#include <clfuse/rules.h>

Value *scalar(Values *values, float x) { return add_table(values, &x, 1); }

Value *sequence(Values *values, Size start, int64_t step, Size count)
{
    return add_layer(values, (Value){CLF_LAYER_SEQUENCE,
                                     DESCRIPTOR(sequence, .start = start.value, .step = step,
                                                .count = count.value),
                                     .shape = SHAPE(count), .origin = {start}});
}

Value *unary(Values *values, uint32_t operation, Value *x)
{
    return add_layer(values,
                     (Value){CLF_LAYER_ELEMENTWISE_UNARY, {x}, DESCRIPTOR(unary, operation)});
}

Value *binary(Values *values, uint32_t operation, Value *x, Value *y)
{
    return add_layer(values,
                     (Value){CLF_LAYER_ELEMENTWISE_BINARY, {x, y}, DESCRIPTOR(binary, operation)});
}

Value *add(Values *values, Value *x, Value *y) { return binary(values, CLF_BINARY_ADD, x, y); }
Value *multiply(Values *values, Value *x, Value *y) { return binary(values, CLF_BINARY_MUL, x, y); }

Value *scale(Values *values, Value *x, float factor)
{
    return factor == 1 ? x : multiply(values, x, scalar(values, factor));
}

Value *activation(Values *values, uint32_t function, Value *x, float a, float b)
{
    return add_layer(values,
                     (Value){CLF_LAYER_ACTIVATION, {x}, DESCRIPTOR(activation, function, a, b)});
}

Value *choose(Values *values, Value *condition, Value *x, Value *y)
{
    return add_layer(values, (Value){CLF_LAYER_SELECT, {condition, x, y}});
}

Value *cast(Values *values, Value *x, clf_data_type type)
{
    return x->type == type ? x : add_layer(values, (Value){CLF_LAYER_CAST, {x}, .type = type});
}

static bool has_shape(Values *values, const Value *x, const SizedShape *shape)
{
    if (x->shape.rank != shape->rank) return false;
    for (uint32_t axis = 0; axis < shape->rank; axis++)
        if (extent_of(x, axis).value != shape->extents[axis].value) return false;
    for (uint32_t axis = 0; axis < shape->rank; axis++)
        size_equal(values->symbols, extent_of(x, axis), shape->extents[axis]);
    return true;
}

static Value *to_shape(Values *values, clf_layer_type type, Value *x, SizedShape shape)
{
    if (has_shape(values, x, &shape)) return x;
    Value layer = {type, {x}, DESCRIPTOR(shape, shape.rank), .shape = shape};
    for (uint32_t axis = 0; axis < shape.rank; axis++)
        layer.descriptor.shape.shape[axis] = shape.extents[axis].value;
    return add_layer(values, layer);
}

Value *reshape(Values *values, Value *x, SizedShape shape)
{
    if (x->layer == CLF_LAYER_RESHAPE) x = x->inputs[0];
    return to_shape(values, CLF_LAYER_RESHAPE, x, shape);
}

Value *flatten(Values *values, Value *x)
{
    return reshape(values, x, SHAPE(sized_elements(values->symbols, &x->shape)));
}

Value *as_rows(Values *values, Value *x, Size columns)
{
    Size rows = size_divide(values->symbols, sized_elements(values->symbols, &x->shape), columns);
    return reshape(values, x, SHAPE(rows, columns));
}

Value *transpose(Values *values, Value *x, const uint32_t *permutation)
{
    Value layer = {CLF_LAYER_TRANSPOSE, {x}, DESCRIPTOR(transpose)};
    bool moves = false;
    for (uint32_t axis = 0; axis < x->shape.rank; axis++)
        moves |= (layer.descriptor.transpose.permutation[axis] = permutation[axis]) != axis;
    return moves ? add_layer(values, layer) : x;
}

Value *broadcast(Values *values, Value *x, SizedShape shape)
{
    return to_shape(values, CLF_LAYER_BROADCAST, x, shape);
}

Value *tile_toward(Values *values, Value *x, SizedShape shape)
{
    for (uint32_t axis = 0; axis < shape.rank; axis++)
        if (extent_of(x, axis).value == 1) shape.extents[axis] = ONE;
    return to_shape(values, CLF_LAYER_TILE, x, shape);
}

static Value slice_layer(Value *x, const Size *begin, SizedShape count)
{
    Value layer = {CLF_LAYER_SLICE, {x}, DESCRIPTOR(slice), .shape = count};
    clf_slice_descriptor *descriptor = &layer.descriptor.slice;
    for (uint32_t axis = 0; axis < count.rank; axis++) {
        layer.origin[axis] = begin[axis];
        descriptor->begin[axis] = begin[axis].value;
        descriptor->step[axis] = 1;
        descriptor->count[axis] = count.extents[axis].value;
        descriptor->varying |= (uint32_t)(begin[axis].symbol != 0) << axis;
    }
    return layer;
}

Value *slice_box(Values *values, Value *x, const Size *begin, SizedShape count)
{
    bool is_shifted = false;
    for (uint32_t axis = 0; axis < count.rank; axis++) is_shifted |= begin[axis].value != 0;
    if (is_shifted || !has_shape(values, x, &count))
        return add_layer(values, slice_layer(x, begin, count));
    for (uint32_t axis = 0; axis < count.rank; axis++) size_pin(values->symbols, begin[axis]);
    return x;
}

Value *slice(Values *values, Value *x, uint32_t axis, Size begin, Size count)
{
    Size begins[CLF_MAX_RANK] = {0};
    SizedShape counts = x->shape;
    begins[axis] = begin;
    counts.extents[axis] = count;
    return slice_box(values, x, begins, counts);
}

Value *slice_by_steps(Values *values, Value *x, const Size *begin, const int64_t *steps,
                      SizedShape count)
{
    Value layer = slice_layer(x, begin, count);
    memcpy(layer.descriptor.slice.step, steps, count.rank * sizeof *steps);
    return add_layer(values, layer);
}

Value *reverse(Values *values, Value *x, uint32_t axis)
{
    Size begins[CLF_MAX_RANK] = {0};
    begins[axis] = size_offset(values->symbols, extent_of(x, axis), -1);
    Value layer = slice_layer(x, begins, x->shape);
    layer.descriptor.slice.step[axis] = -1;
    return add_layer(values, layer);
}

Value *pad(Values *values, Value *x, const int64_t *before, const int64_t *after)
{
    return pad_with(values, CLF_PAD_CONSTANT, x, before, after, NULL);
}

Value *pad_with(Values *values, uint32_t mode, Value *x, const int64_t *before,
                const int64_t *after, Value *fill)
{
    Value layer = {CLF_LAYER_PAD, {x, fill}, DESCRIPTOR(pad, mode)};
    for (uint32_t axis = 0; axis < x->shape.rank; axis++) {
        layer.origin[axis] = size_fixed(layer.descriptor.pad.before[axis] = before[axis]);
        layer.descriptor.pad.after[axis] = after[axis];
    }
    return add_layer(values, layer);
}

Value *concat(Values *values, uint32_t axis, Value *x, Value *y)
{
    return add_layer(values, (Value){CLF_LAYER_CONCAT, {x, y}, DESCRIPTOR(axis, (int32_t)axis)});
}

Value *concat_all(Values *values, uint32_t axis, Value *const *pieces, size_t count)
{
    if (count == 1) return pieces[0];
    Value *front = concat_all(values, axis, pieces, count / 2);
    return concat(values, axis, front,
                  concat_all(values, axis, pieces + count / 2, count - count / 2));
}

Value *gather(Values *values, Value *x, Value *indices, uint32_t axis)
{
    return add_layer(values,
                     (Value){CLF_LAYER_GATHER, {x, indices}, DESCRIPTOR(axis, (int32_t)axis)});
}

Value *update(Values *values, Value *x, Value *updates, Value *indices, uint32_t axis)
{
    return add_layer(
        values, (Value){CLF_LAYER_UPDATE, {x, updates, indices}, DESCRIPTOR(axis, (int32_t)axis)});
}

Value *reduce(Values *values, uint32_t operation, Value *x, uint32_t axes, bool keeps_axes)
{
    if (!axes) return x;
    return add_layer(
        values, (Value){CLF_LAYER_REDUCE, {x}, DESCRIPTOR(reduce, operation, axes, keeps_axes)});
}

Value *cumulative_sum(Values *values, Value *x, int32_t axis, bool is_exclusive, bool is_reversed)
{
    return add_layer(values, (Value){CLF_LAYER_CUMULATIVE_SUM,
                                     {x},
                                     DESCRIPTOR(cumulative_sum, axis, is_exclusive, is_reversed)});
}

Value *reduce_rows(Values *values, uint32_t operation, Value *x)
{
    return reduce(values, operation, x, 1u << x->shape.rank >> 1, true);
}

Value *softmax(Values *values, Value *x)
{
    return add_layer(values, (Value){CLF_LAYER_SOFTMAX, {x}, DESCRIPTOR(softmax, 1, -1)});
}

Value *matmul(Values *values, Value *x, Value *y, bool transposes_y)
{
    return add_layer(values, (Value){CLF_LAYER_BATCH_MATMUL,
                                     {x, y},
                                     DESCRIPTOR(batch_matmul, .transpose_y = transposes_y)});
}

static Value *zero_points(Values *values, const Quantization *quantization)
{
    clf_data_type type = quantization->type;
    int32_t lowest = type == CLF_TYPE_INT8 ? INT8_MIN : 0;
    size_t size = clf_data_type_size(type);
    char *elements = arena_allocate(values->arena, (size_t)quantization->scale_count, size);
    for (int64_t i = 0; i < quantization->scale_count; i++) {
        int32_t point = quantization->zero_points[i % quantization->zero_point_count];
        if (size == 1 && (point < lowest || point > lowest + UINT8_MAX))
            REFUSE(values, "a zero point of %d lies outside %s", point, clf_data_type_name(type));
        memcpy(elements + i * size, &point, size); // its first byte is the same number
    }
    return add_constant(values, type, SHAPE(size_fixed(quantization->scale_count)), elements);
}

static Value *rescale(Values *values, clf_layer_type layer, Value *x,
                      const Quantization *quantization)
{
    Value *scales = add_table(values, quantization->scales, quantization->scale_count);
    int32_t axis = quantization->scale_count > 1 ? quantization->axis : 0;
    return add_layer(
        values,
        (Value){layer, {x, scales, zero_points(values, quantization)}, DESCRIPTOR(axis, axis)});
}

Value *quantize(Values *values, Value *x, Quantization quantization)
{
    return rescale(values, CLF_LAYER_QUANTIZE, x, &quantization);
}

Value *dequantize(Values *values, Value *x, Quantization quantization)
{
    return rescale(values, CLF_LAYER_DEQUANTIZE, x, &quantization);
}
