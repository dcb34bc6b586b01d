#include "adapters/session/executable.h"

clf_status executable_create(const Session *session, const clf_graph *graph,
                             Executable *out_executable, clf_error *error)
{
    *out_executable = (Executable){.lock = PTHREAD_MUTEX_INITIALIZER};
    return place_graph(session, graph, PLACE_AND_PREPARE, &out_executable->placement, error);
}

void executable_release(Executable *executable)
{
    for (Executor *executor; (executor = executable->idle_executors);) {
        executable->idle_executors = executor->next;
        executor_destroy(executor);
    }
    placement_release(&executable->placement);
}

bool executable_serves(const Executable *executable, const int64_t *values, uint32_t count)
{
    const Placement *placement = &executable->placement;
    if (!count) return true;
    if (count < placement->example.count) return false;
    if (placement_values_agree(placement, values, placement->example.items)) return true;
    for (size_t i = 0; i < placement->steps.count; i++) {
        const Step *step = &placement->steps.items[i];
        if (!backend_can_resize(step->backend) ||
            step->backend->api->can_resize(step->workload, values, count, NULL) != CLF_OK)
            return false;
    }
    return true;
}

clf_status executable_borrow(Executable *executable, const int64_t *values, uint32_t count,
                             Executor **out_executor, clf_error *error)
{
    const Placement *placement = &executable->placement;
    if (count && !placement_values_agree(placement, values, placement->example.items))
        return FAIL(error, CLF_UNSUPPORTED, "an executor keeps its graph's own shapes");
    pthread_mutex_lock(&executable->lock);
    *out_executor = executable->idle_executors;
    if (*out_executor) executable->idle_executors = (*out_executor)->next;
    pthread_mutex_unlock(&executable->lock);
    return *out_executor ? CLF_OK : executor_create(&executable->placement, out_executor, error);
}

void executable_return(Executable *executable, Executor *executor)
{
    if (executor->has_failed) {
        executor_destroy(executor);
        return;
    }
    pthread_mutex_lock(&executable->lock);
    executor->next = executable->idle_executors;
    executable->idle_executors = executor;
    pthread_mutex_unlock(&executable->lock);
}

static clf_status start_run(Executor *executor, const RunInput *inputs, OutputAllocator allocate,
                            void *context, clf_error *error)
{
    const Placement *placement = executor->placement;
    for (size_t i = 0; i < placement->inputs.count; i++)
        TRY(executor_upload(executor, i, inputs[i].data, error));
    TRY(executor_enqueue(executor, NULL, NULL, error));
    for (size_t i = 0; i < placement->outputs.count; i++) {
        const clf_tensor *tensor = placement->graph->tensors[placement->outputs.items[i]];
        void *data;
        TRY(allocate(context, i, &tensor->info, &data, error));
        TRY(executor_download(executor, i, data, error));
    }
    return CLF_OK;
}

clf_status executable_run(Executable *executable, const int64_t *values, uint32_t count,
                          const RunInput *inputs, OutputAllocator allocate, void *context,
                          clf_error *error)
{
    Executor *executor;
    TRY(executable_borrow(executable, values, count, &executor, error));
    clf_status status =
        executor_wait(executor, start_run(executor, inputs, allocate, context, error), error);
    executable_return(executable, executor);
    return status;
}
