// Plans for graphs of extreme shapes, and for devices that need not be here.
#include "host-stub/verify/networks/network.h"
#include "opencl/target/schedules.h"
#include "tests/compiler/planning.h"
#include "tests/support/suite.h"

#include <pthread.h>
#include <regex.h>

#define FLOATS(...) INFO(CLF_TYPE_FLOAT32, __VA_ARGS__)
#define BINARY(operation, x, y) network_binary(&network, CLF_BINARY_##operation, x, y)
#define LAYER(type, ...) NETWORK_LAYER(&network, CLF_LAYER_##type, __VA_ARGS__)

// The least that OpenCL promises of arguments and local memory.
static const Target small_gpu = {SCHEDULE_LOCAL,          .fusion = true,
                                 .compute_units = 8,      .vector_width = 1,
                                 .max_group_size = 256,   .max_argument_bytes = 1024,
                                 .local_bytes = 32 << 10, .max_allocation_bytes = 1 << 30};

static const Target pocl = {SCHEDULE_CACHE,
                            .fusion = true,
                            .chaining = true,
                            .threads_can_yield = true,
                            .compute_units = 8,
                            .vector_width = 8,
                            .max_group_size = 1024,
                            .max_argument_bytes = 1024,
                            .max_allocation_bytes = 1 << 30};

static const Target hopper = {SCHEDULE_WGMMA,           PRECISION_FP16,
                              .fusion = true,           .chaining = true,
                              .compute_units = 132,     .vector_width = 1,
                              .max_group_size = 1024,   .max_argument_bytes = 4096,
                              .local_bytes = 226 << 10, .max_allocation_bytes = 1 << 30};

static Network network;

static uint32_t input(clf_tensor_info info) { return network_input(&network, (Tensor){info}); }

static uint32_t filled(clf_tensor_info info, double value)
{
    return network_constant(&network, TENSOR_OF(&network.arena, info, value));
}

static uint32_t negate(uint32_t x) { return network_unary(&network, CLF_UNARY_NEG, x); }

static const Plan *plan_for(const Target *limits)
{
    Target target = *limits;
    target_set_schedule(&target, limits->schedule);
    return plan_network(&network, &target);
}

static uint32_t join(const uint32_t *pieces, uint32_t count)
{
    return network_layer(&network, CLF_LAYER_CONCAT, DESCRIPTOR(axis, 0), pieces, count);
}

static uint32_t square(void) { return input(FLOATS(32, 32)); }

// Each negation is stored, though it has only one reader.
static uint32_t fan_out_to_products(void)
{
    uint32_t x = negate(square()), weights = square();
    for (int i = 0; i < 100; i++)
        network_output(&network, network_matmul(&network, negate(x), weights));
    return x;
}

static uint32_t concat_of_varying_pieces(void)
{
    uint32_t pieces[100];
    for (uint32_t i = 0; i < COUNT_OF(pieces); i++) {
        clf_tensor_info info = FLOATS(2 + i, 3);
        info.varying = 1;
        pieces[i] = input(info);
    }
    return join(pieces, COUNT_OF(pieces));
}

static uint32_t reductions_across_rows_of_halves(void)
{
    uint32_t x = input(INFO(CLF_TYPE_FLOAT16, 4096, 8));
    for (int i = 0; i < 2; i++) x = LAYER(SOFTMAX, DESCRIPTOR(softmax, 1, 0), x);
    return x;
}

// Blocks of five products, which differ in their widths and each have a bias.
static uint32_t products(int count)
{
    uint32_t x = input(FLOATS(4, 8));
    for (int i = 0; i < count; i++) {
        int64_t from = 8 + i % 5, to = 8 + (i + 1) % 5;
        x = BINARY(ADD, network_matmul(&network, x, filled(FLOATS(from, to), i)),
                   filled(FLOATS(to), i));
    }
    return x;
}

static uint32_t sixty_products(void) { return products(60); }

static uint32_t (*const greedy_networks[])(void) = {sixty_products, fan_out_to_products,
                                                    concat_of_varying_pieces,
                                                    reductions_across_rows_of_halves};

// Read from the source, as a driver would. Each buffer's offset is a parameter of its own there.
static int64_t declared_bytes(const char *source)
{
    int64_t bytes = 0;
    const char *at = strstr(strstr(source, "kernel __attribute__"), "\nvoid "),
               *end = strchr(at, ')');
    for (size_t length; at < end; at += length + 1) {
        length = strcspn(at, ",)");
        bytes += memchr(at, '*', length) || memmem(at, length, "long ", 5) ? 8 : 4;
    }
    return bytes;
}

