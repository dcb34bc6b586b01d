// Cases of the layers that move elements without changing them.
#include "host-stub/verify/families/families.h"

static uint32_t any_axis(Draw *draw, const clf_tensor_info *info)
{
    return between(draw, 0, info->rank - 1);
}

// How many times as many elements a step may make of these.
static int64_t growth(Draw *draw, const clf_tensor_info *info)
{
    return min_of(4, max_of(2 * draw->size->elements / max_of(clf_tensor_elements(info), 1), 1));
}

static int64_t draw_divisor(Draw *draw, int64_t number)
{
    int64_t divisor = draw_extent(draw, number);
    while (number % divisor) divisor--;
    return divisor;
}

// Mostly it splits an axis or merges two, as models do. Else it starts from the flat tensor.
uint32_t step_reshape(Draw *draw, uint32_t x)
{
    clf_tensor_info from = info_of(draw, x), to = {from.type};
    bool flattens = one_in(draw, 4);
    for (uint32_t axis = 0; axis < from.rank; axis++) {
        if (!to.rank || !(flattens || one_in(draw, 3))) to.shape[to.rank++] = 1;
        to.shape[to.rank - 1] *= from.shape[axis];
    }
    for (int64_t splits = between(draw, 0, 2); splits-- && to.rank && to.rank < 6;) {
        uint32_t axis = any_axis(draw, &to);
        for (uint32_t moved = to.rank++; moved > axis; moved--)
            to.shape[moved] = to.shape[moved - 1];
        to.shape[axis] = draw_divisor(draw, to.shape[axis]);
        to.shape[axis + 1] /= to.shape[axis];
    }
    to.varying = draw_varying(draw, to.rank);
    return network_to_shape(draw->network, CLF_LAYER_RESHAPE, x, to);
}

uint32_t step_transpose(Draw *draw, uint32_t x)
{
    clf_transpose_descriptor *descriptor = DESCRIPTOR(transpose, {0});
    for (uint32_t axis = 0; axis < info_of(draw, x).rank; axis++) {
        uint32_t other = between(draw, 0, axis);
        descriptor->permutation[axis] = descriptor->permutation[other];
        descriptor->permutation[other] = axis;
    }
    return NETWORK_LAYER(draw->network, CLF_LAYER_TRANSPOSE, descriptor, x);
}

uint32_t step_broadcast(Draw *draw, uint32_t x)
{
    clf_tensor_info from = info_of(draw, x), to = from;
    if (to.rank < 6 && one_in(draw, 2)) {
        to.shape[0] = 1;
        for (uint32_t axis = 0; axis < from.rank; axis++) to.shape[1 + axis] = from.shape[axis];
        to.rank++;
    }
    for (uint32_t axis = 0; axis < to.rank; axis++)
        if (to.shape[axis] == 1) to.shape[axis] = between(draw, 1, growth(draw, &to));
    to.varying = draw_varying(draw, to.rank);
    return network_to_shape(draw->network, CLF_LAYER_BROADCAST, x, to);
}

uint32_t step_tile(Draw *draw, uint32_t x)
{
    clf_tensor_info to = info_of(draw, x);
    for (uint32_t axis = 0; axis < to.rank; axis++)
        if (one_in(draw, 2)) to.shape[axis] *= between(draw, 1, growth(draw, &to));
    return network_to_shape(draw->network, CLF_LAYER_TILE, x, to);
}

uint32_t step_slice(Draw *draw, uint32_t x)
{
    clf_tensor_info info = info_of(draw, x);
    clf_slice_descriptor *slice = DESCRIPTOR(slice, draw_varying(draw, info.rank));
    for (uint32_t axis = 0; axis < info.rank; axis++) {
        int64_t extent = info.shape[axis];
        slice->step[axis] = 1;
        slice->count[axis] = extent;
        if (!extent || one_in(draw, 2)) continue;
        int64_t stride = ONE_OF(draw, 1, 1, 1, 2, 3);
        int64_t count = draw_extent(draw, ceil_divide(extent, stride)),
                reach = (count - 1) * stride;
        int64_t first = draw_extent(draw, extent - reach + 1) % (extent - reach);
        bool backwards = one_in(draw, 5);
        slice->begin[axis] = backwards ? first + reach : first;
        slice->step[axis] = backwards ? -stride : stride;
        slice->count[axis] = one_in(draw, 60) ? 0 : count;
    }
    uint32_t y = NETWORK_LAYER(draw->network, CLF_LAYER_SLICE, slice, x);
    clf_builder_set_varying(draw->network->builder, y, draw_varying(draw, info.rank));
    return y;
}

