// The cost model: a contraction's time on one compute unit, in cycles.
#include "opencl/tune/cpu.h"
#include "opencl/tune/local_cost.h"

#include "base/numbers.h"

#include <math.h>

static double tile_count(const Problem *problem, const Tiling *tiling)
{
    return (double)problem->batch * (double)ceil_divide(problem->rows, tiling->rows) *
           (double)ceil_divide(problem->columns, tiling->columns);
}

static double register_cycles(const Target *target, const Problem *problem, const Tiling *tiling)
{
    const double groups_to_fill_compute_unit = 4, load_cycles = 4;
    double loads = tiling->unit_rows + 2.0 * tiling->depth;
    double step = tiling->depth * tiling->unit_rows * tiling->unit_columns + load_cycles * loads +
                  (tiling->rows + tiling->columns) / 8.0;
    return fmax(tile_count(problem, tiling) / target->compute_units, groups_to_fill_compute_unit) *
           step;
}

double estimated_cycles(const Target *target, const Problem *problem, const Tiling *tiling)
{
    if (tiling->atom != ATOM_VECTOR)
        return local_cycles(target, problem, tiling, tile_count(problem, tiling));
    if (target_is_cpu(target)) return cache_cycles(target, problem, tiling);
    return register_cycles(target, problem, tiling);
}
