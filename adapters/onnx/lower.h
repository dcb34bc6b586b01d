// Lowers a model to a graph of layers, for one set of input shapes.
#ifndef CLFUSE_ADAPTERS_ONNX_LOWER_H
#define CLFUSE_ADAPTERS_ONNX_LOWER_H

#include "adapters/onnx/model.h"

#include <clfuse/builder.h>

// One of a run's inputs. They come in an array, in the order of the model's inputs.
typedef struct {
    // Concrete. Its varying bits, and CLF_TENSOR_VARYING_VALUES where `data` is read, spread to
    // exactly what is derived from them.
    clf_tensor_info info;
    // In host memory, and read only during the call. It may be NULL unless onnx_model_reads_input.
    const void *data;
    // It is lowered as one of the model's constants. Its data then lasts as long as the result, and
    // is the same in every lowering that says so.
    bool is_constant;
} OnnxInput;

typedef struct {
    // It has an Input layer for each of the model's inputs, used or not, and an Output layer for
    // each of its outputs, in order and with their names. Other layers are named after their nodes.
    // A constant of the model has the same id in every lowering, and no other model's has that id.
    const clf_graph *graph;
    clf_builder *builder;
    Arena constants;
} OnnxLowered;

// Inputs that contradict the model's declarations, and nodes that are invalid at these shapes, give
// CLF_INVALID_ARGUMENT. Unsupported nodes give CLF_UNSUPPORTED, once the listener has heard of all
// of them. After a failure there is nothing to release. Any thread may call it.
clf_status onnx_lower(const OnnxModel *model, const OnnxInput *inputs, OnnxListener listener,
                      OnnxLowered *out_lowered, clf_error *error);
// Workloads read the graph's constants in place, so they go first. Accepts a zeroed OnnxLowered.
void onnx_lowered_release(OnnxLowered *lowered);

#endif
