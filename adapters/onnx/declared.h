// What a graph declares of its tensors, for the ranges of shapes that a user declares.
#ifndef CLFUSE_ADAPTERS_ONNX_DECLARED_H
#define CLFUSE_ADAPTERS_ONNX_DECLARED_H

#include "adapters/onnx/model.h"
#include "adapters/session/plans/walk.h"

// It borrows the tensor's names.
DeclaredInput onnx_declared_input(const OnnxTensor *tensor, bool decides_shapes);

// Notes which of the declared names the model has, for shape_ranges_check_used.
void onnx_note_names(const OnnxModel *model, ShapeRanges *ranges);

#endif
