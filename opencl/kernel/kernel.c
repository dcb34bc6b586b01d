#include "opencl/kernel/kernel.h"

#include <math.h>

Expr reduction_identity(ExprPool *pool, Reduction reduction, clf_data_type type)
{
    const ElementType *element = element_type(type);
    bool is_max = reduction == REDUCTION_MAX;
    if (!is_max && reduction != REDUCTION_MIN)
        return expr_number(pool, element->computed, reduction == REDUCTION_PRODUCT);
    if (element->computed == TYPE_FLOAT) return expr_float(pool, is_max ? -INFINITY : INFINITY);
    return expr_number(pool, element->computed, is_max ? element->lowest : element->highest);
}

Expr reduction_combine(ExprPool *pool, Reduction reduction, Expr a, Expr b)
{
    static const ExprOp operations[] = {[REDUCTION_SUM] = OP_ADD,
                                        [REDUCTION_MAX] = OP_MAXIMUM,
                                        [REDUCTION_MIN] = OP_MINIMUM,
                                        [REDUCTION_PRODUCT] = OP_MULTIPLY};
    return expr_binary(pool, operations[reduction], a, b);
}

int independent_results(const Result *results, int count)
{
    int taken = 0;
    for (uint64_t unknown = 0; taken < count; taken++) {
        const Result *next = &results[taken];
        if (next->body->variables & unknown || next->body->type != results->body->type) break;
        unknown |= next->variable->variables;
    }
    return taken;
}

void axes_add(Axes *axes, Expr variable)
{
    if (variable->op == OP_VARIABLE) axes->variables[axes->count++] = variable;
}

static void axes_extents(const Axes *axes, Expr *out_extents)
{
    for (int i = 0; i < axes->count; i++) out_extents[i] = variable_extent(axes->variables[i]);
}

Expr axes_last(const Axes *axes) { return axes->variables[axes->count - 1]; }

Expr axes_extent(ExprPool *pool, const Axes *axes)
{
    Expr extents[MAX_AXES];
    axes_extents(axes, extents);
    return index_product(pool, extents, axes->count);
}

uint64_t axes_variables(const Axes *axes)
{
    uint64_t variables = 0;
    for (int i = 0; i < axes->count; i++) variables |= axes->variables[i]->variables;
    return variables;
}

Expr axes_position(ExprPool *pool, const Axes *axes)
{
    Expr extents[MAX_AXES];
    axes_extents(axes, extents);
    return index_flatten(pool, axes->variables, extents, axes->count);
}

void axes_bind(ExprPool *pool, const Axes *axes, Expr position, Bindings *bindings)
{
    Expr extents[MAX_AXES], coordinates[MAX_AXES];
    axes_extents(axes, extents);
    index_unflatten(pool, position, extents, axes->count, coordinates);
    for (int i = 0; i < axes->count; i++)
        bind_variable(bindings, axes->variables[i], coordinates[i]);
}

// The total is 0 if all scores were -inf, and NaN if one was +inf or NaN. Those are just the rows
// whose softmax is NaN throughout. A share whose keys are all hidden only counts for nothing.
Expr attention_result(ExprPool *pool, const Attention *attention, Expr sum, Expr total)
{
    Expr zero = expr_float(pool, 0);
    Expr result = expr_multiply(pool, sum, expr_divide(pool, expr_float(pool, 1), total));
    if (!attention->nan_is_zero && !attention->is_split) return result;
    return expr_select(pool, expr_less(pool, zero, total), result, zero);
}

int recurrence_formulas(Recurrence *recurrence, Expr *out_formulas[MAX_RECURRENCE_FORMULAS])
{
    int count = 0;
    if (!recurrence) return 0;
    for (int i = 0; i < recurrence->final_count; i++)
        out_formulas[count++] = &recurrence->initial[i];
    for (int i = 0; i < recurrence->phase_count; i++) {
        Phase *phase = &recurrence->phases[i];
        out_formulas[count++] = &phase->right;
        for (int j = 0; j < recurrence->state_count; j++)
            if (phase->next[j]) out_formulas[count++] = &phase->next[j];
    }
    return count;
}

// Equal expressions are the same pointer, so a kernel's own bytes will do. Padding that differs
// costs only a kernel that is written twice.
Text kernel_key(Arena *arena, const Kernel *kernel)
{
    Text key = {.arena = arena};
    for (; kernel; kernel = kernel->window) {
        text_append(&key, (const char *)kernel, offsetof(Kernel, stores));
        text_append(&key, (const char *)kernel->stores.items, kernel->stores.count * sizeof(Store));
    }
    return key;
}
