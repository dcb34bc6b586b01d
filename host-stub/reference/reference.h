// CpuRef: the backend that every other is compared with, and that runs what they decline. All work
// is done by the call that enqueues it, so a queue only remembers an error for `finish`.
#ifndef CLFUSE_REFERENCE_REFERENCE_H
#define CLFUSE_REFERENCE_REFERENCE_H

#include "host-stub/reference/shapes.h"

#include <clfuse/partition.h>

#include <stdbool.h>

#define MISUSE(error, ...) FAIL(error, CLF_INVALID_ARGUMENT, __VA_ARGS__)
#define REQUIRE(argument, error)                                        \
    do {                                                                \
        if (!(argument)) return MISUSE(error, "%s is NULL", #argument); \
    } while (0)

struct clf_backend {
    uint64_t disabled_layers; // a bit for each layer type
};

struct clf_workload {
    clf_backend *backend;
    const clf_subgraph *subgraph;
    Arena arena;
    // Set by preparing.
    bool prepared;
    ARRAY(uint32_t) ports; // the tensors of the inputs, then those of the outputs
    uint32_t *read_counts; // by tensor
    uint32_t input_count, most_inputs;
};

struct clf_queue {
    clf_backend *backend;
    clf_status status;
    clf_error error;
};

struct clf_tensor_handle {
    clf_backend *backend;
    clf_tensor_info info;
    // The elements lie `offset` bytes into either `memory` or an item of a pool.
    char *memory;
    const clf_tensor_pool *pool;
    size_t item, offset;
    bool owns_memory, is_view, mapped;
};

// handles.c
extern const clf_tensor_api reference_tensor_api;
// Fails for NULL, for another backend's handle, and before a managed handle's pool is committed.
clf_status handle_data(const clf_backend *backend, const clf_tensor_handle *handle, char **out_data,
                       clf_error *error);

// workload.c
clf_status create_workload(clf_backend *backend, const clf_subgraph *subgraph,
                           clf_workload **out_workload, clf_error *error);
clf_status prepare_workload(clf_workload *workload, clf_error *error);
void destroy_workload(clf_workload *workload);
clf_status can_resize_workload(const clf_workload *workload, const int64_t *values, uint32_t count,
                               clf_error *reason);

// execution.c
clf_status create_execution(clf_workload *workload, clf_queue *queue, clf_execution **out_execution,
                            clf_error *error);
void destroy_execution(clf_execution *execution);
clf_status resize_execution(clf_execution *execution, const int64_t *values, uint32_t count,
                            clf_error *error);
clf_status bind_execution(clf_execution *execution, clf_tensor_handle *const *inputs,
                          uint32_t input_count, clf_tensor_handle *const *outputs,
                          uint32_t output_count, clf_error *error);
clf_status enqueue_execution(clf_execution *execution, clf_error *error);

#endif
