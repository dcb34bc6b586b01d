// A file's outline: the same message, in which each large tensor only says where in the file its
// bytes are. protobuf-c copies all that it parses, and this keeps the weights out of its way.
#ifndef CLFUSE_ADAPTERS_ONNX_READER_OUTLINE_H
#define CLFUSE_ADAPTERS_ONNX_READER_OUTLINE_H

#include "base/mapping.h"

#include <protobuf-c/protobuf-c.h>

// The size of the outline, which is written unless `to` is NULL. What is damaged in the file stays
// so, for the parser to refuse.
size_t write_outline(const Mapping *file, const ProtobufCMessageDescriptor *schema, uint8_t *to);

#endif
