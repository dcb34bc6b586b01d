// Conversions to and from integers of 4 to 16 bits: per tensor, per channel or in blocks.
#include "adapters/onnx/lowering/packed/nibbles.h"
#include "adapters/onnx/lowering/packed/weights.h"
#include "adapters/onnx/operators/operator.h"

static Scaling read_scaling(OpContext *node, const Value *x, Value *scale)
{
    Scaling scaling = {scale, input(node, 2),
                       .is_per_tensor = clf_tensor_elements(&scale->info) == 1};
    // The default axis need not exist when there is one scale.
    if (scaling.is_per_tensor) return scaling;
    scaling.axis = checked_axis(node, integer_attribute(node, "axis", 1), x->info.rank);
    scaling.block = integer_attribute(node, "block_size", 0);
    REQUIRE(node, scaling.block >= 0 && scaling.block <= INT32_MAX, "block_size is out of range");
    if (scaling.block) require_blocks(node, x, &scaling);
    return scaling;
}

static Value *convert(OpContext *node, clf_layer_type type, Value *x, Scaling scaling,
                      OnnxType integer_type)
{
    Value *scale = scaling.scale, *zero_point = scaling.zero_point;
    zero_point = zero_point
                     ? cast(node, zero_point, whole_bytes(zero_point->type))
                     : broadcast(node, scalar(node, whole_bytes(integer_type), 0), scale->shape);
    if (!scaling.block)
        return add_layer(node, (LayerSpec){type, DESCRIPTOR(axis, .axis = (int32_t)scaling.axis),
                                           INPUTS(x, scale, zero_point)});
    // In a list of all the elements, each is a channel, which takes its block's scale.
    Value *blocks = binary_scalar(node, CLF_BINARY_DIV, count_up(node, extent_of(x, scaling.axis)),
                                  (double)scaling.block);
    Scaling each = {flattened(node, gather(node, scale, blocks, scaling.axis)),
                    flattened(node, gather(node, zero_point, blocks, scaling.axis))};
    return reshape(node, convert(node, type, flattened(node, x), each, integer_type), x->shape);
}

static OnnxType output_type(OpContext *node, OnnxType fallback)
{
    OnnxType type = (OnnxType)integer_attribute(node, "output_dtype", ONNX_UNKNOWN_TYPE);
    return type == ONNX_UNKNOWN_TYPE ? fallback : type;
}

static Value *lower_quantize(OpContext *node)
{
    Value *scale = input(node, 1);
    if (integer_attribute(node, "precision", 0) || !is_float(scale->type))
        scale = cast(node, scale, ONNX_FLOAT32);
    Value *x = cast(node, input(node, 0), scale->type);
    OnnxType type = input(node, 2) ? input(node, 2)->type : output_type(node, ONNX_UINT8);
    Value *y = convert(node, CLF_LAYER_QUANTIZE, x, read_scaling(node, x, scale), type);
    if (!onnx_is_nibble(type)) return y;
    int lowest = type == ONNX_INT4 ? -8 : 0;
    y = binary_scalar(node, CLF_BINARY_MAXIMUM, y, lowest);
    return cast(node, binary_scalar(node, CLF_BINARY_MINIMUM, y, lowest + 15), type);
}

// Bytes with a scale for each channel are left to the Dequantize layer, for products in integers.
// Other readers ask for packed_bytes.
static bool stays_packed(const Value *x, const Scaling *scaling)
{
    if (!is_constant_matrix(x)) return false;
    return scaling->block ? scaling->block % CODES_IN_BLOCK == 0 : onnx_is_nibble(x->type);
}

static Value *lower_dequantize(OpContext *node)
{
    Value *x = input(node, 0), *scale = input(node, 1);
    OnnxType type = output_type(node, scale->type);
    Scaling scaling = read_scaling(node, x, scale);
    if (stays_packed(x, &scaling)) return cast(node, decode_weights(node, x, &scaling), type);
    if (type != scale->type) scaling.scale = widen(node, scale);
    x = cast(node, x, whole_bytes(x->type));
    return cast(node, convert(node, CLF_LAYER_DEQUANTIZE, x, scaling, x->type), type);
}

enum { CODES = NIBBLES | NARROW_INTEGERS | 1 << ONNX_INT32 };

// clang-format off
const Operator quantization_operators[] = {
    {"DequantizeLinear", lower_dequantize, "xx?x", CODES,
     .attributes = "axis block_size output_dtype=0|1|10|16"},
    {"QuantizeLinear", lower_quantize, "xx?x", FLOATS | 1 << ONNX_INT32,
     .attributes = "axis block_size output_dtype=0|2|3|4|5|21|22 precision=0|1 saturate"},
    {0},
};

// ONNX Runtime's quantiser writes these for 4 and 16 bits, which came to ONNX only in opset 21.
const Operator microsoft_quantization_operators[] = {
    {"DequantizeLinear", lower_dequantize, "xx?x", CODES, .attributes = "axis"},
    {"QuantizeLinear", lower_quantize, "xx?x", FLOATS, .attributes = "axis"},
    {0},
};
// clang-format on
