// A short list of plans, searched from the front.
#include "adapters/session/plan_cache.h"

#include <clfuse/rules.h>

#include <stdlib.h>
#include <string.h>

typedef struct CachedPlan {
    Executable executable; // first, so that a pointer to it is one to the whole
    struct CachedPlan *next;
    size_t holders; // the list is one
    LoweredGraph lowered;
    Arena arena;
    RunInput *inputs; // with a copy of the data that lowering reads, or a constant's own
} CachedPlan;

PlanCache plan_cache_start(const Session *session, ModelSource source)
{
    return (PlanCache){session, source, PTHREAD_MUTEX_INITIALIZER, PTHREAD_MUTEX_INITIALIZER};
}

static void free_plan(CachedPlan *plan)
{
    executable_release(&plan->executable);
    lowered_graph_release(&plan->lowered);
    arena_release(&plan->arena);
    free(plan);
}

void plan_cache_release(PlanCache *cache, Executable *executable)
{
    CachedPlan *plan = (CachedPlan *)executable;
    pthread_mutex_lock(&cache->lock);
    bool last = --plan->holders == 0;
    pthread_mutex_unlock(&cache->lock);
    if (last) free_plan(plan);
}

void plan_cache_clear(PlanCache *cache)
{
    for (CachedPlan *plan; (plan = cache->plans);) {
        cache->plans = plan->next;
        free_plan(plan);
    }
    cache->latest = NULL;
}

// A bit for each extent that differs; the ranks are equal.
static uint32_t differing_extents(const clf_tensor_info *a, const clf_tensor_info *b)
{
    uint32_t bits = 0;
    for (uint32_t axis = 0; axis < a->rank; axis++)
        bits |= (uint32_t)(a->shape[axis] != b->shape[axis]) << axis;
    return bits;
}

static bool same_input(const RunInput *kept, const RunInput *given)
{
    if (kept->info.type != given->info.type || kept->info.rank != given->info.rank ||
        differing_extents(&kept->info, &given->info) || kept->is_constant != given->is_constant)
        return false;
    return !kept->data || kept->is_constant ||
           (given->data && !memcmp(kept->data, given->data, clf_tensor_bytes(&kept->info)));
}

static bool serves(const PlanCache *cache, const CachedPlan *plan, const RunInput *inputs)
{
    for (size_t i = 0; i < cache->source.input_count; i++)
        if (!same_input(&plan->inputs[i], &inputs[i])) return false;
    return true;
}

// Moves the plan to the front, and holds it for the caller.
static CachedPlan *find(PlanCache *cache, const RunInput *inputs)
{
    pthread_mutex_lock(&cache->lock);
    CachedPlan **link = &cache->plans;
    while (*link && !serves(cache, *link, inputs)) link = &(*link)->next;
    CachedPlan *plan = *link;
    if (plan) {
        *link = plan->next;
        plan->next = cache->plans;
        cache->plans = plan;
        plan->holders++;
    }
    pthread_mutex_unlock(&cache->lock);
    return plan;
}

static void mark_what_varies(RunInput *input, const RunInput *previous)
{
    if (previous->info.rank != input->info.rank) return;
    input->info.varying = previous->info.varying | differing_extents(&previous->info, &input->info);
    input->info.flags = previous->info.flags;
    if (input->data && !same_input(previous, input)) input->info.flags = CLF_TENSOR_VARYING_VALUES;
}

static clf_status keep_inputs(const PlanCache *cache, CachedPlan *plan, const RunInput *inputs,
                              clf_error *error)
{
    plan->inputs = arena_copy(&plan->arena, inputs, cache->source.input_count, sizeof *inputs);
    if (!plan->inputs) return FAIL_OUT_OF_MEMORY(error);
    for (size_t i = 0; i < cache->source.input_count; i++) {
        RunInput *input = &plan->inputs[i];
        input->info.varying = input->info.flags = 0;
        // Lowering says what is wrong with a bad one.
        if (clf_check_tensor_info(&input->info, NULL) != CLF_OK) continue;
        size_t bytes = clf_tensor_bytes(&input->info);
        if (!input->is_constant) {
            bool is_read = input->data && bytes && input->decides_shapes;
            input->data = is_read ? arena_copy(&plan->arena, input->data, bytes, 1) : NULL;
            if (is_read && !input->data) return FAIL_OUT_OF_MEMORY(error);
        }
        if (cache->latest) mark_what_varies(input, &cache->latest->inputs[i]);
    }
    return CLF_OK;
}

static clf_status fill_plan(PlanCache *cache, CachedPlan *plan, const RunInput *inputs,
                            clf_error *error)
{
    const ModelSource *source = &cache->source;
    TRY(keep_inputs(cache, plan, inputs, error));
    TRY(source->lower(source->context, plan->inputs, &plan->lowered, error));
    clf_status status =
        executable_create(cache->session, plan->lowered.graph, &plan->executable, error);
    if (source->placed) source->placed(source->context, &plan->executable.placement);
    return status;
}

// The plan that makes room goes only now, so that weights which the two share stay on the device.
static void insert(PlanCache *cache, CachedPlan *plan)
{
    pthread_mutex_lock(&cache->lock);
    plan->next = cache->plans;
    cache->plans = plan;
    CachedPlan **link = &cache->plans;
    for (size_t kept = 0; *link && kept < cache->session->plan_limit; kept++) link = &(*link)->next;
    CachedPlan *evicted = *link;
    *link = NULL;
    pthread_mutex_unlock(&cache->lock);
    if (evicted) plan_cache_release(cache, &evicted->executable);
}

static clf_status make_plan(PlanCache *cache, const RunInput *inputs, CachedPlan **out_plan,
                            clf_error *error)
{
    CachedPlan *plan = calloc(1, sizeof *plan);
    if (!plan) return FAIL_OUT_OF_MEMORY(error);
    clf_status status = fill_plan(cache, plan, inputs, error);
    if (status != CLF_OK) {
        free_plan(plan);
        return status;
    }
    plan->holders = 2; // the list and the caller
    // It stays in the list at least until the next one has been made.
    *out_plan = cache->latest = plan;
    insert(cache, plan);
    return CLF_OK;
}

clf_status plan_cache_acquire(PlanCache *cache, const RunInput *inputs, Executable **out_executable,
                              clf_error *error)
{
    clf_status status = CLF_OK;
    CachedPlan *plan = find(cache, inputs);
    if (!plan) {
        pthread_mutex_lock(&cache->planning);
        // Another thread may have made it while this one waited.
        plan = find(cache, inputs);
        if (!plan) status = make_plan(cache, inputs, &plan, error);
        pthread_mutex_unlock(&cache->planning);
    }
    *out_executable = plan ? &plan->executable : NULL;
    return status;
}
