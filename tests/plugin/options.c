// Options, and the choice of a device.
#include "tests/plugin/contract.h"

#include <stdio.h>
#include <stdlib.h>

static const struct {
    clf_option option;
    clf_status status;
    const char *words;
} refused[] = {
    {{"speed", "high"}, CLF_INVALID_ARGUMENT, "unknown option 'speed'"},
    {{"precision", "fp8"}, CLF_INVALID_ARGUMENT, "'fp8'; the choices are fp32, tf32, fp16"},
    {{"schedule", "fast"}, CLF_INVALID_ARGUMENT, "unknown schedule 'fast'"},
    {{"fusion", "1"}, CLF_INVALID_ARGUMENT, "fusion"},
    {{"tiling_seed", "-1"}, CLF_INVALID_ARGUMENT, "tiling_seed is '-1'"},
    {{"guard", ""}, CLF_INVALID_ARGUMENT, "guard"},
    {{"disable_layers", "Softmax,Sofmax"}, CLF_INVALID_ARGUMENT, "'Sofmax'"},
    {{"device", NULL}, CLF_INVALID_ARGUMENT, "value"},
    {{"device", "99"}, CLF_NO_DEVICE, "'99'; the devices are 0 ("},
    {{"device", "18446744073709551616"}, CLF_NO_DEVICE, "no OpenCL device matches"},
    {{"device", "abacus"}, CLF_NO_DEVICE, "'abacus'"},
};

START_TEST(a_bad_option_is_named)
{
    Rig rig;
    EXPECT_FAILURE(rig_open(&rig, api, OPTIONS(refused[_i].option), &why), refused[_i].status,
                   refused[_i].words);
    ck_assert_ptr_null(rig.backend);
}

static uint32_t kernel_count(const clf_option *options, Sample *sample)
{
    Rig rig;
    Job job = {&rig, sample};
    EXPECT_OK(rig_open(&rig, api, options, &why));
    EXPECT_OK(job_optimize(&job, &why));
    uint32_t count = job_report(&job)->kernel_count;
    job_close(&job);
    rig_close(&rig);
    return count;
}

START_TEST(the_last_of_a_key_wins)
{
    Sample sample = sample_start();
    uint32_t x = sample_input(&sample, INFO(CLF_TYPE_FLOAT32, 64));
    for (int i = 0; i < 3; i++)
        x = network_activation(&sample.network, CLF_ACTIVATION_TANH, x, 1, 1);
    network_output(&sample.network, x);
    sample_finish(&sample);
    ck_assert_uint_eq(kernel_count(OPTIONS({"fusion", "on"}, {"fusion", "off"}), &sample), 3);
    ck_assert_uint_eq(kernel_count(OPTIONS({"fusion", "off"}, {"fusion", "on"}), &sample), 1);
    sample_release(&sample);
}

START_TEST(a_config_may_be_absent_or_short)
{
    clf_backend *backend;
    EXPECT_OK(api->create_backend(NULL, &backend, NULL));
    api->destroy_backend(backend);

    // The callback lies past the size, so it must not be called.
    clf_backend_config config = {.size = offsetof(clf_backend_config, user)};
    memset(&config.log, 0xFF, sizeof config.log);
    EXPECT_OK(api->create_backend(&config, &backend, &why));
    api->destroy_backend(backend);
    config.size = 0;
    EXPECT_FAILURE(api->create_backend(&config, &backend, &why), CLF_INVALID_ARGUMENT, "size");
}

static void open_listed_device(void *count, const clf_device_info *listed)
{
    const clf_devices_extension *devices = api->get_extension(CLF_EXTENSION_DEVICES);
    ck_assert_uint_eq(listed->index, (*(uint32_t *)count)++);
    ck_assert_uint_gt(listed->memory_bytes, 0);
    char index[16];
    snprintf(index, sizeof index, "%u", listed->index);
    const char *choices[] = {index, listed->name + 1};
    for (size_t i = 0; i < COUNT_OF(choices); i++) {
        Rig rig;
        EXPECT_OK(rig_open(&rig, api, OPTIONS({"device", choices[i]}), &why));
        ck_assert_str_eq(devices->of_backend(rig.backend)->name, listed->name);
        rig_close(&rig);
    }
}

START_TEST(each_device_opens_by_index_and_by_part_of_its_name)
{
    const clf_devices_extension *devices = api->get_extension(CLF_EXTENSION_DEVICES);
    uint32_t count = 0;
    EXPECT_OK(devices->list(open_listed_device, &count, &why));
    ck_assert_uint_gt(count, 0);
}

START_TEST(an_option_overrides_the_environment)
{
    Rig rig;
    const char *set = getenv("CLFUSE_DEVICE");
    char *before = strdup(set ? set : "");
    setenv("CLFUSE_DEVICE", "abacus", 1);
    clf_status by_variable = rig_open(&rig, api, NULL, NULL);
    clf_status by_option = rig_open(&rig, api, OPTIONS({"device", "0"}), NULL);
    rig_close(&rig);
    setenv("CLFUSE_DEVICE", before, 1);
    free(before);
    ck_assert_int_eq(by_variable, CLF_NO_DEVICE);
    ck_assert_int_eq(by_option, CLF_OK);
}

START_TEST(an_unknown_extension_is_null)
{
    ck_assert_str_eq(api->id, "ClFuse");
    ck_assert_ptr_null(api->get_extension("clfuse.unknown"));
    ck_assert_ptr_null(api->get_extension(NULL));
}

TCase *option_tests(void)
{
    TCase *tests = tcase_create("options");
    tcase_add_loop_test(tests, a_bad_option_is_named, 0, COUNT_OF(refused));
    tcase_add_test(tests, the_last_of_a_key_wins);
    tcase_add_test(tests, a_config_may_be_absent_or_short);
    tcase_add_test(tests, each_device_opens_by_index_and_by_part_of_its_name);
    tcase_add_test(tests, an_option_overrides_the_environment);
    tcase_add_test(tests, an_unknown_extension_is_null);
    return tests;
}
