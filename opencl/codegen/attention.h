// What the planner asks before it fuses attention.
#ifndef CLFUSE_OPENCL_CODEGEN_ATTENTION_H
#define CLFUSE_OPENCL_CODEGEN_ATTENTION_H

#include "opencl/kernel/expr.h"
#include "opencl/target/target.h"

typedef struct {
    Expr heads;           // with keys and values of their own, in the whole batch
    Expr queries, keys;   // of one such head
    Expr depth, channels; // of a query or key; of a value
    ProductTypes types;
} AttentionSizes;

// Whether the target has a kernel for it.
bool attention_suits(const Target *target, const AttentionSizes *sizes);
// Into how many shares its keys should be split to fill the device; 1 for no split.
int attention_shares(const Target *target, const AttentionSizes *sizes);

#endif
