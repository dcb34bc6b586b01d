// CpuRef's entry point, options, support query and queues.
#include "host-stub/reference/reference.h"

#include <clfuse/rules.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static clf_status parse_layer_list(const char *list, uint64_t *out_types, clf_error *error)
{
    *out_types = 0;
    while (*(list += strspn(list, ", "))) {
        int length = (int)strcspn(list, ", ");
        char name[64];
        snprintf(name, sizeof name, "%.*s", length, list);
        clf_layer_type type = clf_layer_type_from_name(name);
        if (!type) return MISUSE(error, "option disable_layers: no layer type is named '%s'", name);
        *out_types |= UINT64_C(1) << type;
        list += length;
    }
    return CLF_OK;
}

// Each precision permits less than CpuRef gives, so a host may ask all its backends for the same.
static clf_status accept_precision(const clf_backend_config *config, const char *value,
                                   clf_error *error)
{
    if (!strcmp(value, "fp32")) return CLF_OK;
    if (strcmp(value, "tf32") != 0 && strcmp(value, "fp16") != 0)
        return MISUSE(error, "option precision: '%s' is not fp32, tf32 or fp16", value);
    if (config->log)
        config->log(config->user, CLF_LOG_INFO,
                    "CpuRef computes in full precision, whatever the option precision allows");
    return CLF_OK;
}

static clf_status read_options(const clf_backend_config *given, clf_backend *backend,
                               clf_error *error)
{
    if (given->size < sizeof given->size) return MISUSE(error, "the config's size is not set");
    clf_backend_config config = {0};
    memcpy(&config, given, given->size < sizeof config ? given->size : sizeof config);
    for (uint32_t i = 0; i < config.option_count; i++) {
        if (!config.options || !config.options[i].key || !config.options[i].value)
            return MISUSE(error, "option %u has no key or no value", i);
        const clf_option *option = &config.options[i];
        if (!strcmp(option->key, "disable_layers"))
            TRY(parse_layer_list(option->value, &backend->disabled_layers, error));
        else if (!strcmp(option->key, "precision"))
            TRY(accept_precision(&config, option->value, error));
        else
            return MISUSE(error, "unknown option '%s'; CpuRef takes disable_layers and precision",
                          option->key);
    }
    return CLF_OK;
}

static clf_status create_backend(const clf_backend_config *config, clf_backend **out_backend,
                                 clf_error *error)
{
    REQUIRE(out_backend, error);
    *out_backend = NULL;
    clf_backend options = {0};
    if (config) TRY(read_options(config, &options, error));
    *out_backend = malloc(sizeof options);
    if (!*out_backend) return FAIL_OUT_OF_MEMORY(error);
    **out_backend = options;
    return CLF_OK;
}

static void destroy_backend(clf_backend *backend) { free(backend); }

static clf_status is_layer_supported(clf_backend *backend, clf_layer_type type,
                                     const void *descriptor, const clf_tensor_info *infos,
                                     uint32_t info_count, clf_error *reason)
{
    REQUIRE(backend, reason);
    TRY(clf_check_layer(type, descriptor, infos, info_count, reason));
    if (backend->disabled_layers >> type & 1)
        return FAIL(reason, CLF_UNSUPPORTED, "%s is disabled by the option disable_layers",
                    clf_layer_type_name(type));
    return CLF_OK;
}

static clf_status optimize_subgraph(clf_backend *backend, const clf_graph *graph,
                                    const uint32_t *layers, uint32_t layer_count,
                                    const clf_optimization **out_optimization, clf_error *error)
{
    static const clf_partitioner partitioner = {
        .size = sizeof partitioner,
        .is_layer_supported = is_layer_supported,
        .create_workload = create_workload,
        .destroy_workload = destroy_workload,
        .takes_symbols = 1,
    };
    REQUIRE(backend, error);
    return clf_partition(&partitioner, backend, graph, layers, layer_count, out_optimization,
                         error);
}

static clf_status create_queue(clf_backend *backend, clf_queue **out_queue, clf_error *error)
{
    REQUIRE(backend, error);
    REQUIRE(out_queue, error);
    *out_queue = calloc(1, sizeof **out_queue);
    if (!*out_queue) return FAIL_OUT_OF_MEMORY(error);
    (*out_queue)->backend = backend;
    return CLF_OK;
}

static void destroy_queue(clf_queue *queue) { free(queue); }

static clf_status finish(clf_queue *queue, clf_error *error)
{
    REQUIRE(queue, error);
    clf_status status = queue->status;
    queue->status = CLF_OK;
    return status == CLF_OK ? CLF_OK : FAIL(error, status, "%s", queue->error.message);
}

static const void *get_extension(const char *name)
{
    (void)name;
    return NULL;
}

const clf_backend_api *clf_backend_entry(void)
{
    static const clf_backend_api api = {
        .size = sizeof api,
        .abi_major = CLF_ABI_MAJOR,
        .abi_minor = CLF_ABI_MINOR,
        .id = "CpuRef",
        .get_extension = get_extension,
        .create_backend = create_backend,
        .destroy_backend = destroy_backend,
        .is_layer_supported = is_layer_supported,
        .optimize_subgraph = optimize_subgraph,
        .destroy_optimization = clf_partition_destroy,
        .prepare_workload = prepare_workload,
        .destroy_workload = destroy_workload,
        .create_queue = create_queue,
        .destroy_queue = destroy_queue,
        .finish = finish,
        .create_execution = create_execution,
        .destroy_execution = destroy_execution,
        .bind = bind_execution,
        .enqueue = enqueue_execution,
        .tensors = &reference_tensor_api,
        .can_resize = can_resize_workload,
        .resize = resize_execution,
    };
    return &api;
}
