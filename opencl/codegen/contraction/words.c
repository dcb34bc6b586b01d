#include "opencl/codegen/contraction/words.h"

enum { PREFETCHED_STEPS = 4 };

// A variable needs no mask, so a ragged tile does not check it again at each step. A stream keeps
// the index, which shows it that its weights cannot be loaded before an earlier link has finished.
static Expr read_expert(void *context, Expr check)
{
    const Contraction *c = context;
    const char *value =
        emit_scalar(c->writer, expr_replace(c->pool, check, c->batch, c->own_batch));
    if (c->tiling->streamed) return check;
    const char *name = writer_format(c->writer, "expert%u", c->writer->name_count++);
    return write_variable(c->writer, name, check->operands[2], value);
}

void find_expert(Contraction *c)
{
    if (c->kernel->right_bits)
        c->operands[RIGHT] = expr_rewrite(c->pool, c->operands[RIGHT], OP_CHECK, read_expert, c);
}

// A word that is wholly past the matrix's end is the constant 0.
static ExprList words_at(const Words *words, Expr step)
{
    ExprPool *pool = words->c->pool;
    ExprList list = {0};
    for (size_t i = 0; i < words->loads.count; i++)
        ARRAY_PUSH(pool->arena, &list,
                   expr_replace(pool, words->loads.items[i], words->step, step));
    return list;
}

// Past the end, the last step is loaded again. It is a variable, since the index simplifier does
// not see through a minimum.
static Expr step_after(const Contraction *c, Expr step, int distance)
{
    step = expr_minimum(c->pool, index_offset(c->pool, step, distance),
                        index_offset(c->pool, c->steps, -1));
    if (expr_is_constant(step)) return step;
    const char *name = writer_format(c->writer, "later%u", c->writer->name_count++);
    return write_variable(c->writer, name, c->steps, emit_scalar(c->writer, step));
}

void words_load(const Words *words, Expr step)
{
    ExprList all = words_at(words, step), loads = {0};
    for (size_t i = 0; i < all.count; i++)
        if (all.items[i]->op == OP_LOAD) ARRAY_PUSH(words->c->pool->arena, &loads, all.items[i]);
    emit_words(words->c->writer, &loads);
}

static bool follows(ExprPool *pool, Expr word, Expr other)
{
    return other->op == OP_LOAD && other->id == word->id &&
           index_offset(pool, other->operands[1], 1) == word->operands[1];
}

// A work-item's neighbouring words lie in one line of the cache.
static void prefetch(const Words *words, Expr step)
{
    ExprList list = words_at(words, step);
    for (size_t i = 0; i < list.count; i++) {
        bool is_first = list.items[i]->op == OP_LOAD;
        for (size_t j = 0; is_first && j < i; j++)
            is_first = !follows(words->c->pool, list.items[i], list.items[j]);
        if (is_first) emit_prefetch(words->c->writer, "L2", list.items[i]);
    }
}

void words_hold(Words *words, Expr step)
{
    Writer *writer = words->c->writer;
    step = step_after(words->c, step, 0);
    ExprList list = words_at(words, step);
    words_load(words, step);
    words->held.count = 0;
    for (size_t i = 0; i < list.count; i++)
        ARRAY_PUSH(writer->pool->arena, &words->held,
                   emit_accumulator(writer, list.items[i], writer_lane(writer, 1)));
}

void words_renew(Words *words, Expr step)
{
    Writer *writer = words->c->writer;
    ExprList list = words_at(words, step);
    for (size_t i = 0; i < list.count; i++)
        if (list.items[i]->op == OP_LOAD)
            writer_remember(writer, list.items[i],
                            write_declaration(writer, "int", "word", words->held.items[i]->name));
    Expr next = step_after(words->c, step, 1);
    list = words_at(words, next);
    words_load(words, next);
    for (size_t i = 0; i < list.count; i++)
        emit_assignment(writer, words->held.items[i], list.items[i], writer_lane(writer, 1));
    if (writer->target->has.prefetch) prefetch(words, step_after(words->c, step, PREFETCHED_STEPS));
}
