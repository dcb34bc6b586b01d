// The graph builder: checks each layer against the rules, and remembers the first failure.
#include "abi/graph_draft.h"
#include "abi/rules/layer_types.h"

#include <clfuse/builder.h>
#include <clfuse/rules.h>

#include <stdlib.h>

struct clf_builder {
    Arena arena;
    GraphDraft draft;
    ARRAY(clf_tensor_info) input_infos; // reused by each layer
    clf_status status;
    clf_error error;
};

// A layer as the caller gave it.
typedef struct {
    clf_layer layer;
    clf_tensor output;
    const clf_tensor_info *given_info; // of an Input or a Constant
    clf_builder *builder;
} LayerRequest;

clf_builder *clf_builder_create(void)
{
    clf_builder *builder = calloc(1, sizeof *builder);
    if (builder) builder->draft.arena = &builder->arena;
    return builder;
}

void clf_builder_destroy(clf_builder *builder)
{
    if (!builder) return;
    arena_release(&builder->arena);
    free(builder);
}

static clf_status gather_input_infos(clf_builder *builder, const clf_layer *layer, clf_error *error)
{
    if (layer->input_count && !layer->inputs) return MALFORMED(error, "its inputs are NULL");
    builder->input_infos.count = 0;
    for (uint32_t input = 0; input < layer->input_count; input++) {
        uint32_t tensor = layer->inputs[input];
        if (tensor >= builder->draft.tensors.count)
            return MALFORMED(error, "input %u is not a tensor of this graph", input);
        ARRAY_PUSH(&builder->arena, &builder->input_infos, *clf_builder_info(builder, tensor));
    }
    return CLF_OK;
}

static clf_status find_output_info(LayerRequest *request, clf_error *error)
{
    const clf_layer *layer = &request->layer;
    clf_tensor_info *info = &request->output.info;
    if (!is_boundary_layer(layer->type))
        return clf_infer_output(layer->type, layer->descriptor, request->builder->input_infos.items,
                                layer->input_count, info, error);
    uint32_t input_count = layer->type == CLF_LAYER_OUTPUT;
    if (layer->input_count != input_count)
        return MALFORMED(error, "it takes %u input(s), not %u", input_count, layer->input_count);
    if (layer->type == CLF_LAYER_OUTPUT) return CLF_OK;
    TRY(check_partial_info(request->given_info, error));
    *info =
        (clf_tensor_info){.type = request->given_info->type, .flags = request->given_info->flags};
    append_axes(info, request->given_info, 0, request->given_info->rank);
    return CLF_OK;
}

static clf_status add_checked_layer(void *context, clf_error *error)
{
    LayerRequest *request = context;
    GraphDraft *draft = &request->builder->draft;
    if (draft->layers.count == CLF_MAX_LAYERS)
        return FAIL(error, CLF_UNSUPPORTED, "the graph is above the limit of %d layers",
                    CLF_MAX_LAYERS);
    clf_descriptor descriptor;
    clf_layer layer = request->layer;
    TRY(clf_read_descriptor(layer.type, layer.descriptor, &descriptor, error));
    TRY(gather_input_infos(request->builder, &layer, error));
    TRY(find_output_info(request, error));
    layer.descriptor = &descriptor;
    request->output.name = layer.name;
    draft_add_layer(draft, &layer, layer.type == CLF_LAYER_OUTPUT ? NULL : &request->output);
    return CLF_OK;
}

static uint32_t add_layer(clf_builder *builder, LayerRequest request)
{
    if (!builder || builder->status != CLF_OK) return CLF_NO_TENSOR;
    uint32_t tensor = (uint32_t)builder->draft.tensors.count;
    request.builder = builder;
    builder->status = arena_run(&builder->arena, add_checked_layer, &request, &builder->error);
    if (builder->status != CLF_OK)
        name_layer_in_error(&builder->error, request.layer.type, request.layer.name,
                            (uint32_t)builder->draft.layers.count);
    return builder->status == CLF_OK && request.layer.type != CLF_LAYER_OUTPUT ? tensor
                                                                               : CLF_NO_TENSOR;
}

uint32_t clf_builder_input(clf_builder *builder, const char *name, const clf_tensor_info *info)
{
    return add_layer(builder, (LayerRequest){.layer = {.type = CLF_LAYER_INPUT, .name = name},
                                             .given_info = info});
}

uint32_t clf_builder_constant(clf_builder *builder, const char *name, const clf_tensor_info *info,
                              const void *data, uint64_t id)
{
    clf_layer layer = {.type = CLF_LAYER_CONSTANT, .name = name};
    clf_tensor output = {
        .constant_lifetime = CLF_LIFETIME_WORKLOAD, .constant_data = data, .constant_id = id};
    return add_layer(builder, (LayerRequest){layer, output, info});
}

uint32_t clf_builder_layer(clf_builder *builder, const char *name, clf_layer_type type,
                           const void *descriptor, const uint32_t *inputs, uint32_t input_count)
{
    clf_layer layer = {.type = type,
                       .name = name,
                       .descriptor = descriptor,
                       .inputs = inputs,
                       .input_count = input_count};
    return add_layer(builder, (LayerRequest){layer});
}

uint32_t clf_builder_cast(clf_builder *builder, const char *name, uint32_t input,
                          clf_data_type type)
{
    clf_layer layer = {.type = CLF_LAYER_CAST, .name = name, .inputs = &input, .input_count = 1};
    return add_layer(builder, (LayerRequest){layer, {.info.type = type}});
}

void clf_builder_output(clf_builder *builder, const char *name, uint32_t tensor)
{
    clf_builder_layer(builder, name, CLF_LAYER_OUTPUT, NULL, &tensor, 1);
}

// NULL after a failure.
static clf_tensor *tensor_to_change(clf_builder *builder, uint32_t tensor)
{
    if (!builder || builder->status != CLF_OK) return NULL;
    if (tensor < builder->draft.tensors.count) return builder->draft.tensors.items[tensor];
    builder->status = MALFORMED(&builder->error, "%u is not a tensor of this graph", tensor);
    return NULL;
}

void clf_builder_set_varying(clf_builder *builder, uint32_t tensor, uint32_t varying)
{
    clf_tensor *changed = tensor_to_change(builder, tensor);
    if (changed) changed->info.varying = varying & ((1U << changed->info.rank) - 1);
}

void clf_builder_set_symbols(clf_builder *builder, uint32_t tensor, const clf_symbol *symbols)
{
    clf_tensor *changed = tensor_to_change(builder, tensor);
    for (uint32_t axis = 0; changed && axis < changed->info.rank; axis++)
        changed->symbols[axis] = symbols[axis];
}

const clf_tensor_info *clf_builder_info(const clf_builder *builder, uint32_t tensor)
{
    static const clf_tensor_info none;
    if (!builder || tensor >= builder->draft.tensors.count) return &none;
    return &builder->draft.tensors.items[tensor]->info;
}

clf_status clf_builder_graph(clf_builder *builder, const clf_graph **out_graph, clf_error *error)
{
    *out_graph = NULL;
    if (!builder) return FAIL_OUT_OF_MEMORY(error);
    if (builder->status != CLF_OK)
        return FAIL(error, builder->status, "%s", builder->error.message);
    *out_graph = draft_graph(&builder->draft);
    return CLF_OK;
}
