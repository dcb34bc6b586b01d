// Program binaries on disk, one file for each key. Any number of threads and processes may share a
// directory: an entry appears by one rename, and is used only if its checksum holds, because
// drivers crash or miscompute on a damaged binary.
#ifndef CLFUSE_OPENCL_RUNTIME_CACHE_H
#define CLFUSE_OPENCL_RUNTIME_CACHE_H

#include "base/arena.h"

enum { CACHE_MAX_BYTES = 256 << 20 };

typedef struct {
    const unsigned char *bytes;
    size_t size;
} Binary;

// False if there is no sound entry, or if others could have written it. The bytes live in the
// arena.
bool cache_load(const char *directory, uint64_t key, Arena *arena, Binary *out_binary);

// Creates the directory if it must.
clf_status cache_store(const char *directory, uint64_t key, Binary binary, clf_error *error);

// Deletes the entries that were used longest ago, until the rest fit CACHE_MAX_BYTES. It leaves
// other files alone.
void cache_trim(const char *directory);

#endif
