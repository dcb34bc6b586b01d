// Forms groups, from first node to last.
//
// A node joins the latest group that it depends on if, at each point of that group's axes, it needs
// only the members' values at that same point. Its other operands then come from earlier groups, so
// no cycle can form. There are no patterns: a bias, an activation, a residual, a transpose, or the
// second reduction of a softmax all join by this one rule. In a GPU's contraction, a point and its
// partner in the next column count as one, since one work-item has both.
#include "plugin/passes/passes.h"

#include "base/numbers.h"

enum {
    MAX_GROUP_NODES = 96,
    MAX_GROUP_BUFFERS = 40,
    MAX_INLINE_DEPTH = 24,
    // Levels rise by this much at a real anchor and by 1 at a map, so a node that could join either
    // takes the anchor.
    ANCHOR_LEVEL = 1 << 20,
};

// An estimate: one for each operand from outside, and one for the node if it is likely to be
// stored.
static int buffers_needed(const Fusion *fusion, const Group *group, const Node *node)
{
    int count = node->must_be_stored || node->consumers.count > 1;
    for (size_t i = 0; i < node->operands.count; i++)
        count += fate_of(fusion, node->operands.items[i])->group != group;
    return count;
}

bool group_has_room(const Fusion *fusion, const Group *group, const Node *node)
{
    return group->node_count < MAX_GROUP_NODES / fusion->shrinkage &&
           group->buffer_count + buffers_needed(fusion, group, node) <=
               MAX_GROUP_BUFFERS / fusion->shrinkage;
}

void group_take_room(const Fusion *fusion, Group *group, const Node *node)
{
    group->node_count++;
    group->buffer_count += buffers_needed(fusion, group, node);
}

static void add_member(Fusion *fusion, Group *group, Node *node, Fate fate)
{
    fate.group = fate.latest = group;
    *fate_of(fusion, node) = fate;
    group_take_room(fusion, group, node);
    group->result_count += node->kind != NODE_MAP;
    ARRAY_PUSH(fusion->graph->pool->arena, &group->members, node);
}

static Fate at_own_axes(Graph *graph, const Node *node)
{
    Fate fate = {.mask = expr_bool(graph->pool, true)};
    graph_axes(graph, &node->shape, fate.coordinates);
    return fate;
}

static bool goes_in_order(const Node *node) { return node->scatter && node->scatter->is_ordered; }

static Group *start_group(Fusion *fusion, Node *node, const Group *latest)
{
    static const Skeleton skeletons[] = {[NODE_MAP] = SKELETON_MAP,
                                         [NODE_REDUCE] = SKELETON_ROW,
                                         [NODE_WINDOW] = SKELETON_WINDOW,
                                         [NODE_CONTRACT] = SKELETON_CONTRACT,
                                         [NODE_ATTENTION] = SKELETON_ATTENTION,
                                         [NODE_RECURRENCE] = SKELETON_RECURRENCE,
                                         [NODE_SORT] = SKELETON_SORT};
    Arena *arena = fusion->graph->pool->arena;
    Group *group = ARENA_NEW(arena, Group, 1);
    *group =
        (Group){(uint32_t)fusion->groups.count,
                (latest ? latest->level : 0) + (node->kind == NODE_MAP ? 1 : ANCHOR_LEVEL),
                goes_in_order(node) ? SKELETON_SCATTER : skeletons[node->kind], .boundary = ""};
    ARRAY_PUSH(arena, &fusion->groups, group);
    Fate fate = at_own_axes(fusion->graph, node);
    fate.per_element = node->kind == NODE_CONTRACT;
    add_member(fusion, group, node, fate);
    return group;
}

static bool is_later(const Group *a, const Group *b)
{
    if (!a || !b) return a != NULL;
    return a->level != b->level ? a->level > b->level : a->id > b->id;
}

// Constants are there before any run, so a run's nodes do not count them.
static Group *latest_dependency(const Fusion *fusion, const Node *node)
{
    Group *latest = NULL;
    for (size_t i = 0; i < node->operands.count; i++) {
        const Node *operand = node->operands.items[i];
        Group *group = fate_of(fusion, operand)->latest;
        if (operand->is_constant == node->is_constant && is_later(group, latest)) latest = group;
    }
    return latest;
}

