// Searches directories for plugins, and keeps the reason for each file that it passes over.
#include "abi/plugin_file.h"
#include "base/table.h"

#include <clfuse/registry.h>

#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

struct clf_registry {
    Arena arena;
    ARRAY(const char *) directories;
    ARRAY(clf_plugin) plugins;
    ARRAY(clf_skipped_path) skipped;
    ARRAY(PluginFile *) files;
};

typedef ARRAY(const char *) Names;

typedef struct {
    clf_registry *registry;
    Arena *arena;
    const char *const *given;
    uint32_t given_count;
    Table seen;  // from a file's device and inode to its path
    DIR *stream; // closed by the caller if memory runs out while it is open
} PluginScan;

static void skip(PluginScan *search, const char *path, const char *reason)
{
    ARRAY_PUSH(search->arena, &search->registry->skipped, (clf_skipped_path){path, reason});
}

static void skip_for_errno(PluginScan *search, const char *path, const char *what)
{
    if (errno == ENOMEM) arena_escape(search->arena, CLF_OUT_OF_MEMORY, "out of host memory");
    skip(search, path, arena_format(search->arena, "%s: %s", what, strerror(errno)));
}

static void load(PluginScan *search, const char *path, const char *real_path)
{
    clf_registry *registry = search->registry;
    Arena *arena = search->arena;
    PluginFile *file = ARENA_NEW(arena, PluginFile, 1);
    ARRAY_PUSH(arena, &registry->files, file);
    clf_error reason;
    if (plugin_file_open(file, real_path, &reason) != CLF_OK) {
        skip(search, path, arena_format(arena, "%s", reason.message));
        return;
    }
    const clf_plugin *earlier = clf_registry_find(registry, file->api.id, NULL);
    if (earlier) {
        plugin_file_close(file);
        skip(search, path,
             arena_format(arena, "its id %s is taken by %s", earlier->id, earlier->path));
        return;
    }
    clf_plugin plugin = {file->api.id, arena_format(arena, "%s", real_path), &file->api};
    ARRAY_PUSH(arena, &registry->plugins, plugin);
}

static void try_file(PluginScan *search, const char *directory, const char *name)
{
    const char *path = arena_format(search->arena, "%s/%s", directory, name);
    if (!has_plugin_name(name)) {
        skip(search, path, "its name is not <vendor>_<name>_backend.so[.N...]");
        return;
    }
    char real_path[PATH_MAX];
    struct stat status;
    if (!realpath(path, real_path) || stat(real_path, &status)) {
        skip_for_errno(search, path,
                       errno == ENOENT ? "it is a dangling link" : "it cannot be read");
        return;
    }
    const uint64_t identity[] = {status.st_dev, status.st_ino};
    const char *earlier = table_get(&search->seen, identity, sizeof identity);
    if (!S_ISREG(status.st_mode)) {
        skip(search, path, "it is not a regular file");
    } else if (earlier) {
        skip(search, path, arena_format(search->arena, "it is the same file as %s", earlier));
    } else {
        table_put(&search->seen, identity, sizeof identity, path);
        load(search, path, real_path);
    }
}

