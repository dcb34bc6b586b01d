#include "opencl/codegen/contraction/statistics.h"

#include "base/numbers.h"

// By halves, which keeps the operations independent.
static Expr combine_all(ExprPool *pool, const Result *result, const Expr *values, int count)
{
    if (count == 1) return values[0];
    return reduction_combine(pool, result->reduction, combine_all(pool, result, values, count / 2),
                             combine_all(pool, result, values + count / 2, count - count / 2));
}

// The work-items take vectors of the inner axis by turns.
static Expr reduce_own_share(const Contraction *c, const Result *result, Expr body)
{
    Writer *writer = c->writer;
    ExprPool *pool = c->pool;
    int width = (int)greatest_common_divisor(CHUNK_BYTES / element_size(c->kernel->types.left),
                                             index_divisor(c->depth));
    int64_t items = c->item->high + 1;
    Expr lane = writer_lane(writer, width), vectors = index_divide(pool, c->depth, width);
    Fold fold = fold_start(writer, lane);
    Expr total = fold_accumulator(&fold, result);
    Expr turn = fold_open(&fold, "turn", index_ceil_divide(pool, vectors, items), 1);
    Expr vector = index_join(pool, turn, items, c->item), exists = expr_less(pool, vector, vectors);
    Bindings bindings = {0};
    bind_variable(&bindings, axes_last(&c->kernel->inner), index_join(pool, vector, width, lane));
    Expr term = expr_restrict(pool, exists, expr_substitute(pool, body, &bindings));
    term = expr_select(pool, exists, term, result->identity);
    emit_assignment(writer, total, reduction_combine(pool, result->reduction, total, term), lane);
    fold_close(&fold);

    Expr lanes[MAX_LANES] = {0};
    for (int i = 0; i < width; i++) lanes[i] = expr_replace(pool, total, lane, expr_index(pool, i));
    return combine_all(pool, result, lanes, width);
}

// In rounds through local memory, each of which leaves a sixteenth as many values. Every work-item
// does the last, and so has the result.
static Expr reduce_among_items(const Contraction *c, const Result *result, Expr own)
{
    enum { FAN_IN = 16 };
    Writer *writer = c->writer;
    ExprPool *pool = c->pool;
    Expr scalar = writer_lane(writer, 1), values[FAN_IN] = {0};
    for (int64_t count = c->item->high + 1; count > 1;) {
        int fan_in = (int)min_of(FAN_IN, count);
        uint32_t array =
            writer_array(writer, "local", writer_format(writer, "shares%u", writer->name_count++),
                         CLF_TYPE_FLOAT32, count, sizeof(float));
        Expr has_one = expr_less(pool, c->item, expr_index(pool, count));
        emit_store(writer, (Store){array, CLF_TYPE_FLOAT32, has_one, c->item, own}, scalar);
        write_barrier(writer);
        count /= fan_in;
        for (int i = 0; i < fan_in; i++)
            values[i] = array_load(
                pool, array, index_offset(pool, index_remainder(pool, c->item, count), i * count));
        own = combine_all(pool, result, values, fan_in);
    }
    return emit_accumulator(writer, own, scalar);
}

void write_statistics(Contraction *c)
{
    Bindings known = {0};
    for (int i = 1; i < c->kernel->result_count; i++) {
        const Result *result = &c->kernel->results[i];
        Expr own = reduce_own_share(c, result, expr_substitute(c->pool, result->body, &known));
        bind_variable(&known, result->variable, reduce_among_items(c, result, own));
    }
    // In a row's product with itself, the right is the left.
    for (Side side = LEFT; side <= RIGHT; side++)
        c->operands[side] = expr_substitute(c->pool, c->operands[side], &known);
}
