// Runs a batch of cases as one network on ClFuse and on CpuRef, and compares the two.
#ifndef CLFUSE_TESTS_SWEEPS_BATCH_H
#define CLFUSE_TESTS_SWEEPS_BATCH_H

#include "tests/sweeps/families.h"
#include "tests/sweeps/resizing/trials.h"

typedef struct {
    const Runner *device, *reference;
    Family *family;
    const Size *size;
    uint64_t seed;
    uint64_t first, count;
    bool is_reduced;       // the device may compute floats with a half's digits
    bool shows_everything; // every case's layers, and the kernels' source
    const char *command;   // repeats the batch, once --first and --cases are added
    Tally *tally;          // if set, the cases get symbols and run at other values too
} Batch;

// Prints each failure with the command that repeats it, and returns their number.
int batch_run(const Batch *batch);

#endif
