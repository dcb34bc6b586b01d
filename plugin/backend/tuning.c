// A kernel is timed in its place in the network, where the caches hold what they will hold in use.
// Each round gives every problem its next candidate at once, so that a round costs one parallel
// build. If a trial fails, its candidates are halved until the culprit stands alone.
//
// The device is used only under the tuning file's lock: searches that share a file build side by
// side, but do not disturb each other's times.
#include "plugin/backend/tuning.h"

#include "base/numbers.h"
#include "opencl/tune/choice.h"
#include "plugin/backend/answers.h"
#include "plugin/backend/execution.h"
#include "plugin/backend/queue.h"
#include "plugin/backend/workload.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum { FEWEST_RUNS = 3, MOST_RUNS = 15 };
static const double warm_up_seconds = 0.02, timing_seconds = 0.2;

// A distinct problem of the workload.
typedef struct {
    Measurement original; // with the workload's own tiling
    size_t launch_count;
    int64_t totals[MOST_RUNS]; // of its launches' times, in each run
} Subject;

typedef struct {
    clf_backend *backend;
    clf_execution *execution;
    Binding binding;
    Arena arena;
    Answers answers;
    double tolerance;
    ARRAY(Subject) subjects;
    size_t *subject_of;      // for each launch that is a contraction
    clf_kernel_time *times;  // for each launch
    Measurement *candidates; // this round's, at most one for each subject
    Measurement *tilings;    // a trial's candidates, and then the originals
    clf_tuning_summary summary;
} Search;

// A variant of the workload. It has a queue of its own, which a failure may spoil.
typedef struct {
    clf_workload *workload;
    clf_queue *queue;
    clf_execution *execution;
} Trial;

