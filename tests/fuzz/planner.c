#include "tests/fuzz/planner.h"

#include "opencl/target/schedules.h"
#include "plugin/workload/workload.h"
#include "tests/fuzz/harness.h"

#include <clfuse/rules.h>

#define GIB (INT64_C(1) << 30)

static Target device(Schedule schedule, int units, int width, int group, int arguments,
                     int64_t local_kib, int64_t allocation)
{
    return (Target){schedule,
                    .compute_units = units,
                    .vector_width = width,
                    .max_group_size = group,
                    .max_argument_bytes = arguments,
                    .local_bytes = local_kib << 10,
                    .max_allocation_bytes = allocation};
}

static Target choose_target(uint8_t choice)
{
    const Target devices[] = {
        device(SCHEDULE_CACHE, 16, 8, 1024, 1024, 512, 256 * GIB),
        device(SCHEDULE_REGISTERS, 4, 4, 256, 1024, 32, 2 * GIB),
        device(SCHEDULE_LOCAL, 60, 1, 256, 1024, 64, 16 * GIB),
        device(SCHEDULE_LOCAL, 1, 1, 1, 1024, 16, GIB / 32),
        device(SCHEDULE_MMA, 108, 1, 1024, 4352, 48, 20 * GIB),
        device(SCHEDULE_WGMMA, 132, 1, 1024, 32764, 226, 35 * GIB),
    };
    Target target = devices[choice % COUNT_OF(devices)];
    choice /= COUNT_OF(devices);
    target.precision = choice % 3;
    target.fusion = choice / 3 % 8 != 7;
    target.chaining = target.fusion;
    target_set_schedule(&target, target.schedule);
    target.winograd = true;
    target.threads_can_yield = target.schedule == SCHEDULE_CACHE;
    return target;
}

void plan_anywhere(const clf_graph *graph, uint8_t choice)
{
    clf_backend backend = {.target = choose_target(choice), .info.name = "the device"};
    uint64_t largest = (uint64_t)backend.target.max_allocation_bytes;
    backend.device.hardware = (Hardware){
        .name = backend.info.name, .memory_bytes = 4 * largest, .max_allocation_bytes = largest};

    const clf_optimization *parts;
    clf_error error = {""};
    clf_status status = workloads_optimize_subgraph(&backend, graph, NULL, 0, &parts, &error);
    if (status != clf_check_graph(graph, NULL)) finding("status %d: %s", status, error.message);
    if (status) return;

    uint32_t placed = parts->failed_count + parts->untouched_count;
    for (uint32_t i = 0; i < parts->substitution_count; i++) {
        const clf_workload_report *report;
        placed += parts->substitutions[i]->layer_count;
        EXPECT(workload_describe(parts->substitutions[i]->workload, &report, NULL) == CLF_OK);
        EXPECT(report->scratch_bytes >= report->peak_live_bytes);
        workload_destroy(parts->substitutions[i]->workload);
    }
    EXPECT(placed == graph->layer_count);
    clf_partition_destroy(parts);
}
