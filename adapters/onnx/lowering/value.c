// Makes values, and records each distinct one once.
#include "adapters/onnx/lowering/value.h"

#include "base/half.h"

#include <clfuse/rules.h>

#include <string.h>

// Equal constants become one value up to this size. The key that finds them is a copy.
enum { MAX_MERGED_ELEMENTS = 1 << 20 };
// Any product of one value's extents stays below this, even if another of them is 0.
#define MAX_EXTENT_PRODUCT (INT64_C(1) << 48)

typedef union {
    double float64;
    float float32;
    uint16_t float16;
    int64_t int64;
    int32_t int32;
    int8_t int8;
    uint8_t uint8;
} ElementBytes;

bool is_float(OnnxType type)
{
    return type == ONNX_FLOAT32 || type == ONNX_FLOAT16 || type == ONNX_FLOAT64;
}

Number element_of(const Value *value, int64_t index)
{
    ElementBytes element;
    size_t size = onnx_type_size(value->type);
    memcpy(&element, (const char *)value->data + (size_t)index * size, size);
    Number number = {.varying = value->varies && value->varies[index]};
    switch (value->type) {
    case ONNX_FLOAT64: number.real = element.float64; break;
    case ONNX_FLOAT32: number.real = element.float32; break;
    case ONNX_FLOAT16: number.real = half_to_float(element.float16); break;
    case ONNX_INT64: number.integer = element.int64; break;
    case ONNX_INT32: number.integer = element.int32; break;
    case ONNX_INT8: number.integer = (int64_t)element.int8; break;
    default: number.integer = element.uint8;
    }
    return number;
}

void set_element(Value *constant, int64_t index, Number number)
{
    ElementBytes element;
    switch (constant->type) {
    case ONNX_FLOAT64: element.float64 = number.real; break;
    case ONNX_FLOAT32: element.float32 = (float)number.real; break;
    case ONNX_FLOAT16: element.float16 = half_from_float((float)number.real); break;
    case ONNX_INT64: element.int64 = number.integer; break;
    case ONNX_INT32: element.int32 = (int32_t)number.integer; break;
    case ONNX_BOOL: element.uint8 = number.integer != 0; break;
    default: element.uint8 = (uint8_t)number.integer;
    }
    size_t size = onnx_type_size(constant->type);
    memcpy((char *)constant->data + (size_t)index * size, &element, size);
    ((bool *)constant->varies)[index] = number.varying;
    if (number.varying) constant->info.flags = CLF_TENSOR_VARYING_VALUES;
}

static clf_data_type stand_in_type(OnnxType type)
{
    return onnx_layer_type(type == ONNX_FLOAT64 ? ONNX_FLOAT32 : type);
}

static OnnxType onnx_type_of(clf_data_type layer_type)
{
    OnnxType type = ONNX_FLOAT32;
    while (onnx_layer_type(type) != layer_type) type++;
    return type;
}

static Value *new_value(OpContext *node, clf_layer_type writer, OnnxType type,
                        const clf_tensor_info *shape)
{
    if (!stand_in_type(type)) REFUSE(node, "\"%s\" is %s", node->name, onnx_type_name(type));
    Value *value = ARENA_NEW(node->values->arena, Value, 1);
    *value = (Value){
        .name = node->name,
        .type = type,
        .info = {.type = stand_in_type(type), .rank = shape->rank, .varying = shape->varying},
        .layer = {.type = writer},
    };
    int64_t product = 1;
    for (uint32_t axis = 0; axis < shape->rank; axis++) {
        int64_t extent = value->info.shape[axis] = shape->shape[axis];
        REQUIRE(node, extent >= 0, "an extent is negative");
        if (!checked_multiply(product, max_of(extent, 1), &product) || product > MAX_EXTENT_PRODUCT)
            REFUSE(node, "a tensor has more than 2^48 elements");
    }
    return value;
}

static Value *record(OpContext *node, Value *value)
{
    ARRAY_PUSH(node->values->arena, &node->values->values, value);
    return value;
}

// Records a value, unless one with the same key is there to take its place.
static Value *record_once(OpContext *node, Value *value, const void *head, size_t head_size,
                          const void *tail, size_t tail_size)
{
    char *key = ARENA_NEW(node->values->arena, char, head_size + tail_size);
    memcpy(mempcpy(key, head, head_size), tail, tail_size);
    Value *earlier = table_get(&node->values->repeats, key, head_size + tail_size);
    if (earlier) return earlier;
    table_put(&node->values->repeats, key, head_size + tail_size, value);
    return record(node, value);
}

