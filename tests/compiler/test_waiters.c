// Queues whose work-groups wait for later ones take turns once they could fill the device.
#include "opencl/runtime/waiters.h"
#include "tests/support/suite.h"

#include <unistd.h>

enum { QUEUES = 3, UNITS = 10, MICROSECONDS_TO_SLIP_THROUGH = 50000 };

// Each queue launches in turn, with so many waiting work-groups.
static const struct {
    int waiting[QUEUES];
    bool first_has_finished;
    bool last_follows[QUEUES - 1];
} cases[] = {
    {{3, 3, 3}, false, {false, false}}, {{3, 3, 4}, false, {true, false}},
    {{3, 3, 4}, true, {false, false}},  {{3, 3, 7}, false, {true, true}},
    {{6, 4, 4}, false, {true, true}}, // The second has all of the first one's claim.
};

static cl_event mark(cl_command_queue queue, cl_event after)
{
    cl_event event;
    ck_assert(!clEnqueueBarrierWithWaitList(queue, after != NULL, after ? &after : NULL, &event));
    ck_assert(!clFlush(queue));
    return event;
}

// Whether the last queue's launch ends while that of another is held up.
static bool ends_while_held(const Device *device, size_t index, int held)
{
    Claim claims[QUEUES];
    cl_event gate = clCreateUserEvent(device->context, NULL), ends[QUEUES];
    for (int i = 0; i < QUEUES; i++) {
        claims[i] =
            (Claim){device, clCreateCommandQueue(device->context, device->hardware.id, 0, NULL)};
        ASSERT_OK(claim_begin(&claims[i], cases[index].waiting[i], &error));
        ends[i] = mark(claims[i].queue, i == held ? gate : NULL);
        claim_end(&claims[i]);
        if (!i && cases[index].first_has_finished) claim_release(claims);
    }
    if (cases[index].last_follows[held])
        usleep(MICROSECONDS_TO_SLIP_THROUGH);
    else
        clWaitForEvents(1, &ends[QUEUES - 1]);
    cl_int state;
    ck_assert(!clGetEventInfo(ends[QUEUES - 1], CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof state,
                              &state, NULL));
    clSetUserEventStatus(gate, CL_COMPLETE);
    for (int i = 0; i < QUEUES; i++) {
        ck_assert(!clFinish(claims[i].queue));
        claim_release(&claims[i]);
        clReleaseEvent(ends[i]);
        clReleaseCommandQueue(claims[i].queue);
    }
    clReleaseEvent(gate);
    return state == CL_COMPLETE;
}

START_TEST(a_launch_follows_the_queues_whose_claims_it_needs)
{
    Arena arena = {0};
    Device device = {0};
    ASSERT_OK(device_open(&device, &arena, NULL, NULL, 0, &error));
    device.hardware.compute_units = UNITS;
    for (int held = 0; held < QUEUES - 1; held++)
        ck_assert_int_eq(ends_while_held(&device, (size_t)_i, held), !cases[_i].last_follows[held]);
    device_close(&device);
    arena_release(&arena);
}
END_TEST

// It would wait for ever, since the gate opens only afterwards.
START_TEST(a_launch_does_not_follow_the_hosts_later_commands)
{
    Arena arena = {0};
    Device device = {0};
    ASSERT_OK(device_open(&device, &arena, NULL, NULL, 0, &error));
    device.hardware.compute_units = UNITS;
    Claim claims[2];
    cl_event gate = clCreateUserEvent(device.context, NULL), ends[2];
    for (int i = 0; i < 2; i++) {
        cl_command_queue queue = clCreateCommandQueue(device.context, device.hardware.id, 0, NULL);
        claims[i] = (Claim){&device, queue, .is_shared = true};
        ASSERT_OK(claim_begin(&claims[i], UNITS - 1, &error));
        claim_end(&claims[i]);
        ends[i] = mark(queue, i ? NULL : gate);
    }
    ck_assert_int_eq(claims[0].units, 0);
    ck_assert(!clWaitForEvents(1, &ends[1]));
    clSetUserEventStatus(gate, CL_COMPLETE);
    for (int i = 0; i < 2; i++) {
        ck_assert(!clFinish(claims[i].queue));
        claim_release(&claims[i]);
        clReleaseEvent(ends[i]);
        clReleaseCommandQueue(claims[i].queue);
    }
    clReleaseEvent(gate);
    device_close(&device);
    arena_release(&arena);
}
END_TEST

TEST_MAIN(FOR_EACH(a_launch_follows_the_queues_whose_claims_it_needs, cases),
          ONCE(a_launch_does_not_follow_the_hosts_later_commands))
