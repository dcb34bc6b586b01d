// How a row kernel's elements are dealt out to work-items, steps and lanes.
//
// Vectors and neighbouring work-items run along whichever axes are contiguous in memory: along the
// row, or across neighbouring rows.
#ifndef CLFUSE_OPENCL_CODEGEN_ROW_WALK_H
#define CLFUSE_OPENCL_CODEGEN_ROW_WALK_H

#include "opencl/codegen/emit/emit.h"

enum { MAX_UNROLLED_STEPS = 8 };

typedef struct {
    Writer *writer;
    const Kernel *kernel; // its inner axes may have been changed to suit memory (inner_axes.h)
    bool across;          // lanes are different rows
    int width, parts, rows_per_group;
    Expr lane, item, part;
    Expr vectors, steps; // of the row, and of one part
    bool unrolled;
    bool ragged;       // the last vector of the last axis overlaps the one before it
    Bindings bindings; // the outer axes, and the results so far
} Row;

// Whether elements may follow the row's last whole vector.
static inline bool has_tail(const Row *row) { return row->ragged && !row->across; }

// Chooses the walk, sets the launch's size, and opens the scope in which a work-item has its row.
Row open_row(Writer *writer, const Kernel *kernel);
// The work-item's vector at one of its steps. A step past the row's end reads the last vector
// again, under a false mask.
Point row_point(const Row *row, Expr step);

// What the reductions load.
ExprList row_term_loads(const Row *row);
// The one of those that vectors are to suit, or NULL.
Expr row_main_load(const Row *row);

#endif
