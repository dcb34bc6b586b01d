/* A graph is flat data: tensors, and layers in topological order, linked by index. */
#ifndef CLFUSE_GRAPH_H
#define CLFUSE_GRAPH_H

#include <clfuse/layers.h>

/* How long a constant's data stays valid and unchanged. */
enum {
    CLF_LIFETIME_CALL = 0,    /* until optimize_subgraph returns: the backend copies it */
    CLF_LIFETIME_WORKLOAD = 1 /* until the workloads that read it are destroyed */
};

typedef struct clf_tensor {
    uint32_t size;
    uint32_t constant_lifetime;
    clf_tensor_info info;
    const char *name; /* any text, or NULL */
    /* Set exactly for the output of a Constant layer, unless it is empty. At any alignment. */
    const void *constant_data;
    /* Within one backend object and its peers, constants with the same id hold the same bytes, and
     * workloads share what they derive from them. 0 shares nothing. */
    uint64_t constant_id;
    /* Since 1.1: the symbol of each extent that changes; a constant has none. An extent needs one
     * if its tensor enters a workload, or if its layer's descriptor states it (a shape, a Slice's
     * or Sequence's count, a Resize's target), which then takes the symbol's value. So does a Pad's
     * amount after, where its output has one. Any other extent follows from the layer's inputs, and
     * a symbol on it must agree. */
    clf_symbol symbols[CLF_MAX_RANK];
} clf_tensor;

typedef struct clf_layer {
    uint32_t size;
    clf_layer_type type;
    const char *name;       /* any text, or NULL */
    const void *descriptor; /* the type's descriptor, or NULL if it has none */
    const uint32_t *inputs; /* tensors that earlier layers wrote */
    const uint32_t *outputs;
    uint32_t input_count;
    uint32_t output_count;
} clf_layer;

/* One layer writes each tensor that is used. The graph's inputs and outputs are its Input and
 * Output layers, in order. */
typedef struct clf_graph {
    uint32_t size;
    uint32_t tensor_count;
    uint32_t layer_count;
    uint32_t reserved;
    const clf_tensor *const *tensors;
    const clf_layer *const *layers;
} clf_graph;

#endif
