#include "adapters/ggml/graph/reader.h"

#include "adapters/ggml/graph/host.h"
#include "adapters/ggml/graph/regions.h"
#include "base/numbers.h"

typedef struct {
    int32_t reads;        // by this graph's nodes
    int32_t last_writer;  // of a root: from 1, or 0 if there is none
    bool is_read_outside; // of a root
    bool is_operand;      // an operator reads or writes it, or a view of it
} Uses;

typedef struct {
    Arena *arena;
    TensorRecord *tensors;
    const struct ggml_tensor **originals;
    Uses *uses;
    int32_t count;
    int32_t *slots; // a hash table of tensors, from 1
    size_t slot_mask;
} Reader;

static bool is_empty(const struct ggml_tensor *tensor)
{
    return !tensor->ne[0] || !tensor->ne[1] || !tensor->ne[2] || !tensor->ne[3];
}

bool writes_memory(const struct ggml_tensor *node)
{
    switch (node->op) {
    case GGML_OP_NONE:
    case GGML_OP_VIEW:
    case GGML_OP_RESHAPE:
    case GGML_OP_PERMUTE:
    case GGML_OP_TRANSPOSE: return false;
    case GGML_OP_SET_ROWS: return !is_empty(node) && !is_empty(node->src[0]);
    default: return !is_empty(node);
    }
}

uint64_t graph_number(const struct ggml_cgraph *graph)
{
#ifdef GRAPHS_HAVE_NUMBERS
    return graph->uid;
#else
    (void)graph;
    return 0;
#endif
}

// A graph may hold several branches, of which it marks one to be computed.
static bool is_chosen(const struct ggml_tensor *node)
{
#ifdef GRAPHS_HAVE_BRANCHES
    return !ggml.has_branches || node->flags & GGML_TENSOR_FLAG_COMPUTE;
#else
    (void)node;
    return true;
#endif
}

// How many records a tensor may need: a view also has its root's, and perhaps a region's.
static size_t room_for(const struct ggml_tensor *tensor) { return tensor->view_src ? 3 : 1; }

static Reader start_reader(Arena *arena, const struct ggml_tensor *const *nodes, int count)
{
    size_t room = 0, slots = 4;
    for (int i = 0; i < count; i++) {
        room += room_for(nodes[i]);
        for (int j = 0; j < GGML_MAX_SRC; j++)
            if (nodes[i]->src[j]) room += room_for(nodes[i]->src[j]);
    }
    while (slots < 2 * room) slots *= 2;
    return (Reader){arena,
                    ARENA_NEW(arena, TensorRecord, room),
                    ARENA_NEW(arena, const struct ggml_tensor *, room),
                    ARENA_NEW(arena, Uses, room),
                    .slots = ARENA_NEW(arena, int32_t, slots),
                    .slot_mask = slots - 1};
}

static int32_t index_of(Reader *reader, const struct ggml_tensor *tensor)
{
    int32_t root = tensor->view_src ? index_of(reader, tensor->view_src) : NO_TENSOR;
    size_t slot = (uintptr_t)tensor / GGML_MEM_ALIGN & reader->slot_mask;
    for (; reader->slots[slot]; slot = (slot + 1) & reader->slot_mask)
        if (reader->originals[reader->slots[slot] - 1] == tensor) return reader->slots[slot] - 1;
    int32_t index = reader->count++;
    reader->slots[slot] = reader->count;
    reader->originals[index] = tensor;
    reader->tensors[index].type = tensor->type;
    reader->tensors[index].root = root == NO_TENSOR ? index : root;
    return index;
}

static void mark_operand(Reader *reader, int32_t index)
{
    reader->uses[index].is_operand = reader->uses[reader->tensors[index].root].is_operand = true;
}

