// PoCL makes a kernel's machine code at its first launch, once for small grids and once for large
// ones. So each kernel gets launches in which it does nothing.
#include "plugin/backend/queue.h"
#include "plugin/workload/workload.h"

typedef struct {
    const clf_workload *workload;
    Stream stream;
    Arena arena;
} Warming;

static clf_status launch_idle(Stream *stream, const Code *code, cl_program program,
                              Dispatch *dispatch, clf_error *error)
{
    TRY(dispatch_create_idle(dispatch, program, code, error));
    TRY(stream_launch_watched(stream, dispatch, error));
    dispatch->global_size[0] *= (size_t)code->groups.value;
    return stream_launch_watched(stream, dispatch, error);
}

static clf_status launch_each(void *context, clf_error *error)
{
    Warming *warming = context;
    const clf_workload *workload = warming->workload;
    Table widest = {.arena = &warming->arena};
    for (size_t i = 0; i < workload->plan->launches.count; i++) {
        const Code *code = &workload->plan->launches.items[i].code;
        const Code *earlier = table_get_named(&widest, code->name);
        if (earlier && earlier->groups.value >= code->groups.value) continue;
        table_put_named(&widest, code->name, code);
        Dispatch dispatch;
        clf_status status =
            launch_idle(&warming->stream, code, workload->built[i].program, &dispatch, error);
        dispatch_release(&dispatch);
        TRY(status);
    }
    return stream_finish(&warming->stream, error);
}

clf_status workload_warm(const clf_workload *workload, clf_error *error)
{
    REQUIRE(workload, error);
    TRY(fork_check(error));
    if (!workload->prepared)
        return FAIL(error, CLF_INVALID_ARGUMENT, "the workload is not prepared");
    if (!target_is_cpu(&workload->target)) return CLF_OK;
    Warming warming = {workload};
    TRY(stream_open(&warming.stream, &workload->backend->device, error));
    clf_status status = arena_run(&warming.arena, launch_each, &warming, error);
    stream_close(&warming.stream);
    arena_release(&warming.arena);
    return status;
}
