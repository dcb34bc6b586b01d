#include "host-stub/reference/layers/tensor.h"

#include "base/half.h"

#include <math.h>
#include <string.h>

#define LOAD(Type, tensor, index) \
    (*(Type *)memcpy(&(Type){0}, (tensor)->data + (index) * sizeof(Type), sizeof(Type)))
#define STORE(Type, tensor, index, value) \
    memcpy((tensor)->data + (index) * sizeof(Type), &(Type){(Type)(value)}, sizeof(Type))

bool is_float(const Tensor *tensor)
{
    return tensor->info->type == CLF_TYPE_FLOAT32 || tensor->info->type == CLF_TYPE_FLOAT16;
}

uint32_t axis_of(const Tensor *tensor, int32_t axis)
{
    return (uint32_t)(axis < 0 ? axis + (int32_t)tensor->info->rank : axis);
}

int64_t stride_of(const Tensor *tensor, uint32_t axis)
{
    int64_t stride = 1;
    while (++axis < tensor->info->rank) stride *= tensor->info->shape[axis];
    return stride;
}

int64_t load_integer(const Tensor *tensor, int64_t index)
{
    switch (tensor->info->type) {
    case CLF_TYPE_INT8: return LOAD(int8_t, tensor, index);
    case CLF_TYPE_UINT8: return LOAD(uint8_t, tensor, index);
    case CLF_TYPE_INT32: return LOAD(int32_t, tensor, index);
    case CLF_TYPE_INT64: return LOAD(int64_t, tensor, index);
    default: return LOAD(uint8_t, tensor, index) != 0;
    }
}

double load_real(const Tensor *tensor, int64_t index)
{
    switch (tensor->info->type) {
    case CLF_TYPE_FLOAT32: return LOAD(float, tensor, index);
    case CLF_TYPE_FLOAT16: return half_to_float(LOAD(uint16_t, tensor, index));
    default: return (double)load_integer(tensor, index);
    }
}

void store_integer(const Tensor *tensor, int64_t index, int64_t value)
{
    switch (tensor->info->type) {
    case CLF_TYPE_FLOAT32: STORE(float, tensor, index, value); break;
    case CLF_TYPE_FLOAT16: STORE(uint16_t, tensor, index, half_from_float((float)value)); break;
    case CLF_TYPE_INT32: STORE(uint32_t, tensor, index, value); break;
    case CLF_TYPE_INT64: STORE(int64_t, tensor, index, value); break;
    case CLF_TYPE_BOOL: STORE(uint8_t, tensor, index, value != 0); break;
    default: STORE(uint8_t, tensor, index, value); break;
    }
}

static int64_t saturate(double value, int64_t lowest, int64_t highest)
{
    if (isnan(value)) return 0;
    if (value <= (double)lowest) return lowest;
    return value >= (double)highest ? highest : (int64_t)value;
}

void store_real(const Tensor *tensor, int64_t index, double value)
{
    switch (tensor->info->type) {
    case CLF_TYPE_FLOAT32: STORE(float, tensor, index, value); break;
    case CLF_TYPE_FLOAT16: STORE(uint16_t, tensor, index, half_from_float((float)value)); break;
    case CLF_TYPE_INT8: store_integer(tensor, index, saturate(value, INT8_MIN, INT8_MAX)); break;
    case CLF_TYPE_UINT8: store_integer(tensor, index, saturate(value, 0, UINT8_MAX)); break;
    case CLF_TYPE_INT32: store_integer(tensor, index, saturate(value, INT32_MIN, INT32_MAX)); break;
    case CLF_TYPE_INT64: store_integer(tensor, index, saturate(value, INT64_MIN, INT64_MAX)); break;
    default: store_integer(tensor, index, value != 0); break;
    }
}

void copy_element(const Tensor *to, int64_t to_index, const Tensor *from, int64_t from_index)
{
    size_t size = clf_data_type_size(to->info->type);
    memcpy(to->data + to_index * size, from->data + from_index * size, size);
}

bool is_more_extreme(const Tensor *tensor, int64_t a, int64_t b, bool least)
{
    if (!is_float(tensor)) {
        int64_t x = load_integer(tensor, a), y = load_integer(tensor, b);
        return least ? x < y : x > y;
    }
    double x = load_real(tensor, a), y = load_real(tensor, b);
    if (isnan(x)) return !isnan(y);
    return least ? x < y : x > y;
}

TensorWalk walk_axes(const Tensor *tensor, uint32_t axes)
{
    TensorWalk walk = {.rank = tensor->info->rank, .count = 1};
    for (uint32_t axis = 0; axis < walk.rank; axis++) {
        walk.extent[axis] = axes >> axis & 1 ? tensor->info->shape[axis] : 1;
        walk.stride[axis] = stride_of(tensor, axis);
        walk.count *= walk.extent[axis];
    }
    return walk;
}

TensorWalk walk_broadcast(const Tensor *tensor, const Tensor *whole)
{
    TensorWalk walk = walk_axes(whole, ALL_AXES);
    uint32_t missing = walk.rank - tensor->info->rank;
    for (uint32_t axis = 0; axis < walk.rank; axis++) {
        bool repeats = axis < missing || tensor->info->shape[axis - missing] == 1;
        walk.stride[axis] = repeats ? 0 : stride_of(tensor, axis - missing);
    }
    return walk;
}

int64_t walk_step(TensorWalk *walk)
{
    int64_t before = walk->index;
    for (uint32_t axis = walk->rank; axis--;) {
        if (walk->at[axis] + 1 < walk->extent[axis]) {
            walk->at[axis]++;
            walk->index += walk->stride[axis];
            break;
        }
        walk->index -= walk->at[axis] * walk->stride[axis];
        walk->at[axis] = 0;
    }
    return before;
}
