// Expressions: one node type for both indices and values.
//
// Nodes are hash-consed, so equal expressions are the same pointer, and constructors simplify. An
// index carries interval bounds, and its sums are kept in a canonical form. That is what answers
// the compiler's questions: is this access contiguous and aligned, is this mask always true, which
// loops does this depend on.
//
// A pool allocates inside arena_run, so nothing here returns NULL.
#ifndef CLFUSE_OPENCL_KERNEL_EXPR_H
#define CLFUSE_OPENCL_KERNEL_EXPR_H

#include "base/table.h"
#include "base/text.h"
#include "opencl/kernel/elements.h"
#include "symbols/sizes.h"

typedef enum {
    OP_CONSTANT,
    OP_PARAMETER, // a kernel argument: a Size that stays out of the source
    OP_VARIABLE,  // (extent), or nothing for a variable that stands for a value
    OP_REGISTER,  // a name in the generated code; (lane) if it is a vector
    OP_READ,      // (mask, coordinates...) of a graph node; 0 where the mask is false
    OP_LOAD,      // (mask, address) in a buffer; 0 where the mask is false
    OP_CHECK,     // (mask, value, extent): an index from data. See expr_check.
    OP_ADD,
    OP_SUBTRACT,
    OP_MULTIPLY,
    // On indices these two need a >= 0 and b > 0 wherever the result is used, and in a kernel b
    // holds only constants and parameters. On integers they truncate, and give 0 for b = 0.
    OP_DIVIDE,
    OP_REMAINDER,
    OP_MINIMUM, // NaN passes through these two
    OP_MAXIMUM,
    OP_POWER,
    OP_LESS,
    OP_LESS_EQUAL,
    OP_EQUAL,
    OP_AND, // logical on bools, bitwise on integers
    OP_OR,
    OP_XOR,         // also on indices that are not negative, for swizzles
    OP_SHIFT_LEFT,  // of integers, by fewer bits than they have
    OP_SHIFT_RIGHT, // a sign comes in from the left
    OP_NOT,
    OP_NEGATE,
    OP_SELECT,     // (condition, if true, if false); both sides are evaluated
    OP_CONVERT,    // floats truncate and saturate, with NaN as 0; integers wrap; bool is x != 0
    OP_CALL,       // a function of floats: OpenCL C's, or one in codegen/library/math.cl
    OP_BIT_CALL,   // a function that takes or gives ints, in codegen/library/blocks.cl
    OP_DEQUANTIZE, // (codes, place, scale, offset); see expr_dequantize
} ExprOp;

enum { MAX_VARIABLES = 64, MAX_OPERANDS = 12, SMALL_INDICES = 257 };

typedef const struct ExprNode *Expr;

struct ExprNode {
    // What it is.
    ExprOp op;
    ExprType type;
    uint32_t id; // of a variable, parameter, node or buffer; a check's origin; a code's zero
    clf_data_type storage; // of a load
    int64_t value;         // of a constant, or a parameter's example; a float's bits
    Symbol symbol;         // of a parameter
    const char *name;      // of a register or function
    int operand_count;
    const Expr *operands;

    // What follows from that.
    int64_t low, high;  // an index's bounds, both included
    int64_t typical;    // of a parameter: see index_typical
    uint64_t variables; // bit i is set if it depends on variable i
    uint64_t hash;      // of its structure, whatever its parameters' values
    bool has_data;      // it holds a read, a load or a register
    bool has_parameter;
    bool changes; // one of its parameters differs from run to run

    // Scratch for the traversal in progress.
    uint64_t visit;
    Expr rewritten;
};

// Start one as expr_pool(arena).
typedef struct {
    Arena *arena;
    Symbols symbols; // how parameters are computed, and the guards under which all of this holds
    Table nodes, names, divisions;
    Expr small_indices[SMALL_INDICES]; // the constants that are asked for most
    uint64_t visits;
    uint32_t parameter_count;
} ExprPool;

ExprPool expr_pool(Arena *arena);

// Leaves.

