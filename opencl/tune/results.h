// What has been measured on one device, and the file that keeps it (docs/tuning.md). Any number of
// threads may share the results, and any number of processes the file.
#ifndef CLFUSE_OPENCL_TUNE_RESULTS_H
#define CLFUSE_OPENCL_TUNE_RESULTS_H

#include "opencl/tune/measurement.h"

enum { TUNING_FILE_MAX_BYTES = 256 << 20 };

typedef struct TuningResults TuningResults;

// They start empty. NULL if memory ran out.
TuningResults *results_create(const char *path, const char *device);
// Accepts NULL.
void results_destroy(TuningResults *results);

// Takes in the file's lines for this device; a file that is not there has none. `damage` is left
// alone unless lines were skipped, and then names the first.
clf_status results_read(TuningResults *results, clf_error *damage, clf_error *error);

// The time of the same tiling on the same problem, or NOT_MEASURED, or REJECTED.
int64_t results_find(const TuningResults *results, const Measurement *wanted);

// The tiling that was last chosen for the same problem, if any.
bool results_find_choice(const TuningResults *results, const Measurement *wanted,
                         Tiling *out_tiling);

// Waits until no other thread or process holds the file. Close the descriptor to let go.
clf_status results_lock(const TuningResults *results, int *out_lock, clf_error *error);

// Under that lock, takes in what others have written and replaces the file in one step: with all of
// its lines as they were, and then these.
clf_status results_add(TuningResults *results, const Measurement *measurements, size_t count,
                       clf_error *error);

#endif
