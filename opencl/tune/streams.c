#include "opencl/tune/streams.h"

#include "base/numbers.h"
#include "opencl/kernel/code.h"

enum {
    MOST_ROWS = 16,
    MOST_VECTOR_ROWS = 8,
    FEWEST_COLUMNS = 8,
    MOST_COLUMNS = 128,
    FEWEST_ITEMS = 128,
    MOST_ITEMS = 512,
    FEWEST_CHUNKS = 4, // of the right, that a work-item loads in one step
    MOST_CHUNKS = 8,
    MOST_STRIPS = 8,
};

bool target_can_stream(const Target *target)
{
    enum { LEAST_LOCAL_BYTES = 16 << 10 };
    return !target_is_cpu(target) && target->max_group_size >= FEWEST_COLUMNS &&
           target->local_bytes >= LEAST_LOCAL_BYTES;
}

// A short sum is not worth sharing out.
bool problem_can_stream(const Target *target, const Problem *problem)
{
    enum { SHORTEST_SUM = 128 };
    return target_can_stream(target) && problem->rows <= MOST_ROWS && !problem->row_results &&
           (problem->depth >= SHORTEST_SUM || problem->has_statistics);
}

typedef struct {
    const Target *target;
    const Problem *problem;
    TilingVisitor visit;
    void *context;
} StreamOffers;

static int64_t group_count(const Problem *problem, const Tiling *tiling)
{
    return problem->batch * ceil_divide(problem->rows, tiling->rows) *
           ceil_divide(problem->columns, tiling->columns) * tiling->split;
}

static int tile_rows(int64_t count, int most)
{
    int rows = 1;
    while (rows < min_of(count, most)) rows *= 2;
    return rows;
}

// Statistics and the twin of an instruction each need some local memory beside the sums'.
static bool leaves_room(const Target *target, const Problem *problem, const Tiling *tiling)
{
    _Static_assert((int)MAX_RESULTS < EXCHANGE_WORDS, "a statistic takes over a word a work-item");
    int64_t more =
        (int64_t)tiling_group_size(target, tiling) * (EXCHANGE_WORDS + 1) * (int64_t)sizeof(float);
    return !(problem->has_statistics || target->has.emulation) ||
           tiling_local_bytes(tiling, problem_types(problem)) + more <= target->local_bytes;
}

static void offer_splits(const StreamOffers *offers, Tiling tiling)
{
    enum { MOST_SPLIT = 16, MOST_GROUPS_IN_UNIT = 4 };
    const Target *target = offers->target;
    const Problem *problem = offers->problem;
    tiling.stages = tiling.streamed = 1;
    for (tiling.split = 1; tiling.split <= MOST_SPLIT; tiling.split *= 2) {
        if (tiling.split > 1 &&
            (!target->splitting || (int64_t)tiling.depth * tiling.split > problem->depth ||
             group_count(problem, &tiling) > (int64_t)MOST_GROUPS_IN_UNIT * target->compute_units))
            return;
        // The dot atom keeps the left of all its steps in local memory.
        if (tiling.atom == ATOM_DOT)
            tiling.stages = (int)ceil_divide(problem->depth, (int64_t)tiling.depth * tiling.split);
        if (leaves_room(target, problem, &tiling)) offers->visit(offers->context, &tiling);
    }
}

// A work-item has one chunk's worth of columns, and as many places of them as it loads chunks.
static void offer_vectors(const StreamOffers *offers, int items, int columns, int chunks)
{
    enum { MOST_LEFT_BYTES = 64 << 10 }; // in a work-group's step; more leaves too few registers
    const Problem *problem = offers->problem;
    ProductTypes types = problem_types(problem);
    int rows = tile_rows(problem->rows, MOST_VECTOR_ROWS),
        own = CHUNK_BYTES / element_size(types.right);
    int slices = items * own / columns;
    bool loads_whole_chunks = chunks >= own || packing_for(offers->target, types).panel > 1;
    if (columns <= items && loads_whole_chunks &&
        items * rows * chunks * element_size(types.left) <= MOST_LEFT_BYTES)
        offer_splits(offers, (Tiling){ATOM_VECTOR, rows, columns, chunks * slices, rows, own,
                                      .slices = slices});
}

// For one row, multiply-adds do as well, and evaluate the left less often.
static const MatrixInstruction *streamed_instruction(const StreamOffers *offers)
{
    const Problem *problem = offers->problem;
    const MatrixInstruction *mma =
        atom_instruction(offers->target, problem_types(problem), ATOM_MMA);
    bool suits = mma && mma->types.right == CLF_TYPE_FLOAT16 && problem->rows != 1 &&
                 problem->longest_depth <= mma->longest_sum;
    return suits ? mma : NULL;
}

