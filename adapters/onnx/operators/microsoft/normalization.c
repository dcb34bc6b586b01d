// ONNX Runtime's normalisations of a sum: of a residual, or of BERT's embeddings.
#include "adapters/onnx/lowering/codes.h"
#include "adapters/onnx/operators/operator.h"

static Value *normalize_rows(OpContext *node, Value *x, Value *scale, Value *bias)
{
    x = normalize(node, node->op->code, x, 1u << (x->info.rank - 1),
                  real_attribute(node, "epsilon", 1e-12f));
    return scale_and_shift(node, cast(node, x, scale->type), scale, bias);
}

static Value *lower_skip(OpContext *node)
{
    enum { INPUT, SKIP, SCALE };
    enum { SUM_OUTPUT = 3 };
    bool is_simplified = node->op->code == CLF_NORMALIZATION_ROOT_MEAN_SQUARE;
    // The bias is that of the product before it, and so is added first.
    Value *x = scale_and_shift(node, input(node, INPUT), NULL, input(node, is_simplified ? 3 : 4));
    // Two halves may add up to more than a half holds.
    Value *sum = binary(node, CLF_BINARY_ADD, widen(node, x), widen(node, input(node, SKIP)));
    set_output(node, SUM_OUTPUT, cast(node, sum, x->type));
    return normalize_rows(node, sum, input(node, SCALE), is_simplified ? NULL : input(node, 3));
}

enum { WORDS, SEGMENTS, WORD_TABLE, POSITION_TABLE, SEGMENT_TABLE, SCALE, BIAS, MASK, POSITIONS };

// How many of each sequence's tokens the mask keeps; without one, ONNX Runtime gives zeros.
static Value *mask_lengths(OpContext *node)
{
    Value *mask = input(node, MASK);
    if (!mask)
        return broadcast(node, scalar(node, ONNX_INT32, 0),
                         SHAPE(node, extent_of(input(node, WORDS), 0)));
    Value *ones = cast(node, binary_scalar(node, CLF_BINARY_EQUAL, mask, 1), ONNX_INT32);
    return reduce(node, CLF_REDUCE_SUM, ones, 1u << 1, false);
}

// Gives the elements of one of the inputs from WORD_TABLE to BIAS as floats.
typedef Value *(*Decoder)(OpContext *node, size_t index, Value *elements);

static Value *look_up(OpContext *node, size_t table, Value *rows, Decoder decode)
{
    return decode(node, table, gather(node, input(node, table), rows, 0));
}

static Value *embed(OpContext *node, Value *positions, Decoder decode)
{
    Value *words = input(node, WORDS), *segments = input(node, SEGMENTS);
    REQUIRE(node,
            input(node, WORD_TABLE) && input(node, POSITION_TABLE) && input(node, SCALE) &&
                !segments == !input(node, SEGMENT_TABLE),
            "one of its tables, gamma or segment_ids is missing");
    if (!positions) positions = count_up(node, extent_of(words, 1));
    Value *sum = look_up(node, WORD_TABLE, words, decode);
    sum = binary(node, CLF_BINARY_ADD, sum, look_up(node, POSITION_TABLE, positions, decode));
    if (segments)
        sum = binary(node, CLF_BINARY_ADD, sum, look_up(node, SEGMENT_TABLE, segments, decode));
    set_output(node, 1, mask_lengths(node));
    set_output(node, 2, sum);
    Value *scale = decode(node, SCALE, input(node, SCALE));
    return normalize_rows(node, sum, scale, decode(node, BIAS, input(node, BIAS)));
}

static Value *as_they_are(OpContext *node, size_t index, Value *elements)
{
    (void)node, (void)index;
    return elements;
}

static Value *lower_embedding(OpContext *node)
{
    return embed(node, input(node, POSITIONS), as_they_are);
}

// After the mask come the scales of those five inputs, and then their zero points.
static Value *dequantize(OpContext *node, size_t index, Value *codes)
{
    size_t scale = MASK + 1 + index - WORD_TABLE, zero = scale + MASK - WORD_TABLE;
    return from_codes(node, codes, input(node, scale), input(node, zero), 0);
}

static Value *lower_quantized_embedding(OpContext *node) { return embed(node, NULL, dequantize); }

#define SKIP(method)                                                             \
    .min_rank = 2, .max_rank = 3, .attributes = "epsilon", .further_outputs = 3, \
    .lacking_outputs = 1 << 1 | 1 << 2, .code = CLF_NORMALIZATION_##method

// clang-format off
const Operator microsoft_normalization_operators[] = {
    {"EmbedLayerNormalization", lower_embedding, "x?xxxxxxxx", INTEGERS,
     .min_rank = 2, .max_rank = 2, .attributes = "epsilon mask_index_type", .further_outputs = 2,
     .code = CLF_NORMALIZATION_MEAN_VARIANCE},
    {"QEmbedLayerNormalization", lower_quantized_embedding, "x?xxxxxxxxxxxxxxxxx", INTEGERS,
     .min_rank = 2, .max_rank = 2, .attributes = "epsilon mask_index_type", .further_outputs = 1,
     .code = CLF_NORMALIZATION_MEAN_VARIANCE},
    {"SkipLayerNormalization", lower_skip, "xxx?xx", FLOATS, SKIP(MEAN_VARIANCE)},
    {"SkipSimplifiedLayerNormalization", lower_skip, "xxx?x", FLOATS, SKIP(ROOT_MEAN_SQUARE)},
    {0},
};
// clang-format on
