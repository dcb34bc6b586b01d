// Conformance of symbols, `can_resize` and `resize`. A plugin may decline any values but the
// example's, so a case that finds none served is skipped.
#include "base/numbers.h"
#include "host-stub/verify/rig.h"

// Every graph has these two symbols, and both are EXAMPLE in it.
enum { FIRST = 1, SECOND, VALUE_COUNT, EXAMPLE = 6 };

typedef struct {
    int64_t of[VALUE_COUNT];
} Values;

static const Values EXAMPLE_VALUES = {{0, EXAMPLE, EXAMPLE}};

static clf_builder *start_graph(Rig *rig)
{
    if (!backend_can_resize(rig->session->backends))
        SKIP(rig, "it has no resize, which came with ABI 1.1");
    return hold(rig)->builder = clf_builder_create();
}

static uint32_t add_vector(clf_builder *builder, clf_symbol symbol, int64_t example)
{
    clf_tensor_info info = float_vector(example);
    uint32_t x = clf_builder_input(builder, "x", &info);
    clf_builder_set_symbols(builder, x, &symbol);
    return x;
}

static clf_workload *finish_graph(Rig *rig, clf_builder *builder, uint32_t y)
{
    clf_builder_output(builder, "y", y);
    return only_workload(rig, rig->backend, supported_graph(rig, builder));
}

// The sum of two vectors, so it is valid where they are equally long, or one has one element.
static clf_workload *sum_workload(Rig *rig)
{
    clf_builder *builder = start_graph(rig);
    uint32_t x = add_vector(builder, FIRST, EXAMPLE), y = add_vector(builder, SECOND, EXAMPLE);
    return finish_graph(rig, builder, add_sum(builder, x, y));
}

// Whether the values are served. The two calls must agree.
static bool resize(Rig *rig, clf_workload *workload, clf_execution *execution, Values values)
{
    clf_status status = rig->api->can_resize(workload, values.of, VALUE_COUNT, &rig->error);
    if (status == CLF_OK) {
        CALL(rig, rig->api, resize, execution, values.of, VALUE_COUNT);
        return true;
    }
    expect_refusal(rig, status, CLF_UNSUPPORTED, "can_resize");
    expect_refusal(rig, rig->api->resize(execution, values.of, VALUE_COUNT, &rig->error),
                   CLF_UNSUPPORTED, "a resize to values that can_resize declines");
    return false;
}

// The tensors of one run. Its inputs hold the patterns 0 and 1.
typedef struct {
    clf_tensor_handle *inputs[2], *output;
    int64_t count;
    float *expected;
} Binding;

static Binding bind_tensors(Rig *rig, clf_execution *execution, const clf_tensor_info *inputs,
                            uint32_t input_count, clf_tensor_info output)
{
    Binding binding = {.output = make_tensor(rig, output, NULL),
                       .count = clf_tensor_elements(&output)};
    binding.expected = ARENA_NEW(&rig->arena, float, (size_t)binding.count);
    for (uint32_t i = 0; i < input_count; i++)
        binding.inputs[i] =
            make_tensor(rig, inputs[i], pattern(rig, clf_tensor_elements(&inputs[i]), (int)i));
    CALL(rig, rig->api, bind, execution, binding.inputs, input_count, &binding.output, 1);
    return binding;
}

static Binding bind_sum(Rig *rig, clf_execution *execution, int64_t count)
{
    clf_tensor_info infos[] = {float_vector(count), float_vector(count)};
    Binding binding = bind_tensors(rig, execution, infos, 2, *infos);
    const float *x = pattern(rig, count, 0), *y = pattern(rig, count, 1);
    for (int64_t i = 0; i < count; i++) binding.expected[i] = x[i] + y[i];
    return binding;
}

static void expect_run(Rig *rig, clf_execution *execution, Binding binding, const char *what)
{
    CALL(rig, rig->api, enqueue, execution);
    expect_floats(rig, read_floats(rig, binding.output, binding.count), binding.expected,
                  binding.count, what);
}

static void expect_some_served(Rig *rig, int served)
{
    if (!served) SKIP(rig, "it declines each of these values");
}

static void symbols_need_resize(Rig *rig)
{
    clf_builder *builder = hold(rig)->builder = clf_builder_create();
    clf_builder_output(builder, "y", add_relu(builder, add_vector(builder, FIRST, EXAMPLE)));
    const clf_graph *graph = supported_graph(rig, builder);
    if (backend_can_resize(rig->session->backends)) {
        only_workload(rig, rig->backend, graph);
        return;
    }
    Held *held = hold(rig);
    clf_status status =
        rig->api->optimize_subgraph(rig->backend, graph, NULL, 0, &held->optimization, &rig->error);
    if (status != CLF_OK || held->optimization->substitution_count)
        expect_refusal(rig, status, CLF_UNSUPPORTED, "a graph with a symbol");
}

