#include "opencl/runtime/waiters.h"

#include <pthread.h>

// Backends share their contexts, so there is one list for the process. A GPU runs one context at a
// time.
static struct {
    pthread_mutex_t lock;
    Claim *oldest;
} claims = {PTHREAD_MUTEX_INITIALIZER};

// The link that points at the claim, or the list's end.
static Claim **place_of(const Claim *claim)
{
    Claim **place = &claims.oldest;
    while (*place && *place != claim) place = &(*place)->next;
    return place;
}

static void forget_end(Claim *claim)
{
    if (claim->end) clReleaseEvent(claim->end);
    claim->end = NULL;
}

static void drop(Claim *claim)
{
    forget_end(claim);
    if (claim->units) *place_of(claim) = claim->next;
    claim->units = 0;
    claim->next = NULL;
}

static void grow(Claim *claim, int units)
{
    *place_of(claim) = claim;
    claim->units += units;
}

static bool competes(const Claim *a, const Claim *b)
{
    return a->device->context == b->device->context &&
           a->device->hardware.id == b->device->hardware.id;
}

// One unit always stays free of work-groups that wait.
static int unclaimed_units(const Claim *claim)
{
    int units = claim->device->hardware.compute_units - 1;
    for (const Claim *other = claims.oldest; other; other = other->next)
        if (competes(claim, other)) units -= other->units;
    return units;
}

static clf_status take_over(Claim *claim, Claim *other, clf_error *error)
{
    if (!other->end)
        TRY(DRIVER(error, clEnqueueMarkerWithWaitList, other->queue, 0, NULL, &other->end));
    TRY(DRIVER(error, clFlush, other->queue));
    // Queues are in order, so this marker holds up all that follows it.
    TRY(DRIVER(error, clEnqueueMarkerWithWaitList, claim->queue, 1, &other->end, NULL));
    grow(claim, other->units);
    drop(other);
    return CLF_OK;
}

clf_status claim_begin(Claim *claim, int units, clf_error *error)
{
    pthread_mutex_lock(&claims.lock);
    for (Claim *other = claims.oldest, *next;
         other && units - claim->units > unclaimed_units(claim); other = next) {
        next = other->next;
        if (other != claim && competes(claim, other)) TRY(take_over(claim, other, error));
    }
    if (units > claim->units) grow(claim, units - claim->units);
    return CLF_OK;
}

// Markers cost time, so the plugin's own queues get one only when they are taken over.
void claim_end(Claim *claim)
{
    forget_end(claim);
    if (claim->is_shared && claim->units)
        clEnqueueMarkerWithWaitList(claim->queue, 0, NULL, &claim->end);
    pthread_mutex_unlock(&claims.lock);
}

void claim_release(Claim *claim)
{
    pthread_mutex_lock(&claims.lock);
    drop(claim);
    pthread_mutex_unlock(&claims.lock);
}
