// The probe squares a matrix twice. Its elements are small integers, so any order of adding gives
// the same bits, and each work-group of the second product reads what several others wrote.
#include "plugin/backend/ordering.h"

#include "base/hash.h"
#include "base/numbers.h"
#include "opencl/runtime/stream.h"
#include "opencl/tune/measurement.h"
#include "plugin/passes/planner.h"

#include <clfuse/builder.h>

#include <stdlib.h>

// The second run needs the counters that the first left.
enum { SIDE = 64, PRODUCTS = 2, RUNS = 2 };

typedef struct {
    float at[SIDE][SIDE];
} Square;

typedef struct {
    Arena arena;
    clf_builder *builder;
    const Plan *plan;
    Built built[PRODUCTS];
    Dispatch dispatches[PRODUCTS];
    Stream stream;
    cl_mem input, output, scratch, counters;
    Square given, expected, result;
} OrderingProbe;

// Along the inner axis, or along the rows of a product that reduces those.
static bool has_split_sums(const Plan *plan)
{
    for (size_t i = 0; i < plan->kernels.count; i++)
        if (plan->kernels.items[i].code.counter_count.value) return true;
    return false;
}

static Square squared(const Square *x)
{
    Square square = {0};
    for (int row = 0; row < SIDE; row++)
        for (int k = 0; k < SIDE; k++)
            for (int column = 0; column < SIDE; column++)
                square.at[row][column] += x->at[row][k] * x->at[k][column];
    return square;
}

static void take_smallest_split(void *context, const Tiling *tiling)
{
    Tiling *chosen = context;
    if (tiling->split > 1 &&
        (chosen->split == 1 || tiling->rows * tiling->columns < chosen->rows * chosen->columns))
        *chosen = *tiling;
}

static clf_status plan_probe(OrderingProbe *probe, Target target, clf_error *error)
{
    clf_builder *builder = probe->builder = clf_builder_create();
    clf_tensor_info info = {.type = CLF_TYPE_FLOAT32, .rank = 2, .shape = {SIDE, SIDE}};
    clf_batch_matmul_descriptor product = {sizeof product};
    uint32_t x = clf_builder_input(builder, "x", &info);
    for (int i = 0; i < PRODUCTS; i++)
        x = clf_builder_layer(builder, "square", CLF_LAYER_BATCH_MATMUL, &product,
                              (uint32_t[]){x, x}, 2);
    clf_builder_output(builder, "y", x);
    const clf_graph *graph;
    TRY(clf_builder_graph(builder, &graph, error));
    TRY(plan_make(&probe->arena, graph, &target, &probe->plan, error));
    if (!target.splitting) return CLF_OK;

    Measurement tilings[PRODUCTS];
    for (int i = 0; i < PRODUCTS; i++) {
        const Launch *kernel = &probe->plan->kernels.items[i];
        tilings[i] = (Measurement){target.schedule, kernel->problem, kernel->tiling};
        visit_tilings(&target, &kernel->problem, take_smallest_split, &tilings[i].tiling);
    }
    target.trial = tilings;
    target.trial_count = PRODUCTS;
    return plan_make(&probe->arena, graph, &target, &probe->plan, error);
}

static clf_status dispatch_probe(OrderingProbe *probe, const Device *device, clf_error *error)
{
    const Plan *plan = probe->plan;
    int64_t counter_bytes = plan->counter_count.value * (int64_t)sizeof(cl_int);
    TRY(memory_create(device, MEMORY_DEVICE, sizeof(Square), &probe->input, error));
    TRY(memory_create(device, MEMORY_DEVICE, sizeof(Square), &probe->output, error));
    TRY(memory_create(device, MEMORY_DEVICE, plan->scratch_blocks.items[0].value, &probe->scratch,
                      error));
    TRY(memory_create(device, MEMORY_DEVICE, counter_bytes, &probe->counters, error));
    Place *places = ARENA_NEW(&probe->arena, Place, plan->buffers.count);
    if (!places) return FAIL_OUT_OF_MEMORY(error);
    for (size_t i = 0; i < plan->buffers.count; i++) {
        const PlanBuffer *buffer = &plan->buffers.items[i];
        places[i] = buffer->kind == BUFFER_SCRATCH
                        ? (Place){probe->scratch, buffer->offset.value}
                        : (Place){buffer->kind == BUFFER_INPUT ? probe->input : probe->output};
    }
    for (size_t i = 0; i < plan->launches.count; i++) {
        const Launch *launch = &plan->launches.items[i];
        Operands operands = {places, launch->workspace, probe->counters};
        TRY(dispatch_create(&probe->dispatches[i], probe->built[i].program, &launch->code,
                            &operands, error));
    }
    TRY(stream_open(&probe->stream, device, error));
    return stream_fill(&probe->stream, (Place){probe->counters}, 0, counter_bytes, error);
}

