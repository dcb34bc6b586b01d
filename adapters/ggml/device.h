// The devices that we offer to ggml. ggml never releases one, so they last as long as the process.
#ifndef CLFUSE_ADAPTERS_GGML_DEVICE_H
#define CLFUSE_ADAPTERS_GGML_DEVICE_H

#include "adapters/ggml/graph/host.h"
#include "adapters/ggml/memory/queue.h"
#include "adapters/ggml/models.h"

enum { REMEMBERED_ANSWERS = 4096 };

typedef struct {
    struct ggml_backend_device table; // the context of these three tables is the Device
    struct ggml_backend_buffer_type buffer_type, host_buffer_type;
    const char *name, *host_name, *description;
    const char *index; // the plugin's number for it, as an option's value
    bool is_secondary; // its OpenCL platform is not that of the best device
    size_t memory_bytes;
    atomic_size_t allocated_bytes;
    _Atomic uint64_t answers[REMEMBERED_ANSWERS]; // see support.c

    struct Devices *all;
    pthread_mutex_t opening;
    atomic_bool is_open;
    bool has_failed;
    Session session;
    Queue queue;
    uint64_t layout; // changes when tensors lose their places; the queue guards it
    Models models;
} Device;

// Zeroed, there are none. It must not move.
typedef struct Devices {
    ARRAY(Device *) list; // the best first
    ARRAY(clf_option) options;
    clf_registry *registry;
    const clf_plugin *plugin;
    Arena arena;
} Devices;

// Finds the device that the option or the variable names, or else all but the CPUs.
clf_status devices_find(Devices *devices, clf_error *error);

// Opens the device's session when it is first needed. The first failure is logged. Any thread.
bool device_open(Device *device);

#endif
