// Files mapped for reading, which is how hosts keep weights. A page takes the process's memory only
// from when it is read until it is given back, and it can always be read again.
#ifndef CLFUSE_BASE_MAPPING_H
#define CLFUSE_BASE_MAPPING_H

#include "base/error.h"

#include <sys/stat.h>

// Its owner keeps a list, to which new mappings are added in front. NULL is the empty list.
typedef struct Mapping {
    const unsigned char *bytes;
    size_t size;
    struct Mapping *next;
    char *path;         // absolute; NULL if the file has no name
    struct stat status; // when it was mapped
    uint64_t digest;    // of its bytes, if it is watched
    // Of the file's size and times when it last had that digest; 0 unless it is watched.
    _Atomic uint64_t stamp;
} Mapping;

// Maps a whole file, which may be empty.
clf_status map_file(Mapping **list, const char *path, clf_error *error);
// Maps part of a file that has no name, and that may grow into the part later.
clf_status map_part(Mapping **list, int descriptor, size_t offset, size_t size, clf_error *error);
void unmap_all(Mapping **list);

// Reads once through each file of the list that is not yet watched, before any other thread uses
// it.
clf_status watch_mappings(const Mapping *list, clf_error *error);
// Fails if a watched file no longer has the same bytes. It reads through those whose size or times
// have changed. One that was deleted, or replaced by renaming, lives on for its mapping.
clf_status check_mappings(const Mapping *list, clf_error *error);

// Gives back the pages around these bytes, if they lie in any mapping. Any thread may call it, also
// while others read them.
void give_back_pages(const void *data, size_t size);

#endif
