// Cases of the layers that work along axes: softmax, normalisations, reductions and scans.
#include "host-stub/verify/families/families.h"

static clf_tensor_info rows_shape(Draw *draw, clf_data_type type)
{
    return draw_shape(draw, type, ONE_OF(draw, 1, 2, 2, 2, 3, 3, 4, 5));
}

static uint32_t draw_axis(Draw *draw, uint32_t rank)
{
    return one_in(draw, 2) ? rank - 1 : between(draw, 0, rank - 1);
}

static uint32_t draw_axes(Draw *draw, uint32_t rank)
{
    return one_in(draw, 2) ? 1u << draw_axis(draw, rank) : between(draw, 1, (1 << rank) - 1);
}

static uint32_t softmax(Draw *draw, clf_layer_type type, uint32_t x, float beta)
{
    uint32_t rank = info_of(draw, x).rank;
    if (!rank) return x;
    int32_t axis = draw_spelling(draw, draw_axis(draw, rank), rank);
    return NETWORK_LAYER(draw->network, type, DESCRIPTOR(softmax, beta, axis), x);
}

uint32_t step_softmax(Draw *draw, uint32_t x) { return softmax(draw, CLF_LAYER_SOFTMAX, x, 1); }

// Epsilon is large, or a row of nearly equal values would magnify their errors.
uint32_t step_normalization(Draw *draw, uint32_t x)
{
    uint32_t rank = info_of(draw, x).rank;
    if (!rank) return x;
    return NETWORK_LAYER(draw->network, CLF_LAYER_NORMALIZATION,
                         DESCRIPTOR(normalization, one_in(draw, 3), draw_axes(draw, rank), 0.25f),
                         x);
}

uint32_t step_batch_normalization(Draw *draw, uint32_t x)
{
    clf_tensor_info info = info_of(draw, x);
    if (!info.rank) return x;
    uint32_t axis = info.rank > 1 && one_in(draw, 2) ? 1 : draw_axis(draw, info.rank),
             inputs[5] = {x};
    bool are_constant = !one_in(draw, 4);
    for (int i = 1; i < 5; i++) {
        clf_tensor_info vector =
            INFO(one_in(draw, 4) ? CLF_TYPE_FLOAT32 : info.type, info.shape[axis]);
        Tensor values = draw_values(draw, vector, i == 4 ? 0.75 : -1.25, 1.25);
        inputs[i] =
            are_constant ? network_constant(draw->network, values) : as_operand(draw, values);
    }
    return network_layer(
        draw->network, CLF_LAYER_BATCH_NORMALIZATION,
        DESCRIPTOR(batch_normalization, draw_spelling(draw, axis, info.rank), 0.01f), inputs, 5);
}

uint32_t step_local_response(Draw *draw, uint32_t x)
{
    uint32_t rank = info_of(draw, x).rank;
    if (!rank) return x;
    clf_local_response_descriptor *descriptor = DESCRIPTOR(
        local_response, draw_spelling(draw, draw_axis(draw, rank), rank), between(draw, 1, 9),
        .alpha = 0.5f, .beta = (float)between(draw, 2, 4) / 4, .bias = (float)between(draw, 1, 2));
    return NETWORK_LAYER(draw->network, CLF_LAYER_LOCAL_RESPONSE_NORMALIZATION, descriptor, x);
}

// Far from 0, where an exponential overflows and a variance in one pass cancels.
static uint32_t offset_input(Draw *draw)
{
    double centre = (double)ONE_OF(draw, 0, 0, 100, -100);
    clf_tensor_info info = rows_shape(draw, draw->float_type);
    return as_input(draw, draw_values(draw, info, centre - 4, centre + 4));
}

void draw_normalization(Draw *draw)
{
    static Step *const steps[] = {step_softmax, step_normalization, step_normalization,
                                  step_batch_normalization, step_local_response};
    uint64_t turn = draw->number % (COUNT_OF(steps) + 3);
    float beta = (float)ONE_OF(draw, 4, 4, 1, 8, -3) / 4;
    if (turn < COUNT_OF(steps)) {
        uint32_t x = draw_source(draw, rows_shape(draw, draw->float_type));
        expect_with_epilogue(draw, steps[turn](draw, x), ACCURACY_SUM);
    } else if (turn == COUNT_OF(steps)) {
        expect(draw, softmax(draw, CLF_LAYER_SOFTMAX, offset_input(draw), beta), ACCURACY_FRACTION);
    } else if (turn == COUNT_OF(steps) + 1) {
        expect(draw, softmax(draw, CLF_LAYER_LOG_SOFTMAX, offset_input(draw), beta), ACCURACY_SUM);
    } else {
        // The mean's own rounding is a hundred times that of the values around it.
        expect(draw, step_normalization(draw, offset_input(draw)), ACCURACY_CHAIN);
    }
}

