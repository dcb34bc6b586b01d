// Plans graphs of several shapes with some number of layers and with ten times as many, and prints
// the time and the memory that it took, and the memory that the workload keeps.
//
//     planning LAYERS [OPTIONS]
//
// It fails if the memory grows much faster than the graph, or if the workload keeps most of it.
// Time is too noisy to fail on.
#include "base/numbers.h"
#include "tests/support/runner.h"

#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define FLOATS(...) INFO(CLF_TYPE_FLOAT32, __VA_ARGS__)
#define LAYER(type, ...) NETWORK_LAYER(&network, CLF_LAYER_##type, __VA_ARGS__)
#define ADD(x, y) network_binary(&network, CLF_BINARY_ADD, x, y)

// From 100 layers, n log n is 15 times as much, and growing arrays add to that. A square is 100.
enum { SCALE = 10, MOST_GROWTH = 20, WIDTH = 64 };

static Network network;

static uint32_t input(clf_tensor_info info) { return network_input(&network, (Tensor){info}); }

static uint32_t weights(clf_tensor_info info)
{
    static const float zeros[9 * WIDTH * WIDTH];
    return clf_builder_constant(network.builder, NULL, &info, zeros, 0);
}

static uint32_t project(uint32_t x)
{
    return network_matmul(&network, x, weights(FLOATS(WIDTH, WIDTH)));
}

static uint32_t relu(uint32_t x)
{
    return network_activation(&network, CLF_ACTIVATION_RELU, x, 0, 0);
}

static uint32_t join(const uint32_t *pieces, uint32_t count)
{
    return network_layer(&network, CLF_LAYER_CONCAT, DESCRIPTOR(axis, 0), pieces, count);
}

// Each has about that many layers, besides its inputs and constants.
typedef uint32_t Builder(uint32_t layers);

static uint32_t elementwise_chain(uint32_t layers)
{
    uint32_t first = input(FLOATS(WIDTH, WIDTH)), x = first;
    for (uint32_t i = 0; i < layers; i += 2) x = ADD(relu(x), first);
    return x;
}

static uint32_t product_chain(uint32_t layers)
{
    uint32_t x = input(FLOATS(WIDTH, WIDTH));
    for (uint32_t i = 0; i < layers; i++) x = project(x);
    return x;
}

static uint32_t residual_convolutions(uint32_t layers)
{
    const void *padded =
        DESCRIPTOR(convolution, .pad_before = {1, 1}, .pad_after = {1, 1}, .stride = {1, 1});
    uint32_t x = input(FLOATS(1, WIDTH, 14, 14));
    for (uint32_t i = 0; i < layers; i += 3)
        x = relu(ADD(x, LAYER(CONVOLUTION_2D, padded, x, weights(FLOATS(WIDTH, WIDTH, 3, 3)))));
    return x;
}

static uint32_t attention_blocks(uint32_t layers)
{
    clf_tensor_info tokens = FLOATS(100, WIDTH);
    tokens.varying = 1;
    uint32_t x = input(tokens);
    for (uint32_t i = 0; i < layers; i += 8) {
        uint32_t queries = project(x), keys = project(x), values = project(x);
        uint32_t scores =
            LAYER(BATCH_MATMUL, DESCRIPTOR(batch_matmul, .transpose_y = 1), queries, keys);
        scores = LAYER(SOFTMAX, DESCRIPTOR(softmax, 1, -1), scores);
        x = ADD(x, network_matmul(&network, scores, values));
        x = LAYER(NORMALIZATION, DESCRIPTOR(normalization, .axes = 2, .epsilon = 1), x);
    }
    return x;
}

// All are alive at once.
static uint32_t branches_kept_to_the_end(uint32_t layers)
{
    uint32_t count = layers / 3, *kept = ARENA_NEW(&network.arena, uint32_t, count);
    uint32_t x = input(FLOATS(WIDTH, WIDTH));
    for (uint32_t i = 0; i < count; i++)
        kept[i] = x = LAYER(SOFTMAX, DESCRIPTOR(softmax, 1, i % 2), x);
    while (count) x = relu(ADD(x, kept[--count]));
    return x;
}

static uint32_t one_input_many_outputs(uint32_t layers)
{
    uint32_t x = relu(input(FLOATS(WIDTH, WIDTH)));
    for (uint32_t i = 0; i < layers; i++) network_output(&network, relu(x));
    return x;
}

static uint32_t concat_of_pieces(uint32_t layers, bool vary)
{
    uint32_t *pieces = ARENA_NEW(&network.arena, uint32_t, layers);
    for (uint32_t i = 0; i < layers; i++) {
        clf_tensor_info info = FLOATS(2 + i, 4);
        info.varying = vary;
        pieces[i] = relu(input(info));
    }
    return join(pieces, layers);
}

static uint32_t wide_concat(uint32_t layers) { return concat_of_pieces(layers, false); }
static uint32_t varying_concat(uint32_t layers) { return concat_of_pieces(layers, true); }

static uint32_t varying_concat_before_a_product(uint32_t layers)
{
    return network_matmul(&network, varying_concat(layers), weights(FLOATS(4, 4)));
}

