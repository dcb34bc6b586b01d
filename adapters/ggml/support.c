// The scheduler asks about every node of every new graph, and most are alike. So a device remembers
// its answers, each as the question's hash with the answer in the lowest bit.
#include "adapters/ggml/support.h"

#include "adapters/ggml/lower.h"
#include "base/hash.h"

typedef struct {
    const Backend *backend;
    const struct ggml_tensor *node;
    Arena arena;
} Trial;

static clf_status try_lowering(void *context, clf_error *reason)
{
    Trial *trial = context;
    Reading reading = read_operator(&trial->arena, trial->node);
    RunInput sizes = sizes_as_input(&reading);
    LoweredGraph lowered;
    TRY(lower_structure(trial->backend, structure_of(&reading), &sizes, &lowered, reason));
    clf_status status = backend_supports_graph(trial->backend, lowered.graph, reason);
    lowered_graph_release(&lowered);
    return status;
}

// An offset is left out, since a view may lie anywhere in its root.
static uint64_t hash_layout(const struct ggml_tensor *tensor, uint64_t seed)
{
    if (!tensor) return seed + 1;
    uint64_t layout[2 * GGML_MAX_DIMS + 1] = {tensor->type};
    memcpy(mempcpy(layout + 1, tensor->ne, sizeof tensor->ne), tensor->nb, sizeof tensor->nb);
    return hash_bytes(layout, sizeof layout, hash_layout(tensor->view_src, seed));
}

// With an empty buffer, llama.cpp asks whether the CPU's weights should lie in our pinned memory.
// We would never read them, and in its own the CPU repacks them for speed.
static bool asks_to_pin_weights(const Device *device, const struct ggml_tensor *node)
{
    for (int i = 0; i < GGML_MAX_SRC; i++) {
        ggml_backend_buffer_t buffer = node->src[i] ? node->src[i]->buffer : NULL;
        if (buffer && buffer->buft == &device->host_buffer_type && !buffer->size) return true;
    }
    return false;
}

bool device_supports(Device *device, const struct ggml_tensor *node)
{
    if (!device_open(device) || asks_to_pin_weights(device, node)) return false;
    if (!writes_memory(node)) return true;
    // The scheduler aborts if a device declines to write what it already holds, such as a KV cache.
    // The run fails instead, and says why.
    ggml_backend_buffer_t target = (node->view_src ? node->view_src : node)->buffer;
    if (target && !node->buffer && target->buft == &device->buffer_type) return true;
    if (target && target->usage == GGML_BACKEND_BUFFER_USAGE_WEIGHTS) return false;

    uint64_t hash =
        hash_layout(node, hash_bytes(node->op_params, sizeof node->op_params, node->op));
    for (int i = 0; i < GGML_MAX_SRC; i++) hash = hash_layout(node->src[i], hash);
    _Atomic uint64_t *slot = &device->answers[(hash >> 1) % REMEMBERED_ANSWERS];
    uint64_t known = *slot;
    if (known >> 1 == hash >> 1) return known & 1;

    Trial trial = {device->session.backends, node};
    clf_error reason;
    clf_status status = arena_run(&trial.arena, try_lowering, &trial, &reason);
    arena_release(&trial.arena);
    if (status != CLF_OK)
        host_log(GGML_LOG_LEVEL_DEBUG, "declined %s: %s", ggml.op_name(node->op), reason.message);
    if (status != CLF_OUT_OF_MEMORY) *slot = hash >> 1 << 1 | (status == CLF_OK);
    return status == CLF_OK;
}
