#include "opencl/tune/cpu.h"

#include "base/numbers.h"

#include <math.h>

// The size, up to `most`, that cuts `count` into the fewest parts, as nearly equal as they can be.
static int64_t even_part(int64_t count, int64_t most)
{
    return ceil_divide(count, ceil_divide(count, most));
}

// Steps are about equal, and none straddles two runs, such as the taps of a convolution.
static int step_depth(const Problem *problem, int width)
{
    enum { SHORTEST = 64, LONGEST = 384 };
    int64_t whole = max_of(min_of(problem->longest_depth, 2 * problem->depth), 1),
            run = max_of(problem->run, 1);
    if (whole <= LONGEST) return (int)whole;
    if (run <= LONGEST) return (int)(even_part(whole / run, LONGEST / run) * run);
    for (int64_t depth = LONGEST; depth >= SHORTEST; depth -= width)
        if (run % depth == 0) return (int)depth;
    return (int)round_up(even_part(whole, LONGEST), width);
}

// A few tile sizes, up to `most`, that cut `count` into about equal parts. Returns how many.
enum { SIZES = 9 };
static int even_sizes(int64_t count, int64_t most, int out_sizes[SIZES])
{
    int found = 0;
    for (int64_t size = min_of(count, most); size && found < SIZES; found++) {
        size = even_part(count, size);
        out_sizes[found] = (int)size;
        size = found < SIZES / 3 ? size - 1 : size * 2 / 3;
    }
    return found;
}

// Steps are long, so that each panel's weights are one long read. A tile is one unit of rows.
enum { MOST_DOT_ROWS = 8 };
static size_t dot_tilings(const Problem *problem, int panel, Tiling *out_tilings)
{
    enum { MOST_UNIT_ROWS = 4, MOST_STRIPS = 128, MOST_PANELS = 64 };
    int rows = (int)even_part(max_of(problem->rows, 1), MOST_UNIT_ROWS), panels[SIZES];
    int depth = STRIP * (int)even_part(problem->depth / STRIP, MOST_STRIPS);
    int count = even_sizes(ceil_divide(max_of(problem->columns, 1), panel), MOST_PANELS, panels);
    for (int i = 0; i < count; i++)
        out_tilings[i] = (Tiling){ATOM_DOT, rows, panels[i] * panel, depth, rows, panel, 1, 1, 1};
    return (size_t)count;
}

size_t cache_tilings(const Target *target, const Problem *problem,
                     Tiling out_tilings[MAX_CACHE_TILINGS])
{
    // In floats. Together with a unit's rows they fit a second-level cache.
    enum { MOST_WEIGHTS = 48 * 1024, MOST_SUMS = 32 * 1024 };
    enum { MOST_COLUMNS = 512, MOST_UNITS = 64 };
    int panel = packing_for(target, problem_types(problem)).panel,
        depth = step_depth(problem, problem->right_bits ? STRIP : panel / 2);
    if (problem->may_round_left && problem->rows <= MOST_DOT_ROWS)
        return dot_tilings(problem, panel, out_tilings);
    int panels[SIZES], units[SIZES];
    int widths = even_sizes(ceil_divide(max_of(problem->columns, 1), panel),
                            min_of(MOST_WEIGHTS / depth, MOST_COLUMNS) / panel, panels);
    // Two vectors a row, and three registers for the operands: AVX-512 has 32, the others 16.
    int64_t rows = max_of(problem->rows, 1);
    int most_rows = (int)min_of(panel == 32 ? 14 : 6, rows);
    size_t count = 0;
    for (int unit_rows = most_rows; unit_rows > max_of(most_rows - 3, 0); unit_rows--)
        for (int i = 0; i < widths; i++) {
            int columns = panels[i] * panel;
            int most_units =
                problem->longest_depth > depth ? MOST_SUMS / (columns * unit_rows) : MOST_UNITS;
            int heights =
                even_sizes(ceil_divide(rows, unit_rows), min_of(most_units, MOST_UNITS), units);
            for (int j = 0; j < heights; j++)
                out_tilings[count++] = (Tiling){
                    ATOM_VECTOR, units[j] * unit_rows, columns, depth, unit_rows, panel, 1, 1, 1};
        }
    return count;
}

double cache_cycles(const Target *target, const Problem *problem, const Tiling *tiling)
{
    const double decoding = 2; // for a vector of weights
    const double fma_latency = 4.5, bytes_per_cycle = 16, unit_overhead = 30, tile_overhead = 1000;
    double row_tiles = (double)ceil_divide(problem->rows, tiling->rows),
           column_tiles = (double)ceil_divide(problem->columns, tiling->columns);
    double tiles = (double)problem->batch * row_tiles * column_tiles;
    double width = tiling->unit_columns / 2.0, rows = tiling->rows, columns = tiling->columns;
    double units = rows / tiling->unit_rows * columns / tiling->unit_columns;
    // For one position on the inner axis.
    int abreast =
        problem->is_gathered[1]
            ? 1
            : tiling_panels_abreast(tiling, ceil_divide(problem->columns, tiling->unit_columns));
    double products = units * (fmax(tiling->unit_rows + 0.3, fma_latency / abreast) +
                               unit_overhead / tiling->depth);
    double copies = rows * (problem->is_gathered[0] ? 2
                            : problem->is_masked    ? 2 / width
                                                    : 0) +
                    columns * (problem->right_bits ? decoding / width : problem->is_gathered[1]);
    double streaming = (rows + columns) * sizeof(float) / bytes_per_cycle;
    double each = (double)problem->depth * (products + copies + streaming) +
                  rows * unit_overhead / 2 + tile_overhead;
    // The cores do not finish together.
    return each * (ceil(tiles / target->compute_units) + 0.1);
}
