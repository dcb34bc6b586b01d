// A search on a driver that spoils some of its candidates.
#include "plugin/search/answers.h"
#include "tests/faults/faults.h"

#include <ctype.h>
#include <math.h>
#include <stdio.h>
#include <unistd.h>

static Sample sample;
static Rig rig;
static Job job;
static char tuning_file[256];

// Two problems, each with several tilings.
static void set_up(void)
{
    sample = sample_start();
    uint32_t x = sample_input(&sample, INFO(CLF_TYPE_FLOAT32, 40, 16));
    x = network_matmul(&sample.network, x,
                       sample_constant(&sample, INFO(CLF_TYPE_FLOAT32, 16, 48)));
    x = network_matmul(&sample.network, x,
                       sample_constant(&sample, INFO(CLF_TYPE_FLOAT32, 48, 64)));
    network_output(&sample.network, x);
    sample_finish(&sample);

    snprintf(tuning_file, sizeof tuning_file, "%s/tuning.txt", scratch_directory());
    open_rig(&rig, OPTIONS({"tuning_file", tuning_file}));
    job = (Job){&rig, &sample};
    EXPECT_OK(job_check(&job, &why));
}

static void tear_down(void)
{
    job_close(&job);
    rig_close(&rig);
    sample_release(&sample);
}

static clf_status one_round(clf_tuning_summary *out_summary)
{
    const clf_tuning_extension *tuning = rig.api->get_extension(CLF_EXTENSION_TUNING);
    *out_summary = (clf_tuning_summary){sizeof *out_summary};
    return tuning->tune(job.execution, 0, out_summary, &why);
}

// Two builds go wrong: that of both candidates, and then that of the first alone.
static const struct {
    Faults faults;
    const char *warning;
} spoilers[] = {
    {{.builds = 2}, "for 40x48x16: the driver could not build"},
    {{.idle_builds = 2}, "for 40x48x16: its results differ"},
};

START_TEST(only_the_culprit_is_rejected)
{
    clf_tuning_summary summary;
    EXPECT_OK(one_round(&summary)); // the cost model's choices, which are built already
    long references = layer.references;
    layer.faults = spoilers[_i].faults;
    EXPECT_OK(one_round(&summary));
    ck_assert_uint_eq(summary.tried_count, 2);
    ck_assert_uint_eq(summary.rejected_count, 1);
    ck_assert_msg(strstr(rig.warnings, spoilers[_i].warning), "%s", rig.warnings);
    ck_assert_int_eq(layer.references, references); // no trial's program is kept
    EXPECT_OK(job_check(&job, &why));
}

// Says that every tiling but the first of each problem took no time. Returns how many problems
// have one of those as their choice.
static int flatter_challengers(void)
{
    char lines[16][512];
    int count = 0, chosen = 0;
    FILE *file = fopen(tuning_file, "r+");
    while (fgets(lines[count], sizeof *lines, file)) ck_assert_int_lt(++count, COUNT_OF(lines));
    for (int i = 3; i < count; i++) {
        char *time = strrchr(lines[i], '=') + 1;
        size_t length = (size_t)(time - lines[i]);
        bool is_first =
            !strncmp(lines[i], lines[1], length) || !strncmp(lines[i], lines[2], length);
        if (*time == 'c') chosen += is_first ? -1 : 1;
        if (isdigit(*time)) fprintf(file, "%.*s0\n", (int)length, lines[i]);
    }
    fclose(file);
    return chosen;
}

START_TEST(the_fastest_kernels_must_also_pass_as_a_whole)
{
    clf_tuning_summary summary;
    EXPECT_OK(one_round(&summary));
    ck_assert_int_eq(flatter_challengers(), 0);
    EXPECT_OK(one_round(&summary));
    flatter_challengers();
    layer.faults = (Faults){.idle_builds = 100};
    EXPECT_OK(one_round(&summary));
    ck_assert_int_eq(flatter_challengers(), 0);
}

