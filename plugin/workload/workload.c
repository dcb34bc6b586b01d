#include "plugin/workload/workload.h"

#include "base/numbers.h"
#include "opencl/target/schedules.h"
#include "plugin/backend/block.h"
#include "plugin/passes/planner.h"
#include "plugin/workload/plan_copy.h"

#include <inttypes.h>
#include <stdlib.h>

int64_t plan_weight_bytes(const Plan *plan)
{
    int64_t total = 0;
    for (size_t i = 0; i < plan->buffers.count; i++)
        if (is_weight(&plan->buffers.items[i])) total += plan->buffers.items[i].bytes.value;
    return total;
}

// The support query saw only the graph's own inputs, outputs and constants, one by one.
static clf_status check_fit(const clf_workload *workload, const Plan *plan, clf_error *error)
{
    const Hardware *hardware = &workload->backend->device.hardware;
    const clf_graph *graph = workload->subgraph->graph;
    for (size_t i = 0; i < plan->buffers.count; i++) {
        const PlanBuffer *buffer = &plan->buffers.items[i];
        if ((uint64_t)buffer->bytes.value <= hardware->max_allocation_bytes) continue;
        return FAIL(error, CLF_UNSUPPORTED,
                    "layer '%.200s' needs a buffer of %" PRId64 " bytes, which does not fit: %s "
                    "allocates at most %" PRIu64 " at once",
                    buffer->layer < graph->layer_count ? graph->layers[buffer->layer]->name : "",
                    buffer->bytes.value, hardware->name, (uint64_t)hardware->max_allocation_bytes);
    }
    int64_t total = plan_weight_bytes(plan) + plan->scratch_bytes;
    if ((uint64_t)total <= hardware->memory_bytes) return CLF_OK;
    return FAIL(error, CLF_UNSUPPORTED,
                "weights and scratch of %" PRId64 " bytes do not fit: %s has %" PRIu64, total,
                hardware->name, (uint64_t)hardware->memory_bytes);
}

// A failure leaves the earlier plan in place.
static clf_status replan(clf_workload *workload, const Target *target, clf_error *error)
{
    Target limited = *target;
    if (workload->backend->options.guard) limited.max_allocation_bytes -= BLOCK_GUARD_OVERHEAD;
    const clf_graph *graph = workload->subgraph->graph;
    Arena planning = {0}, arena = {0};
    const Plan *plan = NULL;
    clf_status status = plan_make(&planning, graph, &limited, &plan, error);
    if (!status) status = check_fit(workload, plan, error);
    if (!status) status = plan_copy(&arena, plan, graph, &plan, error);
    arena_release(&planning);
    arena_release(status ? &arena : &workload->plan_arena);
    TRY(status);
    workload->plan_arena = arena;
    workload->target = *target;
    workload->plan = plan;
    return CLF_OK;
}

static clf_status create(clf_backend *backend, const clf_subgraph *subgraph,
                         clf_workload **out_workload, clf_error *error)
{
    clf_workload *workload = calloc(1, sizeof *workload);
    if (!workload) return FAIL_OUT_OF_MEMORY(error);
    workload->backend = backend;
    workload->subgraph = subgraph;
    clf_status status = replan(workload, &backend->target, error);
    if (status) {
        workload->subgraph = NULL; // still the caller's
        workload_destroy(workload);
        return status;
    }
    *out_workload = workload;
    return CLF_OK;
}

clf_status workloads_optimize_subgraph(clf_backend *backend, const clf_graph *graph,
                                       const uint32_t *layers, uint32_t layer_count,
                                       const clf_optimization **out_optimization, clf_error *error)
{
    static const clf_partitioner partitioner = {.size = sizeof partitioner,
                                                .is_layer_supported = backend_is_layer_supported,
                                                .create_workload = create,
                                                .destroy_workload = workload_destroy,
                                                .takes_symbols = 1};
    REQUIRE(backend, error);
    TRY(fork_check(error));
    return clf_partition(&partitioner, backend, graph, layers, layer_count, out_optimization,
                         error);
}

static void unprepare(clf_workload *workload)
{
    for (size_t i = 0; i < workload->built_count; i++) built_release(&workload->built[i]);
    workload->built_count = 0;
    weights_release(&workload->weights);
    arena_release(&workload->prepared_arena);
}

// CLF_UNSUPPORTED if a kernel cannot run as planned. `target` then has a size that they all allow.
static clf_status check_group_sizes(const clf_workload *workload, const Code *const *codes,
                                    Target *target, clf_error *error)
{
    clf_status status = CLF_OK;
    for (size_t i = 0; i < workload->built_count; i++) {
        size_t wanted = (size_t)codes[i]->group_size, limit = workload->built[i].max_group_size;
        if (wanted <= limit) continue;
        status = FAIL(error, CLF_UNSUPPORTED,
                      "the driver allows kernel %s work-groups of %zu, not the %zu planned",
                      codes[i]->name, limit, wanted);
        target->max_group_size = (int)min_of(target->max_group_size, max_of((int64_t)limit, 1));
    }
    return status;
}

