// Chooses and allocates the memory of each edge: a tensor that enters or leaves a workload.
//
//   between workloads of one backend     a handle in that backend's managed pool
//   a graph's input or output, on one    a handle from its preferred factory, resident between runs
//   seen by several backends             a buffer of the host's. A backend that computes in host
//                                        memory imports it; any other gets a mappable handle and
//                                        one copy a run.
#ifndef CLFUSE_ADAPTERS_SESSION_EDGES_H
#define CLFUSE_ADAPTERS_SESSION_EDGES_H

#include "adapters/session/placement.h"

// An edge as one backend sees it.
typedef struct {
    const Backend *backend;
    uint32_t first_step, last_step; // that use it
    clf_tensor_handle *handle;
    const char *factory; // the factory's id, or "pool"
    bool copied;         // to or from the edge's host buffer
} Endpoint;

typedef struct {
    ARRAY(Endpoint) endpoints; // the writer's comes first
    bool is_input, is_output;
    size_t bytes;
    void *host_buffer;     // NULL unless the edge has several endpoints
    const void *host_data; // a constant's elements, or those last uploaded to an input
    bool is_staged;        // it crosses through the executor's pinned memory, at this offset
    size_t staging_offset;
} Edge;

typedef struct {
    const Placement *placement;
    Edge *by_tensor; // a tensor that no workload uses has no endpoints
    clf_tensor_pool *pools[CLF_MAX_OWNERS];
    uint64_t pool_bytes;
    Arena *arena;
} Edges;

// It runs inside arena_run. The placement and the arena outlive the edges, which must be released
// after a failure too.
clf_status edges_create(const Placement *placement, Arena *arena, Edges *edges, clf_error *error);
// Accepts zeroed Edges.
void edges_release(Edges *edges);

// NULL if no workload of the backend uses the edge.
Endpoint *edge_endpoint(const Edge *edge, const Backend *backend);

#endif
