// The tensor graph, to which every layer is lowered.
//
// A node is a tensor and the formula for one element of it. The formula is an expression of the
// node's axes, in which other nodes appear as reads. So elementwise arithmetic, views, gathers and
// resizes are all just maps, and fusing is substitution.
//
// Everything here runs inside arena_run on the pool's arena.
#ifndef CLFUSE_PLUGIN_GRAPH_GRAPH_H
#define CLFUSE_PLUGIN_GRAPH_GRAPH_H

#include "opencl/kernel/kernel.h"
#include "symbols/shapes.h"

#include <clfuse/graph.h>

typedef enum {
    NODE_INPUT,
    NODE_CONSTANT,
    NODE_MAP, // body
    // The next three combine `body` over their inner axes, and differ in how that is scheduled.
    NODE_REDUCE, // whole axes of a tensor, each element read once. Read them in the tensor's order.
    NODE_WINDOW, // a few neighbours, which nearby outputs read too. Put the width axis last.
    // The sum of body * right, each a plain (perhaps masked) read; but a CPU's body may be any
    // formula. Axes that only `body` uses are the rows of a matrix product, those that only `right`
    // uses its columns. Weights go on the right, and channels last among both the columns and the
    // inner axes.
    NODE_CONTRACT,
    // Its operands are stored as its parts. place_concats gives them their places, or makes it a
    // map; an update has them from the start.
    NODE_CONCAT,
    NODE_ATTENTION,  // body and attention; only match_attention makes one
    NODE_RECURRENCE, // body and recurrence
    // For CPUs. Along `axis`, the smallest values of `body` over its one inner axis, in order. They
    // are longs, all different.
    NODE_SORT,
} NodeKind;

// Extents are constants, or products of a constant and parameters.
typedef struct {
    int rank;
    Expr extents[MAX_AXES];
} Shape;

typedef struct Node Node;
typedef ARRAY(Node *) NodeList;

// Where a view puts each element of its operand: the view's coordinates as expressions of the
// operand's axes, wherever the mask holds. With it, the operand's kernel can run on through the
// view.
typedef struct {
    Expr coordinates[MAX_AXES];
    Expr mask;
} Inverse;

// A map that is stored into its parent at places that come from data.
typedef struct {
    int axis;
    Expr index; // its coordinate there along the axis, an int or a long, not yet checked
    Expr mask;  // where it does not hold, nothing is checked or stored
    Node *base; // the parent's earlier contents, which are stored first; NULL if they are there
    bool is_ordered; // for CPUs: it goes along the axis in order, so updates may share a place
    bool combines;   // each with what is in its place, by the node's reduction
} Scatter;

// What a map's body was made from, so that a pass can decode the same bytes in another way.
typedef struct {
    Node *bytes; // whose last axis is whole blocks
    clf_block_format format;
    bool is_coarse; // see clf_blocks_descriptor
} Decoding;

struct Node {
    NodeKind kind;
    uint32_t id;
    uint32_t layer; // the one that it was lowered from
    // What it is stored as, if it is stored. A body has the matching computed type; for an 8-bit
    // type it is already in range (expr_narrow), while a half needs no rounding.
    clf_data_type type;
    Shape shape;
    Shape inner;
    Expr body, right;
    Attention attention;
    Recurrence *recurrence;
    Reduction reduction;
    const Inverse *inverse;
    const clf_tensor *tensor; // of a constant
    uint32_t position;        // of an input or output, among the graph's
    int axis;                 // of a concat or a sort; of attention, its channels
    NodeList operands;        // a concat's pieces; for other nodes graph_sort fills it
    Scatter *scatter;
    bool is_update;           // of a concat: its one piece has its place already
    const Decoding *decoding; // of a map whose body decodes blocks

    // Set by passes.
    const Node *continues; // of an output: the input whose elements its buffer starts with
    bool must_be_stored;
    bool decides;    // its last bit may change a comparison or a whole number
    bool is_partial; // of a longer reduction, and not to be rounded to halves before its end
    bool right_is_packed;
    bool is_table;       // see blocks/tables.h
    bool is_coarse;      // a contraction may round, as clf_blocks_descriptor says
    bool is_interleaved; // see Kernel, for this and the next
    int right_bits;
    int padded_axis;     // if not 0, its lines along this axis are stored as whole chunks
    uint64_t batch_axes; // of a contraction: variables that are no columns, whatever the left uses
    Node *parent;        // the outermost concat that it is stored as a part of
    const Expr *origin;  // the coordinates there of its first element
    NodeList absorbed;   // whose formulas became part of its own

    // Filled by graph_sort.
    NodeList consumers;
    bool is_constant; // it depends on no input, and on no size that changes
    bool is_output;
};

typedef struct {
    ExprPool *pool;
    NodeList nodes;   // by id
    NodeList order;   // after graph_sort: those that an output needs, operands first
    NodeList outputs; // distinct nodes that graph_output made
    uint32_t layer;   // given to each new node
    Table extents;    // by symbol
    Table examples;   // the values of all the layers' sizes that have a symbol
    Table views;
} Graph;

Graph graph_start(ExprPool *pool);

// Before any of the next four: notes a size that a layer has.
void graph_expect(Graph *graph, Size size);
// A size as an index: a constant, or a parameter if it has a symbol.
Expr graph_index(Graph *graph, Size size);
// Extents of one symbol share a parameter, so passes see that they are equal.
Shape graph_shape(Graph *graph, const SizedShape *sizes);
// The same for the result of reshaping `source`: new extents become products of its own.
Shape graph_reshaped_shape(Graph *graph, const Shape *source, const SizedShape *sizes);
// A formula of other extents, as an extent of its own.
Expr graph_derived_extent(Graph *graph, Expr formula);

