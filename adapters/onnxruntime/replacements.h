// The values that a session's options hold for initializers. ONNX Runtime drops those in host
// memory if their reader has device tensors, and runs with the model's own. No call returns them,
// but a session with a copy of the options does, if its model has those initializers as outputs.
#ifndef CLFUSE_ADAPTERS_ONNXRUNTIME_REPLACEMENTS_H
#define CLFUSE_ADAPTERS_ONNXRUNTIME_REPLACEMENTS_H

#include "adapters/onnx/graph/graph.h"
#include "adapters/onnxruntime/ort.h"

// Fills in tensors that have a name and a type. Shapes and data lie in the arena. One whose value
// is on the device gets no data: ONNX Runtime uses that itself. It runs inside arena_run.
clf_status fetch_replacements(const Ort *ort, OnnxTensor *tensors, size_t count, Arena *arena,
                              clf_error *error);

#endif
