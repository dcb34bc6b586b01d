// Decides which of a graph's nodes the provider takes, and in which groups.
#ifndef CLFUSE_ADAPTERS_ONNXRUNTIME_CLAIMS_H
#define CLFUSE_ADAPTERS_ONNXRUNTIME_CLAIMS_H

#include "adapters/onnxruntime/graph_reader.h"
#include "adapters/session/session.h"

// Claims as few groups as form no cycle, and logs why it leaves each other node.
clf_status claim_nodes(const Ort *ort, const Backend *backend, Initializers *initializers,
                       const OrtGraph *graph, OrtEpGraphSupportInfo *support, clf_error *error);

#endif
