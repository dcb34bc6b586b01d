// Puts operands into the form in which their kernels want them. Packed weights are just one more
// map of a constant, so they are computed once, when the workload is prepared, with whatever led up
// to them.
#include "plugin/passes/rewrites/rewrites.h"

#include "opencl/kernel/packing.h"
#include "plugin/blocks/planes.h"
#include "plugin/blocks/tables.h"

AxisRoles axis_roles(Graph *graph, const Node *contraction)
{
    AxisRoles roles = {0};
    for (int axis = 0; axis < contraction->shape.rank; axis++) {
        Expr variable = graph_axis(graph, &contraction->shape, axis);
        Axes *role = &roles.rows;
        if (expr_uses(contraction->right, variable))
            role = (contraction->body->variables | contraction->batch_axes) & variable->variables
                       ? &roles.batch
                       : &roles.columns;
        axes_add(role, variable);
    }
    return roles;
}

Axes inner_axes(Graph *graph, const Node *node)
{
    Axes axes = {0};
    for (int axis = 0; axis < node->inner.rank; axis++)
        axes_add(&axes, graph_inner_axis(graph, &node->inner, axis));
    return axes;
}

ProductTypes product_types(const Target *target, const Node *node)
{
    if (node->type == CLF_TYPE_INT32) return (ProductTypes)WORD_PRODUCT;
    bool is_half = node->type == CLF_TYPE_FLOAT16 || node->is_coarse ||
                   (target->precision == PRECISION_FP16 && !node->is_constant);
    return float_product(is_half ? CLF_TYPE_FLOAT16 : CLF_TYPE_FLOAT32);
}

bool formula_is_constant(Graph *graph, Expr operand)
{
    ExprList reads = {0};
    expr_collect(graph->pool, operand, OP_READ, &reads);
    for (size_t i = 0; i < reads.count; i++)
        if (!graph_node_read(graph, reads.items[i])->is_constant) return false;
    return !operand->changes;
}

static Node *stored_map(Graph *graph, clf_data_type type, const Shape *shape, Expr body)
{
    Node *node = graph_map(graph, type, shape, body);
    node->must_be_stored = true;
    return node;
}

// Not graph_read, which would see through a map of one literal.
static Expr read_stored(Graph *graph, const Node *node, const Expr *coordinates)
{
    return expr_read(graph->pool, node->id, computed_type(node->type), expr_bool(graph->pool, true),
                     coordinates, node->shape.rank);
}

static void pack_right(Graph *graph, const Target *target, Node *node)
{
    ExprPool *pool = graph->pool;
    WeightPacking packing = packing_for(target, product_types(target, node));
    AxisRoles roles = axis_roles(graph, node);
    Axes inner = inner_axes(graph, node);
    Expr columns = axes_extent(pool, &roles.columns), depth = axes_extent(pool, &inner);
    Shape shape = {4, {axes_extent(pool, &roles.batch)}};
    packed_extents(pool, packing, columns, depth, shape.extents + 1);
    for (Expr *extent = shape.extents + 1; extent < shape.extents + shape.rank; extent++)
        *extent = graph_derived_extent(graph, *extent);

    Expr at[4], column, position;
    graph_axes(graph, &shape, at);
    unpacked_coordinates(pool, packing, at + 1, &column, &position);
    Bindings bindings = {0};
    axes_bind(pool, &roles.batch, at[0], &bindings);
    axes_bind(pool, &roles.columns, column, &bindings);
    axes_bind(pool, &inner, position, &bindings);
    Expr is_real =
        expr_and(pool, expr_less(pool, column, columns), expr_less(pool, position, depth));
    Node *packed =
        stored_map(graph, product_types(target, node).right, &shape,
                   expr_guard(pool, is_real, expr_substitute(pool, node->right, &bindings)));

    at[0] = axes_position(pool, &roles.batch);
    packed_coordinates(pool, packing, axes_position(pool, &roles.columns),
                       axes_position(pool, &inner), at + 1);
    node->right = read_stored(graph, packed, at);
    node->right_is_packed = true;
}

