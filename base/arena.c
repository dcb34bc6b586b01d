#include "base/arena.h"

#include "base/numbers.h"

#include <setjmp.h>
#include <stdalign.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// Tests set it to 0. Each allocation is then a block of its own, which can fail, and whose end
// AddressSanitizer sees.
#ifndef ARENA_BLOCK_BYTES
#define ARENA_BLOCK_BYTES (64 * 1024)
#endif

// Blocks start small and double, since a session of many fused nodes has thousands of arenas.
enum {
    FIRST_BLOCK_BYTES = 1024,
    BLOCK_BYTES = ARENA_BLOCK_BYTES,
    ALIGNMENT = alignof(max_align_t)
};

struct ArenaBlock {
    struct ArenaBlock *next;
    alignas(ALIGNMENT) char bytes[];
};

struct ArenaEscape {
    jmp_buf target;
    clf_error *error;
    volatile clf_status status;
};

static void *out_of_memory(Arena *arena)
{
    if (arena->escape) arena_escape(arena, CLF_OUT_OF_MEMORY, "out of host memory");
    return NULL;
}

static char *add_block(Arena *arena, size_t bytes)
{
    struct ArenaBlock *block = calloc(1, sizeof *block + bytes);
    if (!block) return out_of_memory(arena);
    block->next = arena->blocks;
    arena->blocks = block;
    return block->bytes;
}

void *arena_allocate(Arena *arena, size_t count, size_t size)
{
    size_t bytes;
    if (__builtin_mul_overflow(count, size, &bytes) || bytes > PTRDIFF_MAX / 2)
        return out_of_memory(arena);
    if (!BLOCK_BYTES) return add_block(arena, bytes);
    bytes = (size_t)round_up(bytes ? (int64_t)bytes : 1, ALIGNMENT);
    if (bytes > BLOCK_BYTES / 4) return add_block(arena, bytes);
    if (!arena->next || bytes > (size_t)(arena->end - arena->next)) {
        int64_t wanted = max_of((int64_t)(arena->pooled_bytes + bytes), FIRST_BLOCK_BYTES);
        size_t block_bytes = (size_t)min_of(wanted, BLOCK_BYTES);
        char *block = add_block(arena, block_bytes);
        if (!block) return NULL;
        arena->next = block;
        arena->end = block + block_bytes;
        arena->pooled_bytes += block_bytes;
    }
    arena->next += bytes;
    return arena->next - bytes;
}

void *arena_copy(Arena *arena, const void *data, size_t count, size_t size)
{
    void *copy = arena_allocate(arena, count, size);
    if (copy && count && size) memcpy(copy, data, count * size);
    return copy;
}

char *arena_format(Arena *arena, const char *format, ...)
{
    char brief[256]; // Most strings fit, and are formatted only once.
    va_list arguments;
    va_start(arguments, format);
    size_t size = (size_t)vsnprintf(brief, sizeof brief, format, arguments) + 1;
    va_end(arguments);
    if (size <= sizeof brief) return arena_copy(arena, brief, size, 1);
    char *string = arena_allocate(arena, size, 1);
    if (!string) return NULL;
    va_start(arguments, format);
    vsnprintf(string, size, format, arguments);
    va_end(arguments);
    return string;
}

void arena_release(Arena *arena)
{
    // The arena itself may live in one of its blocks.
    struct ArenaBlock *block = arena->blocks;
    *arena = (Arena){0};
    while (block) {
        struct ArenaBlock *next = block->next;
        free(block);
        block = next;
    }
}

clf_status arena_run(Arena *arena, clf_status (*stage)(void *context, clf_error *error),
                     void *context, clf_error *error)
{
    struct ArenaEscape escape = {.error = error}, *outer = arena->escape;
    arena->escape = &escape;
    if (!setjmp(escape.target)) escape.status = stage(context, error);
    arena->escape = outer;
    return escape.status;
}

void arena_escape(Arena *arena, clf_status status, const char *format, ...)
{
    clf_error reason;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(reason.message, sizeof reason.message, format, arguments);
    va_end(arguments);
    arena->escape->status = FAIL(arena->escape->error, status, "%s", reason.message);
    longjmp(arena->escape->target, 1);
}

bool arena_reserve(Arena *arena, void *items, size_t count, size_t *capacity, size_t size)
{
    if (count < *capacity) return true;
    size_t larger = count ? 2 * count : 4;
    void *old, *moved = arena_allocate(arena, larger, size);
    if (!moved) return false;
    memcpy(&old, items, sizeof old);
    if (count) memcpy(moved, old, count * size);
    memcpy(items, &moved, sizeof moved);
    *capacity = larger;
    return true;
}