// Each run has other numbers, so that stale ones are wrong.
static clf_status run_probe(OrderingProbe *probe, uint64_t seed, clf_error *error)
{
    for (int i = 0; i < SIDE * SIDE; i++)
        probe->given.at[i / SIDE][i % SIDE] = (float)(hash_integer(i, seed) % 3) - 1;
    probe->expected = probe->given;
    for (int i = 0; i < PRODUCTS; i++) probe->expected = squared(&probe->expected);
    Stream *stream = &probe->stream;
    TRY(stream_write(stream, (Place){probe->input}, &probe->given, sizeof(Square), error));
    for (size_t i = 0; i < probe->plan->launches.count; i++)
        TRY(stream_launch_watched(stream, &probe->dispatches[i], error));
    TRY(stream_read(stream, (Place){probe->output}, &probe->result, sizeof(Square), error));
    TRY(stream_finish(stream, error));
    for (int i = 0; i < SIDE * SIDE; i++)
        if (probe->result.at[i / SIDE][i % SIDE] != probe->expected.at[i / SIDE][i % SIDE])
            return FAIL(error, CLF_UNSUPPORTED, "their probe gave a wrong answer");
    return CLF_OK;
}

static clf_status check_probe(OrderingProbe *probe, Programs *programs, const Device *device,
                              const Target *target, clf_error *error)
{
    TRY(plan_probe(probe, *target, error));
    const Plan *plan = probe->plan;
    if (plan_has_chains(plan) != target->chaining || has_split_sums(plan) != target->splitting)
        return FAIL(error, CLF_UNSUPPORTED, "their probe does not fit the device");
    const Code *codes[PRODUCTS];
    for (size_t i = 0; i < plan->launches.count; i++) codes[i] = &plan->launches.items[i].code;
    TRY(programs_get(programs, device, codes, plan->launches.count, USE_LASTING, probe->built,
                     &(uint32_t){0}, error));
    TRY(dispatch_probe(probe, device, error));
    for (uint64_t run = 0; run < RUNS; run++) TRY(run_probe(probe, run, error));
    return CLF_OK;
}

// Tries chains if the target has them, and split sums likewise.
static clf_status try_target(Programs *programs, const Device *device, const Target *target,
                             clf_error *error)
{
    OrderingProbe *probe = calloc(1, sizeof *probe);
    if (!probe) return FAIL_OUT_OF_MEMORY(error);
    clf_status status = check_probe(probe, programs, device, target, error);
    stream_close(&probe->stream);
    for (int i = 0; i < PRODUCTS; i++) {
        dispatch_release(&probe->dispatches[i]);
        built_release(&probe->built[i]);
    }
    cl_mem memories[] = {probe->input, probe->output, probe->scratch, probe->counters};
    for (size_t i = 0; i < COUNT_OF(memories); i++) memory_release(memories[i]);
    clf_builder_destroy(probe->builder);
    arena_release(&probe->arena);
    free(probe);
    return status;
}

// One program tries both. If it fails, split sums may still work without chains.
static clf_status probe_ordering(Ordering *ordering, Programs *programs, const Device *device,
                                 Target target, clf_error *error)
{
    target.precision = PRECISION_FP32;
    target.tiling_seed = 0;
    target.results = NULL;
    clf_status status = try_target(programs, device, &target, &ordering->reason);
    if (status == CLF_OUT_OF_MEMORY) return FAIL(error, status, "%s", ordering->reason.message);
    Verdict verdict = status ? FAILS : WORKS;
    if (target.chaining) ordering->chains = verdict;
    if (target.splitting && (verdict == WORKS || !target.chaining)) ordering->split_sums = verdict;
    return CLF_OK;
}

clf_status ordering_check(Ordering *ordering, Programs *programs, const Device *device,
                          const Plan *plan, Target *target, clf_error *error)
{
    bool chains = plan_has_chains(plan), splits = has_split_sums(plan);
    if ((chains && ordering->chains == UNTRIED) ||
        (!chains && splits && ordering->split_sums == UNTRIED)) {
        Target tried = *target;
        tried.chaining = chains;
        TRY(probe_ordering(ordering, programs, device, tried, error));
    }
    if (chains && ordering->chains == FAILS)
        return FAIL(error, CLF_UNSUPPORTED, "not using chains: %s", ordering->reason.message);
    if (!splits || ordering->split_sums != FAILS) return CLF_OK;
    target->splitting = false;
    return FAIL(error, CLF_UNSUPPORTED, "not using split sums: %s", ordering->reason.message);
}
