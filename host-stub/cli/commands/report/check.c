#include "host-stub/cli/commands/report/check.h"

#include "host-stub/cli/analysis/analysis.h"
#include "host-stub/tensors/transfer.h"

#include <ctype.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <string.h>

// The relative L2 error of a product whose operand is rounded to blocks of Q8_0.
#define COARSE_TOLERANCE 4e-2

bool check_is_reduced(const Check *check) { return strcmp(check->precision, "fp32") != 0; }

// One precision has fixed shapes and the other changing ones, which take other code.
Batch check_batch(const Check *check)
{
    return (Batch){.family = family_named(check->name),
                   .size = case_size_named("normal"),
                   .seed = 1,
                   .first = check->first,
                   .count = check->count,
                   .is_reduced = check_is_reduced(check),
                   .resizes = check_is_reduced(check)};
}

// The plugin warns of a path only when it first fails. Later processes give the verdict as info.
static bool recalls_failure(const char *message)
{
    return fnmatch("calibration: * failed", message, 0) == 0 ||
           fnmatch("calibration: * never ended", message, 0) == 0;
}

// Whole build logs, which are info, would crowd out the warnings of a report with many checks.
static void log_message(void *user, uint32_t level, const char *message)
{
    const Checker *checker = user;
    bool wants_info =
        checker->exchange->check.kind == CHECK_DEVICE || checker->job->arguments->only.name;
    if (level <= CLF_LOG_WARNING || recalls_failure(message)) {
        checker->exchange->finding.warnings++;
        fprintf(stderr, "warning: %s\n", message);
    } else if (level == CLF_LOG_INFO && wants_info) {
        fprintf(stderr, "%s\n", message);
    }
}

// A host that takes no progress is told of a calibration in a warning, which would be a problem.
static void ignore_progress(void *user, const char *task, uint32_t done, uint32_t total)
{
    (void)user, (void)task, (void)done, (void)total;
}

// The session has this one backend, so nothing can move to CpuRef unseen.
static clf_status open_device(Checker *checker, Session *session, bool is_guarded, clf_error *error)
{
    Exchange *exchange = checker->exchange;
    Job *job = checker->job;
    clf_backend_config config;
    TRY(job_backend_config(job, checker->plugin->id, &config, error));
    clf_option *options = ARENA_NEW(&job->arena, clf_option, config.option_count + 2);
    if (!options) return FAIL_OUT_OF_MEMORY(error);
    uint32_t count = 0;
    if (strcmp(checker->plugin->id, "ClFuse") == 0) {
        options[count++] = (clf_option){"precision", exchange->check.precision};
        options[count++] = (clf_option){"guard", is_guarded ? "on" : "off"};
    }
    memcpy(options + count, config.options, config.option_count * sizeof *options);
    config = (clf_backend_config){
        sizeof config, count + config.option_count, options, checker, log_message, ignore_progress};
    TRY(session_add_backend(session, checker->plugin, &config, error));

    // Only a warning that the first opening did not give is news.
    unsigned *known = &exchange->opening_warnings[check_is_reduced(&exchange->check)];
    if (exchange->check.kind == CHECK_DEVICE)
        *known = exchange->finding.warnings;
    else if (exchange->finding.warnings <= *known)
        exchange->finding.warnings = 0;
    return CLF_OK;
}

static void note_device(void *user, const clf_device_info *device)
{
    (void)user;
    fprintf(stderr, "found device %u: %s (%s; %s, driver %s)\n", device->index, device->name,
            device_kind_name(device), device->platform, device->driver_version);
}

// Before one is opened, so that a report names it even if that crashes.
static void list_devices(const clf_plugin *plugin)
{
    const clf_devices_extension *devices = plugin->api->get_extension(CLF_EXTENSION_DEVICES);
    if (devices) devices->list(note_device, NULL, NULL);
}

static clf_status describe_device(const Backend *backend, Finding *finding, clf_error *error)
{
    const clf_device_info *device = backend->device;
    if (!device) return FAIL(error, CLF_NO_DEVICE, "%s has no device", backend->api->id);
    snprintf(finding->device, sizeof finding->device, "%s (%s, %s)", device->name,
             device_kind_name(device), size_text(device->memory_bytes).text);
    snprintf(finding->driver, sizeof finding->driver, "%s %s, from %s (0x%04X)", device->platform,
             device->driver_version, device->vendor, device->vendor_id);
    return CLF_OK;
}

static void add_path(Finding *finding, const char *name, size_t length)
{
    PathName path;
    snprintf(path.text, sizeof path.text, "%.*s", (int)length, name);
    for (size_t i = 0; i < finding->path_count; i++)
        if (strcmp(finding->paths[i].text, path.text) == 0) return;
    if (finding->path_count < MOST_PATHS) finding->paths[finding->path_count++] = path;
}

// A kernel's kind is what its schedule says before the first number.
static void add_kernel(Finding *finding, const clf_kernel_report *kernel)
{
    const char *schedule = kernel->schedule;
    size_t length = 0;
    for (size_t i = 0;
         schedule[i] && !(schedule[i] == ' ' && isdigit((unsigned char)schedule[i + 1])); i++)
        if (schedule[i] != ',') length = i + 1;
    add_path(finding, schedule, length);
    if (strstr(schedule, "split")) add_path(finding, "split sums", strlen("split sums"));
    finding->operations += (double)kernel->operations;
    finding->bytes += (double)kernel->bytes;
}

