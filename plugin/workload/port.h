// A port is one input or output of an execution, with the handle that is bound to it.
//
// Kernels use a handle's memory directly if they can. Memory that is out of their reach, misaligned
// or restricted, is staged instead: copied to or from a block of the port's own around each run.
#ifndef CLFUSE_PLUGIN_WORKLOAD_PORT_H
#define CLFUSE_PLUGIN_WORKLOAD_PORT_H

#include "plugin/backend/block.h"
#include "plugin/tensors/handle.h"
#include "symbols/shapes.h"

typedef struct Port {
    const clf_tensor *tensor;
    const SizedShape *shape;
    bool is_output;
    bool is_used;      // by a kernel
    int64_t alignment; // in bytes, as the kernels assume it
    // Of an Update's output: the input that it updates, which may be the same memory. If the
    // kernels update in place, they expect that input's elements here when a run starts.
    const struct Port *updated;
    bool is_in_place;

    Location location; // the bound handle's
    uint64_t serial;   // of that memory
    bool staged;
    Block staging; // it gets its memory when it is first needed
} Port;

// Inputs are bound before outputs. `sizes` has the symbols' values.
clf_status port_bind(Port *port, const clf_backend *backend, const clf_tensor_handle *handle,
                     const int64_t *sizes, clf_error *error);

// What the kernels of a bound port read or write.
Place port_place(const Port *port);
uint64_t port_serial(const Port *port);
// Whether an output is bound to the very memory that it updates.
bool port_is_aliased(const Port *port);

// Checks that no output of these bound ports overlaps another port, but as an alias.
clf_status ports_check_overlap(const Port *ports, size_t count, clf_error *error);

// Enqueue the copies that a port needs before a run's kernels, and after them.
clf_status port_fill(const Port *port, Stream *stream, clf_error *error);
clf_status port_deliver(const Port *port, Stream *stream, clf_error *error);

#endif
