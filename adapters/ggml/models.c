#include "adapters/ggml/models.h"

#include "adapters/ggml/graph/host.h"
#include "adapters/ggml/lower.h"
#include "base/hash.h"

#include <stdlib.h>

// Each operator that goes to the CPU cuts a graph in two, so one network may be hundreds of models.
enum { MOST_MODELS = 1024 };

void model_release(Model *model)
{
    if (!model || --model->holders) return;
    plan_cache_clear(&model->plans);
    for (size_t i = 0; i < model->weights.count; i++) weights_release(model->weights.items[i]);
    arena_release(&model->arena);
    free(model);
}

static bool reads_weights(const Model *model, const Weights *weights)
{
    for (size_t i = 0; i < model->weights.count; i++)
        if (model->weights.items[i] == weights) return true;
    return false;
}

static clf_status lower_model(void *context, const RunInput *sizes, LoweredGraph *out_lowered,
                              clf_error *error)
{
    const Model *model = context;
    for (size_t i = 0; i < model->weights.count; i++)
        TRY(weights_check(model->weights.items[i], error));
    return lower_structure(model->plans.session->backends, model->structure, sizes, out_lowered,
                           error);
}

static void log_kernels(const Step *step, const clf_workload_report *report)
{
    for (uint32_t i = 0; i < report->kernel_count; i++) {
        const clf_kernel_report *kernel = report->kernels[i];
        if (!kernel->layer_count) continue;
        const clf_layer *const *layers = step->excerpt->graph.layers;
        host_log(GGML_LOG_LEVEL_DEBUG, "kernel %u, %s: %s to %s", i, kernel->schedule,
                 layer_name(layers[kernel->layers[0]]),
                 layer_name(layers[kernel->layers[kernel->layer_count - 1]]));
    }
}

static void log_plan(void *context, const Placement *placement)
{
    const Model *model = context;
    for (size_t i = 0; i < placement->steps.count; i++) {
        const clf_workload_report *report;
        if (step_describe(&placement->steps.items[i], &report, NULL) != CLF_OK) continue;
        host_log(GGML_LOG_LEVEL_DEBUG,
                 "a plan for the graph that ends in %s: %u kernels, %.1f MiB of weights and %.1f "
                 "MiB of scratch memory",
                 model->structure.names[model->structure.count - 1], report->kernel_count,
                 (double)report->weight_bytes / (1 << 20),
                 (double)report->scratch_bytes / (1 << 20));
        const char *level = secure_getenv("CLFUSE_LOG");
        if (level && !strcmp(level, "debug")) log_kernels(&placement->steps.items[i], report);
    }
}

// Replaces the model's structure, which is borrowed, with its own copy.
static clf_status keep_structure(void *context, clf_error *error)
{
    (void)error;
    Model *model = context;
    Structure *structure = &model->structure;
    const char **names = ARENA_NEW(&model->arena, const char *, structure->count);
    for (size_t i = 0; i < structure->count; i++) {
        names[i] = arena_format(&model->arena, "%s", structure->names[i]);
        Weights *owner = structure->tensors[i].weight.owner;
        if (!owner || reads_weights(model, owner)) continue;
        ARRAY_PUSH(&model->arena, &model->weights, owner);
        weights_hold(owner);
    }
    structure->names = names;
    structure->tensors =
        arena_copy(&model->arena, structure->tensors, structure->count, sizeof(TensorRecord));
    return CLF_OK;
}

static clf_status create_model(const Session *session, Structure structure, uint64_t hash,
                               Model **out_model, clf_error *error)
{
    Model *model = malloc(sizeof *model);
    if (!model) return FAIL_OUT_OF_MEMORY(error);
    *model = (Model){.holders = 1, .is_listed = true, .hash = hash, .structure = structure};
    model->plans = plan_cache_start(session, (ModelSource){1, lower_model, log_plan, model});
    clf_status status = arena_run(&model->arena, keep_structure, model, error);
    if (status == CLF_OK)
        *out_model = model;
    else
        model_release(model);
    return status;
}

static void unlist(Model **link)
{
    Model *model = *link;
    *link = model->next;
    model->is_listed = false;
    model_release(model);
}

clf_status models_find(Models *models, Structure structure, Model **out_model, clf_error *error)
{
    size_t bytes = structure.count * sizeof(TensorRecord), count = 0;
    uint64_t hash = hash_bytes(structure.tensors, bytes, 0);
    pthread_mutex_lock(&models->lock);
    Model **link = &models->list, *model;
    while ((model = *link) && (model->hash != hash || model->structure.count != structure.count ||
                               memcmp(model->structure.tensors, structure.tensors, bytes) != 0)) {
        if (++count == MOST_MODELS)
            unlist(link);
        else
            link = &model->next;
    }
    clf_status status = CLF_OK;
    if (model)
        *link = model->next;
    else
        status = create_model(models->session, structure, hash, &model, error);
    if (status == CLF_OK) {
        model->next = models->list;
        model->holders++;
        *out_model = models->list = model;
    }
    pthread_mutex_unlock(&models->lock);
    return status;
}

void models_forget(Models *models, const Weights *weights)
{
    pthread_mutex_lock(&models->lock);
    for (Model **link = &models->list; *link;) {
        if (reads_weights(*link, weights))
            unlist(link);
        else
            link = &(*link)->next;
    }
    pthread_mutex_unlock(&models->lock);
}
