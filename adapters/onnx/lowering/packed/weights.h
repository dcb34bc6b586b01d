// Quantised matrices, decoded in such a way that a backend can keep them packed.
#ifndef CLFUSE_ADAPTERS_ONNX_LOWERING_PACKED_WEIGHTS_H
#define CLFUSE_ADAPTERS_ONNX_LOWERING_PACKED_WEIGHTS_H

#include "adapters/onnx/lowering/layers.h"

enum { CODES_IN_BLOCK = 32 }; // of the layers' formats

// Weights as MatMulNBits has them: scale * (code - zero point), with codes and zero points packed
// into bytes row by row, and codes padded to whole groups.
typedef struct {
    Value *codes, *scales, *zeros; // of any shapes; without the last, the middle code is 0
    int64_t rows, depth;
    int64_t bits;  // of a code: 4 or 8
    int64_t group; // codes that share a scale: a multiple of CODES_IN_BLOCK
} PackedMatrix;

// Float32 [rows, depth], with the depth rounded up to whole blocks. A backend keeps it packed.
Value *decode_matrix(OpContext *node, const PackedMatrix *matrix, bool is_coarse);

// How scales and zero points lie along x.
typedef struct {
    Value *scale, *zero_point; // the second may be NULL
    uint32_t axis;
    int64_t block; // 0 if each index along the axis has a scale
    bool is_per_tensor;
} Scaling;

void require_blocks(OpContext *node, const Value *x, const Scaling *scaling);
// As decode_matrix, but of a matrix with an element for each code, whose shape the result has. Its
// extents are fixed, and its blocks, if it has any, are multiples of CODES_IN_BLOCK.
Value *decode_weights(OpContext *node, Value *x, const Scaling *scaling);

// If w dequantises a constant matrix of bytes, or is the transpose of that, this gives its values
// in the packed form. Otherwise it gives w. `rows` is the axis that the reader does not sum over.
Value *packed_bytes(OpContext *node, Value *w, uint32_t rows);
// Whether a backend may find x to be bytes, and multiply in integers.
bool comes_from_bytes(const Value *x);
// Whether x is a constant matrix of codes, with fixed extents.
bool is_constant_matrix(const Value *x);

#endif
