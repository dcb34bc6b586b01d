// An execution: a workload's launches, with their arguments set, on one queue.
#ifndef CLFUSE_PLUGIN_WORKLOAD_EXECUTION_H
#define CLFUSE_PLUGIN_WORKLOAD_EXECUTION_H

#include <clfuse/extensions.h>

clf_status execution_create(clf_workload *workload, clf_queue *queue, clf_execution **out_execution,
                            clf_error *error);
void execution_destroy(clf_execution *execution);
clf_status execution_bind(clf_execution *execution, clf_tensor_handle *const *inputs,
                          uint32_t input_count, clf_tensor_handle *const *outputs,
                          uint32_t output_count, clf_error *error);
clf_status execution_enqueue(clf_execution *execution, clf_error *error);
clf_status execution_profile(clf_execution *execution, clf_kernel_time *times, uint32_t time_count,
                             clf_error *error);

// What a bound execution runs, where, and on which handles.
typedef struct {
    const clf_workload *workload;
    clf_queue *queue;
    clf_tensor_handle *const *inputs, *const *outputs;
} Binding;

clf_status execution_binding(const clf_execution *execution, Binding *out_binding,
                             clf_error *error);
// Fills the scratch with NaN. New memory may well hold the right values, from an earlier execution.
clf_status execution_spoil_scratch(clf_execution *execution, clf_error *error);

#endif
