// A short list of plans, newest use first, searched from the front.
//
// Two locks: `lock` guards the list and the holders' counts and is never held for long, while
// `planning` is held for the whole making of a plan and guards the record of what has varied.
#include "adapters/onnx/plan_cache.h"

#include <clfuse/rules.h>

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

typedef struct Entry {
    OnnxPlan loan; // first, so that a loan leads back to its entry
    struct Entry *next;
    size_t holders; // the list is one
    OnnxLowered lowered;
    Arena arena;
    OnnxInput *inputs; // with a copy of the data that lowering reads, or a constant's own
} Entry;

struct OnnxPlanCache {
    const OnnxModel *model;
    OnnxPlanner planner;
    size_t input_count;
    pthread_mutex_t lock, planning;
    Entry *entries;
    // The inputs of the last plan made, marked with all that has varied up to then.
    Entry *latest;
};

clf_status onnx_plan_cache_create(const OnnxModel *model, const OnnxPlanner *planner,
                                  OnnxPlanCache **out_cache, clf_error *error)
{
    *out_cache = NULL;
    if (!planner->capacity) return FAIL(error, CLF_INVALID_ARGUMENT, "a plan cache needs capacity");
    OnnxPlanCache *cache = malloc(sizeof *cache);
    if (!cache) return FAIL_OUT_OF_MEMORY(error);
    *cache = (OnnxPlanCache){
        .model = model,
        .planner = *planner,
        .input_count = onnx_model_graph(model)->inputs.count,
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .planning = PTHREAD_MUTEX_INITIALIZER,
    };
    *out_cache = cache;
    return CLF_OK;
}

static void free_entry(Entry *entry)
{
    onnx_lowered_release(&entry->lowered);
    arena_release(&entry->arena);
    free(entry);
}

static void drop(OnnxPlanCache *cache, Entry *entry)
{
    pthread_mutex_lock(&cache->lock);
    bool last = --entry->holders == 0;
    pthread_mutex_unlock(&cache->lock);
    if (!last) return;
    cache->planner.destroy(cache->planner.context, entry->loan.plan);
    free_entry(entry);
}

void onnx_plan_cache_release(OnnxPlanCache *cache, const OnnxPlan *plan)
{
    drop(cache, (Entry *)plan);
}

void onnx_plan_cache_destroy(OnnxPlanCache *cache)
{
    if (!cache) return;
    while (cache->entries) {
        Entry *entry = cache->entries;
        cache->entries = entry->next;
        drop(cache, entry);
    }
    pthread_mutex_destroy(&cache->lock);
    pthread_mutex_destroy(&cache->planning);
    free(cache);
}

// A bit for each extent that differs; the ranks are equal.
static uint32_t differing_extents(const clf_tensor_info *a, const clf_tensor_info *b)
{
    uint32_t bits = 0;
    for (uint32_t axis = 0; axis < a->rank; axis++)
        bits |= (uint32_t)(a->shape[axis] != b->shape[axis]) << axis;
    return bits;
}

static bool same_input(const OnnxInput *kept, const OnnxInput *given)
{
    if (kept->info.type != given->info.type || kept->info.rank != given->info.rank ||
        differing_extents(&kept->info, &given->info) || kept->is_constant != given->is_constant)
        return false;
    return !kept->data || kept->is_constant ||
           (given->data && !memcmp(kept->data, given->data, clf_tensor_bytes(&kept->info)));
}

static bool serves(const OnnxPlanCache *cache, const Entry *entry, const OnnxInput *inputs)
{
    for (size_t i = 0; i < cache->input_count; i++)
        if (!same_input(&entry->inputs[i], &inputs[i])) return false;
    return true;
}

// Moves the entry to the front, and holds it for the caller.
static Entry *find(OnnxPlanCache *cache, const OnnxInput *inputs)
{
    pthread_mutex_lock(&cache->lock);
    Entry **link = &cache->entries;
    while (*link && !serves(cache, *link, inputs)) link = &(*link)->next;
    Entry *entry = *link;
    if (entry) {
        *link = entry->next;
        entry->next = cache->entries;
        cache->entries = entry;
        entry->holders++;
    }
    pthread_mutex_unlock(&cache->lock);
    return entry;
}

