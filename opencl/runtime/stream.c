#include "opencl/runtime/stream.h"

#include "base/numbers.h"

#include <stdlib.h>

static void start(Stream *stream, const Device *device)
{
    // The drivers of mobile GPUs hold all launches back until a flush, and leave the GPU idle.
    const Hardware *hardware = &device->hardware;
    bool integrated = hardware->kind == HARDWARE_GPU && hardware->shares_host_memory;
    *stream = (Stream){.device = device, .flush_interval = integrated ? 16 : SIZE_MAX};
}

static clf_status open_with(Stream *stream, const Device *device,
                            cl_command_queue_properties properties, clf_error *error)
{
    start(stream, device);
    TRY(device_check_present(device, error));
    cl_int code;
    stream->queue = clCreateCommandQueue(device->context, device->hardware.id, properties, &code);
    stream->claim = (Claim){device, stream->queue};
    return driver_status(code, "clCreateCommandQueue", error);
}

clf_status stream_open(Stream *stream, const Device *device, clf_error *error)
{
    return open_with(stream, device, 0, error);
}

#define QUEUE_INFO(queue, what, value, error) \
    DRIVER(error, clGetCommandQueueInfo, queue, what, sizeof(value), &(value), NULL)

clf_status stream_adopt(Stream *stream, const Device *device, cl_command_queue queue,
                        clf_error *error)
{
    start(stream, device);
    cl_context context;
    cl_device_id id;
    cl_command_queue_properties properties;
    TRY(QUEUE_INFO(queue, CL_QUEUE_CONTEXT, context, error));
    TRY(QUEUE_INFO(queue, CL_QUEUE_DEVICE, id, error));
    TRY(QUEUE_INFO(queue, CL_QUEUE_PROPERTIES, properties, error));
    if (context != device->context || id != device->hardware.id)
        return FAIL(error, CLF_INVALID_ARGUMENT,
                    "the command queue is not on the backend's context and device");
    if (properties & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE)
        return FAIL(error, CLF_INVALID_ARGUMENT, "the command queue must be in order");
    TRY(DRIVER(error, clRetainCommandQueue, queue));
    stream->queue = queue;
    stream->claim = (Claim){device, queue, .is_shared = true};
    return CLF_OK;
}

void stream_close(Stream *stream)
{
    if (!stream->queue) return;
    stream_finish(stream, NULL);
    build_release(&stream->delay);
    clReleaseCommandQueue(stream->queue);
    stream->queue = NULL;
}

static clf_status check_ran(cl_event event, clf_error *error)
{
    cl_int state;
    TRY(DRIVER(error, clGetEventInfo, event, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof state,
               &state, NULL));
    return driver_status(state < 0 ? state : CL_SUCCESS, "a kernel's launch", error);
}

static clf_status check_not_lost(const Stream *stream, clf_error *error)
{
    return stream->lost ? FAIL(error, CLF_DEVICE_ERROR, "%s", stream->loss.message) : CLF_OK;
}

static clf_status wait_for_all(const Stream *stream, clf_error *error)
{
    clf_status marked = CLF_OK;
    if (stream->device->hardware.quirks.finish_needs_command)
        marked = DRIVER(error, clEnqueueMarkerWithWaitList, stream->queue, 0, NULL, NULL);
    TRY(DRIVER(error, clFinish, stream->queue));
    return marked;
}

static void keep_handlers(Stream *stream)
{
    if (!stream->keeps_handlers) signals_save(&stream->handlers);
    stream->keeps_handlers = true;
}

clf_status stream_finish(Stream *stream, clf_error *error)
{
    clf_error reason;
    clf_status status = wait_for_all(stream, &reason);
    claim_release(&stream->claim);
    if (stream->keeps_handlers) signals_restore(&stream->handlers);
    stream->keeps_handlers = false;
    for (size_t i = 0; i < stream->watched_count; i++) {
        if (!status) status = check_ran(stream->watched[i], &reason);
        clReleaseEvent(stream->watched[i]);
    }
    stream->watched_count = 0;
    stream->read_begin = stream->read_end = 0;
    if (status && !stream->lost) {
        stream->lost = true;
        error_write(&stream->loss, "the device failed this queue's work: %s", reason.message);
    }
    return check_not_lost(stream, error);
}