static void two_examples_are_refused(Rig *rig)
{
    clf_builder *builder = start_graph(rig);
    for (int64_t example = EXAMPLE; example <= EXAMPLE + 1; example++)
        clf_builder_output(builder, "y", add_relu(builder, add_vector(builder, FIRST, example)));
    const clf_graph *graph = supported_graph(rig, builder);
    clf_status status = rig->api->optimize_subgraph(rig->backend, graph, NULL, 0,
                                                    &hold(rig)->optimization, &rig->error);
    expect_refusal(rig, status, CLF_INVALID_ARGUMENT, "the graph");
}

static void example_is_served(Rig *rig)
{
    clf_workload *workload = sum_workload(rig);
    clf_execution *execution = execution_of(rig, workload, rig->queue);
    expect_run(rig, execution, bind_sum(rig, execution, EXAMPLE), "a run before any resize");
    EXPECT(rig, resize(rig, workload, execution, EXAMPLE_VALUES), "it declines the example");
    expect_run(rig, execution, bind_sum(rig, execution, EXAMPLE), "a run after a resize");
}

static void served_values_are_right(Rig *rig)
{
    static const int64_t COUNTS[] = {7, 5, 1031, 2, 1, 0, 64, 100003, 3};
    clf_workload *workload = sum_workload(rig);
    clf_execution *execution = execution_of(rig, workload, rig->queue);
    int served = 0;
    for (const int64_t *count = COUNTS; count < COUNTS + COUNT_OF(COUNTS); count++) {
        if (!resize(rig, workload, execution, (Values){{0, *count, *count}})) continue;
        expect_run(rig, execution, bind_sum(rig, execution, *count), "the sum");
        served++;
    }
    expect_some_served(rig, served);
}

static clf_tensor_info float_matrix(int64_t rows, int64_t columns)
{
    return (clf_tensor_info){CLF_TYPE_FLOAT32, 2, .shape = {rows, columns}};
}

// A column plus a row.
static void equal_extents_part(Rig *rig)
{
    clf_builder *builder = start_graph(rig);
    clf_tensor_info column = float_matrix(EXAMPLE, 1);
    uint32_t x = clf_builder_input(builder, "column", &column);
    clf_builder_set_symbols(builder, x, (clf_symbol[]){FIRST, 0});
    clf_workload *workload =
        finish_graph(rig, builder, add_sum(builder, x, add_vector(builder, SECOND, EXAMPLE)));
    clf_execution *execution = execution_of(rig, workload, rig->queue);
    int served = 0;
    for (int64_t rows = EXAMPLE - 3; rows <= EXAMPLE + 3; rows += 2) {
        int64_t columns = EXAMPLE + EXAMPLE - rows;
        if (!resize(rig, workload, execution, (Values){{0, rows, columns}})) continue;
        clf_tensor_info inputs[] = {float_matrix(rows, 1), float_vector(columns)};
        Binding binding = bind_tensors(rig, execution, inputs, 2, float_matrix(rows, columns));
        const float *down = pattern(rig, rows, 0), *across = pattern(rig, columns, 1);
        for (int64_t i = 0; i < binding.count; i++)
            binding.expected[i] = down[i / columns] + across[i % columns];
        expect_run(rig, execution, binding, "the sum");
        served++;
    }
    expect_some_served(rig, served);
}

enum { SLICED = 20 };

// Zeros before a slice. The first symbol is both their number and the slice's begin.
static clf_workload *window_workload(Rig *rig)
{
    clf_builder *builder = start_graph(rig);
    uint32_t x = add_vector(builder, 0, SLICED);
    clf_slice_descriptor slice = {sizeof slice, 0, {EXAMPLE}, {1}, {EXAMPLE}, {FIRST}};
    x = clf_builder_layer(builder, "slice", CLF_LAYER_SLICE, &slice, &x, 1);
    clf_builder_set_symbols(builder, x, &(clf_symbol){SECOND});
    clf_pad_descriptor pad = {sizeof pad, .before = {EXAMPLE}, .before_symbols = {FIRST}};
    return finish_graph(rig, builder,
                        clf_builder_layer(builder, "pad", CLF_LAYER_PAD, &pad, &x, 1));
}

static void descriptors_take_values(Rig *rig)
{
    static const Values WINDOWS[] = {{{0, 7, 6}}, {{0, 6, 5}}, {{0, 0, 20}}, {{0, 17, 3}}};
    clf_workload *workload = window_workload(rig);
    clf_execution *execution = execution_of(rig, workload, rig->queue);
    clf_tensor_info whole = float_vector(SLICED);
    const float *x = pattern(rig, SLICED, 0);
    int served = 0;
    for (const Values *values = WINDOWS; values < WINDOWS + COUNT_OF(WINDOWS); values++) {
        if (!resize(rig, workload, execution, *values)) continue;
        int64_t begin = values->of[FIRST], end = begin + values->of[SECOND];
        Binding binding = bind_tensors(rig, execution, &whole, 1, float_vector(end));
        for (int64_t i = begin; i < end; i++) binding.expected[i] = x[i];
        expect_run(rig, execution, binding, "the window");
        served++;
    }
    EXPECT(rig, !resize(rig, workload, execution, (Values){{0, 17, 4}}),
           "it serves a slice that leaves its tensor");
    expect_some_served(rig, served);
}