// More rows cost an instruction nothing, so a tile has as many as the size class may.
static void offer_instructions(const StreamOffers *offers, int items, int columns, int chunks)
{
    const Problem *problem = offers->problem;
    ProductTypes types = problem_types(problem);
    const MatrixInstruction *mma = streamed_instruction(offers);
    if (!mma) return;
    int rows = tile_rows(max_of(problem->rows, problem->most_rows), mma->rows),
        slices = items / mma->items;
    int places = chunks * CHUNK_BYTES / element_size(types.right) * mma->items / columns;
    if (slices && places >= 2 * mma->depth)
        offer_splits(offers, (Tiling){ATOM_MMA, rows, columns, places * slices, rows, columns,
                                      .slices = slices});
}

// For a right that is decoded from planes: one column for each work-item, or a warp's instruction
// with a strip or two for each member.
static void offer_strips(const StreamOffers *offers, int items, int columns, int strips)
{
    enum { MOST_SLICES = 64, MOST_WORDS = 40, MOST_FLOAT_PRODUCTS = 256, MOST_MMA_COLUMNS = 64 };
    const Problem *problem = offers->problem;
    int places = strips * STRIP, words = strips * problem->right_bits, slices = items / columns;
    int rows = tile_rows(problem->rows, MOST_VECTOR_ROWS);
    Tiling tiling = {ATOM_VECTOR, rows, columns, places * slices, rows, 1, .slices = slices};
    if (slices && slices <= MOST_SLICES && words <= MOST_WORDS) {
        if (rows * places <= MOST_FLOAT_PRODUCTS) offer_splits(offers, tiling);
        tiling.atom = ATOM_DOT;
        if (problem->may_round_left) offer_splits(offers, tiling);
    }
    const MatrixInstruction *mma = streamed_instruction(offers);
    if (!mma || columns > MOST_MMA_COLUMNS || words * columns / mma->columns > MOST_WORDS) return;
    rows = tile_rows(max_of(problem->rows, problem->most_rows), mma->rows);
    slices = items / mma->items;
    if (slices && strips <= 2)
        offer_splits(offers, (Tiling){ATOM_MMA, rows, columns, places * mma->lanes_in_row * slices,
                                      rows, columns, .slices = slices});
}

void visit_stream_tilings(const Target *target, const Problem *problem, TilingVisitor visit,
                          void *context)
{
    StreamOffers offers = {target, problem, visit, context};
    int fewest = FEWEST_ITEMS;
    while (fewest > target->max_group_size) fewest /= 2;
    for (int items = fewest; items <= MOST_ITEMS; items *= 2)
        for (int columns = FEWEST_COLUMNS; columns <= MOST_COLUMNS; columns *= 2) {
            for (int strips = 1; problem->right_bits && strips <= MOST_STRIPS; strips *= 2)
                offer_strips(&offers, items, columns, strips);
            for (int chunks = FEWEST_CHUNKS; !problem->right_bits && chunks <= MOST_CHUNKS;
                 chunks *= 2) {
                offer_vectors(&offers, items, columns, chunks);
                offer_instructions(&offers, items, columns, chunks);
            }
        }
}

// In cycles, fitted to the times that `clfuse-host tune` measured on Hopper.
static const struct {
    double launch;
    double memory_byte; // for each compute unit's share of the right
    // How long each of these keeps a compute unit busy:
    double group;        // starting a work-group
    double byte, run;    // a byte of the right; a run of them, up to a line of the cache
    double left_element; // loading it
    double product_byte; // the vector atom's multiply-adds, for each row and byte of the right
    double item_row;     // folding a work-item's row of sums
    // How long a work-item waits for each of these:
    double step, right_chunk, left_chunk;
    double arrival, share; // split-K: the ticket, and each share
} weights = {
    .launch = 7630,
    .memory_byte = 0.0704,
    .group = 16,
    .byte = 0.0177,
    .run = 0.58,
    .left_element = 0.038,
    .product_byte = 0.00165,
    .item_row = 0.86,
    .step = 458,
    .right_chunk = 85,
    .left_chunk = 47,
    .arrival = 575,
    .share = 50,
};

// A chain holds two work-groups of up to 256 work-items on each compute unit. A link that needs
// more runs in waves or ends the chain, which costs a launch at most.
static double link_cycles(const Target *target, double groups, double items)
{
    const double most_items = 256, side_by_side = 2, wave = 6000, most = 6000;
    double waves = groups / (side_by_side * target->compute_units);
    return items > most_items ? most : fmin(fmax(waves - 1, 0) * wave, most);
}

static double step_count(const Problem *problem, const Tiling *tiling)
{
    return (double)ceil_divide(problem->depth, (int64_t)tiling->depth * tiling->split);
}

