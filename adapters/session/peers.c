#include "adapters/session/peers.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

typedef struct Peer {
    Backend backend;
    struct Peer *next;
} Peer;

static Peer *peers;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

// A forked child leaves the list alone, since its parent may have held the lock.
static bool owns_list(void)
{
    static _Atomic pid_t owner;
    pid_t expected = 0, self = getpid();
    return atomic_compare_exchange_strong(&owner, &expected, self) || expected == self;
}

static clf_status open_beside_others(const clf_backend_api *api, clf_backend_config config,
                                     Backend *out_backend, clf_error *error)
{
    size_t count = 0;
    for (const Peer *peer = peers; peer; peer = peer->next) count++;
    clf_backend **others = calloc(count + 1, sizeof(clf_backend *));
    if (!others) return FAIL_OUT_OF_MEMORY(error);
    config.peers = others;
    config.peer_count = 0;
    for (const Peer *peer = peers; peer; peer = peer->next)
        if (peer->backend.api == api) others[config.peer_count++] = peer->backend.object;
    clf_status status = backend_open(api, &config, out_backend, error);
    free(others);
    return status;
}

clf_status peers_open_backend(const clf_backend_api *api, clf_backend_config config,
                              Backend *out_backend, clf_error *error)
{
    if (!owns_list()) return backend_open(api, &config, out_backend, error);
    Peer *peer = malloc(sizeof *peer);
    if (!peer) return FAIL_OUT_OF_MEMORY(error);
    pthread_mutex_lock(&lock);
    clf_status status = open_beside_others(api, config, out_backend, error);
    if (status == CLF_OK) {
        *peer = (Peer){*out_backend, peers};
        peers = peer;
    } else {
        free(peer);
    }
    pthread_mutex_unlock(&lock);
    return status;
}

void peers_forget(const Backend *backend)
{
    if (!owns_list()) return;
    pthread_mutex_lock(&lock);
    Peer **link = &peers;
    while (*link && (*link)->backend.object != backend->object) link = &(*link)->next;
    Peer *peer = *link;
    if (peer) *link = peer->next;
    pthread_mutex_unlock(&lock);
    free(peer);
}
