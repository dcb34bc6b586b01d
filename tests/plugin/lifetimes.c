// Loading, threads and exit. Each test has a process of its own.
#include "tests/plugin/expect.h"
#include "tests/plugin/rig.h"

#include <clfuse/registry.h>

#include <dlfcn.h>
#include <fcntl.h>
#include <locale.h>
#include <malloc.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/sendfile.h>
#include <unistd.h>

enum { THREADS = 4 };

static void check_once(const clf_backend_api *api, Sample *sample)
{
    Rig rig;
    EXPECT_OK(rig_open(&rig, api, NULL, &why));
    EXPECT_OK(rig_check(&rig, sample, NULL, &why));
    ck_assert_str_eq(rig.warnings, "");
    rig_close(&rig);
}

START_TEST(the_file_alone_is_discovered_and_runs)
{
    Sample sample = sample_classifier();
    const char *directory = scratch_directory();
    char *copy = arena_format(&sample.network.arena, "%s/clfuse_opencl_backend.so", directory);
    int from = open(PLUGIN_PATH, O_RDONLY), to = creat(copy, 0700);
    ck_assert_int_gt(sendfile(to, from, NULL, 1 << 30), 0);
    close(from);
    close(to);
    clf_registry *registry;
    EXPECT_OK(clf_registry_create(&directory, 1, &registry, &why));
    const clf_plugin *plugin = clf_registry_find(registry, "ClFuse", &why);
    ck_assert_msg(plugin, "%s", why.message);
    ck_assert_ptr_nonnull(strstr(plugin->path, strrchr(directory, '/')));
    check_once(plugin->api, &sample);
    clf_registry_destroy(registry);
    sample_release(&sample);
}

START_TEST(without_a_driver_it_says_what_to_install)
{
    setenv("OCL_ICD_VENDORS", scratch_directory(), 1);
    unsetenv("OCL_ICD_FILENAMES");
    Rig rig;
    EXPECT_FAILURE(rig_open(&rig, load_plugin(), NULL, &why), CLF_NO_DEVICE, "install");
}

START_TEST(two_backends_are_independent)
{
    Sample sample = sample_classifier();
    Rig rigs[2];
    Job jobs[] = {{&rigs[0], &sample}, {&rigs[1], &sample}};
    for (int i = 0; i < 2; i++) EXPECT_OK(rig_open(&rigs[i], load_plugin(), NULL, &why));
    for (int i = 0; i < 4; i++) EXPECT_OK(job_check(&jobs[i % 2], &why));
    for (int i = 0; i < 2; i++) {
        EXPECT_OK(job_check(&jobs[i], &why));
        job_close(&jobs[i]);
        rig_close(&rigs[i]);
    }
    sample_release(&sample);
}

// What a thread is not given, it makes for itself.
typedef struct {
    pthread_t thread;
    const clf_backend_api *api;
    const Rig *rig;
    clf_workload *workload;
    Sample sample;
    clf_status status;
    clf_error error;
} Worker;

static void *work(void *argument)
{
    Worker *worker = argument;
    Rig own = {.api = worker->api};
    if (!worker->rig) worker->status = rig_open(&own, worker->api, NULL, &worker->error);
    for (int round = 0; round < 3; round++) {
        Job job = {worker->rig ? worker->rig : &own, &worker->sample, worker->workload};
        for (int run = 0; run < 10 && !worker->status; run++)
            worker->status = job_check(&job, &worker->error);
        if (worker->workload) job.workload = NULL;
        job_close(&job);
    }
    rig_close(&own);
    return NULL;
}

enum { SHARE_NOTHING, SHARE_BACKEND, SHARE_WORKLOAD, SHARING_COUNT };

