// An arena hands out zeroed memory and frees it all at once. A zeroed Arena is empty and ready.
//
// Allocation returns NULL when memory runs out, except inside arena_run. A stage that owns nothing
// but arena memory runs there, and a failure leaves it in one jump, so it checks no allocation.
#ifndef CLFUSE_BASE_ARENA_H
#define CLFUSE_BASE_ARENA_H

#include "base/error.h"

#include <stdbool.h>

typedef struct {
    struct ArenaBlock *blocks;
    char *next, *end;
    struct ArenaEscape *escape;
    size_t pooled_bytes; // of the blocks that small allocations share
} Arena;

void *arena_allocate(Arena *arena, size_t count, size_t size);
void *arena_copy(Arena *arena, const void *data, size_t count, size_t size);
char *arena_format(Arena *arena, const char *format, ...) PRINTF_LIKE(2);
void arena_release(Arena *arena);

#define ARENA_NEW(arena, Type, count) ((Type *)arena_allocate(arena, count, sizeof(Type)))

// Returns what `stage` returns, or the failure that it escaped with. Runs may nest.
clf_status arena_run(Arena *arena, clf_status (*stage)(void *context, clf_error *error),
                     void *context, clf_error *error);
// Leaves the innermost arena_run with this status and reason.
_Noreturn void arena_escape(Arena *arena, clf_status status, const char *format, ...)
    PRINTF_LIKE(3);

// A rule that the compiler's own code must keep. It costs too little to leave out of any build.
#define INVARIANT(arena, condition)                                                                \
    ((condition) ? (void)0                                                                         \
                 : arena_escape(arena, CLF_INVALID_ARGUMENT, "internal error in %s: %s", __func__, \
                                #condition))

// A growing array in an arena; zeroed, it is empty. Growth moves the items.
#define ARRAY(Type)             \
    struct {                    \
        Type *items;            \
        size_t count, capacity; \
    }

// Appends a value, which must not itself change the array. False if memory ran out.
#define ARRAY_PUSH(arena, array, ...)                                               \
    (arena_reserve(arena, &(array)->items, (array)->count, &(array)->capacity,      \
                   sizeof(__typeof__(*(array)->items)))                             \
         ? ((array)->items[(array)->count] = (__VA_ARGS__), (array)->count++, true) \
         : false)

// For ARRAY_PUSH: makes room for one more item behind the pointer at `items`.
bool arena_reserve(Arena *arena, void *items, size_t count, size_t *capacity, size_t size);

#endif
