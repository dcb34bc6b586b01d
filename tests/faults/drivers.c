// How the plugin takes to a driver: its choice of device and schedule, and its retreats.
#include "tests/faults/faults.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

static Sample sample;
static Rig rig;

static void set_up(void) { sample = sample_classifier(); }

static void tear_down(void)
{
    rig_close(&rig);
    sample_release(&sample);
}

// PoCL offers two devices here, and each takes a turn as the GPU.
START_TEST(a_gpu_comes_before_a_cpu)
{
    setenv("POCL_DEVICES", "basic pthread", 1);
    layer.disguise.gpu = _i ? "basic" : "pthread";
    open_rig(&rig, NULL);
    const clf_devices_extension *devices = rig.api->get_extension(CLF_EXTENSION_DEVICES);
    EXPECT_WORDS(devices->of_backend(rig.backend)->name, layer.disguise.gpu);
    ck_assert_uint_eq(devices->of_backend(rig.backend)->kind, CLF_DEVICE_GPU);
}

static const struct {
    Disguise disguise;
    const char *choice, *warning;
} defaults[] = {
    {{"no such name"}, "schedule cache"},
    {{""}, "schedule local"},
    {{"", "Mali-G78"}, "schedule registers"},
    {{"", "QUALCOMM Adreno(TM)"}, "schedule registers"},
    {{"", .nvidia_architecture = 75, .probe_local_bytes = 1}, "schedule local"},
    {{"", .nvidia_architecture = 86, .probe_local_bytes = 1}, "schedule mma"},
    {{"", .nvidia_architecture = 100, .probe_local_bytes = 1 << 20}, "schedule mma"},
    {{"", .nvidia_architecture = 90, .probe_local_bytes = 1 << 20}, "schedule wgmma, 226 KiB"},
    {{"", .nvidia_architecture = 90, .probe_local_bytes = 200 << 10},
     "schedule mma",
     "not using wgmma"},
    {{"", .nvidia_architecture = 90, .probe_local_bytes = 1}, "schedule mma", "wrong answer"},
};

START_TEST(the_schedule_suits_the_device)
{
    layer.disguise = defaults[_i].disguise;
    open_rig(&rig, NULL);
    EXPECT_WORDS(rig.log, defaults[_i].choice);
    if (defaults[_i].warning)
        EXPECT_WORDS(rig.warnings, defaults[_i].warning);
    else
        ck_assert_str_eq(rig.warnings, "");
    if (strstr(defaults[_i].choice, "wgmma"))
        ck_assert_str_eq(layer.ptx,
                         "// PTX\n.target sm_90a, texmode_independent\n   one;\n\t   wgmma;\n");
}

START_TEST(a_refused_schedule_names_its_own_need)
{
    layer.disguise = (Disguise){"", .nvidia_architecture = 75};
    EXPECT_FAILURE(rig_open(&rig, clf_backend_entry(), OPTIONS({"schedule", "wgmma"}), &why),
                   CLF_UNSUPPORTED, "sm_90");
}
END_TEST

START_TEST(a_probe_that_does_not_build_rules_its_schedule_out)
{
    layer.disguise = (Disguise){"", .nvidia_architecture = 90};
    layer.faults.builds = 2;
    EXPECT_FAILURE(rig_open(&rig, clf_backend_entry(), OPTIONS({"schedule", "mma"}), &why),
                   CLF_UNSUPPORTED, "cannot run the schedule mma");
    open_rig(&rig, NULL);
    EXPECT_WORDS(rig.log, "schedule local");
    EXPECT_WORDS(rig.warnings, "not using tensor cores");
}

START_TEST(a_failed_build_is_reported_and_a_plainer_schedule_runs)
{
    layer.disguise.gpu = "";
    layer.faults.builds = 1;
    open_rig(&rig, NULL);
    EXPECT_OK(rig_check(&rig, &sample, NULL, &why));
    EXPECT_WORDS(rig.warnings, "schedule registers");
    EXPECT_WORDS(rig.warnings, "a planted mistake");
}

// Each product is deep and has few results, but too many rows to stream, so its sums are split.
static Sample deep_products(void)
{
    Sample deep = sample_start();
    uint32_t x = sample_input(&deep, INFO(CLF_TYPE_FLOAT32, 1, 3, 6, 96));
    for (int i = 0; i < 2; i++) x = sample_convolution(&deep, x, 96);
    network_output(&deep.network, x);
    sample_finish(&deep);
    return deep;
}

