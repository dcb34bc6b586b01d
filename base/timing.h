// Wall time, and its median.
#ifndef CLFUSE_BASE_TIMING_H
#define CLFUSE_BASE_TIMING_H

#include <stddef.h>

// On a clock that never goes back.
double now_seconds(void);
static inline double now_ms(void) { return 1e3 * now_seconds(); }

// Sorts the values, of which there is at least one.
double median_of(double *values, size_t count);

#endif