Expr expr_index(ExprPool *pool, int64_t value);
Expr expr_bool(ExprPool *pool, bool value);
Expr expr_float(ExprPool *pool, float value);
// A whole number as a constant of any type.
Expr expr_number(ExprPool *pool, ExprType type, int64_t value);
// Each call makes a new parameter. An index parameter's bounds are those of the size class (up to
// 16, up to 256, up to 4096...) that holds `peer`, which is its value or one more. So one source
// serves the whole class, and a guard keeps the parameter there.
Expr expr_index_parameter(ExprPool *pool, Size size, int64_t peer);
Expr expr_float_parameter(ExprPool *pool, Size bits);
// An index in [0, extent). With an extent of 1 it is the constant 0.
Expr expr_variable(ExprPool *pool, uint32_t id, Expr extent);
Expr expr_value_variable(ExprPool *pool, uint32_t id, ExprType type);
// `lane` is NULL for a scalar.
Expr expr_register(ExprPool *pool, ExprType type, const char *name, Expr lane);

// Memory.

Expr expr_read(ExprPool *pool, uint32_t node, ExprType type, Expr mask, const Expr *coordinates,
               int rank);
Expr expr_load(ExprPool *pool, uint32_t buffer, clf_data_type storage, Expr mask, Expr address);
// An int or long from data as an index in [0, extent); a negative one counts from the end. One that
// is out of range gives 0, and raises the run's fault flag, which tells the origins apart.
Expr expr_check(ExprPool *pool, Expr value, Expr extent, uint32_t origin);
// The value where the mask holds, else 0; and where it does not, nothing is read or checked.
Expr expr_guard(ExprPool *pool, Expr mask, Expr value);
// The same, but the value is undefined where the mask does not hold.
Expr expr_restrict(ExprPool *pool, Expr mask, Expr value);

// Operations. Both sides of a binary one have the same type.

Expr expr_binary(ExprPool *pool, ExprOp op, Expr a, Expr b);
Expr expr_unary(ExprPool *pool, ExprOp op, Expr a);
Expr expr_select(ExprPool *pool, Expr condition, Expr if_true, Expr if_false);
Expr expr_convert(ExprPool *pool, ExprType type, Expr a);
// `b` is NULL for a function of one argument.
Expr expr_call(ExprPool *pool, const char *name, Expr a, Expr b);
Expr expr_is_finite(ExprPool *pool, Expr a); // of a float
// OpenCL's division may be 2.5 ulp off, which matters where the quotient is rounded to a whole
// number. Conversions, and the functions that round, do this to their own operand.
Expr expr_exact_if_quotient(ExprPool *pool, Expr a);
bool expr_is_quotient(Expr a); // exact or not
bool function_rounds(const char *name);
// A value of the storage's computed type, as it would be after a store and a load: a half rounds
// and a byte wraps.
Expr expr_narrow(ExprPool *pool, clf_data_type storage, Expr a);

// Quantised numbers (bits.c).

Expr expr_bit_call(ExprPool *pool, ExprType type, const char *name, const Expr *operands,
                   int count);
// An int, shifted right by an index and masked.
Expr expr_bits(ExprPool *pool, Expr word, Expr shift, int64_t mask);
// `word`, with `bits` shifted left and put in. A NULL word is 0.
Expr expr_insert_bits(ExprPool *pool, Expr word, Expr bits, int shift);
// scale * (code - zero) + offset, where the code is byte `place` of an int, without a sign. It is
// one operation so that a product can find its parts, and work on all four bytes at once.
Expr expr_dequantize(ExprPool *pool, Expr codes, Expr place, uint32_t zero, Expr scale,
                     Expr offset);
enum { DEQUANTIZE_CODES, DEQUANTIZE_PLACE, DEQUANTIZE_SCALE, DEQUANTIZE_OFFSET };
enum { CODES_IN_WORD = 4 };
// The same value in plain arithmetic.
Expr dequantize_expanded(ExprPool *pool, Expr a);
// x / scale, rounded to even, plus the zero point, within a narrow integer type. NaN gives 0.
Expr expr_quantize(ExprPool *pool, clf_data_type type, Expr x, Expr scale, Expr zero);
bool expr_is_quantize(Expr a); // x and the scale are then its first two operands
// Such an expression for an x that is finite, with a quotient that may be an ulp off.
Expr quantize_roughly(ExprPool *pool, Expr a);
// An int of the low bytes of four, the first one lowest.
Expr expr_word(ExprPool *pool, const Expr bytes[CODES_IN_WORD]);
bool expr_is_word(Expr a);
// Of words that are padded with one value, as (mask, words, value): the words. Else the operand.
Expr expr_unfilled(Expr a);

