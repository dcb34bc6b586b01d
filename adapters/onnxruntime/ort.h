// What every part of the provider needs from ONNX Runtime: its tables, its statuses and its log.
#ifndef CLFUSE_ADAPTERS_ONNXRUNTIME_ORT_H
#define CLFUSE_ADAPTERS_ONNXRUNTIME_ORT_H

#include "base/error.h"

#include <onnxruntime_c_api.h>

#include <stdbool.h>

#define PROVIDER_NAME "ClFuseExecutionProvider"

// The version that the provider asks for and claims, however new the headers that built it.
enum { PROVIDER_API_VERSION = 24 };

typedef struct {
    const OrtApi *api;
    const OrtEpApi *ep_api;
    const OrtLogger *logger;
    const char *version;           // such as "1.24.2"
    OrtSessionOptions *options;    // a provider's copy of its session's options; else NULL
    struct DeviceTensors *tensors; // NULL if tensors stay in host memory
} Ort;

// Converts ONNX Runtime's status to a clf_status, and releases it.
clf_status from_ort(const Ort *ort, OrtStatus *status, clf_error *error);
// NULL for CLF_OK.
OrtStatus *to_ort(const Ort *ort, clf_status status, const clf_error *error);

#define TRY_ORT(ort, error, call) TRY(from_ort(ort, (ort)->api->call, error))

// Whether the session's configuration sets this key to 1.
clf_status ort_read_switch(const Ort *ort, const char *key, bool *out_on, clf_error *error);

void ort_log(const Ort *ort, OrtLoggingLevel level, const char *format, ...) PRINTF_LIKE(3);

#endif