static int32_t read_node(Reader *reader, const struct ggml_tensor *node, bool is_computed)
{
    int32_t sources[GGML_MAX_SRC];
    for (int i = 0; i < GGML_MAX_SRC; i++) {
        // A cast names itself as its second source.
        bool is_other = node->src[i] && node->src[i] != node;
        sources[i] = is_other ? index_of(reader, node->src[i]) : NO_TENSOR;
        if (is_other) reader->uses[sources[i]].reads++;
    }
    int32_t index = index_of(reader, node);
    if (!is_computed) return index;
    mark_operand(reader, index);
    for (int i = 0; i < MAX_SOURCES; i++)
        if (sources[i] != NO_TENSOR) mark_operand(reader, sources[i]);
    TensorRecord *record = &reader->tensors[index];
    record->op = operator_of(node);
    memcpy(record->parameters, node->op_params, sizeof record->parameters);
    memcpy(record->sources, sources, sizeof record->sources);
    reader->uses[record->root].last_writer = index + 1;
    return index;
}

// Marks the roots that operators touch, but that are not this graph's own results.
static void find_inputs(Reader *reader, WeightFinder find_weight)
{
    TensorRecord *tensors = reader->tensors;
    for (const TensorRecord *node = tensors; node < tensors + reader->count; node++)
        for (int i = -1; node->op && i < MAX_SOURCES; i++) {
            if (i >= 0 && node->sources[i] == NO_TENSOR) continue;
            int32_t index = i < 0 ? node->root : tensors[node->sources[i]].root;
            TensorRecord *root = &tensors[index];
            if (root->op || root->is_input || root->weight.data) continue;
            if (find_weight && !reader->uses[index].last_writer)
                root->weight = find_weight(reader->originals[index]);
            root->is_input = !root->weight.data;
        }
}

static Reading finish(const Reader *reader)
{
    size_t count = (size_t)reader->count;
    int64_t *sizes = ARENA_NEW(reader->arena, int64_t, 2 * count * SIZES_PER_TENSOR);
    const char **names = ARENA_NEW(reader->arena, const char *, 2 * count);
    Place *places = ARENA_NEW(reader->arena, Place, 2 * count);
    for (size_t i = 0; i < count; i++) {
        const struct ggml_tensor *tensor = reader->originals[i];
        names[i] = tensor->name;
        places[i] = (Place){tensor};
        // The sizes of a view that only leads to another must not tell plans apart.
        if (!reader->uses[i].is_operand) continue;
        places[i].bytes = ggml.nbytes(tensor);
        int64_t *own = sizes + i * SIZES_PER_TENSOR;
        size_t cell = clf_data_type_size(encoding_of(tensor->type).cell);
        int shift = cell ? __builtin_ctzl(cell) : 0;
        for (int axis = 0; axis < GGML_MAX_DIMS; axis++) {
            own[EXTENTS + axis] = tensor->ne[axis];
            own[STRIDES + axis] = (int64_t)(tensor->nb[axis] >> shift);
        }
        own[OFFSET] = tensor->view_src ? (int64_t)(tensor->view_offs >> shift) : 0;
    }
    return (Reading){reader->tensors, names, sizes, places, count};
}

Reading read_operator(Arena *arena, const struct ggml_tensor *node)
{
    Reader reader = start_reader(arena, &node, 1);
    int32_t index = read_node(&reader, node, true);
    reader.tensors[reader.tensors[index].root].is_output = true;
    find_inputs(&reader, NULL);
    return finish(&reader);
}

// ggml's allocator gives a result's memory to another after its last reader.
static bool is_transient(const struct ggml_tensor *root)
{
    return root->buffer && root->buffer->usage == GGML_BACKEND_BUFFER_USAGE_COMPUTE;
}

// A graph may be one part of a larger one, whose counts of uses it shares.
static bool is_read_outside(const Reader *reader, const struct ggml_cgraph *graph, int position,
                            int32_t index)
{
    const struct ggml_tensor *node = graph->nodes[position];
    int32_t reads = reader->uses[index].reads;
    return node->flags & GGML_TENSOR_FLAG_OUTPUT || !reads || !graph->use_counts ||
           ggml_node_get_use_count(graph, position) != reads + (node->src[1] == node);
}

