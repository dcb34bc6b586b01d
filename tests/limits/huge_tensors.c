// Runs each kind of kernel on a square matrix of more than 2^31 elements, and checks every result.
//
//     huge_tensors [SIDE]
//
// Without a side it wants a GPU. The rows of every tensor repeat with a prime period, so the host
// holds one period of them, and yet an index that wraps at a power of two finds other values.
#include "base/numbers.h"
#include "tests/support/runner.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { FULL_SIDE = 48000, PERIOD = 61, DEPTH = 16, MAX_PORTS = 3, EXIT_SKIPPED = 77 };

static Network network;
static int64_t side;
static bool side_varies;
static int64_t phase; // differs in each run, so that results left in memory are wrong ones

// A tensor is a matrix whose columns are its last axis. All values are small whole numbers, so
// that sums are exact in any order.
typedef int64_t Formula(int64_t row, int64_t column);

static int64_t first(int64_t row, int64_t column)
{
    return (7 * row + column + phase) % PERIOD - PERIOD / 2;
}

static int64_t second(int64_t row, int64_t column) { return (row + 5 * column) % PERIOD % 3 - 1; }

static uint32_t input(clf_tensor_info info)
{
    for (uint32_t axis = 0; axis < info.rank; axis++)
        if (side_varies && info.shape[axis] == side) info.varying |= 1U << axis;
    return network_input(&network, (Tensor){info});
}

static uint32_t square(clf_data_type type) { return input(INFO(type, side, side)); }

static uint32_t row_sums(uint32_t x)
{
    return NETWORK_LAYER(&network, CLF_LAYER_REDUCE, DESCRIPTOR(reduce, CLF_REDUCE_SUM, 2, 1), x);
}

static uint32_t map(void)
{
    uint32_t x = square(CLF_TYPE_INT8);
    return network_binary(&network, CLF_BINARY_ADD, x, input(INFO(CLF_TYPE_INT8, side)));
}

static int64_t mapped(int64_t row, int64_t column)
{
    return first(row, column) + second(0, column);
}

static uint32_t transpose(void)
{
    return NETWORK_LAYER(&network, CLF_LAYER_TRANSPOSE, DESCRIPTOR(transpose, {1, 0}),
                         square(CLF_TYPE_INT8));
}

static int64_t transposed(int64_t row, int64_t column) { return first(column, row); }

static uint32_t gather(void)
{
    uint32_t x = square(CLF_TYPE_INT8), indices = input(INFO(CLF_TYPE_INT32, side, 1));
    return NETWORK_LAYER(&network, CLF_LAYER_GATHER, DESCRIPTOR(axis, 0), x, indices);
}

static int64_t gathered(int64_t row, int64_t column)
{
    return first((second(row, 0) + side) % side, column);
}

static uint32_t row_reduction(void)
{
    uint32_t x = square(CLF_TYPE_FLOAT16);
    return network_binary(&network, CLF_BINARY_SUB, x, row_sums(x));
}

// Whole periods add up to 0.
static int64_t less_its_rows_sum(int64_t row, int64_t column)
{
    int64_t value = first(row, column);
    for (int64_t i = 0; i < side % PERIOD; i++) value -= first(row, i);
    return value;
}

static uint32_t pooling(void)
{
    return NETWORK_LAYER(
        &network, CLF_LAYER_POOLING_2D,
        DESCRIPTOR(pooling, CLF_LAYOUT_NCHW, CLF_POOLING_MAX, .window = {2, 2}, .stride = {1, 1}),
        input(INFO(CLF_TYPE_INT8, 1, 1, side, side)));
}

static int64_t pooled(int64_t row, int64_t column)
{
    return max_of(max_of(first(row, column), first(row, column + 1)),
                  max_of(first(row + 1, column), first(row + 1, column + 1)));
}

static uint32_t product_with_huge_result(void)
{
    uint32_t x = input(INFO(CLF_TYPE_FLOAT16, side, DEPTH));
    return network_matmul(&network, x, input(INFO(CLF_TYPE_FLOAT16, DEPTH, side)));
}

