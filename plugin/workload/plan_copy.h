// A plan is made among all of the compiler's graphs and expressions, which are many times its size.
// A workload keeps only a copy of it.
#ifndef CLFUSE_PLUGIN_WORKLOAD_PLAN_COPY_H
#define CLFUSE_PLUGIN_WORKLOAD_PLAN_COPY_H

#include "plugin/passes/plan.h"

// The copy has nothing of its launches' links, and its symbols can only be evaluated.
clf_status plan_copy(Arena *arena, const Plan *plan, const clf_graph *graph, const Plan **out_copy,
                     clf_error *error);

#endif
