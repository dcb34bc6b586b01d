// What the sweeps seldom show of pooling: windows so large that they are taken along one axis after
// another, and an average's last bit.
#include "tests/support/comparison.h"
#include "tests/support/runner.h"
#include "tests/support/suite.h"

static const char *const schedules[] = {"schedule=cache guard=on", "schedule=local guard=on"};

// clang-format off
static const struct {
    clf_tensor_info input;
    clf_pooling_descriptor pooling;
    size_t kernels;
} cases[] = {
    {{CLF_TYPE_FLOAT32, 4, .shape = {2, 3, 17, 37}},
     {0, CLF_LAYOUT_NCHW, CLF_POOLING_MAX, .window = {13, 13}, {6, 6}, {6, 6}, {1, 1}}, 2},
    {{CLF_TYPE_FLOAT32, 4, .shape = {1, 30, 41, 8}},
     {0, CLF_LAYOUT_NHWC, CLF_POOLING_AVERAGE, CLF_ROUNDING_CEILING, CLF_PADDING_EXCLUDE,
      {14, 15}, {3, 7}, {0, 5}, {3, 2}}, 2},
    {{CLF_TYPE_FLOAT32, 5, .shape = {1, 2, 9, 8, 19}},
     {0, CLF_LAYOUT_NCDHW, CLF_POOLING_L2, .window = {5, 6, 7}, {2, 3, 6}, {2, 1, 5}, {1, 1, 1}, {1, 1, 2}}, 3},
    {{CLF_TYPE_FLOAT32, 5, .shape = {1, 2, 5, 15, 16}},
     {0, CLF_LAYOUT_NCDHW, CLF_POOLING_L2, .window = {1, 13, 13}, {0, 6, 6}, {0, 6, 6}, {2, 1, 1}}, 2},
    // Its first rows and last columns see only padding, and a map sets them to 0.
    {{CLF_TYPE_INT8, 4, .shape = {1, 2, 11, 20}},
     {0, CLF_LAYOUT_NCHW, CLF_POOLING_MAX, .window = {9, 11}, {10, 0}, {0, 13}, {1, 1}}, 3},
    // Windows that do not overlap share no work.
    {{CLF_TYPE_FLOAT32, 4, .shape = {1, 2, 26, 39}},
     {0, CLF_LAYOUT_NCHW, CLF_POOLING_AVERAGE, .window = {13, 13}, .stride = {13, 13}}, 1},
};
// clang-format on

static void pool(Network *network, Tensor input, clf_pooling_descriptor pooling)
{
    pooling.size = sizeof pooling;
    clf_layer_type type = input.info.rank == 5 ? CLF_LAYER_POOLING_3D : CLF_LAYER_POOLING_2D;
    network_output(network, NETWORK_LAYER(network, type, &pooling, network_input(network, input)));
}

static Outcome run_and_compare(Network *network, const char *options, double tolerance)
{
    Outcome expected = reference_outcome(network);
    return run_checked(network, options, &expected, (Tolerance){tolerance, .of_whole = true});
}

START_TEST(overlapping_windows_take_a_pass_for_each_axis)
{
    Network network = network_start();
    pool(&network, tensor_random(&network.arena, cases[_i].input, &network.stream, -100, 20),
         cases[_i].pooling);
    for (size_t i = 0; i < COUNT_OF(schedules); i++)
        ck_assert_uint_eq(run_and_compare(&network, schedules[i], 1e-5).kernels.count,
                          cases[_i].kernels);
    network_release(&network);
}
END_TEST

START_TEST(sums_between_passes_are_no_halves)
{
    Network network = network_start();
    pool(&network, tensor_random(&network.arena, cases[1].input, &network.stream, 3e4, 6e4),
         cases[1].pooling);
    run_and_compare(&network, "precision=fp16", 1e-3);
    network_release(&network);
}
END_TEST

// The last tile of rows overlaps the one before. If a row's place in its tile changed the rounding,
// the two would race. Whole numbers add up exactly, so only the quotient is rounded.
START_TEST(an_average_is_rounded_alike_wherever_it_lies_in_a_tile)
{
    Network network = network_start();
    Tensor x = tensor_new(&network.arena, INFO(CLF_TYPE_FLOAT32, 1, 1, 47, 16));
    for (int i = 0; i < 47 * 16; i++) tensor_set(&x, i, i * i % 101);
    pool(&network, x,
         (clf_pooling_descriptor){0,
                                  CLF_LAYOUT_NCHW,
                                  CLF_POOLING_AVERAGE,
                                  CLF_ROUNDING_FLOOR,
                                  CLF_PADDING_EXCLUDE,
                                  {3, 1},
                                  {1, 0},
                                  {1, 0},
                                  {1, 1}});
    for (size_t i = 0; i < COUNT_OF(schedules); i++) run_and_compare(&network, schedules[i], 0);
    network_release(&network);
}
END_TEST

TEST_MAIN(FOR_EACH(overlapping_windows_take_a_pass_for_each_axis, cases),
          ONCE(sums_between_passes_are_no_halves),
          ONCE(an_average_is_rounded_alike_wherever_it_lies_in_a_tile))
