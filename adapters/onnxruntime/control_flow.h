// If and Loop as nodes of the provider. ONNX Runtime's own code runs them all the same, but their
// values then stay on the device. As nodes of its CPU provider, they would take them to the host.
#ifndef CLFUSE_ADAPTERS_ONNXRUNTIME_CONTROL_FLOW_H
#define CLFUSE_ADAPTERS_ONNXRUNTIME_CONTROL_FLOW_H

#include "adapters/onnxruntime/graph_reader.h"

// The provider has device tensors. Release the registry after a failure too.
clf_status control_flow_register(const Ort *ort, OrtKernelRegistry **out_registry,
                                 clf_error *error);

// Claims the view's node if it is an If or a Loop with one of the provider's nodes inside, and all
// its values are tensors that the device can hold. It runs inside arena_run.
clf_status control_flow_claim(const Ort *ort, const GraphView *view, size_t index, Arena *arena,
                              OrtEpGraphSupportInfo *support, bool *out_claimed, clf_error *error);

#endif
