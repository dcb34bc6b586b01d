// Quantised networks: that their products take words of bytes, and that nothing wider is stored.
// The sweeps check the values.
#include "tests/compiler/planning.h"

#include <string.h>

enum { SIDE = 28, CHANNELS = 64, ROWS = 256, DEPTH = 512 };

static Network network;

static uint32_t filled(clf_tensor_info info, double value)
{
    Tensor tensor = tensor_new(&network.arena, info);
    for (int64_t i = 0; i < clf_tensor_elements(&info); i++) tensor_set(&tensor, i, value);
    return network_constant(&network, tensor);
}

// With a scale and a zero point for each index of the first axis, or with one for all.
static uint32_t convert(clf_layer_type type, uint32_t x, clf_data_type codes, int zero,
                        int64_t count)
{
    return NETWORK_LAYER(&network, type, DESCRIPTOR(axis, 0), x,
                         filled(INFO(CLF_TYPE_FLOAT32, count), 0.01),
                         filled(INFO(codes, count), zero));
}

static uint32_t through_codes(uint32_t x, int zero)
{
    x = convert(CLF_LAYER_QUANTIZE, x, CLF_TYPE_INT8, zero, 1);
    return convert(CLF_LAYER_DEQUANTIZE, x, CLF_TYPE_INT8, zero, 1);
}

static uint32_t weights(clf_tensor_info info, int zero)
{
    return convert(CLF_LAYER_DEQUANTIZE, filled(info, 1), info.type, zero, info.shape[0]);
}

static uint32_t input(clf_tensor_info info)
{
    return network_input(&network, tensor_new(&network.arena, info));
}

static uint32_t convolve(uint32_t x, int64_t taps, uint32_t groups)
{
    uint32_t pad = (uint32_t)taps / 2;
    int64_t inputs = network_info(&network, x).shape[1] / groups;
    return NETWORK_LAYER(&network, CLF_LAYER_CONVOLUTION_2D,
                         DESCRIPTOR(convolution, CLF_LAYOUT_NCHW, .groups = groups,
                                    .stride = {1, 1}, .pad_before = {pad, pad},
                                    .pad_after = {pad, pad}),
                         x, weights(INFO(CLF_TYPE_INT8, CHANNELS, inputs, taps, taps), 0));
}

static const Plan *plan_for(Schedule schedule, ByteDots dots)
{
    Target target = typical_target(schedule, PRECISION_FP32);
    target.byte_dots = dots;
    target.splitting = false;
    return plan_network(&network, &target);
}

static int64_t largest_buffer(const Plan *plan, BufferKind kind)
{
    int64_t bytes = 0;
    for (const PlanBuffer *each = plan->buffers.items;
         each < plan->buffers.items + plan->buffers.count; each++)
        if (each->kind == kind && each->used_by_runs) bytes = max_of(bytes, each->bytes.value);
    return bytes;
}

static size_t count_holding(const Plan *plan, const char *text)
{
    size_t count = 0;
    for (size_t i = 0; i < plan->kernels.count; i++)
        count += strstr(plan->kernels.items[i].code.text, text) != NULL;
    return count;
}

// A stem of three channels, and a residual block with a depthwise and a padded convolution.
static void add_blocks(void)
{
    network = network_start();
    uint32_t x = through_codes(input(INFO(CLF_TYPE_FLOAT32, 8, 3, SIDE, SIDE)), 3);
    x = through_codes(convolve(x, 3, 1), INT8_MIN);
    uint32_t y = through_codes(convolve(x, 1, 1), INT8_MIN);
    y = through_codes(convolve(y, 3, CHANNELS), 5);
    y = through_codes(convolve(y, 3, 1), -2);
    y = network_binary(&network, CLF_BINARY_ADD, x, y);
    network_output(&network, convert(CLF_LAYER_QUANTIZE, y, CLF_TYPE_INT8, 0, 1));
}

