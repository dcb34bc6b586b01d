#include "opencl/tune/problem.h"

#include "base/numbers.h"
#include "opencl/kernel/taps.h"

static bool is_gathered(ExprPool *pool, const Kernel *kernel, Expr operand, clf_data_type type)
{
    Expr last = axes_last(&kernel->inner);
    operand = expr_unfilled(operand);
    if (operand->op != OP_LOAD || operand->storage != type) return true;
    int64_t chunk = CHUNK_BYTES / element_size(operand->storage);
    return index_stride(pool, operand->operands[1], last) != 1 ||
           index_divisor(variable_extent(last)) % chunk;
}

static void measure_epilogue(ExprPool *pool, const Kernel *kernel, Problem *problem)
{
    enum { CALL_WORK = 16 };
    uint64_t rows = axes_variables(&kernel->rows);
    for (size_t i = 0; i < kernel->stores.count; i++) {
        const Store *store = &kernel->stores.items[i];
        if (i && !expr_is(store->mask, true)) continue; // another slice of the same results
        ExprList loads = {0}, calls = {0};
        expr_collect(pool, store->value, OP_LOAD, &loads);
        expr_collect(pool, store->value, OP_CALL, &calls);
        problem->result_bytes += element_size(store->storage);
        problem->epilogue_work += (int64_t)(1 + 2 * loads.count + CALL_WORK * calls.count);
        for (size_t j = 0; j < loads.count; j++)
            if (loads.items[j]->variables & rows)
                problem->result_bytes += element_size(loads.items[j]->storage);
    }
}

Problem problem_of(ExprPool *pool, const Kernel *kernel)
{
    Expr depth = axes_extent(pool, &kernel->inner);
    Problem problem = {
        .batch = index_typical(axes_extent(pool, &kernel->outer)),
        .rows = index_typical(axes_extent(pool, &kernel->rows)),
        .columns = index_typical(axes_extent(pool, &kernel->columns)),
        .depth = index_typical(depth),
        .longest_depth = depth->high,
        .run = index_typical(variable_extent(axes_last(&kernel->inner))),
        .operand_type = kernel->types.left,
        .is_gathered = {is_gathered(pool, kernel, kernel->left, kernel->types.left),
                        !kernel->right_is_packed &&
                            is_gathered(pool, kernel, kernel->right, kernel->types.right)},
        .is_masked = kernel->left->op != OP_LOAD || !expr_is(kernel->left->operands[0], true),
        .right_type = kernel->types.right == kernel->types.left ? 0 : kernel->types.right,
        .sum_type = kernel->types.sum == CLF_TYPE_FLOAT32 ? 0 : kernel->types.sum,
        .has_statistics = kernel->result_count > 1 && !kernel->reduces_rows,
        .row_results = kernel->reduces_rows ? kernel->result_count - 1 : 0,
        .right_bits = kernel->right_bits,
        .may_round_left = kernel->may_round_left,
        .most_rows = axes_extent(pool, &kernel->rows)->high,
        .window = window_sizes(pool, kernel),
    };
    Taps taps = kernel_taps(pool, kernel);
    if (taps.count && !kernel->window && kernel->right_is_packed && !problem.is_gathered[0] &&
        expr_is_constant(variable_extent(axes_last(&kernel->inner)))) {
        problem.taps = taps.count;
        problem.spare_rows =
            (double)index_typical(taps.padded_line) / (double)index_typical(taps.line) - 1;
    }
    measure_epilogue(pool, kernel, &problem);
    return problem;
}

ProductTypes problem_types(const Problem *problem)
{
    return (ProductTypes){problem->operand_type,
                          problem->right_type ? problem->right_type : problem->operand_type,
                          problem->sum_type ? problem->sum_type : CLF_TYPE_FLOAT32};
}

int64_t problem_local_bytes(const Problem *problem, const Tiling *tiling)
{
    return tiling_local_bytes(tiling, problem_types(problem)) +
           (int64_t)tiling->rows * tiling->columns * problem->window.element_size;
}

static bool are_few(double products, clf_data_type operand_type)
{
    const double most_halves = 5e8, most_floats = 4e7;
    if (operand_type == CLF_TYPE_INT32) return products <= most_halves / 2; // a word is two's time
    return products <=
           (element_size(operand_type) < (int)sizeof(float) ? most_halves : most_floats);
}

double problem_products(const Problem *problem)
{
    return (double)problem->batch * (double)problem->rows * (double)problem->columns *
           (double)problem->depth;
}

bool problem_is_short(const Problem *problem)
{
    const double most_moved = 4e6; // elements of the left and of the results
    double moved =
        (double)problem->batch * (double)problem->rows * (double)(problem->run + problem->columns);
    return moved <= most_moved && are_few(problem_products(problem), problem->operand_type);
}

bool attention_is_short(ExprPool *pool, const Kernel *kernel)
{
    // With a larger cache it is bound by memory. A wide head's kernel then needs more registers
    // than a chain leaves it.
    enum { NARROW_HEAD = 64, FEW_QUERIES = 16 };
    const double most_cached_bytes = 6 << 20;
    if (kernel->attention.is_split && kernel->attention.types.right == CLF_TYPE_FLOAT16 &&
        variable_extent(axes_last(&kernel->inner))->value <= NARROW_HEAD &&
        index_typical(axes_extent(pool, &kernel->rows)) <= FEW_QUERIES)
        return true;
    double elements = 2; // of the keys, and as many of the values
    elements *= (double)index_typical(axes_extent(pool, &kernel->outer)) *
                (double)index_typical(axes_extent(pool, &kernel->inner));
    if (kernel->attention.is_split) {
        elements /= (double)variable_extent(axes_last(&kernel->outer))->value;
        if (elements * element_size(kernel->attention.types.right) > most_cached_bytes)
            return false;
    }
    double products = elements * (double)index_typical(axes_extent(pool, &kernel->rows));
    return are_few(products, kernel->attention.types.left);
}
