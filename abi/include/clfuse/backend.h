/* The table that a plugin exports, and the objects behind it.
 *
 *   backend     one device with its options; any thread may use it
 *   workload    a set of layers, fused; once prepared, any thread may use it
 *   queue       an ordered stream of runs and copies; one thread at a time
 *   execution   a workload's kernels and scratch memory on one queue; that queue's thread
 *
 * Destroy an object before those it was made from. Every destroy function accepts NULL. A plugin
 * never prints, exits or aborts, and keeps no state outside its backends. Objects do not survive
 * a fork: a child may only destroy them, and may be unable to make others.
 */
#ifndef CLFUSE_BACKEND_H
#define CLFUSE_BACKEND_H

#include <clfuse/graph.h>
#include <clfuse/tensor_handle.h>

CLF_BEGIN_DECLARATIONS

typedef struct clf_workload clf_workload;
typedef struct clf_execution clf_execution;

enum { CLF_LOG_ERROR = 0, CLF_LOG_WARNING = 1, CLF_LOG_INFO = 2, CLF_LOG_DEBUG = 3 };

typedef struct clf_option {
    const char *key;
    const char *value;
} clf_option;

/* The callbacks may be NULL. They and `user` outlive the backend, and are called on whichever
 * thread called into it, so perhaps on several at once. They must not call into the backend. */
typedef struct clf_backend_config {
    uint32_t size;
    uint32_t option_count;
    /* An unknown key or a bad value is an error; the last of a key wins. */
    const clf_option *options;
    void *user;
    void (*log)(void *user, uint32_t level, const char *message);
    /* A long task's name, and how much of it is done. The last call has done == total. */
    void (*progress)(void *user, const char *task, uint32_t done, uint32_t total);
    /* Since 1.1: open backends of this plugin. The new one shares memory with the first of them
     * that has the same device, and with all that do so with that one. They need not outlive it.
     * Among backends that share memory, a constant_id means the same bytes. */
    clf_backend *const *peers;
    size_t peer_count;
    /* Since 1.1. The backend has its own copy of these bytes of a constant. They must stay
     * readable, but a host that has them in a mapped file can give back their pages. */
    void (*constant_copied)(void *user, const void *data, size_t bytes);
} clf_backend_config;

/* Layers, and the workload that replaces them. Indices are the graph's, in ascending order. */
typedef struct clf_substitution {
    uint32_t size;
    uint32_t layer_count;
    uint32_t input_count;
    uint32_t output_count;
    const uint32_t *layers;
    const uint32_t *inputs;  /* tensors that the layers read from outside, constants excepted */
    const uint32_t *outputs; /* tensors that they write and that a layer outside reads */
    clf_workload *workload;  /* the host's to destroy; it outlives the graph and the optimization */
} clf_substitution;

typedef struct clf_failed_layer {
    uint32_t layer;
    clf_status status;
    const char *reason;
} clf_failed_layer;

/* Each layer that was offered stands in exactly one of the three lists. Input, Output and Constant
 * layers are untouched: workloads read constants from the graph themselves. */
typedef struct clf_optimization {
    uint32_t size;
    uint32_t substitution_count;
    uint32_t failed_count;
    uint32_t untouched_count;
    const clf_substitution *const *substitutions; /* in an order in which they can run */
    const clf_failed_layer *failed;
    const uint32_t *untouched;
} clf_optimization;

