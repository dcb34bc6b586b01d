// libexif reads the Exif data. Finding it is done here: libexif knows neither PNG nor XMP, and
// stb_image skips metadata.
#include "host-stub/cli/formats/exif.h"

#include <ctype.h>
#include <libexif/exif-data.h>
#include <stb_image.h>
#include <string.h>

// What a file's two kinds of metadata say. Each is 0 until it is found.
typedef struct {
    unsigned exif, xmp;
} Orientations;

// As much of it as there is.
static Bytes part_of(Bytes bytes, size_t offset, size_t size)
{
    if (offset > bytes.size) offset = bytes.size;
    return (Bytes){bytes.data + offset, size < bytes.size - offset ? size : bytes.size - offset};
}

// What follows the first zero byte, or else nothing.
static Bytes after_string(Bytes bytes)
{
    return part_of(bytes, strnlen((const char *)bytes.data, bytes.size) + 1, SIZE_MAX);
}

// Big-endian; 0 if it lies past the end.
static size_t number_at(Bytes bytes, size_t offset, size_t size)
{
    if (offset > bytes.size || size > bytes.size - offset) return 0;
    size_t value = 0;
    for (size_t i = 0; i < size; i++) value = value << 8 | bytes.data[offset + i];
    return value;
}

static void note(unsigned *orientation, size_t value)
{
    if (!*orientation && value >= 1 && value <= 8) *orientation = (unsigned)value;
}

// libexif wants the prefix that JPEG has and PNG mostly lacks, and reads at most 64 KiB.
static void read_exif(Bytes data, Orientations *found)
{
    static const char prefix[6] = "Exif";
    unsigned char block[1 << 16];
    size_t skipped = bytes_start_with(data, prefix) ? sizeof prefix : 0;
    data = part_of(data, skipped, sizeof block - sizeof prefix);
    memcpy(mempcpy(block, prefix, sizeof prefix), data.data, data.size);
    ExifData *exif = exif_data_new_from_data(block, (unsigned)(sizeof prefix + data.size));
    if (!exif) return;
    const ExifEntry *tag = exif_content_get_entry(exif->ifd[EXIF_IFD_0], EXIF_TAG_ORIENTATION);
    if (tag && tag->format == EXIF_FORMAT_SHORT)
        note(&found->exif, exif_get_short(tag->data, exif_data_get_byte_order(exif)));
    exif_data_unref(exif);
}

// The tag is an attribute or an element of XML.
static void read_xmp(Bytes xml, Orientations *found)
{
    static const char tag[] = "tiff:Orientation";
    const unsigned char *at = memmem(xml.data, xml.size, tag, strlen(tag));
    if (!at) return;
    size_t end = (size_t)(at - xml.data) + strlen(tag);
    bool is_attribute = number_at(xml, end, 1) == '=';
    note(&found->xmp, number_at(xml, end + 1 + is_attribute, 1) - '0');
}

// A segment is 0xFF, a marker, and a length that counts its own two bytes. Decoders skip whatever
// lies between segments. Returns whether a scan comes before any Huffman table.
static bool read_jpeg(Bytes file, Orientations *found)
{
    enum { FILL = 0xFF, APP1 = 0xE1, HUFFMAN_TABLES = 0xC4, START_OF_SCAN = 0xDA };
    bool has_tables = false;
    for (size_t at = 2; at < file.size; at++) {
        size_t marker = number_at(file, at + 1, 1), length = number_at(file, at + 2, 2);
        if (file.data[at] != FILL || marker == FILL || !marker) continue;
        if (marker == START_OF_SCAN) return !has_tables;
        has_tables |= marker == HUFFMAN_TABLES;
        Bytes body = part_of(part_of(file, at + 2, length), 2, SIZE_MAX);
        if (marker == APP1) (bytes_start_with(body, "Exif") ? read_exif : read_xmp)(body, found);
        at += 1 + length;
    }
    return false;
}

// Twice the 64 KiB that Exif data may take, as hexadecimal lines, and room to spare.
enum { TEXT_LIMIT = 1 << 18 };

// ImageMagick's form, which GIMP and darktable write too: a name and a length, each on a line, and
// then the data in hexadecimal.
static void read_raw_profile(Bytes text, Orientations *found)
{
    unsigned char data[TEXT_LIMIT / 2];
    size_t digits = 0, lines = 0;
    for (size_t i = 0; i < text.size && digits < TEXT_LIMIT; i++) {
        int letter = tolower(text.data[i]);
        lines += letter == '\n';
        if (lines < 3 || !isxdigit(letter)) continue;
        int value = isdigit(letter) ? letter - '0' : letter - 'a' + 10;
        data[digits / 2] = (unsigned char)(digits % 2 ? data[digits / 2] + value : value * 16);
        digits++;
    }
    read_exif((Bytes){data, digits / 2}, found);
}

// A keyword and a zero come first. zTXt then has a byte for its method of compression. iTXt has one
// that says whether it is compressed, one for the method, and two strings for its language.
static void read_png_text(Bytes type, Bytes body, Orientations *found)
{
    bool is_xmp = bytes_start_with(body, "XML:com.adobe.xmp");
    if (!is_xmp && !bytes_start_with(body, "Raw profile type exif") &&
        !bytes_start_with(body, "Raw profile type APP1"))
        return;
    Bytes text = after_string(body);
    bool is_compressed = bytes_start_with(type, "zTXt");
    if (is_compressed) text = part_of(text, 1, SIZE_MAX);
    if (bytes_start_with(type, "iTXt")) {
        is_compressed = number_at(text, 0, 1);
        text = after_string(after_string(part_of(text, 2, SIZE_MAX)));
    }
    unsigned char inflated[TEXT_LIMIT];
    if (is_compressed) {
        int size = stbi_zlib_decode_buffer((char *)inflated, TEXT_LIMIT, (const char *)text.data,
                                           (int)text.size);
        text = (Bytes){inflated, size < 0 ? 0 : (size_t)size};
    }
    (is_xmp ? read_xmp : read_raw_profile)(text, found);
}

// A chunk is a length, a type, a body and a checksum. Metadata may come after the pixels.
static void read_png(Bytes file, Orientations *found)
{
    enum { SIGNATURE_BYTES = 8, FRAME_BYTES = 12 };
    for (size_t at = SIGNATURE_BYTES; at < file.size;) {
        Bytes type = part_of(file, at + 4, 4);
        Bytes body = part_of(file, at + 8, number_at(file, at, 4));
        if (bytes_start_with(type, "IEND")) break;
        if (bytes_start_with(type, "eXIf")) read_exif(body, found);
        if (bytes_start_with(type, "tEXt") || bytes_start_with(type, "zTXt") ||
            bytes_start_with(type, "iTXt"))
            read_png_text(type, body, found);
        at += FRAME_BYTES + body.size;
    }
}

ImageMetadata image_metadata(Bytes file)
{
    Orientations found = {0};
    bool is_jpeg = bytes_start_with(file, JPEG_MAGIC);
    bool lacks_tables = is_jpeg && read_jpeg(file, &found);
    if (!is_jpeg) read_png(file, &found);
    return (ImageMetadata){found.exif ? found.exif : found.xmp ? found.xmp : 1, lacks_tables};
}
