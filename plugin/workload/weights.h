// Puts a plan's constant and prepared buffers on the device, doing only what other workloads have
// not done already. It takes two steps, because programs are built in between.
#ifndef CLFUSE_PLUGIN_WORKLOAD_WEIGHTS_H
#define CLFUSE_PLUGIN_WORKLOAD_WEIGHTS_H

#include "plugin/backend/backend.h"
#include "plugin/passes/plan.h"

#include <clfuse/partition.h>

// Whether a workload keeps the buffer for its runs.
static inline bool is_weight(const PlanBuffer *buffer)
{
    return (buffer->kind == BUFFER_CONSTANT || buffer->kind == BUFFER_PREPARED) &&
           buffer->used_by_runs;
}

typedef struct {
    clf_backend *backend;
    const clf_subgraph *subgraph;
    const Plan *plan;
    Weight **of_buffer;   // in the end, set exactly where is_weight holds
    const Code **recipes; // the preparing launches that must run, in order
    size_t recipe_count;
    size_t *last_recipe; // for each buffer, the last of them that touches it
    Place *places;       // for each buffer, while a recipe is launched
    Weight **spares;     // see set_aside
    size_t spare_count;
} Weights;

// Takes what the backend holds, and lists the recipes for the rest. The lists live in the arena.
// Release the weights after a failure too.
clf_status weights_find(Weights *weights, clf_backend *backend, const clf_subgraph *subgraph,
                        const Plan *plan, Arena *arena, clf_error *error);
// `built` has an entry for each recipe.
clf_status weights_make(Weights *weights, const Built *built, clf_error *error);
// Accepts zeroed weights, and leaves them so.
void weights_release(Weights *weights);

#endif
