// Tensor handles: the factories, mapping, sub-tensors and pools.
#include "tests/plugin/contract.h"

#include <stdalign.h>

enum { COUNT = 64 };
#define FLOATS(count) (&INFO(CLF_TYPE_FLOAT32, count))

static const uint32_t memories[] = {CLF_MEMORY_DEVICE, CLF_MEMORY_MAPPABLE,
                                    CLF_MEMORY_HOST_POINTER};

// `backing` is used only by the factory that imports.
static clf_tensor_handle *make(const Rig *rig, uint32_t memory, int64_t count, void *backing)
{
    clf_tensor_handle *handle;
    void *source = memory == CLF_MEMORY_HOST_POINTER ? backing : NULL;
    EXPECT_OK(rig_handle(rig, memory, FLOATS(count), source, &handle, &why));
    return handle;
}

START_TEST(a_run_reads_and_writes_what_is_mapped)
{
    float backing[2][COUNT];
    Sample sample = sample_linear(COUNT);
    Job job = {&shared, &sample};
    for (int i = 0; i < 2; i++) job.handles[i] = make(&shared, memories[_i], COUNT, backing[i]);
    EXPECT_OK(job_bind(&job, &why));

    void *data;
    EXPECT_OK(api->tensors->map(job.queue, job.handles[0], CLF_MAP_WRITE, &data, &why));
    memcpy(data, sample.network.inputs.items[0].data, sizeof *backing);
    EXPECT_FAILURE(api->tensors->map(job.queue, job.handles[0], CLF_MAP_READ, &data, &why),
                   CLF_INVALID_ARGUMENT, "mapped");
    EXPECT_OK(api->tensors->unmap(job.queue, job.handles[0], &why));
    EXPECT_FAILURE(api->tensors->unmap(job.queue, job.handles[0], &why), CLF_INVALID_ARGUMENT,
                   "not mapped");
    EXPECT_OK(api->enqueue(job.execution, &why));
    EXPECT_OK(api->tensors->map(job.queue, job.handles[1], CLF_MAP_READ, &data, &why));
    memcpy(sample.actual[0].data, data, sizeof *backing);
    EXPECT_OK(api->tensors->unmap(job.queue, job.handles[1], &why));
    EXPECT_OK(sample_check(&sample, &why));
    job_close(&job);
    sample_release(&sample);
}

// The GPU schedules load aligned vectors, so under them most of these offsets are staged.
START_TEST(sub_tensors_work_at_any_offset_and_spare_their_neighbours)
{
    Rig rig;
    const char *schedule = _i % 2 ? "local" : "auto";
    EXPECT_OK(rig_open(&rig, api, OPTIONS({"schedule", schedule}), &why));
    Sample sample = sample_linear(COUNT);
    Job job = {&rig, &sample};
    float backing[4 * COUNT], whole[4 * COUNT];
    clf_tensor_handle *parent = make(&rig, memories[_i / 2], COUNT_OF(whole), backing);
    EXPECT_OK(api->create_queue(rig.backend, &job.queue, &why));

    for (int64_t first = 0; first <= 9; first++) {
        for (size_t i = 0; i < COUNT_OF(whole); i++) whole[i] = 77;
        EXPECT_OK(api->tensors->copy_in(job.queue, parent, whole, &why));
        for (int i = 0; i < 2; i++)
            EXPECT_OK(api->tensors->create_sub_tensor(parent, FLOATS(COUNT), first + i * 2 * COUNT,
                                                      &job.handles[i], &why));
        EXPECT_OK(job_check(&job, &why));
        EXPECT_OK(api->tensors->copy_out(job.queue, parent, whole, &why));
        EXPECT_OK(api->finish(job.queue, &why));
        for (int64_t i = 0; i < (int64_t)COUNT_OF(whole); i++)
            ck_assert((whole[i] == 77) == (i < first || (i - first) / COUNT % 2));
        for (int i = 0; i < 2; i++) api->tensors->destroy(job.handles[i]);
        job.handles[0] = job.handles[1] = NULL;
    }
    job_close(&job);
    api->tensors->destroy(parent);
    sample_release(&sample);
    rig_close(&rig);
}

START_TEST(a_sub_tensor_lies_inside_its_parent)
{
    clf_tensor_handle *parent = make(&shared, CLF_MEMORY_DEVICE, 8, NULL), *part;
    const int64_t outside[] = {-1, 5, INT64_MAX};
    for (size_t i = 0; i < COUNT_OF(outside); i++)
        EXPECT_FAILURE(api->tensors->create_sub_tensor(parent, FLOATS(4), outside[i], &part, &why),
                       CLF_INVALID_ARGUMENT, "outside");
    EXPECT_FAILURE(
        api->tensors->create_sub_tensor(parent, &INFO(CLF_TYPE_INT32, 4), 0, &part, &why),
        CLF_INVALID_ARGUMENT, "type");
    api->tensors->destroy(parent);
}

