// Has a GPU's product run the window that follows it (opencl/kernel/patches.h), if nothing else
// reads its results and the cost model finds that faster. The pair takes the window's place in the
// order of launch.
#include "plugin/passes/passes.h"

#include "base/numbers.h"

static bool stores_read(ExprPool *pool, const Kernel *kernel, const Node *node)
{
    ExprList reads = {0};
    for (size_t i = 0; i < kernel->stores.count; i++) {
        const Store *store = &kernel->stores.items[i];
        expr_collect(pool, store->mask, OP_READ, &reads);
        expr_collect(pool, store->value, OP_READ, &reads);
        if (store->address) expr_collect(pool, store->address, OP_READ, &reads);
    }
    for (size_t i = 0; i < reads.count; i++)
        if (reads.items[i]->id == node->id) return true;
    return false;
}

// The window's read of the node, if that is its only one, and all else that its taps read are
// weights: the same at every pixel.
static Expr only_read(Graph *graph, const Group *window, const Node *node, int columns)
{
    ExprList reads = {0};
    expr_collect(graph->pool, window->kernel.results[0].body, OP_READ, &reads);
    uint64_t of_weights = graph_axis(graph, &group_anchor(window)->shape, columns)->variables |
                          axes_variables(&window->kernel.inner);
    Expr found = NULL;
    for (size_t i = 0; i < reads.count; i++) {
        Expr read = reads.items[i];
        if (read->id == node->id ? found != NULL : read->variables & ~of_weights) return NULL;
        if (read->id == node->id) found = read;
    }
    return stores_read(graph->pool, &window->kernel, node) ? NULL : found;
}

// The node's axis that is the product's columns, if its other axes are the rows, in order; or -1.
static int column_axis(const Fusion *fusion, const Kernel *product, const Node *node)
{
    ExprPool *pool = fusion->graph->pool;
    const Fate *fate = fate_of(fusion, node);
    Expr row = expr_index(pool, 0);
    int found = -1;
    for (int axis = 0; axis < node->shape.rank; axis++) {
        Expr at = fate->coordinates[axis];
        if (product->columns.count && at == axes_position(pool, &product->columns))
            found = axis;
        else
            row = expr_add(pool, expr_multiply(pool, row, node->shape.extents[axis]), at);
    }
    bool is_matrix = expr_is(fate->mask, true) && row == axes_position(pool, &product->rows);
    return is_matrix && !product->outer.count ? found : -1;
}

// False unless the window keeps to its own column, and slides evenly along each other axis.
static bool find_axes(Graph *graph, const Node *window, Expr read, int columns, PixelRead *pixels)
{
    ExprPool *pool = graph->pool;
    const Shape *image = &graph_node_read(graph, read)->shape;
    Axes taps = inner_axes(graph, window);
    if (image->rank - 1 > MAX_PIXEL_AXES) return false;
    pixels->column = graph_axis(graph, &window->shape, columns);
    pixels->mask = read->operands[0];
    if (read->operands[1 + columns] != pixels->column || pixels->mask->has_data ||
        image->extents[columns] != window->shape.extents[columns])
        return false;
    for (int axis = 0; axis < image->rank; axis++) {
        Expr at = read->operands[1 + axis], output = graph_axis(graph, &window->shape, axis);
        if (axis == columns ||
            (expr_is(at, 0) && expr_is(output, 0) && expr_is(image->extents[axis], 1)))
            continue;
        int64_t stride = expr_is_constant(output) ? 1 : index_stride(pool, at, output);
        Expr tap = index_join(pool, output, -stride, at);
        if (stride < 1 || tap->has_data || tap->has_parameter ||
            tap->variables & ~axes_variables(&taps))
            return false;
        pixels->along[pixels->count++] = (PixelAxis){output, tap, image->extents[axis], stride};
    }
    return pixels->count;
}

static Expr load_by_node(void *fusion, Expr read) { return load_of(fusion, read, read->id); }

