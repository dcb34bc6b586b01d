// A subgraph's shapes at given values of its symbols. The values are written into its inputs and
// descriptors, and every layer is inferred again. That shares nothing with the formulas and guards
// that ClFuse derives, so it can judge them.
#ifndef CLFUSE_REFERENCE_SHAPES_H
#define CLFUSE_REFERENCE_SHAPES_H

#include "base/arena.h"

#include <clfuse/graph.h>

// As `resize` takes them.
typedef struct {
    const int64_t *items;
    uint32_t count;
} SymbolValues;

// A layer of the subgraph, and the tensor that it writes.
typedef struct {
    clf_descriptor descriptor;
    clf_tensor_info output;
} ShapedLayer;

// Gives an item for each tensor. NULL values stand for the graph's example. The answer is
// CLF_UNSUPPORTED if they make the graph invalid. It runs inside arena_run.
clf_status infer_shapes(Arena *arena, const clf_graph *graph, const SymbolValues *values,
                        const ShapedLayer **out_layers, clf_error *error);

#endif
