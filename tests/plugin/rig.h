// A small host, whose steps a test can take one at a time. It allocates nothing and asserts
// nothing, so that it also serves where the plugin is made to fail.
#ifndef CLFUSE_TESTS_PLUGIN_RIG_H
#define CLFUSE_TESTS_PLUGIN_RIG_H

#include "tests/plugin/samples.h"

#include <clfuse/extensions.h>

// A backend, and what it has said. It must not move while it is open.
typedef struct {
    const clf_backend_api *api;
    clf_backend *backend;
    char log[8192], warnings[8192];
    uint32_t tasks_ended;
} Rig;

// OPTIONS({"fusion", "off"}); NULL is none.
#define OPTIONS(...) ((const clf_option[]){__VA_ARGS__, {0}})

// Close it after a failure too.
clf_status rig_open(Rig *rig, const clf_backend_api *api, const clf_option *options,
                    clf_error *error);
void rig_close(Rig *rig);

// `memory` is one of CLF_MEMORY_*.
clf_status rig_handle(const Rig *rig, uint32_t memory, const clf_tensor_info *info, void *source,
                      clf_tensor_handle **out_handle, clf_error *error);

// A sample as one workload. Start it as (Job){rig, sample}, and close it in any case.
typedef struct {
    const Rig *rig;
    Sample *sample;
    clf_workload *workload;
    clf_queue *queue;
    clf_execution *execution;
    clf_tensor_handle *handles[512]; // the inputs, then the outputs
} Job;

// Each of these four takes the steps before it that were not taken, and keeps the handles and the
// queue that the test has put in.
clf_status job_optimize(Job *job, clf_error *error);
clf_status job_prepare(Job *job, clf_error *error);
clf_status job_bind(Job *job, clf_error *error);
// Copies the inputs in, runs, and copies the outputs to the sample's actual results.
clf_status job_run(Job *job, clf_error *error);
// Runs, and compares with the expected results.
clf_status job_check(Job *job, clf_error *error);
void job_close(Job *job);

// NULL if that failed.
const clf_workload_report *job_report(const Job *job);

// A whole job, checked. The count may be NULL.
clf_status rig_check(const Rig *rig, Sample *sample, uint32_t *out_programs_built,
                     clf_error *error);

#endif
