// Activation functions. No formula overflows on the way to a finite result.
#include "plugin/lower/layer.h"

static Expr sigmoid(ExprPool *pool, Expr x)
{
    Expr decay = float_call(pool, "exp", expr_unary(pool, OP_NEGATE, x));
    return float_reciprocal(pool, float_offset(pool, decay, 1));
}

static Expr relu(ExprPool *pool, Expr x) { return expr_maximum(pool, x, expr_float(pool, 0)); }

static Expr linear(ExprPool *pool, Expr x, float a, float b)
{
    Expr scaled = float_scale(pool, x, a); // A plain scale is one that attention can take in.
    return b == 0 ? scaled : float_offset(pool, scaled, b);
}

static Expr clamp(ExprPool *pool, Expr x, float low, float high)
{
    return value_clamp(pool, x, expr_float(pool, low), expr_float(pool, high));
}

static Expr if_above(ExprPool *pool, Expr x, float threshold, Expr above, Expr otherwise)
{
    return expr_select(pool, expr_less(pool, expr_float(pool, threshold), x), above, otherwise);
}

// max(x, 0) + ln(1 + e^-|x|)
static Expr soft_relu(ExprPool *pool, Expr x)
{
    Expr decay = float_call(pool, "exp", expr_unary(pool, OP_NEGATE, float_call(pool, "fabs", x)));
    return expr_add(pool, relu(pool, x), float_call(pool, "log1p", decay));
}

static Expr elu(ExprPool *pool, Expr x, float a)
{
    return if_above(pool, x, 0, x, float_scale(pool, float_call(pool, "expm1", x), a));
}

static Expr celu(ExprPool *pool, Expr x, float a)
{
    Expr curve = float_call(pool, "expm1", expr_divide(pool, x, expr_float(pool, a)));
    Expr negative = expr_minimum(pool, float_scale(pool, curve, a), expr_float(pool, 0));
    return expr_add(pool, relu(pool, x), negative);
}

static Expr hard_swish(ExprPool *pool, Expr x)
{
    Expr gate = clamp(pool, float_offset(pool, x, 3), 0, 6);
    return expr_multiply(pool, x, float_scale(pool, gate, 1.0f / 6));
}

static Expr gelu(ExprPool *pool, Expr x)
{
    Expr curve = float_call(pool, "erf", float_scale(pool, x, 0.70710678f));
    return expr_multiply(pool, x, linear(pool, curve, 0.5f, 0.5f));
}

// (1 + tanh u) / 2 is sigmoid(2 u), which costs less.
static Expr gelu_tanh(ExprPool *pool, Expr x)
{
    const float twice_root = 1.59576912f; // 2 sqrt(2 / pi)
    Expr slope = linear(pool, value_square(pool, x), twice_root * 0.044715f, twice_root);
    return expr_multiply(pool, x, sigmoid(pool, expr_multiply(pool, x, slope)));
}

static Expr shrink(ExprPool *pool, Expr x, float a, float b)
{
    Expr upper = if_above(pool, x, a, float_offset(pool, x, -b), expr_float(pool, 0));
    Expr is_low = expr_less(pool, x, expr_float(pool, -a));
    return expr_select(pool, is_low, float_offset(pool, x, b), upper);
}

Expr activate(ExprPool *pool, uint32_t function, Expr x, float a, float b)
{
    switch (function) {
    case CLF_ACTIVATION_SIGMOID: return sigmoid(pool, x);
    case CLF_ACTIVATION_TANH:
        return float_scale(pool, float_call(pool, "tanh", float_scale(pool, x, b)), a);
    case CLF_ACTIVATION_LINEAR: return linear(pool, x, a, b);
    case CLF_ACTIVATION_RELU: return relu(pool, x);
    case CLF_ACTIVATION_BOUNDED_RELU: return clamp(pool, x, b, a);
    case CLF_ACTIVATION_SOFT_RELU: return soft_relu(pool, x);
    case CLF_ACTIVATION_LEAKY_RELU: return if_above(pool, x, 0, x, float_scale(pool, x, a));
    case CLF_ACTIVATION_ABS: return float_call(pool, "fabs", x);
    case CLF_ACTIVATION_SQRT: return float_call(pool, "sqrt", x);
    case CLF_ACTIVATION_SQUARE: return value_square(pool, x);
    case CLF_ACTIVATION_ELU: return elu(pool, x, a);
    case CLF_ACTIVATION_HARD_SWISH: return hard_swish(pool, x);
    case CLF_ACTIVATION_GELU: return gelu(pool, x);
    case CLF_ACTIVATION_GELU_TANH: return gelu_tanh(pool, x);
    case CLF_ACTIVATION_HARD_SIGMOID: return clamp(pool, linear(pool, x, a, b), 0, 1);
    case CLF_ACTIVATION_SELU: return float_scale(pool, elu(pool, x, a), b);
    case CLF_ACTIVATION_CELU: return celu(pool, x, a);
    case CLF_ACTIVATION_SOFT_SIGN:
        return expr_divide(pool, x, float_offset(pool, float_call(pool, "fabs", x), 1));
    case CLF_ACTIVATION_THRESHOLDED_RELU: return if_above(pool, x, a, x, expr_float(pool, 0));
    case CLF_ACTIVATION_MISH:
        return expr_multiply(pool, x, float_call(pool, "tanh", soft_relu(pool, x)));
    case CLF_ACTIVATION_SWISH:
        return expr_multiply(pool, x, sigmoid(pool, float_scale(pool, x, a)));
    case CLF_ACTIVATION_SHRINK: return shrink(pool, x, a, b);
    default:
        arena_escape(pool->arena, CLF_UNSUPPORTED, "activation function %u has no lowering",
                     function);
    }
}

Node *lower_activation(const Layer *layer)
{
    const Node *input = layer->inputs[0];
    Expr x = graph_read_broadcast(layer->graph, input, &input->shape);
    const clf_activation_descriptor *activation = &layer->descriptor.activation;
    Expr y = activate(layer->pool, activation->function, x, activation->a, activation->b);
    return output_map(layer, &input->shape, y);
}
