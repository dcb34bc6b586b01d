// --profile and --trace: each kernel's time on the device's own clock.
#ifndef CLFUSE_HOST_CLI_ANALYSIS_PROFILE_H
#define CLFUSE_HOST_CLI_ANALYSIS_PROFILE_H

#include "host-stub/cli/job/job.h"

// Runs the job's session up to `run_count` more times. Prints a table and adds "ceilings" and
// "profile", or writes the trace, or both.
clf_status profile_kernels(Job *job, size_t run_count, clf_error *error);

#endif
