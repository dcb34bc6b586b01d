// Norms in the epilogue of a product on tensor cores: when they are fused, and what they give.
#include "tests/compiler/planning.h"
#include "tests/support/runner.h"

#define FLOATS(...) INFO(CLF_TYPE_FLOAT32, __VA_ARGS__)

static uint32_t layer_norm(Network *network, uint32_t x, float epsilon)
{
    return NETWORK_LAYER(
        network, CLF_LAYER_NORMALIZATION,
        DESCRIPTOR(normalization, CLF_NORMALIZATION_MEAN_VARIANCE, 1 << 1, epsilon), x);
}

static const struct {
    int64_t rows, columns;
    int compute_units;
    Precision precision;
    bool is_fused;
} products[] = {
    {128, 768, 132, PRECISION_FP16, true},  {40000, 1000, 132, PRECISION_FP16, true},
    {4096, 768, 132, PRECISION_TF32, true}, {4096, 768, 132, PRECISION_FP32, false},
    {8, 768, 132, PRECISION_FP16, false},   {4096, 4096, 20, PRECISION_FP16, false},
    {4096, 512, 20, PRECISION_FP16, true},
};

// No CPU driver shows the hang that a row of tiles would cause if it did not fit the device.
START_TEST(a_norm_joins_a_product_whose_rows_of_tiles_can_run_at_once)
{
    enum { LONG_SUM = 1024 };
    Network network = network_start();
    Tensor weights = TENSOR_OF(&network.arena, FLOATS(LONG_SUM, products[_i].columns), 1);
    uint32_t x = network_input(&network, (Tensor){FLOATS(products[_i].rows, LONG_SUM)});
    x = network_activation(&network, CLF_ACTIVATION_RELU, x, 0, 0);
    x = network_matmul(&network, x, network_constant(&network, weights));
    network_output(&network, layer_norm(&network, x, 1e-5f));
    Target target = typical_target(SCHEDULE_WGMMA, products[_i].precision);
    target.compute_units = products[_i].compute_units;
    const Plan *plan = plan_network(&network, &target);
    const Launch *last = &plan->kernels.items[plan->kernels.count - 1];
    ck_assert_int_eq(last->is_contraction, products[_i].is_fused);
    if (last->is_contraction) {
        int64_t tiles = ceil_divide(products[_i].columns, last->tiling.columns);
        ck_assert_int_le(4 * tiles, target.compute_units);
        ck_assert_int_eq(last->code.groups.value % tiles, 0);
        ck_assert_int_eq(last->code.waiting_groups, tiles - 1);
        ck_assert_ptr_nonnull(strstr(last->code.text, "group_id = take_ticket("));
    }
    network_release(&network);
}
END_TEST

// The planner also weighs fewer rows. With those these products are short, and a link's share of
// local memory holds no tile that is wide enough.
static const struct {
    int64_t rows, columns, depth;
    int compute_units;
} changing[] = {{200, 6000, 512, 132}, {1000, 768, 768, 16}, {30, 8000, 4096, 132}};

START_TEST(a_wide_norm_joins_a_product_whose_rows_change)
{
    Network network = network_start();
    Tensor weights = TENSOR_OF(&network.arena, FLOATS(changing[_i].depth, changing[_i].columns), 1);
    uint32_t x = network_input(&network, (Tensor){FLOATS(changing[_i].rows, changing[_i].depth)});
    clf_builder_set_symbols(network.builder, x, (clf_symbol[]){1, 0});
    x = network_activation(&network, CLF_ACTIVATION_RELU, x, 0, 0);
    x = network_matmul(&network, x, network_constant(&network, weights));
    network_output(&network, layer_norm(&network, x, 1e-5f));
    Target target = typical_target(SCHEDULE_WGMMA, PRECISION_FP16);
    target.compute_units = changing[_i].compute_units;
    const Plan *plan = plan_network(&network, &target);
    const Launch *last = &plan->kernels.items[plan->kernels.count - 1];
    ck_assert(last->is_contraction);
    ck_assert_int_le(4 * ceil_divide(changing[_i].columns, last->tiling.columns),
                     target.compute_units);
    network_release(&network);
}
END_TEST

enum { ROWS = 70, COLUMNS = 200, DEPTH = 32 };

// A row's elements are its centre, plus or minus its spread by turns. So their norm is 1 or -1, or
// 0 with no spread.
static const struct {
    float centre, spread;
} rows[] = {{0, 1},         {30, 1},    {2000.3f, 0.25f}, {1000.25f, 0},
            {-20000, 8192}, {-0.3f, 0}, {1e37f, 0}};

