// Measures the best rates that a backend reaches, on two graphs that suit it perfectly.
#ifndef CLFUSE_HOST_CLI_ANALYSIS_CEILINGS_H
#define CLFUSE_HOST_CLI_ANALYSIS_CEILINGS_H

#include "adapters/session/session.h"
#include "host-stub/cli/job/arguments.h"

// Bandwidth is that of a large ReLU, and arithmetic that of a large matrix product of this type.
clf_status measure_ceilings(const Backend *backend, clf_data_type type, Ceilings *out_ceilings,
                            clf_error *error);

#endif
