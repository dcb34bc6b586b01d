#include "tests/faults/system.h"

#include "base/numbers.h"
#include "plugin/passes/planner.h"

#include <dirent.h>
#include <errno.h>
#include <search.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

System fake_system;

static bool is_exempt;
static void *blocks; // a tree of those that were allocated under watch

static bool fails(void)
{
    if (!fake_system.watching || is_exempt || ++fake_system.made != fake_system.fail_at)
        return false;
    errno = ENOMEM;
    return true;
}

static int by_address(const void *left, const void *right)
{
    return ((uintptr_t)left > (uintptr_t)right) - ((uintptr_t)left < (uintptr_t)right);
}

// NOLINTBEGIN(bugprone-reserved-identifier): the linker chooses these names
#define WRAP(Result, name, ...)        \
    Result __real_##name(__VA_ARGS__); \
    Result __wrap_##name(__VA_ARGS__); \
    Result __wrap_##name(__VA_ARGS__)

WRAP(void *, tsearch, const void *key, void **root, int (*compare)(const void *, const void *))
{
    return fails() ? NULL : __real_tsearch(key, root, compare);
}

static void *noted(void *block)
{
    if (!fake_system.watching || !block) return block;
    if (!__real_tsearch(block, &blocks, by_address)) abort();
    fake_system.live++;
    return block;
}

WRAP(void *, malloc, size_t size) { return fails() ? NULL : noted(__real_malloc(size)); }

WRAP(void *, calloc, size_t count, size_t size)
{
    return fails() ? NULL : noted(__real_calloc(count, size));
}

WRAP(void, free, void *block)
{
    if (tdelete(block, &blocks, by_address)) fake_system.live--;
    __real_free(block);
}

WRAP(int, vasprintf, char **out_text, const char *format, va_list arguments)
{
    return fails() ? -1 : __real_vasprintf(out_text, format, arguments);
}

WRAP(FILE *, fopen, const char *path, const char *mode)
{
    return fails() ? NULL : __real_fopen(path, mode);
}

WRAP(DIR *, opendir, const char *path) { return fails() ? NULL : __real_opendir(path); }

WRAP(clf_status, plan_make, Arena *arena, const clf_graph *graph, const Target *target,
     const Plan **out_plan, clf_error *error)
{
    is_exempt = !fake_system.counts_within_plans;
    clf_status status = __real_plan_make(arena, graph, target, out_plan, error);
    is_exempt = false;
    return !status && fails() ? FAIL_OUT_OF_MEMORY(error) : status;
}

WRAP(ssize_t, write, int file, const void *data, size_t size)
{
    if (!fake_system.watching || !fake_system.disk_fills) return __real_write(file, data, size);
    if (!fake_system.disk_room) {
        if (fake_system.full_disk_kills) raise(SIGKILL);
        errno = ENOSPC;
        return -1;
    }
    size = (size_t)min_of((int64_t)size, fake_system.disk_room);
    fake_system.disk_room -= (long)size;
    return __real_write(file, data, size);
}
// NOLINTEND(bugprone-reserved-identifier)
