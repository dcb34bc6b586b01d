// What fuses, counted in launches. Each network is also checked against CpuRef.
#include "tests/support/comparison.h"
#include "tests/support/runner.h"
#include "tests/support/suite.h"

#define FLOATS(...) INFO(CLF_TYPE_FLOAT32, __VA_ARGS__)

static Network network;

static uint32_t input(clf_tensor_info info)
{
    return network_input(&network, tensor_random(&network.arena, info, &network.stream, -1, 1));
}

static uint32_t constant(clf_tensor_info info, double low, double high)
{
    return network_constant(&network,
                            tensor_random(&network.arena, info, &network.stream, low, high));
}

static uint32_t scalar(double value)
{
    return network_constant(&network, TENSOR_OF(&network.arena, FLOATS(1), value));
}

#define BINARY(operation, x, y) network_binary(&network, CLF_BINARY_##operation, x, y)
#define UNARY(operation, x) network_unary(&network, CLF_UNARY_##operation, x)
#define ACTIVATE(function, x) network_activation(&network, CLF_ACTIVATION_##function, x, 1, 1)
#define LAYER(type, ...) NETWORK_LAYER(&network, CLF_LAYER_##type, __VA_ARGS__)
#define RESHAPE(x, ...) network_to_shape(&network, CLF_LAYER_RESHAPE, x, FLOATS(__VA_ARGS__))
#define TRANSPOSE(x, ...) LAYER(TRANSPOSE, DESCRIPTOR(transpose, {__VA_ARGS__}), x)

enum { CHANNELS = 16 };

static uint32_t image(void) { return input(FLOATS(2, CHANNELS, 9, 7)); }

static uint32_t convolve_with(uint32_t x, uint32_t weights)
{
    return LAYER(CONVOLUTION_2D,
                 DESCRIPTOR(convolution, CLF_LAYOUT_NCHW, true, 1, {1, 1}, {1, 1}, {1, 1}), x,
                 weights, constant(FLOATS(CHANNELS), -1, 1));
}

static uint32_t convolve(uint32_t x)
{
    return convolve_with(x, constant(FLOATS(CHANNELS, CHANNELS, 3, 3), -0.14, 0.14));
}

static uint32_t dense(uint32_t x, int64_t inputs, int64_t outputs)
{
    uint32_t product = network_matmul(&network, x, constant(FLOATS(inputs, outputs), -0.3, 0.3));
    return BINARY(ADD, product, constant(FLOATS(outputs), -1, 1));
}

static uint32_t residual_block(void)
{
    uint32_t x = image(), statistics[4];
    for (int i = 0; i < 4; i++) statistics[i] = constant(FLOATS(CHANNELS), 0.5, 1.5);
    uint32_t normalized =
        LAYER(BATCH_NORMALIZATION, DESCRIPTOR(batch_normalization, 1, 1e-5f), convolve(x),
              statistics[0], statistics[1], statistics[2], statistics[3]);
    return ACTIVATE(RELU, BINARY(ADD, normalized, x));
}

static uint32_t weights_stored_as_halves(void)
{
    uint32_t halves = constant(INFO(CLF_TYPE_FLOAT16, CHANNELS, CHANNELS, 3, 3), -0.14, 0.14);
    return convolve_with(image(), network_cast(&network, halves, CLF_TYPE_FLOAT32));
}

static uint32_t elementwise_dag(void)
{
    uint32_t x = input(FLOATS(3, 5, 8)), y = input(FLOATS(5, 1));
    uint32_t gated = BINARY(MUL, x, ACTIVATE(SIGMOID, x)), shifted = BINARY(SUB, x, UNARY(EXP, y));
    network_output(&network, gated);
    uint32_t is_less = BINARY(LESS, x, y);
    return LAYER(SELECT, NULL, is_less, BINARY(MAXIMUM, gated, shifted),
                 BINARY(MUL, gated, shifted));
}

static uint32_t views_around_arithmetic(void)
{
    uint32_t x = TRANSPOSE(RESHAPE(input(FLOATS(6, 20)), 2, 3, 4, 5), 0, 2, 1, 3);
    x = LAYER(SLICE, DESCRIPTOR(slice, 0, {0, 1, 0, 0}, {1, 1, 1, 2}, {2, 3, 3, 3}), x);
    x = LAYER(PAD, DESCRIPTOR(pad, CLF_PAD_CONSTANT, .before = {0, 1}), ACTIVATE(TANH, x));
    return TRANSPOSE(RESHAPE(x, 8, 9), 1, 0);
}

