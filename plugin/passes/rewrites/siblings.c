// Contractions of one left operand with different weights, such as Q, K and V, become one with more
// columns. Each is then a slice of it, and what followed it still fuses, under that slice's mask.
#include "plugin/passes/rewrites/rewrites.h"

#include "plugin/blocks/tables.h"

enum { MAX_SIBLINGS = 4, COLUMN_MULTIPLE = 32 };

typedef struct {
    int axis; // of the columns
    int count;
    Node *nodes[MAX_SIBLINGS];
} Siblings;

int axis_of_weights(Graph *graph, const Node *node)
{
    if (node->kind != NODE_CONTRACT || node->is_constant ||
        !formula_is_constant(graph, node->right))
        return -1;
    AxisRoles roles = axis_roles(graph, node);
    if (roles.batch.count || roles.columns.count != 1) return -1;
    Expr column = roles.columns.variables[0], extent = variable_extent(column);
    const Node *table = table_read_by(graph, node->right);
    if (table && (node->right->operands[1] != column || table->shape.extents[0] != extent ||
                  node->right->operands[2] != graph_inner_axis(graph, &node->inner, 0)))
        return -1;
    return expr_is_constant(extent) && extent->value % COLUMN_MULTIPLE == 0 ? (int)column->id : -1;
}

// `starts` are each sibling's first column.
static Expr joined_floats(Graph *graph, const Siblings *siblings, const Shape *shape,
                          const int64_t *starts)
{
    ExprPool *pool = graph->pool;
    int axis = siblings->axis;
    Expr right = NULL;
    for (int i = 0; i < siblings->count; i++) {
        const Node *node = siblings->nodes[i];
        Expr own = index_offset(pool, graph_axis(graph, shape, axis), -starts[i]);
        Expr mask = index_within(pool, own, node->shape.extents[axis]);
        Expr weight = expr_replace(pool, node->right, graph_axis(graph, &node->shape, axis), own);
        weight = expr_restrict(pool, mask, weight);
        right = right ? expr_select(pool, mask, weight, right) : weight;
    }
    return right;
}

static Expr joined_blocks(Graph *graph, const Siblings *siblings, const Shape *shape)
{
    Node *tables[MAX_SIBLINGS];
    for (int i = 0; i < siblings->count; i++)
        tables[i] = table_read_by(graph, siblings->nodes[i]->right);
    Expr at[] = {graph_axis(graph, shape, siblings->axis), siblings->nodes[0]->right->operands[2]};
    return graph_read(graph, join_tables(graph, tables, siblings->count), at, NULL);
}

static void merge(Graph *graph, const Siblings *siblings)
{
    ExprPool *pool = graph->pool;
    const Node *first = siblings->nodes[0];
    int axis = siblings->axis;
    int64_t starts[MAX_SIBLINGS + 1] = {0}, steps[MAX_AXES];
    for (int i = 0; i < siblings->count; i++)
        starts[i + 1] = starts[i] + siblings->nodes[i]->shape.extents[axis]->value;
    Shape shape = first->shape;
    shape.extents[axis] = expr_index(pool, starts[siblings->count]);

    graph->layer = first->layer;
    Expr right = table_read_by(graph, first->right)
                     ? joined_blocks(graph, siblings, &shape)
                     : joined_floats(graph, siblings, &shape, starts);
    Node *merged = graph_contract(graph, first->type, &shape, &first->inner, first->body, right);
    merged->is_coarse = first->is_coarse;

    Expr begin[MAX_AXES];
    for (int i = 0; i < siblings->count; i++) {
        for (int other = 0; other < shape.rank; other++) {
            begin[other] = expr_index(pool, other == axis ? starts[i] : 0);
            steps[other] = 1;
        }
        Node *node = siblings->nodes[i];
        node_become(node, graph_slice(graph, merged, begin, steps, &node->shape));
    }
}

void merge_siblings(Graph *graph)
{
    Arena *arena = graph->pool->arena;
    Table by_left = {.arena = arena};
    ARRAY(Siblings *) families = {0};
    for (size_t i = 0; i < graph->order.count; i++) {
        Node *node = graph->order.items[i];
        int axis = axis_of_weights(graph, node);
        if (axis < 0 || !node->right->has_data) continue;
        Expr key[2 * MAX_AXES + 5] = {node->body, expr_index(graph->pool, node->type)};
        const Node *table = table_read_by(graph, node->right);
        Expr *rest = &key[2 * MAX_AXES + 2];
        rest[0] = expr_bool(graph->pool, node->is_coarse);
        if (table) {
            rest[1] = expr_index(graph->pool, table->decoding->format);
            rest[2] = table->shape.extents[1];
        }
        for (int j = 0; j < node->shape.rank; j++)
            key[2 + j] = j == axis ? node->body : node->shape.extents[j];
        for (int j = 0; j < node->inner.rank; j++) key[2 + MAX_AXES + j] = node->inner.extents[j];

        Siblings *siblings = table_get(&by_left, key, sizeof key);
        if (!siblings || siblings->count == MAX_SIBLINGS) {
            siblings = arena_copy(arena, &(Siblings){axis}, 1, sizeof *siblings);
            table_put(&by_left, key, sizeof key, siblings);
            ARRAY_PUSH(arena, &families, siblings);
        }
        siblings->nodes[siblings->count++] = node;
    }
    for (size_t i = 0; i < families.count; i++)
        if (families.items[i]->count > 1) merge(graph, families.items[i]);
    graph_sort(graph);
}
