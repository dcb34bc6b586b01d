// What the plugin does not ask of the driver: needless calls, and needless memory.
#include "tests/faults/faults.h"

static Rig rig;

static void set_up(void) { open_rig(&rig, NULL); }
static void tear_down(void) { rig_close(&rig); }

#define EXPECT_CALLS(call, expected)             \
    do {                                         \
        layer.trace[0] = '\0';                   \
        EXPECT_OK(call);                         \
        ck_assert_str_eq(layer.trace, expected); \
    } while (0)

START_TEST(a_run_only_launches)
{
    Sample sample = sample_classifier();
    Job job = {&rig, &sample};
    EXPECT_OK(job_check(&job, &why));
    Text launches = {.arena = &sample.network.arena};
    for (uint32_t i = 0; i < job_report(&job)->launch_count; i++)
        text_print(&launches, "clEnqueueNDRangeKernel ");
    text_print(&launches, "clFlush ");

    fake_system.watching = true;
    clf_status status = rig.api->enqueue(job.execution, &why);
    fake_system.watching = false;
    EXPECT_OK(status);
    ck_assert_int_eq(fake_system.made, 0);
    EXPECT_CALLS(rig.api->enqueue(job.execution, &why), text_string(&launches));
    EXPECT_CALLS(rig.api->finish(job.queue, &why), "clEnqueueReadBuffer clFinish ");
    job_close(&job);
    sample_release(&sample);
}

static clf_status bind_and_enqueue(Job *job)
{
    TRY(job_bind(job, &why));
    return rig.api->enqueue(job->execution, &why);
}

START_TEST(binding_sets_only_what_changed)
{
    Sample sample = sample_linear(64);
    Job job = {&rig, &sample};
    EXPECT_OK(job_check(&job, &why));
    EXPECT_CALLS(bind_and_enqueue(&job), "clEnqueueNDRangeKernel clFlush ");
    EXPECT_OK(rig.api->finish(job.queue, &why));
    rig.api->tensors->destroy(job.handles[1]);
    job.handles[1] = NULL;
    EXPECT_CALLS(bind_and_enqueue(&job),
                 "clCreateBuffer clSetKernelArg clEnqueueNDRangeKernel clFlush ");
    EXPECT_OK(rig.api->finish(job.queue, &why));

    // One misaligned host pointer after another goes through the same staging memory.
    char *bytes =
        arena_allocate(&sample.network.arena, clf_tensor_bytes(&sample.actual->info) + 8, 1);
    for (int i = 0; i < 2; i++) {
        rig.api->tensors->destroy(job.handles[1]);
        EXPECT_CALLS(rig_handle(&rig, CLF_MEMORY_HOST_POINTER, &sample.actual->info, bytes + 1 + i,
                                &job.handles[1], &why),
                     "");
        EXPECT_CALLS(job_bind(&job, &why), i ? "" : "clCreateBuffer ");
        EXPECT_CALLS(rig.api->enqueue(job.execution, &why),
                     i ? "clEnqueueNDRangeKernel clEnqueueReadBuffer clFlush "
                       : "clSetKernelArg clEnqueueNDRangeKernel clEnqueueReadBuffer clFlush ");
        EXPECT_CALLS(rig.api->finish(job.queue, &why), "clFinish ");
    }
    job_close(&job);
    sample_release(&sample);
}

START_TEST(workloads_share_weights_for_as_long_as_one_lives)
{
    Sample samples[] = {sample_matmul(37), sample_matmul(45)};
    Job jobs[] = {{&rig, &samples[0]}, {&rig, &samples[1]}};
    EXPECT_OK(job_prepare(&jobs[0], &why));
    size_t held = layer.bytes;
    ck_assert_uint_eq(held, job_report(&jobs[0])->weight_bytes);
    ck_assert_uint_ge(held, sizeof(float[64][96]));
    layer.trace[0] = '\0';
    EXPECT_OK(job_prepare(&jobs[1], &why));
    ck_assert_msg(!strstr(layer.trace, "Enqueue") && !strstr(layer.trace, "Build"), "%s",
                  layer.trace);
    ck_assert_uint_eq(layer.bytes, held);
    job_close(&jobs[0]);
    EXPECT_OK(job_check(&jobs[1], &why));
    job_close(&jobs[1]);
    ck_assert_uint_eq(layer.bytes, 0);
    for (size_t i = 0; i < COUNT_OF(samples); i++) sample_release(&samples[i]);
}

START_TEST(peers_share_weights)
{
    Rig peer = rig;
    clf_backend_config config = {sizeof config, .peers = &rig.backend, .peer_count = 1};
    EXPECT_OK(rig.api->create_backend(&config, &peer.backend, &why));
    Sample sample = sample_matmul(37);
    Job jobs[] = {{&rig, &sample}, {&peer, &sample}};
    EXPECT_OK(job_prepare(&jobs[0], &why));
    size_t held = layer.bytes;
    EXPECT_OK(job_prepare(&jobs[1], &why));
    ck_assert_uint_eq(layer.bytes, held);
    job_close(&jobs[0]);
    EXPECT_OK(job_check(&jobs[1], &why));
    job_close(&jobs[1]);
    rig.api->destroy_backend(peer.backend);
    ck_assert_uint_eq(layer.bytes, 0);
    sample_release(&sample);
}

START_TEST(preparing_holds_one_raw_weight_at_a_time)
{
    enum { LAYERS = 12 };
    Sample sample = sample_start();
    uint32_t x = sample_input(&sample, INFO(CLF_TYPE_FLOAT32, 1, 4, 4, 32));
    for (int i = 0; i < LAYERS; i++) x = sample_convolution(&sample, x, 32);
    network_output(&sample.network, x);
    sample_finish(&sample);
    Job job = {&rig, &sample};
    layer.peak_bytes = 0;
    EXPECT_OK(job_prepare(&job, &why));
    ck_assert_uint_eq(layer.bytes, job_report(&job)->weight_bytes);
    ck_assert_uint_le(layer.peak_bytes, layer.bytes + 2 * layer.bytes / LAYERS);
    job_close(&job);
    sample_release(&sample);
}

TCase *economy_tests(void)
{
    TCase *tests = fault_case("economy");
    tcase_add_checked_fixture(tests, set_up, tear_down);
    tcase_add_test(tests, a_run_only_launches);
    tcase_add_test(tests, binding_sets_only_what_changed);
    tcase_add_test(tests, workloads_share_weights_for_as_long_as_one_lives);
    tcase_add_test(tests, peers_share_weights);
    tcase_add_test(tests, preparing_holds_one_raw_weight_at_a_time);
    return tests;
}
