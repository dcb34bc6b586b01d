// A workload: a subgraph and its plan, and once prepared, the plan's programs and weights.
#ifndef CLFUSE_PLUGIN_WORKLOAD_WORKLOAD_H
#define CLFUSE_PLUGIN_WORKLOAD_WORKLOAD_H

#include "plugin/workload/weights.h"

struct clf_workload {
    clf_backend *backend;
    const clf_subgraph *subgraph;
    bool is_trial; // it borrows the subgraph from another workload

    Arena plan_arena;
    Target target; // the backend's, unless the driver could not build that
    const Plan *plan;

    bool prepared;
    Arena prepared_arena;
    Weights weights;
    Built *built; // for each launch of a run, then for each of the weights' recipes
    size_t built_count;
    uint32_t programs_built;

    Arena report_arena;
    const clf_workload_report *report; // made when it is first asked for
};

clf_status workloads_optimize_subgraph(clf_backend *backend, const clf_graph *graph,
                                       const uint32_t *layers, uint32_t layer_count,
                                       const clf_optimization **out_optimization, clf_error *error);
clf_status workload_prepare(clf_workload *workload, clf_error *error);
clf_status workload_warm(const clf_workload *workload, clf_error *error);
clf_status workload_can_resize(const clf_workload *workload, const int64_t *values, uint32_t count,
                               clf_error *reason);
// The same, and it leaves the values of the plan's own symbols.
clf_status workload_evaluate(const clf_workload *workload, const int64_t *values, uint32_t count,
                             int64_t *out_sizes, clf_error *reason);
void workload_destroy(clf_workload *workload);
clf_status workload_describe(clf_workload *workload, const clf_workload_report **out_report,
                             clf_error *error);

// A prepared variant of a workload, for a target that differs in its tilings and its chaining. It
// never falls back. Destroy it after a failure too, and before the original.
clf_status workload_create_trial(const clf_workload *original, const Target *target,
                                 clf_workload **out_trial, clf_error *error);

// The device memory that a plan takes once, however many executions there are.
int64_t plan_weight_bytes(const Plan *plan);

#endif
