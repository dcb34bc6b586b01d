// Makes a model's plans ahead of its runs, by walking the declared ranges: wherever no plan serves,
// it makes one. Asking a plan takes microseconds, and making one up to seconds.
#ifndef CLFUSE_ADAPTERS_SESSION_PLANS_WALK_H
#define CLFUSE_ADAPTERS_SESSION_PLANS_WALK_H

#include "adapters/session/plans/plan_cache.h"
#include "adapters/session/plans/ranges.h"

// One of a model's inputs, as far as it is known before any run.
typedef struct {
    const char *name;
    bool has_rank;
    RunInput input;                  // with CLF_UNKNOWN_EXTENT where the model leaves one open
    const char *const *extent_names; // the array or any entry may be NULL
} DeclaredInput;

// Fails, with the first thing that is missing, unless the ranges say all that plans depend on.
clf_status ranges_cover(ShapeRanges *ranges, const DeclaredInput *inputs, size_t count,
                        clf_error *reason);
// The ranges cover the inputs, and the cache has had no run. Shapes at which the model is invalid
// fail the walk, unless `first_invalid` is given: it then gets the first such message, if any.
clf_status walk_ranges(ShapeRanges *ranges, const DeclaredInput *inputs, PlanCache *cache,
                       clf_error *first_invalid, clf_error *error);

#endif
