// ggml's memory, as values. A root's contents are a value whose cells lie in the root's order, and
// a strided view of them is a Reshape, a Slice and a Transpose, which all fuse into their readers.
#ifndef CLFUSE_ADAPTERS_GGML_LOWERING_MEMORY_H
#define CLFUSE_ADAPTERS_GGML_LOWERING_MEMORY_H

#include "adapters/ggml/graph/graph.h"
#include "adapters/lowering/layers.h"

typedef struct {
    Values *values;
    Structure structure;
    const RunInput *sizes; // with the plan cache's marks
    bool is_for_cpu;
    Value **contents; // of each root, as last written; NULL until it is used
    Value **inputs;   // of each root that is one, and has been read
} Memory;

// In elements. The rank is always 4.
SizedShape shape_of(Memory *memory, int32_t tensor);

// A tensor's cells have its shape, except that rows of blocks count bytes.
Value *read_cells(Memory *memory, int32_t tensor);
// Takes any shape of as many cells.
void write_cells(Memory *memory, int32_t tensor, Value *cells);

// A weight in F16 or F32 as blocks of one element, or NULL if the tensor is anything else.
Value *read_floats_as_blocks(Memory *memory, int32_t tensor);

// Gives float32. If `is_coarse`, a product that reads it may round as ggml's own backends do.
Value *decode(Values *values, Value *cells, enum ggml_type type, bool is_coarse);
Value *encode(Values *values, Value *elements, enum ggml_type type);

#endif
