// Programs, from the cache on disk or else from their source.
#ifndef CLFUSE_OPENCL_RUNTIME_BUILD_H
#define CLFUSE_OPENCL_RUNTIME_BUILD_H

#include "opencl/runtime/device.h"

// The caller sets the first three fields, and leaves the rest zero.
typedef struct {
    const char *source;
    bool needs_editing; // of its PTX, by ptx.h
    bool needs_newer_c; // Khronos' sub-group functions are declared only from OpenCL C 2.0 on

    cl_program program;
    bool from_source;
    clf_status status;
    clf_error error, cache_error;
    const char *compiler_log;
    Arena arena;
} Build;

enum { MAX_BUILDS_AT_ONCE = 6 };

// Runs them side by side. CLF_UNSUPPORTED if the driver's compiler refused one. Release each
// afterwards in any case.
clf_status builds_run(const Device *device, Build *builds, size_t count, clf_error *error);
void build_release(Build *build);

#endif
