// The library's entry points, and the factory behind them: it loads the plugin, lists its devices
// and makes a provider for each session.
#include "adapters/onnxruntime/device_tensors.h"
#include "adapters/onnxruntime/provider.h"
#include "base/arena.h"
#include "base/numbers.h"

#include <clfuse/extensions.h>

#include <stdio.h>

CLF_API OrtStatus *CreateEpFactories(const char *name, const OrtApiBase *base,
                                     const OrtLogger *logger, OrtEpFactory **out_factories,
                                     size_t room, size_t *out_count);
CLF_API OrtStatus *ReleaseEpFactory(OrtEpFactory *table);
// For the Python package, since a factory can give ONNX Runtime no reason for having no device.
CLF_API clf_status clfuse_find_devices(clf_error *reason);

typedef struct {
    OrtEpFactory table; // first, so that a pointer to it is one to the whole
    Ort ort;
    Arena arena;
    clf_registry *registry;
    const clf_plugin *plugin;
    // ONNX Runtime's own discovery misses GPUs that are not on PCI, so the factory has its own.
    ARRAY(OrtHardwareDevice *) hardware;
    bool has_own_memory; // one of them is no CPU
    clf_status listing_status;
    clf_error listing_error;
} Factory;

typedef void (*DeviceVisitor)(void *user, const clf_device_info *device);

static clf_status list_devices(Factory *factory, DeviceVisitor visit, clf_error *error)
{
    TRY(clf_registry_create(NULL, 0, &factory->registry, error));
    const clf_plugin *plugin = clf_registry_find(factory->registry, "ClFuse", error);
    if (!plugin) return CLF_NO_DEVICE;
    factory->plugin = plugin;
    const clf_devices_extension *devices = plugin->api->get_extension(CLF_EXTENSION_DEVICES);
    if (!devices) return FAIL(error, CLF_NO_DEVICE, "%s lists no devices", plugin->path);
    return devices->list(visit, factory, error);
}

static void ignore_device(void *user, const clf_device_info *device) { (void)user, (void)device; }

clf_status clfuse_find_devices(clf_error *reason)
{
    Factory factory = {0};
    clf_status status = list_devices(&factory, ignore_device, reason);
    clf_registry_destroy(factory.registry);
    return status;
}

static clf_status create_hardware(Factory *factory, const clf_device_info *device, clf_error *error)
{
    // A CPU must say so, or the policy that prefers a GPU picks it.
    static const OrtHardwareDeviceType types[] = {[CLF_DEVICE_CPU] = OrtHardwareDeviceType_CPU,
                                                  [CLF_DEVICE_GPU] = OrtHardwareDeviceType_GPU,
                                                  [CLF_DEVICE_OTHER] = OrtHardwareDeviceType_NPU};
    if (!ARRAY_PUSH(&factory->arena, &factory->hardware, NULL)) return FAIL_OUT_OF_MEMORY(error);
    const OrtApi *api = factory->ort.api;
    OrtKeyValuePairs *metadata;
    api->CreateKeyValuePairs(&metadata);
    api->AddKeyValuePair(metadata, "name", device->name);
    api->AddKeyValuePair(metadata, "platform", device->platform);
    api->AddKeyValuePair(metadata, "driver_version", device->driver_version);
    OrtStatus *status = factory->ort.ep_api->CreateHardwareDevice(
        types[min_of(device->kind, CLF_DEVICE_OTHER)], device->vendor_id, device->index,
        device->vendor, metadata, &factory->hardware.items[factory->hardware.count - 1]);
    api->ReleaseKeyValuePairs(metadata);
    return from_ort(&factory->ort, status, error);
}

static void add_device(void *user, const clf_device_info *device)
{
    Factory *factory = user;
    factory->has_own_memory |= device->kind != CLF_DEVICE_CPU;
    if (factory->listing_status == CLF_OK)
        factory->listing_status = create_hardware(factory, device, &factory->listing_error);
}

static OrtStatus *get_supported_devices(OrtEpFactory *table, const OrtHardwareDevice *const *found,
                                        size_t found_count, OrtEpDevice **out_devices, size_t room,
                                        size_t *out_count)
{
    (void)found, (void)found_count;
    const Factory *factory = (const Factory *)table;
    for (*out_count = 0; *out_count < factory->hardware.count && *out_count < room; ++*out_count) {
        OrtStatus *status = factory->ort.ep_api->CreateEpDevice(
            table, factory->hardware.items[*out_count], NULL, NULL, &out_devices[*out_count]);
        if (status) return status;
        if (factory->ort.tensors)
            status = device_tensors_offer(factory->ort.tensors, out_devices[*out_count]);
        if (!status) continue;
        factory->ort.ep_api->ReleaseEpDevice(out_devices[*out_count]);
        return status;
    }
    return NULL;
}

// A session runs on one device: the best of those chosen. If all were, the plugin decides, so that
// CLFUSE_DEVICE counts.
static OrtStatus *create_ep(OrtEpFactory *table, const OrtHardwareDevice *const *devices,
                            const OrtKeyValuePairs *const *metadata, size_t count,
                            const OrtSessionOptions *session, const OrtLogger *logger,
                            OrtEp **out_ep)
{
    (void)metadata;
    const Factory *factory = (const Factory *)table;
    Ort ort = factory->ort;
    ort.logger = logger;
    uint32_t best = UINT32_MAX;
    for (size_t i = 0; i < count; i++)
        best = (uint32_t)min_of(best, ort.api->HardwareDevice_DeviceId(devices[i]));
    char index[16];
    snprintf(index, sizeof index, "%u", best);
    const char *device = count < factory->hardware.count ? index : NULL;
    clf_error error;
    return to_ort(&ort, provider_create(ort, factory->plugin, session, device, out_ep, &error),
                  &error);
}

