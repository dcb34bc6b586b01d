// Worked examples of the kinds of input that GPU backends get wrong: edges of tiles and vectors, a
// batch, one size among many, constants, epilogues. Images are NHWC.
#include "tests/support/runner.h"
#include "tests/support/suite.h"

#include <math.h>
#include <stdio.h>

typedef struct {
    const char *name;
    Tensor tensor;
} Answer;

// A network, and the right value of each of its outputs.
typedef struct {
    Network network;
    ARRAY(Answer) answers;
} Examples;

#define FLOATS(...) INFO(CLF_TYPE_FLOAT32, __VA_ARGS__)

// Values are repeated until they fill the tensor.
#define INPUT(info, ...) \
    network_input(&examples->network, TENSOR_OF(&examples->network.arena, info, __VA_ARGS__))
#define CONSTANT(info, ...) \
    network_constant(&examples->network, TENSOR_OF(&examples->network.arena, info, __VA_ARGS__))
#define LAYER(type, ...) NETWORK_LAYER(&examples->network, CLF_LAYER_##type, __VA_ARGS__)
#define EXPECT(tensor, info, ...) \
    expect(examples, __func__, tensor, TENSOR_OF(&examples->network.arena, info, __VA_ARGS__))

static void expect(Examples *examples, const char *name, uint32_t tensor, Tensor answer)
{
    network_output(&examples->network, tensor);
    ARRAY_PUSH(&examples->network.arena, &examples->answers, (Answer){name, answer});
}

static uint32_t counting(Examples *examples, clf_tensor_info info, double first)
{
    return network_input(&examples->network,
                         tensor_counting(&examples->network.arena, info, first));
}

// 41 * (1 / 82) + 0.5 reaches 1 only if the product is rounded before the sum.
static void resize_rounds_each_operation(Examples *examples)
{
    Tensor halves = tensor_new(&examples->network.arena, FLOATS(1, 1, 83, 1));
    for (int64_t i = 41; i < 83; i++) tensor_set(&halves, i, 1);
    clf_resize_descriptor *resize = DESCRIPTOR(resize, CLF_LAYOUT_NHWC, CLF_RESIZE_NEAREST, true,
                                               .target_height = 1, .target_width = 83);
    expect(examples, __func__, LAYER(RESIZE, resize, counting(examples, FLOATS(1, 1, 2, 1), 0)),
           halves);
}

#define SAME_3X3 DESCRIPTOR(convolution, CLF_LAYOUT_NHWC, .pad_before = {1, 1}, {1, 1}, {1, 1})

// What a padded 3x3 window gives if each tap inside the image adds `tap`.
static Tensor count_taps(Examples *examples, clf_tensor_info info, double tap)
{
    Tensor sums = tensor_new(&examples->network.arena, info);
    for (int64_t i = 0; i < clf_tensor_elements(&info); i++) {
        int64_t column = i / info.shape[3] % info.shape[2], row = i / info.shape[3] / info.shape[2];
        int rows = 1 + (row > 0) + (row + 1 < info.shape[1]);
        int columns = 1 + (column > 0) + (column + 1 < info.shape[2]);
        tensor_set(&sums, i, tap * rows * columns);
    }
    return sums;
}

static void channels_that_fill_no_vector(Examples *examples)
{
    uint32_t x = INPUT(FLOATS(1, 5, 5, 3), 0.1), weights = CONSTANT(FLOATS(5, 3, 3, 3), 1);
    expect(examples, __func__, LAYER(CONVOLUTION_2D, SAME_3X3, x, weights),
           count_taps(examples, FLOATS(1, 5, 5, 5), 0.3));
}

static void edge_tiles(Examples *examples)
{
    uint32_t x = INPUT(FLOATS(1, 6, 5, 24), 1), weights = CONSTANT(FLOATS(24, 3, 3, 24), 1);
    expect(examples, __func__, LAYER(CONVOLUTION_2D, SAME_3X3, x, weights),
           count_taps(examples, FLOATS(1, 6, 5, 24), 24));
}

static void depthwise_borders(Examples *examples)
{
    uint32_t x = INPUT(FLOATS(1, 3, 3, 32), 1), weights = CONSTANT(FLOATS(1, 3, 3, 32), 1);
    expect(examples, __func__, LAYER(DEPTHWISE_CONVOLUTION_2D, SAME_3X3, x, weights),
           count_taps(examples, FLOATS(1, 3, 3, 32), 1));
}

