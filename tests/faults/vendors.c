// Devices as their vendors' drivers describe them: what is made of the answers.
#include "opencl/target/hardware.h"
#include "tests/faults/faults.h"

#include <stdlib.h>

enum { KIB = 1024, AMD = 0x1002, ARM = 0x13B5, INTEL = 0x8086, QUALCOMM = 0x5143 };

static Rig rig;

static void tear_down(void)
{
    if (rig.api) rig_close(&rig);
}

#define RUSTICL(device, ...)                                \
    {                                                       \
        "", device, .platform_name = "rusticl", __VA_ARGS__ \
    }

static const struct {
    Disguise disguise;
    const char *words;
} readings[] = {
    {RUSTICL("AMD Radeon RX 6700 XT (radeonsi, navi22)", .vendor_id = AMD), "schedule local"},
    {RUSTICL("Mesa Intel(R) Arc(tm) A770 Graphics (DG2)", .vendor_id = INTEL), "schedule local"},
    {RUSTICL("Mali-G610 (Panfrost)", .vendor_id = ARM), "schedule registers"},
    {RUSTICL("FD740", .vendor_id = QUALCOMM), "schedule registers"},
    {RUSTICL("V3D 7.1", .vendor_id = 0x14E4), "schedule registers"},
    {RUSTICL("Mesa Intel(R) Arc(tm) A770", .vendor_id = INTEL, .compute_units = 32), " 32 compute"},
    {{"", "Arc A770", .vendor_id = INTEL, .compute_units = 512, .intel_subslice_units = 16},
     " 32 compute"},
    {{"", "UHD Graphics 630", .vendor_id = INTEL, .compute_units = 23}, " 3 compute"},
    {{"no GPU", "Xeon", .vendor_id = INTEL, .compute_units = 16}, " 16 compute"},
};

START_TEST(answers_are_read_as_their_driver_means_them)
{
    layer.disguise = readings[_i].disguise;
    open_rig(&rig, NULL);
    EXPECT_WORDS(rig.log, readings[_i].words);
}

// As Clang has it, which refuses the built-ins on the others.
START_TEST(only_amd_chips_with_dot_products_claim_them)
{
    static const struct {
        const char *name;
        bool has_dots;
    } chips[] = {{"gfx803"},        {"gfx900:xnack-"}, {"gfx906", true}, {"gfx90a:xnack-", true},
                 {"gfx90c:xnack-"}, {"gfx942", true},  {"gfx1010"},      {"gfx1012", true},
                 {"gfx1013"},       {"gfx1036", true}, {"gfx1201", true}};
    for (size_t i = 0; i < COUNT_OF(chips); i++) {
        Hardware chip = {.kind = HARDWARE_GPU,
                         chips[i].name,
                         .platform_name = "",
                         .extensions = "",
                         .vendor_id = AMD};
        hardware_interpret(&chip);
        ck_assert_msg((chip.features >> FEATURE_DOTS & 1) == chips[i].has_dots, "%s", chip.name);
    }
}

// By their makers' figures for fp32, which are 29, 20, 13, 10, 8 and 5 TFLOP/s.
static const Disguise fastest_first[] = {
    {"", "RTX 4070", .nvidia_architecture = 89, .compute_units = 46, .megahertz = 2475},
    {"", "Arc A770", .vendor_id = INTEL, .compute_units = 512, .intel_subslice_units = 16,
     .megahertz = 2400},
    {"", "gfx1031", .vendor_id = AMD, .compute_units = 20, .megahertz = 2581},
    {"", "gfx900", .vendor_id = AMD, .compute_units = 56, .megahertz = 1471},
    {"", "Tesla T4", .nvidia_architecture = 75, .compute_units = 40, .megahertz = 1590},
    {"", "Arc A380", .vendor_id = INTEL, .compute_units = 128, .intel_subslice_units = 16,
     .megahertz = 2450},
};

static void expect_choice(const char *name)
{
    open_rig(&rig, OPTIONS({"schedule", "local"}));
    const clf_devices_extension *devices = rig.api->get_extension(CLF_EXTENSION_DEVICES);
    ck_assert_str_eq(devices->of_backend(rig.backend)->name, name);
}

