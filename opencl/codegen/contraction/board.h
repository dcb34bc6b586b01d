// A board in global memory, on which work-groups of one launch post values for each other.
//
// A posted word is never 0, so it is its own flag, and a value crosses in one store and one load.
// With a counter it would take a fence, an atomic and a poll besides: three times as long. Boards
// lie among the counters, which start as zeros, so whoever reads a word last must clear it.
#ifndef CLFUSE_OPENCL_CODEGEN_CONTRACTION_BOARD_H
#define CLFUSE_OPENCL_CODEGEN_CONTRACTION_BOARD_H

#include "opencl/codegen/emit/emit.h"

// Returns the place of its first word.
Expr board_declare(Writer *writer, Expr words);

// Values are floats or ints, or vectors of them at a multiple of their width.
void board_post(Writer *writer, Expr place, Expr value, Expr lane);
void board_clear(Writer *writer, Expr place, Expr lane);

// Opens a loop, which goes round until all that is read in it was there. Its loads are in flight
// together.
void board_open_look(Writer *writer, Expr lane);
Expr board_read(Writer *writer, Expr place, ExprType type, Expr lane);

#endif
