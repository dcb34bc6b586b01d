// A contraction as a batched matrix product, in tiles: the walk over them and the masks,
// which every staging and atom shares.
#ifndef CLFUSE_OPENCL_CODEGEN_CONTRACTION_PRODUCT_H
#define CLFUSE_OPENCL_CODEGEN_CONTRACTION_PRODUCT_H

#include "opencl/codegen/emit/carry.h"
#include "opencl/kernel/patches.h"
#include "opencl/kernel/taps.h"

typedef enum { LEFT, RIGHT } Side;

// A batched matrix product, as one work-group sees it.
typedef struct {
    Writer *writer;
    ExprPool *pool;
    const Kernel *kernel;
    const Tiling *tiling;
    // The kernel's axes, flattened: operands and stores are in terms of these variables.
    Expr batch, row, column, inner;
    Expr rows, columns, depth;
    Expr tile_counts[3]; // along the batch, the rows and the columns
    Expr operands[2];
    Store *stores;
    Result row_results[MAX_RESULTS]; // see Kernel's reduces_rows
    int row_result_count;
    Taps taps;   // if the tiling shares the left among them. The rows then include the spare ones.
    Patch patch; // if the kernel has a window
    Expr patch_counts[MAX_PIXEL_AXES];

    Expr item;
    Expr tile, tiles; // which tile of results this is, of how many
    Expr own_batch, row_tile, column_tile;
    Expr patch_at[MAX_PIXEL_AXES]; // the digits of row_tile
    Expr share;                    // which of the work-groups that split the inner axis
    Expr steps;                    // of this work-group
} Contraction;

Contraction as_matrices(Writer *writer, const Kernel *kernel, const Tiling *tiling);
// Sets the tile and the share, from a position among all of them.
void enter_tile(Contraction *contraction, Expr position);

// Where the patch starts along an axis of the image, which may be in the padding.
Expr first_pixel(const Contraction *contraction, int axis);
// From a place in the tile to that in the whole matrix.
Expr row_at(const Contraction *contraction, Expr row);
Expr column_at(const Contraction *contraction, Expr column);
// An operand at a row (or for the right, a column) of the tile, and at a position on the whole
// inner axis. It is 0 past the matrix's end.
Expr operand_at(const Contraction *contraction, Side side, Expr index, Expr inner);
// Whether an operand is a load that goes one element a place on the inner axis.
bool runs_along_inner(const Contraction *contraction, Side side);
// Whether an address goes one element a column, and depends on no data.
bool runs_along_columns(const Contraction *contraction, Expr address);
// Where on the inner axis this work-group's step begins.
Expr step_start(const Contraction *contraction, Expr step);
// From a place on the inner axis in a step's first tap to that in another.
Expr at_tap(const Contraction *contraction, Expr inner, Expr tap);

// Sums, and the operands that multiply-adds take from the kernel's own arrays, are floats or ints.
static inline ExprType sum_type(const Contraction *c)
{
    return computed_type(c->kernel->types.sum);
}
static inline Expr zero_sum(const Contraction *c) { return expr_number(c->pool, sum_type(c), 0); }
uint32_t private_sums(const Contraction *contraction, const char *name, int64_t lines, int length);
Expr load_sums(const Contraction *contraction, uint32_t array, Expr address);
// sum += left * right, for a scalar on the left and so many lanes of the others.
void write_multiply_add(Writer *writer, ExprType type, int width, const char *sum, const char *left,
                        const char *right);

// Whether a GPU's work-item adds up so many products that it carries its sums; and the end of each
// of its steps.
bool carries_sums(const Contraction *contraction);
void carry_after_step(const Contraction *contraction, const Carry *carry, Expr step);

// Finished sums: a vector of neighbouring columns, at a place in the tile.
typedef struct {
    Expr row, column;
    Expr value;
} Fragment;

typedef struct {
    Expr lane;
    ARRAY(Fragment) list;
    int holders; // how many of the work-items, from the first on, have such a list; 0 for all
} Fragments;

#endif
