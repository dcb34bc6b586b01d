// --profile and --trace: each kernel's time on the device's own clock.
#include "host-stub/cli/analysis/analysis.h"

#include "base/timing.h"
#include "host-stub/cli/output/console.h"
#include "host-stub/cli/output/report.h"

#include <math.h>
#include <string.h>

enum { MOST_RUNS = 15 };

// A kernel, or the whole workload of a backend that cannot time its kernels.
typedef struct {
    size_t step;
    const clf_graph *graph; // that numbers the kernel's layers
    clf_kernel_report kernel;
    double durations_ms[MOST_RUNS];
    double start_ms, last_ms; // in the last run, from its start
    double median_ms;
} ProfileRow;

typedef struct {
    size_t first_row;
    const clf_profiling_extension *profiling; // NULL if the step is one row
    clf_kernel_time *times;
    uint32_t row_count;
} StepRows;

typedef struct {
    Job *job;
    const Placement *placement;
    ARRAY(ProfileRow) rows;
    StepRows *steps;
    size_t run;
    double run_start_ms, total_ms;
} ProfileTable;

static clf_status add_rows(void *context, clf_error *error)
{
    ProfileTable *profile = context;
    Arena *arena = &profile->job->run.arena;
    profile->steps = ARENA_NEW(arena, StepRows, profile->placement->steps.count);
    for (size_t i = 0; i < profile->placement->steps.count; i++) {
        const Step *step = &profile->placement->steps.items[i];
        const clf_workload_report *report;
        TRY(step_describe(step, &report, error));
        StepRows *rows = &profile->steps[i];
        if (report->kernel_count)
            rows->profiling = step->backend->api->get_extension(CLF_EXTENSION_PROFILING);
        rows->first_row = profile->rows.count;
        rows->row_count = rows->profiling ? report->kernel_count : 1;
        rows->times = ARENA_NEW(arena, clf_kernel_time, rows->row_count);
        clf_kernel_report whole = {sizeof whole, step->layer_count, step->layers,
                                   step->backend->api->id, "whole workload"};
        for (uint32_t j = 0; j < rows->row_count; j++)
            ARRAY_PUSH(arena, &profile->rows,
                       (ProfileRow){i, &step->excerpt->graph,
                                    rows->profiling ? *report->kernels[j] : whole});
    }
    return CLF_OK;
}

static clf_status profile_step(void *context, size_t step, clf_execution *execution,
                               clf_error *error)
{
    ProfileTable *profile = context;
    const StepRows *rows = &profile->steps[step];
    const Backend *backend = profile->placement->steps.items[step].backend;
    double start_ms = now_ms();
    if (rows->profiling) {
        TRY(rows->profiling->profile(execution, rows->times, rows->row_count, error));
    } else {
        TRY(backend->api->enqueue(execution, error));
        WorkerQueue *queue;
        TRY(worker_queue(profile->job->run.executor->worker, backend, &queue, error));
        TRY(backend->api->finish(queue->queue, error));
        rows->times[0].duration_ns = (uint64_t)((now_ms() - start_ms) * 1e6);
    }
    for (uint32_t i = 0; i < rows->row_count; i++) {
        ProfileRow *row = &profile->rows.items[rows->first_row + i];
        row->start_ms = start_ms - profile->run_start_ms + (double)rows->times[i].start_ns / 1e6;
        row->last_ms = row->durations_ms[profile->run] = (double)rows->times[i].duration_ns / 1e6;
    }
    return CLF_OK;
}

static clf_status time_rows(ProfileTable *profile, size_t run_count, clf_error *error)
{
    Executor *executor = profile->job->run.executor;
    for (; profile->run < run_count && profile->run < MOST_RUNS; profile->run++) {
        profile->run_start_ms = now_ms();
        TRY(executor_wait(executor, executor_enqueue(executor, profile_step, profile, error),
                          error));
    }
    for (size_t i = 0; i < profile->rows.count; i++) {
        ProfileRow *row = &profile->rows.items[i];
        row->median_ms = median_of(row->durations_ms, profile->run);
        profile->total_ms += row->median_ms;
    }
    return CLF_OK;
}

static const char *first_layer_name(const ProfileRow *row)
{
    if (!row->kernel.layer_count) return row->kernel.name;
    return layer_name(row->graph->layers[row->kernel.layers[0]]);
}

// Those of the first backend that times its kernels. A profile is still useful without them.
static Ceilings find_ceilings(const ProfileTable *profile)
{
    const Arguments *arguments = profile->job->arguments;
    const char *precision = option_value(arguments, "precision");
    bool halves = precision && strcmp(precision, "fp16") == 0;
    Ceilings ceilings = arguments->ceilings;
    for (size_t i = 0; ceilings.teraflops == 0 && i < profile->placement->steps.count; i++) {
        if (!profile->steps[i].profiling) continue;
        clf_error reason;
        if (measure_ceilings(profile->placement->steps.items[i].backend,
                             halves ? CLF_TYPE_FLOAT16 : CLF_TYPE_FLOAT32, &ceilings,
                             &reason) != CLF_OK)
            console_note("the ceilings could not be measured: %s", reason.message);
        break;
    }
    return ceilings;
}

