// Has large kernels walk their tensors forwards and backwards by turns. A GPU's cache holds only
// the end of what one has written, and the next then starts there.
#include "plugin/passes/passes.h"

static double typical_bytes(const Fusion *fusion, const NodeList *tensors)
{
    double bytes = 0;
    for (size_t i = 0; i < tensors->count; i++) {
        Node *node = tensors->items[i];
        if (node->is_constant) continue;
        bytes += (double)shape_typical_elements(fusion->graph->pool, &node->shape) *
                 (double)clf_data_type_size(fate_of(fusion, storage_root(node))->storage);
    }
    return bytes;
}

// These would gain nothing, and their loops are sensitive to what else takes a register.
static bool is_bound_by_multiply_adds(const Fusion *fusion, const Kernel *kernel)
{
    enum { LONG_SUM = 256 };
    return kernel->skeleton == SKELETON_CONTRACT &&
           !target_instruction(fusion->target, kernel->types, NULL) &&
           index_typical(axes_extent(fusion->graph->pool, &kernel->inner)) >= LONG_SUM;
}

// Attention that skips keys starts with its longest work-groups.
static bool has_own_order(const Kernel *kernel)
{
    return kernel->skeleton == SKELETON_ATTENTION && attention_has_ranges(&kernel->attention);
}

void choose_directions(Fusion *fusion)
{
    if (target_is_cpu(fusion->target)) return;
    // As parameters, so that a repeated layer has one kernel for both.
    ExprPool *pool = fusion->graph->pool;
    Expr forwards = expr_index_parameter(pool, size_fixed(0), 0),
         backwards = expr_index_parameter(pool, size_fixed(1), 1);
    Expr next = forwards;
    for (size_t i = 0; i < fusion->groups.count; i++) {
        Group *group = fusion->groups.items[i];
        if (typical_bytes(fusion, &group->loaded) +
                typical_bytes(fusion, &storing_group(group)->stored) <
            fusion->target->family->cached_bytes)
            continue;
        if (is_bound_by_multiply_adds(fusion, &group->kernel) || has_own_order(&group->kernel))
            next = forwards;
        else
            group->kernel.is_reversed = next;
        next = next == forwards ? backwards : forwards;
    }
}
