/* A complete host: runs a ReLU on the backend named by its argument. */
#include <clfuse/builder.h>
#include <clfuse/registry.h>
#include <stdio.h>
#include <stdlib.h>

static clf_error error;

static void check(clf_status status)
{
    if (status == CLF_OK) return;
    fprintf(stderr, "%s\n", error.message);
    exit(1);
}

int main(int argc, char **argv)
{
    clf_registry *registry;
    check(clf_registry_create(NULL, 0, &registry, &error));
    const clf_plugin *plugin = clf_registry_find(registry, argc > 1 ? argv[1] : "ClFuse", &error);
    check(plugin ? CLF_OK : CLF_IO_ERROR);
    const clf_backend_api *api = plugin->api;
    clf_backend *backend;
    check(api->create_backend(NULL, &backend, &error));

    const clf_tensor_info info = {.type = CLF_TYPE_FLOAT32, .rank = 1, .shape = {4}};
    const clf_activation_descriptor relu = {.size = sizeof relu, .function = CLF_ACTIVATION_RELU};
    clf_builder *builder = clf_builder_create();
    uint32_t x = clf_builder_input(builder, "x", &info);
    uint32_t y = clf_builder_layer(builder, "relu", CLF_LAYER_ACTIVATION, &relu, &x, 1);
    clf_builder_output(builder, "y", y);
    const clf_graph *graph;
    check(clf_builder_graph(builder, &graph, &error));

    const clf_optimization *optimization;
    check(api->optimize_subgraph(backend, graph, NULL, 0, &optimization, &error));
    if (optimization->failed_count) { /* a larger host offers these to its next backend */
        fprintf(stderr, "%s\n", optimization->failed[0].reason);
        return 1;
    }
    clf_workload *workload = optimization->substitutions[0]->workload;
    api->destroy_optimization(optimization);
    clf_builder_destroy(builder);

    clf_queue *queue;
    clf_execution *execution;
    clf_tensor_handle *input, *output;
    check(api->prepare_workload(workload, &error));
    check(api->create_queue(backend, &queue, &error));
    check(api->create_execution(workload, queue, &execution, &error));
    check(api->tensors->factories[0]->create(backend, &info, NULL, &input, &error));
    check(api->tensors->factories[0]->create(backend, &info, NULL, &output, &error));
    check(api->bind(execution, &input, 1, &output, 1, &error));

    float values[4] = {-1, 2, -3, 4}, results[4];
    check(api->tensors->copy_in(queue, input, values, &error));
    check(api->enqueue(execution, &error));
    check(api->tensors->copy_out(queue, output, results, &error));
    check(api->finish(queue, &error));
    printf("%g %g %g %g\n", results[0], results[1], results[2], results[3]);

    api->destroy_execution(execution);
    api->tensors->destroy(input);
    api->tensors->destroy(output);
    api->destroy_queue(queue);
    api->destroy_workload(workload);
    api->destroy_backend(backend);
    clf_registry_destroy(registry);
    return 0;
}
