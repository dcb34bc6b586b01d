// Whether a file or a directory is out of other users' reach. The program cache asks, because its
// entries are machine code. The user and root are trusted, and so is a group of one of them alone.
#ifndef CLFUSE_OPENCL_RUNTIME_TRUST_H
#define CLFUSE_OPENCL_RUNTIME_TRUST_H

#include "base/error.h"

#include <stdbool.h>

bool file_is_trusted(int file);

// CLF_IO_ERROR, which names the weak place, if others can write the directory, or can replace it
// through a directory or a link on the way to it. The directory need not exist yet.
clf_status directory_check_trust(const char *directory, clf_error *error);

#endif
