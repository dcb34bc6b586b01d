// Convolutions and windows in the shapes for which a kernel has a form of its own. Drawn freely, a
// case would seldom have one.
#include "host-stub/verify/families/images.h"

// Groups of a few channels, which are merged or done as windows.
void draw_narrow_groups(Draw *draw)
{
    int64_t groups = ONE_OF(draw, 2, 6, 8, 16), each = ONE_OF(draw, 2, 2, 3, 4, 4, 8, 16);
    Image image = draw_image(draw, draw->float_type, 4, groups * each);
    clf_convolution_descriptor *descriptor = DESCRIPTOR(convolution, image.layout, false, groups);
    clf_tensor_info weights = {draw->float_type, 4,
                               .shape = {groups * (one_in(draw, 4) ? 5 : each)}};
    weights.shape[image.channel] = each;
    int64_t taps = draw_taps(draw, &image, CLF_LAYER_CONVOLUTION_2D, descriptor,
                             &weights.shape[image.first_spatial]);
    uint32_t operands[] = {image.tensor, draw_weights(draw, weights, taps * each)};
    expect_with_epilogue(
        draw, network_layer(draw->network, CLF_LAYER_CONVOLUTION_2D, descriptor, operands, 2),
        ACCURACY_SUM);
}

// A convolution of an image that a kernel has stored, so that tensor cores can copy it in chunks:
// with taps that share their rows, or with channels that need a gap after them.
void draw_inner_convolution(Draw *draw)
{
    Image image = image_of(
        (clf_tensor_info){draw->float_type, 4, .shape = {is_tiny(draw) ? 1 : between(draw, 1, 3)}},
        one_in(draw, 2));
    int64_t channels = is_tiny(draw) ? 13 : ONE_OF(draw, 32, 64, 64, 96, 128, 20, 58, 75);
    clf_convolution_descriptor *descriptor = DESCRIPTOR(convolution, image.layout, true, 1);
    clf_tensor_info weights = {draw->float_type, 4,
                               .shape = {is_tiny(draw) ? 5 : ONE_OF(draw, 16, 32, 58, 64, 128)}};
    image.info.shape[image.channel] = weights.shape[image.channel] = channels;
    for (uint32_t i = 0; i < image.rank; i++) {
        int64_t taps = weights.shape[image.first_spatial + i] =
            i ? ONE_OF(draw, 2, 3, 3, 3, 5) : between(draw, 1, 3);
        image.info.shape[image.first_spatial + i] = i ? between(draw, 22, is_tiny(draw) ? 22 : 70)
                                                      : between(draw, 3, is_tiny(draw) ? 3 : 9);
        descriptor->stride[i] = i ? 1 : ONE_OF(draw, 1, 1, 2);
        descriptor->dilation[i] = i ? ONE_OF(draw, 1, 1, 2) : 1;
        descriptor->pad_before[i] = one_in(draw, 4) ? between(draw, 0, 3) : taps / 2;
        descriptor->pad_after[i] = one_in(draw, 4) ? between(draw, 0, 3) : taps / 2;
    }
    uint32_t x = draw_source(draw, image.info);
    uint32_t operands[] = {
        NETWORK_LAYER(draw->network, CLF_LAYER_ACTIVATION,
                      DESCRIPTOR(activation, CLF_ACTIVATION_ABS), x),
        draw_weights(draw, weights, clf_tensor_elements(&weights) / weights.shape[0]),
        draw_operand(draw, INFO(weights.type, weights.shape[0]))};
    expect_with_epilogue(
        draw, network_layer(draw->network, CLF_LAYER_CONVOLUTION_2D, descriptor, operands, 3),
        ACCURACY_SUM);
}

// A window whose outer taps lie in the padding for many of its outputs, or for all.
void draw_dilated(Draw *draw)
{
    bool is_depthwise = one_in(draw, 4);
    Image image = image_of((clf_tensor_info){draw->float_type, 4, .shape = {between(draw, 1, 2)}},
                           one_in(draw, 2));
    int64_t channels = is_tiny(draw) ? 32 : ONE_OF(draw, 32, 33, 64, 75, 200, 400);
    int64_t longest = is_tiny(draw) ? 3 : channels > 100 ? 6 : 13;
    clf_convolution_descriptor *descriptor =
        DESCRIPTOR(convolution, image.layout, false, is_depthwise ? channels : 1);
    clf_tensor_info weights = {draw->float_type, 4,
                               .shape = {is_depthwise ? channels : between(draw, 17, 40)}};
    image.info.shape[image.channel] = channels;
    weights.shape[image.channel] = is_depthwise ? 1 : channels;
    for (uint32_t i = 0; i < image.rank; i++) {
        int64_t extent = image.info.shape[image.first_spatial + i] = between(draw, 2, longest);
        int64_t taps = weights.shape[image.first_spatial + i] =
            between(draw, 2, is_tiny(draw) ? 2 : 4);
        descriptor->stride[i] = ONE_OF(draw, 1, 1, 2);
        descriptor->dilation[i] = ONE_OF(draw, 2, extent / 2, extent - 1, extent, 17);
        int64_t reach = (taps - 1) * descriptor->dilation[i];
        descriptor->pad_before[i] = one_in(draw, 3) ? between(draw, 0, reach) : reach / 2;
        descriptor->pad_after[i] = reach - descriptor->pad_before[i];
    }
    uint32_t operands[] = {
        draw_source(draw, image.info),
        draw_weights(draw, weights, clf_tensor_elements(&weights) / weights.shape[0])};
    expect_with_epilogue(
        draw, network_layer(draw->network, CLF_LAYER_CONVOLUTION_2D, descriptor, operands, 2),
        ACCURACY_SUM);
}

