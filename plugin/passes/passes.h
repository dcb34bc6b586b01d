// The passes from a sorted tensor graph to kernels, in the order in which they run. Each is a pure
// function of the graph and the target, runs inside arena_run, and takes time about linear in the
// graph.
#ifndef CLFUSE_PLUGIN_PASSES_PASSES_H
#define CLFUSE_PLUGIN_PASSES_PASSES_H

#include "plugin/graph/graph.h"
#include "plugin/passes/plan.h"
#include "plugin/passes/rewrites/rewrites.h"

// For extents that change (scale.c). The second gives a contraction's launch its tiling.
void fit_extents(Graph *graph, const Target *target);
void fit_tiling(ExprPool *pool, const Target *target, const Kernel *kernel, Launch *launch);

// Then come those of rewrites.h.

// Nodes that become one kernel. It walks the axes of the first, its anchor.
typedef struct Group {
    uint32_t id;
    int64_t level; // above that of each group that it depends on
    Skeleton skeleton;
    NodeList members; // operands first
    int node_count, buffer_count, result_count;
    bool is_read; // by a node outside it
    const char *boundary;

    // From write_formulas. The kernel's expressions still hold reads of stored nodes, and its
    // stores, one for each of `stored`, have no address; a scatter's has its checked index there.
    Kernel kernel;
    NodeList stored, loaded;
    LayerList layers;

    // From join_windows: a product and the window that runs in its kernel, each from the other.
    // The product's `loaded` and `layers` are then those of both.
    struct Group *window, *product;
} Group;

// What becomes of a node.
typedef struct {
    // From fuse.
    Group *group;  // NULL for a source, a concat, or a view that only its readers evaluate
    Group *latest; // of those that it depends on, its own included
    // The element that its group computes at each point of the anchor's axes where the mask holds.
    Expr coordinates[MAX_AXES], mask;
    bool per_element; // the coordinates use the axes that the group reduces
    int inline_depth;

    // From choose_stored. Readers in other groups evaluate a node that is not stored themselves.
    bool is_stored;
    bool is_live;     // its group needs its value
    bool is_operand;  // of a contraction, a window or attention
    bool is_in_score; // of attention

    // From choose_precisions and choose_layouts, for a stored node that is no part of a concat.
    clf_data_type storage;
    int order[MAX_AXES]; // its axes in memory, the outermost first
} Fate;

typedef struct {
    Graph *graph;
    const Target *target;
    int shrinkage;         // divides the limits on a kernel's size
    Fate *fates;           // by node id
    ARRAY(Group *) groups; // after order_groups, those that store something, in the order of launch
} Fusion;

static inline Fate *fate_of(const Fusion *fusion, const Node *node)
{
    return &fusion->fates[node->id];
}
static inline Node *group_anchor(const Group *group) { return group->members.items[0]; }

// Whether a kernel stays within its limits with this node in it; and counting the node in.
bool group_has_room(const Fusion *fusion, const Group *group, const Node *node);
void group_take_room(const Fusion *fusion, Group *group, const Node *node);

// The axes over which a group's reductions run: a contraction's columns, or the anchor's inner
// ones.
Axes reduced_axes(Graph *graph, const Group *group);
// The axis along which a group's points have partners (kernel.h), or NULL.
Expr partner_axis(const Fusion *fusion, const Group *group);
// Whether a read, in the anchor's axes, is of the element that a member has at the reader's point.
bool is_at_own_point(const Fate *member, Expr read, const Fate *reader);

// The group whose stores go to memory.
static inline const Group *storing_group(const Group *group)
{
    return group->window ? group->window : group;
}
// Adds a layer, unless it is there.
void layers_add(Arena *arena, LayerList *list, uint32_t layer);
// A read of a stored node as a load, once it has its layout.
Expr load_of(const Fusion *fusion, Expr read, uint32_t buffer);

Fusion fuse(Graph *graph, const Target *target, int shrinkage);
void choose_stored(Fusion *fusion);
void order_groups(Fusion *fusion);
void choose_precisions(Fusion *fusion);
void write_formulas(Fusion *fusion);
void choose_layouts(Fusion *fusion);
void join_windows(Fusion *fusion);
void choose_directions(Fusion *fusion);

// Gives stored nodes their buffers, and groups their code.
void make_launches(const Fusion *fusion, Plan *plan);
clf_status plan_memory(Symbols *symbols, const Target *target, Plan *plan, clf_error *error);
void chain_kernels(Symbols *symbols, const Target *target, Plan *plan);

#endif
