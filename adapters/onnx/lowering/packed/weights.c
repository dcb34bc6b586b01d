// ONNX keeps codes, scales and zero points in three tensors. Layers put each 32 codes behind their
// scale and zero point, which makes them blocks for DecodeBlocks. All of that is constant, so a
// backend does it once, as it packs the weights.
#include "adapters/onnx/lowering/packed/weights.h"

#include "adapters/onnx/lowering/packed/nibbles.h"

#include <inttypes.h>

static Value *recode(OpContext *node, clf_layer_type type, Value *x, clf_block_format format,
                     bool is_coarse)
{
    return add_layer(
        node, (LayerSpec){type, DESCRIPTOR(blocks, .format = format, .coarse_products = is_coarse),
                          INPUTS(x)});
}

// As [rows, groups, 1, size]. Earlier reshapes are skipped, so that a table which a gather and a
// product read in different shapes becomes one value.
static Value *by_group(OpContext *node, const PackedMatrix *matrix, Value *x, int64_t groups,
                       int64_t size)
{
    while (x->layer.type == CLF_LAYER_RESHAPE) x = x->layer.inputs[0];
    return reshape(node, x, SHAPE(node, fixed(matrix->rows), fixed(groups), fixed(1), fixed(size)));
}

// A byte for each group. Those of 4 bits come two in a byte, and each row starts a new one.
static Value *zero_points(OpContext *node, const PackedMatrix *matrix, int64_t groups)
{
    if (!matrix->zeros)
        return broadcast(node, scalar(node, ONNX_UINT8, 1 << (matrix->bits - 1)),
                         SHAPE(node, fixed(matrix->rows), fixed(groups), fixed(1), fixed(1)));
    if (matrix->bits == 8) return by_group(node, matrix, matrix->zeros, groups, 1);
    int64_t pairs = ceil_divide(groups, 2);
    Value *both = split_bytes(node, by_group(node, matrix, matrix->zeros, pairs, 1));
    return slice(node, by_group(node, matrix, both, 2 * pairs, 1), 1, fixed(0), fixed(groups), 1);
}

static clf_block_format format_of(const PackedMatrix *matrix)
{
    if (matrix->bits == 8) return CLF_BLOCKS_N8_ZERO;
    if (matrix->zeros) return CLF_BLOCKS_N4_ZERO;
    return matrix->scales->type == ONNX_FLOAT16 ? CLF_BLOCKS_N4_F16 : CLF_BLOCKS_N4_F32;
}

// [rows, bytes], with as many blocks in a row as its depth needs.
static Value *as_blocks(OpContext *node, const PackedMatrix *matrix)
{
    clf_block_format format = format_of(matrix);
    int64_t groups = ceil_divide(matrix->depth, matrix->group);
    int64_t per_group = matrix->group / CODES_IN_BLOCK;
    Value *head =
        recode(node, CLF_LAYER_ENCODE_BLOCKS, by_group(node, matrix, matrix->scales, groups, 1),
               format == CLF_BLOCKS_N4_F16 ? CLF_BLOCKS_F16 : CLF_BLOCKS_F32, false);
    if (format == CLF_BLOCKS_N4_ZERO || format == CLF_BLOCKS_N8_ZERO)
        head = concat(node, 3, head, zero_points(node, matrix, groups));
    SizedShape shape =
        SHAPE(node, fixed(matrix->rows), fixed(groups), fixed(per_group), extent_of(head, 3));
    head = broadcast(node, head, shape);
    shape.extents[3] = fixed(CODES_IN_BLOCK * matrix->bits / 8);
    Value *codes = by_group(node, matrix, matrix->codes, groups, matrix->group * matrix->bits / 8);
    Value *blocks = concat(node, 3, head, reshape(node, codes, shape));
    blocks =
        reshape(node, blocks, SHAPE(node, fixed(matrix->rows), extent_across(node, blocks, ~1u)));
    int64_t bytes =
        ceil_divide(matrix->depth, CODES_IN_BLOCK) * clf_block_format_size(format).bytes;
    return slice(node, blocks, 1, fixed(0), fixed(bytes), 1);
}

Value *decode_matrix(OpContext *node, const PackedMatrix *matrix, bool is_coarse)
{
    return recode(node, CLF_LAYER_DECODE_BLOCKS, as_blocks(node, matrix), format_of(matrix),
                  is_coarse);
}

static Size block_count(OpContext *node, const Value *x, const Scaling *scaling)
{
    Size padded = size_offset(node->symbols, extent_of(x, scaling->axis), scaling->block - 1);
    return size_divide(node->symbols, padded, fixed(scaling->block));
}

static bool has_one_for_each_block(OpContext *node, const Value *x, const Scaling *scaling,
                                   const Value *values)
{
    if (values->info.rank != x->info.rank) return false;
    for (uint32_t axis = 0; axis < x->info.rank; axis++) {
        Size wanted = axis == scaling->axis ? block_count(node, x, scaling) : extent_of(x, axis);
        if (!size_equal(node->symbols, extent_of(values, axis), wanted)) return false;
    }
    return true;
}

void require_blocks(OpContext *node, const Value *x, const Scaling *scaling)
{
    const Value *zero_point = scaling->zero_point;
    REQUIRE(node,
            has_one_for_each_block(node, x, scaling, scaling->scale) &&
                (!zero_point || has_one_for_each_block(node, x, scaling, zero_point)),
            "it needs a scale and a zero point for each block of %" PRId64, scaling->block);
}

