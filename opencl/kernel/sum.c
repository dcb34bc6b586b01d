#include "opencl/kernel/sum.h"

#include "base/numbers.h"
#include "opencl/kernel/expr_internal.h"

// A product of parameters is nested to the left, in the order of their ids.
static bool is_parameter_product(Expr a)
{
    return a->op == OP_PARAMETER || (a->op == OP_MULTIPLY && a->operands[1]->op == OP_PARAMETER &&
                                     is_parameter_product(a->operands[0]));
}

static Expr last_parameter(Expr product)
{
    return product->op == OP_PARAMETER ? product : product->operands[1];
}

static Expr other_parameters(Expr product)
{
    return product->op == OP_PARAMETER ? NULL : product->operands[0];
}

// NULL stands for 1.
static Expr times(ExprPool *pool, Expr a, Expr b)
{
    if (a && b) return expr_raw(pool, OP_MULTIPLY, TYPE_INDEX, a, b);
    return a ? a : b;
}

typedef enum { KEEP_ALL, KEEP_SHARED, KEEP_UNSHARED } Keep;

// Merges two sorted products: into their product, their common part, or what they do not share.
static Expr merge(ExprPool *pool, Expr a, Expr b, Keep keep)
{
    if (!a || !b) return keep == KEEP_SHARED ? NULL : times(pool, a, b);
    Expr last = last_parameter(a);
    if (last->id < last_parameter(b)->id) return merge(pool, b, a, keep);
    bool shared = keep != KEEP_ALL && last == last_parameter(b);
    Expr rest = merge(pool, other_parameters(a), shared ? other_parameters(b) : b, keep);
    return shared == (keep == KEEP_SHARED) ? times(pool, rest, last) : rest;
}

static Term term_of(Expr a)
{
    Term term = {monomial_constant(1), a};
    if (expr_is_constant(a)) return (Term){monomial_constant(a->value), NULL};
    if (a->op == OP_MULTIPLY && expr_is_constant(a->operands[1]))
        term = (Term){monomial_constant(a->operands[1]->value), a->operands[0]};
    if (is_parameter_product(term.atom)) {
        term.factor.parameters = term.atom;
        term.atom = NULL;
    } else if (term.atom->op == OP_MULTIPLY && is_parameter_product(term.atom->operands[1])) {
        term.factor.parameters = term.atom->operands[1];
        term.atom = term.atom->operands[0];
    }
    return term;
}

static Expr term_expr(ExprPool *pool, Term term)
{
    Expr product = times(pool, term.atom, term.factor.parameters);
    if (product && term.factor.coefficient == 1) return product;
    return times(pool, product, expr_index(pool, term.factor.coefficient));
}

bool monomial_of(Expr a, Monomial *out_monomial)
{
    Term term = term_of(a);
    *out_monomial = term.factor;
    return !term.atom;
}

Expr monomial_expr(ExprPool *pool, Monomial a) { return term_expr(pool, (Term){a, NULL}); }

static Monomial monomial_multiply(ExprPool *pool, Monomial a, Monomial b)
{
    // Only a term that a mask rules out can wrap.
    int64_t coefficient = (int64_t)((uint64_t)a.coefficient * (uint64_t)b.coefficient);
    return (Monomial){coefficient, merge(pool, a.parameters, b.parameters, KEEP_ALL)};
}

Monomial monomial_common_divisor(ExprPool *pool, Monomial a, Monomial b)
{
    return (Monomial){greatest_common_divisor(a.coefficient, b.coefficient),
                      merge(pool, a.parameters, b.parameters, KEEP_SHARED)};
}

bool monomial_divide(ExprPool *pool, Monomial a, Monomial b, Monomial *out_quotient)
{
    if (a.coefficient % b.coefficient) return false;
    if (merge(pool, a.parameters, b.parameters, KEEP_SHARED) != b.parameters) return false;
    *out_quotient = (Monomial){a.coefficient / b.coefficient,
                               merge(pool, a.parameters, b.parameters, KEEP_UNSHARED)};
    return true;
}

static void remove_term(Sum *sum, int index) { sum->terms[index] = sum->terms[--sum->count]; }

void sum_add_term(ExprPool *pool, Sum *sum, Term term)
{
    if (!term.factor.coefficient) return;
    if (!term.atom && !term.factor.parameters) {
        sum->constant += term.factor.coefficient;
        return;
    }
    for (int i = 0; i < sum->count; i++) {
        Term *like = &sum->terms[i];
        if (like->atom != term.atom || like->factor.parameters != term.factor.parameters) continue;
        like->factor.coefficient += term.factor.coefficient;
        if (!like->factor.coefficient) remove_term(sum, i);
        return;
    }
    if (sum->count == MAX_TERMS) { // Two terms become one atom: still right, if less simple.
        Expr last = term_expr(pool, sum->terms[--sum->count]);
        Expr both = expr_raw(pool, OP_ADD, TYPE_INDEX, last, term_expr(pool, term));
        term = (Term){monomial_constant(1), both};
    }
    sum->terms[sum->count++] = term;
}

void sum_add(ExprPool *pool, Sum *sum, Expr a, Monomial factor)
{
    for (; a->op == OP_ADD; a = a->operands[0]) sum_add(pool, sum, a->operands[1], factor);
    Term term = term_of(a);
    sum_add_term(pool, sum, (Term){monomial_multiply(pool, term.factor, factor), term.atom});
}

Sum sum_of(ExprPool *pool, Expr a)
{
    Sum sum = {0};
    sum_add(pool, &sum, a, monomial_constant(1));
    return sum;
}

// If `high` is the digit above the remainder `low`: the two as one number. Else NULL.
static Expr join_digits(ExprPool *pool, Term low, Term high)
{
    Monomial base;
    if (!low.atom || !high.atom || low.atom->op != OP_REMAINDER) return NULL;
    Expr number = low.atom->operands[0], divisor = low.atom->operands[1];
    if (!monomial_of(divisor, &base)) return NULL;
    if (!monomial_equal(high.factor, monomial_multiply(pool, low.factor, base))) return NULL;
    Expr quotient = expr_divide(pool, number, divisor);
    if (high.atom == quotient) return number;
    if (high.atom->op != OP_REMAINDER || high.atom->operands[0] != quotient) return NULL;
    return expr_remainder(pool, number, expr_multiply(pool, divisor, high.atom->operands[1]));
}

static bool join_one_pair(ExprPool *pool, Sum *sum)
{
    for (int low = 0; low < sum->count; low++)
        for (int high = 0; high < sum->count; high++) {
            Expr joined = low == high ? NULL : join_digits(pool, sum->terms[low], sum->terms[high]);
            if (!joined) continue;
            Monomial factor = sum->terms[low].factor;
            remove_term(sum, (int)max_of(low, high));
            remove_term(sum, (int)min_of(low, high));
            sum_add(pool, sum, joined, factor);
            return true;
        }
    return false;
}

Expr sum_expr(ExprPool *pool, Sum *sum)
{
    while (join_one_pair(pool, sum)) {
    }
    Expr terms[MAX_TERMS + 1];
    int count = 0;
    for (; count < sum->count; count++) {
        Expr term = term_expr(pool, sum->terms[count]);
        int at = count;
        for (; at > 0 && expr_precedes(term, terms[at - 1]); at--) terms[at] = terms[at - 1];
        terms[at] = term;
    }
    if (sum->constant || !count) terms[count++] = expr_index(pool, sum->constant);
    Expr total = terms[0];
    for (int i = 1; i < count; i++) total = expr_raw(pool, OP_ADD, TYPE_INDEX, total, terms[i]);
    return total;
}
