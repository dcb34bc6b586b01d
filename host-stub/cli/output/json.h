// Writes one JSON object into an arena, so that a command that fails halfway prints none of it.
//
// A value takes a key inside an object, and NULL inside an array. Failure is sticky.
#ifndef CLFUSE_HOST_CLI_OUTPUT_JSON_H
#define CLFUSE_HOST_CLI_OUTPUT_JSON_H

#include "base/text.h"

#include <stdio.h>

typedef struct {
    Text text;
    bool needs_comma;
} Json;

// Opens the outermost object, which json_write closes.
Json json_start(Arena *arena);
clf_status json_write(Json *json, FILE *file, clf_error *error);

void json_begin_object(Json *json, const char *key);
void json_end_object(Json *json);
void json_begin_array(Json *json, const char *key);
void json_end_array(Json *json);

// Bytes that are not UTF-8 become U+FFFD. NULL, infinities and NaN become null.
void json_string(Json *json, const char *key, const char *value);
void json_integer(Json *json, const char *key, int64_t value);
void json_real(Json *json, const char *key, double value);
void json_bool(Json *json, const char *key, bool value);

#endif
