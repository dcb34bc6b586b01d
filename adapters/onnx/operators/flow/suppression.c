// NonMaxSuppression, for all the classes of all the batch at once.
//
// The boxes that pass the threshold are sorted by score, and then settled in turns. A turn looks at
// the best few that are still open. One that overlaps no better one of those is kept, as every
// better box that is not among them has been dropped or does not overlap it. Whatever a kept box
// overlaps is dropped. That gives the greedy algorithm's result, and as there, the work is the
// number of kept boxes times that of all. No matrix of all pairs is ever made.
#include "adapters/onnx/operators/flow/selection.h"

#include <math.h>

enum { BOXES_IN_A_TURN = 128 };
enum { OPEN, DROPPED, KEPT }; // a box's state
// What is kept of a box, loosely called its edges.
enum { LOW_Y, LOW_X, HIGH_Y, HIGH_X, AREA, EDGE_COUNT };

// The node's inputs, and the values between its parts. The last three are lists of the sorted
// boxes: [batch x classes, length], and their edges have an axis before that.
enum {
    BOXES = PART_INPUT(0),
    SCORES,
    MOST_KEPT,
    OVERLAP_THRESHOLD,
    SCORE_THRESHOLD,
    LENGTH = PART_OWN,
    COUNT,
    MARKS,
    ORDER,
    EDGES,
    STATES,
    SETTLED
};

// As in ONNX Runtime, an optional input that is empty counts as absent.
static bool is_set(OpContext *node, size_t index)
{
    return input(node, index) && clf_tensor_elements(&input(node, index)->info);
}

// Each of them is one number, which is 0 by default.
static Value *setting(OpContext *node, size_t index, OnnxType type)
{
    if (!is_set(node, index)) return scalar(node, type, 0);
    return cast(node, reshape(node, input(node, index), (SizedShape){0}), type);
}

static Value *both(OpContext *node, Value *x, Value *y)
{
    return binary(node, CLF_BINARY_AND, x, y);
}

static Value *state(OpContext *node, int name) { return scalar(node, ONNX_INT32, name); }

static Value *is_in_state(OpContext *node, Value *states, int name)
{
    return binary(node, CLF_BINARY_EQUAL, states, state(node, name));
}

static Value *score_lists(OpContext *node, Value *scores)
{
    REQUIRE(node, scores->info.rank == 3, "its scores must be [batch, classes, boxes]");
    return reshape(
        node, widen(node, scores),
        SHAPE(node, extent_across(node, scores, axis_range(0, 2)), extent_of(scores, 2)));
}

// (scores, score threshold): the most boxes of one list that pass.
static Value *measure_lists(OpContext *node)
{
    Value *passes = binary(node, CLF_BINARY_GREATER, score_lists(node, input(node, 0)),
                           setting(node, 1, ONNX_FLOAT32));
    Value *most = reduce(node, CLF_REDUCE_MAX, count_marks(node, passes), 1, false);
    return binary_scalar(node, CLF_BINARY_MAXIMUM, most, 0);
}

static Value *edge_at(OpContext *node, Value *edges, int first, int count)
{
    return slice(node, edges, 0, fixed(first), fixed(count), 1);
}

// Of a box whose two sides may be negative.
static Value *area(OpContext *node, Value *height, Value *width)
{
    return binary(node, CLF_BINARY_MUL, activation(node, CLF_ACTIVATION_RELU, height, 0, 0),
                  activation(node, CLF_ACTIVATION_RELU, width, 0, 0));
}

// From [batch, boxes, 4] to [edges, batch, boxes].
static Value *edges_of(OpContext *node, Value *boxes)
{
    boxes = transpose(node, widen(node, boxes), "201");
    Value *a = edge_at(node, boxes, 0, 2), *b = edge_at(node, boxes, 2, 2);
    bool is_centred = integer_attribute(node, "center_point_box", 0);
    if (is_centred) b = binary_scalar(node, CLF_BINARY_MUL, b, 0.5);
    Value *low = binary(node, is_centred ? CLF_BINARY_SUB : CLF_BINARY_MINIMUM, a, b);
    Value *high = binary(node, is_centred ? CLF_BINARY_ADD : CLF_BINARY_MAXIMUM, a, b);
    Value *sides = binary(node, CLF_BINARY_SUB, high, low);
    return concat(node, 0, concat(node, 0, low, high),
                  area(node, edge_at(node, sides, 0, 1), edge_at(node, sides, 1, 1)));
}

