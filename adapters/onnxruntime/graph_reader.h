// Describes one of ONNX Runtime's graphs as the importer's plain data.
#ifndef CLFUSE_ADAPTERS_ONNXRUNTIME_GRAPH_READER_H
#define CLFUSE_ADAPTERS_ONNXRUNTIME_GRAPH_READER_H

#include "adapters/onnx/graph/graph.h"
#include "adapters/onnxruntime/ort.h"
#include "adapters/onnxruntime/weights.h"
#include "base/table.h"

typedef struct {
    // Its inputs are all that its nodes read from outside, constants excepted, so they include an
    // enclosing graph's values. All that its nodes write is in `inner`.
    OnnxGraph graph;
    const OrtNode **nodes; // the originals, in the same order, which is topological
    Table values;          // from each name to its OnnxTensor
    Table weights;         // from the name of each input that is an initializer to its InputWeight
} GraphView;

// The view lies in the arena, but borrows names and weights from the graph.
clf_status read_graph(const Ort *ort, const OrtGraph *graph, Arena *arena, GraphView *out_view,
                      clf_error *error);
// A node's inputs and outputs alone, in the same way. It runs inside arena_run.
OnnxNode read_signature(const Ort *ort, const OrtNode *node, Arena *arena);

// NULL for the empty name of an absent operand.
const OnnxTensor *view_value(const GraphView *view, const char *name);
// Of WEIGHT_NONE if the name is not an input's that is an initializer.
InputWeight view_weight(const GraphView *view, const char *name);

#endif