typedef struct clf_backend_api {
    uint32_t size;
    uint16_t abi_major;
    uint16_t abi_minor;
    const char *id;

    /* An optional table from <clfuse/extensions.h>, or NULL. It is static. Any thread. */
    const void *(*get_extension)(const char *name);

    /* Opens the device; CLF_NO_DEVICE if there is none. The config may be NULL. Any thread. */
    clf_status (*create_backend)(const clf_backend_config *config, clf_backend **out_backend,
                                 clf_error *error);
    void (*destroy_backend)(clf_backend *backend);

    /* CLF_OK promises that the layer will run. CLF_UNSUPPORTED is a no, and CLF_INVALID_ARGUMENT a
     * wrong number of infos; both give a reason. The infos are the inputs and then the output,
     * except that convolutions take {input, output, weights, bias}, with a zeroed info for no bias.
     * Extents may be CLF_UNKNOWN_EXTENT, in descriptors too. Builds nothing. Any thread. */
    clf_status (*is_layer_supported)(clf_backend *backend, clf_layer_type type,
                                     const void *descriptor, const clf_tensor_info *infos,
                                     uint32_t info_count, clf_error *reason);

    /* Replaces the given layers (all, if `layers` is NULL) with as few workloads as form no cycle
     * with the rest of the graph. Builds nothing. Any thread. */
    clf_status (*optimize_subgraph)(clf_backend *backend, const clf_graph *graph,
                                    const uint32_t *layers, uint32_t layer_count,
                                    const clf_optimization **out_optimization, clf_error *error);
    /* Frees the lists, but not the workloads that they name. */
    void (*destroy_optimization)(const clf_optimization *optimization);

    /* Builds programs and packs weights; after a success, a second call does nothing. One thread
     * for each workload. */
    clf_status (*prepare_workload)(clf_workload *workload, clf_error *error);
    void (*destroy_workload)(clf_workload *workload);

    /* Any thread. Destroying a queue waits for its work. */
    clf_status (*create_queue)(clf_backend *backend, clf_queue **out_queue, clf_error *error);
    void (*destroy_queue)(clf_queue *queue);
    /* Waits for all work on the queue, and returns the first error since the last call. The outputs
     * of that work then mean nothing. If the device has failed, so does each later call. */
    clf_status (*finish)(clf_queue *queue, clf_error *error);

    /* The workload must be prepared. Destroying an execution waits for its runs. */
    clf_status (*create_execution)(clf_workload *workload, clf_queue *queue,
                                   clf_execution **out_execution, clf_error *error);
    void (*destroy_execution)(clf_execution *execution);
    /* Sets the tensors of later runs: this backend's handles, in the substitution's order and with
     * its types and shapes. They must outlive those runs. An output overlaps no other handle,
     * with one exception: the output of an Update whose x is an input may be that input's memory.
     * If no other layer reads that x, a run then touches only the elements that it updates. */
    clf_status (*bind)(clf_execution *execution, clf_tensor_handle *const *inputs,
                       uint32_t input_count, clf_tensor_handle *const *outputs,
                       uint32_t output_count, clf_error *error);
    /* Starts a run, which `finish` waits for. Allocates nothing and builds nothing. */
    clf_status (*enqueue)(clf_execution *execution, clf_error *error);

    const clf_tensor_api *tensors;

    /* Since 1.1. A backend that lacks these two refuses graphs with symbols. Symbol i has the value
     * values[i], and `count` is above each symbol that the workload's layers and tensors name.
     *
     * A prepared workload serves its graph's example, and as many other values as the backend can.
     * For the rest, and for those that make the graph invalid, the answer is CLF_UNSUPPORTED: the
     * host then makes a graph with them as its example. Builds nothing. Any thread. */
    clf_status (*can_resize)(const clf_workload *workload, const int64_t *values, uint32_t count,
                             clf_error *reason);
    /* Gives later runs these values; an execution starts with the example's. Bind it again before
     * the next run. It builds nothing, and allocates on a device only if the queue's scratch memory
     * must grow. After CLF_UNSUPPORTED the execution is as it was. */
    clf_status (*resize)(clf_execution *execution, const int64_t *values, uint32_t count,
                         clf_error *error);
} clf_backend_api;

/* A plugin's one exported symbol. It returns a static table and touches no driver. */
#define CLF_BACKEND_ENTRY_NAME "clf_backend_entry"
typedef const clf_backend_api *(*clf_backend_entry_function)(void);
CLF_API const clf_backend_api *clf_backend_entry(void);

CLF_END_DECLARATIONS

#endif
