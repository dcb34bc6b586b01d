// Matrix products.
#include "adapters/onnx/lowering/packed/weights.h"
#include "adapters/onnx/operators/operator.h"

// As in NumPy, a vector is a matrix of one row on the left, and of one column on the right.
static Value *product(OpContext *node, Value *x, bool transpose_x, Value *y, bool transpose_y)
{
    bool row = x->info.rank == 1, column = y->info.rank == 1;
    if (!comes_from_bytes(x)) y = packed_bytes(node, y, !transpose_y);
    x = unsqueeze(node, x, row);
    y = unsqueeze(node, y, (uint32_t)column << 1);
    Value *result = matmul(node, x, transpose_x && !row, y, transpose_y);
    uint32_t last = result->info.rank - 1;
    return squeeze(node, result, (uint32_t)row << (last - 1) | (uint32_t)column << last);
}

static Value *lower_matmul(OpContext *node)
{
    return product(node, input(node, 0), false, input(node, 1), false);
}

static Value *times(OpContext *node, Value *x, float factor)
{
    return factor == 1 ? x : activation(node, CLF_ACTIVATION_LINEAR, x, factor, 0);
}

static Value *lower_gemm(OpContext *node)
{
    Value *result = product(node, input(node, 0), integer_attribute(node, "transA", 0),
                            input(node, 1), integer_attribute(node, "transB", 0));
    result = times(node, result, real_attribute(node, "alpha", 1));
    float beta = real_attribute(node, "beta", 1);
    if (!input(node, 2) || beta == 0) return result;
    return binary(node, CLF_BINARY_ADD, result, times(node, input(node, 2), beta));
}

// clang-format off
const Operator matrix_operators[] = {
    {"Gemm", lower_gemm, "xx?x", FLOATS, .attributes = "alpha beta broadcast transA transB",
     .min_rank = 1},
    {"MatMul", lower_matmul, "xx", FLOATS, .min_rank = 1},
    {0},
};
// clang-format on