static uint32_t product_with_huge_operand(void)
{
    uint32_t x = square(CLF_TYPE_FLOAT32);
    return network_matmul(&network, x, input(INFO(CLF_TYPE_FLOAT32, side, DEPTH)));
}

static int64_t dot(int64_t row, int64_t column, int64_t length)
{
    int64_t sum = 0;
    for (int64_t i = 0; i < length; i++) sum += first(row, i) * second(i, column);
    return sum;
}

static int64_t short_dot(int64_t row, int64_t column) { return dot(row, column, DEPTH); }
static int64_t long_dot(int64_t row, int64_t column) { return dot(row, column, side); }

typedef struct {
    const char *name;
    uint32_t (*build)(void);
    Formula *expected;
} Case;

static const Case cases[] = {
    {"map", map, mapped},
    {"transpose", transpose, transposed},
    {"gather", gather, gathered},
    {"row reduction", row_reduction, less_its_rows_sum},
    {"pooling", pooling, pooled},
    {"product with a huge result", product_with_huge_result, short_dot},
    {"product with a huge operand", product_with_huge_operand, long_dot},
};

typedef struct {
    const clf_backend_api *api;
    clf_backend *backend;
    clf_queue *queue;
    clf_workload *workload;
    clf_execution *execution;
    clf_tensor_info infos[MAX_PORTS]; // the inputs, then the output
    clf_tensor_handle *handles[MAX_PORTS];
} Run;

static Tensor one_period(const clf_tensor_info *info, Formula *formula)
{
    int64_t columns = info->shape[info->rank - 1];
    int64_t count = min_of(PERIOD * columns, clf_tensor_elements(info));
    Tensor period = tensor_new(&network.arena, INFO(info->type, count));
    for (int64_t i = 0; i < count; i++)
        tensor_set(&period, i, (double)formula(i / columns, i % columns));
    return period;
}

// Copies between `part` and the port's elements from `start` on. The part shrinks at their end.
static clf_status copy_part(const Run *run, uint32_t port, int64_t start, Tensor *part, bool is_in,
                            clf_error *error)
{
    const clf_tensor_api *tensors = run->api->tensors;
    clf_tensor_handle *view;
    part->info.shape[0] =
        min_of(part->info.shape[0], clf_tensor_elements(&run->infos[port]) - start);
    TRY(tensors->create_sub_tensor(run->handles[port], &part->info, start, &view, error));
    clf_status status = is_in ? tensors->copy_in(run->queue, view, part->data, error)
                              : tensors->copy_out(run->queue, view, part->data, error);
    if (status == CLF_OK) status = run->api->finish(run->queue, error);
    tensors->destroy(view);
    return status;
}

static clf_status fill(const Run *run, uint32_t port, Formula *formula, clf_error *error)
{
    Tensor period = one_period(&run->infos[port], formula);
    for (int64_t at = 0; at < clf_tensor_elements(&run->infos[port]); at += period.info.shape[0])
        TRY(copy_part(run, port, at, &period, true, error));
    return CLF_OK;
}

static clf_status compare(const Run *run, uint32_t port, Formula *formula, clf_error *error)
{
    Tensor expected = one_period(&run->infos[port], formula);
    Tensor actual = tensor_new(&network.arena, expected.info);
    for (int64_t at = 0; at < clf_tensor_elements(&run->infos[port]); at += actual.info.shape[0]) {
        TRY(copy_part(run, port, at, &actual, false, error));
        expected.info = actual.info;
        if (memcmp(actual.data, expected.data, clf_tensor_bytes(&actual.info)) == 0 ||
            tensor_matches(&actual, &expected, (Tolerance){0}, error))
            continue;
        error_prefix(error, "in the rows from element %" PRId64 " on", at);
        return CLF_DEVICE_ERROR;
    }
    return CLF_OK;
}

