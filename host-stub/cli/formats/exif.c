// No library reads all of this: libexif knows only JPEG, and stb_image skips metadata.
#include "host-stub/cli/formats/exif.h"

#include <ctype.h>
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

// 0 if it lies past the end.
static size_t number_at(Bytes bytes, size_t offset, size_t size, bool big_endian)
{
    if (offset > bytes.size || size > bytes.size - offset) return 0;
    size_t value = 0;
    for (size_t i = 0; i < size; i++)
        value = value << 8 | bytes.data[offset + (big_endian ? i : size - 1 - i)];
    return value;
}

static void note(unsigned *orientation, size_t value)
{
    if (!*orientation && value >= 1 && value <= 8) *orientation = (unsigned)value;
}

// Exif data is a TIFF file, whose first directory holds the tag. It may follow "Exif" and two
// zeros.
static void read_exif(Bytes tiff, Orientations *found)
{
    enum { TAG_ORIENTATION = 0x112, TYPE_LONG = 4, ENTRY_BYTES = 12 };
    if (bytes_start_with(tiff, "Exif")) tiff = part_of(tiff, 6, SIZE_MAX);
    bool big_endian = bytes_start_with(tiff, "MM");
    size_t directory = number_at(tiff, 4, 4, big_endian);
    size_t entry_count = number_at(tiff, directory, 2, big_endian);
    for (size_t i = 0, entry = directory + 2; i < entry_count && entry < tiff.size;
         i++, entry += ENTRY_BYTES) {
        size_t size = number_at(tiff, entry + 2, 2, big_endian) == TYPE_LONG ? 4 : 2;
        if (number_at(tiff, entry, 2, big_endian) == TAG_ORIENTATION)
            note(&found->exif, number_at(tiff, entry + 8, size, big_endian));
    }
}

// The tag is an attribute or an element of XML.
static void read_xmp(Bytes xml, Orientations *found)
{
    static const char tag[] = "tiff:Orientation";
    const unsigned char *at = memmem(xml.data, xml.size, tag, strlen(tag));
    if (!at) return;
    size_t end = (size_t)(at - xml.data) + strlen(tag);
    bool is_attribute = number_at(xml, end, 1, true) == '=';
    note(&found->xmp, number_at(xml, end + 1 + is_attribute, 1, true) - '0');
}

// A segment is 0xFF, a marker, and a length that counts its own two bytes. Decoders skip whatever
// lies between segments. Returns whether a scan comes before any Huffman table.
static bool read_jpeg(Bytes file, Orientations *found)
{
    enum { FILL = 0xFF, APP1 = 0xE1, HUFFMAN_TABLES = 0xC4, START_OF_SCAN = 0xDA };
    bool has_tables = false;
    for (size_t at = 2; at < file.size; at++) {
        size_t marker = number_at(file, at + 1, 1, true), length = number_at(file, at + 2, 2, true);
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
        is_compressed = number_at(text, 0, 1, true);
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
        Bytes body = part_of(file, at + 8, number_at(file, at, 4, true));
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
