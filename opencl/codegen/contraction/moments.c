#include "opencl/codegen/contraction/moments.h"

Moments moments_about(ExprPool *pool, Moments moments, Expr centre)
{
    Expr step = expr_subtract(pool, moments.centre, centre);
    Expr deviations = expr_add(pool, moments.deviations, expr_multiply(pool, moments.count, step));
    Expr growth = expr_multiply(pool, step, expr_add(pool, moments.deviations, deviations));
    return (Moments){moments.count, centre, deviations, expr_add(pool, moments.squares, growth)};
}

MomentForm moments_form(ExprPool *pool, const Result *results, int count, uint64_t along_row)
{
    MomentForm none = {0};
    if (count < MOMENT_RESULTS) return none;
    for (int k = 0; k < MOMENT_RESULTS; k++)
        if (results[k].reduction != REDUCTION_SUM) return none;
    Expr first = results[0].body, deviation = results[1].body;
    if (deviation->op != OP_SUBTRACT ||
        results[2].body != expr_multiply(pool, deviation, deviation))
        return none;
    Expr term = deviation->operands[0], centre = deviation->operands[1];
    bool is_scaled =
        first != term && first->op == OP_MULTIPLY && expr_is_constant(first->operands[1]);
    Expr factor = is_scaled ? first->operands[1] : expr_float(pool, 1);
    bool matches = first == expr_multiply(pool, term, factor) &&
                   expr_uses(centre, results[0].variable) && !(centre->variables & along_row);
    return matches ? (MomentForm){centre, factor} : none;
}
