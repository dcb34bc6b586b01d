// The cost model: a contraction's time on the busiest compute unit, in cycles.
//
// Where tiles stage through local memory, a work-group alone is bound by latencies, and several
// together by the unit's throughputs. The weights were fitted to the times that `clfuse-host tune`
// measured on Hopper, apart for each way of multiplying; only their ratios matter.
#include "opencl/tune/cpu.h"
#include "opencl/tune/streams.h"

#include "base/numbers.h"

#include <math.h>

typedef struct {
    double products;      // multiply-adds in a cycle
    double local_byte;    // cycles for each byte that a unit reads from local memory
    double step;          // cycles that a step adds to a work-group alone
    double sum_registers; // for each sum of a work-item, counting its operands
} AtomWeights;

typedef struct {
    AtomWeights atoms[ATOM_COUNT];
    // The rest is in cycles. How long each of these keeps the compute unit busy:
    double group;                          // starting a work-group
    double item_step, left_element;        // a work-item's step; staging an element of the left
    double fetched_byte, gathered_element; // an operand that comes in whole chunks, or not
    double result_byte, result_operation;  // the epilogue's loads and stores, and its arithmetic
    double partial_sum;                    // of split-K, stored and loaded again
    // How long a work-item waits for each of these:
    double start, fetch;                      // its first step; a step's operands
    double copy, masked_copy, gathered_copy;  // issuing a chunk's copy; more if padded; if gathered
    double drain;                             // an asynchronous product that nothing overlaps
    double result, loaded_result;             // a result's epilogue; more if that loads anything
    double arrival, joined_sum, joined_share; // split-K: the ticket, each sum and each share
    double slice;                             // adding one slice's sums to another's
    double persistent_start, persistent_step, persistent_copy, persistent_tile;
    // No cycles, but factors: on a persistent tile's epilogue; and the share that a step loses if a
    // work-item needs more than ROOMY_REGISTERS.
    double persistent_epilogue, crowding;
} CostWeights;

static const CostWeights tensor_core_weights = {
    .atoms =
        {[ATOM_MMA] = {.products = 1100, .local_byte = 0.0087, .step = 127, .sum_registers = 1.6},
         [ATOM_WGMMA] = {.products = 1890, .local_byte = 0.0024, .step = 213, .sum_registers = 1.1},
         // Not fitted: mma.sync's, at half the rate.
         [ATOM_LANES] = {.products = 550, .local_byte = 0.0087, .step = 127, .sum_registers = 1.6}},
    .group = 200,
    .fetched_byte = 0.015,
    .gathered_element = 0.2,
    .result_byte = 0.026,
    .result_operation = 0.008,
    .partial_sum = 0.84,
    .start = 2990,
    .fetch = 919,
    .copy = 0.31,
    .masked_copy = 2,
    .gathered_copy = 9.3,
    .drain = 1.9,
    .result = 1.9,
    .loaded_result = 2.1,
    .arrival = 330,
    .joined_sum = 2.4,
    .joined_share = 420,
    .persistent_start = 2750,
    .persistent_step = 53,
    .persistent_copy = 3.7,
    .persistent_tile = 83,
    .persistent_epilogue = 1.4,
};

static const CostWeights fma_weights = {
    .atoms =
        {[ATOM_FMA] = {.products = 123, .local_byte = 0.018, .step = 72, .sum_registers = 1.2}},
    .group = 161,
    .item_step = 0.12,
    .left_element = 0.029,
    .fetched_byte = 0.029,
    .gathered_element = 0.55,
    .result_byte = 0.016,
    .result_operation = 0.0072,
    .partial_sum = 0.75,
    .start = 635,
    .fetch = 536,
    .copy = 0.4,
    .masked_copy = 1.8,
    .gathered_copy = 10,
    .result = 70,
    .loaded_result = 2.9,
    .arrival = 358,
    .joined_sum = 2.4,
    .joined_share = 191,
    .slice = 48,
};

