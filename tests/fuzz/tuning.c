// Reads the input as a tuning file. One that is accepted must also take a new measurement, and
// give it back.
#include "opencl/tune/results.h"
#include "tests/fuzz/harness.h"

#include <string.h>

#define DEVICE "Example GPU"

// A line that is understood means the same once it has been written again.
static void print_and_parse(char *line, Arena *arena)
{
    const char *device;
    Measurement first, second;
    if (measurement_parse(line, &device, &first, NULL) != CLF_OK) return;
    Text text = {.arena = arena};
    measurement_print(&text, DEVICE, &first);
    line = arena_format(arena, "%s", text_string(&text));
    line[strlen(line) - 1] = '\0';
    EXPECT(measurement_parse(line, &device, &second, NULL) == CLF_OK);
    MeasurementKey keys[] = {measurement_key(&first), measurement_key(&second)};
    EXPECT(memcmp(&keys[0], &keys[1], sizeof *keys) == 0);
    EXPECT(first.nanoseconds == second.nanoseconds);
}

static void add_and_find(TuningResults *results, const char *path)
{
    Measurement measurement = {.problem.rows = 3, .nanoseconds = REJECTED};
    EXPECT(results_add(results, &measurement, 1, NULL) == CLF_OK);
    TuningResults *later = results_create(path, DEVICE);
    EXPECT(results_read(later, NULL, NULL) == CLF_OK);
    EXPECT(results_find(later, &measurement) == REJECTED);
    results_destroy(later);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const char *path = scratch_write("tuning.txt", data, size);
    TuningResults *results = results_create(path, DEVICE);
    clf_error damage, error;
    // Adding waits for the disk, so only some inputs do.
    if (results_read(results, &damage, &error) == CLF_OK && hash_bytes(data, size, 0) % 16 == 0)
        add_and_find(results, path);
    results_destroy(results);

    Arena arena = {0};
    char *rest = memcpy(arena_allocate(&arena, size + 1, 1), data, size);
    for (char *line; (line = strsep(&rest, "\n"));) print_and_parse(line, &arena);
    arena_release(&arena);
    return 0;
}
