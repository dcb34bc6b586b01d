// Inputs on which fp32's or fp16's rounding, left alone, gives a wrong result: very long sums, rows
// of equal values, comparisons and infinities. CpuRef, which sums in doubles, has the right one.
#include "tests/support/comparison.h"
#include "tests/support/runner.h"
#include "tests/support/suite.h"

#include <float.h>
#include <math.h>

#define FLOATS(...) INFO(CLF_TYPE_FLOAT32, __VA_ARGS__)
#define LAYER(type, ...) NETWORK_LAYER(&network, CLF_LAYER_##type, __VA_ARGS__)
#define BINARY(operation, x, y) network_binary(&network, CLF_BINARY_##operation, x, y)
#define REDUCE(operation, axes, x) \
    LAYER(REDUCE, DESCRIPTOR(reduce, CLF_REDUCE_##operation, axes, true), x)
#define FILLED(info, ...) network_input(&network, TENSOR_OF(&network.arena, info, __VA_ARGS__))
#define OUTPUT(x) network_output(&network, x)

static Network network;

static Tensor drawn(clf_tensor_info info, double low, double high)
{
    Tensor tensor = tensor_random(&network.arena, info, &network.stream, low, high);
    for (int64_t i = 0; i < clf_tensor_elements(&info); i++) // so that no half holds it
        tensor_set(&tensor, i, tensor_get(&tensor, i) * 1.0003);
    return tensor;
}

static void compare(Tolerance tolerance, const char *const *options)
{
    Outcome expected = reference_outcome(&network);
    for (; *options; options++) run_checked(&network, *options, &expected, tolerance);
    network_release(&network);
}

#define COMPARE(tolerance, ...) compare(tolerance, (const char *[]){__VA_ARGS__, NULL})
#define EVERY_SCHEDULE "schedule=auto", "schedule=local", "schedule=registers"

static const Tolerance within_1e5 = {1e-5, .of_whole = true}, exactly = {0};

START_TEST(long_reductions_do_not_drift)
{
    network = network_start();
    OUTPUT(REDUCE(MEAN, 7, FILLED(FLOATS(3, 2048, 2048), 0.7)));
    OUTPUT(REDUCE(SUM, 1, FILLED(FLOATS(200003, 8), 0.7)));
    clf_tensor_info varying = FLOATS(2, 300001);
    varying.varying = 2;
    uint32_t x = FILLED(varying, 0.7, 0.1, 0.3);
    OUTPUT(LAYER(SOFTMAX, DESCRIPTOR(softmax, 1, -1), x));
    OUTPUT(LAYER(CUMULATIVE_SUM, DESCRIPTOR(cumulative_sum, 1), x));
    OUTPUT(LAYER(POOLING_2D,
                 DESCRIPTOR(pooling, CLF_LAYOUT_NHWC, CLF_POOLING_AVERAGE, .window = {300, 300},
                            .stride = {1, 1}),
                 FILLED(FLOATS(1, 301, 302, 4), 0.7)));
    Tensor infinite = TENSOR_OF(&network.arena, FLOATS(3, 100000), 1);
    tensor_set(&infinite, 7, INFINITY);
    tensor_set(&infinite, 100007, NAN);
    OUTPUT(REDUCE(SUM, 2, network_input(&network, infinite)));
    COMPARE(within_1e5, EVERY_SCHEDULE);
}
END_TEST

START_TEST(a_mostly_flat_picture_is_normalised)
{
    enum { SIDE = 1024, PIXELS = SIDE * SIDE };
    network = network_start();
    Tensor picture = drawn(FLOATS(1, 1, SIDE, SIDE), 0, 1);
    for (int i = PIXELS / 8; i < PIXELS; i++) tensor_set(&picture, i, 0.9);
    uint32_t x = LAYER(CONVOLUTION_2D, DESCRIPTOR(convolution, CLF_LAYOUT_NCHW, .stride = {1, 1}),
                       network_input(&network, picture),
                       network_constant(&network, drawn(FLOATS(16, 1, 1, 1), 0.5, 1)));
    OUTPUT(LAYER(NORMALIZATION, DESCRIPTOR(normalization, .axes = 12, .epsilon = 1e-5f), x));
    COMPARE(within_1e5, EVERY_SCHEDULE);
}
END_TEST

static void multiply_deeply(void)
{
    network = network_start();
    OUTPUT(network_matmul(&network, FILLED(FLOATS(3, 600001), 0.7), FILLED(FLOATS(600001, 2), 1)));
    OUTPUT(network_matmul(&network, FILLED(FLOATS(9, 70000), 0.7),
                          network_constant(&network, drawn(FLOATS(70000, 40), 1, 1))));
}

START_TEST(deep_products_do_not_drift)
{
    multiply_deeply();
    COMPARE(within_1e5, "precision=fp32", "precision=tf32");
    // PoCL would take 20 s to optimise a GPU's tiles.
    setenv("POCL_EXTRA_BUILD_FLAGS", "-cl-opt-disable", 1);
    multiply_deeply();
    COMPARE(within_1e5, "schedule=local cache_dir=off", "schedule=registers cache_dir=off",
            "precision=tf32 schedule=mma-emulated cache_dir=off");
    unsetenv("POCL_EXTRA_BUILD_FLAGS");
}
END_TEST

// The scores of four queries rise along the keys, so that what was carried has to fade.
static void attend(int64_t queries, int64_t keys)
{
    enum { WIDTH = 8 };
    Tensor key = tensor_new(&network.arena, FLOATS(1, WIDTH, keys));
    for (int64_t i = 0; i < keys; i++) tensor_set(&key, i, floor(64.0 * (double)i / (double)keys));
    Tensor query = tensor_new(&network.arena, FLOATS(1, queries, WIDTH));
    for (int64_t i = 0; i < 4; i++) tensor_set(&query, i * WIDTH, (double)(i + 1) / 32);
    Tensor value = TENSOR_OF(&network.arena, FLOATS(1, keys, WIDTH), 0.7);
    for (int64_t i = 0; i < keys; i++) tensor_set(&value, i * WIDTH, i < keys / 2 ? 0.25 : 1);
    uint32_t scores =
        network_matmul(&network, network_input(&network, query), network_input(&network, key));
    OUTPUT(network_matmul(&network, LAYER(SOFTMAX, DESCRIPTOR(softmax, 1, -1), scores),
                          network_input(&network, value)));
}

START_TEST(attention_over_many_keys_does_not_drift)
{
    network = network_start();
    attend(4, 300007);
    attend(33, 100003);
    COMPARE(within_1e5, EVERY_SCHEDULE);
    network = network_start();
    attend(33, 66000);
    COMPARE(((Tolerance){2e-3}), "precision=fp16", "precision=fp16 schedule=mma-emulated");
}
END_TEST

static uint32_t spelled_out_normalization(uint32_t x)
{
    uint32_t deviation = BINARY(SUB, x, REDUCE(MEAN, 2, x));
    uint32_t variance = REDUCE(MEAN, 2, BINARY(MUL, deviation, deviation));
    uint32_t epsilon = network_constant(&network, TENSOR_OF(&network.arena, FLOATS(1), 1e-12));
    return BINARY(DIV, deviation,
                  network_unary(&network, CLF_UNARY_SQRT, BINARY(ADD, variance, epsilon)));
}

START_TEST(rows_of_equal_values_are_normalised_to_zero)
{
    static const int64_t lengths[] = {3, 768, 20001};
    network = network_start();
    for (size_t i = 0; i < COUNT_OF(lengths); i++) {
        Tensor rows = drawn(FLOATS(64, lengths[i]), -100, 100);
        for (int64_t at = 0; at < 64 * lengths[i]; at++)
            tensor_set(&rows, at, tensor_get(&rows, at - at % lengths[i]));
        uint32_t x = network_input(&network, rows);
        OUTPUT(LAYER(NORMALIZATION, DESCRIPTOR(normalization, .axes = 2, .epsilon = 1e-12f), x));
        OUTPUT(spelled_out_normalization(x));
    }
    COMPARE(exactly, EVERY_SCHEDULE);
}
END_TEST

START_TEST(a_refined_mean_stays_infinite)
{
    network = network_start();
    uint32_t x = FILLED(FLOATS(2, 3), 1, 2, INFINITY, 1, 2, 3), mean = REDUCE(MEAN, 2, x);
    OUTPUT(mean);
    OUTPUT(BINARY(SUB, x, mean));
    COMPARE(exactly, "");
}
END_TEST

START_TEST(an_infinity_stays_within_a_transposed_window)
{
    static const struct {
        uint32_t window, stride, channels;
    } forms[] = {{3, 2, 1}, {3, 2, 5}, {4, 3, 2}, {1, 2, 3}};
    network = network_start();
    for (size_t i = 0; i < COUNT_OF(forms); i++) {
        uint32_t window = forms[i].window, stride = forms[i].stride, channels = forms[i].channels;
        Tensor x = TENSOR_OF(&network.arena, FLOATS(1, channels, 6, 6), 1);
        tensor_set(&x, 14, INFINITY);
        Tensor weights = TENSOR_OF(&network.arena, FLOATS(channels, channels, window, window), 1);
        OUTPUT(LAYER(TRANSPOSE_CONVOLUTION,
                     DESCRIPTOR(convolution, CLF_LAYOUT_NCHW, .stride = {stride, stride}),
                     network_input(&network, x), network_constant(&network, weights)));
    }
    COMPARE(exactly, EVERY_SCHEDULE);
}
END_TEST

static uint32_t max_pool(uint32_t x)
{
    return LAYER(POOLING_2D,
                 DESCRIPTOR(pooling, CLF_LAYOUT_NCHW, CLF_POOLING_MAX, .window = {3, 3},
                            .stride = {1, 1}, .pad_before = {1, 1}, .pad_after = {1, 1}),
                 x);
}

START_TEST(peaks_equal_their_maxima_at_half_precision)
{
    network = network_start();
    uint32_t x[4];
    for (size_t i = 0; i < COUNT_OF(x); i++)
        x[i] = network_input(&network, drawn(FLOATS(1, 2, 20, 20), 0, 1));
    OUTPUT(BINARY(EQUAL, x[0], max_pool(max_pool(x[0]))));
    uint32_t zero = network_constant(&network, TENSOR_OF(&network.arena, FLOATS(1), 0));
    OUTPUT(BINARY(GREATER_OR_EQUAL, BINARY(SUB, x[1], max_pool(max_pool(x[1]))), zero));
    OUTPUT(BINARY(EQUAL, x[2], REDUCE(MAX, 12, max_pool(x[2]))));
    // This maximum is stored as a part of a concat, which by itself would be halves.
    uint32_t maxima = max_pool(x[3]);
    uint32_t joined = LAYER(CONCAT, DESCRIPTOR(axis, 1), maxima, max_pool(x[0]));
    OUTPUT(BINARY(EQUAL, x[3], max_pool(maxima)));
    OUTPUT(BINARY(MUL, max_pool(joined), zero));
    COMPARE(exactly, "precision=fp16", "precision=fp16 schedule=local");
}
END_TEST

#define UNARY(op, x) network_unary(&network, CLF_UNARY_##op, x)

START_TEST(peaks_are_found_through_any_formula)
{
    network = network_start();
    uint32_t x[5];
    for (size_t i = 0; i < COUNT_OF(x); i++)
        x[i] = network_input(&network, drawn(FLOATS(1, 2, 20, 20), 1, 2));
    uint32_t one = network_constant(&network, TENSOR_OF(&network.arena, FLOATS(1), 1));
    uint32_t minus = network_constant(&network, TENSOR_OF(&network.arena, FLOATS(1), -1));
    OUTPUT(BINARY(EQUAL, x[0], BINARY(MUL, max_pool(max_pool(BINARY(MUL, x[0], minus))), minus)));
    OUTPUT(BINARY(EQUAL, BINARY(DIV, x[1], max_pool(max_pool(x[1]))), one));
    OUTPUT(BINARY(EQUAL, BINARY(MUL, x[2], x[0]), BINARY(MUL, max_pool(max_pool(x[2])), x[0])));
    OUTPUT(UNARY(SIGN, BINARY(SUB, x[3], max_pool(max_pool(x[3])))));
    OUTPUT(max_pool(max_pool(x[4]))); // for the host to compare
    COMPARE(exactly, "precision=fp16", "precision=fp16 schedule=local");
}
END_TEST

// Their sum is more than a float holds.
START_TEST(huge_equal_values_are_normalised_to_zero)
{
    static const int64_t lengths[] = {768, 20001};
    network = network_start();
    for (size_t i = 0; i < COUNT_OF(lengths); i++) {
        // What is drawn lies within a half's range.
        Tensor values = drawn(FLOATS(32), 1, 1000);
        Tensor rows = tensor_new(&network.arena, FLOATS(32, lengths[i]));
        for (int64_t at = 0; at < 32 * lengths[i]; at++)
            tensor_set(&rows, at, 3e35 * tensor_get(&values, at / lengths[i]));
        for (int64_t at = 0; at < lengths[i]; at++) tensor_set(&rows, at, FLT_MAX);
        OUTPUT(LAYER(NORMALIZATION, DESCRIPTOR(normalization, .axes = 2, .epsilon = 1e-5f),
                     network_input(&network, rows)));
    }
    COMPARE(exactly, EVERY_SCHEDULE);
}
END_TEST

START_TEST(an_infinity_or_a_nan_fills_its_normalised_row)
{
    static const int64_t lengths[] = {768, 20001};
    network = network_start();
    for (size_t i = 0; i < COUNT_OF(lengths); i++) {
        Tensor rows = TENSOR_OF(&network.arena, FLOATS(3, lengths[i]), 1);
        tensor_set(&rows, 5, INFINITY);
        tensor_set(&rows, lengths[i] + 700, NAN);
        OUTPUT(LAYER(NORMALIZATION, DESCRIPTOR(normalization, .axes = 2, .epsilon = 1e-5f),
                     network_input(&network, rows)));
    }
    COMPARE(exactly, "", "schedule=local");
}
END_TEST

// A CPU's product subtracts the mean itself, while it copies its left.
START_TEST(statistics_before_a_product_stay_floats_at_half_precision)
{
    enum { CHANNELS = 4, PIXELS = 5000 };
    network = network_start();
    uint32_t image = network_input(&network, drawn(FLOATS(1, CHANNELS, PIXELS), 2000, 2004));
    uint32_t group = LAYER(RESHAPE, DESCRIPTOR(shape, 2, {1, CHANNELS * (int64_t)PIXELS}), image);
    group = LAYER(NORMALIZATION, DESCRIPTOR(normalization, .axes = 2, .epsilon = 1e-5f), group);
    OUTPUT(network_matmul(&network, network_constant(&network, drawn(FLOATS(8, CHANNELS), 0, 1)),
                          LAYER(RESHAPE, DESCRIPTOR(shape, 2, {CHANNELS, PIXELS}), group)));
    COMPARE(((Tolerance){2e-3, .of_whole = true}), "precision=fp16");
}
END_TEST

// Each filter adds up to 0, so what is left of the image's large mean is rounding. In the second
// case the weights on one pixel also add up to more than a half holds.
START_TEST(halves_of_an_enlarged_image_meet_unrounded_weights)
{
    enum { SIDE = 16, CHANNELS = 8 };
    double unit = _i ? 32 : 0x1p-10, mean = _i ? 0x1p-4 : 200;
    network = network_start();
    Tensor weights = TENSOR_OF(&network.arena, INFO(CLF_TYPE_FLOAT16, 16, CHANNELS, 3, 3),
                               1001 * unit, 1003 * unit, -2004 * unit, 999 * unit, 1006 * unit,
                               -2004 * unit, -2000 * unit, 1999 * unit, 0);
    uint32_t x = LAYER(RESIZE,
                       DESCRIPTOR(resize, CLF_LAYOUT_NCHW, CLF_RESIZE_NEAREST,
                                  .target_height = 2L * SIDE, .target_width = 2L * SIDE),
                       FILLED(INFO(CLF_TYPE_FLOAT16, 1, CHANNELS, SIDE, SIDE), mean));
    OUTPUT(LAYER(CONVOLUTION_2D, DESCRIPTOR(convolution, CLF_LAYOUT_NCHW, .stride = {1, 1}), x,
                 network_constant(&network, weights)));
    COMPARE(exactly, EVERY_SCHEDULE);
}
END_TEST

// OpenCL allows exp 3 ulp, and the test's own bound is as many of the widest.
START_TEST(the_exponential_keeps_its_last_bits_far_from_zero)
{
    network = network_start();
    uint32_t x = network_input(&network, drawn(FLOATS(4096), -80, 80));
    OUTPUT(network_unary(&network, CLF_UNARY_EXP, x));
    COMPARE(((Tolerance){3 * 0x1p-23}), "precision=fp32", "precision=tf32");
}
END_TEST

TEST_MAIN(ONCE(long_reductions_do_not_drift), ONCE(a_mostly_flat_picture_is_normalised),
          ONCE(deep_products_do_not_drift), ONCE(attention_over_many_keys_does_not_drift),
          ONCE(rows_of_equal_values_are_normalised_to_zero), ONCE(a_refined_mean_stays_infinite),
          ONCE(an_infinity_stays_within_a_transposed_window),
          ONCE(peaks_equal_their_maxima_at_half_precision),
          ONCE(peaks_are_found_through_any_formula), ONCE(huge_equal_values_are_normalised_to_zero),
          ONCE(an_infinity_or_a_nan_fills_its_normalised_row),
          ONCE(statistics_before_a_product_stay_floats_at_half_precision),
          TIMES(halves_of_an_enlarged_image_meet_unrounded_weights, 2),
          ONCE(the_exponential_keeps_its_last_bits_far_from_zero))
