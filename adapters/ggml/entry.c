// The library's entry point, and the tables through which ggml sees its devices.
#include "adapters/ggml/buffer.h"
#include "adapters/ggml/host_buffer.h"
#include "adapters/ggml/stream.h"
#include "adapters/ggml/support.h"

#include <stdio.h>

CLF_API ggml_backend_reg_t ggml_backend_init(void);

static Devices devices;

static Device *device_of(ggml_backend_dev_t table) { return table->context; }
static const char *get_name(ggml_backend_dev_t table) { return device_of(table)->name; }
static const char *get_description(ggml_backend_dev_t table)
{
    return device_of(table)->description;
}

// OpenCL does not say what other programs use.
static void get_memory(ggml_backend_dev_t table, size_t *out_free, size_t *out_total)
{
    size_t total = *out_total = device_of(table)->memory_bytes;
    size_t used = device_of(table)->allocated_bytes;
    *out_free = used < total ? total - used : 0;
}

// llama.cpp shares a model out among all GPUs, but takes an integrated one only if it is named. A
// CPU's driver that the user has asked for must pass for a GPU to get any layer.
static enum ggml_backend_dev_type get_type(ggml_backend_dev_t table)
{
    return device_of(table)->is_secondary ? GGML_BACKEND_DEVICE_TYPE_IGPU
                                          : GGML_BACKEND_DEVICE_TYPE_GPU;
}

static void get_properties(ggml_backend_dev_t table, struct ggml_backend_dev_props *out_properties)
{
    // ggml has zeroed them.
    out_properties->name = get_name(table);
    out_properties->description = get_description(table);
    out_properties->type = get_type(table);
    get_memory(table, &out_properties->memory_free, &out_properties->memory_total);
    out_properties->caps.async = true;
#if GGML_BACKEND_API_VERSION >= 3
    out_properties->caps.mmap_support = true;
#endif
}

static ggml_backend_t create_stream(ggml_backend_dev_t table, const char *parameters)
{
    (void)parameters;
    return stream_create(device_of(table));
}

static ggml_backend_buffer_type_t get_buffer_type(ggml_backend_dev_t table)
{
    return &device_of(table)->buffer_type;
}

static ggml_backend_buffer_type_t get_host_buffer_type(ggml_backend_dev_t table)
{
    Device *device = device_of(table);
    return device_open(device) && queue_pins_memory(&device->queue) ? &device->host_buffer_type
                                                                    : NULL;
}

static bool supports_operator(ggml_backend_dev_t table, const struct ggml_tensor *node)
{
    return device_supports(device_of(table), node);
}

static bool supports_buffer_type(ggml_backend_dev_t table, ggml_backend_buffer_type_t type)
{
    return type == get_buffer_type(table);
}

static const struct ggml_backend_device_i device_table = {
    .get_name = get_name,
    .get_description = get_description,
    .get_memory = get_memory,
    .get_type = get_type,
    .get_props = get_properties,
    .init_backend = create_stream,
    .get_buffer_type = get_buffer_type,
    .get_host_buffer_type = get_host_buffer_type,
    .supports_op = supports_operator,
    .supports_buft = supports_buffer_type,
};

static const char *get_registry_name(ggml_backend_reg_t table)
{
    (void)table;
    return "ClFuse";
}

static size_t count_devices(ggml_backend_reg_t table)
{
    return ((Devices *)table->context)->list.count;
}

static ggml_backend_dev_t get_device(ggml_backend_reg_t table, size_t index)
{
    return index < count_devices(table) ? &devices.list.items[index]->table : NULL;
}

static struct ggml_backend_reg registry = {
    GGML_BACKEND_API_VERSION,
    {.get_name = get_registry_name, .get_device_count = count_devices, .get_device = get_device},
    &devices};

// Says why there is no device. llama.cpp's logger writes from a thread of its own, and loses its
// last lines when the program then exits for want of one.
static void explain_absence(const clf_error *reason)
{
    fprintf(stderr, "clfuse: no device: %s\n", reason->message);
}

// Having no device is no failure: the program then runs on its other backends.
static void offer_devices(void)
{
    clf_error error;
    if (devices_find(&devices, &error) != CLF_OK) explain_absence(&error);
    for (size_t i = 0; i < devices.list.count; i++) {
        Device *device = devices.list.items[i];
        device->table = (struct ggml_backend_device){device_table, &registry, device};
        device->buffer_type =
            (struct ggml_backend_buffer_type){buffer_type_table, &device->table, device};
        device->host_buffer_type =
            (struct ggml_backend_buffer_type){host_buffer_type_table, &device->table, device};
    }
}

ggml_backend_reg_t ggml_backend_init(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    clf_error error;
    if (host_connect(__builtin_return_address(0), &error) != CLF_OK) {
        explain_absence(&error);
        return NULL;
    }
    pthread_once(&once, offer_devices);
    return &registry;
}
