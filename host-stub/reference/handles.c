// CpuRef's tensor handles and pools. Every kind of memory is host memory.
#include "base/numbers.h"
#include "base/overlay.h"
#include "host-stub/reference/reference.h"

#include <clfuse/rules.h>

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { POOL_ALIGNMENT = 64 };

struct clf_tensor_pool {
    clf_backend *backend;
    Arena arena;
    ARRAY(OverlayItem) items;
    char *memory; // set once it is committed
};

clf_status handle_data(const clf_backend *backend, const clf_tensor_handle *handle, char **out_data,
                       clf_error *error)
{
    REQUIRE(handle, error);
    if (handle->backend != backend) return MISUSE(error, "the handle belongs to another backend");
    const clf_tensor_pool *pool = handle->pool;
    if (pool && !pool->memory) return MISUSE(error, "the handle's pool is not committed");
    char *start = pool ? pool->memory + pool->items.items[handle->item].offset : handle->memory;
    *out_data = start + handle->offset;
    return CLF_OK;
}

static clf_status new_handle(clf_backend *backend, const clf_tensor_info *info,
                             clf_tensor_handle **out_handle, clf_error *error)
{
    REQUIRE(out_handle, error);
    *out_handle = NULL;
    REQUIRE(backend, error);
    TRY(clf_check_tensor_info(info, error));
    *out_handle = malloc(sizeof **out_handle);
    if (!*out_handle) return FAIL_OUT_OF_MEMORY(error);
    **out_handle = (clf_tensor_handle){backend, *info};
    return CLF_OK;
}

static void destroy_handle(clf_tensor_handle *handle)
{
    if (handle && handle->owns_memory) free(handle->memory);
    free(handle);
}

static clf_status abandon(clf_tensor_handle **handle, clf_status status)
{
    destroy_handle(*handle);
    *handle = NULL;
    return status;
}

static clf_status allocate(clf_backend *backend, const clf_tensor_info *info, void *source,
                           clf_tensor_handle **out_handle, clf_error *error)
{
    if (source) return MISUSE(error, "this factory allocates, so its source must be NULL");
    TRY(new_handle(backend, info, out_handle, error));
    (*out_handle)->memory = calloc(clf_tensor_bytes(info) + 1, 1);
    (*out_handle)->owns_memory = true;
    return (*out_handle)->memory ? CLF_OK : abandon(out_handle, FAIL_OUT_OF_MEMORY(error));
}

static clf_status import(clf_backend *backend, const clf_tensor_info *info, void *source,
                         clf_tensor_handle **out_handle, clf_error *error)
{
    TRY(clf_check_tensor_info(info, error));
    if (!source && !clf_tensor_elements(info))
        return allocate(backend, info, NULL, out_handle, error);
    REQUIRE(source, error);
    TRY(new_handle(backend, info, out_handle, error));
    (*out_handle)->memory = source;
    return CLF_OK;
}

static void point_into(clf_tensor_handle *handle, const clf_tensor_info *info,
                       const clf_tensor_handle *parent, size_t offset)
{
    handle->info = *info;
    handle->memory = parent->memory;
    handle->pool = parent->pool;
    handle->item = parent->item;
    handle->offset = parent->offset + offset;
}

static clf_status create_sub_tensor(clf_tensor_handle *parent, const clf_tensor_info *info,
                                    int64_t first_element, clf_tensor_handle **out_handle,
                                    clf_error *error)
{
    REQUIRE(parent, error);
    TRY(clf_check_tensor_info(info, error));
    if (info->type != parent->info.type)
        return MISUSE(error, "a sub-tensor must have its parent's type");
    int64_t count = clf_tensor_elements(info), available = clf_tensor_elements(&parent->info);
    if (first_element < 0 || first_element > available - count)
        return MISUSE(error,
                      "%" PRId64 " elements from %" PRId64 " on do not fit in a parent of %" PRId64,
                      count, first_element, available);
    TRY(new_handle(parent->backend, info, out_handle, error));
    point_into(*out_handle, info, parent, (size_t)first_element * clf_data_type_size(info->type));
    return CLF_OK;
}

