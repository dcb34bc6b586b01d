// The tilings that a target offers.
#include "opencl/tune/cpu.h"
#include "opencl/tune/streams.h"

#include "base/numbers.h"
#include "opencl/kernel/code.h"

// What a driver adds to a kernel's local memory: its own bytes, and alignment.
enum { LOCAL_OVERHEAD = 1280 };

typedef struct {
    const Target *target;
    const Problem *problem;
    TilingVisitor visit;
    void *context;
    bool has_offered;
    bool may_fill_unit; // with its local memory, even if it is short
    bool may_be_tall;   // however few the rows are
} Offers;

// A link of a chain wants three work-groups on each compute unit.
static int64_t local_budget(const Offers *offers)
{
    const Target *target = offers->target;
    bool is_link = target->has.large_local_memory && problem_is_short(offers->problem) &&
                   !offers->may_fill_unit;
    return target->local_bytes / (is_link ? 3 : 1) - LOCAL_OVERHEAD;
}

// Tiles that wait for each other take a small share of the device, so that such launches of
// several queues can run at once. A twin has only a CPU's few threads.
static bool can_wait_for_row(const Target *target, const Problem *problem, const Tiling *tiling)
{
    enum { SHARE_OF_DEVICE = 4 };
    int most = target->compute_units / (target->has.emulation ? 1 : SHARE_OF_DEVICE);
    return (tiling->atom == ATOM_MMA || tiling->atom == ATOM_WGMMA) &&
           ceil_divide(problem->columns, tiling->columns) <= max_of(most, 1);
}

// A patch's sums must all end up in one work-group's hands, and be enough for one window.
static bool can_hold_patch(const Problem *problem, const Tiling *tiling)
{
    return tiling->atom != ATOM_VECTOR && tiling->slices == 1 && tiling->split == 1 &&
           !tiling->persistent && !tiling->swapped && !tiling->streamed &&
           tiling->rows >= problem->window.span;
}

static void consider(Offers *offers, Tiling tiling)
{
    const Target *target = offers->target;
    int64_t local_bytes = problem_local_bytes(offers->problem, &tiling);
    if (offers->problem->window.span && !can_hold_patch(offers->problem, &tiling)) return;
    if (offers->problem->row_results) {
        if (!can_wait_for_row(target, offers->problem, &tiling)) return;
        if (target->has.emulation) // for its shuffles
            local_bytes +=
                EXCHANGE_WORDS * (int64_t)sizeof(uint32_t) * tiling_group_size(target, &tiling);
    }
    if (tiling_group_size(target, &tiling) > target->max_group_size) return;
    if (local_bytes && local_bytes > local_budget(offers)) return;
    offers->visit(offers->context, &tiling);
    offers->has_offered = true;
}

static void offer_cache_tilings(Offers *offers)
{
    Tiling tilings[MAX_CACHE_TILINGS];
    size_t count = cache_tilings(offers->target, offers->problem, tilings);
    for (size_t i = 0; i < count; i++) consider(offers, tilings[i]);
}

static void offer_register_shapes(Offers *offers, int units, int slices)
{
    enum { UNIT_COLUMNS = 8, MOST_UNIT_ROWS = 8, DEPTH = 4 };
    for (int rows = 1; rows <= MOST_UNIT_ROWS && rows * UNIT_COLUMNS <= offers->target->most_sums;
         rows *= 2)
        for (int across = 1; across <= units; across *= 2)
            consider(offers, (Tiling){ATOM_VECTOR, units / across * rows, across * UNIT_COLUMNS,
                                      DEPTH * slices, rows, UNIT_COLUMNS, 1, slices, 1});
}