// (boxes, scores, score threshold, length): the order, the edges and the first states.
static Value *sort_boxes(OpContext *node)
{
    Value *boxes = input(node, 0), *all_scores = input(node, 1);
    Value *scores = score_lists(node, all_scores), *passes = scalar(node, ONNX_BOOL, true);
    Size batch = extent_of(all_scores, 0), length = extent_of(scores, 1);
    REQUIRE(node,
            boxes->info.rank == 3 && size_equal(node->symbols, extent_of(boxes, 0), batch) &&
                size_equal(node->symbols, extent_of(boxes, 1), length) &&
                size_equal(node->symbols, extent_of(boxes, 2), fixed(4)),
            "its boxes must be [batch, boxes, 4], with as many as there are scores");
    if (is_set(node, 2)) {
        passes = binary(node, CLF_BINARY_GREATER, scores, setting(node, 2, ONNX_FLOAT32));
        scores = choose(node, passes, scores, scalar(node, ONNX_FLOAT32, -INFINITY));
        length = whole_scalar(node, 3);
    }
    Value *order = sorted_order(node, scores, length, true);
    Size lists = extent_of(order, 0), sorted = extent_of(order, 1);
    Value *places = reshape(node, order,
                            SHAPE(node, fixed(1), batch,
                                  size_multiply(node->symbols, extent_of(all_scores, 1), sorted)));
    places = broadcast(node, places, SHAPE(node, fixed(EDGE_COUNT), batch, extent_of(places, 2)));
    set_output(node, 1,
               reshape(node, pick(node, edges_of(node, boxes), places),
                       SHAPE(node, fixed(EDGE_COUNT), lists, sorted)));
    passes = pick(node, broadcast(node, passes, scores->shape), order);
    set_output(node, 2, choose(node, passes, state(node, OPEN), state(node, DROPPED)));
    return order;
}

typedef struct {
    Value *edges[EDGE_COUNT];
} Boxes;

// The axes of a table of pairs, as bits.
enum { JUDGED = 1 << 1, JUDGES = 1 << 2 };

// Lays boxes along one of those. `other` is the one that is not theirs.
static Boxes spread(OpContext *node, Value *edges, uint32_t other)
{
    Boxes boxes;
    for (int i = 0; i < EDGE_COUNT; i++) {
        Value *edge = squeeze(node, edge_at(node, edges, i, 1), 1);
        boxes.edges[i] = unsqueeze(node, edge, other);
    }
    return boxes;
}

// It takes few enough layers to fuse into the reduction that reads it, so no table is stored.
static Value *overlap(OpContext *node, Boxes a, Boxes b, Value *threshold)
{
    Value *sides[2];
    for (int i = 0; i < 2; i++)
        sides[i] =
            binary(node, CLF_BINARY_SUB,
                   binary(node, CLF_BINARY_MINIMUM, a.edges[HIGH_Y + i], b.edges[HIGH_Y + i]),
                   binary(node, CLF_BINARY_MAXIMUM, a.edges[LOW_Y + i], b.edges[LOW_Y + i]));
    Value *shared = area(node, sides[0], sides[1]);
    Value *united = binary(node, CLF_BINARY_SUB,
                           binary(node, CLF_BINARY_ADD, a.edges[AREA], b.edges[AREA]), shared);
    return binary(node, CLF_BINARY_GREATER, binary(node, CLF_BINARY_DIV, shared, united),
                  threshold);
}

// Whether any list has an open box, and too few kept ones before it.
static Value *is_unsettled(OpContext *node, Value *states, Value *most_kept)
{
    Value *positions = count_up(node, extent_of(states, 1));
    Value *end = extent_scalar(node, extent_of(states, 1));
    Value *first_open =
        reduce(node, CLF_REDUCE_MIN, choose(node, is_in_state(node, states, OPEN), positions, end),
               2, true);
    Value *kept = count_marks(node, both(node, is_in_state(node, states, KEPT),
                                         binary(node, CLF_BINARY_LESS, positions, first_open)));
    Value *goes_on = both(node, binary(node, CLF_BINARY_LESS, squeeze(node, first_open, 2), end),
                          binary(node, CLF_BINARY_LESS, kept, most_kept));
    return reduce(node, CLF_REDUCE_MAX, goes_on, 1, false);
}

