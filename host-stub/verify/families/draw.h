// Drawing random cases. A case is a few layers of a network that it shares with other cases, since
// one program for many cases builds much faster than one for each.
#ifndef CLFUSE_HOST_VERIFY_FAMILIES_DRAW_H
#define CLFUSE_HOST_VERIFY_FAMILIES_DRAW_H

#include "host-stub/verify/networks/network.h"

// How large cases get.
typedef struct CaseSize {
    const char *name;
    int64_t extent;   // of one long axis
    int64_t elements; // in a tensor
    int64_t products; // in a contraction
    int64_t steps;    // in a graph
} Size;

// How far an output may be from the reference's, which depends on what computed it.
typedef enum {
    ACCURACY_EXACT,     // elements are moved or chosen
    ACCURACY_POINTWISE, // one formula an element
    ACCURACY_FRACTION,  // a softmax: small values, whose digits count all the same
    ACCURACY_SUM,
    ACCURACY_CHAIN,  // several layers, each of which may round
    ACCURACY_COARSE, // a sum whose terms may be rounded to blocks of Q8_0
} Accuracy;

typedef struct {
    Accuracy accuracy;
    bool has_halves, has_bfloats;
} Expectation;

typedef struct Draw {
    Network *network;
    const Size *size;
    uint64_t number; // cases that go through a list of operations take this one
    Random random;
    clf_data_type float_type;
    bool varies;                     // some extents are marked as varying
    bool quantises;                  // sources and weights are made from bytes
    bool has_halves, has_bfloats;    // so far; a bfloat16 counts as a half too
    ARRAY(Expectation) expectations; // one for each output
    bool resizes;                    // it will run at other sizes, which constants would forbid
    bool overflows;                  // an index is out of range, so the run must fail
    uint32_t first_layer, end_layer; // once it is drawn
} Draw;

// The smallest size, for which families with fixed extents have smaller ones.
static inline bool is_tiny(const Draw *draw) { return draw->size->extent < 32; }

static inline int64_t between(Draw *draw, int64_t low, int64_t high)
{
    return random_between(&draw->random, low, high);
}

static inline bool one_in(Draw *draw, int64_t times) { return random_one_in(&draw->random, times); }

#define ONE_OF(draw, ...) RANDOM_ITEM(&(draw)->random, ((int64_t[]){__VA_ARGS__}))

static inline clf_tensor_info info_of(const Draw *draw, uint32_t tensor)
{
    return network_info(draw->network, tensor);
}

// Shapes and types.

// From 1 to `limit`: small, odd and vector-friendly ones are all common.
int64_t draw_extent(Draw *draw, int64_t limit);
// Now and then it is empty.
clf_tensor_info draw_shape(Draw *draw, clf_data_type type, uint32_t rank);
// A shape that broadcasts to this one.
clf_tensor_info draw_narrower(Draw *draw, clf_tensor_info info);
// A mask of axes that vary.
uint32_t draw_varying(Draw *draw, uint32_t rank);
// As a descriptor spells it: half the time it counts from the end.
int32_t draw_spelling(Draw *draw, uint32_t axis, uint32_t rank);
clf_data_type draw_integer_type(Draw *draw);
clf_data_type draw_number_type(Draw *draw);
clf_data_type draw_any_type(Draw *draw);

// Tensors. Those of integers scale the bounds up, so that they hold many values.

Tensor draw_values(Draw *draw, clf_tensor_info info, double low, double high);
// Overwrites some elements with zeros, infinities, NaNs, ties and the ends of integer ranges.
Tensor with_extremes(Draw *draw, Tensor tensor);
// Both mark varying extents. An operand is an input or a constant.
uint32_t as_input(Draw *draw, Tensor tensor);
uint32_t as_operand(Draw *draw, Tensor tensor);
// With values of about 1.
uint32_t draw_input(Draw *draw, clf_tensor_info info);
uint32_t draw_operand(Draw *draw, clf_tensor_info info);
// Such that a sum of `terms` products with them is about 1.
uint32_t draw_weights(Draw *draw, clf_tensor_info info, int64_t terms);

// For `quantises` (bytes.c): floats of up to about `bound`, or int32.
uint32_t draw_quantised(Draw *draw, clf_tensor_info info, double bound, bool is_weights);

// Makes the tensor an output.
void expect(Draw *draw, uint32_t tensor, Accuracy accuracy);

#endif
