#include "abi/rules/symbols.h"

#include "abi/rules/layer_types.h"
#include "base/table.h"

#include <clfuse/rules.h>

typedef struct {
    const clf_graph *graph;
    bool allows_symbols;
    Arena arena;
    Table examples; // by symbol
} Survey;

clf_symbol extent_symbol(const clf_tensor *tensor, uint32_t axis)
{
    size_t end = offsetof(clf_tensor, symbols) + (axis + 1) * sizeof(clf_symbol);
    return end <= tensor->size ? tensor->symbols[axis] : 0;
}

// The symbol stands for one of `rank` numbers.
static clf_status note_symbol(Survey *survey, clf_symbol symbol, const int64_t *numbers,
                              uint32_t axis, uint32_t rank, clf_error *error)
{
    if (!symbol) return CLF_OK;
    if (!survey->allows_symbols)
        return FAIL(error, CLF_UNSUPPORTED, "it has a symbol, which this plugin does not take");
    if (axis >= rank)
        return MALFORMED(error, "symbol %u is on axis %u, past the rank", symbol, axis);
    const int64_t *example = table_get(&survey->examples, &symbol, sizeof symbol);
    if (!example)
        table_put(&survey->examples, &symbol, sizeof symbol,
                  arena_copy(&survey->arena, &numbers[axis], 1, sizeof *numbers));
    if (!example || *example == numbers[axis]) return CLF_OK;
    return MALFORMED(error, "symbol %u is %" PRId64 " here, but %" PRId64 " elsewhere", symbol,
                     numbers[axis], *example);
}

static clf_status survey_tensor(Survey *survey, const clf_tensor *tensor, clf_error *error)
{
    for (uint32_t axis = 0; axis < CLF_MAX_RANK; axis++)
        TRY(note_symbol(survey, extent_symbol(tensor, axis), tensor->info.shape, axis,
                        tensor->info.rank, error));
    return CLF_OK;
}

static clf_status survey_layer(Survey *survey, const clf_layer *layer, clf_error *error)
{
    clf_descriptor read;
    // A layer that cannot be read fails alone, in the support query.
    if (!layer->output_count ||
        clf_read_descriptor(layer->type, layer->descriptor, &read, NULL) != CLF_OK)
        return CLF_OK;
    if (layer->type == CLF_LAYER_SEQUENCE)
        return note_symbol(survey, read.sequence.start_symbol, &read.sequence.start, 0, 1, error);
    const clf_tensor *output = survey->graph->tensors[layer->outputs[0]];
    uint32_t rank = output->info.rank;
    for (uint32_t axis = 0; axis < CLF_MAX_RANK; axis++) {
        if (layer->type == CLF_LAYER_CONSTANT && extent_symbol(output, axis))
            return MALFORMED(error, "a constant cannot have a symbol");
        if (layer->type == CLF_LAYER_SLICE)
            TRY(note_symbol(survey, read.slice.begin_symbols[axis], read.slice.begin, axis, rank,
                            error));
        if (layer->type == CLF_LAYER_PAD)
            TRY(note_symbol(survey, read.pad.before_symbols[axis], read.pad.before, axis, rank,
                            error));
    }
    return CLF_OK;
}

static clf_status survey_graph(void *context, clf_error *error)
{
    Survey *survey = context;
    const clf_graph *graph = survey->graph;
    for (uint32_t tensor = 0; tensor < graph->tensor_count; tensor++)
        TRY_IN(survey_tensor(survey, graph->tensors[tensor], error), error, "tensor %u", tensor);
    for (uint32_t index = 0; index < graph->layer_count; index++) {
        const clf_layer *layer = graph->layers[index];
        clf_status status = survey_layer(survey, layer, error);
        if (status == CLF_OK) continue;
        name_layer_in_error(error, layer->type, layer->name, index);
        return status;
    }
    return CLF_OK;
}

static clf_status run_survey(const clf_graph *graph, bool allows_symbols, clf_error *error)
{
    Survey survey = {graph, allows_symbols, .examples.arena = &survey.arena};
    clf_status status = arena_run(&survey.arena, survey_graph, &survey, error);
    arena_release(&survey.arena);
    return status;
}

clf_status check_symbols(const clf_graph *graph, clf_error *error)
{
    return run_survey(graph, true, error);
}

clf_status refuse_symbols(const clf_graph *graph, clf_error *error)
{
    return run_survey(graph, false, error);
}
