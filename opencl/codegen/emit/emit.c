// Values and indices as OpenCL C.
#include "opencl/codegen/emit/emit.h"

#include "base/numbers.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

static const char *emit(Writer *writer, Expr a, Expr lane);

// Nine digits name any float. They are picked out of printf's text, whose point follows the locale.
static const char *float_literal(Writer *writer, float value)
{
    enum { DECIMALS = 8 };
    const char *sign = signbit(value) ? "-" : "";
    if (isnan(value)) return "NAN";
    if (isinf(value)) return writer_format(writer, "%sINFINITY", sign);
    value = fabsf(value);
    if (value < 1e6f && value == floorf(value))
        return writer_format(writer, "%s%d.0f", sign, (int)value);
    const char *digits = writer_format(writer, "%.*e", DECIMALS, value);
    return writer_format(writer, "%s%c.%sf", sign, digits[0], strrchr(digits, 'e') - DECIMALS);
}

static const char *literal(Writer *writer, Expr a)
{
    bool is_long = a->type == TYPE_LONG || a->value != (int32_t)a->value;
    const char *text;
    if (a->type == TYPE_FLOAT)
        text = float_literal(writer, expr_float_value(a));
    else if (a->type == TYPE_ULONG)
        text = writer_format(writer, "%" PRIu64 "UL", (uint64_t)a->value);
    else if (a->value == (is_long ? INT64_MIN : INT32_MIN))
        text = is_long ? "LONG_MIN" : "INT_MIN";
    else
        text = writer_format(writer, "%" PRId64 "%s", a->value, is_long ? "L" : "");
    return text[0] == '-' ? writer_format(writer, "(%s)", text) : text;
}

static const char *new_argument(Writer *writer, Expr a)
{
    const char *type = a->type == TYPE_FLOAT ? "float" : index_type_name(a);
    Argument value = {index_is_long(a) ? ARGUMENT_LONG : ARGUMENT_INT,
                      .value = index_size(writer->pool, a)};
    if (a->type == TYPE_FLOAT) value.kind = ARGUMENT_FLOAT;
    const char *name = writer_format(writer, "size%zu", writer->parameters.count);
    writer_argument(writer, type, name, value);
    return name;
}

// An index of parameters alone is computed on the host.
static const char *argument(Writer *writer, Expr a)
{
    const char *name = new_argument(writer, a);
    int depth = writer->depth;
    writer->depth = 0; // an argument is in every scope
    writer_remember(writer, a, name);
    writer->depth = depth;
    return name;
}

// Each use has an argument of its own, so that the source does not depend on which are equal.
static const char *constant(Writer *writer, Expr a)
{
    if (a->type != TYPE_INDEX || !writer->spare_arguments) return literal(writer, a);
    writer->spare_arguments--;
    return new_argument(writer, a);
}

static const char *const operators[] = {
    [OP_ADD] = "+",  [OP_SUBTRACT] = "-",    [OP_MULTIPLY] = "*",    [OP_DIVIDE] = "/",
    [OP_LESS] = "<", [OP_LESS_EQUAL] = "<=", [OP_EQUAL] = "==",      [OP_AND] = "&",
    [OP_OR] = "|",   [OP_XOR] = "^",         [OP_SHIFT_LEFT] = "<<", [OP_SHIFT_RIGHT] = ">>",
};

// An integer of any type as a long. Rusticl 22.3 gives the wrong result when it compares a constant
// with what it knows to be a widened int, so that is put together from two halves.
static const char *as_long(Writer *writer, Expr a, const char *value, int width)
{
    if (is_long_type(a->type) || (a->type == TYPE_INDEX && index_is_long(a))) return value;
    const char *type = type_name(writer, TYPE_INT, width);
    return writer_format(writer, "upsample((%s)%s >> 31, as_u%s((%s)%s))", type, value, type, type,
                         value);
}

// An argument, so that equal layers still share a kernel.
static const char *origin_argument(Writer *writer, uint32_t origin)
{
    const Argument *known = writer->code->arguments.items;
    size_t count = writer->code->arguments.count, at = 0;
    while (at < count && (known[at].kind != ARGUMENT_ORIGIN || known[at].value.value != origin))
        at++;
    const char *name = writer_format(writer, "origin%zu", at);
    writer_argument(writer, "int", name, (Argument){ARGUMENT_ORIGIN, .value = size_fixed(origin)});
    return name;
}