Value *add_input(OpContext *node, const clf_tensor_info *info, const void *data)
{
    Value *value = new_value(node, CLF_LAYER_INPUT, onnx_type_of(info->type), info);
    size_t count = (size_t)clf_tensor_elements(info);
    if (data && count <= MAX_HOST_ELEMENTS) {
        value->data = data;
        if (info->flags & CLF_TENSOR_VARYING_VALUES || info->varying)
            value->varies = memset(ARENA_NEW(node->values->arena, bool, count), true, count);
    }
    return record(node, value);
}

Value *add_model_constant(OpContext *node, const OnnxTensor *tensor)
{
    if (tensor->rank > CLF_MAX_RANK)
        REFUSE(node, "\"%s\" has rank %d, and the limit is %d", node->name, tensor->rank,
               CLF_MAX_RANK);
    clf_tensor_info shape = {.rank = (uint32_t)max_of(tensor->rank, 0)};
    for (uint32_t axis = 0; axis < shape.rank; axis++) shape.shape[axis] = tensor->shape[axis];
    Value *value = new_value(node, CLF_LAYER_CONSTANT, tensor->type, &shape);
    value->data = clf_tensor_elements(&shape) ? tensor->data : "";
    REQUIRE(node, value->data, "the constant \"%s\" has no data", node->name);
    return record(node, value);
}

Value *start_constant(OpContext *node, OnnxType type, const clf_tensor_info *shape)
{
    Value *value = new_value(node, CLF_LAYER_CONSTANT, type, shape);
    size_t count = (size_t)clf_tensor_elements(shape);
    if (count > MAX_HOST_ELEMENTS)
        REFUSE(node, "it needs a table of %zu elements, and the limit is %d", count,
               MAX_HOST_ELEMENTS);
    value->data = arena_allocate(node->values->arena, count, onnx_type_size(type));
    value->varies = ARENA_NEW(node->values->arena, bool, count);
    if (shape->varying) value->info.flags = CLF_TENSOR_VARYING_VALUES;
    return value;
}

Value *finish_constant(OpContext *node, Value *constant)
{
    // Constants that depend on a varying extent are never merged. Two that are equal now may differ
    // at other shapes, and the graph must keep its structure so that no kernel is built again.
    size_t count = (size_t)clf_tensor_elements(&constant->info);
    if (constant->info.flags || constant->type == ONNX_FLOAT64 || count > MAX_MERGED_ELEMENTS)
        return record(node, constant);
    struct {
        uint64_t layer_type;
        clf_tensor_info info;
    } head = {CLF_LAYER_CONSTANT, constant->info};
    return record_once(node, constant, &head, sizeof head, constant->data,
                       count * onnx_type_size(constant->type));
}

Value *infer_output(OpContext *node, const LayerSpec *layer)
{
    clf_tensor_info *infos = ARENA_NEW(node->values->arena, clf_tensor_info, layer->input_count);
    bool wide = false;
    for (uint32_t i = 0; i < layer->input_count; i++) {
        infos[i] = layer->inputs[i]->info;
        wide |= layer->inputs[i]->type == ONNX_FLOAT64;
    }
    clf_tensor_info info = {.type = stand_in_type(layer->cast_type)};
    clf_error reason;
    clf_status status =
        clf_infer_output(layer->type, layer->descriptor.size ? &layer->descriptor : NULL, infos,
                         layer->input_count, &info, &reason);
    if (status != CLF_OK) arena_escape(node->values->arena, status, "%s", reason.message);
    if (layer->sets_varying) info.varying = layer->varying;

    OnnxType type = wide && info.type == CLF_TYPE_FLOAT32 ? ONNX_FLOAT64 : onnx_type_of(info.type);
    return new_value(node, layer->type, layer->cast_type ? layer->cast_type : type, &info);
}

Value *record_layer(OpContext *node, LayerSpec layer, Value *output)
{
    size_t inputs_size = layer.input_count * sizeof(Value *);
    output->layer = layer;
    output->layer.inputs = arena_copy(node->values->arena, layer.inputs, inputs_size, 1);
    struct {
        uint64_t layer_type;
        clf_tensor_info info;
        clf_descriptor descriptor;
    } head = {layer.type, output->info};
    memcpy(&head.descriptor, &layer.descriptor, layer.descriptor.size);
    return record_once(node, output, &head,
                       offsetof(__typeof__(head), descriptor) + layer.descriptor.size, layer.inputs,
                       inputs_size);
}
