#include "plugin/passes/planner.h"

#include "plugin/blocks/bytes.h"
#include "plugin/blocks/tables.h"
#include "plugin/lower/lower.h"
#include "plugin/passes/passes.h"

typedef struct {
    Arena *arena;
    const clf_graph *graph;
    const Target *target;
    Plan *plan;
} Planning;

static bool arguments_fit(const Target *target, const LaunchList *launches)
{
    for (size_t i = 0; i < launches->count; i++)
        if (code_argument_bytes(&launches->items[i].code) > target->max_argument_bytes)
            return false;
    return true;
}

// What a kernel stores, and how many sizes it takes, shows only once it is written. In the rare
// graph where that is too much for the device, all is fused again into smaller kernels.
static clf_status make_kernels(Graph *graph, const Target *target, Plan *plan, clf_error *error)
{
    enum { MAX_SHRINKAGE = 32 };
    for (int shrinkage = 1; shrinkage <= MAX_SHRINKAGE; shrinkage *= 2) {
        Fusion fusion = fuse(graph, target, shrinkage);
        choose_stored(&fusion);
        order_groups(&fusion);
        choose_precisions(&fusion);
        write_formulas(&fusion);
        choose_layouts(&fusion);
        join_windows(&fusion);
        choose_directions(&fusion);
        *plan = (Plan){0};
        make_launches(&fusion, plan);
        if (arguments_fit(target, &plan->preparing) && arguments_fit(target, &plan->kernels))
            return CLF_OK;
    }
    return FAIL(error, CLF_UNSUPPORTED,
                "a kernel needs more than the device's %d bytes of arguments",
                target->max_argument_bytes);
}

static clf_status run_passes(void *context, clf_error *error)
{
    Planning *planning = context;
    const Target *target = planning->target;
    Plan *plan = planning->plan = ARENA_NEW(planning->arena, Plan, 1);
    ExprPool *pool = ARENA_NEW(planning->arena, ExprPool, 1);
    *pool = expr_pool(planning->arena);
    Graph graph = graph_start(pool);
    const SizedShape *shapes = lower_graph(&graph, target, planning->graph);
    graph_sort(&graph);

    find_tables(&graph);
    fit_extents(&graph, target);
    work_on_bytes(&graph, target);
    refine_means(&graph);
    protect_decisions(&graph);
    if (target->fusion) match_attention(&graph, target);
    split_long_rows(&graph, target);
    if (target->fusion) merge_siblings(&graph);
    if (target->fusion && !target_is_cpu(target)) interleave_partners(&graph);
    place_concats(&graph);
    align_channels(&graph, target);
    pack_operands(&graph, target);
    graph_verify(&graph);

    TRY(make_kernels(&graph, target, plan, error));
    TRY(plan_memory(&pool->symbols, target, plan, error));
    chain_kernels(&pool->symbols, target, plan);
    plan->symbols = &pool->symbols;
    plan->shapes = shapes;
    return CLF_OK;
}

clf_status plan_make(Arena *arena, const clf_graph *graph, const Target *target,
                     const Plan **out_plan, clf_error *error)
{
    Planning planning = {arena, graph, target};
    TRY(arena_run(arena, run_passes, &planning, error));
    *out_plan = planning.plan;
    return CLF_OK;
}
