// A launch that is ready to enqueue: a kernel object of its own, which keeps its arguments, and its
// sizes. One thread at a time.
#ifndef CLFUSE_OPENCL_RUNTIME_DISPATCH_H
#define CLFUSE_OPENCL_RUNTIME_DISPATCH_H

#include "opencl/kernel/code.h"
#include "opencl/runtime/device.h"

typedef struct {
    cl_kernel kernel;
    size_t global_size[3], local_size[3];
} Dispatch;

// The memory behind a code's arguments.
typedef struct {
    const Place *buffers; // one whose memory is NULL is left for dispatch_set_place
    Place workspace;
    cl_mem counters, fault;
} Operands;

// Release it after a failure too.
clf_status dispatch_create(Dispatch *dispatch, cl_program program, const Code *code,
                           const Operands *operands, clf_error *error);
// Accepts a zeroed one.
void dispatch_release(Dispatch *dispatch);

bool code_takes(const Code *code, ArgumentKind kind);

// How many of the kernel function's parameters an argument takes.
static inline cl_uint argument_parameters(const Argument *argument)
{
    return argument->kind == ARGUMENT_BUFFER || argument->kind == ARGUMENT_WORKSPACE ? 2 : 1;
}

// Sets the buffer whose first parameter is `parameter`, for later launches.
clf_status dispatch_set_place(Dispatch *dispatch, cl_uint parameter, Place place, clf_error *error);
// Each ARGUMENT_ORIGIN is left for this.
clf_status dispatch_set_origin(Dispatch *dispatch, cl_uint parameter, cl_int fault,
                               clf_error *error);

#endif