static void check_limits(const Target *target)
{
    const Plan *plan = plan_for(target);
    ck_assert_uint_gt(plan->launches.count, 0);
    for (size_t i = 0; i < plan->launches.count; i++) {
        const Code *code = &plan->launches.items[i].code;
        ck_assert_int_le(declared_bytes(code->text), target->max_argument_bytes);
        ck_assert_int_le(code->link.local_bytes, target->local_bytes);
    }
}

START_TEST(kernels_keep_within_the_devices_limits)
{
    network = network_start();
    network_output(&network, greedy_networks[_i]());
    check_limits(&small_gpu);
    check_limits(&pocl);
    network_release(&network);
}
END_TEST

// Only NVIDIA's kernels prefetch what their epilogues read.
START_TEST(a_load_that_the_product_decides_is_not_prefetched)
{
    Target target = small_gpu;
    target.schedule = SCHEDULE_MMA;
    bool is_decided = _i;
    network = network_start();
    uint32_t product = network_matmul(&network, square(), square()), zero = filled(FLOATS(1), 0);
    network_output(&network, is_decided
                                 ? LAYER(SELECT, NULL, BINARY(LESS, product, zero), square(), zero)
                                 : BINARY(ADD, product, square()));
    const Plan *plan = plan_for(&target);
    ck_assert_uint_eq(plan->launches.count, 1);
    ck_assert_int_eq(strstr(plan->launches.items[0].code.text, "PREFETCH") == NULL, is_decided);
    network_release(&network);
}
END_TEST

static uint32_t attention(int64_t heads, int64_t queries, int64_t keys, int64_t width)
{
    uint32_t scores = network_matmul(&network, input(FLOATS(heads, queries, width)),
                                     input(FLOATS(heads, width, keys)));
    uint32_t weights = LAYER(SOFTMAX, DESCRIPTOR(softmax, 1, -1), scores);
    return network_matmul(&network, weights, input(FLOATS(heads, keys, width)));
}

static const struct {
    int64_t heads, queries, keys, width;
    bool takes_wgmma;
} attentions[] = {{12, 128, 128, 64, false}, {384, 128, 128, 64, true},
                  {12, 197, 197, 64, true},  {384, 16, 512, 64, false},
                  {384, 512, 512, 80, true}, {384, 512, 512, 160, false}};

START_TEST(plenty_of_narrow_attention_takes_wgmma)
{
    network = network_start();
    network_output(&network, attention(attentions[_i].heads, attentions[_i].queries,
                                       attentions[_i].keys, attentions[_i].width));
    const Code *code = &plan_for(&hopper)->kernels.items[0].code;
    ck_assert_ptr_nonnull(strstr(code->description, attentions[_i].takes_wgmma ? "attention, wgmma"
                                                                               : "attention, mma"));
    network_release(&network);
}
END_TEST

START_TEST(a_wide_head_leaves_wgmma_where_a_warpgroups_queries_do_not_fit)
{
    Target small = hopper;
    small.local_bytes = 32 << 10;
    small.schedule = SCHEDULE_WGMMA_EMULATED;
    network = network_start();
    network_output(&network, attention(2, 70, 150, 128));
    ck_assert_ptr_nonnull(
        strstr(plan_for(&small)->kernels.items[0].code.description, "attention, mma"));
    network_release(&network);
}
END_TEST

START_TEST(only_short_attention_is_chained)
{
    bool is_long = _i;
    int64_t length = is_long ? 1500 : 128;
    network = network_start();
    uint32_t x = attention(6, length, length, 64);
    network_output(&network, network_matmul(&network, x, filled(FLOATS(64, 64), 1)));
    const Plan *plan = plan_for(&hopper);
    ck_assert_uint_eq(plan->kernels.count, 2);
    ck_assert_uint_eq(plan->launches.count, 1 + is_long);
    network_release(&network);
}
END_TEST

// Twelve blocks of two products.
START_TEST(a_gpu_takes_light_blocks_several_at_a_time)
{
    bool is_light = _i;
    int64_t rows = is_light ? 64 : 512;
    network = network_start();
    uint32_t x = network_input(&network, (Tensor){INFO(CLF_TYPE_FLOAT16, rows, 256)});
    for (int i = 0; i < 24; i++)
        x = network_matmul(&network, x,
                           filled(INFO(CLF_TYPE_FLOAT16, 256 << i % 2, 512 >> i % 2), i));
    network_output(&network, x);
    const Plan *plan = plan_for(&hopper);
    ck_assert_uint_eq(plan->kernels.count, 24);
    ck_assert_uint_eq(plan->launches.count, is_light ? 4 : 12);
    network_release(&network);
}
END_TEST

