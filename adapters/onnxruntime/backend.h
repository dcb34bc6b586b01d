// The plugin's backend for one session, opened with that session's options.
#ifndef CLFUSE_ADAPTERS_ONNXRUNTIME_BACKEND_H
#define CLFUSE_ADAPTERS_ONNXRUNTIME_BACKEND_H

#include "adapters/onnxruntime/ort.h"

#include <clfuse/backend.h>

#include <sys/types.h>

typedef struct {
    const clf_backend_api *api;
    clf_backend *object;
    const clf_tensor_factory *pinned; // NULL if the plugin has none
    size_t staging_limit;             // tensors of up to so many bytes cross through pinned memory
    size_t plan_limit;                // for each fused node
    pid_t process;                    // that opened it
} Backend;

// `device` is the default for the option of that name, or NULL. The backend logs through `ort`,
// which outlives it. It must be closed after a failure too.
clf_status backend_open(Backend *backend, const clf_backend_api *api, const Ort *ort,
                        const OrtSessionOptions *session, const char *device, clf_error *error);
void backend_close(const Backend *backend);

// Fails in a forked child. The plugin would too, but by then a run has written to pinned memory,
// which a child may lack, and has taken locks that the parent's other threads may have held.
clf_status backend_check_process(const Backend *backend, clf_error *error);

#endif
