#include "adapters/ggml/buffer.h"

#include "adapters/ggml/memory/store.h"
#include "base/numbers.h"

#include <stdlib.h>

enum {
    // Drivers limit one allocation, some to a quarter of the memory and some to 2 GiB. ggml shares
    // tensors out among buffers of this size, and gives a larger tensor one of its own.
    LARGEST_BUFFER = 1 << 30,
    PIECE_BYTES = 16 << 20, // of weights that are filled, or moved to the host
    // The address that every buffer gives ggml, which only adds offsets to it and refuses NULL.
    BASE_ADDRESS = 4096,
};

typedef struct {
    Device *device;
    size_t bytes;
    Weights *_Atomic weights; // or else it has the store
    Store store;
    bool is_written;
    bool has_failed; // a write has, so that runs must not trust it until it is cleared
} Buffer;

static void *get_base(ggml_backend_buffer_t table)
{
    (void)table;
    return (void *)BASE_ADDRESS; // NOLINT(performance-no-int-to-ptr)
}

static size_t offset_of(const struct ggml_tensor *tensor)
{
    return (uintptr_t)tensor->data - BASE_ADDRESS;
}

static const struct ggml_tensor *root_of(const struct ggml_tensor *tensor)
{
    return tensor->view_src ? tensor->view_src : tensor;
}

// NULL unless the tensor is in one of our buffers.
static ggml_backend_buffer_t table_of(const struct ggml_tensor *tensor)
{
    ggml_backend_buffer_t table = root_of(tensor)->buffer;
    return table && table->iface.get_base == get_base ? table : NULL;
}

// One of ggml's calls on a buffer.
typedef struct {
    ggml_backend_buffer_t table;
    const struct ggml_tensor *tensor;
    size_t offset, bytes; // within the tensor
    const void *from;
    void *to;
    uint8_t value;
} Access;

typedef clf_status Action(Buffer *buffer, Queue *queue, const Access *access, clf_error *error);

static bool perform(Action *action, Access access)
{
    Buffer *buffer = access.table->context;
    Queue *queue = &buffer->device->queue;
    clf_error error;
    clf_status status = queue_enter(queue, &error);
    if (status == CLF_OK) {
        status = action(buffer, queue, &access, &error);
        if (status != CLF_OK) {
            queue_wait(queue, status, NULL);
            buffer->has_failed |= !access.to && !buffer->store.is_sparse;
            buffer->device->layout++;
        }
        queue_leave(queue);
    }
    return queue_note(queue, status, &error);
}

// Call it before a buffer's device memory is freed or laid out anew. Bound runs must then be bound
// again, and staged uploads must go while their targets exist.
static clf_status vacate(Buffer *buffer, Queue *queue, clf_error *error)
{
    buffer->device->layout++;
    return queue_send(queue, error);
}

// ggml does not tell a backend when it sets a buffer's usage, so each access looks.
static bool holds_results(ggml_backend_buffer_t table)
{
    const Buffer *buffer = table->context;
    return buffer->store.is_sparse ||
           (table->usage == GGML_BACKEND_BUFFER_USAGE_COMPUTE && !buffer->is_written);
}

static clf_status locate(const Access *access, TensorPlace *out_place, size_t *out_padding,
                         clf_error *error)
{
    Buffer *buffer = access->table->context;
    if (!buffer->store.is_sparse && holds_results(access->table)) store_empty(&buffer->store);
    buffer->is_written |= !access->to;
    const struct ggml_tensor *root = root_of(access->tensor);
    size_t bytes = ggml.nbytes(root);
    size_t start = offset_of(access->tensor) - offset_of(root) + access->offset;
    TRY(store_find(&buffer->store, &buffer->device->queue,
                   (Root){offset_of(root), bytes, root->op != GGML_OP_NONE}, out_place, out_padding,
                   error));
    out_place->offset += start;
    if (start + access->bytes != bytes) *out_padding = 0;
    return CLF_OK;
}

