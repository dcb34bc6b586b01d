// Index arithmetic. Division, remainder and comparison all rest on one step: writing a sum as
// high * base + low, where 0 <= low < base.
#include "base/numbers.h"
#include "opencl/kernel/expr_internal.h"
#include "opencl/kernel/sum.h"

#include <math.h>
#include <stdlib.h>

static Expr add(ExprPool *pool, Expr a, Expr b, int64_t sign)
{
    if (expr_is(b, 0)) return a;
    Sum sum = sum_of(pool, a);
    sum_add(pool, &sum, b, monomial_constant(sign));
    return sum_expr(pool, &sum);
}

static Expr multiply(ExprPool *pool, Expr a, Expr b)
{
    if (expr_is(a, 0) || expr_is(b, 1)) return a;
    Monomial factor;
    Sum sum = {0};
    if (monomial_of(b, &factor))
        sum_add(pool, &sum, a, factor);
    else if (monomial_of(a, &factor))
        sum_add(pool, &sum, b, factor);
    else
        return expr_raw(pool, OP_MULTIPLY, TYPE_INDEX, a, b);
    return sum_expr(pool, &sum);
}

static Expr upper_bound(ExprPool *pool, Expr a);

static Expr atom_upper_bound(ExprPool *pool, Expr atom)
{
    if (!atom->variables && !atom->has_data) return atom;
    if (!atom->has_parameter) return expr_index(pool, atom->high);
    switch (atom->op) {
    case OP_VARIABLE:
    case OP_CHECK:
    case OP_REMAINDER: return index_offset(pool, atom->operands[atom->operand_count - 1], -1);
    case OP_MINIMUM: return upper_bound(pool, atom->operands[1]);
    case OP_DIVIDE: {
        Expr top = upper_bound(pool, atom->operands[0]), divisor = atom->operands[1];
        Expr count = index_offset(pool, top, 1);
        if (divisor->variables || divisor->has_data) return expr_index(pool, atom->high);
        if (!expr_is(expr_remainder(pool, count, divisor), 0))
            return expr_divide(pool, top, divisor);
        return index_offset(pool, expr_divide(pool, count, divisor), -1);
    }
    default: return expr_index(pool, atom->high);
    }
}

// A bound in terms of parameters. Intervals cannot tell that i < n when i runs over a varying n.
static Expr upper_bound(ExprPool *pool, Expr a)
{
    Sum sum = sum_of(pool, a), bound = {.constant = sum.constant};
    for (int i = 0; i < sum.count; i++) {
        Term term = sum.terms[i];
        if (term.factor.parameters && term.factor.parameters->low < 0)
            return expr_index(pool, a->high);
        if (!term.atom || (!term.atom->variables && !term.atom->has_data))
            sum_add_term(pool, &bound, term);
        else if (term.factor.coefficient > 0)
            sum_add(pool, &bound, atom_upper_bound(pool, term.atom), term.factor);
        else
            sum_add(pool, &bound, expr_index(pool, term.atom->low), term.factor);
    }
    return sum_expr(pool, &bound);
}

static bool always_negative(ExprPool *pool, Expr a)
{
    return a->high < 0 || (a->has_parameter && upper_bound(pool, a)->high < 0);
}

static bool always_less(ExprPool *pool, Expr a, Expr b)
{
    return always_negative(pool, add(pool, a, b, -1));
}

typedef struct {
    Expr high, low;
    bool is_digit; // low < base
} Split;

// a = high * base + low, with every multiple of the base in `high`, and low >= 0.
static Split split(ExprPool *pool, Expr a, Monomial base)
{
    Sum sum = sum_of(pool, a), high = {0}, low = {.constant = sum.constant};
    for (int i = 0; i < sum.count; i++) {
        Term term = sum.terms[i];
        bool divides = monomial_divide(pool, term.factor, base, &term.factor);
        sum_add_term(pool, divides ? &high : &low, term);
    }
    Expr rest = sum_expr(pool, &low);
    if (!base.parameters) {
        high.constant += floor_divide(rest->low, base.coefficient);
        rest =
            index_offset(pool, rest, -floor_divide(rest->low, base.coefficient) * base.coefficient);
    } else if (rest->low < 0) {
        return (Split){expr_index(pool, 0), a, false};
    }
    return (Split){sum_expr(pool, &high), rest, always_less(pool, rest, monomial_expr(pool, base))};
}

