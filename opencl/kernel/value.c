// Operations on values and masks. Only what is exact is simplified, and only what the compiler
// itself gains from: the driver folds the rest.
#include "base/numbers.h"
#include "opencl/kernel/expr_internal.h"

#include <math.h>
#include <string.h>

static bool is_float(Expr a, float value)
{
    return a->type == TYPE_FLOAT && expr_is_constant(a) && expr_float_value(a) == value;
}

// Conjunctions are nested to the left, in canonical order and without repeats.
static Expr conjoin(ExprPool *pool, Expr a, Expr b)
{
    if (a == b || expr_is(b, true) || expr_is(a, false)) return a;
    if (expr_is(a, true) || expr_is(b, false)) return b;
    if (a->has_data || b->has_data) return expr_raw(pool, OP_AND, TYPE_BOOL, a, b);
    if (b->op == OP_AND) return conjoin(pool, conjoin(pool, a, b->operands[0]), b->operands[1]);
    Expr last = a->op == OP_AND ? a->operands[1] : a;
    if (last == b) return a;
    if (!expr_precedes(b, last)) return expr_raw(pool, OP_AND, TYPE_BOOL, a, b);
    Expr earlier = a->op == OP_AND ? conjoin(pool, a->operands[0], b) : b;
    return expr_raw(pool, OP_AND, TYPE_BOOL, earlier, last);
}

static Expr disjoin(ExprPool *pool, Expr a, Expr b)
{
    if (a == b || expr_is(b, false) || expr_is(a, true)) return a;
    if (expr_is(a, false) || expr_is(b, true)) return b;
    return expr_raw(pool, OP_OR, TYPE_BOOL, a, b);
}

// Exported models square and cube with Pow, which costs some fifty instructions.
static Expr power(ExprPool *pool, Expr a, Expr b)
{
    if (is_float(b, 1)) return a;
    if (is_float(b, 2)) return expr_multiply(pool, a, a);
    if (is_float(b, 3)) return expr_multiply(pool, expr_multiply(pool, a, a), a);
    return expr_raw(pool, OP_POWER, a->type, a, b);
}

Expr expr_binary(ExprPool *pool, ExprOp op, Expr a, Expr b)
{
    if (a->type != b->type)
        arena_escape(pool->arena, CLF_INVALID_ARGUMENT, "operation %d mixes two types", op);
    if (a->type == TYPE_INDEX) return index_binary(pool, op, a, b);
    if (a->type == TYPE_BOOL && (op == OP_AND || op == OP_MINIMUM)) return conjoin(pool, a, b);
    if (a->type == TYPE_BOOL && (op == OP_OR || op == OP_MAXIMUM)) return disjoin(pool, a, b);
    if (op == OP_POWER) return power(pool, a, b);
    if ((op == OP_SHIFT_LEFT || op == OP_SHIFT_RIGHT) && expr_is(b, 0)) return a;
    if ((op == OP_MULTIPLY || op == OP_DIVIDE) && is_float(b, 1)) return a;
    if (op == OP_MULTIPLY && is_float(a, 1)) return b;
    if ((op == OP_MINIMUM || op == OP_MAXIMUM) && expr_is_constant(a))
        return expr_raw(pool, op, a->type, b, a);
    bool compares = op == OP_LESS || op == OP_LESS_EQUAL || op == OP_EQUAL;
    return expr_raw(pool, op, compares ? TYPE_BOOL : a->type, a, b);
}

Expr expr_unary(ExprPool *pool, ExprOp op, Expr a)
{
    if (a->type == TYPE_INDEX) return index_scale(pool, a, -1);
    if (a->op == op) return a->operands[0];
    if (a->type == TYPE_BOOL && expr_is_constant(a)) return expr_bool(pool, !a->value);
    if (a->op == OP_LESS && a->operands[0]->type == TYPE_INDEX)
        return expr_binary(pool, OP_LESS_EQUAL, a->operands[1], a->operands[0]);
    return expr_raw(pool, op, a->type, a, NULL);
}

