// Keeps one model's executables by input shapes: the most recently used, up to the session's limit.
//
// It also decides what varies. The first shapes are lowered with nothing varying, which gives the
// fastest kernels. Once an extent has been seen with two values it is marked as varying in every
// later graph, so that further values need a plan but no new program.
#ifndef CLFUSE_ADAPTERS_SESSION_PLAN_CACHE_H
#define CLFUSE_ADAPTERS_SESSION_PLAN_CACHE_H

#include "adapters/session/executable.h"

// The model, in whatever format. One callback runs at a time, and it holds up only the threads that
// also need a new plan.
typedef struct {
    size_t input_count;
    // The inputs carry their varying bits and flags, and have data only if they are constant or
    // decide shapes. They outlive the graph. After a failure there is nothing to release.
    clf_status (*lower)(void *context, const RunInput *inputs, LoweredGraph *out_lowered,
                        clf_error *error);
    // May be NULL. It sees each new placement, with its refusals, even one that failed.
    void (*placed)(void *context, const Placement *placement);
    void *context;
} ModelSource;

typedef struct {
    const Session *session;
    ModelSource source;
    pthread_mutex_t lock;      // guards the list and its plans' holders, and is never held for long
    pthread_mutex_t planning;  // held for the whole making of a plan; it guards `latest`
    struct CachedPlan *plans;  // the most recently used first
    struct CachedPlan *latest; // the last one made: its inputs are marked with all that has varied
} PlanCache;

// The session outlives the cache, which must not move once it is used.
PlanCache plan_cache_start(const Session *session, ModelSource source);
// Drops every plan, and the record of what varies. None may be on loan. Accepts a zeroed PlanCache.
void plan_cache_clear(PlanCache *cache);

// Finds or makes the executable for these inputs, whose varying bits and flags are ignored. Finding
// allocates nothing, and a failure is not remembered. Any thread may call these two, and several
// may hold one executable.
clf_status plan_cache_acquire(PlanCache *cache, const RunInput *inputs, Executable **out_executable,
                              clf_error *error);
void plan_cache_release(PlanCache *cache, Executable *executable);

#endif
