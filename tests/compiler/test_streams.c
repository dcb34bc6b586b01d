// Products of few rows: the forms that read their weights, what they take in, and their results.
#include "opencl/codegen/chain/link.h"
#include "tests/compiler/planning.h"
#include "tests/support/comparison.h"
#include "tests/support/runner.h"
#include "tests/support/suite.h"

#define FLOATS(...) INFO(CLF_TYPE_FLOAT32, __VA_ARGS__)
#define BINARY(operation, x, y) network_binary(&network, CLF_BINARY_##operation, x, y)

static Network network;

static Tensor drawn(clf_tensor_info info, double low, double high)
{
    return tensor_random(&network.arena, info, &network.stream, low, high);
}

static uint32_t input(int64_t rows, int64_t depth, double size)
{
    return network_input(&network, drawn(FLOATS(rows, depth), -size, 2 * size));
}

static uint32_t project(uint32_t x, int64_t columns)
{
    int64_t depth = network_info(&network, x).shape[1];
    return network_matmul(&network, x,
                          network_constant(&network, drawn(FLOATS(depth, columns), -0.1, 0.1)));
}

static uint32_t normalize(uint32_t x, uint32_t method)
{
    uint32_t normal = NETWORK_LAYER(&network, CLF_LAYER_NORMALIZATION,
                                    DESCRIPTOR(normalization, method, 1 << 1, 1e-5f), x);
    clf_tensor_info gains = FLOATS(network_info(&network, x).shape[1]);
    return BINARY(MUL, normal, network_constant(&network, drawn(gains, 0.5, 1.5)));
}

static const Plan *plan_for_large_gpu(Schedule schedule, Precision precision)
{
    Target target = typical_target(schedule, precision);
    target.chaining = true;
    return plan_network(&network, &target);
}

static uint64_t packed_key(const Plan *plan)
{
    for (size_t i = 0; i < plan->buffers.count; i++)
        if (plan->buffers.items[i].kind == BUFFER_PREPARED) return plan->buffers.items[i].key;
    return 0;
}

static const Schedule gpu_schedules[] = {SCHEDULE_REGISTERS, SCHEDULE_LOCAL, SCHEDULE_MMA,
                                         SCHEDULE_WGMMA};

START_TEST(few_rows_stream_the_weights_that_many_rows_use)
{
    static const int64_t row_counts[] = {512, 1, 2, 5, 8};
    for (Precision precision = PRECISION_FP32; precision <= PRECISION_FP16; precision++) {
        uint64_t key = 0;
        for (size_t i = 0; i < COUNT_OF(row_counts); i++) {
            network = network_start();
            uint32_t weights = network_constant(&network, drawn(FLOATS(1024, 512), -1, 1));
            Tensor x = {FLOATS(row_counts[i], 1024)};
            network_output(&network, network_matmul(&network, network_input(&network, x), weights));
            const Plan *plan = plan_for_large_gpu(gpu_schedules[_i], precision);
            ck_assert_int_eq(plan->kernels.items[plan->kernels.count - 1].tiling.streamed, i > 0);
            if (!i) key = packed_key(plan);
            ck_assert(key && packed_key(plan) == key);
            network_release(&network);
        }
    }
}
END_TEST

// A second tile of rows would read the weights again.
START_TEST(one_tile_of_tensor_cores_has_all_rows_of_a_size_class)
{
    network = network_start();
    clf_tensor_info info = FLOATS(3, 1024);
    info.varying = 1;
    network_output(&network, project(network_input(&network, (Tensor){info}), 512));
    const Plan *plan = plan_for_large_gpu(SCHEDULE_MMA, PRECISION_FP16);
    const Tiling *tiling = &plan->kernels.items[plan->kernels.count - 1].tiling;
    ck_assert(tiling->streamed);
    ck_assert_int_eq(tiling->rows, 16);
    network_release(&network);
}
END_TEST

// A norm, a gate and its product, a residual, another norm and a product. The input's squares are
// too large for halves.
static uint32_t gated_block(void)
{
    enum { WIDTH = 200, HIDDEN = 288 };
    uint32_t x = input(1, WIDTH, 300), normal = normalize(x, CLF_NORMALIZATION_ROOT_MEAN_SQUARE);
    uint32_t gate =
        network_activation(&network, CLF_ACTIVATION_SIGMOID, project(normal, HIDDEN), 1, 1);
    uint32_t change = project(BINARY(MUL, gate, project(normal, HIDDEN)), WIDTH);
    network_output(&network, change);
    return project(normalize(BINARY(ADD, x, change), CLF_NORMALIZATION_MEAN_VARIANCE), 37);
}

// Each layer has weights of its own, and is two kernels.
static uint32_t several_layers(void)
{
    enum { WIDTH = 128, LAYERS = 28 };
    uint32_t x = input(1, WIDTH, 1);
    for (int i = 0; i < LAYERS; i++) {
        uint32_t normal = normalize(x, CLF_NORMALIZATION_ROOT_MEAN_SQUARE);
        x = BINARY(ADD, x, project(project(normal, WIDTH), WIDTH));
    }
    return x;
}

// It has to be stored anyway.
static uint32_t norm_that_is_an_output(void)
{
    uint32_t normal = normalize(input(1, 131, 1), CLF_NORMALIZATION_MEAN_VARIANCE);
    network_output(&network, normal);
    return project(normal, 20);
}

// Both operands are the one read of the norm.
static uint32_t norm_times_itself(void)
{
    uint32_t normal = normalize(input(1, 300, 1), CLF_NORMALIZATION_ROOT_MEAN_SQUARE);
    return NETWORK_LAYER(&network, CLF_LAYER_BATCH_MATMUL, DESCRIPTOR(batch_matmul, false, true),
                         normal, normal);
}

