#include "host-stub/cli/output/json.h"

#include <inttypes.h>
#include <math.h>

static void write_quoted(Text *text, const char *string)
{
    text_append(text, "\"", 1);
    for (const unsigned char *at = (const unsigned char *)string; *at;) {
        size_t length = utf8_length(at);
        if (*at == '"' || *at == '\\')
            text_print(text, "\\%c", *at);
        else if (*at < ' ' || !length)
            text_print(text, "\\u%04x", length ? *at : 0xFFFDu);
        else
            text_append(text, (const char *)at, length);
        at += length ? length : 1;
    }
    text_append(text, "\"", 1);
}

static Text *begin_value(Json *json, const char *key)
{
    if (json->needs_comma) text_print(&json->text, ", ");
    if (key) {
        write_quoted(&json->text, key);
        text_print(&json->text, ": ");
    }
    json->needs_comma = true;
    return &json->text;
}

static void open_bracket(Json *json, const char *key, char bracket)
{
    text_append(begin_value(json, key), &bracket, 1);
    json->needs_comma = false;
}

static void close_bracket(Json *json, char bracket)
{
    text_append(&json->text, &bracket, 1);
    json->needs_comma = true;
}

void json_begin_object(Json *json, const char *key) { open_bracket(json, key, '{'); }
void json_end_object(Json *json) { close_bracket(json, '}'); }
void json_begin_array(Json *json, const char *key) { open_bracket(json, key, '['); }
void json_end_array(Json *json) { close_bracket(json, ']'); }

void json_string(Json *json, const char *key, const char *value)
{
    Text *text = begin_value(json, key);
    if (value)
        write_quoted(text, value);
    else
        text_print(text, "null");
}

void json_integer(Json *json, const char *key, int64_t value)
{
    text_print(begin_value(json, key), "%" PRId64, value);
}

void json_real(Json *json, const char *key, double value)
{
    if (isfinite(value))
        text_print(begin_value(json, key), "%.9g", value);
    else
        json_string(json, key, NULL);
}

void json_bool(Json *json, const char *key, bool value)
{
    text_print(begin_value(json, key), "%s", value ? "true" : "false");
}

Json json_start(Arena *arena)
{
    Json json = {.text = {.arena = arena}};
    json_begin_object(&json, NULL);
    return json;
}

clf_status json_write(Json *json, FILE *file, clf_error *error)
{
    json_end_object(json);
    if (json->text.failed) return FAIL_OUT_OF_MEMORY(error);
    fprintf(file, "%s\n", text_string(&json->text));
    return CLF_OK;
}
