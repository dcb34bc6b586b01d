// Gives stored nodes their buffers, turns reads into loads at addresses, and has each kernel
// generated.
//
// A kernel knows its buffers by slots of its own, in the order of first use. Repeated layers then
// have the very same expressions, and their code is generated once.
#include "plugin/passes/passes.h"

#include "base/numbers.h"
#include "opencl/codegen/generate.h"

#include <string.h>

enum { WORD_SLOTS = 2 }; // one for each operand of a contraction

typedef struct {
    const Fusion *fusion;
    Plan *plan;
    const uint64_t *keys;
    uint32_t *buffers; // by node id: 1 + its buffer
    Table generated;   // a launch for each distinct kernel, whose code takes slots
    // Of the kernel at hand:
    uint32_t *slots, slot_count; // the buffer in each
    bool is_preparing;
} Launches;

static Shape stored_shape(ExprPool *pool, const Node *node)
{
    Shape shape = node->shape;
    Expr *padded = &shape.extents[node->padded_axis];
    if (node->padded_axis) *padded = index_round_up(pool, *padded, CHUNK_HALVES);
    return shape;
}

static Size stored_bytes(const Fusion *fusion, Node *node)
{
    ExprPool *pool = fusion->graph->pool;
    Shape shape = stored_shape(pool, node);
    return size_scale(&pool->symbols, shape_size(pool, &shape),
                      (int64_t)clf_data_type_size(fate_of(fusion, storage_root(node))->storage));
}

static BufferKind buffer_kind(const Node *node)
{
    if (node->kind == NODE_INPUT) return BUFFER_INPUT;
    if (node->kind == NODE_CONSTANT) return BUFFER_CONSTANT;
    if (node->is_output) return BUFFER_OUTPUT;
    return node->is_constant ? BUFFER_PREPARED : BUFFER_SCRATCH;
}

static uint32_t add_buffer(Launches *launches, PlanBuffer buffer)
{
    ARRAY_PUSH(launches->fusion->graph->pool->arena, &launches->plan->buffers, buffer);
    return (uint32_t)launches->plan->buffers.count - 1;
}

static uint32_t buffer_of(Launches *launches, Node *node)
{
    node = storage_root(node);
    if (!launches->buffers[node->id]) {
        PlanBuffer buffer = {buffer_kind(node),
                             node->position,
                             node->layer,
                             stored_bytes(launches->fusion, node),
                             .data = node->tensor ? node->tensor->constant_data : NULL,
                             .key = launches->keys[node->id],
                             .continues = node->continues ? 1 + node->continues->position : 0};
        launches->buffers[node->id] = 1 + add_buffer(launches, buffer);
    }
    uint32_t buffer = launches->buffers[node->id] - 1;
    launches->plan->buffers.items[buffer].used_by_runs |= !launches->is_preparing;
    return buffer;
}

static uint32_t slot_of(Launches *launches, Node *node)
{
    uint32_t buffer = buffer_of(launches, node), slot = 0;
    while (slot < launches->slot_count && launches->slots[slot] != buffer) slot++;
    if (slot == launches->slot_count) launches->slots[launches->slot_count++] = buffer;
    return slot;
}

static Expr address_of(const Fusion *fusion, Node *node, const Expr *coordinates)
{
    ExprPool *pool = fusion->graph->pool;
    Expr in_root[MAX_AXES] = {0}, positions[MAX_AXES], extents[MAX_AXES];
    for (int axis = 0; axis < node->shape.rank; axis++)
        in_root[axis] = node->parent ? expr_add(pool, coordinates[axis], node->origin[axis])
                                     : coordinates[axis];
    node = storage_root(node);
    Shape shape = stored_shape(pool, node);
    for (int place = 0; place < node->shape.rank; place++) {
        int axis = fate_of(fusion, node)->order[place];
        positions[place] = in_root[axis];
        extents[place] = shape.extents[axis];
    }
    return index_flatten(pool, positions, extents, node->shape.rank);
}

Expr load_of(const Fusion *fusion, Expr read, uint32_t buffer)
{
    Node *node = graph_node_read(fusion->graph, read);
    return expr_load(fusion->graph->pool, buffer, fate_of(fusion, storage_root(node))->storage,
                     read->operands[0], address_of(fusion, node, read->operands + 1));
}

static Expr load_for(void *context, Expr read)
{
    Launches *launches = context;
    const Fusion *fusion = launches->fusion;
    return load_of(fusion, read, slot_of(launches, graph_node_read(fusion->graph, read)));
}

static void add_addresses(Launches *launches, Expr *formula)
{
    if (*formula)
        *formula =
            expr_rewrite(launches->fusion->graph->pool, *formula, OP_READ, load_for, launches);
}

