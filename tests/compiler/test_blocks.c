// Quantised weights: that they stay packed however they are read, and the forms that decode them.
#include "base/half.h"
#include "host-stub/verify/networks/blocks.h"
#include "tests/compiler/planning.h"
#include "tests/support/comparison.h"
#include "tests/support/runner.h"
#include "tests/support/suite.h"

#include <math.h>

#define FLOATS(...) INFO(CLF_TYPE_FLOAT32, __VA_ARGS__)

enum { COLUMNS = 256, DEPTH = 1024 };

static Network network;
static double raw_bytes;

static void start(void)
{
    network = network_start();
    raw_bytes = 0;
}

static uint32_t blocks(clf_block_format format, clf_tensor_info decoded)
{
    Tensor tensor = random_blocks(&network.arena, format, decoded, &network.stream, 0.03);
    raw_bytes += (double)clf_tensor_bytes(&tensor.info);
    return network_constant(&network, tensor);
}

static uint32_t decode(clf_block_format format, uint32_t bytes)
{
    return NETWORK_LAYER(&network, CLF_LAYER_DECODE_BLOCKS, DESCRIPTOR(blocks, format, true),
                         bytes);
}

static uint32_t matrix(clf_block_format format)
{
    return decode(format, blocks(format, FLOATS(COLUMNS, DEPTH)));
}

static uint32_t input(clf_tensor_info info)
{
    return network_input(&network, tensor_new(&network.arena, info));
}

static uint32_t gather(uint32_t table, clf_tensor_info indices)
{
    return NETWORK_LAYER(&network, CLF_LAYER_GATHER, DESCRIPTOR(axis, 0), table, input(indices));
}

static void multiply(uint32_t x, uint32_t y)
{
    network_output(&network, NETWORK_LAYER(&network, CLF_LAYER_BATCH_MATMUL,
                                           DESCRIPTOR(batch_matmul, false, true), x, y));
}

static const Schedule schedules[] = {SCHEDULE_CACHE, SCHEDULE_REGISTERS, SCHEDULE_LOCAL,
                                     SCHEDULE_MMA, SCHEDULE_WGMMA};

// It fails unless the weights, and all scratch memory too, are about as large as the blocks.
static const Plan *packed_plan(Schedule schedule)
{
    Target target = typical_target(schedule, PRECISION_FP32);
    const Plan *plan = plan_network(&network, &target);
    double weights = 0;
    for (size_t i = 0; i < plan->buffers.count; i++) {
        const PlanBuffer *buffer = &plan->buffers.items[i];
        bool has_sums = false; // of a split product
        for (const Launch *kernel = plan->kernels.items;
             kernel < plan->kernels.items + plan->kernels.count; kernel++)
            has_sums |= kernel->tiling.split > 1 && kernel->workspace == i;
        if (buffer->kind == BUFFER_SCRATCH && !has_sums)
            ck_assert_int_lt(buffer->bytes.value, (int64_t)sizeof(float) * COLUMNS * DEPTH);
        if (buffer->used_by_runs &&
            (buffer->kind == BUFFER_CONSTANT || buffer->kind == BUFFER_PREPARED))
            weights += (double)buffer->bytes.value;
    }
    ck_assert_double_ge(weights, raw_bytes);
    ck_assert_double_le(weights, 1.1 * raw_bytes);
    return plan;
}

static const Launch *last_kernel(const Plan *plan)
{
    return &plan->kernels.items[plan->kernels.count - 1];
}

static uint64_t weights_key(const Plan *plan)
{
    uint64_t key = 0;
    for (size_t i = 0; i < plan->buffers.count; i++)
        if (plan->buffers.items[i].kind == BUFFER_PREPARED) key ^= plan->buffers.items[i].key;
    return key;
}

START_TEST(one_copy_of_about_the_raw_size_serves_any_rows)
{
    static const int64_t row_counts[] = {1, 5, 64};
    for (clf_block_format format = 0; format < BLOCK_FORMAT_COUNT; format++) {
        uint64_t key = 0;
        for (size_t i = 0; i < COUNT_OF(row_counts); i++) {
            start();
            uint32_t weights = matrix(format);
            multiply(input(FLOATS(row_counts[i], DEPTH)), weights);
            const Plan *plan = packed_plan(schedules[_i]);
            if (!i) key = weights_key(plan);
            ck_assert(key && weights_key(plan) == key);
            network_release(&network);
        }
    }
}
END_TEST

