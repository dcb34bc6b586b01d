// What the planner makes of layers on images: windows in their products' kernels, lefts that are
// scaled, enlarged or copied, and global poolings. The sweeps check the values.
#include "opencl/tune/measurement.h"
#include "tests/compiler/planning.h"

#define FLOATS(...) INFO(CLF_TYPE_FLOAT32, __VA_ARGS__)

static uint32_t convolve(Network *network, uint32_t x, int64_t outputs, uint32_t taps,
                         uint32_t stride, uint32_t groups)
{
    int64_t inputs = network_info(network, x).shape[1] / groups;
    Tensor weights = TENSOR_OF(&network->arena, FLOATS(outputs, inputs, taps, taps), 1);
    return NETWORK_LAYER(network, CLF_LAYER_CONVOLUTION_2D,
                         DESCRIPTOR(convolution, CLF_LAYOUT_NCHW, .groups = groups,
                                    .pad_before = {taps / 2, taps / 2},
                                    .pad_after = {taps / 2, taps / 2}, .stride = {stride, stride}),
                         x, network_constant(network, weights));
}

static uint32_t relu(Network *network, uint32_t x)
{
    return network_activation(network, CLF_ACTIVATION_RELU, x, 0, 0);
}

// As inside a network: a product has stored it.
static uint32_t inner_image(Network *network, int64_t batch, int64_t channels, int64_t side)
{
    uint32_t x = network_input(network, (Tensor){FLOATS(batch, 8, side, side)});
    return convolve(network, x, channels, 1, 1, 1);
}

static const Plan *plan_for(Network *network, Schedule schedule)
{
    Target target = typical_target(schedule, PRECISION_FP16);
    return plan_network(network, &target);
}

static const struct {
    int64_t batch, side;
    uint32_t stride;
    Schedule schedule;
    bool has_other_reader, is_fused;
} blocks[] = {
    {32, 56, 1, SCHEDULE_WGMMA, false, true}, {32, 112, 2, SCHEDULE_WGMMA, false, true},
    {1, 14, 1, SCHEDULE_WGMMA, false, true},  {8, 56, 2, SCHEDULE_LOCAL, false, true},
    {32, 56, 1, SCHEDULE_WGMMA, true, false}, {32, 56, 1, SCHEDULE_REGISTERS, false, false},
    {1, 56, 1, SCHEDULE_CACHE, false, false},
};

START_TEST(a_depthwise_convolution_runs_in_the_product_before_it)
{
    enum { NARROW = 24, WIDE = 144 };
    Network network = network_start();
    uint32_t x = inner_image(&network, blocks[_i].batch, NARROW, blocks[_i].side);
    x = relu(&network, convolve(&network, x, WIDE, 1, 1, 1));
    if (blocks[_i].has_other_reader) network_output(&network, x);
    x = relu(&network, convolve(&network, x, WIDE, 3, blocks[_i].stride, WIDE));
    network_output(&network, convolve(&network, x, NARROW, 1, 1, 1));
    const Plan *plan = plan_for(&network, blocks[_i].schedule);
    ck_assert_uint_eq(plan->kernels.count, blocks[_i].is_fused ? 3 : 4);
    ck_assert_int_eq(plan->kernels.items[1].problem.window.span, blocks[_i].is_fused ? 9 : 0);
    network_release(&network);
}
END_TEST

// The planner also weighs fewer rows, and with those a tile that holds the window seems too tall.
static const struct {
    int64_t side;
    uint32_t taps;
} large_windows[] = {{10, 9}, {12, 9}, {13, 13}, {17, 13}};

