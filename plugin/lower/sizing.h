// Gives a graph's extents and positions their symbols. That comes before any lowering, since a late
// layer may show that two extents are equal.
#ifndef CLFUSE_PLUGIN_LOWER_SIZING_H
#define CLFUSE_PLUGIN_LOWER_SIZING_H

#include "plugin/graph/graph.h"

typedef struct {
    SizedShape *shapes; // by tensor
    SizedLayer *layers; // of those that compute
} GraphSizes;

// The host's symbol i is the given value at position i. What it only marks as varying is held. The
// graph's tensors and descriptors are whole, as a clf_subgraph's are. Runs inside arena_run.
GraphSizes size_graph(Graph *graph, const clf_graph *source);

#endif