static clf_status check_view(const clf_tensor_handle *view, const clf_tensor_info *info,
                             clf_error *error)
{
    REQUIRE(view, error);
    if (!view->is_view) return MISUSE(error, "the handle is not a view");
    if (view->mapped) return MISUSE(error, "the handle is mapped");
    return clf_check_tensor_info(info, error);
}

// All backends share the host's memory, so the parent may be any one's.
static clf_status set_view(clf_tensor_handle *view, const clf_tensor_info *info,
                           clf_tensor_handle *parent, uint64_t byte_offset, clf_error *error)
{
    TRY(check_view(view, info, error));
    REQUIRE(parent, error);
    uint64_t bytes = clf_tensor_bytes(info), room = clf_tensor_bytes(&parent->info);
    if (byte_offset > room || bytes > room - byte_offset)
        return MISUSE(error,
                      "%" PRIu64 " bytes from %" PRIu64 " on do not fit in a parent of %" PRIu64,
                      bytes, byte_offset, room);
    if (byte_offset % clf_data_type_size(info->type))
        return MISUSE(error, "the offset is no multiple of an element's size");
    point_into(view, info, parent, byte_offset);
    return CLF_OK;
}

static clf_status set_host_view(clf_tensor_handle *view, const clf_tensor_info *info, void *data,
                                clf_error *error)
{
    TRY(check_view(view, info, error));
    if (clf_tensor_bytes(info)) REQUIRE(data, error);
    // Any address suits an empty one.
    point_into(view, info, &(clf_tensor_handle){.memory = data ? data : (char *)view}, 0);
    return CLF_OK;
}

static clf_status create_view(clf_backend *backend, clf_tensor_handle **out_view, clf_error *error)
{
    static const clf_tensor_info empty = {CLF_TYPE_UINT8, 1};
    TRY(new_handle(backend, &empty, out_view, error));
    (*out_view)->is_view = true;
    return set_host_view(*out_view, &empty, NULL, error);
}

static clf_status unmapped_data(const clf_queue *queue, const clf_tensor_handle *handle,
                                char **out_data, clf_error *error)
{
    REQUIRE(queue, error);
    TRY(handle_data(queue->backend, handle, out_data, error));
    return handle->mapped ? MISUSE(error, "the handle is mapped") : CLF_OK;
}

// The two may be the same memory, if the handle was imported.
static clf_status copy_tensor(void *to, const void *from, const clf_tensor_info *info,
                              clf_error *error)
{
    if (!clf_tensor_bytes(info)) return CLF_OK;
    if (!to || !from) return MISUSE(error, "data is NULL");
    memmove(to, from, clf_tensor_bytes(info));
    return CLF_OK;
}

static clf_status copy_in(clf_queue *queue, clf_tensor_handle *handle, const void *data,
                          clf_error *error)
{
    char *memory;
    TRY(unmapped_data(queue, handle, &memory, error));
    return copy_tensor(memory, data, &handle->info, error);
}

static clf_status copy_out(clf_queue *queue, clf_tensor_handle *handle, void *data,
                           clf_error *error)
{
    char *memory;
    TRY(unmapped_data(queue, handle, &memory, error));
    return copy_tensor(data, memory, &handle->info, error);
}

static clf_status copy(clf_queue *queue, clf_tensor_handle *to, clf_tensor_handle *from,
                       clf_error *error)
{
    char *target, *source;
    TRY(unmapped_data(queue, to, &target, error));
    TRY(unmapped_data(queue, from, &source, error));
    size_t bytes = clf_tensor_bytes(&to->info);
    if (bytes != clf_tensor_bytes(&from->info)) return MISUSE(error, "the handles differ in size");
    if ((uintptr_t)target < (uintptr_t)source + bytes &&
        (uintptr_t)source < (uintptr_t)target + bytes)
        return MISUSE(error, "the handles overlap");
    return copy_tensor(target, source, &to->info, error);
}