START_TEST(a_lost_device_is_no_fault_of_a_candidate)
{
    clf_tuning_summary summary;
    layer.calls = 0;
    layer.faults = (Faults){30, CL_OUT_OF_RESOURCES, .persists = true};
    EXPECT_FAILURE(one_round(&summary), CLF_DEVICE_ERROR, "a trial failed");
    ck_assert_uint_eq(summary.tried_count, 0);
}

START_TEST(each_allocation_of_a_round_fails_in_turn)
{
    clf_tuning_summary summary;
    clf_status status;
    long at = 0;
    do {
        fake_system = (System){.watching = true, .fail_at = ++at};
        status = one_round(&summary);
        fake_system.watching = false;
        ck_assert_uint_eq(summary.rejected_count, 0);
    } while (status == CLF_OUT_OF_MEMORY);
    EXPECT_OK(status);
    ck_assert_int_gt(at, 5);
}

START_TEST(each_allocation_of_saving_a_result_fails_in_turn)
{
    Measurement measurement = {.problem.operand_type = CLF_TYPE_FLOAT32, .nanoseconds = 1};
    long at = 0;
    for (bool has_failed = true; has_failed;) {
        TuningResults *results = results_create(tuning_file, "a device");
        fake_system = (System){.watching = true, .fail_at = ++at};
        clf_status status = results_add(results, &measurement, 1, &why);
        results_destroy(results);
        fake_system.watching = false;
        has_failed = fake_system.made >= at;
        ck_assert_int_eq(status, has_failed ? CLF_OUT_OF_MEMORY : CLF_OK);
        ck_assert_int_eq(access(tuning_file, F_OK) != 0, has_failed);
        ck_assert_int_eq(fake_system.live, 0);
    }
    ck_assert_int_gt(at, 5);
}

static const struct {
    float expected[3], actual[3];
    double error;
} comparisons[] = {
    {{3, 4, 0}, {3, 4, 0.5f}, 0.1},
    {{3, 4, NAN}, {3, 5, -NAN}, 0.2},
    {{3, 4, INFINITY}, {4, 4, INFINITY}, 0.2},
    {{0, 0, 0}, {0, 0, -0.0f}, 0},
    {{0, 0, 0}, {0, 0, 1e-9f}, INFINITY},
    {{3, 4, 5}, {3, 4, NAN}, INFINITY},
    {{3, 4, NAN}, {3, 4, 5}, INFINITY},
    {{3, 4, INFINITY}, {3, 4, -INFINITY}, INFINITY},
};

START_TEST(answers_are_compared_by_relative_error)
{
    Arena arena = {0};
    clf_tensor_handle *handle;
    clf_tensor_info info = INFO(CLF_TYPE_FLOAT32, 3);
    EXPECT_OK(rig_handle(&rig, CLF_MEMORY_DEVICE, &info, NULL, &handle, &why));
    for (size_t i = 0; i < COUNT_OF(comparisons); i++) {
        Answers answers;
        double error;
        EXPECT_OK(tensor_api.copy_in(job.queue, handle, comparisons[i].expected, &why));
        EXPECT_OK(answers_take(&answers, &handle, 1, job.queue, &arena, &why));
        EXPECT_OK(tensor_api.copy_in(job.queue, handle, comparisons[i].actual, &why));
        EXPECT_OK(answers_compare(&answers, job.queue, &error, &why));
        ck_assert_msg(error == comparisons[i].error || fabs(error - comparisons[i].error) < 1e-12,
                      "comparison %zu gave %g", i, error);
    }
    tensor_api.destroy(handle);
    arena_release(&arena);
}

TCase *tuning_tests(void)
{
    TCase *tests = fault_case("tuning");
    tcase_add_checked_fixture(tests, set_up, tear_down);
    tcase_add_loop_test(tests, only_the_culprit_is_rejected, 0, COUNT_OF(spoilers));
    tcase_add_test(tests, the_fastest_kernels_must_also_pass_as_a_whole);
    tcase_add_test(tests, a_lost_device_is_no_fault_of_a_candidate);
    tcase_add_test(tests, each_allocation_of_a_round_fails_in_turn);
    tcase_add_test(tests, each_allocation_of_saving_a_result_fails_in_turn);
    tcase_add_test(tests, answers_are_compared_by_relative_error);
    return tests;
}
