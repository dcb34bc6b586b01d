// Times runs: wall time from a run's first enqueue until it is finished, with its inputs and
// outputs left on the device.
#include "host-stub/cli/analysis/analysis.h"

#include "base/timing.h"
#include "host-stub/tensors/transfer.h"

enum { FEWEST_RUNS = 5 };

static clf_status time_run(Executor *executor, double *out_ms, clf_error *error)
{
    double start = now_ms();
    TRY(run_and_wait(executor, error));
    *out_ms = now_ms() - start;
    return CLF_OK;
}

clf_status time_runs(Executor *executor, TimingBudget budget, Arena *arena, Timing *out_timing,
                     clf_error *error)
{
    TRY(time_run(executor, &out_timing->first_ms, error));
    for (double end = now_ms() + budget.warm_up_ms; now_ms() < end;)
        TRY(run_and_wait(executor, error));

    ARRAY(double) times = {0};
    double end = now_ms() + budget.duration_ms;
    do {
        double ms;
        TRY(time_run(executor, &ms, error));
        if (!ARRAY_PUSH(arena, &times, ms)) return FAIL_OUT_OF_MEMORY(error);
    } while (budget.run_count ? times.count < budget.run_count
                              : times.count < FEWEST_RUNS || now_ms() < end);

    out_timing->median_ms = median_of(times.items, times.count);
    out_timing->fastest_ms = times.items[0];
    out_timing->slowest_ms = times.items[times.count - 1];
    out_timing->run_count = times.count;
    return CLF_OK;
}
