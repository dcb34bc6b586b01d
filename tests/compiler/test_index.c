// The index simplifier against plain arithmetic: random expressions must keep their value, and what
// the simplifier claims about them must hold.
#include "host-stub/verify/networks/random.h"
#include "opencl/kernel/expr.h"
#include "tests/support/suite.h"

#include <inttypes.h>

enum { VARIABLES = 4, POINTS = 48, STEPS = 24, SEEDS = 4000 };

// An expression, and what it should be at each sample point.
typedef struct {
    Expr expr;
    int64_t values[POINTS];
} Sampled;

typedef struct {
    ExprPool *pool;
    uint64_t seed;
    Random random;
    Sampled variables[VARIABLES];
    int count;
    Sampled made[VARIABLES + STEPS];
} Trial;

static int64_t apply(ExprOp op, int64_t a, int64_t b)
{
    switch (op) {
    case OP_ADD: return a + b;
    case OP_SUBTRACT: return a - b;
    case OP_MULTIPLY: return a * b;
    case OP_DIVIDE: return a / b;
    case OP_REMAINDER: return a % b;
    case OP_MINIMUM: return min_of(a, b);
    case OP_MAXIMUM: return max_of(a, b);
    case OP_LESS: return a < b;
    case OP_LESS_EQUAL: return a <= b;
    case OP_EQUAL: return a == b;
    case OP_AND: return a && b;
    default: return a || b;
    }
}

static const char *describe(const Trial *trial, Expr a)
{
    Text text = {.arena = trial->pool->arena};
    text_print(&text, "seed %" PRIu64 ": ", trial->seed);
    expr_print(&text, a);
    return text_string(&text);
}

