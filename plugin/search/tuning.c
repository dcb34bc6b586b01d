// The search for faster tilings, on a workload with its real data.

#include "base/numbers.h"
#include "plugin/search/search.h"

#include <math.h>
#include <string.h>

// The workload itself runs last, so that the outputs are its own.
static clf_status run_search(Search *search, clf_error *error)
{
    TRY(results_read(search->backend->results, NULL, error));
    TRY(search_start(search, error));
    TRY(run_heats(search, error));
    TRY(run_finals(search, error));
    return run_once(search->execution, error);
}

// Trials are planned for the graph's example, and overwrite the outputs to see that they are
// stored.
static clf_status check_repeatable(const clf_execution *execution, clf_error *error)
{
    if (execution->is_resized)
        return FAIL(error, CLF_UNSUPPORTED, "tuning needs an execution that was never resized");
    for (size_t i = 0; i < execution->port_count; i++)
        if (port_is_aliased(&execution->ports[i]))
            return FAIL(error, CLF_UNSUPPORTED,
                        "tuning would destroy the state in '%.200s': bind it to memory of its own",
                        execution->ports[i].tensor->name);
    return CLF_OK;
}

clf_status execution_tune(clf_execution *execution, double seconds, clf_tuning_summary *out_summary,
                          clf_error *error)
{
    REQUIRE(out_summary, error);
    if (out_summary->size < sizeof out_summary->size)
        return FAIL(error, CLF_INVALID_ARGUMENT, "the summary's size is not set");
    if (!(seconds >= 0 && seconds <= UINT32_MAX))
        return FAIL(error, CLF_INVALID_ARGUMENT, "cannot tune for %g seconds", seconds);
    Search search = {.execution = execution, .seconds = seconds, .summary.size = out_summary->size};
    TRY(execution_make_ready(execution, error));
    TRY(check_repeatable(execution, error));
    search.backend = execution->workload->backend;
    search.summary.file = search.backend->options.tuning_file;
    if (!search.backend->results)
        return FAIL(error, CLF_INVALID_ARGUMENT,
                    "there is nowhere to store results: set the option tuning_file");
    TRY(device_check_timer(&search.backend->device, error));
    clf_status status = run_search(&search, error);
    size_t total = (size_t)ceil(seconds);
    log_progress(&search.backend->device.log, "seconds of tuning", total, total);
    arena_release(&search.arena);
    memcpy(out_summary, &search.summary, (size_t)min_of(out_summary->size, sizeof search.summary));
    return status;
}
