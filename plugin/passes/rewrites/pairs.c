// A GPU's work-item ends up with the sums of neighbouring columns, so a product's epilogue can read
// each column's partner, the other of an even and an odd one (fuse.c). Where a reader combines
// columns that lie further apart, as a gated unit or a rotary embedding does, the weights are
// interleaved so that those become partners. A view puts the results back in order.
//
// The distance is judged from one element. If that misleads, the reader only stays a kernel of its
// own.
#include "plugin/passes/rewrites/rewrites.h"

#include "plugin/blocks/tables.h"

#include <stdlib.h>

enum { MAX_READERS = 64, SHORTEST_RUN = 4 };

// A map that follows from the product, and the column that its element needs, in its own axes.
typedef struct {
    const Node *node;
    Expr column;
} Reader;

static Expr column_through(Graph *graph, const Reader *operand, Expr read)
{
    Bindings bindings = {0};
    for (int axis = 0; axis < operand->node->shape.rank; axis++)
        bindings.of[axis] = read->operands[1 + axis];
    return expr_substitute(graph->pool, operand->column, &bindings);
}

// How far apart the two columns are for the reader's first element; 0 if that is not known.
static int64_t distance_at_origin(Graph *graph, const Reader *reader, Expr other)
{
    Bindings origin = {0};
    for (int axis = 0; axis < reader->node->shape.rank; axis++)
        origin.of[axis] = expr_index(graph->pool, 0);
    Expr distance =
        expr_substitute(graph->pool, expr_subtract(graph->pool, other, reader->column), &origin);
    return expr_is_constant(distance) ? llabs(distance->value) : 0;
}

// Of the nearest map that needs two columns; 0 if there is none.
static int64_t partner_distance(Graph *graph, const Node *product, int axis)
{
    Reader readers[MAX_READERS] = {{product, graph_axis(graph, &product->shape, axis)}};
    for (int i = 0, count = 1; i < count && count < MAX_READERS; i++)
        for (size_t j = 0; j < readers[i].node->consumers.count && count < MAX_READERS; j++) {
            const Node *node = readers[i].node->consumers.items[j];
            if (node->kind != NODE_MAP) continue;
            int at = 0;
            while (at < count && readers[at].node != node) at++;
            ExprList reads = node_reads(graph, node);
            for (size_t k = 0; k < reads.count; k++) {
                if (reads.items[k]->id != readers[i].node->id) continue;
                Expr column = column_through(graph, &readers[i], reads.items[k]);
                if (at == count) readers[count++] = (Reader){node, column};
                int64_t distance = distance_at_origin(graph, &readers[at], column);
                if (distance) return distance;
            }
        }
    return 0;
}

// Takes a place in blocks of [rows][columns] to the same in blocks of [columns][rows].
static Expr transposed(ExprPool *pool, Expr place, int64_t rows, int64_t columns)
{
    Expr row = index_remainder(pool, index_divide(pool, place, columns), rows);
    return index_join(pool, index_divide(pool, place, rows * columns), rows * columns,
                      index_join(pool, index_remainder(pool, place, columns), rows, row));
}

static Expr interleaved_weights(Graph *graph, const Node *product, Expr column, int64_t distance)
{
    ExprPool *pool = graph->pool;
    const Node *table = table_read_by(graph, product->right);
    if (!table)
        return expr_replace(pool, product->right, column, transposed(pool, column, distance, 2));
    Expr row = transposed(pool, graph_axis(graph, &table->shape, 0), distance, 2);
    return graph_read(graph, reorder_table(graph, table, row), product->right->operands + 1, NULL);
}

static void interleave(Graph *graph, Node *node, int axis, int64_t distance)
{
    ExprPool *pool = graph->pool;
    Expr at[MAX_AXES];
    Inverse inverse = {.mask = expr_bool(pool, true)};
    graph_axes(graph, &node->shape, at);
    graph_axes(graph, &node->shape, inverse.coordinates);
    graph->layer = node->layer;
    Node *product = graph_contract(graph, node->type, &node->shape, &node->inner, node->body,
                                   interleaved_weights(graph, node, at[axis], distance));
    product->is_coarse = node->is_coarse;
    product->is_interleaved = true;
    inverse.coordinates[axis] = transposed(pool, at[axis], distance, 2);
    at[axis] = transposed(pool, at[axis], 2, distance);
    node_become(node, &(Node){NODE_MAP, .body = graph_read(graph, product, at, NULL),
                              .inverse = arena_copy(pool->arena, &inverse, 1, sizeof inverse)});
}

void interleave_partners(Graph *graph)
{
    for (size_t i = 0; i < graph->order.count; i++) {
        Node *node = graph->order.items[i];
        int axis = computed_type(node->type) == TYPE_FLOAT ? axis_of_weights(graph, node) : -1;
        int64_t distance = axis < 0 ? 0 : partner_distance(graph, node, axis);
        if (distance && distance % SHORTEST_RUN == 0 &&
            node->shape.extents[axis]->value % (2 * distance) == 0)
            interleave(graph, node, axis, distance);
    }
    graph_sort(graph);
}
