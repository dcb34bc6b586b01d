// Conformance of partitioning, and of the lives of workloads and executions. The graphs are made of
// ReLU and Add, which nearly every plugin takes.
#include "base/numbers.h"
#include "host-stub/verify/rig.h"

#include <math.h>
#include <pthread.h>
#include <string.h>

enum { COUNT = 1031, THREAD_COUNT = 4, RUNS_A_THREAD = 25 };

static clf_builder *start_graph(Rig *rig, uint32_t *out_input)
{
    clf_tensor_info info = float_vector(COUNT);
    Held *held = hold(rig);
    held->builder = clf_builder_create();
    *out_input = clf_builder_input(held->builder, "x", &info);
    return held->builder;
}

static const clf_graph *relu_graph(Rig *rig)
{
    uint32_t x;
    clf_builder *builder = start_graph(rig, &x);
    clf_builder_output(builder, "y", add_relu(builder, x));
    return supported_graph(rig, builder);
}

static void expect_relu(Rig *rig, const float *actual, int seed, const char *what)
{
    float *expected = pattern(rig, COUNT, seed);
    for (int i = 0; i < COUNT; i++) expected[i] = fmaxf(expected[i], 0);
    expect_floats(rig, actual, expected, COUNT, what);
}

static void run_on(Rig *rig, clf_execution *execution, clf_tensor_handle *x, clf_tensor_handle *y)
{
    CALL(rig, rig->api, bind, execution, &x, 1, &y, 1);
    CALL(rig, rig->api, enqueue, execution);
}

// Runs on new handles that hold a pattern, and gives the output.
static float *run_pattern(Rig *rig, clf_execution *execution, int seed)
{
    clf_tensor_handle *x = make_handle(rig, rig->backend, COUNT);
    clf_tensor_handle *y = make_handle(rig, rig->backend, COUNT);
    CALL(rig, rig->api->tensors, copy_in, rig->queue, x, pattern(rig, COUNT, seed));
    run_on(rig, execution, x, y);
    return read_floats(rig, y, COUNT);
}

static clf_execution *relu_execution(Rig *rig)
{
    return execution_of(rig, only_workload(rig, rig->backend, relu_graph(rig)), rig->queue);
}

// The layers of a diamond, whose tensors have the same indices: sum = first + relu(first).
enum { INPUT, FIRST, MIDDLE, SUM, OUTPUT, DIAMOND_LAYERS };

static const clf_graph *diamond_graph(Rig *rig)
{
    uint32_t x;
    clf_builder *builder = start_graph(rig, &x);
    uint32_t first = add_relu(builder, x), middle = add_relu(builder, first);
    clf_builder_output(builder, "y", add_sum(builder, first, middle));
    return supported_graph(rig, builder);
}

// The indices as bits, or 0 if one is there twice or is out of range.
static unsigned set_of(const uint32_t *indices, uint32_t count)
{
    unsigned set = 0;
    for (uint32_t i = 0; i < count; i++) {
        if (indices[i] >= DIAMOND_LAYERS || set >> indices[i] & 1) return 0;
        set |= 1u << indices[i];
    }
    return set;
}

static void expect_substitution(Rig *rig, const clf_substitution *substitution, unsigned layers,
                                unsigned inputs, unsigned outputs)
{
    EXPECT(rig, set_of(substitution->layers, substitution->layer_count) == layers,
           "a substitution has the wrong layers, or is out of order");
    EXPECT(rig, set_of(substitution->inputs, substitution->input_count) == inputs,
           "a substitution has the wrong inputs");
    EXPECT(rig, set_of(substitution->outputs, substitution->output_count) == outputs,
           "a substitution has the wrong outputs");
}

