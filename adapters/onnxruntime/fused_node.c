#include "adapters/onnxruntime/fused_node.h"

#include "adapters/onnxruntime/cpu_session.h"
#include "adapters/onnxruntime/graph_reader.h"
#include "adapters/session/plan_cache.h"

#include <pthread.h>

enum { INPUTS_ON_STACK = 64 };

typedef struct {
    OrtNodeComputeInfo info; // first, so that a pointer to it is one to the whole
    const Ort *ort;
    Arena arena;
    OnnxModel *model;
    PlanCache plans;
    size_t *positions;    // of the model's inputs among the node's
    InputWeight *weights; // for each of the model's inputs

    bool must_use_device; // the session has disabled the fallback to the CPU
    pthread_mutex_t cpu_lock;
    CpuSession *cpu; // made by the first run that needs it
    atomic_bool has_warned;
} FusedNode;

typedef struct {
    FusedNode *node;
    OrtKernelContext *kernel;
} NodeRun;

static clf_status read_input(const NodeRun *run, size_t index, RunInput *input, clf_error *error)
{
    const Ort *ort = run->node->ort;
    const char *name = onnx_model_graph(run->node->model)->inputs.items[index].name;
    const OrtValue *value;
    ONNXTensorElementDataType type;
    const int64_t *shape;
    size_t rank;
    TRY_ORT(ort, error, KernelContext_GetInput(run->kernel, run->node->positions[index], &value));
    TRY_ORT(ort, error, GetTensorElementTypeAndShapeDataReference(value, &type, &shape, &rank));
    if (rank > CLF_MAX_RANK)
        return FAIL(error, CLF_UNSUPPORTED, "\"%s\" has rank %zu, and the limit is %d", name, rank,
                    CLF_MAX_RANK);
    *input = (RunInput){.info = {onnx_layer_type((OnnxType)type), (uint32_t)rank},
                        .decides_shapes = onnx_model_reads_input(run->node->model, index)};
    for (size_t axis = 0; axis < rank; axis++) input->info.shape[axis] = shape[axis];
    TRY_ORT(ort, error, GetTensorData(value, &input->data));
    weight_recognise(&run->node->weights[index], input);
    return CLF_OK;
}

static clf_status allocate_output(void *context, size_t output, const clf_tensor_info *info,
                                  void **out_data, clf_error *error)
{
    const NodeRun *run = context;
    const Ort *ort = run->node->ort;
    OrtValue *value;
    TRY_ORT(ort, error,
            KernelContext_GetOutput(run->kernel, output, info->shape, info->rank, &value));
    return from_ort(ort, ort->api->GetTensorMutableData(value, out_data), error);
}

static clf_status find_plan(const NodeRun *run, RunInput *inputs, Executable **out_executable,
                            clf_error *error)
{
    for (size_t i = 0; i < run->node->plans.source.input_count; i++)
        TRY(read_input(run, i, &inputs[i], error));
    return plan_cache_acquire(&run->node->plans, inputs, out_executable, error);
}

// `refusal` is why there is no plan. If ONNX Runtime fails as well, that remains the message.
static bool run_on_cpu(const NodeRun *run, const clf_error *refusal)
{
    FusedNode *node = run->node;
    if (node->must_use_device) return false;
    pthread_mutex_lock(&node->cpu_lock);
    if (!node->cpu)
        cpu_session_create(node->ort, onnx_model_graph(node->model), node->positions, &node->cpu,
                           NULL);
    const CpuSession *cpu = node->cpu;
    pthread_mutex_unlock(&node->cpu_lock);
    if (!cpu || cpu_session_run(cpu, run->kernel, NULL) != CLF_OK) return false;
    if (!atomic_exchange(&node->has_warned, true))
        ort_log(node->ort, ORT_LOGGING_LEVEL_WARNING,
                "running a fused node on the CPU for these inputs: %s", refusal->message);
    return true;
}

static clf_status run_node(NodeRun *run, RunInput *inputs, clf_error *error)
{
    PlanCache *plans = &run->node->plans;
    TRY(session_check_process(plans->session, error));
    Executable *executable;
    clf_status found = find_plan(run, inputs, &executable, error);
    // ONNX Runtime accepts some nodes that the specification calls invalid.
    bool refused = found == CLF_UNSUPPORTED || found == CLF_INVALID_ARGUMENT;
    if (refused && run_on_cpu(run, error)) return CLF_OK;
    TRY(found);
    clf_status status = executable_run(executable, inputs, allocate_output, run, error);
    plan_cache_release(plans, executable);
    return status;
}

static OrtStatus *compute(OrtNodeComputeInfo *info, void *state, OrtKernelContext *kernel)
{
    (void)state;
    FusedNode *node = (FusedNode *)info;
    RunInput few[INPUTS_ON_STACK];
    size_t count = node->plans.source.input_count;
    RunInput *inputs = count <= INPUTS_ON_STACK ? few : calloc(count, sizeof *inputs);
    clf_error error;
    clf_status status =
        inputs ? run_node(&(NodeRun){node, kernel}, inputs, &error) : FAIL_OUT_OF_MEMORY(&error);
    if (inputs != few) free(inputs);
    return to_ort(node->ort, status, &error);
}

