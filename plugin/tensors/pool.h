// Managed handles, which share a pool's memory by lifetime.
#ifndef CLFUSE_PLUGIN_TENSORS_POOL_H
#define CLFUSE_PLUGIN_TENSORS_POOL_H

#include "base/overlay.h"
#include "plugin/backend/backend.h"

struct clf_tensor_pool {
    clf_backend *backend;
    Arena arena;
    ARRAY(OverlayItem) items;
    cl_mem *buffers;
    size_t buffer_count;
    bool committed;
};

clf_status pool_create(clf_backend *backend, clf_tensor_pool **out_pool, clf_error *error);
// Makes room for a tensor that lives from one step to another.
clf_status pool_add(clf_tensor_pool *pool, OverlayItem item, size_t *out_item, clf_error *error);
clf_status pool_commit(clf_tensor_pool *pool, uint64_t *out_bytes, clf_error *error);
void pool_destroy(clf_tensor_pool *pool);

// Where one of its handles lies. It fails until the pool is committed.
clf_status pool_place(const clf_tensor_pool *pool, size_t item, Place *out_place, clf_error *error);

#endif
