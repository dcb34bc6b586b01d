#include "host-stub/cli/formats/files.h"

#include "base/directories.h"

#include <errno.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>

static clf_status fail_to(const char *verb, const char *path, clf_error *error)
{
    return FAIL(error, CLF_IO_ERROR, "cannot %s '%s': %s", verb, path, strerror(errno));
}

static clf_status read_stream(FILE *file, const char *path, Arena *arena, Bytes *out_bytes,
                              clf_error *error)
{
    struct stat status;
    if (fstat(fileno(file), &status) != 0) return fail_to("read", path, error);
    if (!S_ISREG(status.st_mode))
        return FAIL(error, CLF_IO_ERROR, "cannot read '%s': it is not a regular file", path);
    out_bytes->data = arena_allocate(arena, (size_t)status.st_size + 1, 1);
    if (!out_bytes->data) return FAIL_OUT_OF_MEMORY(error);
    out_bytes->size = fread(out_bytes->data, 1, (size_t)status.st_size, file);
    return ferror(file) ? fail_to("read", path, error) : CLF_OK;
}

clf_status read_file(const char *path, Arena *arena, Bytes *out_bytes, clf_error *error)
{
    FILE *file = fopen(path, "rb");
    if (!file) return fail_to("read", path, error);
    clf_status status = read_stream(file, path, arena, out_bytes, error);
    fclose(file);
    return status;
}

bool bytes_start_with(Bytes bytes, const char *prefix)
{
    return bytes.size >= strlen(prefix) && memcmp(bytes.data, prefix, strlen(prefix)) == 0;
}

clf_status write_file(const char *path, FileFiller fill, void *context, clf_error *error)
{
    FILE *file = fopen(path, "wb");
    if (!file) return fail_to("write", path, error);
    clf_status status = fill(file, context, error);
    bool failed = ferror(file);
    if (fclose(file) != 0 || failed) return fail_to("write", path, error);
    return status;
}

clf_status write_file_in(const char *directory, const char *name, FileFiller fill, void *context,
                         clf_error *error)
{
    char path[PATH_MAX];
    if ((size_t)snprintf(path, sizeof path, "%s/%s", directory, name) >= sizeof path)
        return FAIL(error, CLF_IO_ERROR, "the directory's name is too long: '%s'", directory);
    if (!make_parents(path, DIRECTORY_ORDINARY)) return fail_to("make", path, error);
    return write_file(path, fill, context, error);
}