// Whether the product would fetch each of the input's elements so often that a copy pays: for each
// tile of a GPU's wide product, or for each tap. `own` and `others` are this operand's axes, and
// the other one's. On a GPU, gathering for taps takes long only beside the speed of tensor cores.
static bool fetches_often(Graph *graph, const Target *target, const Node *node, const Node *input,
                          const Axes *own, const Axes *others)
{
    enum { WIDE = 512, FEWEST_ELEMENTS = 1 << 17, FEWEST_TIMES = 2 };
    ExprPool *pool = graph->pool;
    if (!target_is_cpu(target)) {
        if (index_typical(axes_extent(pool, others)) >= WIDE) return true;
        if (!target_instruction(target, product_types(target, node), NULL)) return false;
    }
    int64_t elements = shape_typical_elements(pool, &input->shape);
    double fetched = (double)index_typical(axes_extent(pool, own)) *
                     (double)shape_typical_elements(pool, &node->inner);
    return elements >= FEWEST_ELEMENTS && fetched >= FEWEST_TIMES * (double)elements;
}

// A GPU's chunks must be aligned, and a CPU's vectors need not be.
static bool fills_vectors(const Target *target, Expr extent)
{
    return target_is_cpu(target) ? extent->low >= target->vector_width
                                 : index_divisor(extent) % CHUNK_HALVES == 0;
}

// The graph's input that a node is, or that it pads, tiles or enlarges; else NULL. Those views
// leave each axis in its place, and unlike a reshape or a transpose they have no inverse.
static Node *input_behind(Graph *graph, Node *node)
{
    if (node->kind == NODE_INPUT) return node;
    if (!node_is_view(graph, node) || node->inverse) return NULL;
    Node *source = graph_node_read(graph, node->body);
    bool is_in_place = source->kind == NODE_INPUT && source->shape.rank == node->shape.rank;
    for (int axis = 0; is_in_place && axis < node->shape.rank; axis++)
        is_in_place = node->body->operands[1 + axis]->variables ==
                      graph_axis(graph, &node->shape, axis)->variables;
    return is_in_place ? source : NULL;
}

// A graph's input lies as the host gave it. If that would have it gathered or converted again and
// again, it is copied once instead, and the copy's layout and storage are chosen freely.
static Expr stage_input(Graph *graph, const Target *target, const Node *node, bool is_left)
{
    Expr operand = is_left ? node->body : node->right;
    if (operand->op != OP_READ) return operand;
    Node *seen = graph_node_read(graph, operand), *input = input_behind(graph, seen);
    Axes inner = inner_axes(graph, node);
    Expr last = axes_last(&inner);
    if (!input || !fills_vectors(target, variable_extent(last))) return operand;
    bool converts =
        target_has_tensor_cores(target) && input->type != product_types(target, node).left;
    if (!converts && expr_uses(operand->operands[input->shape.rank], last)) return operand;
    AxisRoles roles = axis_roles(graph, node);
    Axes own = is_left ? roles.rows : roles.columns;
    for (int i = 0; i < roles.batch.count; i++) axes_add(&own, roles.batch.variables[i]);
    if (!fetches_often(graph, target, node, input, &own, is_left ? &roles.columns : &roles.rows))
        return operand;
    Node *copy = graph_copy(graph, input);
    copy->must_be_stored = true;
    if (seen != input)
        copy =
            graph_map(graph, seen->type, &seen->shape, graph_read_instead(graph, copy, seen->body));
    return graph_read_instead(graph, copy, operand);
}

// A constant of which a product's packed weights hold every element, unrounded. A gather from it
// reads those, so that an embedding table which is tied to a product is stored once.
typedef struct {
    Expr plain, packed; // reads of the same element; the first one's coordinates are variables
} PackedTable;

typedef struct {
    Graph *graph;
    Table by_node;
    Table planes; // of tables of blocks, by node
    Table halves; // copies of left operands, by node
} PackedTables;

