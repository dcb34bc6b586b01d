/* A minimal plugin, with the id "Tiny". It runs ReLU on float32 in host memory. */
#include <clfuse/partition.h>
#include <clfuse/rules.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct clf_workload {
    const clf_subgraph *subgraph;
};
struct clf_execution {
    const clf_graph *graph;
    char *data[];
}; /* by layer */
struct clf_tensor_handle {
    char *data;
    size_t bytes;
    _Alignas(8) char own[];
};
struct clf_tensor_pool {
    uint64_t bytes;
};
static char stateless; /* stands for any backend or queue */

static clf_status fail(clf_error *error, clf_status status, const char *reason)
{
    if (error) snprintf(error->message, sizeof error->message, "%s", reason);
    return status;
}
#define NEW(pointer, extra_bytes)                                    \
    if (!((pointer) = calloc(1, sizeof *(pointer) + (extra_bytes)))) \
    return fail(error, CLF_OUT_OF_MEMORY, "out of memory")

static const void *get_extension(const char *name) { return NULL; }
static clf_status create_backend(const clf_backend_config *config, clf_backend **out,
                                 clf_error *error)
{
    *out = (clf_backend *)&stateless;
    if (!config || !config->option_count) return CLF_OK;
    return fail(error, CLF_INVALID_ARGUMENT, config->options[0].key);
}
static void destroy_backend(clf_backend *backend) {}
static clf_status create_queue(clf_backend *backend, clf_queue **out, clf_error *error)
{
    *out = (clf_queue *)&stateless;
    return CLF_OK;
}
static void destroy_queue(clf_queue *queue) {}
static clf_status finish(clf_queue *queue, clf_error *error) { return CLF_OK; }

/* Layers and workloads. libclfuse checks the graph, groups its layers and copies each group. */
static clf_status supports(clf_backend *backend, clf_layer_type type, const void *descriptor,
                           const clf_tensor_info *infos, uint32_t count, clf_error *reason)
{
    clf_descriptor read;
    clf_status status = clf_check_layer(type, descriptor, infos, count, reason);
    if (status != CLF_OK || type <= CLF_LAYER_CONSTANT) return status;
    clf_read_descriptor(type, descriptor, &read, NULL);
    if (type == CLF_LAYER_ACTIVATION && read.activation.function == CLF_ACTIVATION_RELU &&
        infos->type == CLF_TYPE_FLOAT32)
        return CLF_OK;
    return fail(reason, CLF_UNSUPPORTED, "Tiny runs only ReLU on float32");
}
static clf_status create_workload(clf_backend *backend, const clf_subgraph *subgraph,
                                  clf_workload **out, clf_error *error)
{
    NEW(*out, 0);
    (*out)->subgraph = subgraph;
    return CLF_OK;
}
static clf_status prepare(clf_workload *workload, clf_error *error) { return CLF_OK; }
static void destroy_workload(clf_workload *workload)
{
    if (workload) clf_subgraph_destroy(workload->subgraph);
    free(workload);
}
static clf_status optimize(clf_backend *backend, const clf_graph *graph, const uint32_t *layers,
                           uint32_t count, const clf_optimization **out, clf_error *error)
{
    clf_partitioner steps = {sizeof steps, 0, supports, create_workload, destroy_workload};
    return clf_partition(&steps, backend, graph, layers, count, out, error);
}