static const struct {
    const char *schedule;
    int idle_builds;
    bool has_chains, has_split_sums;
    const char *warning;
} orderings[] = {{"cache", 0, true, false, ""},
                 {"cache", 1, false, false, "not using chains: their probe gave a wrong answer"},
                 {"mma-emulated", 0, true, true, ""},
                 {"mma-emulated", 1, false, true, "not using chains"},
                 {"mma-emulated", 2, false, false, "not using split sums"}};

START_TEST(chains_and_split_sums_are_used_only_if_their_probe_is_right)
{
    Sample deep = deep_products();
    layer.disguise.compute_units = 16;
    open_rig(&rig, OPTIONS({"schedule", orderings[_i].schedule}, {"cache_dir", "off"}));
    layer.faults.idle_builds = orderings[_i].idle_builds;
    Job job = {&rig, &deep};
    EXPECT_OK(job_check(&job, &why));
    EXPECT_WORDS(rig.warnings, orderings[_i].warning);

    const clf_plan_extension *plans = rig.api->get_extension(CLF_EXTENSION_PLAN);
    const clf_workload_report *report;
    EXPECT_OK(plans->describe(job.workload, &report, &why));
    bool has_split_sums = false;
    for (uint32_t i = 0; i < report->kernel_count; i++)
        has_split_sums |= strstr(report->kernels[i]->schedule, "split") != NULL;
    ck_assert_int_eq(report->launch_count < report->kernel_count, orderings[_i].has_chains);
    ck_assert_int_eq(has_split_sums, orderings[_i].has_split_sums);
    job_close(&job);
    sample_release(&deep);
}

START_TEST(chains_are_given_up_before_the_schedule)
{
    Sample deep = deep_products();
    open_rig(&rig, OPTIONS({"cache_dir", "off"}));
    EXPECT_OK(rig_check(&rig, &sample, NULL, &why)); // so that the probe has run
    layer.faults.builds = 1;
    EXPECT_OK(rig_check(&rig, &deep, NULL, &why));
    EXPECT_WORDS(rig.warnings, "schedule cache and work-groups of at most 1024, without chains");
    sample_release(&deep);
}

START_TEST(when_no_schedule_builds_the_error_has_the_log)
{
    open_rig(&rig, NULL);
    layer.faults.builds = 1000;
    EXPECT_FAILURE(rig_check(&rig, &sample, NULL, &why), CLF_DEVICE_ERROR, "a planted mistake");
}

START_TEST(a_schedule_that_was_asked_for_is_not_swapped)
{
    layer.faults.builds = 1;
    open_rig(&rig, OPTIONS({"schedule", "local"}));
    EXPECT_FAILURE(rig_check(&rig, &sample, NULL, &why), CLF_DEVICE_ERROR, "a planted mistake");
}

START_TEST(a_kernel_that_was_silently_skipped_is_an_error)
{
    Sample linear = sample_linear(64); // which has no weights, so the first launch is a run's
    open_rig(&rig, NULL);
    layer.faults.skips = true;
    Job job = {&rig, _i ? &sample : &linear};
    EXPECT_FAILURE(job_run(&job, &why), CLF_DEVICE_ERROR, "launch");
    job_close(&job);
    sample_release(&linear);
}

START_TEST(a_queue_whose_work_failed_stays_failed)
{
    open_rig(&rig, NULL);
    Job job = {&rig, &sample};
    EXPECT_OK(job_check(&job, &why));
    layer.faults = (Faults){layer.calls + 1, CL_OUT_OF_RESOURCES};
    EXPECT_FAILURE(rig.api->finish(job.queue, &why), CLF_DEVICE_ERROR, "clFinish");
    EXPECT_FAILURE(rig.api->enqueue(job.execution, &why), CLF_DEVICE_ERROR, "clFinish");
    EXPECT_FAILURE(rig.api->finish(job.queue, &why), CLF_DEVICE_ERROR, "clFinish");
    job_close(&job);
}

START_TEST(the_guard_option_sees_an_overrun)
{
    Sample linear = sample_linear(64);
    layer.faults.overruns = true;
    open_rig(&rig, OPTIONS({"guard", "on"}, {"schedule", "cache"}));
    EXPECT_FAILURE(rig_check(&rig, &linear, NULL, &why), CLF_DEVICE_ERROR, "byte 256");
    sample_release(&linear);
}

