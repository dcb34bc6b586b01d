// Each of ggml's operators that we take is one function, from a node's sources to its result. It
// refuses what it cannot lower, and that is also the answer to supports_op.
#ifndef CLFUSE_ADAPTERS_GGML_OPERATORS_OPERATOR_H
#define CLFUSE_ADAPTERS_GGML_OPERATORS_OPERATOR_H

#include "adapters/ggml/lowering/memory.h"
#include "base/numbers.h"

typedef struct {
    Memory *memory;
    const TensorRecord *record;
    SizedShape shape; // of the result
} Operation;

// The result has the node's elements, in any type. Bytes are taken for blocks of the node's type.
typedef Value *Lowering(Values *values, const Operation *node);

// Each lists its operators by their numbers, and has NULL for the rest.
typedef Lowering *const OperatorTable[GGML_OP_COUNT];
extern OperatorTable elementwise_operators, expert_operators, movement_operators, product_operators,
    row_operators, rotary_operators;

static inline bool has_source(const Operation *node, int index)
{
    return node->record->sources[index] != NO_TENSOR;
}

static inline enum ggml_type source_type(const Operation *node, int index)
{
    return node->memory->structure.tensors[node->record->sources[index]].type;
}

static inline Value *source_cells(const Operation *node, int index)
{
    return read_cells(node->memory, node->record->sources[index]);
}

// As float32.
static inline Value *source(const Operation *node, int index)
{
    return decode(node->memory->values, source_cells(node, index), source_type(node, index), false);
}

// A graph may ask that a product's second source keeps its range.
bool may_round(const Operation *node);
// A product's second source, rounded as its first one's type calls for.
Value *multiplier(Values *values, const Operation *node);

// Rows [tokens, experts, width] that were chosen by ids. An id of -1 names no expert, and gives 0.
static inline Value *unless_skipped(Values *values, const Operation *node, Value *rows, Value *ids)
{
    const Size *extents = node->shape.extents;
    Value *zero = scalar(values, 0);
    ids = reshape(values, ids, SHAPE(extents[1], extents[2], ONE));
    return choose(values, binary(values, CLF_BINARY_LESS, ids, cast(values, zero, ids->type)), zero,
                  reshape(values, rows, node->shape));
}

static inline int32_t whole_parameter(const Operation *node, int index)
{
    return node->record->parameters[index];
}

static inline float real_parameter(const Operation *node, int index)
{
    return float_of_bits(node->record->parameters[index]);
}

#endif
