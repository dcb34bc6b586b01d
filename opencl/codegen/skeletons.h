// The skeletons own loops, tiles and barriers. Each writes a kernel's body, and sets its launch
// size and its description.
#ifndef CLFUSE_OPENCL_CODEGEN_SKELETONS_H
#define CLFUSE_OPENCL_CODEGEN_SKELETONS_H

#include "opencl/codegen/emit/emit.h"
#include "opencl/kernel/tiling.h"

void write_map(Writer *writer, const Kernel *kernel);
// For a map that gains by it, on a CPU and on a GPU. Otherwise they return false, having written
// nothing.
bool write_cached_transpose(Writer *writer, const Kernel *kernel);
bool write_local_transpose(Writer *writer, const Kernel *kernel);
void write_window(Writer *writer, const Kernel *kernel);
void write_row(Writer *writer, const Kernel *kernel);
void write_attention(Writer *writer, const Kernel *kernel);
void write_recurrence(Writer *writer, const Kernel *kernel);
void write_sort(Writer *writer, const Kernel *kernel);
void write_scatter(Writer *writer, const Kernel *kernel);
void write_contraction(Writer *writer, const Kernel *kernel, const Tiling *tiling);

#endif