START_TEST(the_faster_of_two_gpus_is_chosen)
{
    setenv("POCL_DEVICES", "basic pthread", 1);
    for (size_t i = 0; i < COUNT_OF(fastest_first); i++)
        for (size_t j = 0; j < COUNT_OF(fastest_first); j++) {
            if (rig.backend) rig_close(&rig);
            layer.disguise = fastest_first[i];
            layer.disguise.second = &fastest_first[j];
            expect_choice(fastest_first[i < j ? i : j].name);
        }
}

#define EMBEDDED(list)                                        \
    {                                                         \
        "", .profile = "EMBEDDED_PROFILE", .extensions = list \
    }

static const struct {
    Disguise disguise;
    const char *reason;
} unfit[] = {
    {{"", .denied = CL_DEVICE_AVAILABLE}, "is not available"},
    {{"", .denied = CL_DEVICE_COMPILER_AVAILABLE}, "no OpenCL C compiler"},
    {{"", .denied = CL_DEVICE_ENDIAN_LITTLE}, "big-endian"},
    {{"", .version = "OpenCL 1.1 Mesa 22.3.6"}, "older than OpenCL 1.2"},
    {{"", .language_version = "OpenCL C 1.1 "}, "older than OpenCL 1.2"},
    {{"", .floats = CL_FP_ROUND_TO_NEAREST}, "no infinities"},
    {{"", .floats = CL_FP_ROUND_TO_ZERO | CL_FP_INF_NAN}, "to the nearest"},
    {EMBEDDED("cl_khr_global_int32_base_atomics"), "no 64-bit integers"},
    {EMBEDDED("cles_khr_int64"), "no atomics"},
};

START_TEST(an_unfit_device_is_left_out_with_the_reason)
{
    setenv("POCL_DEVICES", "basic pthread", 1);
    layer.disguise = unfit[_i].disguise;
    EXPECT_FAILURE(rig_open(&rig, clf_backend_entry(), NULL, &why), CLF_NO_DEVICE,
                   unfit[_i].reason);
    layer.disguise.second = &(Disguise){.name = "a CPU"};
    expect_choice("a CPU");
    EXPECT_WORDS(rig.warnings, unfit[_i].reason);
}

// Rusticl calls a device embedded if it merely lacks images.
START_TEST(an_embedded_device_that_has_what_is_needed_is_used)
{
    layer.disguise = (Disguise)EMBEDDED("cl_khr_global_int32_base_atomics cles_khr_int64");
    open_rig(&rig, NULL);
    ck_assert_str_eq(rig.warnings, "");
}

static uint32_t add_attention(Sample *sample, int64_t heads, int64_t length, int64_t depth)
{
    Network *network = &sample->network;
    uint32_t queries = sample_input(sample, INFO(CLF_TYPE_FLOAT32, heads, length, depth));
    uint32_t keys = sample_input(sample, INFO(CLF_TYPE_FLOAT32, heads, depth, length));
    uint32_t values = sample_input(sample, INFO(CLF_TYPE_FLOAT32, heads, length, depth));
    uint32_t weights = NETWORK_LAYER(network, CLF_LAYER_SOFTMAX, DESCRIPTOR(softmax, 0.1f, -1),
                                     network_matmul(network, queries, keys));
    return network_matmul(network, weights, values);
}

// The local memory that the sample's attention declares. It must be one kernel.
static long attention_bytes(Sample *sample)
{
    static const char declaration[] = "local char pool[";
    Job job = {&rig, sample};
    EXPECT_OK(job_optimize(&job, &why));
    const clf_workload_report *report = job_report(&job);
    ck_assert_uint_eq(report->kernel_count, 1);
    const char *pool = strstr(report->kernels[0]->source, declaration);
    ck_assert_ptr_nonnull(pool);
    long bytes = strtol(pool + strlen(declaration), NULL, 10);
    job_close(&job);
    return bytes;
}

