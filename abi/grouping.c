// Grouping is a topological sort that changes owner as seldom as it can. It takes turns: all the
// ungrouped nodes that can run, then all that one owner can, which become a group. Edges never lead
// to an earlier turn, so there is no cycle.
#include "abi/rules/layer_types.h"
#include "base/arena.h"
#include "base/numbers.h"

#include <clfuse/grouping.h>

#define NO_NODE UINT32_MAX

typedef struct {
    size_t first_edge;    // in Grouper.successors; the next node's is the end
    size_t waiting;       // edges from nodes that have had no turn
    uint32_t changes;     // of owner, the most on any path from here
    uint32_t turn;        // odd for a group, even for the ungrouped nodes between two
    uint32_t next_ready;  // of the same owner
    bool reads_ungrouped; // directly or not
} GroupedLayer;

typedef struct {
    uint32_t first;   // of a list of nodes that could run now
    uint32_t changes; // the most of any of them
} ReadyList;

typedef struct {
    Arena arena;
    uint32_t node_count;
    const uint32_t *owners;
    const clf_edge *edges;
    size_t edge_count;
    uint32_t *groups;
    uint32_t group_count;
    const clf_graph *graph; // if the nodes are its layers
    GroupedLayer *nodes;
    uint32_t *successors;
    ReadyList ready[CLF_MAX_OWNERS + 1]; // the last is for ungrouped nodes
} Grouper;

static clf_status check_dag(const Grouper *grouper, clf_error *error)
{
    for (uint32_t node = 0; node < grouper->node_count; node++)
        if (grouper->owners[node] >= CLF_MAX_OWNERS && grouper->owners[node] != CLF_UNGROUPED)
            return MALFORMED(error, "node %u has owner %u, but the limit is %d owners", node,
                             grouper->owners[node], CLF_MAX_OWNERS);
    for (size_t i = 0; i < grouper->edge_count; i++) {
        clf_edge edge = grouper->edges[i];
        if (edge.from >= edge.to || edge.to >= grouper->node_count)
            return MALFORMED(error,
                             "the edge from %u to %u does not lead to a later one of %u nodes",
                             edge.from, edge.to, grouper->node_count);
    }
    return CLF_OK;
}

static void link_nodes(Grouper *grouper)
{
    GroupedLayer *nodes = grouper->nodes =
        ARENA_NEW(&grouper->arena, GroupedLayer, grouper->node_count + 1UL);
    grouper->successors = ARENA_NEW(&grouper->arena, uint32_t, grouper->edge_count);
    const clf_edge *edges = grouper->edges;
    for (size_t i = 0; i < grouper->edge_count; i++) {
        nodes[edges[i].from].first_edge++;
        nodes[edges[i].to].waiting++;
    }
    for (uint32_t node = 0; node < grouper->node_count; node++)
        nodes[node + 1].first_edge += nodes[node].first_edge;
    for (size_t i = 0; i < grouper->edge_count; i++)
        grouper->successors[--nodes[edges[i].from].first_edge] = edges[i].to;
}

static void count_changes(Grouper *grouper)
{
    for (uint32_t index = grouper->node_count; index--;) {
        GroupedLayer *node = &grouper->nodes[index];
        for (size_t edge = node->first_edge; edge < node[1].first_edge; edge++) {
            uint32_t next = grouper->successors[edge], owner = grouper->owners[index];
            bool change = owner != CLF_UNGROUPED && owner != grouper->owners[next];
            node->changes = (uint32_t)max_of(node->changes, grouper->nodes[next].changes + change);
        }
    }
}

static void make_ready(Grouper *grouper, uint32_t index)
{
    ReadyList *list = &grouper->ready[min_of(grouper->owners[index], CLF_MAX_OWNERS)];
    grouper->nodes[index].next_ready = list->first;
    list->first = index;
    list->changes = (uint32_t)max_of(list->changes, grouper->nodes[index].changes);
}

static void take_turn(Grouper *grouper, ReadyList *list, uint32_t turn)
{
    while (list->first != NO_NODE) {
        GroupedLayer *node = &grouper->nodes[list->first];
        list->first = node->next_ready;
        node->turn = turn;
        for (size_t edge = node->first_edge; edge < node[1].first_edge; edge++) {
            GroupedLayer *next = &grouper->nodes[grouper->successors[edge]];
            if (node->reads_ungrouped || turn % 2 == 0) next->reads_ungrouped = true;
            if (!--next->waiting) make_ready(grouper, grouper->successors[edge]);
        }
    }
    list->changes = 0;
}

// The owner with the most changes ahead of it goes first, since the others can wait for free.
static ReadyList *most_urgent_owner(Grouper *grouper)
{
    ReadyList *best = NULL;
    for (ReadyList *list = grouper->ready; list < grouper->ready + CLF_MAX_OWNERS; list++)
        if (list->first != NO_NODE && (!best || list->changes > best->changes)) best = list;
    return best;
}

