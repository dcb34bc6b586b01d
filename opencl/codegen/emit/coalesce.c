// Strided or shifted vectors are loaded lane by lane. Where such loads together take every element
// of an aligned vector, as a window's taps along a row do, that vector is loaded whole instead.
#include "opencl/codegen/emit/emit.h"

enum { VECTOR_BYTES = 16 };

typedef struct {
    Writer *writer;
    Table wanted;
} Coalescing;

static Expr load_beside(ExprPool *pool, Expr load, Expr offset)
{
    return expr_load(pool, load->id, load->storage, load->operands[0],
                     expr_add(pool, load->operands[1], offset));
}

static void coalesce_from(Coalescing *coalescing, Expr first)
{
    Writer *writer = coalescing->writer;
    ExprPool *pool = writer->pool;
    int width = VECTOR_BYTES / element_size(first->storage);
    if (first->type != TYPE_FLOAT || index_divisor(first->operands[1]) % width ||
        writer_recall(writer, first))
        return;
    for (int i = 1; i < width; i++) {
        Expr next = load_beside(pool, first, expr_index(pool, i));
        if (!table_get(&coalescing->wanted, &next, sizeof(Expr))) return;
    }
    Expr lane = writer_lane(writer, width);
    const char *vector = emit_vector(writer, load_beside(pool, first, lane), lane);
    for (int i = 0; i < width; i++)
        writer_remember(writer, load_beside(pool, first, expr_index(pool, i)),
                        writer_format(writer, "%s.s%d", vector, i));
}

void coalesce_loads(Writer *writer, const ExprList *loads, Expr lane)
{
    ExprPool *pool = writer->pool;
    Coalescing coalescing = {writer, {.arena = pool->arena}};
    ExprList elements = {0};
    for (size_t i = 0; i < loads->count; i++) {
        Expr load = loads->items[i];
        if (access_kind(pool, load->operands[0], load->operands[1], lane) != ACCESS_SCATTERED)
            continue;
        for (int j = 0; j < lane_width(lane); j++) {
            Expr element = expr_replace(pool, load, lane, expr_index(pool, j));
            if (element->op != OP_LOAD) continue;
            table_put(&coalescing.wanted, &element, sizeof(Expr), element);
            ARRAY_PUSH(pool->arena, &elements, element);
        }
    }
    for (size_t i = 0; i < elements.count; i++) coalesce_from(&coalescing, elements.items[i]);
}
