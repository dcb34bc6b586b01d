// How one step's operands get to local memory, a piece at a time: a chunk, or one element.
//
// A chunk that lies in global memory just as it must in local memory is copied by cp.async, where
// the target has it. Any other piece goes through registers, where it is gathered, transposed,
// converted or computed.
#ifndef CLFUSE_OPENCL_CODEGEN_CONTRACTION_STAGING_COPIES_H
#define CLFUSE_OPENCL_CODEGEN_CONTRACTION_STAGING_COPIES_H

#include "opencl/codegen/contraction/atoms/atom.h"
#include "opencl/codegen/contraction/words.h"

typedef struct {
    Side side;
    Expr lane;
    Expr line, inner; // of each lane
    Expr mask;        // false for a work-item with nothing left to bring
    Expr value;
    bool is_asynchronous;
    bool is_verbatim; // a chunk of halves that passes through registers unconverted
} Copy;

// The pieces that one work-item brings in.
typedef struct {
    const Tiles *tiles;
    Expr item; // among those that copy
    Expr step; // that the values are in terms of
    ARRAY(Copy) list;
    bool has_asynchronous, has_synchronous;
    bool has_fills; // where a chunk is padding, a plain store takes its copy's place
    Words words;    // of a right that is decoded
} Copies;

Copies copies_start(const Tiles *tiles, Expr item);
// Adds a side, and computes here the parts of its addresses that no step changes.
void copies_add(Copies *copies, Side side);

// Whether any piece arrives by an ordinary store. wgmma sees those only after a fence, which also
// waits for every copy in flight. What cp.async has finished needs none.
static inline bool copies_store(const Copies *copies)
{
    return copies->has_synchronous || copies->has_fills;
}
// Those of one side, which is not decoded.
Copies copies_of(const Copies *copies, Side side);

void copy_asynchronously(const Copies *copies, Expr step, Expr stage);
// The other pieces: loads them, and unless `stage` is NULL, stores them.
void copy_synchronously(const Copies *copies, Expr step, Expr stage);

// Before a step's barrier: loads the pieces that need no arithmetic. After it, NVIDIA's compiler
// would delay them until shortly before their stores.
void load_early(const Copies *copies, Expr step);

#endif
