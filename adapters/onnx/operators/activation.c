// Activation functions.
#include "adapters/onnx/operators/operator.h"

#include <math.h>

static Value *lower_activation(OpContext *node)
{
    const Operator *op = node->op;
    float a =
        op->a.attribute ? real_attribute(node, op->a.attribute, op->a.fallback) : op->a.fallback;
    float b =
        op->b.attribute ? real_attribute(node, op->b.attribute, op->b.fallback) : op->b.fallback;
    return activation(node, op->code, input(node, 0), a, b);
}

static Value *lower_relu(OpContext *node)
{
    Value *x = input(node, 0);
    if (is_float(x->type) && !node->on_host) return lower_activation(node);
    return binary_scalar(node, CLF_BINARY_MAXIMUM, x, 0);
}

static Value *lower_gelu(OpContext *node)
{
    bool approximate = attribute_is(node, "approximate", "none", "tanh");
    uint32_t function = approximate ? CLF_ACTIVATION_GELU_TANH : CLF_ACTIVATION_GELU;
    return activation(node, function, input(node, 0), 0, 0);
}

// NULL if there is none.
static Value *clip_bound(OpContext *node, size_t index, const char *attribute)
{
    if (has_attribute(node, attribute))
        return scalar(node, input(node, 0)->type, real_attribute(node, attribute, 0));
    Value *bound = input(node, index);
    return bound && bound->info.rank ? reshape(node, bound, (SizedShape){0}) : bound;
}

static bool is_fixed_real(const Value *bound)
{
    if (!bound || !bound->data || !is_float(bound->type)) return false;
    Number number = element_of(bound, 0);
    return !number.symbol && isfinite(number.real);
}

static Value *lower_clip(OpContext *node)
{
    Value *x = input(node, 0), *low = clip_bound(node, 1, "min"),
          *high = clip_bound(node, 2, "max");
    if (!x->data && is_fixed_real(low) && is_fixed_real(high))
        return activation(node, CLF_ACTIVATION_BOUNDED_RELU, x, (float)element_of(high, 0).real,
                          (float)element_of(low, 0).real);
    if (low) x = binary(node, CLF_BINARY_MAXIMUM, x, low);
    return high ? binary(node, CLF_BINARY_MINIMUM, x, high) : x;
}

static const char *clip_refusal(const OnnxNode *node, const OperandFacts *facts)
{
    bool bounds_are_reals = onnx_find_attribute(node, "min") || onnx_find_attribute(node, "max");
    return bounds_are_reals && type_in(facts->types[0], INTEGERS) ? "its bounds must be inputs"
                                                                  : NULL;
}

#define ACTIVATION(name, ...)                                                     \
    {                                                                             \
        name, lower_activation, "x", FLOATS, .code = CLF_ACTIVATION_##__VA_ARGS__ \
    }

// clang-format off
const Operator activation_operators[] = {
    ACTIVATION("Celu", CELU, .attributes = "alpha", .a = {"alpha", 1}),
    ACTIVATION("Elu", ELU, .attributes = "alpha", .a = {"alpha", 1}),
    ACTIVATION("HardSigmoid", HARD_SIGMOID, .attributes = "alpha beta",
               .a = {"alpha", 0.2f}, .b = {"beta", 0.5f}),
    ACTIVATION("HardSwish", HARD_SWISH),
    ACTIVATION("LeakyRelu", LEAKY_RELU, .attributes = "alpha", .a = {"alpha", 0.01f}),
    ACTIVATION("Mish", MISH),
    ACTIVATION("Selu", SELU, .attributes = "alpha gamma",
               .a = {"alpha", 1.67326319f}, .b = {"gamma", 1.05070102f}),
    ACTIVATION("Shrink", SHRINK, .attributes = "bias lambd",
               .a = {"lambd", 0.5f}, .b = {"bias", 0}),
    ACTIVATION("Sigmoid", SIGMOID),
    ACTIVATION("Softplus", SOFT_RELU),
    ACTIVATION("Softsign", SOFT_SIGN),
    ACTIVATION("Swish", SWISH, .attributes = "alpha", .a = {"alpha", 1}),
    ACTIVATION("Tanh", TANH, .a = {NULL, 1}, .b = {NULL, 1}),
    ACTIVATION("ThresholdedRelu", THRESHOLDED_RELU, .attributes = "alpha", .a = {"alpha", 1}),
    {"Clip", lower_clip, "x?xx", NUMBERS, .attributes = "max min", .on_host = true,
     .refusal = clip_refusal},
    {"Gelu", lower_gelu, "x", FLOATS, .attributes = "approximate=none|tanh"},
    {"Relu", lower_relu, "x", NUMBERS, .code = CLF_ACTIVATION_RELU, .on_host = true},
    {0},
};
// clang-format on
