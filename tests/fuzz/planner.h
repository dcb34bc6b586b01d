// Takes a graph through the plugin's optimize_subgraph, on a device that is only a description.
#ifndef CLFUSE_TESTS_FUZZ_PLANNER_H
#define CLFUSE_TESTS_FUZZ_PLANNER_H

#include <clfuse/graph.h>

// `choice` picks the device and the options. It is a finding if a graph that clf_check_graph
// passes cannot be planned, or if one that it refuses can. So is a plan that declines its
// example, or that serves values at which CpuRef finds the graph invalid.
void plan_anywhere(const clf_graph *graph, uint8_t choice);

#endif