// The FMA atom with no cp.async, and no split sums.
static const CostWeights portable_weights = {
    .atoms =
        {[ATOM_FMA] = {.products = 131, .local_byte = 0.014, .step = 49, .sum_registers = 1.1}},
    .group = 253,
    .item_step = 0.048,
    .left_element = 0.0075,
    .fetched_byte = 0.029,
    .gathered_element = 0.33,
    .result_byte = 0.035,
    .result_operation = 0.0068,
    .start = 251,
    .fetch = 526,
    .copy = 84,
    .masked_copy = 1.9,
    .gathered_copy = 103,
    .result = 20,
    .loaded_result = 2.3,
    .slice = 55,
    .crowding = 0.15,
};

// A short product is a link of a chain. There each work-group costs a ticket and a count, and has
// its first weights before it starts. These were fitted to links' times inside their chains.
static CostWeights as_link(CostWeights weights)
{
    weights.atoms[ATOM_MMA].step = 152;
    weights.group = 720;
    weights.fetched_byte = 0.009;
    weights.partial_sum = 0.92;
    weights.arrival = 130;
    weights.joined_share = 295;
    return weights;
}

static CostWeights weights_for(const Target *target, const Problem *problem, const Tiling *tiling)
{
    if (tiling->atom == ATOM_FMA) return target->has.async_copies ? fma_weights : portable_weights;
    bool is_link = target->has.group_ordering && problem_is_short(problem) &&
                   !problem->right_bits && !problem_can_stream(target, problem);
    return is_link ? as_link(tensor_core_weights) : tensor_core_weights;
}

// What changes for a right that is decoded, in cycles.
static const struct {
    double fetched_element, stored_element; // the first overlaps the products; the second does not
    double latency;                         // of an element, where those that multiply also decode
    double shortest_step;                   // since each waits for words that the last one loaded
    // With a swapped tiling: an element, and its latency; the products' share of their usual time;
    // more registers.
    double swapped_element, swapped_latency, swapped_products, swapped_registers;
} decoding = {
    .fetched_element = 0.04,
    .stored_element = 0.01,
    .latency = 5,
    .shortest_step = 500,
    .swapped_element = 0.05,
    .swapped_latency = 9,
    .swapped_products = 0.8,
    .swapped_registers = 40,
};

// Where a row's parts exchange their results: the cycles that they wait, and those for each word
// that a work-item reads. After a split sum they wait longer, for the slowest of more work-groups.
static const struct {
    double wait, word, after_split;
} row_exchange = {.wait = 900, .word = 12, .after_split = 600};

// One work-group's costs.
typedef struct {
    CostWeights weights;
    double items;            // of the group
    double sums, registers;  // of a work-item
    double steps, step_busy; // the cycles for which a step keeps the compute unit busy
    double copy_latency;     // of a step, if one work-item did all its copies
    double shortest_step;
    double epilogue_busy, epilogue_latency;
} Costs;

// A window after the product, in cycles.
static const struct {
    // In the product's kernel, an instruction keeps the compute unit busy, and its work-item.
    double busy, latency;
    double wait;        // for the patch
    double patch_share; // of a plain epilogue's time, to store it
    double registers;
    double start, byte; // as a kernel of its own; each byte is one that a compute unit moves
} windowing = {.busy = 0.009,
               .latency = 2,
               .wait = 300,
               .patch_share = 0.5,
               .registers = 96,
               .start = 4000,
               .byte = 0.08};

static void add_window(Costs *costs, const Target *target, const Problem *problem,
                       const Tiling *tiling)
{
    Patch patch = patch_for(target, &problem->window, tiling);
    costs->registers = fmax(costs->registers, windowing.registers);
    costs->epilogue_busy = windowing.patch_share * costs->epilogue_busy +
                           windowing.busy * patch.tasks * patch.instructions;
    costs->epilogue_latency +=
        windowing.wait + windowing.latency * patch.instructions * ceil(patch.tasks / costs->items);
}

