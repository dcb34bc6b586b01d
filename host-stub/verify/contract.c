// Conformance of the table, the options and the support query.
#include "base/numbers.h"
#include "host-stub/verify/rig.h"

#include <string.h>

static const clf_activation_descriptor RELU = {sizeof RELU, CLF_ACTIVATION_RELU};

static void unknown_extension_is_null(Rig *rig)
{
    EXPECT(rig, !rig->api->get_extension("clfuse.no-such-extension"), "it returned a table");
}

static void destroy_accepts_null(Rig *rig)
{
    // The failure here is a crash.
    rig->api->destroy_execution(NULL);
    rig->api->destroy_workload(NULL);
    rig->api->destroy_optimization(NULL);
    rig->api->tensors->destroy(NULL);
    rig->api->tensors->destroy_pool(NULL);
    rig->api->destroy_queue(NULL);
    rig->api->destroy_backend(NULL);
}

static void unknown_option_is_named(Rig *rig)
{
    clf_option option = {"no_such_option", "1"};
    clf_backend_config config = {sizeof config, 1, &option};
    clf_status status = rig->api->create_backend(&config, &hold(rig)->backend, &rig->error);
    bool named = strstr(rig->error.message, option.key);
    expect_refusal(rig, status, CLF_INVALID_ARGUMENT, "an unknown option");
    EXPECT(rig, named, "the reason does not name the option");
}

static void config_may_be_null(Rig *rig)
{
    CALL(rig, rig->api, create_backend, NULL, &hold(rig)->backend);
}

// A question that no plugin may answer with yes.
typedef struct {
    clf_layer_type type;
    const void *descriptor;
    clf_tensor_info infos[3];
    uint32_t info_count;
    clf_status status;
} BadQuery;

static void query_is_refused(Rig *rig)
{
    const BadQuery *query = rig->test.data;
    clf_status status = rig->api->is_layer_supported(rig->backend, query->type, query->descriptor,
                                                     query->infos, query->info_count, &rig->error);
    expect_refusal(rig, status, query->status, "the query");
    EXPECT(rig,
           rig->api->is_layer_supported(rig->backend, query->type, query->descriptor, query->infos,
                                        query->info_count, NULL) == status,
           "the answer changes when there is no buffer for the reason");
}

#define FLOATS(count)                           \
    {                                           \
        CLF_TYPE_FLOAT32, 1, .shape = { count } \
    }
#define QUERY(...) \
    query_is_refused, &(const BadQuery) { __VA_ARGS__ }

static const Case CASES[] = {
    {"table: an unknown extension is NULL", unknown_extension_is_null},
    {"table: every destroy function accepts NULL", destroy_accepts_null},
    {"options: an unknown key is an error that names it", unknown_option_is_named},
    {"options: the config may be NULL", config_may_be_null},
    {"query: an unknown layer type is refused",
     QUERY(0x7FFF, &RELU, {FLOATS(4), FLOATS(4)}, 2, CLF_UNSUPPORTED)},
    {"query: an unknown function is refused",
     QUERY(CLF_LAYER_ACTIVATION, &(const clf_activation_descriptor){sizeof RELU, 0x7FFF},
           {FLOATS(4), FLOATS(4)}, 2, CLF_UNSUPPORTED)},
    {"query: a wrong output shape is refused",
     QUERY(CLF_LAYER_ACTIVATION, &RELU, {FLOATS(4), FLOATS(5)}, 2, CLF_UNSUPPORTED)},
    {"query: a wrong output type is refused",
     QUERY(CLF_LAYER_ACTIVATION, &RELU, {FLOATS(4), {CLF_TYPE_INT32, 1, .shape = {4}}}, 2,
           CLF_UNSUPPORTED)},
    {"query: too few infos are an error",
     QUERY(CLF_LAYER_ACTIVATION, &RELU, {FLOATS(4)}, 1, CLF_INVALID_ARGUMENT)},
    {"query: too many infos are an error",
     QUERY(CLF_LAYER_ACTIVATION, &RELU, {FLOATS(4), FLOATS(4), FLOATS(4)}, 3,
           CLF_INVALID_ARGUMENT)},
};

Case contract_case(size_t index) { return index < COUNT_OF(CASES) ? CASES[index] : (Case){0}; }