// A group normalisation as exporters write it, of rows too long to be held whole, or of short
// ones that only a CPU shares out. Its image lies with channels first, or is a view of one with
// channels last.
void draw_long_normalization(Draw *draw)
{
    int64_t groups = between(draw, 1, 3), each = ONE_OF(draw, 1, 2, 4, 10, 16),
            batch = between(draw, 1, 2);
    int64_t length = is_tiny(draw)           ? 300
                     : draw->number % 3 == 2 ? each * between(draw, 40, 900)
                                             : between(draw, 17000, 40000);
    int64_t width = between(draw, 30, 70), height = length / (each * width) + 1;
    double centre = (double)ONE_OF(draw, 0, 0, 100);
    bool is_last = one_in(draw, 2);
    clf_tensor_info image = INFO(draw->float_type, batch, groups * each, height, width);
    clf_tensor_info given = is_last ? INFO(image.type, batch, height, width, groups * each) : image;
    uint32_t x = as_input(draw, draw_values(draw, given, centre - 4, centre + 4));
    if (is_last)
        x = NETWORK_LAYER(draw->network, CLF_LAYER_TRANSPOSE, DESCRIPTOR(transpose, {0, 3, 1, 2}),
                          x);
    x = network_to_shape(draw->network, CLF_LAYER_RESHAPE, x,
                         INFO(image.type, batch, groups, each * height * width));
    x = NETWORK_LAYER(draw->network, CLF_LAYER_NORMALIZATION,
                      DESCRIPTOR(normalization, CLF_NORMALIZATION_MEAN_VARIANCE, 1u << 2, 1e-5f),
                      x);
    expect_with_epilogue(draw, network_to_shape(draw->network, CLF_LAYER_RESHAPE, x, image),
                         centre ? ACCURACY_CHAIN : ACCURACY_SUM);
}

static uint32_t reduce(Draw *draw, uint32_t operation, uint32_t x)
{
    uint32_t axes = draw_axes(draw, info_of(draw, x).rank);
    return NETWORK_LAYER(draw->network, CLF_LAYER_REDUCE,
                         DESCRIPTOR(reduce, operation, axes, !one_in(draw, 3)), x);
}

uint32_t step_reduce(Draw *draw, uint32_t x)
{
    clf_tensor_info info = info_of(draw, x);
    if (!info.rank || !clf_tensor_elements(&info)) return x;
    uint32_t total = type_is_float(info.type) ? CLF_REDUCE_MEAN : CLF_REDUCE_SUM;
    return reduce(draw, ONE_OF(draw, total, total, CLF_REDUCE_MAX, CLF_REDUCE_MIN), x);
}

uint32_t step_cumulative_sum(Draw *draw, uint32_t x)
{
    uint32_t rank = info_of(draw, x).rank;
    if (!rank) return x;
    int32_t axis = draw_spelling(draw, draw_axis(draw, rank), rank);
    return NETWORK_LAYER(draw->network, CLF_LAYER_CUMULATIVE_SUM,
                         DESCRIPTOR(cumulative_sum, axis, one_in(draw, 2), one_in(draw, 2)), x);
}

static uint32_t ordered_input(Draw *draw, clf_tensor_info info)
{
    Tensor values = draw_values(draw, info, -2, 2);
    return as_input(draw, one_in(draw, 3) ? with_extremes(draw, values) : values);
}

static void draw_arg_min_max(Draw *draw)
{
    clf_tensor_info info = rows_shape(draw, draw_number_type(draw));
    uint32_t axis = draw_axis(draw, info.rank);
    info.shape[axis] = max_of(info.shape[axis], 1);
    clf_arg_min_max_descriptor *descriptor =
        DESCRIPTOR(arg_min_max, draw_spelling(draw, axis, info.rank), one_in(draw, 2),
                   one_in(draw, 2), one_in(draw, 2));
    uint32_t x = ordered_input(draw, info);
    expect(draw, NETWORK_LAYER(draw->network, CLF_LAYER_ARG_MIN_MAX, descriptor, x),
           ACCURACY_EXACT);
}

// Floats are powers of two and mostly 1, and integers are odd, so that long products stay telling.
static uint32_t factors_input(Draw *draw)
{
    Tensor factors = draw_values(draw, rows_shape(draw, draw_number_type(draw)), 0, 0);
    int64_t count = clf_tensor_elements(&factors.info);
    for (int64_t i = 0; i < count; i++) {
        double size = type_is_float(factors.info.type) ? (double)ONE_OF(draw, 1, 4) / 2 : 3;
        tensor_set(&factors, i,
                   (one_in(draw, count / 8 + 1) ? size : 1) * (double)ONE_OF(draw, 1, -1));
    }
    return as_input(draw, factors);
}

// Sixteenths add up exactly in any order.
static uint32_t terms_input(Draw *draw, clf_data_type type)
{
    Tensor terms = draw_values(draw, rows_shape(draw, type), -2, 2);
    for (int64_t i = 0, end = clf_tensor_elements(&terms.info); i < end && type_is_float(type); i++)
        tensor_set(&terms, i, (double)between(draw, -32, 32) / 16);
    return as_input(draw, terms);
}

void draw_reduction(Draw *draw)
{
    enum { ARG_MIN_MAX = CLF_REDUCE_LOG_SUM_EXP + 1, CUMULATIVE_SUM, TURNS };
    uint32_t turn = draw->number % TURNS;
    switch (turn) {
    case CLF_REDUCE_SUM:
        expect(draw, reduce(draw, turn, terms_input(draw, draw_number_type(draw))), ACCURACY_SUM);
        break;
    case CLF_REDUCE_MEAN:
        expect(draw, reduce(draw, turn, terms_input(draw, draw->float_type)), ACCURACY_POINTWISE);
        break;
    case CLF_REDUCE_PRODUCT:
        expect(draw, reduce(draw, turn, factors_input(draw)), ACCURACY_POINTWISE);
        break;
    case CLF_REDUCE_LOG_SUM_EXP:
        expect(draw, reduce(draw, turn, ordered_input(draw, rows_shape(draw, draw->float_type))),
               ACCURACY_SUM);
        break;
    case ARG_MIN_MAX: draw_arg_min_max(draw); break;
    case CUMULATIVE_SUM:
        expect(draw, step_cumulative_sum(draw, terms_input(draw, draw_number_type(draw))),
               ACCURACY_SUM);
        break;
    default:
        expect(draw, reduce(draw, turn, ordered_input(draw, rows_shape(draw, draw_any_type(draw)))),
               ACCURACY_EXACT);
    }
}
