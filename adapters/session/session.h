// A session is the backends that a host has opened, in order of preference, and its settings. Once
// they are open it does not change, so any thread may use it. docs/adapters.md is the overview.
#ifndef CLFUSE_ADAPTERS_SESSION_SESSION_H
#define CLFUSE_ADAPTERS_SESSION_SESSION_H

#include "base/error.h"

#include <clfuse/extensions.h>
#include <clfuse/grouping.h>
#include <clfuse/registry.h>

#include <stdbool.h>
#include <sys/types.h>

typedef struct {
    const clf_backend_api *api;
    clf_backend *object;
    const clf_device_info *device; // NULL if the plugin names no devices
} Backend;

// Zeroed, it is empty.
typedef struct {
    Backend backends[CLF_MAX_OWNERS];
    uint32_t backend_count;
    size_t plan_limit;    // of each plan cache; at least 1 if there is one
    size_t staging_limit; // inputs and outputs of up to so many bytes cross through pinned memory
    // The host has a fallback of its own. There is then one backend, and its failures keep their
    // status and message.
    bool host_falls_back;
    pid_t process; // that opened it
} Session;

// For a host that has its own fallback: opens the one backend. The options plan_limit and
// staging_limit are the session's, and the plugin gets all others.
clf_status session_open(Session *out_session, const clf_plugin *plugin, clf_backend_config config,
                        clf_error *error);
// Appends a backend, which takes the layers that earlier ones refuse. A failure changes nothing.
clf_status session_add_backend(Session *session, const clf_plugin *plugin,
                               const clf_backend_config *config, clf_error *error);
// Closes the backends, after all that was made from them is gone. The settings stay.
void session_close(Session *session);

// Fails in a forked child. The plugin would too, but by then a run has written to pinned memory,
// which a child may lack, and has taken locks that the parent's other threads may have held.
clf_status session_check_process(const Session *session, clf_error *error);
// Returns a call's status. After a failure it names the backend, unless the host falls back.
clf_status session_blame(const Session *session, const Backend *backend, clf_status status,
                         clf_error *error);

// The device's name or, without one, the backend's id.
const char *backend_device_name(const Backend *backend);
// False for a plugin of ABI 1.0.
bool backend_can_resize(const Backend *backend);
bool backend_uses_host_memory(const Backend *backend);
// The backend's factory for a kind of memory, or NULL.
const clf_tensor_factory *backend_factory(const Backend *backend, uint32_t memory);

#endif