// Where a word's bytes lie side by side, it is one load, through a slot of its own. A CPU's
// inputs and outputs need not be aligned for that.
static Expr load_whole_words(Launches *launches, Expr operand)
{
    ExprPool *pool = launches->fusion->graph->pool;
    Expr word = expr_unfilled(operand);
    if (!expr_is_word(word) || word->operands[0]->op != OP_LOAD) return operand;
    Expr first = word->operands[0], mask = first->operands[0], address = first->operands[1];
    for (int i = 1; i < CODES_IN_WORD; i++)
        if (word->operands[i] !=
            expr_load(pool, first->id, first->storage, mask, index_offset(pool, address, i)))
            return operand;
    uint32_t buffer = launches->slots[first->id];
    BufferKind kind = launches->plan->buffers.items[buffer].kind;
    if (element_size(first->storage) != 1 || index_divisor(address) % CODES_IN_WORD ||
        (target_is_cpu(launches->fusion->target) && kind != BUFFER_SCRATCH))
        return operand;
    launches->slots[launches->slot_count] = buffer;
    Expr load = expr_load(pool, launches->slot_count++, CLF_TYPE_INT32, mask,
                          index_divide(pool, address, CODES_IN_WORD));
    if (word == operand) return load;
    return expr_select(pool, operand->operands[0], load, operand->operands[2]);
}

// Prepared weights have their memory to themselves, so each can be a whole image.
static uint64_t image_slots(const Launches *launches)
{
    const Target *target = launches->fusion->target;
    uint64_t slots = 0;
    if (!target->has.weight_images || launches->is_preparing) return 0;
    for (uint32_t slot = 0; slot < min_of(launches->slot_count, 64); slot++) {
        const PlanBuffer *buffer = &launches->plan->buffers.items[launches->slots[slot]];
        if (buffer->kind == BUFFER_PREPARED && buffer->bytes.value <= target->max_image_bytes)
            slots |= UINT64_C(1) << slot;
    }
    return slots;
}

static void combine_with_place(ExprPool *pool, Store *store, Reduction reduction)
{
    Expr there = expr_load(pool, store->buffer, store->storage, store->mask, store->address);
    store->value = reduction_combine(pool, reduction, there, store->value);
}

static void finish_kernel(Launches *launches, Group *group)
{
    const Fusion *fusion = launches->fusion;
    Kernel *kernel = &group->kernel;
    kernel->runs_once = launches->is_preparing;
    add_addresses(launches, &kernel->left);
    add_addresses(launches, &kernel->right);
    if (kernel->skeleton == SKELETON_CONTRACT) {
        kernel->image_buffers = image_slots(launches);
        kernel->left = load_whole_words(launches, kernel->left);
        kernel->right = load_whole_words(launches, kernel->right);
    }
    for (int i = 0; i < ATTENTION_OPERANDS; i++)
        add_addresses(launches, &kernel->attention.operands[i]);
    Expr *formulas[MAX_RECURRENCE_FORMULAS];
    for (int i = 0, count = recurrence_formulas(&kernel->recurrence, formulas); i < count; i++)
        add_addresses(launches, formulas[i]);
    for (int i = 0; i < kernel->result_count; i++)
        add_addresses(launches, &kernel->results[i].body);
    for (size_t i = 0; i < kernel->stores.count; i++) {
        Store *store = &kernel->stores.items[i];
        Node *node = group->stored.items[i];
        add_addresses(launches, &store->value);
        store->storage = fate_of(fusion, storage_root(node))->storage;
        if (group->window) break; // It goes to the patch.
        store->buffer = slot_of(launches, node);
        Expr coordinates[MAX_AXES];
        memcpy(coordinates, fate_of(fusion, node)->coordinates, sizeof coordinates);
        if (node->scatter) {
            add_addresses(launches, &store->mask);
            add_addresses(launches, &store->address);
            coordinates[node->scatter->axis] = store->address;
        }
        store->address = address_of(fusion, node, coordinates);
        if (node->scatter && node->scatter->combines)
            combine_with_place(fusion->graph->pool, store, node->reduction);
    }
    if (kernel->skeleton == SKELETON_ATTENTION)
        kernel->is_short = attention_is_short(fusion->graph->pool, kernel);
}

static void count_operations(const Group *group, Launch *launch)
{
    const Node *anchor = group_anchor(group);
    int each = group->skeleton == SKELETON_CONTRACT ? 2 : group->kernel.result_count;
    if (anchor->kind == NODE_RECURRENCE)
        each =
            2 * (anchor->recurrence->phases[0].sum_count + anchor->recurrence->phases[1].sum_count);
    launch->operations += (uint64_t)shape_elements(&anchor->shape) *
                          (uint64_t)shape_elements(&anchor->inner) *
                          (uint64_t)(each ? each : group->node_count);
    if (anchor->kind == NODE_CONTRACT && anchor->body->type == TYPE_INT)
        launch->operations *= CODES_IN_WORD;
    if (anchor->kind == NODE_ATTENTION) {
        int64_t channels = anchor->shape.extents[anchor->axis]->value;
        int64_t scores =
            shape_elements(&anchor->shape) / channels * index_example(anchor->inner.extents[0]);
        if (anchor->attention.is_split) {
            channels -= SHARE_COLUMNS;
            scores /= anchor->shape.extents[anchor->axis - 1]->value;
        }
        launch->operations =
            2 * (uint64_t)scores * (uint64_t)(anchor->inner.extents[1]->value + channels);
    }
}

