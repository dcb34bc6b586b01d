// Long sums of floats. Adding n like terms to one fp32 total loses about n / 10^8 of it, since each
// is rounded the same way. So a long sum is kept in two parts. Terms are added to a short one, at
// full speed, and now and then that is *carried* to the other. What the carry rounds away stays in
// the short part, as in Kahan's summation, so the error does not grow with the length.
#ifndef CLFUSE_OPENCL_CODEGEN_EMIT_CARRY_H
#define CLFUSE_OPENCL_CODEGEN_EMIT_CARRY_H

#include "opencl/codegen/emit/emit.h"

// The carried parts of some accumulators. With none, the functions below write nothing.
typedef struct {
    Writer *writer;
    int width; // of each accumulator
    ARRAY(const char *) accumulators;
    const char *array;
} Carry;

void carry_add(Carry *carry, const char *accumulator);
// Before the loop, in every `period`-th of its steps, and after it. The accumulators then hold the
// whole sums.
void carry_declare(Carry *carry);
void carry_periodically(const Carry *carry, Expr step, int period);
void carry_finish(const Carry *carry);

// Opens a scope for every `period`-th step.
void emit_if_period_ends(Writer *writer, Expr step, int period);
// One carry between two variables of this width.
void write_carry(Writer *writer, int width, const char *carried, const char *recent);

// A loop that combines terms into accumulators, and carries those that are long sums of floats.
typedef struct {
    Carry carry;
    Expr lane;
    bool is_in_runs;
} Fold;

Fold fold_start(Writer *writer, Expr lane);
// Declares an accumulator that holds the result's identity.
Expr fold_accumulator(Fold *fold, const Result *result);
// Opens the loop, in each step of which an accumulator takes `terms` terms.
Expr fold_open(Fold *fold, const char *name, Expr steps, int terms);
void fold_close(const Fold *fold);

#endif
