// A contraction's statistics: reductions along its inner axis that the left needs, such as a
// norm's. Each work-group computes them for itself, which takes less time than waiting for a kernel
// that does.
#ifndef CLFUSE_OPENCL_CODEGEN_CONTRACTION_STATISTICS_H
#define CLFUSE_OPENCL_CODEGEN_CONTRACTION_STATISTICS_H

#include "opencl/codegen/contraction/product.h"

// Computes them, if there are any, and puts their registers into the operands. The whole work-group
// must get here.
void write_statistics(Contraction *contraction);

#endif
