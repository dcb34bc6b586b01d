#include "opencl/tune/measurement.h"

#include "base/numbers.h"
#include "opencl/target/schedules.h"

#include <inttypes.h>
#include <string.h>

typedef struct {
    const char *name;
    size_t offset, size;
    int64_t absent;                 // what a line without the field means
    const char *(*word)(int value); // NULL for a number
    int word_count;
    bool is_optional; // written only if it is set, so that the first release can use the line
} RecordField;

static const char *schedule_word(int value) { return schedule_name((Schedule)value); }
static const char *atom_word(int value) { return atom_name((AtomKind)value); }

#define MEMBER(path) offsetof(Measurement, path), sizeof((Measurement){0}.path)

// Users' files hold these names, so none may change. A new field's `absent` is the value that
// gives the kernels from before it.
static const RecordField fields[] = {
    {"schedule", MEMBER(schedule), .word = schedule_word, .word_count = SCHEDULE_COUNT},
    {"batch", MEMBER(problem.batch), 1},
    {"rows", MEMBER(problem.rows)},
    {"columns", MEMBER(problem.columns)},
    {"depth", MEMBER(problem.depth)},
    {"longest_depth", MEMBER(problem.longest_depth)},
    {"run", MEMBER(problem.run)},
    {"operand_type", MEMBER(problem.operand_type)},
    {"left_gathered", MEMBER(problem.is_gathered[0])},
    {"right_gathered", MEMBER(problem.is_gathered[1])},
    {"masked", MEMBER(problem.is_masked)},
    {"result_bytes", MEMBER(problem.result_bytes)},
    {"epilogue_work", MEMBER(problem.epilogue_work)},
    {"atom", MEMBER(tiling.atom), .word = atom_word, .word_count = ATOM_COUNT},
    {"tile_rows", MEMBER(tiling.rows)},
    {"tile_columns", MEMBER(tiling.columns)},
    {"tile_depth", MEMBER(tiling.depth)},
    {"unit_rows", MEMBER(tiling.unit_rows)},
    {"unit_columns", MEMBER(tiling.unit_columns)},
    {"stages", MEMBER(tiling.stages), 1},
    {"slices", MEMBER(tiling.slices), 1},
    {"split", MEMBER(tiling.split), 1},
    {"persistent", MEMBER(tiling.persistent)},
    {"right_type", MEMBER(problem.right_type), .is_optional = true},
    {"sum_type", MEMBER(problem.sum_type), .is_optional = true},
    {"statistics", MEMBER(problem.has_statistics), .is_optional = true},
    {"row_results", MEMBER(problem.row_results), .is_optional = true},
    {"right_bits", MEMBER(problem.right_bits), .is_optional = true},
    {"round_left", MEMBER(problem.may_round_left), .is_optional = true},
    {"window_span", MEMBER(problem.window.span), .is_optional = true},
    {"window_outputs", MEMBER(problem.window.outputs), .is_optional = true},
    {"streamed", MEMBER(tiling.streamed), .is_optional = true},
    {"swapped", MEMBER(tiling.swapped), .is_optional = true},
    {"taps", MEMBER(tiling.taps), .is_optional = true},
};

_Static_assert(COUNT_OF(fields) == COUNT_OF((MeasurementKey){0}.values),
               "each member of Problem and Tiling needs a field");

static int64_t field_get(const RecordField *field, const Measurement *measurement)
{
    const void *member = (const char *)measurement + field->offset;
    if (field->size == sizeof(bool)) return *(const bool *)member;
    return field->size == sizeof(int) ? *(const int *)member : *(const int64_t *)member;
}

// False if the value does not fit.
static bool field_set(const RecordField *field, Measurement *measurement, int64_t value)
{
    void *member = (char *)measurement + field->offset;
    if (field->size == sizeof(bool))
        *(bool *)member = value;
    else if (field->size == sizeof(int))
        *(int *)member = (int)value;
    else
        *(int64_t *)member = value;
    return field_get(field, measurement) == value;
}

MeasurementKey measurement_key(const Measurement *measurement)
{
    MeasurementKey key;
    for (size_t i = 0; i < COUNT_OF(fields); i++)
        key.values[i] = field_get(&fields[i], measurement);
    return key;
}

bool problems_equal(const Problem *a, const Problem *b)
{
    MeasurementKey first = measurement_key(&(Measurement){.problem = *a}),
                   second = measurement_key(&(Measurement){.problem = *b});
    return !memcmp(&first, &second, sizeof first) && a->taps == b->taps;
}

void measurement_print(Text *text, const char *device, const Measurement *measurement)
{
    text_print(text, "device=%s", device);
    for (const RecordField *field = fields; field < fields + COUNT_OF(fields); field++) {
        int64_t value = field_get(field, measurement);
        if (field->word)
            text_print(text, "\t%s=%s", field->name, field->word((int)value));
        else if (value || !field->is_optional)
            text_print(text, "\t%s=%" PRId64, field->name, value);
    }
    if (measurement->nanoseconds < 0)
        text_print(text, "\tnanoseconds=%s\n",
                   measurement->nanoseconds == CHOSEN ? "chosen" : "rejected");
    else
        text_print(text, "\tnanoseconds=%" PRId64 "\n", measurement->nanoseconds);
}

typedef struct {
    const char *device;
    Measurement measurement;
    size_t next_field; // where the search for a name starts, since they mostly come in order
    bool has_unknown;
} Line;

static bool read_field(Line *line, const RecordField *field, const char *text)
{
    int64_t value = 0;
    if (!field->word)
        return read_digits(text, &value) && field_set(field, &line->measurement, value);
    while (value < field->word_count && strcmp(text, field->word((int)value)) != 0) value++;
    line->has_unknown |= value == field->word_count;
    return field_set(field, &line->measurement, value);
}

static bool read_pair(Line *line, const char *name, const char *text)
{
    if (!strcmp(name, "device")) {
        line->device = text;
        return true;
    }
    if (!strcmp(name, "nanoseconds")) {
        bool is_chosen = !strcmp(text, "chosen");
        line->measurement.nanoseconds = is_chosen ? CHOSEN : REJECTED;
        return is_chosen || !strcmp(text, "rejected") ||
               read_digits(text, &line->measurement.nanoseconds);
    }
    for (size_t tried = 0; tried < COUNT_OF(fields); tried++) {
        const RecordField *field = &fields[line->next_field++ % COUNT_OF(fields)];
        if (!strcmp(name, field->name)) return read_field(line, field, text);
    }
    line->has_unknown = true;
    return true;
}

clf_status measurement_parse(char *line, const char **out_device, Measurement *out_measurement,
                             clf_error *error)
{
    Line read = {.measurement.nanoseconds = NOT_MEASURED};
    for (size_t i = 0; i < COUNT_OF(fields); i++)
        field_set(&fields[i], &read.measurement, fields[i].absent);
    for (char *text; (text = strsep(&line, "\t"));) {
        const char *name = strsep(&text, "=");
        if (!text) return FAIL(error, CLF_INVALID_ARGUMENT, "'%.40s' is not NAME=VALUE", name);
        if (!read_pair(&read, name, text))
            return FAIL(error, CLF_INVALID_ARGUMENT, "'%.40s' is not valid for %s", text, name);
    }
    if (!read.device || read.measurement.nanoseconds == NOT_MEASURED)
        return FAIL(error, CLF_INVALID_ARGUMENT, "it has no %s",
                    read.device ? "nanoseconds" : "device");
    *out_device = read.device;
    *out_measurement = read.measurement;
    return read.has_unknown ? CLF_UNSUPPORTED : CLF_OK;
}
