// The values of one lowering. Operators are written once, in terms of layers. A layer whose inputs
// the host knows is evaluated on the spot, if it is small or a shape depends on it; any other is
// recorded, and reaches the graph only if an output turns out to need it.
//
// All of this runs inside arena_run, and a failure leaves it in one jump.
#ifndef CLFUSE_ADAPTERS_ONNX_LOWERING_VALUE_H
#define CLFUSE_ADAPTERS_ONNX_LOWERING_VALUE_H

#include "adapters/onnx/graph/graph.h"
#include "base/numbers.h"
#include "base/table.h"

#include <clfuse/layers.h>

// In a value that a shape depends on, or a table that the host fills, such as Range's.
enum { MAX_HOST_ELEMENTS = 1 << 24 };

typedef struct Value Value;

// A layer before it reaches the builder.
typedef struct {
    clf_layer_type type;
    clf_descriptor descriptor; // of size 0 if there is none
    Value *const *inputs;      // NULLs at the end are left off
    uint32_t input_count;
    OnnxType cast_type;
    // Which of the output's extents vary, where that comes from an operand that the layer lacks.
    bool sets_varying;
    uint32_t varying;
} LayerSpec;

// These fill in parts of a LayerSpec's initializer.
#define INPUTS(...)                     \
    .inputs = (Value *[]){__VA_ARGS__}, \
    .input_count = sizeof((Value *[]){__VA_ARGS__}) / sizeof(Value *)
#define DESCRIPTOR(member, ...) \
    .descriptor.member = {.size = sizeof(((clf_descriptor *)0)->member), __VA_ARGS__}
#define VARYING(bits) .sets_varying = true, .varying = (bits)

struct Value {
    const char *name;
    OnnxType type;
    clf_tensor_info info; // float64, which never reaches a layer, passes for float32 here
    LayerSpec layer;      // what writes it: an Input, a Constant or a recorded layer

    const void *data;     // its elements, if the host knows them
    const bool *varies;   // which of those derive from a varying extent; NULL if none does
    uint64_t constant_id; // 0 if the host computed it

    bool live;
    uint32_t tensor; // in the builder
};

typedef struct {
    Arena *arena;
    ARRAY(Value *) values; // each after its inputs
    Table repeats;         // so that the same layer on the same inputs is one value
} Values;

// The node being lowered.
typedef struct {
    Values *values;
    const OnnxNode *source;
    const struct Operator *op;
    const char *name;
    Value **inputs, **outputs; // as many as the source has; NULL where absent
    bool on_host;              // a shape depends on its elements
    bool as_runtime;           // see OnnxGraph
} OpContext;

#define REFUSE(node, ...) arena_escape((node)->values->arena, CLF_UNSUPPORTED, __VA_ARGS__)
// For what a valid model guarantees.
#define REQUIRE(node, condition, ...) \
    ((condition) ? (void)0 : arena_escape((node)->values->arena, CLF_INVALID_ARGUMENT, __VA_ARGS__))

// One element: `real` for the float types, else `integer`.
typedef struct {
    int64_t integer;
    double real;
    bool varying;
} Number;

bool is_float(OnnxType type);
Number element_of(const Value *value, int64_t index);

// The two halves of add_layer. The first checks the layer, and gives its output's type and shape.
Value *infer_output(OpContext *node, const LayerSpec *layer);
Value *record_layer(OpContext *node, LayerSpec layer, Value *output);
// `data` may be NULL.
Value *add_input(OpContext *node, const clf_tensor_info *info, const void *data);
// The data is borrowed.
Value *add_model_constant(OpContext *node, const OnnxTensor *tensor);

// A constant that the host fills in: set every element, then finish it and use what that returns.
// Only the shape's extents and varying bits are read.
Value *start_constant(OpContext *node, OnnxType type, const clf_tensor_info *shape);
void set_element(Value *constant, int64_t index, Number number);
Value *finish_constant(OpContext *node, Value *constant);

#endif
