#include "plugin/backend/queue.h"

#include <clfuse/rules.h>

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { FLAG_BYTES = sizeof(int32_t) };

static clf_status create(clf_backend *backend, cl_command_queue shared, clf_queue **out_queue,
                         clf_error *error)
{
    REQUIRE(out_queue, error);
    *out_queue = NULL;
    REQUIRE(backend, error);
    TRY(fork_check(error));
    clf_queue *queue = calloc(1, sizeof *queue);
    if (!queue) return FAIL_OUT_OF_MEMORY(error);
    queue->backend = backend;
    queue->faults_by_message.arena = &queue->arena;
    clf_status status = shared ? stream_adopt(&queue->stream, &backend->device, shared, error)
                               : stream_open(&queue->stream, &backend->device, error);
    if (status)
        queue_destroy(queue);
    else
        *out_queue = queue;
    return status;
}

clf_status queue_create(clf_backend *backend, clf_queue **out_queue, clf_error *error)
{
    return create(backend, NULL, out_queue, error);
}

clf_status queue_create_on(clf_backend *backend, void *command_queue, clf_queue **out_queue,
                           clf_error *error)
{
    REQUIRE(command_queue, error);
    return create(backend, command_queue, out_queue, error);
}

void queue_destroy(clf_queue *queue)
{
    if (!queue || is_forked_child()) return;
    if (queue->fault_value)
        stream_unmap(&queue->stream, queue->fault_mirror, queue->fault_value, NULL);
    stream_close(&queue->stream);
    memory_release(queue->fault_flag);
    memory_release(queue->fault_mirror);
    arena_release(&queue->arena);
    free(queue);
}

static clf_status lower_flag(clf_queue *queue, clf_error *error)
{
    return stream_fill(&queue->stream, (Place){queue->fault_flag}, 0, FLAG_BYTES, error);
}

// Each step is skipped if an earlier call got that far.
clf_status queue_fault_flag(clf_queue *queue, cl_mem *out_flag, clf_error *error)
{
    const Device *device = &queue->backend->device;
    if (!queue->fault_flag)
        TRY(memory_create(device, MEMORY_DEVICE, FLAG_BYTES, &queue->fault_flag, error));
    if (!queue->fault_mirror)
        TRY(memory_create(device, MEMORY_PINNED, FLAG_BYTES, &queue->fault_mirror, error));
    if (!queue->fault_value) {
        void *mapping;
        TRY(lower_flag(queue, error));
        TRY(stream_map(&queue->stream, (Place){queue->fault_mirror}, FLAG_BYTES, true, true,
                       &mapping, error));
        queue->fault_value = mapping;
    }
    *out_flag = queue->fault_flag;
    return CLF_OK;
}

// The message serves all of a plan's runs, so it can state only a capacity that they share.
static void describe_overflow(const clf_graph *graph, const clf_layer *update, char *out_text,
                              size_t size)
{
    const clf_tensor *cache = graph->tensors[update->inputs[0]];
    int32_t axis = ((const clf_axis_descriptor *)update->descriptor)->axis;
    if (axis < 0) axis += (int32_t)cache->info.rank;
    char capacity[32] = "";
    if (!cache->symbols[axis])
        snprintf(capacity, sizeof capacity, " of %" PRId64, cache->info.shape[axis]);
    snprintf(out_text, size,
             "an index is out of range, so nothing was written for it; a cache that is past its "
             "capacity%s, along axis %d, keeps what it held",
             capacity, axis);
}

// NULL if memory ran out.
static const cl_int *fault_of_layer(clf_queue *queue, const clf_subgraph *subgraph, int64_t index)
{
    const clf_layer *layer = subgraph->graph->layers[index];
    const char *type = clf_layer_type_name(layer->type);
    char meaning[200] = "an index is out of range";
    if (layer->type == CLF_LAYER_UPDATE)
        describe_overflow(subgraph->graph, layer, meaning, sizeof meaning);
    char message[sizeof(clf_error)];
    if (*layer->name)
        snprintf(message, sizeof message, "%s layer '%.200s': %s", type, layer->name, meaning);
    else
        snprintf(message, sizeof message, "%s layer %u: %s", type, subgraph->source_layers[index],
                 meaning);
    cl_int *fault = table_get_named(&queue->faults_by_message, message);
    if (fault) return fault;

    const char *copy = arena_format(&queue->arena, "%s", message);
    fault = ARENA_NEW(&queue->arena, cl_int, 1);
    if (!copy || !fault) return NULL;
    *fault = FAULT_INDEX + (cl_int)queue->messages.count;
    bool is_kept = ARRAY_PUSH(&queue->arena, &queue->messages, copy) &&
                   table_put_named(&queue->faults_by_message, message, fault);
    return is_kept ? fault : NULL;
}

clf_status queue_name_origins(clf_queue *queue, const clf_subgraph *subgraph, const Code *code,
                              Dispatch *dispatch, clf_error *error)
{
    cl_uint parameter = 0;
    for (size_t i = 0; i < code->arguments.count; i++) {
        const Argument *argument = &code->arguments.items[i];
        if (argument->kind == ARGUMENT_ORIGIN) {
            const cl_int *fault = fault_of_layer(queue, subgraph, argument->value.value);
            if (!fault) return FAIL_OUT_OF_MEMORY(error);
            TRY(dispatch_set_origin(dispatch, parameter, *fault, error));
        }
        parameter += argument_parameters(argument);
    }
    return CLF_OK;
}

clf_status queue_note(clf_queue *queue, clf_status status, const clf_error *reason,
                      clf_error *error)
{
    if (status == CLF_OK) return CLF_OK;
    if (!queue->status) queue->status = FAIL(&queue->reason, status, "%s", reason->message);
    return FAIL(error, status, "%s", reason->message);
}

// The flag is read once, however many runs there were, and the one wait covers that read.
static clf_status wait_and_check(clf_queue *queue, clf_error *error)
{
    if (!queue->fault_possible) return stream_finish(&queue->stream, error);
    clf_status status = stream_read(&queue->stream, (Place){queue->fault_flag}, queue->fault_value,
                                    FLAG_BYTES, error);
    TRY(stream_finish(&queue->stream, error));
    TRY(status);
    queue->fault_possible = false;
    int32_t fault = *queue->fault_value;
    if (fault == FAULT_NONE) return CLF_OK;
    TRY(lower_flag(queue, error));
    if (fault == FAULT_LOOPS)
        return FAIL(error, CLF_DEVICE_ERROR,
                    "a layer is too large for %s, which stops a work-item's loops after 65,535 "
                    "turns; use another device",
                    queue->backend->info.name);
    size_t message = (size_t)fault - FAULT_INDEX;
    if (message >= queue->messages.count)
        return FAIL(error, CLF_DEVICE_ERROR, "the device reports the unknown fault %d", fault);
    return FAIL(error, CLF_OUT_OF_RANGE, "%s", queue->messages.items[message]);
}

clf_status queue_finish(clf_queue *queue, clf_error *error)
{
    REQUIRE(queue, error);
    TRY(fork_check(error));
    clf_status status = wait_and_check(queue, error);
    if (queue->status) status = FAIL(error, queue->status, "%s", queue->reason.message);
    queue->status = CLF_OK;
    return status;
}