static void whole_graph_is_one_workload(Rig *rig)
{
    const clf_graph *graph = diamond_graph(rig);
    Held *held = hold(rig);
    CALL(rig, rig->api, optimize_subgraph, rig->backend, graph, NULL, 0, &held->optimization);
    const clf_optimization *result = held->optimization;
    EXPECT(rig, result->substitution_count == 1 && !result->failed_count,
           "there are %u substitutions and %u failed layers", result->substitution_count,
           result->failed_count);
    expect_substitution(rig, result->substitutions[0], 1 << FIRST | 1 << MIDDLE | 1 << SUM,
                        1 << INPUT, 1 << SUM);
    EXPECT(rig, set_of(result->untouched, result->untouched_count) == (1 << INPUT | 1 << OUTPUT),
           "the untouched layers are not the Input and the Output");
}

static void split_diamond_has_no_cycle(Rig *rig)
{
    static const uint32_t OFFERED[] = {FIRST, SUM};
    const clf_graph *graph = diamond_graph(rig);
    Held *held = hold(rig);
    CALL(rig, rig->api, optimize_subgraph, rig->backend, graph, OFFERED, COUNT_OF(OFFERED),
         &held->optimization);
    const clf_optimization *result = held->optimization;
    EXPECT(rig, result->substitution_count == 2, "there are %u substitutions, not 2",
           result->substitution_count);
    EXPECT(rig, !result->failed_count && !result->untouched_count, "a layer is listed twice");
    expect_substitution(rig, result->substitutions[0], 1 << FIRST, 1 << INPUT, 1 << FIRST);
    expect_substitution(rig, result->substitutions[1], 1 << SUM, 1 << FIRST | 1 << MIDDLE,
                        1 << SUM);
}

// A copy of the diamond with a changed middle layer.
static const clf_graph *with_middle(Rig *rig, clf_layer **out_middle)
{
    clf_graph *graph = arena_copy(&rig->arena, diamond_graph(rig), 1, sizeof *graph);
    const clf_layer **layers =
        arena_copy(&rig->arena, graph->layers, graph->layer_count, sizeof *layers);
    layers[MIDDLE] = *out_middle = arena_copy(&rig->arena, layers[MIDDLE], 1, sizeof(clf_layer));
    graph->layers = layers;
    return graph;
}

static void unknown_layer_fails_alone(Rig *rig)
{
    clf_layer *middle;
    const clf_graph *graph = with_middle(rig, &middle);
    middle->type = 0x7FFF;
    Held *held = hold(rig);
    CALL(rig, rig->api, optimize_subgraph, rig->backend, graph, NULL, 0, &held->optimization);
    const clf_optimization *result = held->optimization;
    EXPECT(rig, result->failed_count == 1 && result->failed[0].layer == MIDDLE,
           "it is not the one failed layer");
    EXPECT(rig, result->failed[0].reason && *result->failed[0].reason, "it failed with no reason");
    EXPECT(rig, result->substitution_count == 2, "the other layers are not two workloads");
}

static void broken_graph_is_refused(Rig *rig)
{
    clf_layer *middle;
    const clf_graph *graph = with_middle(rig, &middle);
    middle->inputs = rig->test.data;
    clf_status status = rig->api->optimize_subgraph(rig->backend, graph, NULL, 0,
                                                    &hold(rig)->optimization, &rig->error);
    expect_refusal(rig, status, CLF_INVALID_ARGUMENT, "the graph");
}

static void workload_outlives_graph(Rig *rig)
{
    uint32_t x;
    clf_builder *builder = start_graph(rig, &x);
    Held *owner = rig->held;
    clf_tensor_info info = float_vector(COUNT);
    float *bias = pattern(rig, COUNT, 1), *expected = pattern(rig, COUNT, 2);
    for (int i = 0; i < COUNT; i++) expected[i] += bias[i];
    uint32_t constant = clf_builder_constant(builder, "bias", &info, bias, 0);
    clf_builder_output(builder, "y", add_sum(builder, x, constant));

    clf_graph graph = *supported_graph(rig, builder);
    const clf_tensor **tensors =
        arena_copy(&rig->arena, graph.tensors, graph.tensor_count, sizeof *tensors);
    clf_tensor brief = *tensors[constant];
    brief.constant_lifetime = CLF_LIFETIME_CALL;
    tensors[constant] = &brief;
    graph.tensors = tensors;

    clf_workload *workload = only_workload(rig, rig->backend, &graph);
    memset(bias, 0, COUNT * sizeof *bias);
    let_go(rig, owner);
    expect_floats(rig, run_pattern(rig, execution_of(rig, workload, rig->queue), 2), expected,
                  COUNT, "the sum");
}

