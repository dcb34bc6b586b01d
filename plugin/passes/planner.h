// The compiler's entry: layers in, a plan out. A pure function, with no driver in it.
#ifndef CLFUSE_PLUGIN_PASSES_PLANNER_H
#define CLFUSE_PLUGIN_PASSES_PLANNER_H

#include "plugin/passes/plan.h"

// Plans the layers of `part` (its workload is not used), all of them supported. The plan lives in
// the arena and points at the graph's constant data.
clf_status plan_make(Arena *arena, const clf_graph *graph, const clf_substitution *part,
                     const Target *target, const Plan **out_plan, clf_error *error);

#endif
