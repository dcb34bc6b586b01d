// Checks what ClFuse makes of a network against CpuRef.
#ifndef CLFUSE_TESTS_SUPPORT_COMPARISON_H
#define CLFUSE_TESTS_SUPPORT_COMPARISON_H

#include "tests/support/runner.h"
#include "tests/support/suite.h"

// One of these can serve several runs of ClFuse.
static inline Outcome reference_outcome(Network *network)
{
    Outcome expected;
    ASSERT_OK(run_network(network, "CpuRef", "", &expected, &error));
    return expected;
}

// A failure's message starts with the label.
static inline void assert_outputs_match(const Outcome *actual, const Outcome *expected,
                                        Tolerance tolerance, const char *label)
{
    ck_assert_uint_eq(actual->outputs.count, expected->outputs.count);
    for (size_t i = 0; i < expected->outputs.count; i++) {
        clf_error error;
        ck_assert_msg(tensor_matches(&actual->outputs.items[i], &expected->outputs.items[i],
                                     tolerance, &error),
                      "%s, output %zu: %s", label, i, error.message);
    }
}

static inline Outcome run_checked(Network *network, const char *options, const Outcome *expected,
                                  Tolerance tolerance)
{
    Outcome actual;
    ASSERT_OK(run_network(network, "ClFuse", options, &actual, &error));
    assert_outputs_match(&actual, expected, tolerance, options);
    return actual;
}

#endif
