#include "adapters/onnxruntime/trial.h"

#include "adapters/onnx/lower.h"
#include "base/numbers.h"

#include <clfuse/rules.h>

// Stand-ins for what only a run shows, tried in turn until the node lowers.
typedef struct {
    uint32_t rank;
    int64_t extent; // 1 broadcasts with anything, and 16 fits a window
    int element;    // of an operand that decides a shape: 0 suits pads, and 1 sizes
} Guess;
static const Guess guesses[] = {{4, 1, 0},  {4, 16, 0}, {4, 1, 1}, {4, 16, 1},
                                {3, 16, 0}, {2, 1, 0},  {2, 1, 1}, {1, 1, 1}};

typedef struct {
    Arena arena;
    const Backend *backend;
    const GraphView *view;
    const OnnxNode *node;
    OnnxGraph graph;
    OnnxModel *model;
    LoweredGraph lowered;
} NodeTrial;

// False if no guess can stand for one of the node's inputs.
static bool isolate_node(NodeTrial *trial)
{
    const OnnxNode *node = trial->node;
    ARRAY(OnnxTensor) inputs = {0}, constants = {0};
    Table seen = {.arena = &trial->arena};
    for (size_t i = 0; i < node->input_count; i++) {
        const OnnxTensor *tensor = view_value(trial->view, node->inputs[i]);
        if (!tensor || table_get_named(&seen, tensor->name)) continue;
        table_put_named(&seen, tensor->name, tensor);
        if (tensor->data)
            ARRAY_PUSH(&trial->arena, &constants, *tensor);
        else if (onnx_layer_type(tensor->type))
            ARRAY_PUSH(&trial->arena, &inputs, *tensor);
        else
            return false;
    }
    const OnnxTensor *output = view_value(trial->view, node->outputs[0]);
    trial->graph = (OnnxGraph){.inputs = {inputs.items, inputs.count},
                               .outputs = {output, 1},
                               .constants = {constants.items, constants.count},
                               .nodes = node,
                               .node_count = 1,
                               .as_runtime = true};
    return output && onnx_layer_type(output->type);
}

// NULL unless it is a list of the kind that decides a shape.
static const void *guess_elements(NodeTrial *trial, const clf_tensor_info *info, int element)
{
    enum { LONGEST = 2 * CLF_MAX_RANK };
    if (info->rank > 1 || (info->rank && info->shape[0] > LONGEST)) return NULL;
    const float real = (float)element;
    const int64_t integer = element; // its first bytes are the same number in narrower types
    size_t size = clf_data_type_size(info->type);
    char *data = arena_allocate(&trial->arena, LONGEST, size);
    for (size_t i = 0; i < LONGEST; i++)
        memcpy(data + i * size, info->type == CLF_TYPE_FLOAT32 ? (const void *)&real : &integer,
               size);
    return data;
}

static RunInput guess_input(NodeTrial *trial, size_t index, Guess guess, bool *out_guessed)
{
    const OnnxTensor *tensor = &trial->graph.inputs.items[index];
    bool has_rank = tensor->rank != ONNX_UNKNOWN_RANK;
    bool is_read = onnx_model_reads_input(trial->model, index);
    uint32_t rank = has_rank ? (uint32_t)tensor->rank : is_read ? 1 : guess.rank;
    RunInput input = {{onnx_layer_type(tensor->type), rank}};
    for (uint32_t axis = 0; axis < rank; axis++) {
        bool is_open = !has_rank || tensor->shape[axis] < 0;
        input.info.shape[axis] = is_open ? guess.extent : tensor->shape[axis];
        *out_guessed |= is_open;
    }
    if (is_read) input.data = guess_elements(trial, &input.info, guess.element);
    *out_guessed |= is_read;
    return input;
}

static clf_status run_trial(void *context, clf_error *reason)
{
    NodeTrial *trial = context;
    if (!isolate_node(trial)) return CLF_OK;
    TRY(onnx_model_create(&trial->graph, &trial->model, reason));
    // Only a run shows the inputs of later stages.
    if (!script_is_one_stage(onnx_model_script(trial->model))) return CLF_OK;
    RunInput *inputs = ARENA_NEW(&trial->arena, RunInput, trial->graph.inputs.count);
    bool guessed = true, always_unsupported = true;
    for (const Guess *guess = guesses; guessed && guess < guesses + COUNT_OF(guesses); guess++) {
        guessed = false;
        for (size_t i = 0; i < trial->graph.inputs.count; i++)
            inputs[i] = guess_input(trial, i, *guess, &guessed);
        clf_status status =
            onnx_lower(trial->model, inputs, (OnnxListener){0}, &trial->lowered, reason);
        if (status == CLF_OK)
            return backend_supports_graph(trial->backend, trial->lowered.graph, reason);
        if (status == CLF_OUT_OF_MEMORY) return status;
        always_unsupported &= status == CLF_UNSUPPORTED;
    }
    return always_unsupported ? CLF_UNSUPPORTED : CLF_OK;
}

clf_status try_node(const Backend *backend, const GraphView *view, const OnnxNode *node,
                    clf_error *reason)
{
    NodeTrial trial = {.backend = backend, .view = view, .node = node};
    clf_status status = arena_run(&trial.arena, run_trial, &trial, reason);
    lowered_graph_release(&trial.lowered);
    onnx_model_destroy(trial.model);
    arena_release(&trial.arena);
    return status;
}
