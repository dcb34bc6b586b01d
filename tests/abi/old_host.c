// A host as ABI 1.0 allowed it, with no libclfuse: it fills every struct itself, with the sizes of
// the frozen headers. Usage: old_host PLUGIN.so. It prints softmax(x + bias), and what it was told.
#include <clfuse/extensions.h>

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

static clf_error error;

static void check(clf_status status)
{
    if (status == CLF_OK) return;
    fprintf(stderr, "%s\n", error.message);
    exit(1);
}

// Ones follow each struct, so a plugin that reads past its size sees what it cannot take for zero.
#define FENCED(Type, ...)                               \
    (&(struct {                                         \
          Type value;                                   \
          int64_t fence[4];                             \
      }){{sizeof(Type), __VA_ARGS__}, {-1, -1, -1, -1}} \
          .value)

#define TENSOR(...) FENCED(clf_tensor, .info = row, __VA_ARGS__)
#define READS(count, ...) .inputs = (uint32_t[]){__VA_ARGS__}, .input_count = (count)
#define WRITES(tensor) .outputs = (uint32_t[]){tensor}, .output_count = 1

static const clf_tensor_info row = {CLF_TYPE_FLOAT32, 1, .shape = {4}};

static clf_workload *optimize(const clf_backend_api *api, clf_backend *backend)
{
    const float bias[] = {1, 0, -1, -2};
    const clf_tensor *tensors[] = {TENSOR(.name = "x"), TENSOR(.constant_data = bias),
                                   TENSOR(.name = "sum"), TENSOR(.name = "y")};
    const clf_layer *layers[] = {
        FENCED(clf_layer, CLF_LAYER_INPUT, WRITES(0)),
        FENCED(clf_layer, CLF_LAYER_CONSTANT, WRITES(1)),
        FENCED(clf_layer, CLF_LAYER_ELEMENTWISE_BINARY, "sum",
               FENCED(clf_binary_descriptor, CLF_BINARY_ADD), READS(2, 0, 1), WRITES(2)),
        FENCED(clf_layer, CLF_LAYER_SOFTMAX, "y", FENCED(clf_softmax_descriptor, 1, -1),
               READS(1, 2), WRITES(3)),
        FENCED(clf_layer, CLF_LAYER_OUTPUT, READS(1, 3))};
    const clf_graph *graph = FENCED(clf_graph, 4, 5, .tensors = tensors, .layers = layers);
    const clf_optimization *optimization;
    check(api->optimize_subgraph(backend, graph, NULL, 0, &optimization, &error));
    if (optimization->substitution_count != 1 || optimization->untouched_count != 3) exit(1);
    clf_workload *workload = optimization->substitutions[0]->workload;
    api->destroy_optimization(optimization);
    return workload;
}

static void run(const clf_backend_api *api, clf_backend *backend, clf_workload *workload)
{
    clf_queue *queue;
    clf_execution *execution;
    clf_tensor_handle *x, *y;
    float values[] = {0, 1, 2, 3}, results[4];
    check(api->prepare_workload(workload, &error));
    check(api->create_queue(backend, &queue, &error));
    check(api->create_execution(workload, queue, &execution, &error));
    check(api->tensors->factories[0]->create(backend, &row, NULL, &x, &error));
    check(api->tensors->factories[0]->create(backend, &row, NULL, &y, &error));
    check(api->bind(execution, &x, 1, &y, 1, &error));
    check(api->tensors->copy_in(queue, x, values, &error));
    check(api->enqueue(execution, &error));
    check(api->tensors->copy_out(queue, y, results, &error));
    check(api->finish(queue, &error));
    printf("%.4f %.4f %.4f %.4f\n", results[0], results[1], results[2], results[3]);
    api->destroy_execution(execution);
    api->tensors->destroy(x);
    api->tensors->destroy(y);
    api->destroy_queue(queue);
}

int main(int argc, char **argv)
{
    void *library = argc == 2 ? dlopen(argv[1], RTLD_NOW | RTLD_LOCAL) : NULL;
    if (!library) return 2;
    const clf_backend_api *api =
        ((clf_backend_entry_function)dlsym(library, CLF_BACKEND_ENTRY_NAME))();
    if (api->abi_major != CLF_ABI_MAJOR || api->size < sizeof *api) return 1;

    clf_backend *backend;
    const clf_option option = {"precision", "fp32"};
    check(api->create_backend(FENCED(clf_backend_config, 1, &option), &backend, &error));
    clf_workload *workload = optimize(api, backend);
    run(api, backend, workload);
    const clf_plan_extension *plans = api->get_extension(CLF_EXTENSION_PLAN);
    if (plans) {
        const clf_workload_report *report;
        check(plans->describe(workload, &report, &error));
        printf("%u layers in %u kernel\n", report->kernels[0]->layer_count, report->kernel_count);
    }
    api->destroy_workload(workload);
    api->destroy_backend(backend);
    return 0;
}
