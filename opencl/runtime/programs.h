// Generated kernels to built ones. It remembers the kernels that it built last, so that a plan for
// another shape, whose code is the same, builds nothing. One thread at a time.
#ifndef CLFUSE_OPENCL_RUNTIME_PROGRAMS_H
#define CLFUSE_OPENCL_RUNTIME_PROGRAMS_H

#include "opencl/kernel/code.h"
#include "opencl/runtime/device.h"

// A kernel in a built program, to which it holds a reference.
typedef struct {
    cl_program program;
    size_t max_group_size; // which may be less than the device's
} Built;

enum { REMEMBERED_KERNELS = 2048 };

// Zeroed, it is empty.
typedef struct {
    struct RememberedKernel {
        uint64_t key, last_use;
        Built built;
    } kernels[REMEMBERED_KERNELS];
    uint64_t clock;
} Programs;

// What is built for brief use is neither remembered nor cached on disk, and reports no progress.
typedef enum { USE_LASTING, USE_BRIEF } ProgramUse;

// Fills the zeroed `out_built` with an entry for each code; release them after a failure too. Adds
// the programs that it built from source to `*source_builds`. CLF_UNSUPPORTED means that the
// driver's compiler refused one.
clf_status programs_get(Programs *programs, const Device *device, const Code *const *codes,
                        size_t count, ProgramUse use, Built *out_built, uint32_t *source_builds,
                        clf_error *error);
void programs_release(Programs *programs);

// Accepts a zeroed one, and leaves it so.
void built_release(Built *built);

#endif
