// Keeps the host's signal handlers from the driver. The LLVM inside a driver replaces fifteen of
// them when it first sees fit: as the driver loads, in a build, or on one of the driver's threads
// during a kernel's first launch. PoCL takes SIGFPE too. Neither minds losing them again, since
// LLVM's only delete temporary files, and generated kernels never divide by zero.
#ifndef CLFUSE_OPENCL_RUNTIME_SIGNALS_H
#define CLFUSE_OPENCL_RUNTIME_SIGNALS_H

#include <signal.h>

enum { STANDARD_SIGNALS = 32 };

typedef struct {
    struct sigaction actions[STANDARD_SIGNALS];
} SignalHandlers;

// These two go, always as a pair, around work in which the driver may compile. Any thread.
void signals_save(SignalHandlers *out_handlers);
// Undoes only the driver's changes, since the host may have made some of its own meanwhile.
void signals_restore(const SignalHandlers *saved);

#endif
