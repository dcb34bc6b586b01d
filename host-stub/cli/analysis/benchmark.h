// Times runs: wall time from a run's first enqueue until it is finished, with its inputs and
// outputs left on the device.
#ifndef CLFUSE_HOST_CLI_ANALYSIS_BENCHMARK_H
#define CLFUSE_HOST_CLI_ANALYSIS_BENCHMARK_H

#include "adapters/session/executor.h"

typedef struct {
    double first_ms; // the first run, in which some drivers finish compiling
    double median_ms, fastest_ms, slowest_ms;
    size_t run_count;
} Timing;

typedef struct {
    double warm_up_ms; // after the first run; a GPU needs some to raise its clocks
    size_t run_count;  // 0 fills `duration_ms` instead, with a few runs at least
    double duration_ms;
} TimingBudget;

clf_status time_runs(Executor *executor, TimingBudget budget, Arena *arena, Timing *out_timing,
                     clf_error *error);

#endif