// Image n is 8 n + 1 to 8 n + 8. Its pixels' channel sums are 16 n + 3, 7, 11 and 15.
static void batch_above_one(Examples *examples)
{
    uint32_t x = counting(examples, FLOATS(4, 2, 2, 2), 1),
             weights = CONSTANT(FLOATS(1, 1, 1, 2), 1);
    x = LAYER(CONVOLUTION_2D, DESCRIPTOR(convolution, CLF_LAYOUT_NHWC, .stride = {1, 1}), x,
              weights);
    x = network_activation(&examples->network, CLF_ACTIVATION_LINEAR, x, 2, 1);
    EXPECT(LAYER(POOLING_2D, DESCRIPTOR(pooling, CLF_LAYOUT_NHWC, CLF_POOLING_AVERAGE), x),
           FLOATS(4, 1, 1, 1), 19, 51, 83, 115);
}

static void global_average_of_each_size(Examples *examples)
{
    for (int64_t n = 1; n <= 8; n++)
        EXPECT(LAYER(POOLING_2D, DESCRIPTOR(pooling, CLF_LAYOUT_NHWC, CLF_POOLING_AVERAGE),
                     counting(examples, FLOATS(1, n, n, 1), 1)),
               FLOATS(1, 1, 1, 1), (double)(n * n + 1) / 2);
}

// The elements count up to -1, so a window's maximum is its last.
static void narrow_rows(Examples *examples)
{
    for (int64_t width = 2; width <= 17; width++) {
        uint32_t x = counting(examples, INFO(CLF_TYPE_INT8, 1, 2, width, 1), (double)(-2 * width));
        Tensor maxima =
            tensor_new(&examples->network.arena, INFO(CLF_TYPE_INT8, 1, 1, width / 2, 1));
        for (int64_t i = 0; i < width / 2; i++) tensor_set_integer(&maxima, i, 2 * i + 1 - width);
        clf_pooling_descriptor *pooling = DESCRIPTOR(pooling, CLF_LAYOUT_NHWC, CLF_POOLING_MAX,
                                                     .window = {2, 2}, .stride = {2, 2});
        expect(examples, __func__, LAYER(POOLING_2D, pooling, x), maxima);
    }
}

// Taking the input off again leaves the constant as float32 holds it beside each input.
static void tiny_constant(Examples *examples)
{
    Network *network = &examples->network;
    uint32_t x = INPUT(FLOATS(1, 4, 1), 0.5, 1, 2, 4);
    uint32_t sum = network_binary(network, CLF_BINARY_ADD, x, CONSTANT(FLOATS(1), 1e-5));
    EXPECT(network_binary(network, CLF_BINARY_SUB, sum, x), FLOATS(1, 4, 1), 84 * 0x1p-23);
}

static void broadcast_in_an_epilogue(Examples *examples)
{
    Network *network = &examples->network;
    uint32_t x = counting(examples, FLOATS(1, 2, 2, 2), 1);
    uint32_t product = network_matmul(network, x, CONSTANT(FLOATS(2, 2), 1, 0, 0, 1));
    EXPECT(
        network_binary(network, CLF_BINARY_ADD, product, INPUT(FLOATS(1, 1, 2, 2), 10, 20, 30, 40)),
        FLOATS(1, 2, 2, 2), 11, 22, 33, 44, 15, 26, 37, 48);
}

static void no_overflow_on_the_way(Examples *examples)
{
    Network *network = &examples->network;
    clf_tensor_info info = FLOATS(4);
    uint32_t x = INPUT(info, -3e38, -200, 200, 3e38);
    EXPECT(network_activation(network, CLF_ACTIVATION_SIGMOID, x, 0, 0), info, 0, 0, 1, 1);
    EXPECT(network_activation(network, CLF_ACTIVATION_TANH, x, 1, 1), info, -1, -1, 1, 1);
    static const uint32_t like_relu[] = {CLF_ACTIVATION_SOFT_RELU, CLF_ACTIVATION_MISH,
                                         CLF_ACTIVATION_GELU,      CLF_ACTIVATION_GELU_TANH,
                                         CLF_ACTIVATION_SWISH,     CLF_ACTIVATION_HARD_SWISH};
    for (size_t i = 0; i < COUNT_OF(like_relu); i++)
        EXPECT(network_activation(network, like_relu[i], x, 1, 0), info, 0, 0, 200, 3e38);
    EXPECT(LAYER(SOFTMAX, DESCRIPTOR(softmax, 3, 0), x), info, 0, 0, 0, 1);
}

