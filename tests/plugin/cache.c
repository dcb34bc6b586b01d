// The program cache on disk. Each test has a process of its own.
#include "tests/plugin/expect.h"
#include "tests/plugin/rig.h"

#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <linux/capability.h>
#include <linux/posix_acl.h>
#include <linux/posix_acl_xattr.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <sys/xattr.h>
#include <unistd.h>

enum { STRANGER = 12345 }; // as a user and as a group

static Sample sample;
static Rig rig;
static const char *directory;

static void set_up(void)
{
    sample = sample_linear(64);
    directory = scratch_directory();
}

static void tear_down(void) { sample_release(&sample); }

static char *inside(const char *name)
{
    return arena_format(&sample.network.arena, "%s/%s", directory, name);
}

// Runs the sample on a new backend, and says whether that built anything from source.
static bool builds(const char *cache)
{
    uint32_t built;
    const clf_option *options = OPTIONS({"cache_dir", cache});
    EXPECT_OK(rig_open(&rig, load_plugin(), cache ? options : NULL, &why));
    EXPECT_OK(rig_check(&rig, &sample, &built, &why));
    rig_close(&rig);
    return built;
}

// Calls `act`, if there is one, on each file that matches, and counts them.
static size_t each_file(const char *pattern, void (*act)(const char *path))
{
    glob_t found;
    size_t count = glob(inside(pattern), 0, NULL, &found) ? 0 : found.gl_pathc;
    for (size_t i = 0; act && i < count; i++) act(found.gl_pathv[i]);
    globfree(&found);
    return count;
}

START_TEST(processes_share_a_directory_and_a_later_one_builds_nothing)
{
    enum { PROCESSES = 3 };
    for (int i = 0; i < PROCESSES; i++)
        if (!fork()) {
            builds(inside("made/as/needed"));
            _exit(rig.warnings[0] != '\0');
        }
    for (int i = 0, status = 1; i < PROCESSES; i++) ck_assert(wait(&status) > 0 && status == 0);
    ck_assert(!builds(inside("made/as/needed")));
    ck_assert_uint_eq(each_file("made/as/needed/*.program.*", NULL), 0);
}

static void copy_result(const char *schedule, void *out_result, size_t bytes)
{
    Job job = {&rig, &sample};
    EXPECT_OK(rig_open(&rig, load_plugin(),
                       OPTIONS({"cache_dir", directory}, {"schedule", schedule}), &why));
    EXPECT_OK(job_run(&job, &why));
    memcpy(out_result, sample.actual->data, bytes);
    EXPECT_OK(sample_check(&sample, &why));
}

