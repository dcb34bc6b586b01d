#include "opencl/runtime/build.h"

#include "base/hash.h"
#include "base/numbers.h"
#include "opencl/runtime/cache.h"
#include "opencl/runtime/ptx.h"
#include "opencl/runtime/signals.h"

#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <string.h>

// No fast-math flag, ever: kernels rely on NaN and infinity. Warnings are off because PoCL counts
// them on standard error.
#define OPTIONS "-w"

static const char *language_option(const Hardware *hardware, const Build *build)
{
    if (!build->needs_newer_c || hardware->version < 20) return "";
    return hardware->version < 30 ? "-cl-std=CL2.0 " : "-cl-std=CL3.0 ";
}

// Verbosity is no part of the key, since it does not change the code.
static uint64_t cache_key(const Hardware *hardware, const Build *build)
{
    const char *parts[] = {build->source,           OPTIONS,
                           hardware->name,          hardware->driver_version,
                           hardware->platform_name, hardware->platform_version};
    uint64_t key = build->needs_editing;
    for (size_t i = 0; i < COUNT_OF(parts); i++) key = hash_string(parts[i], key);
    return key;
}

static void drop_program(Build *build)
{
    if (build->program) clReleaseProgram(build->program);
    build->program = NULL;
}

// NULL if it is blank or cannot be had.
static const char *read_compiler_log(const Device *device, Build *build)
{
    cl_device_id id = device->hardware.id;
    size_t size = 0;
    if (clGetProgramBuildInfo(build->program, id, CL_PROGRAM_BUILD_LOG, 0, NULL, &size))
        return NULL;
    char *log = arena_allocate(&build->arena, size + 1, 1);
    if (!log || clGetProgramBuildInfo(build->program, id, CL_PROGRAM_BUILD_LOG, size, log, NULL))
        return NULL;
    log += strspn(log, " \n");
    return *log ? log : NULL;
}

static clf_status compile(const Device *device, Build *build)
{
    char options[64];
    snprintf(options, sizeof options, "%s%s", language_option(&device->hardware, build),
             device->log.verbose ? device->hardware.quirks.verbose_options : OPTIONS);
    clf_status status = DRIVER(&build->error, clBuildProgram, build->program, 1,
                               (cl_device_id[]){device->hardware.id}, options, NULL, NULL);
    build->compiler_log = read_compiler_log(device, build);
    if (status != CLF_DEVICE_ERROR) return status;
    if (build->compiler_log) error_write(&build->error, "%s", build->compiler_log);
    error_prefix(&build->error, "the driver could not build a program");
    return CLF_UNSUPPORTED;
}

static clf_status take_binary(const Device *device, Build *build, Binary binary)
{
    cl_int code;
    drop_program(build);
    build->program =
        clCreateProgramWithBinary(device->context, 1, (cl_device_id[]){device->hardware.id},
                                  &binary.size, &binary.bytes, NULL, &code);
    return driver_status(code, "clCreateProgramWithBinary", &build->error);
}

static clf_status compile_source(const Device *device, Build *build)
{
    cl_int code;
    drop_program(build);
    build->program = clCreateProgramWithSource(device->context, 1, &build->source, NULL, &code);
    TRY(driver_status(code, "clCreateProgramWithSource", &build->error));
    return compile(device, build);
}

// A zero byte follows the binary. In a host's own context a program has a slot for each device, of
// which only ours was built.
static clf_status read_binary(Build *build, Binary *out_binary, clf_error *error)
{
    cl_uint count = 0;
    TRY(DRIVER(error, clGetProgramInfo, build->program, CL_PROGRAM_NUM_DEVICES, sizeof count,
               &count, NULL));
    size_t *sizes = ARENA_NEW(&build->arena, size_t, count);
    unsigned char **slots = ARENA_NEW(&build->arena, unsigned char *, count);
    if (!sizes || !slots) return FAIL_OUT_OF_MEMORY(error);
    TRY(DRIVER(error, clGetProgramInfo, build->program, CL_PROGRAM_BINARY_SIZES,
               count * sizeof *sizes, sizes, NULL));
    for (cl_uint i = 0; i < count; i++) {
        if (!sizes[i]) continue;
        slots[i] = arena_allocate(&build->arena, sizes[i] + 1, 1);
        if (!slots[i]) return FAIL_OUT_OF_MEMORY(error);
        *out_binary = (Binary){slots[i], sizes[i]};
        return DRIVER(error, clGetProgramInfo, build->program, CL_PROGRAM_BINARIES,
                      count * sizeof *slots, slots, NULL);
    }
    return FAIL(error, CLF_UNSUPPORTED, "the driver gives no program binary");
}

