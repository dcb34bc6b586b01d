// What passes between the session layer and a model format: a run's inputs, and the graph of layers
// that the format's importer makes for them.
#ifndef CLFUSE_ADAPTERS_SESSION_LOWERED_H
#define CLFUSE_ADAPTERS_SESSION_LOWERED_H

#include "adapters/session/memory/place.h"
#include "base/arena.h"

#include <clfuse/builder.h>

// One of a run's inputs. They come in an array, in the order of the model's inputs.
typedef struct {
    clf_tensor_info info; // every extent is known
    const void *data;     // in host memory
    // It is lowered as one of the model's constants. Its data then outlives every graph, and is the
    // same in every run that says so.
    bool is_constant;
    bool decides_shapes; // lowering reads its elements, so other elements need another graph
    DeviceTensor device; // if set, a run reads this. Only lowering then needs `data`.
} RunInput;

typedef struct {
    const clf_graph *graph; // it has an Input layer for each input, used or not
    clf_builder *builder;   // which owns the graph
    Arena constants;        // for those that the importer computed
} LoweredGraph;

// Workloads read the graph's constants in place, so they go first. Accepts a zeroed LoweredGraph.
static inline void lowered_graph_release(LoweredGraph *lowered)
{
    clf_builder_destroy(lowered->builder);
    arena_release(&lowered->constants);
    *lowered = (LoweredGraph){0};
}

#endif
