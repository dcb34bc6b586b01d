// Plans a test's network for a target that need not exist.
#ifndef CLFUSE_TESTS_COMPILER_PLANNING_H
#define CLFUSE_TESTS_COMPILER_PLANNING_H

#include "plugin/passes/planner.h"
#include "tests/support/network.h"
#include "tests/support/suite.h"

// The plan lies in the network's arena.
static inline const Plan *plan_network(Network *network, const Target *target)
{
    const clf_graph *graph;
    const Plan *plan;
    ASSERT_OK(clf_builder_graph(network->builder, &graph, &error));
    ASSERT_OK(plan_make(&network->arena, graph, target, &plan, &error));
    return plan;
}

#endif
