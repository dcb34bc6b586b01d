#include "tests/fuzz/planner.h"

#include "host-stub/reference/shapes.h"
#include "opencl/target/schedules.h"
#include "plugin/workload/workload.h"
#include "tests/fuzz/harness.h"

#include <clfuse/rules.h>

#define GIB (INT64_C(1) << 30)

static Target device(Schedule schedule, int units, int width, int group, int arguments,
                     int64_t local_kib, int64_t allocation)
{
    return (Target){schedule,
                    .compute_units = units,
                    .vector_width = width,
                    .max_group_size = group,
                    .max_argument_bytes = arguments,
                    .local_bytes = local_kib << 10,
                    .max_allocation_bytes = allocation};
}

static Target choose_target(uint8_t choice)
{
    const Target devices[] = {
        device(SCHEDULE_CACHE, 16, 8, 1024, 1024, 512, 256 * GIB),
        device(SCHEDULE_REGISTERS, 4, 4, 256, 1024, 32, 2 * GIB),
        device(SCHEDULE_LOCAL, 60, 1, 256, 1024, 64, 16 * GIB),
        device(SCHEDULE_LOCAL, 1, 1, 1, 1024, 16, GIB / 32),
        device(SCHEDULE_MMA, 108, 1, 1024, 4352, 48, 20 * GIB),
        device(SCHEDULE_WGMMA, 132, 1, 1024, 32764, 226, 35 * GIB),
        device(SCHEDULE_TURING, 30, 1, 1024, 4352, 48, GIB),
        device(SCHEDULE_XMX, 32, 1, 1024, 2048, 64, 4 * GIB),
        device(SCHEDULE_WMMA, 48, 1, 256, 1024, 64, 20 * GIB),
    };
    Target target = devices[choice % COUNT_OF(devices)];
    choice /= COUNT_OF(devices);
    target.precision = choice % 3;
    target.fusion = choice / 3 % 8 != 7;
    target.chaining = target.fusion;
    target_set_schedule(&target, target.schedule);
    target.winograd = true;
    target.threads_can_yield = target.schedule == SCHEDULE_CACHE;
    return target;
}

enum { MOST_SYMBOLS = 40 };

typedef struct {
    const clf_workload *workload;
    Arena arena;
    int64_t values[MOST_SYMBOLS];
    bool fits; // every symbol is below MOST_SYMBOLS
} Probe;

static void note_examples(Probe *probe, const clf_symbol *symbols, const int64_t *numbers,
                          uint32_t count)
{
    for (uint32_t i = 0; i < count; i++) {
        probe->fits &= symbols[i] < MOST_SYMBOLS;
        if (symbols[i] && probe->fits) probe->values[symbols[i]] = numbers[i];
    }
}

static void find_example(Probe *probe, const clf_graph *graph)
{
    for (uint32_t i = 0; i < graph->tensor_count; i++) {
        const clf_tensor *tensor = graph->tensors[i];
        const clf_descriptor *own = graph->layers[i]->descriptor;
        clf_layer_type type = graph->layers[i]->type;
        uint32_t rank = tensor->info.rank;
        note_examples(probe, tensor->symbols, tensor->info.shape, rank);
        if (type == CLF_LAYER_SLICE)
            note_examples(probe, own->slice.begin_symbols, own->slice.begin, rank);
        if (type == CLF_LAYER_PAD)
            note_examples(probe, own->pad.before_symbols, own->pad.before, rank);
        if (type == CLF_LAYER_SEQUENCE)
            note_examples(probe, &own->sequence.start_symbol, &own->sequence.start, 1);
    }
}

// Each value of the example in turn becomes an awkward one, in all the symbols that have it.
static clf_status probe_values(void *context, clf_error *error)
{
    Probe *probe = context;
    const clf_workload *workload = probe->workload;
    int64_t *sizes = ARENA_NEW(&probe->arena, int64_t, symbols_count(workload->plan->symbols));
    TRY(workload_evaluate(workload, probe->values, MOST_SYMBOLS, sizes, error));
    Random random = {symbols_count(workload->plan->symbols)};
    for (size_t turn = 0; turn < 4 * workload->plan->symbols->given_count; turn++) {
        int64_t values[MOST_SYMBOLS], old = probe->values[turn / 4];
        int64_t new = awkward_number(random_bits(&random));
        for (int i = 0; i < MOST_SYMBOLS; i++)
            values[i] = probe->values[i] == old ? new : probe->values[i];
        if (workload_evaluate(workload, values, MOST_SYMBOLS, sizes, NULL) != CLF_OK) continue;
        TRY(infer_shapes(&probe->arena, workload->subgraph->graph,
                         &(SymbolValues){values, MOST_SYMBOLS}, &(const ShapedLayer *){0}, error));
    }
    return CLF_OK;
}

static void check_guards(const clf_workload *workload)
{
    Probe probe = {workload, .fits = true};
    find_example(&probe, workload->subgraph->graph);
    clf_error error;
    if (probe.fits && arena_run(&probe.arena, probe_values, &probe, &error) != CLF_OK)
        finding("the plan's guards are wrong: %s", error.message);
    arena_release(&probe.arena);
}

void plan_anywhere(const clf_graph *graph, uint8_t choice)
{
    clf_backend backend = {.target = choose_target(choice), .info.name = "the device"};
    uint64_t largest = (uint64_t)backend.target.max_allocation_bytes;
    backend.device.hardware = (Hardware){
        .name = backend.info.name, .memory_bytes = 4 * largest, .max_allocation_bytes = largest};

    const clf_optimization *parts;
    clf_error error = {""};
    clf_status status = workloads_optimize_subgraph(&backend, graph, NULL, 0, &parts, &error);
    if (status != clf_check_graph(graph, NULL)) finding("status %d: %s", status, error.message);
    if (status) return;

    uint32_t placed = parts->failed_count + parts->untouched_count;
    for (uint32_t i = 0; i < parts->substitution_count; i++) {
        const clf_workload_report *report;
        placed += parts->substitutions[i]->layer_count;
        EXPECT(workload_describe(parts->substitutions[i]->workload, &report, NULL) == CLF_OK);
        EXPECT(report->scratch_bytes >= report->peak_live_bytes);
        check_guards(parts->substitutions[i]->workload);
        workload_destroy(parts->substitutions[i]->workload);
    }
    EXPECT(placed == graph->layer_count);
    clf_partition_destroy(parts);
}
