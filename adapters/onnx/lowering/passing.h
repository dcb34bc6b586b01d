// How numbers that the host computes, and that change from run to run, reach the device: each as a
// Sequence layer of one element, whose start is a symbol. A backend makes that a kernel's argument.
#ifndef CLFUSE_ADAPTERS_ONNX_LOWERING_PASSING_H
#define CLFUSE_ADAPTERS_ONNX_LOWERING_PASSING_H

#include "adapters/onnx/lowering/value.h"

// The most elements of one value that are passed so. Those of a larger one are held.
enum { MAX_PASSED_ELEMENTS = 16 };

// What a recorded layer or an output reads in the place of x: x itself, unless it is a constant
// with elements that change.
Value *for_device(OpContext *node, Value *x);
// Records a layer that reads its inputs so. `output` is from infer_output.
Value *record_for_device(OpContext *node, LayerSpec layer, Value *output);

// Only a start or a count that changes calls for this layer, as ABI 1.0 lacks it.
LayerSpec sequence_layer(OpContext *node, Size start, int64_t step, Size count);

#endif
