#include "opencl/runtime/programs.h"

#include "base/hash.h"
#include "base/numbers.h"
#include "base/table.h"
#include "opencl/runtime/build.h"

#include <string.h>

// One kernel, however many launches share it.
typedef struct {
    const Code *code;
    uint64_t key;
    const Build *build; // if it was missing
    Built built;
} Distinct;

typedef struct {
    Programs *programs;
    const Device *device;
    const Code *const *codes;
    size_t count;
    ProgramUse use;
    Arena arena;
    Distinct **of_code;
    ARRAY(Distinct *) all, missing;
    Build builds[MAX_BUILDS_AT_ONCE];
    size_t build_count;
} BuildRequest;

void built_release(Built *built)
{
    if (built->program) clReleaseProgram(built->program);
    *built = (Built){0};
}

static clf_status built_copy(Built built, Built *out_copy, clf_error *error)
{
    TRY(DRIVER(error, clRetainProgram, built.program));
    *out_copy = built;
    return CLF_OK;
}

// Leaves the kernel unbuilt if it is not remembered.
static clf_status recall(Programs *programs, Distinct *kernel, clf_error *error)
{
    for (size_t i = 0; i < REMEMBERED_KERNELS; i++) {
        struct RememberedKernel *entry = &programs->kernels[i];
        if (entry->key != kernel->key || !entry->built.program) continue;
        entry->last_use = ++programs->clock;
        return built_copy(entry->built, &kernel->built, error);
    }
    return CLF_OK;
}

static clf_status remember(Programs *programs, const Distinct *kernel, clf_error *error)
{
    struct RememberedKernel *oldest = programs->kernels;
    for (size_t i = 1; i < REMEMBERED_KERNELS; i++)
        if (programs->kernels[i].last_use < oldest->last_use) oldest = &programs->kernels[i];
    built_release(&oldest->built);
    oldest->key = kernel->key;
    oldest->last_use = ++programs->clock;
    return built_copy(kernel->built, &oldest->built, error);
}

static clf_status find_missing(BuildRequest *request, clf_error *error)
{
    Arena *arena = &request->arena;
    Table by_key = {.arena = arena};
    request->of_code = ARENA_NEW(arena, Distinct *, request->count);
    for (size_t i = 0; i < request->count; i++) {
        uint64_t key = hash_string(request->codes[i]->text, 0);
        request->of_code[i] = table_get(&by_key, &key, sizeof key);
        if (request->of_code[i]) continue;
        Distinct *kernel = request->of_code[i] = ARENA_NEW(arena, Distinct, 1);
        *kernel = (Distinct){.code = request->codes[i], .key = key};
        table_put(&by_key, &key, sizeof key, kernel);
        ARRAY_PUSH(arena, &request->all, kernel);
        TRY(recall(request->programs, kernel, error));
        if (!kernel->built.program) ARRAY_PUSH(arena, &request->missing, kernel);
    }
    return CLF_OK;
}

// How many of the remaining bytes of source go into the next program. A program costs PoCL 0.3 s,
// and it builds no two at once, so it gets only one. NVIDIA's driver takes 50 ms for each. It too
// compiles one at a time, but meanwhile assembles the PTX of earlier ones. So there each program is
// shorter than the one before, and all finish assembling at about the same time.
static int64_t next_share(const BuildRequest *request, int64_t source_bytes)
{
    enum { SHORTEST_SOURCE = 64 << 10 };
    if (!request->device->hardware.quirks.overlaps_builds || source_bytes < SHORTEST_SOURCE ||
        request->build_count == MAX_BUILDS_AT_ONCE - 1)
        return source_bytes;
    return source_bytes / 3;
}

// Takes missing kernels from `first` on, until it has its share of `bytes`, which it lowers.
// Returns the next.
static size_t add_build(BuildRequest *request, size_t first, int64_t *bytes)
{
    int64_t rest = *bytes - next_share(request, *bytes);
    Build *build = &request->builds[request->build_count++];
    ARRAY(const Code *) codes = {0};
    while (*bytes > rest) {
        Distinct *kernel = request->missing.items[first + codes.count];
        kernel->build = build;
        build->needs_editing |= (kernel->code->libraries & LIBRARY_PTX) != 0;
        build->needs_newer_c |=
            (kernel->code->libraries & (LIBRARY_SHUFFLES | LIBRARY_GPU_DOTS)) != 0;
        *bytes -= (int64_t)strlen(kernel->code->text);
        ARRAY_PUSH(&request->arena, &codes, kernel->code);
    }
    build->source = code_program(&request->arena, codes.items, codes.count);
    return first + codes.count;
}

static clf_status write_sources(void *context, clf_error *error)
{
    BuildRequest *request = context;
    TRY(find_missing(request, error));
    int64_t bytes = 0;
    for (size_t i = 0; i < request->missing.count; i++)
        bytes += (int64_t)strlen(request->missing.items[i]->code->text);
    for (size_t next = 0; next < request->missing.count;) next = add_build(request, next, &bytes);
    return CLF_OK;
}

static clf_status query_group_limit(const Hardware *hardware, const char *name, Built *built,
                                    clf_error *error)
{
    built->max_group_size = hardware->max_group_size;
    if (hardware->quirks.understates_group_size) return CLF_OK;
    cl_int code;
    cl_kernel kernel = clCreateKernel(built->program, name, &code);
    TRY(driver_status(code, "clCreateKernel", error));
    clf_status status =
        DRIVER(error, clGetKernelWorkGroupInfo, kernel, hardware->id, CL_KERNEL_WORK_GROUP_SIZE,
               sizeof built->max_group_size, &built->max_group_size, NULL);
    clReleaseKernel(kernel);
    return status;
}

static clf_status serve(BuildRequest *request, Built *out_built, clf_error *error)
{
    TRY(arena_run(&request->arena, write_sources, request, error));
    if (request->build_count)
        TRY(builds_run(request->device, request->builds, request->build_count, error));
    for (size_t i = 0; i < request->missing.count; i++) {
        Distinct *kernel = request->missing.items[i];
        Built built = {.program = kernel->build->program};
        TRY(query_group_limit(&request->device->hardware, kernel->code->name, &built, error));
        TRY(built_copy(built, &kernel->built, error));
        if (request->use == USE_LASTING) TRY(remember(request->programs, kernel, error));
    }
    for (size_t i = 0; i < request->count; i++)
        TRY(built_copy(request->of_code[i]->built, &out_built[i], error));
    return CLF_OK;
}

clf_status programs_get(Programs *programs, const Device *device, const Code *const *codes,
                        size_t count, ProgramUse use, Built *out_built, uint32_t *source_builds,
                        clf_error *error)
{
    Device quiet = *device;
    quiet.cache_directory = NULL;
    quiet.log.progress = NULL;
    BuildRequest request = {programs, use == USE_BRIEF ? &quiet : device, codes, count, use};
    clf_status status = serve(&request, out_built, error);
    for (size_t i = 0; i < request.build_count; i++) {
        *source_builds += request.builds[i].from_source;
        build_release(&request.builds[i]);
    }
    for (size_t i = 0; i < request.all.count; i++) built_release(&request.all.items[i]->built);
    arena_release(&request.arena);
    return status;
}

void programs_release(Programs *programs)
{
    for (size_t i = 0; i < REMEMBERED_KERNELS; i++) built_release(&programs->kernels[i].built);
}
