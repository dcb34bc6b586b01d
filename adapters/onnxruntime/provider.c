#include "adapters/onnxruntime/provider.h"

#include "adapters/onnxruntime/claims.h"
#include "adapters/onnxruntime/fused_node.h"

typedef struct {
    OrtEp ep; // first, so that it leads back here
    Ort ort;
    Backend backend;
} Provider;

static const char *get_name(const OrtEp *ep)
{
    (void)ep;
    return PROVIDER_NAME;
}

static OrtStatus *get_capability(OrtEp *ep, const OrtGraph *graph, OrtEpGraphSupportInfo *support)
{
    const Provider *provider = (const Provider *)ep;
    clf_error error;
    clf_status status = claim_nodes(&provider->ort, &provider->backend, graph, support, &error);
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
    const Provider *provider = (const Provider *)ep;
    clf_error error;
    clf_status status = refuse_context_model(&provider->ort, &error);
    if (status != CLF_OK) return to_ort(&provider->ort, status, &error);
    for (size_t i = 0; i < count; i++) {
        status = fused_node_create(&provider->ort, &provider->backend, graphs[i], nodes[i],
                                   &out_infos[i], &error);
        if (status == CLF_OK) continue;
        release_compute_infos(ep, out_infos, i);
        return to_ort(&provider->ort, status, &error);
    }
    return NULL;
}

clf_status provider_create(Ort ort, const clf_backend_api *api, const OrtSessionOptions *session,
                           const char *device, OrtEp **out_ep, clf_error *error)
{
    Provider *provider = malloc(sizeof *provider);
    if (!provider) return FAIL_OUT_OF_MEMORY(error);
    // The callbacks left out default to what is wanted: NCHW, host memory and concurrent runs.
    provider->ep = (OrtEp){.ort_version_supported = PROVIDER_API_VERSION,
                           .GetName = get_name,
                           .GetCapability = get_capability,
                           .Compile = compile,
                           .ReleaseNodeComputeInfos = release_compute_infos};
    provider->ort = ort;
    clf_status status =
        backend_open(&provider->backend, api, &provider->ort, session, device, error);
    if (status == CLF_OK)
        status =
            from_ort(&ort, ort.api->CloneSessionOptions(session, &provider->ort.session), error);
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
    backend_close(&provider->backend);
    provider->ort.api->ReleaseSessionOptions(provider->ort.session);
    free(provider);
}
