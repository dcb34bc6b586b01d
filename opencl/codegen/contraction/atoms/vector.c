#include "opencl/codegen/contraction/atoms/vector.h"

VectorAtom vector_atom(const Contraction *contraction)
{
    const Tiling *tiling = contraction->tiling;
    return (VectorAtom){
        contraction->writer, tiling->unit_rows,
        writer_lane(contraction->writer, tiling->unit_columns / VECTOR_ATOM_VECTORS),
        VECTOR_ATOM_VECTORS};
}

void vector_atom_declare(VectorAtom *atom)
{
    for (int row = 0; row < atom->rows; row++)
        for (int vector = 0; vector < atom->vectors; vector++)
            atom->sums[row][vector] =
                emit_accumulator(atom->writer, atom->sums[row][vector], atom->lane);
}

Expr vector_atom_column(const VectorAtom *atom, int vector)
{
    return index_offset(atom->writer->pool, atom->lane, (int64_t)vector * lane_width(atom->lane));
}

void vector_atom_multiply(const VectorAtom *atom, const Expr *left, const Expr *right)
{
    const char *vectors[VECTOR_ATOM_VECTORS];
    for (int vector = 0; vector < atom->vectors; vector++)
        vectors[vector] = emit_vector(atom->writer, right[vector], atom->lane);
    for (int row = 0; row < atom->rows; row++) {
        const char *scalar = emit_scalar(atom->writer, left[row]);
        for (int vector = 0; vector < atom->vectors; vector++)
            write_multiply_add(atom->writer, left[row]->type, lane_width(atom->lane),
                               atom->sums[row][vector]->name, scalar, vectors[vector]);
    }
}
