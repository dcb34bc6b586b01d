#include "opencl/kernel/packing.h"

#include "base/numbers.h"

enum { SWIZZLE_CHUNKS = 8, GROUP_COLUMNS = 32 };

WeightPacking packing_for(const Target *target, ProductTypes types)
{
    if (target_is_cpu(target))
        return (WeightPacking){2 * (int)min_of(max_of(target->vector_width, 4), 16), 1};
    const MatrixInstruction *best = target_instruction(target, types, NULL);
    int chunk = CHUNK_BYTES / element_size(types.right);
    if (best && best->wants_stage_images) return (WeightPacking){1, chunk, SWIZZLE_CHUNKS * chunk};
    if (best) return (WeightPacking){1, CHUNK_HALVES};
    return (WeightPacking){target->has.local_memory ? GROUP_COLUMNS : 8, CHUNK_HALVES};
}

// A CPU's vector holds a word of each column. A GPU's work-item loads up to 16 bytes of one column,
// and eight neighbours a whole line of the cache.
PlanePacking plane_packing(const Target *target, int strip_words)
{
    enum { GPU_PANEL = 8, LONGEST_RUN = 4 };
    if (target_is_cpu(target))
        return (PlanePacking){packing_for(target, float_product(CLF_TYPE_FLOAT32)).panel, 1};
    return (PlanePacking){GPU_PANEL, (int)min_of(max_of(strip_words, 1), LONGEST_RUN)};
}

Expr swizzled_chunk(ExprPool *pool, Expr line, Expr chunk, int line_chunks)
{
    Expr key =
        index_remainder(pool, index_divide(pool, line, SWIZZLE_CHUNKS / line_chunks), line_chunks);
    return expr_binary(pool, OP_XOR, chunk, key);
}

Expr tensor_core_column_of_line(ExprPool *pool, Expr line)
{
    Expr holder = index_remainder(pool, index_divide(pool, line, 2), 4);
    Expr block = index_remainder(pool, index_divide(pool, line, 8), 4);
    Expr within =
        index_join(pool, holder, 8, index_join(pool, block, 2, index_remainder(pool, line, 2)));
    return index_join(pool, index_divide(pool, line, GROUP_COLUMNS), GROUP_COLUMNS, within);
}

// A position in a stage image's line, to or from its place on the inner axis.
static Expr swizzled(ExprPool *pool, WeightPacking packing, Expr line, Expr position)
{
    int size = packing.image_depth / SWIZZLE_CHUNKS;
    Expr chunk = swizzled_chunk(pool, line, index_divide(pool, position, size), SWIZZLE_CHUNKS);
    return index_join(pool, chunk, size, index_remainder(pool, position, size));
}

void packed_extents(ExprPool *pool, WeightPacking packing, Expr columns, Expr depth,
                    Expr *out_extents)
{
    if (packing.image_depth) {
        out_extents[0] = index_ceil_divide(pool, depth, packing.image_depth);
        out_extents[1] = index_round_up(pool, columns, GROUP_COLUMNS);
        out_extents[2] = expr_index(pool, packing.image_depth);
    } else {
        out_extents[0] = index_ceil_divide(pool, columns, packing.panel);
        out_extents[1] = index_round_up(pool, depth, packing.inner_multiple);
        out_extents[2] = expr_index(pool, packing.panel);
    }
}

void packed_coordinates(ExprPool *pool, WeightPacking packing, Expr column, Expr inner,
                        Expr *out_coordinates)
{
    if (packing.image_depth) {
        out_coordinates[0] = index_divide(pool, inner, packing.image_depth);
        out_coordinates[1] = tensor_core_column_of_line(pool, column);
        out_coordinates[2] = swizzled(pool, packing, out_coordinates[1],
                                      index_remainder(pool, inner, packing.image_depth));
    } else {
        out_coordinates[0] = index_divide(pool, column, packing.panel);
        out_coordinates[1] = inner;
        out_coordinates[2] = index_remainder(pool, column, packing.panel);
    }
}

void unpacked_coordinates(ExprPool *pool, WeightPacking packing, const Expr *coordinates,
                          Expr *out_column, Expr *out_inner)
{
    if (packing.image_depth) {
        *out_column = tensor_core_column_of_line(pool, coordinates[1]);
        *out_inner = index_join(pool, coordinates[0], packing.image_depth,
                                swizzled(pool, packing, coordinates[1], coordinates[2]));
    } else {
        *out_column = index_join(pool, coordinates[0], packing.panel, coordinates[2]);
        *out_inner = coordinates[1];
    }
}
