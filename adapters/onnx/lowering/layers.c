// None of these drops a layer that happens to do nothing at the present extents: the graph's
// structure would then depend on them, and views cost a backend nothing.
#include "adapters/onnx/lowering/layers.h"

#include "adapters/onnx/lowering/arithmetic.h"

#include <inttypes.h>
#include <string.h>

// Up to this size, evaluating a layer is cheaper than building a kernel for it.
enum { SMALL_ELEMENTS = 256 };

// A value with a varying extent never counts as small. Otherwise the host would evaluate it at
// some shapes and the device at others, and the graph's structure would change with the shapes.
static bool fits_host(const Value *value, bool needed)
{
    int64_t count = clf_tensor_elements(&value->info);
    return needed ? count <= MAX_HOST_ELEMENTS : count <= SMALL_ELEMENTS && !value->info.varying;
}

static bool suits_host(const LayerSpec *layer, const Value *output, bool needed)
{
    for (uint32_t i = 0; i < layer->input_count; i++)
        if (!layer->inputs[i]->data || !fits_host(layer->inputs[i], needed)) return false;
    return fits_host(output, needed) && can_evaluate(layer);
}

Value *add_layer(OpContext *node, LayerSpec layer)
{
    while (layer.input_count && !layer.inputs[layer.input_count - 1]) layer.input_count--;
    Value *output = infer_output(node, &layer);
    bool wide = output->type == ONNX_FLOAT64;
    for (uint32_t i = 0; i < layer.input_count; i++) wide |= layer.inputs[i]->type == ONNX_FLOAT64;
    if (suits_host(&layer, output, node->on_host || wide))
        return evaluate(node, &layer, output->type, &output->info);
    if (wide) REFUSE(node, "float64 is supported only in arithmetic on shapes");
    return record_layer(node, layer, output);
}

Extent extent_sum(OpContext *node, Extent a, Extent b)
{
    Extent sum = {.varying = a.varying || b.varying};
    REQUIRE(node, checked_add(a.value, b.value, &sum.value), "an extent overflows");
    return sum;
}

Extent extent_product(OpContext *node, Extent a, Extent b)
{
    Extent product = {.varying = a.varying || b.varying};
    REQUIRE(node, checked_multiply(a.value, b.value, &product.value), "an extent overflows");
    return product;
}

Extent extent_quotient(OpContext *node, Extent a, Extent b)
{
    REQUIRE(node, b.value > 0 && a.value % b.value == 0,
            "an extent of %" PRId64 " cannot be divided by %" PRId64, a.value, b.value);
    return (Extent){a.value / b.value, a.varying || b.varying};
}

Extent extent_across(const Value *x, uint32_t axes)
{
    Extent product = {1, x->info.varying & axes};
    for (uint32_t axis = 0; axis < x->info.rank; axis++)
        if (axes >> axis & 1) product.value *= x->info.shape[axis];
    return product;
}

void append_extent(OpContext *node, Extents *shape, Extent extent)
{
    if (shape->rank == CLF_MAX_RANK) REFUSE(node, "it needs a rank above %d", CLF_MAX_RANK);
    REQUIRE(node, extent.value >= 0, "an extent of %" PRId64 " is negative", extent.value);
    shape->varying |= (uint32_t)extent.varying << shape->rank;
    shape->shape[shape->rank++] = extent.value;
}

void append_extents(OpContext *node, Extents *shape, const Value *x, uint32_t axes)
{
    for (uint32_t axis = 0; axis < x->info.rank; axis++)
        if (axes >> axis & 1) append_extent(node, shape, extent_of(x, axis));
}

Extents shape_of_list(OpContext *node, List extents)
{
    Extents shape = {0};
    for (size_t i = 0; i < extents.count; i++) append_extent(node, &shape, extents.items[i]);
    return shape;
}

static Value *number_scalar(OpContext *node, OnnxType type, Number number)
{
    Value *constant = start_constant(node, type, &(Extents){0});
    set_element(constant, 0, number);
    return finish_constant(node, constant);
}