START_TEST(threads_get_their_own_answers)
{
    Sample sample = sample_classifier();
    Rig rig;
    Job job = {&rig, &sample};
    EXPECT_OK(rig_open(&rig, load_plugin(), NULL, &why));
    if (_i == SHARE_WORKLOAD) EXPECT_OK(job_prepare(&job, &why));

    Worker workers[THREADS];
    for (int i = 0; i < THREADS; i++) {
        workers[i] = (Worker){.api = rig.api,
                              .rig = _i == SHARE_NOTHING ? NULL : &rig,
                              .workload = job.workload,
                              .sample = sample_classifier()};
        tensor_set_integer(&workers[i].sample.network.inputs.items[1], 0, i);
        sample_finish(&workers[i].sample);
    }
    for (int i = 0; i < THREADS; i++)
        ck_assert(!pthread_create(&workers[i].thread, NULL, work, &workers[i]));
    for (int i = 0; i < THREADS; i++) pthread_join(workers[i].thread, NULL);
    for (int i = 0; i < THREADS; i++) {
        ck_assert_msg(!workers[i].status, "%s", workers[i].error.message);
        sample_release(&workers[i].sample);
    }
    job_close(&job);
    rig_close(&rig);
    sample_release(&sample);
}

// On tensor cores, the tiles of each row wait for each other.
static Sample wide_norm(void)
{
    enum { ROWS = 300, DEPTH = 32, COLUMNS = 2048 };
    Sample sample = sample_start();
    Network *network = &sample.network;
    uint32_t x = sample_input(&sample, INFO(CLF_TYPE_FLOAT16, ROWS, DEPTH));
    uint32_t weights = sample_constant(&sample, INFO(CLF_TYPE_FLOAT16, DEPTH, COLUMNS));
    x = network_matmul(network, network_cast(network, x, CLF_TYPE_FLOAT32),
                       network_cast(network, weights, CLF_TYPE_FLOAT32));
    clf_normalization_descriptor *norm =
        DESCRIPTOR(normalization, CLF_NORMALIZATION_MEAN_VARIANCE, 1 << 1, 1e-5f);
    network_output(network, NETWORK_LAYER(network, CLF_LAYER_NORMALIZATION, norm, x));
    sample_finish(&sample);
    return sample;
}

START_TEST(many_queues_whose_tiles_wait_all_finish)
{
    enum { QUEUES = 16, RUNS = 8 };
    static Job jobs[QUEUES];
    Sample sample = wide_norm();
    Rig rig;
    EXPECT_OK(rig_open(&rig, load_plugin(), NULL, &why));
    for (int i = 0; i < QUEUES; i++) {
        jobs[i] = (Job){&rig, &sample, jobs->workload};
        EXPECT_OK(job_check(&jobs[i], &why));
    }
    for (int i = 0; i < QUEUES * RUNS; i++)
        EXPECT_OK(rig.api->enqueue(jobs[i % QUEUES].execution, &why));
    for (int i = QUEUES - 1; i >= 0; i--) {
        EXPECT_OK(job_check(&jobs[i], &why));
        if (i) jobs[i].workload = NULL;
        job_close(&jobs[i]);
    }
    rig_close(&rig);
    sample_release(&sample);
}

static int64_t heap_bytes(void)
{
    struct mallinfo2 heap = mallinfo2();
    return (int64_t)(heap.uordblks + heap.hblkhd);
}

// Less than the smallest allocation, were it lost in each of 900 rounds.
enum { FLAT_BYTES = 16 * 1024 };

// For each program that it loads, PoCL keeps 0.9 KiB in its compiler, and Intel's runtime 2.6.
enum { DRIVERS_BYTES_A_PROGRAM = 3 * 1024 };

static void load_and_unload(Sample *sample, const char *cache,
                            clf_status (*use)(Job *, clf_error *))
{
    void *library = dlopen(PLUGIN_PATH, RTLD_NOW | RTLD_LOCAL);
    clf_backend_entry_function entry = dlsym(library, CLF_BACKEND_ENTRY_NAME);
    Rig rig;
    EXPECT_OK(rig_open(&rig, entry(), OPTIONS({"cache_dir", cache}), &why));
    Job job = {&rig, sample};
    EXPECT_OK(use(&job, &why));
    job_close(&job);
    rig_close(&rig);
    ck_assert(!dlclose(library));
}

