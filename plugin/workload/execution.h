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
    int64_t *sizes, *spare_sizes; // by symbol
    bool is_resized;
    Dispatch *dispatches; // for each of the plan's launches
    size_t dispatch_count;
    size_t current_count;        // the first so many have the present arguments
    Port *ports;                 // the inputs, then the outputs
    clf_tensor_handle **handles; // for each port
    size_t input_count, port_count;

    Place *places; // for each of the plan's buffers
    uint64_t *serials;
    ScratchUser scratch;
    uint64_t scratch_moves; // as they were when the places were found
    cl_mem fault_flag;      // NULL unless a kernel takes it
    bool bound, has_run;
};

clf_status execution_create(clf_workload *workload, clf_queue *queue, clf_execution **out_execution,
                            clf_error *error);
void execution_destroy(clf_execution *execution);
clf_status execution_resize(clf_execution *execution, const int64_t *values, uint32_t count,
                            clf_error *error);
clf_status execution_bind(clf_execution *execution, clf_tensor_handle *const *inputs,
                          uint32_t input_count, clf_tensor_handle *const *outputs,
                          uint32_t output_count, clf_error *error);
clf_status execution_enqueue(clf_execution *execution, clf_error *error);
clf_status execution_profile(clf_execution *execution, clf_kernel_time *times, uint32_t time_count,
                             clf_error *error);

// Also follows the queue's scratch, if another execution has moved that.
clf_status execution_make_ready(clf_execution *execution, clf_error *error);

// With the execution's present arguments. Release the dispatch after a failure too.
clf_status execution_dispatch(const clf_execution *execution, const Launch *launch,
                              cl_program program, Dispatch *out_dispatch, clf_error *error);

// Enqueues these launches, and the ports' copies around them. With `times` it waits for them, and
// they need not be the execution's own.
clf_status execution_run(clf_execution *execution, const Dispatch *dispatches, size_t count,
                         LaunchTime *times, clf_error *error);
// Fills the scratch with NaN. New memory may well hold the right values, from an earlier execution.
clf_status execution_spoil_scratch(clf_execution *execution, clf_error *error);

#endif
