#include "adapters/onnxruntime/backend.h"

#include "base/arena.h"
#include "base/numbers.h"

#include <clfuse/extensions.h>

#include <errno.h>
#include <unistd.h>

// ONNX Runtime files a provider's options under its name in lower case.
static const char option_prefix[] = "ep.clfuseexecutionprovider.";

// A driver stages pageable memory itself, at a cost for each copy. For large tensors it overlaps
// that with the transfer, which one memcpy beforehand cannot.
enum { DEFAULT_STAGING_LIMIT = 2 << 20, DEFAULT_PLAN_LIMIT = 16 };

typedef struct {
    Arena arena;
    Backend *backend;
    const Ort *ort;
    const char *device;
    OrtKeyValuePairs *entries;
} Opening;

static void forward_log(void *user, uint32_t level, const char *message)
{
    static const OrtLoggingLevel levels[] = {
        [CLF_LOG_ERROR] = ORT_LOGGING_LEVEL_ERROR,
        [CLF_LOG_WARNING] = ORT_LOGGING_LEVEL_WARNING,
        [CLF_LOG_INFO] = ORT_LOGGING_LEVEL_INFO,
        [CLF_LOG_DEBUG] = ORT_LOGGING_LEVEL_VERBOSE,
    };
    ort_log(user, levels[min_of(level, CLF_LOG_DEBUG)], "%s", message);
}

static clf_status parse_limit(clf_option option, long least, size_t *out_limit, clf_error *error)
{
    char *end;
    errno = 0;
    long limit = strtol(option.value, &end, 10);
    if (errno || end == option.value || *end || limit < least)
        return FAIL(error, CLF_INVALID_ARGUMENT,
                    "option %s takes a whole number from %ld up, not '%.100s'", option.key, least,
                    option.value);
    *out_limit = (size_t)limit;
    return CLF_OK;
}

// Keeps the provider's own options, and hands all others to the plugin.
static clf_status create_backend(void *context, clf_error *error)
{
    Opening *opening = context;
    Backend *backend = opening->backend;
    ARRAY(clf_option) options = {0};
    if (opening->device)
        ARRAY_PUSH(&opening->arena, &options, (clf_option){"device", opening->device});

    const char *const *keys, *const *values;
    size_t count, prefix_length = strlen(option_prefix);
    opening->ort->api->GetKeyValuePairs(opening->entries, &keys, &values, &count);
    for (size_t i = 0; i < count; i++) {
        if (strncmp(keys[i], option_prefix, prefix_length) != 0) continue;
        clf_option option = {keys[i] + prefix_length, values[i]};
        if (!strcmp(option.key, "staging_limit"))
            TRY(parse_limit(option, 0, &backend->staging_limit, error));
        else if (!strcmp(option.key, "plan_limit"))
            TRY(parse_limit(option, 1, &backend->plan_limit, error));
        else
            ARRAY_PUSH(&opening->arena, &options, option);
    }
    clf_backend_config config = {sizeof config, (uint32_t)options.count, options.items,
                                 (void *)opening->ort, forward_log};
    return backend->api->create_backend(&config, &backend->object, error);
}

static const clf_tensor_factory *pinned_factory(const clf_tensor_api *tensors)
{
    for (uint32_t i = 0; i < tensors->factory_count; i++)
        if (tensors->factories[i]->memory == CLF_MEMORY_MAPPABLE) return tensors->factories[i];
    return NULL;
}

clf_status backend_open(Backend *backend, const clf_backend_api *api, const Ort *ort,
                        const OrtSessionOptions *session, const char *device, clf_error *error)
{
    const size_t unset = SIZE_MAX;
    *backend =
        (Backend){api, NULL, pinned_factory(api->tensors), unset, DEFAULT_PLAN_LIMIT, getpid()};
    Opening opening = {.backend = backend, .ort = ort, .device = device};
    TRY_ORT(ort, error, GetSessionOptionsConfigEntries(session, &opening.entries));
    clf_status status = arena_run(&opening.arena, create_backend, &opening, error);
    ort->api->ReleaseKeyValuePairs(opening.entries);
    arena_release(&opening.arena);
    TRY(status);

    const clf_devices_extension *devices = api->get_extension(CLF_EXTENSION_DEVICES);
    const clf_device_info *info = devices->of_backend(backend->object);
    if (backend->staging_limit == unset)
        backend->staging_limit = info->kind == CLF_DEVICE_CPU ? 0 : DEFAULT_STAGING_LIMIT;
    if (!backend->pinned) backend->staging_limit = 0;
    ort_log(ort, ORT_LOGGING_LEVEL_INFO, "running on device %u: %s", info->index, info->name);
    return CLF_OK;
}

void backend_close(const Backend *backend) { backend->api->destroy_backend(backend->object); }

clf_status backend_check_process(const Backend *backend, clf_error *error)
{
    if (backend->process == getpid()) return CLF_OK;
    // After any other status Python would drop the session to try the CPU, and ONNX Runtime would
    // then wait forever for its own threads.
    return FAIL(error, CLF_INVALID_ARGUMENT,
                "a session does not survive a fork: start workers with spawn (in Python, "
                "multiprocessing.get_context(\"spawn\")), and have each make its own");
}
