// Cases of the layers that have a data layout: convolutions, pooling and resizing.
#include "host-stub/verify/families/images.h"

#include <math.h>

Image image_of(clf_tensor_info info, bool channels_last)
{
    uint32_t rank = info.rank - 2;
    clf_data_layout layout = (rank == 3 ? CLF_LAYOUT_NCDHW : CLF_LAYOUT_NCHW) + channels_last;
    return (Image){0, info, layout, rank, channels_last ? 1 : 2, channels_last ? rank + 1 : 1};
}

// Reads any tensor as an image, after a reshape if its rank is not one of theirs.
static Image as_image(Draw *draw, uint32_t x, uint32_t highest_rank)
{
    clf_tensor_info info = info_of(draw, x);
    if (info.rank < 4 || info.rank > highest_rank) {
        clf_tensor_info four = INFO(info.type, 1, 1, 1, 1);
        for (uint32_t axis = 0; axis < info.rank; axis++)
            four.shape[max_of((int64_t)axis + 4 - info.rank, 0)] *= info.shape[axis];
        four.varying = draw_varying(draw, 4);
        x = network_to_shape(draw->network, CLF_LAYER_RESHAPE, x, four);
    }
    Image image = image_of(info_of(draw, x), one_in(draw, 2));
    image.tensor = x;
    return image;
}

static clf_tensor_info image_shape(Draw *draw, const Image *image, int64_t channels)
{
    clf_tensor_info info = image->info;
    info.shape[0] = one_in(draw, 50) ? 0 : ONE_OF(draw, 1, 1, 2, 3);
    info.shape[image->channel] = channels;
    double pixels = (double)draw->size->elements / (double)(channels * max_of(info.shape[0], 1));
    for (uint32_t i = 0; i < image->rank; i++) {
        int64_t side = (int64_t)(1.5 * pow(pixels, 1.0 / (image->rank - i)));
        int64_t extent = draw_extent(draw, min_of(side, draw->size->extent / 4 + 2));
        info.shape[image->first_spatial + i] = extent;
        pixels /= (double)extent;
    }
    return info;
}

Image draw_image(Draw *draw, clf_data_type type, uint32_t rank, int64_t channels)
{
    Image image = image_of((clf_tensor_info){type, rank}, one_in(draw, 2));
    image.info = image_shape(draw, &image, channels);
    image.tensor = draw_source(draw, image.info);
    return image;
}

static int64_t draw_channels(Draw *draw) { return draw_extent(draw, draw->size->extent / 2); }

// One spatial axis of a window that fits the padded input.
typedef struct {
    uint32_t taps, stride, dilation, before, after;
} Slide;

static Slide draw_slide(Draw *draw, int64_t extent, int64_t most_taps)
{
    Slide slide = {min_of(ONE_OF(draw, 1, 1, 2, 3, 3, 3, 4, 5, 7), most_taps),
                   ONE_OF(draw, 1, 1, 1, 1, 2, 2, 3), ONE_OF(draw, 0, 1, 1, 1, 1, 1, 2, 3)};
    int64_t span = max_of(slide.dilation, 1) * (slide.taps - 1) + 1;
    switch (between(draw, 0, 3)) {
    case 0: break;
    case 1:
        slide.before = between(draw, 0, span);
        slide.after = between(draw, 0, span);
        break;
    default: slide.before = slide.after = span / 2;
    }
    slide.after = max_of(slide.after, span - extent - slide.before);
    return slide;
}

// The same along every axis, as models have it, or else a new one.
static Slide next_slide(Draw *draw, const Image *image, uint32_t i, Random *shared)
{
    Random own = draw->random;
    if (shared) draw->random = *shared;
    int64_t most_taps = image->rank == 3 || is_tiny(draw) ? 3 : 7;
    Slide slide = draw_slide(draw, image->info.shape[image->first_spatial + i], most_taps);
    if (shared) draw->random = own;
    return slide;
}

static Random *maybe_shared(Draw *draw, Random *stream)
{
    *stream = (Random){random_bits(&draw->random)};
    return one_in(draw, 3) ? NULL : stream;
}