// As bytes of a PackedMatrix, whose codes have no sign.
static Value *as_codes(OpContext *node, Value *x, int64_t bits, bool is_signed, int64_t length)
{
    x = cast(node, x, ONNX_UINT8);
    if (is_signed) x = binary_scalar(node, CLF_BINARY_ADD, x, 1 << (bits - 1));
    Size before[CLF_MAX_RANK] = {0}, after[CLF_MAX_RANK] = {[1] = fixed(length - x->info.shape[1])};
    if (after[1].value) x = pad(node, CLF_PAD_CONSTANT, x, before, after, NULL);
    return bits == 4 ? join_nibbles(node, x) : x;
}

// Scales or zero points as [rows, groups].
static Value *for_each_group(OpContext *node, Value *values, const Scaling *scaling, int64_t rows)
{
    if (scaling->block) return scaling->axis ? values : transpose(node, values, "10");
    values = reshape(node, values, SHAPE(node, extent_across(node, values, ~0u), fixed(1)));
    return broadcast(node, values, SHAPE(node, fixed(rows), fixed(1)));
}

// A row of the matrix runs along the blocks, or else across the channels. With one scale, it runs
// along the axis that a MatMul sums over.
Value *decode_weights(OpContext *node, Value *x, const Scaling *scaling)
{
    bool is_transposed =
        scaling->block ? scaling->axis == 0 : scaling->is_per_tensor || scaling->axis == 1;
    bool is_signed = whole_bytes(x->type) == ONNX_INT8;
    Value *zero_point = scaling->zero_point;
    REQUIRE(node, !zero_point || zero_point->type == x->type, "its zero point has another type");
    PackedMatrix matrix = {.rows = x->info.shape[is_transposed],
                           .depth = x->info.shape[!is_transposed],
                           .bits = onnx_is_nibble(x->type) ? 4 : 8};
    matrix.group =
        min_of(scaling->block ? scaling->block : INT64_MAX, round_up(matrix.depth, CODES_IN_BLOCK));
    int64_t groups = ceil_divide(matrix.depth, matrix.group);
    matrix.codes = as_codes(node, is_transposed ? transpose(node, x, "10") : x, matrix.bits,
                            is_signed, groups * matrix.group);
    matrix.scales = for_each_group(node, scaling->scale, scaling, matrix.rows);
    if (!zero_point && !is_signed)
        zero_point = broadcast(node, scalar(node, ONNX_UINT8, 0), scaling->scale->shape);
    if (zero_point)
        matrix.zeros = as_codes(node, for_each_group(node, zero_point, scaling, matrix.rows),
                                matrix.bits, is_signed, groups);
    Value *weights = decode_matrix(node, &matrix, false);
    if (matrix.depth % CODES_IN_BLOCK)
        weights = slice(node, weights, 1, fixed(0), fixed(matrix.depth), 1);
    return is_transposed ? transpose(node, weights, "10") : weights;
}

// It looks no further back than the layers that unpack a constant.
static bool is_constant(const Value *x, int layers_back)
{
    for (uint32_t i = 0; i < x->layer.input_count; i++)
        if (!layers_back || !is_constant(x->layer.inputs[i], layers_back - 1)) return false;
    return x->layer.input_count || (x->layer.type == CLF_LAYER_CONSTANT && !x->info.flags);
}

bool is_constant_matrix(const Value *x)
{
    enum { UNPACKING_LAYERS = 10 };
    return x->info.rank == 2 && !x->info.varying && clf_tensor_elements(&x->info) &&
           clf_data_type_size(x->info.type) == 1 && is_constant(x, UNPACKING_LAYERS);
}

bool comes_from_bytes(const Value *x)
{
    for (;; x = x->layer.inputs[0]) {
        if (clf_data_type_size(x->info.type) == 1) return true;
        switch (x->layer.type) {
        case CLF_LAYER_BROADCAST:
        case CLF_LAYER_CAST:
        case CLF_LAYER_DEQUANTIZE:
        case CLF_LAYER_PAD:
        case CLF_LAYER_RESHAPE:
        case CLF_LAYER_SLICE:
        case CLF_LAYER_TRANSPOSE: break;
        case CLF_LAYER_ELEMENTWISE_BINARY:
            if (is_constant(x->layer.inputs[1], 0)) break;
            return false;
        default: return false;
        }
    }
}

Value *packed_bytes(OpContext *node, Value *w, uint32_t rows)
{
    if (w->info.rank != 2) return w;
    bool is_transposed =
        w->layer.type == CLF_LAYER_TRANSPOSE && w->layer.descriptor.transpose.permutation[0] == 1;
    const LayerSpec *layer = is_transposed ? &w->layer.inputs[0]->layer : &w->layer;
    if (layer->type != CLF_LAYER_DEQUANTIZE || !is_constant_matrix(layer->inputs[0])) return w;
    Scaling scaling = {layer->inputs[1], layer->inputs[2], (uint32_t)layer->descriptor.axis.axis};
    if (!is_constant(scaling.scale, 1) || !is_constant(scaling.zero_point, 1)) return w;
    if (clf_tensor_elements(&scaling.scale->info) == 1) scaling.axis = rows ^ is_transposed;
    Value *packed = cast(node, decode_weights(node, layer->inputs[0], &scaling), w->type);
    return is_transposed ? transpose(node, packed, "10") : packed;
}
