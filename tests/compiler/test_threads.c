// The system calls of a CPU's kernels, compiled as C, against the C library's.
#include "tests/support/suite.h"

#include <sched.h>
#include <sys/types.h>
#include <time.h>

#define global
#include "opencl/codegen/library/threads.cl"

static cpu_set_t allowed_cores(void)
{
    cpu_set_t cores;
    ck_assert(!sched_getaffinity(0, sizeof cores, &cores));
    return cores;
}

static uint library_microseconds(void)
{
    struct timespec time;
    ck_assert(!clock_gettime(CLOCK_MONOTONIC, &time));
    return (uint)(time.tv_sec * 1000000 + time.tv_nsec / 1000);
}

START_TEST(the_clock_is_the_monotonic_one)
{
    uint before = library_microseconds(), now = microseconds(), after = library_microseconds();
    ck_assert_uint_le(now - before, after - before);
}
END_TEST

// This thread stands for each member in turn, and for one more than there are cores.
START_TEST(each_member_finds_a_core_of_its_own_and_stays_unpinned)
{
    cpu_set_t allowed = allowed_cores();
    union {
        uint words[CORE_WORDS];
        cpu_set_t cores;
    } claimed = {0};
    for (int members = 1; members <= CPU_COUNT(&allowed) + 1; members++) {
        find_own_core(claimed.words);
        ck_assert_int_eq(CPU_COUNT(&claimed.cores), min_of(members, CPU_COUNT(&allowed)));
        cpu_set_t after = allowed_cores();
        ck_assert(CPU_EQUAL(&after, &allowed));
    }
    ck_assert(CPU_EQUAL(&claimed.cores, &allowed));
}
END_TEST

START_TEST(a_pinned_thread_stays_where_it_is)
{
    cpu_set_t one = {0};
    CPU_SET(sched_getcpu(), &one);
    ck_assert(!sched_setaffinity(0, sizeof one, &one));
    uint claimed[CORE_WORDS] = {0};
    find_own_core(claimed);
    find_own_core(claimed);
    ck_assert_mem_eq(claimed, &one, sizeof claimed);
}
END_TEST

TEST_MAIN(ONCE(the_clock_is_the_monotonic_one),
          ONCE(each_member_finds_a_core_of_its_own_and_stays_unpinned),
          ONCE(a_pinned_thread_stays_where_it_is))
