// Loads and stores of a board's words (contraction/board.h), which go past the first-level cache.

#ifdef HAS_PTX

// For about as long as a store takes to arrive. nanosleep is too coarse for that.
static inline void pause_for_posts(void)
{
    uint start, now;
    asm volatile("mov.u32 %0, %%clock;" : "=r"(start));
    do asm volatile("mov.u32 %0, %%clock;" : "=r"(now));
    while (now - start < 400);
}

static inline void post_uint(global int *to, uint word)
{
    asm volatile("st.relaxed.gpu.global.u32 [%0], %1;" ::"l"(to), "r"(word));
}

static inline void post_uint2(global int *to, uint2 words)
{
    asm volatile("st.relaxed.gpu.global.v2.u32 [%0], {%1, %2};" ::"l"(to), "r"(words.x), "r"(words.y));
}

static inline void post_uint4(global int *to, uint4 words)
{
    asm volatile("st.relaxed.gpu.global.v4.u32 [%0], {%1, %2, %3, %4};" ::"l"(to), "r"(words.x), "r"(words.y),
                 "r"(words.z), "r"(words.w));
}

static inline uint posted_uint(global int *from)
{
    uint a;
    asm volatile("ld.relaxed.gpu.global.u32 %0, [%1];" : "=r"(a) : "l"(from));
    return a;
}

static inline uint2 posted_uint2(global int *from)
{
    uint a, b;
    asm volatile("ld.relaxed.gpu.global.v2.u32 {%0, %1}, [%2];" : "=r"(a), "=r"(b) : "l"(from));
    return (uint2)(a, b);
}

static inline uint4 posted_uint4(global int *from)
{
    uint a, b, c, d;
    asm volatile("ld.relaxed.gpu.global.v4.u32 {%0, %1, %2, %3}, [%4];" : "=r"(a), "=r"(b), "=r"(c), "=r"(d) : "l"(from));
    return (uint4)(a, b, c, d);
}

#else

#define pause_for_posts()
#define BOARD_FUNCTIONS(type)                                                                      \
    static inline void post_##type(global int *to, type words) { *(volatile global type *)to = words; } \
    static inline type posted_##type(global int *from) { return *(volatile global type *)from; }
BOARD_FUNCTIONS(uint)
BOARD_FUNCTIONS(uint2)
BOARD_FUNCTIONS(uint4)

#endif