// All state is the node's own, but ONNX Runtime calls both of these.
static OrtStatus *create_state(OrtNodeComputeInfo *info, OrtNodeComputeContext *context,
                               void **out_state)
{
    (void)context;
    *out_state = info;
    return NULL;
}

static void release_state(OrtNodeComputeInfo *info, void *state) { (void)info, (void)state; }

static clf_status lower_model(void *model, const RunInput *inputs, LoweredGraph *out_lowered,
                              clf_error *error)
{
    return onnx_lower(model, inputs, (OnnxListener){0}, out_lowered, error);
}

typedef struct {
    Arena scratch;
    FusedNode *node;
    const OrtGraph *graph;
    const OrtNode *source;
    GraphView view;
    OnnxNode signature;
} Compilation;

// The inputs lose their declared shapes: ONNX Runtime holds runs to the model's own, and tolerates
// wrong ones for values inside it.
static clf_status connect_inputs(Compilation *compilation, clf_error *error)
{
    FusedNode *node = compilation->node;
    const OnnxNode *signature = &compilation->signature;
    Table places = {.arena = &compilation->scratch};
    for (size_t i = 0; i < signature->input_count; i++)
        table_put_named(&places, signature->inputs[i], &signature->inputs[i]);

    OnnxTensors *inputs = &compilation->view.graph.inputs;
    OnnxTensor *open = ARENA_NEW(&compilation->scratch, OnnxTensor, inputs->count);
    node->positions = ARENA_NEW(&node->arena, size_t, inputs->count);
    node->weights = ARENA_NEW(&node->arena, InputWeight, inputs->count);
    if (!node->positions || !node->weights) return FAIL_OUT_OF_MEMORY(error);
    for (size_t i = 0; i < inputs->count; i++) {
        const char *name = inputs->items[i].name;
        const char *const *place = table_get_named(&places, name);
        if (!place)
            return FAIL(error, CLF_UNSUPPORTED, "the fused node lacks the input \"%s\"", name);
        node->positions[i] = (size_t)(place - signature->inputs);
        node->weights[i] = view_weight(&compilation->view, name);
        TRY(weight_keep(&node->weights[i], &node->arena, error));
        open[i] = (OnnxTensor){name, inputs->items[i].type, ONNX_UNKNOWN_RANK};
    }
    inputs->items = open;
    return CLF_OK;
}

static clf_status connect_outputs(Compilation *compilation, clf_error *error)
{
    const OnnxNode *signature = &compilation->signature;
    OnnxTensor *outputs = ARENA_NEW(&compilation->scratch, OnnxTensor, signature->output_count);
    for (size_t i = 0; i < signature->output_count; i++) {
        const OnnxTensor *value = view_value(&compilation->view, signature->outputs[i]);
        if (!value)
            return FAIL(error, CLF_UNSUPPORTED, "no node writes the output \"%s\"",
                        signature->outputs[i]);
        outputs[i] = *value;
    }
    compilation->view.graph.outputs = (OnnxTensors){outputs, signature->output_count};
    return CLF_OK;
}

static clf_status create_model(void *context, clf_error *error)
{
    Compilation *compilation = context;
    FusedNode *node = compilation->node;
    Arena *scratch = &compilation->scratch;
    TRY(ort_read_switch(node->ort, "session.disable_cpu_ep_fallback", &node->must_use_device,
                        error));
    TRY(read_graph(node->ort, compilation->graph, scratch, &compilation->view, error));
    compilation->signature = read_signature(node->ort, compilation->source, scratch);
    TRY(connect_inputs(compilation, error));
    TRY(connect_outputs(compilation, error));
    const OnnxGraph *copy;
    TRY(onnx_graph_copy(&node->arena, &compilation->view.graph, &copy, error));
    TRY(onnx_model_create(copy, &node->model, error));
    return onnx_model_check(node->model, (OnnxListener){0}, error);
}

clf_status fused_node_create(const Ort *ort, const Session *session, const OrtGraph *graph,
                             const OrtNode *node, OrtNodeComputeInfo **out_info, clf_error *error)
{
    FusedNode *fused = malloc(sizeof *fused);
    if (!fused) return FAIL_OUT_OF_MEMORY(error);
    *fused = (FusedNode){{PROVIDER_API_VERSION, create_state, compute, release_state},
                         ort,
                         .cpu_lock = PTHREAD_MUTEX_INITIALIZER};
    Compilation compilation = {.node = fused, .graph = graph, .source = node};
    clf_status status = arena_run(&compilation.scratch, create_model, &compilation, error);
    arena_release(&compilation.scratch);
    ModelSource source = {compilation.view.graph.inputs.count, lower_model, NULL, fused->model};
    fused->plans = plan_cache_start(session, source);
    if (status == CLF_OK)
        *out_info = &fused->info;
    else
        fused_node_destroy(&fused->info);
    return status;
}

void fused_node_destroy(OrtNodeComputeInfo *info)
{
    FusedNode *node = (FusedNode *)info;
    if (!node) return;
    cpu_session_destroy(node->cpu);
    pthread_mutex_destroy(&node->cpu_lock);
    plan_cache_clear(&node->plans);
    onnx_model_destroy(node->model);
    arena_release(&node->arena);
    free(node);
}
