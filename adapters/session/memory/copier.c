#include "adapters/session/memory/copier.h"

#include "base/numbers.h"
#include "base/timing.h"

#include <sched.h>
#include <signal.h>
#include <string.h>

// Below the second, the copy is over before a helper has woken.
enum { PART_BYTES = 128 << 10, LEAST_SHARED_BYTES = 1 << 20 };
// A large tensor comes piece by piece, so a helper stays awake for about one piece's transfer.
#define LINGER_MS 0.1

// It is called with the lock, which it lets go while it copies.
static void copy_parts(Copier *copier)
{
    while (copier->copy_count) {
        HostCopy copy = *copier->copies;
        size_t offset = copier->offset;
        size_t bytes = (size_t)min_of((int64_t)(copy.bytes - offset), PART_BYTES);
        copier->offset += bytes;
        if (copier->offset == copy.bytes) {
            copier->copies++;
            copier->copy_count--;
            copier->offset = 0;
        }
        copier->parts_under_way++;
        pthread_mutex_unlock(&copier->lock);
        if (bytes) memcpy(copy.to + offset, copy.from + offset, bytes);
        copier->parts_under_way--;
        pthread_mutex_lock(&copier->lock);
    }
}

static void *help(void *context)
{
    Copier *copier = context;
    pthread_mutex_lock(&copier->lock);
    while (!copier->must_stop) {
        copy_parts(copier);
        pthread_mutex_unlock(&copier->lock);
        for (double end = now_ms() + LINGER_MS; !copier->copy_count && now_ms() < end;) continue;
        pthread_mutex_lock(&copier->lock);
        if (!copier->copy_count && !copier->must_stop)
            pthread_cond_wait(&copier->posted, &copier->lock);
    }
    pthread_mutex_unlock(&copier->lock);
    return NULL;
}

// Helpers that cannot start cost only speed. They take none of the program's signals.
static void start_helpers(Copier *copier)
{
    copier->has_started = true;
    cpu_set_t cores;
    if (sched_getaffinity(0, sizeof cores, &cores)) return;
    size_t wanted = (size_t)min_of(CPU_COUNT(&cores) / 2, COPIER_MOST_HELPERS);
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    while (copier->helper_count < wanted &&
           !pthread_create(&copier->helpers[copier->helper_count], NULL, help, copier))
        copier->helper_count++;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

static bool share(Copier *copier, const HostCopy *copies, size_t count)
{
    pthread_mutex_lock(&copier->lock);
    bool is_free = !copier->is_in_use;
    if (is_free) {
        if (!copier->has_started) start_helpers(copier);
        copier->is_in_use = true;
        copier->copies = copies;
        copier->copy_count = count;
        pthread_cond_broadcast(&copier->posted);
        copy_parts(copier);
        pthread_mutex_unlock(&copier->lock);
        while (copier->parts_under_way) sched_yield();
        pthread_mutex_lock(&copier->lock);
        copier->is_in_use = false;
    }
    pthread_mutex_unlock(&copier->lock);
    return is_free;
}

void copier_run(Copier *copier, const HostCopy *copies, size_t count)
{
    size_t bytes = 0;
    for (size_t i = 0; i < count; i++) bytes += copies[i].bytes;
    if (copier && bytes >= LEAST_SHARED_BYTES && share(copier, copies, count)) return;
    for (size_t i = 0; i < count; i++)
        if (copies[i].bytes) memcpy(copies[i].to, copies[i].from, copies[i].bytes);
}

void copier_stop(Copier *copier)
{
    pthread_mutex_lock(&copier->lock);
    copier->must_stop = true;
    pthread_cond_broadcast(&copier->posted);
    pthread_mutex_unlock(&copier->lock);
    while (copier->helper_count) pthread_join(copier->helpers[--copier->helper_count], NULL);
}
