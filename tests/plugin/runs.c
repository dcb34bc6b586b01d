// Preparing, binding and running, and what the extensions say of them.
#include "tests/plugin/contract.h"

START_TEST(a_second_length_builds_no_program)
{
    Rig rig;
    EXPECT_OK(rig_open(&rig, api, NULL, &why));
    const int64_t lengths[] = {37, 45};
    for (size_t i = 0; i < COUNT_OF(lengths); i++) {
        Sample sample = sample_matmul(lengths[i]);
        uint32_t built;
        EXPECT_OK(rig_check(&rig, &sample, &built, &why));
        ck_assert_int_eq(built > 0, i == 0);
        sample_release(&sample);
    }
    ck_assert_uint_gt(rig.tasks_ended, 0);
    rig_close(&rig);
}

START_TEST(twenty_equal_convolutions_are_one_kernel)
{
    Sample sample = sample_start();
    uint32_t x = sample_input(&sample, INFO(CLF_TYPE_FLOAT32, 1, 6, 6, 16));
    for (int i = 0; i < 20; i++) x = sample_convolution(&sample, x, 16);
    network_output(&sample.network, x);
    sample_finish(&sample);
    Job job = {&shared, &sample};
    EXPECT_OK(job_check(&job, &why));
    const clf_workload_report *report = job_report(&job);
    ck_assert_uint_eq(report->kernel_count, 20);
    for (int i = 1; i < 20; i++)
        ck_assert_str_eq(report->kernels[i]->name, report->kernels[0]->name);
    job_close(&job);
    sample_release(&sample);
}

START_TEST(an_index_out_of_range_fails_one_finish)
{
    Sample sample = sample_classifier();
    Job job = {&shared, &sample};
    Tensor *classes = &sample.network.inputs.items[1];
    const int64_t outside[] = {8, -9, INT32_MAX, INT32_MIN};
    for (size_t i = 0; i < COUNT_OF(outside); i++) {
        tensor_set_integer(classes, 0, outside[i]);
        EXPECT_FAILURE(job_run(&job, &why), CLF_OUT_OF_RANGE, "index");
        tensor_set_integer(classes, 0, 7);
        EXPECT_OK(job_check(&job, &why));
    }
    job_close(&job);
    sample_release(&sample);
}

// Three gathers, each from the result of the one before. The first two fuse.
static Sample sample_gathers(const char *const *names)
{
    Sample sample = sample_start();
    Network *network = &sample.network;
    uint32_t x = sample_input(&sample, INFO(CLF_TYPE_FLOAT32, 4, 4));
    for (int i = 0; i < 3; i++) {
        Tensor indices = TENSOR_OF(&network->arena, INFO(CLF_TYPE_INT32, 4), 3, 0, 1, 2);
        if (i == 2) x = NETWORK_LAYER(network, CLF_LAYER_SOFTMAX, DESCRIPTOR(softmax, 1, 1), x);
        x = clf_builder_layer(network->builder, names[i], CLF_LAYER_GATHER, DESCRIPTOR(axis, 0),
                              (uint32_t[]){x, network_input(network, indices)}, 2);
    }
    network_output(network, x);
    sample_finish(&sample);
    return sample;
}

// Other names, in a second workload on the same queue, need no other program.
START_TEST(an_index_out_of_range_names_its_layer)
{
    const char *const names[][3] = {{"rows", "again", NULL}, {"one", "two", "three"}};
    const char *const messages[][3] = {
        {"Gather layer 'rows': ", "Gather layer 'again': ", "Gather layer 7: "},
        {"'one'", "'two'", "'three'"}};
    Sample samples[] = {sample_gathers(names[0]), sample_gathers(names[1])};
    Job jobs[] = {{&shared, &samples[0]}, {&shared, &samples[1]}};
    EXPECT_OK(job_bind(&jobs[0], &why));
    jobs[1].queue = jobs[0].queue;
    EXPECT_OK(job_bind(&jobs[1], &why));
    ck_assert_uint_eq(job_report(&jobs[1])->programs_built, 0);
    for (int job = 0; job < 2; job++)
        for (int gather = 0; gather < 3; gather++) {
            Tensor *indices = &samples[job].network.inputs.items[1 + gather];
            tensor_set_integer(indices, 0, 4);
            EXPECT_FAILURE(job_run(&jobs[job], &why), CLF_OUT_OF_RANGE, messages[job][gather]);
            tensor_set_integer(indices, 0, 3);
            EXPECT_OK(job_check(&jobs[job], &why));
        }
    jobs[1].queue = NULL;
    for (int job = 2; job-- > 0;) {
        job_close(&jobs[job]);
        sample_release(&samples[job]);
    }
}

