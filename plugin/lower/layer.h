// The layer being lowered, each family's entry, and the helpers that the families share.
#ifndef CLFUSE_PLUGIN_LOWER_LAYER_H
#define CLFUSE_PLUGIN_LOWER_LAYER_H

#include "base/numbers.h"
#include "opencl/target/target.h"
#include "plugin/graph/graph.h"

// The layer has passed clf_check_layer, so nothing here checks it again.
typedef struct {
    Graph *graph;
    ExprPool *pool;
    const Target *target;
    clf_layer_type type;
    clf_descriptor descriptor;
    Node *const *inputs;
    uint32_t input_count;
    const clf_tensor_info *output;
    const SizedLayer *sized; // its inputs' shapes and its descriptor's numbers, with their symbols
    const SizedShape *output_sizes;
} Layer;

// Each returns the node of the layer's output.
typedef Node *Lowering(const Layer *layer);

Lowering lower_activation;
Lowering lower_binary, lower_unary, lower_select;
Lowering lower_cast, lower_quantize, lower_dequantize, lower_decode_blocks, lower_encode_blocks;
Lowering lower_batch_matmul;
Lowering lower_convolution, lower_transpose_convolution;
Lowering lower_pooling;
Lowering lower_resize;
Lowering lower_softmax, lower_normalization, lower_batch_normalization, lower_local_response;
Lowering lower_reduce, lower_arg_min_max;
Lowering lower_cumulative_sum;
Lowering lower_reshape, lower_transpose, lower_broadcast, lower_tile, lower_slice, lower_pad,
    lower_concat;
Lowering lower_gather, lower_gather_elements, lower_gather_nd, lower_update;
Lowering lower_sequence;
Lowering lower_arg_sort, lower_scatter;
Lowering lower_recurrence;

// Shapes.

static inline int resolve_axis(int32_t axis, int rank) { return axis < 0 ? axis + rank : axis; }

static inline int shape_append(Shape *shape, Expr extent)
{
    shape->extents[shape->rank] = extent;
    return shape->rank++;
}

// The output's shape, sharing extents with the operands that line up with its last axes. Passes
// then see that the two are equal.
Shape output_shape(const Layer *layer);

// Values.

// The layer's output, with this element. An 8-bit one wraps.
Node *output_map(const Layer *layer, const Shape *shape, Expr body);
// The layer's output, where each element is the first input's at these coordinates.
Node *output_read(const Layer *layer, const Shape *shape, const Expr *coordinates);
// The element at a row-major position. A tensor of one element gives that at every position.
Expr read_vector(Graph *graph, const Node *node, Expr position);

Expr activate(ExprPool *pool, uint32_t function, Expr x, float a, float b);

static inline Expr float_call(ExprPool *pool, const char *name, Expr x)
{
    return expr_call(pool, name, x, NULL);
}

static inline Expr float_scale(ExprPool *pool, Expr x, float factor)
{
    return expr_multiply(pool, x, expr_float(pool, factor));
}

static inline Expr float_offset(ExprPool *pool, Expr x, float offset)
{
    return expr_add(pool, x, expr_float(pool, offset));
}

static inline Expr float_reciprocal(ExprPool *pool, Expr x)
{
    return expr_divide(pool, expr_float(pool, 1), x);
}

static inline Expr float_is_nan(ExprPool *pool, Expr x)
{
    return expr_unary(pool, OP_NOT, expr_equal(pool, x, x));
}

static inline Expr value_square(ExprPool *pool, Expr x) { return expr_multiply(pool, x, x); }

static inline Expr value_clamp(ExprPool *pool, Expr x, Expr low, Expr high)
{
    return expr_minimum(pool, expr_maximum(pool, x, low), high);
}

// A tensor's axes, split into those that a reduction keeps and those that it runs over.
typedef struct {
    Graph *graph;
    Shape outer, inner;
    Expr coordinates[MAX_AXES]; // the tensor's, in the variables of both
} Rows;

// Bit i of `axes` is set if axis i is reduced. If `keep`, it stays in `outer` with an extent of 1.
Rows rows_split(Graph *graph, const Shape *shape, uint32_t axes, bool keep);
// An element of a tensor with the shape that was split, and a result for the element's row.
Expr rows_element(const Rows *rows, const Node *node);
Expr rows_result(const Rows *rows, const Node *result);
Node *rows_reduce(const Rows *rows, clf_data_type type, Reduction reduction, Expr body);
Expr rows_length(const Rows *rows);
// A sum over one row, divided by the row's length.
Expr rows_mean(const Rows *rows, Expr sum);

#endif