// No CPU driver shows a chain that hangs, nor a load that moved before its link's wait.
START_TEST(a_gpus_links_go_by_tickets_and_do_not_restrict_what_they_read)
{
    network = network_start();
    uint32_t x = input(FLOATS(8, 4096));
    x = network_matmul(&network, x, filled(FLOATS(4096, 32), 1));
    network_output(&network, network_matmul(&network, x, square()));
    const Plan *plan = plan_for(&hopper);
    ck_assert_uint_eq(plan->launches.count, 1);
    const char *source = plan->launches.items[0].code.text;
    ck_assert_ptr_nonnull(strstr(source, "int group = take_ticket("));
    for (const char *at = source; (at = strstr(at, "global const ")); at++)
        ck_assert(!memmem(at, strcspn(at, ",\n"), "restrict", strlen("restrict")));
    network_release(&network);
}
END_TEST

// The second product reads one half of the concat's buffer, and writes the other.
START_TEST(a_link_does_not_restrict_a_buffer_that_it_both_reads_and_writes)
{
    network = network_start();
    uint32_t halves[2] = {network_matmul(&network, square(), square())};
    halves[1] = network_matmul(&network, halves[0], square());
    network_output(&network, network_matmul(&network, join(halves, 2), square()));
    const Plan *plan = plan_for(&hopper);
    ck_assert_uint_eq(plan->kernels.count, 3);
    for (size_t i = 0; i < 2; i++) {
        const LinkCode *link = &plan->kernels.items[i].code.link;
        ck_assert_int_eq(memmem(link->text, link->length, "restrict", strlen("restrict")) != NULL,
                         i == 0);
    }
    network_release(&network);
}
END_TEST

// PoCL miscompiles a division by a variable, and C leaves a pointer before its buffer undefined.
START_TEST(a_padded_image_of_any_size_needs_no_division_and_no_stray_pointer)
{
    const Target *targets[] = {&pocl, &small_gpu, &hopper};
    clf_tensor_info image = FLOATS(2, 3, 20, 21);
    image.varying = 1 << 0 | 1 << 2 | 1 << 3;
    network = network_start();
    network_output(&network, LAYER(CONVOLUTION_2D,
                                   DESCRIPTOR(convolution, CLF_LAYOUT_NCHW, .stride = {1, 1},
                                              .pad_before = {1, 1}, .pad_after = {1, 1}),
                                   input(image), filled(FLOATS(8, 3, 3, 3), 1)));
    const char *source = plan_for(targets[_i])->kernels.items[0].code.text;
    regex_t forbidden;
    ck_assert(
        !regcomp(&forbidden, " [/%] [a-z]|buffer[0-9]+( [+] [a-z0-9]+)* [+] [(]-", REG_EXTENDED));
    ck_assert_int_eq(regexec(&forbidden, source, 0, NULL, 0), REG_NOMATCH);
    ck_assert_ptr_nonnull(strstr(source, "index_quotient_"));
    regfree(&forbidden);
    network_release(&network);
}
END_TEST

START_TEST(a_cpu_compiles_one_chain_for_a_block_that_repeats)
{
    network = network_start();
    network_output(&network, products(105));
    Target roomy = pocl;
    roomy.max_argument_bytes = 8192;
    const Plan *plan = plan_for(&roomy);
    ck_assert_uint_eq(plan->kernels.count, 105);
    ck_assert_uint_eq(plan->launches.count, 3);
    for (size_t i = 1; i < plan->launches.count; i++)
        ck_assert_str_eq(plan->launches.items[i].code.name, plan->launches.items[0].code.name);

    Target other_cpu = pocl;
    other_cpu.threads_can_yield = false;
    ck_assert_uint_eq(plan_for(&other_cpu)->launches.count, 105);
    network_release(&network);
}
END_TEST