// A network's first convolution. At the size "large", tensor cores take its pixels in pairs.
void draw_stem(Draw *draw)
{
    Image image = image_of((clf_tensor_info){draw->float_type, 4, .shape = {between(draw, 1, 2)}},
                           one_in(draw, 2));
    clf_convolution_descriptor *descriptor = DESCRIPTOR(convolution, image.layout, false, 1);
    clf_tensor_info weights = {draw->float_type, 4, .shape = {between(draw, 2, 5)}};
    image.info.shape[image.channel] = weights.shape[image.channel] = ONE_OF(draw, 3, 3, 4);
    for (uint32_t i = 0; i < image.rank; i++) {
        image.info.shape[image.first_spatial + i] =
            is_tiny(draw) ? 5 : between(draw, 20, 40) + (draw->size->extent > 300 ? 350 : 0);
        weights.shape[image.first_spatial + i] = is_tiny(draw) ? 2 : ONE_OF(draw, 10, 11, 11);
        descriptor->stride[i] = 2;
        descriptor->pad_before[i] = between(draw, 0, 3);
        descriptor->pad_after[i] = between(draw, 0, 3);
    }
    uint32_t operands[] = {
        draw_source(draw, image.info),
        draw_weights(draw, weights, clf_tensor_elements(&weights) / weights.shape[0])};
    expect(draw, network_layer(draw->network, CLF_LAYER_CONVOLUTION_2D, descriptor, operands, 2),
           ACCURACY_SUM);
}

// What a CPU can do by Winograd's algorithm, if the weights are constant.
void draw_wide_convolution(Draw *draw)
{
    Image image = image_of((clf_tensor_info){draw->float_type, 4, .shape = {between(draw, 1, 2)}},
                           one_in(draw, 2));
    clf_convolution_descriptor *descriptor = DESCRIPTOR(convolution, image.layout, false, 1);
    clf_tensor_info weights = {draw->float_type, 4, .shape = {between(draw, 32, 70)}};
    int64_t channels = is_tiny(draw) ? 2 : ONE_OF(draw, 32, 33, 48, 400);
    image.info.shape[image.channel] = weights.shape[image.channel] = channels;
    for (uint32_t i = 0; i < image.rank; i++) {
        image.info.shape[image.first_spatial + i] = is_tiny(draw) ? 3 : between(draw, 11, 17);
        weights.shape[image.first_spatial + i] = 3;
        descriptor->stride[i] = 1;
        descriptor->pad_before[i] = between(draw, 0, 3);
        descriptor->pad_after[i] = between(draw, 0, 3);
    }
    uint32_t operands[] = {draw_source(draw, image.info),
                           draw_weights(draw, weights, 9 * channels)};
    expect_with_epilogue(
        draw, network_layer(draw->network, CLF_LAYER_CONVOLUTION_2D, descriptor, operands, 2),
        ACCURACY_SUM);
}

// Windows on a few planes, with lines long enough for a CPU's vectors to slide along them.
void draw_planes(Draw *draw)
{
    int64_t channels = between(draw, 1, 4), longest = min_of(draw->size->extent, 40);
    Image image = image_of(INFO(draw->float_type, 1, channels, between(draw, 1, longest / 3),
                                between(draw, longest / 4, longest)),
                           false);
    image.tensor = draw_source(draw, image.info);
    int64_t groups = channels == 4 ? ONE_OF(draw, 2, 4) : channels;
    uint32_t y = one_in(draw, 2) ? pool(draw, &image)
                                 : convolve(draw, &image, CLF_LAYER_CONVOLUTION_2D, groups);
    expect_with_epilogue(draw, y, ACCURACY_SUM);
}

