// Offers the input to the program cache as an entry, and as damage to a sound one. A driver may
// crash on a damaged binary, so an entry may load only if it is just as the cache writes them.
#include "opencl/runtime/cache.h"
#include "tests/fuzz/harness.h"

#include <stdio.h>
#include <string.h>

#define KEY UINT64_C(0x0123456789abcdef)
#define ENTRY "0123456789abcdef.program"

static const unsigned char program[] = "what a driver made of some kernels";
static unsigned char sound[256];
static size_t sound_size;

static size_t entry_for(Binary binary, unsigned char *entry, size_t room)
{
    const char *path = scratch_write(ENTRY, "", 0);
    EXPECT(remove(path) == 0 && cache_store(scratch_directory(), KEY, binary, NULL) == CLF_OK);
    FILE *file = fopen(path, "rb");
    EXPECT(file);
    size_t size = fread(entry, 1, room, file);
    fclose(file);
    return size;
}

// libFuzzer watches comparisons, and so forges checksums: other entries may be sound too.
static void offer(const unsigned char *entry, size_t size, Arena *arena)
{
    scratch_write(ENTRY, entry, size);
    Binary binary;
    if (!cache_load(scratch_directory(), KEY, arena, &binary)) {
        EXPECT(size != sound_size || memcmp(entry, sound, size) != 0);
        return;
    }
    unsigned char *stored = arena_allocate(arena, size + 1, 1);
    EXPECT(entry_for(binary, stored, size + 1) == size && memcmp(stored, entry, size) == 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (!sound_size) sound_size = entry_for((Binary){program, sizeof program}, sound, sizeof sound);
    Arena arena = {0};
    offer(data, size, &arena);
    unsigned char *damaged = arena_copy(&arena, data, size, 1);
    for (size_t i = 0; i < size && i < sound_size; i++) damaged[i] ^= sound[i];
    offer(damaged, size, &arena);
    cache_trim(scratch_directory());
    arena_release(&arena);
    return 0;
}
