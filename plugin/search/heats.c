// The first stage of tuning times tilings kernel by kernel, each in its place in the network, where
// the caches hold what they will hold in use. A round gives every problem its next candidate at
// once, so that it costs one build. If a trial fails, its candidates are halved until the culprit
// stands alone.
#include "plugin/search/search.h"

#include "base/timing.h"
#include "opencl/tune/choice.h"

#include <inttypes.h>

enum { FEWEST_RUNS = 3, MOST_RUNS = 15 };
static const double share_of_budget = 0.75, timing_seconds = 0.2;

typedef struct {
    double of_run[MOST_RUNS];
} Totals;

typedef struct {
    Search *search;
    clf_kernel_time *times;  // for each kernel
    Totals *totals;          // for each subject, of its kernels' times
    Measurement *candidates; // this round's, at most one for each subject
} Heats;

static clf_status time_run(const Heats *heats, const Trial *trial, size_t run, clf_error *error)
{
    const Search *search = heats->search;
    const LaunchList *launches = &search->execution->workload->plan->kernels;
    TRY(execution_profile(trial->execution, heats->times, (uint32_t)launches->count, error));
    for (size_t i = 0; i < search->subjects.count; i++) heats->totals[i].of_run[run] = 0;
    for (size_t i = 0; i < launches->count; i++)
        if (launches->items[i].is_contraction)
            heats->totals[search->subject_of[i]].of_run[run] += (double)heats->times[i].duration_ns;
    return CLF_OK;
}

static clf_status time_trial(const Heats *heats, Trial *trial, Measurement *candidates,
                             size_t count)
{
    size_t runs = 0;
    for (double end = now_seconds() + timing_seconds;
         runs < FEWEST_RUNS || (runs < MOST_RUNS && now_seconds() < end); runs++)
        TRY(time_run(heats, trial, runs, &trial->reason));
    for (size_t i = 0; i < count; i++) {
        size_t subject = subject_index(heats->search, &candidates[i].problem);
        candidates[i].nanoseconds = (int64_t)median_of(heats->totals[subject].of_run, runs) /
                                    (int64_t)heats->search->subjects.items[subject].launch_count;
    }
    return CLF_OK;
}

static void reject(Search *search, Measurement *candidate, const clf_error *reason)
{
    const Problem *problem = &candidate->problem;
    const Tiling *tiling = &candidate->tiling;
    log_print(&search->backend->device.log, LOG_WARNING,
              "rejected a %s tiling of %dx%dx%d for %" PRId64 "x%" PRId64 "x%" PRId64 ": %s",
              atom_name((AtomKind)tiling->atom), tiling->rows, tiling->columns, tiling->depth,
              problem->rows, problem->columns, problem->depth, reason->message);
    candidate->nanoseconds = REJECTED;
    search->summary.rejected_count++;
}

// Several that fail together are left unmeasured.
static clf_status judge(const Heats *heats, Trial *trial, Measurement *candidates, size_t count,
                        clf_error *error)
{
    Search *search = heats->search;
    if (!trial->status) trial->status = time_trial(heats, trial, candidates, count);
    TRY(trial_check_blame(search, trial, error));
    if (trial->status && count > 1) return CLF_OK;
    if (trial->status) reject(search, candidates, &trial->reason);
    search->summary.tried_count += (uint32_t)count;
    return results_add(search->backend->results, candidates, count, error);
}

static clf_status try_candidates(const Heats *heats, Measurement *candidates, size_t count,
                                 clf_error *error)
{
    Trial trial;
    clf_status status =
        trial_open(heats->search, TRIAL_BY_KERNEL, candidates, count, &trial, error);
    if (!status) status = judge(heats, &trial, candidates, count, error);
    trial_close(&trial);
    if (status || candidates->nanoseconds != NOT_MEASURED) return status;
    TRY(try_candidates(heats, candidates, count / 2, error));
    return try_candidates(heats, candidates + count / 2, count - count / 2, error);
}

static size_t choose_candidates(const Heats *heats)
{
    const Search *search = heats->search;
    size_t count = 0;
    for (size_t i = 0; i < search->subjects.count; i++) {
        Measurement *candidate = &heats->candidates[count];
        *candidate = search->subjects.items[i].incumbent;
        candidate->nanoseconds = NOT_MEASURED;
        count += next_tiling(&search->execution->workload->target, &candidate->problem,
                             &candidate->tiling);
    }
    return count;
}

clf_status run_heats(Search *search, clf_error *error)
{
    Arena *arena = &search->arena;
    Heats heats = {
        search, ARENA_NEW(arena, clf_kernel_time, search->execution->workload->plan->kernels.count),
        ARENA_NEW(arena, Totals, search->subjects.count),
        ARENA_NEW(arena, Measurement, search->subjects.count)};
    if (!heats.times || !heats.totals || !heats.candidates) return FAIL_OUT_OF_MEMORY(error);
    for (size_t count; (count = choose_candidates(&heats));) {
        if (!search_has_time(search, share_of_budget) && search->summary.round_count) return CLF_OK;
        TRY(try_candidates(&heats, heats.candidates, count, error));
        search->summary.round_count++;
    }
    search->summary.is_complete = true;
    return CLF_OK;
}
