// A driver does not survive a fork: the child has its locks and queues, but none of its threads, so
// the first wait would never end. Every function of the ABI that reaches the driver or takes a lock
// asks here first. This, and a count of handles, is the plugin's only state outside its backends.
#ifndef CLFUSE_PLUGIN_BACKEND_FORKS_H
#define CLFUSE_PLUGIN_BACKEND_FORKS_H

#include "base/error.h"

#include <stdbool.h>

// Comes before the driver is first loaded. It is fork_check, and makes later forks count.
clf_status fork_watch(clf_error *error);

// Whether this process was forked from one that had loaded the driver. Destroying an object then
// does nothing, since what it holds on the device is the parent's.
bool is_forked_child(void);
// CLF_DEVICE_ERROR, with advice, in such a process.
clf_status fork_check(clf_error *error);

#endif
