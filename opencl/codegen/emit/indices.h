// Index arithmetic as OpenCL C, for emit.c.
#ifndef CLFUSE_OPENCL_CODEGEN_EMIT_INDICES_H
#define CLFUSE_OPENCL_CODEGEN_EMIT_INDICES_H

#include "opencl/codegen/emit/writer.h"

// A parameter, or an index of parameters and constants alone. Kernels take it as an argument.
bool is_host_computable(Expr a);
// The value of an index that is a sum, product, quotient, remainder, minimum, maximum or xor.
const char *index_operation(Writer *writer, Expr a);

#endif
