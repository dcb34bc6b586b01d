// A kernel's description: a skeleton, the axes that it walks, what it combines and what it stores.
// It knows buffers and addresses, but no layers and no tensors.
#ifndef CLFUSE_OPENCL_KERNEL_KERNEL_H
#define CLFUSE_OPENCL_KERNEL_KERNEL_H

#include "opencl/kernel/expr.h"
#include "opencl/target/instructions.h"

enum { MAX_AXES = 10, MAX_RESULTS = 4 };

// Variable ids. Those from FIRST_LOOP_VARIABLE on are the code generator's own.
enum {
    FIRST_INNER_VARIABLE = MAX_AXES,
    FIRST_RESULT_VARIABLE = FIRST_INNER_VARIABLE + MAX_AXES,
    PRODUCT_VARIABLE = FIRST_RESULT_VARIABLE + MAX_RESULTS,
    FIRST_LOOP_VARIABLE
};
// Their bits in an expression's `variables`, from the first result's to the product's.
#define RESULT_VARIABLES \
    ((UINT64_C(1) << FIRST_LOOP_VARIABLE) - (UINT64_C(1) << FIRST_RESULT_VARIABLE))

typedef enum { REDUCTION_SUM, REDUCTION_MAX, REDUCTION_MIN, REDUCTION_PRODUCT } Reduction;

// On bools, Max is "any" and Min is "all".
Expr reduction_identity(ExprPool *pool, Reduction reduction, clf_data_type type);
Expr reduction_combine(ExprPool *pool, Reduction reduction, Expr a, Expr b);

// Variables, the outermost first. Axes of extent 1 are left out.
typedef struct {
    int count;
    Expr variables[MAX_AXES];
} Axes;

// Appends the variable, unless it was simplified to 0.
void axes_add(Axes *axes, Expr variable);
// There must be one. A node with no inner axis left is a map.
Expr axes_last(const Axes *axes);
Expr axes_extent(ExprPool *pool, const Axes *axes);
// Their bits, as in an expression's `variables`.
uint64_t axes_variables(const Axes *axes);
// The row-major position of their coordinates.
Expr axes_position(ExprPool *pool, const Axes *axes);
// Binds the axes to the coordinates of a row-major position among them.
void axes_bind(ExprPool *pool, const Axes *axes, Expr position, Bindings *bindings);

static inline Expr variable_extent(Expr variable) { return variable->operands[0]; }

// `body`, combined over the inner axes. Stores and later results know it as `variable`.
typedef struct {
    Expr variable;
    Reduction reduction;
    Expr identity;
    Expr body;
} Result;

// How many of them, from the first on, have one type and need none of each other.
int independent_results(const Result *results, int count);

typedef struct {
    uint32_t buffer;
    clf_data_type storage;
    Expr mask, address, value;
    bool per_element; // it runs over the axes that the kernel reduces too
} Store;

typedef enum {
    ATTENTION_QUERY,
    ATTENTION_KEY,
    ATTENTION_VALUE,
    // Ranges of keys, as ints for each query. Only so many from the first on can have any weight;
    // and for so many, the mask changes nothing, and the score is the plain one. Without ranges,
    // all three are the constant 0.
    ATTENTION_NEEDED_KEYS,
    ATTENTION_PLAIN_KEYS,
    ATTENTION_PLAIN_SCORE,
    ATTENTION_OPERANDS
} AttentionOperand;

// Attention has two inner axes: the keys, then the depth. Its body is the score, an expression of
// attention_product(), which is the sum of query * key over the depth. Its result is the sum over
// the keys of value * softmax(sharpness * score).
typedef struct {
    Expr operands[ATTENTION_OPERANDS];
    ProductTypes types; // of both products; the softmax's weights are the second one's left
    float sharpness;    // positive
    bool nan_is_zero;   // among the weights
    // Its last outer axis then counts shares of the keys, and the result is that of one share
    // alone.
    bool is_split;
} Attention;

static inline bool attention_has_ranges(const Attention *attention)
{
    return !expr_is_constant(attention->operands[ATTENTION_NEEDED_KEYS]);
}

// A share's channels are followed by its highest score, by the total of its weights relative to
// that, and by padding that keeps vectors aligned.
enum { SHARE_PEAK, SHARE_TOTAL, SHARE_COLUMNS = 8 };

// From the weighted sum of the values, and the total of the weights.
Expr attention_result(ExprPool *pool, const Attention *attention, Expr sum, Expr total);

static inline Expr attention_product(ExprPool *pool)
{
    return expr_value_variable(pool, PRODUCT_VARIABLE, TYPE_FLOAT);
}

// The columns 2n and 2n + 1 of a contraction are partners. On a GPU, its stores may use the
// partner's sum beside their own.
static inline Expr partner_sum(ExprPool *pool) { return attention_product(pool); }

// A recurrence keeps a few states for each of its units, and takes steps one after another. A step
// has one or two phases: a product of a vector by a matrix, then a formula for each state.
//
// The first axis counts the steps and then the final states. At a step the result is its body, and
// after them it is that state.
enum { MAX_STATES = 3, MAX_PHASES = 2 };
enum { MAX_RECURRENCE_FORMULAS = MAX_STATES + MAX_PHASES * (1 + MAX_STATES) };
// The weights are padded to whole panels of so many columns, and lie as [panel][depth][column].
enum { RECURRENCE_PANEL = 64 };

