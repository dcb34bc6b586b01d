// Chooses which nodes go through memory, from last to first. A node that another group reads is
// stored, unless that group can evaluate it as cheaply itself. This is how producers fuse into
// their readers, and a group of maps with nothing left to store is no kernel at all.
#include "plugin/passes/passes.h"

#include "base/hash.h"
#include "base/numbers.h"
#include "opencl/tune/streams.h"

#include <string.h>

enum { MAX_PLACES = 4, MAX_DEPTH = 128 };

// What a reader that evaluates a node repeatedly still has time for.
typedef enum { LEEWAY_NONE, LEEWAY_LIGHT, LEEWAY_STATISTICS } Leeway;

// The groups other than its own that need a node.
typedef struct {
    Group *group;
    bool is_shared;   // by several
    bool is_repeated; // for each tile or tap that reads it
    Leeway leeway;    // for arithmetic, even so
    // Stand-ins for the distinct coordinates at which it would be evaluated. More than MAX_PLACES
    // count as one more, since each level of such reads multiplies the work.
    int place_count;
    uint64_t places[MAX_PLACES];
    int depth; // of the formulas that it would be evaluated inside, each of which takes stack
} Demand;

static void add_place(Demand *demand, uint64_t place)
{
    if (demand->place_count > MAX_PLACES) return;
    for (int i = 0; i < demand->place_count; i++)
        if (demand->places[i] == place) return;
    if (demand->place_count < MAX_PLACES) demand->places[demand->place_count] = place;
    demand->place_count++;
}

static uint64_t hash_coordinates(const Expr *coordinates, int count, uint64_t seed)
{
    for (int i = 0; i < count; i++) seed = hash_integer((int64_t)coordinates[i]->hash, seed);
    return seed;
}

static void pass_on(Graph *graph, const Demand *from, const Node *reader, Expr read, Demand *to)
{
    to->is_shared |= from->is_shared || (to->group && to->group != from->group);
    to->is_repeated |= from->is_repeated;
    if (!to->group || from->leeway < to->leeway) to->leeway = from->leeway;
    to->group = from->group;
    to->depth = (int)max_of(to->depth, from->depth + 1);
    bool moves = !read_is_elementwise(graph, reader, read);
    if (from->place_count > MAX_PLACES) to->place_count = from->place_count;
    for (int i = 0; i < from->place_count && i < MAX_PLACES; i++)
        add_place(to, moves ? hash_coordinates(read->operands, read->operand_count, from->places[i])
                            : from->places[i]);
}

// A CPU copies a left operand that is no plain load, once for each tile of columns. With few of
// those and no taps, arithmetic costs less in that copy than in a pass of its own.
static bool is_copied_about_once(const Fusion *fusion, const Node *reader, Expr read)
{
    enum { FEW_COLUMNS = 384 };
    Graph *graph = fusion->graph;
    if (!target_is_cpu(fusion->target) || reader->kind != NODE_CONTRACT || reader->body != read ||
        inner_axes(graph, reader).count > 1)
        return false;
    AxisRoles roles = axis_roles(graph, reader);
    return index_typical(axes_extent(graph->pool, &roles.columns)) <= FEW_COLUMNS;
}

// A GPU's product of one row only waits for its weights. A kernel of its own for the left, such as
// a norm or a gate's multiplication, would add another wait.
static bool waits_for_weights(const Fusion *fusion, const Node *reader, Expr read)
{
    Graph *graph = fusion->graph;
    return target_can_stream(fusion->target) && reader->kind == NODE_CONTRACT &&
           reader->body == read && inner_axes(graph, reader).count == 1 &&
           axis_roles(graph, reader).rows.count == 0;
}

// A GPU's product with no taps and few columns fetches each element of its left about once. To
// compute that, it must take it through registers. For a map of few operands, such as the scaling
// in a squeeze-and-excite block, that costs less than a pass over memory or a link's wait.
static bool fetches_about_once(const Fusion *fusion, const Node *reader, Expr read)
{
    enum { FEW_COLUMNS = 128, FEW_OPERANDS = 3 };
    Graph *graph = fusion->graph;
    const Group *source = fusion->fates[read->id].group;
    if (target_is_cpu(fusion->target) || reader->kind != NODE_CONTRACT || reader->body != read ||
        read->type != TYPE_FLOAT || inner_axes(graph, reader).count > 1 || reader->right_bits ||
        !source || source->skeleton != SKELETON_MAP || source->buffer_count > FEW_OPERANDS)
        return false;
    AxisRoles roles = axis_roles(graph, reader);
    return index_typical(axes_extent(graph->pool, &roles.columns)) <= FEW_COLUMNS;
}

