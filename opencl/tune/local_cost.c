// The cost model for tilings that stage through local memory: the cycles of the busiest compute
// unit.
//
// A work-group alone is bound by latencies, and several together by the unit's throughputs. The
// weights were fitted to the times that `clfuse-host tune` measured on Hopper, apart for each way
// of multiplying; only their ratios matter.
#include "opencl/tune/local_cost.h"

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
    // The rest is in cycles. Throughputs:
    double group, item_step, left_element, fetched_byte, gathered_element, result_byte,
        result_operation, partial_sum;
    // Latencies:
    double start, fetch, copy, masked_copy, gathered_copy, drain, result, loaded_result;
    double arrival, joined_sum, joined_share, slice;
    double persistent_start, persistent_step, persistent_copy, persistent_tile, persistent_epilogue;
    // No cycles: the share that a step loses if a work-item needs more than 128 registers.
    double crowding;
} Weights;

static const Weights tensor_core_weights = {
    .atoms = {[ATOM_MMA] = {1100, 0.0087, 127, 1.6}, [ATOM_WGMMA] = {1890, 0.0024, 213, 1.1}},
    .group = 200,
    .fetched_byte = 0.015,
    .gathered_element = 0.45,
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

static const Weights fma_weights = {
    .atoms = {[ATOM_FMA] = {123, 0.018, 72, 1.2}},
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
static const Weights portable_weights = {
    .atoms = {[ATOM_FMA] = {131, 0.014, 49, 1.1}},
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

// Of two things that overlap, the longer counts most, but not alone.
static double overlapped(double a, double b) { return cbrt(a * a * a + b * b * b); }

// One work-group's costs.
typedef struct {
    const Weights *weights;
    double items;            // of the group
    double sums, registers;  // of a work-item
    double steps, step_busy; // the cycles for which a step keeps the unit busy
    double copy_latency;     // of a step, if one work-item did all its copies
    double epilogue_busy, epilogue_latency;
} Costs;

static Costs costs_of(const Target *target, const Problem *problem, const Tiling *tiling)
{
    enum { OTHER_REGISTERS = 40, ROOMY_REGISTERS = 128 };
    enum { SHORTEST_READ = 16 }; // floats of a row that memory delivers at once
    bool is_fma = tiling->atom == ATOM_FMA;
    const Weights *weights = !is_fma                  ? &tensor_core_weights
                             : target_has_ptx(target) ? &fma_weights
                                                      : &portable_weights;
    const AtomWeights *atom = &weights->atoms[tiling->atom];
    double size = (double)clf_data_type_size(tiling_element(tiling, problem->operand_type));
    double area = (double)tiling->rows * tiling->columns, volume = area * tiling->depth;
    Costs costs = {weights,
                   tiling_group_size(target, tiling) - tiling->persistent * PRODUCER_COUNT};
    costs.sums = area * tiling->slices / costs.items;
    // The FMA atom holds the next step in registers too; with cp.async, about half of it.
    double staged = is_fma * (tiling->rows + tiling->columns) * tiling->depth / costs.items /
                    (1 + target_has_ptx(target));
    costs.registers = fmin(costs.sums * atom->sum_registers + staged + OTHER_REGISTERS, 255);
    costs.steps = (double)ceil_divide(problem->depth, (int64_t)tiling->depth * tiling->split);

    double fetch = 0;
    for (int side = 0; side < 2; side++) {
        double elements = (double)(side ? tiling->columns : tiling->rows) * tiling->depth;
        double each = weights->copy + (!side && problem->is_masked) * weights->masked_copy;
        fetch += elements * (problem->is_gathered[side] ? weights->gathered_element
                                                        : size * weights->fetched_byte);
        if (side && tiling->persistent) continue; // in bulk
        costs.copy_latency += elements * size / CHUNK_BYTES *
                              (problem->is_gathered[side] ? weights->gathered_copy : each);
    }
    double products = volume / atom->products * (tiling->atom == ATOM_MMA ? size / 2 : 1);
    // The FMA atom's unit is twice as wide as it is high, so a column is read twice as often.
    double local = volume * size *
                   (1.0 / tiling->unit_rows + (1.0 + is_fma) / tiling->unit_columns) *
                   atom->local_byte;
    costs.step_busy = overlapped(overlapped(products, local), fetch) +
                      costs.items * weights->item_step +
                      tiling->rows * fmax(tiling->depth, SHORTEST_READ) * weights->left_element;

    if (costs.registers > ROOMY_REGISTERS) costs.step_busy *= 1 + weights->crowding;
    // A third stage serves only the FMA atom's right, and pays where that is the larger operand.
    if (is_fma && tiling->stages > 2 && tiling->columns > tiling->rows) costs.step_busy *= 0.97;

    bool loads = problem->result_bytes > (int64_t)clf_data_type_size(problem->operand_type);
    costs.epilogue_busy =
        area * overlapped((double)problem->result_bytes * weights->result_byte,
                          (double)problem->epilogue_work * weights->result_operation);
    costs.epilogue_latency = costs.sums * (weights->result + loads * weights->loaded_result) +
                             (tiling->slices - 1) * weights->slice;
    if (tiling->split == 1) return costs;
    costs.epilogue_busy = costs.epilogue_busy / tiling->split + area * weights->partial_sum;
    costs.epilogue_latency += weights->arrival + tiling->split * (weights->joined_share +
                                                                  costs.sums * weights->joined_sum);
    return costs;
}

static double resident_groups(const Target *target, const Problem *problem, const Tiling *tiling,
                              const Costs *costs)
{
    enum { UNIT_ITEMS = 2048, NVIDIA_BYTES = 228 * 1024 };
    // A unit has more local memory than one work-group may take.
    double bytes = fmin(4.0 * (double)target->local_bytes, NVIDIA_BYTES);
    double by_memory =
        bytes / (double)(tiling_local_bytes(tiling, problem->operand_type) + RESERVED_LOCAL_BYTES);
    return fmax(
        floor(fmin(by_memory, fmin(UNIT_REGISTERS / costs->registers, UNIT_ITEMS) / costs->items)),
        1);
}

static double persistent_cycles(const Costs *costs, double tiles)
{
    const Weights *weights = costs->weights;
    double fetching = weights->persistent_step + costs->copy_latency / PRODUCER_COUNT *
                                                     weights->persistent_copy / weights->copy;
    double epilogue =
        weights->persistent_epilogue * (costs->epilogue_busy + costs->epilogue_latency);
    return weights->persistent_start +
           tiles * (costs->steps * overlapped(costs->step_busy, fetching) + epilogue +
                    weights->persistent_tile);
}

static double wave_cycles(const Tiling *tiling, const Costs *costs, double resident)
{
    enum { ITEMS_TO_FILL_UNIT = 128 };
    const Weights *weights = costs->weights;
    bool runs_on = tiling->atom == ATOM_WGMMA && tiling->stages > 3,
         drains = tiling->atom == ATOM_WGMMA && !runs_on;
    double working = costs->step_busy * fmax(ITEMS_TO_FILL_UNIT / costs->items, 1);
    double issuing = costs->copy_latency / costs->items + weights->atoms[tiling->atom].step;
    double step =
        runs_on ? overlapped(working, issuing) : working + issuing + drains * weights->drain;
    double in_flight = tiling->atom == ATOM_FMA ? 1 : fmax(tiling->stages - 1 - runs_on, 1);
    if (costs->steps > tiling->stages) step = overlapped(step, weights->fetch / in_flight);
    double alone =
        weights->start + costs->steps * step + costs->epilogue_busy + costs->epilogue_latency;
    if (resident == 1) return alone;
    return overlapped(alone, resident * (weights->group + costs->steps * costs->step_busy +
                                         costs->epilogue_busy));
}

double local_cycles(const Target *target, const Problem *problem, const Tiling *tiling,
                    double tiles)
{
    Costs costs = costs_of(target, problem, tiling);
    double groups = ceil(tiles * tiling->split / target->compute_units);
    if (tiling->persistent) return persistent_cycles(&costs, groups);
    double resident = resident_groups(target, problem, tiling, &costs),
           rest = fmod(groups, resident);
    return floor(groups / resident) * wave_cycles(tiling, &costs, resident) +
           (rest > 0 ? wave_cycles(tiling, &costs, rest) : 0);
}