static const char *checked_index(Writer *writer, Expr a)
{
    const char *operands[3];
    for (int i = 0; i < 3; i++) operands[i] = emit_scalar(writer, a->operands[i]);
    operands[1] = as_long(writer, a->operands[1], operands[1], 1);
    writer_use_fault(writer);
    return writer_format(writer, "check_index(%s, %s, %s, fault, %s)", operands[0], operands[1],
                         operands[2], origin_argument(writer, a->id));
}

static int width_of(Expr a, Expr lane) { return expr_uses(a, lane) ? lane_width(lane) : 1; }

// An operand with as many lanes as its user `a`.
static const char *widened(Writer *writer, Expr a, int index, Expr lane)
{
    if (width_of(a, lane) == 1) return emit_scalar(writer, a->operands[index]);
    return emit_vector(writer, a->operands[index], lane);
}

static const char *call(Writer *writer, const char *function, Expr a, Expr lane)
{
    const char *list = widened(writer, a, 0, lane);
    for (int i = 1; i < a->operand_count; i++)
        list = writer_format(writer, "%s, %s", list, widened(writer, a, i, lane));
    return writer_format(writer, "%s(%s)", function, list);
}

// OpenCL C has no overloading, so the library's names end in their type.
static const char *library_call(Writer *writer, const char *function, Expr a, Expr lane)
{
    writer->code->libraries |= a->op == OP_BIT_CALL ? LIBRARY_BLOCKS : LIBRARY_MATH;
    const char *type = type_name(writer, a->type, width_of(a, lane));
    return call(writer, writer_format(writer, "%s_%s", function, type), a, lane);
}

// Drivers' vector forms of these are not to be trusted: see cpu.cl.
static bool is_circular(Expr a)
{
    return a->op == OP_CALL &&
           (!strcmp(a->name, "sin") || !strcmp(a->name, "cos") || !strcmp(a->name, "tan"));
}

// Only halves can ignore the errors of library/ptx.cl's fast functions.
static bool is_coarse(const Writer *writer)
{
    return writer->target->has.coarse_math && writer->target->precision == PRECISION_FP16;
}

static const char *function_call(Writer *writer, Expr a, Expr lane)
{
    static const char *const coarse[] = {"erf", "exp", "reciprocal", "tanh"};
    for (size_t i = 0; i < COUNT_OF(coarse) && is_coarse(writer); i++)
        if (!strcmp(a->name, coarse[i]))
            return library_call(writer, writer_format(writer, "coarse_%s", a->name), a, lane);
    static const char *const ours[] = {"erf", "divide_exactly", "round_to_half", "round_to_bfloat"};
    for (size_t i = 0; i < COUNT_OF(ours); i++)
        if (!strcmp(a->name, ours[i])) return library_call(writer, a->name, a, lane);
    if (target_is_cpu(writer->target) && (!strcmp(a->name, "exp") || !strcmp(a->name, "tanh") ||
                                          (is_circular(a) && width_of(a, lane) > 1)))
        return library_call(writer, a->name, a, lane);
    return call(writer, a->name, a, lane);
}

static const char *infix(Writer *writer, Expr a, Expr lane)
{
    const char *left = emit(writer, a->operands[0], lane);
    return writer_format(writer, "%s %s %s", left, operators[a->op],
                         emit(writer, a->operands[1], lane));
}

static const char *float_extreme(Writer *writer, Expr a, Expr lane)
{
    Expr bound = a->operands[1];
    bool is_maximum = a->op == OP_MAXIMUM;
    if (writer->target->has.nan_extremes || !expr_is_constant(bound) ||
        isnan(expr_float_value(bound)))
        return library_call(writer, is_maximum ? "maximum" : "minimum", a, lane);
    // Against a number, one comparison lets NaN through.
    const char *x = widened(writer, a, 0, lane), *y = widened(writer, a, 1, lane);
    return writer_format(writer, "%s %c %s ? %s : %s", x, is_maximum ? '<' : '>', y, y, x);
}

