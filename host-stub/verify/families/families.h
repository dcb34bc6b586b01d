// The families of cases, and the steps that they share with the random graphs.
#ifndef CLFUSE_HOST_VERIFY_FAMILIES_FAMILIES_H
#define CLFUSE_HOST_VERIFY_FAMILIES_FAMILIES_H

#include "host-stub/verify/families/draw.h"

// Adds one case to the network.
typedef void Family(Draw *draw);

Family draw_activation, draw_unary, draw_binary, draw_conversion;
Family draw_matmul, draw_few_rows, draw_partners, draw_odd_partners;
Family draw_product_rows, draw_odd_rows;
Family draw_attention, draw_decoding;
Family draw_convolution, draw_wide_convolution, draw_depthwise, draw_transposed;
Family draw_inner_convolution, draw_narrow_groups, draw_dilated, draw_planes, draw_stem;
Family draw_enlarged;
Family draw_pooling, draw_product_window, draw_resize;
Family draw_normalization, draw_long_normalization, draw_reduction;
Family draw_movement, draw_large_transpose;
Family draw_sequence, draw_update, draw_kv_cache, draw_overflow;
Family draw_arg_sort, draw_scatter;
Family draw_recurrence;
Family draw_blocks, draw_block_product, draw_byte_product;
Family draw_graph, draw_integer_graph;

// Applies a random layer, or a few, to a tensor of any shape. It returns the tensor itself if none
// fits. A step is continuous, and keeps values of about 1 so, which lets rounding errors add up
// without growing.
typedef uint32_t Step(Draw *draw, uint32_t x);

// For any type.
Step step_reshape, step_transpose, step_broadcast, step_tile, step_slice, step_pad, step_concat,
    step_gather, step_gather_elements, step_gather_nd, step_update;
// For numbers.
Step step_binary, step_select, step_cast, step_reduce, step_pooling, step_resize;
// For integers, since sums grow.
Step step_cumulative_sum;
// For floats.
Step step_activation, step_softmax, step_normalization, step_batch_normalization,
    step_local_response, step_matmul, step_siblings, step_gram, step_convolution, step_depthwise,
    step_transposed;

// x and y, which broadcast, through an operation that suits a step.
uint32_t combine(Draw *draw, uint32_t x, uint32_t y);
// x times drawn weights, perhaps with a bias.
uint32_t project(Draw *draw, uint32_t x, int64_t columns);
uint32_t project_by_blocks(Draw *draw, uint32_t x, int64_t columns, clf_block_format format);
// An input with this shape, which may reach its reader through a view or an activation.
uint32_t draw_source(Draw *draw, clf_tensor_info info);
// Indices of an Update along an axis of this extent. No two of them name one place.
Tensor draw_places(Draw *draw, clf_tensor_info info, uint32_t axis, int64_t extent);
// An Update, in place, of a drawn input. The result must become an output.
uint32_t scatter_into_state(Draw *draw, uint32_t updates);
// Makes the tensor an output, perhaps after layers that its kernel can take in.
void expect_with_epilogue(Draw *draw, uint32_t x, Accuracy accuracy);

#endif