static clf_status copy_to_weights(Buffer *buffer, Queue *queue, Weights *weights, char *piece,
                                  clf_error *error)
{
    for (size_t done = 0, padding; done < buffer->bytes; done += PIECE_BYTES) {
        size_t bytes = (size_t)min_of(PIECE_BYTES, (int64_t)(buffer->bytes - done));
        TensorPlace place;
        TRY(store_find(&buffer->store, queue, (Root){done, bytes}, &place, &padding, error));
        TRY(queue_wait(queue, queue_read(queue, piece, place, bytes, error), error));
        weights_write(weights, done, piece, bytes);
    }
    return CLF_OK;
}

static clf_status become_weights(Buffer *buffer, Queue *queue, const Access *access,
                                 clf_error *error)
{
    (void)access;
    if (buffer->weights || buffer->store.is_sparse) return CLF_OK;
    Weights *weights;
    TRY(weights_create(buffer->bytes, &weights, error));
    clf_status status = vacate(buffer, queue, error);
    if (status == CLF_OK && buffer->is_written) {
        char *piece = malloc(PIECE_BYTES);
        status = piece ? copy_to_weights(buffer, queue, weights, piece, error)
                       : FAIL_OUT_OF_MEMORY(error);
        free(piece);
    }
    if (status != CLF_OK) {
        weights_release(weights);
        return status;
    }
    store_release(&buffer->store);
    buffer->weights = weights;
    return CLF_OK;
}

// NULL if it lies on the device.
static Weights *weights_of(ggml_backend_buffer_t table)
{
    Buffer *buffer = table->context;
    if (!buffer->weights && table->usage == GGML_BACKEND_BUFFER_USAGE_WEIGHTS)
        perform(become_weights, (Access){table});
    return buffer->weights;
}

static void write_weights(Buffer *buffer, size_t offset, const void *data, size_t bytes)
{
    if (weights_write(buffer->weights, offset, data, bytes))
        models_forget(&buffer->device->models, buffer->weights);
}

static void fill_weights(Buffer *buffer, size_t offset, uint8_t value, size_t bytes)
{
    size_t piece_bytes = (size_t)min_of(PIECE_BYTES, (int64_t)bytes);
    char *piece = malloc(piece_bytes + 1);
    clf_error error;
    if (!piece) {
        queue_note(&buffer->device->queue, FAIL_OUT_OF_MEMORY(&error), &error);
        return;
    }
    memset(piece, value, piece_bytes);
    for (size_t done = 0; done < bytes; done += piece_bytes)
        write_weights(buffer, offset + done, piece,
                      (size_t)min_of((int64_t)piece_bytes, (int64_t)(bytes - done)));
    free(piece);
}

// Without a source, it fills.
static clf_status write_device(Buffer *buffer, Queue *queue, const Access *access, clf_error *error)
{
    (void)buffer;
    TensorPlace place;
    size_t padding;
    TRY(locate(access, &place, &padding, error));
    return access->from ? queue_write(queue, place, access->from, access->bytes, padding, error)
                        : queue_fill(queue, place, access->value, access->bytes, error);
}

static void set_tensor(ggml_backend_buffer_t table, struct ggml_tensor *tensor, const void *data,
                       size_t offset, size_t bytes)
{
    if (weights_of(table))
        write_weights(table->context, offset_of(tensor) + offset, data, bytes);
    else
        perform(write_device, (Access){table, tensor, offset, bytes, .from = data});
}

static void fill_tensor(ggml_backend_buffer_t table, struct ggml_tensor *tensor, uint8_t value,
                        size_t offset, size_t bytes)
{
    if (weights_of(table))
        fill_weights(table->context, offset_of(tensor) + offset, value, bytes);
    else
        perform(write_device, (Access){table, tensor, offset, bytes, .value = value});
}

static clf_status start_reading(Buffer *buffer, Queue *queue, const Access *access,
                                clf_error *error)
{
    (void)buffer;
    TensorPlace place;
    size_t padding;
    TRY(locate(access, &place, &padding, error));
    return queue_read(queue, access->to, place, access->bytes, error);
}

static clf_status read_device(Buffer *buffer, Queue *queue, const Access *access, clf_error *error)
{
    return queue_wait(queue, start_reading(buffer, queue, access, error), error);
}

