#include "plugin/tensors/handle.h"

#include "base/numbers.h"
#include "plugin/backend/block.h"
#include "plugin/backend/queue.h"
#include "plugin/tensors/pool.h"

#include <clfuse/rules.h>

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { FLUSHED_COPY_BYTES = 1 << 20 };

static int64_t bytes_of(const clf_tensor_handle *handle)
{
    return (int64_t)clf_tensor_bytes(&handle->info);
}

// A handle with no memory yet.
static clf_status handle_create(clf_backend *backend, const clf_tensor_info *info,
                                clf_tensor_handle **out_handle, clf_error *error)
{
    REQUIRE(out_handle, error);
    *out_handle = NULL;
    REQUIRE(backend, error);
    REQUIRE(info, error);
    TRY(fork_check(error));
    TRY(clf_check_tensor_info(info, error));
    clf_tensor_handle *handle = malloc(sizeof *handle);
    if (!handle) return FAIL_OUT_OF_MEMORY(error);
    *handle =
        (clf_tensor_handle){.backend = backend, .info = *info, .serial = memory_serial(backend)};
    *out_handle = handle;
    return CLF_OK;
}

static void destroy(clf_tensor_handle *handle)
{
    if (!handle || is_forked_child()) return;
    if (handle->owns_memory) memory_release(handle->memory);
    free(handle);
}

// Ends a function that makes a handle: a failure takes the handle back.
static clf_status settle(clf_status status, clf_tensor_handle **handle)
{
    if (status == CLF_OK) return CLF_OK;
    free(*handle);
    *handle = NULL;
    return status;
}

static clf_status create_allocated(clf_backend *backend, const clf_tensor_info *info, void *source,
                                   MemoryKind kind, clf_tensor_handle **out_handle,
                                   clf_error *error)
{
    if (source) return FAIL(error, CLF_INVALID_ARGUMENT, "this factory imports no source");
    TRY(handle_create(backend, info, out_handle, error));
    clf_tensor_handle *handle = *out_handle;
    handle->owns_memory = true;
    return settle(memory_create(&backend->device, kind, bytes_of(handle), &handle->memory, error),
                  out_handle);
}

static clf_status create_on_device(clf_backend *backend, const clf_tensor_info *info, void *source,
                                   clf_tensor_handle **out_handle, clf_error *error)
{
    return create_allocated(backend, info, source, MEMORY_DEVICE, out_handle, error);
}

static clf_status create_mappable(clf_backend *backend, const clf_tensor_info *info, void *source,
                                  clf_tensor_handle **out_handle, clf_error *error)
{
    return create_allocated(backend, info, source, MEMORY_PINNED, out_handle, error);
}

static void point_at_host(clf_tensor_handle *handle, const clf_tensor_info *info, void *data)
{
    *handle = (clf_tensor_handle){handle->backend, *info,
                                  .host = data ? data : (char *)handle, // any suits an empty one
                                  .is_view = handle->is_view};
}

// The two may be one handle.
static void point_into(clf_tensor_handle *handle, const clf_tensor_info *info,
                       const clf_tensor_handle *parent, int64_t offset)
{
    clf_tensor_handle part = *parent;
    part.backend = handle->backend;
    part.info = *info;
    part.offset += offset;
    part.owns_memory = false;
    part.is_view = handle->is_view;
    part.mapping = NULL;
    *handle = part;
}

// This calls no driver, so a host may import fresh pointers for every run.
static clf_status import_host_pointer(clf_backend *backend, const clf_tensor_info *info,
                                      void *source, clf_tensor_handle **out_handle,
                                      clf_error *error)
{
    TRY(handle_create(backend, info, out_handle, error));
    if (!source && bytes_of(*out_handle))
        return settle(FAIL(error, CLF_INVALID_ARGUMENT, "source is NULL"), out_handle);
    point_at_host(*out_handle, info, source);
    return CLF_OK;
}

static clf_status import_buffer(clf_backend *backend, const clf_tensor_info *info, void *source,
                                clf_tensor_handle **out_handle, clf_error *error)
{
    REQUIRE(source, error);
    TRY(handle_create(backend, info, out_handle, error));
    clf_tensor_handle *handle = *out_handle;
    handle->memory = source;
    handle->owns_memory = true;
    return settle(memory_adopt(&backend->device, source, bytes_of(handle), &handle->traits, error),
                  out_handle);
}

static clf_status check_within(const clf_tensor_info *parent, const clf_tensor_info *info,
                               int64_t first_element, clf_error *error)
{
    int64_t count = clf_tensor_elements(info), parent_count = clf_tensor_elements(parent);
    if (info->type != parent->type)
        return FAIL(error, CLF_INVALID_ARGUMENT, "a sub-tensor must have its parent's type");
    if (first_element < 0 || first_element > parent_count - count)
        return FAIL(error, CLF_INVALID_ARGUMENT,
                    "%" PRId64 " elements from %" PRId64 " on lie outside a parent of %" PRId64,
                    count, first_element, parent_count);
    return CLF_OK;
}