static double right_element_bytes(const Problem *problem)
{
    return problem->right_bits ? problem->right_bits / 8.0
                               : element_size(problem_types(problem).right);
}

// For a right that is decoded. These are not fitted, but counted from the instructions, of which a
// compute unit issues about 80 in a cycle. The left is rounded once by each work-group.
static const struct {
    double element[ATOM_COUNT], product[ATOM_COUNT]; // of the right; more for each row
    double portable_dot;                             // a product, without the instruction
    double rounded_element, rounding_latency;
} decoding = {
    .element = {[ATOM_VECTOR] = 0.05, [ATOM_MMA] = 0.028, [ATOM_DOT] = 0.007},
    .product = {[ATOM_VECTOR] = 0.025, [ATOM_DOT] = 0.0065},
    .portable_dot = 0.03,
    .rounded_element = 0.2,
    .rounding_latency = 900,
};

static double decoding_cycles(const Target *target, const Problem *problem, const Tiling *tiling)
{
    bool is_dot = tiling->atom == ATOM_DOT;
    bool has_dot = target->has.inline_ptx || target->has.byte_dot;
    double product = is_dot && !has_dot ? decoding.portable_dot : decoding.product[tiling->atom];
    double left = is_dot ? decoding.rounded_element : weights.left_element;
    return step_count(problem, tiling) * tiling->depth *
           (tiling->columns * (decoding.element[tiling->atom] + tiling->rows * product) +
            tiling->rows * left);
}

// For how long a work-group that reads so many bytes of the right keeps its compute unit busy.
static double busy_cycles(const Target *target, const Problem *problem, const Tiling *tiling,
                          double bytes)
{
    enum { LINE_BYTES = 128 };
    ProductTypes types = problem_types(problem);
    if (problem->right_bits)
        return weights.group + bytes * weights.byte + decoding_cycles(target, problem, tiling) +
               tiling_group_size(target, tiling) * weights.item_row;
    int panel = packing_for(target, types).panel;
    double run = panel == 1 ? LINE_BYTES : fmin(panel, tiling->columns) * element_size(types.right);
    double cycles =
        weights.group + bytes * (weights.byte + weights.run / run) +
        step_count(problem, tiling) * tiling->depth * tiling->rows * weights.left_element;
    if (tiling->atom != ATOM_VECTOR) return cycles;
    return cycles + tiling->rows * (bytes * weights.product_byte +
                                    tiling_group_size(target, tiling) * weights.item_row);
}

static double step_latency(const Problem *problem, const Tiling *tiling, double items)
{
    ProductTypes types = problem_types(problem);
    double right = (double)tiling->depth * tiling->columns * right_element_bytes(problem) / items;
    double left = (double)tiling->depth / tiling->slices * tiling->rows * element_size(types.left);
    if (tiling->atom != ATOM_VECTOR) left = 0;
    return weights.step + (right * weights.right_chunk + left * weights.left_chunk) / CHUNK_BYTES;
}

double stream_cycles(const Target *target, const Problem *problem, const Tiling *tiling)
{
    const GpuFamily *family = target->family;
    ProductTypes types = problem_types(problem);
    double items = tiling_group_size(target, tiling), groups = (double)group_count(problem, tiling);
    double steps = step_count(problem, tiling);
    double bytes = steps * tiling->depth * tiling->columns * right_element_bytes(problem);
    double on_unit = ceil(groups / target->compute_units);
    double registers = tiling_stream_registers(tiling, types, problem->right_bits);
    double resident = fmax(floor(fmin(family->registers / registers, family->items) / items), 1);

    double throughput = overlapped(groups * bytes / target->compute_units * weights.memory_byte,
                                   on_unit * busy_cycles(target, problem, tiling, bytes));
    double latency = ceil(on_unit / resident) * steps * step_latency(problem, tiling, items);
    if (tiling->atom == ATOM_DOT) latency += ceil(on_unit / resident) * decoding.rounding_latency;
    double cycles = weights.launch + hypot(throughput, latency);
    if (tiling->split > 1) cycles += weights.arrival + tiling->split * weights.share;
    bool is_link = target->has.group_ordering && problem_is_short(problem);
    return is_link ? cycles + link_cycles(target, groups, items) : cycles;
}

double beside_streams(const Target *target, const Problem *problem, double cycles)
{
    const double slower_memory = 1.25; // since a pipeline in local memory has fewer loads in flight
    double bytes =
        problem_products(problem) / (double)max_of(problem->rows, 1) * right_element_bytes(problem);
    double memory = bytes / target->compute_units * weights.memory_byte * slower_memory;
    return weights.launch + overlapped(memory, cycles);
}
