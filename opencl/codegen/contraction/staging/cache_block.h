// A CPU's tile, as the parts of its staging see it: the loops (cache.c), the copies of
// operands (cache_copies.c), the taps in the padding (cache_padding.c), integer products
// (cache_dots.c), the sums (cache_sums.c) and the prefetches (cache_prefetch.c).
#ifndef CLFUSE_OPENCL_CODEGEN_CONTRACTION_STAGING_CACHE_BLOCK_H
#define CLFUSE_OPENCL_CODEGEN_CONTRACTION_STAGING_CACHE_BLOCK_H

#include "opencl/codegen/contraction/atoms/dots.h"
#include "opencl/codegen/contraction/atoms/vector.h"

// A unit's rows, rounded for the dot atom. Each strip has its bytes and their step. Each group that
// shares a scale of the right has the total of its values, and the int from which its dot product
// starts: that takes the codes' zero away.
typedef struct {
    uint32_t bytes, steps, totals, starts;
} RoundedRows;

typedef struct {
    const Contraction *c;
    VectorAtom atom;
    uint32_t sums, residues; // what the sums have rounded away; 0 unless the steps are many
    uint32_t copies[2];      // 0 for an operand that is read in place
    RoundedRows rounded;     // for the dot atom
    int units;               // of a whole tile
    int panels;              // that a unit multiplies abreast
    Expr first_column, own_columns;
    Expr step, is_last_step, start, own_depth;
    Expr unit;
    Expr first_place, end_place; // the part of the step that the unit multiplies
} CacheBlock;

// A loop over `count` in pieces; the result is each piece's start.
Expr block_loop(const CacheBlock *block, const char *name, int most, Expr count, int piece);
// The same over the unit's part of the step.
Expr block_places(const CacheBlock *block, const char *name, int piece);
// A loop over the unit's rows.
Expr block_rows(const CacheBlock *block);
// Binds the contraction's variables to a row of the unit and a column of the tile.
Bindings block_point(const CacheBlock *block, Expr row, Expr column);
// An operand at a row of the unit or a column of the tile. The loops keep within the matrices, or a
// packed one's padding, so it needs no mask.
Expr block_operand(const CacheBlock *block, Side side, Expr index, Expr inner);
// Steps are made of runs of this length, which lie within the last inner axis, such as the channels
// of one tap.
int block_run(const CacheBlock *block);
// The greatest divisor of `most` that divides every step's depth.
int block_even_run(const CacheBlock *block, int most);
// So many places of a decoded right are taken at a time, and share their words and scales.
enum { DECODED_PLACES = 8 };

// If so, narrow_to_image sets the unit's part of the step, to whole runs.
bool skips_padding(const CacheBlock *block);
void narrow_to_image(CacheBlock *block);

void declare_copies(CacheBlock *block);
// The unit's part of the step, and the tile's.
void copy_left(const CacheBlock *block);
void copy_right(const CacheBlock *block);
// An operand at a place in the step, from its copy if it has one.
Expr block_staged(const CacheBlock *block, Side side, Expr index, Expr inner);

void declare_rounded_rows(CacheBlock *block);
// Fills `rounded` with the unit's part of the step.
void round_left(const CacheBlock *block);
// Adds the step's products to the sums of a panel.
void write_dots(const CacheBlock *block, const VectorAtom *atom, Expr panel);

void declare_sums(CacheBlock *block);
// For the unit's sums at a panel of the tile: the atom with which a step starts, and its end.
VectorAtom start_sums(const CacheBlock *block, Expr panel);
void keep_sums(const CacheBlock *block, Expr panel, const VectorAtom *atom);
// After the last step, runs the kernel's stores on the unit.
void store_unit(const CacheBlock *block);

// For `count` places of the step, from `inner` on.
void prefetch_weights(const CacheBlock *block, Expr panel, Expr inner, int count);
void prefetch_left_planes(const CacheBlock *block, Expr inner, int count);
// For a panel of the tile; and where channels lie first, for one column of it.
void prefetch_results(const CacheBlock *block, Expr panel);
void prefetch_result_plane(const CacheBlock *block, Expr column);

#endif
