// `verify`: runs the conformance suite against one plugin.
#include "base/numbers.h"
#include "host-stub/cli/commands/commands.h"
#include "host-stub/cli/output/console.h"
#include "host-stub/verify/rig.h"

static Case (*const GROUPS[])(size_t index) = {contract_case, handle_case, workload_case,
                                               resizing_case, state_case,  answer_case};

static const char *const OUTCOME_NAMES[] = {
    [CASE_PASSED] = "passed", [CASE_FAILED] = "failed", [CASE_SKIPPED] = "skipped"};

static Outcome run_case(Job *job, Rig *rig, Case test)
{
    // The name goes out first, so that a crash in the plugin shows where it was.
    job_print(job, "%s ... ", test.name);
    fflush(stdout);
    clf_error reason = {""};
    Outcome outcome = rig_run(rig, test, &reason);
    job_print(job, "%s%s%s\n", OUTCOME_NAMES[outcome], *reason.message ? ": " : "", reason.message);
    json_begin_object(&job->json, NULL);
    json_string(&job->json, "name", test.name);
    json_string(&job->json, "outcome", OUTCOME_NAMES[outcome]);
    if (outcome != CASE_PASSED) json_string(&job->json, "reason", reason.message);
    json_end_object(&job->json);
    return outcome;
}

clf_status command_verify(Job *job, clf_error *error)
{
    const char *id = job->arguments->operand;
    clf_backend_config config;
    TRY(job_open_backends(job, error));
    TRY(job_backend_config(job, id, &config, error));
    const Backend *backend = job->session.backends;
    Rig rig = {&job->session, &config, backend->api, backend->object,
               .tolerance =
                   precision_is_reduced(job->arguments) ? REDUCED_TOLERANCE : FULL_TOLERANCE};
    TRY(session_blame(rig.session, backend, rig.api->create_queue(rig.backend, &rig.queue, error),
                      error));

    unsigned counts[COUNT_OF(OUTCOME_NAMES)] = {0};
    json_string(&job->json, "backend", id);
    json_string(&job->json, "device", backend_device_name(backend));
    json_begin_array(&job->json, "cases");
    for (size_t group = 0; group < COUNT_OF(GROUPS); group++)
        for (size_t i = 0; GROUPS[group](i).name; i++)
            counts[run_case(job, &rig, GROUPS[group](i))]++;
    json_end_array(&job->json);
    rig.api->destroy_queue(rig.queue);
    for (size_t i = 0; i < COUNT_OF(counts); i++)
        json_integer(&job->json, OUTCOME_NAMES[i], counts[i]);

    job_print(job, "%s: %u passed, %u failed, %u skipped\n", id, counts[CASE_PASSED],
              counts[CASE_FAILED], counts[CASE_SKIPPED]);
    if (counts[CASE_FAILED])
        error_write(&job->verdict, "%s breaks the ABI in %u case%s", id, counts[CASE_FAILED],
                    plural(counts[CASE_FAILED]));
    return CLF_OK;
}
