// The execution provider of one session.
#ifndef CLFUSE_ADAPTERS_ONNXRUNTIME_PROVIDER_H
#define CLFUSE_ADAPTERS_ONNXRUNTIME_PROVIDER_H

#include "adapters/onnxruntime/ort.h"
#include "adapters/session/session.h"

// `ort` has the session's logger. `device` is the default for the option of that name, or NULL.
clf_status provider_create(Ort ort, const clf_plugin *plugin, const OrtSessionOptions *options,
                           const char *device, OrtEp **out_ep, clf_error *error);
// ONNX Runtime has released the fused nodes by then. Accepts NULL.
void provider_destroy(OrtEp *ep);

#endif
