// Making a fused node of a claimed group.
#ifndef CLFUSE_ADAPTERS_ONNXRUNTIME_COMPILATION_H
#define CLFUSE_ADAPTERS_ONNXRUNTIME_COMPILATION_H

#include "adapters/onnxruntime/declared_ranges.h"
#include "adapters/session/session.h"

// What the fused nodes of one session have in common. Zeroed, it is empty.
typedef struct {
    Initializers initializers;
    Constants constants;
} SessionWeights;

// `graph` holds the nodes that `node` replaces, and all that is needed of both is copied. Nothing
// is built before the first run, but for the ranges. `ort`, the session and its weights outlive the
// result.
clf_status fused_node_create(const Ort *ort, const Session *session, SessionWeights *weights,
                             SessionRanges *ranges, const OrtGraph *graph, const OrtNode *node,
                             OrtNodeComputeInfo **out_info, clf_error *error);
// Accepts NULL.
void fused_node_destroy(OrtNodeComputeInfo *info);

#endif
