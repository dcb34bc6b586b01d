#include "host-stub/cli/output/console.h"

#include "base/numbers.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define ERASE_LINE "\r\033[K"

static const char *const LEVEL_NAMES[] = {
    [CLF_LOG_ERROR] = "error",
    [CLF_LOG_WARNING] = "warning",
    [CLF_LOG_INFO] = "info",
    [CLF_LOG_DEBUG] = "debug",
};

void console_note(const char *format, ...)
{
    fflush(stdout);
    fputs(isatty(STDERR_FILENO) ? ERASE_LINE "clfuse-host: " : "clfuse-host: ", stderr);
    va_list arguments;
    va_start(arguments, format);
    vfprintf(stderr, format, arguments);
    va_end(arguments);
    fputc('\n', stderr);
}

// `user` is the last entry of LEVEL_NAMES that is shown.
static void log_message(void *user, uint32_t level, const char *message)
{
    const char *const *last_shown = user;
    if (level <= last_shown - LEVEL_NAMES) console_note("%s: %s", LEVEL_NAMES[level], message);
}

static void show_progress(void *user, const char *task, uint32_t done, uint32_t total)
{
    (void)user;
    fputs(ERASE_LINE, stderr);
    if (done < total) fprintf(stderr, "%s: %u of %u", task, done, total);
}

clf_status console_backend_config(clf_backend_config *out_config, clf_error *error)
{
    const char *wanted = getenv("CLFUSE_LOG");
    if (!wanted || !*wanted) wanted = LEVEL_NAMES[CLF_LOG_WARNING];
    for (size_t level = 0; level < COUNT_OF(LEVEL_NAMES); level++) {
        if (strcasecmp(wanted, LEVEL_NAMES[level]) != 0) continue;
        *out_config = (clf_backend_config){
            .size = sizeof *out_config,
            .user = (void *)&LEVEL_NAMES[level],
            .log = log_message,
            .progress = isatty(STDERR_FILENO) ? show_progress : NULL,
        };
        return CLF_OK;
    }
    return FAIL(error, CLF_INVALID_ARGUMENT,
                "CLFUSE_LOG is '%s': set it to error, warning, info or debug", wanted);
}