Expr expr_select(ExprPool *pool, Expr condition, Expr if_true, Expr if_false)
{
    if (expr_is_constant(condition)) return condition->value ? if_true : if_false;
    if (if_true == if_false) return if_true;
    // Zero padding is a masked read. A condition from data stays out of the mask, where it would
    // break a vector load into lanes.
    if (expr_is(if_false, 0) && !condition->has_data) {
        const Expr *operands = if_true->operands;
        if (if_true->op == OP_READ)
            return expr_read(pool, if_true->id, if_true->type,
                             expr_and(pool, operands[0], condition), operands + 1,
                             if_true->operand_count - 1);
        if (if_true->op == OP_LOAD)
            return expr_load(pool, if_true->id, if_true->storage,
                             expr_and(pool, operands[0], condition), operands[1]);
        if (if_true->op == OP_DEQUANTIZE)
            return expr_dequantize(
                pool, operands[DEQUANTIZE_CODES], operands[DEQUANTIZE_PLACE], if_true->id,
                expr_select(pool, condition, operands[DEQUANTIZE_SCALE], if_false),
                expr_select(pool, condition, operands[DEQUANTIZE_OFFSET], if_false));
    }
    return expr_intern(pool, (struct ExprNode){OP_SELECT, if_true->type, .operand_count = 3,
                                               .operands = (Expr[]){condition, if_true, if_false}});
}

Expr expr_exact_if_quotient(ExprPool *pool, Expr a)
{
    if (a->op != OP_DIVIDE || a->type != TYPE_FLOAT) return a;
    return expr_call(pool, "divide_exactly", a->operands[0], a->operands[1]);
}

Expr expr_is_finite(ExprPool *pool, Expr a)
{
    return expr_and(pool, expr_less(pool, expr_float(pool, -INFINITY), a),
                    expr_less(pool, a, expr_float(pool, INFINITY)));
}

bool expr_is_quotient(Expr a)
{
    return a->op == OP_DIVIDE || (a->op == OP_CALL && !strcmp(a->name, "divide_exactly"));
}

Expr expr_convert(ExprPool *pool, ExprType type, Expr a)
{
    if (a->type == type) return a;
    if (expr_is_constant(a) && a->type == TYPE_ULONG && type == TYPE_FLOAT)
        return expr_float(pool, (float)(uint64_t)a->value);
    if (expr_is_constant(a) && a->type != TYPE_FLOAT) return expr_number(pool, type, a->value);
    return expr_raw(pool, OP_CONVERT, type, expr_exact_if_quotient(pool, a), NULL);
}

bool function_rounds(const char *name)
{
    static const char *const roundings[] = {"floor", "ceil", "rint", "round", "trunc"};
    for (size_t i = 0; i < COUNT_OF(roundings); i++)
        if (!strcmp(name, roundings[i])) return true;
    return false;
}

Expr expr_call(ExprPool *pool, const char *name, Expr a, Expr b)
{
    if (function_rounds(name)) a = expr_exact_if_quotient(pool, a);
    return expr_intern(pool,
                       (struct ExprNode){OP_CALL, TYPE_FLOAT, .name = name,
                                         .operand_count = b ? 2 : 1, .operands = (Expr[]){a, b}});
}

Expr expr_narrow(ExprPool *pool, clf_data_type storage, Expr a)
{
    const ElementType *element = element_type(storage);
    if (element->rounding) {
        bool is_rounded = a->op == OP_CALL && !strcmp(a->name, element->rounding);
        return is_rounded ? a : expr_call(pool, element->rounding, a, NULL);
    }
    if (!is_narrow_integer(storage)) return a;
    Expr bits = expr_and(pool, a, expr_number(pool, a->type, element->highest - element->lowest));
    if (!element->lowest) return bits;
    Expr sign = expr_number(pool, a->type, -element->lowest);
    return expr_subtract(pool, expr_binary(pool, OP_XOR, bits, sign), sign);
}
