// What the cases of the conformance suite share. A case is straight-line code: a failed expectation
// leaves it through its arena, and the rig then destroys what it made.
#ifndef CLFUSE_HOST_VERIFY_RIG_H
#define CLFUSE_HOST_VERIFY_RIG_H

#include "adapters/session/session.h"
#include "base/arena.h"

#include <clfuse/builder.h>

// Objects to destroy when the case ends, the last made first.
typedef struct Held {
    struct Held *earlier;
    Arena arena; // unlike the rig's, it returns NULL when memory runs out
    clf_builder *builder;
    const clf_optimization *optimization; // with its workloads
    clf_workload *workload;
    clf_execution *execution;
    clf_tensor_handle *handle;
    clf_tensor_pool *pool;
    clf_queue *queue;
    clf_backend *backend;
} Held;

typedef struct Rig Rig;

typedef struct {
    const char *name;
    void (*run)(Rig *rig);
    const void *data; // for a function that serves several cases
} Case;

struct Rig {
    const Session *session; // with only the backend under test
    const clf_backend_config *config;
    const clf_backend_api *api;
    clf_backend *backend;
    clf_queue *queue;
    double tolerance; // relative L2

    Arena arena;
    Case test; // the one that is running
    Held *held;
    bool skipped;
    clf_error error; // for the plugin's calls
};

// Each group gives its cases by index, and then one without a name.
Case contract_case(size_t index);
Case handle_case(size_t index);
Case workload_case(size_t index);
Case resizing_case(size_t index);
Case state_case(size_t index);
Case answer_case(size_t index);

typedef enum { CASE_PASSED, CASE_FAILED, CASE_SKIPPED } Outcome;
Outcome rig_run(Rig *rig, Case test, clf_error *reason);

#define EXPECT(rig, condition, ...) \
    ((condition) ? (void)0 : arena_escape(&(rig)->arena, CLF_DEVICE_ERROR, __VA_ARGS__))
// For what the ABI lets a plugin decline.
#define SKIP(rig, ...) \
    ((rig)->skipped = true, arena_escape(&(rig)->arena, CLF_UNSUPPORTED, __VA_ARGS__))
// Calls a function of a table with the rig's error as its last argument. It must succeed.
#define CALL(rig, table, function, ...) \
    expect_success(rig, (table)->function(__VA_ARGS__, &(rig)->error), #function)

void expect_success(Rig *rig, clf_status status, const char *call);
// The call, which was given the rig's error, must have returned `wanted` with a reason.
void expect_refusal(Rig *rig, clf_status status, clf_status wanted, const char *what);

Held *hold(Rig *rig);
// Destroys the objects now.
void let_go(Rig *rig, Held *held);

clf_tensor_info float_vector(int64_t count);
// Whole numbers of both signs, which every precision holds exactly. Seeds give different ones.
float *pattern(Rig *rig, int64_t count, int seed);
void expect_floats(Rig *rig, const float *actual, const float *expected, int64_t count,
                   const char *what);

// From the preferred factory.
clf_tensor_handle *make_handle(Rig *rig, clf_backend *backend, int64_t count);
// The data may be NULL.
clf_tensor_handle *make_tensor(Rig *rig, clf_tensor_info info, const void *data);
void write_floats(Rig *rig, clf_tensor_handle *handle, const float *values);
float *read_floats(Rig *rig, clf_tensor_handle *handle, int64_t count);

uint32_t add_relu(clf_builder *builder, uint32_t x);
uint32_t add_sum(clf_builder *builder, uint32_t x, uint32_t y);
// The builder's graph. The case is skipped if the backend declines one of its layers.
const clf_graph *supported_graph(Rig *rig, clf_builder *builder);
// The graph's one workload, not prepared. Its optimization is already gone.
clf_workload *only_workload(Rig *rig, clf_backend *backend, const clf_graph *graph);
// It prepares the workload.
clf_execution *execution_of(Rig *rig, clf_workload *workload, clf_queue *queue);

#endif