static double now_seconds(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

// One past the last if it is new.
static size_t find_subject(const Search *search, const Problem *problem)
{
    size_t i = 0;
    while (i < search->subjects.count &&
           !problems_equal(&search->subjects.items[i].original.problem, problem))
        i++;
    return i;
}

static clf_status list_subjects(void *context, clf_error *error)
{
    (void)error;
    Search *search = context;
    const clf_workload *workload = search->binding.workload;
    const LaunchList *launches = &workload->plan->kernels;
    bool is_reduced = workload->target.precision != PRECISION_FP32;
    search->subject_of = ARENA_NEW(&search->arena, size_t, launches->count);
    search->times = ARENA_NEW(&search->arena, clf_kernel_time, launches->count);
    for (size_t i = 0; i < launches->count; i++) {
        const Launch *launch = &launches->items[i];
        if (!launch->is_contraction) continue;
        size_t subject = search->subject_of[i] = find_subject(search, &launch->problem);
        if (subject == search->subjects.count)
            ARRAY_PUSH(&search->arena, &search->subjects,
                       (Subject){{workload->target.schedule, launch->problem, launch->tiling}});
        search->subjects.items[subject].launch_count++;
    }
    // A model that holds halves rounds like one that is run in them.
    const clf_graph *graph = workload->subgraph->graph;
    for (uint32_t i = 0; i < graph->tensor_count; i++)
        is_reduced |=
            graph->tensors[i]->info.type == CLF_TYPE_FLOAT16 && !graph->tensors[i]->constant_data;
    search->tolerance = is_reduced ? 1e-2 : 1e-4;
    search->candidates = ARENA_NEW(&search->arena, Measurement, search->subjects.count);
    search->tilings = ARENA_NEW(&search->arena, Measurement, 2 * search->subjects.count);
    search->summary.problem_count = (uint32_t)search->subjects.count;
    return CLF_OK;
}

static clf_status run_once(clf_execution *execution, clf_queue *queue, clf_error *error)
{
    execution_enqueue(execution, NULL); // the queue keeps a failure
    return queue_finish(queue, error);
}

static clf_status run_original(const Search *search, clf_error *error)
{
    return run_once(search->execution, search->binding.queue, error);
}

static clf_status build_trial(Search *search, const Measurement *candidates, size_t count,
                              Trial *trial, clf_error *error)
{
    const Binding *binding = &search->binding;
    memcpy(search->tilings, candidates, count * sizeof *candidates);
    for (size_t i = 0; i < search->subjects.count; i++)
        search->tilings[count + i] = search->subjects.items[i].original;
    TRY(workload_create_trial(binding->workload, search->tilings, count + search->subjects.count,
                              &trial->workload, error));
    for (size_t i = 0; i < trial->workload->plan->kernels.count; i++) {
        const Launch *launch = &trial->workload->plan->kernels.items[i];
        if (launch->is_contraction)
            log_print(&search->backend->device.log, LOG_DEBUG, "trying kernel %zu as %s", i,
                      launch->code.schedule);
    }
    TRY(queue_create(search->backend, &trial->queue, error));
    TRY(execution_create(trial->workload, trial->queue, &trial->execution, error));
    return execution_bind(trial->execution, binding->inputs, binding->workload->part.input_count,
                          binding->outputs, binding->workload->part.output_count, error);
}

static clf_status check_trial(const Search *search, const Trial *trial, clf_error *error)
{
    double difference;
    TRY(answers_spoil(&search->answers, trial->queue, error));
    TRY(execution_spoil_scratch(trial->execution, error));
    TRY(run_once(trial->execution, trial->queue, error));
    TRY(answers_compare(&search->answers, trial->queue, &difference, error));
    if (difference <= search->tolerance) return CLF_OK;
    return FAIL(error, CLF_UNSUPPORTED, "its results differ by %.2g", difference);
}

static clf_status time_run(Search *search, const Trial *trial, size_t run, clf_error *error)
{
    const LaunchList *launches = &search->binding.workload->plan->kernels;
    TRY(execution_profile(trial->execution, search->times, (uint32_t)launches->count, error));
    for (size_t i = 0; i < search->subjects.count; i++) search->subjects.items[i].totals[run] = 0;
    for (size_t i = 0; i < launches->count; i++)
        if (launches->items[i].is_contraction)
            search->subjects.items[search->subject_of[i]].totals[run] +=
                (int64_t)search->times[i].duration_ns;
    return CLF_OK;
}

static int compare_times(const void *left, const void *right)
{
    int64_t a = *(const int64_t *)left, b = *(const int64_t *)right;
    return (a > b) - (a < b);
}

static clf_status time_trial(Search *search, const Trial *trial, Measurement *candidates,
                             size_t count, clf_error *error)
{
    // A GPU lowers its clocks while programs are built.
    for (double end = now_seconds() + warm_up_seconds; now_seconds() < end;)
        TRY(run_once(trial->execution, trial->queue, error));
    size_t runs = 0;
    for (double end = now_seconds() + timing_seconds;
         runs < FEWEST_RUNS || (runs < MOST_RUNS && now_seconds() < end); runs++)
        TRY(time_run(search, trial, runs, error));
    for (size_t i = 0; i < count; i++) {
        Subject *subject = &search->subjects.items[find_subject(search, &candidates[i].problem)];
        qsort(subject->totals, runs, sizeof *subject->totals, compare_times);
        candidates[i].nanoseconds = subject->totals[runs / 2] / (int64_t)subject->launch_count;
    }
    return CLF_OK;
}

// A failure is the candidates' fault only if the workload itself still runs, with the same results.
static clf_status check_blame(const Search *search, clf_status status, const clf_error *reason,
                              clf_error *error)
{
    double difference;
    if (status == CLF_OUT_OF_MEMORY || run_original(search, NULL))
        return FAIL(error, status, "a trial failed: %s", reason->message);
    TRY(answers_compare(&search->answers, search->binding.queue, &difference, error));
    if (difference <= search->tolerance) return CLF_OK;
    return FAIL(error, CLF_DEVICE_ERROR, "the workload's results change from run to run");
}

// `status` and `reason` say how the trial's build went. Several that fail are left unmeasured.
static clf_status judge(Search *search, const Trial *trial, Measurement *candidates, size_t count,
                        clf_status status, clf_error *reason, clf_error *error)
{
    if (!status) status = check_trial(search, trial, reason);
    if (!status) status = time_trial(search, trial, candidates, count, reason);
    if (status) {
        TRY(check_blame(search, status, reason, error));
        if (count > 1) return CLF_OK;
        const Problem *problem = &candidates->problem;
        const Tiling *tiling = &candidates->tiling;
        log_print(&search->backend->device.log, LOG_WARNING,
                  "rejected a %s tiling of %dx%dx%d for %" PRId64 "x%" PRId64 "x%" PRId64 ": %s",
                  atom_name((AtomKind)tiling->atom), tiling->rows, tiling->columns, tiling->depth,
                  problem->rows, problem->columns, problem->depth, reason->message);
        candidates->nanoseconds = REJECTED;
        search->summary.rejected_count++;
    }
    search->summary.tried_count += (uint32_t)count;
    return results_add(search->backend->results, candidates, count, error);
}

static clf_status try_candidates(Search *search, Measurement *candidates, size_t count,
                                 clf_error *error)
{
    Trial trial = {0};
    clf_error reason;
    int lock;
    clf_status built = build_trial(search, candidates, count, &trial, &reason);
    clf_status status = results_lock(search->backend->results, &lock, error);
    if (!status) {
        status = judge(search, &trial, candidates, count, built, &reason, error);
        close(lock);
    }
    execution_destroy(trial.execution);
    queue_destroy(trial.queue);
    workload_destroy(trial.workload);
    if (status || candidates->nanoseconds != NOT_MEASURED) return status;
    TRY(try_candidates(search, candidates, count / 2, error));
    return try_candidates(search, candidates + count / 2, count - count / 2, error);
}

static size_t choose_candidates(Search *search)
{
    size_t count = 0;
    for (size_t i = 0; i < search->subjects.count; i++) {
        Measurement *candidate = &search->candidates[count];
        *candidate = search->subjects.items[i].original;
        candidate->nanoseconds = NOT_MEASURED;
        count +=
            next_tiling(&search->binding.workload->target, &candidate->problem, &candidate->tiling);
    }
    return count;
}

static clf_status run_rounds(Search *search, double seconds, clf_error *error)
{
    const Log *log = &search->backend->device.log;
    double start = now_seconds();
    for (size_t count; (count = choose_candidates(search));) {
        double elapsed = now_seconds() - start;
        if (search->summary.round_count && elapsed >= seconds) return CLF_OK;
        log_progress(log, "seconds of tuning", (size_t)fmin(elapsed, seconds),
                     (size_t)ceil(seconds));
        TRY(try_candidates(search, search->candidates, count, error));
        search->summary.round_count++;
    }
    search->summary.is_complete = true;
    return CLF_OK;
}

// The original runs last too, so that the outputs are its own.
static clf_status run_search(Search *search, double seconds, clf_error *error)
{
    const Binding *binding = &search->binding;
    TRY(results_read(search->backend->results, NULL, error));
    TRY(arena_run(&search->arena, list_subjects, search, error));
    TRY(run_original(search, error));
    TRY(answers_take(&search->answers, binding->outputs, binding->workload->part.output_count,
                     binding->queue, &search->arena, error));
    TRY(run_rounds(search, seconds, error));
    return run_original(search, error);
}

clf_status execution_tune(clf_execution *execution, double seconds, clf_tuning_summary *out_summary,
                          clf_error *error)
{
    REQUIRE(out_summary, error);
    if (out_summary->size < sizeof out_summary->size)
        return FAIL(error, CLF_INVALID_ARGUMENT, "the summary's size is not set");
    if (!(seconds >= 0 && seconds <= UINT32_MAX))
        return FAIL(error, CLF_INVALID_ARGUMENT, "cannot tune for %g seconds", seconds);
    Search search = {.execution = execution, .summary.size = out_summary->size};
    TRY(execution_binding(execution, &search.binding, error));
    search.backend = search.binding.workload->backend;
    search.summary.file = search.backend->options.tuning_file;
    if (!search.backend->results)
        return FAIL(error, CLF_INVALID_ARGUMENT,
                    "there is nowhere to store results: set the option tuning_file");
    TRY(device_check_timer(&search.backend->device, error));
    clf_status status = run_search(&search, seconds, error);
    size_t total = (size_t)ceil(seconds);
    log_progress(&search.backend->device.log, "seconds of tuning", total, total);
    arena_release(&search.arena);
    memcpy(out_summary, &search.summary, (size_t)min_of(out_summary->size, sizeof search.summary));
    return status;
}