// GELU as exporters write it, between views.
static uint32_t matmul_between_views(void)
{
    uint32_t x = RESHAPE(TRANSPOSE(input(FLOATS(2, 4, 10, 8)), 0, 2, 1, 3), 2, 10, 32);
    x = dense(x, 32, 48);
    uint32_t curve = BINARY(ADD, UNARY(ERF, BINARY(DIV, x, scalar(1.41421356))), scalar(1));
    x = BINARY(ADD, BINARY(MUL, BINARY(MUL, x, curve), scalar(0.5)), input(FLOATS(2, 10, 48)));
    return TRANSPOSE(RESHAPE(x, 2, 10, 3, 16), 0, 2, 1, 3);
}

static uint32_t last_axis_mean(uint32_t x)
{
    return LAYER(REDUCE, DESCRIPTOR(reduce, CLF_REDUCE_MEAN, 1 << 2, true), x);
}

static uint32_t scale_and_shift(uint32_t x)
{
    return BINARY(ADD, BINARY(MUL, x, constant(FLOATS(48), 0.5, 1.5)), constant(FLOATS(48), -1, 1));
}

static uint32_t decomposed_layer_normalization(void)
{
    uint32_t x = BINARY(ADD, input(FLOATS(2, 7, 48)), input(FLOATS(2, 7, 48)));
    uint32_t centred = BINARY(SUB, x, last_axis_mean(x));
    uint32_t variance = last_axis_mean(BINARY(POWER, centred, scalar(2)));
    return scale_and_shift(BINARY(DIV, centred, UNARY(SQRT, BINARY(ADD, variance, scalar(1e-5)))));
}

static uint32_t layer_normalization(void)
{
    return scale_and_shift(
        LAYER(NORMALIZATION, DESCRIPTOR(normalization, 0, 1 << 2, 1e-5f), input(FLOATS(2, 7, 48))));
}

static uint32_t masked_softmax(void)
{
    uint32_t scores = BINARY(ADD, input(FLOATS(3, 9, 33)), input(FLOATS(3, 1, 33)));
    return LAYER(SOFTMAX, DESCRIPTOR(softmax, 1, -1), scores);
}

static uint32_t pooling_with_epilogue(void)
{
    clf_pooling_descriptor *pooling =
        DESCRIPTOR(pooling, CLF_LAYOUT_NCHW, CLF_POOLING_AVERAGE, 0, CLF_PADDING_EXCLUDE, {3, 3},
                   {1, 1}, {1, 1}, {2, 2});
    return ACTIVATE(HARD_SWISH, LAYER(POOLING_2D, pooling, image()));
}

static uint32_t transposed_convolution(void)
{
    uint32_t weights = constant(FLOATS(CHANNELS, 8, 4, 4), -0.2, 0.2);
    return ACTIVATE(RELU,
                    LAYER(TRANSPOSE_CONVOLUTION,
                          DESCRIPTOR(convolution, CLF_LAYOUT_NCHW, true, 1, {1, 1}, {1, 1}, {2, 2}),
                          image(), weights, constant(FLOATS(8), -1, 1)));
}

static uint32_t concat_between_convolutions(void)
{
    uint32_t both = LAYER(CONCAT, DESCRIPTOR(axis, 1), convolve(image()), convolve(image()));
    return convolve_with(both, constant(FLOATS(CHANNELS, 2 * CHANNELS, 3, 3), -0.1, 0.1));
}

enum { LENGTH = 70, HEADS = 2, DEPTH = 16, WIDTH = HEADS * DEPTH };

static uint32_t heads_of(uint32_t x)
{
    return TRANSPOSE(RESHAPE(x, 2, LENGTH, HEADS, DEPTH), 0, 2, 1, 3);
}

static uint32_t softmax(uint32_t x) { return LAYER(SOFTMAX, DESCRIPTOR(softmax, 1, -1), x); }

static uint32_t attend(uint32_t q, uint32_t k, uint32_t v, uint32_t (*weigh)(uint32_t))
{
    q = BINARY(MUL, heads_of(q), scalar(0.5));
    k = BINARY(MUL, TRANSPOSE(heads_of(k), 0, 1, 3, 2), scalar(0.5));
    uint32_t mixed = network_matmul(&network, weigh(network_matmul(&network, q, k)), heads_of(v));
    return RESHAPE(TRANSPOSE(mixed, 0, 2, 1, 3), 2, LENGTH, WIDTH);
}

static uint32_t tokens(void) { return input(FLOATS(2, LENGTH, WIDTH)); }

