// Cases that combine two columns of a product, as gated units and rotary embeddings do.
#include "host-stub/verify/families/families.h"

// A product's columns as [rows, blocks, 2, distance].
static uint32_t in_pairs(Draw *draw, uint32_t y, int64_t distance)
{
    clf_tensor_info info = info_of(draw, y);
    clf_tensor_info pairs =
        INFO(info.type, info.shape[0], info.shape[1] / 2 / distance, 2, distance);
    pairs.varying = info.varying & 1;
    return network_to_shape(draw->network, CLF_LAYER_RESHAPE, y, pairs);
}

static uint32_t gate(Draw *draw, uint32_t gates, uint32_t other)
{
    gates = network_activation(draw->network, CLF_ACTIVATION_SIGMOID, gates, 1, 1);
    bool gates_first = one_in(draw, 2);
    return network_binary(draw->network, CLF_BINARY_MUL, gates_first ? gates : other,
                          gates_first ? other : gates);
}

static uint32_t gate_halves(Draw *draw, uint32_t pairs)
{
    int64_t first = between(draw, 0, 1);
    uint32_t gates = network_slice(draw->network, pairs, 2, first, 1, 1);
    return gate(draw, gates, network_slice(draw->network, pairs, 2, !first, 1, 1));
}

// The two halves of an axis, swapped. Exports of transformers also negate one.
static uint32_t turn_halves(Draw *draw, uint32_t x, uint32_t axis)
{
    Network *network = draw->network;
    int64_t half = info_of(draw, x).shape[axis] / 2;
    uint32_t end = network_slice(network, x, axis, half, half, 1);
    return NETWORK_LAYER(network, CLF_LAYER_CONCAT, DESCRIPTOR(axis, (int32_t)axis),
                         network_unary(network, CLF_UNARY_NEG, end),
                         network_slice(network, x, axis, 0, half, 1));
}

static uint32_t rotate(Draw *draw, uint32_t pairs)
{
    Network *network = draw->network;
    bool is_exported = one_in(draw, 2);
    if (is_exported) {
        clf_tensor_info heads = info_of(draw, pairs);
        heads.shape[2] *= heads.shape[--heads.rank];
        pairs = network_to_shape(network, CLF_LAYER_RESHAPE, pairs, heads);
    }
    clf_tensor_info angles = info_of(draw, pairs);
    angles.shape[1] = 1;
    uint32_t own = network_binary(network, CLF_BINARY_MUL, pairs, draw_operand(draw, angles));
    uint32_t mirrored =
        is_exported ? turn_halves(draw, pairs, 2) : network_slice(network, pairs, 2, 1, 2, -1);
    mirrored = network_binary(network, CLF_BINARY_MUL, mirrored, draw_operand(draw, angles));
    return network_binary(network, CLF_BINARY_ADD, own, mirrored);
}

// A gate of two products, a gate within one, and rotations, in turn. A rotated product may have a
// sibling that is rotated too, perhaps by another distance, and one that is not.
void draw_partners(Draw *draw)
{
    enum { MULTIPLE = 32 }; // of columns, that lets siblings merge
    const Size *size = draw->size;
    bool is_quantised = one_in(draw, 2);
    clf_block_format format = ONE_OF(draw, CLF_BLOCKS_Q4_0, CLF_BLOCKS_Q8_0);
    if (is_quantised) draw->float_type = CLF_TYPE_FLOAT32;
    int64_t rows = one_in(draw, 3) ? 1 : between(draw, 2, one_in(draw, 2) ? 16 : size->extent / 2);
    int64_t depth = round_up(draw_extent(draw, size->extent), MULTIPLE);
    int64_t distance = ONE_OF(draw, 1, 1, 2, 4, 16, 32), block = max_of(2 * distance, MULTIPLE);
    uint32_t x = draw_input(draw, INFO(draw->float_type, rows, depth)), products[3] = {0};
    int count = draw->number % 3 == 0 ? 2 : draw->number % 3 == 1 ? 1 : (int)between(draw, 1, 3);
    int64_t columns = round_up(draw_extent(draw, size->extent / 2), block);
    for (int i = 0; i < count; i++)
        products[i] =
            is_quantised ? project_by_blocks(draw, x, columns, format) : project(draw, x, columns);

    Accuracy accuracy = is_quantised ? ACCURACY_COARSE : ACCURACY_CHAIN;
    if (draw->number % 3 == 0)
        expect_with_epilogue(draw, gate(draw, products[0], products[1]), accuracy);
    if (draw->number % 3 == 1)
        expect(draw, gate_halves(draw, in_pairs(draw, products[0], distance)), accuracy);
    for (int i = 0; draw->number % 3 == 2 && i < count; i++) {
        if (i && one_in(draw, 4)) distance = ONE_OF(draw, 1, 8);
        expect(draw, i < 2 ? rotate(draw, in_pairs(draw, products[i], distance)) : products[i],
               accuracy);
    }
}

