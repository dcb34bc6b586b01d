// Initializers that reach a fused node as inputs, because their values are open when it is
// compiled. A run lowers them as constants where it can, so that they are packed and uploaded only
// once.
#ifndef CLFUSE_ADAPTERS_ONNXRUNTIME_WEIGHTS_H
#define CLFUSE_ADAPTERS_ONNXRUNTIME_WEIGHTS_H

#include "adapters/onnx/lower.h"

#include <stdatomic.h>

typedef enum {
    WEIGHT_NONE,     // an input like any other
    WEIGHT_REPLACED, // the session's options hold its value, which only runs show
    WEIGHT_DEFAULT   // the model also lists it as an input, so a run may feed another value
} WeightKind;

typedef struct {
    WeightKind kind;
    // The rest is for a default.
    OnnxTensor value;
    const void *own_address; // where ONNX Runtime keeps it for the session, or NULL if unknown
    atomic_bool confirmed;   // a run has shown the default at that address
} InputWeight;

// Marks a run's input as constant if it holds the weight. Any thread may call it.
void weight_recognise(InputWeight *weight, RunInput *input);
// The same, for an input that is known to be the initializer.
void weight_assume(const InputWeight *weight, RunInput *input);

#endif
