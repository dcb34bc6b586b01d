// Runs a fused node on ONNX Runtime's CPU kernels, in a session of its own. Nodes are claimed
// before any input is known and cannot be given back, so this serves the runs that turn out to lie
// past a limit of the importer or the device.
#ifndef CLFUSE_ADAPTERS_ONNXRUNTIME_CPU_SESSION_H
#define CLFUSE_ADAPTERS_ONNXRUNTIME_CPU_SESSION_H

#include "adapters/onnx/graph/graph.h"
#include "adapters/onnxruntime/ort.h"

typedef struct CpuSession CpuSession;

// `positions` has the place of each of the graph's inputs among the fused node's. Everything is
// borrowed, the graph's constants included.
clf_status cpu_session_create(const Ort *ort, const OnnxGraph *graph, const size_t *positions,
                              CpuSession **out_session, clf_error *error);
// Accepts NULL.
void cpu_session_destroy(CpuSession *session);

// Writes the fused node's outputs. Any number of threads may call it.
clf_status cpu_session_run(const CpuSession *session, OrtKernelContext *kernel, clf_error *error);

#endif