static void offer_register_tilings(Offers *offers)
{
    enum { GROUP_SIZE = 64, SLICE_UNITS = 32, MOST_SLICES = 8, SHORTEST_SLICE = 32 };
    enum { RESULTS_TO_FILL_COMPUTE_UNIT = 16384 };
    int group_size = GROUP_SIZE;
    while (group_size > offers->target->max_group_size) group_size /= 2;
    offer_register_shapes(offers, group_size, 1);
    const Problem *problem = offers->problem;
    const Target *target = offers->target;
    double results = (double)problem->batch * (double)problem->rows * (double)problem->columns;
    if (results >= (double)RESULTS_TO_FILL_COMPUTE_UNIT * target->compute_units) return;
    for (int slices = 2; slices <= MOST_SLICES && problem->depth / slices >= SHORTEST_SLICE;
         slices *= 2)
        offer_register_shapes(offers, SLICE_UNITS, slices);
}

// Adds the ways to pipeline and split a tile.
static void offer_pipelines(Offers *offers, Tiling tiling)
{
    enum { MOST_FMA_STAGES = 3 }; // Its left goes through registers, a step at a time.
    static const int splits[] = {1, 2, 3, 4, 6, 9, 16}, stages[] = {2, 3, 4, 6, 9};
    const Problem *problem = offers->problem;
    const Target *target = offers->target;
    int64_t tiles = problem->batch * ceil_divide(problem->rows, tiling.rows) *
                    ceil_divide(problem->columns, tiling.columns);
    int64_t steps = ceil_divide(problem->depth, tiling_stride(&tiling));
    bool can_split = target->splitting && tiling.slices == 1;
    for (size_t i = 0; i < COUNT_OF(splits); i++) {
        tiling.split = splits[i];
        if (i && (!can_split || steps < 2L * tiling.split ||
                  tiles * tiling.split > 3L * target->compute_units))
            return;
        int64_t longest = ceil_divide(problem->longest_depth, tiling_stride(&tiling));
        for (size_t j = 0; j < COUNT_OF(stages); j++) {
            tiling.stages = (int)min_of(stages[j], longest);
            consider(offers, tiling);
            if (tiling.stages == longest || !(target->has.async_copies || target->has.emulation) ||
                problem->is_gathered[0] ||
                (tiling.atom == ATOM_FMA && tiling.stages >= MOST_FMA_STAGES))
                break;
        }
    }
}

// With as many stages as fit, since nothing else will share the multiprocessor. A stage is released
// a step late, so with two nothing would be fetched ahead.
static void offer_persistent(Offers *offers, Tiling tiling)
{
    enum { SMALLEST_TILE = 64 * 128, FEWEST_STAGES = 3, MOST_STAGES = 8 };
    if (!offers->target->has.bulk_copies || tiling.atom != ATOM_WGMMA ||
        tiling.rows * tiling_taps(&tiling) * tiling.columns < SMALLEST_TILE ||
        offers->problem->is_gathered[0] ||
        (offers->problem->is_gathered[1] && !offers->problem->right_bits))
        return;
    int64_t stage_bytes = tiling_local_bytes(&tiling, problem_types(offers->problem));
    tiling.stages =
        (int)min_of((offers->target->local_bytes - LOCAL_OVERHEAD) / stage_bytes, MOST_STAGES);
    tiling.persistent = 1;
    if (tiling.stages >= FEWEST_STAGES) consider(offers, tiling);
}

// A step must not cross from one tap's channels into the next one's.
static void offer_shared_taps(Offers *offers, Tiling tiling, int chunk)
{
    enum { MOST_CHUNKS = 8, FEWEST_CHUNKS = 4 };
    const Problem *problem = offers->problem;
    const double most_spare_rows = 0.2;
    tiling.taps = problem->taps;
    tiling.depth = (int)greatest_common_divisor(problem->run, (int64_t)MOST_CHUNKS * chunk);
    if (!tiling.taps || tiling.atom != ATOM_WGMMA || tiling.depth < FEWEST_CHUNKS * chunk ||
        problem->spare_rows > most_spare_rows)
        return;
    offer_pipelines(offers, tiling);
    offer_persistent(offers, tiling);
}

typedef struct {
    int rows, columns, unit_rows, unit_columns, slices;
} TileShape;

