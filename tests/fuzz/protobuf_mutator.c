// Changes one field of a protobuf message, at any depth, and keeps the lengths around it right.
// libFuzzer's own mutations break those, so that few of its inputs get past the parser.
#include "tests/fuzz/harness.h"

#include <string.h>

size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t room);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t room, unsigned seed);

enum { WIRE_VARINT = 0, WIRE_64_BITS = 1, WIRE_BYTES = 2, WIRE_32_BITS = 5 };
enum { MAX_BYTES = 1 << 13, MAX_VARINT_BYTES = 10 };

// Offsets in the message. A field of bytes has its length from `value` to `content`.
typedef struct {
    uint64_t wire;
    size_t start, value, content, end;
} Field;

static bool read_varint(const uint8_t *data, size_t size, size_t *at, uint64_t *out_value)
{
    *out_value = 0;
    for (int shift = 0; shift < 64 && *at < size; shift += 7) {
        *out_value |= (uint64_t)(data[*at] & 0x7F) << shift;
        if (data[(*at)++] < 0x80) return true;
    }
    return false;
}

static size_t write_varint(uint8_t *to, uint64_t value)
{
    size_t size = 0;
    for (; value >= 0x80; value >>= 7) to[size++] = (uint8_t)(value | 0x80);
    to[size] = (uint8_t)value;
    return size + 1;
}

// Longer fields are likelier. False if the bytes are no message.
static bool pick_field(const uint8_t *data, size_t size, Random *random, Field *out_field)
{
    for (size_t at = 0; at < size;) {
        Field field = {.start = at};
        uint64_t tag, length = 0;
        if (!read_varint(data, size, &at, &tag) || tag < 8) return false;
        field.wire = tag & 7;
        field.value = at;
        switch (field.wire) {
        case WIRE_VARINT:
        case WIRE_BYTES:
            if (!read_varint(data, size, &at, &length)) return false;
            if (field.wire == WIRE_VARINT) length = 0;
            break;
        case WIRE_64_BITS: length = 8; break;
        case WIRE_32_BITS: length = 4; break;
        default: return false;
        }
        if (length > size - at) return false;
        field.content = at;
        field.end = at += length;
        if (random_bits(random) % field.end >= field.start) *out_field = field;
    }
    return size > 0;
}

static uint64_t new_number(Random *random)
{
    return (uint64_t)(random_one_in(random, 2) ? awkward_number(random_bits(random))
                                               : random_between(random, -2, 12));
}

// Bytes in eights may be the int64 elements of a shape or an index.
static size_t mutate_leaf(uint8_t *data, size_t size, size_t room, Random *random)
{
    uint64_t number = new_number(random);
    if (!size || size % sizeof number || random_one_in(random, 4))
        return room ? LLVMFuzzerMutate(data, size, room) : 0;
    memcpy(data + random_bits(random) % size / sizeof number * sizeof number, &number,
           sizeof number);
    return size;
}

static size_t mutate(uint8_t *data, size_t size, size_t room, Random *random)
{
    Field field = {0};
    if (random_one_in(random, 64) || !pick_field(data, size, random, &field))
        return mutate_leaf(data, size, room, random);

    uint8_t changed[2 * MAX_BYTES + MAX_VARINT_BYTES], content[MAX_BYTES];
    size_t old_size = field.end - field.start, new_size = field.value - field.start;
    size_t length = field.end - field.content;
    memcpy(changed, data + field.start, old_size);
    if (random_one_in(random, 16)) {
        memcpy(changed + old_size, changed, old_size);
        new_size = random_one_in(random, 2) ? 0 : 2 * old_size;
    } else if (field.wire == WIRE_VARINT) {
        new_size += write_varint(changed + new_size, new_number(random));
    } else if (field.wire == WIRE_BYTES) {
        memcpy(content, data + field.content, length);
        length = mutate(content, length, room - (size - length), random);
        new_size += write_varint(changed + new_size, length);
        memcpy(changed + new_size, content, length);
        new_size += length;
    } else {
        LLVMFuzzerMutate(changed + new_size, length, length);
        new_size += length;
    }
    if (size - old_size + new_size > room) return size;
    memmove(data + field.start + new_size, data + field.end, size - field.end);
    memcpy(data + field.start, changed, new_size);
    return size - old_size + new_size;
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t room, unsigned seed)
{
    if (room > MAX_BYTES) room = MAX_BYTES;
    return mutate(data, size < room ? size : room, room, &(Random){seed});
}
