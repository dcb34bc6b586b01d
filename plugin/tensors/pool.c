#include "plugin/tensors/pool.h"

#include <stdlib.h>

// A GPU's cache line. It is a multiple of BUFFER_ALIGNMENT, so a managed handle is never staged.
enum { POOL_ALIGNMENT = 128 };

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

clf_status pool_add(clf_tensor_pool *pool, OverlayItem item, size_t *out_item, clf_error *error)
{
    TRY(check_open(pool, error));
    if (item.first_step > item.last_step)
        return FAIL(error, CLF_INVALID_ARGUMENT, "the first step, %u, comes after the last, %u",
                    item.first_step, item.last_step);
    *out_item = pool->items.count;
    return ARRAY_PUSH(&pool->arena, &pool->items, item) ? CLF_OK : FAIL_OUT_OF_MEMORY(error);
}

static void release_buffers(clf_tensor_pool *pool)
{
    while (pool->buffer_count) memory_release(pool->buffers[--pool->buffer_count]);
}

clf_status pool_commit(clf_tensor_pool *pool, uint64_t *out_bytes, clf_error *error)
{
    TRY(check_open(pool, error));
    Overlay overlay;
    TRY(overlay_by_lifetime(&pool->arena, pool->items.items, pool->items.count, POOL_ALIGNMENT,
                            pool->backend->target.max_allocation_bytes, &overlay, error));
    pool->buffers = ARENA_NEW(&pool->arena, cl_mem, overlay.buffer_count);
    if (!pool->buffers) return FAIL_OUT_OF_MEMORY(error);
    pool->buffer_count = overlay.buffer_count;
    for (size_t i = 0; i < overlay.buffer_count; i++) {
        clf_status status = memory_create(&pool->backend->device, MEMORY_DEVICE,
                                          overlay.buffer_bytes[i], &pool->buffers[i], error);
        if (status) release_buffers(pool);
        TRY(status);
    }
    pool->committed = true;
    if (out_bytes) *out_bytes = (uint64_t)overlay.total_bytes;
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
    const OverlayItem *packed = &pool->items.items[item];
    *out_place = (Place){pool->buffers[packed->buffer], packed->offset};
    return CLF_OK;
}