static const TileShape fma_shapes[] = {
    {128, 128, 32, 128, 1}, {128, 128, 32, 64, 1}, {256, 64, 32, 64, 1}, {128, 64, 32, 64, 1},
    {64, 128, 32, 64, 1},   {64, 64, 32, 64, 1},   {128, 96, 32, 96, 1}, {128, 32, 32, 32, 1},
    {64, 64, 32, 32, 1},    {64, 128, 32, 64, 2},  {64, 64, 32, 64, 2},  {32, 64, 32, 64, 4},
    {64, 64, 32, 64, 4},    {64, 64, 32, 32, 2},   {64, 32, 16, 32, 1},  {64, 32, 32, 32, 4},
    {32, 64, 32, 32, 4},    {32, 32, 16, 32, 1},   {32, 32, 16, 32, 4},  {32, 32, 32, 32, 8},
    {16, 32, 16, 32, 8},    {16, 32, 16, 32, 1},
};

static const TileShape mma_shapes[] = {
    {128, 128, 64, 64, 1}, {128, 128, 64, 32, 1}, {128, 64, 64, 32, 1}, {64, 128, 32, 64, 1},
    {128, 96, 32, 96, 1},  {64, 96, 16, 96, 1},   {128, 32, 32, 32, 1}, {64, 64, 32, 32, 1},
    {64, 32, 16, 32, 1},   {32, 64, 16, 32, 1},   {32, 32, 16, 32, 1},  {16, 64, 16, 32, 1},
    {16, 32, 16, 32, 1},
};

static const TileShape wgmma_shapes[] = {
    {128, 256, 64, 256, 1}, {256, 128, 128, 128, 1}, {128, 192, 64, 192, 1}, {192, 128, 64, 128, 1},
    {128, 128, 64, 128, 1}, {128, 128, 128, 128, 1}, {256, 64, 128, 64, 1},  {128, 96, 64, 96, 1},
    {128, 64, 64, 64, 1},   {192, 192, 64, 192, 1},  {64, 256, 64, 128, 1},  {64, 128, 64, 128, 1},
    {64, 96, 64, 96, 1},    {64, 64, 64, 64, 1},     {128, 32, 64, 32, 1},   {64, 32, 64, 32, 1},
};

// For XMX's sub-groups of 8, and then for WMMA's of 32.
static const TileShape lanes_shapes[] = {
    {128, 128, 16, 32, 1}, {128, 64, 16, 32, 1}, {64, 128, 16, 32, 1}, {64, 64, 16, 16, 1},
    {128, 32, 16, 16, 1},  {32, 64, 8, 16, 1},   {32, 32, 8, 8, 1},    {16, 32, 8, 8, 1},
    {128, 128, 32, 64, 1}, {128, 64, 32, 64, 1}, {64, 128, 32, 64, 1}, {64, 64, 32, 32, 1},
    {128, 32, 32, 32, 1},  {32, 64, 16, 32, 1},  {32, 32, 16, 16, 1},  {16, 32, 16, 16, 1},
};

// A patch should be large, for less overlap, and its work-group small, so that several share a
// compute unit and are at different stages of their work.
static const TileShape fma_patches[] = {{256, 32, 32, 32, 1}};
static const TileShape mma_patches[] = {{256, 32, 64, 32, 1}};
static const TileShape wgmma_patches[] = {
    {256, 32, 256, 32, 1}, {128, 32, 128, 32, 1}, {128, 64, 128, 64, 1}};

typedef struct {
    const TileShape *first;
    size_t count;
} TileShapes;

static const TileShapes patch_shapes[ATOM_COUNT] = {
    [ATOM_FMA] = {fma_patches, COUNT_OF(fma_patches)},
    [ATOM_MMA] = {mma_patches, COUNT_OF(mma_patches)},
    [ATOM_WGMMA] = {wgmma_patches, COUNT_OF(wgmma_patches)}};