// A convolution of an image whose pixels are repeated, which is done on the small one.
void draw_enlarged(Draw *draw)
{
    Image image = image_of((clf_tensor_info){draw->float_type, 4, .shape = {between(draw, 1, 2)}},
                           one_in(draw, 2));
    clf_convolution_descriptor *descriptor = DESCRIPTOR(convolution, image.layout, false, 1);
    clf_tensor_info weights = {draw->float_type, 4,
                               .shape = {draw_extent(draw, is_tiny(draw) ? 1 : 40)}};
    image.info.shape[image.channel] = weights.shape[image.channel] =
        draw_extent(draw, is_tiny(draw) ? 2 : 32);
    int64_t sides[2];
    for (uint32_t i = 0; i < image.rank; i++) {
        int64_t taps = weights.shape[image.first_spatial + i] = ONE_OF(draw, 2, 3, 3, 3, 4, 5);
        image.info.shape[image.first_spatial + i] = is_tiny(draw) ? 5 : between(draw, 16, 19);
        sides[i] = image.info.shape[image.first_spatial + i] * ONE_OF(draw, 1, 2, 2, 2, 2, 4);
        descriptor->stride[i] = 1;
        descriptor->pad_before[i] = one_in(draw, 3) ? between(draw, 0, taps) : taps / 2;
        descriptor->pad_after[i] = one_in(draw, 3) ? between(draw, 0, taps) : taps / 2;
    }
    clf_resize_descriptor *resize = DESCRIPTOR(resize, image.layout, CLF_RESIZE_NEAREST,
                                               .target_height = sides[0], .target_width = sides[1]);
    Tensor values = draw_values(draw, weights, -0.1, 0.1);
    uint32_t operands[] = {
        NETWORK_LAYER(draw->network, CLF_LAYER_RESIZE, resize, draw_source(draw, image.info)),
        network_constant(draw->network, values)};
    expect_with_epilogue(
        draw, network_layer(draw->network, CLF_LAYER_CONVOLUTION_2D, descriptor, operands, 2),
        ACCURACY_CHAIN);
}

// A matrix product whose rows are the image's pixels, as in a vision transformer.
static uint32_t project_pixels(Draw *draw, const Image *image)
{
    clf_tensor_info info = image->info;
    int64_t channels = info.shape[image->channel];
    clf_tensor_info matrix = INFO(info.type, clf_tensor_elements(&info) / channels, channels);
    uint32_t x = network_to_shape(draw->network, CLF_LAYER_RESHAPE, image->tensor, matrix);
    info.shape[image->channel] = draw_extent(draw, 2 * channels);
    return network_to_shape(draw->network, CLF_LAYER_RESHAPE,
                            project(draw, x, info.shape[image->channel]), info);
}

// The product's sums wrap to bytes, which unlike rounding is the same on every backend.
static void draw_window_of_bytes(Draw *draw)
{
    draw->quantises = true;
    Image image =
        draw_image(draw, CLF_TYPE_INT32, 4, draw_extent(draw, draw->size->extent / 4) + 1);
    clf_data_type type = ONE_OF(draw, CLF_TYPE_INT8, CLF_TYPE_UINT8);
    image.tensor =
        network_cast(draw->network, convolve(draw, &image, CLF_LAYER_CONVOLUTION_2D, 1), type);
    image.info = info_of(draw, image.tensor);
    if (one_in(draw, 3)) {
        expect(draw, pool(draw, &image), ACCURACY_EXACT);
        return;
    }
    uint32_t scale =
        as_operand(draw, draw_values(draw, (clf_tensor_info){CLF_TYPE_FLOAT32}, 0.005, 0.01));
    image.tensor = NETWORK_LAYER(draw->network, CLF_LAYER_DEQUANTIZE, DESCRIPTOR(axis, 0),
                                 image.tensor, scale, draw_operand(draw, (clf_tensor_info){type}));
    image.info = info_of(draw, image.tensor);
    expect(draw, convolve(draw, &image, CLF_LAYER_CONVOLUTION_2D, image.info.shape[image.channel]),
           ACCURACY_SUM);
}

// A pooling or a depthwise convolution after a product, which a GPU may run in that one's kernel.
void draw_product_window(Draw *draw)
{
    if (draw->number % 4 == 3) {
        draw_window_of_bytes(draw);
        return;
    }
    Image image = draw_image(draw, draw->float_type, one_in(draw, 6) ? 5 : 4,
                             draw_extent(draw, draw->size->extent / 4) + 1);
    bool is_matrix = image.channel > 1 && !draw->resizes && one_in(draw, 3);
    uint32_t x = is_matrix ? project_pixels(draw, &image)
                           : convolve(draw, &image, CLF_LAYER_CONVOLUTION_2D, 1);
    if (one_in(draw, 4)) x = combine(draw, x, draw_input(draw, info_of(draw, x)));
    image.tensor = one_in(draw, 2) ? step_activation(draw, x) : x;
    image.info = info_of(draw, image.tensor);
    x = one_in(draw, 3)
            ? pool(draw, &image)
            : convolve(draw, &image, CLF_LAYER_CONVOLUTION_2D, image.info.shape[image.channel]);
    if (one_in(draw, 4)) x = combine(draw, x, draw_input(draw, info_of(draw, x)));
    expect_with_epilogue(draw, x, ACCURACY_CHAIN);
}
