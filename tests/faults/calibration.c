// What a GPU that we have not run on is trusted with, and how that is stored.
#include "plugin/calibration/duel.h"
#include "plugin/calibration/journal.h"
#include "tests/faults/faults.h"

#include <glob.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

static Rig rig;
static Sample sample;
static const char *cache;

// Its first duel fails at once, and leaves the file.
void write_journal(const char *directory, const char *lines)
{
    char pattern[PATH_MAX];
    snprintf(pattern, sizeof pattern, "%s/calibration-*.txt", directory);
    glob_t found;
    if (glob(pattern, 0, NULL, &found)) {
        Rig first;
        layer.faults.builds = INT_MAX;
        open_rig(&first, OPTIONS({"cache_dir", directory}, {"calibration", "20"}));
        layer.faults.builds = 0;
        EXPECT_WORDS(first.warnings, "going on without calibration");
        rig_close(&first);
        ck_assert_int_eq(glob(pattern, 0, NULL, &found), 0);
    }
    FILE *file = fopen(found.gl_pathv[0], "w");
    ck_assert_ptr_nonnull(file);
    fputs(lines, file);
    fclose(file);
    globfree(&found);
}

static void set_up(void)
{
    setenv("POCL_EXTRA_BUILD_FLAGS", "-cl-opt-disable", 1);
    layer.disguise = (Disguise){"", .compute_units = 1};
    cache = scratch_directory();
    sample = sample_matmul(40);
}

static void tear_down(void)
{
    rig_close(&rig);
    sample_release(&sample);
}

// Whether it launched any kernel.
static bool calibrates(const char *seconds)
{
    if (rig.backend) rig_close(&rig);
    *layer.trace = '\0';
    open_rig(&rig, OPTIONS({"cache_dir", cache}, {"calibration", seconds}));
    return strstr(layer.trace, "clEnqueueNDRangeKernel");
}

static bool sample_has(const char *words)
{
    Job job = {&rig, &sample};
    EXPECT_OK(job_check(&job, &why));
    bool has = strstr(job_report(&job)->kernels[0]->source, words);
    job_close(&job);
    return has;
}

#define NO_TILES "larger-tiles lost\nsmaller-tiles lost\n"

START_TEST(stored_verdicts_are_followed_with_no_measuring)
{
    write_journal(cache, "other-schedule won\nimages started\nimages won\n" NO_TILES);
    ck_assert(!calibrates("20"));
    EXPECT_WORDS(rig.log, "schedule registers");
    ck_assert(sample_has("read_imageui"));
    ck_assert_str_eq(rig.warnings, "");

    ck_assert(!calibrates("off"));
    EXPECT_WORDS(rig.log, "schedule local");
}

START_TEST(a_path_is_timed_if_it_is_right_and_dropped_if_not)
{
    static const char all_but_images[] = "other-schedule won\n" NO_TILES;
    write_journal(cache, all_but_images);
    ck_assert(calibrates("20"));
    ck_assert_str_eq(rig.warnings, "");
    ck_assert(strstr(rig.log, "images won") || strstr(rig.log, "images lost"));
    ck_assert_uint_eq(rig.tasks_ended, 1);
    ck_assert(!calibrates("20"));

    // The portable kernels now come from the cache, so the next build is the challenger's.
    write_journal(cache, "other-schedule won\nimages lost\nlarger-tiles lost\n");
    layer.faults.idle_builds = 1;
    ck_assert(calibrates("20"));
    EXPECT_WORDS(rig.warnings, "not using smaller-tiles: its kernels gave");
    ck_assert(!calibrates("20"));
    EXPECT_WORDS(rig.log, "smaller-tiles failed");
}

// The driver behind the disguise has no such function.
START_TEST(a_claimed_extension_that_does_not_build_is_dropped)
{
    layer.disguise.extensions = "cl_intel_subgroups";
    write_journal(cache, "other-schedule lost\nimages lost\nshuffles skipped-at-20-s\n" NO_TILES);
    ck_assert(!calibrates("20"));
    ck_assert(calibrates("30"));
    EXPECT_WORDS(rig.warnings, "not using shuffles");

    rig_close(&rig);
    EXPECT_FAILURE(rig_open(&rig, clf_backend_entry(),
                            OPTIONS({"cache_dir", cache}, {"features", "shuffles"}), &why),
                   CLF_UNSUPPORTED, "cannot use shuffles");
    EXPECT_FAILURE(rig_open(&rig, clf_backend_entry(), OPTIONS({"features", "dots"}), &why),
                   CLF_UNSUPPORTED, "has no dots");
}

START_TEST(a_step_that_took_the_process_down_twice_is_not_tried_again)
{
    write_journal(cache, "other-schedule lost\nimages started\nimages started\n" NO_TILES);
    ck_assert(!calibrates("20"));
    EXPECT_WORDS(rig.warnings, "not using images: two processes ended");
}

// The journal's last line was cut short, too.
START_TEST(a_device_in_trouble_costs_no_step)
{
    write_journal(cache, NO_TILES "other-schedule lost\nimages sta");
    layer.faults.builds = INT_MAX;
    for (int i = 0; i < 3; i++) {
        calibrates("20");
        EXPECT_WORDS(rig.warnings, "going on without calibration");
    }
}

// No device here has the instructions themselves.
START_TEST(a_twin_of_matrix_instructions_matches_portable_kernels)
{
    open_rig(&rig, OPTIONS({"schedule", "local"}));
    Target portable = rig.backend->target, twin = portable;
    target_configure(&twin, &rig.backend->device.hardware, SCHEDULE_XMX_EMULATED);
    Outcome outcome;
    EXPECT_OK(duel(rig.backend, &matrix_exercise, &portable, &twin, false, &outcome, &why));
    ck_assert_msg(outcome.is_right, "%s", outcome.reason.message);
}

START_TEST(nothing_is_measured_that_cannot_be_stored)
{
    cache = "off";
    ck_assert(!calibrates("20"));
    cache = "/proc/version/cache";
    ck_assert(!calibrates("20"));
    EXPECT_WORDS(rig.warnings, "cannot be stored");
}

static void close_when_waited_for(void *journal, const char *task, uint32_t done, uint32_t total)
{
    EXPECT_WORDS(task, "waiting");
    if (done < total) journal_close(journal);
}

// If it were not, this would wait for ever.
START_TEST(a_wait_for_another_process_is_shown)
{
    calibrates("off");
    Journal first, second;
    Device device = rig.backend->device;
    EXPECT_OK(journal_open(&first, &device, &why));
    device.log = (Log){&first, .progress = close_when_waited_for};
    EXPECT_OK(journal_open(&second, &device, &why));
    journal_close(&second);
}

TCase *calibration_tests(void)
{
    TCase *tests = fault_case("calibration");
    tcase_add_checked_fixture(tests, set_up, tear_down);
    tcase_add_test(tests, stored_verdicts_are_followed_with_no_measuring);
    tcase_add_test(tests, a_path_is_timed_if_it_is_right_and_dropped_if_not);
    tcase_add_test(tests, a_claimed_extension_that_does_not_build_is_dropped);
    tcase_add_test(tests, a_step_that_took_the_process_down_twice_is_not_tried_again);
    tcase_add_test(tests, a_device_in_trouble_costs_no_step);
    tcase_add_test(tests, a_twin_of_matrix_instructions_matches_portable_kernels);
    tcase_add_test(tests, nothing_is_measured_that_cannot_be_stored);
    tcase_add_test(tests, a_wait_for_another_process_is_shown);
    return tests;
}
