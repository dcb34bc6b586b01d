// A recipe is what a plan is made from: one run's inputs, marked with all that has varied so far.
// It is small, so it can outlive its plan and make the same one again.
#ifndef CLFUSE_ADAPTERS_SESSION_PLANS_RECIPE_H
#define CLFUSE_ADAPTERS_SESSION_PLANS_RECIPE_H

#include "adapters/session/lowered.h"

typedef struct Recipe {
    RunInput *inputs; // with a copy of the data that lowering reads, or a constant's own
    struct InputHistory *histories;
    size_t input_count;
    size_t given_count;        // the values that `places` name
    int64_t *lowest, *highest; // of each, over the runs that its plan has served
    size_t bytes;              // roughly
    size_t holders;
    struct EvictedPlan *evicted; // the plan cache's, once it has been
    Arena arena;
} Recipe;

// `previous` is the last recipe that was made, or NULL. Without `has_symbols` what varies is only
// marked, and is no given value. The caller is the one holder.
clf_status recipe_create(const RunInput *inputs, size_t input_count, const Recipe *previous,
                         bool has_symbols, Recipe **out_recipe, clf_error *error);
// The last holder frees it. Accepts NULL.
void recipe_release(Recipe *recipe);

// False if the inputs differ from the recipe's in anything but given values.
bool recipe_read(const Recipe *recipe, const RunInput *inputs, int64_t *out_given);
// Widens the bounds to hold these values, and tests whether they do.
void recipe_note(Recipe *recipe, const int64_t *given);
bool recipe_spans(const Recipe *recipe, const int64_t *given);

#endif
