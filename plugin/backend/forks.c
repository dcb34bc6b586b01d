#include "plugin/backend/forks.h"

#include <pthread.h>
#include <stdatomic.h>

static atomic_bool watches_forks, was_forked;

static void note_fork(void) { was_forked = true; }

// Threads that race here each add the handler, which does no harm.
clf_status fork_watch(clf_error *error)
{
    if (!watches_forks && pthread_atfork(NULL, NULL, note_fork)) return FAIL_OUT_OF_MEMORY(error);
    watches_forks = true;
    return fork_check(error);
}

bool is_forked_child(void) { return was_forked; }

clf_status fork_check(clf_error *error)
{
    if (!was_forked) return CLF_OK;
    return FAIL(error, CLF_DEVICE_ERROR,
                "OpenCL does not survive a fork, and this process was forked from one that had "
                "used it: start workers with spawn (in Python, "
                "multiprocessing.get_context(\"spawn\")), or fork before clfuse is first used");
}
