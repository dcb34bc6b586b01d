// Conformance of tensor handles: factories, copies, maps, sub-tensors and pools.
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
};

Case handle_case(size_t index) { return index < COUNT_OF(CASES) ? CASES[index] : (Case){0}; }
