#include "opencl/tune/range.h"

#include "base/numbers.h"
#include "opencl/tune/choice.h"

enum {
    SMALLEST_STEP = 8,
    STEPS_IN_OCTAVE = 8,
    // The rest of a plan, such as its chains, suits the example too. So a range ends within this
    // factor, unless the rows are so few or so many that no choice depends on them any more.
    FURTHEST = 3,
    FEW_ROWS = 64,
    MANY_ROWS = 1 << 14
};

static int64_t step_below(int64_t rows)
{
    int64_t step = SMALLEST_STEP;
    while (rows > 2 * STEPS_IN_OCTAVE * step) step *= 2;
    return step;
}

int64_t round_rows_up(int64_t rows) { return round_up(rows, step_below(rows)); }

// How many times longer the tiling takes than the one that would be chosen for so many rows.
static double slowdown(const Target *target, Problem problem, const Tiling *tiling, int64_t rows)
{
    problem.rows = rows;
    Tiling best = best_tiling(target, &problem);
    return estimated_cycles(target, &problem, tiling) / estimated_cycles(target, &problem, &best);
}

RowRange apt_rows(const Target *target, const Problem *problem, const Tiling *tiling)
{
    const double tolerated = 1.15;
    int64_t own = problem->rows, low = own, high = own;
    // `low` is the top of the first step that is left out.
    do low -= step_below(low);
    while (low && (low >= min_of(own, MANY_ROWS) / FURTHEST || own <= FEW_ROWS) &&
           (low > MANY_ROWS || slowdown(target, *problem, tiling, low) <= tolerated));
    while (high < MANY_ROWS && high < max_of(own * FURTHEST, FEW_ROWS) &&
           slowdown(target, *problem, tiling, round_rows_up(high + 1)) <= tolerated)
        high = round_rows_up(high + 1);
    return (RowRange){low + 1, high < MANY_ROWS ? high : INT64_MAX};
}
