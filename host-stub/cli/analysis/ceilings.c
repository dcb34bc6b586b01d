// Measures the best rates that a backend reaches, on two graphs that suit it perfectly.
#include "host-stub/cli/analysis/analysis.h"

#include "host-stub/cli/job/inputs.h"
#include "host-stub/tensors/transfer.h"

#include <clfuse/builder.h>

// The sides of square matrices. Those that are streamed must not fit in a cache.
enum { GPU_STREAM = 8192, GPU_PRODUCT = 4096, CPU_STREAM = 4096, CPU_PRODUCT = 512 };

static const TimingBudget BUDGET = {.warm_up_ms = 50, .duration_ms = 100};

typedef struct {
    Session session; // borrows the backend that is measured
    Arena arena;
    clf_builder *builder;
    Executable executable;
    Executor *executor;
} CeilingTest;

static clf_status time_layer(CeilingTest *probe, clf_layer_type type, const clf_tensor_info *info,
                             double *out_ms, clf_error *error)
{
    HostTensor data;
    TRY(tensor_create(&probe->arena, info, &data, error));
    fill_randomly(&data, 0);

    bool is_product = type == CLF_LAYER_BATCH_MATMUL;
    clf_descriptor descriptor = {.batch_matmul.size = sizeof descriptor.batch_matmul};
    if (!is_product)
        descriptor.activation =
            (clf_activation_descriptor){sizeof descriptor.activation, CLF_ACTIVATION_RELU};
    clf_builder *builder = probe->builder;
    uint32_t inputs[2] = {clf_builder_input(builder, "x", info)};
    if (is_product) inputs[1] = clf_builder_constant(builder, "weights", info, data.data, 0);
    uint32_t result =
        clf_builder_layer(builder, "ceiling", type, &descriptor, inputs, is_product ? 2 : 1);
    clf_builder_output(builder, "y", result);

    const clf_graph *graph;
    Timing timing;
    TRY(clf_builder_graph(builder, &graph, error));
    TRY(executable_create(&probe->session, graph, &probe->executable, error));
    TRY(executable_borrow(&probe->executable, NULL, 0, &probe->executor, error));
    TRY(write_inputs(probe->executor, &data, error));
    TRY(time_runs(probe->executor, BUDGET, &probe->arena, &timing, error));
    *out_ms = timing.fastest_ms;
    return CLF_OK;
}

static clf_status measure(const Backend *backend, clf_layer_type type, const clf_tensor_info *info,
                          double *out_ms, clf_error *error)
{
    CeilingTest probe = {.session = {{*backend}, 1}, .builder = clf_builder_create()};
    WorkerPool workers = worker_pool_start(probe.session.backends);
    probe.session.workers = &workers;
    clf_status status = time_layer(&probe, type, info, out_ms, error);
    executable_return(probe.executor);
    executable_release(&probe.executable);
    worker_pool_release(&workers);
    clf_builder_destroy(probe.builder);
    arena_release(&probe.arena);
    return status;
}

clf_status measure_ceilings(const Backend *backend, clf_data_type type, Ceilings *out_ceilings,
                            clf_error *error)
{
    bool is_gpu = backend->device && backend->device->kind == CLF_DEVICE_GPU;
    int64_t long_side = is_gpu ? GPU_STREAM : CPU_STREAM, side = is_gpu ? GPU_PRODUCT : CPU_PRODUCT;
    clf_tensor_info stream = {CLF_TYPE_FLOAT32, 2, .shape = {long_side, long_side}};
    clf_tensor_info matrix = {type, 2, .shape = {side, side}};
    double stream_ms, product_ms;
    TRY(measure(backend, CLF_LAYER_ACTIVATION, &stream, &stream_ms, error));
    TRY(measure(backend, CLF_LAYER_BATCH_MATMUL, &matrix, &product_ms, error));
    out_ceilings->gigabytes_per_second = 2 * (double)clf_tensor_bytes(&stream) / stream_ms / 1e6;
    out_ceilings->teraflops = 2 * (double)(side * side * side) / product_ms / 1e9;
    return CLF_OK;
}
