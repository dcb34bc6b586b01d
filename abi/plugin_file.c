#include "abi/plugin_file.h"

#include "base/error.h"
#include "base/numbers.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <string.h>
#include <unistd.h>

#define DIGITS "0123456789"
#define WORD_CHARACTERS DIGITS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"

#define REFUSE(reason, ...) FAIL(reason, CLF_UNSUPPORTED, __VA_ARGS__)

// The pointers that every minor has.
typedef struct {
    const char *name; // NULL ends a list
    size_t offset;
} Member;

// clang-format off
#define BACKEND(name) {#name, offsetof(clf_backend_api, name)}
#define TENSORS(name) {"tensors->" #name, offsetof(clf_tensor_api, name)}
static const Member backend_members[] = {
    BACKEND(id), BACKEND(get_extension), BACKEND(create_backend), BACKEND(destroy_backend),
    BACKEND(is_layer_supported), BACKEND(optimize_subgraph), BACKEND(destroy_optimization),
    BACKEND(prepare_workload), BACKEND(destroy_workload), BACKEND(create_queue),
    BACKEND(destroy_queue), BACKEND(finish), BACKEND(create_execution), BACKEND(destroy_execution),
    BACKEND(bind), BACKEND(enqueue), BACKEND(tensors), {0}};
static const Member tensor_members[] = {
    TENSORS(factories), TENSORS(create_sub_tensor), TENSORS(destroy), TENSORS(copy_in),
    TENSORS(copy_out), TENSORS(map), TENSORS(unmap), TENSORS(create_pool), TENSORS(create_managed),
    TENSORS(commit_pool), TENSORS(destroy_pool), {0}};
// clang-format on

bool has_plugin_name(const char *file_name)
{
    static const char suffix[] = "backend.so";
    const char *at = file_name;
    for (int word = 0; word < 2; word++) {
        size_t length = strspn(at, WORD_CHARACTERS);
        if (!length || at[length] != '_') return false;
        at += length + 1;
    }
    if (strncmp(at, suffix, strlen(suffix)) != 0) return false;
    at += strlen(suffix);
    while (*at == '.' && strspn(at + 1, DIGITS)) at += 1 + strspn(at + 1, DIGITS);
    return !*at;
}

// dlopen maps a library's segments unchecked, so a copy that was cut short would raise SIGBUS.
static bool is_truncated_library(const char *path)
{
    int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0) return false;
    uint64_t size = (uint64_t)lseek(file, 0, SEEK_END);
    ElfW(Ehdr) header;
    ElfW(Phdr) segment;
    bool truncated = false;
    if (pread(file, &header, sizeof header, 0) == sizeof header &&
        !memcmp(header.e_ident, ELFMAG, SELFMAG) && header.e_phentsize == sizeof segment)
        for (size_t i = 0; i < header.e_phnum && !truncated; i++)
            truncated = pread(file, &segment, sizeof segment,
                              (off_t)(header.e_phoff + i * sizeof segment)) != sizeof segment ||
                        segment.p_offset + segment.p_filesz > size;
    close(file);
    return truncated;
}

// Copies as much of a table as both sides know. `copy` is zeroed.
static clf_status copy_table(void *copy, size_t copy_size, const void *table, uint32_t table_size,
                             const Member *members, clf_error *reason)
{
    uint32_t shared_size = (uint32_t)min_of(table_size, (int64_t)copy_size);
    memcpy(copy, table, shared_size);
    memcpy(copy, &shared_size, sizeof shared_size); // a newer host must not read past the copy
    for (const Member *member = members; member->name; member++) {
        void *pointer;
        if (member->offset + sizeof pointer > table_size)
            return REFUSE(reason, "its table is too short: it ends before %s", member->name);
        memcpy(&pointer, (char *)copy + member->offset, sizeof pointer);
        if (!pointer) return REFUSE(reason, "its table has no %s", member->name);
    }
    return CLF_OK;
}

static clf_status read_tables(PluginFile *file, clf_error *reason)
{
    clf_backend_entry_function entry =
        (clf_backend_entry_function)dlsym(file->library, CLF_BACKEND_ENTRY_NAME);
    if (!entry) return REFUSE(reason, "it does not export " CLF_BACKEND_ENTRY_NAME);
    const clf_backend_api *api = entry();
    if (!api) return REFUSE(reason, CLF_BACKEND_ENTRY_NAME " returned NULL");
    if (api->size < offsetof(clf_backend_api, id))
        return REFUSE(reason, "its table is too short: it ends before its version");
    if (api->abi_major != CLF_ABI_MAJOR)
        return REFUSE(reason, "it was built for ABI %u.%u, but this host has %d.%d", api->abi_major,
                      api->abi_minor, CLF_ABI_MAJOR, CLF_ABI_MINOR);
    TRY(copy_table(&file->api, sizeof file->api, api, api->size, backend_members, reason));
    TRY(copy_table(&file->tensors, sizeof file->tensors, api->tensors, api->tensors->size,
                   tensor_members, reason));
    file->api.tensors = &file->tensors;
    if (!file->api.can_resize != !file->api.resize)
        return REFUSE(reason, "its table has only one of can_resize and resize");
    if (!*api->id) return REFUSE(reason, "its id is empty");
    if (!file->tensors.factory_count) return REFUSE(reason, "it has no tensor factory");
    return CLF_OK;
}

clf_status plugin_file_open(PluginFile *file, const char *path, clf_error *reason)
{
    *file = (PluginFile){0};
    if (is_truncated_library(path)) return REFUSE(reason, "the file is truncated");
    file->library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    if (!file->library) return REFUSE(reason, "it cannot be loaded: %s", dlerror());
    clf_status status = read_tables(file, reason);
    if (status != CLF_OK) plugin_file_close(file);
    return status;
}

void plugin_file_close(PluginFile *file)
{
    if (file->library) dlclose(file->library);
    file->library = NULL;
}
