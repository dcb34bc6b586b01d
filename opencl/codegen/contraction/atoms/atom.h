// The atoms that multiply tiles in local memory, and how those tiles lie.
//
// A stage holds the tile's rows of the left operand and then its columns of the right, each as one
// line along the inner axis. With a swapped tiling it has only the rows; with taps, the rows have a
// halo, and the columns come once for each.
#ifndef CLFUSE_OPENCL_CODEGEN_CONTRACTION_ATOMS_ATOM_H
#define CLFUSE_OPENCL_CODEGEN_CONTRACTION_ATOMS_ATOM_H

#include "opencl/codegen/contraction/product.h"

typedef enum {
    // A line is a run of swizzled 16-byte chunks. Those of the right are in such an order that the
    // sums which a work-item ends up with are neighbours, and can be stored as vectors.
    LINES_OF_CHUNKS,
    LINES_SIDE_BY_SIDE, // so that a vector holds neighbouring rows or columns
    LINES_IN_PAIRS,     // for each pair of chunks, that pair of every line
} LineLayout;

typedef struct Atom Atom;

typedef struct {
    const Contraction *contraction;
    const Atom *atom;
    const MatrixInstruction *instruction; // that the atom issues, if any
    uint32_t array; // "tiles"; with asynchronous copies, its address is "tiles_address"
    uint32_t words; // of a swapped tiling: see staged_words.h
    clf_data_type element;
    int chunks, chunk_elements; // of a line; of a chunk
    // This work-item's place in its unit, the unit's first row and column, and its slice.
    Expr member, unit_row, unit_column, slice;
} Tiles;

Tiles declare_tiles(const Contraction *contraction, const Atom *atom);
// Sets the work-item's place, from its number among those that multiply.
void tiles_place_item(Tiles *tiles, Expr item);
// Where an element lies, counted from the array's start.
Expr tiles_element(const Tiles *tiles, Expr stage, Side side, Expr line, Expr inner);
// The same for lines of chunks, in chunks.
Expr tiles_chunk(const Tiles *tiles, Expr stage, Side side, Expr line, Expr chunk);
// For wgmma: the lines from this one on, at one of the step's taps and pairs of chunks.
const char *tiles_descriptor(const Tiles *tiles, Expr stage, Side side, Expr line, int tap,
                             int pair);
// Which of the tile's rows or columns a line holds.
Expr tiles_line_content(const Tiles *tiles, Side side, Expr line);

struct Atom {
    LineLayout layout;
    void (*declare)(const Tiles *tiles);
    void (*multiply)(const Tiles *tiles, Expr stage, Expr step);
    Fragments (*finish)(const Tiles *tiles);
    // Its sums, to be carried. NULL for tensor cores, which are not given such long ones.
    Carry (*list_sums)(const Tiles *tiles);
    Fragments (*place)(const Tiles *tiles); // those of `finish`, with no values; it may be NULL
};

extern const Atom fma_atom, mma_atom, wgmma_atom, swapped_wgmma_atom, lanes_atom;

// How many instructions, one below the other, cover a unit's rows.
int row_blocks(const Tiles *tiles);
// Where the sums of NVIDIA's matrix instructions lie; and the same with their finished values, from
// "sums[row block][column block][4]".
Fragments tensor_core_places(const Tiles *tiles);
Fragments tensor_core_fragments(const Tiles *tiles);

#endif