static const char *const schedules[] = {"schedule=mma-emulated tiling_seed=1",
                                        "schedule=wgmma-emulated"};

// The first column of the left has the spreads, and the first row of the right their signs.
static uint32_t product_around_centres(Network *network)
{
    Tensor left = tensor_new(&network->arena, FLOATS(ROWS, DEPTH)),
           right = tensor_new(&network->arena, FLOATS(DEPTH, COLUMNS)),
           centres = tensor_new(&network->arena, FLOATS(ROWS, 1));
    for (int64_t row = 0; row < ROWS; row++) {
        tensor_set(&left, row * DEPTH, rows[row % COUNT_OF(rows)].spread);
        tensor_set(&centres, row, rows[row % COUNT_OF(rows)].centre);
    }
    for (int column = 0; column < COLUMNS; column++)
        tensor_set(&right, column, column % 2 ? -1 : 1);
    uint32_t x =
        network_matmul(network, network_input(network, left), network_constant(network, right));
    return network_binary(network, CLF_BINARY_ADD, x, network_input(network, centres));
}

// The second run needs the board that the first has cleared.
static Outcome run_as_one_kernel(Network *network, const char *schedule)
{
    setenv("POCL_MAX_PTHREAD_COUNT", "7", 1); // up to PoCL 3
    setenv("POCL_CPU_MAX_CU_COUNT", "7", 1);
    Runner runner;
    Outcome outcome;
    const char *options = arena_format(&network->arena, "%s precision=fp16 guard=on", schedule);
    ASSERT_OK(runner_open(&runner, "ClFuse", options, &error));
    runner.runs_twice = true;
    ASSERT_OK(runner_run(&runner, network, &outcome, &error));
    if (runner_is_on_pocl(&runner)) ck_assert_uint_eq(outcome.kernels.count, 1);
    runner_close(&runner);
    return outcome;
}

START_TEST(a_fused_norm_is_right_far_from_zero)
{
    Network network = network_start();
    network_output(&network, layer_norm(&network, product_around_centres(&network), 1e-12f));
    Outcome outcome = run_as_one_kernel(&network, schedules[_i]);
    const float *results = outcome.outputs.items[0].data;
    for (int i = 0; i < ROWS * COLUMNS; i++) {
        float size = rows[(size_t)(i / COLUMNS) % COUNT_OF(rows)].spread ? 1 : 0;
        ck_assert_float_eq_tol(results[i], i % 2 ? -size : size, 1e-3f);
    }
    network_release(&network);
}
END_TEST

static uint32_t sum_rows(Network *network, uint32_t x)
{
    return NETWORK_LAYER(network, CLF_LAYER_REDUCE,
                         DESCRIPTOR(reduce, CLF_REDUCE_SUM, 1 << 1, true), x);
}

// These sums look like a layer norm's, but each term has a centre of its own: x * sum(x).
START_TEST(sums_about_many_centres_are_no_moments)
{
    Network network = network_start();
    Tensor left = tensor_new(&network.arena, FLOATS(ROWS, DEPTH)),
           right = tensor_new(&network.arena, FLOATS(DEPTH, COLUMNS));
    for (int64_t row = 0; row < ROWS; row++) tensor_set(&left, row * DEPTH, 1);
    tensor_set(&right, 0, 1); // So each row is 1, 0, ..., 0, 2.
    tensor_set(&right, COLUMNS - 1, 2);
    uint32_t x =
        network_matmul(&network, network_input(&network, left), network_constant(&network, right));
    uint32_t centres = network_binary(&network, CLF_BINARY_MUL, x, sum_rows(&network, x));
    uint32_t deviations = network_binary(&network, CLF_BINARY_SUB, x, centres);
    uint32_t sum = sum_rows(&network, deviations);
    uint32_t squares =
        sum_rows(&network, network_binary(&network, CLF_BINARY_MUL, deviations, deviations));
    network_output(&network, network_binary(&network, CLF_BINARY_ADD, sum, squares));
    Outcome outcome = run_as_one_kernel(&network, schedules[_i]);
    const float *results = outcome.outputs.items[0].data;
    for (int row = 0; row < ROWS; row++) ck_assert_float_eq(results[row], -2 - 4 + 4 + 16);
    network_release(&network);
}
END_TEST

TEST_MAIN(FOR_EACH(a_norm_joins_a_product_whose_rows_of_tiles_can_run_at_once, products),
          FOR_EACH(a_wide_norm_joins_a_product_whose_rows_change, changing),
          FOR_EACH(a_fused_norm_is_right_far_from_zero, schedules),
          FOR_EACH(sums_about_many_centres_are_no_moments, schedules))
