// Where a graph's symbols stand, and the rules that they keep.
#ifndef CLFUSE_ABI_RULES_SYMBOLS_H
#define CLFUSE_ABI_RULES_SYMBOLS_H

#include <clfuse/graph.h>

// 0 for a tensor of ABI 1.0, which ends before its symbols.
clf_symbol extent_symbol(const clf_tensor *tensor, uint32_t axis);

// Both take a graph whose structure is sound.
clf_status check_symbols(const clf_graph *graph, clf_error *error);
// CLF_UNSUPPORTED if it has any.
clf_status refuse_symbols(const clf_graph *graph, clf_error *error);

#endif
