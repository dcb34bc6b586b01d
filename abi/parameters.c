// Prints a descriptor's fields, as the tables in rules/fields.c describe them.
#include "abi/rules/layer_types.h"
#include "base/numbers.h"

#include <clfuse/parameters.h>
#include <clfuse/rules.h>

#include <math.h>
#include <stdio.h>
#include <string.h>

// The longest value is a list of int64_t for each axis.
enum { VALUE_BYTES = CLF_MAX_RANK * 21 + 3, DECIMALS = 6 };

typedef struct {
    int64_t items[CLF_MAX_RANK];
    uint32_t count;
} Numbers;

// printf writes the locale's decimal separator, which may even be several bytes.
static void print_float(float number, char *value)
{
    size_t length = (size_t)snprintf(value, VALUE_BYTES, "%.*f", DECIMALS, number);
    if (!isfinite(number)) return;
    size_t whole = strspn(value, "-0123456789");
    value[whole] = '.';
    memmove(value + whole + 1, value + length - DECIMALS, DECIMALS + 1);
}

static void add_number(Numbers *numbers, int64_t number)
{
    numbers->items[numbers->count++] = number;
}

// Top, left, bottom, right, front, back.
static Numbers read_padding(const uint32_t *before, uint32_t spatial_rank)
{
    const uint32_t *after = before + CLF_MAX_SPATIAL_RANK;
    uint32_t height = spatial_rank - 2, width = spatial_rank - 1;
    return (Numbers){
        {before[height], before[width], after[height], after[width], before[0], after[0]},
        2 * spatial_rank};
}

static Numbers read_numbers(FieldKind kind, const void *address, uint32_t rank,
                            uint32_t spatial_rank)
{
    const uint32_t *words = address;
    Numbers numbers = {0};
    switch (kind) {
    case FIELD_PADDING: return read_padding(words, spatial_rank);
    case FIELD_AXIS: return (Numbers){{*(const int32_t *)address}, 1};
    case FIELD_EXTENT: return (Numbers){{*(const int64_t *)address}, 1};
    case FIELD_SPATIAL:
        for (uint32_t axis = spatial_rank; axis--;) add_number(&numbers, words[axis]);
        return numbers;
    case FIELD_AXES:
        for (uint32_t axis = 0; axis < CLF_MAX_RANK; axis++)
            if (*words >> axis & 1) add_number(&numbers, axis);
        return numbers;
    case FIELD_PERMUTATION:
    case FIELD_SYMBOLS:
        for (uint32_t axis = 0; axis < rank; axis++) add_number(&numbers, words[axis]);
        return numbers;
    case FIELD_PER_AXIS:
        for (uint32_t axis = 0; axis < rank; axis++)
            add_number(&numbers, ((const int64_t *)address)[axis]);
        return numbers;
    case FIELD_SHAPE: {
        const clf_shape_descriptor *target = address;
        for (uint32_t axis = 0; axis < min_of(target->rank, CLF_MAX_RANK); axis++)
            add_number(&numbers, target->shape[axis]);
        return numbers;
    }
    default: return (Numbers){{*words}, 1};
    }
}

static void print_numbers(FieldKind kind, Numbers numbers, char *value)
{
    bool scalar = kind == FIELD_COUNT || kind == FIELD_AXIS || kind == FIELD_EXTENT;
    bool tuple = kind == FIELD_SPATIAL || kind == FIELD_PADDING;
    int length = snprintf(value, VALUE_BYTES, "%s", scalar ? "" : tuple ? "(" : "[");
    for (uint32_t i = 0; i < numbers.count; i++)
        length += snprintf(value + length, VALUE_BYTES - length, "%s%" PRId64, i ? "," : "",
                           numbers.items[i]);
    snprintf(value + length, VALUE_BYTES - length, "%s", scalar ? "" : tuple ? ")" : "]");
}

// Every field that is quiet by default is made of 32-bit words.
static bool holds_default(const Field *field, const void *address)
{
    uint32_t words[CLF_MAX_RANK];
    size_t count = field->kind == FIELD_SPATIAL   ? CLF_MAX_SPATIAL_RANK
                   : field->kind == FIELD_SYMBOLS ? CLF_MAX_RANK
                                                  : 1;
    memcpy(words, address, count * sizeof *words);
    for (size_t i = 0; i < count; i++)
        if (words[i] != field->zero_means_one) return false;
    return true;
}

static uint32_t spatial_rank_in(const Field *fields, const clf_descriptor *descriptor)
{
    if (fields == convolution_fields) return spatial_rank_of(descriptor->convolution.layout);
    return fields == pooling_fields ? spatial_rank_of(descriptor->pooling.layout) : 2;
}

clf_status clf_visit_parameters(clf_layer_type type, const void *descriptor, uint32_t rank,
                                clf_parameter_visitor visit, void *user, clf_error *error)
{
    const LayerType *known;
    clf_descriptor read;
    TRY(find_layer_type(type, &known, error));
    TRY(clf_read_descriptor(type, descriptor, &read, error));
    if (rank > CLF_MAX_RANK)
        return MALFORMED(error, "rank %u is above the limit of %d", rank, CLF_MAX_RANK);
    uint32_t spatial_rank = spatial_rank_in(known->fields, &read);
    for (const Field *field = known->fields; field && field->key; field++) {
        const void *address = field_address(field, &read);
        if (field->quiet_by_default && holds_default(field, address)) continue;
        char value[VALUE_BYTES];
        if (field->kind == FIELD_CHOICE)
            snprintf(value, sizeof value, "%s", field->choices[*(const uint32_t *)address]);
        else if (field->kind == FIELD_FLOAT || field->kind == FIELD_BOUND)
            print_float(*(const float *)address, value);
        else
            print_numbers(field->kind, read_numbers(field->kind, address, rank, spatial_rank),
                          value);
        visit(user, spatial_rank == 3 && field->key_3d ? field->key_3d : field->key, value);
    }
    return CLF_OK;
}
