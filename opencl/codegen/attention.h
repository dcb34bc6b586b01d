// What the planner asks before it fuses attention.
#ifndef CLFUSE_OPENCL_CODEGEN_ATTENTION_H
#define CLFUSE_OPENCL_CODEGEN_ATTENTION_H

#include "opencl/kernel/expr.h"
#include "opencl/target/target.h"

// Whether the target has an attention kernel for heads of these sizes.
bool attention_suits(const Target *target, Expr depth, Expr channels);

#endif