START_TEST(results_repeat_bit_for_bit_with_and_without_guards)
{
    Sample sample = sample_classifier();
    Rig guarded;
    EXPECT_OK(rig_open(&guarded, api, OPTIONS({"guard", "on"}), &why));
    Job jobs[] = {{&shared, &sample}, {&guarded, &sample}};
    size_t bytes = clf_tensor_bytes(&sample.actual[0].info);
    EXPECT_OK(job_run(&jobs[0], &why));
    const void *first = arena_copy(&sample.network.arena, sample.actual[0].data, bytes, 1);
    for (int i = 0; i < 6; i++) {
        EXPECT_OK(sample_check(&sample, &why));
        EXPECT_OK(job_run(&jobs[i % 2], &why));
        ck_assert_mem_eq(sample.actual[0].data, first, bytes);
    }
    for (size_t i = 0; i < COUNT_OF(jobs); i++) job_close(&jobs[i]);
    rig_close(&guarded);
    sample_release(&sample);
}

static uint32_t counting_input(Network *network, clf_tensor_info info)
{
    return network_input(network, tensor_counting(&network->arena, info, 0));
}

// Each result depends on the last turn of a long loop.
static uint32_t wide_pooling(Sample *sample)
{
    return NETWORK_LAYER(
        &sample->network, CLF_LAYER_POOLING_2D,
        DESCRIPTOR(pooling, CLF_LAYOUT_NHWC, .window = {600, 600}, .stride = {1, 1}),
        counting_input(&sample->network, INFO(CLF_TYPE_FLOAT32, 1, 601, 601, 1)));
}

static uint32_t long_row(Sample *sample)
{
    return NETWORK_LAYER(&sample->network, CLF_LAYER_REDUCE, DESCRIPTOR(reduce, CLF_REDUCE_MAX, 2),
                         counting_input(&sample->network, INFO(CLF_TYPE_FLOAT32, 2, 1 << 20)));
}

static uint32_t deep_product(Sample *sample)
{
    uint32_t operands[2];
    for (int i = 0; i < 2; i++) {
        clf_tensor_info info = INFO(CLF_TYPE_FLOAT32, 2, 2);
        info.shape[1 - i] = 1 << 20;
        operands[i] = network_input(&sample->network, TENSOR_OF(&sample->network.arena, info, 1));
    }
    return network_matmul(&sample->network, operands[0], operands[1]);
}

static uint32_t (*const long_loops[])(Sample *) = {wide_pooling, long_row, deep_product};
static const char *const portable_schedules[] = {"cache", "registers", "local"};

// llvmpipe ends a work-item's loops after 65,535 turns in all, and says nothing.
START_TEST(a_long_loop_is_never_silently_cut_short)
{
    SKIP_UNDER_OCLGRIND("it would take minutes");
    Sample sample = sample_start();
    network_output(&sample.network, long_loops[_i](&sample));
    sample_finish(&sample);
    for (size_t i = 0; i < COUNT_OF(portable_schedules); i++) {
        Rig rig;
        EXPECT_OK(rig_open(&rig, api, OPTIONS({"schedule", portable_schedules[i]}), &why));
        clf_status status = rig_check(&rig, &sample, NULL, &why);
        bool is_refused = strstr(rig.log, "llvmpipe") && strstr(why.message, "65,535 turns");
        rig_close(&rig);
        ck_assert_msg(!status || is_refused, "%s: %s", portable_schedules[i], why.message);
    }
    sample_release(&sample);
}

// A new handle is likely to get the address of the one just destroyed.
START_TEST(a_new_handle_is_not_taken_for_the_old)
{
    Sample sample = sample_linear(64);
    Job job = {&shared, &sample};
    for (int i = 0; i < 8; i++) {
        EXPECT_OK(job_check(&job, &why));
        api->tensors->destroy(job.handles[i % 2]);
        job.handles[i % 2] = NULL;
    }
    job_close(&job);
    sample_release(&sample);
}

START_TEST(a_misuse_is_refused_and_does_no_harm)
{
    Sample sample = sample_linear(64);
    Rig other;
    EXPECT_OK(rig_open(&other, api, NULL, &why));
    Job job = {&shared, &sample};
    EXPECT_OK(job_optimize(&job, &why));
    EXPECT_OK(api->create_queue(shared.backend, &job.queue, &why));
    EXPECT_FAILURE(api->create_execution(job.workload, job.queue, &job.execution, &why),
                   CLF_INVALID_ARGUMENT, "not prepared");
    EXPECT_OK(job_bind(&job, &why));

    clf_tensor_handle *square, *foreign, *none = NULL;
    EXPECT_OK(
        rig_handle(&shared, CLF_MEMORY_DEVICE, &INFO(CLF_TYPE_FLOAT32, 8, 8), NULL, &square, &why));
    EXPECT_OK(rig_handle(&other, CLF_MEMORY_DEVICE, &sample.actual[0].info, NULL, &foreign, &why));
    const struct {
        clf_tensor_handle **outputs;
        uint32_t count;
        const char *words;
    } wrong[] = {{&job.handles[1], 0, "takes 1 output"},
                 {&square, 1, "shape"},
                 {&foreign, 1, "another backend"},
                 {&none, 1, "NULL"},
                 {NULL, 1, "NULL"},
                 {&job.handles[0], 1, "overlaps"}};
    for (size_t i = 0; i < COUNT_OF(wrong); i++) {
        EXPECT_FAILURE(
            api->bind(job.execution, job.handles, 1, wrong[i].outputs, wrong[i].count, &why),
            CLF_INVALID_ARGUMENT, wrong[i].words);
        EXPECT_FAILURE(api->enqueue(job.execution, &why), CLF_INVALID_ARGUMENT, "not bound");
    }
    EXPECT_OK(job_check(&job, &why));
    api->tensors->destroy(square);
    api->tensors->destroy(foreign);
    job_close(&job);
    rig_close(&other);
    sample_release(&sample);
}

