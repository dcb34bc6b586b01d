// Conformance of state: an Update whose output is bound to its input's memory.
#include "base/numbers.h"
#include "host-stub/verify/rig.h"

#include <string.h>

// Each run writes one row of the state.
enum { CAPACITY = 5, WIDTH = 7, ELEMENTS = CAPACITY * WIDTH };

static const clf_tensor_info STATE = {CLF_TYPE_FLOAT32, 2, .shape = {CAPACITY, WIDTH}},
                             ROW = {CLF_TYPE_FLOAT32, 2, .shape = {1, WIDTH}},
                             POSITION = {CLF_TYPE_INT64, 2, .shape = {1, 1}};

enum { STATE_PORT, ROW_PORT, POSITION_PORT, INPUT_COUNT };

typedef struct {
    clf_execution *execution;
    clf_tensor_handle *inputs[INPUT_COUNT], *outputs[2];
    uint32_t output_count;
    float *expected; // in the state
} Cache;

// With `has_reader`, a second output is the sum of the state before the Update and after it.
static Cache start_cache(Rig *rig, bool has_reader)
{
    clf_builder *builder = hold(rig)->builder = clf_builder_create();
    uint32_t inputs[INPUT_COUNT];
    inputs[STATE_PORT] = clf_builder_input(builder, "state", &STATE);
    inputs[ROW_PORT] = clf_builder_input(builder, "row", &ROW);
    inputs[POSITION_PORT] = clf_builder_input(builder, "position", &POSITION);
    clf_axis_descriptor axis = {sizeof axis, 0};
    uint32_t y = clf_builder_layer(builder, "update", CLF_LAYER_UPDATE, &axis, inputs, INPUT_COUNT);
    clf_builder_output(builder, "y", y);
    if (has_reader) clf_builder_output(builder, "sum", add_sum(builder, inputs[STATE_PORT], y));
    clf_workload *workload = only_workload(rig, rig->backend, supported_graph(rig, builder));

    Cache cache = {.output_count = 1 + has_reader, .expected = pattern(rig, ELEMENTS, 0)};
    cache.outputs[0] = cache.inputs[STATE_PORT] = make_tensor(rig, STATE, cache.expected);
    cache.outputs[1] = make_tensor(rig, STATE, NULL);
    cache.inputs[ROW_PORT] = make_tensor(rig, ROW, NULL);
    cache.inputs[POSITION_PORT] = make_tensor(rig, POSITION, NULL);
    cache.execution = execution_of(rig, workload, rig->queue);
    return cache;
}

static clf_status bind_cache(Rig *rig, const Cache *cache)
{
    return rig->api->bind(cache->execution, cache->inputs, INPUT_COUNT, cache->outputs,
                          cache->output_count, &rig->error);
}

// It does not wait for the run.
static void write_row(Rig *rig, const Cache *cache, int64_t position, int seed)
{
    const float *row = pattern(rig, WIDTH, seed);
    CALL(rig, rig->api->tensors, copy_in, rig->queue, cache->inputs[ROW_PORT], row);
    CALL(rig, rig->api->tensors, copy_in, rig->queue, cache->inputs[POSITION_PORT],
         arena_copy(&rig->arena, &position, 1, sizeof position));
    CALL(rig, rig->api, enqueue, cache->execution);
    if (position >= 0 && position < CAPACITY)
        memcpy(cache->expected + position * WIDTH, row, WIDTH * sizeof *row);
}

static void expect_state(Rig *rig, const Cache *cache, const char *what)
{
    expect_floats(rig, read_floats(rig, cache->outputs[0], ELEMENTS), cache->expected, ELEMENTS,
                  what);
}

static void state_outlives_runs(Rig *rig)
{
    Cache cache = start_cache(rig, false);
    expect_success(rig, bind_cache(rig, &cache), "binding in place");
    for (int position = 0; position < CAPACITY; position += 2)
        write_row(rig, &cache, position, 1 + position);
    expect_state(rig, &cache, "the state after three runs");
}

