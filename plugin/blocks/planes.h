// A table's blocks, taken apart into planes (kernel/packing.h) that kernels read with aligned
// vectors. They are constant maps, so they are made once. They hold the same bits as the blocks,
// except that a field of six takes eight, and they serve any number of rows.
#ifndef CLFUSE_PLUGIN_BLOCKS_PLANES_H
#define CLFUSE_PLUGIN_BLOCKS_PLANES_H

#include "opencl/target/target.h"
#include "plugin/graph/graph.h"

typedef struct Planes Planes;

const Planes *planes_make(Graph *graph, const Target *target, const Node *table);
// The table's element, decoded from the planes. Rows may run on to the end of their panel.
Expr planes_element(Graph *graph, const Planes *planes, Expr row, Expr place);
// For each element, rounded up.
int planes_bits(const Planes *planes);

#endif