static uint32_t bert_weights(uint32_t scores)
{
    Tensor visible =
        tensor_random(&network.arena, INFO(CLF_TYPE_BOOL, 2, 1, 1, LENGTH), &network.stream, 0, 1);
    uint32_t spread =
        network_to_shape(&network, CLF_LAYER_BROADCAST, network_input(&network, visible),
                         INFO(CLF_TYPE_BOOL, 2, HEADS, LENGTH, LENGTH));
    uint32_t weights =
        softmax(BINARY(ADD, scores, LAYER(SELECT, NULL, spread, scalar(0), scalar(-3.4e38))));
    return LAYER(SELECT, NULL, UNARY(IS_NAN, weights), scalar(0), weights);
}

// The inner concat runs along another axis than the outer, and one piece is in both.
static uint32_t nested_concats(void)
{
    uint32_t x = input(FLOATS(3, 8)), repeated = UNARY(EXP, x);
    uint32_t inner = LAYER(CONCAT, DESCRIPTOR(axis, 0), UNARY(NEG, x), repeated);
    uint32_t upper = LAYER(CONCAT, DESCRIPTOR(axis, 0), repeated, ACTIVATE(TANH, x));
    network_output(&network, inner);
    return dense(LAYER(CONCAT, DESCRIPTOR(axis, 1), upper, inner), 16, 8);
}

// The product's sign is the mask of a load.
static uint32_t choice_by_a_product(void)
{
    uint32_t is_negative = BINARY(LESS, dense(input(FLOATS(9, 8)), 8, 24), scalar(0));
    return LAYER(SELECT, NULL, is_negative, input(FLOATS(9, 24)), scalar(0));
}

static uint32_t arithmetic_among_many_views(void)
{
    uint32_t x = input(FLOATS(4, 6));
    for (int i = 0; i < 300; i++)
        x = i % 20 ? LAYER(SLICE, DESCRIPTOR(slice, 0, {3, 0}, {-1, 1}, {4, 6}), x)
                   : BINARY(ADD, x, constant(FLOATS(4, 1), -1, 1));
    return x;
}

static uint32_t masked_attention(void)
{
    return attend(tokens(), tokens(), tokens(), bert_weights);
}

static uint32_t decomposed_softmax(uint32_t x)
{
    uint32_t peak = LAYER(REDUCE, DESCRIPTOR(reduce, CLF_REDUCE_MAX, 1 << 3, true), x);
    uint32_t power = UNARY(EXP, BINARY(SUB, x, peak));
    return BINARY(DIV, power,
                  LAYER(REDUCE, DESCRIPTOR(reduce, CLF_REDUCE_SUM, 1 << 3, true), power));
}

static uint32_t projected_attention(void)
{
    uint32_t x = tokens(), q = dense(x, WIDTH, WIDTH), k = dense(x, WIDTH, WIDTH);
    return attend(q, k, dense(x, WIDTH, WIDTH), decomposed_softmax);
}

// As PyTorch's MultiheadAttention is exported.
static uint32_t packed_attention(void)
{
    uint32_t packed = RESHAPE(dense(tokens(), WIDTH, 3L * WIDTH), 2, LENGTH, 3, WIDTH), parts[3];
    for (int i = 0; i < 3; i++) {
        Tensor index = TENSOR_OF(&network.arena, (clf_tensor_info){CLF_TYPE_INT64}, i - 1);
        parts[i] = LAYER(GATHER, DESCRIPTOR(axis, 2), packed, network_constant(&network, index));
    }
    return attend(parts[0], parts[1], parts[2], softmax);
}

static uint32_t softmax_of_queries(uint32_t x)
{
    return LAYER(SOFTMAX, DESCRIPTOR(softmax, 1, 2), x);
}
static uint32_t symmetric_softmax(uint32_t x)
{
    return softmax(BINARY(ADD, x, TRANSPOSE(x, 0, 1, 3, 2)));
}
static uint32_t transposed_softmax(uint32_t x) { return TRANSPOSE(softmax(x), 0, 1, 3, 2); }

static uint32_t lookalikes_of_attention(void)
{
    network_output(&network, attend(tokens(), tokens(), tokens(), softmax_of_queries));
    network_output(&network, attend(tokens(), tokens(), tokens(), symmetric_softmax));
    return attend(tokens(), tokens(), tokens(), transposed_softmax);
}

static uint32_t chain_of_a_thousand(void)
{
    uint32_t x = input(FLOATS(5, 8)), step = input(FLOATS(8));
    for (int i = 0; i < 500; i++) x = BINARY(ADD, UNARY(NEG, x), i % 2 ? step : scalar(i % 7));
    return x;
}

