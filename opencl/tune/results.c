#include "opencl/tune/results.h"

#include "base/directories.h"
#include "base/numbers.h"
#include "base/table.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#define FORMAT "clfuse-tuning "
#define BYTE_ORDER_MARK "\xEF\xBB\xBF"
enum { VERSION = 1 };

struct TuningResults {
    char *path, *lock_path, *draft_path, *device;
    pthread_mutex_t mutex; // for the rest
    Arena arena;
    Table times;   // from a MeasurementKey to its nanoseconds
    Table choices; // from one with no tiling to a Tiling
};

TuningResults *results_create(const char *path, const char *device)
{
    TuningResults *results = calloc(1, sizeof *results);
    if (!results) return NULL;
    pthread_mutex_init(&results->mutex, NULL);
    Arena *arena = results->times.arena = results->choices.arena = &results->arena;
    char resolved[PATH_MAX]; // so that a link is written through, and not replaced
    if (realpath(path, resolved)) path = resolved;
    results->path = arena_format(arena, "%s", path);
    results->lock_path = arena_format(arena, "%s.lock", path);
    results->draft_path = arena_format(arena, "%s.draft", path);
    results->device = arena_format(arena, "%s", device);
    if (!results->path || !results->lock_path || !results->draft_path || !results->device) {
        results_destroy(results);
        return NULL;
    }
    for (char *at = results->device; *at; at++)
        if ((unsigned char)*at < ' ') *at = ' ';
    return results;
}

void results_destroy(TuningResults *results)
{
    if (!results) return;
    pthread_mutex_destroy(&results->mutex);
    arena_release(&results->arena);
    free(results);
}

int64_t results_find(const TuningResults *results, const Measurement *wanted)
{
    pthread_mutex_t *mutex = (pthread_mutex_t *)&results->mutex;
    int64_t nanoseconds = NOT_MEASURED;
    pthread_mutex_lock(mutex);
    if (results->times.count) {
        MeasurementKey key = measurement_key(wanted);
        const int64_t *time = table_get(&results->times, &key, sizeof key);
        if (time) nanoseconds = *time;
    }
    pthread_mutex_unlock(mutex);
    return nanoseconds;
}

static MeasurementKey problem_key(const Measurement *measurement)
{
    return measurement_key(&(Measurement){measurement->schedule, measurement->problem});
}

bool results_find_choice(const TuningResults *results, const Measurement *wanted,
                         Tiling *out_tiling)
{
    pthread_mutex_t *mutex = (pthread_mutex_t *)&results->mutex;
    MeasurementKey key = problem_key(wanted);
    pthread_mutex_lock(mutex);
    const Tiling *tiling = table_get(&results->choices, &key, sizeof key);
    if (tiling) *out_tiling = *tiling;
    pthread_mutex_unlock(mutex);
    return tiling;
}

// The table's value for the key; a new one starts as a copy of `first`. NULL if memory ran out.
static void *entry_for(Table *table, MeasurementKey key, const void *first, size_t size)
{
    void *value = table_get(table, &key, sizeof key);
    if (value) return value;
    value = arena_copy(table->arena, first, 1, size);
    return value && table_put(table, &key, sizeof key, value) ? value : NULL;
}

// Of two times the shorter holds, since noise only adds. A rejection outweighs any.
static bool remember_time(TuningResults *results, const Measurement *measurement)
{
    int64_t *time = entry_for(&results->times, measurement_key(measurement),
                              &measurement->nanoseconds, sizeof *time);
    if (time) *time = min_of(*time, measurement->nanoseconds);
    return time;
}

static bool remember_choice(TuningResults *results, const Measurement *measurement)
{
    Tiling *tiling = entry_for(&results->choices, problem_key(measurement), &measurement->tiling,
                               sizeof *tiling);
    if (tiling) *tiling = measurement->tiling;
    return tiling;
}

static clf_status remember(TuningResults *results, const Measurement *measurement, clf_error *error)
{
    pthread_mutex_lock(&results->mutex);
    bool fits = measurement->nanoseconds == CHOSEN ? remember_choice(results, measurement)
                                                   : remember_time(results, measurement);
    pthread_mutex_unlock(&results->mutex);
    return fits ? CLF_OK : FAIL_OUT_OF_MEMORY(error);
}

static clf_status cannot(const char *verb, const char *path, clf_error *error)
{
    return FAIL(error, errno == ENOMEM ? CLF_OUT_OF_MEMORY : CLF_IO_ERROR,
                "cannot %s the tuning file %s: %m", verb, path);
}

// One pass over the file.
typedef struct {
    TuningResults *results;
    FILE *copy; // gets each line as it is, unless it is NULL
    size_t line_count, damaged_count;
    clf_error first_damage;
} ResultsReader;

static clf_status check_header(const char *path, const char *line, clf_error *error)
{
    int64_t version = 0;
    if (!strncmp(line, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK))) line += strlen(BYTE_ORDER_MARK);
    if (strncmp(line, FORMAT, strlen(FORMAT)) != 0 ||
        !read_digits(line + strlen(FORMAT), &version) || !version)
        return FAIL(error, CLF_INVALID_ARGUMENT,
                    "%s is not a tuning file: its first line is not '" FORMAT "%d'", path, VERSION);
    if (version <= VERSION) return CLF_OK;
    return FAIL(error, CLF_UNSUPPORTED,
                "the tuning file %s is of version %s, and this release reads up to %d", path,
                line + strlen(FORMAT), VERSION);
}

