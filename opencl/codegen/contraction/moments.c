#include "opencl/codegen/contraction/moments.h"

Moments moments_about(ExprPool *pool, Moments moments, Expr centre)
{
    Expr step = expr_subtract(pool, moments.centre, centre);
    Expr deviations = expr_add(pool, moments.deviations, expr_multiply(pool, moments.count, step));
    Expr growth = expr_multiply(pool, step, expr_add(pool, moments.deviations, deviations));
    return (Moments){moments.count, centre, deviations, expr_add(pool, moments.squares, growth)};
}

Expr moments_centre(ExprPool *pool, const Result *results, int count, uint64_t along_row)
{
    if (count < MOMENT_RESULTS) return NULL;
    for (int k = 0; k < MOMENT_RESULTS; k++)
        if (results[k].reduction != REDUCTION_SUM) return NULL;
    Expr deviation = results[1].body;
    if (deviation->op != OP_SUBTRACT || deviation->operands[0] != results[0].body ||
        results[2].body != expr_multiply(pool, deviation, deviation))
        return NULL;
    Expr centre = deviation->operands[1];
    return expr_uses(centre, results[0].variable) && !(centre->variables & along_row) ? centre
                                                                                      : NULL;
}
