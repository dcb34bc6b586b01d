// What the program says on standard error: notes, the plugins' logs, and progress on a terminal.
#ifndef CLFUSE_HOST_CLI_OUTPUT_CONSOLE_H
#define CLFUSE_HOST_CLI_OUTPUT_CONSOLE_H

#include "base/error.h"

#include <clfuse/backend.h>

// One line, after the program's name.
void console_note(const char *format, ...) PRINTF_LIKE(1);

// A config without options, which logs at the level of CLFUSE_LOG and shows progress.
clf_status console_backend_config(clf_backend_config *out_config, clf_error *error);

// The ending of a counted noun.
static inline const char *plural(uint64_t count) { return count == 1 ? "" : "s"; }

#endif
