#include "opencl/kernel/tiling.h"

#include "base/numbers.h"
#include "opencl/kernel/taps.h"

#include <limits.h>
#include <string.h>

const char *atom_name(AtomKind atom)
{
    static const char *const names[ATOM_COUNT] = {"vector", "fma", "mma", "wgmma", "dot", "lanes"};
    return names[atom];
}

bool tilings_equal(const Tiling *a, const Tiling *b) { return !memcmp(a, b, sizeof *a); }

int tiling_unit_items(const Target *target, const Tiling *tiling)
{
    for (const MatrixInstruction *const *each = target->has.instructions; *each; each++)
        if ((*each)->atom == (AtomKind)tiling->atom) return (*each)->items;
    return tiling->atom == ATOM_FMA ? FMA_UNIT_ITEMS : 1;
}

int tiling_group_size(const Target *target, const Tiling *tiling)
{
    if (target_is_cpu(target)) return 1;
    int units = tiling->rows / tiling->unit_rows * (tiling->columns / tiling->unit_columns);
    return units * tiling->slices * tiling_unit_items(target, tiling) +
           tiling->persistent * PRODUCER_COUNT;
}

clf_data_type tiling_element(const Tiling *tiling, ProductTypes types)
{
    return tiling->atom == ATOM_FMA || tiling->atom == ATOM_VECTOR ? types.sum : types.left;
}

int tiling_left_lines(const Tiling *tiling)
{
    return tiling->rows + (tiling->taps ? HALO_ROWS : 0);
}

int tiling_right_lines(const Tiling *tiling)
{
    return tiling->swapped ? 0 : tiling->columns * tiling_taps(tiling);
}

// NVIDIA's tensor cores avoid bank conflicts by a swizzle. The other atoms pad instead, which keeps
// all their addresses a constant apart.
int tiling_pitch(const Tiling *tiling)
{
    enum { BANKS = 32, PADDING = 4 };
    int lines = tiling_left_lines(tiling) + tiling_right_lines(tiling);
    if (tiling->atom == ATOM_LANES) return lines + 1;
    return tiling->atom == ATOM_FMA ? (int)round_up(lines, BANKS) + PADDING : lines;
}

// The slices' sums. The vector atom first folds them, a row at a time.
static int64_t stream_sums(const Tiling *tiling)
{
    int64_t row = (int64_t)tiling->slices * tiling->columns;
    if (tiling->atom != ATOM_VECTOR || tiling->unit_columns == 1) return row * tiling->rows;
    return row + row / tiling->unit_columns * tiling->rows;
}

// The dot atom's: for each strip its bytes, a step and up to two totals.
static int64_t rounded_left_bytes(const Tiling *tiling)
{
    int64_t strips = (int64_t)tiling->rows * tiling->stages * tiling->depth / STRIP;
    return tiling->atom == ATOM_DOT ? strips * (STRIP + 3 * (int64_t)sizeof(float)) : 0;
}

int64_t tiling_word_bytes(const Tiling *tiling)
{
    int64_t words = (int64_t)tiling->stages * tiling->columns * MOST_STAGED_WORDS;
    return tiling->swapped ? words * (int64_t)sizeof(int32_t) : 0;
}

int64_t tiling_local_bytes(const Tiling *tiling, ProductTypes types)
{
    if (tiling->streamed)
        return stream_sums(tiling) * element_size(types.sum) + rounded_left_bytes(tiling);
    if (tiling->atom == ATOM_DOT) return 0;
    int64_t elements = (int64_t)tiling->stages * tiling->depth * tiling_pitch(tiling);
    int64_t partial_sums = (int64_t)(tiling->slices - 1) * tiling->rows * tiling->columns;
    if (tiling->atom == ATOM_VECTOR) return partial_sums * element_size(types.sum);
    return tiling_word_bytes(tiling) +
           max_of(elements * element_size(tiling_element(tiling, types)),
                  partial_sums * element_size(types.sum));
}

int tiling_panels_abreast(const Tiling *tiling, int64_t divisor)
{
    if (tiling->rows > tiling->unit_rows) return 1;
    int64_t both = greatest_common_divisor(divisor, tiling->columns / tiling->unit_columns);
    int panels = (int)max_of(MOST_PANELS_ABREAST / tiling->rows, 1);
    while (both % panels) panels--;
    return panels;
}

int tiling_stream_registers(const Tiling *tiling, ProductTypes types, int right_bits)
{
    enum { OTHERS = 32, WORD_BYTES = 4, WARP = 32, WARP_LINES = 8 };
    int places = tiling->depth / tiling->slices;
    int bits = right_bits ? right_bits : CHAR_BIT * element_size(types.right);
    int right = places * tiling->unit_columns * bits / CHAR_BIT / WORD_BYTES;
    if (tiling->unit_columns == 1) return OTHERS + right + STRIP_QUADS + 2 * tiling->rows;
    if (tiling->atom == ATOM_VECTOR)
        return OTHERS + right + places + tiling->rows * (tiling->unit_columns + 2);
    int left =
        places * (int)round_up(tiling->rows, WARP_LINES) * element_size(types.left) / WORD_BYTES;
    return OTHERS + (right + left) / WARP + tiling->unit_columns / 2;
}

int64_t tiling_row_parts(const Tiling *tiling, int64_t columns)
{
    return round_up(columns, tiling->columns) / tiling->unit_columns;
}

int tiling_persistent_groups(const Target *target, const Tiling *tiling, int64_t waiting_columns)
{
    int together = (int)max_of(ceil_divide(waiting_columns, tiling->columns), 1);
    return target->compute_units / together * together;
}