static void apart_input_is_kept(Rig *rig)
{
    Cache cache = start_cache(rig, false);
    cache.outputs[0] = cache.outputs[1];
    expect_success(rig, bind_cache(rig, &cache), "binding apart");
    write_row(rig, &cache, 3, 1);
    expect_state(rig, &cache, "the output");
    expect_floats(rig, read_floats(rig, cache.inputs[STATE_PORT], ELEMENTS),
                  pattern(rig, ELEMENTS, 0), ELEMENTS, "the input");
}

static void other_reader_sees_old_state(Rig *rig)
{
    Cache cache = start_cache(rig, true);
    expect_success(rig, bind_cache(rig, &cache), "binding in place");
    for (int run = 1; run <= 2; run++) {
        float *sum = arena_copy(&rig->arena, cache.expected, ELEMENTS, sizeof *sum);
        write_row(rig, &cache, run, run);
        for (int i = 0; i < ELEMENTS; i++) sum[i] += cache.expected[i];
        expect_floats(rig, read_floats(rig, cache.outputs[1], ELEMENTS), sum, ELEMENTS, "the sum");
        expect_state(rig, &cache, "the state");
    }
}

static void overflow_loses_nothing(Rig *rig)
{
    static const int64_t OUTSIDE[] = {CAPACITY, -CAPACITY - 1, INT64_C(1) << 32, INT64_MIN};
    Cache cache = start_cache(rig, false);
    expect_success(rig, bind_cache(rig, &cache), "binding in place");
    for (int i = 0; i < (int)COUNT_OF(OUTSIDE); i++) {
        write_row(rig, &cache, OUTSIDE[i], 1);
        expect_refusal(rig, rig->api->finish(rig->queue, &rig->error), CLF_OUT_OF_RANGE, "the run");
        expect_state(rig, &cache, "the state after the failed run");
        write_row(rig, &cache, i, 2 + i);
        expect_state(rig, &cache, "the state after the next run");
    }
}

static clf_tensor_handle *view_of(Rig *rig, clf_tensor_handle *parent, const clf_tensor_info *info,
                                  int64_t first)
{
    Held *held = hold(rig);
    CALL(rig, rig->api->tensors, create_sub_tensor, parent, info, first, &held->handle);
    return held->handle;
}

static void other_overlaps_are_refused(Rig *rig)
{
    const Cache good = start_cache(rig, true);
    Cache bad = good;
    clf_tensor_handle *wide = make_handle(rig, rig->backend, ELEMENTS + WIDTH);
    bad.inputs[STATE_PORT] = view_of(rig, wide, &STATE, 0);
    bad.outputs[0] = view_of(rig, wide, &STATE, WIDTH);
    expect_refusal(rig, bind_cache(rig, &bad), CLF_INVALID_ARGUMENT,
                   "an output that overlaps a part of the state");
    bad = good;
    bad.inputs[ROW_PORT] = view_of(rig, good.inputs[STATE_PORT], &ROW, 0);
    expect_refusal(rig, bind_cache(rig, &bad), CLF_INVALID_ARGUMENT,
                   "a row that lies in the state");
    bad = good;
    bad.outputs[0] = good.outputs[1];
    bad.outputs[1] = good.inputs[STATE_PORT];
    expect_refusal(rig, bind_cache(rig, &bad), CLF_INVALID_ARGUMENT,
                   "another layer's output in the state's memory");
}

static const Case CASES[] = {
    {"state: it outlives runs", state_outlives_runs},
    {"state: bound apart, the input stays as it is", apart_input_is_kept},
    {"state: another reader sees it from before the run", other_reader_sees_old_state},
    {"state: a position past the capacity loses nothing", overflow_loses_nothing},
    {"state: any other overlap is refused", other_overlaps_are_refused},
};

Case state_case(size_t index) { return index < COUNT_OF(CASES) ? CASES[index] : (Case){0}; }
