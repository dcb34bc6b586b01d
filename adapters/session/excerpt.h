// Cuts a set of layers out of a graph, as a graph of their own, in time that depends only on the
// set. Both functions run inside arena_run.
#ifndef CLFUSE_ADAPTERS_SESSION_EXCERPT_H
#define CLFUSE_ADAPTERS_SESSION_EXCERPT_H

#include "base/arena.h"

#include <clfuse/graph.h>

// Layers of a graph, in ascending order.
typedef struct {
    const uint32_t *items;
    uint32_t count;
} Layers;

// An Input or Constant layer for each tensor that the set reads from outside, then the set, then an
// Output layer for each tensor that it writes and that is read outside. Layer i writes tensor i.
// Names, descriptors and tensors are the whole graph's own.
typedef struct {
    clf_graph graph;
    Layers chosen;                 // the set, as consecutive indices
    const uint32_t *source_layers; // for each layer but the Outputs, the whole graph's writer
} Excerpt;

typedef struct {
    const clf_graph *whole;
    Arena *arena;
    struct TensorUse *uses;
} Excerpter;

// The graph is valid, and outlives its excerpts.
Excerpter excerpter_create(const clf_graph *whole, Arena *arena);
// The layers all compute, and no path leaves the set and returns to it.
const Excerpt *excerpt_take(const Excerpter *excerpter, Layers layers);

#endif
