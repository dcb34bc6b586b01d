// The canonical form of an index: a constant plus terms, each a monomial times an atom. A monomial
// is a constant times parameters, which is what extents and strides are. An atom is anything else
// that is no sum: a variable, a quotient, a remainder, a minimum.
#ifndef CLFUSE_OPENCL_KERNEL_SUM_H
#define CLFUSE_OPENCL_KERNEL_SUM_H

#include "opencl/kernel/expr.h"

enum { MAX_TERMS = 40 };

typedef struct {
    int64_t coefficient;
    Expr parameters; // their product, or NULL
} Monomial;

typedef struct {
    Monomial factor;
    Expr atom; // NULL if the term is the monomial alone
} Term;

typedef struct {
    int64_t constant;
    int count;
    Term terms[MAX_TERMS];
} Sum;

static inline Monomial monomial_constant(int64_t value) { return (Monomial){value, NULL}; }

static inline bool monomial_equal(Monomial a, Monomial b)
{
    return a.coefficient == b.coefficient && a.parameters == b.parameters;
}

// False if the expression is not a monomial.
bool monomial_of(Expr a, Monomial *out_monomial);
Expr monomial_expr(ExprPool *pool, Monomial a);
Monomial monomial_common_divisor(ExprPool *pool, Monomial a, Monomial b);
// False unless b divides a.
bool monomial_divide(ExprPool *pool, Monomial a, Monomial b, Monomial *out_quotient);

Sum sum_of(ExprPool *pool, Expr a);
void sum_add(ExprPool *pool, Sum *sum, Expr a, Monomial factor);
void sum_add_term(ExprPool *pool, Sum *sum, Term term);
// The sum as an expression. Digits of one number, x / d * d + x % d, are joined again on the way:
// that is what makes a reshape of a dense tensor cost nothing.
Expr sum_expr(ExprPool *pool, Sum *sum);

#endif
