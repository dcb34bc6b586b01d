// Shapes for which kernels walk in an unusual order, and which the sweeps seldom draw. Each is
// checked against CpuRef.
#include "tests/support/comparison.h"
#include "tests/support/runner.h"
#include "tests/support/suite.h"

#include <string.h>

#define FLOATS(...) INFO(CLF_TYPE_FLOAT32, __VA_ARGS__)
#define LAYER(type, ...) NETWORK_LAYER(&network, CLF_LAYER_##type, __VA_ARGS__)

static Network network;

static uint32_t input(clf_tensor_info info, uint32_t varying)
{
    info.varying = varying;
    return network_input(&network, tensor_random(&network.arena, info, &network.stream, -1, 1));
}

static uint32_t weights(clf_tensor_info info)
{
    return network_constant(&network, tensor_random(&network.arena, info, &network.stream, -1, 1));
}

// How many of the kernels walk in the order that a test is about.
static size_t count_walks(const Outcome *outcome, const char *order)
{
    size_t count = 0;
    for (size_t i = 0; i < outcome->kernels.count; i++)
        count += strstr(outcome->kernels.items[i].schedule, order) != NULL;
    return count;
}

static void compare(uint32_t output, const char *order, size_t walks, const char *const *options)
{
    network_output(&network, output);
    Outcome expected = reference_outcome(&network);
    for (; *options; options++) {
        Outcome actual =
            run_checked(&network, *options, &expected, (Tolerance){1e-4, .of_whole = true});
        if (order) ck_assert_uint_eq(count_walks(&actual, order), walks);
    }
    network_release(&network);
}

#define COMPARE_WALKS(output, order, walks, ...) \
    compare(output, order, walks, (const char *[]){__VA_ARGS__, NULL})
#define COMPARE(output, ...) COMPARE_WALKS(output, NULL, 0, __VA_ARGS__)

// Each kind of kernel comes twice in a row, and so once backwards.
START_TEST(large_kernels_walk_backwards)
{
    const void *pooling =
        DESCRIPTOR(pooling, CLF_LAYOUT_NHWC, CLF_POOLING_MAX, .window = {2, 2}, .stride = {1, 1});
    network = network_start();
    uint32_t x = input(FLOATS(3, 66, 701, 24), _i ? 1 << 1 : 0);
    for (int i = 0; i < 2; i++) x = LAYER(POOLING_2D, pooling, x);
    for (int i = 0; i < 2; i++) x = network_matmul(&network, x, weights(FLOATS(24, 24)));
    for (int i = 0; i < 2; i++)
        x = LAYER(NORMALIZATION, DESCRIPTOR(normalization, .axes = 8U >> i, .epsilon = 1), x);
    COMPARE_WALKS(x, "backwards", 3, "schedule=local guard=on");
}
END_TEST

// Columns and rows end inside a tile, and the last band is narrower for some of the tilings.
START_TEST(a_product_with_large_weights_walks_in_bands)
{
    network = network_start();
    uint32_t x = input(FLOATS(150, 300), (uint32_t)_i);
    COMPARE_WALKS(network_matmul(&network, x, weights(FLOATS(300, 14401))), "in bands", 1,
                  "schedule=local guard=on", "schedule=local guard=on tiling_seed=1",
                  "schedule=registers guard=on");
}
END_TEST

START_TEST(a_few_large_planes_are_shared_out_more_finely)
{
    network = network_start();
    uint32_t x = input(FLOATS(1, _i ? 27 : 70, 31, 12), 0);
    COMPARE(LAYER(REDUCE, DESCRIPTOR(reduce, CLF_REDUCE_MEAN, 1 << 1 | 1 << 2, true), x),
            "schedule=local guard=on");
}
END_TEST

// A GPU starts a row's other loads early, but this one has to wait for the mean.
START_TEST(a_rows_result_decides_what_is_loaded)
{
    network = network_start();
    uint32_t x = input(FLOATS(40, 256), 0);
    uint32_t zero = network_constant(&network, TENSOR_OF(&network.arena, FLOATS(1), 0));
    uint32_t mean = LAYER(REDUCE, DESCRIPTOR(reduce, CLF_REDUCE_MEAN, 1 << 1, true), x);
    uint32_t is_low = network_binary(&network, CLF_BINARY_LESS, mean, zero);
    COMPARE(LAYER(SELECT, NULL, is_low, input(FLOATS(40, 256), 0), zero),
            "schedule=local guard=on");
}
END_TEST

static const struct {
    uint32_t taps, stride, padding, outputs;
} first_convolutions[] = {{3, 2, 1, 32}, {7, 2, 3, 20}, {4, 4, 0, 24}, {8, 8, 0, 520}};

START_TEST(an_image_of_three_planes_is_summed_along_its_rows)
{
    uint32_t taps = first_convolutions[_i].taps, stride = first_convolutions[_i].stride,
             padding = first_convolutions[_i].padding;
    network = network_start();
    uint32_t y =
        LAYER(CONVOLUTION_2D,
              DESCRIPTOR(convolution, CLF_LAYOUT_NCHW, .stride = {stride, stride},
                         .pad_before = {padding, padding}, .pad_after = {padding, padding}),
              input(FLOATS(2, 3, 25, 32), 0),
              weights(FLOATS(first_convolutions[_i].outputs, 3, taps, taps)));
    COMPARE(y, "schedule=cache guard=on", "schedule=local guard=on",
            "schedule=wgmma-emulated guard=on");
}
END_TEST

