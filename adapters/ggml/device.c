#include "adapters/ggml/device.h"

#include <stdlib.h>

static void pass_on_log(void *user, uint32_t level, const char *message)
{
    (void)user;
    static const enum ggml_log_level levels[] = {GGML_LOG_LEVEL_ERROR, GGML_LOG_LEVEL_WARN,
                                                 GGML_LOG_LEVEL_INFO};
    host_log(level < CLF_LOG_DEBUG ? levels[level] : GGML_LOG_LEVEL_DEBUG, "%s", message);
}

static clf_status open_session(Devices *devices, const char *index, Session *out_session,
                               clf_error *error)
{
    size_t count = devices->options.count;
    clf_option *options = calloc(count + 1, sizeof *options);
    if (!options) return FAIL_OUT_OF_MEMORY(error);
    for (size_t i = 0; i < count; i++) options[i] = devices->options.items[i];
    // With no index it only finds out what a name means.
    options[count++] = index ? (clf_option){"device", index} : (clf_option){"calibration", "off"};
    clf_backend_config config = {sizeof config, (uint32_t)count, options};
    if (index) config.log = pass_on_log;
    clf_status status = session_open(out_session, devices->plugin, config, NULL, error);
    free(options);
    return status;
}

bool device_open(Device *device)
{
    if (device->is_open) return true;
    pthread_mutex_lock(&device->opening);
    if (!device->is_open && !device->has_failed) {
        device->queue = (Queue){&device->session, device->name, PTHREAD_MUTEX_INITIALIZER};
        clf_error error;
        device->has_failed =
            open_session(device->all, device->index, &device->session, &error) != CLF_OK;
        if (device->has_failed)
            host_log(GGML_LOG_LEVEL_ERROR, "%s: %s", device->name, error.message);
        device->is_open = !device->has_failed;
    }
    pthread_mutex_unlock(&device->opening);
    return device->is_open;
}

static void read_options(Devices *devices)
{
    const char *variable = secure_getenv("CLFUSE_OPTIONS");
    char *rest, *text = arena_format(&devices->arena, "%s", variable ? variable : "");
    for (char *word = strtok_r(text, " \t\n", &rest); word; word = strtok_r(NULL, " \t\n", &rest)) {
        char *value = strchr(word, '=');
        if (!value)
            arena_escape(
                &devices->arena, CLF_INVALID_ARGUMENT,
                "CLFUSE_OPTIONS takes KEY=VALUE, with spaces between them, and not '%.100s'", word);
        *value++ = 0;
        ARRAY_PUSH(&devices->arena, &devices->options, (clf_option){word, value});
    }
}

static bool names_device(const Devices *devices)
{
    for (size_t i = 0; i < devices->options.count; i++)
        if (!strcmp(devices->options.items[i].key, "device")) return true;
    const char *variable = secure_getenv("CLFUSE_DEVICE");
    return variable && *variable;
}

typedef struct {
    Devices *devices;
    int64_t named;             // the index of the one to offer, or -1
    const char *best_platform; // of those that are offered
    bool is_out_of_memory;
} Listing;

static void offer_device(void *user, const clf_device_info *info)
{
    Listing *listing = user;
    Devices *devices = listing->devices;
    Arena *arena = &devices->arena;
    if (listing->named < 0 ? info->kind == CLF_DEVICE_CPU : info->index != listing->named) return;
    if (!listing->best_platform) listing->best_platform = arena_format(arena, "%s", info->platform);
    Device *device = ARENA_NEW(arena, Device, 1);
    if (device && listing->best_platform)
        *device = (Device){.name = arena_format(arena, "ClFuse%zu", devices->list.count),
                           .host_name = arena_format(arena, "ClFuse%zu_Host", devices->list.count),
                           .description = arena_format(arena, "%s", info->name),
                           .index = arena_format(arena, "%u", info->index),
                           .is_secondary = strcmp(info->platform, listing->best_platform) != 0,
                           .memory_bytes = info->memory_bytes,
                           .all = devices,
                           .opening = PTHREAD_MUTEX_INITIALIZER,
                           .models = {&device->session, PTHREAD_MUTEX_INITIALIZER}};
    listing->is_out_of_memory |= !device || !device->name || !device->host_name ||
                                 !device->description || !device->index ||
                                 !ARRAY_PUSH(arena, &devices->list, device);
}

static clf_status find_plugin(void *context, clf_error *error)
{
    Devices *devices = context;
    read_options(devices);
    TRY(clf_registry_create(NULL, 0, &devices->registry, error));
    devices->plugin = clf_registry_find(devices->registry, "ClFuse", error);
    if (!devices->plugin) return CLF_NO_DEVICE;
    const clf_backend_api *api = devices->plugin->api;
    if (!api->get_extension(CLF_EXTENSION_DEVICES) || !backend_has_views(&(Backend){api}))
        return FAIL(error, CLF_UNSUPPORTED, "%s is too old", devices->plugin->path);
    return CLF_OK;
}

clf_status devices_find(Devices *devices, clf_error *error)
{
    TRY(arena_run(&devices->arena, find_plugin, devices, error));
    Listing listing = {devices, -1};
    // Only the plugin knows what a name means.
    Session named = {0};
    if (names_device(devices)) {
        TRY(open_session(devices, NULL, &named, error));
        listing.named = named.backends->device->index;
        session_close(&named);
    }
    const clf_devices_extension *lister =
        devices->plugin->api->get_extension(CLF_EXTENSION_DEVICES);
    TRY(lister->list(offer_device, &listing, error));
    if (listing.is_out_of_memory) return FAIL_OUT_OF_MEMORY(error);
    if (devices->list.count) return CLF_OK;
    if (names_device(devices))
        return FAIL(error, CLF_NO_DEVICE, "the options describe a device that is not here");
    return FAIL(error, CLF_NO_DEVICE,
                "OpenCL has no GPU here. To use a CPU's driver, name it: CLFUSE_DEVICE=0");
}