static uint32_t nested_concats(uint32_t layers)
{
    uint32_t first = input(FLOATS(4, WIDTH)), x = first;
    for (uint32_t i = 0; i < layers; i += 2) x = join((uint32_t[]){x, relu(first)}, 2);
    return project(x);
}

static const struct {
    const char *name;
    Builder *build;
} shapes[] = {
    {"A chain of elementwise layers", elementwise_chain},
    {"A chain of matrix products", product_chain},
    {"Residual convolutions", residual_convolutions},
    {"Attention blocks of varying length", attention_blocks},
    {"Softmaxes, all kept to the end", branches_kept_to_the_end},
    {"One input, an output for each layer", one_input_many_outputs},
    {"Concats inside each other", nested_concats},
    {"One concat of all layers", wide_concat},
    {"The same, each with its own varying extent", varying_concat},
    {"The same, before a product", varying_concat_before_a_product},
};

typedef struct {
    double seconds, megabytes, kept_megabytes;
} Cost;

static double peak_megabytes(void)
{
    FILE *status = fopen("/proc/self/status", "re");
    double kibibytes = 0;
    for (char line[256]; status && fgets(line, sizeof line, status);)
        if (!strncmp(line, "VmHWM:", 6)) kibibytes = strtod(line + 6, NULL);
    if (status) fclose(status);
    return 1024e-6 * kibibytes;
}

// The peak starts again from what is in use now.
static void restart_peak(void)
{
    malloc_trim(0);
    FILE *control = fopen("/proc/self/clear_refs", "we");
    if (!control) return;
    fputs("5", control);
    fclose(control);
}

static Cost spent(void)
{
    struct timespec time;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    struct mallinfo2 heap = mallinfo2();
    return (Cost){(double)time.tv_sec + 1e-9 * (double)time.tv_nsec, peak_megabytes(),
                  1e-6 * (double)(heap.uordblks + heap.hblkhd)};
}

static clf_status measure(const Runner *runner, Cost *out_cost, clf_error *error)
{
    const clf_graph *graph;
    const clf_optimization *parts;
    TRY(clf_builder_graph(network.builder, &graph, error));
    restart_peak();
    Cost before = spent();
    TRY(runner->api->optimize_subgraph(runner->backend, graph, NULL, 0, &parts, error));
    Cost after = spent();
    *out_cost = (Cost){after.seconds - before.seconds, after.megabytes - before.megabytes,
                       after.kept_megabytes - before.kept_megabytes};
    clf_status status =
        parts->failed_count ? FAIL(error, CLF_UNSUPPORTED, "%s", parts->failed[0].reason) : CLF_OK;
    for (uint32_t i = 0; i < parts->substitution_count; i++)
        runner->api->destroy_workload(parts->substitutions[i]->workload);
    runner->api->destroy_optimization(parts);
    return status;
}

static clf_status measure_shape(const Runner *runner, Builder *build, uint32_t layers,
                                Cost *out_cost, clf_error *error)
{
    network = network_start();
    network_output(&network, build(layers));
    clf_status status = measure(runner, out_cost, error);
    network_release(&network);
    return status;
}

static clf_status measure_all(const Runner *runner, uint32_t layers, clf_error *error)
{
    clf_status status = CLF_OK;
    printf("| Graph | %u layers | %u layers | kept of that |\n|---|---|---|---|\n", layers,
           SCALE * layers);
    for (size_t i = 0; i < COUNT_OF(shapes); i++) {
        Cost small, large;
        TRY(measure_shape(runner, shapes[i].build, layers, &small, error));
        TRY(measure_shape(runner, shapes[i].build, SCALE * layers, &large, error));
        printf("| %s | %.0f ms, %.0f MB | %.0f ms, %.0f MB | %.0f MB |\n", shapes[i].name,
               1e3 * small.seconds, small.megabytes, 1e3 * large.seconds, large.megabytes,
               large.kept_megabytes);
        if (large.megabytes >= MOST_GROWTH * small.megabytes)
            status = FAIL(error, CLF_OUT_OF_MEMORY, "memory grows too fast: %s", shapes[i].name);
        if (2 * large.kept_megabytes > large.megabytes)
            status = FAIL(error, CLF_OUT_OF_MEMORY, "too much is kept: %s", shapes[i].name);
    }
    return status;
}

int main(int argc, char **argv)
{
    int64_t layers;
    if (argc < 2 || argc > 3 || !read_digits(argv[1], &layers) || layers > CLF_MAX_LAYERS) {
        fprintf(stderr, "usage: %s LAYERS [OPTIONS]\n", argv[0]);
        return 2;
    }
    setvbuf(stdout, NULL, _IOLBF, 0);
    Runner runner;
    clf_error error;
    clf_status status = runner_open(&runner, "ClFuse", argc > 2 ? argv[2] : "", &error);
    if (status == CLF_OK) status = measure_all(&runner, (uint32_t)layers, &error);
    if (status != CLF_OK) printf("FAILED: %s\n", error.message);
    runner_close(&runner);
    return status == CLF_OK ? EXIT_SUCCESS : EXIT_FAILURE;
}
