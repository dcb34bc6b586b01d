// The cache of plans, on a CpuRef whose workloads are counted.
#include "tests/onnx/graphs.h"

#include "adapters/session/plans/plan_cache.h"

#include <pthread.h>
#include <stdatomic.h>

typedef struct {
    OnnxModel *model;
    clf_registry *registry;
    const clf_backend_api *reference;
    clf_backend_api counting;
    Session session;
    PlanCache cache;
    atomic_int created, alive, most_alive, mistakes;
    bool fails;
    struct {
        const clf_workload *workload;
        clf_tensor input;
    } workloads[64];
} Rig;

static Rig *current;

static const OnnxGraph rectified = {TENSORS(TENSOR("x", ONNX_FLOAT32, ANY, ANY)),
                                    TENSORS(UNDECLARED("y")), NODES(NODE("y", "Relu", "x"))};
static const OnnxGraph expanded = {
    TENSORS(TENSOR("x", ONNX_FLOAT32, 1), TENSOR("shape", ONNX_INT64, 1)), TENSORS(UNDECLARED("y")),
    NODES(NODE("y", "Expand", "x", "shape"))};

static clf_status prepare_workload(clf_workload *workload, clf_error *error)
{
    int alive = ++current->alive;
    if (current->fails) return FAIL(error, CLF_DEVICE_ERROR, "the planner failed");
    current->created++;
    if (alive > current->most_alive) current->most_alive = alive;
    return current->reference->prepare_workload(workload, error);
}

static void destroy_workload(clf_workload *workload)
{
    current->alive--;
    current->reference->destroy_workload(workload);
}

// Stands for a backend whose kernels serve one class of sizes: values that share their top bit.
static clf_status resize_in_class(const clf_workload *workload, const int64_t *values,
                                  uint32_t count, clf_error *reason)
{
    int slot = 0;
    while (current->workloads[slot].workload != workload) slot++;
    const clf_tensor *input = &current->workloads[slot].input;
    for (uint32_t axis = 0; axis < input->info.rank; axis++) {
        int64_t example = input->info.shape[axis], value = values[input->symbols[axis]];
        if (input->symbols[axis] && (example ^ value) > (example & value))
            return FAIL(reason, CLF_UNSUPPORTED, "another class");
    }
    return current->reference->can_resize(workload, values, count, reason);
}

static void note_workload(void *model, const Placement *placement)
{
    (void)model;
    if (current->fails) return;
    const clf_workload *workload = placement->steps.items[0].workload;
    int slot = 0;
    while (current->workloads[slot].workload && current->workloads[slot].workload != workload)
        slot++;
    current->workloads[slot].workload = workload;
    current->workloads[slot].input = *placement->graph->tensors[placement->inputs.items[0]];
}

static clf_status lower(void *model, const RunInput *inputs, LoweredGraph *out_lowered,
                        clf_error *error)
{
    return onnx_lower(model, inputs, (OnnxListener){0}, out_lowered, error);
}

static void open_rig(Rig *rig, const OnnxGraph *graph, size_t capacity)
{
    *rig = (Rig){.session = {.plan_limit = capacity, .host_falls_back = true}};
    current = rig;
    ASSERT_OK(clf_registry_create(NULL, 0, &rig->registry, &error));
    const clf_plugin *plugin = clf_registry_find(rig->registry, "CpuRef", NULL);
    ck_assert_ptr_nonnull(plugin);
    rig->reference = plugin->api;
    rig->counting = *plugin->api;
    rig->counting.prepare_workload = prepare_workload;
    rig->counting.destroy_workload = destroy_workload;
    ASSERT_OK(
        session_add_backend(&rig->session, &(clf_plugin){.api = &rig->counting}, NULL, &error));
    ASSERT_OK(onnx_model_create(graph, &rig->model, &error));
    ModelSource source = {graph->inputs.count, lower, .context = rig->model};
    rig->cache = plan_cache_start(&rig->session, source);
}

static void open_rig_with_classes(Rig *rig, const OnnxGraph *graph, size_t capacity)
{
    open_rig(rig, graph, capacity);
    rig->counting.can_resize = resize_in_class;
    rig->cache.source.placed = note_workload;
}

static void open_rig_of_abi_1_0(Rig *rig, const OnnxGraph *graph, size_t capacity)
{
    open_rig(rig, graph, capacity);
    rig->counting.size = offsetof(clf_backend_api, can_resize);
}

static void close_rig(Rig *rig)
{
    plan_cache_clear(&rig->cache);
    onnx_model_destroy(rig->model);
    session_close(&rig->session);
    clf_registry_destroy(rig->registry);
    current = NULL;
    ck_assert_int_eq(rig->alive, 0);
}

