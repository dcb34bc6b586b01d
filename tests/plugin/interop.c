// A host's own OpenCL context, queue and buffers.
#include "tests/plugin/contract.h"

#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <stdalign.h>

enum { COUNT = 64, BYTES = COUNT * sizeof(float) };

static const clf_opencl_extension *opencl;
static cl_device_id device;
static cl_context context;
static cl_command_queue queue;
static Rig rig;

static void create_objects(void)
{
    opencl = api->get_extension(CLF_EXTENSION_OPENCL);
    ck_assert(!clGetContextInfo(opencl->get_context(shared.backend), CL_CONTEXT_DEVICES,
                                sizeof device, &device, NULL));
    context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    queue = clCreateCommandQueue(context, device, 0, NULL);
    clf_backend_config config = {sizeof config, 1, OPTIONS({"schedule", "local"})};
    rig = (Rig){.api = api};
    EXPECT_OK(opencl->create_backend(&config, context, device, &rig.backend, &why));
    ck_assert_ptr_eq(opencl->get_context(rig.backend), context);
}

// The backend has its own reference to the context.
static void release_objects(void)
{
    clReleaseCommandQueue(queue);
    clReleaseContext(context);
    rig_close(&rig);
}

static const cl_mem_flags buffer_flags[][2] = {
    {CL_MEM_READ_WRITE, CL_MEM_READ_WRITE},
    {CL_MEM_READ_ONLY, CL_MEM_WRITE_ONLY},
    {CL_MEM_USE_HOST_PTR, CL_MEM_USE_HOST_PTR},
};

START_TEST(a_run_takes_its_place_among_the_hosts_commands)
{
    alignas(128) float backing[2][2 * COUNT]; // used from the second element, so misaligned
    Sample sample = sample_linear(COUNT);
    Job job = {&rig, &sample};
    cl_mem buffers[2];
    for (int i = 0; i < 2; i++) {
        cl_mem_flags flags = buffer_flags[_i][i];
        buffers[i] = clCreateBuffer(context, flags, BYTES,
                                    flags & CL_MEM_USE_HOST_PTR ? &backing[i][1] : NULL, NULL);
        EXPECT_OK(rig_handle(&rig, CLF_MEMORY_OPENCL_BUFFER, &sample.actual[0].info, buffers[i],
                             &job.handles[i], &why));
    }
    EXPECT_OK(opencl->create_queue(rig.backend, queue, &job.queue, &why));
    EXPECT_OK(job_bind(&job, &why));

    ck_assert(!clEnqueueWriteBuffer(queue, buffers[0], CL_FALSE, 0, BYTES,
                                    sample.network.inputs.items[0].data, 0, NULL, NULL));
    clReleaseMemObject(buffers[0]); // the handle has its own reference
    EXPECT_OK(api->enqueue(job.execution, &why));
    ck_assert(!clEnqueueReadBuffer(queue, buffers[1], CL_TRUE, 0, BYTES, sample.actual[0].data, 0,
                                   NULL, NULL));
    EXPECT_OK(sample_check(&sample, &why));
    job_close(&job);
    clReleaseMemObject(buffers[1]);
    sample_release(&sample);
}

START_TEST(enqueue_does_not_wait)
{
    SKIP_UNDER_OCLGRIND("it does a queue's work inside clFlush");
    Sample sample = sample_linear(COUNT);
    Job job = {&rig, &sample};
    EXPECT_OK(opencl->create_queue(rig.backend, queue, &job.queue, &why));
    EXPECT_OK(job_bind(&job, &why));
    cl_event gate = clCreateUserEvent(context, NULL);
    ck_assert(!clEnqueueBarrierWithWaitList(queue, 1, &gate, NULL));
    EXPECT_OK(api->tensors->copy_in(job.queue, job.handles[0], sample.network.inputs.items[0].data,
                                    &why));
    for (int i = 0; i < 3; i++) EXPECT_OK(api->enqueue(job.execution, &why));
    EXPECT_OK(api->tensors->copy_out(job.queue, job.handles[1], sample.actual[0].data, &why));
    clSetUserEventStatus(gate, CL_COMPLETE);
    clReleaseEvent(gate);
    EXPECT_OK(api->finish(job.queue, &why));
    EXPECT_OK(sample_check(&sample, &why));
    job_close(&job);
    sample_release(&sample);
}

START_TEST(objects_that_do_not_suit_are_refused)
{
    clf_tensor_info info = INFO(CLF_TYPE_FLOAT32, COUNT);
    clf_tensor_handle *handle;
    clf_queue *adopted;
    cl_mem small = clCreateBuffer(context, 0, BYTES - 1, NULL, NULL);
    EXPECT_FAILURE(rig_handle(&rig, CLF_MEMORY_OPENCL_BUFFER, &info, small, &handle, &why),
                   CLF_INVALID_ARGUMENT, "255 bytes");
    EXPECT_FAILURE(rig_handle(&shared, CLF_MEMORY_OPENCL_BUFFER, &info, small, &handle, &why),
                   CLF_INVALID_ARGUMENT, "context");
    clReleaseMemObject(small);
    EXPECT_FAILURE(opencl->create_queue(shared.backend, queue, &adopted, &why),
                   CLF_INVALID_ARGUMENT, "context");
    cl_command_queue unordered =
        clCreateCommandQueue(context, device, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE, NULL);
    if (!unordered) return; // this driver has no such queues
    EXPECT_FAILURE(opencl->create_queue(rig.backend, unordered, &adopted, &why),
                   CLF_INVALID_ARGUMENT, "in order");
    clReleaseCommandQueue(unordered);
}

TCase *interop_tests(void)
{
    TCase *tests = tcase_create("interop");
    tcase_add_checked_fixture(tests, create_objects, release_objects);
    tcase_add_loop_test(tests, a_run_takes_its_place_among_the_hosts_commands, 0,
                        COUNT_OF(buffer_flags));
    tcase_add_test(tests, enqueue_does_not_wait);
    tcase_add_test(tests, objects_that_do_not_suit_are_refused);
    return tests;
}
