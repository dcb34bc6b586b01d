// Einsum, as matrix products taken from left to right. Each axis has a label: its letter's number
// or, under an ellipsis, a number after those, counted from the ellipsis's last axis.
#include "adapters/onnx/operators/operator.h"

#include <string.h>

static const char letters[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";
enum { LETTER_COUNT = sizeof letters - 1 };

// A bit for each label.
typedef uint64_t Labels;

typedef struct {
    Value *value;
    uint32_t rank;
    uint32_t axes[CLF_MAX_RANK];
    Labels labels;
} EinsumTerm;

static Labels bit(uint32_t label) { return (Labels)1 << label; }

static void append_label(OpContext *node, EinsumTerm *term, uint32_t label)
{
    if (term->rank == CLF_MAX_RANK) REFUSE(node, "it needs a rank above %d", CLF_MAX_RANK);
    REQUIRE(node, !(term->labels & bit(label)), "its equation repeats a letter");
    term->axes[term->rank++] = label;
    term->labels |= bit(label);
}

static void append_labels(OpContext *node, EinsumTerm *term, Labels labels)
{
    for (; labels; labels &= labels - 1)
        append_label(node, term, (uint32_t)__builtin_ctzll(labels));
}

static void append_ellipsis(OpContext *node, EinsumTerm *term, int64_t axes)
{
    while (axes-- > 0) append_label(node, term, LETTER_COUNT + (uint32_t)axes);
}

// Reads up to a comma, an arrow or the end.
static EinsumTerm read_term(OpContext *node, const char **text, int64_t ellipsis_axes)
{
    EinsumTerm term = {0};
    for (; !strchr(",-", **text); ++*text) {
        const char *letter = strchr(letters, **text);
        if (letter) {
            append_label(node, &term, (uint32_t)(letter - letters));
        } else if (**text != ' ') {
            REQUIRE(node, !strncmp(*text, "...", 3), "its equation is malformed");
            append_ellipsis(node, &term, ellipsis_axes);
            *text += 2;
        }
    }
    return term;
}

static EinsumTerm read_operand(OpContext *node, const char **text, Value *value)
{
    const char *again = *text;
    int64_t named_axes = read_term(node, &again, 0).rank;
    EinsumTerm term = read_term(node, text, value->info.rank - named_axes);
    REQUIRE(node, term.rank == value->info.rank, "its equation does not fit an input's rank");
    term.value = value;
    return term;
}

// Without an arrow, the result has the ellipsis and then the letters that occur once, in order.
static EinsumTerm read_result(OpContext *node, const char *text, const EinsumTerm *operands,
                              size_t count)
{
    Labels seen = 0, repeated = 0;
    for (size_t i = 0; i < count; i++) {
        repeated |= seen & operands[i].labels;
        seen |= operands[i].labels;
    }
    int64_t ellipsis_axes = __builtin_popcountll(seen >> LETTER_COUNT);
    EinsumTerm result = {0};
    if (!strncmp(text, "->", 2)) {
        text += 2;
        result = read_term(node, &text, ellipsis_axes);
    } else {
        append_ellipsis(node, &result, ellipsis_axes);
        append_labels(node, &result, seen & ~repeated & (bit(LETTER_COUNT) - 1));
    }
    REQUIRE(node, !*text && !(result.labels & ~seen), "its equation does not fit its inputs");
    return result;
}

static uint32_t axis_of(const EinsumTerm *term, uint32_t label)
{
    uint32_t axis = 0;
    while (term->axes[axis] != label) axis++;
    return axis;
}

// Sums over the axes that `target` lacks, and puts the others in its order.
static Value *arrange(OpContext *node, const EinsumTerm *term, const EinsumTerm *target)
{
    EinsumTerm kept = {0};
    uint32_t summed = 0;
    for (uint32_t axis = 0; axis < term->rank; axis++) {
        if (target->labels & bit(term->axes[axis]))
            append_label(node, &kept, term->axes[axis]);
        else
            summed |= 1u << axis;
    }
    char permutation[CLF_MAX_RANK + 1] = {0};
    for (uint32_t axis = 0; axis < target->rank; axis++)
        permutation[axis] = (char)('0' + axis_of(&kept, target->axes[axis]));
    return transpose(node, reduce(node, CLF_REDUCE_SUM, term->value, summed, false), permutation);
}

// Gives [batch..., own, shared], and appends the extents that make up `own` to `own_shape`.
static Value *as_matrices(OpContext *node, const EinsumTerm *term, Labels batch, Labels own,
                          Labels shared, SizedShape *own_shape)
{
    EinsumTerm order = {0};
    append_labels(node, &order, batch);
    uint32_t batch_end = order.rank;
    append_labels(node, &order, own);
    uint32_t own_axes = axis_range(batch_end, order.rank), own_end = order.rank;
    append_labels(node, &order, shared);
    Value *x = arrange(node, term, &order);
    append_extents(node, own_shape, x, own_axes);

    SizedShape shape = {0};
    append_extents(node, &shape, x, axis_range(0, batch_end));
    append_extent(node, &shape, extent_across(node, x, own_axes));
    append_extent(node, &shape, extent_across(node, x, axis_range(own_end, order.rank)));
    return reshape(node, x, shape);
}

// Sums over every label that is not `needed` later.
static EinsumTerm contract(OpContext *node, const EinsumTerm *x, const EinsumTerm *y, Labels needed)
{
    Labels common = x->labels & y->labels, batch = common & needed, shared = common & ~needed;
    Labels rows = x->labels & ~common & needed, columns = y->labels & ~common & needed;
    for (uint32_t axis = 0; axis < x->rank; axis++) {
        uint32_t label = x->axes[axis];
        if (!(shared & bit(label))) continue;
        Size ours = extent_of(x->value, axis), theirs = extent_of(y->value, axis_of(y, label));
        if (size_equal(node->symbols, ours, theirs)) continue;
        REQUIRE(node, ours.value == 1 || theirs.value == 1,
                "the extents of an axis that it sums over differ");
        // The factor that is broadcast comes out of the sum, so each operand is summed by itself.
        shared &= ~bit(label);
    }
    SizedShape own = {0}, shape = {0};
    Value *left = as_matrices(node, x, batch, rows, shared, &own);
    Value *right = as_matrices(node, y, batch, columns, shared, &own);
    Value *product = matmul(node, left, false, right, true);

    EinsumTerm result = {0};
    append_labels(node, &result, batch);
    append_extents(node, &shape, product, axis_range(0, result.rank));
    append_labels(node, &result, rows);
    append_labels(node, &result, columns);
    for (uint32_t axis = 0; axis < own.rank; axis++) append_extent(node, &shape, own.extents[axis]);
    result.value = reshape(node, product, shape);
    return result;
}

static Value *lower_einsum(OpContext *node)
{
    const OnnxAttribute *equation = attribute_of_kind(node, "equation", ONNX_ATTRIBUTE_STRING);
    REQUIRE(node, equation, "its equation is missing");
    const char *text = equation->string;
    size_t count = node->source->input_count;
    EinsumTerm *operands = ARENA_NEW(node->values->arena, EinsumTerm, count);
    for (size_t i = 0; i < count; i++) {
        if (i) REQUIRE(node, *text++ == ',', "its equation does not fit its inputs");
        operands[i] = read_operand(node, &text, input(node, i));
    }
    EinsumTerm result = read_result(node, text, operands, count), product = operands[0];

    Labels *needed_after = ARENA_NEW(node->values->arena, Labels, count);
    needed_after[count - 1] = result.labels;
    for (size_t i = count - 1; i > 0; i--)
        needed_after[i - 1] = needed_after[i] | operands[i].labels;
    for (size_t i = 1; i < count; i++)
        product = contract(node, &product, &operands[i], needed_after[i]);
    return arrange(node, &product, &result);
}

static const char *einsum_refusal(const OnnxNode *node, const OperandFacts *facts)
{
    (void)facts;
    const OnnxAttribute *equation = onnx_find_attribute(node, "equation");
    if (!equation || equation->kind != ONNX_ATTRIBUTE_STRING) return NULL;
    Labels in_term = 0;
    for (const char *at = equation->string; *at && *at != '-'; at++) {
        const char *letter = strchr(letters, *at);
        Labels label = letter ? bit((uint32_t)(letter - letters)) : 0;
        if (in_term & label) return "diagonals are not supported";
        in_term = *at == ',' ? 0 : in_term | label;
    }
    return NULL;
}

const Operator einsum_operators[] = {
    {"Einsum", lower_einsum, "x*", FLOATS, .attributes = "equation", .refusal = einsum_refusal},
    {0},
};
