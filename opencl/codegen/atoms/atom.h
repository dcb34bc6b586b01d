// The atoms that multiply tiles in local memory, and how those tiles lie.
//
// A stage holds the tile's rows of the left operand and then its columns of the right, each as one
// line along the inner axis.
#ifndef CLFUSE_OPENCL_CODEGEN_ATOMS_ATOM_H
#define CLFUSE_OPENCL_CODEGEN_ATOMS_ATOM_H

#include "opencl/codegen/contraction.h"

typedef enum {
    // A line is a run of swizzled 16-byte chunks. Those of the right are in such an order that the
    // sums which a work-item ends up with are neighbours, and can be stored as vectors.
    LINES_OF_CHUNKS,
    LINES_SIDE_BY_SIDE, // so that a vector holds neighbouring rows or columns
} LineLayout;

typedef struct Atom Atom;

typedef struct {
    const Contraction *contraction;
    const Atom *atom;
    uint32_t array; // "tiles"; under PTX, its address is "tiles_address"
    clf_data_type element;
    int chunks, chunk_elements; // of a line; of a chunk
    // This work-item's place in its unit, the unit's first row and column, and its slice.
    Expr member, unit_row, unit_column, slice;
} Tiles;

Tiles declare_tiles(const Contraction *contraction);
// Sets the work-item's place, from its number among those that multiply.
void tiles_place_item(Tiles *tiles, Expr item);
// Where an element lies, counted from the array's start.
Expr tiles_element(const Tiles *tiles, Expr stage, Side side, Expr line, Expr inner);
// The same for lines of chunks, in chunks.
Expr tiles_chunk(const Tiles *tiles, Expr stage, Side side, Expr line, Expr chunk);
// Which of the tile's rows or columns a line holds.
Expr tiles_line_content(const Tiles *tiles, Side side, Expr line);

struct Atom {
    int unit_size;
    LineLayout layout;
    bool is_asynchronous; // a step's product may still be running during the next step
    void (*declare)(const Tiles *tiles);
    void (*multiply)(const Tiles *tiles, Expr stage, Expr step);
    Fragments (*finish)(const Tiles *tiles);
    // Its sums, to be carried. NULL for tensor cores, which are not given such long ones.
    Carry (*list_sums)(const Tiles *tiles);
};

extern const Atom fma_atom, mma_atom, wgmma_atom;

// What the two tensor-core atoms share (mma.c). A warp's sums come in blocks of 16 x 8, of which a
// work-item holds four: sums[row block][column block][4].
Fragments tensor_core_fragments(const Tiles *tiles, int row_blocks, int row_block_stride,
                                Expr first_row);

#endif
