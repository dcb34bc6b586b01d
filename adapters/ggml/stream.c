// A graph is read, its structure finds a model, and its sizes find one of that model's plans.
// llama.cpp runs one graph for hundreds of tokens, under one number. So a stream keeps what it
// found for each number, and such a run only enqueues its kernels.
#include "adapters/ggml/stream.h"

#include "adapters/ggml/buffer.h"
#include "adapters/ggml/lower.h"
#include "adapters/ggml/outlook.h"

#include <stdlib.h>

// The parts of one graph have consecutive numbers, so that up to this many never share a slot.
enum { KNOWN_GRAPHS = 256 };

// Zeroed, there is none.
typedef struct {
    uint64_t number;
    Model *model; // held; NULL if the graph has no result
    PlanLoan *plan;
    Place *ports; // the inputs, and then the outputs
    RunInput *inputs;
    size_t input_count, port_count;
    uint64_t binding, layout; // the executor's and the device's, when it was last bound
    Arena arena;
} KnownGraph;

typedef struct {
    struct ggml_backend table; // its context is the Stream
    Device *device;
    size_t failure_count; // the queue's, as far as ggml has been told
    Outlook outlook;
    KnownGraph known[KNOWN_GRAPHS];
} Stream;

static void forget(KnownGraph *known)
{
    if (known->plan) plan_cache_release(&known->model->plans, known->plan);
    model_release(known->model);
    arena_release(&known->arena);
    *known = (KnownGraph){0};
}

static clf_status list_ports(KnownGraph *known, const Reading *reading, clf_error *error)
{
    const TensorRecord *tensors = reading->tensors;
    size_t count = reading->count;
    for (size_t i = 0; i < count; i++) {
        known->input_count += tensors[i].is_input;
        known->port_count += (size_t)tensors[i].is_input + tensors[i].is_output;
    }
    known->ports = ARENA_NEW(&known->arena, Place, known->port_count);
    known->inputs = ARENA_NEW(&known->arena, RunInput, known->input_count);
    if (!known->ports || !known->inputs) return FAIL_OUT_OF_MEMORY(error);
    Place *input = known->ports, *output = input + known->input_count;
    for (size_t i = 0; i < count; i++) {
        if (tensors[i].is_input) *input++ = reading->places[i];
        if (tensors[i].is_output) *output++ = reading->places[i];
    }
    return CLF_OK;
}

typedef struct {
    Stream *stream;
    const struct ggml_cgraph *graph;
    KnownGraph *known;
    Arena arena;
} Recognition;

static clf_status find_plan(void *context, clf_error *error)
{
    Recognition *recognition = context;
    KnownGraph *known = recognition->known;
    Reading reading = read_graph(&recognition->arena, recognition->graph, buffer_find_weight);
    TRY(list_ports(known, &reading, error));
    if (known->port_count == known->input_count) return CLF_OK;
    Stream *stream = recognition->stream;
    TRY(models_find(&stream->device->models, structure_of(&reading), &known->model, error));
    outlook_note(&stream->outlook, known->model, &reading);
    RunInput sizes = sizes_as_input(&reading);
    return plan_cache_acquire(&known->model->plans, &sizes, &known->plan, error);
}

// A stale graph would keep its old weights on the device beside the new ones.
static void forget_stale_graphs(Stream *stream)
{
    for (KnownGraph *known = stream->known; known < stream->known + KNOWN_GRAPHS; known++)
        if (model_is_stale(known->model)) forget(known);
    outlook_forget(&stream->outlook, true);
}

static clf_status recognise(Stream *stream, const struct ggml_cgraph *graph, KnownGraph **out_known,
                            clf_error *error)
{
    uint64_t number = graph_number(graph);
    KnownGraph *known = *out_known = &stream->known[number % KNOWN_GRAPHS];
    if (number && known->number == number && !model_is_stale(known->model)) return CLF_OK;
    forget(known);
    forget_stale_graphs(stream);
    Recognition recognition = {stream, graph, known};
    clf_status status = arena_run(&recognition.arena, find_plan, &recognition, error);
    arena_release(&recognition.arena);
    if (status == CLF_OK) known->number = number;
    return status;
}

typedef struct {
    Device *device;
    KnownGraph *known;
} Run;

static clf_status place_port(const Run *run, const Place *port, DeviceTensor *out_tensor,
                             clf_error *error)
{
    TensorPlace root;
    TRY(buffer_place(run->device, port->tensor, &root, error));
    *out_tensor = (DeviceTensor){root.buffer, root.offset + port->offset};
    return CLF_OK;
}

static clf_status place_output(void *context, size_t output, const clf_tensor_info *info,
                               RunOutput *out_output, clf_error *error)
{
    const Run *run = context;
    const Place *port = &run->known->ports[run->known->input_count + output];
    if (clf_tensor_bytes(info) != port->bytes)
        return FAIL(error, CLF_INVALID_ARGUMENT, "%s has changed its size", port->tensor->name);
    TRY(place_port(run, port, &out_output->device, error));
    // A new place in a cleared buffer is filled, which must not come after the run.
    return queue_send(&run->device->queue, error);
}

