// The plugin as a guest in someone else's process, which has signal handlers and may fork.
#include "tests/faults/faults.h"

#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

static Sample sample;
static Rig rig;
static Job job;
static struct sigaction expected[NSIG];

static void on_signal(int number) { (void)number; }

static void handle(int number, void (*handler)(int))
{
    ck_assert(!sigaction(number, &(struct sigaction){.sa_handler = handler}, NULL));
    expected[number].sa_handler = handler;
}

static void set_up(void)
{
    sample = sample_classifier();
    job = (Job){&rig, &sample};
    for (int i = 1; i < NSIG; i++) sigaction(i, NULL, &expected[i]);
    handle(SIGUSR1, on_signal);
    handle(SIGFPE, on_signal);
    handle(SIGHUP, SIG_IGN);
}

static void tear_down(void)
{
    job_close(&job);
    rig_close(&rig);
    sample_release(&sample);
}

static void expect_the_hosts_handlers(void)
{
    for (int i = 1; i < NSIG; i++) {
        struct sigaction action = {0};
        sigaction(i, NULL, &action);
        ck_assert_msg(action.sa_handler == expected[i].sa_handler, "signal %d was taken", i);
    }
}

static void ignore_device(void *user, const clf_device_info *device) { (void)user, (void)device; }

static clf_status list_devices(void)
{
    const clf_devices_extension *devices =
        clf_backend_entry()->get_extension(CLF_EXTENSION_DEVICES);
    return devices->list(ignore_device, NULL, &why);
}

// The first is left to the real driver: PoCL takes them as it lists its devices.
static const char *const moments[] = {NULL, "clCreateContext", "clBuildProgram",
                                      "clEnqueueNDRangeKernel", "clFinish"};

START_TEST(the_hosts_signal_handlers_stay)
{
    layer.faults.takes_signals = moments[_i];
    EXPECT_OK(list_devices());
    expect_the_hosts_handlers();
    open_rig(&rig, NULL);
    expect_the_hosts_handlers();
    EXPECT_OK(job_check(&job, &why));
    expect_the_hosts_handlers();
    ck_assert_ptr_null(layer.faults.takes_signals);
}

START_TEST(handlers_that_the_host_sets_during_a_first_run_stay_too)
{
    open_rig(&rig, NULL);
    EXPECT_OK(job_bind(&job, &why));
    layer.faults.takes_signals = "clEnqueueNDRangeKernel";
    EXPECT_OK(rig.api->enqueue(job.execution, &why));
    ck_assert_ptr_null(layer.faults.takes_signals);
    handle(SIGTERM, on_signal);
    handle(SIGALRM, on_signal);
    handle(SIGUSR1, SIG_IGN);
    rig.api->finish(job.queue, NULL); // whatever the unset indices make of it
    expect_the_hosts_handlers();
}

#define EXPECT_ADVICE(call) EXPECT_FAILURE(call, CLF_DEVICE_ERROR, "with spawn")

// The child must end soon, and without a call to the driver.
static void in_child(void (*act)(void))
{
    pid_t child = fork();
    if (!child) {
        signal(SIGALRM, SIG_DFL);
        alarm(60);
        long calls = layer.calls, references = layer.references;
        act();
        _exit(layer.calls != calls || layer.references != references);
    }
    int status = -1;
    ck_assert_int_eq(waitpid(child, &status, 0), child);
    ck_assert_int_eq(status, 0);
}

static void open_another(void)
{
    Rig another;
    EXPECT_ADVICE(list_devices());
    EXPECT_ADVICE(rig_open(&another, clf_backend_entry(), NULL, &why));
}

START_TEST(a_forked_child_cannot_open_a_device_and_is_told_why)
{
    EXPECT_OK(list_devices());
    in_child(open_another);
    open_rig(&rig, NULL);
}

static clf_tensor_pool *pool;

static void use_and_destroy_everything(void)
{
    const clf_backend_api *api = rig.api;
    const clf_tensor_api *tensors = api->tensors;
    const clf_profiling_extension *profiling = api->get_extension(CLF_EXTENSION_PROFILING);
    const clf_tuning_extension *tuning = api->get_extension(CLF_EXTENSION_TUNING);
    clf_tuning_summary summary = {sizeof summary};
    Job another = {&rig, &sample};
    void *data = sample.actual->data;
    EXPECT_ADVICE(api->enqueue(job.execution, &why));
    EXPECT_ADVICE(api->finish(job.queue, &why));
    EXPECT_ADVICE(api->bind(job.execution, job.handles, 2, job.handles + 2, 1, &why));
    EXPECT_ADVICE(profiling->profile(job.execution, NULL, 0, &why));
    EXPECT_ADVICE(tuning->tune(job.execution, 0, &summary, &why));
    EXPECT_ADVICE(tensors->copy_in(job.queue, job.handles[2], data, &why));
    EXPECT_ADVICE(tensors->copy_out(job.queue, job.handles[2], data, &why));
    EXPECT_ADVICE(tensors->map(job.queue, job.handles[2], CLF_MAP_READ, &data, &why));
    EXPECT_ADVICE(tensors->unmap(job.queue, job.handles[2], &why));
    EXPECT_ADVICE(tensors->commit_pool(pool, NULL, &why));
    EXPECT_ADVICE(job_optimize(&another, &why));
    EXPECT_ADVICE(api->prepare_workload(job.workload, &why));
    EXPECT_ADVICE(api->create_queue(rig.backend, &another.queue, &why));
    EXPECT_ADVICE(api->create_execution(job.workload, job.queue, &another.execution, &why));
    EXPECT_ADVICE(
        rig_handle(&rig, CLF_MEMORY_DEVICE, &sample.actual->info, NULL, another.handles, &why));
    tensors->destroy_pool(pool);
    tear_down();
}

START_TEST(a_forked_child_cannot_use_its_parents_objects_but_may_destroy_them)
{
    open_rig(&rig, NULL);
    const clf_tensor_api *tensors = rig.api->tensors;
    clf_tensor_handle *managed;
    EXPECT_OK(tensors->create_pool(rig.backend, &pool, &why));
    EXPECT_OK(tensors->create_managed(pool, &sample.actual->info, 0, 0, &managed, &why));
    EXPECT_OK(tensors->commit_pool(pool, NULL, &why));
    EXPECT_OK(job_check(&job, &why));
    EXPECT_OK(rig.api->enqueue(job.execution, &why));
    in_child(use_and_destroy_everything);
    EXPECT_OK(job_check(&job, &why));
    tensors->destroy(managed);
    tensors->destroy_pool(pool);
}

TCase *guest_tests(void)
{
    TCase *tests = fault_case("guest");
    tcase_add_checked_fixture(tests, set_up, tear_down);
    tcase_add_loop_test(tests, the_hosts_signal_handlers_stay, 0, COUNT_OF(moments));
    tcase_add_test(tests, handlers_that_the_host_sets_during_a_first_run_stay_too);
    tcase_add_test(tests, a_forked_child_cannot_open_a_device_and_is_told_why);
    tcase_add_test(tests, a_forked_child_cannot_use_its_parents_objects_but_may_destroy_them);
    return tests;
}
