// Operators that sum along axes: matrix products, reductions and normalisations.
#include "adapters/litert/operators/operator.h"

static Value *lower_fully_connected(Values *values, const Operation *node)
{
    const TfLiteFullyConnectedParams *parameters = parameters_of(node);
    Value *x = operand(node, 0), *weights = weights_operand(node, 1, 0);
    if (parameters->weights_format != kTfLiteFullyConnectedWeightsFormatDefault)
        REFUSE(values, "shuffled weights are not supported");
    if (weights->shape.rank != 2 || !extent_of(weights, 1).value || !x->shape.rank)
        REFUSE(values, "its weights must be a matrix, and its input no scalar");
    Value *y = matmul(values, as_rows(values, x, extent_of(weights, 1)), weights, true);
    if (has_operand(node, 2)) y = add(values, y, bias_operand(node, 2, 0, 1));
    y = activate(values, parameters->activation, y);
    if (!parameters->keep_num_dims) return y;
    SizedShape shape = x->shape;
    shape.extents[shape.rank - 1] = extent_of(weights, 0);
    return reshape(values, y, shape);
}

static Value *lower_batch_matmul(Values *values, const Operation *node)
{
    const TfLiteBatchMatMulParams *parameters = parameters_of(node);
    Value *x = operand(node, 0), *y = weights_operand(node, 1, 0);
    return add_layer(values,
                     (Value){CLF_LAYER_BATCH_MATMUL,
                             {x, y},
                             DESCRIPTOR(batch_matmul, parameters->adj_x, parameters->adj_y)});
}

static Value *lower_reduce(Values *values, const Operation *node)
{
    const TfLiteReducerParams *parameters = parameters_of(node);
    Value *x = operand(node, 0);
    // A scalar ignores its axes, but what the file calls a scalar may turn out to be none.
    list_operand(node, 1, ANY_COUNT);
    uint32_t axes = x->shape.rank ? axes_operand(node, 1, x->shape.rank) : 0;
    return reduce(values, node->kind->variant, x, axes, parameters->keep_dims);
}

static Value *lower_arg_min_max(Values *values, const Operation *node)
{
    Value *x = operand(node, 0);
    int32_t axis = (int32_t)axis_operand(node, 1, x->shape.rank);
    bool is_minimum = node->source->code == kTfLiteBuiltinArgMin;
    Value *indices = add_layer(
        values, (Value){CLF_LAYER_ARG_MIN_MAX, {x}, DESCRIPTOR(arg_min_max, axis, is_minimum)});
    return cast(values, indices, result_type(node));
}

static Value *lower_cumulative_sum(Values *values, const Operation *node)
{
    const TfLiteCumsumParams *parameters = parameters_of(node);
    Value *x = operand(node, 0);
    int32_t axis = (int32_t)axis_operand(node, 1, x->shape.rank);
    return cumulative_sum(values, x, axis, parameters->exclusive, parameters->reverse);
}

static Value *lower_softmax(Values *values, const Operation *node)
{
    const TfLiteSoftmaxParams *parameters = parameters_of(node);
    return add_layer(
        values,
        (Value){CLF_LAYER_SOFTMAX, {operand(node, 0)}, DESCRIPTOR(softmax, parameters->beta, -1)});
}

static Value *lower_log_softmax(Values *values, const Operation *node)
{
    return add_layer(
        values, (Value){CLF_LAYER_LOG_SOFTMAX, {operand(node, 0)}, DESCRIPTOR(softmax, 1, -1)});
}

static Value *lower_l2_normalization(Values *values, const Operation *node)
{
    const TfLiteL2NormParams *parameters = parameters_of(node);
    const float least_norm = 1e-6f;
    Value *x = operand(node, 0);
    Value *squares = reduce_rows(values, CLF_REDUCE_SUM, multiply(values, x, x));
    Value *norm = binary(values, CLF_BINARY_MAXIMUM, unary(values, CLF_UNARY_SQRT, squares),
                         add_constant(values, CLF_TYPE_FLOAT32, (SizedShape){0}, &least_norm));
    return activate(values, parameters->activation, binary(values, CLF_BINARY_DIV, x, norm));
}

static Value *lower_local_response(Values *values, const Operation *node)
{
    const TfLiteLocalResponseNormParams *parameters = parameters_of(node);
    if (parameters->radius < 0) REFUSE(values, "its radius is negative");
    uint32_t window = 2 * (uint32_t)parameters->radius + 1;
    // The layer's alpha is for the mean of the squares, and LiteRT's for their sum.
    return add_layer(values,
                     (Value){CLF_LAYER_LOCAL_RESPONSE_NORMALIZATION,
                             {operand(node, 0)},
                             DESCRIPTOR(local_response, -1, window, parameters->alpha * window,
                                        parameters->beta, parameters->bias)});
}

OperatorTable reduction_operators = {
    [kTfLiteBuiltinFullyConnected] = {lower_fully_connected},
    [kTfLiteBuiltinBatchMatmul] = {lower_batch_matmul},

    [kTfLiteBuiltinMean] = {lower_reduce, REAL, CLF_REDUCE_MEAN},
    [kTfLiteBuiltinSum] = {lower_reduce, REAL, CLF_REDUCE_SUM},
    [kTfLiteBuiltinReduceProd] = {lower_reduce, REAL, CLF_REDUCE_PRODUCT},
    [kTfLiteBuiltinReduceMax] = {lower_reduce, STORED, CLF_REDUCE_MAX},
    [kTfLiteBuiltinReduceMin] = {lower_reduce, STORED, CLF_REDUCE_MIN},
    [kTfLiteBuiltinReduceAny] = {lower_reduce, STORED, CLF_REDUCE_MAX},
    [kTfLiteBuiltinReduceAll] = {lower_reduce, STORED, CLF_REDUCE_MIN},
    [kTfLiteBuiltinArgMax] = {lower_arg_min_max, STORED},
    [kTfLiteBuiltinArgMin] = {lower_arg_min_max, STORED},
    [kTfLiteBuiltinCumsum] = {lower_cumulative_sum},

    [kTfLiteBuiltinSoftmax] = {lower_softmax},
    [kTfLiteBuiltinLogSoftmax] = {lower_log_softmax},
    [kTfLiteBuiltinL2Normalization] = {lower_l2_normalization},
    [kTfLiteBuiltinLocalResponseNormalization] = {lower_local_response},
};
