// Writes a graph's nodes in ONNX's file format, for a host that hands them to another runtime.
#ifndef CLFUSE_ADAPTERS_ONNX_GRAPH_WRITER_H
#define CLFUSE_ADAPTERS_ONNX_GRAPH_WRITER_H

#include "adapters/onnx/graph/graph.h"

// The model's inputs are the graph's inputs and then its constants, with types but no shapes, so it
// holds no weights. The nodes must be ones that onnx_model_check passes. This runs inside
// arena_run, and the bytes lie in the arena.
const void *onnx_write_nodes(Arena *arena, const OnnxGraph *graph, size_t *out_bytes);
// A model without nodes, whose outputs are empty initializers with these names and types.
const void *onnx_write_placeholders(Arena *arena, OnnxTensors tensors, size_t *out_bytes);

#endif
