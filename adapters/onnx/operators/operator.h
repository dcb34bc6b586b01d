// The table of supported operators. Each family's file holds its rows and their lowerings.
#ifndef CLFUSE_ADAPTERS_ONNX_OPERATORS_OPERATOR_H
#define CLFUSE_ADAPTERS_ONNX_OPERATORS_OPERATOR_H

#include "adapters/onnx/lowering/layers.h"

// Sets of element types.
enum {
    FLOATS = 1 << ONNX_FLOAT32 | 1 << ONNX_FLOAT16 | 1 << ONNX_BFLOAT16 | 1 << ONNX_FLOAT64,
    BYTES = 1 << ONNX_INT8 | 1 << ONNX_UINT8,
    NARROW_INTEGERS = BYTES | 1 << ONNX_INT16 | 1 << ONNX_UINT16,
    INTEGERS =
        NARROW_INTEGERS | 1 << ONNX_INT32 | 1 << ONNX_UINT32 | 1 << ONNX_INT64 | 1 << ONNX_UINT64,
    NIBBLES = 1 << ONNX_INT4 | 1 << ONNX_UINT4, // in none of the other sets
    BOOLS = 1 << ONNX_BOOL,
    NUMBERS = FLOATS | INTEGERS,
    ANY_TYPE = NUMBERS | BOOLS
};

static inline bool type_in(OnnxType type, uint32_t set)
{
    return type > 0 && type < 32 && (set >> type & 1);
}

typedef enum {
    OPERAND_DATA = 'x',  // a tensor like any other
    OPERAND_KNOWN = 'k', // its elements must be known when the node is lowered
    OPERAND_HINT = 'h',  // a short list, whose elements help if the host can read them cheaply
    OPERAND_SHAPE = 's', // only its shape and type matter
    OPERAND_NONE = '-'   // a node that has it is refused
} OperandRole;

// What is known of a node's first operands: their types, and the first one's rank.
typedef struct {
    OnnxType types[4];
    int32_t rank;
} OperandFacts;

// Some nodes are several steps, since a later one is lowered from what an earlier one computes.
// They name their values by number: the node's inputs, and then their own from PART_OWN on.
#define PART_INPUT(index) (1 + (index))
enum { PART_OWN = PART_INPUT(7), PART_VALUE_COUNT = 2 * PART_OWN };

typedef struct {
    const struct Operator *op;
    // Each ends with a 0. The last part lists no outputs, and gives the node's.
    uint8_t inputs[PART_OWN], outputs[PART_OWN];
    uint8_t needs;                         // it is left out if this value is absent
    bool (*applies)(const OnnxNode *node); // or if this, where there is one, is false
    // It gives a bool and a new value of its first input, and runs again until the bool is false.
    // Its one output is the last such value.
    bool repeats;
} Part;

// Rows give the first four fields in order, and the rest by name.
typedef struct Operator {
    const char *name;
    // Returns the first output, and leaves any others in the node.
    Value *(*lower)(OpContext *node);
    // An OperandRole for each input. Those after a '?' are optional; a final '*' repeats the last.
    const char *operands;
    uint32_t types; // of the first input

    // The attributes that it honours or may ignore, with spaces between them. "mode=a|b" allows
    // only those values. A node with any other is refused, as a later opset may have added it.
    const char *attributes;
    int32_t min_rank, max_rank; // of the first input; a max_rank of 0 sets no limit
    size_t further_outputs;     // how many it gives after the first
    uint32_t lacking_outputs;   // a bit for each of those that it does not give after all
    bool on_host;               // it lowers only to layers that the host can evaluate
    bool shrinks;               // of those: its output may be much smaller than its input
    bool draws;                 // random numbers
    // In the place of `lower`: it is If, Loop or Scan, or it has these parts.
    bool has_graphs;
    const Part *parts;
    // Any other reason to refuse a node, or NULL.
    const char *(*refusal)(const OnnxNode *node, const OperandFacts *facts);

    // For lowerings that serve several rows.
    uint32_t code;
    struct {
        const char *attribute; // NULL if it is always `fallback`
        float fallback;
    } a, b;
} Operator;

// Part of the row of a convolution or a pooling.
#define WINDOW(own_attributes)                                                               \
    .min_rank = 3, .max_rank = 5,                                                            \
    .attributes = "auto_pad=NOTSET|SAME_UPPER|SAME_LOWER|VALID dilations kernel_shape pads " \
                  "strides " own_attributes

// Each ends with a row that has no name.
extern const Operator activation_operators[], attention_operators[], einsum_operators[],
    elementwise_operators[], generator_operators[], indexing_operators[], matrix_operators[],
    normalization_operators[], quantization_operators[], reduction_operators[], resize_operators[],
    shape_operators[], state_operators[], window_operators[];
extern const Operator fourier_operators[], ordering_operators[], random_operators[],
    recurrent_operators[], sampling_operators[], spectral_table_operators[];
extern const Operator control_operators[], selection_operators[], suppression_operators[];
extern const Operator integer_product_operators[], loss_operators[], patch_operators[],
    region_operators[];
// All of them, ending with NULL.
extern const Operator *const operator_families[];

// The same for ONNX Runtime's own domain, in microsoft/.
extern const Operator microsoft_attention_operators[], microsoft_fused_operators[],
    microsoft_grouped_attention_operators[], microsoft_normalization_operators[],
    microsoft_quantized_operators[], microsoft_recurrent_operators[];
extern const Operator microsoft_byte_operators[], microsoft_quantization_operators[];
extern const Operator *const microsoft_families[];

// NULL if there is none of that name.
const Operator *standard_operator(const char *name);
const Operator *microsoft_operator(const char *name);
// Lowers the node as another operator, of other inputs, which reads the attributes that the two
// share.
Value *lower_as(const OpContext *node, const Operator *op, Value **inputs, size_t input_count);
#define LOWER_AS(node, name, ...)                                     \
    lower_as(node, standard_operator(name), (Value *[]){__VA_ARGS__}, \
             COUNT_OF(((Value *[]){__VA_ARGS__})))

// Finds a node's row, and checks its opset, attributes and number of inputs against it.
clf_status find_operator(const OnnxNode *node, const Operator **out_op, clf_error *reason);
// Whatever the facts leave unknown passes.
clf_status check_operands(const Operator *op, const OnnxNode *node, const OperandFacts *facts,
                          clf_error *reason);
// 0 past the operator's last input.
OperandRole operand_role(const Operator *op, size_t input);

#endif
