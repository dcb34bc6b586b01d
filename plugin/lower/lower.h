// Layers to tensor-graph nodes. Layer types are known here, and nowhere after.
#ifndef CLFUSE_PLUGIN_LOWER_LOWER_H
#define CLFUSE_PLUGIN_LOWER_LOWER_H

#include "opencl/target/target.h"
#include "plugin/graph/graph.h"

// For a layer that clf_check_layer accepts, with the same arguments: CLF_OK if it can be lowered,
// else CLF_UNSUPPORTED and the reason.
clf_status lower_check(clf_layer_type type, const void *descriptor, const clf_tensor_info *infos,
                       uint32_t info_count, clf_error *reason);

// Adds the inputs, layers and outputs of `source` to the graph, in order, and returns its tensors'
// shapes. Runs inside arena_run.
const SizedShape *lower_graph(Graph *graph, const Target *target, const clf_graph *source);

#endif
