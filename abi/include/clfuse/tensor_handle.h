/* Tensor handles: dense, row-major memory that a backend's workloads read and write.
 *
 * Any thread may make or destroy a handle. The host orders the uses of one handle across queues, by
 * finishing one queue before it uses the handle on another, and destroys it only after its last use
 * has finished.
 */
#ifndef CLFUSE_TENSOR_HANDLE_H
#define CLFUSE_TENSOR_HANDLE_H

#include <clfuse/types.h>

CLF_BEGIN_DECLARATIONS

typedef struct clf_backend clf_backend;
typedef struct clf_queue clf_queue;
typedef struct clf_tensor_handle clf_tensor_handle;
typedef struct clf_tensor_pool clf_tensor_pool;

enum {
    CLF_MEMORY_DEVICE = 0,       /* the fastest for kernels */
    CLF_MEMORY_MAPPABLE = 1,     /* pinned: the fastest to map, and to copy to and from */
    CLF_MEMORY_HOST_POINTER = 2, /* imported; the source is the address of the first element */
    CLF_MEMORY_OPENCL_BUFFER = 3 /* imported; the source is a cl_mem of the backend's context */
};

enum { CLF_MAP_READ = 1, CLF_MAP_WRITE = 2 };

typedef struct clf_tensor_factory {
    uint32_t size;
    uint32_t memory;
    const char *id;
    /* `source` is NULL unless the factory imports. Imported memory stays the caller's and outlives
     * the handle. The caller may touch an imported host pointer whenever no unfinished run uses it:
     * a run sees what was there when it was enqueued, and its results are there after `finish`. */
    clf_status (*create)(clf_backend *backend, const clf_tensor_info *info, void *source,
                         clf_tensor_handle **out_handle, clf_error *error);
} clf_tensor_factory;

typedef struct clf_tensor_api {
    uint32_t size;
    uint32_t factory_count;
    const clf_tensor_factory *const *factories; /* in order of preference; the first allocates */

    /* A view of the parent's elements from `first_element` on, of the same type. The parent
     * outlives it. */
    clf_status (*create_sub_tensor)(clf_tensor_handle *parent, const clf_tensor_info *info,
                                    int64_t first_element, clf_tensor_handle **out_handle,
                                    clf_error *error);
    void (*destroy)(clf_tensor_handle *handle);

    /* Copy the whole tensor, in the queue's order. `data` must stay valid until the queue is
     * finished. */
    clf_status (*copy_in)(clf_queue *queue, clf_tensor_handle *handle, const void *data,
                          clf_error *error);
    clf_status (*copy_out)(clf_queue *queue, clf_tensor_handle *handle, void *data,
                           clf_error *error);

    /* Waits for the queue's earlier work. A handle has one mapping at a time, during which no run
     * may use it. */
    clf_status (*map)(clf_queue *queue, clf_tensor_handle *handle, uint32_t access, void **out_data,
                      clf_error *error);
    clf_status (*unmap)(clf_queue *queue, clf_tensor_handle *handle, clf_error *error);

    /* Managed handles share a pool's memory. Each is alive from one step to another, both included,
     * in any numbering that the host likes; handles that are never alive together may overlap. They
     * can be used once the pool is committed, after which it takes no more. One thread at a time.
     */
    clf_status (*create_pool)(clf_backend *backend, clf_tensor_pool **out_pool, clf_error *error);
    clf_status (*create_managed)(clf_tensor_pool *pool, const clf_tensor_info *info,
                                 uint32_t first_step, uint32_t last_step,
                                 clf_tensor_handle **out_handle, clf_error *error);
    clf_status (*commit_pool)(clf_tensor_pool *pool, uint64_t *out_bytes, clf_error *error);
    void (*destroy_pool)(clf_tensor_pool *pool);

    /* Since 1.1. A view is a handle that owns no memory, and can be set to other memory and shapes
     * without allocating. It starts empty. Setting it does not affect work that is already
     * enqueued, but an execution that it is bound to must be bound again. The memory need only
     * outlive the view's uses. One thread at a time. */
    clf_status (*create_view)(clf_backend *backend, clf_tensor_handle **out_view, clf_error *error);
    /* Any type may lie in the parent's bytes, at a multiple of its size. The parent is a handle of
     * the view's backend or of one that shares its memory: see `peers` in clf_backend_config. */
    clf_status (*set_view)(clf_tensor_handle *view, const clf_tensor_info *info,
                           clf_tensor_handle *parent, uint64_t byte_offset, clf_error *error);
    /* The view then acts as an imported host pointer does. */
    clf_status (*set_host_view)(clf_tensor_handle *view, const clf_tensor_info *info, void *data,
                                clf_error *error);

    /* Since 1.1. Copies in the queue's order, between handles that have equally many bytes and do
     * not overlap. */
    clf_status (*copy)(clf_queue *queue, clf_tensor_handle *to, clf_tensor_handle *from,
                       clf_error *error);
} clf_tensor_api;

CLF_END_DECLARATIONS

#endif
