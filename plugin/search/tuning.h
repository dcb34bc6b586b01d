// The search for faster tilings, on a workload with its real data.
#ifndef CLFUSE_PLUGIN_SEARCH_TUNING_H
#define CLFUSE_PLUGIN_SEARCH_TUNING_H

#include <clfuse/extensions.h>

clf_status execution_tune(clf_execution *execution, double seconds, clf_tuning_summary *out_summary,
                          clf_error *error);

#endif