static Fate through_inverse(const Fusion *fusion, const Node *view)
{
    ExprPool *pool = fusion->graph->pool;
    const Node *operand = view->operands.items[0];
    const Fate *from = fate_of(fusion, operand);
    Bindings bindings = {0};
    for (int axis = 0; axis < operand->shape.rank; axis++)
        bindings.of[axis] = from->coordinates[axis];
    Fate fate = {
        .mask = expr_and(pool, from->mask, expr_substitute(pool, view->inverse->mask, &bindings)),
        .per_element = from->per_element};
    for (int axis = 0; axis < view->shape.rank; axis++)
        fate.coordinates[axis] = expr_substitute(pool, view->inverse->coordinates[axis], &bindings);
    return fate;
}

// Binds the reader's axes from a read that takes each element of a member once.
static bool bind_from_read(const Fusion *fusion, Expr read, Bindings *bindings)
{
    const Node *member = graph_node_read(fusion->graph, read);
    for (int axis = 0; axis < member->shape.rank; axis++) {
        Expr coordinate = read->operands[1 + axis], extent = member->shape.extents[axis];
        if (expr_is(extent, 1)) continue;
        if (coordinate->op != OP_VARIABLE || variable_extent(coordinate) != extent ||
            bindings->of[coordinate->id])
            return false;
        bindings->of[coordinate->id] = fate_of(fusion, member)->coordinates[axis];
    }
    return true;
}

Axes reduced_axes(Graph *graph, const Group *group)
{
    const Node *anchor = group_anchor(group);
    return anchor->kind == NODE_CONTRACT ? axis_roles(graph, anchor).columns
                                         : inner_axes(graph, anchor);
}

// Axes along which the member is broadcast can only be those that the group has reduced.
static bool bind_the_rest(Graph *graph, const Group *group, const Node *node, Bindings *bindings,
                          Fate *fate)
{
    Axes reduced = reduced_axes(graph, group);
    bool reduces = group->skeleton == SKELETON_ROW || group->skeleton == SKELETON_CONTRACT;
    int count = 0;
    for (int axis = 0; axis < node->shape.rank + node->inner.rank; axis++) {
        Expr variable = axis < node->shape.rank
                            ? graph_axis(graph, &node->shape, axis)
                            : graph_inner_axis(graph, &node->inner, axis - node->shape.rank);
        if (expr_is_constant(variable) || bindings->of[variable->id]) continue;
        if (!reduces || fate->per_element || count == reduced.count ||
            variable_extent(variable) != variable_extent(reduced.variables[count]))
            return false;
        bindings->of[variable->id] = reduced.variables[count++];
    }
    fate->per_element |= count > 0;
    return count == 0 || count == reduced.count;
}

Expr partner_axis(const Fusion *fusion, const Group *group)
{
    if (group->skeleton != SKELETON_CONTRACT || target_is_cpu(fusion->target)) return NULL;
    Axes columns = axis_roles(fusion->graph, group_anchor(group)).columns;
    if (!columns.count || computed_type(group_anchor(group)->type) != TYPE_FLOAT) return NULL;
    return index_divisor(variable_extent(axes_last(&columns))) % 2 ? NULL : axes_last(&columns);
}

static Expr at_parity(ExprPool *pool, Expr a, Expr column, int parity)
{
    Expr pair = expr_variable(pool, column->id, index_divide(pool, variable_extent(column), 2));
    return expr_replace(pool, a, column, index_join(pool, pair, 2, expr_index(pool, parity)));
}

// Whether the member, at the partner of each of the reader's points, has the element that is read.
static bool is_at_partner(const Fusion *fusion, const Fate *member, Expr read, const Fate *reader)
{
    ExprPool *pool = fusion->graph->pool;
    Expr column = partner_axis(fusion, member->group);
    for (int own = 0; column && own < 2; own++) {
        Expr mask = at_parity(pool, reader->mask, column, own);
        Expr exists = at_parity(pool, member->mask, column, !own);
        if (expr_is(mask, false)) continue;
        if (exists != mask && !expr_is(exists, true)) return false;
        for (int axis = 1; axis < read->operand_count; axis++)
            if (at_parity(pool, read->operands[axis], column, own) !=
                at_parity(pool, member->coordinates[axis - 1], column, !own))
                return false;
    }
    return column;
}

