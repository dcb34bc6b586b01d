#include "tests/plugin/rig.h"

#include <stdio.h>
#include <string.h>

static void keep_message(void *user, uint32_t level, const char *message)
{
    Rig *rig = user;
    char *text = level <= CLF_LOG_WARNING ? rig->warnings : rig->log;
    size_t used = strlen(text);
    snprintf(text + used, sizeof rig->log - used, "%s\n", message);
}

static void count_progress(void *user, const char *task, uint32_t done, uint32_t total)
{
    if (*task && done == total) ((Rig *)user)->tasks_ended++;
}

clf_status rig_open(Rig *rig, const clf_backend_api *api, const clf_option *options,
                    clf_error *error)
{
    *rig = (Rig){.api = api};
    clf_backend_config config = {sizeof config, 0, options, rig, keep_message, count_progress};
    while (options && options[config.option_count].key) config.option_count++;
    return api->create_backend(&config, &rig->backend, error);
}

void rig_close(Rig *rig) { rig->api->destroy_backend(rig->backend); }

clf_status rig_handle(const Rig *rig, uint32_t memory, const clf_tensor_info *info, void *source,
                      clf_tensor_handle **out_handle, clf_error *error)
{
    const clf_tensor_api *tensors = rig->api->tensors;
    for (uint32_t i = 0; i < tensors->factory_count; i++)
        if (tensors->factories[i]->memory == memory)
            return tensors->factories[i]->create(rig->backend, info, source, out_handle, error);
    return FAIL(error, CLF_UNSUPPORTED, "there is no factory for memory %u", memory);
}

clf_status job_optimize(Job *job, clf_error *error)
{
    if (job->workload) return CLF_OK;
    const clf_backend_api *api = job->rig->api;
    const clf_optimization *parts;
    TRY(api->optimize_subgraph(job->rig->backend, job->sample->graph, NULL, 0, &parts, error));
    clf_status status = CLF_OK;
    if (parts->failed_count)
        status = FAIL(error, parts->failed[0].status, "%s", parts->failed[0].reason);
    else if (parts->substitution_count != 1)
        status = FAIL(error, CLF_UNSUPPORTED, "%u workloads", parts->substitution_count);
    else
        job->workload = parts->substitutions[0]->workload;
    for (uint32_t i = 0; status && i < parts->substitution_count; i++)
        api->destroy_workload(parts->substitutions[i]->workload);
    api->destroy_optimization(parts);
    return status;
}

clf_status job_prepare(Job *job, clf_error *error)
{
    TRY(job_optimize(job, error));
    return job->rig->api->prepare_workload(job->workload, error);
}

static uint32_t input_count(const Job *job) { return (uint32_t)job->sample->network.inputs.count; }

static Tensor *tensor_at(const Job *job, uint32_t index)
{
    return index < input_count(job) ? &job->sample->network.inputs.items[index]
                                    : &job->sample->actual[index - input_count(job)];
}

clf_status job_bind(Job *job, clf_error *error)
{
    const Rig *rig = job->rig;
    uint32_t inputs = input_count(job), outputs = (uint32_t)job->sample->output_count;
    TRY(job_prepare(job, error));
    if (!job->queue) TRY(rig->api->create_queue(rig->backend, &job->queue, error));
    if (!job->execution)
        TRY(rig->api->create_execution(job->workload, job->queue, &job->execution, error));
    for (uint32_t i = 0; i < inputs + outputs; i++)
        if (!job->handles[i])
            TRY(rig_handle(rig, CLF_MEMORY_DEVICE, &tensor_at(job, i)->info, NULL, &job->handles[i],
                           error));
    return rig->api->bind(job->execution, job->handles, inputs, job->handles + inputs, outputs,
                          error);
}

clf_status job_run(Job *job, clf_error *error)
{
    const clf_backend_api *api = job->rig->api;
    TRY(job_bind(job, error));
    uint32_t i = 0;
    for (; i < input_count(job); i++)
        TRY(api->tensors->copy_in(job->queue, job->handles[i], tensor_at(job, i)->data, error));
    TRY(api->enqueue(job->execution, error));
    for (; i < input_count(job) + job->sample->output_count; i++)
        TRY(api->tensors->copy_out(job->queue, job->handles[i], tensor_at(job, i)->data, error));
    return api->finish(job->queue, error);
}

clf_status job_check(Job *job, clf_error *error)
{
    TRY(job_run(job, error));
    return sample_check(job->sample, error);
}

void job_close(Job *job)
{
    const clf_backend_api *api = job->rig->api;
    api->destroy_execution(job->execution);
    api->destroy_queue(job->queue);
    for (size_t i = 0; i < COUNT_OF(job->handles); i++) api->tensors->destroy(job->handles[i]);
    api->destroy_workload(job->workload);
}

const clf_workload_report *job_report(const Job *job)
{
    const clf_plan_extension *plans = job->rig->api->get_extension(CLF_EXTENSION_PLAN);
    const clf_workload_report *report;
    return plans->describe(job->workload, &report, NULL) ? NULL : report;
}

clf_status rig_check(const Rig *rig, Sample *sample, uint32_t *out_programs_built, clf_error *error)
{
    Job job = {rig, sample};
    clf_status status = job_check(&job, error);
    if (!status && out_programs_built) *out_programs_built = job_report(&job)->programs_built;
    job_close(&job);
    return status;
}