static void note_table(PackedTables *tables, Expr weights, Expr packed)
{
    Graph *graph = tables->graph;
    Expr plain = read_behind_views(graph, weights);
    if (!plain || plain->variables != packed->variables) return;
    const Node *table = graph_node_read(graph, plain);
    if (table->type != graph_node_read(graph, packed)->type) return;
    uint64_t seen = 0;
    for (int axis = 0; axis < table->shape.rank; axis++) {
        Expr at = plain->operands[1 + axis];
        if (at->op != OP_VARIABLE || at->variables & seen ||
            variable_extent(at) != table->shape.extents[axis])
            return;
        seen |= at->variables;
    }
    table_put(
        &tables->by_node, &table->id, sizeof table->id,
        arena_copy(graph->pool->arena, &(PackedTable){plain, packed}, 1, sizeof(PackedTable)));
}

// From the planes if a product has them, and else from the blocks as they are.
static Expr gather_from_blocks(const PackedTables *tables, Expr read)
{
    Graph *graph = tables->graph;
    const Planes *planes = table_get(&tables->planes, &read->id, sizeof read->id);
    if (planes) return planes_element(graph, planes, read->operands[1], read->operands[2]);
    Bindings bindings = {{read->operands[1], read->operands[2]}};
    return expr_substitute(graph->pool, graph_node_read(graph, read)->body, &bindings);
}

static Expr gather_from_packed(void *context, Expr read)
{
    const PackedTables *tables = context;
    if (table_read_by(tables->graph, read)) return gather_from_blocks(tables, read);
    const PackedTable *table = table_get(&tables->by_node, &read->id, sizeof read->id);
    if (!table || !expr_is(read->operands[0], true)) return read;
    Bindings bindings = {0};
    bool is_gather = false;
    for (int i = 1; i < read->operand_count; i++) {
        bind_variable(&bindings, table->plain->operands[i], read->operands[i]);
        is_gather |= read->operands[i]->has_data;
    }
    return is_gather ? expr_substitute(tables->graph->pool, table->packed, &bindings) : read;
}

// The product's axis that takes a table's rows one by one, from the start of a panel, if it also
// sums along whole rows. Else NULL.
static Expr axis_along_panels(Graph *graph, const Target *target, const Node *node)
{
    ExprPool *pool = graph->pool;
    Expr row = node->right->operands[1], inner = graph_inner_axis(graph, &node->inner, 0);
    if (node->inner.rank != 1 || node->right->operands[2] != inner || expr_uses(row, inner) ||
        variable_extent(inner) != graph_node_read(graph, node->right)->shape.extents[1])
        return NULL;
    Axes columns = axis_roles(graph, node).columns;
    for (int i = 0; i < columns.count; i++) {
        Expr column = columns.variables[i];
        Expr first = expr_replace(pool, row, column, expr_index(pool, 0));
        if (index_stride(pool, row, column) == 1 &&
            index_divisor(first) % plane_packing(target, 0).panel == 0)
            return column;
    }
    return NULL;
}

// Tensor cores take their left fastest as halves. The kernel that computes it stores those too, or
// instead, so a residual stream keeps its floats.
static Expr as_halves(PackedTables *tables, Expr read)
{
    Graph *graph = tables->graph;
    if (read->op != OP_READ) return read;
    Node *copy = table_get(&tables->halves, &read->id, sizeof read->id);
    if (!copy) {
        copy = graph_copy(graph, graph_node_read(graph, read));
        copy->type = CLF_TYPE_FLOAT16;
        copy->must_be_stored = true;
        table_put(&tables->halves, &read->id, sizeof read->id, copy);
    }
    return graph_read_instead(graph, copy, read);
}

