#include "plugin/backend/pool.h"

#include "base/packing.h"
#include "plugin/backend/handle.h"

#include <stdlib.h>

// A GPU's cache line. It is a multiple of BUFFER_ALIGNMENT, so a managed handle is never staged.
enum { POOL_ALIGNMENT = 128 };

struct clf_tensor_pool {
    clf_backend *backend;
    Arena arena;
    ARRAY(PackingItem) items;
    cl_mem *buffers;
    size_t buffer_count;
    bool committed;
};

clf_status pool_create(clf_backend *backend, clf_tensor_pool **out_pool, clf_error *error)
{
    REQUIRE(backend, error);
    REQUIRE(out_pool, error);
    *out_pool = calloc(1, sizeof **out_pool);
    if (!*out_pool) return FAIL_OUT_OF_MEMORY(error);
    (*out_pool)->backend = backend;
    return CLF_OK;
}

static clf_status check_open(const clf_tensor_pool *pool, clf_error *error)
{
    REQUIRE(pool, error);
    TRY(fork_check(error));
    if (pool->committed) return FAIL(error, CLF_INVALID_ARGUMENT, "the pool is already committed");
    return CLF_OK;
}

clf_status pool_create_managed(clf_tensor_pool *pool, const clf_tensor_info *info,
                               uint32_t first_step, uint32_t last_step,
                               clf_tensor_handle **out_handle, clf_error *error)
{
    TRY(check_open(pool, error));
    if (first_step > last_step)
        return FAIL(error, CLF_INVALID_ARGUMENT, "the first step, %u, comes after the last, %u",
                    first_step, last_step);
    TRY(handle_create(pool->backend, info, out_handle, error));
    (*out_handle)->pool = pool;
    (*out_handle)->pool_item = pool->items.count;
    PackingItem item = {(int64_t)clf_tensor_bytes(info), first_step, last_step};
    if (ARRAY_PUSH(&pool->arena, &pool->items, item)) return CLF_OK;
    tensor_api.destroy(*out_handle);
    *out_handle = NULL;
    return FAIL_OUT_OF_MEMORY(error);
}

static void release_buffers(clf_tensor_pool *pool)
{
    while (pool->buffer_count) memory_release(pool->buffers[--pool->buffer_count]);
}

clf_status pool_commit(clf_tensor_pool *pool, uint64_t *out_bytes, clf_error *error)
{
    TRY(check_open(pool, error));
    Packing packing;
    TRY(pack_by_lifetime(&pool->arena, pool->items.items, pool->items.count, POOL_ALIGNMENT,
                         pool->backend->target.max_allocation_bytes, &packing, error));
    pool->buffers = ARENA_NEW(&pool->arena, cl_mem, packing.buffer_count);
    if (!pool->buffers) return FAIL_OUT_OF_MEMORY(error);
    pool->buffer_count = packing.buffer_count;
    for (size_t i = 0; i < packing.buffer_count; i++) {
        clf_status status = memory_create(&pool->backend->device, MEMORY_DEVICE,
                                          packing.buffer_bytes[i], &pool->buffers[i], error);
        if (status) release_buffers(pool);
        TRY(status);
    }
    pool->committed = true;
    if (out_bytes) *out_bytes = (uint64_t)packing.total_bytes;
    return CLF_OK;
}

void pool_destroy(clf_tensor_pool *pool)
{
    if (!pool || is_forked_child()) return;
    release_buffers(pool);
    arena_release(&pool->arena);
    free(pool);
}

clf_status pool_place(const clf_tensor_pool *pool, size_t item, Place *out_place, clf_error *error)
{
    if (!pool->committed)
        return FAIL(error, CLF_INVALID_ARGUMENT, "the handle's pool is not committed");
    const PackingItem *packed = &pool->items.items[item];
    *out_place = (Place){pool->buffers[packed->buffer], packed->offset};
    return CLF_OK;
}