/* Executions. A ReLU of a ReLU changes nothing, so each output is the ReLU of its source. */
static clf_status create_execution(clf_workload *workload, clf_queue *queue, clf_execution **out,
                                   clf_error *error)
{
    const clf_graph *graph = workload->subgraph->graph;
    NEW(*out, graph->layer_count * sizeof(char *));
    (*out)->graph = graph;
    return CLF_OK;
}
static void destroy_execution(clf_execution *execution) { free(execution); }
static clf_status bind(clf_execution *run, clf_tensor_handle *const *inputs, uint32_t input_count,
                       clf_tensor_handle *const *outputs, uint32_t output_count, clf_error *error)
{
    for (uint32_t i = 0; i < run->graph->layer_count; i++) {
        const clf_layer *layer = run->graph->layers[i];
        if (layer->type == CLF_LAYER_INPUT)
            run->data[i] = (*inputs++)->data;
        else if (layer->type == CLF_LAYER_OUTPUT)
            run->data[i] = (*outputs++)->data;
        else if (layer->type == CLF_LAYER_CONSTANT)
            run->data[i] = (char *)run->graph->tensors[i]->constant_data;
        else
            run->data[i] = run->data[layer->inputs[0]];
    }
    return CLF_OK;
}
static clf_status enqueue(clf_execution *run, clf_error *error)
{
    for (uint32_t i = 0; i < run->graph->layer_count; i++) {
        if (run->graph->layers[i]->type != CLF_LAYER_OUTPUT) continue;
        uint32_t x = run->graph->layers[i]->inputs[0];
        for (size_t at = 0; at < clf_tensor_bytes(&run->graph->tensors[x]->info); at += 4) {
            float value;
            memcpy(&value, run->data[x] + at, 4);
            memcpy(run->data[i] + at, &(float){value < 0 ? 0 : value}, 4);
        }
    }
    return CLF_OK;
}

/* Tensor handles. A pool may overlap its handles, but need not. */
static clf_status create(clf_backend *backend, const clf_tensor_info *info, void *source,
                         clf_tensor_handle **out, clf_error *error)
{
    NEW(*out, clf_tensor_bytes(info));
    **out = (clf_tensor_handle){(*out)->own, clf_tensor_bytes(info)};
    return CLF_OK;
}
static clf_status view(clf_tensor_handle *parent, const clf_tensor_info *info, int64_t first,
                       clf_tensor_handle **out, clf_error *error)
{
    NEW(*out, 0);
    char *data = parent->data + first * clf_data_type_size(info->type);
    **out = (clf_tensor_handle){data, clf_tensor_bytes(info)};
    return CLF_OK;
}
static void destroy(clf_tensor_handle *handle) { free(handle); }
static clf_status copy_in(clf_queue *queue, clf_tensor_handle *to, const void *from, clf_error *e)
{
    memcpy(to->data, from, to->bytes);
    return CLF_OK;
}
static clf_status copy_out(clf_queue *queue, clf_tensor_handle *from, void *to, clf_error *error)
{
    memcpy(to, from->data, from->bytes);
    return CLF_OK;
}
static clf_status map(clf_queue *queue, clf_tensor_handle *handle, uint32_t access, void **out,
                      clf_error *error)
{
    *out = handle->data;
    return CLF_OK;
}
static clf_status unmap(clf_queue *queue, clf_tensor_handle *handle, clf_error *error)
{
    return CLF_OK;
}
static clf_status create_pool(clf_backend *backend, clf_tensor_pool **out, clf_error *error)
{
    NEW(*out, 0);
    return CLF_OK;
}
static clf_status manage(clf_tensor_pool *pool, const clf_tensor_info *info, uint32_t first_step,
                         uint32_t last_step, clf_tensor_handle **out, clf_error *error)
{
    pool->bytes += clf_tensor_bytes(info);
    return create(NULL, info, NULL, out, error);
}
static clf_status commit(clf_tensor_pool *pool, uint64_t *out_bytes, clf_error *error)
{
    if (out_bytes) *out_bytes = pool->bytes;
    return CLF_OK;
}
static void destroy_pool(clf_tensor_pool *pool) { free(pool); }

const clf_backend_api *clf_backend_entry(void)
{
    static const clf_tensor_factory memory = {sizeof memory, CLF_MEMORY_DEVICE, "Tiny", create};
    static const clf_tensor_factory *const factories[] = {&memory};
    static const clf_tensor_api tensors = {
        sizeof tensors, 1,           factories, view,   destroy,     copy_in, copy_out, map,
        unmap,          create_pool, manage,    commit, destroy_pool};
    static const clf_backend_api api = {
        sizeof api,       CLF_ABI_MAJOR,     CLF_ABI_MINOR, "Tiny",        get_extension,
        create_backend,   destroy_backend,   supports,      optimize,      clf_partition_destroy,
        prepare,          destroy_workload,  create_queue,  destroy_queue, finish,
        create_execution, destroy_execution, bind,          enqueue,       &tensors};
    return &api;
}
