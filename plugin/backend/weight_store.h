// The constant and prepared buffers that workloads share, by key. Backends that share memory have
// one store. Any thread.
#ifndef CLFUSE_PLUGIN_BACKEND_WEIGHT_STORE_H
#define CLFUSE_PLUGIN_BACKEND_WEIGHT_STORE_H

#include "opencl/runtime/device.h"

#include <pthread.h>
#include <stdatomic.h>

typedef struct {
    uint64_t key;
    int64_t bytes;
    cl_mem memory;
    size_t references;
    bool shared; // it is in the store, and its bytes are final
} Weight;

typedef struct {
    pthread_mutex_t lock;
    void *tree; // of <search.h>
    atomic_size_t references;
} WeightStore;

// NULL if memory ran out.
WeightStore *weight_store_create(void);
WeightStore *weight_store_retain(WeightStore *store);
// Accepts NULL.
void weight_store_release(WeightStore *store);

// A weight that is not yet shared, with one reference.
clf_status weight_create(const Device *device, uint64_t key, int64_t bytes, Weight **out_weight,
                         clf_error *error);
// A new reference, or NULL.
Weight *weight_find(WeightStore *store, uint64_t key, int64_t bytes);
// Offers a finished weight to other workloads. If the store has its equal, that replaces it.
clf_status weight_share(WeightStore *store, Weight **weight, clf_error *error);
// Drops a reference and clears the pointer, which may already be NULL.
void weight_release(WeightStore *store, Weight **weight);

#endif