static uint32_t concat_of_five_hundred(void)
{
    uint32_t pieces[500];
    for (size_t i = 0; i < COUNT_OF(pieces); i++) pieces[i] = input(FLOATS(2, 1 + (int64_t)i % 3));
    return network_layer(&network, CLF_LAYER_CONCAT, DESCRIPTOR(axis, 1), pieces, COUNT_OF(pieces));
}

// Long sums of extents are cut short, both among choices and in the offsets of stored pieces.
static uint32_t varying_pieces(bool are_computed)
{
    uint32_t pieces[15];
    for (size_t i = 0; i < COUNT_OF(pieces); i++) {
        clf_tensor_info info = FLOATS(2 + (int64_t)i, 8);
        info.varying = 1;
        pieces[i] = are_computed ? UNARY(NEG, input(info)) : input(info);
    }
    return network_layer(&network, CLF_LAYER_CONCAT, DESCRIPTOR(axis, 0), pieces, COUNT_OF(pieces));
}

static uint32_t concat_of_varying_pieces(void) { return varying_pieces(false); }
static uint32_t varying_pieces_before_a_product(void) { return dense(varying_pieces(true), 8, 8); }

// The last two are past what one kernel takes, so they are allowed many.
static uint32_t some_lines(uint32_t x, int64_t first, int64_t count)
{
    return LAYER(SLICE,
                 DESCRIPTOR(slice, 0, {0, 0, first, 0}, {1, 1, 1, 1}, {2, CHANNELS, count, 7}), x);
}

static uint32_t rolled_convolution(void)
{
    uint32_t x = convolve(image());
    return LAYER(CONCAT, DESCRIPTOR(axis, 2), some_lines(x, 4, 5), some_lines(x, 0, 4));
}

// As transformers' exports spell a rotary embedding's other half.
static uint32_t roll_with_a_negated_end(void)
{
    uint32_t x = convolve(image());
    uint32_t end = network_unary(&network, CLF_UNARY_NEG, some_lines(x, 4, 5));
    return LAYER(CONCAT, DESCRIPTOR(axis, 2), end, some_lines(x, 0, 4));
}

// As exporters fill in a mask, a part at a time.
static uint32_t updates_of_a_constant(void)
{
    uint32_t mask = constant(FLOATS(7), -1, 1);
    for (int i = 0; i < 3; i++) {
        Tensor places = TENSOR_OF(&network.arena, INFO(CLF_TYPE_INT32, 2), i, 5 - i);
        mask = LAYER(UPDATE, DESCRIPTOR(axis, 0), mask, constant(FLOATS(2), -1, 1),
                     network_constant(&network, places));
    }
    return BINARY(ADD, image(), mask);
}

static const struct {
    uint32_t (*build)(void);
    size_t most_launches;
} networks[] = {
    {residual_block, 1},
    {weights_stored_as_halves, 1},
    {elementwise_dag, 1},
    {views_around_arithmetic, 1},
    {matmul_between_views, 1},
    {decomposed_layer_normalization, 1},
    {layer_normalization, 1},
    {masked_softmax, 1},
    {pooling_with_epilogue, 1},
    {transposed_convolution, 1},
    {concat_between_convolutions, 3},
    {nested_concats, 3},
    {rolled_convolution, 1},
    {roll_with_a_negated_end, 1},
    {updates_of_a_constant, 1},
    {choice_by_a_product, 1},
    {arithmetic_among_many_views, 3},
    {masked_attention, 1},
    {projected_attention, 2},
    {packed_attention, 2},
    {lookalikes_of_attention, 15},
    {concat_of_varying_pieces, 2},
    {varying_pieces_before_a_product, 16},
    {chain_of_a_thousand, 50},
    {concat_of_five_hundred, 500},
};

static Outcome run_whole(const char *options, bool plans_only)
{
    Runner runner;
    Outcome outcome;
    ASSERT_OK(runner_open(&runner, "ClFuse", options, &error));
    runner.plans_only = plans_only;
    ASSERT_OK(runner_run(&runner, &network, &outcome, &error));
    runner_close(&runner);
    ck_assert_uint_eq(outcome.workloads, 1);
    return outcome;
}

static Outcome run_and_compare(void)
{
    Outcome actual = run_whole("guard=on", false), expected = reference_outcome(&network);
    ck_assert_uint_eq(expected.workloads, 1);
    assert_outputs_match(&actual, &expected, (Tolerance){1e-4, .of_whole = true}, "guard=on");
    return actual;
}