uint32_t step_pad(Draw *draw, uint32_t x)
{
    clf_tensor_info info = info_of(draw, x);
    uint32_t mode = ONE_OF(draw, CLF_PAD_CONSTANT, CLF_PAD_CONSTANT, CLF_PAD_REFLECT, CLF_PAD_EDGE,
                           CLF_PAD_WRAP);
    clf_pad_descriptor *pad = DESCRIPTOR(pad, mode, draw_varying(draw, info.rank));
    for (uint32_t axis = 0; axis < info.rank; axis++) {
        if (one_in(draw, 2) || (!info.shape[axis] && mode != CLF_PAD_CONSTANT)) continue;
        int64_t most = min_of(9, (growth(draw, &info) - 1) * (info.shape[axis] + 1));
        pad->before[axis] = between(draw, 0, most);
        pad->after[axis] = between(draw, 0, most);
        info.shape[axis] += pad->before[axis] + pad->after[axis];
    }
    if (mode != CLF_PAD_CONSTANT || one_in(draw, 2))
        return NETWORK_LAYER(draw->network, CLF_LAYER_PAD, pad, x);
    uint32_t value =
        draw_operand(draw, (clf_tensor_info){info.type, one_in(draw, 2), .shape = {1}});
    return NETWORK_LAYER(draw->network, CLF_LAYER_PAD, pad, x, value);
}

// A roll, as exporters write it. The end may go through a function, as in a rotary embedding.
static uint32_t end_before_start(Draw *draw, uint32_t x, uint32_t axis)
{
    clf_tensor_info info = info_of(draw, x);
    int64_t shift = between(draw, 0, info.shape[axis]);
    uint32_t pieces[2];
    for (int i = 0; i < 2; i++) {
        clf_slice_descriptor *slice = DESCRIPTOR(slice, 0);
        for (uint32_t other = 0; other < info.rank; other++) {
            slice->step[other] = 1;
            slice->count[other] = info.shape[other];
        }
        slice->count[axis] = i ? shift : info.shape[axis] - shift;
        slice->begin[axis] = i || !slice->count[axis] ? 0 : shift;
        pieces[i] = NETWORK_LAYER(draw->network, CLF_LAYER_SLICE, slice, x);
    }
    if (info.type != CLF_TYPE_BOOL && one_in(draw, 2))
        pieces[0] =
            network_unary(draw->network, ONE_OF(draw, CLF_UNARY_NEG, CLF_UNARY_ABS), pieces[0]);
    return network_layer(draw->network, CLF_LAYER_CONCAT, DESCRIPTOR(axis, (int32_t)axis), pieces,
                         2);
}

// The pieces are x itself, perhaps more than once, things made of it, and new tensors.
uint32_t step_concat(Draw *draw, uint32_t x)
{
    clf_tensor_info info = info_of(draw, x);
    if (!info.rank) return x;
    uint32_t axis = any_axis(draw, &info), pieces[5];
    if (one_in(draw, 6)) return end_before_start(draw, x, axis);
    uint32_t count = between(draw, 1, growth(draw, &info) + 1), own = between(draw, 0, count - 1);
    for (uint32_t i = 0; i < count; i++) {
        clf_tensor_info other = info;
        other.shape[axis] = one_in(draw, 10) ? 0 : draw_extent(draw, info.shape[axis]);
        if (i == own || one_in(draw, 8))
            pieces[i] = x;
        else if (info.type != CLF_TYPE_BOOL && one_in(draw, 2))
            pieces[i] = network_unary(draw->network, ONE_OF(draw, CLF_UNARY_NEG, CLF_UNARY_ABS), x);
        else
            pieces[i] = draw_operand(draw, other);
    }
    return network_layer(draw->network, CLF_LAYER_CONCAT,
                         DESCRIPTOR(axis, draw_spelling(draw, axis, info.rank)), pieces, count);
}

// Element i indexes an axis of extents[i % count], from either end.
static uint32_t draw_indices(Draw *draw, clf_tensor_info info, const int64_t *extents,
                             int64_t count)
{
    info.type = ONE_OF(draw, CLF_TYPE_INT32, CLF_TYPE_INT64);
    Tensor indices = tensor_new(&draw->network->arena, info);
    for (int64_t i = 0, end = clf_tensor_elements(&info); i < end; i++)
        tensor_set_integer(&indices, i, between(draw, -extents[i % count], extents[i % count] - 1));
    return as_operand(draw, indices);
}