static void invalid_values_are_declined(Rig *rig)
{
    static const Values INVALID[] = {{{0, 5, 7}},
                                     {{0, EXAMPLE, 0}},
                                     {{0, -1, -1}},
                                     {{0, INT64_MIN, INT64_MIN}},
                                     {{0, INT64_MAX, INT64_MAX}}};
    clf_workload *workload = sum_workload(rig);
    clf_execution *execution = execution_of(rig, workload, rig->queue);
    Binding binding = bind_sum(rig, execution, EXAMPLE);
    for (size_t i = 0; i < COUNT_OF(INVALID); i++) {
        const int64_t *values = INVALID[i].of;
        expect_refusal(rig, rig->api->can_resize(workload, values, VALUE_COUNT, &rig->error),
                       CLF_UNSUPPORTED, "can_resize");
        expect_refusal(rig, rig->api->resize(execution, values, VALUE_COUNT, &rig->error),
                       CLF_UNSUPPORTED, "resize");
    }
    expect_run(rig, execution, binding, "a run as it was bound before");
}

static void bad_arguments_are_errors(Rig *rig)
{
    const clf_backend_api *api = rig->api;
    const int64_t *values = EXAMPLE_VALUES.of;
    clf_workload *workload = sum_workload(rig);
    expect_refusal(rig, api->can_resize(workload, values, VALUE_COUNT, &rig->error),
                   CLF_INVALID_ARGUMENT, "asking a workload that is not prepared");
    clf_execution *execution = execution_of(rig, workload, rig->queue);
    expect_refusal(rig, api->can_resize(workload, values, SECOND, &rig->error),
                   CLF_INVALID_ARGUMENT, "can_resize with too few values");
    expect_refusal(rig, api->resize(execution, values, SECOND, &rig->error), CLF_INVALID_ARGUMENT,
                   "resize with too few values");
    expect_refusal(rig, api->can_resize(workload, NULL, VALUE_COUNT, &rig->error),
                   CLF_INVALID_ARGUMENT, "can_resize with NULL for the values");
    expect_refusal(rig, api->resize(execution, NULL, VALUE_COUNT, &rig->error),
                   CLF_INVALID_ARGUMENT, "resize with NULL for the values");
}

static const Values LONGER = {{0, EXAMPLE + 1, EXAMPLE + 1}};

static void old_handles_are_refused(Rig *rig)
{
    clf_workload *workload = sum_workload(rig);
    clf_execution *execution = execution_of(rig, workload, rig->queue);
    Binding old = bind_sum(rig, execution, EXAMPLE);
    expect_some_served(rig, resize(rig, workload, execution, LONGER));
    expect_refusal(rig, rig->api->enqueue(execution, &rig->error), CLF_INVALID_ARGUMENT,
                   "a run that was not bound again");
    expect_refusal(rig, rig->api->bind(execution, old.inputs, 2, &old.output, 1, &rig->error),
                   CLF_INVALID_ARGUMENT, "binding the old shapes");
}

// One is resized while a run of each is still in the queue.
static void executions_keep_their_values(Rig *rig)
{
    clf_workload *workload = sum_workload(rig);
    clf_execution *kept = execution_of(rig, workload, rig->queue);
    clf_execution *resized = execution_of(rig, workload, rig->queue);
    Binding first = bind_sum(rig, kept, EXAMPLE), second = bind_sum(rig, resized, EXAMPLE);
    CALL(rig, rig->api, enqueue, kept);
    CALL(rig, rig->api, enqueue, resized);
    expect_some_served(rig, resize(rig, workload, resized, LONGER));
    expect_floats(rig, read_floats(rig, second.output, EXAMPLE), second.expected, EXAMPLE,
                  "the run from before the resize");
    expect_run(rig, resized, bind_sum(rig, resized, EXAMPLE + 1), "the resized execution");
    write_floats(rig, first.output, pattern(rig, EXAMPLE, 2));
    expect_run(rig, kept, first, "the other execution");
}

static const Case CASES[] = {
    {"symbols: only a plugin that can resize takes them", symbols_need_resize},
    {"resizing: a symbol with two examples is refused", two_examples_are_refused},
    {"resizing: the example is served", example_is_served},
    {"resizing: each value that is served gives the right result", served_values_are_right},
    {"resizing: extents that were equal may part", equal_extents_part},
    {"resizing: a Slice and a Pad take their symbols' values", descriptors_take_values},
    {"resizing: values that make the graph invalid are declined", invalid_values_are_declined},
    {"resizing: bad arguments are errors", bad_arguments_are_errors},
    {"resizing: the old handles are refused", old_handles_are_refused},
    {"resizing: each execution keeps its own values", executions_keep_their_values},
};

Case resizing_case(size_t index) { return index < COUNT_OF(CASES) ? CASES[index] : (Case){0}; }
