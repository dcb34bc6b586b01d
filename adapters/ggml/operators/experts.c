// MUL_MAT_ID, the product of a mixture of experts. Each token has a list of experts, and one row
// for all of them or a row for each. A token and one entry of its list are a *pair*.
//
// With few pairs, each is a product of one row. With many, that would read an expert's weights
// again and again, so they make a grouped GEMM: a counting sort orders them by expert, each
// expert's are padded to whole *tiles* of rows, and the tiles are one batch of products.
//
// The products of a layer share their ids. Equal layers are recorded once, so they share the sort.
#include "adapters/ggml/operators/operator.h"

typedef struct {
    Value *experts; // [tiles]
    Value *pairs;   // [tiles, rows]. Padding repeats the first pair.
    Value *places;  // [tokens, used]: each pair's row among those of all the tiles
} Grouping;

typedef struct {
    int64_t fewest_pairs; // for each expert, from which grouping pays
    int64_t fetching;     // what reading and decoding a tile's weights costs, in rows
} Tradeoff;

// A CPU multiplies one row nearly as fast as each of many, so padding soon costs it more than it
// saves.
static const Tradeoff cpu_tradeoff = {.fewest_pairs = 12, .fetching = 1};
static const Tradeoff gpu_tradeoff = {.fewest_pairs = 8, .fetching = 64};

// The rows of a tile, or 1 if pairs are best left alone. Each tile costs a fetch, and each expert
// up to a tile of padding. The sum is least at sqrt(fetching * pairs / experts) rows, and this is
// the nearest power of two.
static int64_t tile_rows(const Memory *memory, Size pairs, int64_t experts)
{
    enum { FEWEST_ROWS = 4, MOST_ROWS = 256 };
    Symbols *symbols = memory->values->symbols;
    Tradeoff tradeoff = memory->is_for_cpu ? cpu_tradeoff : gpu_tradeoff;
    if (size_less(symbols, pairs, size_fixed(tradeoff.fewest_pairs * experts))) return 1;
    int64_t rows = FEWEST_ROWS;
    while (rows < MOST_ROWS &&
           size_at_most(symbols, size_fixed(2 * rows * rows * experts / tradeoff.fetching), pairs))
        rows *= 2;
    return rows;
}

static Value *integer(Values *values, int64_t x)
{
    return add_constant(values, CLF_TYPE_INT32, SHAPE(ONE), &(int32_t){(int32_t)x});
}

// 0, 1, 2... in that shape.
static Value *numbers(Values *values, SizedShape shape)
{
    Value *all = sequence(values, size_fixed(0), 1, sized_elements(values->symbols, &shape));
    return reshape(values, cast(values, all, CLF_TYPE_INT32), shape);
}

// 1 where the comparison holds, and else 0.
static Value *holds(Values *values, uint32_t comparison, Value *x, Value *y)
{
    return cast(values, binary(values, comparison, x, y), CLF_TYPE_INT32);
}

static Value *sum_rows(Values *values, Value *x)
{
    return reduce(values, CLF_REDUCE_SUM, x, 1u << (x->shape.rank - 1), false);
}

// Sums the ith row of each square matrix up to, but without, its ith element. With one row for all,
// that is a short scan in one kernel.
static Value *sum_before(Values *values, Value *x)
{
    Size length = extent_of(x, x->shape.rank - 1);
    Value *is_before = holds(values, CLF_BINARY_LESS, numbers(values, SHAPE(length)),
                             numbers(values, SHAPE(length, ONE)));
    return sum_rows(values, multiply(values, x, is_before));
}

// For each pair, how many earlier ones have its expert. `counts` is [tokens, experts].
static Value *rank_pairs(Values *values, Value *ids, Value *counts)
{
    Size tokens = extent_of(ids, 0), used = extent_of(ids, 1);
    Value *earlier = cumulative_sum(values, counts, 0, true, false);
    earlier =
        add_layer(values, (Value){CLF_LAYER_GATHER_ELEMENTS, {earlier, ids}, DESCRIPTOR(axis, 1)});
    Value *is_same = holds(values, CLF_BINARY_EQUAL, reshape(values, ids, SHAPE(tokens, used, ONE)),
                           reshape(values, ids, SHAPE(tokens, ONE, used)));
    return add(values, earlier, sum_before(values, is_same));
}