static Costs costs_of(const Target *target, const Problem *problem, const Tiling *tiling)
{
    enum { OTHER_REGISTERS = 40, ROOMY_REGISTERS = 128 };
    enum { SHORTEST_READ = 16 }; // floats of a row that memory delivers at once
    bool is_fma = tiling->atom == ATOM_FMA;
    Costs costs = {weights_for(target, problem, tiling),
                   tiling_group_size(target, tiling) - tiling->persistent * PRODUCER_COUNT};
    const CostWeights *weights = &costs.weights;
    const AtomWeights *atom = &weights->atoms[tiling->atom];
    double size = element_size(tiling_element(tiling, problem_types(problem)));
    double area = (double)tiling->rows * tiling->columns,
           volume = area * tiling->depth * tiling_taps(tiling);
    costs.sums = area * tiling->slices / costs.items;
    // The FMA atom holds the next step in registers too; with cp.async, about half of it.
    double staged = is_fma * (tiling->rows + tiling->columns) * tiling->depth / costs.items /
                    (1 + target->has.async_copies);
    if (tiling->swapped) staged = decoding.swapped_registers;
    costs.registers = fmin(costs.sums * atom->sum_registers + staged + OTHER_REGISTERS,
                           target->family->item_registers);
    costs.steps = (double)ceil_divide(problem->depth, tiling_stride(tiling));

    double fetch = 0;
    for (int side = 0; side < 2; side++) {
        int lines = side ? tiling->columns * tiling_taps(tiling) : tiling_left_lines(tiling);
        double elements = (double)lines * tiling->depth;
        if (side && problem->right_bits) {
            fetch +=
                elements * (tiling->swapped ? decoding.swapped_element : decoding.fetched_element);
            if (tiling->persistent) continue;
            costs.copy_latency +=
                elements * (tiling->swapped ? decoding.swapped_latency : decoding.latency);
            continue;
        }
        double each = weights->copy + (!side && problem->is_masked) * weights->masked_copy;
        fetch += elements * (problem->is_gathered[side] ? weights->gathered_element
                                                        : size * weights->fetched_byte);
        if (side && tiling->persistent) continue; // in bulk
        costs.copy_latency += elements * size / CHUNK_BYTES *
                              (problem->is_gathered[side] ? weights->gathered_copy : each);
    }
    double products = volume / atom->products * (is_fma ? 1 : size / 2);
    if (tiling->swapped) products *= decoding.swapped_products;
    // A narrow wgmma waits to read its left. That shows only where taps take the load off fetching.
    const double narrow_columns = 64, narrow_products = 1.12;
    if (problem->taps && tiling->atom == ATOM_WGMMA && tiling->unit_columns <= narrow_columns)
        products *= narrow_products;
    // The FMA atom's unit is twice as wide as it is high, so a column is read twice as often.
    double right_reads = tiling->swapped ? 0 : 1.0 / tiling->unit_rows;
    double local =
        volume * size * (right_reads + (1.0 + is_fma) / tiling->unit_columns) * atom->local_byte;
    costs.step_busy = overlapped(overlapped(products, local), fetch) +
                      costs.items * weights->item_step +
                      tiling->rows * fmax(tiling->depth, SHORTEST_READ) * weights->left_element;

    if (problem->right_bits && !tiling->swapped) {
        costs.step_busy += tiling->columns * tiling->depth * decoding.stored_element;
        costs.shortest_step = decoding.shortest_step;
    }
    if (costs.registers > ROOMY_REGISTERS) costs.step_busy *= 1 + weights->crowding;
    // A third stage serves only the FMA atom's right, and pays where that is the larger operand.
    const double with_third_stage = 0.97;
    if (is_fma && tiling->stages > 2 && tiling->columns > tiling->rows)
        costs.step_busy *= with_third_stage;

    bool loads = problem->result_bytes > element_size(problem->operand_type);
    costs.epilogue_busy =
        area * overlapped((double)problem->result_bytes * weights->result_byte,
                          (double)problem->epilogue_work * weights->result_operation);
    costs.epilogue_latency = costs.sums * (weights->result + loads * weights->loaded_result) +
                             (tiling->slices - 1) * weights->slice;
    int64_t parts = tiling_row_parts(tiling, problem->columns);
    if (problem->row_results && parts > 1)
        costs.epilogue_latency += row_exchange.wait + row_exchange.word * (double)parts *
                                                          problem->row_results * costs.sums /
                                                          tiling->unit_columns;
    if (problem->window.span) add_window(&costs, target, problem, tiling);
    if (tiling->split == 1) return costs;
    if (problem->row_results) costs.epilogue_latency += row_exchange.after_split;
    costs.epilogue_busy = costs.epilogue_busy / tiling->split + area * weights->partial_sum;
    costs.epilogue_latency += weights->arrival + tiling->split * (weights->joined_share +
                                                                  costs.sums * weights->joined_sum);
    return costs;
}

