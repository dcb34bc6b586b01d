#include "host-stub/verify/rig.h"

#include "adapters/session/placement.h"

#include <clfuse/rules.h>

#include <inttypes.h>

Held *hold(Rig *rig)
{
    Held *held = ARENA_NEW(&rig->arena, Held, 1);
    held->earlier = rig->held;
    return rig->held = held;
}

void let_go(Rig *rig, Held *held)
{
    const clf_backend_api *api = rig->api;
    for (uint32_t i = 0; held->optimization && i < held->optimization->substitution_count; i++)
        api->destroy_workload(held->optimization->substitutions[i]->workload);
    if (held->optimization) api->destroy_optimization(held->optimization);
    if (held->execution) api->destroy_execution(held->execution);
    if (held->workload) api->destroy_workload(held->workload);
    if (held->handle) api->tensors->destroy(held->handle);
    if (held->pool) api->tensors->destroy_pool(held->pool);
    if (held->queue) api->destroy_queue(held->queue);
    if (held->backend) api->destroy_backend(held->backend);
    clf_builder_destroy(held->builder);
    arena_release(&held->arena);
    *held = (Held){.earlier = held->earlier};
}

static clf_status attempt_case(void *context, clf_error *error)
{
    (void)error;
    Rig *rig = context;
    rig->test.run(rig);
    return CLF_OK;
}

Outcome rig_run(Rig *rig, Case test, clf_error *reason)
{
    rig->test = test;
    rig->skipped = false;
    *rig->error.message = '\0';
    clf_status status = arena_run(&rig->arena, attempt_case, rig, reason);
    rig->api->finish(rig->queue, NULL);
    for (; rig->held; rig->held = rig->held->earlier) let_go(rig, rig->held);
    arena_release(&rig->arena);
    return status == CLF_OK ? CASE_PASSED : rig->skipped ? CASE_SKIPPED : CASE_FAILED;
}

void expect_success(Rig *rig, clf_status status, const char *call)
{
    EXPECT(rig, status == CLF_OK, "%s gave status %d: %s", call, status, rig->error.message);
    *rig->error.message = '\0';
}

void expect_refusal(Rig *rig, clf_status status, clf_status wanted, const char *what)
{
    EXPECT(rig, status == wanted, "%s gave status %d, not %d", what, status, wanted);
    EXPECT(rig, *rig->error.message, "%s was refused with no reason", what);
    *rig->error.message = '\0';
}

clf_tensor_info float_vector(int64_t count)
{
    return (clf_tensor_info){CLF_TYPE_FLOAT32, 1, .shape = {count}};
}

float *pattern(Rig *rig, int64_t count, int seed)
{
    float *values = ARENA_NEW(&rig->arena, float, (size_t)count);
    for (int64_t i = 0; i < count; i++) values[i] = (float)((i * 37 + seed * 11) % 101 - 50);
    return values;
}

void expect_floats(Rig *rig, const float *actual, const float *expected, int64_t count,
                   const char *what)
{
    for (int64_t i = 0; i < count; i++)
        EXPECT(rig, actual[i] == expected[i], "%s: element %" PRId64 " is %g, not %g", what, i,
               actual[i], expected[i]);
}

clf_tensor_handle *make_handle(Rig *rig, clf_backend *backend, int64_t count)
{
    clf_tensor_info info = float_vector(count);
    Held *held = hold(rig);
    CALL(rig, rig->api->tensors->factories[0], create, backend, &info, NULL, &held->handle);
    return held->handle;
}

clf_tensor_handle *make_tensor(Rig *rig, clf_tensor_info info, const void *data)
{
    Held *held = hold(rig);
    CALL(rig, rig->api->tensors->factories[0], create, rig->backend, &info, NULL, &held->handle);
    if (data) CALL(rig, rig->api->tensors, copy_in, rig->queue, held->handle, data);
    CALL(rig, rig->api, finish, rig->queue);
    return held->handle;
}

void write_floats(Rig *rig, clf_tensor_handle *handle, const float *values)
{
    CALL(rig, rig->api->tensors, copy_in, rig->queue, handle, values);
    CALL(rig, rig->api, finish, rig->queue);
}

float *read_floats(Rig *rig, clf_tensor_handle *handle, int64_t count)
{
    float *values = ARENA_NEW(&rig->arena, float, (size_t)count);
    CALL(rig, rig->api->tensors, copy_out, rig->queue, handle, values);
    CALL(rig, rig->api, finish, rig->queue);
    return values;
}

const clf_graph *supported_graph(Rig *rig, clf_builder *builder)
{
    const clf_graph *graph;
    expect_success(rig, clf_builder_graph(builder, &graph, &rig->error), "building the graph");
    for (uint32_t i = 0; i < graph->layer_count; i++) {
        const clf_layer *layer = graph->layers[i];
        if (!layer_computes(layer)) continue;
        clf_tensor_info *infos = ARENA_NEW(&rig->arena, clf_tensor_info, layer->input_count + 2);
        uint32_t count = clf_query_infos(graph, i, infos);
        clf_status status = rig->api->is_layer_supported(
            rig->backend, layer->type, layer->descriptor, infos, count, &rig->error);
        if (status == CLF_OK) continue;
        clf_error reason = rig->error;
        expect_refusal(rig, status, CLF_UNSUPPORTED, "a well-formed layer");
        SKIP(rig, "it declines %s: %s", layer_type_name(layer), reason.message);
    }
    return graph;
}

uint32_t add_relu(clf_builder *builder, uint32_t x)
{
    clf_activation_descriptor relu = {sizeof relu, CLF_ACTIVATION_RELU};
    return clf_builder_layer(builder, "relu", CLF_LAYER_ACTIVATION, &relu, &x, 1);
}

uint32_t add_sum(clf_builder *builder, uint32_t x, uint32_t y)
{
    clf_binary_descriptor add = {sizeof add, CLF_BINARY_ADD};
    return clf_builder_layer(builder, "sum", CLF_LAYER_ELEMENTWISE_BINARY, &add, (uint32_t[]){x, y},
                             2);
}

clf_workload *only_workload(Rig *rig, clf_backend *backend, const clf_graph *graph)
{
    Held *held = hold(rig);
    CALL(rig, rig->api, optimize_subgraph, backend, graph, NULL, 0, &held->optimization);
    EXPECT(rig, held->optimization->substitution_count == 1 && !held->optimization->failed_count,
           "supported layers did not become one workload");
    held->workload = held->optimization->substitutions[0]->workload;
    rig->api->destroy_optimization(held->optimization);
    held->optimization = NULL;
    return held->workload;
}

clf_execution *execution_of(Rig *rig, clf_workload *workload, clf_queue *queue)
{
    CALL(rig, rig->api, prepare_workload, workload);
    Held *held = hold(rig);
    CALL(rig, rig->api, create_execution, workload, queue, &held->execution);
    return held->execution;
}
