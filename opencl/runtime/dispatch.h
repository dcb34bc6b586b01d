// A launch that is ready to enqueue: a kernel object of its own, which keeps its arguments, and its
// sizes. One thread at a time.
#ifndef CLFUSE_OPENCL_RUNTIME_DISPATCH_H
#define CLFUSE_OPENCL_RUNTIME_DISPATCH_H

#include "opencl/kernel/code.h"
#include "opencl/runtime/device.h"

typedef struct {
    cl_kernel kernel;
    size_t global_size[3], local_size[3];
    size_t piece_size;        // see Code.piece_groups; in work-items
    int waiting_groups;       // see Code
    struct Setting *settings; // what each argument was last set to
    size_t setting_count;
} Dispatch;

// What stands behind a code's arguments.
typedef struct {
    const Place *buffers; // an argument whose memory is NULL is left as it is
    uint32_t workspace;   // which of them
    cl_mem counters, fault;
    // A new cl_mem may have the address of a released one. So where memory is ever replaced, these
    // numbers, one for each buffer and one for the counters, change with it.
    const uint64_t *serials;
    uint64_t counters_serial;
    const int64_t *sizes; // by symbol, or NULL for the example's
} Operands;

// Release it after a failure too.
clf_status dispatch_create(Dispatch *dispatch, cl_program program, const Code *code,
                           const Operands *operands, clf_error *error);
// A launch of a CPU's kernel that does nothing, and has no memory. What tells the kernel so is a
// second row of work-groups. Each row has one, and may be given more.
clf_status dispatch_create_idle(Dispatch *dispatch, cl_program program, const Code *code,
                                clf_error *error);
// For later launches of the same code: sets the grid, and those arguments that differ.
clf_status dispatch_update(Dispatch *dispatch, const Code *code, const Operands *operands,
                           clf_error *error);
// Accepts a zeroed one.
void dispatch_release(Dispatch *dispatch);

bool code_takes(const Code *code, ArgumentKind kind);

// How many of the kernel function's parameters an argument takes.
static inline cl_uint argument_parameters(const Argument *argument)
{
    return argument->kind == ARGUMENT_BUFFER || argument->kind == ARGUMENT_WORKSPACE ? 2 : 1;
}

// Each ARGUMENT_ORIGIN is left for this.
clf_status dispatch_set_origin(Dispatch *dispatch, cl_uint parameter, cl_int fault,
                               clf_error *error);

#endif
