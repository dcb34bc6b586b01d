#include "tests/fuzz/harness.h"

#include <ftw.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

void finding(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vfprintf(stderr, format, arguments);
    va_end(arguments);
    fputc('\n', stderr);
    abort();
}

static int remove_entry(const char *path, const struct stat *facts, int kind, struct FTW *place)
{
    (void)facts, (void)kind, (void)place;
    return remove(path);
}

static void remove_scratch(void)
{
    nftw(scratch_directory(), remove_entry, 1, FTW_DEPTH | FTW_PHYS);
}

const char *scratch_directory(void)
{
    static char *path;
    if (path) return path;
    const char *parent = getenv("TMPDIR");
    EXPECT(asprintf(&path, "%s/clfuse-fuzz-XXXXXX", parent ? parent : P_tmpdir) > 0);
    EXPECT(mkdtemp(path));
    atexit(remove_scratch);
    return path;
}

const char *scratch_write(const char *name, const void *data, size_t size)
{
    static char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", scratch_directory(), name);
    remove(path); // ext4 flushes a file that is truncated and written again
    FILE *file = fopen(path, "wb");
    EXPECT(file && fwrite(data, 1, size, file) == size && !fclose(file));
    return path;
}

int64_t awkward_number(uint64_t choice)
{
    static const int powers[] = {0, 1, 3, 4, 6, 8, 12, 16, 20, 24, 30, 31, 32, 40, 47, 60, 62, 63};
    uint64_t power = UINT64_C(1) << powers[choice % COUNT_OF(powers)];
    choice /= COUNT_OF(powers);
    uint64_t near = power + choice % 3 - 1;
    return (int64_t)(choice / 3 % 4 == 3 ? 0 - near : near);
}
