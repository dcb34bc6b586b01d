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
    // Only for sleeping. Threads that met at a lock for every part would spend their time waking.
    pthread_mutex_t lock;
    pthread_cond_t posted;
    atomic_size_t sleeper_count;
    atomic_bool must_stop;

    atomic_bool is_in_use; // the thread that sets it may change the rest
    pthread_t helpers[COPIER_MOST_HELPERS];
    size_t helper_count;
    bool has_started;
    const HostCopy *copies;
    size_t copy_count;
    atomic_size_t job_number, next_part;
    atomic_bool is_open; // helpers may join the job
    atomic_size_t joined_count;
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
