// Places a graph's layers on backends, as a sequence of workloads.
//
// A layer goes to the first backend that supports it. If that backend then fails it, when it
// optimises or when it prepares, the layer moves on to the next. If the host falls back instead,
// the first refusal or failure ends the placement.
#ifndef CLFUSE_ADAPTERS_SESSION_PLACEMENT_H
#define CLFUSE_ADAPTERS_SESSION_PLACEMENT_H

#include "adapters/session/excerpt.h"
#include "adapters/session/session.h"

// One workload.
typedef struct {
    const Backend *backend;
    clf_workload *workload;
    const Excerpt *excerpt; // what the backend saw, which numbers `layers` and those of its reports
    const uint32_t *layers;
    const uint32_t *inputs, *outputs; // tensors of the whole graph

    uint32_t layer_count, input_count, output_count;
} Step;

// Why a backend did not take a layer.
typedef struct {
    uint32_t layer;
    const Backend *backend;
    const char *reason;
} Refusal;

typedef struct {
    const clf_graph *graph;
    const Session *session;
    uint32_t *owners;                // for each layer that computes, the index of its backend
    ARRAY(uint32_t) inputs, outputs; // the graph's, as tensors
    ARRAY(Step) steps;               // in the order in which they run
    ARRAY(Refusal) refusals;
    ARRAY(clf_symbol) symbols; // those that the graph names
    ARRAY(int64_t) example;    // the graph's own value of each symbol, by its number
    Arena arena;
} Placement;

typedef enum { PLACE_ONLY, PLACE_AND_PREPARE } PlacementDepth;

// The graph and the session outlive the placement. After a failure it still has its refusals, and
// must still be released.
clf_status place_graph(const Session *session, const clf_graph *graph, PlacementDepth depth,
                       Placement *out_placement, clf_error *error);
// Accepts a zeroed Placement.
void placement_release(Placement *placement);

// The backend that runs a layer, or NULL if all have refused it.
const Backend *placement_backend(const Placement *placement, uint32_t layer);

// Whether two sets of values are the same to this graph. Each has all its symbols.
bool placement_values_agree(const Placement *placement, const int64_t *a, const int64_t *b);

// The plugin's report on a workload; an empty one if the plugin gives none.
clf_status step_describe(const Step *step, const clf_workload_report **out_report,
                         clf_error *error);

// False for Input, Output and Constant layers, which no workload holds.
bool layer_computes(const clf_layer *layer);
// Never NULL.
const char *layer_name(const clf_layer *layer);
const char *layer_type_name(const clf_layer *layer);

#endif
