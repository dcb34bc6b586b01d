// Arithmetic on single elements, by the rules of <clfuse/layers.h>. `type` is the operands'. A
// result is rounded or wrapped to its type only when it is stored.
#ifndef CLFUSE_ADAPTERS_ONNX_LOWERING_ARITHMETIC_H
#define CLFUSE_ADAPTERS_ONNX_LOWERING_ARITHMETIC_H

#include "adapters/onnx/lowering/value.h"

int64_t lowest_integer(OnnxType type);
Number convert_number(Number x, OnnxType from, OnnxType to);

bool can_apply_unary(uint32_t operation);
Number apply_unary(uint32_t operation, OnnxType type, Number x);

bool can_apply_binary(uint32_t operation);
Number apply_binary(uint32_t operation, OnnxType type, Number x, Number y);

bool can_reduce(uint32_t operation);
// The result over no elements, and the binary operation that takes in one more.
Number start_reduction(uint32_t operation, OnnxType type, uint32_t *out_binary);

// Whole layers, as arithmetic on shapes needs them (evaluate.c).
bool can_evaluate(const LayerSpec *layer);

// The layer is valid, the host knows its inputs, and its output has this type and shape. An element
// of the result varies exactly if one that it was computed from does.
Value *evaluate(OpContext *node, const LayerSpec *layer, OnnxType type,
                const clf_tensor_info *shape);

#endif
