// An index is an int if its bounds allow that, and else a long. Indices are computed whether or not
// a mask will discard them, so each operation here keeps to its bounds for any operands within
// theirs. Then no lane can overflow, not even a masked one.
#include "opencl/codegen/emit/emit.h"

#include "base/numbers.h"

bool is_host_computable(Expr a)
{
    if (a->variables || a->has_data || a->op == OP_CONVERT || a->op == OP_XOR) return false;
    if (a->type != TYPE_INDEX) return a->op == OP_PARAMETER;
    for (int i = 0; i < a->operand_count; i++)
        if (!is_host_computable(a->operands[i])) return false;
    return true;
}

// The multiplier with which library/math.cl divides a signed number of this many bits:
// 2^(bits - 1 + shift) / divisor rounded up, where 2^shift is the least power of two that is not
// below the divisor. It is found by long division, since the numerator has up to 126 bits.
static bool division_multiplier(int64_t divisor, int64_t bits, int64_t *out_multiplier)
{
    uint64_t by = (uint64_t)max_of(divisor, 1), quotient = 0, rest = 0;
    int shift = by == 1 ? 0 : 64 - __builtin_clzll(by - 1);
    for (int digit = 0; digit < bits - 1 + shift; digit++) { // of the numerator less 1: all ones
        rest = 2 * rest + 1;
        quotient = 2 * quotient + (rest >= by);
        if (rest >= by) rest -= by;
    }
    bool is_above_any_dividend = by >> (bits - 1);
    *out_multiplier = is_above_any_dividend ? 0 : (int64_t)(quotient + 1);
    return true;
}

// No kernel divides by a variable, which is slow, and which PoCL miscompiles. LLVM takes such a
// division for one that may trap. If a masked load in a loop is its only user, the loop vectoriser
// (seen in versions 15 and 19) divides only when the mask's first lane is set, and otherwise loads
// the other lanes from an undefined address.
static const char *multiplied_quotient(Writer *writer, Expr dividend, Expr divisor)
{
    if (!is_host_computable(divisor))
        arena_escape(writer->pool->arena, CLF_INVALID_ARGUMENT, "a divisor varies within a kernel");
    const char *type = index_type_name(dividend), *by = emit_scalar(writer, divisor);
    const char *multiplier = writer_format(writer, "%s_%s_multiplier", by, type);
    bool is_long = index_is_long(dividend);
    Size value = size_apply(&writer->pool->symbols, division_multiplier,
                            index_size(writer->pool, divisor), size_fixed(is_long ? 64 : 32));
    writer_argument(writer, type, multiplier,
                    (Argument){is_long ? ARGUMENT_LONG : ARGUMENT_INT, .value = value});
    writer->code->libraries |= LIBRARY_MATH;
    return writer_format(writer, "index_quotient_%s(%s, %s, %s)", type,
                         emit_scalar(writer, dividend), by, multiplier);
}

static const char *division(Writer *writer, Expr a)
{
    ExprPool *pool = writer->pool;
    // A dividend is negative only under a mask, where any result within the bounds will do.
    Expr dividend = a->operands[0], divisor = a->operands[1];
    if (dividend->low < 0) dividend = expr_maximum(pool, dividend, expr_index(pool, 0));
    if (expr_is_constant(divisor) && !writer->spare_arguments) {
        bool is_long = index_is_long(dividend) || index_is_long(divisor);
        const char *left = emit_scalar(writer, dividend); // unsigned, which is cheaper
        return writer_format(writer, "(%s)%s %c %s", is_long ? "ulong" : "uint", left,
                             a->op == OP_DIVIDE ? '/' : '%', emit_scalar(writer, divisor));
    }
    if (a->op == OP_DIVIDE) return multiplied_quotient(writer, dividend, divisor);
    const char *whole = emit_scalar(writer, dividend);
    const char *quotient = emit_scalar(writer, expr_divide(pool, dividend, divisor));
    return writer_format(writer, "%s - %s%s * %s", whole, index_is_long(dividend) ? "(long)" : "",
                         quotient, emit_scalar(writer, divisor));
}

static const char *extreme(Writer *writer, Expr a, const char *const sides[2], bool is_long)
{
    if (target_is_cpu(
            writer->target)) // whose compiler sees through this sooner than through a call
        return writer_format(writer, "%s %c %s ? %s : %s", sides[0],
                             a->op == OP_MINIMUM ? '<' : '>', sides[1], sides[0], sides[1]);
    return writer_format(writer, is_long ? "%s((long)%s, (long)%s)" : "%s(%s, %s)",
                         a->op == OP_MINIMUM ? "min" : "max", sides[0], sides[1]);
}

// Sums of products are written out in one line. Only their atoms get names.
const char *index_operation(Writer *writer, Expr a)
{
    if (a->op == OP_DIVIDE || a->op == OP_REMAINDER) return division(writer, a);
    bool is_long =
        index_is_long(a) || index_is_long(a->operands[0]) || index_is_long(a->operands[1]);
    bool inlines = a->op == OP_ADD && !is_long;
    const char *sides[2];
    for (int i = 0; i < 2; i++) {
        Expr side = a->operands[i];
        bool is_term = inlines && side->op == OP_MULTIPLY && !is_host_computable(side);
        sides[i] = is_term ? index_operation(writer, side) : emit_scalar(writer, side);
    }
    if (a->op == OP_MINIMUM || a->op == OP_MAXIMUM) return extreme(writer, a, sides, is_long);
    // Where not even a long is known to suffice, unsigned arithmetic wraps.
    const char *cast = index_is_unbounded(a) ? "(ulong)" : is_long ? "(long)" : "";
    const char *symbol = a->op == OP_ADD ? "+" : a->op == OP_MULTIPLY ? "*" : "^";
    return writer_format(writer, "%s%s %s %s", cast, sides[0], symbol, sides[1]);
}
