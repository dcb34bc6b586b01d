// Rewrites of an attention node that suit it to masks and KV caches. Each leaves the node's value
// as it was.
#ifndef CLFUSE_PLUGIN_GRAPH_ATTENTION_H
#define CLFUSE_PLUGIN_GRAPH_ATTENTION_H

#include "plugin/graph/graph.h"

// Gives it ranges of keys (kernel.h), if it has a mask with which they pay. `known` lets layers
// that share a mask share those too. This is in key_ranges.c.
void find_key_ranges(Graph *graph, Table *known, Node *attention, const Axes *queries);

// Along this axis, each run of `size` heads reads the same keys and values.
typedef struct {
    int axis;
    int64_t size;
} HeadGroups;

// The size is 1 if no heads do.
HeadGroups find_head_groups(Graph *graph, const Node *attention);

// Makes the node a view of the one that is returned. That has an axis for the groups, and ends with
// one for a group's heads and then the channels. A group's heads are thus more queries of one head.
Node *group_heads(Graph *graph, Node *attention, HeadGroups groups);

// Makes the node, whose last axis must be its channels, a weighted mean of attention over each
// share of the keys. The mean is a kernel of its own, so no work-group waits for another.
void split_keys(Graph *graph, Node *attention, int shares);

#endif
