#include "base/table.h"

#include "base/hash.h"

#include <string.h>

struct TableEntry {
    const void *key; // NULL in a free entry
    size_t key_size;
    uint64_t hash;
    const void *value;
};

static struct TableEntry *find(const Table *table, const void *key, size_t key_size, uint64_t hash)
{
    for (size_t at = hash;; at++) {
        struct TableEntry *entry = &table->entries[at & (table->capacity - 1)];
        if (!entry->key) return entry;
        if (entry->hash == hash && entry->key_size == key_size &&
            !memcmp(entry->key, key, key_size))
            return entry;
    }
}

static bool grow(Table *table)
{
    Table larger = *table;
    larger.capacity = table->capacity ? 2 * table->capacity : 16;
    larger.entries = ARENA_NEW(table->arena, struct TableEntry, larger.capacity);
    if (!larger.entries) return false;
    for (size_t i = 0; i < table->capacity; i++) {
        const struct TableEntry *entry = &table->entries[i];
        if (entry->key) *find(&larger, entry->key, entry->key_size, entry->hash) = *entry;
    }
    *table = larger;
    return true;
}

void *table_get(const Table *table, const void *key, size_t key_size)
{
    if (!table->count) return NULL;
    return (void *)find(table, key, key_size, hash_bytes(key, key_size, 0))->value;
}

bool table_put(Table *table, const void *key, size_t key_size, const void *value)
{
    if (2 * table->count >= table->capacity && !grow(table)) return false;
    uint64_t hash = hash_bytes(key, key_size, 0);
    struct TableEntry *entry = find(table, key, key_size, hash);
    if (!entry->key) {
        const void *copy = arena_copy(table->arena, key, key_size, 1);
        if (!copy) return false;
        *entry = (struct TableEntry){copy, key_size, hash, NULL};
        table->count++;
    }
    entry->value = value;
    return true;
}

void *table_get_named(const Table *table, const char *name)
{
    return table_get(table, name, strlen(name));
}

bool table_put_named(Table *table, const char *name, const void *value)
{
    return table_put(table, name, strlen(name), value);
}