static clf_status create_sub_tensor(clf_tensor_handle *parent, const clf_tensor_info *info,
                                    int64_t first_element, clf_tensor_handle **out_handle,
                                    clf_error *error)
{
    REQUIRE(parent, error);
    TRY(handle_create(parent->backend, info, out_handle, error));
    clf_status status = check_within(&parent->info, info, first_element, error);
    if (status) return settle(status, out_handle);
    point_into(*out_handle, info, parent, first_element * (int64_t)clf_data_type_size(info->type));
    return CLF_OK;
}

static clf_status create_view(clf_backend *backend, clf_tensor_handle **out_view, clf_error *error)
{
    static const clf_tensor_info empty = {CLF_TYPE_UINT8, 1};
    TRY(import_host_pointer(backend, &empty, NULL, out_view, error));
    (*out_view)->is_view = true;
    return CLF_OK;
}

static clf_status check_view(const clf_tensor_handle *view, const clf_tensor_info *info,
                             clf_error *error)
{
    REQUIRE(view, error);
    REQUIRE(info, error);
    if (!view->is_view) return FAIL(error, CLF_INVALID_ARGUMENT, "the handle is not a view");
    if (view->mapping) return FAIL(error, CLF_INVALID_ARGUMENT, "the handle is mapped");
    return clf_check_tensor_info(info, error);
}

static clf_status set_view(clf_tensor_handle *view, const clf_tensor_info *info,
                           clf_tensor_handle *parent, uint64_t byte_offset, clf_error *error)
{
    TRY(check_view(view, info, error));
    REQUIRE(parent, error);
    if (parent->backend->device.context != view->backend->device.context)
        return FAIL(error, CLF_INVALID_ARGUMENT,
                    "the parent's backend does not share this one's memory");
    uint64_t bytes = clf_tensor_bytes(info), room = (uint64_t)bytes_of(parent);
    if (byte_offset > room || bytes > room - byte_offset)
        return FAIL(error, CLF_INVALID_ARGUMENT,
                    "%" PRIu64 " bytes from %" PRIu64 " on lie outside a parent of %" PRIu64, bytes,
                    byte_offset, room);
    if (byte_offset % clf_data_type_size(info->type))
        return FAIL(error, CLF_INVALID_ARGUMENT, "the offset is no multiple of an element's size");
    point_into(view, info, parent, (int64_t)byte_offset);
    return CLF_OK;
}

static clf_status set_host_view(clf_tensor_handle *view, const clf_tensor_info *info, void *data,
                                clf_error *error)
{
    TRY(check_view(view, info, error));
    if (clf_tensor_bytes(info)) REQUIRE(data, error);
    point_at_host(view, info, data);
    return CLF_OK;
}

static clf_status locate(const clf_tensor_handle *handle, const clf_backend *backend,
                         Location *out_location, clf_error *error)
{
    if (handle->backend != backend)
        return FAIL(error, CLF_INVALID_ARGUMENT, "the handle is another backend's");
    Place place = {handle->memory, (int64_t)(intptr_t)handle->host};
    if (handle->pool) TRY(pool_place(handle->pool, handle->pool_item, &place, error));
    place.offset += handle->offset;
    *out_location =
        (Location){place, handle->host ? handle->host + handle->offset : NULL, bytes_of(handle)};
    return CLF_OK;
}

clf_status handle_locate(const clf_tensor_handle *handle, const clf_backend *backend,
                         Location *out_location, clf_error *error)
{
    REQUIRE(handle, error);
    TRY(fork_check(error));
    if (handle->mapping) return FAIL(error, CLF_INVALID_ARGUMENT, "the handle is mapped");
    return locate(handle, backend, out_location, error);
}

static clf_status locate_copy(const clf_queue *queue, const clf_tensor_handle *handle,
                              const void *data, Location *out_location, clf_error *error)
{
    REQUIRE(queue, error);
    TRY(handle_locate(handle, queue->backend, out_location, error));
    if (out_location->bytes) REQUIRE(data, error);
    return CLF_OK;
}

static clf_status copy_on_host(Stream *stream, void *to, const void *from, int64_t bytes,
                               clf_error *error)
{
    TRY(stream_finish(stream, error));
    memmove(to, from, (size_t)bytes);
    return CLF_OK;
}

clf_status location_copy(Stream *stream, Location to, Location from, clf_error *error)
{
    if (to.host && from.host) return copy_on_host(stream, to.host, from.host, to.bytes, error);
    if (to.host)
        TRY(stream_read(stream, from.place, to.host, to.bytes, error));
    else if (from.host)
        TRY(stream_write(stream, to.place, from.host, to.bytes, error));
    else
        TRY(stream_copy(stream, to.place, from.place, to.bytes, error));
    // A host that copies in pieces prepares the next while this one crosses.
    return to.bytes < FLUSHED_COPY_BYTES ? CLF_OK : stream_flush(stream, error);
}