// By bytes, so that the locale has no say in which plugin wins.
static int compare_names(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

static void search_directory(PluginScan *search, const char *directory)
{
    search->stream = opendir(directory);
    if (!search->stream) {
        skip_for_errno(search, directory, "the directory cannot be read");
        return;
    }
    Names names = {0};
    for (const struct dirent *entry; (entry = readdir(search->stream));) {
        if (entry->d_type == DT_DIR || !strcmp(entry->d_name, ".") || !strcmp(entry->d_name, ".."))
            continue;
        ARRAY_PUSH(search->arena, &names, arena_format(search->arena, "%s", entry->d_name));
    }
    closedir(search->stream);
    search->stream = NULL;
    if (!names.count) {
        skip(search, directory, "the directory holds no file");
        return;
    }
    qsort(names.items, names.count, sizeof *names.items, compare_names);
    for (size_t i = 0; i < names.count; i++) try_file(search, directory, names.items[i]);
}

static void add_directory(PluginScan *search, const char *name, size_t length)
{
    ARRAY_PUSH(search->arena, &search->registry->directories,
               arena_format(search->arena, "%.*s", (int)length, name));
}

static void add_default_directory(PluginScan *search)
{
    static const char anchor = 0; // any address in the file that holds this code
    Dl_info symbol;
    struct link_map *object;
    if (!dladdr1(&anchor, &symbol, (void **)&object, RTLD_DL_LINKMAP)) return;
    const char *file = *object->l_name ? object->l_name : "/proc/self/exe";
    char real_path[PATH_MAX];
    if (!realpath(file, real_path)) {
        skip_for_errno(search, file, "the default directory beside it cannot be found");
        return;
    }
    *strrchr(real_path, '/') = '\0';
    ARRAY_PUSH(search->arena, &search->registry->directories,
               arena_format(search->arena, "%s/clfuse", real_path));
}

static clf_status search_all(void *context, clf_error *error)
{
    PluginScan *search = context;
    clf_registry *registry = search->registry;
    for (uint32_t i = 0; i < search->given_count; i++) {
        if (!search->given || !search->given[i])
            return FAIL(error, CLF_INVALID_ARGUMENT, "plugin directory %u is NULL", i);
        add_directory(search, search->given[i], strlen(search->given[i]));
    }
    const char *list = search->given_count ? NULL : secure_getenv("CLFUSE_PLUGIN_PATH");
    while (list && *(list += strspn(list, ":"))) {
        size_t length = strcspn(list, ":");
        add_directory(search, list, length);
        list += length;
    }
    if (!registry->directories.count) add_default_directory(search);
    for (size_t i = 0; i < registry->directories.count; i++)
        search_directory(search, registry->directories.items[i]);
    return CLF_OK;
}

clf_status clf_registry_create(const char *const *directories, uint32_t directory_count,
                               clf_registry **out_registry, clf_error *error)
{
    *out_registry = NULL;
    clf_registry *registry = calloc(1, sizeof *registry);
    if (!registry) return FAIL_OUT_OF_MEMORY(error);
    Arena *arena = &registry->arena;
    PluginScan search = {registry, arena, directories, directory_count, {.arena = arena}};
    clf_status status = arena_run(arena, search_all, &search, error);
    if (search.stream) closedir(search.stream);
    if (status == CLF_OK)
        *out_registry = registry;
    else
        clf_registry_destroy(registry);
    return status;
}

void clf_registry_destroy(clf_registry *registry)
{
    if (!registry) return;
    for (size_t i = 0; i < registry->files.count; i++) plugin_file_close(registry->files.items[i]);
    arena_release(&registry->arena);
    free(registry);
}

const clf_plugin *clf_registry_plugins(const clf_registry *registry, uint32_t *out_count)
{
    *out_count = (uint32_t)registry->plugins.count;
    return registry->plugins.items;
}

const clf_skipped_path *clf_registry_skipped(const clf_registry *registry, uint32_t *out_count)
{
    *out_count = (uint32_t)registry->skipped.count;
    return registry->skipped.items;
}

const char *const *clf_registry_directories(const clf_registry *registry, uint32_t *out_count)
{
    *out_count = (uint32_t)registry->directories.count;
    return registry->directories.items;
}

static void append(clf_error *reason, const char *separator, const char *text)
{
    size_t length = strlen(reason->message);
    snprintf(reason->message + length, sizeof reason->message - length, "%s%s", separator, text);
}

const clf_plugin *clf_registry_find(const clf_registry *registry, const char *id, clf_error *reason)
{
    for (size_t i = 0; i < registry->plugins.count; i++)
        if (!strcmp(registry->plugins.items[i].id, id)) return &registry->plugins.items[i];
    if (!reason) return NULL;
    error_write(reason, "no plugin has the id '%.100s'", id);
    for (size_t i = 0; i < registry->plugins.count; i++)
        append(reason, i ? ", " : "; found ", registry->plugins.items[i].id);
    for (size_t i = 0; i < registry->directories.count; i++)
        append(reason, i ? ", " : "; searched ", registry->directories.items[i]);
    for (size_t i = 0; i < registry->skipped.count; i++) {
        append(reason, "; skipped ", registry->skipped.items[i].path);
        append(reason, ": ", registry->skipped.items[i].reason);
    }
    return NULL;
}
