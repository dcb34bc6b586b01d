#include "opencl/runtime/cache.h"

#include "base/directories.h"
#include "base/hash.h"
#include "opencl/runtime/trust.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

// An entry is this header, then the binary.
typedef struct {
    char format[8];
    uint64_t size;
    uint64_t checksum; // seeded with the key, so that an entry is sound only under its own name
} Header;

#define EXTENSION ".program"
enum { KEY_DIGITS = 16 };

static Header header_of(uint64_t key, Binary binary)
{
    return (Header){"clfuse1", binary.size, hash_bytes(binary.bytes, binary.size, key)};
}

static bool entry_path(char path[PATH_MAX], const char *directory, uint64_t key, const char *suffix)
{
    int length = snprintf(path, PATH_MAX, "%s/%0*" PRIx64 EXTENSION "%s", directory, KEY_DIGITS,
                          key, suffix);
    errno = ENAMETOOLONG;
    return length < PATH_MAX;
}

static bool read_entry(int file, uint64_t key, Arena *arena, Binary *out_binary)
{
    struct stat facts;
    if (fstat(file, &facts) || facts.st_size <= (off_t)sizeof(Header) ||
        facts.st_size > CACHE_MAX_BYTES)
        return false;
    size_t size = (size_t)facts.st_size;
    unsigned char *bytes = arena_allocate(arena, size, 1);
    if (!bytes || read(file, bytes, size) != facts.st_size) return false;
    *out_binary = (Binary){bytes + sizeof(Header), size - sizeof(Header)};
    Header expected = header_of(key, *out_binary);
    return !memcmp(bytes, &expected, sizeof expected);
}

bool cache_load(const char *directory, uint64_t key, Arena *arena, Binary *out_binary)
{
    char path[PATH_MAX];
    if (!entry_path(path, directory, key, "")) return false;
    int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOFOLLOW);
    if (file < 0) return false;
    bool sound = file_is_trusted(file) && read_entry(file, key, arena, out_binary);
    if (sound) futimens(file, NULL); // cache_trim goes by this time
    close(file);
    return sound;
}

static bool write_all(int file, const void *data, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t written = write(file, (const char *)data + done, size - done);
        if (written < 0) return false;
        done += (size_t)written;
    }
    return true;
}

static clf_status store_failure(const char *directory, clf_error *error)
{
    return FAIL(error, CLF_IO_ERROR, "cannot write to the program cache in %s: %m", directory);
}

// There is no fsync: an entry that a power cut leaves incomplete fails its checksum.
clf_status cache_store(const char *directory, uint64_t key, Binary binary, clf_error *error)
{
    char path[PATH_MAX], draft[PATH_MAX];
    if (!entry_path(path, directory, key, "") || !entry_path(draft, directory, key, ".XXXXXX") ||
        !make_parents(path, DIRECTORY_PRIVATE))
        return store_failure(directory, error);
    int file = mkostemp(draft, O_CLOEXEC);
    if (file < 0) return store_failure(directory, error);
    Header header = header_of(key, binary);
    bool written =
        write_all(file, &header, sizeof header) && write_all(file, binary.bytes, binary.size);
    if (!close(file) && written && !rename(draft, path)) return CLF_OK;
    clf_status status = store_failure(directory, error);
    unlink(draft);
    return status;
}

typedef struct {
    const char *name;
    int64_t bytes;
    time_t used;
} CacheFile;

// Drafts count too, so that those of a killed process go in their turn.
static bool is_entry(const char *name)
{
    return strspn(name, "0123456789abcdef") == KEY_DIGITS &&
           !strncmp(name + KEY_DIGITS, EXTENSION, strlen(EXTENSION));
}

static int newest_first(const void *left, const void *right)
{
    const CacheFile *a = left, *b = right;
    return (a->used < b->used) - (a->used > b->used);
}

void cache_trim(const char *directory)
{
    DIR *listing = opendir(directory);
    if (!listing) return;
    Arena arena = {0};
    ARRAY(CacheFile) entries = {0};
    for (const struct dirent *file; (file = readdir(listing));) {
        struct stat facts;
        if (!is_entry(file->d_name) || fstatat(dirfd(listing), file->d_name, &facts, 0)) continue;
        CacheFile entry = {arena_format(&arena, "%s", file->d_name), facts.st_size, facts.st_mtime};
        if (!entry.name || !ARRAY_PUSH(&arena, &entries, entry)) break;
    }
    if (entries.count) qsort(entries.items, entries.count, sizeof(CacheFile), newest_first);
    int64_t room = CACHE_MAX_BYTES;
    for (size_t i = 0; i < entries.count; i++) {
        if (entries.items[i].bytes <= room)
            room -= entries.items[i].bytes;
        else
            unlinkat(dirfd(listing), entries.items[i].name, 0);
    }
    arena_release(&arena);
    closedir(listing);
}
