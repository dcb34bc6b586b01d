#include "adapters/onnxruntime/replacements.h"

#include "adapters/onnx/graph/writer.h"

typedef struct {
    const Ort *ort;
    OnnxTensor *tensors;
    size_t count;
    Arena *arena;
    OrtEnv *environment;
    OrtSessionOptions *options;
    OrtSession *session;
    OrtValue **values;
} Fetch;

// The copy must write none of the caller's files.
static clf_status copy_options(Fetch *fetch, clf_error *error)
{
    const Ort *ort = fetch->ort;
    TRY_ORT(ort, error, CloneSessionOptions(ort->options, &fetch->options));
    TRY_ORT(ort, error, SetOptimizedModelFilePath(fetch->options, ""));
    TRY_ORT(ort, error, DisableProfiling(fetch->options));
    TRY_ORT(ort, error, SetSessionGraphOptimizationLevel(fetch->options, ORT_DISABLE_ALL));
    TRY_ORT(ort, error, SetIntraOpNumThreads(fetch->options, 1));
    TRY_ORT(ort, error, SetSessionLogSeverityLevel(fetch->options, ORT_LOGGING_LEVEL_FATAL));
    TRY_ORT(ort, error, AddSessionConfigEntry(fetch->options, "session.load_model_format", "ONNX"));
    return CLF_OK;
}

static clf_status keep_value(const Fetch *fetch, const OrtValue *value, OnnxTensor *tensor,
                             clf_error *error)
{
    ONNXTensorElementDataType type;
    const int64_t *shape;
    const void *data;
    size_t rank, bytes;
    TRY_ORT(fetch->ort, error,
            GetTensorElementTypeAndShapeDataReference(value, &type, &shape, &rank));
    TRY_ORT(fetch->ort, error, GetTensorSizeInBytes(value, &bytes));
    TRY_ORT(fetch->ort, error, GetTensorData(value, &data));
    if ((OnnxType)type != tensor->type)
        return FAIL(error, CLF_INVALID_ARGUMENT, "\"%s\" is %s in the model", tensor->name,
                    onnx_type_name(tensor->type));
    tensor->rank = (int32_t)rank;
    tensor->shape = arena_copy(fetch->arena, shape, rank, sizeof *shape);
    tensor->data = bytes ? arena_copy(fetch->arena, data, bytes, 1) : NULL;
    return CLF_OK;
}

static clf_status run_session(void *context, clf_error *error)
{
    Fetch *fetch = context;
    const Ort *ort = fetch->ort;
    const char **names = ARENA_NEW(fetch->arena, const char *, fetch->count);
    for (size_t i = 0; i < fetch->count; i++) names[i] = fetch->tensors[i].name;
    size_t bytes;
    const void *model =
        onnx_write_placeholders(fetch->arena, (OnnxTensors){fetch->tensors, fetch->count}, &bytes);
    fetch->values = ARENA_NEW(fetch->arena, OrtValue *, fetch->count);
    TRY(copy_options(fetch, error));
    TRY_ORT(ort, error, CreateEnv(ORT_LOGGING_LEVEL_WARNING, "clfuse", &fetch->environment));
    TRY_ORT(
        ort, error,
        CreateSessionFromArray(fetch->environment, model, bytes, fetch->options, &fetch->session));
    TRY_ORT(ort, error,
            Run(fetch->session, NULL, NULL, NULL, 0, names, fetch->count, fetch->values));
    for (size_t i = 0; i < fetch->count; i++)
        TRY(keep_value(fetch, fetch->values[i], &fetch->tensors[i], error));
    return CLF_OK;
}

clf_status fetch_replacements(const Ort *ort, OnnxTensor *tensors, size_t count, Arena *arena,
                              clf_error *error)
{
    if (!count) return CLF_OK;
    Fetch fetch = {ort, tensors, count, arena};
    clf_status status = arena_run(arena, run_session, &fetch, error);
    for (size_t i = 0; fetch.values && i < count; i++) ort->api->ReleaseValue(fetch.values[i]);
    ort->api->ReleaseSession(fetch.session);
    ort->api->ReleaseSessionOptions(fetch.options);
    if (fetch.environment) ort->api->ReleaseEnv(fetch.environment);
    if (status != CLF_OK) error_prefix(error, "reading the values given to AddInitializer");
    return status;
}
