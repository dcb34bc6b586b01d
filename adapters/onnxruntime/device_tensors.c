#include "adapters/onnxruntime/device_tensors.h"

#include "base/numbers.h"

// Python fills OrtValues only on GPUs, and its bind_output cannot name a vendor. So the memory is a
// GPU's without one, and its id keeps it apart from others of that kind, such as WebGPU's.
enum { NO_VENDOR = 0, MEMORY_ID = 3000, TRANSFERS_AT_ONCE = 128 };

typedef struct {
    OrtAllocator table; // first, so that a pointer to it is one to the whole
    DeviceTensors *tensors;
    const OrtMemoryInfo *info;
    DeviceMemory *memory;
    size_t staging_limit;
} Allocator;

static bool is_ours(const DeviceTensors *tensors, const OrtMemoryDevice *device)
{
    const OrtEpApi *api = tensors->ort.ep_api;
    return api->MemoryDevice_AreEqual(device, api->MemoryInfo_GetMemoryDevice(tensors->memory));
}

bool is_on_device(const Ort *ort, const OrtValue *value)
{
    return ort->tensors && is_ours(ort->tensors, ort->ep_api->Value_GetMemoryDevice(value));
}

// An allocator has no status to return, so the reason goes to the log.
static void *allocate(OrtAllocator *table, size_t bytes)
{
    const Allocator *allocator = (const Allocator *)table;
    DeviceTensors *tensors = allocator->tensors;
    void *address;
    clf_error error;
    clf_status status =
        allocator->info == tensors->initializer_memory
            ? address_space_allocate_on_host(&tensors->space, bytes, &address, &error)
            : address_space_allocate(&tensors->space, allocator->memory, bytes,
                                     allocator->staging_limit, &address, &error);
    if (status == CLF_OK) return address;
    ort_log(&tensors->ort, ORT_LOGGING_LEVEL_ERROR, "clfuse cannot allocate %zu bytes: %s", bytes,
            error.message);
    return NULL;
}

static void release(OrtAllocator *table, void *address)
{
    address_space_free(&((Allocator *)table)->tensors->space, address);
}

static const OrtMemoryInfo *get_info(const OrtAllocator *table)
{
    return ((const Allocator *)table)->info;
}

OrtStatus *device_tensors_allocator(DeviceTensors *tensors, const Session *session,
                                    const OrtMemoryInfo *memory, OrtAllocator **out_allocator)
{
    const OrtApi *api = tensors->ort.api;
    OrtAllocatorType type;
    OrtStatus *status = api->MemoryInfoGetType(memory, &type);
    if (status) return status;
    Allocator *allocator = malloc(sizeof *allocator);
    if (!allocator) return api->CreateStatus(ORT_FAIL, "clfuse: out of host memory");
    *allocator = (Allocator){
        {PROVIDER_API_VERSION, allocate, release, get_info, .Reserve = allocate},
        tensors,
        type == OrtReadOnlyAllocator ? tensors->initializer_memory : tensors->memory,
        session ? session->memory : NULL,
        session ? session->workers->staging_limit : DEFAULT_STAGING_LIMIT,
    };
    *out_allocator = &allocator->table;
    return NULL;
}

static bool can_copy(const OrtDataTransferImpl *transfer, const OrtMemoryDevice *from,
                     const OrtMemoryDevice *to)
{
    const DeviceTensors *tensors = (const DeviceTensors *)transfer;
    const OrtEpApi *api = tensors->ort.ep_api;
    if (!is_ours(tensors, from) && !is_ours(tensors, to)) return false;
    const OrtMemoryDevice *other = is_ours(tensors, from) ? to : from;
    return is_ours(tensors, other) ||
           api->MemoryDevice_GetDeviceType(other) == OrtMemoryInfoDeviceType_CPU ||
           api->MemoryDevice_GetMemoryType(other) == OrtDeviceMemoryType_HOST_ACCESSIBLE;
}

static clf_status describe_source(const Ort *ort, const OrtValue *from, Transfer *out_transfer,
                                  clf_error *error)
{
    *out_transfer = (Transfer){.from_space = is_on_device(ort, from)};
    TRY_ORT(ort, error, GetTensorData(from, &out_transfer->from));
    return from_ort(ort, ort->api->GetTensorSizeInBytes(from, &out_transfer->bytes), error);
}

static clf_status describe(const Ort *ort, const OrtValue *from, OrtValue *to,
                           Transfer *out_transfer, clf_error *error)
{
    TRY(describe_source(ort, from, out_transfer, error));
    size_t room;
    TRY_ORT(ort, error, GetTensorSizeInBytes(to, &room));
    if (room != out_transfer->bytes)
        return FAIL(error, CLF_INVALID_ARGUMENT, "cannot copy a tensor of %zu bytes to one of %zu",
                    out_transfer->bytes, room);
    out_transfer->to_space = is_on_device(ort, to);
    return from_ort(ort, ort->api->GetTensorMutableData(to, &out_transfer->to), error);
}

