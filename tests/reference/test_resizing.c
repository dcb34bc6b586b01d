// CpuRef at other values of its symbols. The sweeps run it only where ClFuse serves them too.
#include "tests/support/runner.h"
#include "tests/support/suite.h"

enum { LENGTH = 1, BEFORE, PADDED, TOTAL, VALUE_COUNT };

// A sequence from BEFORE on, and an input that is padded to PADDED, in one vector.
static void build_padded(Network *network)
{
    uint32_t x =
        network_input(network, tensor_counting(&network->arena, INFO(CLF_TYPE_INT64, 3), 7));
    clf_builder_set_symbols(network->builder, x, &(clf_symbol){LENGTH});
    x = NETWORK_LAYER(network, CLF_LAYER_PAD,
                      DESCRIPTOR(pad, .before = {3}, .after = {2}, .before_symbols = {BEFORE}), x);
    clf_builder_set_symbols(network->builder, x, &(clf_symbol){PADDED});
    uint32_t steps =
        network_layer(network, CLF_LAYER_SEQUENCE, DESCRIPTOR(sequence, BEFORE, 3, 10, 3), NULL, 0);
    clf_builder_set_symbols(network->builder, steps, &(clf_symbol){LENGTH});
    x = NETWORK_LAYER(network, CLF_LAYER_CONCAT, DESCRIPTOR(axis, 0), steps, x);
    clf_builder_set_symbols(network->builder, x, &(clf_symbol){TOTAL});
    network_output(network, x);
}

static const struct {
    int64_t values[VALUE_COUNT];
    const char *reason;
    double expected[8];
} cases[] = {
    {{0, 2, 1, 5, 7}, .expected = {1, 11, 0, 7, 8, 0, 0}},
    {{0, 1, 0, 1, 2}, .expected = {0, 7}},
    {{0, 0, 2, 3, 3}, .expected = {0, 0, 0}},
    {{0, 0, 0, 0, 0}},
    {{0, 2, 1, 5, 8}, "extent 0 is 7, but symbol 4 is 8"},
    {{0, 2, 1, 2, 4}, "an amount along axis 0 is negative"},
    {{0, 2, -1, 5, 7}, "an amount along axis 0 is negative"},
    {{0, CLF_UNKNOWN_EXTENT, 1, 5, 7}, "an extent is negative"},
};

static void check_values(Compiled *compiled, const int64_t *values, const double *expected)
{
    Arena *arena = &compiled->network->arena;
    Tensor *tensors = example_tensors(compiled->network);
    tensors[0] = tensor_counting(arena, INFO(CLF_TYPE_INT64, values[LENGTH]), 7);
    Tensor *output = &tensors[compiled->graph->tensor_count - 1];
    *output = tensor_of(arena, INFO(CLF_TYPE_INT64, values[TOTAL]), expected, 8);
    Outcome outcome;
    ASSERT_OK(compiled_can_resize(compiled, values, VALUE_COUNT, &error));
    ASSERT_OK(compiled_run(compiled, &(Resized){values, VALUE_COUNT, tensors}, &outcome, &error));
    clf_error difference;
    ck_assert_msg(tensor_matches(outcome.outputs.items, output, (Tolerance){0}, &difference), "%s",
                  difference.message);
}

START_TEST(exactly_the_valid_values_are_served)
{
    Network network = network_start();
    build_padded(&network);
    Runner runner;
    Compiled compiled;
    ASSERT_OK(runner_open(&runner, "CpuRef", "", &error));
    ASSERT_OK(runner_compile(&runner, &network, &compiled, &error));
    ASSERT_OK(compiled_run(&compiled, NULL, &(Outcome){0}, &error));
    if (cases[_i].reason)
        ASSERT_FAILS(compiled_can_resize(&compiled, cases[_i].values, VALUE_COUNT, &error),
                     CLF_UNSUPPORTED, cases[_i].reason);
    else
        check_values(&compiled, cases[_i].values, cases[_i].expected);
    compiled_release(&compiled);
    runner_close(&runner);
    network_release(&network);
}
END_TEST

START_TEST(a_cache_with_no_room_overflows)
{
    Network network = network_start();
    uint32_t cache = network_input(&network, tensor_new(&network.arena, INFO(CLF_TYPE_INT64, 0)));
    uint32_t zero = network_sequence(&network, 0, 1, 1);
    network_output(&network, NETWORK_LAYER(&network, CLF_LAYER_UPDATE, DESCRIPTOR(axis, 0), cache,
                                           zero, zero));
    ASSERT_FAILS(run_network(&network, "CpuRef", "", &(Outcome){0}, &error), CLF_OUT_OF_RANGE,
                 "index 0 is outside axis 0, of extent 0");
    network_release(&network);
}
END_TEST

TEST_MAIN(FOR_EACH(exactly_the_valid_values_are_served, cases),
          ONCE(a_cache_with_no_room_overflows))
