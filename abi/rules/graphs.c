// Checks the structure of a graph that someone else made.
#include "abi/rules/layer_types.h"
#include "abi/rules/symbols.h"

#include <clfuse/rules.h>

#include <stdlib.h>

// `last` is the struct's last field in ABI 1.0. A later one may be read only if the size covers it.
#define CHECK_STRUCT(Type, last, pointer, error)                                             \
    check_struct(#Type, pointer, offsetof(Type, last) + sizeof(__typeof__((pointer)->last)), \
                 sizeof(Type), error)

static clf_status check_tensor(const clf_tensor *tensor, clf_error *error)
{
    if (!tensor) return MALFORMED(error, "it is NULL");
    TRY(CHECK_STRUCT(clf_tensor, constant_id, tensor, error));
    if (tensor->constant_lifetime > CLF_LIFETIME_WORKLOAD)
        return MALFORMED(error, "unknown constant lifetime %u", tensor->constant_lifetime);
    return clf_check_tensor_info(&tensor->info, error);
}

// A layer of a later version may have any number of inputs and outputs.
static clf_status check_counts(const clf_layer *layer, clf_error *error)
{
    if ((layer->input_count && !layer->inputs) || (layer->output_count && !layer->outputs))
        return MALFORMED(error, "its list of inputs or outputs is NULL");
    const LayerType *known;
    if (find_layer_type(layer->type, &known, NULL) != CLF_OK) return CLF_OK;
    if (layer->input_count < known->least_inputs || layer->input_count > known->most_inputs)
        return MALFORMED(error, "it takes {%s}, but has %u input(s)", known->input_names,
                         layer->input_count);
    uint32_t output_count = layer->type != CLF_LAYER_OUTPUT;
    if (layer->output_count != output_count)
        return MALFORMED(error, "it must have %u output(s), not %u", output_count,
                         layer->output_count);
    return CLF_OK;
}

static clf_status check_constant_data(const clf_layer *layer, const clf_tensor *tensor,
                                      clf_error *error)
{
    if (layer->type != CLF_LAYER_CONSTANT && tensor->constant_data)
        return MALFORMED(error, "its output has constant data, but it is not a Constant");
    if (layer->type == CLF_LAYER_CONSTANT && !tensor->constant_data &&
        clf_tensor_elements(&tensor->info))
        return MALFORMED(error, "its output has no data");
    return CLF_OK;
}

static clf_status check_links(const clf_graph *graph, const clf_layer *layer, bool *written,
                              clf_error *error)
{
    TRY(check_counts(layer, error));
    for (uint32_t input = 0; input < layer->input_count; input++) {
        uint32_t tensor = layer->inputs[input];
        if (tensor >= graph->tensor_count)
            return MALFORMED(error, "it reads tensor %u of %u", tensor, graph->tensor_count);
        if (!written[tensor])
            return MALFORMED(error,
                             "it reads tensor %u, which no earlier layer writes; layers must be in "
                             "topological order, with no cycle",
                             tensor);
    }
    for (uint32_t output = 0; output < layer->output_count; output++) {
        uint32_t tensor = layer->outputs[output];
        if (tensor >= graph->tensor_count)
            return MALFORMED(error, "it writes tensor %u of %u", tensor, graph->tensor_count);
        if (written[tensor]) return MALFORMED(error, "tensor %u is written twice", tensor);
        written[tensor] = true;
        TRY(check_constant_data(layer, graph->tensors[tensor], error));
    }
    return CLF_OK;
}

static clf_status check_layers(const clf_graph *graph, bool *written, clf_error *error)
{
    for (uint32_t index = 0; index < graph->layer_count; index++) {
        const clf_layer *layer = graph->layers[index];
        if (!layer) return MALFORMED(error, "layer %u is NULL", index);
        TRY(CHECK_STRUCT(clf_layer, output_count, layer, error));
        clf_status status = check_links(graph, layer, written, error);
        if (status == CLF_OK) continue;
        name_layer_in_error(error, layer->type, layer->name, index);
        return status;
    }
    return CLF_OK;
}

clf_status clf_check_graph(const clf_graph *graph, clf_error *error)
{
    if (!graph) return MALFORMED(error, "the graph is NULL");
    TRY(CHECK_STRUCT(clf_graph, layers, graph, error));
    if (graph->reserved) return FAIL(error, CLF_UNSUPPORTED, "the graph sets its reserved field");
    if (graph->layer_count > CLF_MAX_LAYERS)
        return FAIL(error, CLF_UNSUPPORTED, "the graph has %u layers, above the limit of %d",
                    graph->layer_count, CLF_MAX_LAYERS);
    if ((graph->tensor_count && !graph->tensors) || (graph->layer_count && !graph->layers))
        return MALFORMED(error, "the graph's list of tensors or layers is NULL");
    for (uint32_t tensor = 0; tensor < graph->tensor_count; tensor++)
        TRY_IN(check_tensor(graph->tensors[tensor], error), error, "tensor %u", tensor);
    bool *written = calloc((size_t)graph->tensor_count + 1, sizeof *written);
    if (!written) return FAIL_OUT_OF_MEMORY(error);
    clf_status status = check_layers(graph, written, error);
    free(written);
    return status == CLF_OK ? check_symbols(graph, error) : status;
}