static void note_plan(const Batch *batch, const Outcome *outcome)
{
    for (size_t i = 0; i < outcome->kernels.count; i++)
        add_kernel(batch->user, &outcome->kernels.items[i]);
    if (outcome->launches && outcome->launches < outcome->kernels.count)
        add_path(batch->user, "chains", strlen("chains"));
}

static void note_failure(const Batch *culprit, const char *reason, const char *layers)
{
    Finding *finding = culprit->user;
    if (*finding->reason.message) return;
    error_write(&finding->reason, "%s", reason);
    if (*layers) error_prefix(&finding->reason, "case %" PRIu64, culprit->first);
}

static clf_status run_cases(const Checker *checker, const Backend *backend)
{
    const Backend *reference = checker->reference.backends;
    Batch batch = check_batch(&checker->exchange->check);
    batch.device = &(Runner){.api = backend->api, .backend = backend->object, .runs_twice = true};
    batch.reference = &(Runner){.api = reference->api, .backend = reference->object};
    batch.failed = note_failure;
    batch.planned = note_plan;
    batch.user = &checker->exchange->finding;
    return batch_run(&batch) ? CLF_DEVICE_ERROR : CLF_OK;
}

static clf_data_type float_type(const Check *check)
{
    return strcmp(check->precision, "fp16") == 0 ? CLF_TYPE_FLOAT16 : CLF_TYPE_FLOAT32;
}

typedef struct {
    Network network;
    Executable executable;
    Executor *executor;
} LayerRun;

// Real sizes get tilings that the sweep's small cases do not, so the result is compared too.
static clf_status compare_layer(const Checker *checker, LayerRun *run, const HostTensor *input,
                                clf_error *error)
{
    const Check *check = &checker->exchange->check;
    Arena *arena = &run->network.arena;
    HostTensor *actual, *expected;
    TRY(read_outputs(run->executor, arena, &actual, error));
    TRY(run_graph_once(&checker->reference, run->executable.placement.graph, input, arena,
                       &expected, error));
    double distance = tensor_distance(actual, expected);
    double tolerance = check_is_reduced(check) ? REDUCED_TOLERANCE : FULL_TOLERANCE;
    if (check->layer->is_coarse) tolerance = COARSE_TOLERANCE;
    if (distance <= tolerance) return CLF_OK;
    return FAIL(error, CLF_DEVICE_ERROR, "the relative error is %.3g, and %g is allowed", distance,
                tolerance);
}

static clf_status time_layer(const Checker *checker, const Session *session, LayerRun *run,
                             clf_error *error)
{
    const Check *check = &checker->exchange->check;
    Finding *finding = &checker->exchange->finding;
    Network *network = &run->network;
    network_output(network, check->layer->add(network, float_type(check)));
    HostTensor input = {network->inputs.items->info, network->inputs.items->data};
    const clf_graph *graph;
    TRY(clf_builder_graph(network->builder, &graph, error));
    TRY(executable_create(session, graph, &run->executable, error));
    const Placement *placement = &run->executable.placement;
    for (size_t i = 0; i < placement->steps.count; i++) {
        const clf_workload_report *report;
        TRY(step_describe(&placement->steps.items[i], &report, error));
        for (uint32_t j = 0; j < report->kernel_count; j++) add_kernel(finding, report->kernels[j]);
    }
    TRY(executable_borrow(&run->executable, NULL, 0, &run->executor, error));
    TRY(write_inputs(run->executor, &input, error));
    TRY(time_queued_runs(run->executor, &network->arena, &finding->ms, error));
    return compare_layer(checker, run, &input, error);
}

static clf_status run_layer(const Checker *checker, const Session *session, clf_error *error)
{
    LayerRun run = {network_start()};
    clf_status status = time_layer(checker, session, &run, error);
    executable_return(run.executor);
    executable_release(&run.executable);
    network_release(&run.network);
    return status;
}

static clf_status run_check(Checker *checker, clf_error *error)
{
    const Check *check = &checker->exchange->check;
    Finding *finding = &checker->exchange->finding;
    bool is_timed = check->kind == CHECK_CEILINGS || check->kind == CHECK_LAYER;
    Session *session = &(is_timed ? checker->timing : checker->sweeping)[check_is_reduced(check)];
    if (check->kind == CHECK_DEVICE) list_devices(checker->plugin);
    if (!session->backend_count) TRY(open_device(checker, session, !is_timed, error));
    if (!checker->reference.backend_count)
        TRY(session_add_backend(&checker->reference, checker->reference_plugin, NULL, error));
    switch (check->kind) {
    case CHECK_DEVICE: return describe_device(session->backends, finding, error);
    case CHECK_CASES: return run_cases(checker, session->backends);
    case CHECK_CEILINGS:
        return measure_ceilings(session->backends, float_type(check), &finding->ceilings, error);
    default: return run_layer(checker, session, error);
    }
}

void checker_run(void *checker)
{
    Finding *finding = &((Checker *)checker)->exchange->finding;
    finding->has_failed = run_check(checker, &finding->reason) != CLF_OK;
}
