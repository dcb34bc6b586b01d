/* libclfuse: splits a graph into few, large groups that form no cycle with each other or with the
 * nodes left out. Parts that are not connected may share a group. Time and memory are linear in the
 * graph's size. Any thread. */
#ifndef CLFUSE_GROUPING_H
#define CLFUSE_GROUPING_H

#include <clfuse/graph.h>

CLF_BEGIN_DECLARATIONS

/* As an owner, it leaves a node out of every group; that node's group is then this value too. */
#define CLF_UNGROUPED UINT32_MAX
#define CLF_MAX_OWNERS 64

/* Nodes are numbered in topological order, so `from` is less than `to`. Edges may repeat. */
typedef struct clf_edge {
    uint32_t from, to;
} clf_edge;

/* `owners` and `out_groups` have an entry for each node. An owner, such as a backend's index, is
 * below CLF_MAX_OWNERS, and the nodes of a group share one. Groups are numbered from 0 in an order
 * in which they can run. With one owner, no grouping has fewer.
 *
 * A node joins the earliest group that it can, unless it depends on no ungrouped node: such a node
 * computes constants, and goes with its first reader. So leave out the edges from constants. */
CLF_API clf_status clf_group_nodes(uint32_t node_count, const uint32_t *owners,
                                   const clf_edge *edges, size_t edge_count, uint32_t *out_groups,
                                   uint32_t *out_group_count, clf_error *error);

/* The same for the layers of a valid graph. Input, Output and Constant layers stay ungrouped,
 * whatever their owners. */
CLF_API clf_status clf_group_layers(const clf_graph *graph, const uint32_t *owners,
                                    uint32_t *out_groups, uint32_t *out_group_count,
                                    clf_error *error);

CLF_END_DECLARATIONS

#endif