// CLF_UNSUPPORTED means that another target may do better.
static clf_status prepare_plan(clf_workload *workload, Target *target, clf_error *error)
{
    clf_backend *backend = workload->backend;
    Arena *arena = &workload->prepared_arena;
    Weights *weights = &workload->weights;
    TRY(ordering_check(&backend->ordering, &backend->programs, &backend->device, workload->plan,
                       target, error));
    TRY(weights_find(weights, backend, workload->subgraph, workload->plan, arena, error));

    const LaunchList *launches = &workload->plan->launches;
    size_t count = launches->count + weights->recipe_count;
    const Code **codes = ARENA_NEW(arena, const Code *, count);
    workload->built = ARENA_NEW(arena, Built, count);
    if (!codes || !workload->built) return FAIL_OUT_OF_MEMORY(error);
    workload->built_count = count;
    for (size_t i = 0; i < count; i++)
        codes[i] =
            i < launches->count ? &launches->items[i].code : weights->recipes[i - launches->count];

    TRY(programs_get(&backend->programs, &backend->device, codes, count,
                     workload->is_trial ? USE_BRIEF : USE_LASTING, workload->built,
                     &workload->programs_built, error));
    TRY(check_group_sizes(workload, codes, target, error));
    return weights_make(weights, workload->built + launches->count, error);
}

// Gives up as little as may help: what a check has ruled out in `target`, else chains, and only
// then the schedule, unless the host asked for that by name.
static bool retreat(const clf_workload *workload, Target *target)
{
    const clf_backend *backend = workload->backend;
    const Target *failed = &workload->target;
    if (target->max_group_size < failed->max_group_size || target->splitting != failed->splitting)
        return true;
    target->chaining = !plan_has_chains(workload->plan) && backend->target.chaining;
    return plan_has_chains(workload->plan) || (!backend->options.schedule_forced &&
                                               target_fall_back(target, &backend->device.hardware));
}

static clf_status prepare_with_fallback(clf_workload *workload, clf_error *reason)
{
    clf_backend *backend = workload->backend;
    for (Target target = workload->target;;) {
        clf_status status = prepare_plan(workload, &target, reason);
        if (status == CLF_OK) return CLF_OK;
        unprepare(workload);
        if (status != CLF_UNSUPPORTED) return status;
        if (!retreat(workload, &target)) return CLF_DEVICE_ERROR;
        log_print(&backend->device.log, LOG_WARNING,
                  "planning again with the schedule %s and work-groups of at most %d%s: %s",
                  schedule_name(target.schedule), target.max_group_size,
                  target.chaining ? "" : ", without chains", reason->message);
        TRY(replan(workload, &target, reason));
    }
}

clf_status workload_prepare(clf_workload *workload, clf_error *error)
{
    REQUIRE(workload, error);
    TRY(fork_check(error));
    TRY(device_check_present(&workload->backend->device, error));
    if (workload->prepared) return CLF_OK;
    arena_release(&workload->report_arena);
    workload->report = NULL;
    clf_error reason;
    pthread_mutex_lock(&workload->backend->preparing);
    clf_status status = prepare_with_fallback(workload, &reason);
    pthread_mutex_unlock(&workload->backend->preparing);
    if (status) return FAIL(error, status, "%s", reason.message);
    workload->prepared = true;
    return CLF_OK;
}

clf_status workload_evaluate(const clf_workload *workload, const int64_t *values, uint32_t count,
                             int64_t *out_sizes, clf_error *reason)
{
    const Symbols *symbols = workload->plan->symbols;
    if (symbols->given_count > (values ? count : 0))
        return FAIL(reason, CLF_INVALID_ARGUMENT, "symbol %zu has no value",
                    symbols->given_count - 1);
    if (symbols_evaluate(symbols, values, count, out_sizes)) return CLF_OK;
    return FAIL(reason, CLF_UNSUPPORTED, "the workload was not planned for these extents");
}

clf_status workload_can_resize(const clf_workload *workload, const int64_t *values, uint32_t count,
                               clf_error *reason)
{
    enum { ON_STACK = 4096 }; // Hosts ask at every run, and most plans have far fewer symbols.
    REQUIRE(workload, reason);
    if (!workload->prepared)
        return FAIL(reason, CLF_INVALID_ARGUMENT, "the workload is not prepared");
    int64_t few[ON_STACK];
    size_t size_count = symbols_count(workload->plan->symbols);
    int64_t *sizes = size_count <= ON_STACK ? few : calloc(size_count, sizeof *sizes);
    if (!sizes) return FAIL_OUT_OF_MEMORY(reason);
    clf_status status = workload_evaluate(workload, values, count, sizes, reason);
    if (sizes != few) free(sizes);
    return status;
}

clf_status workload_create_trial(const clf_workload *original, const Target *target,
                                 clf_workload **out_trial, clf_error *error)
{
    clf_workload *trial = *out_trial = malloc(sizeof *trial);
    if (!trial) return FAIL_OUT_OF_MEMORY(error);
    *trial = (clf_workload){original->backend, original->subgraph, .is_trial = true};
    TRY(replan(trial, target, error));
    Target smaller = *target; // which a trial never retreats to
    pthread_mutex_lock(&trial->backend->preparing);
    clf_status status = prepare_plan(trial, &smaller, error);
    pthread_mutex_unlock(&trial->backend->preparing);
    trial->prepared = status == CLF_OK;
    return status;
}

void workload_destroy(clf_workload *workload)
{
    if (!workload || is_forked_child()) return;
    unprepare(workload);
    arena_release(&workload->report_arena);
    arena_release(&workload->plan_arena);
    if (!workload->is_trial) clf_subgraph_destroy(workload->subgraph);
    free(workload);
}