static clf_status optimize(Run *run, const Case *which, clf_error *error)
{
    uint32_t result = which->build();
    network_output(&network, result);
    for (size_t i = 0; i < network.inputs.count; i++) run->infos[i] = network.inputs.items[i].info;
    run->infos[network.inputs.count] = network_info(&network, result);

    const clf_graph *graph;
    const clf_optimization *parts;
    TRY(clf_builder_graph(network.builder, &graph, error));
    TRY(run->api->optimize_subgraph(run->backend, graph, NULL, 0, &parts, error));
    if (parts->substitution_count) run->workload = parts->substitutions[0]->workload;
    clf_status status = parts->failed_count
                            ? FAIL(error, parts->failed[0].status, "%s", parts->failed[0].reason)
                            : CLF_OK;
    run->api->destroy_optimization(parts);
    return status;
}

static clf_status run_and_compare(Run *run, const Case *which, clf_error *error)
{
    const clf_backend_api *api = run->api;
    TRY(optimize(run, which, error));
    TRY(api->prepare_workload(run->workload, error));
    TRY(api->create_queue(run->backend, &run->queue, error));
    TRY(api->create_execution(run->workload, run->queue, &run->execution, error));
    uint32_t inputs = (uint32_t)network.inputs.count;
    for (uint32_t i = 0; i <= inputs; i++)
        TRY(api->tensors->factories[0]->create(run->backend, &run->infos[i], NULL, &run->handles[i],
                                               error));
    for (uint32_t i = 0; i < inputs; i++) TRY(fill(run, i, i ? second : first, error));
    TRY(api->bind(run->execution, run->handles, inputs, run->handles + inputs, 1, error));
    TRY(api->enqueue(run->execution, error));
    return compare(run, inputs, which->expected, error);
}

static bool passes(const Runner *runner, const Case *which)
{
    network = network_start();
    phase++;
    Run run = {runner->api, runner->backend};
    clf_error error;
    bool is_right = run_and_compare(&run, which, &error) == CLF_OK;
    printf("%s%s: %s%s\n", which->name, side_varies ? ", varying" : "",
           is_right ? "right" : "FAILED: ", is_right ? "" : error.message);
    run.api->destroy_execution(run.execution);
    run.api->destroy_queue(run.queue);
    for (size_t i = 0; i < MAX_PORTS; i++) run.api->tensors->destroy(run.handles[i]);
    run.api->destroy_workload(run.workload);
    network_release(&network);
    return is_right;
}

static int run_cases(const Runner *runner, bool wants_gpu)
{
    const clf_devices_extension *devices = runner->api->get_extension(CLF_EXTENSION_DEVICES);
    const clf_device_info *device = devices->of_backend(runner->backend);
    clf_tensor_info largest = INFO(CLF_TYPE_FLOAT32, side, side);
    clf_error reason = {"a CPU takes minutes, unless a side is given to insist"};
    if ((wants_gpu && device->kind == CLF_DEVICE_CPU) ||
        runner->api->is_layer_supported(runner->backend, CLF_LAYER_CAST, NULL,
                                        (clf_tensor_info[]){largest, largest}, 2, &reason)) {
        printf("skipped: %s\n", reason.message);
        return EXIT_SKIPPED;
    }
    printf("%" PRId64 " elements on %s\n", side * side, device->name);
    int failures = 0;
    for (size_t i = 0; i < 2 * COUNT_OF(cases); i++) {
        side_varies = i % 2;
        failures += !passes(runner, &cases[i / 2]);
    }
    return failures ? EXIT_FAILURE : EXIT_SUCCESS;
}

int main(int argc, char **argv)
{
    side = FULL_SIDE;
    if (argc > 2 || (argc == 2 && (!read_digits(argv[1], &side) || side < 2))) {
        fprintf(stderr, "usage: %s [SIDE]\n", argv[0]);
        return 2;
    }
    setvbuf(stdout, NULL, _IOLBF, 0);
    Runner runner;
    clf_error error;
    int result = EXIT_FAILURE;
    if (runner_open(&runner, "ClFuse", "", &error) == CLF_OK)
        result = run_cases(&runner, argc == 1);
    else
        printf("FAILED: %s\n", error.message);
    runner_close(&runner);
    return result;
}
