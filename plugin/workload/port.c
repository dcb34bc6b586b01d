#include "plugin/workload/port.h"

static bool has_shape(const clf_tensor_info *info, const SizedShape *shape, const int64_t *sizes)
{
    if (info->rank != shape->rank) return false;
    for (uint32_t axis = 0; axis < info->rank; axis++)
        if (info->shape[axis] != size_at(shape->extents[axis], sizes)) return false;
    return true;
}

bool port_is_aliased(const Port *port)
{
    if (!port->updated) return false;
    const Location *own = &port->location, *other = &port->updated->location;
    return own->host == other->host && own->place.memory == other->place.memory &&
           own->place.offset == other->place.offset;
}

static bool must_stage(const Port *port, const clf_backend *backend, const MemoryTraits *traits)
{
    uintptr_t address = traits->host_address + (uintptr_t)port->location.place.offset;
    // A kernel may read what an earlier one wrote to an output.
    bool restricted = traits->write_only || (port->is_output && traits->read_only);
    bool overwrites_input = port_is_aliased(port) && !port->is_in_place;
    bool is_out_of_reach =
        port->location.host && !backend->device.hardware.quirks.runs_on_host_threads;
    return overwrites_input || is_out_of_reach || address % (uintptr_t)port->alignment ||
           restricted || backend->options.guard;
}

Place port_place(const Port *port)
{
    return port->staged ? port->staging.place : port->location.place;
}

uint64_t port_serial(const Port *port)
{
    return port->staged ? port->staging.serial : port->serial;
}

clf_status port_bind(Port *port, const clf_backend *backend, const clf_tensor_handle *handle,
                     const int64_t *sizes, clf_error *error)
{
    TRY(handle_locate(handle, backend, &port->location, error));
    if (handle->info.type != port->tensor->info.type ||
        !has_shape(&handle->info, port->shape, sizes))
        return FAIL(error, CLF_INVALID_ARGUMENT, "the handle's type or shape is not the tensor's");
    port->serial = handle->serial;
    port->staged = port->is_used && must_stage(port, backend, &handle->traits);
    if (!port->staged) return CLF_OK;
    return block_reserve(&port->staging, backend, port->location.bytes, error);
}

// Outputs come last.
clf_status ports_check_overlap(const Port *ports, size_t count, clf_error *error)
{
    for (const Port *output = ports; output < ports + count; output++)
        for (const Port *other = ports; output->is_output && other < output; other++)
            if (locations_overlap(&output->location, &other->location) &&
                !(other == output->updated && port_is_aliased(output)))
                return FAIL(error, CLF_INVALID_ARGUMENT,
                            "the handle of output '%.200s' overlaps that of '%.200s'",
                            output->tensor->name, other->tensor->name);
    return CLF_OK;
}

clf_status port_fill(const Port *port, Stream *stream, clf_error *error)
{
    bool is_missing = port->is_in_place ? port->staged || !port_is_aliased(port)
                                        : port->staged && !port->is_output;
    if (!is_missing) return CLF_OK;
    const Location *from = port->is_in_place ? &port->updated->location : &port->location;
    Location to =
        port->staged ? (Location){port->staging.place, NULL, from->bytes} : port->location;
    return location_copy(stream, to, *from, error);
}

clf_status port_deliver(const Port *port, Stream *stream, clf_error *error)
{
    if (!port->staged || !port->is_output) return CLF_OK;
    const Location *to = &port->location;
    return to->host ? stream_read(stream, port->staging.place, to->host, to->bytes, error)
                    : stream_copy(stream, to->place, port->staging.place, to->bytes, error);
}