// A cache that fails costs only time.
static void store(const Device *device, Build *build, uint64_t key, Binary binary)
{
    if (binary.bytes || read_binary(build, &binary, &build->cache_error) == CLF_OK)
        cache_store(device->cache_directory, key, binary, &build->cache_error);
}

static clf_status take_edited_ptx(const Device *device, Build *build, Binary *out_binary)
{
    TRY(compile_source(device, build));
    TRY(read_binary(build, out_binary, &build->error));
    const char *ptx = ptx_edit(&build->arena, (const char *)out_binary->bytes);
    if (!ptx) return FAIL_OUT_OF_MEMORY(&build->error);
    *out_binary = (Binary){(const unsigned char *)ptx, strlen(ptx) + 1};
    return take_binary(device, build, *out_binary);
}

typedef struct Builder {
    const Device *device;
    Build *build;
    struct Builder *before; // or NULL
    sem_t turn_is_over;
    pthread_t thread;
} Builder;

// NVIDIA's driver takes no binary while it compiles a source. So builds take turns up to there, in
// their order, or each would wait for all the others before it could be assembled.
static clf_status compile_twice(Builder *builder, Binary *out_binary)
{
    while (builder->before && sem_wait(&builder->before->turn_is_over) != 0) {
    } // past signals
    clf_status status = take_edited_ptx(builder->device, builder->build, out_binary);
    sem_post(&builder->turn_is_over);
    return status ? status : compile(builder->device, builder->build);
}

static clf_status load_or_compile(Builder *builder)
{
    const Device *device = builder->device;
    Build *build = builder->build;
    const char *directory = device->cache_directory;
    uint64_t key = cache_key(&device->hardware, build);
    Binary cached, binary = {0};
    if (directory && cache_load(directory, key, &build->arena, &cached) &&
        take_binary(device, build, cached) == CLF_OK && compile(device, build) == CLF_OK)
        return CLF_OK;

    TRY(build->needs_editing ? compile_twice(builder, &binary) : compile_source(device, build));
    build->from_source = true;
    if (directory) store(device, build, key, binary);
    return CLF_OK;
}

static void *run_builder(void *context)
{
    Builder *builder = context;
    builder->build->status = load_or_compile(builder);
    // A build that was cached or needs no editing took no turn, but the next may wait for it.
    sem_post(&builder->turn_is_over);
    return NULL;
}

// The last runs on this thread, as do those for which no other could be started.
static void run_side_by_side(const Device *device, Build *builds, size_t count)
{
    Builder builders[MAX_BUILDS_AT_ONCE];
    bool has_thread[MAX_BUILDS_AT_ONCE];
    for (size_t i = 0; i < count; i++) {
        Builder *builder = &builders[i];
        *builder = (Builder){device, &builds[i], i ? builder - 1 : NULL};
        sem_init(&builder->turn_is_over, 0, 0);
        has_thread[i] =
            i + 1 < count && pthread_create(&builder->thread, NULL, run_builder, builder) == 0;
        if (!has_thread[i]) run_builder(builder);
    }
    for (size_t i = 0; i < count; i++)
        if (has_thread[i]) pthread_join(builders[i].thread, NULL);
    for (size_t i = 0; i < count; i++) sem_destroy(&builders[i].turn_is_over);
}

static clf_status report(const Log *log, const Build *build, clf_error *error)
{
    if (build->compiler_log)
        log_print(log, build->status ? LOG_INFO : LOG_DEBUG, "build log:\n%s", build->compiler_log);
    return build->status ? FAIL(error, build->status, "%s", build->error.message) : CLF_OK;
}

// Once for all the builds, which would each find the same.
static void tend_cache(const Device *device, const Build *builds, size_t count)
{
    bool has_grown = false;
    const char *failure = NULL;
    for (size_t i = 0; i < count; i++) {
        has_grown |= builds[i].from_source;
        if (*builds[i].cache_error.message) failure = builds[i].cache_error.message;
    }
    if (failure) log_print(&device->log, LOG_WARNING, "%s", failure);
    if (has_grown) cache_trim(device->cache_directory);
}

clf_status builds_run(const Device *device, Build *builds, size_t count, clf_error *error)
{
    static const char task[] = "building the program";
    log_progress(&device->log, task, 0, 1);
    SignalHandlers handlers;
    signals_save(&handlers);
    run_side_by_side(device, builds, count);
    signals_restore(&handlers);
    log_progress(&device->log, task, 1, 1);
    if (device->cache_directory) tend_cache(device, builds, count);
    for (size_t i = 0; i < count; i++) TRY(report(&device->log, &builds[i], error));
    return CLF_OK;
}

void build_release(Build *build)
{
    drop_program(build);
    arena_release(&build->arena);
}
