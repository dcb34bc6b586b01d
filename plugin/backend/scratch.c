#include "plugin/backend/scratch.h"

#include "base/numbers.h"

#include <stdlib.h>

clf_status scratch_reserve(Scratch *scratch, const clf_backend *backend, ScratchUser *user,
                           clf_error *error)
{
    if (!user->link) {
        user->next = scratch->users;
        if (user->next) user->next->link = &user->next;
        user->link = &scratch->users;
        scratch->users = user;
    }
    if (user->count > scratch->count) {
        Block *blocks = reallocarray(scratch->blocks, user->count, sizeof *blocks);
        if (!blocks) return FAIL_OUT_OF_MEMORY(error);
        scratch->blocks = blocks;
        while (scratch->count < user->count) blocks[scratch->count++] = (Block){0};
    }
    for (size_t i = 0; i < user->count; i++) {
        uint64_t serial = scratch->blocks[i].serial;
        TRY(block_reserve(&scratch->blocks[i], backend, user->bytes[i], error));
        scratch->moves += serial != scratch->blocks[i].serial;
    }
    return CLF_OK;
}

clf_status scratch_reserve_counters(Scratch *scratch, const clf_backend *backend, Stream *stream,
                                    int64_t count, clf_error *error)
{
    int64_t bytes = count * (int64_t)sizeof(cl_int);
    if (bytes <= scratch->counters.capacity) return CLF_OK;
    Block fresh = {.capacity = max_of(bytes, 2 * scratch->counters.capacity),
                   .serial = memory_serial(backend)};
    TRY(memory_create(&backend->device, MEMORY_DEVICE, fresh.capacity, &fresh.place.memory, error));
    clf_status status = stream_fill(stream, fresh.place, 0, fresh.capacity, error);
    block_release(status ? &fresh : &scratch->counters);
    if (status) return status;
    scratch->counters = fresh;
    scratch->moves++;
    return CLF_OK;
}

// The greatest need for a block, or -1 if nothing uses it; but any need of at least `enough`.
static int64_t greatest_need(const Scratch *scratch, size_t block, int64_t enough)
{
    int64_t need = -1;
    for (const ScratchUser *user = scratch->users; user && need < enough; user = user->next)
        if (block < user->count) need = max_of(need, user->bytes[block]);
    return need;
}

void scratch_leave(Scratch *scratch, const clf_backend *backend, ScratchUser *user)
{
    if (!user->link) return;
    *user->link = user->next;
    if (user->next) user->next->link = user->link;
    for (size_t i = 0; i < user->count && i < scratch->count; i++) {
        Block *block = &scratch->blocks[i];
        int64_t need = greatest_need(scratch, i, block->capacity / 2);
        if (need >= block->capacity / 2) continue;
        if (need < 0)
            block_release(block);
        else
            block_replace(block, backend, need, NULL); // or else the larger one stays
        scratch->moves++;
    }
    if (scratch->users) return;
    block_release(&scratch->counters);
    while (scratch->count) block_release(&scratch->blocks[--scratch->count]);
    free(scratch->blocks);
    scratch->blocks = NULL;
}
