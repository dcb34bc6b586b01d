// Devices that offer no more than the specification guarantees, or less.
#include "tests/faults/faults.h"

enum { KIB = 1 << 10, MIB = 1 << 20 };

// Finishes the sample, which must then run with no retreat unless `warning` names one.
static void check_sample(Sample *sample, uint32_t output, const char *warning)
{
    Rig rig;
    network_output(&sample->network, output);
    sample_finish(sample);
    open_rig(&rig, NULL);
    clf_status status = rig_check(&rig, sample, NULL, &why);
    ck_assert_msg(status == CLF_OK, "%s %s", why.message, layer.violation);
    if (warning)
        ck_assert_ptr_nonnull(strstr(rig.warnings, warning));
    else
        ck_assert_str_eq(rig.warnings, "");
    rig_close(&rig);
    sample_release(sample);
}

START_TEST(a_network_runs_within_small_limits)
{
    layer.disguise = small_gpu;
    layer.disguise.group_size = _i % 2 ? 1 : 32;
    if (_i / 2) layer.disguise.name = "Mali";
    Sample sample = sample_start();
    check_sample(&sample, sample_hybrid(&sample), NULL);
}

START_TEST(a_kernel_limit_below_the_devices_is_met_by_a_new_plan)
{
    layer.disguise = (Disguise){"", .kernel_group_size = 16};
    Sample sample = sample_start();
    check_sample(&sample, sample_hybrid(&sample), "schedule local and work-groups of at most 16");
}

START_TEST(a_concat_of_500_inputs_runs)
{
    layer.disguise = small_gpu;
    Sample sample = sample_start();
    uint32_t inputs[500];
    for (size_t i = 0; i < COUNT_OF(inputs); i++)
        inputs[i] = sample_input(&sample, INFO(CLF_TYPE_FLOAT32, 2, 3));
    check_sample(&sample,
                 network_layer(&sample.network, CLF_LAYER_CONCAT, DESCRIPTOR(axis, 1), inputs,
                               COUNT_OF(inputs)),
                 NULL);
}

START_TEST(a_chain_of_1000_layers_with_their_own_constants_runs)
{
    layer.disguise = small_gpu;
    Sample sample = sample_start();
    uint32_t x = sample_input(&sample, INFO(CLF_TYPE_FLOAT32, 40));
    for (int i = 0; i < 1000; i++)
        x = network_binary(&sample.network, i % 2 ? CLF_BINARY_ADD : CLF_BINARY_SUB, x,
                           sample_constant(&sample, INFO(CLF_TYPE_FLOAT32, 40)));
    check_sample(&sample, x, NULL);
}

// Each convolution's result is half of what one buffer may hold, and three are alive at once.
START_TEST(scratch_spans_several_buffers)
{
    layer.disguise = (Disguise){.allocation_bytes = 2 * sizeof(float[32][32][16])};
    Sample sample = sample_start();
    uint32_t x = sample_input(&sample, INFO(CLF_TYPE_FLOAT32, 1, 32, 32, 16)), stages[4];
    for (size_t i = 0; i < COUNT_OF(stages); i++)
        x = stages[i] = sample_convolution(&sample, x, 16);
    for (size_t i = 0; i < 3; i++)
        x = network_binary(&sample.network, CLF_BINARY_ADD, x, stages[i]);
    check_sample(&sample, x, NULL);
}

START_TEST(a_layer_whose_tensor_cannot_fit_is_refused)
{
    layer.disguise = small_gpu;
    Rig rig;
    Sample sample = sample_start();
    uint32_t column = sample_input(&sample, INFO(CLF_TYPE_FLOAT32, 4096, 1));
    uint32_t row = sample_input(&sample, INFO(CLF_TYPE_FLOAT32, 1, 2049));
    network_output(&sample.network, network_binary(&sample.network, CLF_BINARY_MUL, column, row));
    EXPECT_OK(clf_builder_graph(sample.network.builder, &sample.graph, &why));
    open_rig(&rig, NULL);
    EXPECT_FAILURE(job_optimize(&(Job){&rig, &sample}, &why), CLF_UNSUPPORTED,
                   "33570816 bytes, which does not fit");
    rig_close(&rig);
    sample_release(&sample);
}

START_TEST(weights_beyond_the_devices_memory_are_refused)
{
    layer.disguise.memory_bytes = 16 * KIB;
    Rig rig;
    Sample sample = sample_matmul(8);
    open_rig(&rig, NULL);
    EXPECT_FAILURE(job_optimize(&(Job){&rig, &sample}, &why), CLF_UNSUPPORTED, "do not fit");
    rig_close(&rig);
    sample_release(&sample);
}

TCase *small_device_tests(void)
{
    TCase *tests = fault_case("small devices");
    tcase_add_loop_test(tests, a_network_runs_within_small_limits, 0, 4);
    tcase_add_test(tests, a_kernel_limit_below_the_devices_is_met_by_a_new_plan);
    tcase_add_test(tests, a_concat_of_500_inputs_runs);
    tcase_add_test(tests, a_chain_of_1000_layers_with_their_own_constants_runs);
    tcase_add_test(tests, scratch_spans_several_buffers);
    tcase_add_test(tests, a_layer_whose_tensor_cannot_fit_is_refused);
    tcase_add_test(tests, weights_beyond_the_devices_memory_are_refused);
    return tests;
}