static clf_status read_line(ResultsReader *reading, char *line, size_t length, clf_error *error)
{
    if (reading->copy) {
        fwrite(line, 1, length, reading->copy);
        if (line[length - 1] != '\n') fputc('\n', reading->copy);
    }
    while (length && (unsigned char)line[length - 1] <= ' ') line[--length] = '\0';
    if (!reading->line_count++) return check_header(reading->results->path, line, error);
    if (!length || *line == '#') return CLF_OK;

    const char *device;
    Measurement measurement;
    clf_error reason;
    clf_status status = measurement_parse(line, &device, &measurement, &reason);
    if (status == CLF_INVALID_ARGUMENT && !reading->damaged_count++)
        error_write(&reading->first_damage, "line %zu: %s", reading->line_count, reason.message);
    if (status || strcmp(device, reading->results->device) != 0) return CLF_OK;
    return remember(reading->results, &measurement, error);
}

static clf_status read_file(ResultsReader *reading, clf_error *error)
{
    const char *path = reading->results->path;
    struct stat facts;
    if (stat(path, &facts))
        return errno == ENOENT || errno == ENOTDIR ? CLF_OK : cannot("read", path, error);
    if (!S_ISREG(facts.st_mode) || facts.st_size > TUNING_FILE_MAX_BYTES)
        return FAIL(error, CLF_INVALID_ARGUMENT,
                    "%s is not a tuning file: it is not a regular file of at most %d MiB", path,
                    TUNING_FILE_MAX_BYTES >> 20);
    FILE *file = fopen(path, "re");
    if (!file) return cannot("read", path, error);
    if (reading->copy) fchmod(fileno(reading->copy), facts.st_mode);
    clf_status status = CLF_OK;
    char *line = NULL;
    size_t capacity = 0;
    for (ssize_t length; !status && (length = getline(&line, &capacity, file)) > 0;)
        status = read_line(reading, line, (size_t)length, error);
    if (!status && !feof(file)) status = cannot("read", path, error);
    free(line);
    fclose(file);
    return status;
}

clf_status results_read(TuningResults *results, clf_error *damage, clf_error *error)
{
    ResultsReader reading = {results};
    TRY(read_file(&reading, error));
    if (reading.damaged_count)
        error_write(damage, "skipped %zu damaged line%s of the tuning file %s, first %s",
                    reading.damaged_count, reading.damaged_count == 1 ? "" : "s", results->path,
                    reading.first_damage.message);
    return CLF_OK;
}

// The lock is on a file of its own, because the tuning file keeps being replaced.
clf_status results_lock(const TuningResults *results, int *out_lock, clf_error *error)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s", results->lock_path);
    int lock = make_parents(path, DIRECTORY_PRIVATE)
                   ? open(results->lock_path, O_RDWR | O_CREAT | O_CLOEXEC, 0666)
                   : -1;
    if (lock >= 0 && !TEMP_FAILURE_RETRY(flock(lock, LOCK_EX))) {
        *out_lock = lock;
        return CLF_OK;
    }
    clf_status status = cannot("lock", results->path, error);
    if (lock >= 0) close(lock);
    return status;
}

static clf_status append_lines(TuningResults *results, FILE *draft, const Measurement *measurements,
                               size_t count, clf_error *error)
{
    for (size_t i = 0; i < count; i++) TRY(remember(results, &measurements[i], error));
    Arena arena = {0};
    Text lines = {.arena = &arena};
    for (size_t i = 0; i < count; i++) measurement_print(&lines, results->device, &measurements[i]);
    const char *text = text_string(&lines);
    if (text) fputs(text, draft);
    arena_release(&arena);
    return text ? CLF_OK : FAIL_OUT_OF_MEMORY(error);
}

static clf_status write_draft(TuningResults *results, FILE *draft, const Measurement *measurements,
                              size_t count, clf_error *error)
{
    ResultsReader reading = {results, draft};
    TRY(read_file(&reading, error));
    if (!reading.line_count) fprintf(draft, FORMAT "%d\n", VERSION);
    TRY(append_lines(results, draft, measurements, count, error));
    if (ftell(draft) > TUNING_FILE_MAX_BYTES)
        return FAIL(error, CLF_IO_ERROR, "the tuning file %s is full: it may hold %d MiB",
                    results->path, TUNING_FILE_MAX_BYTES >> 20);
    bool written = !fflush(draft) && !ferror(draft) && !fsync(fileno(draft));
    return written ? CLF_OK : cannot("write", results->path, error);
}

clf_status results_add(TuningResults *results, const Measurement *measurements, size_t count,
                       clf_error *error)
{
    FILE *draft = fopen(results->draft_path, "we");
    if (!draft) return cannot("write", results->path, error);
    clf_status status = write_draft(results, draft, measurements, count, error);
    fclose(draft);
    if (!status && rename(results->draft_path, results->path))
        status = cannot("write", results->path, error);
    if (status) unlink(results->draft_path);
    return status;
}
