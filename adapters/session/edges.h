// Chooses the memory of each edge: a tensor that enters or leaves a workload. It is a worker's, and
// is laid out again whenever the worker takes up the graph.
//
//   a graph's input or output, on one    the caller's own memory if that is lent, or else a span of
//   backend                              the backend's heap
//   between workloads of one backend     a span that is free again after its last reader
//   seen by several backends             host memory. A backend that computes there uses it in
//                                        place; any other gets a span and one copy a run.
//
// A plugin of ABI 1.0 has no views, so each of its edges has an allocation of its own.
#ifndef CLFUSE_ADAPTERS_SESSION_EDGES_H
#define CLFUSE_ADAPTERS_SESSION_EDGES_H

#include "adapters/session/placement.h"

// An edge as one backend sees it.
typedef struct {
    const Backend *backend;
    uint32_t first_step, last_step; // that use it
    clf_tensor_handle *handle;
    Span span;
    const char *factory; // the factory's id, or "pool"
    bool copied;         // to or from the edge's host buffer
} Endpoint;

typedef struct Edge {
    const clf_tensor *tensor;
    ARRAY(Endpoint) endpoints; // the writer's comes first; there are none if no workload uses it
    bool is_input, is_output;
    const struct Edge *updated; // the input whose memory this output may take, or NULL

    clf_tensor_info info; // at the present values of the symbols
    size_t bytes;
    TensorPlace given; // where the caller has it, or a constant's elements
    bool is_lent;      // its one endpoint lies there
    char *host_buffer; // NULL unless the edge has several endpoints
} Edge;

typedef struct {
    const Placement *placement;
    Edge **by_tensor; // NULL for a tensor that is no edge
    ARRAY(Edge *) all;
    bool has_update;     // the graph has an Update layer
    uint64_t pool_bytes; // the most that is alive at once between workloads of one backend
} Edges;

// It runs inside arena_run. The placement and the arena outlive the edges.
void edges_find(const Placement *placement, Arena *arena, Edges *out_edges);
// Accepts zeroed Edges.
void edges_release(Edges *edges);

clf_status edges_resize(Edges *edges, const int64_t *values, clf_error *error);
// Points every endpoint's handle at its memory. Whatever the worker's heaps held is lost.
clf_status edges_lay_out(Edges *edges, Worker *worker, clf_error *error);

// NULL if no workload of the backend uses the edge.
Endpoint *edge_endpoint(const Edge *edge, const Backend *backend);

#endif
