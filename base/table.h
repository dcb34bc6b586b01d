// A hash table in an arena, from byte strings to pointers. Start one as (Table){.arena = arena}.
#ifndef CLFUSE_BASE_TABLE_H
#define CLFUSE_BASE_TABLE_H

#include "base/arena.h"

typedef struct {
    Arena *arena;
    struct TableEntry *entries;
    size_t count, capacity;
} Table;

// NULL if the key is absent.
void *table_get(const Table *table, const void *key, size_t key_size);
// Adds or replaces. The key is copied. False if memory ran out.
bool table_put(Table *table, const void *key, size_t key_size, const void *value);

// The same, where the key is a string.
void *table_get_named(const Table *table, const char *name);
bool table_put_named(Table *table, const char *name, const void *value);

#endif