// Nothing of the plugin or the driver is held in between.
START_TEST(it_runs_again_after_an_unload)
{
    Sample sample = sample_classifier();
    for (int i = 0; i < 2; i++) load_and_unload(&sample, "off", job_check);
    sample_release(&sample);
}

// Only planning can be measured to the byte here. Of the runs, LeakSanitizer sees the rest.
START_TEST(a_thousand_loads_leave_nothing)
{
    bool runs = _i;
    Sample sample = sample_classifier();
    const char *cache = scratch_directory();
    Rig keeper; // PoCL restarts its compiler whenever its last context goes, and leaks
    EXPECT_OK(rig_open(&keeper, load_plugin(), NULL, &why));
    int64_t settled = 0;
    for (int i = 0; i < 1000; i++) {
        load_and_unload(&sample, cache, runs ? job_check : job_optimize);
        if (i == 100) settled = heap_bytes();
    }
    ck_assert_int_lt(heap_bytes() - settled, runs ? 900 * DRIVERS_BYTES_A_PROGRAM : FLAT_BYTES);
    rig_close(&keeper);
    sample_release(&sample);
}

START_TEST(ten_thousand_runs_leave_nothing)
{
    Sample sample = sample_classifier();
    Rig rig;
    Job job = {&rig, &sample};
    EXPECT_OK(rig_open(&rig, load_plugin(), NULL, &why));
    int64_t settled = 0;
    for (int i = 0; i < 10000; i++) {
        EXPECT_OK(job_check(&job, &why));
        if (i == 1000) settled = heap_bytes();
    }
    ck_assert_int_lt(heap_bytes() - settled, FLAT_BYTES);
    job_close(&job);
    rig_close(&rig);
    sample_release(&sample);
}

START_TEST(a_process_may_exit_with_everything_alive)
{
    static Sample sample;
    static Rig rig;
    static Job job = {&rig, &sample};
    sample = sample_classifier();
    EXPECT_OK(rig_open(&rig, load_plugin(), NULL, &why));
    EXPECT_OK(job_check(&job, &why));
    EXPECT_OK(rig.api->enqueue(job.execution, &why));
    exit(7);
}

#ifdef LOCALE_DIRECTORY
START_TEST(a_decimal_comma_changes_nothing)
{
    Sample sample = sample_linear(64);
    setenv("LOCPATH", LOCALE_DIRECTORY, 1);
    ck_assert_ptr_nonnull(setlocale(LC_NUMERIC, "de_DE"));
    ck_assert_str_eq(localeconv()->decimal_point, ",");
    check_once(load_plugin(), &sample);
    sample_release(&sample);
}
#endif

int main(void)
{
    TCase *tests = tcase_create("lifetimes");
    tcase_add_test(tests, the_file_alone_is_discovered_and_runs);
    tcase_add_test(tests, without_a_driver_it_says_what_to_install);
    tcase_add_test(tests, two_backends_are_independent);
    tcase_add_test(tests, it_runs_again_after_an_unload);
    tcase_add_loop_test(tests, threads_get_their_own_answers, 0, SHARING_COUNT);
    tcase_add_test(tests, many_queues_whose_tiles_wait_all_finish);
    tcase_add_exit_test(tests, a_process_may_exit_with_everything_alive, 7);
#ifdef LOCALE_DIRECTORY
    tcase_add_test(tests, a_decimal_comma_changes_nothing);
#endif
    TCase *endurance = tcase_create("endurance");
    tcase_set_tags(endurance, "endurance");
    tcase_add_loop_test(endurance, a_thousand_loads_leave_nothing, 0, 2);
    tcase_add_test(endurance, ten_thousand_runs_leave_nothing);
    return run_cases("plugin lifetimes", (TCase *[]){tests, endurance}, 2, CK_FORK);
}
