// Several kernels as one launch, in which each of these links starts when the one before it has
// ended. At batch 1 most kernels run for less time than a launch costs: NVIDIA's driver takes the
// host 5 us or more, and PoCL wakes all its threads.
//
// OpenCL does not let work-groups wait for each other, so each form relies on its driver: see
// chain_tickets.c and chain_team.c.
#ifndef CLFUSE_OPENCL_CODEGEN_CHAIN_H
#define CLFUSE_OPENCL_CODEGEN_CHAIN_H

#include "base/table.h"
#include "opencl/kernel/code.h"
#include "opencl/kernel/target.h"

enum { MAX_GPU_LINKS = 9, MAX_LINKS = 24 };

// Where one of a link's buffers or its workspace lies. Each distinct buffer costs a GPU's host time
// too, so those in one allocation should be given as offsets from one of them.
typedef struct {
    uint32_t buffer;
    int64_t offset;
    int64_t constant_bytes; // if no launch writes it; these are prefetched while the link waits
} LinkBuffer;

typedef struct {
    const Code *code;
    const LinkBuffer *buffers; // for each of its arguments
} Link;

// Whether these can run as one launch, and would run well so.
bool chain_pays(const Target *target, const Code *const *codes, int count);

// Runs inside arena_run, on the table's arena. Equal chains share their text through it.
Code chain_code(Table *texts, const Target *target, const Link *links, int count);

#endif
