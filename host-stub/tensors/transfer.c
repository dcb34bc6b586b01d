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
        TRY(tensor_create(arena, executor_output_info(executor, i), &outputs[i], error));
        TRY(executor_wait(executor, executor_download(executor, i, outputs[i].data, error), error));
    }
    return CLF_OK;
}

clf_status run_graph_once(const Session *session, const clf_graph *graph, const HostTensor *inputs,
                          Arena *arena, HostTensor **out_outputs, clf_error *error)
{
    Executable executable;
    Executor *executor = NULL;
    clf_status status = executable_create(session, graph, &executable, error);
    if (status == CLF_OK) status = executable_borrow(&executable, NULL, 0, &executor, error);
    if (status == CLF_OK) status = write_inputs(executor, inputs, error);
    if (status == CLF_OK) status = run_and_wait(executor, error);
    if (status == CLF_OK) status = read_outputs(executor, arena, out_outputs, error);
    executable_return(executor);
    executable_release(&executable);
    return status;
}