START_TEST(a_cpu_copies_rows_that_would_evict_each_other)
{
    bool collide = _i;
    int64_t depth = collide ? 1024 : 1040;
    Target avx512 = pocl;
    avx512.vector_width = 16;
    network = network_start();
    network_output(&network, network_matmul(&network, input(FLOATS(196, depth)),
                                            filled(FLOATS(depth, 256), 1)));
    const char *source = plan_for(&avx512)->kernels.items[0].code.text;
    ck_assert_int_eq(strstr(source, " left[") != NULL, collide);
    network_release(&network);
}
END_TEST

static const struct {
    const Target *target;
    int64_t inputs, outputs;
    uint32_t groups, stride;
    const char *schedule, *source; // what each of the two holds
} convolutions[] = {
    {&pocl, 1, 8, 1, 1, "vector", ""},
    {&small_gpu, 1, 8, 1, 1, "window", ""},
    {&small_gpu, 1, 64, 1, 1, "fma", ""},
    {&pocl, 64, 64, 32, 1, "window", ""},
    {&hopper, 64, 64, 32, 2, "mma", "copy_chunk_or_zeros(tiles"},
    {&hopper, 64, 64, 1, 1, "3 taps", ""},
    {&hopper, 58, 64, 1, 2, "mma", "copy_bytes(tiles"},
};

START_TEST(a_convolution_takes_the_kernel_that_suits_it)
{
    int64_t inputs = convolutions[_i].inputs;
    uint32_t groups = convolutions[_i].groups, stride = convolutions[_i].stride;
    network = network_start();
    network_output(&network,
                   LAYER(CONVOLUTION_2D,
                         DESCRIPTOR(convolution, CLF_LAYOUT_NHWC, false, groups, {stride, stride},
                                    {1, 1}, {1, 1}),
                         negate(input(FLOATS(8, 64, 64, inputs))),
                         filled(FLOATS(convolutions[_i].outputs, 3, 3, inputs / groups), 1)));
    const Plan *plan = plan_for(convolutions[_i].target);
    ck_assert_uint_eq(plan->kernels.count, 2);
    const Code *code = &plan->kernels.items[1].code;
    ck_assert_msg(strstr(code->description, convolutions[_i].schedule), "%s", code->description);
    ck_assert_ptr_nonnull(strstr(code->text, convolutions[_i].source));
    network_release(&network);
}
END_TEST

START_TEST(a_large_transpose_goes_by_tiles)
{
    network = network_start();
    network_output(&network,
                   LAYER(TRANSPOSE, DESCRIPTOR(transpose, {2, 1, 0}), input(FLOATS(70, 62, 53))));
    ck_assert_ptr_nonnull(strstr(plan_for(&hopper)->kernels.items[0].code.description, "tiles"));
    network_release(&network);
}
END_TEST

START_TEST(a_long_normalization_reads_its_image_twice)
{
    network = network_start();
    clf_tensor_info image = FLOATS(1, 128, 256, 256);
    uint32_t groups =
        network_to_shape(&network, CLF_LAYER_RESHAPE, input(image), FLOATS(1, 32, 4L * 256 * 256));
    network_output(&network,
                   LAYER(NORMALIZATION,
                         DESCRIPTOR(normalization, CLF_NORMALIZATION_MEAN_VARIANCE, 1u << 2, 1e-5f),
                         groups));
    const Plan *plan = plan_for(&hopper);
    double bytes = 0;
    for (size_t i = 0; i < plan->kernels.count; i++) bytes += (double)plan->kernels.items[i].bytes;
    ck_assert_double_eq_tol(bytes / (double)(clf_tensor_elements(&image) * sizeof(float)), 3,
                            0.1); // and stores it
    network_release(&network);
}
END_TEST

START_TEST(repeated_layers_share_their_code_but_not_their_buffers)
{
    network = network_start();
    uint32_t x = square();
    for (int i = 0; i < 3; i++) x = network_matmul(&network, x, filled(FLOATS(32, 32), i));
    // It differs only in reading one tensor twice.
    network_output(&network, network_matmul(&network, x, x));
    const Plan *plan = plan_for(&small_gpu);
    ck_assert_uint_eq(plan->launches.count, 4);
    const Code *second = &plan->launches.items[1].code, *third = &plan->launches.items[2].code;
    ck_assert_ptr_eq(second->text, third->text);
    ck_assert_uint_eq(second->arguments.count, 3);
    for (size_t i = 0; i < second->arguments.count; i++)
        ck_assert_uint_ne(second->arguments.items[i].buffer, third->arguments.items[i].buffer);
    ck_assert_uint_eq(plan->launches.items[3].code.arguments.count, 2);
    network_release(&network);
}
END_TEST

