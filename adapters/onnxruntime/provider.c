#include "adapters/onnxruntime/provider.h"

#include "adapters/onnxruntime/claims.h"
#include "adapters/onnxruntime/compilation.h"
#include "adapters/onnxruntime/control_flow.h"
#include "adapters/onnxruntime/declared_ranges.h"
#include "adapters/onnxruntime/device_tensors.h"
#include "base/numbers.h"

typedef struct {
    OrtEp ep; // first, so that a pointer to it is one to the whole
    Ort ort;
    Session session;
    SessionWeights weights;
    OrtKernelRegistry *kernels; // NULL without device tensors
    SessionRanges ranges;
} Provider;

static const char *get_name(const OrtEp *ep)
{
    (void)ep;
    return PROVIDER_NAME;
}

static OrtStatus *get_capability(OrtEp *ep, const OrtGraph *graph, OrtEpGraphSupportInfo *support)
{
    Provider *provider = (Provider *)ep;
    clf_error error;
    Initializers *initializers = &provider->weights.initializers;
    clf_status status =
        note_range_names(&provider->ort, initializers, graph, &provider->ranges, &error);
    if (status == CLF_OK)
        status = claim_nodes(&provider->ort, provider->session.backends, initializers, graph,
                             support, &error);
    return to_ort(&provider->ort, status, &error);
}

static void release_compute_infos(OrtEp *ep, OrtNodeComputeInfo **infos, size_t count)
{
    (void)ep;
    for (size_t i = 0; i < count; i++) {
        fused_node_destroy(infos[i]);
        infos[i] = NULL;
    }
}

static clf_status refuse_context_model(const Ort *ort, clf_error *error)
{
    bool wanted;
    TRY(ort_read_switch(ort, "ep.context_enable", &wanted, error));
    if (!wanted) return CLF_OK;
    return FAIL(
        error, CLF_INVALID_ARGUMENT,
        "ep.context_enable is not supported: kernels are built for a run's shapes, so there "
        "is no EPContext model to save. The program cache keeps them between processes");
}

static OrtStatus *compile(OrtEp *ep, const OrtGraph **graphs, const OrtNode **nodes, size_t count,
                          OrtNodeComputeInfo **out_infos, OrtNode **out_context_nodes)
{
    (void)out_context_nodes;
    Provider *provider = (Provider *)ep;
    clf_error error;
    clf_status status = refuse_context_model(&provider->ort, &error);
    if (status != CLF_OK) return to_ort(&provider->ort, status, &error);
    for (size_t i = 0; i < count; i++) {
        status = fused_node_create(&provider->ort, &provider->session, &provider->weights,
                                   &provider->ranges, graphs[i], nodes[i], &out_infos[i], &error);
        if (status == CLF_OK) continue;
        release_compute_infos(ep, out_infos, i);
        return to_ort(&provider->ort, status, &error);
    }
    return NULL;
}

static OrtStatus *create_allocator(OrtEp *ep, const OrtMemoryInfo *memory,
                                   OrtAllocator **out_allocator)
{
    const Provider *provider = (const Provider *)ep;
    return device_tensors_allocator(provider->ort.tensors, &provider->session, memory,
                                    out_allocator);
}

static OrtStatus *get_kernels(OrtEp *ep, const OrtKernelRegistry **out_kernels)
{
    *out_kernels = ((const Provider *)ep)->kernels;
    return NULL;
}

static void forward_log(void *ort, uint32_t level, const char *message)
{
    static const OrtLoggingLevel levels[] = {
        [CLF_LOG_ERROR] = ORT_LOGGING_LEVEL_ERROR,
        [CLF_LOG_WARNING] = ORT_LOGGING_LEVEL_WARNING,
        [CLF_LOG_INFO] = ORT_LOGGING_LEVEL_INFO,
        [CLF_LOG_DEBUG] = ORT_LOGGING_LEVEL_VERBOSE,
    };
    ort_log(ort, levels[min_of(level, CLF_LOG_DEBUG)], "%s", message);
}

static clf_status open_session(Provider *provider, const clf_plugin *plugin, const char *device,
                               clf_error *error)
{
    // ONNX Runtime files a provider's options under its name in lower case.
    static const char prefix[] = "ep.clfuseexecutionprovider.";
    Ort *ort = &provider->ort;
    OrtKeyValuePairs *entries;
    const char *const *keys, *const *values;
    size_t count;
    TRY_ORT(ort, error, GetSessionOptionsConfigEntries(ort->options, &entries));
    ort->api->GetKeyValuePairs(entries, &keys, &values, &count);
    clf_option *options = calloc(count + 1, sizeof *options);
    clf_backend_config config = {sizeof config, 0, options, ort, forward_log};
    if (options && device) options[config.option_count++] = (clf_option){"device", device};
    clf_status status = options ? CLF_OK : FAIL_OUT_OF_MEMORY(error);
    for (size_t i = 0; status == CLF_OK && i < count; i++) {
        if (strncmp(keys[i], prefix, strlen(prefix)) != 0) continue;
        clf_option option = {keys[i] + strlen(prefix), values[i]};
        if (strcmp(option.key, SHAPE_RANGES_OPTION) != 0)
            options[config.option_count++] = option;
        else if ((status = shape_ranges_parse(option.value, &provider->ranges.declared, error)) !=
                 CLF_OK)
            error_prefix(error, "option " SHAPE_RANGES_OPTION);
    }
    AddressSpace *space = ort->tensors ? &ort->tensors->space : NULL;
    if (status == CLF_OK) status = session_open(&provider->session, plugin, config, space, error);
    free(options);
    ort->api->ReleaseKeyValuePairs(entries);
    TRY(status);
    const clf_device_info *info = provider->session.backends->device;
    ort_log(ort, ORT_LOGGING_LEVEL_INFO, "running on device %u: %s", info->index, info->name);
    return CLF_OK;
}

clf_status provider_create(Ort ort, const clf_plugin *plugin, const OrtSessionOptions *options,
                           const char *device, OrtEp **out_ep, clf_error *error)
{
    Provider *provider = calloc(1, sizeof *provider);
    if (!provider) return FAIL_OUT_OF_MEMORY(error);
    // The callbacks left out default to what is wanted: NCHW and concurrent runs.
    provider->ep = (OrtEp){.ort_version_supported = PROVIDER_API_VERSION,
                           .GetName = get_name,
                           .GetCapability = get_capability,
                           .Compile = compile,
                           .ReleaseNodeComputeInfos = release_compute_infos,
                           .CreateAllocator = ort.tensors ? create_allocator : NULL,
                           .GetKernelRegistry = get_kernels};
    provider->ort = ort;
    clf_status status =
        from_ort(&ort, ort.api->CloneSessionOptions(options, &provider->ort.options), error);
    if (status == CLF_OK) status = open_session(provider, plugin, device, error);
    if (status == CLF_OK && ort.tensors)
        status = control_flow_register(&ort, &provider->kernels, error);
    if (status == CLF_OK)
        *out_ep = &provider->ep;
    else
        provider_destroy(&provider->ep);
    return status;
}

void provider_destroy(OrtEp *ep)
{
    Provider *provider = (Provider *)ep;
    if (!provider) return;
    provider->ort.ep_api->ReleaseKernelRegistry(provider->kernels);
    session_close(&provider->session);
    shape_ranges_release(&provider->ranges.declared);
    constants_release(&provider->weights.constants);
    initializers_release(&provider->ort, &provider->weights.initializers);
    provider->ort.api->ReleaseSessionOptions(provider->ort.options);
    free(provider);
}
