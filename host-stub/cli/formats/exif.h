// Cameras store a picture as the sensor saw it, with a tag that says how to turn it upright.
#ifndef CLFUSE_HOST_CLI_FORMATS_EXIF_H
#define CLFUSE_HOST_CLI_FORMATS_EXIF_H

#include "host-stub/cli/formats/files.h"

#define JPEG_MAGIC "\xFF\xD8\xFF"

// The orientation of a JPEG or PNG file of under 2 GiB, from 1 to 8: that in its Exif data, or else
// that in its XMP, as in Pillow. It is 1, upright, if there is no valid tag.
unsigned exif_orientation(Bytes file);

#endif