START_TEST(a_large_window_joins_a_product_whose_rows_change)
{
    enum { CHANNELS = 64 };
    int64_t side = large_windows[_i / 2].side;
    uint32_t taps = large_windows[_i / 2].taps;
    Network network = network_start();
    uint32_t x = network_input(&network, (Tensor){FLOATS(1, CHANNELS, side, side)});
    clf_builder_set_symbols(network.builder, x, (clf_symbol[]){0, 0, 1, 2});
    x = convolve(&network, x, CHANNELS, 1, 1, 1);
    network_output(&network, convolve(&network, x, CHANNELS, taps, 1, CHANNELS));
    const Plan *plan = plan_for(&network, _i % 2 ? SCHEDULE_WGMMA_EMULATED : SCHEDULE_WGMMA);
    const Launch *last = &plan->kernels.items[plan->kernels.count - 1];
    if (_i % 2) ck_assert_int_eq(last->problem.window.span, (int64_t)taps * taps);
    ck_assert_int_ge(last->tiling.rows, last->problem.window.span);
    network_release(&network);
}
END_TEST

// Each has 128 sums in a work-item, and so little local memory that registers limit how many
// work-groups share a compute unit. The tuner tries them.
static const Tiling large_tiles[] = {{ATOM_WGMMA, 128, 256, 32, 64, 256, 1, 1, 1},
                                     {ATOM_WGMMA, 128, 128, 32, 128, 128, 1, 1, 1},
                                     {ATOM_MMA, 128, 128, 32, 64, 64, 1, 1, 1}};

START_TEST(a_window_leaves_the_product_registers_for_its_sums)
{
    enum { UNIT_REGISTERS = 65536, FEWEST_FOR_PTXAS = 154, NARROW = 32, WIDE = 256 };
    static const char directive[] = "SHARE_UNIT_AMONG(";
    Network network = network_start();
    uint32_t x = convolve(&network, inner_image(&network, 128, NARROW, 56), WIDE, 1, 1, 1);
    network_output(&network, convolve(&network, x, WIDE, 3, 2, WIDE));
    Target target = typical_target(SCHEDULE_WGMMA, PRECISION_FP16);
    Measurement trial = {target.schedule, plan_network(&network, &target)->kernels.items[1].problem,
                         large_tiles[_i]};
    ck_assert_int_eq(trial.problem.window.span, 9);
    target.trial = &trial;
    target.trial_count = 1;
    const Code *code = &plan_network(&network, &target)->kernels.items[1].code;
    long groups = strtol(strstr(code->text, directive) + strlen(directive), NULL, 10);
    ck_assert_int_ge(UNIT_REGISTERS / groups / code->group_size, FEWEST_FOR_PTXAS);
    network_release(&network);
}
END_TEST

// Each is [batch, height, width] under 3 x 3 taps with their padding.
static const struct {
    int64_t batch, side, stride;
    int rows;
    int pixels[3];
    int64_t count;
} patches[] = {
    {32, 56, 1, 256, {1, 16, 16}, 32L * 16},
    {1, 14, 1, 256, {1, 14, 14}, 1},
    {10, 7, 1, 256, {5, 7, 7}, 2},
    {1, 112, 2, 256, {1, 15, 17}, 8L * 7},
};

START_TEST(patches_are_as_few_as_the_tile_allows)
{
    int64_t side = patches[_i].side, stride = patches[_i].stride;
    AxisSizes line = {side, side / stride, stride, 3, true};
    WindowSizes window = {3, {{patches[_i].batch, patches[_i].batch, 1, 1, true}, line, line}, 9};
    Target target = typical_target(SCHEDULE_WGMMA, PRECISION_FP16);
    Tiling tiling = {ATOM_WGMMA, patches[_i].rows, 32, 32, patches[_i].rows, 32, 1, 1, 1};
    Patch patch = patch_for(&target, &window, &tiling);
    ck_assert_int_eq(patch.count, patches[_i].count);
    ck_assert_mem_eq(patch.pixels, patches[_i].pixels, sizeof patches[_i].pixels);
}
END_TEST

static const struct {
    int64_t outputs;
    size_t kernels;
} scaled[] = {{40, 4}, {1024, 5}};

