// The layer itself: it must object to what GPUs refuse, or the other tests' silence means nothing.
#include "tests/faults/faults.h"

#define EXPECT_VIOLATION(call, words)                                                      \
    do {                                                                                   \
        call;                                                                              \
        ck_assert_msg(strstr(layer.violation, words), "%s: '%s'", #call, layer.violation); \
        layer.violation[0] = '\0';                                                         \
    } while (0)

static cl_command_queue queue;
static cl_kernel kernel;

static cl_int launch(size_t items, size_t group)
{
    return clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &items, &group, 0, NULL, NULL);
}

static cl_program build(cl_context context, const char *source)
{
    cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
    if (!clBuildProgram(program, 0, NULL, "", NULL, NULL)) return program;
    clReleaseProgram(program);
    return NULL;
}

START_TEST(the_layer_objects_to_what_a_small_gpu_would_refuse)
{
    Rig rig;
    cl_device_id device;
    layer.disguise = small_gpu;
    open_rig(&rig, NULL);
    const clf_opencl_extension *opencl = rig.api->get_extension(CLF_EXTENSION_OPENCL);
    cl_context context = opencl->get_context(rig.backend);
    ck_assert(!clGetContextInfo(context, CL_CONTEXT_DEVICES, sizeof device, &device, NULL));
    ck_assert(!build(context, "kernel void wide(global double *x) { *x = 1; }"));
    cl_program program =
        build(context, "kernel void swap(global int *x) { local int all[1024]; all[*x] = x[1];"
                       "barrier(CLK_LOCAL_MEM_FENCE); x[2] = all[x[3]]; }");
    queue = clCreateCommandQueue(context, device, 0, NULL);
    kernel = clCreateKernel(program, "swap", NULL);
    cl_int values[4] = {0};
    cl_mem buffer = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, sizeof values, values, NULL);
    ck_assert(!clSetKernelArg(kernel, 0, sizeof buffer, &buffer));
    ck_assert(!launch(32, 32) && !clFinish(queue));

    EXPECT_VIOLATION(launch(0, 1), "empty");
    EXPECT_VIOLATION(launch(48, 32), "whole work-groups");
    EXPECT_VIOLATION(launch(64, 64), "work-group is too large");
    EXPECT_VIOLATION(clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, 0, values, 0, NULL, NULL),
                     "empty");
    EXPECT_VIOLATION(clReleaseMemObject(clCreateBuffer(context, 0, 33 << 20, NULL, NULL)),
                     "larger");
    layer.disguise.local_bytes = 1024;
    EXPECT_VIOLATION(launch(1, 1), "local memory");
    layer.disguise.argument_bytes = 4;
    EXPECT_VIOLATION(launch(1, 1), "arguments");
    clReleaseMemObject(buffer);
    EXPECT_VIOLATION(launch(1, 1), "released buffer");
    EXPECT_VIOLATION(clReleaseMemObject(buffer), "dead object");

    clReleaseKernel(kernel);
    clReleaseCommandQueue(queue);
    clReleaseProgram(program);
    rig_close(&rig);
}

TCase *strictness_tests(void)
{
    TCase *tests = fault_case("strictness");
    tcase_add_test(tests, the_layer_objects_to_what_a_small_gpu_would_refuse);
    return tests;
}
