// Makes a function of a finished body: a kernel, and for a target with chains a link too.
#ifndef CLFUSE_OPENCL_CODEGEN_FUNCTION_H
#define CLFUSE_OPENCL_CODEGEN_FUNCTION_H

#include "opencl/codegen/writer.h"

// Puts the signature before the body, and fills the code's name and text.
void write_function(Writer *writer, const char *skeleton);

// What only a kernel function can hold: the pool of local memory, and words to NVIDIA's assembler.
const char *kernel_opening(Arena *arena, const Target *target, const Code *code);

#endif