static const TileShapes tile_shapes[ATOM_COUNT] = {
    [ATOM_FMA] = {fma_shapes, COUNT_OF(fma_shapes)},
    [ATOM_MMA] = {mma_shapes, COUNT_OF(mma_shapes)},
    [ATOM_WGMMA] = {wgmma_shapes, COUNT_OF(wgmma_shapes)},
    [ATOM_LANES] = {lanes_shapes, COUNT_OF(lanes_shapes)}};

static bool suits_registers(const Target *target, const Problem *problem, const Tiling *tiling)
{
    enum { MOST_LANES_SUMS = 64, MOST_LANES_ITEMS = 256 };
    int sums = tiling->unit_rows * tiling->unit_columns / tiling_unit_items(target, tiling);
    if (tiling->atom == ATOM_FMA) return sums <= target->most_sums;
    if (tiling->atom != ATOM_LANES) return true;
    const MatrixInstruction *instruction = target_instruction(target, problem_types(problem), NULL);
    int share = problem->right_bits ? 4 : 2; // of the registers; decoding needs more of its own
    return tiling->unit_rows >= instruction->rows &&
           sums <= min_of(MOST_LANES_SUMS, target->family->item_registers / share) &&
           tiling_group_size(target, tiling) <= MOST_LANES_ITEMS;
}

// Of a step's operands, in a work-item that fetches them through its registers. A patch's rows have
// no common stride, so their addresses take registers too.
static bool can_hold_step(const Offers *offers, const Tiling *tiling, int chunks)
{
    enum { CHUNK_WORDS = 4 };
    const Target *target = offers->target;
    int share = offers->problem->window.span ? 8 : 4; // of the registers
    int words = (tiling->rows + tiling->columns) * chunks * CHUNK_WORDS;
    return target->family->is_fitted || target->has.async_copies ||
           words / tiling_group_size(target, tiling) <= target->family->item_registers / share;
}

static void offer_shapes(Offers *offers, AtomKind atom, TileShapes shapes)
{
    enum { MOST_FMA_PRODUCTS = 32 * 96 * 16 };
    const Problem *problem = offers->problem;
    for (size_t i = 0; i < shapes.count; i++) {
        const TileShape *shape = &shapes.first[i];
        Tiling tiling = {atom, shape->rows,      shape->columns,
                         0,    shape->unit_rows, shape->unit_columns,
                         1,    shape->slices,    1};
        if (shape->rows > 64 && shape->rows >= 2 * problem->rows && !offers->may_be_tall) continue;
        if (shape->columns > 32 && shape->columns >= 2 * problem->columns) continue;
        if (!suits_registers(offers->target, problem, &tiling)) continue;
        int chunk = CHUNK_BYTES / element_size(tiling_element(&tiling, problem_types(problem)));
        offer_shared_taps(offers, tiling, chunk);
        int fewest = (int)max_of(2, shape->slices), most = shape->slices > 2 ? 16 : 8;
        for (int chunks = fewest; chunks <= most; chunks *= 2) {
            tiling.depth = chunks * chunk;
            if (chunks > fewest && tiling.depth >= 2 * problem->longest_depth) break;
            if (!can_hold_step(offers, &tiling, chunks)) break;
            // The FMA atom's step is unrolled, and a longer one only takes longer to build.
            if (atom == ATOM_FMA && shape->unit_rows * shape->unit_columns * tiling.depth >
                                        MOST_FMA_PRODUCTS * shape->slices)
                break;
            // Short steps are for short sums, gathers and small memories.
            if (atom != ATOM_FMA && chunks < most && problem->depth > 8L * tiling.depth &&
                offers->target->has.large_local_memory)
                continue;
            offer_pipelines(offers, tiling);
            if (chunks == most) offer_persistent(offers, tiling);
        }
    }
}

static void offer_local_tilings(Offers *offers, AtomKind atom)
{
    offer_shapes(offers, atom, tile_shapes[atom]);
    if (offers->problem->window.span) offer_shapes(offers, atom, patch_shapes[atom]);
}

