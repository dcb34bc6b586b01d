// Whole files and directories. A failure's message names the path.
#ifndef CLFUSE_HOST_CLI_FORMATS_FILES_H
#define CLFUSE_HOST_CLI_FORMATS_FILES_H

#include "base/arena.h"

#include <stdio.h>

typedef struct {
    unsigned char *data; // followed by a zero byte
    size_t size;
} Bytes;

clf_status read_file(const char *path, Arena *arena, Bytes *out_bytes, clf_error *error);
bool bytes_start_with(Bytes bytes, const char *prefix);

// Replaces the file with what `fill` writes. The stream's errors are found here.
typedef clf_status (*FileFiller)(FILE *file, void *context, clf_error *error);
clf_status write_file(const char *path, FileFiller fill, void *context, clf_error *error);
// The same for a file in a directory, which is made with its parents if need be.
clf_status write_file_in(const char *directory, const char *name, FileFiller fill, void *context,
                         clf_error *error);

#endif