static const struct {
    Schedule schedule;
    ByteDots dots;
    const char *instruction;
} devices[] = {{SCHEDULE_CACHE, BYTE_DOTS_QUADS, "quad_dot_int"},
               {SCHEDULE_CACHE, BYTE_DOTS_PAIRS, "wide_dot_int"},
               {SCHEDULE_MMA, BYTE_DOTS_NONE, "MMA_BYTES"},
               {SCHEDULE_WGMMA, BYTE_DOTS_NONE, "MMA_BYTES"}};

START_TEST(each_convolution_is_one_kernel_from_bytes_to_bytes)
{
    add_blocks();
    const Plan *plan = plan_for(devices[_i].schedule, devices[_i].dots);
    // On a GPU the depthwise one even runs in the kernel before it.
    ck_assert_uint_eq(plan->kernels.count, devices[_i].schedule == SCHEDULE_CACHE ? 5 : 4);
    ck_assert_uint_eq(count_holding(plan, devices[_i].instruction), 3);
    ck_assert_uint_eq(count_holding(plan, "word_int"), 1); // that of the stem's three channels
    ck_assert_int_eq(largest_buffer(plan, BUFFER_SCRATCH), 8L * CHANNELS * SIDE * SIDE);
    ck_assert_int_le(largest_buffer(plan, BUFFER_PREPARED), 10L * CHANNELS * CHANNELS);
    ck_assert_int_eq(largest_buffer(plan, BUFFER_CONSTANT), 0);
    if (devices[_i].schedule != SCHEDULE_CACHE)
        ck_assert_uint_eq(count_holding(plan, "copy_chunk_or_fill"), 1);
    network_release(&network);
}
END_TEST

START_TEST(without_the_instructions_floats_are_multiplied)
{
    add_blocks();
    ck_assert_uint_eq(count_holding(plan_for(SCHEDULE_CACHE, BYTE_DOTS_NONE), "dot_int"), 0);
    ck_assert_uint_eq(count_holding(plan_for(SCHEDULE_LOCAL, BYTE_DOTS_NONE), "dot_int"), 0);
    network_release(&network);
}
END_TEST

static const int weight_zeros[] = {128, 77};

// Unsigned weights around 128 are signed ones around 0. Any other zero point needs the rows' sums.
START_TEST(siblings_share_one_product_and_one_kernel_of_row_sums)
{
    network = network_start();
    uint32_t x = through_codes(input(INFO(CLF_TYPE_FLOAT32, ROWS, DEPTH)), 9);
    for (int i = 0; i < 3; i++)
        network_output(
            &network,
            NETWORK_LAYER(&network, CLF_LAYER_BATCH_MATMUL, DESCRIPTOR(batch_matmul, false, true),
                          x, weights(INFO(CLF_TYPE_UINT8, CHANNELS, DEPTH), weight_zeros[_i])));
    ck_assert_uint_eq(plan_for(SCHEDULE_WGMMA, BYTE_DOTS_NONE)->kernels.count, 2 + (size_t)_i);
    network_release(&network);
}
END_TEST

START_TEST(a_quantised_table_is_gathered_from_as_it_is)
{
    network = network_start();
    network_output(&network, NETWORK_LAYER(&network, CLF_LAYER_GATHER, DESCRIPTOR(axis, 0),
                                           weights(INFO(CLF_TYPE_INT8, ROWS, DEPTH), 0),
                                           input(INFO(CLF_TYPE_INT32, 7))));
    const Plan *plan = plan_for(SCHEDULE_CACHE, BYTE_DOTS_NONE);
    ck_assert_int_eq(largest_buffer(plan, BUFFER_CONSTANT), (int64_t)ROWS * DEPTH);
    ck_assert_int_eq(largest_buffer(plan, BUFFER_PREPARED), 0);
    network_release(&network);
}
END_TEST

TEST_MAIN(FOR_EACH(each_convolution_is_one_kernel_from_bytes_to_bytes, devices),
          ONCE(without_the_instructions_floats_are_multiplied),
          FOR_EACH(siblings_share_one_product_and_one_kernel_of_row_sums, weight_zeros),
          ONCE(a_quantised_table_is_gathered_from_as_it_is))
