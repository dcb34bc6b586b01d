// A plugin for discovery to find, built once for each flaw. Its functions are never called.
#include <clfuse/backend.h>

#include <stdlib.h>
#include <string.h>

enum {
    good,
    other_major,
    older_minor,
    newer_minor,
    half_resizing,
    short_table,
    tiny_table,
    null_function,
    short_tensors,
    null_table
};

// FLAW is one of the above. The plugin with no entry symbol renames it, too.
const clf_backend_api *clf_backend_entry(void)
{
    int flaw = FLAW;
    static clf_tensor_api tensors;
    static struct {
        clf_backend_api known;
        void (*appended[4])(void);
    } table;
    void (*const filler)(void) = abort;
    for (size_t at = 0; at < sizeof table; at += sizeof filler)
        memcpy((char *)&table + at, &filler, sizeof filler);
    for (size_t at = 0; at < sizeof tensors; at += sizeof filler)
        memcpy((char *)&tensors + at, &filler, sizeof filler);
    tensors.size = flaw == short_tensors ? offsetof(clf_tensor_api, map) : sizeof tensors;
    tensors.factory_count = 1;

    clf_backend_api *api = &table.known;
    api->size = flaw == newer_minor ? sizeof table : sizeof *api;
    api->abi_major = CLF_ABI_MAJOR + (flaw == other_major);
    api->abi_minor = CLF_ABI_MINOR + (flaw == newer_minor) - (flaw == older_minor);
    api->id = flaw == good ? "Good" : "Flawed";
    api->tensors = &tensors;
    if (flaw == older_minor) api->size = offsetof(clf_backend_api, can_resize);
    if (flaw == half_resizing) api->resize = NULL;
    if (flaw == short_table) api->size = offsetof(clf_backend_api, enqueue);
    if (flaw == tiny_table) api->size = sizeof api->size;
    if (flaw == null_function) api->finish = NULL;
    return flaw == null_table ? NULL : api;
}