static bool builds_on_new_backend(const char *cache)
{
    uint32_t built;
    if (rig.backend) rig_close(&rig);
    open_rig(&rig, OPTIONS({"cache_dir", cache}));
    EXPECT_OK(rig_check(&rig, &sample, &built, &why));
    return built;
}

// Each layer has a kernel of its own. The second case loses one of the programs.
START_TEST(nvidia_gets_a_long_source_as_several_programs)
{
    Sample deep = sample_start();
    uint32_t x = sample_input(&deep, INFO(CLF_TYPE_FLOAT32, 1, 4, 4, 8)), built;
    for (int64_t channels = 9; channels < 21; channels++)
        x = sample_convolution(&deep, x, channels);
    network_output(&deep.network, x);
    sample_finish(&deep);
    layer.disguise = (Disguise){"", .nvidia_architecture = 75};
    open_rig(&rig, OPTIONS({"cache_dir", "off"}));
    layer.faults.builds = _i;
    EXPECT_OK(rig_check(&rig, &deep, &built, &why));
    ck_assert_uint_gt(built, 1);
    ck_assert_int_eq(strstr(rig.warnings, "a planted mistake") != NULL, _i);
    sample_release(&deep);
}

START_TEST(another_driver_version_does_not_use_the_cache)
{
    const char *cache = scratch_directory();
    ck_assert(builds_on_new_backend(cache));
    ck_assert(!builds_on_new_backend(cache));
    layer.disguise.driver_version = "the next";
    ck_assert(builds_on_new_backend(cache));
}

START_TEST(a_full_disk_costs_a_warning_and_leaves_no_file)
{
    const char *cache = scratch_directory();
    open_rig(&rig, OPTIONS({"cache_dir", cache}));
    fake_system = (System){.watching = true, .disk_fills = true, .disk_room = 100};
    clf_status status = rig_check(&rig, &sample, NULL, &why);
    fake_system.watching = false;
    EXPECT_OK(status);
    EXPECT_WORDS(rig.warnings, "No space left");
    ck_assert(!rmdir(cache));
}

START_TEST(a_kill_during_a_cache_write_harms_no_later_process)
{
    const char *cache = scratch_directory();
    if (!fork()) {
        open_rig(&rig, OPTIONS({"cache_dir", cache}));
        fake_system = (System){
            .watching = true, .disk_fills = true, .full_disk_kills = true, .disk_room = 100};
        _exit(rig_check(&rig, &sample, NULL, NULL));
    }
    int status = 0;
    ck_assert(wait(&status) > 0 && WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL);
    ck_assert(builds_on_new_backend(cache));
    ck_assert(!builds_on_new_backend(cache));
}

TCase *driver_tests(void)
{
    TCase *tests = fault_case("drivers");
    tcase_add_checked_fixture(tests, set_up, tear_down);
    tcase_add_loop_test(tests, a_gpu_comes_before_a_cpu, 0, 2);
    tcase_add_loop_test(tests, the_schedule_suits_the_device, 0, COUNT_OF(defaults));
    tcase_add_test(tests, a_refused_schedule_names_its_own_need);
    tcase_add_test(tests, a_probe_that_does_not_build_rules_its_schedule_out);
    tcase_add_test(tests, a_failed_build_is_reported_and_a_plainer_schedule_runs);
    tcase_add_loop_test(tests, chains_and_split_sums_are_used_only_if_their_probe_is_right, 0,
                        COUNT_OF(orderings));
    tcase_add_test(tests, chains_are_given_up_before_the_schedule);
    tcase_add_test(tests, when_no_schedule_builds_the_error_has_the_log);
    tcase_add_test(tests, a_schedule_that_was_asked_for_is_not_swapped);
    tcase_add_loop_test(tests, a_kernel_that_was_silently_skipped_is_an_error, 0, 2);
    tcase_add_test(tests, a_queue_whose_work_failed_stays_failed);
    tcase_add_test(tests, the_guard_option_sees_an_overrun);
    tcase_add_loop_test(tests, nvidia_gets_a_long_source_as_several_programs, 0, 2);
    tcase_add_test(tests, another_driver_version_does_not_use_the_cache);
    tcase_add_test(tests, a_full_disk_costs_a_warning_and_leaves_no_file);
    tcase_add_test(tests, a_kill_during_a_cache_write_harms_no_later_process);
    return tests;
}
