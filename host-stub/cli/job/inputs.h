// Gives each of a model's inputs a tensor: from a file, or else generated.
#ifndef CLFUSE_HOST_CLI_JOB_INPUTS_H
#define CLFUSE_HOST_CLI_JOB_INPUTS_H

#include "host-stub/cli/job/job.h"

// The files of --input, sorted by input. An input has none, one for all runs, or one for each.
typedef struct {
    Strings *paths;
    size_t run_count;
} InputFiles;

// What stands in for an input without a file.
typedef enum { MISSING_IS_ERROR, MISSING_IS_SHAPE_ONLY, MISSING_IS_RANDOM } MissingInput;

clf_status match_input_files(Job *job, InputFiles *out_files, clf_error *error);
// Fills the inputs of the job's run, which is the one with this index.
clf_status load_inputs(Job *job, const InputFiles *files, size_t run, MissingInput missing,
                       clf_error *error);
// The two together, for a command that takes one set of inputs.
clf_status load_only_inputs(Job *job, MissingInput missing, clf_error *error);

// Floats are uniform in [-1, 1] and not zero. Wider integers and bools are 1, which suits an index
// or a mask.
void fill_randomly(const HostTensor *tensor, uint64_t seed);

#endif
