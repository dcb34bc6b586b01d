#include "adapters/session/memory/copier.h"

#include "base/numbers.h"
#include "base/timing.h"

#include <sched.h>
#include <signal.h>
#include <string.h>
#ifdef __SSE2__
#include <emmintrin.h>
#endif

// Below the second, the copy is over before a helper has woken.
enum { PART_BYTES = 128 << 10, LEAST_SHARED_BYTES = 512 << 10 };
// A large tensor comes piece by piece, and outputs soon after inputs, so helpers stay awake a
// while.
#define LINGER_MS 0.5

// Stores that pass the caches by need not read the target first, and leave the device no lines to
// fetch from a core. memcpy uses them only for far larger pieces.
static void stream_bytes(char *to, const char *from, size_t bytes)
{
    size_t done = 0;
#ifdef __SSE2__
    done = (size_t)min_of((int64_t)(-(uintptr_t)to % sizeof(__m128i)), (int64_t)bytes);
    memcpy(to, from, done);
    for (; bytes - done >= sizeof(__m128i); done += sizeof(__m128i))
        _mm_stream_si128((__m128i *)(to + done), _mm_loadu_si128((const __m128i *)(from + done)));
    _mm_sfence();
#endif
    memcpy(to + done, from + done, bytes - done);
}

// Parts are numbered through all the copies, and each thread draws the next number.
static void copy_parts(Copier *copier)
{
    size_t part = copier->next_part++, first_part = 0;
    for (const HostCopy *copy = copier->copies; copy < copier->copies + copier->copy_count;
         copy++) {
        size_t end_part = first_part + (size_t)ceil_divide((int64_t)copy->bytes, PART_BYTES);
        for (; part < end_part; part = copier->next_part++) {
            size_t offset = (part - first_part) * PART_BYTES;
            stream_bytes(copy->to + offset, copy->from + offset,
                         (size_t)min_of((int64_t)(copy->bytes - offset), PART_BYTES));
        }
        first_part = end_part;
    }
}

static void await_job(Copier *copier, size_t last_job)
{
    for (double end = now_ms() + LINGER_MS; now_ms() < end;)
        if (copier->job_number != last_job) return;
    pthread_mutex_lock(&copier->lock);
    copier->sleeper_count++;
    while (copier->job_number == last_job) pthread_cond_wait(&copier->posted, &copier->lock);
    bool is_last = !--copier->sleeper_count;
    pthread_mutex_unlock(&copier->lock);
    // The first to wake does this, so that the thread that posted can start to copy.
    if (!is_last) pthread_cond_broadcast(&copier->posted);
}

static void post_job(Copier *copier)
{
    copier->job_number++;
    if (!copier->sleeper_count) return;
    pthread_mutex_lock(&copier->lock);
    pthread_mutex_unlock(&copier->lock);
    pthread_cond_signal(&copier->posted);
}

static void *help(void *context)
{
    Copier *copier = context;
    for (size_t job; job = copier->job_number, !copier->must_stop; await_job(copier, job)) {
        copier->joined_count++;
        if (copier->is_open) copy_parts(copier);
        copier->joined_count--;
    }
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
    if (atomic_exchange(&copier->is_in_use, true)) return false;
    if (!copier->has_started) start_helpers(copier);
    copier->copies = copies;
    copier->copy_count = count;
    copier->next_part = 0;
    copier->is_open = true;
    post_job(copier);
    copy_parts(copier);
    copier->is_open = false;
    for (double end = now_ms() + LINGER_MS; copier->joined_count;)
        if (now_ms() > end) sched_yield(); // a helper has lost its core
    copier->is_in_use = false;
    return true;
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
    copier->must_stop = true;
    post_job(copier);
    while (copier->helper_count) pthread_join(copier->helpers[--copier->helper_count], NULL);
}
