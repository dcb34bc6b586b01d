// --check: compares a run with the reference backend.
#ifndef CLFUSE_HOST_CLI_ANALYSIS_CHECK_H
#define CLFUSE_HOST_CLI_ANALYSIS_CHECK_H

#include "host-stub/cli/job/job.h"

// Adds "check". If the outputs differ, the job's verdict names the first layer that does.
clf_status check_outputs(Job *job, clf_error *error);

#endif
