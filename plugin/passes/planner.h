// The compiler's entry: layers in, a plan out. A pure function, with no driver in it.
#ifndef CLFUSE_PLUGIN_PASSES_PLANNER_H
#define CLFUSE_PLUGIN_PASSES_PLANNER_H

#include "plugin/passes/plan.h"

// The graph's layers are all supported. The plan lives in the arena and points at the graph's
// constant data.
clf_status plan_make(Arena *arena, const clf_graph *graph, const Target *target,
                     const Plan **out_plan, clf_error *error);

#endif
