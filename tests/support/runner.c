#include "tests/support/runner.h"

#include <string.h>

// A multiple of any alignment that a driver asks of a sub-buffer.
enum { GUARD_BYTES = 4096, POISON = 0xFF };

clf_status runner_open(Runner *runner, const char *backend_id, const char *options,
                       clf_error *error)
{
    *runner = (Runner){0};
    TRY(clf_registry_create(NULL, 0, &runner->registry, error));
    const clf_plugin *plugin = clf_registry_find(runner->registry, backend_id, error);
    if (!plugin) return CLF_IO_ERROR;
    runner->api = plugin->api;

    Arena arena = {0};
    ARRAY(clf_option) pairs = {0};
    char *rest = arena_format(&arena, "%s", options);
    for (char *value; (value = strtok_r(rest, " ", &rest));) {
        const char *key = strsep(&value, "=");
        ARRAY_PUSH(&arena, &pairs, (clf_option){key, value ? value : ""});
    }
    clf_backend_config config = {sizeof config, (uint32_t)pairs.count, pairs.items};
    clf_status status = runner->api->create_backend(&config, &runner->backend, error);
    arena_release(&arena);
    return status;
}

void runner_close(Runner *runner)
{
    if (runner->api) runner->api->destroy_backend(runner->backend);
    clf_registry_destroy(runner->registry);
}

// A tensor between its guard zones, with the zone's bytes before and after a run.
typedef struct {
    Tensor *tensor;
    clf_tensor_handle *zone;
    size_t bytes;
    char *before, *after;
} Guarded;

// One substitution's run. Its tensors are the inputs and then the outputs.
typedef struct {
    const Runner *runner;
    Arena *arena;
    const clf_substitution *part;
    clf_queue *queue;
    clf_execution *execution;
    uint32_t count;
    Guarded *guarded;
    clf_tensor_handle **handles;
} Run;

static clf_status guard_tensor(Run *run, uint32_t index, Tensor *tensor, clf_error *error)
{
    const clf_tensor_api *tensors = run->runner->api->tensors;
    Guarded *guarded = &run->guarded[index];
    size_t bytes = clf_tensor_bytes(&tensor->info);
    *guarded = (Guarded){tensor, .bytes = GUARD_BYTES + bytes + GUARD_BYTES};
    guarded->before = memset(arena_allocate(run->arena, guarded->bytes, 1), POISON, guarded->bytes);
    guarded->after = arena_allocate(run->arena, guarded->bytes, 1);
    if (index < run->part->input_count) memcpy(guarded->before + GUARD_BYTES, tensor->data, bytes);

    size_t size = clf_data_type_size(tensor->info.type);
    clf_tensor_info zone = INFO(tensor->info.type, (int64_t)(guarded->bytes / size));
    TRY(tensors->factories[0]->create(run->runner->backend, &zone, NULL, &guarded->zone, error));
    return tensors->create_sub_tensor(guarded->zone, &tensor->info, (int64_t)(GUARD_BYTES / size),
                                      &run->handles[index], error);
}

// Checks what the run had to leave alone, and takes an output from its zone.
static clf_status inspect(Run *run, uint32_t index, bool is_repeat, clf_error *error)
{
    const Guarded *guarded = &run->guarded[index];
    size_t bytes = clf_tensor_bytes(&guarded->tensor->info), end = GUARD_BYTES + bytes;
    if (index < run->part->input_count)
        return memcmp(guarded->before, guarded->after, guarded->bytes)
                   ? FAIL(error, CLF_DEVICE_ERROR, "the run wrote to input t%u",
                          run->part->inputs[index])
                   : CLF_OK;
    uint32_t output = run->part->outputs[index - run->part->input_count];
    if (memcmp(guarded->before, guarded->after, GUARD_BYTES) != 0 ||
        memcmp(guarded->before + end, guarded->after + end, GUARD_BYTES) != 0)
        return FAIL(error, CLF_DEVICE_ERROR, "the run wrote outside output t%u", output);
    if (is_repeat && memcmp(guarded->tensor->data, guarded->after + GUARD_BYTES, bytes) != 0)
        return FAIL(error, CLF_DEVICE_ERROR, "a second run changed output t%u", output);
    guarded->tensor->data = arena_copy(run->arena, guarded->after + GUARD_BYTES, bytes + 1, 1);
    return CLF_OK;
}

static clf_status run_once(Run *run, bool is_repeat, clf_error *error)
{
    const clf_backend_api *api = run->runner->api;
    for (uint32_t i = 0; i < run->count; i++)
        TRY(api->tensors->copy_in(run->queue, run->guarded[i].zone, run->guarded[i].before, error));
    TRY(api->enqueue(run->execution, error));
    for (uint32_t i = 0; i < run->count; i++)
        TRY(api->tensors->copy_out(run->queue, run->guarded[i].zone, run->guarded[i].after, error));
    TRY(api->finish(run->queue, error));
    for (uint32_t i = 0; i < run->count; i++) TRY(inspect(run, i, is_repeat, error));
    return CLF_OK;
}