static void mark_what_varies(OnnxInput *input, const OnnxInput *previous)
{
    if (previous->info.rank != input->info.rank) return;
    input->info.varying = previous->info.varying | differing_extents(&previous->info, &input->info);
    input->info.flags = previous->info.flags;
    if (input->data && !same_input(previous, input)) input->info.flags = CLF_TENSOR_VARYING_VALUES;
}

static clf_status keep_inputs(const OnnxPlanCache *cache, Entry *entry, const OnnxInput *inputs,
                              clf_error *error)
{
    entry->inputs = arena_copy(&entry->arena, inputs, cache->input_count, sizeof *inputs);
    if (!entry->inputs) return FAIL_OUT_OF_MEMORY(error);
    for (size_t i = 0; i < cache->input_count; i++) {
        OnnxInput *input = &entry->inputs[i];
        input->info.varying = input->info.flags = 0;
        // Lowering says what is wrong with a bad one.
        if (clf_check_tensor_info(&input->info, NULL) != CLF_OK) continue;
        size_t bytes = clf_tensor_bytes(&input->info);
        if (!input->is_constant) {
            bool is_read = input->data && bytes && onnx_model_reads_input(cache->model, i);
            input->data = is_read ? arena_copy(&entry->arena, input->data, bytes, 1) : NULL;
            if (is_read && !input->data) return FAIL_OUT_OF_MEMORY(error);
        }
        if (cache->latest) mark_what_varies(input, &cache->latest->inputs[i]);
    }
    return CLF_OK;
}

static clf_status fill_entry(OnnxPlanCache *cache, Entry *entry, const OnnxInput *inputs,
                             clf_error *error)
{
    const OnnxPlanner *planner = &cache->planner;
    TRY(keep_inputs(cache, entry, inputs, error));
    TRY(onnx_lower(cache->model, entry->inputs, planner->listener, &entry->lowered, error));
    entry->loan.graph = entry->lowered.graph;
    return planner->create(planner->context, entry->loan.graph, &entry->loan.plan, error);
}

// Returns the entry that had to make room, or NULL.
static Entry *insert(OnnxPlanCache *cache, Entry *entry)
{
    pthread_mutex_lock(&cache->lock);
    entry->next = cache->entries;
    cache->entries = entry;
    Entry **link = &cache->entries;
    for (size_t kept = 0; *link && kept < cache->planner.capacity; kept++) link = &(*link)->next;
    Entry *evicted = *link;
    *link = NULL;
    pthread_mutex_unlock(&cache->lock);
    return evicted;
}

static clf_status make_entry(OnnxPlanCache *cache, const OnnxInput *inputs, Entry **out_entry,
                             clf_error *error)
{
    Entry *entry = calloc(1, sizeof *entry);
    if (!entry) return FAIL_OUT_OF_MEMORY(error);
    clf_status status = fill_entry(cache, entry, inputs, error);
    if (status != CLF_OK) {
        free_entry(entry);
        return status;
    }
    entry->holders = 2;
    // It stays in the list at least until the next one has been made.
    *out_entry = cache->latest = entry;
    Entry *evicted = insert(cache, entry);
    if (evicted) drop(cache, evicted);
    return CLF_OK;
}

clf_status onnx_plan_cache_acquire(OnnxPlanCache *cache, const OnnxInput *inputs,
                                   const OnnxPlan **out_plan, clf_error *error)
{
    clf_status status = CLF_OK;
    Entry *entry = find(cache, inputs);
    if (!entry) {
        pthread_mutex_lock(&cache->planning);
        // Another thread may have made it while this one waited.
        entry = find(cache, inputs);
        if (!entry) status = make_entry(cache, inputs, &entry, error);
        pthread_mutex_unlock(&cache->planning);
    }
    *out_plan = entry ? &entry->loan : NULL;
    return status;
}
