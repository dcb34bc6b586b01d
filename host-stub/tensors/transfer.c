#include "host-stub/tensors/transfer.h"

clf_status write_inputs(Executor *executor, const HostTensor *inputs, clf_error *error)
{
    clf_status status = CLF_OK;
    for (size_t i = 0; status == CLF_OK && i < executor->placement->inputs.count; i++)
        status = executor_upload(executor, i, inputs[i].data, error);
    return executor_wait(executor, status, error);
}

clf_status run_and_wait(Executor *executor, clf_error *error)
{
    return executor_wait(executor, executor_enqueue(executor, NULL, NULL, error), error);
}

clf_status read_outputs(Executor *executor, Arena *arena, HostTensor **out_outputs,
                        clf_error *error)
{
    const Placement *placement = executor->placement;
    HostTensor *outputs = *out_outputs = ARENA_NEW(arena, HostTensor, placement->outputs.count);
    if (!outputs) return FAIL_OUT_OF_MEMORY(error);
    for (size_t i = 0; i < placement->outputs.count; i++) {
        const clf_tensor *tensor = placement->graph->tensors[placement->outputs.items[i]];
        TRY(tensor_create(arena, &tensor->info, &outputs[i], error));
        TRY(executor_wait(executor, executor_download(executor, i, outputs[i].data, error), error));
    }
    return CLF_OK;
}

clf_status run_graph_once(const Session *session, const clf_graph *graph, const HostTensor *inputs,
                          Arena *arena, HostTensor **out_outputs, clf_error *error)
{
    Placement placement;
    Executor *executor = NULL;
    clf_status status = place_graph(session, graph, PLACE_AND_PREPARE, &placement, error);
    if (status == CLF_OK) status = executor_create(&placement, &executor, error);
    if (status == CLF_OK) status = write_inputs(executor, inputs, error);
    if (status == CLF_OK) status = run_and_wait(executor, error);
    if (status == CLF_OK) status = read_outputs(executor, arena, out_outputs, error);
    executor_destroy(executor);
    placement_release(&placement);
    return status;
}
