// Writes a graph as DOT. Nodes and boxes are named by number, and every text goes through
// write_text, so no name can become syntax.
#include "abi/rules/inference.h"
#include "abi/rules/symbols.h"
#include "base/numbers.h"
#include "base/text.h"

#include <clfuse/dot.h>
#include <clfuse/parameters.h>
#include <clfuse/rules.h>

#include <errno.h>
#include <stdlib.h>
#include <string.h>

// Graphviz refuses strings of 16 KiB, and nobody reads a box that wide.
enum { LONGEST_TEXT = 200, MOST_CONSTANTS = 8 };

enum { LONGEST_ROW = 5 };

static const char *const colours[] = {"#cfe5fa", "#fde0b8", "#d4efcd", "#ecd6f3", "#f9d2d2"};

typedef struct {
    uint32_t layer;
    uint32_t position; // among the layers that are drawn
    clf_placement place;
} DotNode;

typedef struct {
    Arena arena;
    const clf_graph *graph;
    const clf_placement *placements;
    FILE *file;
    uint32_t *writers;    // by tensor
    const DotNode **rows; // by layer: the first node of its row, if it is in one
    const char *backends[COUNT_OF(colours) - 1]; // any further ones share the last colour
} Drawing;

// The length of the printable UTF-8 character that `text` starts with, or 0.
static size_t character_length(const unsigned char *text)
{
    bool is_control = *text < ' ' || *text == 0x7F || (*text == 0xC2 && text[1] < 0xA0);
    return is_control ? 0 : utf8_length(text);
}

static void write_text(FILE *file, const char *text)
{
    const unsigned char *start = (const unsigned char *)text, *at = start;
    while (*at && at - start < LONGEST_TEXT) {
        size_t length = character_length(at);
        if (!length)
            fprintf(file, "\\\\x%02x", *at);
        else if (*at == '"' || *at == '\\')
            fprintf(file, "\\%c", *at);
        else if (*at == '&')
            fputs("&amp;", file); // Graphviz expands entities even in plain labels
        else
            fwrite(at, 1, length, file);
        at += length ? length : 1;
    }
    if (*at) fputs("...", file);
}

static void write_line(void *file, const char *key, const char *value)
{
    fprintf(file, "%s : ", key);
    write_text(file, value);
    fputs("\\l", file);
}

static const char *colour_of(Drawing *drawing, const char *backend)
{
    if (!backend) return "white";
    size_t i = 0;
    for (; i < COUNT_OF(drawing->backends); i++) {
        if (!drawing->backends[i]) drawing->backends[i] = backend;
        if (!strcmp(drawing->backends[i], backend)) break;
    }
    return colours[i];
}

static const clf_layer *writer_of(const Drawing *drawing, uint32_t tensor)
{
    return drawing->graph->layers[drawing->writers[tensor]];
}

// Weights outnumber layers, so they are lines in their readers' boxes and have none of their own.
static void write_constants(const Drawing *drawing, const clf_layer *layer)
{
    FILE *file = drawing->file;
    uint32_t count = 0;
    for (uint32_t input = 0; input < layer->input_count; input++) {
        uint32_t tensor = layer->inputs[input];
        const clf_layer *writer = writer_of(drawing, tensor);
        if (writer->type != CLF_LAYER_CONSTANT || count++ >= MOST_CONSTANTS) continue;
        fprintf(file, "Constant : %s ", shape_text(&drawing->graph->tensors[tensor]->info).text);
        write_text(file, writer->name ? writer->name : "");
        fputs("\\l", file);
    }
    if (count > MOST_CONSTANTS) fprintf(file, "and %u more\\l", count - MOST_CONSTANTS);
}

static void write_node(Drawing *drawing, const DotNode *node)
{
    FILE *file = drawing->file;
    const clf_layer *layer = drawing->graph->layers[node->layer];
    uint32_t rank = layer->input_count ? drawing->graph->tensors[layer->inputs[0]]->info.rank : 0;
    const char *type = clf_layer_type_name(layer->type);
    fprintf(file, "  n%u [label=\"", node->layer);
    clf_error reason;
    if (clf_visit_parameters(layer->type, layer->descriptor, rank, write_line, file, &reason))
        write_line(file, "Error", reason.message);
    write_constants(drawing, layer);
    write_line(file, "LayerName", layer->name ? layer->name : "");
    write_line(file, "LayerType", type ? type : "unknown");
    if (node->place.backend) write_line(file, "BackendID", node->place.backend);
    fprintf(file, "\", fillcolor=\"%s\"];\n", colour_of(drawing, node->place.backend));
}

// Equal for the layers of one box, and -1 for those in none.
static int64_t workload_of(const DotNode *node)
{
    return node->place.backend ? (int64_t)node->place.workload : -1;
}

static int64_t kernel_of(const DotNode *node)
{
    return node->place.backend && node->place.kernel_name ? (int64_t)node->place.kernel : -1;
}

static int compare_nodes(const void *a, const void *b)
{
    const DotNode *left = a, *right = b;
    int64_t difference = workload_of(left) - workload_of(right);
    if (!difference) difference = kernel_of(left) - kernel_of(right);
    if (!difference) difference = (int64_t)left->layer - right->layer;
    return (difference > 0) - (difference < 0);
}

// How many of the nodes are in the first one's box.
static uint32_t box_size(const DotNode *nodes, uint32_t count, int64_t (*box_of)(const DotNode *))
{
    uint32_t size = 1;
    while (size < count && box_of(&nodes[size]) == box_of(nodes)) size++;
    return size;
}

