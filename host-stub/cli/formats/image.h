// Turns a PNG or JPEG file into a model's input: upright, scaled, cropped about its centre and
// normalised.
#ifndef CLFUSE_HOST_CLI_FORMATS_IMAGE_H
#define CLFUSE_HOST_CLI_FORMATS_IMAGE_H

#include "host-stub/cli/formats/files.h"
#include "host-stub/tensors/tensor.h"

enum { IMAGE_SIDE_LIMIT = 1 << 15 };

typedef struct {
    int64_t resize; // the shorter side; 0 scales the picture until it just covers the crop
    int64_t crop;   // the height and width, where the model leaves them open; 0 keeps all
    double mean[3], deviation[3]; // of values from 0 to 1
} ImageOptions;

bool is_image(Bytes file);

// `wanted` is the model's input, whose extents may be unknown. It has one or three channels, before
// or after its height and width. A uint8 input takes pixels from 0 to 255.
clf_status image_to_tensor(Bytes file, const clf_tensor_info *wanted, const ImageOptions *options,
                           Arena *arena, HostTensor *out_tensor, clf_error *error);

#endif
