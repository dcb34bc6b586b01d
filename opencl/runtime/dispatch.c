#include "opencl/runtime/dispatch.h"

#include <stdlib.h>

typedef struct Setting {
    bool is_made;
    cl_mem memory;
    uint64_t serial;
    int64_t number; // a buffer's offset, or a value
    cl_mem image;   // of the memory, if the argument is one
} Setting;

#define SET(dispatch, parameter, value, error) \
    DRIVER(error, clSetKernelArg, (dispatch)->kernel, parameter, sizeof(value), &(value))

clf_status dispatch_set_origin(Dispatch *dispatch, cl_uint parameter, cl_int fault,
                               clf_error *error)
{
    return SET(dispatch, parameter, fault, error);
}

// An offset from no buffer is an address in host memory.
static Setting buffer_setting(const Operands *operands, uint32_t buffer)
{
    Place place = operands->buffers[buffer];
    return (Setting){place.memory || place.offset, place.memory,
                     operands->serials ? operands->serials[buffer] : 0, place.offset};
}

static Setting wanted_setting(const Argument *argument, const Operands *operands)
{
    switch (argument->kind) {
    case ARGUMENT_IMAGE:
    case ARGUMENT_BUFFER: return buffer_setting(operands, argument->buffer);
    case ARGUMENT_WORKSPACE: return buffer_setting(operands, operands->workspace);
    case ARGUMENT_COUNTERS: return (Setting){true, operands->counters, operands->counters_serial};
    case ARGUMENT_FAULT: return (Setting){true, operands->fault};
    case ARGUMENT_ORIGIN: return (Setting){false};
    default: return (Setting){true, .number = size_at(argument->value, operands->sizes)};
    }
}

// All of the buffer, in pixels of four words.
static clf_status make_image(cl_mem buffer, cl_mem *out_image, clf_error *error)
{
    cl_context context;
    size_t bytes;
    TRY(DRIVER(error, clGetMemObjectInfo, buffer, CL_MEM_CONTEXT, sizeof context, &context, NULL));
    TRY(DRIVER(error, clGetMemObjectInfo, buffer, CL_MEM_SIZE, sizeof bytes, &bytes, NULL));
    cl_image_format format = {CL_RGBA, CL_UNSIGNED_INT32};
    cl_image_desc shape = {CL_MEM_OBJECT_IMAGE1D_BUFFER, bytes / sizeof(cl_uint4),
                           .buffer = buffer};
    cl_int code;
    *out_image = clCreateImage(context, CL_MEM_READ_ONLY, &format, &shape, NULL, &code);
    return driver_status(code, "clCreateImage", error);
}

// Weights never move, so an image is made once.
static clf_status set_image(Dispatch *dispatch, cl_uint parameter, Setting *setting, cl_mem buffer,
                            clf_error *error)
{
    if (setting->is_made) return CLF_OK;
    if (!setting->image) TRY(make_image(buffer, &setting->image, error));
    TRY(SET(dispatch, parameter, setting->image, error));
    setting->is_made = true;
    return CLF_OK;
}

static clf_status set_argument(Dispatch *dispatch, cl_uint parameter, ArgumentKind kind,
                               Setting last, Setting wanted, clf_error *error)
{
    bool moves = !last.is_made || last.memory != wanted.memory || last.serial != wanted.serial;
    bool differs = !last.is_made || last.number != wanted.number;
    uint32_t low_bits = (uint32_t)wanted.number;
    switch (kind) {
    case ARGUMENT_BUFFER:
    case ARGUMENT_WORKSPACE:
        if (moves) TRY(SET(dispatch, parameter, wanted.memory, error));
        return differs ? SET(dispatch, parameter + 1, wanted.number, error) : CLF_OK;
    case ARGUMENT_COUNTERS:
    case ARGUMENT_FAULT: return moves ? SET(dispatch, parameter, wanted.memory, error) : CLF_OK;
    case ARGUMENT_LONG: return differs ? SET(dispatch, parameter, wanted.number, error) : CLF_OK;
    default: return differs ? SET(dispatch, parameter, low_bits, error) : CLF_OK;
    }
}

clf_status dispatch_update(Dispatch *dispatch, const Code *code, const Operands *operands,
                           clf_error *error)
{
    dispatch->global_size[0] =
        (size_t)size_at(code->groups, operands->sizes) * dispatch->local_size[0];
    cl_uint parameter = 0;
    for (size_t i = 0; i < code->arguments.count; i++) {
        const Argument *argument = &code->arguments.items[i];
        Setting last = dispatch->settings[i], wanted = wanted_setting(argument, operands);
        if (wanted.is_made && argument->kind == ARGUMENT_IMAGE) {
            TRY(set_image(dispatch, parameter, &dispatch->settings[i], wanted.memory, error));
        } else if (wanted.is_made) {
            dispatch->settings[i].is_made = false; // A failure may leave half of it set.
            TRY(set_argument(dispatch, parameter, argument->kind, last, wanted, error));
            dispatch->settings[i] = wanted;
        }
        parameter += argument_parameters(argument);
    }
    return CLF_OK;
}

static clf_status create_kernel(Dispatch *dispatch, cl_program program, const Code *code,
                                clf_error *error)
{
    *dispatch = (Dispatch){.global_size = {1, 1, 1},
                           .local_size = {(size_t)code->group_size, 1, 1},
                           .piece_size = (size_t)(code->piece_groups * code->group_size),
                           .waiting_groups = code->waiting_groups,
                           .settings = calloc(code->arguments.count + 1, sizeof(Setting))};
    if (!dispatch->settings) return FAIL_OUT_OF_MEMORY(error);
    dispatch->setting_count = code->arguments.count;
    cl_int result;
    dispatch->kernel = clCreateKernel(program, code->name, &result);
    return driver_status(result, "clCreateKernel", error);
}

clf_status dispatch_create(Dispatch *dispatch, cl_program program, const Code *code,
                           const Operands *operands, clf_error *error)
{
    TRY(create_kernel(dispatch, program, code, error));
    return dispatch_update(dispatch, code, operands, error);
}

clf_status dispatch_create_idle(Dispatch *dispatch, cl_program program, const Code *code,
                                clf_error *error)
{
    TRY(create_kernel(dispatch, program, code, error));
    dispatch->global_size[0] = dispatch->local_size[0];
    dispatch->global_size[1] = 2;
    cl_uint parameter = 0;
    for (size_t i = 0; i < code->arguments.count; i++) {
        const Argument *argument = &code->arguments.items[i];
        TRY(set_argument(dispatch, parameter, argument->kind, (Setting){false}, (Setting){true},
                         error));
        parameter += argument_parameters(argument);
    }
    return CLF_OK;
}

void dispatch_release(Dispatch *dispatch)
{
    if (dispatch->kernel) clReleaseKernel(dispatch->kernel);
    for (size_t i = 0; i < dispatch->setting_count; i++)
        memory_release(dispatch->settings[i].image);
    free(dispatch->settings);
    *dispatch = (Dispatch){0};
}

bool code_takes(const Code *code, ArgumentKind kind)
{
    for (size_t i = 0; i < code->arguments.count; i++)
        if (code->arguments.items[i].kind == kind) return true;
    return false;
}
