// Fits a GPU's kernels to the example's scale. A size class spans a factor of 16, and the rows of a
// product, batch times length, the square of that. A CPU's kernels hardly care, but a GPU's must
// fill it evenly. So there the extents that make up the rows of products take the example's values
// as their typical ones, and guards keep the plan to where its choices are still good.
#include "plugin/passes/passes.h"

#include "opencl/tune/choice.h"
#include "opencl/tune/range.h"

static void keep_between(ExprPool *pool, Expr a, int64_t low, int64_t high)
{
    Size size = index_size(pool, a);
    size_at_most(&pool->symbols, size_fixed(low), size);
    size_at_most(&pool->symbols, size, size_fixed(high));
}

// The smallest class holds no more rows than one tile.
static bool are_fitted(const Target *target, Expr rows)
{
    enum { SMALLEST_CLASS = 16 };
    return !target_is_cpu(target) && rows->changes && rows->high > SMALLEST_CLASS;
}

void fit_extents(Graph *graph, const Target *target)
{
    for (size_t i = 0; i < graph->order.count; i++) {
        const Node *node = graph->order.items[i];
        if (node->kind != NODE_CONTRACT || node->right->op != OP_READ ||
            !graph_node_read(graph, node->right)->is_constant)
            continue;
        AxisRoles roles = axis_roles(graph, node);
        Expr rows = axes_extent(graph->pool, &roles.rows);
        ExprList extents = {0};
        if (are_fitted(target, rows)) expr_collect(graph->pool, rows, OP_PARAMETER, &extents);
        for (size_t j = 0; j < extents.count; j++)
            if (extents.items[j]->changes) parameter_follow_example(extents.items[j]);
    }
}

void fit_tiling(ExprPool *pool, const Target *target, const Kernel *kernel, Launch *launch)
{
    Expr rows = axes_extent(pool, &kernel->rows);
    bool is_fitted = (kernel->right_is_packed || kernel->right_bits) && are_fitted(target, rows);
    if (is_fitted) launch->problem.rows = round_rows_up(index_example(rows));
    launch->tiling = best_tiling(target, &launch->problem);
    if (!is_fitted) return;
    RowRange range = apt_rows(target, &launch->problem, &launch->tiling);
    keep_between(pool, rows, range.low, range.high);
}