static double resident_groups(const Target *target, const Problem *problem, const Tiling *tiling,
                              const Costs *costs)
{
    const GpuFamily *family = target->family;
    // A compute unit has more local memory than one work-group may take: at most this many times.
    const double most_local_shares = 4;
    double bytes = fmin(most_local_shares * (double)target->local_bytes, family->local_bytes);
    int64_t own = problem_local_bytes(problem, tiling) + family->reserved_local_bytes;
    double items = fmin(family->registers / costs->registers, family->items);
    return fmax(floor(fmin(bytes / (double)own, items / costs->items)), 1);
}

static double persistent_cycles(const Costs *costs, double tiles)
{
    const CostWeights *weights = &costs->weights;
    double fetching = weights->persistent_step + costs->copy_latency / PRODUCER_COUNT *
                                                     weights->persistent_copy / weights->copy;
    fetching = fmax(fetching, costs->shortest_step);
    double epilogue =
        weights->persistent_epilogue * (costs->epilogue_busy + costs->epilogue_latency);
    return weights->persistent_start +
           tiles * (costs->steps * overlapped(costs->step_busy, fetching) + epilogue +
                    weights->persistent_tile);
}

static double wave_cycles(const Tiling *tiling, const Costs *costs, double resident)
{
    enum { ITEMS_TO_FILL_COMPUTE_UNIT = 128 };
    const CostWeights *weights = &costs->weights;
    // With stages to spare, the asynchronous wgmma runs while the next copies are issued.
    bool overlaps = tiling->atom == ATOM_WGMMA && tiling->stages > 3,
         drains = tiling->atom == ATOM_WGMMA && !overlaps;
    double working = costs->step_busy * fmax(ITEMS_TO_FILL_COMPUTE_UNIT / costs->items, 1);
    double issuing = costs->copy_latency / costs->items + weights->atoms[tiling->atom].step;
    double step =
        overlaps ? overlapped(working, issuing) : working + issuing + drains * weights->drain;
    double in_flight = tiling->atom == ATOM_FMA ? 1 : fmax(tiling->stages - 1 - overlaps, 1);
    if (costs->steps > tiling->stages) step = overlapped(step, weights->fetch / in_flight);
    step = overlapped(step, costs->shortest_step);
    double alone =
        weights->start + costs->steps * step + costs->epilogue_busy + costs->epilogue_latency;
    if (resident == 1) return alone;
    return overlapped(alone, resident * (weights->group + costs->steps * costs->step_busy +
                                         costs->epilogue_busy));
}

static double local_cycles(const Target *target, const Problem *problem, const Tiling *tiling,
                           double tiles)
{
    Costs costs = costs_of(target, problem, tiling);
    int64_t waiting = problem->row_results ? problem->columns : 0;
    if (tiling->persistent)
        return persistent_cycles(&costs,
                                 ceil(tiles / tiling_persistent_groups(target, tiling, waiting)));
    double groups = ceil(tiles * tiling->split / target->compute_units);
    double resident = resident_groups(target, problem, tiling, &costs),
           rest = fmod(groups, resident);
    return floor(groups / resident) * wave_cycles(tiling, &costs, resident) +
           (rest > 0 ? wave_cycles(tiling, &costs, rest) : 0);
}

