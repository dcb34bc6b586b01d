// A workload's plan, as the plan extension shows it.
#include "base/text.h"
#include "plugin/workload/workload.h"

#include <clfuse/rules.h>

#include <string.h>

enum { MAX_NAME_LENGTH = 120 };

// A name is any text. Only characters that can neither end a comment nor continue it are kept.
static void append_name(Text *text, const char *name)
{
    static const char plain[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"
                                "0123456789 _./:+-()[],=";
    for (size_t i = 0; name[i] && i < MAX_NAME_LENGTH; i++)
        text_append(text, strchr(plain, name[i]) ? &name[i] : "_", 1);
}

// The comment is only for the reader: the programs that are built hold no name.
static const char *commented_source(clf_workload *workload, const Launch *launch)
{
    Text text = {.arena = &workload->report_arena};
    for (size_t i = 0; i < launch->layers.count; i++) {
        const clf_layer *layer = workload->subgraph->graph->layers[launch->layers.items[i]];
        text_print(&text, "// %s%s", clf_layer_type_name(layer->type), *layer->name ? " " : "");
        append_name(&text, layer->name);
        text_print(&text, "\n");
    }
    const Code *code = &launch->code;
    text_print(&text, "\n%s", code_program(&workload->report_arena, &code, 1));
    return text_string(&text);
}

static const clf_kernel_report *report_kernel(clf_workload *workload, const Launch *launch)
{
    clf_kernel_report *report = ARENA_NEW(&workload->report_arena, clf_kernel_report, 1);
    uint32_t *layers = ARENA_NEW(&workload->report_arena, uint32_t, launch->layers.count);
    *report = (clf_kernel_report){.size = sizeof *report,
                                  .layers = layers,
                                  .name = launch->code.name,
                                  .schedule = launch->code.description,
                                  .boundary = launch->boundary ? launch->boundary : "",
                                  .source = commented_source(workload, launch),
                                  .operations = launch->operations,
                                  .bytes = launch->bytes};
    for (size_t i = 0; i < launch->layers.count; i++) {
        uint32_t source = workload->subgraph->source_layers[launch->layers.items[i]];
        if (source != UINT32_MAX) layers[report->layer_count++] = source;
    }
    return report;
}

static clf_status make_report(void *context, clf_error *error)
{
    (void)error;
    clf_workload *workload = context;
    const Plan *plan = workload->plan;
    const clf_kernel_report **kernels =
        ARENA_NEW(&workload->report_arena, const clf_kernel_report *, plan->kernels.count);
    for (size_t i = 0; i < plan->kernels.count; i++)
        kernels[i] = report_kernel(workload, &plan->kernels.items[i]);
    clf_workload_report report = {.size = sizeof report,
                                  .kernel_count = (uint32_t)plan->kernels.count,
                                  .kernels = kernels,
                                  .scratch_bytes = (uint64_t)plan->scratch_bytes,
                                  .peak_live_bytes = (uint64_t)plan->peak_live_bytes,
                                  .weight_bytes = (uint64_t)plan_weight_bytes(plan),
                                  .programs_built = workload->programs_built,
                                  .launch_count = (uint32_t)plan->launches.count};
    workload->report = arena_copy(&workload->report_arena, &report, 1, sizeof report);
    return CLF_OK;
}

clf_status workload_describe(clf_workload *workload, const clf_workload_report **out_report,
                             clf_error *error)
{
    REQUIRE(workload, error);
    REQUIRE(out_report, error);
    if (!workload->report) TRY(arena_run(&workload->report_arena, make_report, workload, error));
    *out_report = workload->report;
    return CLF_OK;
}
