// The process's open sessions that have no address space to bring them together. Each opens its
// backend as a peer of the others', so that they hold the weights of one model once.
#ifndef CLFUSE_ADAPTERS_SESSION_PEERS_H
#define CLFUSE_ADAPTERS_SESSION_PEERS_H

#include "adapters/session/memory/backend.h"

// As backend_open. Any thread may call these two.
clf_status peers_open_backend(const clf_backend_api *api, clf_backend_config config,
                              Backend *out_backend, clf_error *error);
// Call it before a backend is destroyed. It accepts one that was opened in another way.
void peers_forget(const Backend *backend);

#endif
