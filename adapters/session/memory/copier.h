// Copies host memory on several threads. One core moves about 10 GB/s, and a GPU's bus up to five
// times that. The threads start with the first large copy, and sleep between copies.
#ifndef CLFUSE_ADAPTERS_SESSION_MEMORY_COPIER_H
#define CLFUSE_ADAPTERS_SESSION_MEMORY_COPIER_H

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>

enum { COPIER_MOST_HELPERS = 7 };

typedef struct {
    char *to;
    const char *from;
    size_t bytes;
} HostCopy;

typedef struct {
    pthread_mutex_t lock; // guards the rest
    pthread_cond_t posted;
    pthread_t helpers[COPIER_MOST_HELPERS];
    size_t helper_count;
    bool has_started, is_in_use, must_stop;
    // What no thread has taken yet: these copies, from so many bytes into the first.
    const HostCopy *copies;
    atomic_size_t copy_count;
    size_t offset;
    atomic_size_t parts_under_way;
} Copier;

#define COPIER_INITIALIZER                                  \
    {                                                       \
        PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER \
    }

// Returns when all is copied. Any thread; while the helpers serve one, others copy by themselves,
// as they do without a copier.
void copier_run(Copier *copier, const HostCopy *copies, size_t count);
// Ends the threads. A forked child has none, and must not call it.
void copier_stop(Copier *copier);

#endif
