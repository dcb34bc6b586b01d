// Lays independent pieces of work on work-items, and picks how many lanes each one has.
#ifndef CLFUSE_OPENCL_CODEGEN_EMIT_ITEMS_H
#define CLFUSE_OPENCL_CODEGEN_EMIT_ITEMS_H

#include "opencl/codegen/emit/emit.h"

// The widest vector that the kernel's tensors are worth moving in.
int widest_vector(Writer *writer, const Kernel *kernel);
// On a CPU, twice the width if it can be: two vectors use a whole cache line, and hide each other's
// latency.
int paired_vector(const Writer *writer, int width);

// The widest vector, up to `widest`, that the extent always holds.
int widest_within(Expr extent, int widest);

// The largest power of two, up to `widest`, at which this access is contiguous along the axes'
// row-major positions, with no vector left part full.
int contiguous_width(Writer *writer, const Axes *axes, Expr mask, Expr address, int widest);

// The same for a CPU along one axis, whose last vector may overlap the one before it.
// A GPU would lose its vectors' alignment, and gets 1.
int ragged_width(Writer *writer, Expr variable, Expr mask, Expr address, int widest);
// The same for a load that may be padded along the axis, or take every other element (sliding.c).
int sliding_width(Writer *writer, Expr variable, Expr load, int widest);

// Sets the launch's size, and declares the group's and the work-item's number.
void write_launch(Writer *writer, Expr groups, int group_size, Expr *out_group, Expr *out_item);
// Has the work-groups take their numbers in the order in which they start, as those of a chain do.
void number_by_tickets(Writer *writer);
// Declares which of `count` places is taken in this turn: they go backwards in a reversed kernel.
Expr write_place(Writer *writer, const char *name, Expr count, const char *turn);

// Sets the launch's size and opens the scopes in which each combination of the extents runs once:
// a work-item each on a GPU, a few long loops on a CPU. The last extent varies fastest.
void open_items(Writer *writer, const Expr *extents, int count, Expr *out_coordinates);

// Position `offset` in tile `tile` of `size`, always below the extent. The last tile overlaps the
// one before it, or repeats positions if there is none, so nothing in it needs a mask: it computes
// and stores some results a second time, with the same bits.
Expr tile_position(ExprPool *pool, Expr tile, int size, Expr offset, Expr extent);
// How much of the extent a tile that starts at `first` covers, if tiles do not overlap.
Expr tile_extent(ExprPool *pool, Expr extent, Expr first, int64_t size);
// The lanes' positions in a vector of an axis, which overlaps likewise if the axis is ragged.
Expr vector_position(ExprPool *pool, Expr vector, Expr lane, Expr extent);

#endif
