// Reads ONNX's files. A failure's message names the file.
#ifndef CLFUSE_ADAPTERS_ONNX_READER_FILE_H
#define CLFUSE_ADAPTERS_ONNX_READER_FILE_H

#include "adapters/onnx/model.h"

// Says which inputs the host will give. It is asked only while the model is read. Zeroed, it
// names none.
typedef struct {
    bool (*is_fed)(const void *context, const char *name);
    const void *context;
} OnnxFed;

// The model owns its graph. Weights are mapped, not copied, so their files must stay unchanged
// until onnx_model_destroy. An input that has a default becomes a constant, unless it is fed.
clf_status onnx_read_model(const char *path, OnnxFed fed, OnnxModel **out_model, clf_error *error);

// Reads one TensorProto (a .pb file) into the arena. Its type has a nonzero onnx_type_size, and its
// rank is at most CLF_MAX_RANK.
clf_status onnx_read_tensor(const char *path, Arena *arena, OnnxTensor *out_tensor,
                            clf_error *error);

#endif
