// Attention on tensor cores. A warp takes one or two blocks of 16 queries. The tensor cores leave
// scores in just the places where they want a left operand, so the weights stay in registers. Keys
// and values pass through local memory, fetched one step ahead.
//
// Of a block of 16 x 8 sums, member m holds columns 2 * (m % 4) and the next, of rows m / 4 and
// m / 4 + 8. The emulated schedules use library/warp.cl for the instructions.
//
// attention_warps.c has the walk and the softmax. Each instruction's two products have a file.
#ifndef CLFUSE_OPENCL_CODEGEN_ATTENTION_WARPS_H
#define CLFUSE_OPENCL_CODEGEN_ATTENTION_WARPS_H

#include "opencl/codegen/attention.h"

enum { BLOCK = 16 };

typedef struct {
    Head *head;
    Writer *writer;
    ExprPool *pool;
    const struct Products *products;
    int warps, blocks, keys; // blocks of queries in a warp; keys in a step
    int depth_blocks, channel_blocks, pitch;
    uint32_t array;
    Expr member, first_row;
    Running running;
} Warps;

typedef struct Products {
    const char *name;
    int step_keys; // at most
    int alignment; // of local memory
    bool is_wgmma; // the warps multiply together, and need a fence besides a barrier
    // Sets `warps` and `blocks`.
    void (*share_queries)(Warps *w);
    // Runs once the queries are in local memory. May be NULL.
    void (*take_queries)(const Warps *w);
    // Declares and fills "scores".
    void (*multiply_keys)(const Warps *w, const KeyStep *step);
    // Adds to "sums". The weights are in "scores".
    void (*multiply_values)(const Warps *w, const KeyStep *step);
} Products;

extern const Products mma_products, wgmma_products;

enum {
    WGMMA_QUERIES = 64,
    WGMMA_WIDEST_HEAD = 64, // The hardware swizzles lines of up to 128 bytes.
};

static inline int tile_queries(const Warps *w) { return w->warps * w->blocks * BLOCK; }

// The queries' lines, which at the end hold the results.
Lines query_lines(const Warps *w, int blocks);
Lines step_lines(const Warps *w, AttentionOperand operand, Expr step);

#endif
