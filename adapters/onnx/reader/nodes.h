// Presents a file's nodes, a graph's or a function's, as OnnxNodes that point into it. All of this
// runs in the source's arena, and escapes on failure.
#ifndef CLFUSE_ADAPTERS_ONNX_READER_NODES_H
#define CLFUSE_ADAPTERS_ONNX_READER_NODES_H

#include "adapters/onnx/reader/source.h"

// "" for the standard operators, which have two names.
const char *plain_domain(const char *domain);
// From each plain domain to its Proto__Opset.
Table read_opsets(Arena *arena, Proto__Opset *const *opsets, size_t count);

OnnxAttribute read_attribute(Source *source, Proto__Attribute *attribute);
const OnnxNode *read_nodes(Source *source, Proto__Node *const *messages, size_t count,
                           const Table *opsets);

// Replaces each call of a model's own function by the function's nodes (functions.c). `graph` and
// `opsets` are the model's.
void expand_functions(Source *source, const Proto__Model *model, const Table *opsets,
                      OnnxGraph *graph);

#endif
