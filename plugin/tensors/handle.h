// Tensor handles: their factories, sub-tensors, views and pools, and the host's access to them.
#ifndef CLFUSE_PLUGIN_TENSORS_HANDLE_H
#define CLFUSE_PLUGIN_TENSORS_HANDLE_H

#include "opencl/runtime/stream.h"
#include "plugin/backend/backend.h"

struct clf_tensor_handle {
    clf_backend *backend;
    clf_tensor_info info;
    // Stands for the allocation that it lies in and, unlike an address, never for another later.
    // It is 0 in host memory.
    uint64_t serial;

    // It lies `offset` bytes into one of these.
    cl_mem memory;
    char *host;
    const clf_tensor_pool *pool;
    int64_t offset;

    size_t pool_item;
    bool owns_memory, is_view;
    MemoryTraits traits;
    void *mapping;
};

// Where a handle's elements are. If `host` is set they are in host memory, and `place` is no buffer
// with the address as its offset: a kernel that runs on the host's threads can use that.
typedef struct {
    Place place;
    char *host;
    int64_t bytes;
} Location;

// Refuses a handle that is NULL, mapped, another backend's, or in a pool that is not committed.
clf_status handle_locate(const clf_tensor_handle *handle, const clf_backend *backend,
                         Location *out_location, clf_error *error);

bool locations_overlap(const Location *a, const Location *b);

extern const clf_tensor_api tensor_api;

// Either side may be host memory that no buffer stands for.
clf_status location_copy(Stream *stream, Location to, Location from, clf_error *error);

#endif