static clf_status bind_and_start(Run *run, Executor *executor, clf_error *error)
{
    KnownGraph *known = run->known;
    for (size_t i = 0; i < known->input_count; i++)
        TRY(place_port(run, &known->ports[i], &known->inputs[i].device, error));
    TRY(queue_send(&run->device->queue, error));
    TRY(executor_start(executor, known->inputs, place_output, run, error));
    known->binding = executor->binding;
    known->layout = run->device->layout;
    return CLF_OK;
}

static clf_status start_run(Run *run, clf_error *error)
{
    Queue *queue = &run->device->queue;
    const KnownGraph *known = run->known;
    const PlanLoan *plan = known->plan;
    Executor *executor;
    TRY(executable_take_up(plan->executable, queue->worker, plan->values, plan->count, &executor,
                           error));
    if (known->binding && known->binding == executor->binding &&
        known->layout == run->device->layout) {
        TRY(queue_send(queue, error));
        return executor_enqueue(executor, NULL, NULL, error);
    }
    bool is_first = !executor->has_started;
    TRY(bind_and_start(run, executor, error));
    // Drivers leave allocating and linking to a kernel's first launch.
    return is_first ? queue_wait(queue, CLF_OK, error) : CLF_OK;
}

static clf_status run_graph(Stream *stream, const struct ggml_cgraph *graph, clf_error *error)
{
    Queue *queue = &stream->device->queue;
    Run run = {stream->device};
    TRY(session_check_process(queue->session, error));
    TRY(recognise(stream, graph, &run.known, error));
    if (!run.known->plan) return CLF_OK;
    TRY(queue_enter(queue, error));
    clf_status status = start_run(&run, error);
    // The wait may bring failures of other streams' work.
    if (status != CLF_OK && queue_wait(queue, CLF_OK, NULL) != CLF_OK) queue->failure_count++;
    queue_leave(queue);
    if (status == CLF_OK) outlook_prepare(&stream->outlook, queue);
    return status;
}

static clf_status report_earlier_failure(const Stream *stream, clf_error *error)
{
    if (stream->failure_count == stream->device->queue.failure_count) return CLF_OK;
    return FAIL(error, CLF_DEVICE_ERROR, "this graph is not run, since earlier work has failed");
}

static enum ggml_status compute(ggml_backend_t table, struct ggml_cgraph *graph)
{
    Stream *stream = table->context;
    clf_error error;
    clf_status status = report_earlier_failure(stream, &error);
    for (int first = 0; status == CLF_OK && first < graph->n_nodes;) {
        struct ggml_cgraph part = graph_part(graph, first);
        status = run_graph(stream, &part, &error);
        first += part.n_nodes;
    }
    if (status == CLF_OK) return GGML_STATUS_SUCCESS;
    stream->failure_count = stream->device->queue.failure_count;
    host_log(GGML_LOG_LEVEL_ERROR, "%s: %s", stream->device->name, error.message);
    return status == CLF_OUT_OF_MEMORY ? GGML_STATUS_ALLOC_FAILED : GGML_STATUS_FAILED;
}

// Writes need no such function: a small one waits for nothing, and a large one must wait anyway.
static void start_reading(ggml_backend_t table, const struct ggml_tensor *tensor, void *data,
                          size_t offset, size_t bytes)
{
    ggml_backend_buffer_t buffer = (tensor->view_src ? tensor->view_src : tensor)->buffer;
    if (!bytes) return;
    if (buffer->buft == &((Stream *)table->context)->device->buffer_type)
        buffer_start_reading(buffer, tensor, data, offset, bytes);
    else
        buffer->iface.get_tensor(buffer, tensor, data, offset, bytes);
}

static void synchronize(ggml_backend_t table)
{
    Queue *queue = &((Stream *)table->context)->device->queue;
    clf_error error;
    if (queue_enter(queue, &error) != CLF_OK) return;
    clf_status status = queue_wait(queue, CLF_OK, &error);
    queue_leave(queue);
    queue_note(queue, status, &error);
}

static const char *get_name(ggml_backend_t table)
{
    return ((Stream *)table->context)->device->name;
}

static void free_stream(ggml_backend_t table)
{
    Stream *stream = table->context;
    synchronize(table);
    for (size_t i = 0; i < KNOWN_GRAPHS; i++) forget(&stream->known[i]);
    outlook_forget(&stream->outlook, false);
    free(stream);
}

ggml_backend_t stream_create(Device *device)
{
    static ggml_guid guid = "clfuse on ggml";
    Stream *stream = device_open(device) ? calloc(1, sizeof *stream) : NULL;
    if (!stream) return NULL;
    stream->device = device;
    stream->failure_count = device->queue.failure_count;
    stream->table = (struct ggml_backend){&guid,
                                          {.get_name = get_name,
                                           .free = free_stream,
                                           .get_tensor_async = start_reading,
                                           .synchronize = synchronize,
                                           .graph_compute = compute},
                                          &device->table,
                                          stream};
    return &stream->table;
}