static clf_tensor_info output_of(const PlanLoan *plan)
{
    const Placement *placement = &plan->executable->placement;
    const clf_tensor *output = placement->graph->tensors[placement->outputs.items[0]];
    clf_tensor_info info = output->info;
    for (uint32_t axis = 0; axis < info.rank; axis++)
        if (output->symbols[axis]) info.shape[axis] = plan->values[output->symbols[axis]];
    return info;
}

static RunInput matrix(int64_t rows, int64_t columns)
{
    return (RunInput){{CLF_TYPE_FLOAT32, 2, .shape = {rows, columns}}};
}

static clf_tensor_info output_for(Rig *rig, const RunInput *inputs)
{
    PlanLoan *plan;
    ASSERT_OK(plan_cache_acquire(&rig->cache, inputs, &plan, &error));
    clf_tensor_info info = output_of(plan);
    plan_cache_release(&rig->cache, plan);
    return info;
}

static clf_tensor_info use(Rig *rig, int64_t rows, int64_t columns)
{
    RunInput input = matrix(rows, columns);
    return output_for(rig, &input);
}

START_TEST(the_least_recently_used_plan_goes)
{
    Rig rig;
    open_rig_of_abi_1_0(&rig, &rectified, 2);
    const int64_t lengths[] = {1, 2, 1, 3, 1, 2}, created[] = {1, 2, 2, 3, 3, 4};
    for (size_t i = 0; i < COUNT_OF(lengths); i++) {
        ck_assert_int_eq(use(&rig, 1, lengths[i]).shape[1], lengths[i]);
        ck_assert_int_eq(rig.created, created[i]);
    }
    ck_assert_int_eq(rig.alive, 2);
    ck_assert_int_eq(rig.most_alive, 3);
    close_rig(&rig);
}

START_TEST(an_extent_varies_once_it_has_had_two_values)
{
    Rig rig;
    open_rig(&rig, &rectified, 1);
    ck_assert_uint_eq(use(&rig, 2, 5).varying, 0);
    ck_assert_uint_eq(use(&rig, 2, 6).varying, 2);
    ck_assert_uint_eq(use(&rig, 2, 5).varying, 2);
    ck_assert_uint_eq(use(&rig, 3, 5).varying, 3);
    close_rig(&rig);
}

typedef struct {
    int64_t rows, columns;
    int created; // plans so far
    uint32_t varying;
} Use;

static void use_all(Rig *rig, const Use *uses, size_t count)
{
    for (const Use *each = uses; each < uses + count; each++) {
        clf_tensor_info output = use(rig, each->rows, each->columns);
        ck_assert_int_eq(output.shape[0], each->rows);
        ck_assert_int_eq(output.shape[1], each->columns);
        ck_assert_int_eq(rig->created, each->created);
        ck_assert_uint_eq(output.varying, each->varying);
    }
    close_rig(rig);
}
#define USE_ALL(rig, ...) use_all(rig, LIST(Use, __VA_ARGS__), COUNT_OF(LIST(Use, __VA_ARGS__)))

START_TEST(one_plan_serves_every_length_but_the_first_and_0_and_1)
{
    Rig rig;
    open_rig(&rig, &rectified, 8);
    USE_ALL(&rig, {3, 5, 1, 0}, {3, 6, 2, 2}, {3, 2, 2, 2}, {3, 70000, 2, 2}, {3, 5, 2, 0},
            {3, 1, 3, 0}, {3, 0, 4, 0}, {3, 3, 4, 2});
}

START_TEST(extents_share_a_symbol_while_they_are_equal)
{
    Rig rig;
    open_rig(&rig, &rectified, 8);
    USE_ALL(&rig, {1, 1, 1, 0}, {4, 4, 2, 3}, {9, 9, 2, 3}, {9, 4, 3, 3}, {5, 7, 3, 3},
            {6, 6, 3, 3});
}

START_TEST(a_backend_may_ask_for_another_plan)
{
    Rig rig;
    open_rig_with_classes(&rig, &rectified, 8);
    USE_ALL(&rig, {3, 5, 1, 0}, {3, 6, 2, 2}, {3, 7, 2, 2}, {3, 8, 3, 2}, {3, 15, 3, 2},
            {3, 4, 3, 2});
}

// With today's marks, both extents would vary, and need other programs.
START_TEST(an_evicted_plan_is_made_again_as_it_was)
{
    Rig rig;
    open_rig_with_classes(&rig, &rectified, 1);
    USE_ALL(&rig, {3, 50, 1, 0}, {3, 6, 2, 2}, {3, 4, 2, 2}, {9, 20, 3, 3}, {3, 50, 4, 0},
            {3, 4, 5, 2}, {3, 6, 5, 2}, {9, 20, 6, 3}, {3, 50, 7, 0});
}

