// A port is one input or output of an execution: the kernel parameters that it feeds, and the
// handle that is bound to it.
//
// Kernels use a handle's memory directly if they can. Host memory, and memory that is misaligned or
// restricted, is staged instead: copied to or from a block of the port's own around each run.
#ifndef CLFUSE_PLUGIN_WORKLOAD_PORT_H
#define CLFUSE_PLUGIN_WORKLOAD_PORT_H

#include "plugin/tensors/handle.h"
#include "plugin/workload/block.h"

typedef struct {
    Dispatch *dispatch;
    cl_uint parameter;
} PortUse;

typedef struct {
    const clf_tensor *tensor;
    bool is_output;
    int64_t alignment; // in bytes, as the kernels assume it
    ARRAY(PortUse) uses;
    Block *staging; // it gets its memory when it is first needed

    Location location; // the bound handle's
    bool staged;
    uint64_t serial; // stands for what the kernels' parameters are set to; 0 for nothing
} Port;

// Sets the kernels' parameters, unless they already have those values.
clf_status port_bind(Port *port, const clf_backend *backend, const clf_tensor_handle *handle,
                     clf_error *error);

// What the kernels of a bound port read or write.
Place port_place(const Port *port);

// Checks that no output of these bound ports overlaps another port.
clf_status ports_check_overlap(const Port *ports, size_t count, clf_error *error);

// Enqueues the copies that the staged ones among these ports need: inputs before a run, outputs
// after it.
clf_status ports_transfer(const Port *ports, size_t count, Stream *stream, clf_error *error);

#endif
