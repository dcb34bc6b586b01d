// A run does not say whether it fed an input or left its default, so the elements are compared.
// Comparing a large weight would cost as much as using it, so it is known by its address. No
// address is learnt from a run: it may be the caller's array, which can change.
#include "adapters/onnxruntime/weights.h"

#include <string.h>

// ONNX Runtime shows the graph's large initializers in the memory that the session then keeps.
// Small and external ones are temporary copies, whose addresses a caller's array may get later.
enum { LARGE_WEIGHT_BYTES = 1 << 16 };

clf_status weight_keep(InputWeight *weight, Arena *arena, clf_error *error)
{
    if (weight->kind != WEIGHT_DEFAULT) return CLF_OK;
    size_t bytes;
    if (onnx_tensor_bytes(&weight->value, &bytes) && bytes >= LARGE_WEIGHT_BYTES &&
        !weight->is_external)
        weight->own_address = weight->value.data;
    const OnnxGraph *copy;
    TRY(onnx_graph_copy(arena, &(OnnxGraph){.constants = {&weight->value, 1}}, &copy, error));
    weight->value = copy->constants.items[0];
    return CLF_OK;
}

static bool holds_default(InputWeight *weight, const RunInput *input)
{
    const OnnxTensor *value = &weight->value;
    if (!value->data || value->rank != (int32_t)input->info.rank) return false;
    for (int32_t axis = 0; axis < value->rank; axis++)
        if (value->shape[axis] != input->info.shape[axis]) return false;
    bool is_own = input->data == weight->own_address;
    if (is_own && weight->confirmed) return true;
    if (memcmp(input->data, value->data, clf_tensor_bytes(&input->info)) != 0) return false;
    if (is_own) weight->confirmed = true;
    return true;
}

void weight_recognise(InputWeight *weight, RunInput *input)
{
    if (weight->kind == WEIGHT_REPLACED) input->is_constant = true;
    if (weight->kind != WEIGHT_DEFAULT || !holds_default(weight, input)) return;
    input->is_constant = true;
    input->data = weight->value.data;
}