// Its work-items each load a word that four of them share, which formats of 8 bits do not have.
static void offer_swapped_tilings(Offers *offers, const MatrixInstruction *instruction)
{
    enum { DEPTH = 64, FEWEST_ROWS = 32, MOST_ROWS = 256, MOST_BITS = 7, MOST_SUMS = 256 * 128 };
    const Problem *problem = offers->problem;
    if (!problem->right_bits || problem->right_bits > MOST_BITS) return;
    for (int rows = FEWEST_ROWS; rows <= MOST_ROWS && rows < 2 * problem->rows; rows *= 2)
        for (int units = 2; units <= 3 && rows * units * instruction->rows <= MOST_SUMS; units++) {
            Tiling tiling = {instruction->atom,
                             rows,
                             units * instruction->rows,
                             DEPTH,
                             rows,
                             instruction->rows,
                             1,
                             1,
                             1,
                             .swapped = 1};
            offer_pipelines(offers, tiling);
            offer_persistent(offers, tiling);
        }
}

static void consider_stream(void *offers, const Tiling *tiling) { consider(offers, *tiling); }

static void offer_tilings(Offers *offers)
{
    const Target *target = offers->target;
    ProductTypes types = problem_types(offers->problem);
    const MatrixInstruction *instruction = target_instruction(target, types, NULL);
    if (target_is_cpu(target)) {
        offer_cache_tilings(offers);
    } else if (instruction && offers->problem->longest_depth <= instruction->longest_sum) {
        // A twin is there to test the best instruction, so it leaves the cost model no other.
        for (; instruction && !(target->has.emulation && offers->has_offered);
             instruction = target_instruction(target, types, instruction)) {
            offer_local_tilings(offers, instruction->atom);
            if (instruction->atom == ATOM_WGMMA) offer_swapped_tilings(offers, instruction);
        }
    } else if (target->has.local_memory) {
        offer_local_tilings(offers, ATOM_FMA);
    }
    if (!offers->has_offered) offer_register_tilings(offers); // which run on any device
}

void visit_tilings(const Target *target, const Problem *problem, TilingVisitor visit, void *context)
{
    Offers offers = {target, problem, visit, context};
    bool streams = problem_can_stream(target, problem);
    if (!problem->has_statistics) offer_tilings(&offers);
    if (streams) visit_stream_tilings(target, problem, consider_stream, &offers);
    if (offers.has_offered || !(problem->row_results || problem->window.span)) return;
    // What was fused for one number of rows also needs a tiling for fewer. But a link's tiles may
    // be too narrow for a whole row of them to run at once, and those for few rows too short for a
    // window.
    offers.may_fill_unit = true;
    offers.may_be_tall = problem->window.span > 0;
    offer_tilings(&offers);
}

static void ignore_tiling(void *context, const Tiling *tiling)
{
    (void)context;
    (void)tiling;
}

// Without visit_tilings' last resort.
static bool has_usual_tiling(const Target *target, const Problem *problem)
{
    Offers offers = {target, problem, ignore_tiling};
    offer_tilings(&offers);
    return offers.has_offered;
}

// Few rows are better streamed, and weights that outgrow the cache are better walked in bands, if
// the tiles take several waves.
bool can_reduce_rows(const Target *target, const Problem *problem)
{
    enum { FEW_ROWS = 16, LARGE_TILE = 128 * 256 };
    double weight_bytes =
        (double)problem->columns * (double)problem->depth * element_size(problem->operand_type);
    double results = (double)problem->batch * (double)problem->rows * (double)problem->columns;
    if (!target->splitting || !target_can_wait(target) || problem->right_bits ||
        problem->rows <= FEW_ROWS ||
        (weight_bytes > target->family->cached_bytes &&
         results > (double)LARGE_TILE * target->compute_units))
        return false;
    return has_usual_tiling(target, problem);
}

bool can_run_window(const Target *target, const Problem *problem)
{
    return !problem->right_bits && !problem_can_stream(target, problem) &&
           has_usual_tiling(target, problem);
}