// Attention of few queries only waits for its keys, and loads each query about once.
static bool waits_for_keys(const Fusion *fusion, const Node *reader, Expr read)
{
    enum { FEW_QUERIES = 16 };
    Graph *graph = fusion->graph;
    if (target_is_cpu(fusion->target) || reader->kind != NODE_ATTENTION) return false;
    ExprList reads = {0};
    expr_collect(graph->pool, reader->attention.operands[ATTENTION_QUERY], OP_READ, &reads);
    bool is_query = false;
    for (size_t i = 0; i < reads.count; i++) is_query |= reads.items[i] == read;
    AxisRoles roles = attention_roles(graph, reader);
    return is_query && index_typical(axes_extent(graph->pool, &roles.rows)) <= FEW_QUERIES;
}

static Leeway leeway_of(const Fusion *fusion, const Node *reader, Expr read)
{
    if (waits_for_weights(fusion, reader, read)) return LEEWAY_STATISTICS;
    return waits_for_keys(fusion, reader, read) || fetches_about_once(fusion, reader, read)
               ? LEEWAY_LIGHT
               : LEEWAY_NONE;
}

// Whether evaluating it again and again costs about as little as loading it: no function is called
// for each element, but to round.
static bool is_light(Graph *graph, const Node *node)
{
    ExprList powers = {0}, calls = {0};
    expr_collect(graph->pool, node->body, OP_POWER, &powers);
    expr_collect(graph->pool, node->body, OP_CALL, &calls);
    const char *rounding = element_type(node->type)->rounding;
    for (size_t i = 0; i < calls.count; i++)
        if (calls.items[i]->variables && !(rounding && !strcmp(calls.items[i]->name, rounding)))
            return false;
    return !powers.count;
}

// Whether a row kernel can move into a product whole, and its reductions become statistics there
// (kernel.h). It must have one row, along the axis that the product sums over.
static bool can_be_prologue(const Fusion *fusion, const Group *group, const Demand *demand)
{
    Graph *graph = fusion->graph;
    const Node *anchor = group_anchor(group);
    if (group->skeleton != SKELETON_ROW || demand->group->skeleton != SKELETON_CONTRACT ||
        demand->leeway != LEEWAY_STATISTICS)
        return false;
    for (size_t i = 0; i < group->members.count; i++) {
        const Node *member = group->members.items[i];
        if (member->kind == NODE_REDUCE ? member->body->type != TYPE_FLOAT
                                        : !is_light(graph, member))
            return false;
    }
    Axes own = inner_axes(graph, anchor), summed = inner_axes(graph, group_anchor(demand->group));
    Expr rows = index_product(graph->pool, anchor->shape.extents, anchor->shape.rank);
    return expr_is(rows, 1) && own.count == 1 &&
           variable_extent(axes_last(&own)) == variable_extent(axes_last(&summed));
}

// The readers that evaluate a node themselves need its operands.
static void pass_through(Fusion *fusion, Demand outside, const Node *node, Expr read, Demand *to)
{
    const Fate *fate = fate_of(fusion, node);
    Fate *operand = &fusion->fates[read->id];
    // An operand may be rounded, but not what it is computed from, such as a mean to subtract.
    operand->is_operand |= fate->is_operand && node_is_view(fusion->graph, node);
    operand->is_in_score |= fate->is_in_score;
    outside.is_repeated &= node->kind != NODE_REDUCE; // a statistic takes each element once
    pass_on(fusion->graph, &outside, node, read, to);
}

