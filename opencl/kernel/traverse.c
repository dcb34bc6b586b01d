// Walks over expressions: rewriting, collecting and printing.
//
// A walk stamps the nodes that it has seen. One that starts inside another restamps the nodes they
// share, which the outer walk then does again; that costs time but changes no result.
#include "opencl/kernel/expr_internal.h"

#include <inttypes.h>

typedef struct Rewrite {
    ExprPool *pool;
    uint64_t visit;
    uint64_t variables; // it enters what uses one of these, or with none, what holds data
    Expr (*replace)(const struct Rewrite *rewrite, Expr a);
    union {
        const Bindings *bindings;
        Expr mask;
        Expr (*callback)(void *context, Expr a);
    };
    void *context; // for the callback, which gets the nodes of this op
    ExprOp op;
} Rewrite;

static Expr rebuild(ExprPool *pool, Expr a, const Expr *operands)
{
    Expr second = a->operand_count > 1 ? operands[1] : NULL;
    switch (a->op) {
    case OP_REGISTER: return expr_register(pool, a->type, a->name, operands[0]);
    case OP_READ:
        return expr_read(pool, a->id, a->type, operands[0], operands + 1, a->operand_count - 1);
    case OP_LOAD: return expr_load(pool, a->id, a->storage, operands[0], second);
    case OP_CHECK:
        return expr_intern(pool, (struct ExprNode){OP_CHECK, TYPE_INDEX, a->id, .operand_count = 3,
                                                   .operands = operands});
    case OP_NOT:
    case OP_NEGATE: return expr_unary(pool, a->op, operands[0]);
    case OP_SELECT: return expr_select(pool, operands[0], second, operands[2]);
    case OP_CONVERT: return expr_convert(pool, a->type, operands[0]);
    case OP_CALL: return expr_call(pool, a->name, operands[0], second);
    case OP_BIT_CALL: return expr_bit_call(pool, a->type, a->name, operands, a->operand_count);
    case OP_DEQUANTIZE:
        return expr_dequantize(pool, operands[0], second, a->id, operands[2], operands[3]);
    default: return expr_binary(pool, a->op, operands[0], operands[1]);
    }
}

static Expr rewrite_node(const Rewrite *rewrite, Expr a)
{
    if (rewrite->variables ? !(a->variables & rewrite->variables) : !a->has_data) return a;
    if (a->visit == rewrite->visit) return a->rewritten;
    Expr operands[MAX_OPERANDS] = {0};
    bool changed = false;
    for (int i = 0; i < a->operand_count; i++) {
        operands[i] = rewrite_node(rewrite, a->operands[i]);
        changed |= operands[i] != a->operands[i];
    }
    // The replacement is chosen by what the node was: a rebuilt one may have become anything.
    Expr result = changed ? rebuild(rewrite->pool, a, operands) : a;
    if (result->op == a->op && a->op >= OP_VARIABLE && a->op <= OP_CHECK)
        result = rewrite->replace(rewrite, result);
    struct ExprNode *scratch = (struct ExprNode *)a;
    scratch->visit = rewrite->visit;
    scratch->rewritten = result;
    return result;
}

void bind_variable(Bindings *bindings, Expr variable, Expr value)
{
    if (variable->op == OP_VARIABLE) bindings->of[variable->id] = value;
}

static Expr replace_variable(const Rewrite *rewrite, Expr a)
{
    return a->op == OP_VARIABLE ? rewrite->bindings->of[a->id] : a;
}

Expr expr_substitute(ExprPool *pool, Expr a, const Bindings *bindings)
{
    uint64_t bound = 0;
    for (int id = 0; id < MAX_VARIABLES; id++)
        if (bindings->of[id]) bound |= UINT64_C(1) << id;
    if (!bound) return a;
    return rewrite_node(
        &(Rewrite){pool, ++pool->visits, bound, replace_variable, .bindings = bindings}, a);
}

