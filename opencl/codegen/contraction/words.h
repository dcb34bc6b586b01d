// The words of a right that is decoded, on their way to a work-item's registers.
//
// Weights come from main memory, which takes longer than a step's product. So they are brought to
// the cache some steps ahead, loaded one step ahead, and held.
#ifndef CLFUSE_OPENCL_CODEGEN_CONTRACTION_WORDS_H
#define CLFUSE_OPENCL_CODEGEN_CONTRACTION_WORDS_H

#include "opencl/codegen/contraction/product.h"

typedef struct {
    const Contraction *c;
    Expr step;      // that the loads are in terms of
    ExprList loads; // see collect_words
    ExprList held;  // registers for them
} Words;

// Reads and checks which of a mixture's experts the tile has, once, outside its loops.
void find_expert(Contraction *c);

// Loads a step's words now, in vectors.
void words_load(const Words *words, Expr step);
// Before the loop over the steps: declares the registers, with the first step that they serve.
void words_hold(Words *words, Expr step);
// In it: has this scope take the step's words from there, and loads the next step's.
void words_renew(Words *words, Expr step);

#endif
