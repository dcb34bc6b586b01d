// The second stage of tuning races whole runs. A tiling that is the fastest alone may break a chain
// of kernels, or may only have been lucky, so the winners of the heats replace the workload's own
// tilings only if the run gets shorter. If it does not, they try again in halves.
#include "plugin/search/search.h"

#include "base/numbers.h"
#include "base/timing.h"
#include "opencl/tune/choice.h"

#include <stdlib.h>
#include <unistd.h>

enum { FEWEST_RUNS = 3, MOST_RUNS = 200 };
static const double racing_seconds = 0.2;

typedef struct {
    Search *search;
    Trial champion; // the last to win; at first it is empty, and the workload itself runs
} Finals;

static clf_status time_run(clf_execution *execution, double *out_seconds, clf_error *error)
{
    double start = now_seconds();
    TRY(run_once(execution, error));
    *out_seconds = now_seconds() - start;
    return CLF_OK;
}

// They take turns, so that drift treats both alike.
static clf_status race(const Finals *finals, Trial *trial, bool *out_wins)
{
    const Search *search = finals->search;
    clf_execution *champion =
        finals->champion.execution ? finals->champion.execution : search->execution;
    double before[MOST_RUNS], after[MOST_RUNS];
    size_t runs = 0;
    for (double end = now_seconds() + racing_seconds;
         runs < FEWEST_RUNS || (runs < MOST_RUNS && now_seconds() < end); runs++) {
        TRY(time_run(champion, &before[runs], &trial->reason));
        TRY(time_run(trial->execution, &after[runs], &trial->reason));
    }
    *out_wins = median_of(after, runs) < median_of(before, runs);
    return CLF_OK;
}

static void crown(Finals *finals, Trial *trial, const Measurement *challengers, size_t count)
{
    Search *search = finals->search;
    for (size_t i = 0; i < count; i++)
        search->subjects.items[subject_index(search, &challengers[i].problem)].incumbent =
            challengers[i];
    trial_unlock(trial);
    trial_close(&finals->champion);
    finals->champion = *trial;
}

static clf_status challenge(Finals *finals, const Measurement *challengers, size_t count,
                            clf_error *error)
{
    Search *search = finals->search;
    Trial trial;
    bool wins = false;
    clf_status status = trial_open(search, TRIAL_WHOLE, challengers, count, &trial, error);
    if (!status && !trial.status) trial.status = race(finals, &trial, &wins);
    if (!status) status = trial_check_blame(search, &trial, error);
    if (wins)
        crown(finals, &trial, challengers, count);
    else
        trial_close(&trial);
    if (status || wins || count == 1) return status;
    if (search_has_time(search, 1)) TRY(challenge(finals, challengers, count / 2, error));
    if (!search_has_time(search, 1)) return CLF_OK;
    return challenge(finals, challengers + count / 2, count - count / 2, error);
}

typedef struct {
    Measurement winner;
    double saving; // in a run
} Prospect;

static int greatest_saving_first(const void *left, const void *right)
{
    const Prospect *a = left, *b = right;
    return (a->saving < b->saving) - (a->saving > b->saving);
}

static size_t list_prospects(const Search *search, Prospect *out_prospects)
{
    const TuningResults *results = search->backend->results;
    size_t count = 0;
    for (size_t i = 0; i < search->subjects.count; i++) {
        const Subject *subject = &search->subjects.items[i];
        Measurement winner = subject->incumbent;
        winner.tiling = fastest_tiling(&search->execution->workload->target, &winner.problem);
        if (tilings_equal(&winner.tiling, &subject->incumbent.tiling)) continue;
        int64_t saving = max_of(results_find(results, &subject->incumbent), 0) -
                         max_of(results_find(results, &winner), 0);
        out_prospects[count++] = (Prospect){winner, (double)saving * (double)subject->launch_count};
    }
    qsort(out_prospects, count, sizeof *out_prospects, greatest_saving_first);
    return count;
}

// Only those that the file would not choose anyway need a line.
static clf_status store_choices(const Search *search, Measurement *choices, clf_error *error)
{
    size_t count = 0;
    for (size_t i = 0; i < search->subjects.count; i++) {
        Measurement *choice = &choices[count];
        *choice = search->subjects.items[i].incumbent;
        choice->nanoseconds = CHOSEN;
        Tiling otherwise = best_tiling(&search->execution->workload->target, &choice->problem);
        count += !tilings_equal(&choice->tiling, &otherwise);
    }
    if (!count) return CLF_OK;
    int lock;
    TRY(results_lock(search->backend->results, &lock, error));
    clf_status status = results_add(search->backend->results, choices, count, error);
    close(lock);
    return status;
}

clf_status run_finals(Search *search, clf_error *error)
{
    Measurement *list = ARENA_NEW(&search->arena, Measurement, search->subjects.count);
    Prospect *prospects = ARENA_NEW(&search->arena, Prospect, search->subjects.count);
    if (!list || !prospects) return FAIL_OUT_OF_MEMORY(error);
    Finals finals = {search, {.lock = -1}};
    size_t count = list_prospects(search, prospects);
    for (size_t i = 0; i < count; i++) list[i] = prospects[i].winner;
    clf_status status = count ? challenge(&finals, list, count, error) : CLF_OK;
    trial_close(&finals.champion);
    return status ? status : store_choices(search, list, error);
}
