// Plugin discovery, over directories filled with fixture plugins and other files.
#include "base/text.h"
#include "tests/support/suite.h"

#include <clfuse/registry.h>

#include <ftw.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

static Arena arena;
static const char *root; // of the test's own files, and its working directory

static void enter_new_directory(void)
{
    root = mkdtemp(arena_format(&arena, "%s/discovery-XXXXXX", FIXTURES));
    ck_assert(root && !chdir(root) && !unsetenv("CLFUSE_PLUGIN_PATH"));
}

static int remove_file(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    (void)status, (void)kind, (void)place;
    return remove(path);
}

static void leave_directory(void)
{
    ck_assert_int_eq(nftw(root, remove_file, 8, FTW_DEPTH | FTW_PHYS), 0);
    arena_release(&arena);
}

static void copy_fixture(const char *path, const char *fixture, size_t most_bytes)
{
    FILE *from = fopen(arena_format(&arena, "%s/%s.so", FIXTURES, fixture), "rb"),
         *to = fopen(path, "wb");
    ck_assert(from && to);
    char *bytes = arena_allocate(&arena, most_bytes, 1);
    fwrite(bytes, 1, fread(bytes, 1, most_bytes, from), to);
    fclose(from);
    fclose(to);
}

// `content` names a fixture, or is "->target" for a link, or one of the words below.
static void make_file(const char *path, const char *content)
{
    if (!strncmp(content, "->", 2))
        ck_assert(!symlink(content + 2, path));
    else if (!strcmp(content, "fifo"))
        ck_assert(!mkfifo(path, 0600));
    else if (!strcmp(content, "junk"))
        copy_fixture(path, "good", 3);
    else if (!strcmp(content, "truncated"))
        copy_fixture(path, "good", 5000);
    else
        copy_fixture(path, content, 1 << 24);
}

// Each plugin as "id=path;", with paths from the root.
static const char *list_plugins(const clf_registry *registry)
{
    Text text = {.arena = &arena};
    uint32_t count;
    const clf_plugin *plugins = clf_registry_plugins(registry, &count);
    for (uint32_t i = 0; i < count; i++) {
        ck_assert_ptr_eq(clf_registry_find(registry, plugins[i].api->id, NULL), &plugins[i]);
        const clf_backend_api *api = plugins[i].api;
        ck_assert_uint_eq(api->size,
                          api->abi_minor ? sizeof *api : offsetof(clf_backend_api, can_resize));
        ck_assert(!api->can_resize == !api->abi_minor && !api->resize == !api->abi_minor);
        text_print(&text, "%s=%s;", plugins[i].id,
                   plugins[i].path + strlen(realpath(root, (char[4096]){0})) + 1);
    }
    return text_string(&text);
}

#define FIRST "a_a_backend.so"
#define SECOND "a_b_backend.so"

static const struct {
    const char *files[2][2], *found, *reason;
} cases[] = {
    {{{FIRST, "good"}}, "Good=" FIRST ";"},
    {{{"Acme2_Npu_backend.so.1.20", "good"}}, "Good=Acme2_Npu_backend.so.1.20;"},
    {{{SECOND, "good"}, {FIRST, "newer_minor"}}, "Flawed=" FIRST ";Good=" SECOND ";"},
    {{{FIRST, "older_minor"}}, "Flawed=" FIRST ";"},
    {{{FIRST, "half_resizing"}}, "", "only one of can_resize and resize"},
    {{{FIRST, "other_major"}}, "", "built for ABI"},
    {{{FIRST, "short_table"}}, "", "too short: it ends before enqueue"},
    {{{FIRST, "tiny_table"}}, "", "ends before its version"},
    {{{FIRST, "short_tensors"}}, "", "ends before tensors->map"},
    {{{FIRST, "null_function"}}, "", "has no finish"},
    {{{FIRST, "null_table"}}, "", "returned NULL"},
    {{{FIRST, "no_entry"}}, "", "does not export clf_backend_entry"},
    {{{FIRST, "junk"}, {SECOND, "good"}}, "Good=" SECOND ";", "cannot be loaded"},
    {{{FIRST, "truncated"}}, "", "truncated"},
    {{{FIRST, "fifo"}}, "", "not a regular file"},
    {{{FIRST, "->nowhere"}}, "", "dangling link"},
    {{{FIRST, "->" FIRST}}, "", "symbolic links"},
    {{{SECOND, "good"}, {FIRST, "good"}}, "Good=" FIRST ";", "id Good is taken by"},
    {{{FIRST ".1", "good"}, {FIRST, "->" FIRST ".1"}}, "Good=" FIRST ".1;", "same file as"},
    {{{"a_backend.so", "good"}}, "", "its name"},
    {{{"a_b_c_backend.so", "good"}}, "", "its name"},
    {{{FIRST ".", "good"}}, "", "its name"},
    {{{FIRST ".1.bak", "good"}}, "", "its name"},
    {{{0}}, "", "holds no file"},
};

