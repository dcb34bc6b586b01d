// Sparse tensors, which are filled in with zeros as they are read.
#ifndef CLFUSE_ADAPTERS_ONNX_READER_SPARSE_H
#define CLFUSE_ADAPTERS_ONNX_READER_SPARSE_H

#include "adapters/onnx/reader/source.h"

// It runs in the source's arena, and escapes on failure.
OnnxTensor densify(Source *source, const Proto__SparseTensor *sparse);

#endif