clf_status copy_tensor(const Ort *ort, const OrtValue *from, OrtValue *to, clf_error *error)
{
    Transfer transfer;
    TRY(describe(ort, from, to, &transfer, error));
    if (ort->tensors) return transfer_all(&ort->tensors->space, &transfer, 1, error);
    if (transfer.bytes) memcpy(transfer.to, transfer.from, transfer.bytes);
    return CLF_OK;
}

clf_status join_tensors(DeviceTensors *tensors, const OrtValue *const *parts, size_t count,
                        char *address, size_t bytes, clf_error *error)
{
    for (size_t done = 0; done < count;) {
        Transfer transfers[TRANSFERS_AT_ONCE];
        size_t taken = 0;
        for (; taken < COUNT_OF(transfers) && done < count; taken++, done++) {
            TRY(describe_source(&tensors->ort, parts[done], &transfers[taken], error));
            if (transfers[taken].bytes != bytes / count)
                return FAIL(error, CLF_INVALID_ARGUMENT,
                            "the turns of a loop gave outputs of different sizes");
            transfers[taken].to = address;
            transfers[taken].to_space = true;
            address += transfers[taken].bytes;
        }
        TRY(transfer_all(&tensors->space, transfers, taken, error));
    }
    return CLF_OK;
}

static clf_status copy_all(DeviceTensors *tensors, const OrtValue **from, OrtValue **to,
                           size_t count, clf_error *error)
{
    for (size_t done = 0; done < count;) {
        Transfer transfers[TRANSFERS_AT_ONCE];
        size_t taken = 0;
        for (; taken < COUNT_OF(transfers) && done < count; taken++, done++)
            TRY(describe(&tensors->ort, from[done], to[done], &transfers[taken], error));
        TRY(transfer_all(&tensors->space, transfers, taken, error));
    }
    return CLF_OK;
}

static OrtStatus *copy_tensors(OrtDataTransferImpl *transfer, const OrtValue **from, OrtValue **to,
                               OrtSyncStream **streams, size_t count)
{
    (void)streams;
    DeviceTensors *tensors = (DeviceTensors *)transfer;
    clf_error error;
    return to_ort(&tensors->ort, copy_all(tensors, from, to, count, &error), &error);
}

// All sessions share the one table.
static void release_transfer(OrtDataTransferImpl *transfer) { (void)transfer; }

static clf_status name_memory(const Ort *ort, OrtAllocatorType type, OrtMemoryInfo **out_memory,
                              clf_error *error)
{
    TRY_ORT(ort, error,
            CreateMemoryInfo_V2("ClFuse", OrtMemoryInfoDeviceType_GPU, NO_VENDOR, MEMORY_ID,
                                OrtDeviceMemoryType_DEFAULT, 0, type, out_memory));
    return CLF_OK;
}

clf_status device_tensors_create(Ort ort, const clf_plugin *plugin, DeviceTensors **out_tensors,
                                 clf_error *error)
{
    // A backend that only holds memory need not probe for matrix instructions, or read files.
    static const clf_option options[] = {{"schedule", "registers"}, {"cache_dir", "off"}};
    DeviceTensors *tensors = calloc(1, sizeof *tensors);
    if (!tensors) return FAIL_OUT_OF_MEMORY(error);
    tensors->transfer =
        (OrtDataTransferImpl){PROVIDER_API_VERSION, release_transfer, can_copy, copy_tensors};
    tensors->ort = ort;
    tensors->ort.tensors = tensors;
    address_space_start(&tensors->space, plugin->api, options, COUNT_OF(options));
    clf_status status = name_memory(&ort, OrtDeviceAllocator, &tensors->memory, error);
    if (status == CLF_OK)
        status = name_memory(&ort, OrtReadOnlyAllocator, &tensors->initializer_memory, error);
    if (status == CLF_OK)
        *out_tensors = tensors;
    else
        device_tensors_destroy(tensors);
    return status;
}

void device_tensors_destroy(DeviceTensors *tensors)
{
    if (!tensors) return;
    address_space_release(&tensors->space);
    tensors->ort.api->ReleaseMemoryInfo(tensors->memory);
    tensors->ort.api->ReleaseMemoryInfo(tensors->initializer_memory);
    free(tensors);
}

OrtStatus *device_tensors_offer(const DeviceTensors *tensors, OrtEpDevice *device)
{
    const OrtEpApi *api = tensors->ort.ep_api;
    OrtStatus *status = api->EpDevice_AddAllocatorInfo(device, tensors->memory);
    return status ? status : api->EpDevice_AddAllocatorInfo(device, tensors->initializer_memory);
}
