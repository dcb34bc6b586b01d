#include "adapters/onnx/declared.h"

DeclaredInput onnx_declared_input(const OnnxTensor *tensor, bool decides_shapes)
{
    DeclaredInput declared = {
        .name = tensor->name,
        .has_rank = tensor->rank != ONNX_UNKNOWN_RANK && tensor->rank <= CLF_MAX_RANK,
        .input = {{onnx_layer_type(tensor->type)}, .decides_shapes = decides_shapes},
        .extent_names = tensor->extent_names,
    };
    clf_tensor_info *info = &declared.input.info;
    for (; declared.has_rank && (int32_t)info->rank < tensor->rank; info->rank++)
        info->shape[info->rank] = tensor->shape[info->rank];
    return declared;
}

static void note_tensor(const OnnxTensor *tensor, bool is_input, bool may_be_read,
                        ShapeRanges *ranges)
{
    RangeSum sum;
    if (may_be_read && (tensor->type == ONNX_INT64 || tensor->type == ONNX_INT32))
        shape_ranges_of_elements(ranges, tensor->name, &sum);
    for (uint32_t axis = 0; (int32_t)axis < tensor->rank; axis++) {
        if (tensor->shape[axis] >= 0) continue;
        const char *name = tensor->extent_names ? tensor->extent_names[axis] : NULL;
        shape_ranges_of_extent(ranges, tensor->name, axis, name, &sum);
        if (is_input) shape_ranges_offer(ranges, tensor->name, axis, name);
    }
}

void onnx_note_names(const OnnxModel *model, ShapeRanges *ranges)
{
    const OnnxGraph *graph = onnx_model_graph(model);
    *ranges->offered = '\0'; // A model's own graph comes after its subgraphs.
    for (size_t i = 0; i < graph->inputs.count; i++)
        note_tensor(&graph->inputs.items[i], true, onnx_model_reads_input(model, i), ranges);
    // A host that divides the graph may make inputs of these.
    for (size_t i = 0; i < graph->inner.count; i++)
        note_tensor(&graph->inner.items[i], false, true, ranges);
    for (size_t i = 0; i < graph->outputs.count; i++)
        note_tensor(&graph->outputs.items[i], false, true, ranges);
}
