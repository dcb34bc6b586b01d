// Keeps queues from deadlocking each other.
//
// In some launches, work-groups wait for others that have not started yet (Code.waiting_groups).
// Alone, they leave those room to start. But enough such launches at once could hold every compute
// unit between them. So a queue *claims* as many units as its waiting work-groups may hold, until
// it has finished. If too few are left, it takes over the oldest claims, and its launch follows the
// work of their queues. The host never blocks for that.
#ifndef CLFUSE_OPENCL_RUNTIME_WAITERS_H
#define CLFUSE_OPENCL_RUNTIME_WAITERS_H

#include "opencl/runtime/device.h"

// Start one with its first three fields. It must not move while it has units.
typedef struct Claim {
    const Device *device;
    cl_command_queue queue;
    bool is_shared; // with the host, whose own commands may hold the queue up for any time
    cl_event end;   // NULL, or a marker after the last launch that waits
    int units;
    struct Claim *next;
} Claim;

// Call these around the launch, the second even after a failure. The process's one lock on claims
// is held in between, so that no other thread takes this one over before its launch is enqueued.
clf_status claim_begin(Claim *claim, int units, clf_error *error);
void claim_end(Claim *claim);

// Once its queue has finished.
void claim_release(Claim *claim);

#endif