static void execution_is_rebound(Rig *rig)
{
    clf_workload *workload = only_workload(rig, rig->backend, relu_graph(rig));
    clf_execution *execution = execution_of(rig, workload, rig->queue);
    expect_relu(rig, run_pattern(rig, execution, 1), 1, "the first run");
    CALL(rig, rig->api, prepare_workload, workload);
    expect_relu(rig, run_pattern(rig, execution, 2), 2, "the second run");
}

static void wrong_handles_are_refused(Rig *rig)
{
    clf_tensor_handle *x = make_handle(rig, rig->backend, COUNT);
    clf_tensor_handle *y = make_handle(rig, rig->backend, COUNT);
    clf_tensor_handle *small = make_handle(rig, rig->backend, COUNT - 1);
    clf_execution *execution = relu_execution(rig);
    expect_refusal(rig, rig->api->bind(execution, &x, 0, &y, 1, &rig->error), CLF_INVALID_ARGUMENT,
                   "binding too few inputs");
    expect_refusal(rig, rig->api->bind(execution, &x, 1, &small, 1, &rig->error),
                   CLF_INVALID_ARGUMENT, "binding an output of another shape");
}

static void runs_keep_their_order(Rig *rig)
{
    clf_tensor_handle *handles[3];
    for (size_t i = 0; i < COUNT_OF(handles); i++)
        handles[i] = make_handle(rig, rig->backend, COUNT);
    clf_workload *workload = only_workload(rig, rig->backend, relu_graph(rig));
    clf_execution *first = execution_of(rig, workload, rig->queue);
    clf_execution *second = execution_of(rig, workload, rig->queue);
    CALL(rig, rig->api->tensors, copy_in, rig->queue, handles[0], pattern(rig, COUNT, 1));
    run_on(rig, first, handles[0], handles[1]);
    run_on(rig, second, handles[1], handles[2]);
    expect_relu(rig, read_floats(rig, handles[2], COUNT), 1, "the second run");
}

// The pointers are aligned for a float and no more.
static void host_pointers_are_current(Rig *rig)
{
    const clf_tensor_factory *factory =
        backend_factory(rig->session->backends, CLF_MEMORY_HOST_POINTER);
    if (!factory) SKIP(rig, "it imports no host pointer");
    clf_tensor_info info = float_vector(COUNT);
    float *input = pattern(rig, COUNT + 1, 0) + 1, *output = pattern(rig, COUNT + 1, 0) + 1;
    Held *x = hold(rig), *y = hold(rig);
    CALL(rig, factory, create, rig->backend, &info, input, &x->handle);
    CALL(rig, factory, create, rig->backend, &info, output, &y->handle);
    clf_execution *execution = relu_execution(rig);
    CALL(rig, rig->api, bind, execution, &x->handle, 1, &y->handle, 1);
    for (int seed = 1; seed <= 2; seed++) {
        memcpy(input, pattern(rig, COUNT, seed), COUNT * sizeof *input);
        CALL(rig, rig->api, enqueue, execution);
        CALL(rig, rig->api, finish, rig->queue);
        expect_relu(rig, output, seed, "the imported output");
    }
}

static void backends_are_independent(Rig *rig)
{
    const clf_graph *graph = relu_graph(rig);
    clf_execution *execution = relu_execution(rig);
    Held *other = hold(rig);
    CALL(rig, rig->api, create_backend, rig->config, &other->backend);
    CALL(rig, rig->api, prepare_workload, only_workload(rig, other->backend, graph));
    let_go(rig, rig->held);
    let_go(rig, other);
    expect_relu(rig, run_pattern(rig, execution, 1), 1, "the remaining backend's run");
}

