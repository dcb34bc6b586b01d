// The graph's constants are fed as inputs, so that the session makes no copy of them.
#include "adapters/onnxruntime/cpu_session.h"

#include "adapters/onnx/graph/writer.h"
#include "adapters/onnxruntime/device_tensors.h"

struct CpuSession {
    Arena arena;
    const Ort *ort;
    const OnnxGraph *graph;
    const size_t *positions;
    const char **names; // of the inputs, the constants and the outputs
    OrtValue **constants;
    OrtEnv *environment;
    OrtMemoryInfo *memory;
    OrtSessionOptions *options;
    OrtSession *session;
};

static size_t feed_count(const OnnxGraph *graph)
{
    return graph->inputs.count + graph->constants.count;
}

static void list_names(CpuSession *cpu)
{
    const OnnxGraph *graph = cpu->graph;
    const char **name = cpu->names =
        ARENA_NEW(&cpu->arena, const char *, feed_count(graph) + graph->outputs.count);
    for (size_t i = 0; i < graph->inputs.count; i++) *name++ = graph->inputs.items[i].name;
    for (size_t i = 0; i < graph->constants.count; i++) *name++ = graph->constants.items[i].name;
    for (size_t i = 0; i < graph->outputs.count; i++) *name++ = graph->outputs.items[i].name;
}

static clf_status wrap_constants(CpuSession *cpu, clf_error *error)
{
    cpu->constants = ARENA_NEW(&cpu->arena, OrtValue *, cpu->graph->constants.count);
    TRY_ORT(cpu->ort, error,
            CreateCpuMemoryInfo(OrtDeviceAllocator, OrtMemTypeDefault, &cpu->memory));
    for (size_t i = 0; i < cpu->graph->constants.count; i++) {
        const OnnxTensor *constant = &cpu->graph->constants.items[i];
        size_t bytes = 0;
        onnx_tensor_bytes(constant, &bytes);
        TRY_ORT(cpu->ort, error,
                CreateTensorWithDataAsOrtValue(cpu->memory, (void *)constant->data, bytes,
                                               constant->shape, (size_t)constant->rank,
                                               (ONNXTensorElementDataType)constant->type,
                                               &cpu->constants[i]));
    }
    return CLF_OK;
}

static clf_status open_session(void *context, clf_error *error)
{
    CpuSession *cpu = context;
    const Ort *ort = cpu->ort;
    list_names(cpu);
    TRY(wrap_constants(cpu, error));
    size_t bytes;
    const void *model = onnx_write_nodes(&cpu->arena, cpu->graph, &bytes);
    // A process has one environment, so this is a reference to the host's.
    TRY_ORT(ort, error, CreateEnv(ORT_LOGGING_LEVEL_WARNING, "clfuse", &cpu->environment));
    // It starts no threads, keeps no memory between runs, and leaves messages to the caller.
    TRY_ORT(ort, error, CreateSessionOptions(&cpu->options));
    TRY_ORT(ort, error, SetIntraOpNumThreads(cpu->options, 1));
    TRY_ORT(ort, error, DisableCpuMemArena(cpu->options));
    TRY_ORT(ort, error, SetSessionLogSeverityLevel(cpu->options, ORT_LOGGING_LEVEL_FATAL));
    TRY_ORT(ort, error,
            CreateSessionFromArray(cpu->environment, model, bytes, cpu->options, &cpu->session));
    return CLF_OK;
}

clf_status cpu_session_create(const Ort *ort, const OnnxGraph *graph, const size_t *positions,
                              CpuSession **out_session, clf_error *error)
{
    CpuSession *cpu = malloc(sizeof *cpu);
    if (!cpu) return FAIL_OUT_OF_MEMORY(error);
    *cpu = (CpuSession){.ort = ort, .graph = graph, .positions = positions};
    clf_status status = arena_run(&cpu->arena, open_session, cpu, error);
    if (status == CLF_OK)
        *out_session = cpu;
    else
        cpu_session_destroy(cpu);
    return status;
}

