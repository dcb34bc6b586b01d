// Combines what the work-items that share a row, its parts, have each reduced: by shuffles inside a
// warp where the device has them, and then through local memory.
#ifndef CLFUSE_OPENCL_CODEGEN_ROW_PARTS_H
#define CLFUSE_OPENCL_CODEGEN_ROW_PARTS_H

#include "opencl/codegen/emit/emit.h"

// Results that are computed together, and a work-item's values of them so far. They go through each
// stage of combining side by side, so that they wait for shuffles and barriers only once.
typedef struct {
    Writer *writer;
    const Result *results;
    int count;
    Expr item; // the work-item's number in its work-group
    Expr lane; // of the values, if each is a vector of rows
    Expr values[MAX_RESULTS];
} RowPass;

// The largest work-group whose exchanges fit in local memory, if a value has so many lanes.
int largest_row_group(const Target *target, const Kernel *kernel, int width);
// The lane of one value. One that neighbouring rows have in common stays a scalar.
Expr pass_lane(const RowPass *pass, int i);
// Over `parts` work-items that lie `stride` apart. All of them end with the same bits, since they
// combine in the same order.
void combine_parts(RowPass *pass, int parts, int stride);

#endif