static void count_work(const Fusion *fusion, const Group *group, Launch *launch)
{
    const NodeList *stored = &storing_group(group)->stored;
    count_operations(group, launch);
    if (group->window) count_operations(group->window, launch);
    for (size_t i = 0; i < group->loaded.count; i++)
        launch->bytes += (uint64_t)stored_bytes(fusion, group->loaded.items[i]).value;
    for (size_t i = 0; i < stored->count; i++)
        launch->bytes += (uint64_t)stored_bytes(fusion, stored->items[i]).value;
}

// A piece should take a compute unit 100 ms at most, of the watchdog's 500, if that unit reaches
// 10 GFLOP/s, which is a tenth of a Mali-G610 core's peak, and 2.5 GB/s.
static int64_t piece_groups(const Target *target, const Launch *launch)
{
    const double unit_operations = 1e9, byte_operations = 4;
    if (!target->family->has_watchdog || target_is_cpu(target)) return 0;
    double work = (double)launch->operations + byte_operations * (double)launch->bytes;
    double each = fmax(work / (double)launch->code.groups.value, 1);
    return target->compute_units * max_of((int64_t)(unit_operations / each), 1);
}

static Launch generate(ExprPool *pool, const Target *target, Kernel *kernel)
{
    bool is_gpu = !target_is_cpu(target);
    bool is_long = kernel->skeleton == SKELETON_RECURRENCE ||
                   (kernel->skeleton == SKELETON_ATTENTION && !kernel->is_short);
    if (kernel->skeleton != SKELETON_CONTRACT)
        return (Launch){generate_code(pool, target, kernel, NULL), .is_long = is_gpu && is_long};
    Launch launch = {.is_contraction = true, .problem = problem_of(pool, kernel)};
    fit_tiling(pool, target, kernel, &launch);
    kernel->is_short = problem_is_short(&launch.problem);
    launch.is_long = is_gpu && !kernel->is_short;
    if (kernel->runs_once) launch.tiling.split = 1; // There are no counters yet.
    launch.code = generate_code(pool, target, kernel, &launch.tiling);
    return launch;
}

static Launch generate_once(Launches *launches, Kernel *kernel)
{
    ExprPool *pool = launches->fusion->graph->pool;
    Text key = kernel_key(pool->arena, kernel);
    const Launch *known = table_get(&launches->generated, key.data, key.length);
    if (known) return *known;
    Launch launch = generate(pool, launches->fusion->target, kernel);
    table_put(&launches->generated, key.data, key.length,
              arena_copy(pool->arena, &launch, 1, sizeof launch));
    return launch;
}

static void fill_slots(const Launches *launches, Code *code)
{
    size_t count = code->arguments.capacity = code->arguments.count;
    Argument *arguments = code->arguments.items = arena_copy(
        launches->fusion->graph->pool->arena, code->arguments.items, count, sizeof(Argument));
    for (size_t i = 0; i < count; i++)
        if (arguments[i].kind == ARGUMENT_BUFFER || arguments[i].kind == ARGUMENT_IMAGE)
            arguments[i].buffer = launches->slots[arguments[i].buffer];
}

void make_launches(const Fusion *fusion, Plan *plan)
{
    Graph *graph = fusion->graph;
    Arena *arena = graph->pool->arena;
    Launches launches = {fusion,
                         plan,
                         constant_keys(graph),
                         ARENA_NEW(arena, uint32_t, graph->nodes.count),
                         {.arena = arena},
                         ARENA_NEW(arena, uint32_t, graph->nodes.count + WORD_SLOTS)};
    for (size_t i = 0; i < fusion->groups.count; i++) {
        Group *group = fusion->groups.items[i];
        const Node *anchor = group_anchor(group);
        launches.is_preparing = anchor->is_constant;
        launches.slot_count = 0;
        finish_kernel(&launches, group);
        if (group->window) finish_kernel(&launches, group->window);
        Launch launch = generate_once(&launches, &group->kernel);
        fill_slots(&launches, &launch.code);
        launch.layers = group->layers;
        launch.boundary = group->boundary;
        count_work(fusion, group, &launch);
        launch.code.piece_groups = piece_groups(fusion->target, &launch);
        if (launch.code.workspace_bytes.value)
            launch.workspace =
                add_buffer(&launches, (PlanBuffer){BUFFER_SCRATCH, .layer = anchor->layer,
                                                   .bytes = launch.code.workspace_bytes,
                                                   .used_by_runs = true});
        ARRAY_PUSH(arena, launches.is_preparing ? &plan->preparing : &plan->kernels, launch);
    }
}
