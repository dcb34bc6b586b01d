// The ways in which a contraction's operands reach its atom. Each writes the loop over the inner
// axis, and then the epilogue.
#ifndef CLFUSE_OPENCL_CODEGEN_CONTRACTION_STAGING_STAGINGS_H
#define CLFUSE_OPENCL_CODEGEN_CONTRACTION_STAGING_STAGINGS_H

#include "opencl/codegen/contraction/atoms/atom.h"
#include "opencl/codegen/contraction/epilogue.h"
#include "opencl/codegen/contraction/words.h"

// These two multiply with the vector atom.
void stage_in_cache(const Contraction *contraction);
void stage_in_registers(const Contraction *contraction);

// For few rows. It has atoms of its own.
void stage_as_stream(Contraction *contraction);

void stage_in_local_memory(const Contraction *contraction, const Atom *atom);
// Unlike the others it sets the launch's size, and enters its tiles, itself.
void stage_persistently(const Contraction *contraction, const Atom *atom);

#endif