// Returns the number of turns.
static uint32_t take_turns(Grouper *grouper)
{
    for (size_t i = 0; i < COUNT_OF(grouper->ready); i++) grouper->ready[i].first = NO_NODE;
    for (uint32_t node = 0; node < grouper->node_count; node++)
        if (!grouper->nodes[node].waiting) make_ready(grouper, node);
    for (uint32_t turn = 0;;) {
        take_turn(grouper, &grouper->ready[CLF_MAX_OWNERS], turn++);
        ReadyList *next = most_urgent_owner(grouper);
        if (!next) return turn;
        take_turn(grouper, next, turn++);
    }
}

// Left in the first group, a weight's Cast would run every time and pass its result to a later
// group as an input. Beside its reader it is a constant.
static void move_constants_to_readers(Grouper *grouper)
{
    GroupedLayer *nodes = grouper->nodes;
    for (uint32_t index = grouper->node_count; index--;) {
        if (nodes[index].reads_ungrouped || grouper->owners[index] == CLF_UNGROUPED) continue;
        uint32_t first = NO_NODE;
        for (size_t edge = nodes[index].first_edge; edge < nodes[index + 1].first_edge; edge++) {
            uint32_t reader = grouper->successors[edge];
            if (first == NO_NODE || nodes[reader].turn < nodes[first].turn) first = reader;
        }
        if (first != NO_NODE && grouper->owners[first] == grouper->owners[index])
            nodes[index].turn = nodes[first].turn;
    }
}

// Moving constants may have emptied a turn, which then gets no number.
static void number_groups(Grouper *grouper, uint32_t turn_count)
{
    uint32_t *numbers = ARENA_NEW(&grouper->arena, uint32_t, turn_count);
    for (uint32_t node = 0; node < grouper->node_count; node++)
        numbers[grouper->nodes[node].turn] = true;
    for (uint32_t turn = 0; turn < turn_count; turn++)
        numbers[turn] = turn % 2 && numbers[turn] ? grouper->group_count++ : CLF_UNGROUPED;
    for (uint32_t node = 0; node < grouper->node_count; node++)
        grouper->groups[node] = numbers[grouper->nodes[node].turn];
}

// Turns the graph into nodes and edges.
static void read_graph(Grouper *grouper)
{
    const clf_graph *graph = grouper->graph;
    uint32_t *owners =
        arena_copy(&grouper->arena, grouper->owners, graph->layer_count, sizeof *owners);
    uint32_t *writers = ARENA_NEW(&grouper->arena, uint32_t, graph->tensor_count);
    ARRAY(clf_edge) edges = {0};
    for (uint32_t index = 0; index < graph->layer_count; index++) {
        const clf_layer *layer = graph->layers[index];
        if (is_boundary_layer(layer->type)) owners[index] = CLF_UNGROUPED;
        for (uint32_t input = 0; input < layer->input_count; input++) {
            uint32_t writer = writers[layer->inputs[input]];
            if (graph->layers[writer]->type != CLF_LAYER_CONSTANT)
                ARRAY_PUSH(&grouper->arena, &edges, (clf_edge){writer, index});
        }
        for (uint32_t output = 0; output < layer->output_count; output++)
            writers[layer->outputs[output]] = index;
    }
    grouper->node_count = graph->layer_count;
    grouper->owners = owners;
    grouper->edges = edges.items;
    grouper->edge_count = edges.count;
}

static clf_status find_groups(void *context, clf_error *error)
{
    Grouper *grouper = context;
    if (grouper->graph) read_graph(grouper);
    TRY(check_dag(grouper, error));
    link_nodes(grouper);
    count_changes(grouper);
    uint32_t turn_count = take_turns(grouper);
    move_constants_to_readers(grouper);
    number_groups(grouper, turn_count);
    return CLF_OK;
}

static clf_status run_grouper(Grouper *grouper, uint32_t *out_group_count, clf_error *error)
{
    clf_status status = arena_run(&grouper->arena, find_groups, grouper, error);
    arena_release(&grouper->arena);
    *out_group_count = grouper->group_count;
    return status;
}

clf_status clf_group_nodes(uint32_t node_count, const uint32_t *owners, const clf_edge *edges,
                           size_t edge_count, uint32_t *out_groups, uint32_t *out_group_count,
                           clf_error *error)
{
    Grouper grouper = {.node_count = node_count,
                       .owners = owners,
                       .edges = edges,
                       .edge_count = edge_count,
                       .groups = out_groups};
    return run_grouper(&grouper, out_group_count, error);
}

clf_status clf_group_layers(const clf_graph *graph, const uint32_t *owners, uint32_t *out_groups,
                            uint32_t *out_group_count, clf_error *error)
{
    Grouper grouper = {.graph = graph, .owners = owners, .groups = out_groups};
    return run_grouper(&grouper, out_group_count, error);
}
