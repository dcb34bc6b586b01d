// Fails each allocation of the compiler, one at a time.
#include "tests/faults/faults.h"

#include <stdio.h>
#include <stdlib.h>

static const struct {
    const clf_option options[3];
    Disguise disguise;
} targets[] = {
    {{{"schedule", "cache"}}},
    {{{"schedule", "wgmma"}, {"precision", "fp16"}},
     {"", .nvidia_architecture = 90, .probe_local_bytes = 1 << 20}},
};

START_TEST(each_allocation_of_a_plan_fails_in_turn)
{
    Rig rig;
    Sample sample = sample_start();
    network_output(&sample.network, sample_hybrid(&sample));
    sample_finish(&sample);
    layer.disguise = targets[_i].disguise;
    open_rig(&rig, targets[_i].options);
    // The time grows with the square of their number, and nearly all end in the same jump.
    long step = getenv("CLFUSE_EVERY_FAULT") ? 1 : 17, at = 1;
    for (;; at += step) {
        Job job = {&rig, &sample};
        fake_system = (System){.watching = true, .fail_at = at, .counts_within_plans = true};
        clf_status status = job_optimize(&job, &why);
        job_close(&job);
        fake_system.watching = false;
        bool has_failed = fake_system.made >= at;
        ck_assert_msg(status == (has_failed ? CLF_OUT_OF_MEMORY : CLF_OK) && !fake_system.live,
                      "allocation %ld gave %d, and leaked %ld", at, status, fake_system.live);
        if (!has_failed) break;
    }
    ck_assert_int_gt(at, 1000); // far more than a pooled arena would make
    printf("failed %ld allocations of a plan in turn\n", (at - 1) / step);
    rig_close(&rig);
    sample_release(&sample);
}

TCase *planning_tests(void)
{
    TCase *tests = fault_case("planning");
    tcase_add_loop_test(tests, each_allocation_of_a_plan_fails_in_turn, 0, COUNT_OF(targets));
    return tests;
}
