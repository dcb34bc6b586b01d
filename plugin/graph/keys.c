// Keys for constant nodes, by which workloads share packed weights: a hash of the host's ids and of
// all that was computed from them.
#include "plugin/graph/graph.h"

#include "base/hash.h"

typedef struct {
    Arena *arena;
    const uint64_t *keys;
    Table known; // expressions' keys
} Keys;

// Unlike an expression's own hash it takes in parameters' values, and what is read instead of its
// id.
static uint64_t formula_key(Keys *keys, Expr a)
{
    const uint64_t *known = table_get(&keys->known, &a, sizeof(Expr));
    if (known) return *known;
    uint64_t source = a->op == OP_VARIABLE || a->op == OP_DEQUANTIZE ? a->id : 0;
    if (a->op == OP_READ) source = keys->keys[a->id];
    uint64_t identity[] = {a->op, a->type, source, (uint64_t)a->value};
    uint64_t key = hash_bytes(identity, sizeof identity, a->name ? hash_string(a->name, 0) : 0);
    for (int i = 0; i < a->operand_count; i++)
        key = hash_integer((int64_t)formula_key(keys, a->operands[i]), key);
    table_put(&keys->known, &a, sizeof(Expr), arena_copy(keys->arena, &key, 1, sizeof key));
    return key;
}

static uint64_t shape_key(const Shape *shape, uint64_t seed)
{
    for (int axis = 0; axis < shape->rank; axis++)
        seed = hash_integer(index_example(shape->extents[axis]), seed);
    return hash_integer(shape->rank, seed);
}

static uint64_t node_key(Keys *keys, const Node *node)
{
    if (node->tensor ? !node->tensor->constant_id : node->kind == NODE_CONCAT) return 0;
    for (size_t i = 0; i < node->operands.count; i++)
        if (!keys->keys[node->operands.items[i]->id]) return 0;
    uint64_t identity[] = {node->kind, node->type, node->reduction,
                           node->tensor ? node->tensor->constant_id : formula_key(keys, node->body),
                           node->right ? formula_key(keys, node->right) : 0};
    return hash_bytes(identity, sizeof identity,
                      shape_key(&node->shape, shape_key(&node->inner, 0)));
}

const uint64_t *constant_keys(Graph *graph)
{
    Arena *arena = graph->pool->arena;
    uint64_t *by_node = ARENA_NEW(arena, uint64_t, graph->nodes.count);
    Keys keys = {arena, by_node, {.arena = arena}};
    for (size_t i = 0; i < graph->order.count; i++) {
        const Node *node = graph->order.items[i];
        if (node->is_constant) by_node[node->id] = node_key(&keys, node);
    }
    return by_node;
}
