// NumPy's .npy files, versions 1 to 3.
#ifndef CLFUSE_HOST_CLI_FORMATS_NPY_H
#define CLFUSE_HOST_CLI_FORMATS_NPY_H

#include "host-stub/cli/formats/convert.h"
#include "host-stub/cli/formats/files.h"

#define NPY_MAGIC "\x93NUMPY"

// The file starts with NPY_MAGIC. The array points into it.
clf_status npy_parse(Bytes file, StoredArray *out_array, clf_error *error);

// Writes DIRECTORY/STEM_0.npy and so on.
clf_status npy_write_all(const char *directory, const char *stem, const HostTensor *tensors,
                         size_t count, clf_error *error);

#endif