clf_status stream_write(Stream *stream, Place to, const void *data, int64_t bytes, clf_error *error)
{
    if (!bytes) return CLF_OK;
    // A driver may take the data as soon as it is given, before an earlier read has delivered it.
    uintptr_t begin = (uintptr_t)data, end = begin + (uintptr_t)bytes;
    if (begin < stream->read_end && stream->read_begin < end) TRY(stream_finish(stream, error));
    return DRIVER(error, clEnqueueWriteBuffer, stream->queue, to.memory, CL_FALSE,
                  (size_t)to.offset, (size_t)bytes, data, 0, NULL, NULL);
}

clf_status stream_read(Stream *stream, Place from, void *data, int64_t bytes, clf_error *error)
{
    if (!bytes) return CLF_OK;
    uintptr_t begin = (uintptr_t)data, end = begin + (uintptr_t)bytes;
    if (!stream->read_end || begin < stream->read_begin) stream->read_begin = begin;
    if (end > stream->read_end) stream->read_end = end;
    return DRIVER(error, clEnqueueReadBuffer, stream->queue, from.memory, CL_FALSE,
                  (size_t)from.offset, (size_t)bytes, data, 0, NULL, NULL);
}

clf_status stream_copy(Stream *stream, Place to, Place from, int64_t bytes, clf_error *error)
{
    if (!bytes) return CLF_OK;
    return DRIVER(error, clEnqueueCopyBuffer, stream->queue, from.memory, to.memory,
                  (size_t)from.offset, (size_t)to.offset, (size_t)bytes, 0, NULL, NULL);
}

clf_status stream_fill(Stream *stream, Place to, uint32_t pattern, int64_t bytes, clf_error *error)
{
    if (!bytes) return CLF_OK;
    return DRIVER(error, clEnqueueFillBuffer, stream->queue, to.memory, &pattern, sizeof pattern,
                  (size_t)to.offset, (size_t)bytes, 0, NULL, NULL);
}

clf_status stream_map(Stream *stream, Place place, int64_t bytes, bool read, bool write,
                      void **out_data, clf_error *error)
{
    cl_map_flags flags = (read ? CL_MAP_READ : 0) | (write ? CL_MAP_WRITE : 0);
    cl_int code;
    *out_data = clEnqueueMapBuffer(stream->queue, place.memory, CL_TRUE, flags,
                                   (size_t)place.offset, (size_t)bytes, 0, NULL, NULL, &code);
    return driver_status(code, "clEnqueueMapBuffer", error);
}

clf_status stream_unmap(Stream *stream, cl_mem memory, void *data, clf_error *error)
{
    return DRIVER(error, clEnqueueUnmapMemObject, stream->queue, memory, data, 0, NULL, NULL);
}

static size_t piece_count(const Dispatch *dispatch)
{
    if (!dispatch->piece_size) return 1;
    return (dispatch->global_size[0] + dispatch->piece_size - 1) / dispatch->piece_size;
}

// Kernels use one dimension, but check_loops (codegen/library/math.cl) counts on there being three.
// A watchdog times all that was flushed together, so a piece that is not short is flushed at once.
static inline clf_status launch_piece(const Stream *stream, const Dispatch *dispatch, size_t piece,
                                      cl_event *out_event, clf_error *error)
{
    enum { SHORT_SHARE = 8 };
    size_t most = dispatch->piece_size, offset[3] = {piece * most};
    size_t size[3] = {dispatch->global_size[0] - offset[0], dispatch->global_size[1], 1};
    if (most && size[0] > most) size[0] = most;
    TRY(DRIVER(error, clEnqueueNDRangeKernel, stream->queue, dispatch->kernel, 3,
               piece ? offset : NULL, size, dispatch->local_size, 0, NULL, out_event));
    return most && size[0] > most / SHORT_SHARE ? DRIVER(error, clFlush, stream->queue) : CLF_OK;
}

static clf_status launch_in_turn(Stream *stream, const Dispatch *dispatch, size_t piece,
                                 cl_event *out_event, clf_error *error)
{
    if (!dispatch->waiting_groups) return launch_piece(stream, dispatch, piece, out_event, error);
    clf_status status = claim_begin(&stream->claim, dispatch->waiting_groups, error);
    if (!status) status = launch_piece(stream, dispatch, piece, out_event, error);
    claim_end(&stream->claim);
    return status;
}

// The event is the last piece's.
static inline clf_status launch(Stream *stream, const Dispatch *dispatch, cl_event *out_event,
                                clf_error *error)
{
    size_t last = piece_count(dispatch) - 1;
    for (size_t i = 0; i < last; i++) TRY(launch_in_turn(stream, dispatch, i, NULL, error));
    return launch_in_turn(stream, dispatch, last, out_event, error);
}

