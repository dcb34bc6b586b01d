// Makes a function of a finished body: a kernel, and for a target with chains a link too.
#ifndef CLFUSE_OPENCL_CODEGEN_FUNCTION_H
#define CLFUSE_OPENCL_CODEGEN_FUNCTION_H

#include "opencl/codegen/writer.h"

// Puts the signature before the body, and fills the code's name and text.
void write_function(Writer *writer, const char *skeleton);

// The declarations that only a kernel function can hold: the pool of local memory, and PTX
// registers.
const char *kernel_storage(Arena *arena, const LinkCode *link);

#endif