static clf_status enqueue_copy(clf_queue *queue, Location to, Location from, clf_error *error)
{
    if (!to.bytes) return CLF_OK;
    clf_error reason;
    return queue_note(queue, location_copy(&queue->stream, to, from, &reason), &reason, error);
}

static clf_status copy_in(clf_queue *queue, clf_tensor_handle *handle, const void *data,
                          clf_error *error)
{
    Location to;
    TRY(locate_copy(queue, handle, data, &to, error));
    return enqueue_copy(queue, to, (Location){.host = (char *)data, .bytes = to.bytes}, error);
}

static clf_status copy_out(clf_queue *queue, clf_tensor_handle *handle, void *data,
                           clf_error *error)
{
    Location from;
    TRY(locate_copy(queue, handle, data, &from, error));
    return enqueue_copy(queue, (Location){.host = data, .bytes = from.bytes}, from, error);
}

bool locations_overlap(const Location *a, const Location *b)
{
    return a->place.memory == b->place.memory && a->bytes && b->bytes &&
           a->place.offset < b->place.offset + b->bytes &&
           b->place.offset < a->place.offset + a->bytes;
}

static clf_status copy(clf_queue *queue, clf_tensor_handle *to, clf_tensor_handle *from,
                       clf_error *error)
{
    REQUIRE(queue, error);
    Location target, source;
    TRY(handle_locate(to, queue->backend, &target, error));
    TRY(handle_locate(from, queue->backend, &source, error));
    if (target.bytes != source.bytes)
        return FAIL(error, CLF_INVALID_ARGUMENT, "the handles differ in size");
    if (locations_overlap(&target, &source))
        return FAIL(error, CLF_INVALID_ARGUMENT, "the handles overlap");
    return enqueue_copy(queue, target, source, error);
}

static clf_status map(clf_queue *queue, clf_tensor_handle *handle, uint32_t access, void **out_data,
                      clf_error *error)
{
    REQUIRE(queue, error);
    REQUIRE(out_data, error);
    if (!access || access & ~(uint32_t)(CLF_MAP_READ | CLF_MAP_WRITE))
        return FAIL(error, CLF_INVALID_ARGUMENT, "%u is not a way to map a handle", access);
    Location location;
    TRY(handle_locate(handle, queue->backend, &location, error));
    TRY(stream_finish(&queue->stream, error));
    void *data = location.host ? (void *)location.host : handle; // any address suits an empty one
    if (!location.host && location.bytes)
        TRY(stream_map(&queue->stream, location.place, location.bytes, access & CLF_MAP_READ,
                       access & CLF_MAP_WRITE, &data, error));
    *out_data = handle->mapping = data;
    return CLF_OK;
}

static clf_status unmap(clf_queue *queue, clf_tensor_handle *handle, clf_error *error)
{
    REQUIRE(queue, error);
    REQUIRE(handle, error);
    TRY(fork_check(error));
    if (!handle->mapping) return FAIL(error, CLF_INVALID_ARGUMENT, "the handle is not mapped");
    Location location;
    TRY(locate(handle, queue->backend, &location, error));
    if (!location.host && location.bytes)
        TRY(stream_unmap(&queue->stream, location.place.memory, handle->mapping, error));
    handle->mapping = NULL;
    return CLF_OK;
}

#define FACTORY(...) \
    &(const clf_tensor_factory) { sizeof(clf_tensor_factory), __VA_ARGS__ }

static const clf_tensor_factory *const factories[] = {
    FACTORY(CLF_MEMORY_DEVICE, "device", create_on_device),
    FACTORY(CLF_MEMORY_MAPPABLE, "mappable", create_mappable),
    FACTORY(CLF_MEMORY_HOST_POINTER, "host-pointer", import_host_pointer),
    FACTORY(CLF_MEMORY_OPENCL_BUFFER, "opencl-buffer", import_buffer),
};

static clf_status create_managed(clf_tensor_pool *pool, const clf_tensor_info *info,
                                 uint32_t first_step, uint32_t last_step,
                                 clf_tensor_handle **out_handle, clf_error *error)
{
    REQUIRE(pool, error);
    TRY(handle_create(pool->backend, info, out_handle, error));
    (*out_handle)->pool = pool;
    OverlayItem item = {(int64_t)clf_tensor_bytes(info), first_step, last_step};
    return settle(pool_add(pool, item, &(*out_handle)->pool_item, error), out_handle);
}

const clf_tensor_api tensor_api = {
    .size = sizeof tensor_api,
    .factory_count = COUNT_OF(factories),
    .factories = factories,
    .create_sub_tensor = create_sub_tensor,
    .destroy = destroy,
    .copy_in = copy_in,
    .copy_out = copy_out,
    .map = map,
    .unmap = unmap,
    .create_pool = pool_create,
    .create_managed = create_managed,
    .commit_pool = pool_commit,
    .destroy_pool = pool_destroy,
    .create_view = create_view,
    .set_view = set_view,
    .set_host_view = set_host_view,
    .copy = copy,
};