static bool read_weights(Buffer *buffer, size_t offset, void *data, size_t bytes)
{
    clf_error error;
    if (!queue_note(&buffer->device->queue, weights_check(buffer->weights, &error), &error))
        return false;
    weights_read(buffer->weights, offset, data, bytes);
    return true;
}

static void read_tensor(Action *action, Access access)
{
    bool is_read = weights_of(access.table) ? read_weights(access.table->context,
                                                           offset_of(access.tensor) + access.offset,
                                                           access.to, access.bytes)
                                            : perform(action, access);
    if (!is_read) memset(access.to, UINT8_MAX, access.bytes);
}

static void get_tensor(ggml_backend_buffer_t table, const struct ggml_tensor *tensor, void *data,
                       size_t offset, size_t bytes)
{
    read_tensor(read_device, (Access){table, tensor, offset, bytes, .to = data});
}

void buffer_start_reading(ggml_backend_buffer_t table, const struct ggml_tensor *tensor, void *data,
                          size_t offset, size_t bytes)
{
    read_tensor(start_reading, (Access){table, tensor, offset, bytes, .to = data});
}

static clf_status clear_device(Buffer *buffer, Queue *queue, const Access *access, clf_error *error)
{
    if (!buffer->store.is_sparse && holds_results(access->table)) store_empty(&buffer->store);
    buffer->is_written = true;
    buffer->has_failed = false;
    return store_clear(&buffer->store, queue, access->value, error);
}

static void clear(ggml_backend_buffer_t table, uint8_t value)
{
    Buffer *buffer = table->context;
    if (weights_of(table))
        fill_weights(buffer, 0, value, buffer->bytes);
    else
        perform(clear_device, (Access){table, .value = value});
}

// Here `access->from` is the source's ggml_tensor, and not host memory.
static clf_status copy_on_device(Buffer *buffer, Queue *queue, const Access *access,
                                 clf_error *error)
{
    (void)buffer;
    TensorPlace to, from;
    size_t padding;
    TRY(locate(&(Access){root_of(access->from)->buffer, access->from}, &from, &padding, error));
    TRY(locate(access, &to, &padding, error));
    return queue_copy(queue, to, from, access->bytes, error);
}

// If it declines, ggml copies through the host.
static bool copy_tensor(ggml_backend_buffer_t table, const struct ggml_tensor *from,
                        struct ggml_tensor *to)
{
    ggml_backend_buffer_t other = table_of(from);
    if (!other || other->buft != table->buft || weights_of(other) || weights_of(table))
        return false;
    perform(copy_on_device, (Access){table, to, 0, ggml.nbytes(from), .from = from});
    return true;
}

static clf_status forget_results(Buffer *buffer, Queue *queue, const Access *access,
                                 clf_error *error)
{
    if (buffer->weights || !holds_results(access->table)) return CLF_OK;
    TRY(vacate(buffer, queue, error));
    store_empty(&buffer->store);
    return CLF_OK;
}

// llama.cpp puts its KV cache on a device without asking, and ggml aborts if that then declines to
// write it. This is the one chance to refuse.
static enum ggml_status check_tensor(ggml_backend_buffer_t table, struct ggml_tensor *tensor)
{
    static const char cache[] = "cache_";
    if (encoding_of(tensor->type).cell || strncmp(tensor->name, cache, strlen(cache)) != 0)
        return GGML_STATUS_SUCCESS;
    host_log(GGML_LOG_LEVEL_ERROR,
             "%s cannot hold a KV cache of %s: choose another type, or --no-kv-offload",
             ((Buffer *)table->context)->device->name, ggml.type_name(tensor->type));
    return GGML_STATUS_FAILED;
}

// ggml's allocator calls it before it lays out another graph.
static void reset(ggml_backend_buffer_t table) { perform(forget_results, (Access){table}); }

static clf_status release_store(Buffer *buffer, Queue *queue, const Access *access,
                                clf_error *error)
{
    (void)access;
    clf_status status = vacate(buffer, queue, error);
    store_release(&buffer->store);
    return status;
}