// The first process builds from source, and the second takes the binary.
START_TEST(a_later_process_gets_the_same_bits)
{
    sample_release(&sample);
    sample = sample_start();
    network_output(&sample.network, sample_hybrid(&sample));
    sample_finish(&sample);
    size_t bytes = clf_tensor_bytes(&sample.actual->info);
    char *results =
        mmap(NULL, 2 * bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    for (int i = 0, status = 1; i < 2; i++) {
        if (!fork()) {
            copy_result(_i ? "local" : "auto", results + i * bytes, bytes);
            _exit(0);
        }
        ck_assert(wait(&status) > 0 && status == 0);
    }
    ck_assert(!memcmp(results, results + bytes, bytes));
    munmap(results, 2 * bytes);
}

static off_t size_of(const char *path)
{
    struct stat facts;
    ck_assert(!stat(path, &facts));
    return facts.st_size;
}

static void flip_bit(const char *path, off_t at)
{
    int file = open(path, O_RDWR);
    char byte;
    ck_assert_int_eq(pread(file, &byte, 1, at), 1);
    byte ^= 1;
    ck_assert_int_eq(pwrite(file, &byte, 1, at), 1);
    close(file);
}

static void flip_in_header(const char *path) { flip_bit(path, 9); }
static void flip_in_binary(const char *path) { flip_bit(path, size_of(path) / 2); }
static void cut_short(const char *path) { ck_assert(!truncate(path, size_of(path) - 1)); }
static void lengthen(const char *path) { ck_assert(!truncate(path, size_of(path) + 1)); }
static void make_empty(const char *path) { ck_assert(!truncate(path, 0)); }
static void make_pipe(const char *path) { ck_assert(!unlink(path) && !mkfifo(path, 0600)); }

START_TEST(a_damaged_entry_is_rebuilt_and_replaced)
{
    static void (*const damages[])(const char *) = {flip_in_header, flip_in_binary, cut_short,
                                                    lengthen,       make_empty,     make_pipe};
    ck_assert(builds(directory));
    for (size_t i = 0; i < COUNT_OF(damages); i++) {
        ck_assert_uint_gt(each_file("*.program", damages[i]), 0);
        ck_assert_msg(builds(directory), "damage %zu went unseen", i);
        ck_assert(!builds(directory));
    }
}

static void open_to_all(const char *path) { ck_assert(!chmod(path, 0666)); }
static void give_away(const char *path) { ck_assert(!lchown(path, STRANGER, STRANGER)); }

static void move_behind_link(const char *path)
{
    ck_assert(!rename(path, inside("moved")) && !symlink("moved", path));
}

// Only root can give a file away, so those cases come last.
START_TEST(an_entry_that_others_could_have_written_is_rebuilt)
{
    static void (*const changes[])(const char *) = {open_to_all, move_behind_link, give_away};
    ck_assert(builds(directory));
    for (size_t i = 0; i < COUNT_OF(changes) - (geteuid() != 0); i++) {
        ck_assert_uint_eq(each_file("*.program", changes[i]), 1);
        ck_assert_msg(builds(directory), "change %zu went unseen", i);
        ck_assert(!builds(directory));
    }
}

// The cache is in outer/cache, and links/link leads there.
static const struct {
    const char *changed;
    mode_t mode;
    const char *cache, *warning;
    enum { NOBODY, OWNER, GROUP, ACCESS_LIST } stranger_is;
} permissions[] = {
    {"outer/cache", 0755, "outer/cache"},
    {"outer/cache", 0700, "links/link"},
    {"outer", 01777, "outer/cache"},
    {"outer/cache", 0777, "outer/cache", "others can write"},
    {"outer/cache", 01777, "outer/cache", "others can write"},
    {"outer/cache", 01777, "links/link", "others can write"},
    {"outer", 0777, "outer/cache", "others can write"},
    {"outer", 0777, "links/link", "others can write"},
    {"links", 0777, "links/link", "others can write"},
    // The rest need root, whose group is private on every system.
    {"outer/cache", 0775, "outer/cache"},
    {"outer", 0775, "outer/cache"},
    {"outer/cache", 0775, "outer/cache", "others can write", GROUP},
    {"outer/cache", 0770, "outer/cache", "others can write", ACCESS_LIST},
    {"outer/cache", 0755, "outer/cache", "another user", OWNER},
    {"outer", 0755, "outer/cache", "another user", OWNER},
    {"links/link", 0755, "links/link", "another user", OWNER},
};
enum { ROWS_FOR_ANY_USER = 9 };

static void put_stranger_on_access_list(const char *path)
{
    const struct {
        struct posix_acl_xattr_header header;
        struct posix_acl_xattr_entry entries[5];
    } list = {
        {POSIX_ACL_XATTR_VERSION},
        {{ACL_USER_OBJ, 7}, {ACL_USER, 7, STRANGER}, {ACL_GROUP_OBJ}, {ACL_MASK, 7}, {ACL_OTHER}}};
    // On a file system without such lists, the group stands in.
    if (setxattr(path, "system.posix_acl_access", &list, sizeof list, 0))
        ck_assert(errno == ENOTSUP && !chown(path, 0, STRANGER));
}

START_TEST(a_directory_is_used_only_if_no_other_user_can_change_it)
{
    ck_assert(builds(inside("outer/cache")));
    ck_assert(!mkdir(inside("links"), 0700) && !symlink("../outer/cache", inside("links/link")));
    const char *changed = inside(permissions[_i].changed), *warning = permissions[_i].warning;
    ck_assert(!chmod(changed, permissions[_i].mode));
    if (permissions[_i].stranger_is == OWNER) give_away(changed);
    if (permissions[_i].stranger_is == GROUP) ck_assert(!chown(changed, 0, STRANGER));
    if (permissions[_i].stranger_is == ACCESS_LIST) put_stranger_on_access_list(changed);

    ck_assert(!chdir(directory));
    ck_assert_int_eq(builds(_i % 2 ? permissions[_i].cache : inside(permissions[_i].cache)),
                     warning != NULL);
    if (warning)
        ck_assert_msg(strstr(rig.warnings, warning), "%s", rig.warnings);
    else
        ck_assert_str_eq(rig.warnings, "");
}

START_TEST(nothing_is_written_to_an_open_directory_or_read_from_its_tuning_file)
{
    int file = creat(inside("tuning.txt"), 0600);
    ck_assert_int_eq(write(file, "nonsense\n", 9), 9);
    close(file);
    ck_assert(!chmod(directory, 0777));
    ck_assert(builds(directory));
    ck_assert_uint_eq(each_file("*.program", NULL), 0);
    ck_assert_ptr_null(strstr(rig.warnings, "tuning.txt"));
    ck_assert(!chmod(directory, 0700));
    ck_assert(builds(directory));
    ck_assert_ptr_nonnull(strstr(rig.warnings, "tuning.txt"));
}

static void make_read_only(const char *path) { ck_assert(!chmod(path, 0400)); }

START_TEST(a_read_only_directory_serves_what_it_holds)
{
    // Root passes over file permissions only while it has its capabilities.
    struct __user_cap_header_struct this_thread = {_LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = {0};
    ck_assert(!syscall(SYS_capset, &this_thread, none));
    ck_assert(builds(directory));
    size_t count = each_file("*", make_read_only);
    ck_assert(!chmod(directory, 0500));
    ck_assert(!builds(directory));
    ck_assert_str_eq(rig.warnings, "");

    sample_release(&sample);
    sample = sample_classifier();
    ck_assert(builds(directory));
    ck_assert_ptr_nonnull(strstr(rig.warnings, "Permission denied"));
    ck_assert_uint_eq(each_file("*", NULL), count);
    ck_assert(!chmod(directory, 0700));
}

START_TEST(a_directory_that_cannot_be_made_or_written_costs_a_warning)
{
    close(creat(inside("file"), 0600));
    const char *unwritable[] = {inside("file/cache"), "/proc/self"};
    for (size_t i = 0; i < COUNT_OF(unwritable); i++) {
        ck_assert(builds(unwritable[i]));
        ck_assert_ptr_nonnull(strstr(rig.warnings, unwritable[i]));
    }
}

// The files are sparse.
static void plant(const char *name, off_t mebibytes, time_t used)
{
    int file = creat(inside(name), 0600);
    ck_assert(!ftruncate(file, mebibytes << 20));
    ck_assert(!futimens(file, (struct timespec[]){{used}, {used}}));
    close(file);
}

START_TEST(the_oldest_entries_go_and_other_files_stay)
{
    plant("0000000000000001.program", 200, 1000);
    plant("0000000000000002.program.a1B2c3", 200, 2000);
    plant("0000000000000003.program", 200, 3000);
    plant("holiday.program", 900, 1);
    ck_assert(builds(directory));
    ck_assert_uint_eq(each_file("000000000000000[12]*", NULL), 0);
    ck_assert_uint_eq(each_file("0000000000000003.program", NULL), 1);
    ck_assert_uint_eq(each_file("holiday.program", NULL), 1);
    ck_assert(!builds(directory));
}

START_TEST(the_environment_gives_the_default_directory)
{
    ck_assert(builds(NULL)); // the driver has now found its own cache
    setenv("HOME", directory, 1);
    setenv("XDG_CACHE_HOME", inside("xdg"), 1);
    ck_assert(builds(NULL));
    ck_assert_uint_eq(each_file("xdg/clfuse", NULL), 0); // CLFUSE_CACHE_DIR is "off"
    setenv("CLFUSE_CACHE_DIR", inside("named"), 1);
    ck_assert(builds(NULL) && each_file("named/*.program", NULL));
    unsetenv("CLFUSE_CACHE_DIR");
    ck_assert(builds(NULL) && each_file("xdg/clfuse/*.program", NULL));
    setenv("XDG_CACHE_HOME", "relative", 1);
    ck_assert(builds(NULL) && each_file(".cache/clfuse/*.program", NULL));
}

int main(void)
{
    TCase *tests = tcase_create("cache");
    tcase_add_checked_fixture(tests, set_up, tear_down);
    tcase_add_test(tests, processes_share_a_directory_and_a_later_one_builds_nothing);
    tcase_add_loop_test(tests, a_later_process_gets_the_same_bits, 0, 2);
    tcase_add_test(tests, a_damaged_entry_is_rebuilt_and_replaced);
    tcase_add_test(tests, an_entry_that_others_could_have_written_is_rebuilt);
    tcase_add_loop_test(tests, a_directory_is_used_only_if_no_other_user_can_change_it, 0,
                        geteuid() ? ROWS_FOR_ANY_USER : COUNT_OF(permissions));
    tcase_add_test(tests, nothing_is_written_to_an_open_directory_or_read_from_its_tuning_file);
    tcase_add_test(tests, a_read_only_directory_serves_what_it_holds);
    tcase_add_test(tests, a_directory_that_cannot_be_made_or_written_costs_a_warning);
    tcase_add_test(tests, the_oldest_entries_go_and_other_files_stay);
    tcase_add_test(tests, the_environment_gives_the_default_directory);
    return run_cases("program cache", &tests, 1, CK_FORK);
}
