// What orders the links of a GPU's chain (chain/tickets.c). `items` is how many work-items take
// part. Each counter goes back to 0 at its last use, ready for the next launch.

#define IN_ROUNDS_OF(ticket, each) ((ticket >= each) + (ticket >= 2 * each) + (ticket >= 3 * each))
#define IN_ROUND(a, b, c, d) (round < 2 ? (round < 1 ? a : b) : (round < 3 ? c : d))

#ifdef HAS_PTX

// Waits until `count` tickets are drawn, but not for long: their work-groups may not have started.
static inline void await_tickets(global int *tickets, int count)
{
    if (get_local_id(0) == 0)
#pragma unroll 1
        for (int drawn = 0, looks = 0; drawn < count && looks < 60; looks++) {
            asm volatile("ld.relaxed.gpu.global.s32 %0, [%1];" : "=r"(drawn) : "l"(tickets) : "memory");
            if (drawn < count) asm volatile("nanosleep.u32 300;");
        }
}

// This also drops what the first-level cache holds.
static inline int acquire(global int *done)
{
    int count;
    asm volatile("ld.acquire.gpu.global.s32 %0, [%1];" : "=r"(count) : "l"(done) : "memory");
    return count;
}

// If it `looks`, work-item 0 sees how many work-groups are done while the ticket is on its way. The
// shuffle shows the assembler that a warp's work-items all have the same ticket.
static inline int take_ticket(global int *tickets, int total, local int *shared, int looks, global int *done, int *seen)
{
    int ticket;
    if (get_local_id(0) == 0) {
        asm volatile("atom.relaxed.gpu.global.inc.u32 %0, [%1], %2;" : "=r"(ticket) : "l"(tickets), "r"(total - 1));
        if (looks) *seen = acquire(done);
        *shared = ticket;
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    asm volatile("shfl.sync.idx.b32 %0, %1, 0, 31, -1;" : "=r"(ticket) : "r"(*shared));
    return ticket;
}

static inline void prefetch_share(global const char *start, uint bytes, uint group, uint groups, uint items)
{
#pragma unroll 1
    for (uint line = group * items + get_local_id(0); line < (bytes + 127) / 128; line += groups * items)
        PREFETCH(L2, start + line * 128);
}

// Waits for `needed` work-groups. While even `earlier` are not done, it looks less often. Here and
// below the barrier is not number 0, at which some of a link's work-items may still be.
//
// To acquire at every look saves the last trip to memory, but keeps emptying the cache under the
// links that run beside this one. So only a chain that `streams` its operands past that cache does.
static inline void await_links(global int *done, int seen, int earlier, int needed, int items, int streams)
{
    if (get_local_id(0) == 0 && seen < needed) {
        int count = seen;
        while (count < (streams ? earlier : needed)) {
            asm volatile("ld.relaxed.gpu.global.s32 %0, [%1];" : "=r"(count) : "l"(done) : "memory");
            if (count < earlier) asm volatile("nanosleep.u32 %0;" ::"r"(streams ? 300 : 600));
        }
        if (streams)
            while (acquire(done) < needed) {}
        else // From PTX 8.6 on, sm_90 can acquire without another trip.
            asm volatile("/*8.6 fence.acquire.gpu; //*/ ld.acquire.gpu.global.s32 %0, [%1];\n" : "=r"(count) : "l"(done) : "memory");
    }
    asm volatile("barrier.sync 1, %0;" ::"r"(items) : "memory");
}

static inline void count_done(global int *done, int total, int items)
{
    asm volatile("barrier.sync 1, %0;" ::"r"(items) : "memory");
    if (get_local_id(0) == 0)
        asm volatile("red.release.gpu.global.inc.u32 [%0], %1;" ::"l"(done), "r"(total - 1) : "memory");
}

#else // The twin, for CPUs. The whole work-group takes part.

#define await_tickets(tickets, count)
#define prefetch_share(start, bytes, group, groups, items)

static inline int count_up(global int *counter, int total)
{
    int earlier = atomic_inc(counter);
    if (earlier == total - 1) atomic_xchg(counter, 0);
    return earlier;
}

// Inlined for the reason that matrix.cl gives.
__attribute__((always_inline))
static inline int take_ticket(global int *tickets, int total, local int *shared, int looks, global int *done, int *seen)
{
    if (get_local_id(0) == 0) {
        *shared = count_up(tickets, total);
        if (looks) *seen = atomic_add(done, 0);
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    return *shared;
}

static inline void await_links(global int *done, int seen, int earlier, int needed, int items, int streams)
{
    while (get_local_id(0) == 0 && seen < needed) seen = atomic_add(done, 0);
    barrier(CLK_GLOBAL_MEM_FENCE);
}

// PoCL copies a barrier that several branches share once for each path to it, and then sends all
// work-items down the first one's path. So each link ends at a barrier of its own. The variable keeps
// LLVM from merging those into one.
#define END_LINK() barrier(CLK_GLOBAL_MEM_FENCE); volatile int has_ended = 1

static inline void count_done(global int *done, int total)
{
    barrier(CLK_GLOBAL_MEM_FENCE);
    if (get_local_id(0) == 0) count_up(done, total);
}

#endif
