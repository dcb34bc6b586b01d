#include "plugin/search/answers.h"

#include "base/numbers.h"
#include "opencl/kernel/elements.h"
#include "plugin/backend/queue.h"

#include <math.h>
#include <string.h>

static size_t bytes_of(const clf_tensor_handle *handle) { return clf_tensor_bytes(&handle->info); }

static clf_status fetch(clf_queue *queue, clf_tensor_handle *handle, void *data, clf_error *error)
{
    TRY(tensor_api.copy_out(queue, handle, data, error));
    return queue_finish(queue, error);
}

clf_status answers_take(Answers *answers, clf_tensor_handle *const *handles, size_t count,
                        clf_queue *queue, Arena *arena, clf_error *error)
{
    *answers = (Answers){handles, count, ARENA_NEW(arena, void *, count)};
    if (!answers->expected) return FAIL_OUT_OF_MEMORY(error);
    int64_t largest = 0;
    for (size_t i = 0; i < count; i++) {
        answers->expected[i] = arena_allocate(arena, bytes_of(handles[i]), 1);
        if (!answers->expected[i]) return FAIL_OUT_OF_MEMORY(error);
        TRY(fetch(queue, handles[i], answers->expected[i], error));
        largest = max_of(largest, (int64_t)bytes_of(handles[i]));
    }
    answers->spare = arena_allocate(arena, (size_t)largest, 1);
    return answers->spare ? CLF_OK : FAIL_OUT_OF_MEMORY(error);
}

clf_status answers_spoil(const Answers *answers, clf_queue *queue, clf_error *error)
{
    for (size_t i = 0; i < answers->count; i++) {
        memset(answers->spare, 0xff, bytes_of(answers->handles[i])); // NaN, in either width
        TRY(tensor_api.copy_in(queue, answers->handles[i], answers->spare, error));
        TRY(queue_finish(queue, error));
    }
    return CLF_OK;
}

static double real_at(clf_data_type type, const void *data, size_t index)
{
    return element_type(type)->read((const char *)data + index * clf_data_type_size(type));
}

static double relative_error(const clf_tensor_handle *handle, const void *expected,
                             const void *actual)
{
    clf_data_type type = handle->info.type;
    if (!memcmp(expected, actual, bytes_of(handle))) return 0;
    // Indices and truth values are right or wrong.
    if (computed_type(type) != TYPE_FLOAT) return INFINITY;
    double difference = 0, norm = 0;
    for (size_t i = 0, count = bytes_of(handle) / clf_data_type_size(type); i < count; i++) {
        double wanted = real_at(type, expected, i), got = real_at(type, actual, i);
        if (isfinite(wanted) && isfinite(got)) {
            difference += (got - wanted) * (got - wanted);
            norm += wanted * wanted;
        } else if (wanted != got && !(isnan(wanted) && isnan(got))) {
            return INFINITY;
        }
    }
    return difference > 0 ? sqrt(difference / norm) : 0;
}

clf_status answers_compare(const Answers *answers, clf_queue *queue, double *out_error,
                           clf_error *error)
{
    *out_error = 0;
    for (size_t i = 0; i < answers->count; i++) {
        TRY(fetch(queue, answers->handles[i], answers->spare, error));
        *out_error = fmax(
            *out_error, relative_error(answers->handles[i], answers->expected[i], answers->spare));
    }
    return CLF_OK;
}