// Whether ggml's allocator has put a later result of this graph over the root. Then nothing can
// read it afterwards, and to store it might spoil that result.
static bool is_overwritten(const Reader *reader, int32_t root)
{
    const struct ggml_tensor *own = reader->originals[root];
    uintptr_t start = (uintptr_t)own->data, end = start + ggml.nbytes(own);
    for (int32_t i = reader->uses[root].last_writer; i < reader->count; i++) {
        const struct ggml_tensor *later = reader->originals[i];
        if (reader->tensors[i].op && !later->view_src && later->buffer == own->buffer &&
            (uintptr_t)later->data < end && start < (uintptr_t)later->data + ggml.nbytes(later))
            return true;
    }
    return false;
}

// The scheduler cuts a part without a number off after a node that a callback wants to see, and
// such a callback also reads the node's sources.
static void show_last_sources(Reader *reader, const struct ggml_cgraph *graph)
{
    if (graph_number(graph) || graph->size || !graph->n_nodes) return;
    const struct ggml_tensor *last = graph->nodes[graph->n_nodes - 1];
    for (int i = 0; i < GGML_MAX_SRC; i++)
        if (last->src[i])
            reader->uses[reader->tensors[index_of(reader, last->src[i])].root].is_read_outside =
                true;
}

static void find_outputs(Reader *reader, const struct ggml_cgraph *graph, const int32_t *nodes)
{
    for (int i = 0; i < graph->n_nodes; i++)
        if (is_read_outside(reader, graph, i, nodes[i]))
            reader->uses[reader->tensors[nodes[i]].root].is_read_outside = true;
    show_last_sources(reader, graph);
    for (int32_t i = 0; i < reader->count; i++) {
        TensorRecord *root = &reader->tensors[i];
        if (!reader->uses[i].last_writer) continue;
        root->is_output =
            !is_transient(reader->originals[i]) ||
            ((root->is_input || reader->uses[i].is_read_outside) && !is_overwritten(reader, i));
    }
}

// Whether the node overwrites most of a lasting tensor, as a context shift does a KV cache.
// SET_ROWS has the shape of its whole target, but writes only some rows.
static bool rewrites_state(const struct ggml_tensor *node)
{
    const struct ggml_tensor *root = node->view_src;
    return root && writes_memory(node) && node->op != GGML_OP_SET_ROWS && !is_transient(root) &&
           2 * ggml.nbytes(node) > ggml.nbytes(root);
}

struct ggml_cgraph graph_part(const struct ggml_cgraph *graph, int first)
{
    struct ggml_cgraph part = *graph;
    if (!graph->n_nodes || !rewrites_state(graph->nodes[graph->n_nodes - 1])) return part;
    part.nodes += first;
    for (part.n_nodes = 1; !rewrites_state(part.nodes[part.n_nodes - 1]);) part.n_nodes++;
    if (part.n_nodes == graph->n_nodes) return part;
    part.size = part.n_nodes;
#ifdef GRAPHS_HAVE_NUMBERS
    part.uid = 0;
#endif
    return part;
}

Reading read_graph(Arena *arena, const struct ggml_cgraph *graph, WeightFinder find_weight)
{
    Reader reader =
        start_reader(arena, (const struct ggml_tensor *const *)graph->nodes, graph->n_nodes);
    int32_t *nodes = ARENA_NEW(arena, int32_t, (size_t)graph->n_nodes);
    for (int i = 0; i < graph->n_nodes; i++) {
        const struct ggml_tensor *node = graph->nodes[i];
        nodes[i] = read_node(&reader, node, is_chosen(node) && writes_memory(node));
    }
    find_inputs(&reader, find_weight);
    find_outputs(&reader, graph, nodes);
    Reading reading = finish(&reader);
    cut_into_regions(arena, &reading);
    return reading;
}