// Which boxes of the front overlap none before them.
static Value *find_unbeaten(OpContext *node, Value *edges, Value *threshold)
{
    Value *places = count_up(node, extent_of(edges, 2));
    Value *beats =
        both(node, binary(node, CLF_BINARY_LESS, places, unsqueeze(node, places, 2)),
             overlap(node, spread(node, edges, JUDGED), spread(node, edges, JUDGES), threshold));
    return unary(node, CLF_UNARY_LOGICAL_NOT, reduce(node, CLF_REDUCE_MAX, beats, JUDGES, false));
}

// (states, edges, most kept, overlap threshold): whether to go on, and the new states.
static Value *take_turn(OpContext *node)
{
    Value *states = input(node, 0), *edges = input(node, 1);
    set_output(node, 1, states);
    if (!clf_tensor_elements(&states->info)) return scalar(node, ONNX_BOOL, false);
    Size length = extent_of(states, 1);
    Value *threshold = setting(node, 3, ONNX_FLOAT32), *is_open = is_in_state(node, states, OPEN);
    // Open boxes come first, so one that is settled beats none of them.
    Value *front = sorted_order(node, states,
                                size_minimum(node->symbols, length, fixed(BOXES_IN_A_TURN)), false);
    SizedShape shape = edges->shape;
    shape.extents[2] = extent_of(front, 1);
    Value *front_edges = pick(node, edges, broadcast(node, front, shape));
    Value *wins =
        both(node, pick(node, is_open, front), find_unbeaten(node, front_edges, threshold));

    // The others shrink to points, which overlap nothing.
    front_edges = choose(node, wins, front_edges, scalar(node, ONNX_FLOAT32, 0));
    Value *overlaps =
        overlap(node, spread(node, front_edges, JUDGED), spread(node, edges, JUDGES), threshold);
    Value *loses = both(node, is_open, reduce(node, CLF_REDUCE_MAX, overlaps, JUDGES, false));
    states = choose(node, loses, state(node, DROPPED), states);
    states =
        put(node, states, choose(node, wins, state(node, KEPT), pick(node, states, front)), front);
    set_output(node, 1, states);
    return is_unsettled(node, states, setting(node, 2, ONNX_INT64));
}

// (states, most kept): the count and the marks.
static Value *mark_selected(OpContext *node)
{
    Value *is_kept = is_in_state(node, input(node, 0), KEPT);
    Value *is_early = binary(node, CLF_BINARY_LESS_OR_EQUAL, running_count(node, is_kept),
                             setting(node, 1, ONNX_INT64));
    Value *marks = flattened(node, both(node, is_kept, is_early));
    set_output(node, 1, marks);
    return count_marks(node, marks);
}

// (count, marks, order, scores): a row of batch, class and box for each that is selected.
static Value *list_selected(OpContext *node)
{
    Value *order = input(node, 2), *positions = marked_positions(node, input(node, 1));
    Value *box = unsqueeze(node, pick(node, flattened(node, order), positions), 2);
    Value *list = binary(node, CLF_BINARY_DIV, unsqueeze(node, positions, 2),
                         extent_scalar(node, extent_of(order, 1)));
    Value *classes = extent_scalar(node, extent_of(input(node, 3), 1));
    return concat(node, 1, binary(node, CLF_BINARY_DIV, list, classes),
                  concat(node, 1, binary(node, CLF_BINARY_MOD, list, classes), box));
}

// clang-format off
static const Part parts[] = {
    {&(const Operator){"", measure_lists, "xx", FLOATS},
     {SCORES, SCORE_THRESHOLD}, {LENGTH}, .needs = SCORE_THRESHOLD},
    {&(const Operator){"", sort_boxes, "xx?xk", FLOATS, .further_outputs = 2},
     {BOXES, SCORES, SCORE_THRESHOLD, LENGTH}, {ORDER, EDGES, STATES}},
    {&(const Operator){"", take_turn, "xx?xx", INTEGERS, .further_outputs = 1},
     {STATES, EDGES, MOST_KEPT, OVERLAP_THRESHOLD}, {SETTLED}, .repeats = true},
    {&(const Operator){"", mark_selected, "x?x", INTEGERS, .further_outputs = 1},
     {SETTLED, MOST_KEPT}, {COUNT, MARKS}},
    {&(const Operator){"", list_selected, "kxxs", INTEGERS}, {COUNT, MARKS, ORDER, SCORES}},
};

const Operator suppression_operators[] = {
    {"NonMaxSuppression", NULL, "xx?xxx", FLOATS, .attributes = "center_point_box=0|1",
     .parts = parts},
    {0},
};
// clang-format on