static bool can_gather(const clf_tensor_info *info)
{
    return info->rank && clf_tensor_elements(info);
}

uint32_t step_gather(Draw *draw, uint32_t x)
{
    clf_tensor_info info = info_of(draw, x);
    if (!can_gather(&info)) return x;
    uint32_t axis = any_axis(draw, &info);
    clf_tensor_info shape = {
        .rank = between(draw, 0, info.rank < 6 ? 2 : 1),
        .shape = {draw_extent(draw, info.shape[axis] + 1), between(draw, 1, growth(draw, &info))}};
    return NETWORK_LAYER(draw->network, CLF_LAYER_GATHER,
                         DESCRIPTOR(axis, draw_spelling(draw, axis, info.rank)), x,
                         draw_indices(draw, shape, &info.shape[axis], 1));
}

uint32_t step_gather_elements(Draw *draw, uint32_t x)
{
    clf_tensor_info info = info_of(draw, x), shape = info;
    if (!can_gather(&info)) return x;
    uint32_t gathered = any_axis(draw, &info);
    for (uint32_t axis = 0; axis < info.rank; axis++)
        if (one_in(draw, 2))
            shape.shape[axis] = draw_extent(draw, info.shape[axis] + (axis == gathered));
    return NETWORK_LAYER(draw->network, CLF_LAYER_GATHER_ELEMENTS,
                         DESCRIPTOR(axis, draw_spelling(draw, gathered, info.rank)), x,
                         draw_indices(draw, shape, &info.shape[gathered], 1));
}

uint32_t step_gather_nd(Draw *draw, uint32_t x)
{
    clf_tensor_info info = info_of(draw, x), shape = info;
    if (!can_gather(&info)) return x;
    uint32_t batch = between(draw, 0, min_of(info.rank - 1, 2));
    int64_t depth = between(draw, 1, info.rank - batch);
    shape.rank = batch;
    if (!one_in(draw, 4)) shape.shape[shape.rank++] = draw_extent(draw, info.shape[batch] + 1);
    shape.shape[shape.rank++] = depth;
    return NETWORK_LAYER(draw->network, CLF_LAYER_GATHER_ND, DESCRIPTOR(axis, (int32_t)batch), x,
                         draw_indices(draw, shape, &info.shape[batch], depth));
}

// Each layer in turn, and half the time more of them after it, since views compose.
void draw_movement(Draw *draw)
{
    static Step *const steps[] = {step_reshape,         step_transpose, step_broadcast, step_tile,
                                  step_slice,           step_pad,       step_concat,    step_gather,
                                  step_gather_elements, step_gather_nd, step_update};
    uint32_t rank = ONE_OF(draw, 0, 1, 2, 2, 3, 3, 4, 4, 5, CLF_MAX_RANK);
    uint32_t x = draw_input(draw, draw_shape(draw, draw_any_type(draw), rank));
    x = steps[draw->number % COUNT_OF(steps)](draw, x);
    for (int64_t more = ONE_OF(draw, 0, 0, 1, 2, 4); more--;)
        x = RANDOM_ITEM(&draw->random, steps)(draw, x);
    expect(draw, x, ACCURACY_EXACT);
}

// Large enough to go by tiles. Every fourth keeps its last axis.
void draw_large_transpose(Draw *draw)
{
    bool keeps_last = draw->number % 4 == 3;
    clf_tensor_info info = {draw->float_type, keeps_last ? 3 : between(draw, 2, 4)};
    int64_t room = is_tiny(draw) ? 0 : between(draw, 70000, 140000);
    for (uint32_t axis = 1; axis < info.rank; axis++) {
        info.shape[axis] = info.rank == 4 || is_tiny(draw) ? ONE_OF(draw, 3, 8, 12, 23)
                                                           : ONE_OF(draw, 9, 16, 53, 70, 136);
        room /= info.shape[axis];
    }
    info.shape[0] = room + 1;
    uint32_t x = draw_input(draw, info);
    x = keeps_last
            ? NETWORK_LAYER(draw->network, CLF_LAYER_TRANSPOSE, DESCRIPTOR(transpose, {1, 0, 2}), x)
            : step_transpose(draw, x);
    expect(draw, x, ACCURACY_EXACT);
}