static void release_ep(OrtEpFactory *table, OrtEp *ep)
{
    (void)table;
    provider_destroy(ep);
}

// ONNX Runtime calls the rest without asking whether they are there.
// NOLINTBEGIN(misc-unused-parameters)
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wunused-parameter"
static const char *get_name(const OrtEpFactory *table) { return PROVIDER_NAME; }
static const char *get_vendor(const OrtEpFactory *table) { return "clfuse"; }
static uint32_t get_vendor_id(const OrtEpFactory *table) { return 0; }
static const char *get_version(const OrtEpFactory *table) { return CLFUSE_VERSION; }
static bool is_stream_aware(const OrtEpFactory *table) { return false; }
static void release_allocator(OrtEpFactory *table, OrtAllocator *allocator) { free(allocator); }

static OrtStatus *create_allocator(OrtEpFactory *table, const OrtMemoryInfo *memory,
                                   const OrtKeyValuePairs *options, OrtAllocator **out_allocator)
{
    DeviceTensors *tensors = ((const Factory *)table)->ort.tensors;
    *out_allocator = NULL;
    return tensors ? device_tensors_allocator(tensors, NULL, memory, out_allocator) : NULL;
}

static OrtStatus *create_data_transfer(OrtEpFactory *table, OrtDataTransferImpl **out_transfer)
{
    DeviceTensors *tensors = ((const Factory *)table)->ort.tensors;
    *out_transfer = tensors ? &tensors->transfer : NULL;
    return NULL;
}

static OrtStatus *create_stream(OrtEpFactory *table, const OrtMemoryDevice *device,
                                const OrtKeyValuePairs *options, OrtSyncStreamImpl **out_stream)
{
    *out_stream = NULL;
    return NULL;
}
#pragma GCC diagnostic pop
// NOLINTEND(misc-unused-parameters)

static const OrtEpFactory factory_table = {
    .ort_version_supported = PROVIDER_API_VERSION,
    .GetName = get_name,
    .GetVendor = get_vendor,
    .GetVendorId = get_vendor_id,
    .GetVersion = get_version,
    .GetSupportedDevices = get_supported_devices,
    .CreateEp = create_ep,
    .ReleaseEp = release_ep,
    .CreateAllocator = create_allocator,
    .ReleaseAllocator = release_allocator,
    .CreateDataTransfer = create_data_transfer,
    .IsStreamAware = is_stream_aware,
    .CreateSyncStreamForDevice = create_stream,
};

// Having no device is no failure: a program that registers the provider still runs without it.
static clf_status create_factory(Ort ort, OrtEpFactory **out_table, clf_error *error)
{
    Factory *factory = malloc(sizeof *factory);
    if (!factory) return FAIL_OUT_OF_MEMORY(error);
    *factory = (Factory){.table = factory_table, .ort = ort};
    if (list_devices(factory, add_device, error) != CLF_OK)
        ort_log(&ort, ORT_LOGGING_LEVEL_WARNING, "clfuse has no device: %s", error->message);
    clf_status status = factory->listing_status;
    *error = factory->listing_error;
    // CPUs use the host's tensors in place, so device tensors would only add copies. Before 1.28,
    // ONNX Runtime reads freed memory as it frees a device tensor that has outlived its session.
    if (status == CLF_OK && factory->has_own_memory && strverscmp(ort.version, "1.28") >= 0 &&
        backend_has_views(&(Backend){factory->plugin->api}))
        status = device_tensors_create(ort, factory->plugin, &factory->ort.tensors, error);
    if (status == CLF_OK)
        *out_table = &factory->table;
    else
        ReleaseEpFactory(&factory->table);
    return status;
}

OrtStatus *CreateEpFactories(const char *name, const OrtApiBase *base, const OrtLogger *logger,
                             OrtEpFactory **out_factories, size_t room, size_t *out_count)
{
    (void)name;
    *out_count = 0;
    clf_error error;
    const OrtApi *api = base->GetApi(PROVIDER_API_VERSION);
    if (!api) {
        error_write(&error, "clfuse needs ONNX Runtime 1.%d or later, and this is %s",
                    PROVIDER_API_VERSION, base->GetVersionString());
        return base->GetApi(1)->CreateStatus(ORT_FAIL, error.message);
    }
    if (!room) return NULL;
    Ort ort = {api, api->GetEpApi(), logger, base->GetVersionString()};
    clf_status status = create_factory(ort, out_factories, &error);
    *out_count = status == CLF_OK;
    return to_ort(&ort, status, &error);
}

OrtStatus *ReleaseEpFactory(OrtEpFactory *table)
{
    Factory *factory = (Factory *)table;
    for (size_t i = 0; i < factory->hardware.count; i++)
        factory->ort.ep_api->ReleaseHardwareDevice(factory->hardware.items[i]);
    device_tensors_destroy(factory->ort.tensors);
    clf_registry_destroy(factory->registry);
    arena_release(&factory->arena);
    free(factory);
    return NULL;
}
