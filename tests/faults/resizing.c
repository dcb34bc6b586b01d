// What changing extents and state cost: which calls of the driver, and how much memory.
#include "tests/faults/faults.h"

#define FLOATS(...) INFO(CLF_TYPE_FLOAT32, __VA_ARGS__)

enum { WIDTH = 32, HIDDEN = 1024 };

static Rig rig;

static void set_up(void) { open_rig(&rig, NULL); }
static void tear_down(void) { rig_close(&rig); }

// An input whose first extent is symbol 1.
static uint32_t rows_input(Sample *sample, int64_t rows)
{
    uint32_t x = sample_input(sample, FLOATS(rows, WIDTH));
    clf_builder_set_symbols(sample->network.builder, x, (clf_symbol[]){1, 0});
    return x;
}

// Two products with scratch between them. The weights are the same for any number of rows.
static Sample perceptron(int64_t rows)
{
    Sample sample = sample_start();
    Network *network = &sample.network;
    uint32_t up = sample_constant(&sample, FLOATS(WIDTH, HIDDEN)),
             down = sample_constant(&sample, FLOATS(HIDDEN, WIDTH));
    uint32_t hidden = network_matmul(network, rows_input(&sample, rows), up);
    network_output(network, network_matmul(network, hidden, down));
    sample_finish(&sample);
    return sample;
}

// Gives the job another sample's data, in new handles.
static void take_sample(Job *job, Sample *sample)
{
    job->sample = sample;
    for (size_t i = 0; i < 2; i++) {
        rig.api->tensors->destroy(job->handles[i]);
        const Tensor *tensor = i ? sample->actual : sample->network.inputs.items;
        EXPECT_OK(rig_handle(&rig, CLF_MEMORY_DEVICE, &tensor->info, NULL, &job->handles[i], &why));
    }
}

static clf_status resize_to(const Job *job, int64_t rows)
{
    return rig.api->resize(job->execution, (int64_t[]){0, rows}, 2, &why);
}

START_TEST(a_resize_only_changes_arguments)
{
    Sample large = perceptron(200), small = perceptron(33);
    Job job = {&rig, &large};
    EXPECT_OK(job_check(&job, &why));
    take_sample(&job, &small);

    layer.trace[0] = '\0';
    fake_system.watching = true;
    clf_status status = resize_to(&job, 33);
    if (!status) status = job_bind(&job, &why);
    if (!status) status = rig.api->enqueue(job.execution, &why);
    fake_system.watching = false;
    EXPECT_OK(status);
    ck_assert_int_eq(fake_system.made, 0);
    EXPECT_WORDS(layer.trace, "clSetKernelArg ");
    char *rest;
    for (char *call = strtok_r(layer.trace, " ", &rest); call; call = strtok_r(NULL, " ", &rest))
        EXPECT_WORDS("clSetKernelArg clEnqueueNDRangeKernel clFlush", call);
    EXPECT_OK(job_check(&job, &why));
    job_close(&job);
    sample_release(&large);
    sample_release(&small);
}

START_TEST(a_refused_resize_leaves_the_execution_as_it_was)
{
    Sample first = perceptron(200), second = perceptron(40);
    Job job = {&rig, &first};
    EXPECT_OK(job_bind(&job, &why));
    take_sample(&job, &second);
    EXPECT_OK(resize_to(&job, 40));
    EXPECT_OK(job_bind(&job, &why));
    const int64_t refused[] = {-1, 0, 1, 100000, INT64_MAX};
    for (size_t i = 0; i < COUNT_OF(refused); i++)
        ck_assert_int_eq(resize_to(&job, refused[i]), CLF_UNSUPPORTED);
    EXPECT_OK(rig.api->enqueue(job.execution, &why));
    EXPECT_OK(job_check(&job, &why));
    job_close(&job);
    sample_release(&first);
    sample_release(&second);
}

