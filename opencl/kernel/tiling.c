#include "opencl/kernel/tiling.h"

#include "base/numbers.h"

#include <string.h>

const char *atom_name(AtomKind atom)
{
    static const char *const names[ATOM_COUNT] = {"vector", "fma", "mma", "wgmma"};
    return names[atom];
}

bool tilings_equal(const Tiling *a, const Tiling *b) { return !memcmp(a, b, sizeof *a); }

int tiling_group_size(const Target *target, const Tiling *tiling)
{
    static const int unit_sizes[ATOM_COUNT] = {1, 32, 32, 128};
    if (target_is_cpu(target)) return 1;
    int units = tiling->rows / tiling->unit_rows * (tiling->columns / tiling->unit_columns);
    return units * tiling->slices * unit_sizes[tiling->atom] + tiling->persistent * PRODUCER_COUNT;
}

clf_data_type tiling_element(const Tiling *tiling, clf_data_type operand_type)
{
    return tiling->atom >= ATOM_MMA ? operand_type : CLF_TYPE_FLOAT32;
}

// Tensor cores avoid bank conflicts by a swizzle. The FMA atom pads instead, which keeps all its
// addresses a constant apart.
int tiling_pitch(const Tiling *tiling)
{
    enum { BANKS = 32, PADDING = 4 };
    int lines = tiling->rows + tiling->columns;
    return tiling->atom == ATOM_FMA ? (int)round_up(lines, BANKS) + PADDING : lines;
}

int64_t tiling_local_bytes(const Tiling *tiling, clf_data_type operand_type)
{
    if (tiling->atom == ATOM_VECTOR) return 0;
    int64_t elements = (int64_t)tiling->stages * tiling->depth * tiling_pitch(tiling);
    int64_t partial_sums = (int64_t)(tiling->slices - 1) * tiling->rows * tiling->columns;
    return max_of(elements * (int64_t)clf_data_type_size(tiling_element(tiling, operand_type)),
                  partial_sums * (int64_t)sizeof(float));
}
