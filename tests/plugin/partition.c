// The support query, and optimize_subgraph.
#include "tests/plugin/contract.h"

static clf_status ask_softmax(const Rig *rig, clf_tensor_info input, clf_tensor_info output,
                              uint32_t info_count)
{
    return api->is_layer_supported(rig->backend, CLF_LAYER_SOFTMAX, DESCRIPTOR(softmax, 1, -1),
                                   (clf_tensor_info[]){input, output}, info_count, &why);
}

START_TEST(every_no_has_a_reason)
{
    clf_tensor_info info = INFO(CLF_TYPE_FLOAT32, 2, 3), other = INFO(CLF_TYPE_FLOAT32, 3, 2),
                    unknown = INFO(CLF_TYPE_FLOAT32, CLF_UNKNOWN_EXTENT, 3),
                    huge = INFO(CLF_TYPE_FLOAT32, 1 << 20, 1 << 20);
    EXPECT_OK(ask_softmax(&shared, info, info, 2));
    EXPECT_OK(ask_softmax(&shared, unknown, unknown, 2));
    EXPECT_FAILURE(ask_softmax(&shared, info, other, 2), CLF_UNSUPPORTED, "output");
    EXPECT_FAILURE(ask_softmax(&shared, info, info, 1), CLF_INVALID_ARGUMENT, "output");
    EXPECT_OK(ask_softmax(&shared, huge, huge, 2)); // It may be part of an attention.
    clf_tensor_info boundless = INFO(CLF_TYPE_FLOAT32, 1 << 25, 1 << 24);
    EXPECT_FAILURE(ask_softmax(&shared, boundless, boundless, 2), CLF_UNSUPPORTED, "2^48");
    EXPECT_FAILURE(
        api->is_layer_supported(shared.backend, CLF_LAYER_CONSTANT, NULL, &huge, 1, &why),
        CLF_UNSUPPORTED, "does not fit");
    EXPECT_FAILURE(api->is_layer_supported(shared.backend, 9999, NULL, &info, 1, &why),
                   CLF_UNSUPPORTED, "9999");
}

// Layer 1 feeds both a softmax (layer 2) and the sum (layer 3) that the softmax feeds too.
static Sample diamond(void)
{
    Sample sample = sample_start();
    Network *network = &sample.network;
    uint32_t x = sample_input(&sample, INFO(CLF_TYPE_FLOAT32, 4, 8));
    uint32_t top = network_activation(network, CLF_ACTIVATION_SIGMOID, x, 0, 0);
    uint32_t side = NETWORK_LAYER(network, CLF_LAYER_SOFTMAX, DESCRIPTOR(softmax, 1, -1), top);
    network_output(network, network_binary(network, CLF_BINARY_ADD, top, side));
    sample_finish(&sample);
    return sample;
}

static void expect_split_around_softmax(const clf_optimization *parts)
{
    ck_assert_uint_eq(parts->substitution_count, 2);
    for (uint32_t i = 0; i < 2; i++) {
        ck_assert_uint_eq(parts->substitutions[i]->layer_count, 1);
        ck_assert_uint_eq(parts->substitutions[i]->layers[0], 1 + 2 * i);
        ck_assert_uint_eq(parts->substitutions[i]->input_count, 1 + i);
    }
}

static void destroy_parts(const clf_optimization *parts)
{
    for (uint32_t i = 0; i < parts->substitution_count; i++)
        api->destroy_workload(parts->substitutions[i]->workload);
    api->destroy_optimization(parts);
}

START_TEST(a_declined_layer_in_a_diamond_makes_no_cycle)
{
    Rig rig;
    Sample sample = diamond();
    const clf_optimization *parts;
    EXPECT_OK(rig_open(&rig, api, OPTIONS({"disable_layers", "Resize, Softmax"}), &why));
    EXPECT_OK(api->optimize_subgraph(rig.backend, sample.graph, NULL, 0, &parts, &why));
    expect_split_around_softmax(parts);
    ck_assert_uint_eq(parts->untouched_count, 2);
    ck_assert_uint_eq(parts->failed_count, 1);
    ck_assert_uint_eq(parts->failed[0].layer, 2);
    ck_assert_ptr_nonnull(strstr(parts->failed[0].reason, "disable_layers"));
    destroy_parts(parts);
    rig_close(&rig);
    sample_release(&sample);
}

