// Presents a parsed file as an OnnxGraph, which points into it.
#include "adapters/onnx/reader/file.h"

#include "adapters/onnx/graph/tied.h"
#include "adapters/onnx/reader/nodes.h"
#include "adapters/onnx/steps.h"

#include <stdlib.h>

typedef struct {
    Source source;
    OnnxFed fed;
    OnnxGraph graph;
} ModelFile;

static OnnxTensor read_declaration(Arena *arena, const Proto__Declaration *declaration)
{
    OnnxTensor tensor = {.name = declaration->name, .rank = ONNX_UNKNOWN_RANK};
    if (!declaration->type) return tensor;
    const Proto__TensorType *type = declaration->type->tensor;
    if (!type && declaration->type->base.n_unknown_fields) tensor.type = ONNX_NOT_A_TENSOR;
    if (!type) return tensor;
    tensor.type = type->element;
    if (!type->shape) return tensor;

    size_t rank = type->shape->n_extents;
    int64_t *shape = ARENA_NEW(arena, int64_t, rank);
    const char **names = ARENA_NEW(arena, const char *, rank);
    for (size_t axis = 0; axis < rank; axis++) {
        const Proto__Extent *extent = type->shape->extents[axis];
        shape[axis] = extent->has_value && extent->value >= 0 ? extent->value : CLF_UNKNOWN_EXTENT;
        names[axis] = extent->name && extent->name[0] ? extent->name : NULL;
    }
    return (OnnxTensor){tensor.name, tensor.type, (int32_t)rank, shape, names};
}

// Leaves out those whose names are in `skipped`.
static OnnxTensors read_declarations(Arena *arena, Proto__Declaration *const *declarations,
                                     size_t count, const Table *skipped)
{
    OnnxTensor *tensors = ARENA_NEW(arena, OnnxTensor, count);
    size_t kept = 0;
    for (size_t i = 0; i < count; i++)
        if (!table_get_named(skipped, declarations[i]->name))
            tensors[kept++] = read_declaration(arena, declarations[i]);
    return (OnnxTensors){tensors, kept};
}

// An initializer that is also listed as an input is that input's default. It stays a constant
// unless the host feeds it, since old exporters list every weight so. `names` gets the constants'
// names.
static OnnxTensors read_constants(ModelFile *file, const Proto__Graph *graph, Table *names)
{
    Table fed = {.arena = &file->source.arena};
    for (size_t i = 0; file->fed.is_fed && i < graph->n_inputs; i++) {
        const char *name = graph->inputs[i]->name;
        if (file->fed.is_fed(file->fed.context, name)) table_put_named(&fed, name, name);
    }
    size_t dense = graph->n_initializers, count = dense + graph->n_sparse_initializers, kept = 0;
    OnnxTensor *constants = ARENA_NEW(&file->source.arena, OnnxTensor, count);
    for (size_t i = 0; i < count; i++) {
        OnnxTensor tensor = i < dense
                                ? source_tensor(&file->source, graph->initializers[i])
                                : densify(&file->source, graph->sparse_initializers[i - dense]);
        if (table_get_named(&fed, tensor.name)) continue;
        table_put_named(names, tensor.name, tensor.name);
        constants[kept++] = tensor;
    }
    return (OnnxTensors){constants, kept};
}

static clf_status read_graph(void *context, clf_error *error)
{
    ModelFile *file = context;
    Arena *arena = &file->source.arena;
    const Proto__Model *model = (const Proto__Model *)file->source.message;
    const Proto__Graph *graph = model->graph;
    if (!graph)
        return FAIL(error, CLF_INVALID_ARGUMENT,
                    "not an ONNX model, or a truncated one: it has no graph");

    Table constant_names = {.arena = arena}, no_names = {0};
    OnnxTensors constants = read_constants(file, graph, &constant_names);
    Table opsets = read_opsets(arena, model->opsets, model->n_opsets);
    file->graph = (OnnxGraph){
        .inputs = read_declarations(arena, graph->inputs, graph->n_inputs, &constant_names),
        .outputs = read_declarations(arena, graph->outputs, graph->n_outputs, &no_names),
        .constants = constants,
        .inner = read_declarations(arena, graph->inner, graph->n_inner, &no_names),
        .nodes = read_nodes(&file->source, graph->nodes, graph->n_nodes, &opsets),
        .node_count = graph->n_nodes,
    };
    expand_functions(&file->source, model, &opsets, &file->graph);
    onnx_tie_tables(arena, &file->graph);
    file->graph.files = file->source.mappings;
    return CLF_OK;
}

static void close_model_file(void *context)
{
    ModelFile *file = context;
    source_close(&file->source);
    free(file);
}

static clf_status load_model(ModelFile *file, const char *path, OnnxModel **out_model,
                             clf_error *error)
{
    TRY(source_open(&file->source, path, &proto__model__descriptor, "model", error));
    TRY(arena_run(&file->source.arena, read_graph, file, error));
    TRY(onnx_model_create(&file->graph, out_model, error));
    (*out_model)->release = close_model_file;
    (*out_model)->owner = file;
    return CLF_OK;
}

clf_status onnx_read_model(const char *path, OnnxFed fed, OnnxModel **out_model, clf_error *error)
{
    *out_model = NULL;
    ModelFile *file = malloc(sizeof *file);
    if (!file) return FAIL_OUT_OF_MEMORY(error);
    file->fed = fed;
    clf_status status = load_model(file, path, out_model, error);
    if (status != CLF_OK) {
        close_model_file(file);
        error_prefix(error, "%s", path);
    }
    return status;
}

typedef struct {
    Source source;
    OnnxTensor tensor;
} TensorFile;

static clf_status read_tensor(void *context, clf_error *error)
{
    TensorFile *file = context;
    Proto__Tensor *tensor = (Proto__Tensor *)file->source.message;
    if (!tensor->type)
        return FAIL(error, CLF_INVALID_ARGUMENT, "not an ONNX tensor: it has no type");
    if (!onnx_type_size(tensor->type))
        return FAIL(error, CLF_UNSUPPORTED, "the tensor is %s, which is not supported",
                    onnx_type_name(tensor->type));
    if (tensor->n_shape > CLF_MAX_RANK)
        return FAIL(error, CLF_UNSUPPORTED, "the tensor has rank %zu, and the limit is %d",
                    tensor->n_shape, CLF_MAX_RANK);
    file->tensor = source_tensor(&file->source, tensor);
    return CLF_OK;
}

static clf_status load_tensor(TensorFile *file, const char *path, Arena *arena,
                              OnnxTensor *out_tensor, clf_error *error)
{
    TRY(source_open(&file->source, path, &proto__tensor__descriptor, "tensor", error));
    TRY(arena_run(&file->source.arena, read_tensor, file, error));
    const OnnxGraph *copy;
    TRY(onnx_graph_copy(arena, &(OnnxGraph){.constants = {&file->tensor, 1}}, &copy, error));
    *out_tensor = copy->constants.items[0];
    return CLF_OK;
}

clf_status onnx_read_tensor(const char *path, Arena *arena, OnnxTensor *out_tensor,
                            clf_error *error)
{
    TensorFile file;
    clf_status status = load_tensor(&file, path, arena, out_tensor, error);
    source_close(&file.source);
    if (status != CLF_OK) error_prefix(error, "%s", path);
    return status;
}
