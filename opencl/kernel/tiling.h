// A contraction's configuration, and the layout in which it wants constant weights.
#ifndef CLFUSE_OPENCL_KERNEL_TILING_H
#define CLFUSE_OPENCL_KERNEL_TILING_H

#include "opencl/kernel/packing.h"

// A unit is the work-items that issue the atom together, and hold its sums in their registers.
typedef struct {
    int atom;                    // an AtomKind
    int rows, columns;           // of the results that a work-group computes
    int depth;                   // of the inner axis, in one step
    int unit_rows, unit_columns; // of the results that one unit holds in registers
    int stages;                  // steps whose operands are in local memory at once
    int slices;                  // units that share each step's depth, and add up in local memory
    int split;      // work-groups that share the inner axis, and add up in global memory
    int persistent; // 1 if work-groups walk many tiles, with PRODUCER_COUNT more work-items to
                    // fetch
    // 1 if the operands go straight to registers, and only the slices' sums to local memory. A unit
    // then has all of the rows.
    int streamed;
    // 1 if wgmma takes the right as its first operand, decoded into registers. A unit's columns are
    // then the instruction's rows.
    int swapped;
    int taps; // if not 0, a step takes so many, each as deep, from one copy of the left (taps.h)
} Tiling;

enum { PRODUCER_COUNT = 128, FMA_UNIT_ITEMS = 32 };

const char *atom_name(AtomKind atom);
bool tilings_equal(const Tiling *a, const Tiling *b);
int tiling_unit_items(const Target *target, const Tiling *tiling);
int tiling_group_size(const Target *target, const Tiling *tiling);
// The type in which operands lie in local memory.
clf_data_type tiling_element(const Tiling *tiling, ProductTypes types);
static inline int tiling_taps(const Tiling *tiling) { return tiling->taps ? tiling->taps : 1; }
// How much of the inner axis the work-groups of one tile cover in a step.
static inline int64_t tiling_stride(const Tiling *tiling)
{
    return (int64_t)tiling->depth * tiling_taps(tiling) * tiling->split;
}
// The lines of each operand in a stage.
int tiling_left_lines(const Tiling *tiling);
int tiling_right_lines(const Tiling *tiling);
// How many units share a row of so many columns, with those that lie past its end.
int64_t tiling_row_parts(const Tiling *tiling, int64_t columns);
// A persistent tiling's work-groups, at most. If they wait for the other tiles of their rows, a
// round must have whole rows of tiles.
int tiling_persistent_groups(const Target *target, const Tiling *tiling, int64_t waiting_columns);
// Elements of local memory for each place on the inner axis.
int tiling_pitch(const Tiling *tiling);
int64_t tiling_local_bytes(const Tiling *tiling, ProductTypes types);
// Of those, what a swapped tiling has for the right's words: at most so many for a column's step.
enum { MOST_STAGED_WORDS = 16 };
int64_t tiling_word_bytes(const Tiling *tiling);
// How many panels of packed weights a CPU multiplies at once, if all of them are a multiple of
// `divisor`. With one to three rows, one panel has too few sums to hide a multiply-add's latency,
// and is too few places in memory to read at full speed.
enum { MOST_PANELS_ABREAST = 6 };
int tiling_panels_abreast(const Tiling *tiling, int64_t divisor);
// About how many a work-item of a streamed tiling needs to have a whole step's loads in flight.
// `right_bits` is the Kernel's.
int tiling_stream_registers(const Tiling *tiling, ProductTypes types, int right_bits);

#endif
