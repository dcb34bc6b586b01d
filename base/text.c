#include "base/text.h"

#include <stdio.h>
#include <string.h>

// Makes room for `length` more bytes and a terminator.
static bool reserve(Text *text, size_t length)
{
    if (text->failed) return false;
    if (text->length + length < text->capacity) return true;
    size_t capacity = 2 * (text->length + length) + 32;
    char *data = arena_allocate(text->arena, capacity, 1);
    text->failed = !data;
    if (!data) return false;
    if (text->length) memcpy(data, text->data, text->length);
    text->data = data;
    text->capacity = capacity;
    return true;
}

void text_append(Text *text, const char *bytes, size_t length)
{
    if (!length || !reserve(text, length)) return;
    memcpy(text->data + text->length, bytes, length);
    text->length += length;
    text->data[text->length] = '\0';
}

void text_add(Text *text, const char *string) { text_append(text, string, strlen(string)); }

// Most prints fit the room that is left, and are formatted only once.
void text_print_list(Text *text, const char *format, va_list arguments)
{
    if (!reserve(text, 0)) return;
    va_list again;
    va_copy(again, arguments);
    size_t room = text->capacity - text->length;
    size_t length = (size_t)vsnprintf(text->data + text->length, room, format, arguments);
    if (length >= room && reserve(text, length))
        vsnprintf(text->data + text->length, length + 1, format, again);
    va_end(again);
    if (!text->failed) text->length += length;
}

void text_print(Text *text, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    text_print_list(text, format, arguments);
    va_end(arguments);
}

const char *text_string(const Text *text)
{
    if (text->failed) return NULL;
    return text->data ? text->data : "";
}

size_t utf8_length(const unsigned char *bytes)
{
    static const uint32_t smallest[] = {[2] = 0x80, [3] = 0x800, [4] = 0x10000};
    if (bytes[0] < 0x80) return 1;
    if (bytes[0] < 0xC0 || bytes[0] > 0xF4) return 0;
    size_t length = bytes[0] < 0xE0 ? 2 : bytes[0] < 0xF0 ? 3 : 4;
    uint32_t point = bytes[0] & (0x7Fu >> length);
    for (size_t i = 1; i < length; i++) {
        if ((bytes[i] & 0xC0) != 0x80) return 0;
        point = point << 6 | (bytes[i] & 0x3F);
    }
    bool surrogate = point >= 0xD800 && point <= 0xDFFF;
    return point >= smallest[length] && point <= 0x10FFFF && !surrogate ? length : 0;
}