// The rows may be others than those that the window's sizes were taken at (range.h).
static double patch_count(const Target *target, const Problem *problem, const Tiling *tiling)
{
    double count =
        (double)patch_for(target, &problem->window, tiling).count * (double)problem->rows;
    for (int axis = 0; axis < problem->window.axis_count; axis++)
        count /= (double)problem->window.along[axis].pixels;
    return count;
}

static double tile_count(const Target *target, const Problem *problem, const Tiling *tiling)
{
    double rows = (double)problem->rows * (1 + (tiling->taps ? problem->spare_rows : 0));
    double row_tiles =
        problem->window.span ? patch_count(target, problem, tiling) : rows / tiling->rows;
    return (double)problem->batch * ceil(row_tiles) *
           (double)ceil_divide(problem->columns, tiling->columns);
}

// Fitted for work-groups of 64. What slices cost is counted from their instructions.
static double register_cycles(const Target *target, const Problem *problem, const Tiling *tiling)
{
    const double groups_to_fill_compute_unit = 4, load_cycles = 4, step_latency = 1400;
    const double group_size = 64, joined_sum = 4;
    double depth = (double)tiling->depth / tiling->slices, loads = tiling->unit_rows + 2 * depth;
    double sums = tiling->unit_rows * tiling->unit_columns;
    double shares = tiling->slices > 1 ? tiling_group_size(target, tiling) / group_size : 1;
    double fetched = (tiling->rows + tiling->columns) / 8.0 * tiling->slices / shares;
    double step = depth * sums + load_cycles * loads + fetched;
    double groups = tile_count(target, problem, tiling) / target->compute_units, joining = 0;
    if (tiling->slices > 1) {
        groups = ceil(groups) * shares;
        joining = step_latency + joined_sum * sums * fmax(groups, tiling->slices);
    }
    return joining + (double)ceil_divide(max_of(problem->depth, 1), tiling->depth) *
                         overlapped(fmax(groups, groups_to_fill_compute_unit) * step, step_latency);
}

double estimated_cycles(const Target *target, const Problem *problem, const Tiling *tiling)
{
    if (target_is_cpu(target)) return cache_cycles(target, problem, tiling);
    if (tiling->streamed) return stream_cycles(target, problem, tiling);
    double cycles = tiling->atom == ATOM_VECTOR ? register_cycles(target, problem, tiling)
                                                : local_cycles(target, problem, tiling,
                                                               tile_count(target, problem, tiling));
    return problem_can_stream(target, problem) ? beside_streams(target, problem, cycles) : cycles;
}

typedef struct {
    const Target *target;
    const Problem *problem;
    double cycles;
} Cheapest;

static void take_if_cheaper(void *context, const Tiling *tiling)
{
    Cheapest *cheapest = context;
    cheapest->cycles =
        fmin(cheapest->cycles, estimated_cycles(cheapest->target, cheapest->problem, tiling));
}

static double fewest_cycles(const Target *target, const Problem *problem)
{
    Cheapest cheapest = {target, problem, INFINITY};
    visit_tilings(target, problem, take_if_cheaper, &cheapest);
    return cheapest.cycles;
}

// A twin is there to test patches, so it takes all that it can.
bool window_pays(const Target *target, const Problem *with, const Problem *without)
{
    if (!can_run_window(target, with)) return false;
    if (target->has.emulation) return true;
    double together = fewest_cycles(target, with);
    // A window converts each quantised code, and so takes as long over them as over floats.
    int size = with->window.element_size == 1 ? (int)sizeof(float) : with->window.element_size;
    double bytes = (double)(with->rows + with->window.outputs) * (double)with->columns * size;
    return together < fewest_cycles(target, without) + windowing.start +
                          windowing.byte * bytes / target->compute_units;
}