// Looks for a base above 1 that splits `a` into digits: a factor of one of its terms, and a proper
// divisor of `divisor` if that is given.
static bool find_digits(ExprPool *pool, Expr a, const Monomial *divisor, Monomial *out_base,
                        Split *out_digits)
{
    Sum sum = sum_of(pool, a);
    for (int i = 0; i < sum.count; i++) {
        Monomial factor = sum.terms[i].factor;
        *out_base = divisor ? monomial_common_divisor(pool, factor, *divisor)
                            : monomial_constant(llabs(factor.coefficient));
        if (monomial_equal(*out_base, monomial_constant(1))) continue;
        if (divisor && monomial_equal(*out_base, *divisor)) continue;
        *out_digits = split(pool, a, *out_base);
        if (out_digits->is_digit) return true;
    }
    return false;
}

// The quotient or remainder of a sum that holds no multiple of the divisor.
static Expr divide_rest(ExprPool *pool, ExprOp op, Expr a, Monomial divisor)
{
    Expr b = monomial_expr(pool, divisor);
    Monomial base, smaller;
    Split digits;
    if (find_digits(pool, a, &divisor, &base, &digits) &&
        monomial_divide(pool, divisor, base, &smaller)) {
        Expr result = index_binary(pool, op, digits.high, monomial_expr(pool, smaller));
        if (op == OP_DIVIDE) return result;
        return add(pool, multiply(pool, result, monomial_expr(pool, base)), digits.low, 1);
    }
    if (op == OP_DIVIDE && a->op == OP_DIVIDE)
        return expr_divide(pool, a->operands[0], multiply(pool, a->operands[1], b));
    if (a->op == OP_REMAINDER && monomial_of(a->operands[1], &base) &&
        monomial_divide(pool, base, divisor, &smaller)) {
        Expr result = index_binary(pool, op, a->operands[0], b);
        return op == OP_DIVIDE ? expr_remainder(pool, result, monomial_expr(pool, smaller))
                               : result;
    }
    return expr_raw(pool, op, TYPE_INDEX, a, b);
}

static Expr simplify_division(ExprPool *pool, ExprOp op, Expr a, Expr b)
{
    Monomial divisor;
    // Only an empty tensor divides by 0, and none of its elements is ever computed.
    if (b->high <= 0 || expr_is(a, 0)) return expr_index(pool, 0);
    if (!monomial_of(b, &divisor)) {
        if (a->low < 0 || !always_less(pool, a, b)) return expr_raw(pool, op, TYPE_INDEX, a, b);
        return op == OP_DIVIDE ? expr_index(pool, 0) : a;
    }
    Split parts = split(pool, a, divisor);
    if (parts.is_digit) return op == OP_DIVIDE ? parts.high : parts.low;
    Expr result = divide_rest(pool, op, parts.low, divisor);
    return op == OP_DIVIDE ? add(pool, parts.high, result, 1) : result;
}

// Joining digits divides each remainder's number again, and the numbers inside that: without a
// memory, nested reshapes would take exponential time.
static Expr divide(ExprPool *pool, ExprOp op, Expr a, Expr b)
{
    uintptr_t key[] = {op, (uintptr_t)a, (uintptr_t)b};
    Expr result = table_get(&pool->divisions, key, sizeof key);
    if (result) return result;
    result = simplify_division(pool, op, a, b);
    table_put(&pool->divisions, key, sizeof key, result);
    return result;
}

// a < 0. Dropping the low digit is what frees a mask from the lanes of a vector.
static Expr is_negative(ExprPool *pool, Expr a)
{
    if (always_negative(pool, a)) return expr_bool(pool, true);
    if (always_less(pool, expr_index(pool, -1), a)) return expr_bool(pool, false);
    Monomial base;
    Split digits;
    if (find_digits(pool, a, NULL, &base, &digits)) return is_negative(pool, digits.high);

    Sum sum = sum_of(pool, a);
    Sum left = {.constant = max_of(sum.constant, 0)},
        right = {.constant = max_of(-sum.constant, 0)};
    for (int i = 0; i < sum.count; i++) {
        Term term = sum.terms[i];
        Sum *side = term.factor.coefficient > 0 ? &left : &right;
        term.factor.coefficient = llabs(term.factor.coefficient);
        sum_add_term(pool, side, term);
    }
    return expr_raw(pool, OP_LESS, TYPE_BOOL, sum_expr(pool, &left), sum_expr(pool, &right));
}

