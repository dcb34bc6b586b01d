// Failing with a reason.
#ifndef CLFUSE_BASE_ERROR_H
#define CLFUSE_BASE_ERROR_H

#include <clfuse/types.h>

#define PRINTF_LIKE(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))

// Both accept a NULL error. A prefix gives context: "reason" becomes "prefix: reason".
void error_write(clf_error *error, const char *format, ...) PRINTF_LIKE(2);
void error_prefix(clf_error *error, const char *format, ...) PRINTF_LIKE(2);

// Writes the reason and yields the status. A macro, so that static analysis sees which.
#define FAIL(error, status, ...) (error_write(error, __VA_ARGS__), (clf_status)(status))
#define FAIL_OUT_OF_MEMORY(error) FAIL(error, CLF_OUT_OF_MEMORY, "out of host memory")

#define TRY(call)                                        \
    do {                                                 \
        clf_status tried_status = (call);                \
        if (tried_status != CLF_OK) return tried_status; \
    } while (0)

// As TRY, and a failure's reason gets a prefix: the arguments after `error` are error_prefix's.
#define TRY_IN(call, error, ...)                                 \
    do {                                                         \
        clf_status failure = (call);                             \
        if (failure != CLF_OK) error_prefix(error, __VA_ARGS__); \
        TRY(failure);                                            \
    } while (0)

#endif
