// The vector atom: a work-item holds a few rows of two vectors each, and adds to them scalars of
// the left operand times vectors of the right. It needs no local memory.
#ifndef CLFUSE_OPENCL_CODEGEN_CONTRACTION_ATOMS_VECTOR_H
#define CLFUSE_OPENCL_CODEGEN_CONTRACTION_ATOMS_VECTOR_H

#include "opencl/codegen/contraction/product.h"

enum { VECTOR_ATOM_VECTORS = 2, VECTOR_ATOM_MAX_ROWS = 14 };

typedef struct {
    Writer *writer;
    int rows;
    Expr lane;
    int vectors; // in use for each row; a CPU takes only one if all the columns fit in it
    Expr sums[VECTOR_ATOM_MAX_ROWS][VECTOR_ATOM_VECTORS];
} VectorAtom;

// The caller sets each sum to its first value, which declaring turns into a register.
VectorAtom vector_atom(const Contraction *contraction);
void vector_atom_declare(VectorAtom *atom);
// The lanes' columns, from the atom's first.
Expr vector_atom_column(const VectorAtom *atom, int vector);
void vector_atom_multiply(const VectorAtom *atom, const Expr *left, const Expr *right);

#endif
