#include "base/mapping.h"

#include "base/hash.h"
#include "base/numbers.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

// With a page that is read, Linux also maps its neighbours, as far as one page table reaches.
enum { NEIGHBOURHOOD = 2 << 20 };

// All of the process's mappings, by address: giving back any other memory would zero it.
static void *tree;
static pthread_mutex_t tree_lock = PTHREAD_MUTEX_INITIALIZER;

// Ranges that overlap are equal.
static int compare_ranges(const void *left, const void *right)
{
    const Mapping *a = left, *b = right;
    if ((uintptr_t)a->bytes + a->size <= (uintptr_t)b->bytes) return -1;
    return (uintptr_t)b->bytes + b->size <= (uintptr_t)a->bytes;
}

static clf_status fail_with_errno(clf_error *error)
{
    return FAIL(error, CLF_IO_ERROR, "%s", strerror(errno));
}

clf_status map_part(Mapping **list, int descriptor, size_t offset, size_t size, clf_error *error)
{
    Mapping *mapping = malloc(sizeof *mapping);
    if (!mapping) return FAIL_OUT_OF_MEMORY(error);
    *mapping = (Mapping){.next = *list};
    *list = mapping;
    if (!size) return CLF_OK;
    void *bytes = mmap(NULL, size, PROT_READ, MAP_PRIVATE, descriptor, (off_t)offset);
    if (bytes == MAP_FAILED) return fail_with_errno(error);
    mapping->bytes = bytes;
    mapping->size = size;
    pthread_mutex_lock(&tree_lock);
    bool is_listed = tsearch(mapping, &tree, compare_ranges);
    pthread_mutex_unlock(&tree_lock);
    return is_listed ? CLF_OK : FAIL_OUT_OF_MEMORY(error);
}

static clf_status map_whole(Mapping **list, const char *path, int descriptor, clf_error *error)
{
    struct stat status;
    if (fstat(descriptor, &status)) return fail_with_errno(error);
    if (!S_ISREG(status.st_mode)) return FAIL(error, CLF_IO_ERROR, "not a regular file");
    TRY(map_part(list, descriptor, 0, (size_t)status.st_size, error));
    (*list)->status = status;
    (*list)->path = realpath(path, NULL);
    return CLF_OK;
}

clf_status map_file(Mapping **list, const char *path, clf_error *error)
{
    // Without O_NONBLOCK, opening a pipe would wait for a writer.
    int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (descriptor < 0) return fail_with_errno(error);
    clf_status status = map_whole(list, path, descriptor, error);
    close(descriptor);
    return status;
}

void unmap_all(Mapping **list)
{
    for (Mapping *mapping; (mapping = *list);) {
        *list = mapping->next;
        if (mapping->size) {
            pthread_mutex_lock(&tree_lock);
            tdelete(mapping, &tree, compare_ranges);
            pthread_mutex_unlock(&tree_lock);
            munmap((void *)mapping->bytes, mapping->size);
        }
        free(mapping->path);
        free(mapping);
    }
}

// A writer can put the modification time back, but not the time of the last change. That also moves
// with a new link or mode, so another stamp is only a reason to look at the bytes.
static uint64_t stamp_of(const struct stat *status)
{
    const int64_t facts[] = {status->st_size, status->st_mtim.tv_sec, status->st_mtim.tv_nsec,
                             status->st_ctim.tv_sec, status->st_ctim.tv_nsec};
    return hash_bytes(facts, sizeof facts, 0) | 1;
}

// False if the file has been cut short, so that reading it would raise a signal.
static bool read_digest(const Mapping *mapping, uint64_t *out_digest)
{
    *out_digest = 0;
    for (size_t offset = 0; offset < mapping->size; offset += NEIGHBOURHOOD) {
        void *piece = (void *)(mapping->bytes + offset);
        size_t size = (size_t)min_of((int64_t)(mapping->size - offset), NEIGHBOURHOOD);
        if (madvise(piece, size, MADV_POPULATE_READ) && errno == EFAULT) return false;
        *out_digest = hash_bytes(piece, size, *out_digest);
        give_back_pages(piece, size);
    }
    return true;
}

clf_status watch_mappings(const Mapping *list, clf_error *error)
{
    // New mappings are in front.
    for (Mapping *mapping = (Mapping *)list; mapping && !mapping->stamp; mapping = mapping->next) {
        if (!read_digest(mapping, &mapping->digest))
            return FAIL(error, CLF_IO_ERROR, "a file of weights was cut short as it was loaded");
        mapping->stamp = stamp_of(&mapping->status);
    }
    return CLF_OK;
}

static bool has_changed(const Mapping *mapping)
{
    enum { STAMP_WITHOUT_NAME = 2 };
    if (!mapping->path || !mapping->stamp) return false;
    const struct stat *then = &mapping->status;
    struct stat now;
    bool has_name =
        !stat(mapping->path, &now) && now.st_dev == then->st_dev && now.st_ino == then->st_ino;
    uint64_t stamp = has_name ? stamp_of(&now) : STAMP_WITHOUT_NAME, digest;
    if (stamp == mapping->stamp) return false;
    if (has_name && now.st_size < then->st_size) return true;
    if (!read_digest(mapping, &digest) || digest != mapping->digest) return true;
    ((Mapping *)mapping)->stamp = stamp;
    return false;
}

clf_status check_mappings(const Mapping *list, clf_error *error)
{
    for (const Mapping *mapping = list; mapping; mapping = mapping->next)
        if (has_changed(mapping))
            return FAIL(error, CLF_IO_ERROR,
                        "%s has been written to since its weights were loaded: load the model "
                        "again",
                        mapping->path);
    return CLF_OK;
}

void give_back_pages(const void *data, size_t size)
{
    if (!size) return;
    pthread_mutex_lock(&tree_lock);
    const Mapping *const *found = tfind(&(Mapping){data, size}, &tree, compare_ranges);
    if (found) {
        const Mapping *mapping = *found;
        int64_t start = (int64_t)(uintptr_t)mapping->bytes, at = (int64_t)(uintptr_t)data;
        int64_t begin = max_of(at - at % NEIGHBOURHOOD - start, 0);
        int64_t end =
            min_of(round_up(at + (int64_t)size, NEIGHBOURHOOD) - start, (int64_t)mapping->size);
        madvise((void *)(mapping->bytes + begin), (size_t)(end - begin), MADV_DONTNEED);
    }
    pthread_mutex_unlock(&tree_lock);
}
