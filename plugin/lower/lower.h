// Layers to tensor-graph nodes. Layer types are known here, and nowhere after.
#ifndef CLFUSE_PLUGIN_LOWER_LOWER_H
#define CLFUSE_PLUGIN_LOWER_LOWER_H

#include "opencl/target/target.h"
#include "plugin/graph/graph.h"

#include <clfuse/backend.h>

// For a layer that clf_check_layer accepts, with the same arguments: CLF_OK if it can be lowered,
// else CLF_UNSUPPORTED and the reason.
clf_status lower_check(clf_layer_type type, const void *descriptor, const clf_tensor_info *infos,
                       uint32_t info_count, clf_error *reason);

// All of a graph, as the part to plan.
clf_status whole_graph_part(Arena *arena, const clf_graph *graph, clf_substitution *part,
                            clf_error *error);

// Adds the part's inputs, layers and outputs to the graph, each in the part's order. Runs inside
// arena_run, in time that grows with the part and not with the whole of `source`.
void lower_part(Graph *graph, const Target *target, const clf_graph *source,
                const clf_substitution *part);

#endif
