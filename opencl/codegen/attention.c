// The attention skeleton, after FlashAttention. A work-group takes a tile of queries and walks the
// keys in steps. For each query it keeps the highest score so far (the peak), the total of the
// weights relative to that peak, and the weighted sums of the values; when the peak rises, the
// total and the sums fade by the old peak's weight. So no score outlives its step.
//
// This file chooses the form. Each form has a file in attention/.
#include "opencl/codegen/attention.h"

#include "base/numbers.h"
#include "opencl/codegen/attention/warps.h"
#include "opencl/codegen/skeletons.h"

enum {
    LARGEST_HEAD = 128,
    LEAST_LOCAL_BYTES = 32 * 1024, // in which the smallest tiles of the largest head fit
};

bool attention_suits(const Target *target, Expr depth, Expr channels)
{
    if (!expr_is_constant(depth) || !expr_is_constant(channels) ||
        max_of(depth->value, channels->value) > LARGEST_HEAD)
        return false;
    if (target_is_cpu(target)) return true;
    return target->has.local_memory && target->local_bytes >= LEAST_LOCAL_BYTES &&
           target->max_group_size >= ATTENTION_GROUP_SIZE;
}

static const Products *const products[ATOM_COUNT] = {
    [ATOM_MMA] = &mma_products, [ATOM_WGMMA] = &wgmma_products};

// NULL for none. The scores' registers are reused as the second product's left operand. That rules
// out TF32, whose sums and operands have different lane maps.
static const MatrixInstruction *choose_instruction(const Head *head)
{
    const MatrixInstruction *each = NULL;
    while ((each = target_instruction(head->writer->target, head->kernel->attention.types, each))) {
        const Products *form = products[each->atom];
        if (form && !each->rounds_floats && (!form->suits || form->suits(head, each))) break;
    }
    return each;
}

void write_attention(Writer *writer, const Kernel *kernel)
{
    const Target *target = writer->target;
    ExprPool *pool = writer->pool;
    Head head = {writer,
                 pool,
                 kernel,
                 axes_extent(pool, &kernel->outer),
                 axes_extent(pool, &kernel->rows),
                 variable_extent(kernel->inner.variables[0]),
                 (int)variable_extent(kernel->inner.variables[1])->value,
                 (int)variable_extent(kernel->columns.variables[0])->value};
    writer->code->libraries |= LIBRARY_ATTENTION;
    if (target->has.emulation) writer->code->libraries |= LIBRARY_MATRIX | LIBRARY_WARP;
    const MatrixInstruction *instruction = choose_instruction(&head);
    if (instruction)
        attend_on_tensor_cores(&head, instruction, products[instruction->atom]);
    else if (target_is_cpu(target))
        attend_in_cache(&head);
    else
        attend_in_local_memory(&head);
}