Expr expr_replace(ExprPool *pool, Expr a, Expr variable, Expr value)
{
    Bindings bindings = {0};
    bind_variable(&bindings, variable, value);
    return expr_substitute(pool, a, &bindings);
}

static Expr replace_op(const Rewrite *rewrite, Expr a)
{
    return a->op == rewrite->op ? rewrite->callback(rewrite->context, a) : a;
}

Expr expr_rewrite(ExprPool *pool, Expr a, ExprOp op, Expr (*replace)(void *context, Expr found),
                  void *context)
{
    return rewrite_node(&(Rewrite){pool, ++pool->visits, 0, replace_op, .callback = replace,
                                   .context = context, .op = op},
                        a);
}

static Expr restrict_access(const Rewrite *rewrite, Expr a)
{
    if (a->op == OP_REGISTER) return a;
    Expr operands[MAX_OPERANDS] = {expr_and(rewrite->pool, a->operands[0], rewrite->mask)};
    for (int i = 1; i < a->operand_count; i++) operands[i] = a->operands[i];
    return rebuild(rewrite->pool, a, operands);
}

Expr expr_restrict(ExprPool *pool, Expr mask, Expr value)
{
    if (expr_is(mask, true)) return value;
    return rewrite_node(&(Rewrite){pool, ++pool->visits, 0, restrict_access, .mask = mask}, value);
}

Expr expr_guard(ExprPool *pool, Expr mask, Expr value)
{
    return expr_select(pool, mask, expr_restrict(pool, mask, value),
                       expr_number(pool, value->type, 0));
}

static void collect(ExprPool *pool, Expr a, ExprOp op, ExprList *list)
{
    if (a->visit == pool->visits) return;
    ((struct ExprNode *)a)->visit = pool->visits;
    for (int i = 0; i < a->operand_count; i++) collect(pool, a->operands[i], op, list);
    if (a->op == op) ARRAY_PUSH(pool->arena, list, a);
}

void expr_collect(ExprPool *pool, Expr a, ExprOp op, ExprList *list)
{
    pool->visits++;
    collect(pool, a, op, list);
}

void expr_print(Text *text, Expr a)
{
    static const char *const names[] = {
        [OP_PARAMETER] = "p",   [OP_VARIABLE] = "v",      [OP_READ] = "node",
        [OP_LOAD] = "buffer",   [OP_CHECK] = "check",     [OP_ADD] = "+",
        [OP_SUBTRACT] = "-",    [OP_MULTIPLY] = "*",      [OP_DIVIDE] = "/",
        [OP_REMAINDER] = "%",   [OP_MINIMUM] = "min",     [OP_MAXIMUM] = "max",
        [OP_POWER] = "pow",     [OP_LESS] = "<",          [OP_LESS_EQUAL] = "<=",
        [OP_EQUAL] = "==",      [OP_AND] = "and",         [OP_OR] = "or",
        [OP_XOR] = "xor",       [OP_NOT] = "not",         [OP_NEGATE] = "negate",
        [OP_SELECT] = "select", [OP_CONVERT] = "convert", [OP_CALL] = "",
        [OP_SHIFT_LEFT] = "<<", [OP_SHIFT_RIGHT] = ">>",  [OP_DEQUANTIZE] = "dequantize",
    };
    if (expr_is_constant(a) && a->type == TYPE_FLOAT) {
        text_print(text, "%g", expr_float_value(a));
    } else if (expr_is_constant(a)) {
        text_print(text, "%" PRId64, a->value);
    } else if (a->op == OP_PARAMETER || a->op == OP_VARIABLE) {
        text_print(text, "%s%u", names[a->op], a->id);
    } else {
        text_print(text, "(%s", a->name ? a->name : names[a->op]);
        if (a->op == OP_READ || a->op == OP_LOAD || a->op == OP_DEQUANTIZE)
            text_print(text, "%u", a->id);
        for (int i = 0; i < a->operand_count; i++) {
            text_print(text, " ");
            expr_print(text, a->operands[i]);
        }
        text_print(text, ")");
    }
}
