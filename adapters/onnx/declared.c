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

static void note_names(OnnxTensors tensors, ShapeRanges *ranges)
{
    RangeSum sum;
    for (size_t i = 0; i < tensors.count; i++) {
        const OnnxTensor *tensor = &tensors.items[i];
        if (tensor->type == ONNX_INT64 || tensor->type == ONNX_INT32)
            shape_ranges_of_elements(ranges, tensor->name, &sum);
        for (int32_t axis = 0; axis < tensor->rank; axis++)
            if (tensor->shape[axis] < 0)
                shape_ranges_of_extent(ranges, tensor->name, (uint32_t)axis,
                                       tensor->extent_names ? tensor->extent_names[axis] : NULL,
                                       &sum);
    }
}

void onnx_note_names(const OnnxGraph *graph, ShapeRanges *ranges)
{
    note_names(graph->inputs, ranges);
    note_names(graph->inner, ranges);
    note_names(graph->outputs, ranges);
}
