#include "plugin/workload/port.h"

#include <string.h>

// No handle has this serial number.
#define SERIAL_OF_STAGING UINT64_MAX

static bool have_one_shape(const clf_tensor_info *a, const clf_tensor_info *b)
{
    return a->type == b->type && a->rank == b->rank &&
           !memcmp(a->shape, b->shape, a->rank * sizeof *a->shape);
}

static bool must_stage(const Port *port, const clf_backend *backend, const MemoryTraits *traits)
{
    uintptr_t address = traits->host_address + (uintptr_t)port->location.place.offset;
    // A kernel may read what an earlier one wrote to an output.
    bool restricted = traits->write_only || (port->is_output && traits->read_only);
    return port->location.host || address % (uintptr_t)port->alignment || restricted ||
           backend->options.guard;
}

Place port_place(const Port *port)
{
    return port->staged ? port->staging->place : port->location.place;
}

clf_status port_bind(Port *port, const clf_backend *backend, const clf_tensor_handle *handle,
                     clf_error *error)
{
    TRY(handle_locate(handle, backend, &port->location, error));
    if (!have_one_shape(&handle->info, &port->tensor->info))
        return FAIL(error, CLF_INVALID_ARGUMENT, "the handle's type or shape is not the tensor's");
    port->staged = port->uses.count && must_stage(port, backend, &handle->traits);
    uint64_t serial = port->staged ? SERIAL_OF_STAGING : handle->serial;
    if (serial == port->serial) return CLF_OK;

    if (port->staged && !port->staging->place.memory)
        TRY(block_create(port->staging, &backend->device, port->location.bytes,
                         backend->options.guard, error));
    port->serial = 0;
    for (size_t i = 0; i < port->uses.count; i++) {
        const PortUse *use = &port->uses.items[i];
        TRY(dispatch_set_place(use->dispatch, use->parameter, port_place(port), error));
    }
    port->serial = serial;
    return CLF_OK;
}

static bool overlap(const Location *a, const Location *b)
{
    uintptr_t a_start = a->host ? (uintptr_t)a->host : (uintptr_t)a->place.offset,
              b_start = b->host ? (uintptr_t)b->host : (uintptr_t)b->place.offset;
    return a->place.memory == b->place.memory && a->bytes && b->bytes &&
           a_start < b_start + (uintptr_t)b->bytes && b_start < a_start + (uintptr_t)a->bytes;
}

// Outputs come last.
clf_status ports_check_overlap(const Port *ports, size_t count, clf_error *error)
{
    for (const Port *output = ports; output < ports + count; output++)
        for (const Port *other = ports; output->is_output && other < output; other++)
            if (overlap(&output->location, &other->location))
                return FAIL(error, CLF_INVALID_ARGUMENT,
                            "the handle of output '%.200s' overlaps that of '%.200s'",
                            output->tensor->name, other->tensor->name);
    return CLF_OK;
}

static clf_status transfer(const Port *port, Stream *stream, clf_error *error)
{
    Place staging = port->staging->place;
    const Location *bound = &port->location;
    if (port->is_output)
        return bound->host ? stream_read(stream, staging, bound->host, bound->bytes, error)
                           : stream_copy(stream, bound->place, staging, bound->bytes, error);
    return bound->host ? stream_write(stream, staging, bound->host, bound->bytes, error)
                       : stream_copy(stream, staging, bound->place, bound->bytes, error);
}

clf_status ports_transfer(const Port *ports, size_t count, Stream *stream, clf_error *error)
{
    for (size_t i = 0; i < count; i++)
        if (ports[i].staged) TRY(transfer(&ports[i], stream, error));
    return CLF_OK;
}
