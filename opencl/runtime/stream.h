// An in-order command queue. One thread at a time, and it must not move. Copies and launches only
// start their work: host memory that they name must stay valid until stream_finish. Sizes may be 0.
#ifndef CLFUSE_OPENCL_RUNTIME_STREAM_H
#define CLFUSE_OPENCL_RUNTIME_STREAM_H

#include "opencl/runtime/build.h"
#include "opencl/runtime/dispatch.h"
#include "opencl/runtime/signals.h"
#include "opencl/runtime/waiters.h"

typedef struct {
    const Device *device;
    cl_command_queue queue;
    size_t flush_interval, unflushed; // in launches
    // Launches whose status is still to be checked.
    cl_event watched[256];
    size_t watched_count;
    // A driver may compile a kernel when it first runs, so these are kept until the next finish.
    SignalHandlers handlers;
    bool keeps_handlers;
    // Bounds the host memory that unfinished reads will write.
    uintptr_t read_begin, read_end;
    // Once the device has failed some work, nothing that follows it can be trusted.
    bool lost;
    clf_error loss;
    Claim claim;
    Build delay; // for stream_time, once it is called
} Stream;

clf_status stream_open(Stream *stream, const Device *device, clf_error *error);
// Shares the caller's queue, which must be in order and on the device.
clf_status stream_adopt(Stream *stream, const Device *device, cl_command_queue queue,
                        clf_error *error);
// Waits for its work. Accepts a zeroed stream, or one that failed to open.
void stream_close(Stream *stream);

clf_status stream_finish(Stream *stream, clf_error *error);

clf_status stream_write(Stream *stream, Place to, const void *data, int64_t bytes,
                        clf_error *error);
clf_status stream_read(Stream *stream, Place from, void *data, int64_t bytes, clf_error *error);
clf_status stream_copy(Stream *stream, Place to, Place from, int64_t bytes, clf_error *error);
// The offset and the size are multiples of 4.
clf_status stream_fill(Stream *stream, Place to, uint32_t pattern, int64_t bytes, clf_error *error);

// Waits for earlier work. `bytes` is not 0.
clf_status stream_map(Stream *stream, Place place, int64_t bytes, bool read, bool write,
                      void **out_data, clf_error *error);
clf_status stream_unmap(Stream *stream, cl_mem memory, void *data, clf_error *error);

// The hot path: one driver call.
clf_status stream_launch(Stream *stream, const Dispatch *dispatch, clf_error *error);
// For a kernel's first launch: stream_finish then also checks that it really ran. PoCL skips a
// kernel that it cannot link, and says so only in the launch's event.
clf_status stream_launch_watched(Stream *stream, const Dispatch *dispatch, clf_error *error);
// Makes the device start on what is enqueued.
clf_status stream_flush(Stream *stream, clf_error *error);

// On the device's clock.
typedef struct {
    cl_ulong start_ns, end_ns;
} LaunchTime;

// Runs launches after the stream's earlier work, waits for them, and times each.
clf_status stream_time(Stream *stream, const Dispatch *dispatches, size_t count,
                       LaunchTime *out_times, clf_error *error);

#endif