typedef struct {
    const clf_backend_api *api;
    clf_queue *queue;
    clf_execution *execution;
    clf_tensor_handle *x, *y;
    float *inputs[RUNS_A_THREAD], outputs[RUNS_A_THREAD][COUNT];
    pthread_t thread;
    clf_status status;
    clf_error error;
} RunningThread;

static clf_status work(RunningThread *worker, clf_error *error)
{
    const clf_backend_api *api = worker->api;
    TRY(api->bind(worker->execution, &worker->x, 1, &worker->y, 1, error));
    for (int run = 0; run < RUNS_A_THREAD; run++) {
        TRY(api->tensors->copy_in(worker->queue, worker->x, worker->inputs[run], error));
        TRY(api->enqueue(worker->execution, error));
        TRY(api->tensors->copy_out(worker->queue, worker->y, worker->outputs[run], error));
        TRY(api->finish(worker->queue, error));
    }
    return CLF_OK;
}

static void *start_worker(void *context)
{
    RunningThread *worker = context;
    worker->status = work(worker, &worker->error);
    return NULL;
}

static void threads_share_a_workload(Rig *rig)
{
    clf_workload *workload = only_workload(rig, rig->backend, relu_graph(rig));
    RunningThread *workers = ARENA_NEW(&rig->arena, RunningThread, THREAD_COUNT);
    for (int i = 0; i < THREAD_COUNT; i++) {
        Held *held = hold(rig);
        CALL(rig, rig->api, create_queue, rig->backend, &held->queue);
        workers[i].api = rig->api;
        workers[i].queue = held->queue;
        workers[i].x = make_handle(rig, rig->backend, COUNT);
        workers[i].y = make_handle(rig, rig->backend, COUNT);
        workers[i].execution = execution_of(rig, workload, held->queue);
        for (int run = 0; run < RUNS_A_THREAD; run++)
            workers[i].inputs[run] = pattern(rig, COUNT, i * RUNS_A_THREAD + run);
    }
    int started = 0;
    while (started < THREAD_COUNT &&
           pthread_create(&workers[started].thread, NULL, start_worker, &workers[started]) == 0)
        started++;
    for (int i = 0; i < started; i++) pthread_join(workers[i].thread, NULL);
    EXPECT(rig, started == THREAD_COUNT, "a thread could not be started");
    for (int i = 0; i < THREAD_COUNT; i++) {
        EXPECT(rig, workers[i].status == CLF_OK, "a thread failed: %s", workers[i].error.message);
        for (int run = 0; run < RUNS_A_THREAD; run++)
            expect_relu(rig, workers[i].outputs[run], i * RUNS_A_THREAD + run, "a thread's run");
    }
}

static const Case CASES[] = {
    {"partition: a whole graph is one workload", whole_graph_is_one_workload},
    {"partition: a diamond without its middle has no cycle", split_diamond_has_no_cycle},
    {"partition: an unknown layer fails alone", unknown_layer_fails_alone},
    {"partition: a tensor index out of range is refused", broken_graph_is_refused,
     &(const uint32_t){1000}},
    {"partition: a cycle is refused", broken_graph_is_refused, &(const uint32_t){SUM}},
    {"workloads: one outlives its graph and its constants", workload_outlives_graph},
    {"workloads: an execution takes new handles", execution_is_rebound},
    {"workloads: wrong handles are refused", wrong_handles_are_refused},
    {"workloads: runs keep the queue's order", runs_keep_their_order},
    {"workloads: imported host pointers are current", host_pointers_are_current},
    {"workloads: one survives another backend's end", backends_are_independent},
    {"workloads: four threads share one", threads_share_a_workload},
};

Case workload_case(size_t index) { return index < COUNT_OF(CASES) ? CASES[index] : (Case){0}; }
