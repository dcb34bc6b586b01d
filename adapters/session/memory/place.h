// Where a tensor's bytes are.
#ifndef CLFUSE_ADAPTERS_SESSION_MEMORY_PLACE_H
#define CLFUSE_ADAPTERS_SESSION_MEMORY_PLACE_H

#include <clfuse/tensor_handle.h>

#include <stdbool.h>

// In a backend's buffer if that is set, else in host memory.
typedef struct {
    clf_tensor_handle *buffer;
    size_t offset;
    char *host;
    bool is_direct; // the driver copies it as it is: it is pinned already, or nothing is to be
} TensorPlace;

// A run's input or output that the host keeps on the device. Zeroed, there is none.
typedef struct {
    clf_tensor_handle *buffer; // of the session's first backend, or of one that shares its memory
    size_t offset;
    // Pinned memory, or NULL. The run fills an input from it first, and copies an output to it
    // last. So a host that hands tensors over one by one still waits for the device only once.
    char *mirror;
    size_t mirror_bytes; // the tensor's, and any padding that may be copied with them
} DeviceTensor;

#endif
