// What a kernel on one of the host's own threads asks of Linux's scheduler. OpenCL C can call no C
// library, so it makes the system calls itself. On other architectures they all fail.

#if defined(__x86_64__)

enum { YIELD = 24, SET_AFFINITY = 203, GET_AFFINITY = 204, GET_TIME = 228, GET_CORE = 309 };
#define relax() __builtin_ia32_pause()

static inline long system_call(long number, long a, long b, long c)
{
    __asm__ volatile("syscall" : "+a"(number) : "D"(a), "S"(b), "d"(c) : "rcx", "r11", "memory");
    return number;
}

#elif defined(__aarch64__)

enum { YIELD = 124, SET_AFFINITY = 122, GET_AFFINITY = 123, GET_TIME = 113, GET_CORE = 168 };
#define relax() __asm__ volatile("isb")

static inline long system_call(long number, long a, long b, long c)
{
    __asm__ volatile("mov x8, %0\nmov x0, %1\nmov x1, %2\nmov x2, %3\nsvc 0\nmov %0, x0"
                     : "+r"(number)
                     : "r"(a), "r"(b), "r"(c)
                     : "x0", "x1", "x2", "x8", "memory");
    return number;
}

#else

enum { YIELD, SET_AFFINITY, GET_AFFINITY, GET_TIME, GET_CORE };
#define relax()

static inline long system_call(long number, long a, long b, long c) { return -1; }

#endif

// They wrap around.
static inline uint microseconds(void)
{
    enum { MONOTONIC = 1 };
    long time[2] = {0};
    system_call(GET_TIME, MONOTONIC, (long)time, 0);
    return (uint)(time[0] * 1000000 + time[1] / 1000);
}

// If there are more threads than free cores, the one that all wait for may need this core.
static inline void give_way(uint attempts)
{
    const uint patience = 300;
    relax();
    if (attempts > patience) system_call(YIELD, 0, 0, 0);
}

enum { CORE_WORDS = 32 }; // of a set of cores, which has a bit for each

// Adds this thread's core to the set, and returns whether it is new there.
static inline bool claim_core(global uint *claimed)
{
    uint core = 0;
    if (system_call(GET_CORE, (long)&core, 0, 0) || core >= 32 * CORE_WORDS) return true;
    uint bit = 1u << core % 32;
    return !(__atomic_fetch_or(claimed + core / 32, bit, __ATOMIC_RELAXED) & bit);
}

// Linux may wake two of the driver's threads on one core while another is idle, and leave them there
// through many launches. So the first lets the second run, which then moves. Neither stays pinned.
static inline void find_own_core(global uint *claimed)
{
    if (claim_core(claimed)) {
        system_call(YIELD, 0, 0, 0);
        return;
    }
    uint allowed[CORE_WORDS] = {0}, spare[CORE_WORDS];
    if (system_call(GET_AFFINITY, 0, sizeof allowed, (long)allowed) < 0) return;
    for (int i = 0; i < CORE_WORDS; i++)
        spare[i] = allowed[i] & ~__atomic_load_n(claimed + i, __ATOMIC_RELAXED);
    if (system_call(SET_AFFINITY, 0, sizeof spare, (long)spare) < 0) return; // none is spare
    claim_core(claimed);
    system_call(SET_AFFINITY, 0, sizeof allowed, (long)allowed);
}