static void free_buffer(ggml_backend_buffer_t table)
{
    Buffer *buffer = table->context;
    Device *device = buffer->device;
    if (buffer->weights)
        models_forget(&device->models, buffer->weights);
    else
        perform(release_store, (Access){table});
    weights_release(buffer->weights);
    device->allocated_bytes -= buffer->bytes;
    free(buffer);
}

Weight buffer_find_weight(const struct ggml_tensor *root)
{
    Weights *weights = table_of(root) ? weights_of(root->buffer) : NULL;
    return weights ? weights_lend(weights, offset_of(root), ggml.nbytes(root)) : (Weight){0};
}

clf_status buffer_place(Device *device, const struct ggml_tensor *root, TensorPlace *out_place,
                        clf_error *error)
{
    Buffer *buffer = table_of(root) ? root->buffer->context : NULL;
    if (!buffer || buffer->device != device)
        return FAIL(error, CLF_INVALID_ARGUMENT, "%s is not on the device", root->name);
    if (buffer->weights)
        return FAIL(error, CLF_UNSUPPORTED, "a graph writes to %s, which is a weight", root->name);
    if (buffer->has_failed)
        return FAIL(error, CLF_DEVICE_ERROR, "a copy in the buffer of %s has failed", root->name);
    size_t padding;
    return locate(&(Access){root->buffer, root}, out_place, &padding, error);
}

// Drivers allocate lazily, so they would accept buffers that together do not fit. What ggml counts
// for weights and for results stands for their packed forms and for the kernels' scratch memory.
static clf_status allocate(Buffer *buffer, clf_error *error)
{
    Device *device = buffer->device;
    size_t before = atomic_fetch_add(&device->allocated_bytes, buffer->bytes);
    clf_status status =
        buffer->bytes > device->memory_bytes || before > device->memory_bytes - buffer->bytes
            ? FAIL(error, CLF_OUT_OF_MEMORY, "%zu of its %zu MiB are in use", before >> 20,
                   device->memory_bytes >> 20)
            : store_create(device->session.backends, buffer->bytes, &buffer->store, error);
    if (status == CLF_OK) return CLF_OK;
    store_release(&buffer->store);
    device->allocated_bytes -= buffer->bytes;
    return status;
}

static ggml_backend_buffer_t create_buffer(ggml_backend_buffer_type_t type, size_t bytes)
{
    static const struct ggml_backend_buffer_i table = {.free_buffer = free_buffer,
                                                       .get_base = get_base,
                                                       .init_tensor = check_tensor,
                                                       .memset_tensor = fill_tensor,
                                                       .set_tensor = set_tensor,
                                                       .get_tensor = get_tensor,
                                                       .cpy_tensor = copy_tensor,
                                                       .clear = clear,
                                                       .reset = reset};
    Device *device = type->context;
    Buffer *buffer = device_open(device) ? malloc(sizeof *buffer) : NULL;
    if (!buffer) return NULL;
    *buffer = (Buffer){device, bytes};
    clf_error error;
    if (allocate(buffer, &error) == CLF_OK)
        return ggml.backend_buffer_init(type, table, buffer, bytes);
    host_log(GGML_LOG_LEVEL_ERROR, "%s cannot allocate %zu MiB: %s", device->name, bytes >> 20,
             error.message);
    free(buffer);
    return NULL;
}

static const char *get_name(ggml_backend_buffer_type_t type)
{
    return ((Device *)type->context)->name;
}

static size_t get_alignment(ggml_backend_buffer_type_t type)
{
    (void)type;
    return HEAP_ALIGNMENT;
}

static size_t get_max_size(ggml_backend_buffer_type_t type)
{
    return (size_t)min_of(LARGEST_BUFFER, (int64_t)((Device *)type->context)->memory_bytes / 4);
}

const struct ggml_backend_buffer_type_i buffer_type_table = {.get_name = get_name,
                                                             .alloc_buffer = create_buffer,
                                                             .get_alignment = get_alignment,
                                                             .get_max_size = get_max_size};
