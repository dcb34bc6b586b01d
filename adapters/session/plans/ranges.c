#include "adapters/session/plans/ranges.h"

#include "base/numbers.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

// With these, no sum overflows.
enum { MAX_NUMBER = INT32_MAX, MAX_TERMS = 1000, MAX_NAME_BYTES = 1024 };

typedef struct {
    ShapeRanges *ranges;
    const char *text;
} RangeParser;

// False if it does not fit.
static bool strip_spaces(const char *text, char *out_text, size_t capacity)
{
    size_t length = 0;
    for (; *text && length + 1 < capacity; text++)
        if (!isspace((unsigned char)*text)) out_text[length++] = *text;
    out_text[length] = '\0';
    return !*text;
}

static RangeName *find_name(ShapeRanges *ranges, const char *name)
{
    for (size_t i = 0; i < ranges->names.count; i++)
        if (!strcmp(ranges->names.items[i].name, name)) return &ranges->names.items[i];
    return NULL;
}

static bool read_number(const char *text, int64_t *out_number)
{
    return text && read_digits(text, out_number) && *out_number <= MAX_NUMBER;
}

// Cuts the text up. It returns the first term that is neither a declared name nor, if those are
// allowed, a number; NULL if there is none.
static const char *read_sum(ShapeRanges *ranges, char *text, bool allows_numbers, RangeSum *out_sum)
{
    *out_sum = (RangeSum){0};
    for (const char *term; (term = strsep(&text, "+"));) {
        RangeSum part = {0};
        RangeName *name = find_name(ranges, term);
        if (name) {
            name->is_used = true;
            part = name->sum;
        } else if (!allows_numbers || !read_number(term, &part.number)) {
            return term;
        }
        if ((out_sum->number += part.number) > MAX_NUMBER) return term;
        for (size_t i = 0; i < ranges->count; i++)
            if ((out_sum->times[i] += part.times[i]) > MAX_TERMS) return term;
    }
    return NULL;
}

static clf_status read_range(ShapeRanges *ranges, char *text, RangeName *name, clf_error *error)
{
    int64_t numbers[] = {0, 0, 1};
    for (size_t i = 0; text; i++)
        if (i == COUNT_OF(numbers) || !read_number(strsep(&text, ":"), &numbers[i]))
            return FAIL(error, CLF_INVALID_ARGUMENT,
                        "a range is LOW:HIGH or LOW:HIGH:STEP, in whole numbers up to %d",
                        MAX_NUMBER);
    int64_t low = numbers[0], high = numbers[1], step = numbers[2];
    if (!step) return FAIL(error, CLF_INVALID_ARGUMENT, "the step must be at least 1");
    if (low > high) return FAIL(error, CLF_INVALID_ARGUMENT, "the range is empty");
    if (ranges->count == MAX_RANGES)
        return FAIL(error, CLF_INVALID_ARGUMENT, "there are more than %d ranges", MAX_RANGES);
    name->sum.times[ranges->count] = 1;
    ranges->ranges[ranges->count++] = (Range){name->name, low, step, (high - low) / step + 1};
    return CLF_OK;
}

static clf_status read_value(ShapeRanges *ranges, char *text, RangeName *name, clf_error *error)
{
    if (text[strspn(text, "-0123456789")] == ':') return read_range(ranges, text, name, error);
    const char *unknown = read_sum(ranges, strsep(&text, ":"), true, &name->sum);
    if (unknown)
        return FAIL(error, CLF_INVALID_ARGUMENT,
                    "'%.100s' is neither a whole number up to %d nor a name that comes earlier",
                    unknown, MAX_NUMBER);
    if (text && !read_number(text, &name->most))
        return FAIL(error, CLF_INVALID_ARGUMENT, "a sum's bound must be a whole number");
    return CLF_OK;
}

static clf_status parse(void *context, clf_error *error)
{
    ShapeRanges *ranges = ((RangeParser *)context)->ranges;
    const char *given = ((RangeParser *)context)->text;
    char *text = ARENA_NEW(&ranges->arena, char, strlen(given) + 1);
    strip_spaces(given, text, strlen(given) + 1);
    for (char *entry; (entry = strsep(&text, ","));) {
        char *equals = strrchr(entry, '=');
        if (!equals || equals == entry)
            return FAIL(error, CLF_INVALID_ARGUMENT, "'%.100s' is not NAME=VALUE", entry);
        *equals = '\0';
        if (find_name(ranges, entry))
            return FAIL(error, CLF_INVALID_ARGUMENT, "'%.100s' is declared twice", entry);
        RangeName name = {entry, .most = INT64_MAX};
        TRY_IN(read_value(ranges, equals + 1, &name, error), error, "'%.100s'", entry);
        ARRAY_PUSH(&ranges->arena, &ranges->names, name);
    }
    return CLF_OK;
}

clf_status shape_ranges_parse(const char *text, ShapeRanges *out_ranges, clf_error *error)
{
    *out_ranges = (ShapeRanges){0};
    return arena_run(&out_ranges->arena, parse, &(RangeParser){out_ranges, text}, error);
}

void shape_ranges_release(ShapeRanges *ranges)
{
    arena_release(&ranges->arena);
    *ranges = (ShapeRanges){0};
}

static bool look_up(ShapeRanges *ranges, const char *text, bool may_be_sum, RangeSum *out_sum)
{
    char stripped[MAX_NAME_BYTES];
    if (!text || !strip_spaces(text, stripped, sizeof stripped)) return false;
    RangeName *name = find_name(ranges, stripped);
    // A sum with a number is not taken at its word: exporters write "past + 1" for any step.
    if (!name) return may_be_sum && !read_sum(ranges, stripped, false, out_sum);
    name->is_used = true;
    *out_sum = name->sum;
    return true;
}

bool shape_ranges_of_extent(ShapeRanges *ranges, const char *tensor, uint32_t axis,
                            const char *extent, RangeSum *out_sum)
{
    char indexed[MAX_NAME_BYTES];
    bool fits = snprintf(indexed, sizeof indexed, "%s[%u]", tensor, axis) < MAX_NAME_BYTES;
    return (fits && look_up(ranges, indexed, false, out_sum)) ||
           look_up(ranges, extent, true, out_sum);
}

bool shape_ranges_of_elements(ShapeRanges *ranges, const char *tensor, RangeSum *out_sum)
{
    return look_up(ranges, tensor, false, out_sum);
}

void shape_ranges_offer(ShapeRanges *ranges, const char *tensor, uint32_t axis, const char *extent)
{
    char entry[128], *list = ranges->offered;
    if (extent && *extent)
        snprintf(entry, sizeof entry, "'%.100s'", extent);
    else
        snprintf(entry, sizeof entry, "'%.100s[%u]'", tensor, axis);
    size_t length = strlen(list);
    if (!strstr(list, entry))
        snprintf(list + length, sizeof ranges->offered - length, "%s%s", length ? ", " : "", entry);
}

clf_status shape_ranges_check_used(const ShapeRanges *ranges, clf_error *error)
{
    for (size_t i = 0; i < ranges->names.count; i++)
        if (!ranges->names.items[i].is_used)
            return FAIL(error, CLF_INVALID_ARGUMENT,
                        "the model has no open extent named '%.100s', nor such an input whose "
                        "elements decide a shape; its inputs' open extents are: %s",
                        ranges->names.items[i].name, *ranges->offered ? ranges->offered : "none");
    return CLF_OK;
}

int64_t range_sum_at(const RangeSum *sum, const int64_t *values)
{
    int64_t total = sum->number;
    for (size_t i = 0; i < MAX_RANGES; i++) total += sum->times[i] * values[i];
    return total;
}