// No share fits its row evenly. The normalisation takes two kernels for its statistics. The
// softmax's two reductions, and the two that find a maximum's index, each become two.
START_TEST(a_long_row_is_reduced_in_shares)
{
    network = network_start();
    uint32_t x = input(FLOATS(1, 3, 101, 233), _i % 2 ? 1 << 2 : 0);
    x = LAYER(NORMALIZATION, DESCRIPTOR(normalization, .axes = 14, .epsilon = 1), x);
    uint32_t line = input(FLOATS(1, 70001), _i % 2 ? 1 << 1 : 0);
    uint32_t index = LAYER(ARG_MIN_MAX, DESCRIPTOR(arg_min_max, .axis = 1), line);
    uint32_t shares = LAYER(SOFTMAX, DESCRIPTOR(softmax, .beta = 1, .axis = 1), line);
    shares = network_binary(&network, CLF_BINARY_MUL, shares,
                            network_cast(&network, index, CLF_TYPE_FLOAT32));
    network_output(&network, shares);
    if (_i < 2)
        COMPARE_WALKS(x, "row,", 10, "schedule=registers guard=on");
    else
        COMPARE(x, "schedule=cache guard=on");
}
END_TEST

// A group normalisation as exporters write it, of an image whose channels are last.
START_TEST(a_groups_channels_are_read_as_vectors)
{
    network = network_start();
    uint32_t x =
        LAYER(TRANSPOSE, DESCRIPTOR(transpose, {0, 3, 1, 2}), input(FLOATS(2, 5, 7, 12), 0));
    x = network_to_shape(&network, CLF_LAYER_RESHAPE, x, FLOATS(2, 3, 4 * 35));
    x = LAYER(NORMALIZATION, DESCRIPTOR(normalization, .axes = 4, .epsilon = 1), x);
    x = network_to_shape(&network, CLF_LAYER_RESHAPE, x, FLOATS(2, 12, 5, 7));
    x = network_binary(&network, CLF_BINARY_MUL, x, weights(FLOATS(12, 1, 1)));
    COMPARE_WALKS(LAYER(TRANSPOSE, DESCRIPTOR(transpose, {0, 2, 3, 1}), x), "4 wide along", 1,
                  "schedule=cache guard=on", "schedule=local guard=on");
}
END_TEST

// Along a plane of odd sides, and across an odd number of columns, of one matrix and of several.
START_TEST(a_cpu_reduces_odd_shapes_in_vectors)
{
    network = network_start();
    uint32_t x = input(_i ? FLOATS(_i, 9, 37) : FLOATS(2, 7, 9), 0);
    x = LAYER(NORMALIZATION, DESCRIPTOR(normalization, .axes = _i ? 2 : 6, .epsilon = 1), x);
    COMPARE_WALKS(x, "row, 1 wide", 0, "schedule=cache guard=on");
}
END_TEST

// A global pooling of an image whose channels are last.
START_TEST(a_cpu_sums_long_columns_in_shares)
{
    network = network_start();
    uint32_t x = input(FLOATS(2, 1031, 29, 37), _i ? 1 << 1 : 0);
    x = LAYER(TRANSPOSE, DESCRIPTOR(transpose, {0, 3, 1, 2}), x);
    COMPARE_WALKS(LAYER(REDUCE, DESCRIPTOR(reduce, CLF_REDUCE_MEAN, .axes = 12), x), "wide across",
                  2, "schedule=cache guard=on");
}
END_TEST

// The image is copied with its channels last, and the columns fit one vector or need two.
START_TEST(a_cpu_turns_planes_once_for_all_taps)
{
    network = network_start();
    uint32_t x = input(FLOATS(1, 19, 85, 83), 0);
    x = LAYER(CONVOLUTION_2D,
              DESCRIPTOR(convolution, CLF_LAYOUT_NCHW, .stride = {1, 1}, .pad_before = {1, 1}), x,
              weights(FLOATS(_i ? 17 : 3, 19, 3, 3)));
    COMPARE_WALKS(x, "map", 1, "schedule=cache guard=on");
}
END_TEST

// The first pass widens the input's lines, and the second blends them.
START_TEST(a_cpu_enlarges_in_two_passes)
{
    network = network_start();
    uint32_t x = LAYER(RESIZE,
                       DESCRIPTOR(resize, CLF_LAYOUT_NCHW, CLF_RESIZE_BILINEAR, .target_height = 50,
                                  .target_width = 70),
                       input(FLOATS(1, 3, 11, 13), 0));
    COMPARE_WALKS(x, "map", 2, "schedule=cache guard=on");
}
END_TEST

TEST_MAIN(ONCE(a_groups_channels_are_read_as_vectors), ONCE(a_cpu_enlarges_in_two_passes),
          TIMES(a_cpu_reduces_odd_shapes_in_vectors, 3),
          TIMES(a_cpu_sums_long_columns_in_shares, 2),
          TIMES(a_cpu_turns_planes_once_for_all_taps, 2), TIMES(large_kernels_walk_backwards, 2),
          TIMES(a_product_with_large_weights_walks_in_bands, 2),
          TIMES(a_few_large_planes_are_shared_out_more_finely, 2),
          ONCE(a_rows_result_decides_what_is_loaded), TIMES(a_long_row_is_reduced_in_shares, 3),
          FOR_EACH(an_image_of_three_planes_is_summed_along_its_rows, first_convolutions))
