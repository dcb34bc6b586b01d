// What only kernels for CPUs do: their own built-in functions, and Winograd's convolution.
#include "tests/support/runner.h"
#include "tests/support/suite.h"

#include <float.h>
#include <math.h>
#include <string.h>

static Tensor run(Network *network, uint32_t output)
{
    Runner runner;
    Outcome outcome;
    network_output(network, output);
    ASSERT_OK(runner_open(&runner, "ClFuse", "schedule=cache winograd=on", &error));
    ASSERT_OK(runner_run(&runner, network, &outcome, &error));
    runner_close(&runner);
    return outcome.outputs.items[0];
}

static Tensor run_unary(Network *network, uint32_t operation, Tensor x)
{
    return run(network, network_unary(network, operation, network_input(network, x)));
}

// From underflow to overflow, within OpenCL's 3 ulp. A device may flush denormals.
START_TEST(the_exponential_is_right_over_its_whole_range)
{
    enum { COUNT = 20001 };
    static const float specials[] = {INFINITY, -INFINITY, FLT_MAX,   -FLT_MAX,
                                     0,        88.72283f, 88.72284f, NAN};
    Network network = network_start();
    Tensor x = tensor_new(&network.arena, INFO(CLF_TYPE_FLOAT32, COUNT));
    for (int i = 0; i < COUNT; i++) tensor_set(&x, i, -110 + 202.0 * i / COUNT);
    memcpy(x.data, specials, sizeof specials);
    const float *given = x.data, *results = run_unary(&network, CLF_UNARY_EXP, x).data;
    for (int i = 0; i < COUNT; i++) {
        float expected = (float)exp((double)given[i]);
        float allowed = expected < FLT_MIN ? FLT_MIN : 3 * (expected - nextafterf(expected, 0));
        bool is_right = isfinite(expected) ? fabsf(results[i] - expected) <= allowed
                        : isnan(expected)  ? isnan(results[i])
                                           : results[i] == expected;
        ck_assert_msg(is_right, "exp(%.9g) is %.9g, not %.9g", given[i], expected, results[i]);
    }
    network_release(&network);
}
END_TEST

// Within 2 ulp, and exactly 1 wherever that is the nearest float by far.
START_TEST(the_hyperbolic_tangent_reaches_its_limits)
{
    enum { COUNT = 20001, SATURATED = 10 };
    static const float specials[] = {INFINITY, -INFINITY, FLT_MAX, -1e9f, -0.0f, 1e-30f, NAN};
    Network network = network_start();
    Tensor x = tensor_new(&network.arena, INFO(CLF_TYPE_FLOAT32, COUNT));
    for (int i = 0; i < COUNT; i++) tensor_set(&x, i, pow(-3 + 6.0 * i / COUNT, 3));
    memcpy(x.data, specials, sizeof specials);
    uint32_t y =
        network_activation(&network, CLF_ACTIVATION_TANH, network_input(&network, x), 1, 1);
    const float *given = x.data, *results = run(&network, y).data;
    for (int i = 0; i < COUNT; i++) {
        float expected = (float)tanh((double)given[i]);
        float allowed =
            fabsf(given[i]) > SATURATED ? 0 : 2 * fabsf(expected - nextafterf(expected, 0));
        bool is_right =
            isnan(expected) ? isnan(results[i]) : fabsf(results[i] - expected) <= allowed;
        ck_assert_msg(is_right, "tanh(%.9g) is %.9g, not %.9g", given[i], expected, results[i]);
    }
    network_release(&network);
}
END_TEST

static const struct {
    uint32_t operation;
    double (*function)(double);
} circulars[] = {{CLF_UNARY_SIN, sin}, {CLF_UNARY_COS, cos}, {CLF_UNARY_TAN, tan}};

