// Cases of quantised blocks: decoded, encoded, gathered and multiplied.
#include "host-stub/verify/networks/blocks.h"
#include "host-stub/verify/families/families.h"

#include <math.h>

enum { Q8_0_ELEMENTS = 32 };

static int64_t draw_depth(Draw *draw, clf_block_format format, int64_t limit)
{
    return round_up(draw_extent(draw, limit), clf_block_format_size(format).elements);
}

static uint32_t decode(Draw *draw, uint32_t bytes, clf_block_format format, bool is_coarse)
{
    return NETWORK_LAYER(draw->network, CLF_LAYER_DECODE_BLOCKS,
                         DESCRIPTOR(blocks, format, is_coarse), bytes);
}

static uint32_t gather_rows(Draw *draw, uint32_t table, clf_tensor_info indices)
{
    Tensor picks = tensor_new(&draw->network->arena, indices);
    for (int64_t i = 0; i < clf_tensor_elements(&indices); i++)
        tensor_set_integer(&picks, i, between(draw, 0, info_of(draw, table).shape[0] - 1));
    return NETWORK_LAYER(draw->network, CLF_LAYER_GATHER, DESCRIPTOR(axis, 0), table,
                         as_input(draw, picks));
}

// New rows go into a cache of blocks, which is then read.
static void draw_encoding(Draw *draw, clf_block_format format, clf_tensor_info info)
{
    Tensor values = draw_values(draw, info, -2, 2);
    // With a largest element of 127 or 0, others lie half way between two codes, or have no scale.
    for (int64_t first = 0; first + Q8_0_ELEMENTS <= clf_tensor_elements(&info);
         first += Q8_0_ELEMENTS) {
        int64_t peak = ONE_OF(draw, -1, -1, 0, INT8_MAX);
        for (int i = 0; i < Q8_0_ELEMENTS && peak >= 0; i++)
            tensor_set(&values, first + i,
                       (double)(i ? between(draw, -2 * peak, 2 * peak) : -2 * peak) / 2);
    }
    uint32_t y = NETWORK_LAYER(draw->network, CLF_LAYER_ENCODE_BLOCKS, DESCRIPTOR(blocks, format),
                               as_input(draw, values));
    if (one_in(draw, 3)) {
        expect(draw, y, ACCURACY_EXACT);
        return;
    }
    clf_tensor_info room = INFO(info.type, info.shape[0] + between(draw, 0, 9), info.shape[1]);
    Tensor earlier = random_blocks(&draw->network->arena, format, room, &draw->random, 1);
    Tensor places = draw_places(draw, INFO(CLF_TYPE_INT64, info.shape[0], 1), 0, room.shape[0]);
    uint32_t cache = as_input(draw, earlier);
    cache = NETWORK_LAYER(draw->network, CLF_LAYER_UPDATE, DESCRIPTOR(axis, 0), cache, y,
                          as_input(draw, places));
    expect(draw, cache, ACCURACY_EXACT);
    network_keep_in_place(draw->network, cache);
    expect(draw, decode(draw, cache, format, false), ACCURACY_EXACT);
}

// Each format in turn, and then the encodings. That of IQ4_NL has sums, so it is not exact.
void draw_blocks(Draw *draw)
{
    static const clf_block_format encodings[] = {CLF_BLOCKS_BF16, CLF_BLOCKS_Q4_0, CLF_BLOCKS_Q4_1,
                                                 CLF_BLOCKS_Q5_0, CLF_BLOCKS_Q5_1, CLF_BLOCKS_Q8_0,
                                                 CLF_BLOCKS_F16,  CLF_BLOCKS_F32};
    clf_block_format format = draw->number % (BLOCK_FORMAT_COUNT + COUNT_OF(encodings));
    bool encodes = format >= BLOCK_FORMAT_COUNT;
    if (encodes) format = encodings[format - BLOCK_FORMAT_COUNT];
    int64_t depth = draw_depth(draw, format, 2 * draw->size->extent);
    clf_tensor_info info =
        INFO(draw->float_type, draw_extent(draw, draw->size->elements / depth), depth);
    if (encodes) {
        draw_encoding(draw, format, info);
        return;
    }
    Tensor blocks = random_blocks(&draw->network->arena, format, info, &draw->random, 1);
    uint32_t x = one_in(draw, 2) ? as_input(draw, blocks) : as_operand(draw, blocks);
    clf_tensor_info indices = INFO(CLF_TYPE_INT32, between(draw, 1, 5));
    if (one_in(draw, 4)) x = gather_rows(draw, x, indices);
    x = decode(draw, x, format, false);
    if (one_in(draw, 3)) x = gather_rows(draw, x, indices);
    expect(draw, x, ACCURACY_EXACT);
}

typedef struct {
    clf_block_format format;
    bool is_coarse, is_fed; // Fed blocks are an input, and the others a constant.
    int64_t rows, columns, depth;
    Accuracy accuracy;
} Product;

// Values that both halves and blocks of Q8_0 hold exactly, so that a coarse product has no more
// excuse than one of halves.
static uint32_t draw_activations(Draw *draw, clf_tensor_info info)
{
    Tensor values = tensor_new(&draw->network->arena, info);
    for (int64_t first = 0, count = clf_tensor_elements(&info); first < count;
         first += Q8_0_ELEMENTS) {
        int64_t peak = between(draw, 0, Q8_0_ELEMENTS - 1), exponent = between(draw, -7, -5);
        for (int i = 0; i < Q8_0_ELEMENTS && first + i < count; i++) {
            int64_t code =
                i == peak ? ONE_OF(draw, -INT8_MAX, INT8_MAX) : between(draw, -INT8_MAX, INT8_MAX);
            tensor_set(&values, first + i, ldexp((double)code, (int)exponent));
        }
    }
    return as_input(draw, values);
}

