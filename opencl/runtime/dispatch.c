#include "opencl/runtime/dispatch.h"

#include <string.h>

#define SET(dispatch, parameter, value, error) \
    DRIVER(error, clSetKernelArg, (dispatch)->kernel, parameter, sizeof(value), &(value))

clf_status dispatch_set_place(Dispatch *dispatch, cl_uint parameter, Place place, clf_error *error)
{
    TRY(SET(dispatch, parameter, place.memory, error));
    return SET(dispatch, parameter + 1, place.offset, error);
}

clf_status dispatch_set_origin(Dispatch *dispatch, cl_uint parameter, cl_int fault,
                               clf_error *error)
{
    return SET(dispatch, parameter, fault, error);
}

static clf_status set_argument(Dispatch *dispatch, cl_uint parameter, const Argument *argument,
                               const Operands *operands, clf_error *error)
{
    uint32_t low_bits = (uint32_t)argument->value;
    switch (argument->kind) {
    case ARGUMENT_BUFFER:
        if (!operands->buffers[argument->buffer].memory) return CLF_OK;
        return dispatch_set_place(dispatch, parameter, operands->buffers[argument->buffer], error);
    case ARGUMENT_WORKSPACE:
        return dispatch_set_place(dispatch, parameter, operands->workspace, error);
    case ARGUMENT_COUNTERS: return SET(dispatch, parameter, operands->counters, error);
    case ARGUMENT_FAULT: return SET(dispatch, parameter, operands->fault, error);
    case ARGUMENT_ORIGIN: return CLF_OK;
    case ARGUMENT_LONG: return SET(dispatch, parameter, argument->value, error);
    case ARGUMENT_INT:
    case ARGUMENT_FLOAT: break;
    }
    return SET(dispatch, parameter, low_bits, error);
}

clf_status dispatch_create(Dispatch *dispatch, cl_program program, const Code *code,
                           const Operands *operands, clf_error *error)
{
    cl_int result;
    dispatch->kernel = clCreateKernel(program, code->name, &result);
    TRY(driver_status(result, "clCreateKernel", error));
    memcpy(dispatch->global_size, code->global_size, sizeof code->global_size);
    memcpy(dispatch->local_size, code->local_size, sizeof code->local_size);
    cl_uint parameter = 0;
    for (size_t i = 0; i < code->arguments.count; i++) {
        TRY(set_argument(dispatch, parameter, &code->arguments.items[i], operands, error));
        parameter += argument_parameters(&code->arguments.items[i]);
    }
    return CLF_OK;
}

void dispatch_release(Dispatch *dispatch)
{
    if (dispatch->kernel) clReleaseKernel(dispatch->kernel);
    dispatch->kernel = NULL;
}

bool code_takes(const Code *code, ArgumentKind kind)
{
    for (size_t i = 0; i < code->arguments.count; i++)
        if (code->arguments.items[i].kind == kind) return true;
    return false;
}
