/* libclfuse: draws a graph in Graphviz's DOT language. Any thread. */
#ifndef CLFUSE_DOT_H
#define CLFUSE_DOT_H

#include <clfuse/graph.h>

#include <stdio.h>

CLF_BEGIN_DECLARATIONS

/* Where a layer runs. Zeroed, it is nowhere, which suits Input, Output and Constant layers. */
typedef struct clf_placement {
    const char *backend;     /* gives the colour; if NULL, the rest is not read */
    const char *kernel_name; /* the label of the kernel's box; if NULL, the layer is in no kernel */
    uint32_t workload;       /* layers with the same number share a box */
    uint32_t kernel;         /* and so do these, within a workload */
} clf_placement;

/* A node lists its layer's parameters, constant inputs, name, type and backend, and an edge gives
 * its tensor's shape and symbols. `placements` has an entry for each layer, or is NULL. Names may
 * hold any bytes. */
CLF_API clf_status clf_write_dot(const clf_graph *graph, const clf_placement *placements,
                                 FILE *file, clf_error *error);

CLF_END_DECLARATIONS

#endif
