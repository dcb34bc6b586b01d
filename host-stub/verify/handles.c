// Conformance of tensor handles: factories, copies, maps, sub-tensors, views and pools.
#include "base/numbers.h"
#include "host-stub/verify/rig.h"

#include <string.h>

// Odd, so that no size or offset happens to suit a vector or a page.
enum { COUNT = 1031, PART_START = 3, PART_COUNT = 517 };

static bool allocates(const clf_tensor_factory *factory)
{
    return factory->memory == CLF_MEMORY_DEVICE || factory->memory == CLF_MEMORY_MAPPABLE;
}

static void first_factory_allocates(Rig *rig)
{
    const clf_tensor_api *tensors = rig->api->tensors;
    EXPECT(rig, tensors->factory_count && allocates(tensors->factories[0]), "it does not");
    for (uint32_t i = 0; i < tensors->factory_count; i++)
        EXPECT(rig, tensors->factories[i]->id && *tensors->factories[i]->id, "factory %u has no id",
               i);
}

static void copy_and_map(Rig *rig, clf_tensor_handle *handle)
{
    const clf_tensor_api *tensors = rig->api->tensors;
    const float *copied = pattern(rig, COUNT, 1), *mapped = pattern(rig, COUNT, 2);
    write_floats(rig, handle, copied);
    expect_floats(rig, read_floats(rig, handle, COUNT), copied, COUNT, "copied in and out");

    void *mapping;
    CALL(rig, tensors, map, rig->queue, handle, CLF_MAP_READ | CLF_MAP_WRITE, &mapping);
    const float *seen = arena_copy(&rig->arena, mapping, COUNT, sizeof(float));
    memcpy(mapping, mapped, COUNT * sizeof(float));
    CALL(rig, tensors, unmap, rig->queue, handle);
    expect_floats(rig, seen, copied, COUNT, "copied in and mapped");
    expect_floats(rig, read_floats(rig, handle, COUNT), mapped, COUNT, "mapped and copied out");
}

static void memory_holds_data(Rig *rig)
{
    const clf_tensor_factory *factory =
        backend_factory(rig->session->backends, *(const uint32_t *)rig->test.data);
    if (!factory) SKIP(rig, "it has no such factory");
    clf_tensor_info info = float_vector(COUNT);
    void *source = allocates(factory) ? NULL : pattern(rig, COUNT, 0);
    Held *held = hold(rig);
    CALL(rig, factory, create, rig->backend, &info, source, &held->handle);
    copy_and_map(rig, held->handle);
}

static void empty_tensor_is_copied(Rig *rig)
{
    clf_tensor_handle *handle = make_handle(rig, rig->backend, 0);
    float guard = 7;
    write_floats(rig, handle, &(float){1});
    CALL(rig, rig->api->tensors, copy_out, rig->queue, handle, &guard);
    CALL(rig, rig->api, finish, rig->queue);
    EXPECT(rig, guard == 7, "copying out an empty tensor wrote an element");
}

static void sub_tensor_is_a_view(Rig *rig)
{
    clf_tensor_handle *parent = make_handle(rig, rig->backend, COUNT);
    clf_tensor_info info = float_vector(PART_COUNT);
    Held *part = hold(rig);
    CALL(rig, rig->api->tensors, create_sub_tensor, parent, &info, PART_START, &part->handle);

    float *whole = pattern(rig, COUNT, 1);
    write_floats(rig, parent, whole);
    expect_floats(rig, read_floats(rig, part->handle, PART_COUNT), whole + PART_START, PART_COUNT,
                  "the sub-tensor");
    memcpy(whole + PART_START, pattern(rig, PART_COUNT, 2), PART_COUNT * sizeof(float));
    write_floats(rig, part->handle, whole + PART_START);
    expect_floats(rig, read_floats(rig, parent, COUNT), whole, COUNT, "the parent");
}