// The second run is enqueued before the first has delivered its input. The memory is misaligned.
START_TEST(runs_chain_through_host_pointers)
{
    alignas(float) char bytes[3 * sizeof(float[COUNT]) + 1];
    Sample sample = sample_linear(COUNT);
    Job job = {&shared, &sample};
    for (int i = 0; i < 3; i++)
        job.handles[i] =
            make(&shared, CLF_MEMORY_HOST_POINTER, COUNT, bytes + 1 + i * sizeof(float[COUNT]));
    EXPECT_OK(job_bind(&job, &why));
    for (int round = 0; round < 3; round++) {
        float values[3][COUNT] = {{(float)round}};
        memcpy(bytes + 1, values, sizeof values);
        for (int i = 0; i < 2; i++) {
            EXPECT_OK(api->bind(job.execution, &job.handles[i], 1, &job.handles[i + 1], 1, &why));
            EXPECT_OK(api->enqueue(job.execution, &why));
        }
        EXPECT_OK(api->finish(job.queue, &why));
        memcpy(values, bytes + 1, sizeof values);
        ck_assert_float_eq(values[2][0], 2.25f * (float)round + 0.625f);
    }
    job_close(&job);
    sample_release(&sample);
}

START_TEST(an_empty_tensor_copies_maps_and_runs)
{
    Sample sample = sample_linear(0);
    Job job = {&shared, &sample};
    for (int i = 0; i < 2; i++) job.handles[i] = make(&shared, memories[_i], 0, NULL);
    EXPECT_OK(job_check(&job, &why));
    void *data = NULL;
    EXPECT_OK(api->tensors->map(job.queue, job.handles[1], CLF_MAP_READ, &data, &why));
    ck_assert_ptr_nonnull(data);
    EXPECT_OK(api->tensors->unmap(job.queue, job.handles[1], &why));
    job_close(&job);
    sample_release(&sample);
}

// A chain of five runs, whose six tensors need the room of two.
START_TEST(managed_handles_share_memory_by_lifetime)
{
    enum { RUNS = 5 };
    Sample sample = sample_linear(COUNT);
    Job job = {&shared, &sample};
    clf_tensor_pool *pool;
    EXPECT_OK(api->tensors->create_pool(shared.backend, &pool, &why));
    for (uint32_t i = 0; i <= RUNS; i++)
        EXPECT_OK(
            api->tensors->create_managed(pool, FLOATS(COUNT), i, i + 1, &job.handles[i], &why));
    EXPECT_FAILURE(job_bind(&job, &why), CLF_INVALID_ARGUMENT, "not committed");
    uint64_t bytes;
    EXPECT_OK(api->tensors->commit_pool(pool, &bytes, &why));
    ck_assert_uint_eq(bytes, 2 * sizeof(float[COUNT]));
    clf_tensor_handle *late;
    EXPECT_FAILURE(api->tensors->create_managed(pool, FLOATS(1), 0, 0, &late, &why),
                   CLF_INVALID_ARGUMENT, "already committed");

    float values[COUNT] = {[COUNT - 1] = 1.5f}, expected = 1.5f;
    EXPECT_OK(api->tensors->copy_in(job.queue, job.handles[0], values, &why));
    for (int i = 0; i < RUNS; i++) {
        EXPECT_OK(api->bind(job.execution, &job.handles[i], 1, &job.handles[i + 1], 1, &why));
        EXPECT_OK(api->enqueue(job.execution, &why));
        expected = 1.5f * expected + 0.25f;
    }
    EXPECT_OK(api->tensors->copy_out(job.queue, job.handles[RUNS], values, &why));
    EXPECT_OK(api->finish(job.queue, &why));
    ck_assert_float_eq(values[COUNT - 1], expected);
    job_close(&job);
    api->tensors->destroy_pool(pool);
    sample_release(&sample);
}

START_TEST(a_handle_that_cannot_exist_is_refused)
{
    clf_tensor_handle *handle;
    EXPECT_FAILURE(rig_handle(&shared, CLF_MEMORY_DEVICE, FLOATS(1ll << 45), NULL, &handle, &why),
                   CLF_OUT_OF_MEMORY, "bytes");
    ck_assert_int_ne(rig_handle(&shared, CLF_MEMORY_DEVICE, FLOATS(-1), NULL, &handle, NULL),
                     CLF_OK);
    EXPECT_FAILURE(rig_handle(&shared, CLF_MEMORY_HOST_POINTER, FLOATS(1), NULL, &handle, &why),
                   CLF_INVALID_ARGUMENT, "source");
    ck_assert_ptr_null(handle);
}

TCase *handle_tests(void)
{
    TCase *tests = tcase_create("handles");
    tcase_add_loop_test(tests, a_run_reads_and_writes_what_is_mapped, 0, COUNT_OF(memories));
    tcase_add_loop_test(tests, sub_tensors_work_at_any_offset_and_spare_their_neighbours, 0,
                        2 * COUNT_OF(memories));
    tcase_add_test(tests, a_sub_tensor_lies_inside_its_parent);
    tcase_add_test(tests, runs_chain_through_host_pointers);
    tcase_add_loop_test(tests, an_empty_tensor_copies_maps_and_runs, 0, COUNT_OF(memories));
    tcase_add_test(tests, managed_handles_share_memory_by_lifetime);
    tcase_add_test(tests, a_handle_that_cannot_exist_is_refused);
    return tests;
}
