/* libclfuse: all of optimize_subgraph that does not depend on the backend. Any thread. */
#ifndef CLFUSE_PARTITION_H
#define CLFUSE_PARTITION_H

#include <clfuse/backend.h>

CLF_BEGIN_DECLARATIONS

/* A substitution's layers as a graph of their own, which owns all that it points to except the data
 * of constants with CLF_LIFETIME_WORKLOAD. Its Input and Output layers are the substitution's
 * inputs and outputs, in order. The Outputs come last, and before them layer i writes tensor i.
 * Each descriptor is a whole clf_descriptor, as clf_read_descriptor gives it, and no name is NULL.
 */
typedef struct clf_subgraph {
    uint32_t size;
    uint32_t reserved;
    const clf_graph *graph;
    /* For each layer, its index in the host's graph; UINT32_MAX for Input, Output and Constant. */
    const uint32_t *source_layers;
} clf_subgraph;

/* Accepts NULL. */
CLF_API void clf_subgraph_destroy(const clf_subgraph *subgraph);

typedef struct clf_partitioner {
    uint32_t size;
    uint32_t reserved;
    /* As in clf_backend_api. It must refuse all that clf_check_layer refuses. */
    clf_status (*is_layer_supported)(clf_backend *backend, clf_layer_type type,
                                     const void *descriptor, const clf_tensor_info *infos,
                                     uint32_t info_count, clf_error *reason);
    /* On success the workload owns the subgraph; otherwise clf_partition destroys it.
     * CLF_UNSUPPORTED makes its layers failed layers, and any other failure ends the call. */
    clf_status (*create_workload)(clf_backend *backend, const clf_subgraph *subgraph,
                                  clf_workload **out_workload, clf_error *error);
    void (*destroy_workload)(clf_workload *workload);
    /* Since 1.1. A backend that has `resize` sets it to 1. If it is 0, a graph with a symbol gives
     * CLF_UNSUPPORTED. */
    uint64_t takes_symbols;
} clf_partitioner;

/* Checks the graph and the offered layers, asks about each, groups those that are supported, and
 * makes a workload of each group. The other arguments are optimize_subgraph's. */
CLF_API clf_status clf_partition(const clf_partitioner *partitioner, clf_backend *backend,
                                 const clf_graph *graph, const uint32_t *layers,
                                 uint32_t layer_count, const clf_optimization **out_optimization,
                                 clf_error *error);
/* A plugin's destroy_optimization. */
CLF_API void clf_partition_destroy(const clf_optimization *optimization);

CLF_END_DECLARATIONS

#endif