typedef struct {
    int sum_count; // for each unit. Sum i of unit j is column i * units + j of the product.
    Expr left;     // a unit's element of the vector
    Expr column, right;
    Expr next[MAX_STATES]; // of the states, all at once; NULL leaves one as it is
} Phase;

typedef struct {
    Expr step, sequence, direction, unit, depth; // variables, or 0 where the extent is 1
    Expr steps, sequences, directions, units;    // the last two are constants
    Expr is_backward;                            // by direction
    int state_count, final_count, phase_count;
    Expr initial[MAX_STATES]; // of the final states; the others start unset
    Phase phases[MAX_PHASES];
} Recurrence;

// The values that a recurrence's formulas are written in. Only a `left` may use the last two: the
// least and the greatest of the first state among all units.
typedef enum { CELL_STATE, CELL_LOW = MAX_STATES, CELL_HIGH } CellValue;

// They take the ids of the inner axes after the depth and the column.
static inline Expr cell_value(ExprPool *pool, int which)
{
    return expr_value_variable(pool, (uint32_t)(FIRST_INNER_VARIABLE + 2 + which), TYPE_FLOAT);
}

static inline Expr cell_sum(ExprPool *pool, int which)
{
    return expr_value_variable(pool, (uint32_t)(FIRST_RESULT_VARIABLE + which), TYPE_FLOAT);
}

// Lists the places of the formulas that may read tensors, and counts them. NULL has none.
int recurrence_formulas(Recurrence *recurrence, Expr *out_formulas[MAX_RECURRENCE_FORMULAS]);

// How a window reads the product in whose kernel it runs (patches.h). The product's rows are the
// pixels of an image, in row-major order, and each of the window's results keeps to one column.
enum { MAX_PIXEL_AXES = 4, MAX_NEIGHBOURS = 7 };

// It reads the pixel output * stride + tap.
typedef struct {
    Expr output; // one of the window's outer axes, or 0
    Expr tap;    // of its inner axes alone
    Expr pixels; // the image's extent
    int64_t stride;
} PixelAxis;

typedef struct {
    Expr column, mask;
    int count;
    PixelAxis along[MAX_PIXEL_AXES];
} PixelRead;

static inline Expr axis_outputs(ExprPool *pool, const PixelAxis *axis)
{
    return expr_is_constant(axis->output) ? expr_index(pool, 1) : variable_extent(axis->output);
}

// In the window's body, it stands for what is read.
static inline Expr window_term(ExprPool *pool, ExprType type)
{
    return expr_value_variable(pool, PRODUCT_VARIABLE, type);
}

typedef enum {
    SKELETON_MAP,
    SKELETON_WINDOW,
    SKELETON_ROW,
    SKELETON_CONTRACT,
    SKELETON_ATTENTION,
    SKELETON_RECURRENCE,
    // A CPU's. Each has one store, and walks its `line` in order.
    SKELETON_SORT,   // the line gets the smallest values of the body, which are different longs
    SKELETON_SCATTER // a map whose store may load from its own address
} Skeleton;

typedef struct Kernel {
    Skeleton skeleton;
    Axes outer; // for a contraction, its batch
    Axes inner;
    int result_count;
    Result results[MAX_RESULTS];
    // A contraction's first result is the sum of left * right. Left does not use the columns, nor
    // right the rows. Any further results are statistics that the left needs, such as a norm's.
    // They use no axis but the inner ones. But if it `reduces_rows`, they are instead reductions
    // over the columns of what follows from the first result, as in a norm after the product.
    //
    // Operands that are ints are *words* of four bytes, unsigned on the left and signed on the
    // right. Their product is the dot product of those, and the inner axes count words.
    Axes rows, columns;
    Expr left, right;
    ProductTypes types;
    bool reduces_rows;
    bool right_is_packed; // as packing_for() says, and padded with zeros
    // Not 0 if the right is decoded from planes (packing.h), of about so many bits an element. The
    // planes' columns and inner axis are then the product's own.
    int right_bits;
    uint64_t image_buffers; // a bit for each of the first buffers that may be read as an image
    bool may_round_left;    // to bytes; the right is then one OP_DEQUANTIZE
    bool is_interleaved;    // the even columns are stored side by side, and the odd ones elsewhere
    // Its rows are the queries, and its one axis of columns is the values' channels.
    Attention attention;
    Recurrence recurrence;
    PixelRead pixel_read; // of a contraction's `window`
    Expr line;            // of a sort or a scatter: one of the outer axes, or 0
    bool is_short;  // enough to be a link of a GPU's chain: a contraction or attention may not be
    bool runs_once; // so that building it takes longer than running it
    // NULL, or a parameter: 1 if the work-groups are to take their places from last to first.
    Expr is_reversed;
    ARRAY(Store) stores; // These two come last, for kernel_key.
    // NULL, or a contraction's window. Its one store then goes only to the patch.
    const struct Kernel *window;
} Kernel;

// Bytes that are the same only for equal kernels of one pool.
Text kernel_key(Arena *arena, const Kernel *kernel);

#endif
