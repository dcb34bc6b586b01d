// The passes that rewrite a tensor graph before it is fused, in the order in which they run. Each
// leaves it sorted. Then what they and the later passes ask about a contraction.
#ifndef CLFUSE_PLUGIN_PASSES_REWRITES_REWRITES_H
#define CLFUSE_PLUGIN_PASSES_REWRITES_REWRITES_H

#include "opencl/target/target.h"
#include "plugin/graph/graph.h"

void refine_means(Graph *graph);
void protect_decisions(Graph *graph);
void match_attention(Graph *graph, const Target *target);
void split_long_rows(Graph *graph, const Target *target);
void merge_siblings(Graph *graph);
void interleave_partners(Graph *graph);
void place_concats(Graph *graph);
void align_channels(Graph *graph, const Target *target);
void pack_operands(Graph *graph, const Target *target);

// A contraction's outer axes by role. Each list is in the node's own order.
typedef struct {
    Axes batch, rows, columns;
} AxisRoles;

AxisRoles axis_roles(Graph *graph, const Node *contraction);
// The one axis of columns of a contraction whose weights can be joined or reordered along it, or
// -1.
int axis_of_weights(Graph *graph, const Node *node);
AxisRoles attention_roles(Graph *graph, const Node *node);
bool formula_is_constant(Graph *graph, Expr operand);
Axes inner_axes(Graph *graph, const Node *node);
// What a node may round its operands to, and what it sums in.
ProductTypes product_types(const Target *target, const Node *node);

#endif