static clf_status map(clf_queue *queue, clf_tensor_handle *handle, uint32_t access, void **out_data,
                      clf_error *error)
{
    REQUIRE(out_data, error);
    if (!access || access & ~(uint32_t)(CLF_MAP_READ | CLF_MAP_WRITE))
        return MISUSE(error, "the access must be CLF_MAP_READ, CLF_MAP_WRITE or both");
    char *memory;
    TRY(unmapped_data(queue, handle, &memory, error));
    handle->mapped = true;
    *out_data = memory;
    return CLF_OK;
}

static clf_status unmap(clf_queue *queue, clf_tensor_handle *handle, clf_error *error)
{
    REQUIRE(queue, error);
    char *memory;
    TRY(handle_data(queue->backend, handle, &memory, error));
    if (!handle->mapped) return MISUSE(error, "the handle is not mapped");
    handle->mapped = false;
    return CLF_OK;
}

static clf_status create_pool(clf_backend *backend, clf_tensor_pool **out_pool, clf_error *error)
{
    REQUIRE(backend, error);
    REQUIRE(out_pool, error);
    *out_pool = calloc(1, sizeof **out_pool);
    if (!*out_pool) return FAIL_OUT_OF_MEMORY(error);
    (*out_pool)->backend = backend;
    return CLF_OK;
}

static clf_status create_managed(clf_tensor_pool *pool, const clf_tensor_info *info,
                                 uint32_t first_step, uint32_t last_step,
                                 clf_tensor_handle **out_handle, clf_error *error)
{
    REQUIRE(pool, error);
    if (pool->memory) return MISUSE(error, "the pool is committed, and takes no more handles");
    if (first_step > last_step)
        return MISUSE(error, "the first step, %u, is after the last, %u", first_step, last_step);
    TRY(new_handle(pool->backend, info, out_handle, error));
    (*out_handle)->pool = pool;
    (*out_handle)->item = pool->items.count;
    OverlayItem item = {(int64_t)clf_tensor_bytes(info), first_step, last_step};
    if (ARRAY_PUSH(&pool->arena, &pool->items, item)) return CLF_OK;
    return abandon(out_handle, FAIL_OUT_OF_MEMORY(error));
}

static clf_status commit_pool(clf_tensor_pool *pool, uint64_t *out_bytes, clf_error *error)
{
    REQUIRE(pool, error);
    if (pool->memory) return MISUSE(error, "the pool is committed already");
    Overlay overlay;
    TRY(overlay_by_lifetime(&pool->arena, pool->items.items, pool->items.count, POOL_ALIGNMENT,
                            INT64_MAX, &overlay, error));
    pool->memory = arena_allocate(&pool->arena, (size_t)overlay.total_bytes, 1);
    if (!pool->memory) return FAIL_OUT_OF_MEMORY(error);
    if (out_bytes) *out_bytes = (uint64_t)overlay.total_bytes;
    return CLF_OK;
}

static void destroy_pool(clf_tensor_pool *pool)
{
    if (pool) arena_release(&pool->arena);
    free(pool);
}

static const clf_tensor_factory *const factories[] = {
    &(const clf_tensor_factory){sizeof(clf_tensor_factory), CLF_MEMORY_DEVICE, "CpuRef.device",
                                allocate},
    &(const clf_tensor_factory){sizeof(clf_tensor_factory), CLF_MEMORY_MAPPABLE, "CpuRef.mappable",
                                allocate},
    &(const clf_tensor_factory){sizeof(clf_tensor_factory), CLF_MEMORY_HOST_POINTER,
                                "CpuRef.host_pointer", import},
};

const clf_tensor_api reference_tensor_api = {
    .size = sizeof reference_tensor_api,
    .factory_count = COUNT_OF(factories),
    .factories = factories,
    .create_sub_tensor = create_sub_tensor,
    .destroy = destroy_handle,
    .copy_in = copy_in,
    .copy_out = copy_out,
    .map = map,
    .unmap = unmap,
    .create_pool = create_pool,
    .create_managed = create_managed,
    .commit_pool = commit_pool,
    .destroy_pool = destroy_pool,
    .create_view = create_view,
    .set_view = set_view,
    .set_host_view = set_host_view,
    .copy = copy,
};
