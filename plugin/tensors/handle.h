// Tensor handles: their factories, sub-tensors and pools, and the host's access to them.
#ifndef CLFUSE_PLUGIN_TENSORS_HANDLE_H
#define CLFUSE_PLUGIN_TENSORS_HANDLE_H

#include "plugin/backend/backend.h"

struct clf_tensor_handle {
    clf_backend *backend;
    clf_tensor_info info;
    uint64_t serial; // unlike an address, it never stands for another handle later

    // It lies `offset` bytes into one of these.
    cl_mem memory;
    char *host;
    const clf_tensor_pool *pool;
    int64_t offset;

    size_t pool_item;
    bool owns_memory;
    MemoryTraits traits;
    void *mapping;
};

// Where a handle's elements are: in host memory if `host` is set, else at `place`.
typedef struct {
    Place place;
    char *host;
    int64_t bytes;
} Location;

// Refuses a handle that is NULL, mapped, another backend's, or in a pool that is not committed.
clf_status handle_locate(const clf_tensor_handle *handle, const clf_backend *backend,
                         Location *out_location, clf_error *error);

extern const clf_tensor_api tensor_api;

#endif
