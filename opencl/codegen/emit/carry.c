#include "opencl/codegen/emit/carry.h"

#include "base/numbers.h"
#include "opencl/codegen/emit/items.h"

void carry_add(Carry *carry, const char *accumulator)
{
    ARRAY_PUSH(carry->writer->pool->arena, &carry->accumulators, accumulator);
}

// The array is seldom touched. Being volatile, it takes no registers from the loop.
void carry_declare(Carry *carry)
{
    if (!carry->accumulators.count) return;
    Writer *writer = carry->writer;
    carry->array = writer_format(writer, "carried%u", writer->name_count++);
    write_line(writer, "volatile %s %s[%zu];", type_name(writer, TYPE_FLOAT, carry->width),
               carry->array, carry->accumulators.count);
    for (size_t i = 0; i < carry->accumulators.count; i++)
        write_line(writer, "%s[%zu] = 0;", carry->array, i);
}

void write_carry(Writer *writer, int width, const char *carried, const char *recent)
{
    writer->code->libraries |= LIBRARY_MATH;
    write_line(writer, "CARRY(%s, %s, %s);", type_name(writer, TYPE_FLOAT, width), carried, recent);
}

static void carry_now(const Carry *carry)
{
    for (size_t i = 0; i < carry->accumulators.count; i++)
        write_carry(carry->writer, carry->width,
                    writer_format(carry->writer, "%s[%zu]", carry->array, i),
                    carry->accumulators.items[i]);
}

void emit_if_period_ends(Writer *writer, Expr step, int period)
{
    ExprPool *pool = writer->pool;
    emit_if(writer,
            expr_equal(pool, index_remainder(pool, step, period), expr_index(pool, period - 1)));
}

void carry_periodically(const Carry *carry, Expr step, int period)
{
    if (!carry->accumulators.count) return;
    emit_if_period_ends(carry->writer, step, period);
    carry_now(carry);
    write_close(carry->writer);
}

void carry_finish(const Carry *carry)
{
    for (size_t i = 0; i < carry->accumulators.count; i++)
        write_line(carry->writer, "%s += %s[%zu];", carry->accumulators.items[i], carry->array, i);
}

Fold fold_start(Writer *writer, Expr lane) { return (Fold){{writer, lane_width(lane)}, lane}; }

Expr fold_accumulator(Fold *fold, const Result *result)
{
    Expr total = emit_accumulator(fold->carry.writer, result->identity, fold->lane);
    if (result->reduction == REDUCTION_SUM && total->type == TYPE_FLOAT)
        carry_add(&fold->carry, total->name);
    return total;
}

// The steps between two carries are a loop of their own, which a compiler can unroll.
Expr fold_open(Fold *fold, const char *name, Expr steps, int terms)
{
    enum { LONGEST_PLAIN_SUM = 256, TERMS_IN_RUN = 64 };
    Writer *writer = fold->carry.writer;
    ExprPool *pool = writer->pool;
    fold->is_in_runs = fold->carry.accumulators.count && steps->high > LONGEST_PLAIN_SUM / terms;
    if (!fold->is_in_runs) return emit_loop(writer, name, steps, steps);
    carry_declare(&fold->carry);
    int64_t length = ceil_divide(TERMS_IN_RUN, terms);
    Expr runs = index_ceil_divide(pool, steps, length);
    Expr first = index_scale(pool, emit_loop(writer, "run", runs, runs), length);
    Expr within = emit_loop(writer, "within", expr_index(pool, length),
                            tile_extent(pool, steps, first, length));
    return write_variable(writer, name, steps, emit_scalar(writer, expr_add(pool, first, within)));
}

void fold_close(const Fold *fold)
{
    write_close(fold->carry.writer);
    if (!fold->is_in_runs) return;
    carry_now(&fold->carry);
    write_close(fold->carry.writer);
    carry_finish(&fold->carry);
}