static clf_status bind_and_run(Run *run, Tensor *values, clf_error *error)
{
    const clf_backend_api *api = run->runner->api;
    const clf_substitution *part = run->part;
    TRY(api->prepare_workload(part->workload, error));
    TRY(api->create_queue(run->runner->backend, &run->queue, error));
    TRY(api->create_execution(part->workload, run->queue, &run->execution, error));
    for (uint32_t i = 0; i < run->count; i++) {
        bool is_input = i < part->input_count;
        uint32_t tensor = is_input ? part->inputs[i] : part->outputs[i - part->input_count];
        TRY(guard_tensor(run, i, &values[tensor], error));
    }
    TRY(api->bind(run->execution, run->handles, part->input_count, run->handles + part->input_count,
                  part->output_count, error));
    TRY(run_once(run, false, error));
    return run->runner->runs_twice ? run_once(run, true, error) : CLF_OK;
}

static clf_status run_part(const Runner *runner, Arena *arena, const clf_substitution *part,
                           Tensor *values, clf_error *error)
{
    uint32_t count = part->input_count + part->output_count;
    Run run = {runner,
               arena,
               part,
               .count = count,
               ARENA_NEW(arena, Guarded, count),
               ARENA_NEW(arena, clf_tensor_handle *, count)};
    clf_status status = bind_and_run(&run, values, error);
    runner->api->destroy_execution(run.execution);
    runner->api->destroy_queue(run.queue);
    for (uint32_t i = 0; i < count; i++) {
        runner->api->tensors->destroy(run.handles[i]);
        runner->api->tensors->destroy(run.guarded[i].zone);
    }
    return status;
}

static clf_status read_plan(const Runner *runner, Arena *arena, clf_workload *workload,
                            Outcome *outcome, clf_error *error)
{
    const clf_plan_extension *plans = runner->api->get_extension(CLF_EXTENSION_PLAN);
    const clf_workload_report *report;
    if (!plans) return CLF_OK;
    TRY(plans->describe(workload, &report, error));
    outcome->launches += report->launch_count;
    outcome->programs_built += report->programs_built;
    outcome->scratch_bytes += report->scratch_bytes;
    outcome->weight_bytes += report->weight_bytes;
    for (uint32_t i = 0; i < report->kernel_count; i++) {
        clf_kernel_report kernel = *report->kernels[i];
        kernel.layers = NULL;
        const char **strings[] = {&kernel.name, &kernel.schedule, &kernel.boundary, &kernel.source};
        for (size_t j = 0; j < COUNT_OF(strings); j++)
            *strings[j] = arena_format(arena, "%s", *strings[j]);
        ARRAY_PUSH(arena, &outcome->kernels, kernel);
    }
    return CLF_OK;
}

// Each tensor of the graph, with data for the inputs and constants.
static Tensor *starting_values(Network *network, const clf_graph *graph)
{
    Tensor *values = ARENA_NEW(&network->arena, Tensor, graph->tensor_count);
    for (uint32_t i = 0; i < graph->tensor_count; i++)
        values[i] = (Tensor){graph->tensors[i]->info, (void *)graph->tensors[i]->constant_data};
    for (uint32_t i = 0, input = 0; i < graph->layer_count; i++)
        if (graph->layers[i]->type == CLF_LAYER_INPUT)
            values[graph->layers[i]->outputs[0]] = network->inputs.items[input++];
    return values;
}

static clf_status run_parts(const Runner *runner, Network *network, const clf_graph *graph,
                            const clf_optimization *parts, Outcome *outcome, clf_error *error)
{
    if (parts->failed_count)
        return FAIL(error, parts->failed[0].status, "layer %u was refused: %s",
                    parts->failed[0].layer, parts->failed[0].reason);
    Tensor *values = starting_values(network, graph);
    for (uint32_t i = 0; i < parts->substitution_count; i++) {
        const clf_substitution *part = parts->substitutions[i];
        clf_status status =
            runner->plans_only ? CLF_OK : run_part(runner, &network->arena, part, values, error);
        // The plan of a run that failed is what explains it.
        TRY(read_plan(runner, &network->arena, part->workload, outcome, error));
        TRY(status);
    }
    for (uint32_t i = 0; i < graph->layer_count && !runner->plans_only; i++)
        if (graph->layers[i]->type == CLF_LAYER_OUTPUT)
            ARRAY_PUSH(&network->arena, &outcome->outputs, values[graph->layers[i]->inputs[0]]);
    return CLF_OK;
}

clf_status runner_run(const Runner *runner, Network *network, Outcome *out_outcome,
                      clf_error *error)
{
    const clf_graph *graph;
    const clf_optimization *parts;
    *out_outcome = (Outcome){0};
    TRY(clf_builder_graph(network->builder, &graph, error));
    TRY(runner->api->optimize_subgraph(runner->backend, graph, NULL, 0, &parts, error));
    out_outcome->workloads = parts->substitution_count;
    clf_status status = run_parts(runner, network, graph, parts, out_outcome, error);
    for (uint32_t i = 0; i < parts->substitution_count; i++)
        runner->api->destroy_workload(parts->substitutions[i]->workload);
    runner->api->destroy_optimization(parts);
    return status;
}

clf_status run_network(Network *network, const char *backend_id, const char *options,
                       Outcome *out_outcome, clf_error *error)
{
    Runner runner;
    clf_status status = runner_open(&runner, backend_id, options, error);
    if (status == CLF_OK) status = runner_run(&runner, network, out_outcome, error);
    runner_close(&runner);
    return status;
}
