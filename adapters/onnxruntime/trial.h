// Asks the backend about one node, by lowering it alone. The importer's own check knows neither the
// device nor its options, and ONNX Runtime cannot take a node back once it is claimed.
#ifndef CLFUSE_ADAPTERS_ONNXRUNTIME_TRIAL_H
#define CLFUSE_ADAPTERS_ONNXRUNTIME_TRIAL_H

#include "adapters/onnxruntime/graph_reader.h"
#include "adapters/session/session.h"

// CLF_UNSUPPORTED gives the reason for a no. A node passes if no guess at a run's inputs suits
// it.
clf_status try_node(const Backend *backend, const GraphView *view, const OnnxNode *node,
                    clf_error *reason);

#endif
