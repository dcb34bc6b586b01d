// The option shape_ranges: with it, fused nodes make their plans when the session is made.
#ifndef CLFUSE_ADAPTERS_ONNXRUNTIME_DECLARED_RANGES_H
#define CLFUSE_ADAPTERS_ONNXRUNTIME_DECLARED_RANGES_H

#include "adapters/onnxruntime/fused_node.h"
#include "adapters/onnxruntime/graph_reader.h"
#include "adapters/session/plans/ranges.h"

#define SHAPE_RANGES_OPTION "shape_ranges"

typedef struct SessionRanges {
    ShapeRanges declared;
    // Of the graph that was offered last. The groups that are then compiled do not show a parent.
    bool is_in_subgraph;
} SessionRanges;

// For each graph that ONNX Runtime offers. The model's own comes after its subgraphs.
clf_status note_range_names(const Ort *ort, Initializers *initializers, const OrtGraph *graph,
                            SessionRanges *ranges, clf_error *error);

// Fails if no graph has had one of the ranges' names.
clf_status check_range_names(const SessionRanges *ranges, clf_error *error);

// `inputs` are the node's model's, with their declared shapes. It only warns where they have
// extents that the ranges do not name, and where a subgraph is invalid.
clf_status plan_for_ranges(FusedNode *node, OnnxTensors inputs, clf_error *error);

#endif
