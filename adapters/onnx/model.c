// Links a graph's names, and orders the nodes that its outputs depend on.
#include "adapters/onnx/model.h"

#include "adapters/onnx/steps.h"
#include "base/table.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>

typedef struct {
    OnnxModel *model;
    Arena *arena;
    Table slots;
    OnnxStep *steps; // one for each of the graph's nodes
} Linker;

static Slot *define_slot(Linker *linker, const char *name)
{
    if (table_get_named(&linker->slots, name))
        arena_escape(linker->arena, CLF_INVALID_ARGUMENT, "two values are named \"%s\"", name);
    Slot *slot = ARENA_NEW(linker->arena, Slot, 1);
    *slot = (Slot){.index = linker->model->slot_count++, .rank = ONNX_UNKNOWN_RANK};
    table_put_named(&linker->slots, name, slot);
    return slot;
}

static Slot *use_slot(const Linker *linker, const char *name)
{
    Slot *slot = table_get_named(&linker->slots, name);
    if (!slot)
        arena_escape(linker->arena, CLF_INVALID_ARGUMENT,
                     "\"%s\" is used, but no input, initializer or node defines it", name);
    slot->used = true;
    return slot;
}

static void define_slots(Linker *linker)
{
    OnnxModel *model = linker->model;
    const OnnxGraph *graph = model->graph;
    model->inputs = ARENA_NEW(linker->arena, Slot *, graph->inputs.count);
    for (size_t i = 0; i < graph->inputs.count; i++) {
        model->inputs[i] = define_slot(linker, graph->inputs.items[i].name);
        model->inputs[i]->origin = ORIGIN_INPUTS;
    }
    for (size_t i = 0; i < graph->constants.count; i++)
        define_slot(linker, graph->constants.items[i].name)->constant = &graph->constants.items[i];

    linker->steps = ARENA_NEW(linker->arena, OnnxStep, graph->node_count);
    for (size_t n = 0; n < graph->node_count; n++) {
        OnnxStep *step = &linker->steps[n];
        step->node = &graph->nodes[n];
        step->outputs = ARENA_NEW(linker->arena, Slot *, step->node->output_count);
        for (size_t i = 0; i < step->node->output_count; i++) {
            if (!step->node->outputs[i][0]) continue;
            step->outputs[i] = define_slot(linker, step->node->outputs[i]);
            step->outputs[i]->writer = step;
        }
    }
}

static void declare(const Linker *linker, OnnxTensors tensors)
{
    for (size_t i = 0; i < tensors.count; i++) {
        Slot *slot = table_get_named(&linker->slots, tensors.items[i].name);
        if (!slot) continue;
        slot->type = tensors.items[i].type;
        slot->rank = tensors.items[i].rank;
    }
}

// Links the inputs of live steps, and so marks them: a dead step's stay NULL.
static void link_live_steps(const Linker *linker)
{
    OnnxModel *model = linker->model;
    ARRAY(Slot *) pending = {0};
    model->outputs = ARENA_NEW(linker->arena, Slot *, model->graph->outputs.count);
    for (size_t i = 0; i < model->graph->outputs.count; i++) {
        model->outputs[i] = use_slot(linker, model->graph->outputs.items[i].name);
        ARRAY_PUSH(linker->arena, &pending, model->outputs[i]);
    }
    while (pending.count) {
        OnnxStep *step = pending.items[--pending.count]->writer;
        if (!step || step->inputs) continue;
        step->inputs = ARENA_NEW(linker->arena, Slot *, step->node->input_count);
        for (size_t i = 0; i < step->node->input_count; i++) {
            if (!step->node->inputs[i][0]) continue;
            step->inputs[i] = use_slot(linker, step->node->inputs[i]);
            ARRAY_PUSH(linker->arena, &pending, step->inputs[i]);
        }
    }
}

