// The device memory behind one of ggml's buffers. It is *dense*, with every byte at its offset, or
// *sparse*, with memory only for the roots that are asked for.
//
// A compute buffer is sparse. ggml lays all of a graph's results out in it, but fused kernels keep
// nearly all of those in their own scratch memory, or never store them. And a token's inputs, which
// ggml spaces out for the largest batch, then lie side by side and take one copy.
#ifndef CLFUSE_ADAPTERS_GGML_MEMORY_STORE_H
#define CLFUSE_ADAPTERS_GGML_MEMORY_STORE_H

#include "adapters/ggml/memory/queue.h"

// A tensor that is no view, by its bytes in ggml's buffer. ggml's allocator likes to put a result
// over an input, which fused kernels may still be reading. So that does not make them the same.
typedef struct {
    size_t offset, bytes;
    bool is_result;
} Root;

typedef struct {
    Root root;
    Span span;
} Resident;

// One thread at a time: once it is in use, the one that has entered the queue.
typedef struct {
    Heap heap;
    bool is_sparse;
    ARRAY(Resident) residents; // if it is dense, the one that is all of it
    bool is_cleared;           // then new residents are filled with cleared_value
    uint8_t cleared_value;
    Arena arena;
} Store;

// It starts dense. Release it after a failure too.
clf_status store_create(const Backend *backend, size_t bytes, Store *out_store, clf_error *error);
void store_release(Store *store);

// It is sparse from here on, and all that it held is lost.
void store_empty(Store *store);
clf_status store_clear(Store *store, Queue *queue, uint8_t value, clf_error *error);

// Finds a root's first byte. `out_padding` is how many bytes after its last belong to nothing.
clf_status store_find(Store *store, Queue *queue, Root root, TensorPlace *out_place,
                      size_t *out_padding, clf_error *error);

#endif
