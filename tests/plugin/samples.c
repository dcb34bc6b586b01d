#include "tests/plugin/samples.h"

#include "tests/plugin/expect.h"
#include "tests/support/runner.h"

Sample sample_start(void) { return (Sample){.network = network_start(), .random = {1}}; }

uint32_t sample_input(Sample *sample, clf_tensor_info info)
{
    Network *network = &sample->network;
    return network_input(network, tensor_random(&network->arena, info, &sample->random, -1, 1));
}

uint32_t sample_constant(Sample *sample, clf_tensor_info info)
{
    Network *network = &sample->network;
    return network_constant(network, tensor_random(&network->arena, info, &sample->random, -1, 1));
}

uint32_t sample_convolution(Sample *sample, uint32_t x, int64_t channels)
{
    Network *network = &sample->network;
    int64_t depth = network_info(network, x).shape[3];
    uint32_t weights = sample_constant(sample, INFO(CLF_TYPE_FLOAT32, channels, 3, 3, depth));
    uint32_t bias = sample_constant(sample, INFO(CLF_TYPE_FLOAT32, channels));
    uint32_t sum =
        NETWORK_LAYER(network, CLF_LAYER_CONVOLUTION_2D,
                      DESCRIPTOR(convolution, .layout = CLF_LAYOUT_NHWC, .bias_enabled = 1,
                                 .pad_before = {1, 1}, .pad_after = {1, 1}, .stride = {1, 1}),
                      x, weights, bias);
    return network_activation(network, CLF_ACTIVATION_RELU, sum, 0, 0);
}

uint32_t sample_hybrid(Sample *sample)
{
    Network *network = &sample->network;
    uint32_t x =
        sample_convolution(sample, sample_input(sample, INFO(CLF_TYPE_FLOAT32, 1, 8, 8, 8)), 32);
    x = NETWORK_LAYER(network, CLF_LAYER_DEPTHWISE_CONVOLUTION_2D,
                      DESCRIPTOR(convolution, CLF_LAYOUT_NHWC, .pad_before = {1, 1},
                                 .pad_after = {1, 1}, .stride = {1, 1}),
                      x, sample_constant(sample, INFO(CLF_TYPE_FLOAT32, 1, 3, 3, 32)));
    x = network_to_shape(network, CLF_LAYER_RESHAPE, x, INFO(CLF_TYPE_FLOAT32, 64, 32));
    uint32_t keys = NETWORK_LAYER(network, CLF_LAYER_TRANSPOSE, DESCRIPTOR(transpose, {1, 0}), x);
    uint32_t weights = NETWORK_LAYER(network, CLF_LAYER_SOFTMAX, DESCRIPTOR(softmax, 0.002f, -1),
                                     network_matmul(network, x, keys));
    x = NETWORK_LAYER(network, CLF_LAYER_SOFTMAX, DESCRIPTOR(softmax, 0.1f, -1),
                      network_matmul(network, weights, x));
    return NETWORK_LAYER(network, CLF_LAYER_TRANSPOSE, DESCRIPTOR(transpose, {1, 0}), x);
}

static void spoil(Tensor *tensor) { memset(tensor->data, 0xFF, clf_tensor_bytes(&tensor->info)); }

void sample_finish(Sample *sample)
{
    Runner reference;
    Outcome outcome;
    EXPECT_OK(runner_open(&reference, "CpuRef", "", &why));
    EXPECT_OK(runner_run(&reference, &sample->network, &outcome, &why));
    runner_close(&reference);
    EXPECT_OK(clf_builder_graph(sample->network.builder, &sample->graph, &why));
    sample->output_count = outcome.outputs.count;
    sample->expected = outcome.outputs.items;
    sample->actual = ARENA_NEW(&sample->network.arena, Tensor, sample->output_count);
    for (size_t i = 0; i < sample->output_count; i++) {
        sample->actual[i] = tensor_new(&sample->network.arena, sample->expected[i].info);
        spoil(&sample->actual[i]);
    }
}

void sample_release(Sample *sample) { network_release(&sample->network); }

clf_status sample_check(Sample *sample, clf_error *error)
{
    Tolerance tolerance = {.relative = 1e-4, .of_whole = true};
    for (size_t i = 0; i < sample->output_count; i++) {
        if (!tensor_matches(&sample->actual[i], &sample->expected[i], tolerance, error))
            return CLF_DEVICE_ERROR;
        spoil(&sample->actual[i]);
    }
    return CLF_OK;
}

Sample sample_linear(int64_t count)
{
    Sample sample = sample_start();
    uint32_t x = sample_input(&sample, INFO(CLF_TYPE_FLOAT32, count));
    network_output(&sample.network,
                   network_activation(&sample.network, CLF_ACTIVATION_LINEAR, x, 1.5f, 0.25f));
    sample_finish(&sample);
    return sample;
}

Sample sample_matmul(int64_t rows)
{
    Sample sample = sample_start();
    uint32_t weights = sample_constant(&sample, INFO(CLF_TYPE_FLOAT32, 64, 96));
    clf_tensor_info info = INFO(CLF_TYPE_FLOAT32, rows, 64);
    info.varying = 1;
    uint32_t x = sample_input(&sample, info);
    network_output(&sample.network, network_matmul(&sample.network, x, weights));
    sample_finish(&sample);
    return sample;
}

Sample sample_classifier(void)
{
    Sample sample = sample_start();
    Network *network = &sample.network;
    uint32_t image = sample_input(&sample, INFO(CLF_TYPE_FLOAT32, 1, 6, 5, 3));
    uint32_t classes =
        network_input(network, TENSOR_OF(&network->arena, INFO(CLF_TYPE_INT32, 2), 7, 2));
    uint32_t scores = NETWORK_LAYER(network, CLF_LAYER_SOFTMAX, DESCRIPTOR(softmax, 1, -1),
                                    sample_convolution(&sample, image, 8));
    network_output(network,
                   NETWORK_LAYER(network, CLF_LAYER_GATHER, DESCRIPTOR(axis, 3), scores, classes));
    sample_finish(&sample);
    return sample;
}