static void demand_operands(Fusion *fusion, Demand *demands, const Node *node)
{
    const Fate *fate = fate_of(fusion, node);
    const Demand *outside = &demands[node->id];
    Demand own = {fate->group, .place_count = 1};
    if (fate->is_live) own.places[0] = hash_coordinates(fate->coordinates, node->shape.rank, 0);
    ExprList reads = node_reads(fusion->graph, node);
    for (size_t i = 0; i < reads.count; i++) {
        Expr read = reads.items[i];
        Fate *operand = &fusion->fates[read->id];
        if (fate->is_live && operand->group == fate->group) {
            operand->is_live = true;
        } else if (fate->is_live) {
            bool is_operand = node->kind != NODE_MAP && node->kind != NODE_REDUCE;
            own.is_repeated = is_operand && !is_copied_about_once(fusion, node, read);
            own.leeway = leeway_of(fusion, node, read);
            pass_on(fusion->graph, &own, node, read, &demands[read->id]);
            operand->is_operand |= is_operand;
        }
        if (outside->group && !fate->is_stored)
            pass_through(fusion, *outside, node, read, &demands[read->id]);
    }
    if (node->kind != NODE_ATTENTION) return;
    reads.count = 0;
    expr_collect(fusion->graph->pool, node->body, OP_READ, &reads);
    for (size_t i = 0; i < reads.count; i++) fusion->fates[reads.items[i]->id].is_in_score = true;
}

// A result that only a chain of whole views reads is stored at the chain's end: the index
// arithmetic then runs once for each element, not in a reader's inner loop.
static bool ends_chain_of_views(const Fusion *fusion, const Node *node)
{
    const Fate *fate = fate_of(fusion, node);
    for (; node->inverse; node = node->operands.items[0]) {
        const Node *operand = node->operands.items[0];
        if (node == group_anchor(fate->group)) return true;
        if (!expr_is(node->inverse->mask, true) || operand->consumers.count > 1 ||
            operand->must_be_stored)
            return false;
    }
    return true;
}

static bool has_reader_outside(const Fusion *fusion, const Node *node)
{
    for (size_t i = 0; i < node->consumers.count; i++)
        if (fate_of(fusion, node->consumers.items[i])->group != fate_of(fusion, node)->group)
            return true;
    return false;
}

static bool moves_to_reader(Fusion *fusion, const Node *node, const Demand *demand)
{
    const Fate *fate = fate_of(fusion, node);
    const Node *reader = group_anchor(demand->group);
    bool is_prologue = can_be_prologue(fusion, fate->group, demand);
    bool is_statistic =
        is_prologue && node->kind == NODE_REDUCE && demand->group->result_count < MAX_RESULTS;
    if (node->kind != NODE_MAP && !is_statistic) return false;
    if (demand->is_repeated && !(demand->leeway && is_light(fusion->graph, node))) return false;
    if (fate->is_live || demand->is_shared || demand->place_count > MAX_PLACES ||
        reader->is_constant != node->is_constant ||
        (!fusion->target->fusion && reader->layer != node->layer) ||
        !group_has_room(fusion, demand->group, node))
        return false;
    // An epilogue stays where it is, unless what it reads is stored in any case.
    bool is_epilogue = fate->group->skeleton != SKELETON_MAP && !is_prologue;
    for (size_t i = 0; i < node->operands.count && is_epilogue; i++) {
        const Node *operand = node->operands.items[i];
        if (fate_of(fusion, operand)->group == fate->group && !has_reader_outside(fusion, operand))
            return false;
    }
    group_take_room(fusion, demand->group, node);
    demand->group->result_count += is_statistic;
    return true;
}

static bool needs_storing(Fusion *fusion, const Node *node, const Demand *demand)
{
    const Group *group = fate_of(fusion, node)->group;
    if (!node->body || node->must_be_stored) return true;
    if (!group || !demand->group) return false;
    if (demand->depth > MAX_DEPTH) return true;
    if (!node_is_view(fusion->graph, node)) return !moves_to_reader(fusion, node, demand);
    // A view anchors a group only where a chain of them had to be cut.
    if (node == group_anchor(group)) return true;
    return node->inverse && group->skeleton != SKELETON_MAP && ends_chain_of_views(fusion, node);
}

void choose_stored(Fusion *fusion)
{
    Graph *graph = fusion->graph;
    Demand *demands = ARENA_NEW(graph->pool->arena, Demand, graph->nodes.count);
    for (size_t i = graph->order.count; i > 0; i--) {
        const Node *node = graph->order.items[i - 1];
        Fate *fate = fate_of(fusion, node);
        fate->is_stored = needs_storing(fusion, node, &demands[node->id]);
        fate->is_live |= fate->is_stored && fate->group;
        demand_operands(fusion, demands, node);
    }
}
