// A growing string in an arena. Start one as (Text){.arena = arena}. Failure is sticky.
#ifndef CLFUSE_BASE_TEXT_H
#define CLFUSE_BASE_TEXT_H

#include "base/arena.h"

#include <stdarg.h>

typedef struct {
    Arena *arena;
    char *data;
    size_t length, capacity;
    bool failed;
} Text;

void text_append(Text *text, const char *bytes, size_t length);
void text_add(Text *text, const char *string);
void text_print(Text *text, const char *format, ...) PRINTF_LIKE(2);
void text_print_list(Text *text, const char *format, va_list arguments)
    __attribute__((format(printf, 2, 0)));

// The string so far, or NULL if memory ran out. A later append may change or move it.
const char *text_string(const Text *text);

// The length of the well-formed UTF-8 character that a string starts with, or 0.
size_t utf8_length(const unsigned char *bytes);

#endif