static const char *float_operation(Writer *writer, Expr a, Expr lane)
{
    Expr left = a->operands[0], right = a->operands[a->operand_count - 1];
    switch (a->op) {
    case OP_ADD: { // A compiler may fuse a product and a sum only within one statement.
        Expr product = right->op == OP_MULTIPLY ? right : left,
             other = product == right ? left : right;
        if (product->op != OP_MULTIPLY || width_of(product, lane) != width_of(a, lane)) break;
        const char *factors = infix(writer, product, lane);
        return writer_format(writer, "%s + %s", factors, emit(writer, other, lane));
    }
    case OP_DIVIDE: {
        if (is_coarse(writer) && left == expr_float(writer->pool, 1))
            return emit(writer, expr_call(writer->pool, "reciprocal", right, NULL), lane);
        // The product is within the 2.5 ulp that OpenCL allows a quotient.
        float inverse = expr_is_constant(right) ? 1 / expr_float_value(right) : 0;
        if (!isnormal(inverse)) break;
        return emit(writer, expr_multiply(writer->pool, left, expr_float(writer->pool, inverse)),
                    lane);
    }
    case OP_REMAINDER: return call(writer, "fmod", a, lane);
    case OP_POWER: return call(writer, "pow", a, lane);
    case OP_MINIMUM:
    case OP_MAXIMUM: return float_extreme(writer, a, lane);
    case OP_NEGATE: return writer_format(writer, "-%s", emit(writer, left, lane));
    default: break;
    }
    return infix(writer, a, lane);
}

static const char *integer_operation(Writer *writer, Expr a, Expr lane)
{
    const char *type = type_name(writer, a->type, width_of(a, lane));
    const char *bits = a->type == TYPE_ULONG ? type : writer_format(writer, "u%s", type);
    switch (a->op) {
    case OP_ADD:
    case OP_SUBTRACT:
    case OP_MULTIPLY: { // unsigned, since signed overflow is undefined
        const char *left = widened(writer, a, 0, lane), *right = widened(writer, a, 1, lane);
        return writer_format(writer, "as_%s(as_%s(%s) %s as_%s(%s))", type, bits, left,
                             operators[a->op], bits, right);
    }
    case OP_NEGATE:
        return writer_format(writer, "as_%s(-as_%s(%s))", type, bits, widened(writer, a, 0, lane));
    case OP_SHIFT_LEFT:
    case OP_SHIFT_RIGHT: { // a scalar cannot be shifted by a vector
        const char *left = widened(writer, a, 0, lane);
        return writer_format(writer, "%s %s %s", left, operators[a->op],
                             emit(writer, a->operands[1], lane));
    }
    case OP_NOT: return writer_format(writer, "~%s", widened(writer, a, 0, lane));
    case OP_DIVIDE: return library_call(writer, "divide", a, lane);
    case OP_REMAINDER: return library_call(writer, "remainder", a, lane);
    case OP_POWER: return library_call(writer, "power", a, lane);
    case OP_MINIMUM: return call(writer, "min", a, lane);
    case OP_MAXIMUM: return call(writer, "max", a, lane);
    default: return infix(writer, a, lane);
    }
}

static const char *conversion(Writer *writer, Expr a, const char *type, Expr lane)
{
    const char *from = emit(writer, a->operands[0], lane);
    if (a->type == TYPE_BOOL) return writer_format(writer, "%s != 0", from);
    if (a->operands[0]->type != TYPE_FLOAT)
        return is_long_type(a->type) ? as_long(writer, a->operands[0], from, width_of(a, lane))
                                     : writer_format(writer, "convert_%s(%s)", type, from);
    // Drivers differ on NaN, whatever the specification says.
    return writer_format(writer, "%s == %s ? convert_%s_sat(%s) : (%s)0", from, from, type, from,
                         type);
}

static const char *selection(Writer *writer, Expr a, Expr lane)
{
    const char *condition = emit(writer, a->operands[0], lane);
    const char *if_true = widened(writer, a, 1, lane), *if_false = widened(writer, a, 2, lane);
    return writer_format(writer, "%s ? %s : %s", condition, if_true, if_false);
}

static const char *operation(Writer *writer, Expr a, const char *type, Expr lane)
{
    switch (a->op) {
    case OP_LOAD: return emit_load(writer, a, lane);
    case OP_CHECK: return checked_index(writer, a);
    case OP_SELECT: return selection(writer, a, lane);
    case OP_CONVERT: return conversion(writer, a, type, lane);
    case OP_CALL: return function_call(writer, a, lane);
    case OP_BIT_CALL: return library_call(writer, a->name, a, lane);
    default: break;
    }
    if (a->type == TYPE_INDEX) return index_operation(writer, a);
    if (a->type == TYPE_FLOAT) return float_operation(writer, a, lane);
    if (a->type != TYPE_BOOL) return integer_operation(writer, a, lane);
    if (a->op == OP_NOT) return writer_format(writer, "!%s", emit(writer, a->operands[0], lane));
    return infix(writer, a, lane);
}