// Within OpenCL's 5 ulp for the tangent. The step between outliers puts one in every lane.
START_TEST(a_huge_angle_does_not_spoil_its_neighbours)
{
    enum { COUNT = 4096, STEP = 13 };
    static const float outliers[] = {INFINITY, NAN, -FLT_MAX, 1e10f, 0x1p23f, 0x1p20f, 0xfffffp0f};
    Network network = network_start();
    Tensor x = tensor_new(&network.arena, INFO(CLF_TYPE_FLOAT32, COUNT));
    for (int i = 0; i < COUNT; i++)
        tensor_set(&x, i,
                   i % STEP ? ldexp(i % 101 - 50, i % 23 - 18)
                            : outliers[i / STEP % COUNT_OF(outliers)]);
    const float *given = x.data, *results = run_unary(&network, circulars[_i].operation, x).data;
    for (int i = 0; i < COUNT; i++) {
        float expected = (float)circulars[_i].function(given[i]);
        float allowed = 5 * fabsf(expected - nextafterf(expected, 0));
        bool is_right =
            isnan(expected) ? isnan(results[i]) : fabsf(results[i] - expected) <= allowed;
        ck_assert_msg(is_right, "%.9g gives %.9g, not %.9g", given[i], results[i], expected);
    }
    network_release(&network);
}
END_TEST

// The last vector starts at an odd element, where PoCL 3.1's vload_half8 crashes.
START_TEST(vectors_of_halves_need_no_alignment)
{
    enum { COUNT = 41, SIGN = 0x8000 };
    Network network = network_start();
    Tensor x = tensor_random(&network.arena, INFO(CLF_TYPE_FLOAT16, COUNT), &(Random){1}, 1, 9);
    const uint16_t *given = x.data, *results = run_unary(&network, CLF_UNARY_NEG, x).data;
    for (int i = 0; i < COUNT; i++) ck_assert_uint_eq(results[i], given[i] ^ SIGN);
    network_release(&network);
}
END_TEST

// This one is wide enough for Winograd's algorithm.
START_TEST(a_nan_reaches_only_the_outputs_whose_windows_hold_it)
{
    enum { SIDE = 13, CHANNELS = 32, NAN_ROW = 4, NAN_COLUMN = 7 };
    Network network = network_start();
    Tensor x = tensor_new(&network.arena, INFO(CLF_TYPE_FLOAT32, 1, SIDE, SIDE, CHANNELS));
    Tensor weights = tensor_new(&network.arena, INFO(CLF_TYPE_FLOAT32, CHANNELS, 3, 3, CHANNELS));
    for (int i = 0; i < SIDE * SIDE * CHANNELS; i++) tensor_set(&x, i, 1);
    for (int i = 0; i < CHANNELS * 9 * CHANNELS; i++) tensor_set(&weights, i, 1);
    tensor_set(&x, (NAN_ROW * SIDE + NAN_COLUMN) * CHANNELS + 5, NAN);
    uint32_t y = NETWORK_LAYER(&network, CLF_LAYER_CONVOLUTION_2D,
                               DESCRIPTOR(convolution, CLF_LAYOUT_NHWC, .stride = {1, 1},
                                          .pad_before = {1, 1}, .pad_after = {1, 1}),
                               network_input(&network, x), network_constant(&network, weights));
    const float *results = run(&network, y).data;
    for (int i = 0; i < SIDE * SIDE * CHANNELS; i++) {
        int row = i / CHANNELS / SIDE, column = i / CHANNELS % SIDE;
        int taps = (row % (SIDE - 1) ? 3 : 2) * (column % (SIDE - 1) ? 3 : 2);
        if (abs(row - NAN_ROW) <= 1 && abs(column - NAN_COLUMN) <= 1)
            ck_assert_float_nan(results[i]);
        else
            ck_assert_float_eq(results[i], (float)(taps * CHANNELS));
    }
    network_release(&network);
}
END_TEST

TEST_MAIN(ONCE(a_nan_reaches_only_the_outputs_whose_windows_hold_it),
          ONCE(the_exponential_is_right_over_its_whole_range),
          ONCE(the_hyperbolic_tangent_reaches_its_limits),
          FOR_EACH(a_huge_angle_does_not_spoil_its_neighbours, circulars),
          ONCE(vectors_of_halves_need_no_alignment))