static void sub_tensor_stays_inside(Rig *rig)
{
    static const int64_t STARTS[] = {-1, COUNT - PART_COUNT + 1, INT64_MAX};
    clf_tensor_handle *parent = make_handle(rig, rig->backend, COUNT);
    clf_tensor_info info = float_vector(PART_COUNT);
    for (size_t i = 0; i < COUNT_OF(STARTS); i++) {
        clf_status status = rig->api->tensors->create_sub_tensor(parent, &info, STARTS[i],
                                                                 &hold(rig)->handle, &rig->error);
        expect_refusal(rig, status, CLF_INVALID_ARGUMENT, "a sub-tensor outside its parent");
    }
}

// Handle i lives from step i to step i + 1, so each meets its neighbours for one step.
static void pool_keeps_live_handles_apart(Rig *rig)
{
    const clf_tensor_api *tensors = rig->api->tensors;
    clf_tensor_info info = float_vector(COUNT);
    Held *owner = hold(rig), *managed[4];
    CALL(rig, tensors, create_pool, rig->backend, &owner->pool);
    for (uint32_t i = 0; i < COUNT_OF(managed); i++) {
        managed[i] = hold(rig);
        CALL(rig, tensors, create_managed, owner->pool, &info, i, i + 1, &managed[i]->handle);
    }
    uint64_t bytes = 0;
    CALL(rig, tensors, commit_pool, owner->pool, &bytes);
    EXPECT(rig, bytes >= 2 * clf_tensor_bytes(&info), "the pool is too small for two handles");

    for (int i = 0; i < (int)COUNT_OF(managed); i++) {
        write_floats(rig, managed[i]->handle, pattern(rig, COUNT, i));
        if (!i) continue;
        expect_floats(rig, read_floats(rig, managed[i - 1]->handle, COUNT),
                      pattern(rig, COUNT, i - 1), COUNT, "a live handle");
    }
    clf_status status =
        tensors->create_managed(owner->pool, &info, 0, 0, &hold(rig)->handle, &rig->error);
    expect_refusal(rig, status, CLF_INVALID_ARGUMENT, "a handle for a committed pool");
}

static clf_tensor_handle *make_view(Rig *rig, clf_backend *backend)
{
    if (!backend_has_views(rig->session->backends)) SKIP(rig, "views came with ABI 1.1");
    Held *held = hold(rig);
    CALL(rig, rig->api->tensors, create_view, backend, &held->handle);
    return held->handle;
}

static clf_tensor_handle *make_bytes(Rig *rig, clf_backend *backend, int64_t count)
{
    const clf_tensor_info info = {CLF_TYPE_UINT8, 1, .shape = {count}};
    Held *held = hold(rig);
    CALL(rig, rig->api->tensors->factories[0], create, backend, &info, NULL, &held->handle);
    return held->handle;
}

// A copy that is enqueued must stay where it was when the view moves on.
static void view_moves(Rig *rig)
{
    const clf_tensor_api *tensors = rig->api->tensors;
    clf_tensor_handle *view = make_view(rig, rig->backend);
    clf_tensor_handle *parent = make_bytes(rig, rig->backend, sizeof(float[COUNT]));
    const clf_tensor_info head = float_vector(PART_COUNT), tail = float_vector(COUNT - PART_COUNT);
    const float *whole = pattern(rig, COUNT, 1);
    CALL(rig, tensors, set_view, view, &tail, parent, sizeof(float[PART_COUNT]));
    CALL(rig, tensors, copy_in, rig->queue, view, whole + PART_COUNT);
    CALL(rig, tensors, set_view, view, &head, parent, 0);
    write_floats(rig, view, whole);
    expect_floats(rig, read_floats(rig, parent, COUNT), whole, COUNT, "the parent");

    float *host = pattern(rig, PART_COUNT, 2);
    CALL(rig, tensors, set_host_view, view, &head, host);
    write_floats(rig, view, whole);
    expect_floats(rig, host, whole, PART_COUNT, "the host's memory");
}

