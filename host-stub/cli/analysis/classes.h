// A classifier's answer: the highest scores of its first output, with their labels.
#ifndef CLFUSE_HOST_CLI_ANALYSIS_CLASSES_H
#define CLFUSE_HOST_CLI_ANALYSIS_CLASSES_H

#include "host-stub/cli/job/job.h"

// One label a line.
clf_status read_labels(const char *path, Arena *arena, Strings *out_labels, clf_error *error);

// Prints the best classes of each item of the batch, and adds them as "top".
clf_status report_top_classes(Job *job, const Strings *labels, clf_error *error);

#endif