// Short kernels are drawn as rows, which makes a deep model a third as tall. Only layers that are
// neighbours in the graph's order may be: Graphviz fails on a path that leaves a row and returns.
static bool fits_a_row(const DotNode *nodes, uint32_t count)
{
    return count <= LONGEST_ROW && nodes[count - 1].position - nodes->position < count;
}

static void write_kernel(Drawing *drawing, const DotNode *nodes, uint32_t count)
{
    FILE *file = drawing->file;
    bool is_boxed = kernel_of(nodes) >= 0, is_row = is_boxed && fits_a_row(nodes, count);
    if (is_boxed) {
        fprintf(file, "subgraph cluster_%u_%u {\n", nodes->place.workload, nodes->place.kernel);
        fputs("  style=\"rounded,filled\"; fillcolor=\"#f2f2f2\"; label=\"", file);
        write_text(file, nodes->place.kernel_name);
        fputs("\";\n", file);
    }
    if (is_row) fputs("{ rank=same;\n", file);
    for (uint32_t i = 0; i < count; i++) {
        write_node(drawing, &nodes[i]);
        if (is_row) drawing->rows[nodes[i].layer] = nodes;
    }
    if (is_row) fputs("}\n", file);
    if (is_boxed) fputs("}\n", file);
}

static void write_workload(Drawing *drawing, const DotNode *nodes, uint32_t count)
{
    FILE *file = drawing->file;
    bool is_boxed = workload_of(nodes) >= 0;
    if (is_boxed) {
        fprintf(file, "subgraph cluster_%u {\n  style=dashed; label=\"workload %u on ",
                nodes->place.workload, nodes->place.workload);
        write_text(file, nodes->place.backend);
        fputs("\";\n", file);
    }
    for (uint32_t i = 0, size; i < count; i += size) {
        size = box_size(nodes + i, count - i, kernel_of);
        write_kernel(drawing, nodes + i, size);
    }
    if (is_boxed) fputs("}\n", file);
}

// An extent with a symbol reads "s2=7".
static void write_shape(FILE *file, const clf_tensor *tensor)
{
    fputc('[', file);
    for (uint32_t axis = 0; axis < tensor->info.rank; axis++) {
        if (axis) fputc(',', file);
        if (extent_symbol(tensor, axis)) fprintf(file, "s%u=", extent_symbol(tensor, axis));
        fprintf(file, "%" PRId64, tensor->info.shape[axis]);
    }
    fputc(']', file);
}

static void write_edges(const Drawing *drawing)
{
    const clf_graph *graph = drawing->graph;
    for (uint32_t index = 0; index < graph->layer_count; index++) {
        const clf_layer *layer = graph->layers[index];
        for (uint32_t input = 0; input < layer->input_count; input++) {
            uint32_t tensor = layer->inputs[input];
            if (writer_of(drawing, tensor)->type == CLF_LAYER_CONSTANT) continue;
            // Graphviz 2.43 can fail to lay out a plain label inside a row.
            uint32_t writer = drawing->writers[tensor];
            bool is_in_row = drawing->rows[index] && drawing->rows[index] == drawing->rows[writer];
            fprintf(drawing->file, "n%u -> n%u [%s=\" ", writer, index,
                    is_in_row ? "minlen=3, xlabel" : "label");
            write_shape(drawing->file, graph->tensors[tensor]);
            fputs("\"];\n", drawing->file);
        }
    }
}

static clf_status draw(void *context, clf_error *error)
{
    Drawing *drawing = context;
    const clf_graph *graph = drawing->graph;
    FILE *file = drawing->file;
    drawing->writers = ARENA_NEW(&drawing->arena, uint32_t, graph->tensor_count);
    drawing->rows = ARENA_NEW(&drawing->arena, const DotNode *, graph->layer_count);
    DotNode *nodes = ARENA_NEW(&drawing->arena, DotNode, graph->layer_count);
    uint32_t count = 0;
    for (uint32_t index = 0; index < graph->layer_count; index++) {
        const clf_layer *layer = graph->layers[index];
        for (uint32_t output = 0; output < layer->output_count; output++)
            drawing->writers[layer->outputs[output]] = index;
        if (layer->type == CLF_LAYER_CONSTANT) continue;
        nodes[count] = (DotNode){index, count};
        if (drawing->placements) nodes[count].place = drawing->placements[index];
        count++;
    }
    qsort(nodes, count, sizeof *nodes, compare_nodes);

    fputs("digraph clfuse {\n"
          "graph [fontname=Helvetica, fontsize=11, labeljust=l, color=gray50, newrank=true];\n"
          "node [fontname=Helvetica, fontsize=9, shape=box, style=\"rounded,filled\"];\n"
          "edge [fontname=Helvetica, fontsize=9];\n",
          file);
    for (uint32_t i = 0, size; i < count; i += size) {
        size = box_size(nodes + i, count - i, workload_of);
        write_workload(drawing, nodes + i, size);
    }
    write_edges(drawing);
    fputs("}\n", file);
    if (fflush(file) || ferror(file))
        return FAIL(error, CLF_IO_ERROR, "cannot write the picture: %s", strerror(errno));
    return CLF_OK;
}

clf_status clf_write_dot(const clf_graph *graph, const clf_placement *placements, FILE *file,
                         clf_error *error)
{
    TRY(clf_check_graph(graph, error));
    Drawing drawing = {.graph = graph, .placements = placements, .file = file};
    clf_status status = arena_run(&drawing.arena, draw, &drawing, error);
    arena_release(&drawing.arena);
    return status;
}
