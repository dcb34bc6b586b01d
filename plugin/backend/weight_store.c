#include "plugin/backend/weight_store.h"

#include <search.h>
#include <stdlib.h>

WeightStore *weight_store_create(void)
{
    WeightStore *store = malloc(sizeof *store);
    if (store) *store = (WeightStore){PTHREAD_MUTEX_INITIALIZER, .references = 1};
    return store;
}

WeightStore *weight_store_retain(WeightStore *store)
{
    store->references++;
    return store;
}

void weight_store_release(WeightStore *store)
{
    if (!store || --store->references) return;
    pthread_mutex_destroy(&store->lock);
    free(store);
}

// The size counts too, so that a host that misuses an id cannot make a kernel read out of bounds.
static int compare(const void *left, const void *right)
{
    const Weight *a = left, *b = right;
    if (a->key != b->key) return a->key < b->key ? -1 : 1;
    return (a->bytes > b->bytes) - (a->bytes < b->bytes);
}

clf_status weight_create(const Device *device, uint64_t key, int64_t bytes, Weight **out_weight,
                         clf_error *error)
{
    Weight *weight = malloc(sizeof *weight);
    if (!weight) return FAIL_OUT_OF_MEMORY(error);
    *weight = (Weight){.key = key, .bytes = bytes, .references = 1};
    clf_status status = memory_create(device, MEMORY_DEVICE, bytes, &weight->memory, error);
    if (status)
        free(weight);
    else
        *out_weight = weight;
    return status;
}

Weight *weight_find(WeightStore *store, uint64_t key, int64_t bytes)
{
    pthread_mutex_lock(&store->lock);
    Weight **node = tfind(&(Weight){.key = key, .bytes = bytes}, &store->tree, compare);
    Weight *weight = node ? *node : NULL;
    if (weight) weight->references++;
    pthread_mutex_unlock(&store->lock);
    return weight;
}

clf_status weight_share(WeightStore *store, Weight **weight, clf_error *error)
{
    if (!(*weight)->key || (*weight)->shared) return CLF_OK;
    pthread_mutex_lock(&store->lock);
    Weight **node = tsearch(*weight, &store->tree, compare);
    Weight *stored = node ? *node : NULL;
    if (stored == *weight) stored->shared = true;
    if (stored) stored->references++;
    pthread_mutex_unlock(&store->lock);
    if (!stored) return FAIL_OUT_OF_MEMORY(error);
    weight_release(store, weight);
    *weight = stored;
    return CLF_OK;
}

void weight_release(WeightStore *store, Weight **weight)
{
    Weight *dropped = *weight;
    if (!dropped) return;
    *weight = NULL;
    pthread_mutex_lock(&store->lock);
    bool last = --dropped->references == 0;
    if (last && dropped->shared) tdelete(dropped, &store->tree, compare);
    pthread_mutex_unlock(&store->lock);
    if (!last) return;
    memory_release(dropped->memory);
    free(dropped);
}