Value *scalar(OpContext *node, OnnxType type, double number)
{
    return number_scalar(node, type, (Number){is_float(type) ? 0 : (int64_t)number, number});
}

Value *extent_scalar(OpContext *node, Extent extent)
{
    return number_scalar(node, ONNX_INT64, (Number){extent.value, .varying = extent.varying});
}

Value *count_up(OpContext *node, Extent count)
{
    Extents shape = SHAPE(node, count);
    Value *constant = start_constant(node, ONNX_INT64, &shape);
    for (int64_t i = 0; i < count.value; i++) set_element(constant, i, (Number){i});
    return finish_constant(node, constant);
}

Value *unary(OpContext *node, uint32_t operation, Value *x)
{
    return add_layer(node, (LayerSpec){CLF_LAYER_ELEMENTWISE_UNARY,
                                       DESCRIPTOR(unary, .operation = operation), INPUTS(x)});
}

Value *binary(OpContext *node, uint32_t operation, Value *x, Value *y)
{
    return add_layer(node, (LayerSpec){CLF_LAYER_ELEMENTWISE_BINARY,
                                       DESCRIPTOR(binary, .operation = operation), INPUTS(x, y)});
}

Value *binary_scalar(OpContext *node, uint32_t operation, Value *x, double y)
{
    return binary(node, operation, x, scalar(node, x->type, y));
}

Value *activation(OpContext *node, uint32_t function, Value *x, float a, float b)
{
    return add_layer(node, (LayerSpec){CLF_LAYER_ACTIVATION,
                                       DESCRIPTOR(activation, .function = function, .a = a, .b = b),
                                       INPUTS(x)});
}

Value *choose(OpContext *node, Value *condition, Value *x, Value *y)
{
    return add_layer(node, (LayerSpec){CLF_LAYER_SELECT, INPUTS(condition, x, y)});
}

Value *cast(OpContext *node, Value *x, OnnxType type)
{
    if (x->type == type) return x;
    return add_layer(node, (LayerSpec){CLF_LAYER_CAST, INPUTS(x), .cast_type = type});
}

Value *widen(OpContext *node, Value *x)
{
    return x->type == ONNX_FLOAT16 ? cast(node, x, ONNX_FLOAT32) : x;
}

Value *scale_and_shift(OpContext *node, Value *x, Value *scale, Value *bias)
{
    if (scale) x = binary(node, CLF_BINARY_MUL, x, scale);
    return bias ? binary(node, CLF_BINARY_ADD, x, bias) : x;
}

static Value *to_shape(OpContext *node, clf_layer_type type, Value *x, const Extents *shape)
{
    LayerSpec layer = {type, DESCRIPTOR(shape, .rank = shape->rank), INPUTS(x),
                       VARYING(shape->varying)};
    memcpy(layer.descriptor.shape.shape, shape->shape, shape->rank * sizeof(int64_t));
    return add_layer(node, layer);
}

Value *reshape(OpContext *node, Value *x, Extents shape)
{
    return to_shape(node, CLF_LAYER_RESHAPE, x, &shape);
}

Value *broadcast(OpContext *node, Value *x, Extents shape)
{
    return to_shape(node, CLF_LAYER_BROADCAST, x, &shape);
}

Value *tile(OpContext *node, Value *x, Extents shape)
{
    return to_shape(node, CLF_LAYER_TILE, x, &shape);
}

Value *unsqueeze(OpContext *node, Value *x, uint32_t axes)
{
    if (!axes) return x;
    Extents shape = {0};
    for (uint32_t next = 0; next < x->info.rank || axes >> shape.rank;)
        append_extent(node, &shape, axes >> shape.rank & 1 ? fixed(1) : extent_of(x, next++));
    return reshape(node, x, shape);
}

Value *squeeze(OpContext *node, Value *x, uint32_t axes)
{
    if (!axes) return x;
    Extents shape = {0};
    append_extents(node, &shape, x, ~axes);
    return reshape(node, x, shape);
}