static uint32_t draw_matrices(Draw *draw, Product *product, clf_tensor_info info)
{
    Tensor blocks = random_blocks(&draw->network->arena, product->format, info, &draw->random,
                                  1 / sqrt((double)product->depth));
    product->is_fed = one_in(draw, 12);
    return product->is_fed ? as_input(draw, blocks) : network_constant(draw->network, blocks);
}

static uint32_t draw_matrix(Draw *draw, Product *product)
{
    clf_tensor_info info = INFO(CLF_TYPE_FLOAT32, product->columns, product->depth);
    return decode(draw, draw_matrices(draw, product, info), product->format, product->is_coarse);
}

uint32_t project_by_blocks(Draw *draw, uint32_t x, int64_t columns, clf_block_format format)
{
    Product product = {format, true, .columns = columns, .depth = info_of(draw, x).shape[1]};
    draw->has_halves = true;
    return NETWORK_LAYER(draw->network, CLF_LAYER_BATCH_MATMUL,
                         DESCRIPTOR(batch_matmul, false, true), x, draw_matrix(draw, &product));
}

static void expect_product(Draw *draw, const Product *product, uint32_t x, uint32_t weights)
{
    expect_with_epilogue(draw,
                         NETWORK_LAYER(draw->network, CLF_LAYER_BATCH_MATMUL,
                                       DESCRIPTOR(batch_matmul, false, true), x, weights),
                         product->accuracy);
}

// Each token, or each tile of a prompt's rows, has a few of the matrices. They are picked before or
// after they are decoded.
static void draw_experts(Draw *draw, Product *product)
{
    int64_t rows = one_in(draw, 2) ? 1 : product->rows;
    int64_t tiles = min_of(product->rows, rows > 1 ? 2 : 3), used = between(draw, 1, 2);
    clf_tensor_info indices = INFO(CLF_TYPE_INT32, tiles, used);
    uint32_t x = draw_activations(
        draw, INFO(CLF_TYPE_FLOAT32, tiles, one_in(draw, 2) ? used : 1, rows, product->depth));
    uint32_t weights = draw_matrices(
        draw, product,
        INFO(CLF_TYPE_FLOAT32, between(draw, 2, 4), product->columns, product->depth));
    bool picks_bytes = one_in(draw, 2);
    if (picks_bytes) weights = gather_rows(draw, weights, indices);
    weights = decode(draw, weights, product->format, product->is_coarse);
    expect_product(draw, product, x, picks_bytes ? weights : gather_rows(draw, weights, indices));
}

// Wide enough to be merged, where their formats agree.
static void draw_siblings(Draw *draw, Product product, uint32_t x)
{
    for (int64_t count = between(draw, 2, 3); count--;) {
        product.columns = ONE_OF(draw, 32, 32, 64);
        expect_product(draw, &product, x, draw_matrix(draw, &product));
        if (one_in(draw, 4)) product.format = ONE_OF(draw, CLF_BLOCKS_BF16, product.format);
    }
}

// A norm, or a gate's multiplication. No grid holds their results.
static uint32_t draw_prologue(Draw *draw, Product *product, uint32_t x)
{
    product->accuracy = product->is_coarse ? ACCURACY_COARSE : ACCURACY_CHAIN;
    if (one_in(draw, 2)) return step_normalization(draw, x);
    return network_binary(draw->network, CLF_BINARY_MUL, x, draw_input(draw, info_of(draw, x)));
}

// Each format in turn, as the weights of a token or of a prompt.
void draw_block_product(Draw *draw)
{
    const Size *size = draw->size;
    Product product = {draw->number % BLOCK_FORMAT_COUNT, !one_in(draw, 4)};
    product.rows = one_in(draw, 3) ? 1 : between(draw, 2, one_in(draw, 2) ? 16 : size->extent / 2);
    product.depth = draw_depth(draw, product.format, size->extent * (product.rows > 16 ? 2 : 16));
    product.columns =
        draw_extent(draw, min_of(size->extent, size->products / 4 / product.depth / product.rows));
    // Other sizes have other values.
    product.accuracy = product.is_coarse && draw->resizes ? ACCURACY_COARSE : ACCURACY_SUM;
    draw->has_halves |= product.is_coarse;
    draw->float_type = CLF_TYPE_FLOAT32;
    if (one_in(draw, 6)) {
        if (!one_in(draw, 3)) product.columns = round_up(product.columns, 32); // whole panels
        draw_experts(draw, &product);
        return;
    }
    uint32_t x = draw_activations(draw, INFO(CLF_TYPE_FLOAT32, product.rows, product.depth));
    if (one_in(draw, 4)) x = draw_prologue(draw, &product, x);
    if (one_in(draw, 5)) {
        draw_siblings(draw, product, x);
        return;
    }
    uint32_t weights = draw_matrix(draw, &product);
    expect_product(draw, &product, x, weights);
    // As tied embeddings are. What fed blocks decode to is an activation, which fp16 may round.
    if (one_in(draw, 5))
        expect(draw, gather_rows(draw, weights, INFO(CLF_TYPE_INT32, product.rows)),
               product.is_fed ? ACCURACY_POINTWISE : ACCURACY_EXACT);
    if (one_in(draw, 8)) { // a sum across the blocks
        x = draw_activations(draw, INFO(CLF_TYPE_FLOAT32, product.rows, product.columns));
        expect(draw, network_matmul(draw->network, x, weights), product.accuracy);
    }
}