static Expr extreme(ExprPool *pool, ExprOp op, Expr a, Expr b)
{
    if (always_less(pool, a, index_offset(pool, b, 1))) return op == OP_MINIMUM ? a : b;
    if (always_less(pool, b, index_offset(pool, a, 1))) return op == OP_MINIMUM ? b : a;
    // The outer operand goes second, where an upper bound looks for it.
    if (expr_precedes(a, b)) return expr_raw(pool, op, TYPE_INDEX, b, a);
    return expr_raw(pool, op, TYPE_INDEX, a, b);
}

static Expr equal(ExprPool *pool, Expr a, Expr b)
{
    if (a == b) return expr_bool(pool, true);
    if (always_less(pool, a, b) || always_less(pool, b, a)) return expr_bool(pool, false);
    return expr_raw(pool, OP_EQUAL, TYPE_BOOL, a, b);
}

Expr index_binary(ExprPool *pool, ExprOp op, Expr a, Expr b)
{
    switch (op) {
    case OP_ADD: return add(pool, a, b, 1);
    case OP_SUBTRACT: return add(pool, a, b, -1);
    case OP_MULTIPLY: return multiply(pool, a, b);
    case OP_DIVIDE:
    case OP_REMAINDER: return divide(pool, op, a, b);
    case OP_MINIMUM:
    case OP_MAXIMUM: return extreme(pool, op, a, b);
    case OP_LESS: return is_negative(pool, add(pool, a, b, -1));
    case OP_LESS_EQUAL: return is_negative(pool, index_offset(pool, add(pool, a, b, -1), -1));
    case OP_EQUAL: return equal(pool, a, b);
    case OP_XOR: return expr_is(b, 0) ? a : expr_raw(pool, op, TYPE_INDEX, a, b);
    default: arena_escape(pool->arena, CLF_INVALID_ARGUMENT, "operation %d is not for indices", op);
    }
}

Expr index_scale(ExprPool *pool, Expr a, int64_t factor)
{
    return multiply(pool, a, expr_index(pool, factor));
}

Expr index_offset(ExprPool *pool, Expr a, int64_t offset)
{
    return add(pool, a, expr_index(pool, offset), 1);
}

Expr index_join(ExprPool *pool, Expr a, int64_t factor, Expr b) { return add(pool, b, a, factor); }

Expr index_divide(ExprPool *pool, Expr a, int64_t divisor)
{
    return divide(pool, OP_DIVIDE, a, expr_index(pool, divisor));
}

Expr index_remainder(ExprPool *pool, Expr a, int64_t divisor)
{
    return divide(pool, OP_REMAINDER, a, expr_index(pool, divisor));
}

Expr index_ceil_divide(ExprPool *pool, Expr a, int64_t divisor)
{
    return index_divide(pool, index_offset(pool, a, divisor - 1), divisor);
}

Expr index_round_up(ExprPool *pool, Expr a, int64_t multiple)
{
    return index_scale(pool, index_ceil_divide(pool, a, multiple), multiple);
}

Expr index_within(ExprPool *pool, Expr a, Expr extent)
{
    return expr_and(pool, expr_less(pool, expr_index(pool, -1), a), expr_less(pool, a, extent));
}

Expr index_product(ExprPool *pool, const Expr *factors, int count)
{
    Expr product = expr_index(pool, 1);
    for (int i = 0; i < count; i++) product = multiply(pool, product, factors[i]);
    return product;
}

Expr index_flatten(ExprPool *pool, const Expr *coordinates, const Expr *extents, int rank)
{
    Expr position = expr_index(pool, 0);
    for (int axis = 0; axis < rank; axis++)
        position = add(pool, multiply(pool, position, extents[axis]), coordinates[axis], 1);
    return position;
}

