// Replaces each call of a model's own function by the function's nodes.
#ifndef CLFUSE_ADAPTERS_ONNX_READER_FUNCTIONS_H
#define CLFUSE_ADAPTERS_ONNX_READER_FUNCTIONS_H

#include "adapters/onnx/reader/nodes.h"

// `graph` and `opsets` are the model's. It runs in the source's arena, and escapes on failure.
void expand_functions(Source *source, const Proto__Model *model, const Table *opsets,
                      OnnxGraph *graph);

#endif
