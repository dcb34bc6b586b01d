// A kernel's description to its code: a pure function, run inside arena_run.
#ifndef CLFUSE_OPENCL_CODEGEN_GENERATE_H
#define CLFUSE_OPENCL_CODEGEN_GENERATE_H

#include "opencl/kernel/code.h"
#include "opencl/kernel/kernel.h"
#include "opencl/kernel/tiling.h"

// Only a contraction takes a tiling.
Code generate_code(ExprPool *pool, const Target *target, const Kernel *kernel,
                   const Tiling *tiling);

#endif