static void prepare_block_product(Graph *graph, const Target *target, Node *node,
                                  PackedTables *tables)
{
    const Node *table = graph_node_read(graph, node->right);
    const Planes *planes = table_get(&tables->planes, &table->id, sizeof table->id);
    if (!planes) {
        planes = planes_make(graph, target, table);
        table_put(&tables->planes, &table->id, sizeof table->id, planes);
    }
    Expr column = axis_along_panels(graph, target, node);
    if (column) {
        node->right_bits = planes_bits(planes);
        node->batch_axes = ~column->variables; // so that a tile has one of a mixture's experts
    }
    node->right = planes_element(graph, planes, node->right->operands[1], node->right->operands[2]);
    if (target_instruction(target, product_types(target, node), NULL) && node->is_coarse &&
        axis_roles(graph, node).rows.count)
        node->body = as_halves(tables, node->body);
}

static void prepare_contraction(Graph *graph, const Target *target, Node *node,
                                PackedTables *tables)
{
    if (node->body->type == TYPE_FLOAT && formula_is_constant(graph, node->body)) {
        Expr weights = node->body;
        node->body = node->right;
        node->right = weights;
    }
    node->body = stage_input(graph, target, node, true);
    if (formula_is_constant(graph, node->right)) {
        Expr weights = node->right;
        pack_right(graph, target, node);
        note_table(tables, weights, node->right);
    } else {
        node->right = stage_input(graph, target, node, false);
    }
}

typedef struct {
    Graph *graph;
    const Target *target;
    const Node *window;
} Filter;

// A window's weights become [taps][channels].
static Expr pack_filter(void *context, Expr read)
{
    const Filter *filter = context;
    Graph *graph = filter->graph;
    ExprPool *pool = graph->pool;
    if (read->type != TYPE_FLOAT || !formula_is_constant(graph, read)) return read;
    Axes taps = {0}, channels = {0}, inner = inner_axes(graph, filter->window);
    for (int i = 0; i < inner.count; i++)
        if (expr_uses(read, inner.variables[i])) axes_add(&taps, inner.variables[i]);
    for (int axis = 0; axis < filter->window->shape.rank; axis++) {
        Expr variable = graph_axis(graph, &filter->window->shape, axis);
        if (expr_uses(read, variable)) axes_add(&channels, variable);
    }
    Shape shape = {2, {axes_extent(pool, &taps), axes_extent(pool, &channels)}};
    if (shape_elements(&shape) > shape_elements(&graph_node_read(graph, read)->shape)) return read;
    Bindings bindings = {0};
    axes_bind(pool, &taps, graph_axis(graph, &shape, 0), &bindings);
    axes_bind(pool, &channels, graph_axis(graph, &shape, 1), &bindings);
    Node *packed = stored_map(graph, product_types(filter->target, filter->window).right, &shape,
                              expr_substitute(pool, read, &bindings));
    return read_stored(graph, packed,
                       (Expr[]){axes_position(pool, &taps), axes_position(pool, &channels)});
}

void pack_operands(Graph *graph, const Target *target)
{
    Table empty = {.arena = graph->pool->arena};
    PackedTables tables = {graph, empty, empty, empty};
    for (size_t i = 0; i < graph->order.count; i++) {
        Node *node = graph->order.items[i];
        if (node->is_constant) continue;
        graph->layer = node->layer;
        if (node->kind == NODE_CONTRACT && table_read_by(graph, node->right))
            prepare_block_product(graph, target, node, &tables);
        else if (node->kind == NODE_CONTRACT)
            prepare_contraction(graph, target, node, &tables);
        if (node->kind == NODE_WINDOW)
            node->body = expr_rewrite(graph->pool, node->body, OP_READ, pack_filter,
                                      &(Filter){graph, target, node});
    }
    for (size_t i = 0; i < graph->order.count; i++) {
        Node *node = graph->order.items[i];
        if (node->kind == NODE_MAP && !node->is_constant &&
            (tables.by_node.count || table_read_by(graph, node->body)))
            node->body =
                expr_rewrite(graph->pool, node->body, OP_READ, gather_from_packed, &tables);
    }
    graph_sort(graph);
}
