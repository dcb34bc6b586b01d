// What the families of images share.
#ifndef CLFUSE_HOST_VERIFY_FAMILIES_IMAGES_H
#define CLFUSE_HOST_VERIFY_FAMILIES_IMAGES_H

#include "host-stub/verify/families/families.h"

typedef struct {
    uint32_t tensor;
    clf_tensor_info info;
    clf_data_layout layout;
    uint32_t rank, first_spatial, channel;
} Image;

// It has no tensor yet.
Image image_of(clf_tensor_info info, bool channels_last);
Image draw_image(Draw *draw, clf_data_type type, uint32_t rank, int64_t channels);

// Fills the descriptor's and the weights' spatial parts, and returns the number of taps.
int64_t draw_taps(Draw *draw, const Image *image, clf_layer_type type,
                  clf_convolution_descriptor *descriptor, int64_t *window);
// `groups` divides the image's channels.
uint32_t convolve(Draw *draw, const Image *image, clf_layer_type type, int64_t groups);
uint32_t pool(Draw *draw, const Image *image);

#endif