// Three workloads, enqueued without a wait or a copy between them.
START_TEST(workloads_pass_tensors_on_the_device)
{
    Sample sample = diamond();
    const clf_optimization *ends, *middle;
    EXPECT_OK(
        api->optimize_subgraph(shared.backend, sample.graph, (uint32_t[]){1, 3}, 2, &ends, &why));
    EXPECT_OK(
        api->optimize_subgraph(shared.backend, sample.graph, (uint32_t[]){2}, 1, &middle, &why));
    expect_split_around_softmax(ends);

    clf_queue *queue;
    clf_tensor_handle *handles[4];
    clf_execution *executions[3];
    const clf_substitution *parts[] = {ends->substitutions[0], middle->substitutions[0],
                                       ends->substitutions[1]};
    EXPECT_OK(api->create_queue(shared.backend, &queue, &why));
    for (size_t i = 0; i < COUNT_OF(handles); i++)
        EXPECT_OK(rig_handle(&shared, CLF_MEMORY_DEVICE, &sample.graph->tensors[i]->info, NULL,
                             &handles[i], &why));
    EXPECT_OK(api->tensors->copy_in(queue, handles[0], sample.network.inputs.items[0].data, &why));
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        EXPECT_OK(api->prepare_workload(parts[i]->workload, &why));
        EXPECT_OK(api->create_execution(parts[i]->workload, queue, &executions[i], &why));
        EXPECT_OK(api->bind(executions[i], &handles[parts[i]->inputs[0]], parts[i]->input_count,
                            &handles[parts[i]->outputs[0]], 1, &why));
        EXPECT_OK(api->enqueue(executions[i], &why));
    }
    EXPECT_OK(api->tensors->copy_out(queue, handles[3], sample.actual[0].data, &why));
    EXPECT_OK(api->finish(queue, &why));
    EXPECT_OK(sample_check(&sample, &why));

    for (size_t i = 0; i < COUNT_OF(parts); i++) api->destroy_execution(executions[i]);
    for (size_t i = 0; i < COUNT_OF(handles); i++) api->tensors->destroy(handles[i]);
    api->destroy_queue(queue);
    destroy_parts(ends);
    destroy_parts(middle);
    sample_release(&sample);
}

START_TEST(separate_parts_and_exposed_intermediates_are_one_workload)
{
    Sample sample = sample_start();
    Network *network = &sample.network;
    uint32_t x = sample_input(&sample, INFO(CLF_TYPE_FLOAT32, 5, 3));
    uint32_t y = sample_input(&sample, INFO(CLF_TYPE_FLOAT32, 7));
    uint32_t inner = network_activation(network, CLF_ACTIVATION_SIGMOID, x, 0, 0);
    network_output(network, inner);
    network_output(network, network_binary(network, CLF_BINARY_MUL, inner, x));
    network_output(network, network_binary(network, CLF_BINARY_ADD, y, y));
    sample_finish(&sample);
    EXPECT_OK(rig_check(&shared, &sample, NULL, &why));
    sample_release(&sample);
}

START_TEST(a_constant_that_lasts_for_the_call_is_copied)
{
    Sample sample = sample_matmul(3);
    clf_tensor *weights = (clf_tensor *)sample.graph->tensors[0];
    weights->constant_lifetime = CLF_LIFETIME_CALL;
    weights->constant_id = 0;
    Job job = {&shared, &sample};
    EXPECT_OK(job_optimize(&job, &why));
    memset((void *)weights->constant_data, 0xFF, clf_tensor_bytes(&weights->info));
    EXPECT_OK(job_check(&job, &why));
    job_close(&job);
    sample_release(&sample);
}

TCase *partition_tests(void)
{
    TCase *tests = tcase_create("partition");
    tcase_add_test(tests, every_no_has_a_reason);
    tcase_add_test(tests, a_declined_layer_in_a_diamond_makes_no_cycle);
    tcase_add_test(tests, workloads_pass_tensors_on_the_device);
    tcase_add_test(tests, separate_parts_and_exposed_intermediates_are_one_workload);
    tcase_add_test(tests, a_constant_that_lasts_for_the_call_is_copied);
    return tests;
}