// Check's own assertions write to a pipe each time that they pass.
#define REQUIRE(trial, a, condition) \
    if (!(condition)) ck_abort_msg("%s fails; %s", #condition, describe(trial, a))

// As generated code computes it. Every part must stay within its bounds.
static int64_t evaluate(const Trial *trial, Expr a, int point)
{
    int64_t value;
    if (a->op == OP_CONSTANT || a->op == OP_PARAMETER) {
        value = a->value;
    } else if (a->op == OP_VARIABLE) {
        value = trial->variables[a->id].values[point];
    } else if (a->op == OP_NOT) {
        value = !evaluate(trial, a->operands[0], point);
    } else if (a->op == OP_SELECT) {
        value = evaluate(trial, a->operands[evaluate(trial, a->operands[0], point) ? 1 : 2], point);
    } else {
        int64_t x = evaluate(trial, a->operands[0], point),
                y = evaluate(trial, a->operands[1], point);
        if (a->op == OP_DIVIDE || a->op == OP_REMAINDER) REQUIRE(trial, a, x >= 0 && y > 0);
        value = apply(a->op, x, y);
    }
    if (a->type == TYPE_INDEX) REQUIRE(trial, a, a->low <= value && value <= a->high);
    return value;
}

static Sampled verified(const Trial *trial, Sampled a)
{
    int64_t divisor = a.expr->type == TYPE_INDEX ? index_divisor(a.expr) : 1;
    for (int point = 0; point < POINTS; point++) {
        REQUIRE(trial, a.expr, evaluate(trial, a.expr, point) == a.values[point]);
        REQUIRE(trial, a.expr, divisor ? a.values[point] % divisor == 0 : a.values[point] == 0);
    }
    return a;
}

static Sampled uniform(Expr a)
{
    Sampled sampled = {a};
    for (int point = 0; point < POINTS; point++) sampled.values[point] = index_example(a);
    return sampled;
}

static Sampled binary(const Trial *trial, ExprOp op, Sampled a, Sampled b)
{
    Sampled result = {expr_binary(trial->pool, op, a.expr, b.expr)};
    for (int point = 0; point < POINTS; point++)
        result.values[point] = apply(op, a.values[point], b.values[point]);
    return verified(trial, result);
}

static Sampled draw_constant(Trial *trial)
{
    static const int64_t constants[] = {1, 2, 2, 3, 4, 4, 5, 6, 8, 12, 16, 24, 32};
    return uniform(expr_index(trial->pool, RANDOM_ITEM(&trial->random, constants)));
}

// A constant, or a multiple of a variable's extent, as strides are.
static Sampled draw_factor(Trial *trial)
{
    Sampled factor = draw_constant(trial);
    if (random_one_in(&trial->random, 2)) return factor;
    Sampled extent = uniform(RANDOM_ITEM(&trial->random, trial->variables).expr->operands[0]);
    return random_one_in(&trial->random, 3) ? binary(trial, OP_MULTIPLY, extent, factor) : extent;
}

static Sampled draw_operand(Trial *trial)
{
    int64_t oldest = random_one_in(&trial->random, 2) ? 0 : trial->count - 3;
    return trial->made[random_between(&trial->random, oldest, trial->count - 1)];
}

// A division needs it. The sample points are all that the tests evaluate, so they are "wherever the
// result is used".
static Sampled not_negative(const Trial *trial, Sampled a)
{
    int64_t lowest = 0;
    for (int point = 0; point < POINTS; point++) lowest = min_of(lowest, a.values[point]);
    return binary(trial, OP_SUBTRACT, a, uniform(expr_index(trial->pool, lowest)));
}

static Sampled draw_condition(Trial *trial)
{
    static const ExprOp comparisons[] = {OP_LESS, OP_LESS, OP_LESS_EQUAL, OP_EQUAL};
    Sampled a = draw_operand(trial);
    Sampled b = random_one_in(&trial->random, 2) ? draw_operand(trial) : draw_factor(trial);
    Sampled condition = binary(trial, RANDOM_ITEM(&trial->random, comparisons), a, b);
    if (random_one_in(&trial->random, 4)) {
        condition.expr = expr_unary(trial->pool, OP_NOT, condition.expr);
        for (int point = 0; point < POINTS; point++) condition.values[point] ^= 1;
    }
    if (!random_one_in(&trial->random, 3)) return verified(trial, condition);
    ExprOp connective = random_one_in(&trial->random, 4) ? OP_OR : OP_AND;
    return binary(trial, connective, condition, draw_condition(trial));
}

static Sampled draw_selection(Trial *trial, Sampled a, Sampled b)
{
    Sampled condition = draw_condition(trial);
    Sampled result = {expr_select(trial->pool, condition.expr, a.expr, b.expr)};
    for (int point = 0; point < POINTS; point++)
        result.values[point] = condition.values[point] ? a.values[point] : b.values[point];
    return verified(trial, result);
}

// Both digits of a number, joined again with another base: what a reshape and a transpose do.
static Sampled regroup(Trial *trial, Sampled a, Sampled base)
{
    Sampled stride = random_one_in(&trial->random, 2) ? base : draw_factor(trial);
    Sampled high = binary(trial, OP_MULTIPLY, binary(trial, OP_DIVIDE, a, base), stride);
    return binary(trial, OP_ADD, high, binary(trial, OP_REMAINDER, a, base));
}

static Sampled draw_step(Trial *trial)
{
    Sampled a = draw_operand(trial), b = draw_operand(trial), factor = draw_factor(trial);
    Sampled other = random_one_in(&trial->random, 2) ? b : factor;
    switch (random_between(&trial->random, 0, 12)) {
    case 0: return binary(trial, OP_ADD, a, other);
    case 1: return binary(trial, OP_SUBTRACT, a, other);
    case 2: return binary(trial, OP_MULTIPLY, a, other);
    case 3: return binary(trial, OP_MINIMUM, a, other);
    case 4: return binary(trial, OP_MAXIMUM, a, other);
    case 5:
    case 6: return binary(trial, OP_DIVIDE, not_negative(trial, a), factor);
    case 7:
    case 8: return binary(trial, OP_REMAINDER, not_negative(trial, a), factor);
    case 9: return regroup(trial, not_negative(trial, a), factor);
    case 10: return draw_selection(trial, a, other);
    default: return binary(trial, OP_ADD, binary(trial, OP_MULTIPLY, a, factor), b);
    }
}

static void draw_variables(Trial *trial)
{
    static const int64_t extents[] = {2, 2, 3, 4, 4, 6, 7, 8, 12, 16, 17, 32, 40};
    for (uint32_t id = 0; id < VARIABLES; id++) {
        int64_t count = RANDOM_ITEM(&trial->random, extents);
        Expr extent = random_one_in(&trial->random, 3)
                          ? expr_index_parameter(trial->pool, size_fixed(count), count)
                          : expr_index(trial->pool, count);
        Sampled *variable = &trial->variables[id];
        variable->expr = expr_variable(trial->pool, id, extent);
        // The corners come first: bounds are wrong there, if anywhere.
        for (int point = 0; point < POINTS; point++)
            variable->values[point] = point >> VARIABLES
                                          ? random_between(&trial->random, 0, count - 1)
                                          : (point >> id & 1) * (count - 1);
        trial->made[trial->count++] = *variable;
    }
}

static void verify_strides(const Trial *trial, Sampled a)
{
    for (int id = 0; id < VARIABLES; id++) {
        const Sampled *variable = &trial->variables[id];
        int64_t stride = index_stride(trial->pool, a.expr, variable->expr);
        if (stride < 0) continue;
        a.expr = expr_replace(trial->pool, a.expr, variable->expr, expr_index(trial->pool, 0));
        for (int point = 0; point < POINTS; point++)
            a.values[point] -= stride * variable->values[point];
        verified(trial, a);
    }
}

START_TEST(random_expressions_keep_their_values)
{
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        Arena arena = {0};
        ExprPool pool = expr_pool(&arena);
        Trial trial = {&pool, seed, {seed}};
        draw_variables(&trial);
        for (int step = 0; step < STEPS; step++) {
            Sampled made = draw_step(&trial);
            verify_strides(&trial, made);
            if (max_of(made.expr->high, -made.expr->low) < 1 << 20)
                trial.made[trial.count++] = made;
        }
        arena_release(&arena);
    }
}
END_TEST

