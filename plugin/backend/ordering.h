// Chains and split sums rely on one work-group seeing what another has stored, in the same launch.
// OpenCL does not promise that. So before a backend first uses either, a probe runs both, as the
// real generator writes them, and checks the result.
#ifndef CLFUSE_PLUGIN_BACKEND_ORDERING_H
#define CLFUSE_PLUGIN_BACKEND_ORDERING_H

#include "opencl/runtime/programs.h"
#include "plugin/passes/plan.h"

typedef enum { UNTRIED, WORKS, FAILS } Verdict;

// What the probe has found. Zeroed, it has not run.
typedef struct {
    Verdict chains, split_sums;
    clf_error reason; // of the last failure
} Ordering;

// CLF_UNSUPPORTED if the plan relies on something that fails. If that is split sums, it turns them
// off in the plan's target. One thread at a time.
clf_status ordering_check(Ordering *ordering, Programs *programs, const Device *device,
                          const Plan *plan, Target *target, clf_error *error);

#endif