// Its kernel gets addresses only later, with the buffers.
static Problem problem_with(Fusion *fusion, const Group *product, const Kernel *window)
{
    ExprPool *pool = fusion->graph->pool;
    Kernel kernel = product->kernel;
    Store store = kernel.stores.items[0];
    store.storage = fate_of(fusion, product->stored.items[0])->storage;
    Expr *formulas[] = {&kernel.left, &kernel.right, &store.value};
    for (size_t i = 0; i < COUNT_OF(formulas); i++)
        *formulas[i] = expr_rewrite(pool, *formulas[i], OP_READ, load_by_node, fusion);
    kernel.stores.items = &store;
    kernel.window = window;
    return problem_of(pool, &kernel);
}

static bool is_plain_product(const Group *group, const Node *node)
{
    return group && group->skeleton == SKELETON_CONTRACT && !group->window &&
           group->stored.count == 1 && group->kernel.result_count == 1 &&
           !group->kernel.is_interleaved &&
           (computed_type(node->type) == TYPE_FLOAT || element_size(node->type) == 1) &&
           !node->is_constant && !node->is_output && !node->parent;
}

static Expr as_term(void *context, Expr read)
{
    const Expr *replaced = context;
    return read == replaced[0] ? replaced[1] : read;
}

static void merge(Graph *graph, Group *product, Group *window, Expr read)
{
    ExprPool *pool = graph->pool;
    Expr *body = &window->kernel.results[0].body;
    *body =
        expr_rewrite(pool, *body, OP_READ, as_term, (Expr[]){read, window_term(pool, read->type)});
    product->window = window;
    product->kernel.stores.items->address = expr_index(pool, 0);
    product->kernel.window = &window->kernel;
    product->boundary = window->boundary;
    for (size_t i = 0; i < window->layers.count; i++)
        layers_add(pool->arena, &product->layers, window->layers.items[i]);
    for (size_t i = 0; i < window->loaded.count; i++)
        if (window->loaded.items[i]->id != read->id)
            nodes_add_once(graph, &product->loaded, window->loaded.items[i]);
}

// Returns the group of a product that has taken the window in, or NULL.
static Group *join_product(Fusion *fusion, Group *window, const int *reader_counts)
{
    Graph *graph = fusion->graph;
    for (size_t i = 0; i < window->loaded.count; i++) {
        const Node *node = window->loaded.items[i];
        Group *product = fate_of(fusion, node)->group;
        if (reader_counts[node->id] > 1 || !is_plain_product(product, node)) continue;
        int columns = column_axis(fusion, &product->kernel, node);
        if (columns < 0 || node->shape.rank != group_anchor(window)->shape.rank) continue;
        Expr read = only_read(graph, window, node, columns);
        PixelRead pixels = {0};
        if (!read || !find_axes(graph, group_anchor(window), read, columns, &pixels)) continue;
        window->kernel.pixel_read = pixels;
        Problem with = problem_with(fusion, product, &window->kernel),
                without = problem_with(fusion, product, NULL);
        if (!window_pays(fusion->target, &with, &without)) {
            window->kernel.pixel_read = (PixelRead){0};
            continue;
        }
        merge(graph, product, window, read);
        return product;
    }
    return NULL;
}

void join_windows(Fusion *fusion)
{
    if (!fusion->target->fusion || !fusion->target->has.local_memory || fusion->shrinkage > 1)
        return;
    Group **groups = fusion->groups.items;
    int *reader_counts = ARENA_NEW(fusion->graph->pool->arena, int, fusion->graph->nodes.count);
    for (size_t i = 0; i < fusion->groups.count; i++)
        for (size_t j = 0; j < groups[i]->loaded.count; j++)
            reader_counts[groups[i]->loaded.items[j]->id]++;
    for (size_t i = 0; i < fusion->groups.count; i++)
        if (groups[i]->skeleton == SKELETON_WINDOW)
            groups[i]->product = join_product(fusion, groups[i], reader_counts);
    size_t count = 0;
    for (size_t i = 0; i < fusion->groups.count; i++)
        if (!groups[i]->window)
            groups[count++] = groups[i]->product ? groups[i]->product : groups[i];
    fusion->groups.count = count;
}
