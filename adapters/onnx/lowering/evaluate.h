// Evaluates, on the host, the layers that arithmetic on shapes is made of.
#ifndef CLFUSE_ADAPTERS_ONNX_LOWERING_EVALUATE_H
#define CLFUSE_ADAPTERS_ONNX_LOWERING_EVALUATE_H

#include "adapters/onnx/lowering/value.h"

bool can_evaluate(const LayerSpec *layer);

// The layer is valid, the host knows its inputs, and its output has this type and shape. An element
// of the result varies exactly if one that it was computed from does.
Value *evaluate(OpContext *node, const LayerSpec *layer, OnnxType type,
                const clf_tensor_info *shape);

#endif