static void view_stays_inside(Rig *rig)
{
    static const uint64_t OFFSETS[] = {2, sizeof(float[COUNT - PART_COUNT + 1]), UINT64_MAX - 3};
    const clf_tensor_api *tensors = rig->api->tensors;
    clf_tensor_handle *view = make_view(rig, rig->backend);
    clf_tensor_handle *parent = make_handle(rig, rig->backend, COUNT);
    clf_tensor_info info = float_vector(PART_COUNT);
    for (size_t i = 0; i < COUNT_OF(OFFSETS); i++)
        expect_refusal(rig, tensors->set_view(view, &info, parent, OFFSETS[i], &rig->error),
                       CLF_INVALID_ARGUMENT, "a view that is misaligned, or outside its parent");
    expect_refusal(rig, tensors->set_view(parent, &info, parent, 0, &rig->error),
                   CLF_INVALID_ARGUMENT, "setting a handle that is no view");
}

static void peers_share_memory(Rig *rig)
{
    if (!backend_has_views(rig->session->backends)) SKIP(rig, "views came with ABI 1.1");
    clf_backend_config config = *rig->config;
    config.peers = &rig->backend;
    config.peer_count = 1;
    Held *peer = hold(rig);
    CALL(rig, rig->api, create_backend, &config, &peer->backend);
    clf_tensor_handle *parent = make_bytes(rig, peer->backend, sizeof(float[COUNT]));
    clf_tensor_handle *writer = make_view(rig, rig->backend),
                      *reader = make_view(rig, rig->backend);
    const clf_tensor_info whole = float_vector(COUNT), part = float_vector(PART_COUNT);
    CALL(rig, rig->api->tensors, set_view, writer, &whole, parent, 0);
    CALL(rig, rig->api->tensors, set_view, reader, &part, parent, sizeof(float[PART_START]));
    const float *values = pattern(rig, COUNT, 1);
    write_floats(rig, writer, values);
    expect_floats(rig, read_floats(rig, reader, PART_COUNT), values + PART_START, PART_COUNT,
                  "a peer's memory");
}

static void handles_are_copied(Rig *rig)
{
    const clf_tensor_api *tensors = rig->api->tensors;
    clf_tensor_handle *view = make_view(rig, rig->backend);
    clf_tensor_handle *whole = make_handle(rig, rig->backend, COUNT),
                      *part = make_handle(rig, rig->backend, PART_COUNT);
    const clf_tensor_info info = float_vector(PART_COUNT);
    const float *values = pattern(rig, COUNT, 1);
    CALL(rig, tensors, copy_in, rig->queue, whole, values);
    CALL(rig, tensors, set_view, view, &info, whole, sizeof(float[PART_START]));
    CALL(rig, tensors, copy, rig->queue, part, view);
    expect_floats(rig, read_floats(rig, part, PART_COUNT), values + PART_START, PART_COUNT,
                  "the copy");
    expect_refusal(rig, tensors->copy(rig->queue, whole, part, &rig->error), CLF_INVALID_ARGUMENT,
                   "a copy between different sizes");
    expect_refusal(rig, tensors->copy(rig->queue, view, view, &rig->error), CLF_INVALID_ARGUMENT,
                   "a copy onto itself");
}

static const Case CASES[] = {
    {"handles: the first factory allocates", first_factory_allocates},
    {"handles: device memory is copied and mapped", memory_holds_data,
     &(const uint32_t){CLF_MEMORY_DEVICE}},
    {"handles: mappable memory is copied and mapped", memory_holds_data,
     &(const uint32_t){CLF_MEMORY_MAPPABLE}},
    {"handles: a host pointer is copied and mapped", memory_holds_data,
     &(const uint32_t){CLF_MEMORY_HOST_POINTER}},
    {"handles: an empty tensor is copied", empty_tensor_is_copied},
    {"handles: a sub-tensor is a view of its parent", sub_tensor_is_a_view},
    {"handles: a sub-tensor outside its parent is refused", sub_tensor_stays_inside},
    {"handles: a pool keeps live handles apart", pool_keeps_live_handles_apart},
    {"handles: a view moves between places and types", view_moves},
    {"handles: a view outside its parent is refused", view_stays_inside},
    {"handles: a view may lie in a peer's memory", peers_share_memory},
    {"handles: one is copied to another", handles_are_copied},
};

Case handle_case(size_t index) { return index < COUNT_OF(CASES) ? CASES[index] : (Case){0}; }