// Each work-group would have to go through every row.
static uint32_t norm_of_several_rows(void)
{
    return project(normalize(input(5, 520, 1), CLF_NORMALIZATION_ROOT_MEAN_SQUARE), 43);
}

static uint32_t more_rows_than_half_an_instruction(void) { return project(input(13, 1001, 1), 24); }
static uint32_t long_sum_of_few_columns(void) { return project(input(1, 70001, 1), 7); }

// The last panel is not full, with vectors of any width; and the sum takes several steps.
static uint32_t many_panels(void) { return project(input(1, 801, 1), 3071); }

static const struct {
    uint32_t (*build)(void);
    const char *options;
    size_t kernels;
    const char *form; // of the last kernel
} runs[] = {
    {gated_block, "schedule=registers", 3, "vector 1x"},
    {gated_block, "schedule=local precision=fp16", 3, "vector 1x"},
    {gated_block, "schedule=wgmma-emulated precision=fp16", 3, "vector 1x"},
    {several_layers, "schedule=mma-emulated", 56, "vector 1x"},
    {norm_that_is_an_output, "schedule=local", 2, "vector 1x"},
    {norm_times_itself, "schedule=local", 1, "vector 1x"},
    {norm_of_several_rows, "schedule=registers precision=fp16", 2, "vector 8x"},
    {norm_of_several_rows, "schedule=mma-emulated precision=fp16", 2, "mma 8x"},
    {more_rows_than_half_an_instruction, "schedule=wgmma-emulated precision=fp16", 1, "mma 16x"},
    {long_sum_of_few_columns, "schedule=mma-emulated precision=tf32", 1, "split"},
    {many_panels, "schedule=cache", 1, "abreast"},
};

START_TEST(a_product_of_few_rows_agrees_with_the_reference)
{
    network = network_start();
    network_output(&network, runs[_i].build());
    const char *options = arena_format(&network.arena, "%s guard=on", runs[_i].options);
    Tolerance tolerance = {strstr(options, "fp16") ? 3e-3 : 1e-5, .of_whole = true};
    Outcome expected = reference_outcome(&network);
    Outcome actual = run_checked(&network, options, &expected, tolerance);
    ck_assert_uint_eq(actual.kernels.count, runs[_i].kernels);
    const char *form = actual.kernels.items[actual.kernels.count - 1].schedule;
    bool is_gpu = !strstr(options, "cache");
    ck_assert_msg((!is_gpu || strstr(form, "streamed")) && strstr(form, runs[_i].form), "%s", form);
    network_release(&network);
}
END_TEST

START_TEST(a_chain_runs_several_layers_in_rounds)
{
    network = network_start();
    network_output(&network, several_layers());
    const Plan *plan = plan_for_large_gpu(SCHEDULE_WGMMA, PRECISION_FP16);
    ck_assert_uint_lt(plan->launches.count, plan->kernels.count / MAX_GPU_LINKS);
    network_release(&network);
}
END_TEST

// A gated unit, or a rotary embedding whose pairs lie so far apart.
static const int64_t partner_distances[] = {0, 1, 32};

START_TEST(columns_that_meet_are_combined_in_the_epilogue)
{
    enum { ROWS = 40, WIDTH = 256 };
    network = network_start();
    int64_t distance = partner_distances[_i];
    uint32_t x = input(ROWS, WIDTH, 1), y = project(x, WIDTH), other;
    if (distance) {
        y = network_to_shape(&network, CLF_LAYER_RESHAPE, y,
                             FLOATS(ROWS, WIDTH / 2 / distance, 2, distance));
        other = network_slice(&network, y, 2, 1, 2, -1);
    } else {
        other = project(x, WIDTH);
    }
    network_output(&network, BINARY(MUL, network_unary(&network, CLF_UNARY_EXP, y), other));
    ck_assert_uint_eq(plan_for_large_gpu(SCHEDULE_LOCAL, PRECISION_FP32)->kernels.count, 1);
    network_release(&network);
}
END_TEST

START_TEST(an_exported_rotary_embedding_is_an_epilogue)
{
    enum { ROWS = 40, HEADS = 4, HALF = 32 };
    network = network_start();
    uint32_t y = network_to_shape(&network, CLF_LAYER_RESHAPE,
                                  project(input(ROWS, 256, 1), 2L * HEADS * HALF),
                                  FLOATS(ROWS, HEADS, 2L * HALF));
    uint32_t end = network_slice(&network, y, 2, HALF, HALF, 1);
    uint32_t turned = NETWORK_LAYER(&network, CLF_LAYER_CONCAT, DESCRIPTOR(axis, 2),
                                    network_unary(&network, CLF_UNARY_NEG, end),
                                    network_slice(&network, y, 2, 0, HALF, 1));
    network_output(&network, BINARY(ADD, y, turned));
    ck_assert_uint_eq(plan_for_large_gpu(SCHEDULE_LOCAL, PRECISION_FP32)->kernels.count, 1);
    network_release(&network);
}
END_TEST

TEST_MAIN(FOR_EACH(columns_that_meet_are_combined_in_the_epilogue, partner_distances),
          ONCE(an_exported_rotary_embedding_is_an_epilogue),
          ONCE(a_chain_runs_several_layers_in_rounds),
          FOR_EACH(few_rows_stream_the_weights_that_many_rows_use, gpu_schedules),
          ONCE(one_tile_of_tensor_cores_has_all_rows_of_a_size_class),
          FOR_EACH(a_product_of_few_rows_agrees_with_the_reference, runs))
