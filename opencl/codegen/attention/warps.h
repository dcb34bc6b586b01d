// Attention on tensor cores. A warp takes one or two blocks of 16 queries. The tensor cores leave
// scores in just the places where they want a left operand, so the weights stay in registers. Keys
// and values pass through local memory, fetched one step ahead. If the queries are too few for
// four warps, the others take slices of each step's keys, and all are joined at the end.
//
// warps.c has the walk and the softmax. Each instruction's two products have a file, and the twins
// take the instructions from library/warp.cl.
#ifndef CLFUSE_OPENCL_CODEGEN_ATTENTION_WARPS_H
#define CLFUSE_OPENCL_CODEGEN_ATTENTION_WARPS_H

#include "opencl/codegen/attention/head.h"

enum { BLOCK = 16 };

typedef struct {
    Head *head;
    Writer *writer;
    ExprPool *pool;
    const MatrixInstruction *instruction;
    const struct Products *products;
    int warps, slices; // a work-group has so many warps along the queries, for each slice
    int blocks, keys;  // blocks of queries in a warp; keys in a step
    int depth_blocks, channel_blocks, pitch;
    uint32_t array;
    Expr member, first_row, slice;
    Running running;
} Warps;

typedef struct Products {
    const char *name;
    bool wants_planes; // see Lines
    // Whether the instruction is the one to use for this head. NULL for always.
    bool (*suits)(const Head *head, const MatrixInstruction *instruction);
    // Sets `warps`, `blocks` and the most `keys` without slices, and may raise `slices`.
    void (*share_queries)(Warps *w);
    // Runs once the queries are in local memory. May be NULL.
    void (*take_queries)(const Warps *w);
    // These two get the warp's slice of a step.
    // Declares and fills "scores".
    void (*multiply_keys)(const Warps *w, const KeyStep *step);
    // Adds to "sums". The weights are in "scores".
    void (*multiply_values)(const Warps *w, const KeyStep *step);
} Products;

extern const Products mma_products, wgmma_products;

void attend_on_tensor_cores(Head *head, const MatrixInstruction *instruction,
                            const Products *products);

static inline int tile_queries(const Warps *w) { return w->warps * w->blocks * BLOCK; }

// The queries' lines, which at the end hold the results.
Lines query_lines(const Warps *w, int blocks);
// The keys or values of the warp's slice of a step.
Lines slice_lines(const Warps *w, AttentionOperand operand, const KeyStep *slice);

#endif
