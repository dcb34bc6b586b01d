// An ONNX file that has been parsed, with the external files that its tensors point into.
#ifndef CLFUSE_ADAPTERS_ONNX_READER_SOURCE_H
#define CLFUSE_ADAPTERS_ONNX_READER_SOURCE_H

#include "adapters/onnx/graph/graph.h"
#include "base/table.h"

#include "onnx.pb-c.h"

typedef struct {
    Arena arena;
    const char *path; // read only while loading
    ProtobufCMessage *message;
    Mapping *mappings;
    const Mapping *file; // its own, among them
    Table mappings_by_location;
    size_t densified_bytes; // of its sparse tensors so far
} Source;

// Parses the file at `path`; `what` names its kind in a message. Close the source even if it fails.
clf_status source_open(Source *source, const char *path, const ProtobufCMessageDescriptor *schema,
                       const char *what, clf_error *error);
void source_close(Source *source);

// The result points into the source. It runs in the source's arena, and escapes on failure.
OnnxTensor source_tensor(Source *source, Proto__Tensor *tensor);
// The same for a sparse tensor, which is filled in with zeros (sparse.c).
OnnxTensor densify(Source *source, const Proto__SparseTensor *sparse);

#endif
