// Turns one of ggml's graphs into layers.
#ifndef CLFUSE_ADAPTERS_GGML_LOWER_H
#define CLFUSE_ADAPTERS_GGML_LOWER_H

#include "adapters/ggml/graph/reader.h"
#include "adapters/session/lowered.h"
#include "adapters/session/session.h"

// To the plan cache, a graph's sizes are the one input of its structure.
RunInput sizes_as_input(const Reading *reading);

// The graph's inputs and outputs are the roots that are marked so, in their order. After a failure
// there is nothing to release.
clf_status lower_structure(const Backend *backend, Structure structure, const RunInput *sizes,
                           LoweredGraph *out_lowered, clf_error *error);

#endif