// A kernel's floor is the time that its bytes or its arithmetic need at the ceilings.
static void report_row(const ProfileTable *profile, size_t index, Ceilings ceilings)
{
    const ProfileRow *row = &profile->rows.items[index];
    double gigabytes_per_second = (double)row->kernel.bytes / row->median_ms / 1e6;
    double teraflops = (double)row->kernel.operations / row->median_ms / 1e9;
    double floor_share = NAN;
    if (ceilings.teraflops > 0 && row->kernel.bytes)
        floor_share = fmax(gigabytes_per_second / ceilings.gigabytes_per_second,
                           teraflops / ceilings.teraflops);

    Job *job = profile->job;
    job_print(job, "%6zu %10.2f %5.1f%% %8.1f %8.3f", index, row->median_ms * 1e3,
              100 * row->median_ms / profile->total_ms, gigabytes_per_second, teraflops);
    if (isfinite(floor_share))
        job_print(job, " %5.0f%%", 100 * floor_share);
    else
        job_print(job, " %6s", "-");
    job_print(job, "  %s: %s", row->kernel.schedule, first_layer_name(row));
    if (row->kernel.layer_count > 1) job_print(job, " and %u more", row->kernel.layer_count - 1);
    job_print(job, "\n");

    Json *json = &job->json;
    json_begin_object(json, NULL);
    json_integer(json, "workload", (int64_t)row->step);
    json_kernel(json, row->graph, &row->kernel);
    json_real(json, "ms", row->median_ms);
    json_real(json, "gb_per_s", gigabytes_per_second);
    json_real(json, "tflop_per_s", teraflops);
    json_real(json, "floor_share", floor_share);
    json_end_object(json);
}

static void report_rows(const ProfileTable *profile)
{
    Job *job = profile->job;
    Ceilings ceilings = find_ceilings(profile);
    job_print(job, "\nkernel         us  share     GB/s  TFLOP/s  floor  schedule: layers\n");
    json_begin_array(&job->json, "profile");
    for (size_t i = 0; i < profile->rows.count; i++) report_row(profile, i, ceilings);
    json_end_array(&job->json);
    job_print(job, "%6s %10.2f\n", "sum", profile->total_ms * 1e3);
    if (ceilings.teraflops == 0) return;
    job_print(job, "floor: the least time at %.1f GB/s and %.3f TFLOP/s, over the time taken\n",
              ceilings.gigabytes_per_second, ceilings.teraflops);
    json_begin_object(&job->json, "ceilings");
    json_real(&job->json, "gb_per_s", ceilings.gigabytes_per_second);
    json_real(&job->json, "tflop_per_s", ceilings.teraflops);
    json_end_object(&job->json);
}

static void begin_event(Json *json, const char *name, const char *phase, int64_t track)
{
    json_begin_object(json, NULL);
    json_string(json, "name", name);
    json_string(json, "ph", phase);
    json_integer(json, "pid", 1);
    json_integer(json, "tid", 1 + track);
}

// Chrome's trace event format, in microseconds, with a track for each backend.
static clf_status write_trace(FILE *file, void *context, clf_error *error)
{
    const ProfileTable *profile = context;
    const Placement *placement = profile->placement;
    Json json = json_start(&profile->job->run.arena);
    json_begin_array(&json, "traceEvents");
    for (uint32_t i = 0; i < placement->session->backend_count; i++) {
        begin_event(&json, "thread_name", "M", i);
        json_begin_object(&json, "args");
        json_string(&json, "name", placement->session->backends[i].api->id);
        json_end_object(&json);
        json_end_object(&json);
    }
    for (size_t i = 0; i < profile->rows.count; i++) {
        const ProfileRow *row = &profile->rows.items[i];
        const Backend *backend = placement->steps.items[row->step].backend;
        begin_event(&json, first_layer_name(row), "X", backend - placement->session->backends);
        json_string(&json, "cat", backend->api->id);
        json_real(&json, "ts", row->start_ms * 1e3);
        json_real(&json, "dur", row->last_ms * 1e3);
        json_begin_object(&json, "args");
        json_kernel(&json, row->graph, &row->kernel);
        json_end_object(&json);
        json_end_object(&json);
    }
    json_end_array(&json);
    return json_write(&json, file, error);
}

clf_status profile_kernels(Job *job, size_t run_count, clf_error *error)
{
    ProfileTable profile = {.job = job, .placement = job->run.executor->placement};
    TRY(arena_run(&job->run.arena, add_rows, &profile, error));
    TRY(time_rows(&profile, run_count, error));
    if (job->arguments->profile) report_rows(&profile);
    const char *trace = job->arguments->trace;
    return trace ? write_file(trace, write_trace, &profile, error) : CLF_OK;
}