START_TEST(a_queue_has_the_scratch_of_its_largest_execution)
{
    Sample small = perceptron(20);
    Job job = {&rig, &small};
    EXPECT_OK(job_check(&job, &why));
    size_t before = layer.bytes, growth = sizeof(float[250 - 20][HIDDEN]);

    Job others[3] = {0};
    for (size_t i = 0; i < COUNT_OF(others); i++) {
        EXPECT_OK(rig.api->create_execution(job.workload, job.queue, &others[i].execution, &why));
        EXPECT_OK(resize_to(&others[i], 250));
    }
    ck_assert_uint_ge(layer.bytes, before + growth);
    ck_assert_uint_lt(layer.bytes, before + growth + growth / 8);
    // Not bound again, the first execution follows the scratch to its new memory, and back.
    for (int turn = 0; turn < 2; turn++) {
        EXPECT_OK(rig.api->enqueue(job.execution, &why));
        EXPECT_OK(rig.api->tensors->copy_out(job.queue, job.handles[1], small.actual->data, &why));
        EXPECT_OK(rig.api->finish(job.queue, &why));
        EXPECT_OK(sample_check(&small, &why));
        for (size_t i = 0; !turn && i < COUNT_OF(others); i++)
            rig.api->destroy_execution(others[i].execution);
    }
    ck_assert_uint_eq(layer.bytes, before);
    job_close(&job);
    sample_release(&small);
}

// A cache that grows by one row, and is both an output and an operand.
static Sample growing_cache(int64_t rows)
{
    Sample sample = sample_start();
    Network *network = &sample.network;
    uint32_t past = rows_input(&sample, rows), row = sample_input(&sample, FLOATS(1, WIDTH));
    uint32_t cache = NETWORK_LAYER(network, CLF_LAYER_CONCAT, DESCRIPTOR(axis, 0), past, row);
    network_output(network, cache);
    network_output(network,
                   network_matmul(network, cache, sample_constant(&sample, FLOATS(WIDTH, 8))));
    sample_finish(&sample);
    return sample;
}

START_TEST(a_cache_that_grows_by_concat_is_stored_once)
{
    Sample sample = growing_cache(100);
    Job job = {&rig, &sample};
    EXPECT_OK(job_check(&job, &why));
    ck_assert_uint_eq(job_report(&job)->scratch_bytes, 0);
    job_close(&job);
    sample_release(&sample);
}

// The past and the present length reach the end of a size class one step apart.
START_TEST(no_plan_is_needed_for_a_single_length)
{
    int plans = 0;
    for (int64_t rows = 20; rows < 1000; plans++) {
        Sample sample = growing_cache(rows);
        Job job = {&rig, &sample};
        EXPECT_OK(job_check(&job, &why));
        while (rig.api->can_resize(job.workload, (int64_t[]){0, ++rows}, 2, NULL) == CLF_OK) {
        }
        job_close(&job);
        sample_release(&sample);
    }
    ck_assert_int_eq(plans, 2);
}

START_TEST(state_that_is_bound_to_itself_is_not_copied)
{
    Sample sample = sample_start();
    Network *network = &sample.network;
    uint32_t state = sample_input(&sample, FLOATS(64, WIDTH));
    uint32_t rows = sample_input(&sample, FLOATS(2, WIDTH));
    uint32_t places =
        network_input(network, TENSOR_OF(&network->arena, INFO(CLF_TYPE_INT64, 2, 1), 7, -1));
    network_output(network, NETWORK_LAYER(network, CLF_LAYER_UPDATE, DESCRIPTOR(axis, 0), state,
                                          rows, places));
    sample_finish(&sample);
    Job job = {&rig, &sample};
    EXPECT_OK(job_check(&job, &why));

    clf_tensor_handle *apart = job.handles[3];
    job.handles[3] = job.handles[0];
    EXPECT_OK(job_check(&job, &why));
    layer.trace[0] = '\0';
    EXPECT_OK(rig.api->enqueue(job.execution, &why));
    ck_assert_str_eq(layer.trace, "clEnqueueNDRangeKernel clFlush ");
    job.handles[3] = apart;
    job_close(&job);
    sample_release(&sample);
}

TCase *resizing_tests(void)
{
    TCase *tests = fault_case("resizing");
    tcase_add_checked_fixture(tests, set_up, tear_down);
    tcase_add_test(tests, a_resize_only_changes_arguments);
    tcase_add_test(tests, a_refused_resize_leaves_the_execution_as_it_was);
    tcase_add_test(tests, a_queue_has_the_scratch_of_its_largest_execution);
    tcase_add_test(tests, a_cache_that_grows_by_concat_is_stored_once);
    tcase_add_test(tests, no_plan_is_needed_for_a_single_length);
    tcase_add_test(tests, state_that_is_bound_to_itself_is_not_copied);
    return tests;
}
