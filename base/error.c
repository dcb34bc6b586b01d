#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>

void error_write(clf_error *error, const char *format, ...)
{
    if (!error) return;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(error->message, sizeof error->message, format, arguments);
    va_end(arguments);
}

void error_prefix(clf_error *error, const char *format, ...)
{
    if (!error) return;
    clf_error prefix, reason = *error;
    va_list arguments;
    va_start(arguments, format);
    // Half the buffer at most, so that a very long name cannot push the reason out.
    vsnprintf(prefix.message, sizeof prefix.message / 2, format, arguments);
    va_end(arguments);
    error_write(error, "%s: %s", prefix.message, reason.message);
}