START_TEST(a_token_takes_integer_dots_and_a_prompt_tensor_cores)
{
    enum { WIDE = 4096 };
    for (int64_t rows = 1; rows <= 64; rows *= 64) {
        start();
        multiply(input(FLOATS(rows, DEPTH)),
                 decode(CLF_BLOCKS_Q4_K, blocks(CLF_BLOCKS_Q4_K, FLOATS(WIDE, DEPTH))));
        const Launch *product = last_kernel(packed_plan(SCHEDULE_WGMMA));
        ck_assert_int_eq(product->tiling.streamed, rows == 1);
        ck_assert_int_eq(product->tiling.atom == ATOM_DOT, rows == 1);
        ck_assert(rows == 1 || !product->problem.is_gathered[0]);
        network_release(&network);
    }
}
END_TEST

// They have one plane, and several, and a float for a scale; and the last tiles are ragged in both
// directions.
static const clf_block_format swapped_formats[] = {CLF_BLOCKS_Q4_0, CLF_BLOCKS_Q6_K,
                                                   CLF_BLOCKS_N4_ZERO};

static void check_swapped(void)
{
    setenv("POCL_MAX_PTHREAD_COUNT", "1", 1); // One compute unit takes large tiles.
    setenv("POCL_CPU_MAX_CU_COUNT", "1", 1);
    Outcome actual, expected = reference_outcome(&network);
    Runner runner;
    ASSERT_OK(runner_open(&runner, "ClFuse", "schedule=wgmma-emulated guard=on", &error));
    ASSERT_OK(runner_run(&runner, &network, &actual, &error));
    const char *form = actual.kernels.items[actual.kernels.count - 1].schedule;
    ck_assert_msg(!runner_is_on_pocl(&runner) || strstr(form, "swapped"), "%s", form);
    runner_close(&runner);
    assert_outputs_match(&actual, &expected, (Tolerance){2e-3, .of_whole = true}, form);
    network_release(&network);
}

START_TEST(wgmma_decodes_weights_into_its_registers)
{
    start();
    Tensor x = tensor_random(&network.arena, FLOATS(250, 256), &network.stream, -1, 1);
    clf_block_format format = swapped_formats[_i];
    Tensor weights = random_blocks(&network.arena, format, FLOATS(250, 256), &network.stream, 1);
    multiply(network_input(&network, x), decode(format, network_constant(&network, weights)));
    check_swapped();
}
END_TEST

START_TEST(wgmma_decodes_each_tiles_expert)
{
    start();
    Tensor x = tensor_random(&network.arena, FLOATS(2, 64, 512), &network.stream, -1, 1);
    Tensor ids = tensor_new(&network.arena, INFO(CLF_TYPE_INT32, 2));
    tensor_set_integer(&ids, 0, 2);
    uint32_t bytes =
        NETWORK_LAYER(&network, CLF_LAYER_GATHER, DESCRIPTOR(axis, 0),
                      blocks(CLF_BLOCKS_Q4_K, FLOATS(3, 352, 512)), network_input(&network, ids));
    multiply(network_input(&network, x), decode(CLF_BLOCKS_Q4_K, bytes));
    check_swapped();
}
END_TEST

// The last step is shorter than the others, so the loops' counts are computed.
START_TEST(nothing_comes_between_a_pragma_and_its_loop)
{
    enum { PRIME_STRIPS = 32 * 1021 };
    start();
    multiply(input(FLOATS(4, PRIME_STRIPS)),
             decode(CLF_BLOCKS_Q4_0, blocks(CLF_BLOCKS_Q4_0, FLOATS(32, PRIME_STRIPS))));
    Target target = typical_target(SCHEDULE_CACHE, PRECISION_FP32);
    const Launch *product = last_kernel(plan_network(&network, &target));
    ck_assert_int_eq(product->tiling.atom, ATOM_DOT);
    for (const char *at = product->code.text; (at = strstr(at, "#pragma unroll"));) {
        at += strcspn(at, "\n");
        ck_assert(!strncmp(at + strspn(at, "\n "), "for (", strlen("for (")));
    }
    network_release(&network);
}
END_TEST