START_TEST(a_narrow_product_scales_its_own_left)
{
    Network network = network_start();
    uint32_t x = inner_image(&network, 8, 96, 28);
    uint32_t means = NETWORK_LAYER(&network, CLF_LAYER_REDUCE,
                                   DESCRIPTOR(reduce, CLF_REDUCE_MEAN, 0xC, true), x);
    x = network_binary(&network, CLF_BINARY_MUL, x, convolve(&network, means, 96, 1, 1, 1));
    network_output(&network, convolve(&network, x, scaled[_i].outputs, 1, 1, 1));
    ck_assert_uint_eq(plan_for(&network, SCHEDULE_WGMMA)->kernels.count, scaled[_i].kernels);
    network_release(&network);
}
END_TEST

START_TEST(taps_on_one_repeated_pixel_share_a_product)
{
    enum { SIDE = 32, CHANNELS = 64 };
    Network network = network_start();
    uint32_t x = NETWORK_LAYER(&network, CLF_LAYER_RESIZE,
                               DESCRIPTOR(resize, CLF_LAYOUT_NCHW, CLF_RESIZE_NEAREST,
                                          .target_height = 2L * SIDE, .target_width = 2L * SIDE),
                               inner_image(&network, 1, CHANNELS, SIDE));
    network_output(&network, convolve(&network, x, CHANNELS, 3, 1, 1));
    const Plan *plan = plan_for(&network, _i ? SCHEDULE_WGMMA : SCHEDULE_CACHE);
    ck_assert_uint_eq(plan->kernels.count, 2);
    ck_assert_int_eq(plan->kernels.items[1].problem.depth, 4L * CHANNELS);
    network_release(&network);
}
END_TEST

START_TEST(an_input_whose_channels_lie_first_is_copied_for_its_taps)
{
    uint32_t taps = _i ? 3 : 1;
    Network network = network_start();
    uint32_t x = network_input(&network, (Tensor){FLOATS(4, 256, 64, 64)});
    network_output(&network, convolve(&network, x, 16, taps, 1, 1));
    const Plan *plan = plan_for(&network, SCHEDULE_WGMMA);
    ck_assert_int_eq(plan->kernels.items[plan->kernels.count - 1].problem.is_gathered[0], !_i);
    network_release(&network);
}
END_TEST

// Each share is whole lines of the image, and leaves a sum for each channel in scratch memory.
START_TEST(a_global_pooling_has_no_more_shares_than_lines)
{
    enum { SIDE = 1024, CHANNELS = 32 };
    int64_t lines = _i / 2 ? 2 * SIDE : SIDE; // A side that changes is planned for its size class.
    Network network = network_start();
    uint32_t x = network_input(&network, (Tensor){FLOATS(1, SIDE, SIDE, CHANNELS)});
    if (_i / 2) clf_builder_set_symbols(network.builder, x, (clf_symbol[]){0, 1, 2, 0});
    network_output(&network, NETWORK_LAYER(&network, CLF_LAYER_REDUCE,
                                           DESCRIPTOR(reduce, CLF_REDUCE_MEAN, .axes = 6), x));
    const Plan *plan = plan_for(&network, _i % 2 ? SCHEDULE_WGMMA : SCHEDULE_CACHE);
    int64_t shares = plan->scratch_bytes / CHANNELS / (int64_t)sizeof(float);
    ck_assert_int_gt(shares, 1);
    ck_assert_int_le(shares, lines);
    network_release(&network);
}
END_TEST

TEST_MAIN(TIMES(a_global_pooling_has_no_more_shares_than_lines, 4),
          FOR_EACH(a_depthwise_convolution_runs_in_the_product_before_it, blocks),
          TIMES(a_large_window_joins_a_product_whose_rows_change, 2 * COUNT_OF(large_windows)),
          FOR_EACH(a_window_leaves_the_product_registers_for_its_sums, large_tiles),
          FOR_EACH(patches_are_as_few_as_the_tile_allows, patches),
          FOR_EACH(a_narrow_product_scales_its_own_left, scaled),
          TIMES(taps_on_one_repeated_pixel_share_a_product, 2),
          TIMES(an_input_whose_channels_lie_first_is_copied_for_its_taps, 2))
