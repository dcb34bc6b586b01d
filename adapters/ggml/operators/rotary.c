// Rotary embeddings. A pair (a, b) at the angle t becomes (a, b) cos t + (b, a) sin (-t, t), which
// is one map of a head and its mirror image. All layers share the sines and cosines.
#include "adapters/ggml/operators/operator.h"

#include <math.h>

enum { HEADS, POSITIONS, DIVISORS };
// The places in op_params. Older versions of ggml leave KEEPS_FRACTION and FIRST_CHANNEL zero.
enum {
    WIDTH = 1,
    MODE,
    KEEPS_FRACTION,
    TRAINED_LENGTH,
    BASE,
    FREQUENCY_SCALE,
    EXTRAPOLATION,
    MAGNITUDE,
    BETA_FAST,
    BETA_SLOW,
    FIRST_CHANNEL = 15
};

// The pair that makes so many turns over the length that the model was trained on.
static float pair_with_turns(const Operation *node, float turns)
{
    float radians = (float)whole_parameter(node, TRAINED_LENGTH) / (turns * 2 * (float)M_PI);
    return (float)whole_parameter(node, WIDTH) * logf(radians) /
           (2 * logf(real_parameter(node, BASE)));
}

// YaRN scales the slow pairs' frequencies, leaves the fast ones alone, and blends those between.
static float frequency_scale(const Operation *node, int32_t pair)
{
    float scaled = real_parameter(node, FREQUENCY_SCALE);
    if (real_parameter(node, EXTRAPOLATION) == 0) return scaled;
    float low = pair_with_turns(node, real_parameter(node, BETA_FAST));
    float high = pair_with_turns(node, real_parameter(node, BETA_SLOW));
    if (!whole_parameter(node, KEEPS_FRACTION)) {
        low = floorf(low);
        high = ceilf(high);
    }
    low = fmaxf(low, 0);
    high = fminf(high, (float)whole_parameter(node, WIDTH) - 1);
    float ramp = fminf(1, fmaxf(0, ((float)pair - low) / fmaxf(0.001f, high - low)));
    float kept = (1 - ramp) * real_parameter(node, EXTRAPOLATION);
    return scaled * (1 - kept) + kept;
}

// Radians for each position, as [pairs, 2] or, if a pair's channels lie apart, [2, pairs].
static Value *frequencies_of(Values *values, const Operation *node, bool lie_apart)
{
    int32_t width = whole_parameter(node, WIDTH), pairs = width / 2;
    float *table = ARENA_NEW(values->arena, float, (size_t)width);
    float ratio = powf(real_parameter(node, BASE), -2.0f / (float)width);
    for (int32_t pair = 0; pair < pairs; pair++) {
        float frequency = powf(ratio, (float)pair) * frequency_scale(node, pair);
        table[lie_apart ? pair : 2 * pair] = -frequency;
        table[lie_apart ? pairs + pair : 2 * pair + 1] = frequency;
    }
    Size two = size_fixed(2), count = size_fixed(pairs);
    Value *frequencies = reshape(values, add_table(values, table, width),
                                 lie_apart ? SHAPE(two, count) : SHAPE(count, two));
    if (!has_source(node, DIVISORS)) return frequencies;
    Value *divisors = slice(values, source(node, DIVISORS), 3, size_fixed(0), count);
    return binary(values, CLF_BINARY_DIV, frequencies,
                  reshape(values, divisors, lie_apart ? SHAPE(ONE, count) : SHAPE(count, ONE)));
}

static Value *rotate(Values *values, const Operation *node, Value *x)
{
    bool lie_apart = whole_parameter(node, MODE) == GGML_ROPE_TYPE_NEOX;
    const Size *extents = x->shape.extents;
    Value *frequencies = frequencies_of(values, node, lie_apart);
    Value *positions = reshape(values, source(node, POSITIONS), SHAPE(extents[1], ONE, ONE));
    Value *angles = multiply(values, positions, flatten(values, frequencies));
    float magnitude = real_parameter(node, MAGNITUDE);
    if (real_parameter(node, EXTRAPOLATION) != 0)
        magnitude *= 1 - 0.1f * logf(real_parameter(node, FREQUENCY_SCALE));
    Value *cosines = scale(values, unary(values, CLF_UNARY_COS, angles), magnitude);
    Value *sines = scale(values, unary(values, CLF_UNARY_SIN, angles), magnitude);
    Value *pairs = reshape(values, x,
                           SHAPE(extents[0], extents[1], extents[2], extent_of(frequencies, 0),
                                 extent_of(frequencies, 1)));
    Value *mirrored = reshape(values, reverse(values, pairs, lie_apart ? 3 : 4), x->shape);
    return add(values, multiply(values, x, cosines), multiply(values, mirrored, sines));
}

static Value *lower_rotary(Values *values, const Operation *node)
{
    int32_t mode = whole_parameter(node, MODE), width = whole_parameter(node, WIDTH);
    if ((mode && mode != GGML_ROPE_TYPE_NEOX) || width < 0 || width % 2)
        REFUSE(values, "mode %d over %d channels is not supported", mode, width);
    Value *x = source(node, HEADS);
    // llama.cpp asks about a rotation of no channels, to choose a device for a model's divisors.
    if (!width) return x;
    Size first = size_fixed(whole_parameter(node, FIRST_CHANNEL));
    Size end = size_fixed(first.value + width);
    Size rest = size_subtract(values->symbols, extent_of(x, 3), end);
    Value *y = rotate(values, node, slice(values, x, 3, first, size_fixed(width)));
    if (first.value) y = concat(values, 3, slice(values, x, 3, size_fixed(0), first), y);
    if (size_less(values->symbols, size_fixed(0), rest))
        y = concat(values, 3, y, slice(values, x, 3, end, rest));
    return y;
}

OperatorTable rotary_operators = {[GGML_OP_ROPE] = lower_rotary};
