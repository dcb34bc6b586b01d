#include "adapters/onnxruntime/declared_ranges.h"

#include "adapters/onnx/declared.h"

clf_status note_range_names(const Ort *ort, Initializers *initializers, const OrtGraph *graph,
                            ShapeRanges *ranges, clf_error *error)
{
    if (!ranges->names.count) return CLF_OK;
    Arena arena = {0};
    GraphView view;
    clf_status status = read_graph(ort, initializers, graph, GRAPH_WHOLE, &arena, &view, error);
    if (status == CLF_OK) onnx_note_names(&view.graph, ranges);
    arena_release(&arena);
    return status;
}

// Runs are taken to leave a default as it is.
static DeclaredInput declare_input(const FusedNode *node, const OnnxTensor *tensor, size_t index)
{
    const InputWeight *weight = &node->weights[index];
    bool has_default = weight->kind == WEIGHT_DEFAULT && weight->value.data;
    DeclaredInput declared = onnx_declared_input(has_default ? &weight->value : tensor,
                                                 onnx_model_reads_input(node->model, index));
    declared.input.is_constant = has_default || weight->kind == WEIGHT_REPLACED;
    if (has_default) declared.input.data = weight->value.data;
    return declared;
}

clf_status plan_for_ranges(FusedNode *node, const OrtGraph *graph, OnnxTensors inputs,
                           ShapeRanges *ranges, clf_error *error)
{
    if (!ranges->names.count) return CLF_OK;
    const OrtNode *parent;
    TRY_ORT(node->ort, error, Graph_GetParentNode(graph, &parent));
    // ONNX Runtime passes over a failure to claim nodes, so this is the first chance to say so.
    if (!parent)
        TRY_IN(shape_ranges_check_used(ranges, error), error, "option " SHAPE_RANGES_OPTION);
    DeclaredInput *declared = calloc(inputs.count + 1, sizeof *declared);
    if (!declared) return FAIL_OUT_OF_MEMORY(error);
    for (size_t i = 0; i < inputs.count; i++)
        declared[i] = declare_input(node, &inputs.items[i], i);
    clf_status status = ranges_cover(ranges, declared, inputs.count, error);
    bool is_covered = status == CLF_OK;
    if (is_covered) status = walk_ranges(ranges, declared, &node->plans, error);
    free(declared);

    if (status == CLF_OK) return CLF_OK;
    // A branch need not be valid at shapes that never take it.
    if (is_covered && !(parent && status == CLF_INVALID_ARGUMENT)) {
        error_prefix(error, "option " SHAPE_RANGES_OPTION);
        return status;
    }
    ort_log(node->ort, ORT_LOGGING_LEVEL_WARNING,
            "the node that gives \"%s\" may build kernels during runs: %s",
            onnx_model_graph(node->model)->outputs.items[0].name, error->message);
    return CLF_OK;
}
