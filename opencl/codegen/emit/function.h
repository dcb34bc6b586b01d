// Makes a function of a finished body: a kernel, and for a target with chains a link too.
#ifndef CLFUSE_OPENCL_CODEGEN_EMIT_FUNCTION_H
#define CLFUSE_OPENCL_CODEGEN_EMIT_FUNCTION_H

#include "opencl/codegen/emit/writer.h"

// Puts the signature before the body, and fills the code's name and text.
void write_function(Writer *writer, const char *skeleton);

// How many of its work-groups a compute unit holds, if a work-item takes that many registers.
int64_t resident_groups(const Target *target, const Code *code, int registers);

// What only a kernel function can hold: the pool of local memory, and words to NVIDIA's assembler.
const char *kernel_opening(Arena *arena, const Target *target, const Code *code);

#endif
