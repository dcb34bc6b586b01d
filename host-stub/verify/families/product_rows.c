// Cases that reduce the rows of a product, as the norms and softmaxes after one do.
#include "host-stub/verify/families/families.h"

static uint32_t reduce_last(Draw *draw, uint32_t operation, uint32_t x)
{
    uint32_t last = 1u << (info_of(draw, x).rank - 1);
    return NETWORK_LAYER(draw->network, CLF_LAYER_REDUCE, DESCRIPTOR(reduce, operation, last, true),
                         x);
}

// Epsilon is large, or a row of nearly equal values would magnify their errors.
static uint32_t normalise(Draw *draw, uint32_t x)
{
    clf_tensor_info info = info_of(draw, x);
    uint32_t y =
        NETWORK_LAYER(draw->network, CLF_LAYER_NORMALIZATION,
                      DESCRIPTOR(normalization, one_in(draw, 3), 1u << (info.rank - 1), 0.25f), x);
    if (one_in(draw, 3)) return y;
    return network_binary(draw->network, CLF_BINARY_MUL, y,
                          draw_operand(draw, INFO(info.type, info.shape[info.rank - 1])));
}

// As in older exports, where each reduction needs the one before.
static uint32_t normalise_in_layers(Draw *draw, uint32_t x)
{
    Network *network = draw->network;
    x = network_binary(network, CLF_BINARY_SUB, x, reduce_last(draw, CLF_REDUCE_MEAN, x));
    uint32_t squares = network_activation(network, CLF_ACTIVATION_SQUARE, x, 0, 0);
    uint32_t variance = reduce_last(draw, CLF_REDUCE_MEAN, squares);
    variance = network_activation(network, CLF_ACTIVATION_LINEAR, variance, 1, 0.25f);
    if (one_in(draw, 3)) expect(draw, variance, ACCURACY_CHAIN);
    return network_binary(network, CLF_BINARY_DIV, x,
                          network_activation(network, CLF_ACTIVATION_SQRT, variance, 0, 0));
}

static uint32_t softmax(Draw *draw, uint32_t x)
{
    return NETWORK_LAYER(draw->network, CLF_LAYER_LOG_SOFTMAX, DESCRIPTOR(softmax, 1, -1), x);
}

static uint32_t only_reduce(Draw *draw, uint32_t x)
{
    return reduce_last(draw, ONE_OF(draw, CLF_REDUCE_MEAN, CLF_REDUCE_MAX, CLF_REDUCE_MIN), x);
}

// A matrix product, perhaps of a batch, or a convolution whose channels are then put last.
static uint32_t any_product(Draw *draw)
{
    const Size *size = draw->size;
    clf_data_type type = draw->float_type;
    int64_t rows = 17 + draw_extent(draw, size->extent),
            depth = draw_extent(draw, 2 * size->extent);
    int64_t columns =
        draw_extent(draw, min_of(2 * size->extent, size->products / rows / depth + 1));
    if (one_in(draw, 2)) columns = round_up(columns, 32);
    if (one_in(draw, 5)) {
        uint32_t image = step_activation(draw, draw_input(draw, INFO(type, 2, 32, 5, rows / 4)));
        return NETWORK_LAYER(draw->network, CLF_LAYER_TRANSPOSE,
                             DESCRIPTOR(transpose, {0, 2, 3, 1}), step_convolution(draw, image));
    }
    if (!one_in(draw, 4)) return project(draw, draw_input(draw, INFO(type, rows, depth)), columns);
    return network_matmul(draw->network, draw_input(draw, INFO(type, 2, rows, depth)),
                          draw_weights(draw, INFO(type, 2, depth, columns), depth));
}

void draw_product_rows(Draw *draw)
{
    static Step *const steps[] = {normalise, softmax, normalise, normalise_in_layers, only_reduce};
    uint32_t x = any_product(draw);
    if (one_in(draw, 2))
        x = network_binary(draw->network, CLF_BINARY_ADD, x, draw_input(draw, info_of(draw, x)));
    if (one_in(draw, 3)) expect(draw, x, ACCURACY_CHAIN);
    uint32_t y = steps[draw->number % COUNT_OF(steps)](draw, x);
    if (one_in(draw, 3)) y = step_matmul(draw, y);
    expect_with_epilogue(draw, y, ACCURACY_CHAIN);
}

// The rest draws uses of a row's result that no norm has.

// Adds to each column its neighbour, if they come in pairs.
static uint32_t add_partners(Draw *draw, uint32_t x)
{
    Network *network = draw->network;
    clf_tensor_info info = info_of(draw, x), pairs = info;
    if (info.shape[info.rank - 1] % 2) return x;
    pairs.shape[info.rank - 1] /= 2;
    pairs.shape[pairs.rank++] = 2;
    uint32_t y = network_to_shape(network, CLF_LAYER_RESHAPE, x, pairs);
    y = network_binary(network, CLF_BINARY_ADD, step_activation(draw, y),
                       network_slice(network, y, info.rank, 1, 2, -1));
    return network_to_shape(network, CLF_LAYER_RESHAPE, y, info);
}

static uint32_t append_own_result(Draw *draw, uint32_t x)
{
    return NETWORK_LAYER(draw->network, CLF_LAYER_CONCAT, DESCRIPTOR(axis, -1), x,
                         only_reduce(draw, x));
}

static uint32_t spread_own_result(Draw *draw, uint32_t x)
{
    return network_to_shape(draw->network, CLF_LAYER_BROADCAST, only_reduce(draw, x),
                            info_of(draw, x));
}

void draw_odd_rows(Draw *draw)
{
    static Step *const steps[] = {add_partners, append_own_result, spread_own_result, only_reduce,
                                  add_partners, step_slice,        step_transpose,    step_binary};
    uint32_t x = any_product(draw);
    if (one_in(draw, 3)) x = add_partners(draw, x);
    uint32_t result = only_reduce(draw, x);
    if (one_in(draw, 3)) result = combine(draw, result, only_reduce(draw, x));
    if (one_in(draw, 3)) result = step_binary(draw, result);
    if (one_in(draw, 2))
        expect(draw, (one_in(draw, 2) ? scatter_into_state : step_slice)(draw, result),
               ACCURACY_CHAIN);
    x = network_binary(draw->network, CLF_BINARY_SUB, x, result);
    for (int64_t count = between(draw, 1, 2); count--;)
        x = RANDOM_ITEM(&draw->random, steps)(draw, x);
    expect(draw, one_in(draw, 3) ? scatter_into_state(draw, x) : x, ACCURACY_CHAIN);
}
