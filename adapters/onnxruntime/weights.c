// A run does not say whether it fed an input or left its default, so the elements are compared.
// That costs as much as using the weight, so one whose address is known is compared once. No
// address is learnt from a run: it may be the caller's array, which can change.
#include "adapters/onnxruntime/weights.h"

#include <string.h>

static bool holds_default(InputWeight *weight, const RunInput *input)
{
    const OnnxTensor *value = &weight->value;
    if (!value->data || value->rank != (int32_t)input->info.rank) return false;
    for (int32_t axis = 0; axis < value->rank; axis++)
        if (value->shape[axis] != input->info.shape[axis]) return false;
    bool is_own = input->data == weight->own_address;
    if (is_own && weight->confirmed) return true;
    if (memcmp(input->data, value->data, clf_tensor_bytes(&input->info)) != 0) return false;
    if (!is_own) return true;
    weight->confirmed = true;
    give_back_pages(value->data, clf_tensor_bytes(&input->info));
    return true;
}

void weight_recognise(InputWeight *weight, RunInput *input)
{
    if (weight->kind == WEIGHT_REPLACED) input->is_constant = true;
    if (weight->kind != WEIGHT_DEFAULT || !holds_default(weight, input)) return;
    input->is_constant = true;
    input->data = weight->value.data;
}

void weight_assume(const InputWeight *weight, RunInput *input)
{
    const OnnxTensor *value = &weight->value;
    input->is_constant = weight->kind != WEIGHT_NONE;
    if (!value->data || value->rank > CLF_MAX_RANK) return;
    input->data = value->data;
    input->info.rank = (uint32_t)value->rank;
    for (int32_t axis = 0; axis < value->rank; axis++) input->info.shape[axis] = value->shape[axis];
}