// The rest draws graphs that no decoder has. In many the columns that meet are no
// partners, and must not be taken for such.

// A plain product, one whose right varies or has a batch of its own, or a convolution.
static uint32_t any_product(Draw *draw)
{
    clf_data_type type = draw->float_type;
    int64_t rows = one_in(draw, 4) ? 1 : draw_extent(draw, draw->size->extent / 4);
    int64_t depth = draw_extent(draw, draw->size->extent / 4);
    int64_t columns = ONE_OF(draw, 2, 6, 7, 32, 32, 40, 64, 96);
    if (one_in(draw, 4))
        return step_convolution(draw, draw_input(draw, INFO(type, 1, 8, 4, columns)));
    uint32_t x = draw_input(draw, INFO(type, rows, depth));
    if (one_in(draw, 2)) return project(draw, x, columns);
    clf_tensor_info right = INFO(type, ONE_OF(draw, 1, 3), depth, columns);
    return network_matmul(draw->network, x, draw_weights(draw, right, depth));
}

// Some of the axis, perhaps reversed, as [blocks, 2, distance].
static uint32_t some_pairs(Draw *draw, uint32_t y, uint32_t axis)
{
    clf_tensor_info info = info_of(draw, y), pairs = {info.type, info.rank + 2};
    int64_t extent = info.shape[axis], distance = ONE_OF(draw, 1, 1, 1, 4, 16);
    while (2 * distance > extent) distance /= 4;
    int64_t blocks = extent / (2 * distance);
    if (one_in(draw, 3)) blocks = between(draw, 1, blocks);
    int64_t count = blocks * 2 * distance;
    int64_t first = one_in(draw, 2) ? 0 : between(draw, 0, extent - count);
    if (one_in(draw, 4))
        y = network_slice(draw->network, y, axis, first + count - 1, count, -1);
    else if (count < extent)
        y = network_slice(draw->network, y, axis, first, count, 1);
    uint32_t varying = info_of(draw, y).varying;
    for (uint32_t i = 0; i < info.rank; i++) {
        pairs.shape[i > axis ? i + 2 : i] = i == axis ? blocks : info.shape[i];
        pairs.varying |= (varying >> i & 1) << (i > axis ? i + 2 : i);
    }
    pairs.shape[axis + 1] = 2;
    pairs.shape[axis + 2] = distance;
    return network_to_shape(draw->network, CLF_LAYER_RESHAPE, y, pairs);
}

// Now and then it is stored too, or has an operand of its own.
static uint32_t on_the_way(Draw *draw, uint32_t x)
{
    if (one_in(draw, 3)) x = one_in(draw, 3) ? step_activation(draw, x) : step_binary(draw, x);
    if (one_in(draw, 6)) expect(draw, x, ACCURACY_CHAIN);
    return x;
}

static uint32_t meet(Draw *draw, uint32_t pairs, uint32_t axis)
{
    Network *network = draw->network;
    if (one_in(draw, 2))
        return combine(draw, on_the_way(draw, pairs),
                       on_the_way(draw, network_slice(network, pairs, axis, 1, 2, -1)));
    int64_t first = between(draw, 0, 1);
    uint32_t one = on_the_way(draw, network_slice(network, pairs, axis, first, 1, 1));
    uint32_t other = on_the_way(draw, network_slice(network, pairs, axis, !first, 1, 1));
    uint32_t both = combine(draw, one, other);
    return NETWORK_LAYER(network, CLF_LAYER_CONCAT, DESCRIPTOR(axis, (int32_t)axis), both,
                         one_in(draw, 2) ? one : combine(draw, other, both));
}

uint32_t scatter_into_state(Draw *draw, uint32_t updates)
{
    clf_tensor_info state = info_of(draw, updates), places = state;
    uint32_t axis = between(draw, 0, state.rank - 1);
    state.shape[axis] += between(draw, 0, 3);
    places.type = CLF_TYPE_INT32;
    uint32_t indices = as_input(draw, draw_places(draw, places, axis, state.shape[axis]));
    uint32_t y = NETWORK_LAYER(draw->network, CLF_LAYER_UPDATE, DESCRIPTOR(axis, (int32_t)axis),
                               draw_input(draw, state), updates, indices);
    network_keep_in_place(draw->network, y);
    return y;
}

void draw_odd_partners(Draw *draw)
{
    uint32_t y = on_the_way(draw, any_product(draw));
    clf_tensor_info info = info_of(draw, y);
    uint32_t axis = info.rank == 4 && one_in(draw, 2) ? 1 : info.rank - 1;
    if (info.shape[axis] > 1) {
        y = some_pairs(draw, y, axis);
        for (int64_t times = ONE_OF(draw, 1, 1, 2); times--;) y = meet(draw, y, axis + 1);
    }
    if (one_in(draw, 4))
        expect(draw, scatter_into_state(draw, y), ACCURACY_CHAIN);
    else
        expect_with_epilogue(draw, y, ACCURACY_CHAIN);
}