int64_t draw_taps(Draw *draw, const Image *image, clf_layer_type type,
                  clf_convolution_descriptor *descriptor, int64_t *window)
{
    Random stream, *shared = maybe_shared(draw, &stream);
    int64_t taps = 1;
    for (uint32_t i = 0; i < image->rank; i++) {
        Slide slide = next_slide(draw, image, i, shared);
        if (type == CLF_LAYER_TRANSPOSE_CONVOLUTION) {
            int64_t extent = image->info.shape[image->first_spatial + i];
            slide.stride = extent ? slide.stride : 1;
            descriptor->output_padding[i] =
                one_in(draw, 2) ? 0 : between(draw, 0, slide.stride - 1);
            int64_t last = max_of((extent - 1) * slide.stride + slide.taps - 1, 0);
            slide.before = min_of(slide.before, last);
            slide.after = min_of(slide.after, last - slide.before);
        }
        descriptor->stride[i] = slide.stride;
        descriptor->dilation[i] = slide.dilation;
        descriptor->pad_before[i] = slide.before;
        descriptor->pad_after[i] = slide.after;
        taps *= window[i] = slide.taps;
    }
    return taps;
}

uint32_t convolve(Draw *draw, const Image *image, clf_layer_type type, int64_t groups)
{
    bool is_depthwise = type == CLF_LAYER_DEPTHWISE_CONVOLUTION_2D;
    bool is_transposed = type == CLF_LAYER_TRANSPOSE_CONVOLUTION;
    clf_convolution_descriptor *descriptor =
        DESCRIPTOR(convolution, image->layout, one_in(draw, 2), is_depthwise ? 0 : groups);
    clf_tensor_info weights = {image->info.type, image->info.rank};
    int64_t taps = draw_taps(draw, image, type, descriptor,
                             &weights.shape[is_depthwise ? 1 : image->first_spatial]);

    int64_t channels = image->info.shape[image->channel], inputs = channels / groups;
    int64_t elements = max_of(clf_tensor_elements(&image->info), 1);
    int64_t room = min_of(draw->size->products / (elements * taps),
                          (is_transposed ? 1 : 4) * draw->size->elements * inputs / elements);
    int64_t outputs = inputs == 1 && groups > 1
                          ? ONE_OF(draw, 1, 1, 1, 2, 3, 5)
                          : draw_extent(draw, min_of(room, draw->size->extent / groups));
    weights.shape[0] = is_depthwise ? 1 : is_transposed ? channels : groups * outputs;
    if (is_depthwise)
        weights.shape[3] = groups * outputs;
    else
        weights.shape[image->channel] = is_transposed ? outputs : inputs;

    uint32_t operands[3] = {image->tensor, draw_weights(draw, weights, taps * inputs)};
    if (descriptor->bias_enabled)
        operands[2] = draw_operand(draw, INFO(weights.type, groups * outputs));
    if (type == CLF_LAYER_CONVOLUTION_2D && image->rank == 3) type = CLF_LAYER_CONVOLUTION_3D;
    return network_layer(draw->network, type, descriptor, operands, 2 + descriptor->bias_enabled);
}

static uint32_t step_convolve(Draw *draw, uint32_t x, clf_layer_type type, bool is_depthwise)
{
    Image image = as_image(draw, x, type == CLF_LAYER_DEPTHWISE_CONVOLUTION_2D ? 4 : 5);
    int64_t channels = image.info.shape[image.channel];
    if (!channels) return x;
    int64_t groups = greatest_common_divisor(channels, ONE_OF(draw, 1, 1, 1, 2, 6));
    return convolve(draw, &image, type, is_depthwise ? channels : groups);
}

uint32_t step_convolution(Draw *draw, uint32_t x)
{
    return step_convolve(draw, x, CLF_LAYER_CONVOLUTION_2D, false);
}

uint32_t step_depthwise(Draw *draw, uint32_t x)
{
    return step_convolve(draw, x, CLF_LAYER_DEPTHWISE_CONVOLUTION_2D, true);
}

uint32_t step_transposed(Draw *draw, uint32_t x)
{
    return step_convolve(draw, x, CLF_LAYER_TRANSPOSE_CONVOLUTION, false);
}

static void draw_convolved(Draw *draw, clf_layer_type type, int64_t groups, int64_t inputs)
{
    uint32_t rank = type != CLF_LAYER_DEPTHWISE_CONVOLUTION_2D && one_in(draw, 5) ? 5 : 4;
    Image image = draw_image(draw, draw->float_type, rank, groups * inputs);
    expect_with_epilogue(draw, convolve(draw, &image, type, groups), ACCURACY_SUM);
}

