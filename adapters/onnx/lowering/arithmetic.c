// Floats are computed as doubles and integers as 64 bits that wrap around.
#include "adapters/onnx/lowering/arithmetic.h"

#include <math.h>

static int64_t highest_integer(OnnxType type)
{
    switch (type) {
    case ONNX_BOOL: return 1;
    case ONNX_INT8: return INT8_MAX;
    case ONNX_UINT8: return UINT8_MAX;
    case ONNX_INT32: return INT32_MAX;
    default: return INT64_MAX;
    }
}

int64_t lowest_integer(OnnxType type)
{
    return type == ONNX_BOOL || type == ONNX_UINT8 ? 0 : -highest_integer(type) - 1;
}

static int64_t saturate(double x, OnnxType type)
{
    if (x >= (double)highest_integer(type)) return highest_integer(type);
    if (x <= (double)lowest_integer(type)) return lowest_integer(type);
    return isnan(x) ? 0 : (int64_t)x;
}

Number convert_number(Number x, OnnxType from, OnnxType to)
{
    if (is_float(from) && !is_float(to))
        x.integer = to == ONNX_BOOL ? x.real != 0 : saturate(x.real, to);
    else if (!is_float(from))
        x.real = to == ONNX_FLOAT64 ? (double)x.integer : (float)x.integer;
    return x;
}

static int64_t negate(int64_t x) { return (int64_t)(0 - (uint64_t)x); }
static double negate_real(double x) { return -x; }
static double reciprocal(double x) { return 1 / x; }

static double (*const real_functions[])(double) = {
    [CLF_UNARY_ABS] = fabs,
    [CLF_UNARY_CEIL] = ceil,
    [CLF_UNARY_EXP] = exp,
    [CLF_UNARY_FLOOR] = floor,
    [CLF_UNARY_LOG] = log,
    [CLF_UNARY_NEG] = negate_real,
    [CLF_UNARY_RECIPROCAL] = reciprocal,
    [CLF_UNARY_ROUND] = nearbyint,
    [CLF_UNARY_SQRT] = sqrt,
};

bool can_apply_unary(uint32_t operation)
{
    return operation == CLF_UNARY_LOGICAL_NOT ||
           (operation < COUNT_OF(real_functions) && real_functions[operation]);
}

Number apply_unary(uint32_t operation, OnnxType type, Number x)
{
    if (is_float(type))
        x.real = real_functions[operation](x.real);
    else if (operation == CLF_UNARY_LOGICAL_NOT)
        x.integer = !x.integer;
    else if (operation == CLF_UNARY_NEG || x.integer < 0)
        x.integer = negate(x.integer);
    return x;
}

static int64_t integer_power(int64_t base, int64_t exponent)
{
    if (exponent < 0 && base != 1 && base != -1) return 0;
    uint64_t result = 1, factor = (uint64_t)base;
    for (uint64_t bits = (uint64_t)exponent; bits; bits >>= 1, factor *= factor)
        if (bits & 1) result *= factor;
    return (int64_t)result;
}

static int64_t integer_binary(uint32_t operation, int64_t x, int64_t y)
{
    int64_t rest = y == 0 || y == -1 ? 0 : x % y;
    switch (operation) {
    case CLF_BINARY_ADD: return (int64_t)((uint64_t)x + (uint64_t)y);
    case CLF_BINARY_SUB: return (int64_t)((uint64_t)x - (uint64_t)y);
    case CLF_BINARY_MUL: return (int64_t)((uint64_t)x * (uint64_t)y);
    case CLF_BINARY_DIV: return y == 0 ? 0 : y == -1 ? negate(x) : x / y;
    case CLF_BINARY_MAXIMUM: return max_of(x, y);
    case CLF_BINARY_MINIMUM: return min_of(x, y);
    case CLF_BINARY_POWER: return integer_power(x, y);
    case CLF_BINARY_MOD: return rest && (rest < 0) != (y < 0) ? rest + y : rest;
    case CLF_BINARY_FMOD: return rest;
    case CLF_BINARY_AND: return x & y;
    case CLF_BINARY_OR: return x | y;
    default: return x ^ y;
    }
}

static double real_binary(uint32_t operation, double x, double y)
{
    switch (operation) {
    case CLF_BINARY_ADD: return x + y;
    case CLF_BINARY_SUB: return x - y;
    case CLF_BINARY_MUL: return x * y;
    case CLF_BINARY_DIV: return x / y;
    case CLF_BINARY_MAXIMUM: return isnan(x) || x > y ? x : y;
    case CLF_BINARY_MINIMUM: return isnan(x) || x < y ? x : y;
    case CLF_BINARY_POWER: return pow(x, y);
    default: return fmod(x, y);
    }
}

bool can_apply_binary(uint32_t operation)
{
    return operation != CLF_BINARY_SQUARED_DIFFERENCE && operation != CLF_BINARY_PRELU;
}

Number apply_binary(uint32_t operation, OnnxType type, Number x, Number y)
{
    bool real = is_float(type);
    bool less = real ? x.real < y.real : x.integer < y.integer;
    bool equal = real ? x.real == y.real : x.integer == y.integer;
    bool greater = real ? x.real > y.real : x.integer > y.integer;
    Number result = {.varying = x.varying || y.varying};
    switch (operation) {
    case CLF_BINARY_EQUAL: result.integer = equal; break;
    case CLF_BINARY_GREATER: result.integer = greater; break;
    case CLF_BINARY_GREATER_OR_EQUAL: result.integer = greater || equal; break;
    case CLF_BINARY_LESS: result.integer = less; break;
    case CLF_BINARY_LESS_OR_EQUAL: result.integer = less || equal; break;
    default:
        if (real)
            result.real = real_binary(operation, x.real, y.real);
        else
            result.integer = integer_binary(operation, x.integer, y.integer);
    }
    return result;
}

bool can_reduce(uint32_t operation)
{
    return operation != CLF_REDUCE_MEAN && operation != CLF_REDUCE_LOG_SUM_EXP;
}

Number start_reduction(uint32_t operation, OnnxType type, uint32_t *out_binary)
{
    switch (operation) {
    case CLF_REDUCE_MAX:
        *out_binary = CLF_BINARY_MAXIMUM;
        return (Number){lowest_integer(type), -INFINITY};
    case CLF_REDUCE_MIN:
        *out_binary = CLF_BINARY_MINIMUM;
        return (Number){highest_integer(type), INFINITY};
    case CLF_REDUCE_PRODUCT: *out_binary = CLF_BINARY_MUL; return (Number){1, 1};
    default: *out_binary = CLF_BINARY_ADD; return (Number){0, 0};
    }
}