bool is_at_own_point(const Fate *member, Expr read, const Fate *reader)
{
    for (int axis = 1; axis < read->operand_count; axis++)
        if (read->operands[axis] != member->coordinates[axis - 1]) return false;
    return member->mask == reader->mask || expr_is(member->mask, true);
}

static bool reads_members_in_place(const Fusion *fusion, const Group *group, const ExprList *reads,
                                   const Bindings *bindings, const Fate *fate)
{
    for (size_t i = 0; i < reads->count; i++) {
        Expr read = reads->items[i];
        const Fate *member = fate_of(fusion, graph_node_read(fusion->graph, read));
        if (member->group != group) continue;
        if (!expr_is(read->operands[0], true) || member->per_element > fate->per_element)
            return false;
        read = expr_substitute(fusion->graph->pool, read, bindings);
        if (!is_at_own_point(member, read, fate) && !is_at_partner(fusion, member, read, fate))
            return false;
    }
    return true;
}

// A further reduction must run over just the group's reduced axes, in their order.
static bool reduces_the_same(Graph *graph, const Group *group, const Node *node,
                             const Bindings *bindings, Fate *fate)
{
    Axes own = inner_axes(graph, node), reduced = reduced_axes(graph, group);
    if (own.count != reduced.count || !expr_is(fate->mask, true)) return false;
    for (int i = 0; i < own.count; i++) {
        if (bindings->of[own.variables[i]->id] != reduced.variables[i]) return false;
        for (int axis = 0; axis < node->shape.rank; axis++)
            if (expr_uses(fate->coordinates[axis], reduced.variables[i])) return false;
    }
    fate->per_element = false;
    return true;
}

static bool solve(const Fusion *fusion, const Group *group, const Node *node, Fate *out_fate)
{
    Graph *graph = fusion->graph;
    ExprList reads = node_reads(graph, node);
    for (size_t i = 0; i < reads.count; i++) {
        const Fate *member = fate_of(fusion, graph_node_read(graph, reads.items[i]));
        Bindings bindings = {0};
        Fate fate = {.mask = member->mask, .per_element = member->per_element};
        if (member->group != group || !bind_from_read(fusion, reads.items[i], &bindings) ||
            !bind_the_rest(graph, group, node, &bindings, &fate) ||
            !reads_members_in_place(fusion, group, &reads, &bindings, &fate))
            continue;
        for (int axis = 0; axis < node->shape.rank; axis++)
            fate.coordinates[axis] =
                bindings.of[axis] ? bindings.of[axis] : expr_index(graph->pool, 0);
        if (node->kind == NODE_REDUCE && !reduces_the_same(graph, group, node, &bindings, &fate))
            continue;
        *out_fate = fate;
        return true;
    }
    return false;
}

// A row kernel takes further reductions, and so may a product on tensor cores, over its columns.
static bool takes_reduction(const Fusion *fusion, const Group *group, const Node *node)
{
    Graph *graph = fusion->graph;
    ExprPool *pool = graph->pool;
    const Node *anchor = group_anchor(group);
    if (group->skeleton != SKELETON_CONTRACT) return group->skeleton == SKELETON_ROW;
    AxisRoles roles = axis_roles(graph, anchor);
    Axes inner = inner_axes(graph, anchor);
    Expr columns = axes_extent(pool, &roles.columns), depth = axes_extent(pool, &inner);
    Problem problem = {.batch = index_typical(axes_extent(pool, &roles.batch)),
                       .rows = index_typical(axes_extent(pool, &roles.rows)),
                       .columns = columns->value,
                       .depth = index_typical(depth),
                       .longest_depth = depth->high,
                       .operand_type = product_types(fusion->target, anchor).left,
                       .row_results = 1,
                       .right_bits = anchor->right_bits};
    return computed_type(node->type) == TYPE_FLOAT && expr_is_constant(columns) &&
           !anchor->is_constant && !anchor->is_interleaved &&
           can_reduce_rows(fusion->target, &problem);
}