// There are as many tiles as any routing can need. Those left over are padding of the last expert.
static Grouping group_pairs(Values *values, Value *ids, int64_t expert_count, int64_t rows)
{
    Symbols *symbols = values->symbols;
    Size experts = size_fixed(expert_count), pairs = sized_elements(symbols, &ids->shape);
    Size tiles = size_divide(symbols, size_offset(symbols, pairs, expert_count * (rows - 1)),
                             size_fixed(rows));
    ids = binary(values, CLF_BINARY_MAXIMUM, ids, integer(values, 0)); // see unless_skipped
    Value *lists = reshape(values, ids, SHAPE(extent_of(ids, 0), ONE, extent_of(ids, 1)));
    Value *counts = sum_rows(
        values, holds(values, CLF_BINARY_EQUAL, lists, numbers(values, SHAPE(experts, ONE))));
    Value *totals = reduce(values, CLF_REDUCE_SUM, counts, 1 << 0, false);
    totals = add(values, totals, integer(values, rows - 1));
    Value *first_tiles =
        sum_before(values, binary(values, CLF_BINARY_DIV, totals, integer(values, rows)));

    Value *begun = sum_rows(values, holds(values, CLF_BINARY_LESS_OR_EQUAL, first_tiles,
                                          numbers(values, SHAPE(tiles, ONE))));
    Value *starts = multiply(values, gather(values, first_tiles, ids, 0), integer(values, rows));
    Value *places = add(values, starts, rank_pairs(values, ids, counts));
    Value *padding = broadcast(values, integer(values, 0), SHAPE(size_scale(symbols, tiles, rows)));
    Value *sorted =
        update(values, padding, numbers(values, SHAPE(pairs)), flatten(values, places), 0);
    return (Grouping){add(values, begun, integer(values, -1)),
                      reshape(values, sorted, SHAPE(tiles, size_fixed(rows))), places};
}

// Multiplies each of x's matrices by the expert that `chosen` has for it.
static Value *apply_experts(Values *values, const Operation *node, Value *x, Value *chosen)
{
    // A product reads gathered blocks where they lie, but would have gathered floats copied first.
    Value *experts = read_floats_as_blocks(node->memory, node->record->sources[0]);
    if (!experts) experts = source_cells(node, 0);
    const Size *all = experts->shape.extents;
    experts = gather(values, reshape(values, experts, SHAPE(all[1], all[2], all[3])), chosen, 0);
    enum ggml_type type = source_type(node, 0);
    experts = decode(values, experts, type, may_round(node) && type != GGML_TYPE_F32);
    return matmul(values, x, experts, true);
}

static Value *lower_product_by_id(Values *values, const Operation *node)
{
    Symbols *symbols = values->symbols;
    Size tokens = node->shape.extents[1], used = node->shape.extents[2];
    Value *ids = reshape(values, source_cells(node, 2), SHAPE(tokens, used));
    Value *x = multiplier(values, node);
    SizedShape each = SHAPE(tokens, used, ONE, extent_of(x, 3));
    x = reshape(values, x, SHAPE(tokens, extent_of(x, 2), ONE, extent_of(x, 3)));
    x = tile_toward(values, x, each);

    int64_t experts =
        size_pin(symbols, shape_of(node->memory, node->record->sources[0]).extents[1]);
    int64_t rows = tile_rows(node->memory, size_multiply(symbols, tokens, used), experts);
    if (rows == 1) return unless_skipped(values, node, apply_experts(values, node, x, ids), ids);

    Grouping grouping = group_pairs(values, ids, experts, rows);
    x = as_rows(values, broadcast(values, x, each), extent_of(x, 3));
    Value *y = apply_experts(values, node, gather(values, x, grouping.pairs, 0), grouping.experts);
    y = gather(values, as_rows(values, y, extent_of(y, 2)), grouping.places, 0);
    return unless_skipped(values, node, y, ids);
}

OperatorTable expert_operators = {[GGML_OP_MUL_MAT_ID] = lower_product_by_id};
