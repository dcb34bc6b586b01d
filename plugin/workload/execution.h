// An execution: a workload's launches, with their arguments set, on one queue.
#ifndef CLFUSE_PLUGIN_WORKLOAD_EXECUTION_H
#define CLFUSE_PLUGIN_WORKLOAD_EXECUTION_H

#include "plugin/backend/queue.h"
#include "plugin/workload/port.h"
#include "plugin/workload/workload.h"

struct clf_execution {
    const clf_workload *workload;
    clf_queue *queue;
    Arena arena;
    Operands operands;    // with no memory for the ports
    Dispatch *dispatches; // for each of the plan's launches
    size_t dispatch_count;
    Port *ports;                 // the inputs, then the outputs
    clf_tensor_handle **handles; // for each port
    size_t input_count, port_count;
    Block *blocks; // the plan's scratch, then each port's staging
    size_t block_count;
    bool takes_fault_flag, bound, has_run;
};

clf_status execution_create(clf_workload *workload, clf_queue *queue, clf_execution **out_execution,
                            clf_error *error);
void execution_destroy(clf_execution *execution);
clf_status execution_bind(clf_execution *execution, clf_tensor_handle *const *inputs,
                          uint32_t input_count, clf_tensor_handle *const *outputs,
                          uint32_t output_count, clf_error *error);
clf_status execution_enqueue(clf_execution *execution, clf_error *error);
clf_status execution_profile(clf_execution *execution, clf_kernel_time *times, uint32_t time_count,
                             clf_error *error);

clf_status execution_check_bound(const clf_execution *execution, clf_error *error);

// Sets all the arguments but the ports. Release the dispatch after a failure too.
clf_status execution_dispatch(const clf_execution *execution, const Launch *launch,
                              cl_program program, Dispatch *out_dispatch, clf_error *error);
// NULL if the argument is neither an input nor an output.
Port *execution_port(const clf_execution *execution, const Argument *argument);

// Enqueues these launches, and the ports' copies around them. With `times`, it waits for them.
clf_status execution_run(clf_execution *execution, const Dispatch *dispatches, size_t count,
                         LaunchTime *times, clf_error *error);
// Fills the scratch with NaN. New memory may well hold the right values, from an earlier execution.
clf_status execution_spoil_scratch(clf_execution *execution, clf_error *error);

#endif