// The direction is the one argument that is no buffer: the place of the first work-group.
START_TEST(large_kernels_change_direction_but_not_their_source)
{
    bool is_large = _i;
    network = network_start();
    uint32_t x = input(FLOATS(is_large ? 1 << 16 : 1 << 10, 64));
    for (int i = 0; i < 4; i++) x = network_matmul(&network, x, filled(FLOATS(64, 64), i));
    network_output(&network, x);
    const Plan *plan = plan_for(&small_gpu);
    for (size_t i = 0; i < 4; i++) {
        const Code *code = &plan->launches.items[i].code;
        int64_t last = code->groups.value - 1;
        ck_assert_str_eq(code->name, plan->launches.items[0].code.name);
        ck_assert_uint_eq(code->arguments.count, 3 + is_large);
        if (is_large) ck_assert_int_eq(code->arguments.items[0].value.value, i % 2 ? last : 0);
    }
    network_release(&network);
}
END_TEST

// No two of these reshapes cancel, so each index holds the one before it several times.
static uint32_t shuffles_before_a_product(void)
{
    clf_tensor_info info = FLOATS(6, 35, 8);
    uint32_t x = input(info);
    for (int i = 0; i < 200; i++)
        x = network_to_shape(&network, CLF_LAYER_RESHAPE,
                             LAYER(TRANSPOSE, DESCRIPTOR(transpose, {2, 1, 0}), x), info);
    return network_matmul(&network, x, filled(FLOATS(8, 8), 1));
}

static uint32_t arithmetic_among_many_views(void)
{
    uint32_t x = square();
    for (int i = 0; i < 10000; i++)
        x = i % 110 ? LAYER(TRANSPOSE, DESCRIPTOR(transpose, {1, 0}), x) : negate(x);
    return x;
}

static uint32_t concats_inside_each_other(void)
{
    uint32_t first = square(), x = first;
    for (int i = 0; i < 10000; i++) x = join((uint32_t[]){negate(first), x}, 2);
    return network_matmul(&network, x, square());
}

static uint32_t (*const deep_networks[])(void) = {
    shuffles_before_a_product, arithmetic_among_many_views, concats_inside_each_other};

static void *plan_on_thread(void *out_plan)
{
    *(const Plan **)out_plan = plan_for(&small_gpu);
    return NULL;
}

// A host's worker threads may have little stack. Work that grows too fast runs into the timeout.
START_TEST(a_deep_network_is_planned_on_a_small_stack)
{
    network = network_start();
    network_output(&network, deep_networks[_i]());
    const Plan *plan = NULL;
    pthread_t thread;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    ck_assert_int_eq(pthread_attr_setstacksize(&attributes, 512 << 10), 0);
    ck_assert_int_eq(pthread_create(&thread, &attributes, plan_on_thread, &plan), 0);
    pthread_join(thread, NULL);
    pthread_attr_destroy(&attributes);
    ck_assert_uint_gt(plan->launches.count, 0);
    network_release(&network);
}
END_TEST

TEST_MAIN(FOR_EACH(kernels_keep_within_the_devices_limits, greedy_networks),
          TIMES(a_load_that_the_product_decides_is_not_prefetched, 2),
          FOR_EACH(plenty_of_narrow_attention_takes_wgmma, attentions),
          ONCE(a_wide_head_leaves_wgmma_where_a_warpgroups_queries_do_not_fit),
          TIMES(a_gpu_takes_light_blocks_several_at_a_time, 2),
          TIMES(only_short_attention_is_chained, 2),
          ONCE(a_gpus_links_go_by_tickets_and_do_not_restrict_what_they_read),
          ONCE(a_link_does_not_restrict_a_buffer_that_it_both_reads_and_writes),
          TIMES(a_padded_image_of_any_size_needs_no_division_and_no_stray_pointer, 3),
          ONCE(a_cpu_compiles_one_chain_for_a_block_that_repeats),
          TIMES(a_cpu_copies_rows_that_would_evict_each_other, 2),
          FOR_EACH(a_convolution_takes_the_kernel_that_suits_it, convolutions),
          ONCE(a_large_transpose_goes_by_tiles), ONCE(a_long_normalization_reads_its_image_twice),
          TIMES(large_kernels_change_direction_but_not_their_source, 2),
          ONCE(repeated_layers_share_their_code_but_not_their_buffers),
          FOR_EACH(a_deep_network_is_planned_on_a_small_stack, deep_networks))