Value *along_axis(OpContext *node, Value *vector, uint32_t axis, uint32_t rank)
{
    return unsqueeze(node, vector, axis_range(1, rank - axis));
}

Value *transpose(OpContext *node, Value *x, const char *permutation)
{
    LayerSpec layer = {CLF_LAYER_TRANSPOSE, DESCRIPTOR(transpose, .permutation = {0}), INPUTS(x)};
    for (size_t axis = 0; permutation[axis]; axis++)
        layer.descriptor.transpose.permutation[axis] = (uint32_t)(permutation[axis] - '0');
    return add_layer(node, layer);
}

Value *slice(OpContext *node, Value *x, uint32_t axis, Extent begin, Extent count, int64_t step)
{
    uint32_t varying = (x->info.varying & ~(1u << axis)) | (uint32_t)count.varying << axis;
    LayerSpec layer = {CLF_LAYER_SLICE,
                       DESCRIPTOR(slice, .varying = (uint32_t)begin.varying << axis), INPUTS(x),
                       VARYING(varying)};
    clf_slice_descriptor *descriptor = &layer.descriptor.slice;
    for (uint32_t other = 0; other < x->info.rank; other++) {
        descriptor->step[other] = 1;
        descriptor->count[other] = x->info.shape[other];
    }
    descriptor->begin[axis] = begin.value;
    descriptor->step[axis] = step;
    descriptor->count[axis] = count.value;
    return add_layer(node, layer);
}

Value *crop(OpContext *node, Value *x, uint32_t axis, Extent front, Extent back)
{
    Extent extent = extent_of(x, axis), taken = extent_sum(node, front, back);
    REQUIRE(node, taken.value <= extent.value, "it crops more than the axis holds");
    return slice(node, x, axis, front,
                 (Extent){extent.value - taken.value, extent.varying || taken.varying}, 1);
}

Value *concat(OpContext *node, uint32_t axis, Value *x, Value *y)
{
    return add_layer(
        node, (LayerSpec){CLF_LAYER_CONCAT, DESCRIPTOR(axis, .axis = (int32_t)axis), INPUTS(x, y)});
}

Value *gather(OpContext *node, Value *x, Value *indices, uint32_t axis)
{
    return add_layer(node, (LayerSpec){CLF_LAYER_GATHER, DESCRIPTOR(axis, .axis = (int32_t)axis),
                                       INPUTS(x, indices)});
}

Value *reduce(OpContext *node, uint32_t operation, Value *x, uint32_t axes, bool keep_axes)
{
    if (!axes) return x;
    return add_layer(node, (LayerSpec){CLF_LAYER_REDUCE,
                                       DESCRIPTOR(reduce, .operation = operation, .axes = axes,
                                                  .keep_axes = keep_axes),
                                       INPUTS(x)});
}

Value *softmax(OpContext *node, clf_layer_type type, Value *x, uint32_t axis)
{
    return add_layer(
        node, (LayerSpec){type, DESCRIPTOR(softmax, .beta = 1, .axis = (int32_t)axis), INPUTS(x)});
}

Value *matmul(OpContext *node, Value *x, bool transpose_x, Value *y, bool transpose_y)
{
    return add_layer(node, (LayerSpec){CLF_LAYER_BATCH_MATMUL,
                                       DESCRIPTOR(batch_matmul, .transpose_x = transpose_x,
                                                  .transpose_y = transpose_y),
                                       INPUTS(x, y)});
}

Value *magnitude_to_the(OpContext *node, Value *x, int64_t p)
{
    REQUIRE(node, p >= 1, "p must be at least 1");
    if (p == 2) return binary(node, CLF_BINARY_MUL, x, x);
    Value *magnitude = unary(node, CLF_UNARY_ABS, x);
    return p == 1 ? magnitude : binary_scalar(node, CLF_BINARY_POWER, magnitude, (double)p);
}

Value *root(OpContext *node, Value *x, int64_t p)
{
    if (p == 2) return unary(node, CLF_UNARY_SQRT, x);
    return p == 1 ? x : binary_scalar(node, CLF_BINARY_POWER, x, 1 / (double)p);
}