START_TEST(a_network_takes_few_launches)
{
    network = network_start();
    network_output(&network, networks[_i].build());
    ck_assert_uint_le(run_and_compare().kernels.count, networks[_i].most_launches);
    ck_assert_uint_le(run_whole("schedule=local", true).kernels.count, networks[_i].most_launches);
    network_release(&network);
}
END_TEST

// Each column of tiles would repeat the arithmetic, so only a narrow product takes it.
START_TEST(a_scale_joins_the_narrow_product_that_reads_it)
{
    int64_t columns = _i ? 400 : 24;
    network = network_start();
    uint32_t scaled = BINARY(MUL, input(FLOATS(2, 30, 40)), input(FLOATS(2, 1, 40)));
    network_output(&network, dense(scaled, 40, columns));
    run_and_compare();
    ck_assert_uint_eq(run_whole("schedule=cache", true).kernels.count, 1 + _i);
    ck_assert_uint_eq(run_whole("schedule=local", true).kernels.count, 1 + _i);
    network_release(&network);
}
END_TEST

// Its channels lie first, so each tap would gather them one by one.
START_TEST(a_padded_input_is_copied_for_its_convolution)
{
    network = network_start();
    uint32_t padded =
        LAYER(PAD, DESCRIPTOR(pad, CLF_PAD_REFLECT, .before = {0, 0, 1, 1}, .after = {0, 0, 1, 1}),
              input(FLOATS(1, CHANNELS, 96, 96)));
    network_output(&network, convolve(padded));
    run_and_compare();
    // The copy is of the input itself, since such a view may be of any size.
    ck_assert_uint_eq(run_whole("schedule=cache", true).scratch_bytes,
                      sizeof(float) * CHANNELS * 96 * 96);
    network_release(&network);
}
END_TEST

// The operand is made from the host's floats, and stored since two kernels read it.
START_TEST(a_narrow_products_operand_is_stored_as_halves)
{
    network = network_start();
    uint32_t x = UNARY(EXP, input(FLOATS(512, 64)));
    network_output(&network, dense(x, 64, 24));
    network_output(&network, LAYER(SOFTMAX, DESCRIPTOR(softmax, 1, 0), x));
    ck_assert_uint_eq(run_whole("schedule=cache precision=fp16", true).scratch_bytes,
                      512 * 64 * sizeof(uint16_t));
    network_release(&network);
}
END_TEST

static uint32_t through_halves(uint32_t x)
{
    return network_cast(&network, network_cast(&network, x, CLF_TYPE_FLOAT16), CLF_TYPE_FLOAT32);
}

START_TEST(a_product_of_widened_halves_keeps_them_narrow)
{
    network = network_start();
    uint32_t x = through_halves(input(FLOATS(3, 64)));
    uint32_t weights = through_halves(constant(FLOATS(64, 256), -1, 1));
    network_output(&network, network_matmul(&network, x, weights));
    ck_assert_uint_eq(run_and_compare().weight_bytes, 64 * 256 * sizeof(uint16_t));
    network_release(&network);
}
END_TEST

START_TEST(without_fusion_each_layer_has_a_launch)
{
    network = network_start();
    network_output(&network, residual_block());
    ck_assert_uint_ge(run_whole("fusion=off", true).kernels.count, 4);
    network_release(&network);
}
END_TEST

// The first and the last differ from the rest, since they meet the caller's layout.
START_TEST(equal_layers_share_a_kernel)
{
    network = network_start();
    uint32_t x = image();
    for (int i = 0; i < 22; i++) x = ACTIVATE(TANH, convolve(x));
    network_output(&network, x);
    Outcome outcome = run_and_compare();
    ck_assert_uint_eq(outcome.kernels.count, 22);
    for (size_t i = 2; i <= 20; i++)
        ck_assert_str_eq(outcome.kernels.items[i].name, outcome.kernels.items[1].name);
    network_release(&network);
}
END_TEST

TEST_MAIN(FOR_EACH(a_network_takes_few_launches, networks),
          TIMES(a_scale_joins_the_narrow_product_that_reads_it, 2),
          ONCE(a_padded_input_is_copied_for_its_convolution),
          ONCE(a_narrow_products_operand_is_stored_as_halves),
          ONCE(a_product_of_widened_halves_keeps_them_narrow),
          ONCE(without_fusion_each_layer_has_a_launch), ONCE(equal_layers_share_a_kernel))
