// What ONNX Runtime's optimiser makes of a product or a bias and its neighbours. Each is taken
// apart again, since a backend fuses by its own rule.
#include "adapters/onnx/operators/operator.h"

static Value *lower_gelu(OpContext *node)
{
    Value *x = scale_and_shift(node, input(node, 0), NULL, input(node, 1));
    return activation(node, node->op->code, x, 0, 0);
}

static Value *lower_quick_gelu(OpContext *node)
{
    return activation(node, CLF_ACTIVATION_SWISH, input(node, 0),
                      real_attribute(node, "alpha", 1.702f), 0);
}

// transBatch says that the matrices' first axis is the tensor's, before those of the batch.
static Value *matrices(OpContext *node, size_t index, const char *batch_attribute,
                       const char *attribute)
{
    Value *x = input(node, index);
    uint32_t rank = x->info.rank;
    if (rank < 2) return x;
    bool batch_follows = integer_attribute(node, batch_attribute, 0);
    bool is_transposed = integer_attribute(node, attribute, 0);
    if (!batch_follows && !is_transposed) return x;
    char order[CLF_MAX_RANK + 1] = {0};
    for (uint32_t axis = 0; axis < rank - 2; axis++)
        order[axis] = (char)('0' + axis + batch_follows);
    order[rank - 2 + is_transposed] = (char)('0' + (batch_follows ? 0 : rank - 2));
    order[rank - 1 - is_transposed] = (char)('0' + rank - 1);
    return transpose(node, x, order);
}

static Value *lower_matmul(OpContext *node)
{
    Value *x = matrices(node, 0, "transBatchA", "transA");
    x = LOWER_AS(node, "MatMul", x, matrices(node, 1, "transBatchB", "transB"));
    float alpha = real_attribute(node, "alpha", 1);
    return alpha == 1 ? x : activation(node, CLF_ACTIVATION_LINEAR, x, alpha, 0);
}

// The attribute names a standard operator, whose parameters are these in the order of its row.
static Value *activate(OpContext *node, Value *x, const float *parameters, size_t count)
{
    const OnnxAttribute *name = attribute_of_kind(node, "activation", ONNX_ATTRIBUTE_STRING);
    if (!name) return x;
    if (attribute_is(node, "activation", "", "Clip")) {
        REQUIRE(node, count == 2, "Clip needs two activation_params");
        x = binary_scalar(node, CLF_BINARY_MAXIMUM, x, parameters[0]);
        return binary_scalar(node, CLF_BINARY_MINIMUM, x, parameters[1]);
    }
    const Operator *op = standard_operator(name->string);
    return activation(node, op->code, x,
                      op->a.attribute && count > 0 ? parameters[0] : op->a.fallback,
                      op->b.attribute && count > 1 ? parameters[1] : op->b.fallback);
}

static Value *lower_convolution(OpContext *node)
{
    enum { SUMMAND = 3 };
    Value *x = scale_and_shift(
        node, LOWER_AS(node, "Conv", input(node, 0), input(node, 1), input(node, 2)), NULL,
        input(node, SUMMAND));
    const OnnxAttribute *list = attribute_of_kind(node, "activation_params", ONNX_ATTRIBUTE_REALS);
    return activate(node, x, list ? list->reals : NULL, list ? list->count : 0);
}

static Value *lower_gemm(OpContext *node)
{
    const char *second =
        has_attribute(node, "activation_gamma") ? "activation_gamma" : "activation_beta";
    float parameters[] = {real_attribute(node, "activation_alpha", 0),
                          real_attribute(node, second, 0)};
    size_t count = has_attribute(node, "activation_alpha") ? 1 + has_attribute(node, second) : 0;
    return activate(node, LOWER_AS(node, "Gemm", input(node, 0), input(node, 1), input(node, 2)),
                    parameters, count);
}

// A depthwise convolution over the state and then x. The new state is the end of both.
static Value *lower_causal_convolution(OpContext *node)
{
    enum { INPUT, WEIGHTS, BIAS, STATE };
    Value *x = input(node, INPUT), *weights = input(node, WEIGHTS), *state = input(node, STATE);
    REQUIRE(node, weights->info.rank == 3 && weights->info.shape[2],
            "its weights must be [channels, 1, taps]");
    int64_t taps = size_pin(node->symbols, extent_of(weights, 2));
    Size length = extent_of(x, 2);
    SizedShape shape = x->shape;
    shape.extents[2] = fixed(taps - 1);
    if (!state) state = broadcast(node, scalar(node, x->type, 0), shape);
    REQUIRE(node,
            state->info.rank == 3 &&
                size_equal(node->symbols, extent_of(state, 2), fixed(taps - 1)),
            "its state must be one shorter than its kernel");
    Value *all = concat(node, 2, state, x);
    set_output(node, 1, slice(node, all, 2, length, fixed(taps - 1), 1));

    int64_t channels = size_pin(node->symbols, extent_of(x, 1));
    OnnxNode depthwise = *node->source;
    depthwise.attributes =
        &(OnnxAttribute){"group", ONNX_ATTRIBUTE_INTEGERS, 1, .integers = &channels};
    depthwise.attribute_count = 1;
    OpContext as_depthwise = *node;
    as_depthwise.source = &depthwise;
    Value *y = LOWER_AS(&as_depthwise, "Conv", all, weights, input(node, BIAS));
    if (attribute_is(node, "activation", "none", "none")) return y;
    return activation(node, CLF_ACTIVATION_SWISH, y, 1, 0);
}

// clang-format off
const Operator microsoft_fused_operators[] = {
    {"BiasGelu", lower_gelu, "xx", FLOATS, .code = CLF_ACTIVATION_GELU},
    {"CausalConvWithState", lower_causal_convolution, "xx?xx", FLOATS, .min_rank = 3, .max_rank = 3,
     .attributes = "activation=none|silu|swish channels_last=0 dilation=1 input_channel_offset=0 "
                   "input_channels=0 ndim=1 state_channels_last=-1|0 state_length=0 "
                   "state_update_capacity=0 state_window=0", .further_outputs = 1},
    {"FastGelu", lower_gelu, "x?x", FLOATS, .code = CLF_ACTIVATION_GELU_TANH},
    {"FusedConv", lower_convolution, "xx?xx", FLOATS,
     WINDOW("activation=Clip|HardSigmoid|HardSwish|LeakyRelu|Relu|Sigmoid|Tanh activation_params "
            "group")},
    {"FusedGemm", lower_gemm, "xx?x", FLOATS, .min_rank = 2, .max_rank = 2,
     .attributes = "activation=Elu|HardSigmoid|LeakyRelu|Relu|Selu|Sigmoid|Softplus|Softsign|Tanh|"
                   "ThresholdedRelu activation_alpha activation_beta activation_gamma alpha beta "
                   "transA transB"},
    {"FusedMatMul", lower_matmul, "xx", FLOATS, .min_rank = 1,
     .attributes = "alpha transA transB transBatchA transBatchB"},
    {"Gelu", lower_gelu, "x", FLOATS, .code = CLF_ACTIVATION_GELU},
    {"QuickGelu", lower_quick_gelu, "x", FLOATS, .attributes = "alpha"},
    {0},
};
// clang-format on