START_TEST(values_that_decide_shapes_are_part_of_the_key)
{
    Rig rig;
    open_rig(&rig, &expanded, 4);
    float x = 0;
    int64_t length = 3;
    RunInput inputs[] = {{{CLF_TYPE_FLOAT32, 1, .shape = {1}}, &x},
                         {{CLF_TYPE_INT64, 1, .shape = {1}}, &length, .decides_shapes = true}};
    ck_assert_uint_eq(output_for(&rig, inputs).varying, 0);
    x = 1;
    ck_assert_int_eq(output_for(&rig, inputs).shape[0], 3);
    ck_assert_int_eq(rig.created, 1);
    length = 4;
    clf_tensor_info output = output_for(&rig, inputs);
    ck_assert_int_eq(output.shape[0], 4);
    ck_assert_uint_eq(output.varying, 1);
    length = 40;
    ck_assert_int_eq(output_for(&rig, inputs).shape[0], 40);
    ck_assert_int_eq(rig.created, 2);
    close_rig(&rig);
}

START_TEST(a_plan_on_loan_outlives_its_eviction)
{
    Rig rig;
    open_rig(&rig, &rectified, 1);
    RunInput input = matrix(1, 7);
    PlanLoan *plan;
    ASSERT_OK(plan_cache_acquire(&rig.cache, &input, &plan, &error));
    use(&rig, 1, 8);
    ck_assert_int_eq(rig.alive, 2);
    ck_assert_int_eq(output_of(plan).shape[1], 7);
    plan_cache_release(&rig.cache, plan);
    ck_assert_int_eq(rig.alive, 1);
    close_rig(&rig);
}

START_TEST(a_failure_leaves_no_trace)
{
    Rig rig;
    open_rig(&rig, &rectified, 2);
    use(&rig, 1, 1);
    PlanLoan *plan;
    RunInput input = matrix(9, 1);
    rig.fails = true;
    ASSERT_FAILS(plan_cache_acquire(&rig.cache, &input, &plan, &error), CLF_DEVICE_ERROR,
                 "planner failed");
    rig.fails = false;
    input.info.rank = CLF_MAX_RANK + 1;
    ASSERT_FAILS(plan_cache_acquire(&rig.cache, &input, &plan, &error), CLF_UNSUPPORTED, "rank 9");
    ck_assert_uint_eq(use(&rig, 1, 2).varying, 2);
    ck_assert_int_eq(use(&rig, 9, 1).shape[0], 9);
    close_rig(&rig);
}

enum { THREADS = 4, LENGTHS = 6 };

static void *use_every_length(void *context)
{
    Rig *rig = context;
    for (int64_t turn = 0; turn < 600; turn++) {
        RunInput input = matrix(1, turn % LENGTHS);
        PlanLoan *plan;
        if (plan_cache_acquire(&rig->cache, &input, &plan, NULL) != CLF_OK) {
            rig->mistakes++;
            continue;
        }
        rig->mistakes += output_of(plan).shape[1] != turn % LENGTHS;
        plan_cache_release(&rig->cache, plan);
    }
    return NULL;
}

START_TEST(threads_share_plans)
{
    Rig rig;
    size_t capacity = _i == 1 ? LENGTHS : 2;
    (_i == 2 ? open_rig : open_rig_of_abi_1_0)(&rig, &rectified, capacity);
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        ck_assert(!pthread_create(&threads[i], NULL, use_every_length, &rig));
    for (int i = 0; i < THREADS; i++) pthread_join(threads[i], NULL);
    ck_assert_int_eq(rig.mistakes, 0);
    ck_assert_int_eq(rig.alive, capacity);
    if (capacity == LENGTHS) ck_assert_int_eq(rig.created, LENGTHS);
    close_rig(&rig);
}

TCase *plan_cache_cases(void)
{
    TCase *cases = tcase_create("plan cache");
    tcase_add_test(cases, the_least_recently_used_plan_goes);
    tcase_add_test(cases, an_extent_varies_once_it_has_had_two_values);
    tcase_add_test(cases, one_plan_serves_every_length_but_the_first_and_0_and_1);
    tcase_add_test(cases, extents_share_a_symbol_while_they_are_equal);
    tcase_add_test(cases, a_backend_may_ask_for_another_plan);
    tcase_add_test(cases, an_evicted_plan_is_made_again_as_it_was);
    tcase_add_test(cases, values_that_decide_shapes_are_part_of_the_key);
    tcase_add_test(cases, a_plan_on_loan_outlives_its_eviction);
    tcase_add_test(cases, a_failure_leaves_no_trace);
    tcase_add_loop_test(cases, threads_share_plans, 0, 3);
    return cases;
}
