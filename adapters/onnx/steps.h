// The inside of a model: its live nodes in order, linked through slots, one for each named value.
#ifndef CLFUSE_ADAPTERS_ONNX_STEPS_H
#define CLFUSE_ADAPTERS_ONNX_STEPS_H

#include "adapters/onnx/operators/operator.h"

// What the host can know of a value's elements while it lowers, from most to least.
typedef enum {
    ORIGIN_SHAPES, // they follow from shapes and constants
    ORIGIN_INPUTS, // they also need the elements of an input
    ORIGIN_DEVICE  // only a run computes them
} Origin;

typedef struct {
    size_t index;
    const OnnxTensor *constant;
    struct OnnxStep *writer; // NULL for an input or a constant
    OnnxType type;           // as declared
    int32_t rank;
    Origin origin;
    bool is_costly; // to know it, the host would read inputs that may be much larger
    bool used;      // by a live node, or as an output
    bool on_host;   // its elements decide a shape
} Slot;

typedef struct OnnxStep {
    const OnnxNode *node;
    const Operator *op;       // NULL if there is none
    Slot **inputs, **outputs; // NULL where absent
    const char *refusal;      // why it can never be lowered, or NULL
    bool on_host;             // one of its outputs is
} OnnxStep;

struct OnnxModel {
    Arena arena;
    const OnnxGraph *graph;
    ARRAY(OnnxStep *) steps;
    Slot **inputs, **outputs;
    size_t slot_count;
    uint64_t first_constant_id; // a constant's id is this plus its slot's index

    // Frees the graph, if the model owns it.
    void (*release)(void *owner);
    void *owner;
};

// Gives each step its operator or its refusal, and finds what the host must evaluate. It runs in
// the model's arena.
void check_steps(struct OnnxModel *model);

// Passes refusals to a listener, and sums them up in one status.
typedef struct {
    OnnxListener listener;
    size_t count;
    clf_error first;
} Refusals;

void report_refusal(Refusals *refusals, const OnnxNode *node, const char *reason);
clf_status sum_up_refusals(const Refusals *refusals, clf_error *error);

// Fails if one of the model's inputs or outputs is declared with a type that layers lack.
clf_status check_boundary_types(const OnnxGraph *graph, clf_error *error);

#endif
