#include "adapters/onnxruntime/fused_node.h"

enum { INPUTS_ON_STACK = 64 };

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
                                  RunOutput *out_output, clf_error *error)
{
    const NodeRun *run = context;
    const Ort *ort = run->node->ort;
    OrtValue *value;
    TRY_ORT(ort, error,
            KernelContext_GetOutput(run->kernel, output, info->shape, info->rank, &value));
    return from_ort(ort, ort->api->GetTensorMutableData(value, &out_output->data), error);
}

static clf_status find_plan(const NodeRun *run, RunInput *inputs, PlanLoan **out_plan,
                            clf_error *error)
{
    for (size_t i = 0; i < run->node->plans.source.input_count; i++)
        TRY(read_input(run, i, &inputs[i], error));
    return plan_cache_acquire(&run->node->plans, inputs, out_plan, error);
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
    PlanLoan *plan;
    clf_status found = find_plan(run, inputs, &plan, error);
    // ONNX Runtime accepts some nodes that the specification calls invalid.
    bool refused = found == CLF_UNSUPPORTED || found == CLF_INVALID_ARGUMENT;
    if (refused && run_on_cpu(run, error)) return CLF_OK;
    TRY(found);
    clf_status status = executable_run(plan->executable, plan->values, plan->count, inputs,
                                       allocate_output, run, error);
    plan_cache_release(plans, plan);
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

OrtNodeComputeInfo fused_node_callbacks(void)
{
    return (OrtNodeComputeInfo){PROVIDER_API_VERSION, .Compute = compute};
}