static void cast_to_half_rounds_to_even(Examples *examples)
{
    Network *network = &examples->network;
    uint32_t x = INPUT(FLOATS(5), 2049, 2051, 65519, 65520, 0x3p-25);
    EXPECT(network_cast(network, network_cast(network, x, CLF_TYPE_FLOAT16), CLF_TYPE_FLOAT32),
           FLOATS(5), 2048, 2052, 65504, INFINITY, 0x1p-23);
}

// Before they are rounded to halves, the normalised values differ from any half. With a first row
// kernel that is full, the index is sought in a second one, which sees them rounded.
static void extreme_is_found_again(Examples *examples)
{
    uint32_t x = INPUT(INFO(CLF_TYPE_FLOAT16, 2, 5), 1, 7, 3, 2, 0);
    x = LAYER(NORMALIZATION, DESCRIPTOR(normalization, CLF_NORMALIZATION_MEAN_VARIANCE, 2), x);
    x = LAYER(NORMALIZATION, DESCRIPTOR(normalization, CLF_NORMALIZATION_ROOT_MEAN_SQUARE, 2), x);
    EXPECT(LAYER(ARG_MIN_MAX, DESCRIPTOR(arg_min_max, 1), x), INFO(CLF_TYPE_INT64, 2), 1);
}

// 41 * (1 / 41) is just below 1. A cast to bytes clamps first, and a concat's readers are
// elsewhere.
static void whole_quotients_stay_whole(Examples *examples)
{
    Network *network = &examples->network;
    uint32_t first = network_binary(network, CLF_BINARY_DIV, INPUT(FLOATS(3), 41, 82, 164),
                                    CONSTANT(FLOATS(1), 41));
    EXPECT(network_cast(network, first, CLF_TYPE_UINT8), INFO(CLF_TYPE_UINT8, 3), 1, 2, 4);

    uint32_t second =
        network_binary(network, CLF_BINARY_DIV, INPUT(FLOATS(2), 47, 94), CONSTANT(FLOATS(1), 47));
    uint32_t both = LAYER(CONCAT, DESCRIPTOR(axis, 0), second, INPUT(FLOATS(1), 3.5));
    uint32_t shifted = network_binary(network, CLF_BINARY_SUB, both, CONSTANT(FLOATS(1), 1));
    EXPECT(network_unary(network, CLF_UNARY_FLOOR, shifted), FLOATS(3), 0, 1, 2);

    uint32_t third =
        network_binary(network, CLF_BINARY_DIV, INPUT(FLOATS(2), 41, 42), CONSTANT(FLOATS(1), 41));
    EXPECT(network_binary(network, CLF_BINARY_EQUAL, third, CONSTANT(FLOATS(1), 1)),
           INFO(CLF_TYPE_BOOL, 2), 1, 0);
}

static void widened_integers_compare(Examples *examples)
{
    Network *network = &examples->network;
    uint32_t narrow = INPUT(INFO(CLF_TYPE_INT32, 4), INT32_MIN, -2, 3, INT32_MAX);
    uint32_t wide = clf_builder_cast(network->builder, "wide", narrow, CLF_TYPE_INT64);
    EXPECT(network_binary(network, CLF_BINARY_LESS, wide, CONSTANT(INFO(CLF_TYPE_INT64, 1), 3)),
           INFO(CLF_TYPE_BOOL, 4), 1, 1, 0, 0);
}

// The grown cache is stored as the last output, which the first one reads.
static void state_feeds_an_earlier_output(Examples *examples)
{
    const clf_axis_descriptor *first_axis = DESCRIPTOR(axis, 0);
    uint32_t past = INPUT(FLOATS(2), 1, 2), token = INPUT(FLOATS(1), 3);
    uint32_t grown = LAYER(CONCAT, first_axis, past, token);
    EXPECT(network_unary(&examples->network, CLF_UNARY_NEG, grown), FLOATS(3), -1, -2, -3);
    EXPECT(LAYER(CONCAT, first_axis, grown), FLOATS(3), 1, 2, 3);
}