void cpu_session_destroy(CpuSession *session)
{
    if (!session) return;
    const OrtApi *api = session->ort->api;
    api->ReleaseSession(session->session);
    api->ReleaseSessionOptions(session->options);
    for (size_t i = 0; session->constants && i < session->graph->constants.count; i++)
        api->ReleaseValue(session->constants[i]);
    api->ReleaseMemoryInfo(session->memory);
    if (session->environment) api->ReleaseEnv(session->environment);
    arena_release(&session->arena);
    free(session);
}

static clf_status deliver(const Ort *ort, const OrtValue *result, OrtKernelContext *kernel,
                          size_t index, clf_error *error)
{
    ONNXTensorElementDataType type;
    const int64_t *shape;
    size_t rank;
    OrtValue *output;
    TRY_ORT(ort, error, GetTensorElementTypeAndShapeDataReference(result, &type, &shape, &rank));
    TRY_ORT(ort, error, KernelContext_GetOutput(kernel, index, shape, rank, &output));
    return copy_tensor(ort, result, output, error);
}

// It makes a copy if the input is on the device.
static clf_status find_feed(const CpuSession *cpu, OrtKernelContext *kernel, size_t index,
                            const OrtValue **out_feed, OrtValue **out_copy, clf_error *error)
{
    const Ort *ort = cpu->ort;
    TRY_ORT(ort, error, KernelContext_GetInput(kernel, cpu->positions[index], out_feed));
    const OrtValue *given = *out_feed;
    if (!is_on_device(ort, given)) return CLF_OK;
    ONNXTensorElementDataType type;
    const int64_t *shape;
    size_t rank;
    OrtAllocator *allocator;
    TRY_ORT(ort, error, GetTensorElementTypeAndShapeDataReference(given, &type, &shape, &rank));
    TRY_ORT(ort, error, GetAllocatorWithDefaultOptions(&allocator));
    TRY_ORT(ort, error, CreateTensorAsOrtValue(allocator, shape, rank, type, out_copy));
    *out_feed = *out_copy;
    return copy_tensor(ort, given, *out_copy, error);
}

// `results` has room for the outputs, and then for a copy of each input.
static clf_status run_with(const CpuSession *cpu, OrtKernelContext *kernel, const OrtValue **feeds,
                           OrtValue **results, clf_error *error)
{
    const OnnxGraph *graph = cpu->graph;
    for (size_t i = 0; i < graph->inputs.count; i++)
        TRY(find_feed(cpu, kernel, i, &feeds[i], &results[graph->outputs.count + i], error));
    for (size_t i = 0; i < graph->constants.count; i++)
        feeds[graph->inputs.count + i] = cpu->constants[i];
    TRY_ORT(cpu->ort, error,
            Run(cpu->session, NULL, cpu->names, feeds, feed_count(graph),
                cpu->names + feed_count(graph), graph->outputs.count, results));
    for (size_t i = 0; i < graph->outputs.count; i++)
        TRY(deliver(cpu->ort, results[i], kernel, i, error));
    return CLF_OK;
}

clf_status cpu_session_run(const CpuSession *session, OrtKernelContext *kernel, clf_error *error)
{
    TRY(check_mappings(session->graph->files, error));
    Arena arena = {0};
    size_t result_count = session->graph->outputs.count + session->graph->inputs.count;
    const OrtValue **feeds = ARENA_NEW(&arena, const OrtValue *, feed_count(session->graph));
    OrtValue **results = ARENA_NEW(&arena, OrtValue *, result_count);
    clf_status status = feeds && results ? run_with(session, kernel, feeds, results, error)
                                         : FAIL_OUT_OF_MEMORY(error);
    for (size_t i = 0; results && i < result_count; i++)
        session->ort->api->ReleaseValue(results[i]);
    arena_release(&arena);
    return status;
}