void index_unflatten(ExprPool *pool, Expr position, const Expr *extents, int rank,
                     Expr *out_coordinates)
{
    int first = 0;
    while (first < rank && expr_is(extents[first], 1))
        out_coordinates[first++] = expr_index(pool, 0);
    for (int axis = rank - 1; axis > first; axis--) {
        out_coordinates[axis] = expr_remainder(pool, position, extents[axis]);
        position = expr_divide(pool, position, extents[axis]);
    }
    if (first < rank) out_coordinates[first] = position;
}

// What the host does for a kernel, as the kernel would do it. A result that overflows or divides
// by 0 is one that a mask rules out.
#define HOST_OPERATION(name, result)                            \
    static bool name(int64_t a, int64_t b, int64_t *out_result) \
    {                                                           \
        *out_result = result;                                   \
        return true;                                            \
    }
HOST_OPERATION(host_add, (int64_t)((uint64_t)a + (uint64_t)b))
HOST_OPERATION(host_multiply, (int64_t)((uint64_t)(a) * (uint64_t)b))
HOST_OPERATION(host_divide, b > 0 ? a / b : 0)
HOST_OPERATION(host_remainder, b > 0 ? a % b : 0)
HOST_OPERATION(host_minimum, min_of(a, b))
HOST_OPERATION(host_maximum, max_of(a, b))

static SizeOperation *const host_operations[] = {
    [OP_ADD] = host_add,         [OP_MULTIPLY] = host_multiply,
    [OP_DIVIDE] = host_divide,   [OP_REMAINDER] = host_remainder,
    [OP_MINIMUM] = host_minimum, [OP_MAXIMUM] = host_maximum,
};

Size index_size(ExprPool *pool, Expr a)
{
    if (a->op == OP_CONSTANT || a->op == OP_PARAMETER) return (Size){a->value, a->symbol};
    INVARIANT(pool->arena, a->op < COUNT_OF(host_operations) && host_operations[a->op]);
    Size first = index_size(pool, a->operands[0]);
    return size_apply(&pool->symbols, host_operations[a->op], first,
                      index_size(pool, a->operands[1]));
}

int64_t index_pin(ExprPool *pool, Expr a) { return size_pin(&pool->symbols, index_size(pool, a)); }

// The typical values of a tensor's extents may each exceed the example's. Their product stops at
// the most that a tensor has, so that its users can scale it without overflow.
static int64_t typical_product(int64_t a, int64_t b)
{
    const double most = (double)MAX_ELEMENTS;
    return (int64_t)fmax(fmin((double)a * (double)b, most), -most);
}

static int64_t evaluate(Expr a, bool typical)
{
    if (a->op == OP_CONSTANT) return a->value;
    if (a->op == OP_PARAMETER) return typical ? a->typical : a->value;
    int64_t first = evaluate(a->operands[0], typical), second = evaluate(a->operands[1], typical);
    if (typical && a->op == OP_MULTIPLY) return typical_product(first, second);
    int64_t result;
    host_operations[a->op](first, second, &result);
    return result;
}

int64_t index_example(Expr a) { return evaluate(a, false); }
int64_t index_typical(Expr a) { return evaluate(a, true); }

int64_t index_divisor(Expr a)
{
    switch (a->op) {
    case OP_CONSTANT: return llabs(a->value);
    case OP_MULTIPLY: return index_divisor(a->operands[0]) * index_divisor(a->operands[1]);
    case OP_ADD:
    case OP_MINIMUM:
    case OP_MAXIMUM:
        return greatest_common_divisor(index_divisor(a->operands[0]),
                                       index_divisor(a->operands[1]));
    default: return 1;
    }
}

int64_t index_stride(ExprPool *pool, Expr a, Expr variable)
{
    Sum sum = sum_of(pool, a);
    int64_t stride = 0;
    for (int i = 0; i < sum.count; i++) {
        Term term = sum.terms[i];
        if (!term.atom || !expr_uses(term.atom, variable)) continue;
        if (term.atom != variable || term.factor.parameters) return -1;
        stride = term.factor.coefficient;
    }
    return max_of(stride, -1);
}
