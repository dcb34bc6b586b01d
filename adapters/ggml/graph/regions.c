#include "adapters/ggml/graph/regions.h"

#include "base/numbers.h"

#include <stdlib.h>

// The bytes of its root from a tensor's first to its last.
typedef struct {
    size_t start, end;
    int32_t tensor;
} Reach;

static int compare_starts(const void *left, const void *right)
{
    const Reach *a = left, *b = right;
    return a->start != b->start ? (a->start > b->start) - (a->start < b->start)
                                : a->tensor - b->tensor;
}

// Adds the root's bytes from `start` to `end` as a root of their own, with one axis.
static int32_t add_region(Reading *reading, int32_t root, size_t start, size_t end)
{
    int32_t index = (int32_t)reading->count++;
    const struct ggml_tensor *original = reading->places[root].tensor;
    reading->tensors[index] =
        (TensorRecord){.type = original->type, .root = index, .is_input = true};
    reading->names[index] = reading->names[root];
    reading->places[index] = (Place){original, start, end - start};
    Encoding encoding = encoding_of(original->type);
    int64_t *sizes = sizes_of(reading, index);
    for (int axis = 0; axis < GGML_MAX_DIMS; axis++) sizes[EXTENTS + axis] = 1;
    sizes[EXTENTS] = (int64_t)((end - start) / original->nb[0]) *
                     (encoding.has_blocks ? clf_block_format_size(encoding.format).elements : 1);
    sizes[STRIDES] = sizes_of(reading, root)[STRIDES];
    return index;
}

// Each region runs on to the next, so that it keeps its size while a cache fills.
static void cut_root(Reading *reading, int32_t root, Reach *reaches, size_t count)
{
    TensorRecord *tensors = reading->tensors;
    size_t cell = clf_data_type_size(encoding_of(tensors[root].type).cell);
    if (!cell) return;
    qsort(reaches, count, sizeof *reaches, compare_starts);
    for (size_t first = 0, next; first < count; first = next) {
        size_t start = reaches[first].start, end = reaches[first].end;
        for (next = first + 1; next < count && reaches[next].start < end; next++)
            end = (size_t)max_of((int64_t)end, (int64_t)reaches[next].end);
        if (next - first == count) return;
        end = next < count ? reaches[next].start : reading->places[root].bytes;
        int32_t region = add_region(reading, root, start, end);
        for (const Reach *reach = reaches + first; reach < reaches + next; reach++) {
            tensors[reach->tensor].root = region;
            tensors[region].is_output |= tensors[reach->tensor].op != GGML_OP_NONE;
            sizes_of(reading, reach->tensor)[OFFSET] = (int64_t)((reach->start - start) / cell);
        }
    }
    tensors[root].is_input = tensors[root].is_output = false;
}

void cut_into_regions(Arena *arena, Reading *reading)
{
    const TensorRecord *tensors = reading->tensors;
    int32_t count = (int32_t)reading->count;
    int32_t *writes = ARENA_NEW(arena, int32_t, reading->count);
    bool *is_used = ARENA_NEW(arena, bool, reading->count);
    for (int32_t i = 0; i < count; i++) {
        if (!tensors[i].op) continue;
        writes[tensors[i].root]++;
        is_used[i] = true;
        for (int j = 0; j < MAX_SOURCES; j++)
            if (tensors[i].sources[j] != NO_TENSOR) is_used[tensors[i].sources[j]] = true;
    }
    Reach *reaches = ARENA_NEW(arena, Reach, reading->count);
    for (int32_t root = 0; root < count; root++) {
        if (writes[root] < 2 || !tensors[root].is_input || !tensors[root].is_output) continue;
        size_t found = 0;
        for (int32_t i = root; i < count; i++) {
            const Place *place = &reading->places[i];
            size_t start = place->tensor->view_offs;
            if (is_used[i] && tensors[i].root == root)
                reaches[found++] = (Reach){start, start + place->bytes, i};
        }
        cut_root(reading, root, reaches, found);
    }
}
