// Cameras store a picture as the sensor saw it, with a tag that says how to turn it upright.
#ifndef CLFUSE_HOST_CLI_FORMATS_EXIF_H
#define CLFUSE_HOST_CLI_FORMATS_EXIF_H

#include "host-stub/cli/formats/files.h"

#define JPEG_MAGIC "\xFF\xD8\xFF"

typedef struct {
    unsigned orientation; // 1 to 8: that in the Exif data, or else in the XMP, or else 1, upright
    bool lacks_tables;    // a JPEG's first scan has no Huffman table before it
} ImageMetadata;

// Of a JPEG or PNG file of under 2 GiB.
ImageMetadata image_metadata(Bytes file);

#endif
