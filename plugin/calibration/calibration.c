// Calibration is a list of steps. Each proposes one change to the best target so far, which is kept
// if it wins a duel. A later process replays the same steps, with the journal's verdicts.
#include "plugin/calibration/calibration.h"

#include "base/numbers.h"
#include "base/timing.h"
#include "plugin/calibration/duel.h"
#include "plugin/calibration/journal.h"

#include <math.h>

typedef struct Step Step;

struct Step {
    const char *name;
    // Changes the target, or returns false if the step does not apply to it.
    bool (*propose)(const Step *step, const clf_backend *backend, Target *target);
    const Exercise *exercise;
    Feature feature;
};

// Where NVIDIA's tensor cores have a probe, the backend's first target shows whether they passed.
static bool propose_matrix(const Step *step, const clf_backend *backend, Target *target)
{
    (void)step;
    if (!target_take_unproven(target, &backend->device.hardware)) *target = backend->target;
    return target_has_tensor_cores(target);
}

static bool propose_staging(const Step *step, const clf_backend *backend, Target *target)
{
    (void)step;
    if (target_has_tensor_cores(target)) return false;
    target_configure(target, &backend->device.hardware,
                     portable_gpu_schedule(!target->has.local_memory));
    return true;
}

static bool propose_feature(const Step *step, const clf_backend *backend, Target *target)
{
    if (!target_can_add(target, &backend->device.hardware, step->feature)) return false;
    target_add(target, step->feature);
    return true;
}

// Only if the sums leave half of a work-item's registers.
static bool propose_larger(const Step *step, const clf_backend *backend, Target *target)
{
    (void)step, (void)backend;
    target->most_sums *= 2;
    return 2 * target->most_sums <= target->family->item_registers + 1;
}

static bool propose_smaller(const Step *step, const clf_backend *backend, Target *target)
{
    (void)step, (void)backend;
    target->most_sums /= 2;
    return target->most_sums < target->family->most_sums;
}

// The schedules come first, since they reset the rest, and then whatever may gain the most.
static const Step steps[] = {
    {"matrix-instructions", propose_matrix, &matrix_exercise},
    {"other-schedule", propose_staging, &float_exercise},
    {"dots", propose_feature, &dot_exercise, FEATURE_DOTS},
    {"images", propose_feature, &float_exercise, FEATURE_IMAGES},
    {"shuffles", propose_feature, &row_exercise, FEATURE_SHUFFLES},
    {"larger-tiles", propose_larger, &float_exercise},
    {"smaller-tiles", propose_smaller, &float_exercise},
};

typedef struct {
    clf_backend *backend;
    Journal journal;
    Target best;
    char limit[32];      // the journal's word for a step that this time limit left no room for
    double end, longest; // in seconds; the second is of a duel so far
    bool has_begun;      // to show progress
} Calibration;

static const char NEVER_ENDED[] = "never ended";

static const char *stored_verdict(const Calibration *c, const Step *step)
{
    enum { MOST_STARTS = 2 }; // A user may have interrupted one.
    const char *const verdicts[] = {"won", "lost", "failed", c->limit};
    for (size_t i = 0; i < COUNT_OF(verdicts); i++)
        if (journal_count(&c->journal, step->name, verdicts[i])) return verdicts[i];
    int unended = journal_count(&c->journal, step->name, "started") -
                  journal_count(&c->journal, step->name, "postponed");
    if (unended >= MOST_STARTS) return NEVER_ENDED;
    return c->journal.is_writable ? NULL : "untried";
}

static clf_status reach_verdict(Calibration *c, const Step *step, const Target *challenger,
                                clf_error *error)
{
    const double to_win = 0.97;
    const Log *log = &c->backend->device.log;
    double start = now_seconds();
    if (start + c->longest > c->end) return journal_add(&c->journal, step->name, c->limit, error);
    if (!c->has_begun && !log->progress)
        log_print(log, LOG_WARNING, "calibrating %s, once, for about %d s at most",
                  c->backend->device.hardware.name, c->backend->options.calibration_seconds);
    log_progress(log, "calibrating", (size_t)(step - steps), COUNT_OF(steps));
    c->has_begun = true;
    Outcome outcome;
    TRY(journal_add(&c->journal, step->name, "started", error));
    clf_status status =
        duel(c->backend, step->exercise, &c->best, challenger, true, &outcome, error);
    // A device that is full or lost says nothing of the step.
    if (status) journal_add(&c->journal, step->name, "postponed", NULL);
    TRY(status);
    c->longest = fmax(c->longest, now_seconds() - start);
    if (!outcome.is_right)
        log_print(log, LOG_WARNING, "not using %s: %s", step->name, outcome.reason.message);
    const char *verdict = !outcome.is_right ? "failed" : outcome.ratio < to_win ? "won" : "lost";
    return journal_add(&c->journal, step->name, verdict, error);
}