clf_status stream_launch(Stream *stream, const Dispatch *dispatch, clf_error *error)
{
    TRY(check_not_lost(stream, error));
    TRY(launch(stream, dispatch, NULL, error));
    return ++stream->unflushed < stream->flush_interval ? CLF_OK : stream_flush(stream, error);
}

clf_status stream_launch_watched(Stream *stream, const Dispatch *dispatch, clf_error *error)
{
    TRY(check_not_lost(stream, error));
    if (stream->watched_count == COUNT_OF(stream->watched)) TRY(stream_finish(stream, error));
    keep_handlers(stream);
    cl_event event = NULL;
    clf_status status = launch(stream, dispatch, &event, error);
    if (event) stream->watched[stream->watched_count++] = event;
    return status;
}

clf_status stream_flush(Stream *stream, clf_error *error)
{
    stream->unflushed = 0;
    return DRIVER(error, clFlush, stream->queue);
}

extern const char cl_delay[];

// A launch that finds the GPU idle seems longer than one that waited in its queue: by 2.5 us on
// Hopper, which is more than small kernels differ. So a first kernel holds the GPU while the host
// enqueues.
static clf_status hold_device(Stream *timed, Build *build, size_t launch_count, clf_error *error)
{
    enum { TURNS_EACH = 10000, MOST_LAUNCHES = 1000 };
    if (timed->device->hardware.kind != HARDWARE_GPU) return CLF_OK;
    Argument arguments[] = {
        {ARGUMENT_FAULT},
        {ARGUMENT_INT,
         .value = size_fixed(TURNS_EACH * min_of((int64_t)launch_count, MOST_LAUNCHES))}};
    Code code = {.name = "delay",
                 .arguments = {arguments, COUNT_OF(arguments)},
                 .groups = size_fixed(1),
                 .group_size = 1};
    Dispatch dispatch = {0};
    clf_status status = build->program ? CLF_OK : builds_run(timed->device, build, 1, error);
    if (!status) status = dispatch_create(&dispatch, build->program, &code, &(Operands){0}, error);
    if (!status) status = launch(timed, &dispatch, NULL, error);
    dispatch_release(&dispatch);
    return status;
}

static clf_status time_launches(Stream *timed, const Dispatch *dispatches, size_t count,
                                cl_event *events, LaunchTime *out_times, clf_error *error)
{
    cl_event *next = events;
    for (size_t i = 0; i < count; i++)
        for (size_t piece = 0; piece < piece_count(&dispatches[i]); piece++)
            TRY(launch_in_turn(timed, &dispatches[i], piece, next++, error));
    TRY(stream_finish(timed, error));
    for (size_t i = 0; i < count; i++) {
        cl_event first = *events, last = events[piece_count(&dispatches[i]) - 1];
        events += piece_count(&dispatches[i]);
        TRY(check_ran(last, error));
        TRY(DRIVER(error, clGetEventProfilingInfo, first, CL_PROFILING_COMMAND_START,
                   sizeof(cl_ulong), &out_times[i].start_ns, NULL));
        TRY(DRIVER(error, clGetEventProfilingInfo, last, CL_PROFILING_COMMAND_END, sizeof(cl_ulong),
                   &out_times[i].end_ns, NULL));
    }
    return CLF_OK;
}

// Profiling slows every command of a queue that has it, so it gets a queue of its own.
clf_status stream_time(Stream *stream, const Dispatch *dispatches, size_t count,
                       LaunchTime *out_times, clf_error *error)
{
    TRY(stream_finish(stream, error));
    size_t pieces = 0;
    for (size_t i = 0; i < count; i++) pieces += piece_count(&dispatches[i]);
    cl_event *events = calloc(pieces + 1, sizeof *events);
    if (!events) return FAIL_OUT_OF_MEMORY(error);
    Stream timed;
    clf_status status = open_with(&timed, stream->device, CL_QUEUE_PROFILING_ENABLE, error);
    if (!status) keep_handlers(&timed);
    stream->delay.source = cl_delay;
    if (!status) status = hold_device(&timed, &stream->delay, count, error);
    if (!status) status = time_launches(&timed, dispatches, count, events, out_times, error);
    stream_close(&timed);
    for (cl_event *event = events; *event; event++) clReleaseEvent(*event);
    free(events);
    return status;
}