Size shape_size(ExprPool *pool, const Shape *shape);
// Its value in the example. A count of 0 or 1 is the same in every run.
int64_t shape_elements(const Shape *shape);
// The count that choices go by, so that all of a size class get one source.
int64_t shape_typical_elements(ExprPool *pool, const Shape *shape);
bool shape_equal(const Shape *a, const Shape *b);

// The variables that a body is written in: those of a node with this shape, or this inner shape.
Expr graph_axis(Graph *graph, const Shape *shape, int axis);
Expr graph_inner_axis(Graph *graph, const Shape *inner, int axis);
void graph_axes(Graph *graph, const Shape *shape, Expr *out_axes);

// The element of `node` at these coordinates, which must be in range wherever the mask holds;
// elsewhere it is 0. A NULL mask always holds.
Expr graph_read(Graph *graph, const Node *node, const Expr *coordinates, Expr mask);
// Reads the node at another read's coordinates, and under its mask.
static inline Expr graph_read_instead(Graph *graph, const Node *node, Expr read)
{
    return graph_read(graph, node, read->operands + 1, read->operands[0]);
}
// The element that NumPy's broadcasting pairs with the axes of `shape`.
Expr graph_read_broadcast(Graph *graph, const Node *node, const Shape *shape);

// New nodes. Empty tensors and empty inner axes need no care from the caller.

Node *graph_input(Graph *graph, clf_data_type type, const Shape *shape, uint32_t position);
// The tensor outlives the plan. A single element becomes a literal, unless its values vary.
Node *graph_constant(Graph *graph, const clf_tensor *tensor, const Shape *shape);
Node *graph_map(Graph *graph, clf_data_type type, const Shape *shape, Expr body);
Node *graph_reduce(Graph *graph, clf_data_type type, const Shape *shape, const Shape *inner,
                   Reduction reduction, Expr body);
// A new reduction's element, for a reader whose axes are the same.
Expr graph_reduced(Graph *graph, clf_data_type type, const Shape *shape, const Shape *inner,
                   Reduction reduction, Expr body);
Node *graph_window(Graph *graph, clf_data_type type, const Shape *shape, const Shape *inner,
                   Reduction reduction, Expr body);
Node *graph_contract(Graph *graph, clf_data_type type, const Shape *shape, const Shape *inner,
                     Expr left, Expr right);
Node *graph_smallest(Graph *graph, const Shape *shape, int axis, const Shape *inner, Expr body);
// The shape has at least one step, and one element.
Node *graph_recurrence(Graph *graph, clf_data_type type, const Shape *shape,
                       const Recurrence *recurrence, Expr body);
Node *graph_concat(Graph *graph, Node *const *pieces, size_t count, int axis, const Shape *shape);
// `node`, with each element of `updates` written where `index` says, if `mask` holds. Those two are
// in the updates' axes, and a NULL mask always holds.
Node *graph_update(Graph *graph, Node *node, const Node *updates, int axis, Expr index, Expr mask);
// The same in order, for a CPU. With no reduction, the last update of a place wins.
Node *graph_scatter(Graph *graph, Node *node, const Node *updates, int axis, Expr index,
                    const Reduction *reduction);
// As graph_update, where the updates fill the whole shape.
Node *graph_arrange(Graph *graph, const Shape *shape, const Node *updates, int axis, Expr index,
                    Expr mask);

// Views that know their inverse. Use them, not graph_map, wherever they fit.
Node *graph_reshape(Graph *graph, Node *node, const Shape *shape);
Node *graph_transpose(Graph *graph, Node *node, const int *permutation);
Node *graph_slice(Graph *graph, Node *node, const Expr *begin, const int64_t *step,
                  const Shape *shape);
// Element i along the axis is the node's element i + shift, going round.
Node *graph_roll(Graph *graph, Node *node, int axis, Expr shift);
Node *graph_copy(Graph *graph, Node *node);

// Makes the node's value the graph's next output, stored as `type`, which has the same computed
// type.
void graph_output(Graph *graph, Node *node, clf_data_type type);

// Brings order, operands, consumers and flags up to date, after lowering or a pass.
void graph_sort(Graph *graph);

// The node whose buffer holds this one.
static inline Node *storage_root(Node *node) { return node->parent ? node->parent : node; }

// A plain read at coordinates that are index arithmetic.
bool node_is_view(Graph *graph, const Node *node);
// What a node is a view of, through any number of views; or else the node itself.
Node *node_behind_views(Graph *graph, Node *node);
// The same for a read, with its coordinates there. NULL if it is no read, or a mask is on the way.
Expr read_behind_views(Graph *graph, Expr read);
// Whether this read by `reader` is of the element at the reader's own coordinates.
bool read_is_elementwise(Graph *graph, const Node *reader, Expr read);
// Gives a node another's formula. Its readers, its layer and its place in a concat stay.
void node_become(Node *node, const Node *other);

bool nodes_hold(const NodeList *list, const Node *node);
void nodes_add_once(Graph *graph, NodeList *list, Node *node);
// The distinct reads in a node's formula.
ExprList node_reads(Graph *graph, const Node *node);

static inline Node *graph_node_read(const Graph *graph, Expr read)
{
    return graph->nodes.items[read->id];
}

// By node id: for a constant node, a key that only equal contents have, or 0.
const uint64_t *constant_keys(Graph *graph);

// For debugging and tests. Verifying escapes with the first broken rule.
void graph_print(const Graph *graph, Text *text);
void graph_verify(Graph *graph);

#endif