START_TEST(each_file_is_loaded_or_skipped_with_a_reason)
{
    enter_new_directory();
    for (int i = 0; i < 2 && cases[_i].files[i][0]; i++)
        make_file(cases[_i].files[i][0], cases[_i].files[i][1]);
    clf_registry *registry;
    ASSERT_OK(clf_registry_create(&root, 1, &registry, &error));
    ck_assert_str_eq(list_plugins(registry), cases[_i].found);
    uint32_t count;
    const clf_skipped_path *skipped = clf_registry_skipped(registry, &count);
    ck_assert_uint_eq(count, cases[_i].reason != NULL);
    if (count) {
        ck_assert_msg(strstr(skipped->reason, cases[_i].reason), "%s", skipped->reason);
        clf_error reason;
        ck_assert_ptr_null(clf_registry_find(registry, "Absent", &reason));
        ck_assert(strstr(reason.message, skipped->path) &&
                  strstr(reason.message, cases[_i].reason));
    }
    clf_registry_destroy(registry);
    leave_directory();
}
END_TEST

static clf_registry *search(const char *given, const char *variable)
{
    clf_registry *registry;
    setenv("CLFUSE_PLUGIN_PATH", variable, 1);
    ASSERT_OK(clf_registry_create(&given, given != NULL, &registry, &error));
    return registry;
}

START_TEST(given_directories_come_before_the_variable_and_that_before_the_default)
{
    enter_new_directory();
    ck_assert(!mkdir("one", 0700) && !mkdir("two", 0700));
    make_file("one/" FIRST, "good");
    make_file("two/" FIRST, "good");
    make_file(FIRST, "newer_minor"); // in the working directory, which is never searched
    clf_registry *registries[] = {search("one", "two"), search(NULL, ":missing::two:one:"),
                                  search("", "two"), search(NULL, ":")};
    ck_assert_str_eq(list_plugins(registries[0]), "Good=one/" FIRST ";");
    ck_assert_str_eq(list_plugins(registries[1]), "Good=two/" FIRST ";");
    ck_assert_str_eq(list_plugins(registries[2]), "");
    uint32_t count;
    ck_assert_str_eq(clf_registry_directories(registries[1], &count)[0], "missing");
    ck_assert_uint_eq(count, 3);
    ck_assert_str_eq(clf_registry_skipped(registries[1], &count)->reason,
                     "the directory cannot be read: No such file or directory");
    ck_assert(clf_registry_find(registries[3], "CpuRef", NULL) &&
              !clf_registry_find(registries[3], "Flawed", NULL));
    for (size_t i = 0; i < COUNT_OF(registries); i++) clf_registry_destroy(registries[i]);
    leave_directory();
}
END_TEST

TEST_MAIN(FOR_EACH(each_file_is_loaded_or_skipped_with_a_reason, cases),
          ONCE(given_directories_come_before_the_variable_and_that_before_the_default))
