#include "plugin/calibration/journal.h"

#include "base/directories.h"
#include "base/hash.h"
#include "base/numbers.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

enum { LONGEST_LINE = 64 };

// Another driver or release has other kernels, so it starts again.
static uint64_t key_of(const Hardware *hardware)
{
    const char *parts[] = {CLFUSE_VERSION, hardware->name, hardware->driver_version,
                           hardware->platform_name, hardware->platform_version};
    uint64_t key = hardware->compute_units;
    for (size_t i = 0; i < COUNT_OF(parts); i++) key = hash_string(parts[i], key);
    return key;
}

// If it cannot be read either, errno says why it could not be written.
static void open_file(Journal *journal, const char *path)
{
    journal->file = fopen(path, "a+e");
    journal->is_writable = journal->file;
    if (journal->is_writable) return;
    int reason = errno;
    journal->file = fopen(path, "re");
    errno = reason;
}

// The holder may be measuring, or suspended, so a wait is not left unexplained.
static bool lock(FILE *file, const Log *log)
{
    static const char task[] = "waiting for another process to calibrate";
    if (!flock(fileno(file), LOCK_EX | LOCK_NB)) return true;
    if (errno != EWOULDBLOCK) return false;
    log_print(log, LOG_INFO, "%s", task);
    log_progress(log, task, 0, 1);
    bool is_locked = !TEMP_FAILURE_RETRY(flock(fileno(file), LOCK_EX));
    log_progress(log, task, 1, 1);
    return is_locked;
}

clf_status journal_open(Journal *journal, const Device *device, clf_error *error)
{
    char path[PATH_MAX];
    *journal = (Journal){0};
    errno = ENAMETOOLONG;
    if (snprintf(path, sizeof path, "%s/calibration-%016" PRIx64 ".txt", device->cache_directory,
                 key_of(&device->hardware)) < PATH_MAX &&
        make_parents(path, DIRECTORY_PRIVATE))
        open_file(journal, path);
    if (journal->file && lock(journal->file, &device->log)) return CLF_OK;
    return FAIL(error, CLF_IO_ERROR, "it cannot be stored in %s: %m", device->cache_directory);
}

void journal_close(Journal *journal)
{
    if (!journal->file) return;
    flock(fileno(journal->file), LOCK_UN); // or a child that was forked meanwhile would hold it
    fclose(journal->file);
}

int journal_count(const Journal *journal, const char *step, const char *word)
{
    char wanted[LONGEST_LINE], line[LONGEST_LINE];
    snprintf(wanted, sizeof wanted, "%s %s\n", step, word);
    int count = 0;
    rewind(journal->file);
    while (fgets(line, sizeof line, journal->file)) count += !strcmp(line, wanted);
    return count;
}

clf_status journal_add(const Journal *journal, const char *step, const char *word, clf_error *error)
{
    // A full disk may have cut the last line short.
    bool is_torn = !fseek(journal->file, -1, SEEK_END) && fgetc(journal->file) != '\n';
    fseek(journal->file, 0, SEEK_END);
    if (fprintf(journal->file, "%s%s %s\n", is_torn ? "\n" : "", step, word) > 0 &&
        !fflush(journal->file))
        return CLF_OK;
    return FAIL(error, CLF_IO_ERROR, "it cannot be stored: %m");
}