START_TEST(siblings_merge_where_their_formats_agree)
{
    start();
    uint32_t x = input(FLOATS(1, DEPTH));
    multiply(x, matrix(CLF_BLOCKS_Q4_K));
    multiply(x, matrix(CLF_BLOCKS_Q6_K));
    multiply(x, matrix(CLF_BLOCKS_Q4_K));
    ck_assert_uint_eq(packed_plan(schedules[_i])->kernels.count, 2);
    network_release(&network);
}
END_TEST

// Bit 0 has the bytes gathered, and not the floats.
static uint32_t pick(int spelling, uint32_t bytes, clf_tensor_info indices)
{
    return spelling & 1 ? decode(CLF_BLOCKS_Q5_0, gather(bytes, indices))
                        : gather(decode(CLF_BLOCKS_Q5_0, bytes), indices);
}

START_TEST(an_embedding_stays_packed_and_a_tied_one_is_kept_once)
{
    for (int spelling = 0; spelling < 4; spelling++) {
        start();
        uint32_t bytes = blocks(CLF_BLOCKS_Q5_0, FLOATS(COLUMNS, DEPTH));
        network_output(&network, pick(spelling, bytes, INFO(CLF_TYPE_INT32, 3)));
        if (spelling & 2) multiply(input(FLOATS(1, DEPTH)), decode(CLF_BLOCKS_Q5_0, bytes));
        packed_plan(schedules[_i]);
        network_release(&network);
    }
}
END_TEST

START_TEST(experts_are_read_where_they_lie)
{
    for (int spelling = 0; spelling < 2; spelling++) {
        start();
        uint32_t bytes = blocks(CLF_BLOCKS_Q5_0, FLOATS(4, COLUMNS, DEPTH));
        multiply(input(FLOATS(3, 1, 1, DEPTH)), pick(spelling, bytes, INFO(CLF_TYPE_INT32, 3, 2)));
        const Plan *plan = packed_plan(schedules[_i]);
        ck_assert_uint_eq(plan->kernels.count, 1);
        ck_assert_int_eq(last_kernel(plan)->problem.batch, 6);
        ck_assert(last_kernel(plan)->problem.may_round_left);
        network_release(&network);
    }
}
END_TEST

// A prompt's rows come in tiles, each with its expert.
START_TEST(tiles_of_experts_share_a_tokens_weights)
{
    uint64_t key = 0;
    for (int64_t rows = 1; rows <= 64; rows *= 64) {
        start();
        uint32_t bytes = blocks(CLF_BLOCKS_Q5_0, FLOATS(4, COLUMNS, DEPTH));
        multiply(input(FLOATS(6, rows, DEPTH)), pick(1, bytes, INFO(CLF_TYPE_INT32, 6)));
        const Plan *plan = packed_plan(schedules[_i]);
        if (rows == 1) key = weights_key(plan);
        ck_assert(key && weights_key(plan) == key);
        ck_assert_int_eq(last_kernel(plan)->problem.rows, rows);
        ck_assert(last_kernel(plan)->problem.right_bits);
        network_release(&network);
    }
}
END_TEST

// The last tile of columns is ragged, and must not check the index again under its mask.
START_TEST(a_persistent_product_reads_its_expert_once_for_each_tile)
{
    enum { TILES = 200, RAGGED = 2048 + 32 };
    start();
    uint32_t bytes = blocks(CLF_BLOCKS_Q5_0, FLOATS(2, RAGGED, DEPTH));
    multiply(input(FLOATS(TILES, 64, DEPTH)), pick(1, bytes, INFO(CLF_TYPE_INT32, TILES)));
    Target target = typical_target(SCHEDULE_WGMMA, PRECISION_FP32);
    const Launch *product = last_kernel(plan_network(&network, &target));
    ck_assert(product->tiling.persistent);
    const char *steps = strstr(product->code.text, "for (int step");
    ck_assert(steps && !strstr(steps, "check_index"));
    network_release(&network);
}
END_TEST

// Weights on the left, under a view, as ggml writes a product.
START_TEST(weights_may_be_either_operand)
{
    start();
    multiply(network_to_shape(&network, CLF_LAYER_RESHAPE, matrix(CLF_BLOCKS_Q4_0),
                              FLOATS(1, 1, COLUMNS, DEPTH)),
             input(FLOATS(1, 1, 2, DEPTH)));
    ck_assert(last_kernel(packed_plan(schedules[_i]))->problem.may_round_left);
    network_release(&network);
}
END_TEST

