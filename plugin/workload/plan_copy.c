#include "plugin/workload/plan_copy.h"

#include <string.h>

#define COPY_ITEMS(arena, array)         \
    ((array)->capacity = (array)->count, \
     (array)->items =                    \
         arena_copy(arena, (array)->items, (array)->count, sizeof(__typeof__(*(array)->items))))

typedef struct {
    Arena *arena;
    const Plan *plan;
    const clf_graph *graph;
    const Plan **out_copy;
    Table strings; // by address, since layers that repeat share their text
} Copying;

static void copy_string(Copying *copying, const char **string)
{
    if (!*string) return;
    const char *copy = table_get(&copying->strings, string, sizeof *string);
    if (!copy) {
        copy = arena_copy(copying->arena, *string, strlen(*string) + 1, 1);
        table_put(&copying->strings, string, sizeof *string, copy);
    }
    *string = copy;
}

static void copy_launches(Copying *copying, LaunchList *launches)
{
    COPY_ITEMS(copying->arena, launches);
    for (size_t i = 0; i < launches->count; i++) {
        Launch *launch = &launches->items[i];
        COPY_ITEMS(copying->arena, &launch->layers);
        COPY_ITEMS(copying->arena, &launch->code.arguments);
        copy_string(copying, &launch->boundary);
        copy_string(copying, &launch->code.name);
        copy_string(copying, &launch->code.text);
        copy_string(copying, &launch->code.description);
        launch->code.link = (LinkCode){0};
    }
}

static clf_status copy_plan(void *context, clf_error *error)
{
    (void)error;
    Copying *copying = context;
    Arena *arena = copying->arena;
    Plan *plan = arena_copy(arena, copying->plan, 1, sizeof *plan);
    COPY_ITEMS(arena, &plan->buffers);
    COPY_ITEMS(arena, &plan->scratch_blocks);
    copy_launches(copying, &plan->preparing);
    copy_launches(copying, &plan->kernels);
    copy_launches(copying, &plan->launches);
    Symbols *symbols = ARENA_NEW(arena, Symbols, 1);
    symbols_copy(arena, plan->symbols, symbols);
    plan->symbols = symbols;
    plan->shapes =
        arena_copy(arena, plan->shapes, copying->graph->tensor_count, sizeof *plan->shapes);
    *copying->out_copy = plan;
    return CLF_OK;
}

clf_status plan_copy(Arena *arena, const Plan *plan, const clf_graph *graph, const Plan **out_copy,
                     clf_error *error)
{
    Copying copying = {arena, plan, graph, out_copy, {.arena = arena}};
    return arena_run(arena, copy_plan, &copying, error);
}