static clf_status take_steps(Calibration *c, clf_error *error)
{
    const Device *device = &c->backend->device;
    TRY(journal_open(&c->journal, device, error));
    c->end = now_seconds() + (double)c->backend->options.calibration_seconds;
    target_configure(&c->best, &device->hardware, portable_schedule(&device->hardware));
    for (const Step *step = steps; step < steps + COUNT_OF(steps); step++) {
        Target challenger = c->best;
        if (!step->propose(step, c->backend, &challenger)) continue;
        if (!stored_verdict(c, step)) TRY(reach_verdict(c, step, &challenger, error));
        const char *verdict = stored_verdict(c, step);
        if (!verdict) return FAIL(error, CLF_IO_ERROR, "its journal lost a line");
        log_print(&device->log, LOG_INFO, "calibration: %s %s", step->name, verdict);
        if (verdict == NEVER_ENDED)
            log_print(&device->log, LOG_WARNING,
                      "not using %s: two processes ended while trying it; to try again, delete "
                      "calibration-*.txt in %s",
                      step->name, device->cache_directory);
        if (journal_count(&c->journal, step->name, "won")) c->best = challenger;
    }
    return CLF_OK;
}

static void measure(clf_backend *backend)
{
    Calibration c = {backend, .best = backend->target};
    snprintf(c.limit, sizeof c.limit, "skipped-at-%d-s", backend->options.calibration_seconds);
    clf_error reason;
    clf_status status = take_steps(&c, &reason);
    journal_close(&c.journal);
    const Log *log = &backend->device.log;
    if (c.has_begun) log_progress(log, "calibrating", COUNT_OF(steps), COUNT_OF(steps));
    if (status)
        log_print(log, LOG_WARNING, "going on without calibration: %s", reason.message);
    else
        backend->target = c.best;
}

// Makes the challenger the backend's target, if its results are right.
static clf_status prove(clf_backend *backend, const Step *step, const Target *challenger,
                        clf_error *error)
{
    const Hardware *hardware = &backend->device.hardware;
    Target portable = backend->target;
    target_configure(&portable, hardware, portable_gpu_schedule(portable.has.local_memory));
    Outcome outcome = {.is_right = true};
    if (backend->device.context)
        TRY(duel(backend, step->exercise, &portable, challenger, false, &outcome, error));
    if (!outcome.is_right)
        return FAIL(error, CLF_UNSUPPORTED, "%s cannot use %s: %s", hardware->name, step->name,
                    outcome.reason.message);
    backend->target = *challenger;
    return CLF_OK;
}

static clf_status prove_named(clf_backend *backend, clf_error *error)
{
    const Options *options = &backend->options;
    Target target = backend->target;
    if (schedule_is_unproven(target.schedule)) TRY(prove(backend, &steps[0], &target, error));
    for (const Step *step = steps; step < steps + COUNT_OF(steps); step++) {
        if (step->propose != propose_feature || !(options->features >> step->feature & 1) ||
            target_has(&target, step->feature))
            continue;
        if (!propose_feature(step, backend, &target))
            return FAIL(error, CLF_UNSUPPORTED, "%s has no %s under the schedule %s",
                        backend->device.hardware.name, step->name, schedule_name(target.schedule));
        TRY(prove(backend, step, &target, error));
    }
    return CLF_OK;
}

// Every path that an absent device claims is taken to win. Whether images would, its family says.
static void assume(clf_backend *backend)
{
    for (const Step *step = steps; step < steps + COUNT_OF(steps); step++) {
        Target challenger = backend->target;
        bool is_path = step->propose == propose_matrix || step->propose == propose_feature;
        if (step->feature == FEATURE_IMAGES && !challenger.family->favours_images) continue;
        if (is_path && step->propose(step, backend, &challenger)) backend->target = challenger;
    }
}

clf_status calibrate(clf_backend *backend, clf_error *error)
{
    const Options *options = &backend->options;
    const Device *device = &backend->device;
    if (options->schedule_forced || options->features_forced) return prove_named(backend, error);
    if (!options->calibration_seconds || backend->target.family->is_fitted) return CLF_OK;
    if (!device->context) assume(backend);
    // With nowhere to store verdicts, each process would wait, and might choose differently.
    if (device->context && device->cache_directory) measure(backend);
    return CLF_OK;
}