static const char *const dot_options[] = {"schedule=cache", "schedule=local"};

// Rounding to bytes must not hide a NaN, nor make one of a strip of zeros.
START_TEST(a_nan_reaches_its_own_row_of_a_rounded_product)
{
    start();
    Tensor x = tensor_new(&network.arena, FLOATS(2, DEPTH));
    tensor_set(&x, DEPTH + 77, NAN);
    multiply(network_input(&network, x), matrix(CLF_BLOCKS_Q4_0));
    Outcome outcome;
    ASSERT_OK(run_network(&network, "ClFuse", dot_options[_i], &outcome, &error));
    ck_assert_double_le((double)outcome.weight_bytes, 1.1 * raw_bytes);
    ck_assert_ptr_nonnull(strstr(outcome.kernels.items[outcome.kernels.count - 1].schedule, "dot"));
    for (int64_t i = 0; i < COLUMNS; i++) {
        ck_assert_double_eq(tensor_get(outcome.outputs.items, i), 0);
        ck_assert_double_nan(tensor_get(outcome.outputs.items, COLUMNS + i));
    }
    network_release(&network);
}
END_TEST

// With a scale of 1 and every other byte the same, all codes are the largest that there is.
static const struct {
    clf_block_format format;
    uint8_t byte;
    int scale_at, element;
} largest_codes[] = {{CLF_BLOCKS_Q4_0, 0xff, 0, 7},
                     {CLF_BLOCKS_Q5_0, 0xff, 0, 15},
                     {CLF_BLOCKS_Q6_K, 0xff, 208, -31},
                     {CLF_BLOCKS_Q8_0, 0x7f, 0, 127}};

// Some CPUs add the products of bytes in 16 bits.
START_TEST(the_largest_products_do_not_overflow)
{
    start();
    clf_block_format format = largest_codes[_i].format;
    Tensor weights =
        random_blocks(&network.arena, format, FLOATS(COLUMNS, DEPTH), &network.stream, 1);
    size_t bytes = clf_tensor_bytes(&weights.info);
    uint16_t one = half_from_float(1);
    memset(weights.data, largest_codes[_i].byte, bytes);
    for (size_t at = 0; at < bytes; at += clf_block_format_size(format).bytes)
        memcpy((char *)weights.data + at + largest_codes[_i].scale_at, &one, sizeof one);
    Tensor x = tensor_new(&network.arena, FLOATS(1, DEPTH));
    for (int64_t i = 0; i < DEPTH; i++) tensor_set(&x, i, INT8_MAX);
    multiply(network_input(&network, x), decode(format, network_constant(&network, weights)));
    Outcome outcome;
    ASSERT_OK(run_network(&network, "ClFuse", "schedule=cache", &outcome, &error));
    for (int64_t i = 0; i < COLUMNS; i++)
        ck_assert_double_eq(tensor_get(outcome.outputs.items, i),
                            INT8_MAX * DEPTH * largest_codes[_i].element);
    network_release(&network);
}
END_TEST

TEST_MAIN(FOR_EACH(one_copy_of_about_the_raw_size_serves_any_rows, schedules),
          ONCE(a_token_takes_integer_dots_and_a_prompt_tensor_cores),
          FOR_EACH(wgmma_decodes_weights_into_its_registers, swapped_formats),
          ONCE(wgmma_decodes_each_tiles_expert), ONCE(nothing_comes_between_a_pragma_and_its_loop),
          FOR_EACH(siblings_merge_where_their_formats_agree, schedules),
          FOR_EACH(an_embedding_stays_packed_and_a_tied_one_is_kept_once, schedules),
          FOR_EACH(experts_are_read_where_they_lie, schedules),
          FOR_EACH(tiles_of_experts_share_a_tokens_weights, schedules),
          ONCE(a_persistent_product_reads_its_expert_once_for_each_tile),
          FOR_EACH(weights_may_be_either_operand, schedules),
          FOR_EACH(a_nan_reaches_its_own_row_of_a_rounded_product, dot_options),
          FOR_EACH(the_largest_products_do_not_overflow, largest_codes))