START_TEST(a_name_stays_in_its_comment)
{
    Sample sample = sample_start();
    uint32_t x = sample_input(&sample, INFO(CLF_TYPE_FLOAT32, 64));
    network_output(&sample.network,
                   clf_builder_layer(sample.network.builder, "gate */\n#error ?\?/\r\\",
                                     CLF_LAYER_ACTIVATION, DESCRIPTOR(activation), &x, 1));
    sample_finish(&sample);
    Job job = {&shared, &sample};
    EXPECT_OK(job_optimize(&job, &why));
    const clf_kernel_report *kernel = job_report(&job)->kernels[0];
    const char comment[] = "// Activation gate _/__error __/__\n\n";
    ck_assert_mem_eq(kernel->source, comment, strlen(comment));
    ck_assert_ptr_null(strstr(kernel->source + strlen(comment), "gate _"));
    ck_assert_ptr_nonnull(strstr(kernel->source, kernel->name));
    ck_assert_uint_eq(kernel->layer_count, 1);
    ck_assert_uint_eq(kernel->layers[0], 1);
    EXPECT_OK(job_check(&job, &why));
    job_close(&job);
    sample_release(&sample);
}

START_TEST(a_profile_is_a_run_with_a_time_for_each_kernel)
{
    Rig rig;
    EXPECT_OK(rig_open(&rig, api, OPTIONS({"chaining", _i ? "on" : "off"}), &why));
    const clf_profiling_extension *profiling = api->get_extension(CLF_EXTENSION_PROFILING);
    Sample sample = sample_classifier();
    Job job = {&rig, &sample};
    for (int i = 0; i < 3; i++) {
        Tensor *tensor = i < 2 ? &sample.network.inputs.items[i] : sample.actual;
        EXPECT_OK(rig_handle(&rig, CLF_MEMORY_HOST_POINTER, &tensor->info, tensor->data,
                             &job.handles[i], &why));
    }
    EXPECT_OK(job_bind(&job, &why));
    clf_kernel_time times[8];
    uint32_t count = job_report(&job)->kernel_count;
    ck_assert(count >= 2 && count < COUNT_OF(times));
    EXPECT_FAILURE(profiling->profile(job.execution, times, count + 1, &why), CLF_INVALID_ARGUMENT,
                   "kernels");
    clf_status status = profiling->profile(job.execution, times, count, &why);
    if (status != CLF_UNSUPPORTED || !strstr(shared.log, "rusticl")) { // which may have no timer
        EXPECT_OK(status);
        EXPECT_OK(sample_check(&sample, &why));
        ck_assert_uint_eq(times[0].start_ns, 0);
        for (uint32_t i = 1; i < count; i++) {
            ck_assert_uint_gt(times[i].duration_ns, 0);
            ck_assert_uint_gt(times[i].start_ns, times[i - 1].start_ns);
        }
    }
    job_close(&job);
    sample_release(&sample);
    rig_close(&rig);
}

TCase *run_tests(void)
{
    TCase *tests = tcase_create("runs");
    tcase_add_test(tests, a_second_length_builds_no_program);
    tcase_add_test(tests, twenty_equal_convolutions_are_one_kernel);
    tcase_add_test(tests, an_index_out_of_range_fails_one_finish);
    tcase_add_test(tests, an_index_out_of_range_names_its_layer);
    tcase_add_test(tests, results_repeat_bit_for_bit_with_and_without_guards);
    tcase_add_loop_test(tests, a_long_loop_is_never_silently_cut_short, 0, COUNT_OF(long_loops));
    tcase_add_test(tests, a_new_handle_is_not_taken_for_the_old);
    tcase_add_test(tests, a_misuse_is_refused_and_does_no_harm);
    tcase_add_test(tests, a_name_stays_in_its_comment);
    tcase_add_loop_test(tests, a_profile_is_a_run_with_a_time_for_each_kernel, 0, 2);
    return tests;
}