// ONNX asks for sorted nodes, but converters append theirs at the end. This depth-first walk keeps
// the order of a graph that is sorted already.
static void order_steps(const Linker *linker)
{
    typedef struct {
        enum { UNSEEN, OPEN, PLACED } state;
        size_t next_input;
    } Visit;
    size_t count = linker->model->graph->node_count;
    Visit *visits = ARENA_NEW(linker->arena, Visit, count);
    ARRAY(OnnxStep *) path = {0};
    for (size_t n = 0; n < count; n++) {
        if (!linker->steps[n].inputs || visits[n].state == PLACED) continue;
        ARRAY_PUSH(linker->arena, &path, &linker->steps[n]);
        while (path.count) {
            OnnxStep *step = path.items[path.count - 1];
            Visit *visit = &visits[step - linker->steps];
            visit->state = OPEN;
            if (visit->next_input == step->node->input_count) {
                ARRAY_PUSH(linker->arena, &linker->model->steps, step);
                visit->state = PLACED;
                path.count--;
                continue;
            }
            const Slot *input = step->inputs[visit->next_input++];
            OnnxStep *writer = input ? input->writer : NULL;
            if (!writer || visits[writer - linker->steps].state == PLACED) continue;
            if (visits[writer - linker->steps].state == OPEN)
                arena_escape(linker->arena, CLF_INVALID_ARGUMENT, "node \"%s\" is part of a cycle",
                             onnx_node_label(step->node));
            ARRAY_PUSH(linker->arena, &path, writer);
        }
    }
}

// Models know nothing of each other, so each takes a random range of ids. The top bit keeps them
// from 0, and from the ids that constants computed on the host take from their contents.
static clf_status choose_constant_ids(OnnxModel *model, clf_error *error)
{
    uint64_t random;
    if (getentropy(&random, sizeof random))
        return FAIL(error, CLF_IO_ERROR, "no random numbers: %s", strerror(errno));
    model->first_constant_id = UINT64_C(1) << 63 | random >> 2;
    return CLF_OK;
}

static clf_status link_model(void *context, clf_error *error)
{
    OnnxModel *model = context;
    const OnnxGraph *graph = model->graph;
    if (graph->node_count > CLF_MAX_LAYERS)
        return FAIL(error, CLF_UNSUPPORTED, "the graph has %zu nodes, and the limit is %d",
                    graph->node_count, CLF_MAX_LAYERS);
    if (!graph->outputs.count) return FAIL(error, CLF_INVALID_ARGUMENT, "the graph has no outputs");

    Linker linker = {.model = model, .arena = &model->arena, .slots = {.arena = &model->arena}};
    define_slots(&linker);
    declare(&linker, graph->inner);
    declare(&linker, graph->outputs);
    declare(&linker, graph->inputs);
    declare(&linker, graph->constants);
    link_live_steps(&linker);
    order_steps(&linker);
    check_steps(model);
    return choose_constant_ids(model, error);
}

clf_status onnx_model_create(const OnnxGraph *graph, OnnxModel **out_model, clf_error *error)
{
    *out_model = NULL;
    OnnxModel *model = calloc(1, sizeof *model);
    if (!model) return FAIL_OUT_OF_MEMORY(error);
    model->graph = graph;
    clf_status status = arena_run(&model->arena, link_model, model, error);
    if (status == CLF_OK)
        *out_model = model;
    else
        onnx_model_destroy(model);
    return status;
}

void onnx_model_destroy(OnnxModel *model)
{
    if (!model) return;
    if (model->release) model->release(model->owner);
    arena_release(&model->arena);
    free(model);
}

const OnnxGraph *onnx_model_graph(const OnnxModel *model) { return model->graph; }

bool onnx_model_reads_input(const OnnxModel *model, size_t input)
{
    return model->inputs[input]->on_host;
}

clf_status onnx_model_check(const OnnxModel *model, OnnxListener listener, clf_error *error)
{
    Refusals refusals = {.listener = listener};
    for (size_t n = 0; n < model->steps.count; n++) {
        const OnnxStep *step = model->steps.items[n];
        if (step->refusal) report_refusal(&refusals, step->node, step->refusal);
    }
    TRY(sum_up_refusals(&refusals, error));
    return check_boundary_types(model->graph, error);
}