START_TEST(attention_on_tensor_cores_leaves_room_for_nvidias_driver)
{
    layer.disguise = (Disguise){"", .nvidia_architecture = 86, .probe_local_bytes = 1,
                                .local_bytes = 48 * KIB, .compute_units = 2};
    open_rig(&rig, OPTIONS({"schedule", "mma"}, {"precision", "fp16"}));
    for (int64_t depth = 16; depth <= 256; depth += 16) {
        Sample sample = sample_start();
        network_output(&sample.network, add_attention(&sample, 4, 256, depth));
        EXPECT_OK(clf_builder_graph(sample.network.builder, &sample.graph, &why));
        ck_assert_int_lt(attention_bytes(&sample), 48 * KIB);
        sample_release(&sample);
    }
}

// The device has just the local memory that the kernel would like.
START_TEST(attention_that_would_fill_nvidias_local_memory_runs_fused)
{
    Sample sample = sample_start();
    network_output(&sample.network, add_attention(&sample, 1, 64, 64));
    sample_finish(&sample);
    layer.disguise = (Disguise){"", .local_bytes = 48 * KIB};
    open_rig(&rig, NULL);
    long wanted = attention_bytes(&sample);
    rig_close(&rig);

    layer.disguise = (Disguise){"", .nvidia_architecture = 75, .local_bytes = (cl_ulong)wanted};
    open_rig(&rig, NULL);
    EXPECT_OK(rig_check(&rig, &sample, NULL, &why));
    ck_assert_str_eq(rig.warnings, "");
    ck_assert_int_lt(attention_bytes(&sample), wanted);
    sample_release(&sample);
}

// It is more than the one compute unit may do in a launch.
START_TEST(a_long_kernel_goes_in_pieces_under_a_watchdog)
{
    Sample sample = sample_start();
    uint32_t x = sample_input(&sample, INFO(CLF_TYPE_FLOAT32, 2100, 500));
    uint32_t y = sample_input(&sample, INFO(CLF_TYPE_FLOAT32, 500, 500));
    network_output(&sample.network, network_matmul(&sample.network, x, y));
    sample_finish(&sample);
    layer.disguise = (Disguise){"", "Mali-G52", .compute_units = 1};
    open_rig(&rig, OPTIONS({"schedule", "cache"})); // whose kernels take no offset
    EXPECT_OK(rig_check(&rig, &sample, NULL, &why));
    rig_close(&rig);
    open_rig(&rig, NULL);
    Job job = {&rig, &sample};
    EXPECT_OK(job_bind(&job, &why));
    *layer.trace = '\0';
    EXPECT_OK(job_check(&job, &why));
    EXPECT_WORDS(layer.trace, "clEnqueueNDRangeKernel clFlush clEnqueueNDRangeKernel");

    const clf_profiling_extension *profiling = rig.api->get_extension(CLF_EXTENSION_PROFILING);
    clf_kernel_time time = {0};
    EXPECT_OK(profiling->profile(job.execution, &time, 1, &why));
    ck_assert_uint_gt(time.duration_ns, 0);
    job_close(&job);
    sample_release(&sample);
}

TCase *vendor_tests(void)
{
    TCase *tests = fault_case("vendors");
    tcase_add_checked_fixture(tests, NULL, tear_down);
    tcase_add_loop_test(tests, answers_are_read_as_their_driver_means_them, 0, COUNT_OF(readings));
    tcase_add_test(tests, only_amd_chips_with_dot_products_claim_them);
    tcase_add_test(tests, the_faster_of_two_gpus_is_chosen);
    tcase_add_loop_test(tests, an_unfit_device_is_left_out_with_the_reason, 0, COUNT_OF(unfit));
    tcase_add_test(tests, an_embedded_device_that_has_what_is_needed_is_used);
    tcase_add_test(tests, attention_on_tensor_cores_leaves_room_for_nvidias_driver);
    tcase_add_test(tests, attention_that_would_fill_nvidias_local_memory_runs_fused);
    tcase_add_test(tests, a_long_kernel_goes_in_pieces_under_a_watchdog);
    return tests;
}