static void draw_grouped(Draw *draw, clf_layer_type type)
{
    int64_t groups = ONE_OF(draw, 1, 1, 1, 1, 2, 3, 4);
    draw_convolved(draw, type, groups, draw_extent(draw, draw->size->extent / 2 / groups));
}

void draw_convolution(Draw *draw) { draw_grouped(draw, CLF_LAYER_CONVOLUTION_2D); }

void draw_transposed(Draw *draw) { draw_grouped(draw, CLF_LAYER_TRANSPOSE_CONVOLUTION); }

void draw_depthwise(Draw *draw)
{
    clf_layer_type type =
        ONE_OF(draw, CLF_LAYER_DEPTHWISE_CONVOLUTION_2D, CLF_LAYER_DEPTHWISE_CONVOLUTION_2D,
               CLF_LAYER_CONVOLUTION_2D, CLF_LAYER_CONVOLUTION_2D, CLF_LAYER_TRANSPOSE_CONVOLUTION);
    draw_convolved(draw, type, draw_channels(draw), 1);
}

uint32_t pool(Draw *draw, const Image *image)
{
    uint32_t type = type_is_float(image->info.type) ? between(draw, 0, 2) : CLF_POOLING_MAX;
    clf_pooling_descriptor *pooling =
        DESCRIPTOR(pooling, image->layout, type, one_in(draw, 2), one_in(draw, 2));
    bool is_whole = clf_tensor_elements(&image->info) && one_in(draw, 5);
    bool is_global = is_whole && one_in(draw, 2);
    Random stream, *shared = maybe_shared(draw, &stream);
    for (uint32_t i = 0; i < image->rank && !is_global; i++) {
        Slide slide = is_whole ? (Slide){image->info.shape[image->first_spatial + i], 1}
                               : next_slide(draw, image, i, shared);
        pooling->window[i] = slide.taps;
        pooling->stride[i] = slide.stride;
        pooling->dilation[i] = slide.dilation;
        pooling->pad_before[i] = slide.before;
        pooling->pad_after[i] = slide.after;
    }
    return NETWORK_LAYER(draw->network,
                         image->rank == 3 ? CLF_LAYER_POOLING_3D : CLF_LAYER_POOLING_2D, pooling,
                         image->tensor);
}

uint32_t step_pooling(Draw *draw, uint32_t x)
{
    Image image = as_image(draw, x, 5);
    return pool(draw, &image);
}

void draw_pooling(Draw *draw)
{
    clf_data_type type = one_in(draw, 4) ? draw_integer_type(draw) : draw->float_type;
    Image image = draw_image(draw, type, ONE_OF(draw, 4, 4, 5), draw_channels(draw));
    expect_with_epilogue(draw, pool(draw, &image), ACCURACY_SUM);
}

static int64_t draw_target(Draw *draw, int64_t extent)
{
    if (!extent) return 0;
    return ONE_OF(draw, extent, 2 * extent, 2 * extent, between(draw, 1, 2 * extent + 2),
                  between(draw, 1, 2 * extent + 2));
}

static uint32_t resize(Draw *draw, const Image *image)
{
    const int64_t *from = &image->info.shape[image->first_spatial];
    int64_t mode = between(draw, 0, 2);
    clf_resize_descriptor *descriptor =
        DESCRIPTOR(resize, image->layout,
                   type_is_float(image->info.type) ? one_in(draw, 2) : CLF_RESIZE_NEAREST,
                   mode == 1, mode == 2, .target_height = draw_target(draw, from[0]),
                   .target_width = draw_target(draw, from[1]));
    if (one_in(draw, 5)) descriptor->step_height = 4 / (float)between(draw, 2, 16);
    if (one_in(draw, 5)) descriptor->step_width = 4 / (float)between(draw, 2, 16);
    return NETWORK_LAYER(draw->network, CLF_LAYER_RESIZE, descriptor, image->tensor);
}

uint32_t step_resize(Draw *draw, uint32_t x)
{
    Image image = as_image(draw, x, 4);
    return resize(draw, &image);
}

void draw_resize(Draw *draw)
{
    clf_data_type type = one_in(draw, 4) ? draw_any_type(draw) : draw->float_type;
    Image image = draw_image(draw, type, 4, draw_extent(draw, 16));
    expect(draw, resize(draw, &image), ACCURACY_SUM);
}