static bool is_vector_type(ExprType type) { return type == TYPE_FLOAT || type == TYPE_INT; }

// Floats, ints and their comparisons have vector forms. The rest is computed lane by lane.
static bool has_vector_form(const Writer *writer, Expr a)
{
    if (a->type == TYPE_BOOL)
        return a->op != OP_LOAD && a->op != OP_CONVERT && a->operand_count == 2 &&
               is_vector_type(a->operands[0]->type);
    if (a->op == OP_CONVERT && !is_vector_type(a->operands[0]->type)) return false;
    if (a->type == TYPE_INT && (a->op == OP_DIVIDE || a->op == OP_REMAINDER || a->op == OP_POWER))
        return false;
    return is_vector_type(a->type) && (!is_circular(a) || target_is_cpu(writer->target));
}

static const char *lane_by_lane(Writer *writer, Expr a, const char *type, Expr lane)
{
    Text text = {.arena = writer->pool->arena};
    text_print(&text, "%s(%s)(", a->type == TYPE_BOOL ? "-" : "", type);
    for (int i = 0; i < lane_width(lane); i++) {
        Expr one = expr_replace(writer->pool, a, lane, expr_index(writer->pool, i));
        text_print(&text, "%s%s", i ? ", " : "", emit_scalar(writer, one));
    }
    text_print(&text, ")");
    return text_string(&text);
}

// A vector if it uses the lane, else a scalar.
static const char *emit(Writer *writer, Expr a, Expr lane)
{
    if (a->op == OP_CONSTANT) return constant(writer, a);
    if (a->op == OP_VARIABLE) {
        INVARIANT(writer->pool->arena,
                  a->id < writer->next_variable && writer->variable_names[a->id]);
        return writer->variable_names[a->id];
    }
    if (a->op == OP_REGISTER) {
        if (!a->operand_count || !expr_is_constant(a->operands[0])) return a->name;
        return writer_format(writer, "%s.s%x", a->name, (unsigned)a->operands[0]->value);
    }
    if (a->op == OP_DEQUANTIZE) return emit(writer, dequantize_expanded(writer->pool, a), lane);
    const char *known = writer_recall(writer, a);
    if (known) return known;
    if (is_host_computable(a)) return argument(writer, a);

    int width = width_of(a, lane);
    const char *type =
        a->type == TYPE_INDEX ? index_type_name(a) : type_name(writer, a->type, width);
    const char *value = NULL;
    if (width == 1)
        value = operation(writer, a, type, expr_index(writer->pool, 0));
    else if (is_sliding_mask(writer, a, lane))
        value = sliding_mask(writer, a, lane);
    else if (has_vector_form(writer, a))
        value = operation(writer, a, type, lane);
    if (!value) value = lane_by_lane(writer, a, type, lane);
    const char *prefix = a->type == TYPE_INDEX ? "i" : a->type == TYPE_BOOL ? "m" : "v";
    return writer_remember(writer, a, write_declaration(writer, type, prefix, value));
}

const char *emit_scalar(Writer *writer, Expr a)
{
    return emit(writer, a, expr_index(writer->pool, 0));
}

const char *emit_vector(Writer *writer, Expr a, Expr lane)
{
    const char *value = emit(writer, a, lane);
    if (width_of(a, lane) == lane_width(lane)) return value;
    return writer_format(writer, "(%s)(%s)", type_name(writer, a->type, lane_width(lane)), value);
}

Expr emit_loop(Writer *writer, const char *name, Expr extent, Expr count)
{
    const char *end = emit_scalar(writer, count);
    write_open(writer, "for (%s %s = 0; %s < %s; %s++)", index_type_name(extent), name, name, end,
               name);
    return writer_variable(writer, name, extent);
}

void emit_if(Writer *writer, Expr mask)
{
    write_open(writer, "if (%s)", emit_scalar(writer, mask));
}

Expr emit_accumulator(Writer *writer, Expr initial, Expr lane)
{
    const char *type = type_name(writer, initial->type, lane_width(lane));
    const char *name = write_declaration(writer, type, "total", emit_vector(writer, initial, lane));
    return expr_register(writer->pool, initial->type, name, lane_width(lane) > 1 ? lane : NULL);
}

void emit_assignment(Writer *writer, Expr accumulator, Expr value, Expr lane)
{
    write_line(writer, "%s = %s;", accumulator->name, emit_vector(writer, value, lane));
}