// Joins the node to the group and returns NULL, or says why not.
static const char *join(Fusion *fusion, Group *group, Node *node)
{
    static const char *const elsewhere = "a reader needs elements from other places";
    if (node->kind != NODE_MAP &&
        (node->kind != NODE_REDUCE || !takes_reduction(fusion, group, node)))
        return "a reader combines many elements";
    if (goes_in_order(node)) return "a scatter takes its updates in order";
    if (group->skeleton == SKELETON_SORT) return "a sort works in its result's memory";
    if (!fusion->target->fusion && !node->inverse && node->layer != group_anchor(group)->layer)
        return "fusion is off";
    if (!group_has_room(fusion, group, node) ||
        (node->kind == NODE_REDUCE && group->result_count == MAX_RESULTS))
        return "the kernel is at its size limit";
    for (size_t i = 0; i < node->operands.count; i++) {
        const Fate *operand = fate_of(fusion, node->operands.items[i]);
        if (operand->latest == group && operand->group != group) return elsewhere;
    }
    Fate fate;
    if (node->inverse)
        fate = through_inverse(fusion, node);
    else if (!solve(fusion, group, node, &fate))
        return elsewhere;
    add_member(fusion, group, node, fate);
    return NULL;
}

// Views, and arithmetic on literals, cost a reader next to nothing.
static bool is_left_to_readers(Fusion *fusion, const Node *node)
{
    bool is_free = node_is_view(fusion->graph, node);
    bool is_literal =
        node->kind == NODE_MAP && (!node->operands.count || shape_elements(&node->shape) == 1);
    int depth = 0;
    for (size_t i = 0; i < node->operands.count; i++) {
        const Node *operand = node->operands.items[i];
        const Fate *fate = fate_of(fusion, operand);
        depth = (int)max_of(depth, fate->inline_depth);
        is_literal &= fate->inline_depth && !node_is_view(fusion->graph, operand);
    }
    if (node->must_be_stored || depth == MAX_INLINE_DEPTH || !(is_free || is_literal)) return false;
    fate_of(fusion, node)->inline_depth = depth + 1;
    return true;
}

static bool reads_group(const Fusion *fusion, const Node *node, const Group *group)
{
    for (size_t i = 0; i < node->operands.count; i++)
        if (fate_of(fusion, node->operands.items[i])->group == group) return true;
    return false;
}

// Maps of one shape share a kernel even if neither reads the other. A group that nothing outside
// reads yet can also be put off until the node's other operands are ready.
static bool join_maps(Fusion *fusion, Group *maps, Node *node, const Group *latest)
{
    int64_t level = latest ? latest->level : 0;
    if (!maps || maps == latest || !fusion->target->fusion ||
        (maps->is_read && !is_later(maps, latest)) ||
        maps->level / ANCHOR_LEVEL != level / ANCHOR_LEVEL || !group_has_room(fusion, maps, node))
        return false;
    if (!reads_group(fusion, node, maps))
        add_member(fusion, maps, node, at_own_axes(fusion->graph, node));
    else if (join(fusion, maps, node))
        return false;
    if (!is_later(maps, latest)) maps->level = level + 1;
    return true;
}

// `maps_by_shape` holds the newest group of maps for each shape.
static void place(Fusion *fusion, Table *maps_by_shape, Node *node, Group *latest)
{
    const char *obstacle = latest ? join(fusion, latest, node) : "";
    if (!obstacle || is_left_to_readers(fusion, node)) return;
    if (latest && !*latest->boundary) latest->boundary = obstacle;
    bool is_map = node->kind == NODE_MAP && !node->is_constant && !goes_in_order(node);
    size_t shape_size = (size_t)node->shape.rank * sizeof(Expr);
    if (is_map &&
        join_maps(fusion, table_get(maps_by_shape, node->shape.extents, shape_size), node, latest))
        return;
    Group *group = start_group(fusion, node, latest);
    if (is_map) table_put(maps_by_shape, node->shape.extents, shape_size, group);
}

Fusion fuse(Graph *graph, const Target *target, int shrinkage)
{
    Fusion fusion = {graph, target, shrinkage,
                     ARENA_NEW(graph->pool->arena, Fate, graph->nodes.count)};
    Table maps_by_shape = {.arena = graph->pool->arena};
    for (size_t i = 0; i < graph->order.count; i++) {
        Node *node = graph->order.items[i];
        Fate *fate = fate_of(&fusion, node);
        fate->latest = latest_dependency(&fusion, node);
        if (node->body) place(&fusion, &maps_by_shape, node, fate->latest);
        for (size_t j = 0; j < node->operands.count; j++) {
            Group *source = fate_of(&fusion, node->operands.items[j])->group;
            if (source && source != fate->group) source->is_read = true;
        }
    }
    return fusion;
}
