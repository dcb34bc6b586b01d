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

static void coalesce_from(Coalescing *coalescing, Expr first, int width)
{
    Writer *writer = coalescing->writer;
    ExprPool *pool = writer->pool;
    if (index_divisor(first->operands[1]) % width || writer_recall(writer, first)) return;
    for (int i = 1; i < width; i++) {
        Expr next = load_beside(pool, first, expr_index(pool, i));
        if (!table_get(&coalescing->wanted, &next, sizeof(Expr))) return;
    }
    Expr lane = writer_lane(writer, width);
    const char *vector = emit_vector(writer, load_beside(pool, first, lane), lane);
    for (int i = 0; i < width; i++)
        writer_remember(writer, load_beside(pool, first, expr_index(pool, i)),
                        writer_format(writer, "%s.s%x", vector, i));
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
    for (size_t i = 0; i < elements.count; i++) {
        Expr first = elements.items[i];
        if (first->type != TYPE_FLOAT) continue;
        if (target_is_cpu(writer->target)) coalesce_from(&coalescing, first, lane_width(lane));
        coalesce_from(&coalescing, first, VECTOR_BYTES / element_size(first->storage));
    }
}

void collect_words(ExprPool *pool, Expr value, Expr lane, ExprList *words)
{
    ExprList loads = {0};
    expr_collect(pool, value, OP_LOAD, &loads);
    for (size_t i = 0; i < loads.count; i++)
        for (int j = 0; j < (expr_uses(loads.items[i], lane) ? lane_width(lane) : 1); j++) {
            Expr word = expr_replace(pool, loads.items[i], lane, expr_index(pool, j));
            size_t at = 0;
            while (at < words->count && words->items[at] != word) at++;
            if (at == words->count && word->op == OP_LOAD && word->storage == CLF_TYPE_INT32)
                ARRAY_PUSH(pool->arena, words, word);
        }
}

void emit_words(Writer *writer, const ExprList *words)
{
    Coalescing coalescing = {writer, {.arena = writer->pool->arena}};
    for (size_t i = 0; i < words->count; i++)
        table_put(&coalescing.wanted, &words->items[i], sizeof(Expr), words->items[i]);
    for (size_t i = 0; i < words->count; i++) {
        for (int width = VECTOR_BYTES / (int)sizeof(int32_t); width > 1; width /= 2)
            coalesce_from(&coalescing, words->items[i], width);
        emit_scalar(writer, words->items[i]);
    }
}
