// Times each kernel of a run. The driver times only launches, so kernels that a run joins into
// chains are built and launched alone for this.
#include "plugin/workload/execution.h"

typedef struct {
    clf_execution *execution;
    const LaunchList *kernels;
    clf_kernel_time *times;
    Arena arena;
    // For each kernel, if they have to be taken out of chains:
    Built *built;
    Dispatch *dispatches;
} Profile;

static clf_status build_alone(Profile *profile, clf_error *error)
{
    clf_backend *backend = profile->execution->workload->backend;
    size_t count = profile->kernels->count;
    const Code **codes = ARENA_NEW(&profile->arena, const Code *, count);
    for (size_t i = 0; i < count; i++) codes[i] = &profile->kernels->items[i].code;
    uint32_t source_builds = 0;
    pthread_mutex_lock(&backend->preparing);
    clf_status status = programs_get(&backend->programs, &backend->device, codes, count,
                                     USE_LASTING, profile->built, &source_builds, error);
    pthread_mutex_unlock(&backend->preparing);
    return status;
}

static clf_status unchain(Profile *profile, clf_error *error)
{
    TRY(build_alone(profile, error));
    for (size_t i = 0; i < profile->kernels->count; i++)
        TRY(execution_dispatch(profile->execution, &profile->kernels->items[i],
                               profile->built[i].program, &profile->dispatches[i], error));
    return CLF_OK;
}

static clf_status time_kernels(void *context, clf_error *error)
{
    Profile *profile = context;
    clf_execution *execution = profile->execution;
    size_t count = profile->kernels->count;
    LaunchTime *clock = ARENA_NEW(&profile->arena, LaunchTime, count);
    profile->built = ARENA_NEW(&profile->arena, Built, count);
    profile->dispatches = ARENA_NEW(&profile->arena, Dispatch, count);
    bool has_chains = execution->dispatch_count < count;
    if (has_chains) TRY(unchain(profile, error));
    execution_run(execution, has_chains ? profile->dispatches : execution->dispatches, count, clock,
                  NULL); // the queue keeps a failure
    for (size_t i = 0; i < count; i++)
        profile->times[i] = (clf_kernel_time){clock[i].start_ns - clock[0].start_ns,
                                              clock[i].end_ns - clock[i].start_ns};
    return queue_finish(execution->queue, error);
}

clf_status execution_profile(clf_execution *execution, clf_kernel_time *times, uint32_t time_count,
                             clf_error *error)
{
    TRY(execution_make_ready(execution, error));
    Profile profile = {execution, &execution->workload->plan->kernels, times};
    if (time_count != profile.kernels->count || (time_count && !times))
        return FAIL(error, CLF_INVALID_ARGUMENT, "the workload has %zu kernels to time, not %u",
                    profile.kernels->count, times ? time_count : 0);
    TRY(device_check_timer(&execution->queue->backend->device, error));
    clf_status status = arena_run(&profile.arena, time_kernels, &profile, error);
    for (size_t i = 0; profile.dispatches && i < time_count; i++) {
        dispatch_release(&profile.dispatches[i]);
        built_release(&profile.built[i]);
    }
    arena_release(&profile.arena);
    return status;
}
