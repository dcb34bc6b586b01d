// Stands between ONNX Runtime and the provider, and counts some of the provider's calls.
#include <onnxruntime_c_api.h>

typedef struct {
    long whole_model; // calls whose cost grows with the model, whatever they ask about
    long node;
} Counts;

// Python sets the first two, and reads the last.
CreateEpApiFactoriesFn provider_create;
ReleaseEpApiFactoryFn provider_release;
Counts counts;

OrtStatus *CreateEpFactories(const char *name, const OrtApiBase *base, const OrtLogger *logger,
                             OrtEpFactory **out_factories, size_t room, size_t *out_count);
OrtStatus *ReleaseEpFactory(OrtEpFactory *factory);

static const OrtApiBase *real_base;
static const OrtApi *real;
static OrtApi counting;

static OrtStatus *get_view(const OrtGraph *graph, const OrtNode **nodes, size_t count,
                           OrtGraph **out_view)
{
    counts.whole_model++;
    return real->Graph_GetGraphView(graph, nodes, count, out_view);
}

static OrtStatus *clone_options(const OrtSessionOptions *options, OrtSessionOptions **out_clone)
{
    counts.whole_model++;
    return real->CloneSessionOptions(options, out_clone);
}

static OrtStatus *get_node_name(const OrtNode *node, const char **out_name)
{
    counts.node++;
    return real->Node_GetName(node, out_name);
}

static const OrtApi *get_api(uint32_t version)
{
    real = real_base->GetApi(version);
    counting = *real;
    counting.Graph_GetGraphView = get_view;
    counting.CloneSessionOptions = clone_options;
    counting.Node_GetName = get_node_name;
    return &counting;
}

OrtStatus *CreateEpFactories(const char *name, const OrtApiBase *base, const OrtLogger *logger,
                             OrtEpFactory **out_factories, size_t room, size_t *out_count)
{
    static OrtApiBase counting_base;
    real_base = base;
    counting_base = (OrtApiBase){get_api, base->GetVersionString};
    return provider_create(name, &counting_base, logger, out_factories, room, out_count);
}

OrtStatus *ReleaseEpFactory(OrtEpFactory *factory) { return provider_release(factory); }