#define EXPR_BINARY(name, op) \
    static inline Expr name(ExprPool *pool, Expr a, Expr b) { return expr_binary(pool, op, a, b); }
EXPR_BINARY(expr_add, OP_ADD)
EXPR_BINARY(expr_subtract, OP_SUBTRACT)
EXPR_BINARY(expr_multiply, OP_MULTIPLY)
EXPR_BINARY(expr_divide, OP_DIVIDE)
EXPR_BINARY(expr_remainder, OP_REMAINDER)
EXPR_BINARY(expr_minimum, OP_MINIMUM)
EXPR_BINARY(expr_maximum, OP_MAXIMUM)
EXPR_BINARY(expr_less, OP_LESS)
EXPR_BINARY(expr_equal, OP_EQUAL)
EXPR_BINARY(expr_and, OP_AND)
#undef EXPR_BINARY

// Shorthands for indices.

Expr index_scale(ExprPool *pool, Expr a, int64_t factor);
Expr index_offset(ExprPool *pool, Expr a, int64_t offset);
// a * factor + b
Expr index_join(ExprPool *pool, Expr a, int64_t factor, Expr b);
Expr index_divide(ExprPool *pool, Expr a, int64_t divisor);
Expr index_remainder(ExprPool *pool, Expr a, int64_t divisor);
Expr index_ceil_divide(ExprPool *pool, Expr a, int64_t divisor);
Expr index_round_up(ExprPool *pool, Expr a, int64_t multiple);
// 0 <= a && a < extent
Expr index_within(ExprPool *pool, Expr a, Expr extent);
Expr index_product(ExprPool *pool, const Expr *factors, int count);
// Between coordinates and a row-major position.
Expr index_flatten(ExprPool *pool, const Expr *coordinates, const Expr *extents, int rank);
void index_unflatten(ExprPool *pool, Expr position, const Expr *extents, int rank,
                     Expr *out_coordinates);

// Questions.

static inline bool expr_is_constant(Expr a) { return a->op == OP_CONSTANT; }
// For indices, integers and bools; and for floats, 0.
static inline bool expr_is(Expr a, int64_t value)
{
    return expr_is_constant(a) && a->value == value;
}
static inline bool expr_uses(Expr a, Expr variable) { return a->variables & variable->variables; }
static inline bool index_is_long(Expr a) { return a->low < INT32_MIN || a->high > INT32_MAX; }
// Its bounds have saturated, so its value may lie outside them.
bool index_is_unbounded(Expr a);
float expr_float_value(Expr constant);
// The next four take an index of constants and parameters only. Its value, for the host to compute.
Size index_size(ExprPool *pool, Expr a);
// Its value in the example, for reports; and the same with a guard that holds the plan to it.
int64_t index_example(Expr a);
int64_t index_pin(ExprPool *pool, Expr a);
// The most that a tensor may have, stored or not.
#define MAX_ELEMENTS (INT64_C(1) << 48)
// A value that is typical of all that share one source. Choices that shape the source go by it.
int64_t index_typical(Expr a);
// A parameter's is half of its upper bound, until this makes it the example's.
void parameter_follow_example(Expr parameter);
// The greatest constant that is known to divide it; 0 for the constant 0.
int64_t index_divisor(Expr a);
// The constant c if a = c * variable + (what does not use it), else -1.
int64_t index_stride(ExprPool *pool, Expr a, Expr variable);

// Traversals. Each visits a shared node once.

// What each variable stands for; NULL leaves it alone.
typedef struct {
    Expr of[MAX_VARIABLES];
} Bindings;

// Does nothing for a variable that was simplified to 0.
void bind_variable(Bindings *bindings, Expr variable, Expr value);
Expr expr_substitute(ExprPool *pool, Expr a, const Bindings *bindings);
Expr expr_replace(ExprPool *pool, Expr a, Expr variable, Expr value);
// Replaces each node of this op, after its operands, with what `replace` returns. The op is one
// that holds data, such as OP_READ or OP_CHECK.
Expr expr_rewrite(ExprPool *pool, Expr a, ExprOp op, Expr (*replace)(void *context, Expr found),
                  void *context);

typedef ARRAY(Expr) ExprList;
// Appends the nodes with this operation, operands first.
void expr_collect(ExprPool *pool, Expr a, ExprOp op, ExprList *list);

// For debugging and tests.
void expr_print(Text *text, Expr a);

#endif