static void (*const kinds[])(Examples *) = {
    resize_rounds_each_operation,
    channels_that_fill_no_vector,
    edge_tiles,
    depthwise_borders,
    batch_above_one,
    global_average_of_each_size,
    narrow_rows,
    tiny_constant,
    broadcast_in_an_epilogue,
    no_overflow_on_the_way,
    cast_to_half_rounds_to_even,
    extreme_is_found_again,
    whole_quotients_stay_whole,
    widened_integers_compare,
    state_feeds_an_earlier_output,
};

static const struct {
    const char *id, *options;
} backends[] = {{"CpuRef", ""}, {"ClFuse", "guard=on"}, {"ClFuse", "guard=on schedule=local"}};

static void check_examples(Examples *examples, const char *backend, const char *options)
{
    Runner runner;
    Outcome outcome;
    ASSERT_OK(runner_open(&runner, backend, options, &error));
    ASSERT_OK(runner_run(&runner, &examples->network, &outcome, &error));
    ck_assert_uint_eq(outcome.outputs.count, examples->answers.count);
    for (size_t i = 0; i < examples->answers.count; i++) {
        const Answer *answer = &examples->answers.items[i];
        clf_error difference;
        ck_assert_msg(tensor_matches(&outcome.outputs.items[i], &answer->tensor,
                                     (Tolerance){5e-6, 1e-6}, &difference),
                      "%s, output %zu: %s", answer->name, i, difference.message);
    }
    network_release(&examples->network);
    runner_close(&runner);
}

START_TEST(worked_examples_come_out_right)
{
    Examples examples = {network_start()};
    for (size_t i = 0; i < COUNT_OF(kinds); i++) kinds[i](&examples);
    check_examples(&examples, backends[_i].id, backends[_i].options);
}
END_TEST

// Views are never stored, so more than 2^31 elements need no memory, only a device that could
// hold them. Element p is p % 7.
static void far_into_a_view(Examples *examples, uint32_t varying)
{
    enum { PERIOD = 7, SIDE = 18013, COUNT = 9 };
    const int64_t rows = (int64_t)PERIOD * SIDE, first = 2000000011, step = 30000001;
    Network *network = &examples->network;
    clf_tensor_info flat = INFO(CLF_TYPE_INT8, rows * SIDE),
                    matrix = INFO(CLF_TYPE_INT8, rows, SIDE);
    flat.varying = matrix.varying = varying;
    uint32_t x = network_to_shape(network, CLF_LAYER_TILE,
                                  counting(examples, INFO(CLF_TYPE_INT8, PERIOD), 0), flat);
    x = LAYER(TRANSPOSE, DESCRIPTOR(transpose, {1, 0}),
              network_to_shape(network, CLF_LAYER_RESHAPE, x, matrix));
    x = network_to_shape(network, CLF_LAYER_RESHAPE, x, flat);
    x = LAYER(SLICE, DESCRIPTOR(slice, varying, {first}, {step}, {COUNT}), x);
    Tensor answer = tensor_new(&network->arena, INFO(CLF_TYPE_INT8, COUNT));
    for (int64_t i = 0, at = first; i < COUNT; i++, at += step)
        tensor_set(&answer, i, (double)((at % rows * SIDE + at / rows) % PERIOD));
    expect(examples, __func__, x, answer);
}

START_TEST(indices_go_past_32_bits)
{
    Runner runner;
    ASSERT_OK(runner_open(&runner, "ClFuse", "", &error));
    clf_tensor_info huge = INFO(CLF_TYPE_INT8, INT64_C(3) << 30);
    clf_error reason;
    clf_status fits = runner.api->is_layer_supported(runner.backend, CLF_LAYER_CAST, NULL,
                                                     (clf_tensor_info[]){huge, huge}, 2, &reason);
    runner_close(&runner);
    if (fits == CLF_UNSUPPORTED) {
        printf("skipped indices past 32 bits: %s\n", reason.message);
        return;
    }
    Examples examples = {network_start()};
    far_into_a_view(&examples, 0);
    far_into_a_view(&examples, 1);
    check_examples(&examples, "ClFuse", "guard=on");
}
END_TEST

TEST_MAIN(FOR_EACH(worked_examples_come_out_right, backends), ONCE(indices_go_past_32_bits))
