// A language model's embedding table often serves as its last product's weights too. Exporters and
// ONNX Runtime fold the transpose between the two uses, and so store the table twice.
#ifndef CLFUSE_ADAPTERS_ONNX_GRAPH_TIED_H
#define CLFUSE_ADAPTERS_ONNX_GRAPH_TIED_H

#include "adapters/onnx/graph/graph.h"

// Replaces each constant that is the transpose of a large table, from which a Gather reads, with a
// Transpose node. It runs inside arena_run.
void onnx_tie_tables(Arena *arena, OnnxGraph *graph);

#endif
