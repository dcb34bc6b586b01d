// The C library, as the plugin sees it when the linker's --wrap has put these tests in between.
#ifndef CLFUSE_TESTS_FAULTS_SYSTEM_H
#define CLFUSE_TESTS_FAULTS_SYSTEM_H

#include <stdbool.h>

typedef struct {
    bool watching; // nothing is counted or failed without it
    long fail_at;  // the allocation that fails, counting from 1
    long made;     // failed ones too
    long live;
    // A plan takes thousands of allocations, and counts as one unless this is set.
    bool counts_within_plans;
    // The disk takes so many more bytes. Then writes fail, or the process is killed.
    bool disk_fills, full_disk_kills;
    long disk_room;
} System;

extern System fake_system;

#endif