// Views cost nothing only if this holds. The loop's bits say which extents are parameters.
START_TEST(a_position_survives_being_split_and_joined)
{
    Arena arena = {0};
    ExprPool pool = expr_pool(&arena);
    Expr extents[3], axes[3], coordinates[3];
    for (int axis = 0; axis < 3; axis++) {
        int64_t extent = 5 + 7 * axis;
        extents[axis] = _i >> axis & 1 ? expr_index_parameter(&pool, size_fixed(extent), extent)
                                       : expr_index(&pool, extent);
        axes[axis] = expr_variable(&pool, (uint32_t)axis, extents[axis]);
    }
    index_unflatten(&pool, index_flatten(&pool, axes, extents, 3), extents, 3, coordinates);
    ck_assert_mem_eq(coordinates, axes, sizeof axes);

    Expr position = expr_variable(&pool, 3, index_product(&pool, extents, 3));
    index_unflatten(&pool, position, extents, 3, coordinates);
    ck_assert_ptr_eq(index_flatten(&pool, coordinates, extents, 3), position);
    arena_release(&arena);
}
END_TEST

// The example has 2^47 elements, but an extent of 2 is typically 8.
START_TEST(a_typical_count_of_elements_does_not_overflow)
{
    Arena arena = {0};
    ExprPool pool = expr_pool(&arena);
    Expr extents[8];
    for (int axis = 0; axis < 8; axis++) {
        int64_t extent = axis ? 2 : (INT64_C(1) << 40) + 1;
        extents[axis] = expr_index_parameter(&pool, size_fixed(extent), extent);
    }
    ck_assert_int_eq(index_typical(index_product(&pool, extents, 8)), MAX_ELEMENTS);
    arena_release(&arena);
}
END_TEST

TEST_MAIN(ONCE(random_expressions_keep_their_values),
          ONCE(a_typical_count_of_elements_does_not_overflow),
          TIMES(a_position_survives_being_split_and_joined, 8))
