// How one tiling did on one problem, and the line that says so in a tuning file (docs/tuning.md).
#ifndef CLFUSE_OPENCL_TUNE_MEASUREMENT_H
#define CLFUSE_OPENCL_TUNE_MEASUREMENT_H

#include "base/text.h"
#include "opencl/tune/problem.h"

// These stand for a time. A rejected tiling could not be built, or gave other results. A chosen one
// made the shortest whole run, whatever its own time.
enum { NOT_MEASURED = -1, REJECTED = -2, CHOSEN = -3 };

typedef struct Measurement {
    Schedule schedule;
    Problem problem;
    Tiling tiling;
    int64_t nanoseconds;
} Measurement;

enum { PROBLEM_VALUES = 20 }; // that tell Problems apart; each has a field in measurement.c

// All of a measurement but its time, with no padding, to be hashed or compared.
typedef struct {
    int64_t values[1 + PROBLEM_VALUES + sizeof(Tiling) / sizeof(int)];
} MeasurementKey;

MeasurementKey measurement_key(const Measurement *measurement);
bool problems_equal(const Problem *a, const Problem *b);

// Appends a whole line. The device's name holds no control character.
void measurement_print(Text *text, const char *device, const Measurement *measurement);

// Reads a line without its ending, and cuts it up. CLF_UNSUPPORTED if it is sound but names
// something that only a later release knows, CLF_INVALID_ARGUMENT if it is damaged.
clf_status measurement_parse(char *line, const char **out_device, Measurement *out_measurement,
                             clf_error *error);

#endif
